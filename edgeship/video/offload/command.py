"""`edgeship offload`: from a feed to lines of results."""

import sys
from contextlib import closing, nullcontext, suppress
from pathlib import Path

from edgeship.runtime.results import result_lines
from edgeship.video.feeds import LiveFeed, Recording
from edgeship.video.offload.bandwidth import Bandwidth
from edgeship.video.offload.offloader import Offloader
from edgeship.video.offload.planner import Budget


def offload_feed(
    offloader: Offloader, feed: Recording | LiveFeed, link: Bandwidth, server_share: float, out: Path
) -> None:
    last = count = sent = fallbacks = unsent = 0
    failing, source = False, feed.source if isinstance(feed, Recording) else None
    with (
        result_lines(out, source) as write,
        suppress(KeyboardInterrupt) if feed.is_live else nullcontext(),
        closing(feed.frames()) as frames,
    ):
        for number, rgb, origin in frames:
            result = offloader(rgb, Budget(link.frame_bytes(number - 1, feed.fps), server_share), number - last)
            line = {**origin, "detections": result.found.to_json(offloader.classes), "bytes": result.bytes}
            write(line | {"fallback": result.failure is not None})
            if failing != (failing := result.failure is not None):
                _tell(
                    f"Frame {number}: the link failed ({result.failure}). Falling back on the device's own detections."
                    if failing
                    else f"Frame {number}: the link is back."
                )
            last, count, sent, fallbacks = number, count + 1, sent + result.bytes, fallbacks + failing
            unsent += not result.bytes and not failing
    local = f" For {fallbacks}, the device fell back on its own detections." if fallbacks else ""
    local += f" For {unsent}, the budgets or the policy left nothing to send." if unsent else ""
    _tell(f"Offloaded {count} frames at {sent / max(count, 1) / 1000:.1f} kB each.{local} Wrote {out}.")


def _tell(message: str) -> None:
    """The lines themselves may be going to the standard output."""
    print(message, file=sys.stderr, flush=True)
