# edgeship's stages. Their settings are in params.yaml.
stages:
  sample:
    cmd: edgeship sample --out out/sample
    deps: [edgeship/ingest/__init__.py, edgeship/ingest/labels.py, edgeship/ingest/names.py, edgeship/ingest/sample.py, edgeship/formats, edgeship/settings]
    outs: [out/sample]
  ingest:
    cmd: "edgeship ingest --out out/dataset -- out/sample"
    deps: ["out/sample", edgeship/ingest, edgeship/runtime, edgeship/formats, edgeship/settings]
    params: [ingest]
    # Kept between runs, since it records which split each video went to.
    outs:
      - out/dataset: {persist: true}
  train:
    cmd: edgeship train out/dataset --out out/model
    deps: [out/dataset, edgeship/training, edgeship/graphs, edgeship/metrics, edgeship/runtime, edgeship/registry, edgeship/formats, edgeship/settings]
    params: [train]
    outs: [out/model]
  split:
    cmd: edgeship split fit out/dataset out/model --out out/split
    deps: [out/dataset, out/model, edgeship/training, edgeship/graphs, edgeship/runtime, edgeship/split, edgeship/formats, edgeship/settings]
    params: [split]
    outs: [out/split]
  convert:
    foreach: ${targets}
    do:
      cmd: edgeship convert out/dataset out/model --split out/split --target ${key} --out out/engines/${key}
      deps: [out/dataset, out/model, out/split, edgeship/conversion, edgeship/graphs, edgeship/metrics, edgeship/runtime, edgeship/formats, edgeship/settings]
      params: ["targets.${key}"]
      outs: ["out/engines/${key}"]
  evaluate-model:
    cmd: edgeship evaluate out/dataset out/model --out out/scores/tensorflow-fp32
    deps: [out/dataset, out/model, edgeship/evaluation, edgeship/graphs, edgeship/metrics, edgeship/runtime, edgeship/split, edgeship/video, edgeship/formats, edgeship/settings]
    outs: [out/scores/tensorflow-fp32]
  evaluate:
    foreach: ${targets}
    do:
      cmd: edgeship evaluate out/dataset out/engines/${key} --split out/split --out out/scores/${key}
      deps: [out/dataset, "out/engines/${key}", out/split, edgeship/evaluation, edgeship/graphs, edgeship/metrics, edgeship/runtime, edgeship/split, edgeship/video, edgeship/formats, edgeship/settings]
      outs: ["out/scores/${key}"]
  robustness:
    cmd: edgeship robustness out/dataset out/split --out out/robustness
    deps: [out/dataset, out/split, edgeship/evaluation, edgeship/metrics, edgeship/runtime, edgeship/split, edgeship/formats, edgeship/settings]
    params: [robustness]
    outs: [out/robustness]
  # DVC cannot see a registry. So this runs before every verdict, `persist` keeps it out of the run cache,
  # and it is removed if a verdict is not acted on.
  compare:
    cmd: edgeship compare out/dataset out/model --out out/comparison
    deps: [out/dataset, out/model, out/scores, out/robustness, edgeship/evaluation, edgeship/experiments, edgeship/graphs, edgeship/metrics, edgeship/registry, edgeship/runtime, edgeship/split, edgeship/video, edgeship/formats, edgeship/settings]
    params: [gate, push, targets]
    outs:
      - out/comparison: {persist: true}
  gate:
    cmd: edgeship gate out/dataset out/model out/scores out/robustness out/comparison --out out/evaluation
    deps: [out/dataset, out/model, out/scores, out/robustness, out/comparison, edgeship/evaluation, edgeship/runtime, edgeship/formats, edgeship/settings]
    params: [gate, targets]
    outs: [out/evaluation]
  # Before the release, so that a run that fails the gate is recorded too.
  record:
    cmd: edgeship record out/dataset out/model out/evaluation --receipt out/recorded.txt
    deps: [out/dataset, out/model, out/evaluation, edgeship/experiments, edgeship/formats, edgeship/settings]
    outs: [out/recorded.txt]
  release:
    cmd: edgeship release out/model out/split out/engines out/evaluation --out out/release || (rm -rf out/comparison; exit 1)
    deps: [out/model, out/split, out/engines, out/evaluation, out/recorded.txt, edgeship/registry, edgeship/formats, edgeship/settings]
    outs: [out/release]
  # It has no outputs, so DVC never restores it from its cache in place of pushing.
  push:
    cmd: edgeship push out/release --if-set || (rm -rf out/comparison; exit 1)
    deps: [out/release]
    params: [push]

metrics:
  - out/evaluation/summary.json

plots:
  - out/evaluation/packet_loss.csv: {x: loss_percent, y: [edgeship, on-device, jpeg-erasure-coded], y_label: mAP50, title: mAP50 against packet loss}
  - out/evaluation/packet_loss.png
  - out/evaluation/training.png
