# edgeship's stages. Their settings are in params.yaml.
stages:
  sample:
    cmd: edgeship sample --out out/sample
    deps: [edgeship/ingest, edgeship/formats, edgeship/settings.py]
    outs: [out/sample]
  ingest:
    cmd: "edgeship ingest --out out/dataset -- out/sample"
    deps: ["out/sample", edgeship/ingest, edgeship/formats, edgeship/settings.py]
    params: [ingest]
    outs: [out/dataset]
  train:
    cmd: edgeship train out/dataset --out out/model
    deps: [out/dataset, edgeship/training, edgeship/graphs, edgeship/metrics, edgeship/runtime, edgeship/registry/layout.py, edgeship/formats, edgeship/settings.py]
    params: [train]
    outs: [out/model]
  split:
    cmd: edgeship split fit out/dataset out/model --out out/split
    deps: [out/dataset, out/model, edgeship/training, edgeship/graphs, edgeship/runtime, edgeship/split, edgeship/formats, edgeship/settings.py]
    params: [split]
    outs: [out/split]
  convert:
    foreach: ${targets}
    do:
      cmd: edgeship convert out/dataset out/model --split out/split --target ${key} --out out/engines/${key}
      deps: [out/dataset, out/model, out/split, edgeship/conversion, edgeship/graphs, edgeship/metrics, edgeship/runtime, edgeship/formats, edgeship/settings.py]
      params: ["targets.${key}"]
      outs: ["out/engines/${key}"]
  evaluate-model:
    cmd: edgeship evaluate out/dataset out/model --out out/scores/tensorflow-fp32
    deps: [out/dataset, out/model, edgeship/evaluation, edgeship/graphs, edgeship/metrics, edgeship/runtime, edgeship/split, edgeship/formats, edgeship/settings.py]
    outs: [out/scores/tensorflow-fp32]
  evaluate:
    foreach: ${targets}
    do:
      cmd: edgeship evaluate out/dataset out/engines/${key} --split out/split --out out/scores/${key}
      deps: [out/dataset, "out/engines/${key}", out/split, edgeship/evaluation, edgeship/graphs, edgeship/metrics, edgeship/runtime, edgeship/split, edgeship/formats, edgeship/settings.py]
      outs: ["out/scores/${key}"]
  robustness:
    cmd: edgeship robustness out/dataset out/split --out out/robustness
    deps: [out/dataset, out/split, edgeship/evaluation, edgeship/metrics, edgeship/runtime, edgeship/split, edgeship/formats, edgeship/settings.py]
    params: [robustness]
    outs: [out/robustness]
  gate:
    cmd: edgeship gate out/dataset out/model out/scores out/robustness --out out/evaluation
    deps: [out/dataset, out/model, out/scores, out/robustness, edgeship/evaluation, edgeship/runtime, edgeship/formats, edgeship/settings.py]
    params: [gate, targets]
    outs: [out/evaluation]
  # Before the release, so that a run that fails the gate is recorded too.
  record:
    cmd: edgeship record out/dataset out/model out/evaluation --receipt out/recorded.txt
    deps: [out/dataset, out/model, out/evaluation, edgeship/experiments, edgeship/formats, edgeship/settings.py]
    outs:
      - out/recorded.txt: {cache: false}
  release:
    cmd: edgeship release out/model out/split out/engines out/evaluation --out out/release
    deps: [out/model, out/split, out/engines, out/evaluation, out/recorded.txt, edgeship/registry, edgeship/formats, edgeship/settings.py]
    outs: [out/release]
  # It has no outputs, so DVC never restores it from its cache in place of pushing.
  push:
    cmd: edgeship push out/release --if-set
    deps: [out/release]
    params: [push]

metrics:
  - out/evaluation/metrics.json

plots:
  - out/evaluation/packet_loss.csv: {x: loss_percent, y: [edgeship, on-device, jpeg-erasure-coded], y_label: mAP50, title: mAP50 against packet loss}
  - out/evaluation/packet_loss.png
  - out/evaluation/training.png
