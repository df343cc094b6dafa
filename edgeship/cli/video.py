"""Commands for video on a device."""

from pathlib import Path
from typing import Annotated

import typer

from edgeship.cli.common import group
from edgeship.cli.devices import MinScore, Runtime, Threads
from edgeship.errors import EdgeshipError

app = group()


@app.command()
def track(
    out: Annotated[Path, typer.Option(help="MOTChallenge rows.", metavar="FILE.txt")],
    engine: Annotated[Path | None, typer.Argument()] = None,
    source: Annotated[
        str | None, typer.Argument(help="A video, a folder of frames, a camera's number or a URL.")
    ] = None,
    detections: Annotated[
        Path | None, typer.Option(help="Track these MOT rows, with no engine.", metavar="det.txt")
    ] = None,
    fps: Annotated[
        float | None, typer.Option(min=0.01, max=1000, help="Default: the source's own, or 25.", metavar="N")
    ] = None,
    video: Annotated[Path | None, typer.Option(help="Also write an annotated video.", metavar="FILE.mp4")] = None,
    report: Annotated[Path | None, typer.Option(help="Also write a page of all objects.", metavar="FILE.html")] = None,
    serve: Annotated[bool, typer.Option("--serve", help="Show the feed in a browser.")] = False,
    host: Annotated[str, typer.Option(help="Anyone who can reach this address can watch and switch.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.", metavar="N")] = 8080,
    stabilise: Annotated[bool, typer.Option("--stabilise", help="Steady the video and the view.")] = False,
    fixed_camera: Annotated[bool, typer.Option("--fixed-camera", help="Do not estimate the camera's motion.")] = False,
    min_score: MinScore = None,
    threads: Threads = None,
    runtime: Runtime = None,
) -> None:
    """Follow objects through a video."""
    from edgeship.video.track import Outputs, track_detections, track_feed

    if detections:
        if engine or video or report or serve or not fps:
            raise EdgeshipError(
                "--detections needs --fps, and has no pictures: leave out ENGINE, --video, --report and --serve."
            )
        track_detections(detections, fps, out, min_score)
        return
    if engine is None or source is None:
        raise EdgeshipError("Give ENGINE and SOURCE, or --detections and --fps.")
    import signal

    from edgeship.runtime.detector import Detector
    from edgeship.video.feeds import open_feed

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    outputs = Outputs(out, video, report, (host, port) if serve else None, stabilise)
    track_feed(Detector.load(engine, min_score, threads, runtime), open_feed(source, fps), outputs, not fixed_camera)
