"""Detection in two halves, with datagrams between them."""

import secrets
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path

import numpy as np

from edgeship.errors import EdgeshipError
from edgeship.formats.model import ModelSpec, Size, engine_folder
from edgeship.formats.split import CLOUD, CONCEALER, EDGE, IN_ENGINE, SplitSpec
from edgeship.runtime.decoding import Decoder
from edgeship.runtime.detections import Detections
from edgeship.runtime.framing import Framing, as_rgb, framing
from edgeship.runtime.runners import Runner, graph_path, open_runner
from edgeship.runtime.self_check import open_checked
from edgeship.split.packets import BadPacket, Interleaving, Packet
from edgeship.split.quantiser import Projection, levels, quantise

LONGEST_SIDE = 16384
MOST_PACKETS = 16384


class FrameLost(EdgeshipError):
    """No packet of the frame arrived intact, so nothing is known about it."""


def conceal(concealer: Runner, interleaving: Interleaving, payloads: Mapping[int, bytes]) -> np.ndarray:
    codes, arrived = interleaving.codes(payloads)
    received = np.concatenate([levels(interleaving.bits).take(codes) * arrived, arrived], axis=-1)
    tiles = [concealer(tile[None])["features"] for tile in received]
    return tiles[0] if len(tiles) == 1 else np.concatenate(tiles)


class SplitDetector:
    """`encode` runs on the device and `decode` on the server. Each loads only its own half, on first use."""

    def __init__(self, folder: Path, min_score: float | None, threads: int | None, runtime: str | None) -> None:
        self.split, self.spec = SplitSpec.read(folder), ModelSpec.read(folder)
        self.classes, self.input_size = list(self.spec.classes), self.spec.input_size
        self.skipped: Counter[str] = Counter()
        """The packets that `decode` could not use, by reason."""
        self.decoder = Decoder(self.spec, min_score)
        self._folder, self._threads, self._runtime = folder, threads, runtime
        self._projection = Projection.read(folder)
        # Not from 0: behind one NAT address, a restarted sender's frames would be taken for late ones.
        self._next_frame = secrets.randbits(32)

    @classmethod
    def load(
        cls, split: str | Path, min_score: float | None = None, threads: int | None = None, runtime: str | None = None
    ) -> "SplitDetector":
        """Opens a split folder, or an engine folder, whose edge half can encode in that engine's runtime."""
        in_engine = (folder := engine_folder(Path(split))) / IN_ENGINE
        return cls(in_engine if (in_engine / SplitSpec.FILE).is_file() else folder, min_score, threads, runtime)

    def check(self) -> None:
        """Runs a blank frame through both halves, the edge half's self-check first."""
        self.decode(self.encode(np.zeros((*self.spec.input_size, 3), np.uint8)))

    @cached_property
    def edge(self) -> Runner:
        return open_checked(self._folder, EDGE, self.spec, self._threads, self._runtime)

    @cached_property
    def concealer(self) -> Runner:
        return self._server_graph(CONCEALER)

    @cached_property
    def cloud(self) -> Runner:
        return self._server_graph(CLOUD)

    def encode(self, image: np.ndarray) -> list[bytes]:
        """One frame as datagrams. Frames are numbered in the order of the calls, from a random start."""
        rgb = as_rgb(image)
        size = rgb.shape[:2]
        interleaving = self.interleaving(size)
        payloads = interleaving.payloads(quantise(self._projection(self.features(rgb)), self.split.bits))
        frame, self._next_frame = self._next_frame, (self._next_frame + 1) % 2**32
        return [Packet(frame, size, number, each).to_bytes(self.split.identity) for number, each in enumerate(payloads)]

    def decode(self, datagrams: Iterable[bytes]) -> Detections:
        """Takes any of a frame's datagrams, in any order. Of several frames, it decodes the best represented."""
        frames: dict[tuple[int, Size], dict[int, bytes]] = defaultdict(dict)
        for datagram in datagrams:
            if packet := self.accept(datagram):
                payloads = frames[packet.frame, packet.frame_size]
                self.skipped["duplicate"] += packet.number in payloads
                payloads.setdefault(packet.number, packet.payload)
        if not frames:
            raise FrameLost("The frame is lost: no intact packet of this split arrived.")
        (_, size), payloads = max(frames.items(), key=lambda frame: len(frame[1]))
        self.skipped["stray"] += sum(map(len, frames.values())) - len(payloads)
        return self.detect(self.conceal(payloads, size), size)

    def accept(self, datagram: bytes) -> Packet | None:
        """The packet, if it is whole and has a place in a frame of this split. Others are counted."""
        try:
            packet = Packet.parse(datagram, self.split.identity)
            interleaving = self.interleaving(packet.frame_size)
            if packet.number >= interleaving.packets or len(packet.payload) != interleaving.payload_bytes:
                raise BadPacket("foreign")
        except EdgeshipError as error:
            self.skipped[str(error) if isinstance(error, BadPacket) else "foreign"] += 1
            return None
        return packet

    def interleaving(self, size: Size) -> Interleaving:
        if min(size) > 0 and max(size) <= LONGEST_SIDE:
            shape = (len(self._framing(size).tiles), *self.split.feature_shape[:2], self.split.channels)
            if (
                interleaving := Interleaving.of(shape, self.split.bits, self.split.min_packets)
            ).packets <= MOST_PACKETS:
                return interleaving
        raise EdgeshipError(
            f"A frame of {size[1]}x{size[0]} is too large to send: the limits are {LONGEST_SIDE} px a side and "
            f"{MOST_PACKETS} packets. Send it in parts."
        )

    def features(self, rgb: np.ndarray) -> np.ndarray:
        """The edge half's output: tiles × height × width × channels."""
        return np.concatenate([self.edge(tile)["features"] for tile in self._framing(rgb.shape[:2]).inputs(rgb)])

    def conceal(self, payloads: Mapping[int, bytes], size: Size) -> np.ndarray:
        """Estimates `features` from the payloads that arrived, by packet number."""
        return conceal(self.concealer, self.interleaving(size), payloads)

    def detect(self, features: np.ndarray, size: Size) -> Detections:
        return self.decoder((self.cloud(tile[None]) for tile in features), self._framing(size))

    def _framing(self, size: Size) -> Framing:
        return framing(self.spec.plan, self.input_size, size)

    def _server_graph(self, name: str) -> Runner:
        path, runtime = graph_path(self._folder, name, "onnx"), "opencv" if self._runtime == "opencv" else "onnx"
        if not path.is_file():
            raise EdgeshipError(
                f"{self._folder} has no {path.name}, so it can only encode. Decode with the run's split/."
            )
        return open_runner(path, runtime, self._threads)
