# edgeship's settings. `null` means unset, which for most means that it follows the data.

ingest:
  # The share of images that chooses checkpoints and int8 layers, where the data names no such split.
  val_share: 0.15
  # The share of images that is reported and gated on, where the data names no such split.
  test_share: 0.15
  # New names by old name. Classes with one new name are merged.
  rename: {}
  # Classes whose boxes become background.
  drop: []
  # Classes whose boxes become regions that are neither object nor background.
  ignore: []
  # If labels give another size than the image's: `rescale` the boxes, as after resizing, or `keep` them.
  wrong_sizes: "refuse"
  # Which numbered series of images are a video's frames, to be kept in one split. `detect`: those that look so.
  frames: "detect"

train:
  # The backbone and its head.
  network: "mobilenet_v4"
  # `imagenet` downloads the backbone's weights by name; `none` starts from scratch; or a timm .safetensors file.
  weights: "imagenet"
  # A model folder or a release to go on from. Classes may have been added since.
  start_from: null
  # `multibox` is SSD's softmax and smooth L1 with 3:1 hard negatives. Unset: the network's own.
  loss: null
  # Scales the channels of `parnet`, and of `ssd300_vgg16` from scratch. Time grows with its square.
  width: null
  # [height, width], in multiples of 32. Unset: just enough for the small objects. Latency grows with the area.
  input_size: null
  # Run on overlapping tiles, not on the resized frame. Unset: where resizing would lose the small objects.
  tiles: null
  # Unset: follows the amount of data. More steps cost time and usually gain accuracy.
  steps: null
  # Crops per step on each GPU or worker. Unset: follows the crop size.
  batch_size: null
  # The peak rate. Unset: the network's own.
  learning_rate: null
  # Also train on upside-down crops. Helps with views from straight above.
  flip_vertical: false
  # Fixes the initial weights and every crop.
  seed: 0
  # Train this TF Object Detection API config instead, with your installed `object_detection` package.
  pipeline_config: null
  # The interpreter that has `object_detection`. Unset: edgeship's own.
  python: null
  # Train nothing: import this folder from the Object Detection API's TF 2 exporter.
  exported_model: null
  # The .pbtxt file that `exported_model` was trained with.
  label_map: null

targets:
  # onnx-fp32, or openvino, tflite or tensorrt with -fp32, -fp16 or -int8.
  # calibration_images: int8 only: training images from which value ranges are taken. More take longer.
  # max_int8_drop: int8 only: the validation mAP50-95 it may cost before sensitive layers are kept in floating point.
  onnx-fp32: {}
  openvino-int8:
    calibration_images: 64
    max_int8_drop: 0.005
  tflite-int8:
    calibration_images: 64
    max_int8_drop: 0.005
  tensorrt-fp16: {}

split:
  # A name from `edgeship split cuts`. Unset: the cut with the smallest tensor.
  cut: null
  # Bits per value sent.
  bits: 4
  # Values sent per position. Unset: what fits in the input's bytes as a JPEG, or more if the features need it.
  channels: null
  # A frame is spread over at least this many packets, so that no one burst takes it all. Each costs a header.
  min_packets: 48
  # Steps of fitting the concealer. Unset: 1,500, or fewer for a heavy network.
  steps: null

robustness:
  # The paper's concealers to score beside ours. SiLRTC takes seconds per frame.
  baselines: ["none", "telea", "navier-stokes"]
  # Independent loss rates. The highest is also run in bursts and with every seed.
  loss_percents: [5, 10, 15, 20, 25, 30]
  # Mean packets lost in a row, on the bursty channel.
  burst_length: 5.0
  # A recorded channel to score too: a text file of 1 (arrived) and 0 (lost), one per packet.
  trace: null
  # Draws of the channel at the highest rate, whose spread is reported.
  seeds: 3
  # At most this many test images are used. Time grows with it.
  images: 100

gate:
  # Unset: a failed engine stops the release. `true`: so does one that cannot run here. `false`: it is left out.
  required: null
  # An engine below this test mAP50 is useless.
  min_map50: 0.25
  # The test mAP50-95 that an engine may lose. Unset: 0.02, or more if the test split is too small to show that.
  max_drop: null
  # The mAP50 that split inference may lose at the highest packet-loss rate, and detection in regions.
  max_loss_drop: 0.1
  # The median time from a frame to its boxes, on the machine that scores the engine. Unset: no limit.
  max_milliseconds: null
  # The size of an engine's graph. Unset: no limit.
  max_megabytes: null
  # A folder, a registry reference, `champion` or `none`. Unset: the release that push.reference would replace.
  in_service: null
  # A significant loss of mAP50-95 against the model in service stops the release if it is larger than this.
  max_regression: 0.02
  # Per target, limits that replace those above.
  targets: {}

push:
  # Where a release that passed is pushed, as `host/name:tag`. Unset: it stays in its folder.
  reference: null
  # Talk to the registry without TLS.
  plain_http: false
  # A private key's PEM file, to sign the release with.
  key: null

kubeflow:
  # The image that the tasks run in. Unset: $EDGESHIP_IMAGE, or else edgeship:VERSION.
  image: null
  # By stage or by target: its `cpus`, `gigabytes`, `gpus`, node `selector` and `image`.
  nodes: {}
  # How often a task that failed is tried again.
  retries: 2
  # A volume claim to mount at /data, for data and for the files that settings name.
  volume: null
