"""A page with every object of a flight. Each is written when it has gone, so memory stays flat."""

import base64
import html
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from typing import TextIO

import numpy as np

from edgeship.formats.images import encode_jpeg
from edgeship.runtime.framing import resize
from edgeship.video.tracker import Tracks

THUMBNAIL_SIDE = 96
NOTICEABLY_BETTER = 1.1
HEAD = """<!doctype html>
<html lang="en"><meta charset="utf-8"><title>edgeship flight report</title>
<style>
  body { font: 15px/1.5 system-ui, sans-serif; color: #1c2321; margin: 2rem; }
  body { display: flex; flex-wrap: wrap; gap: 1.2rem; }
  header { order: -1; width: 100%; }
  figure { margin: 0; width: 9.5rem; overflow-wrap: anywhere; }
  img { width: 96px; height: 96px; object-fit: scale-down; object-position: left; }
</style>
"""


@dataclass
class Sighting:
    first_frame: int
    last_frame: int = 0
    class_ids: Counter[int] = field(default_factory=Counter)
    best_view: float = 0.0
    thumbnail: np.ndarray | None = None


class FlightReport:
    def __init__(self, page: TextIO, classes: Sequence[str], fps: float) -> None:
        self._page, self._classes, self._fps = page, classes, fps
        self._present: dict[int, Sighting] = {}
        self._counts: Counter[str] = Counter()
        page.write(HEAD)

    def update(self, frame: int, rgb: np.ndarray, tracks: Tracks, remembered: Collection[int]) -> None:
        seen = tracks.boxes[~tracks.predicted]
        corners = seen.xyxy.round().clip(0, rgb.shape[1::-1] * 2).astype(int).tolist()
        for id_, (x0, y0, x1, y1), score, class_id in zip(
            tracks.ids[~tracks.predicted].tolist(), corners, seen.scores, seen.class_ids.tolist(), strict=True
        ):
            sighting = self._present.setdefault(id_, Sighting(frame))
            sighting.last_frame = frame
            sighting.class_ids[class_id] += 1
            if (view := score * min(x1 - x0, y1 - y0, THUMBNAIL_SIDE)) > NOTICEABLY_BETTER * sighting.best_view:
                scale = THUMBNAIL_SIDE / max(x1 - x0, y1 - y0)
                size = max(1, round((y1 - y0) * scale)), max(1, round((x1 - x0) * scale))
                sighting.best_view, sighting.thumbnail = view, resize(rgb[y0:y1, x0:x1], size).copy()
        for id_ in self._present.keys() - set(remembered):
            self._write(id_)

    def finish(self) -> None:
        for id_ in list(self._present):
            self._write(id_)
        counts = ", ".join(f"{count} {name}" for name, count in self._counts.most_common())
        self._page.write(
            f"<header><h1>{self._counts.total()} objects</h1><p>{html.escape(counts)}</p></header></html>\n"
        )

    def _write(self, id_: int) -> None:
        sighting = self._present.pop(id_)
        name = self._classes[sighting.class_ids.most_common(1)[0][0]]
        self._counts[name] += 1
        jpeg = b"" if sighting.thumbnail is None else encode_jpeg(sighting.thumbnail, 85)
        first, last = (self._time(frame) for frame in (sighting.first_frame, sighting.last_frame))
        self._page.write(
            f'<figure style="order: {id_}"><img alt="" src="data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}">'
            f"<figcaption><b>{id_} {html.escape(name)}</b><br>{first} to {last}</figcaption></figure>\n"
        )

    def _time(self, frame: int) -> str:
        seconds, tenths = divmod(round(10 * (frame - 1) / self._fps), 10)
        return f"{timedelta(seconds=seconds)}.{tenths}".removeprefix("0:")
