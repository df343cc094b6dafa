"""`edgeship track` from decoding to tracks, and its memory over an hour of frames."""

import resource
import time
from itertools import islice
from pathlib import Path

import cv2
import typer

from benchmarks.common import show, workspace
from edgeship import Detector
from edgeship.video.cascade import Cascade
from edgeship.video.feeds import Frame, Recording
from edgeship.video.follower import Follower
from edgeship.video.track import Outputs, track_feed

HOUR = 3600 * 30
SMALL = (480, 270)


class Looped(Recording):
    """A video's frames, shrunk and held in memory, over and over. It notes the resident memory on its way."""

    def __init__(self, video: Path, count: int) -> None:
        super().__init__(video, None)
        self.count, self.megabytes = count, []

    def frames(self):
        kept = [cv2.resize(frame.rgb, SMALL) for frame in islice(super().frames(), 300)]
        for at in range(self.count):
            yield Frame(at + 1, kept[at % len(kept)], {})
            if (at + 1) % (self.count // 4) == 0:
                pages = int(Path("/proc/self/statm").read_text().split()[1])
                self.megabytes.append(round(pages * resource.getpagesize() / 2**20, 1))


def main(engine: Path, video: Path, proposal: Path | None = None, frames: int = HOUR) -> None:
    with workspace() as scratch:
        detector = Cascade.load(engine, proposal) if proposal else Detector.load(engine)
        outputs = Outputs(scratch / "tracks.txt", report=scratch / "report.html")
        count, started = cv2.VideoCapture(str(video)).get(cv2.CAP_PROP_FRAME_COUNT), time.perf_counter()
        feed = Recording(video, None)
        track_feed(Follower(detector, feed.fps), feed, outputs)
        show(["Frames a second"], [[round(count / (time.perf_counter() - started))]])
        if frames:
            track_feed(Follower(detector, feed.fps), looped := Looped(video, frames), outputs)
            show([f"MB after {quarter * frames // 4:,} frames" for quarter in (1, 2, 3, 4)], [looped.megabytes])


if __name__ == "__main__":
    typer.run(main)
