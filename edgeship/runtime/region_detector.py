"""Detection in some regions of a frame only, for the cascade and for the offloading server."""

import math
from pathlib import Path

import numpy as np

from edgeship.formats.model import REGIONS, Size, engine_folder
from edgeship.runtime.detections import Detections
from edgeship.runtime.detector import Detector
from edgeship.runtime.framing import Framing
from edgeship.runtime.mosaic import Mosaic, largest_region
from edgeship.runtime.regions import MARGIN, Regions, canvas_count, regions_around


class RegionDetector:
    """Never costs more than the whole frame would."""

    def __init__(self, whole: Detector, small: Detector | None = None) -> None:
        """`small` is the same network with a smaller input."""
        self.whole, self.small = whole, small
        self.macs = 0
        """Multiply-adds so far."""

    @classmethod
    def load(
        cls, engine: str | Path, min_score: float | None = None, threads: int | None = None, runtime: str | None = None
    ) -> "RegionDetector":
        small = (folder := engine_folder(Path(engine))) / REGIONS
        return cls(
            Detector.load(folder, min_score, threads, runtime),
            Detector.load(small, min_score, threads, runtime) if small.is_dir() else None,
        )

    def down_to(self, min_score: float) -> "RegionDetector":
        return RegionDetector(self.whole.down_to(min_score), self.small and self.small.down_to(min_score))

    def regions_around(self, xyxy: np.ndarray, frame_size: Size) -> tuple[Regions, np.ndarray]:
        largest = largest_region(self.whole.framing(frame_size), (self.small or self.whole).input_size)
        return regions_around(xyxy, MARGIN, frame_size, largest)

    def __call__(self, rgb: np.ndarray, regions: Regions) -> Detections:
        layout = self.whole.framing(rgb.shape[:2])
        return self.in_scaled(layout.scaled(rgb), layout, regions)[0]

    def in_scaled(
        self, scaled: np.ndarray, layout: Framing, regions: Regions, needed: int | None = None
    ) -> tuple[Detections, np.ndarray]:
        """Regions after the first `needed` are looked at only if that costs nothing. Also returns which were."""
        for detector in filter(None, (self.small, self.whole)):
            mosaic = Mosaic.of(regions, layout, detector.input_size, needed)
            if all(mosaic.places[:needed]) and mosaic.pixels < len(layout.tiles) * math.prod(layout.input_size):
                self.macs += canvas_count(mosaic.places) * detector.spec.macs
                outputs = [(detector.runner(pixels), tiles) for pixels, tiles in mosaic.inputs(scaled)]
                return detector.decoder.of_tiles(outputs, layout), np.array(list(map(bool, mosaic.places)), bool)
        self.macs += self.whole.macs(layout.frame_size)
        return regions.keep_own(self.whole.in_scaled(scaled, layout)), np.ones(len(regions.boxes), bool)
