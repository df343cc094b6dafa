"""OpenVINO IR, with int8 from NNCF."""

from pathlib import Path

import openvino

from edgeship.conversion.targets import Job
from edgeship.graphs.onnx_export import to_onnx

RUNTIME_VERSION = f"openvino {openvino.__version__}"


def export(job: Job, path: Path) -> None:
    model = openvino.Core().read_model(to_onnx(job.graph).SerializeToString())
    if job.precision == "int8":
        model = _quantise(model, job)
    pixels = openvino.preprocess.PrePostProcessor(model)
    pixels.input().tensor().set_element_type(openvino.Type.u8)
    model = pixels.build()
    for output, name in zip(model.outputs, sorted(job.graph.outputs), strict=True):
        output.get_tensor().set_names({name})
    openvino.save_model(model, path, compress_to_fp16=job.precision == "fp16")


def _quantise(model: openvino.Model, job: Job) -> openvino.Model:
    import nncf  # Takes seconds, and only int8 needs it.

    names = [node.get_friendly_name() for node in model.get_ops()]
    return nncf.quantize(
        model,
        nncf.Dataset(job.calibration, lambda pixels: pixels.astype("float32")),
        subset_size=len(job.calibration),
        preset=nncf.QuantizationPreset.MIXED,
        ignored_scope=nncf.IgnoredScope(names=list(filter(job.keeps_float, names)), validate=False),
        # With full 8-bit weights, sums overflow on x86 processors that lack VNNI, and a fleet is mixed.
        advanced_parameters=nncf.AdvancedQuantizationParameters(
            overflow_fix=nncf.OverflowFix.ENABLE,
            # The default averages the images' extremes, which clips the activations of rare objects.
            activations_range_estimator_params=nncf.quantization.range_estimator.RangeEstimatorParametersSet.MINMAX,
        ),
    )
