"""TensorRT 10 and 11. An engine is built from typed ONNX, and runs only on the GPU and the version that built it."""

import importlib
import importlib.util
import os
import weakref
from pathlib import Path
from typing import Any, Literal

import numpy as np

from edgeship.errors import EdgeshipError, import_extra
from edgeship.formats.folders import file_digest, text_digest, whole_file
from edgeship.formats.record import Frozen
from edgeship.runtime.runners import Runner, RuntimeMissing

PACKAGES = ("tensorrt", "tensorrt_rtx")
_installed = next(filter(importlib.util.find_spec, PACKAGES), None)
if _installed is None:
    raise RuntimeMissing("TensorRT is not installed. Install it from JetPack or NVIDIA, and edgeship[tensorrt].")
trt = importlib.import_module(_installed)
LOGGER = trt.Logger(trt.Logger.ERROR)


class Stamp(Frozen):
    """What a built engine is valid for. It is the first line of a .plan file."""

    format_version: Literal[1] = 1
    gpu: str
    tensorrt: str
    onnx_digest: str

    @classmethod
    def here(cls, onnx: Path) -> "Stamp":
        return cls(gpu=gpu_name(), tensorrt=f"{trt.__name__} {trt.__version__}", onnx_digest=file_digest(onnx))


def build(onnx: Path) -> bytes:
    """Precision comes from the ONNX alone: TensorRT 11 has no flags for it."""
    builder = trt.Builder(LOGGER)
    network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
    parser = trt.OnnxParser(network, LOGGER)
    if not parser.parse(onnx.read_bytes()):
        raise EdgeshipError(f"TensorRT {trt.__version__} cannot parse {onnx}: {parser.get_error(0).desc()}")
    engine = builder.build_serialized_network(network, builder.create_builder_config())
    if engine is None:
        raise EdgeshipError(f"TensorRT {trt.__version__} could not build {onnx}. Its log says why.")
    return bytes(engine)


def write_plan(path: Path, onnx: Path, stamp: Stamp) -> bytes:
    engine = build(onnx)
    with whole_file(path) as partial:
        partial.write_bytes(stamp.model_dump_json().encode() + b"\n" + engine)
    return engine


def read_plan(path: Path, wanted: Stamp) -> bytes | None:
    """Refuses an engine that was built for another GPU, another TensorRT or another ONNX."""
    line, _, engine = path.read_bytes().partition(b"\n") if path.is_file() else (b"", b"", b"")
    return engine if line == wanted.model_dump_json().encode() else None


def engine_for(onnx: Path, stamp: Stamp) -> bytes:
    """The engine that came with the ONNX if it fits, else one that this machine builds once and keeps."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "edgeship")
    cached = cache / f"{text_digest([stamp.model_dump_json()]).removeprefix('sha256:')}.plan"
    return read_plan(onnx.with_suffix(".plan"), stamp) or read_plan(cached, stamp) or write_plan(cached, onnx, stamp)


def gpu_name() -> str:
    try:
        properties = _cuda("cudaGetDeviceProperties", _cuda("cudaGetDevice"))
    except (EdgeshipError, RuntimeError) as error:
        raise RuntimeMissing(f"TensorRT has no GPU to run on. {error}") from error
    return f"{properties.name.decode()} sm_{properties.major}{properties.minor}"


def open_runner(path: Path, threads: int | None = None) -> Runner:
    return Session(engine_for(path, Stamp.here(path)))


class Session:
    def __init__(self, serialised: bytes) -> None:
        self._runtime = trt.Runtime(LOGGER)
        self._engine = engine = self._runtime.deserialize_cuda_engine(serialised)
        if engine is None:
            raise EdgeshipError("TensorRT cannot load this engine. Remove its .plan file, and it is built again.")
        self._context = engine.create_execution_context()
        self._stream = _cuda("cudaStreamCreate")
        weakref.finalize(self, _cuda, "cudaStreamDestroy", self._stream)
        self._kinds = import_extra("cuda.bindings.runtime", "tensorrt").cudaMemcpyKind
        names = [engine.get_tensor_name(index) for index in range(engine.num_io_tensors)]
        self._shapes = {name: tuple(engine.get_tensor_shape(name)) for name in names}
        self._buffers = {name: _cuda("cudaMalloc", 4 * int(np.prod(shape))) for name, shape in self._shapes.items()}
        for name, address in self._buffers.items():
            self._context.set_tensor_address(name, int(address))
            weakref.finalize(self, _cuda, "cudaFree", address)
        (self._input,) = (name for name in names if engine.get_tensor_mode(name) == trt.TensorIOMode.INPUT)

    def __call__(self, array: np.ndarray) -> dict[str, np.ndarray]:
        """Inputs and outputs are float32 at every precision."""
        pixels = np.ascontiguousarray(array, np.float32).reshape(self._shapes[self._input])
        outputs = {name: np.empty(shape, np.float32) for name, shape in self._shapes.items() if name != self._input}
        self._copy(self._buffers[self._input], pixels.ctypes.data, pixels.nbytes, self._kinds.cudaMemcpyHostToDevice)
        if not self._context.execute_async_v3(int(self._stream)):
            raise EdgeshipError("TensorRT could not run the engine. Its log says why.")
        for name, output in outputs.items():
            self._copy(output.ctypes.data, self._buffers[name], output.nbytes, self._kinds.cudaMemcpyDeviceToHost)
        _cuda("cudaStreamSynchronize", self._stream)
        return outputs

    def _copy(self, to: int, source: int, size: int, kind: Any) -> None:
        _cuda("cudaMemcpyAsync", to, source, size, kind, self._stream)


def _cuda(function: str, *arguments: Any) -> Any:
    """CUDA's functions return a status and then, for some, a result."""
    status, *results = getattr(import_extra("cuda.bindings.runtime", "tensorrt"), function)(*arguments)
    if int(status):
        raise EdgeshipError(f"{function} failed with {status.name}.")
    return results[0] if results else None
