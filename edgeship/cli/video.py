"""Commands for video on a device."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

import typer

from edgeship.cli.common import end_on_sigterm, group
from edgeship.cli.devices import MinScore, Runtime, Threads
from edgeship.errors import EdgeshipError

app = group()
SOURCES = "A video, a folder of frames, a camera's number or a URL."
Feed = Annotated[str, typer.Argument(help=SOURCES)]


@app.command()
def track(
    out: Annotated[Path, typer.Option(help="MOTChallenge rows.", metavar="FILE.txt")],
    engine: Annotated[Path | None, typer.Argument()] = None,
    source: Annotated[str | None, typer.Argument(help=SOURCES)] = None,
    detections: Annotated[
        Path | None, typer.Option(help="Track these MOT rows, with no engine.", metavar="det.txt")
    ] = None,
    proposal: Annotated[
        Path | None, typer.Option(help="A cheap engine that says where ENGINE looks.", metavar="ENGINE")
    ] = None,
    motion: Annotated[Literal["kalman", "decay"], typer.Option(help="How objects are predicted.")] = "kalman",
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
    from edgeship.video.tracker import Tracker, TrackerSettings

    settings = TrackerSettings(motion=motion)
    if detections:
        if engine or proposal or video or report or serve or not fps:
            raise EdgeshipError(
                "--detections needs --fps, and has no pictures: leave out the engines, --video, --report and --serve."
            )
        weak_score = settings.weak_score if min_score is None else min(min_score, 0.99)
        track_detections(detections, Tracker(fps, replace(settings, weak_score=weak_score)), out)
        return
    if engine is None or source is None:
        raise EdgeshipError("Give ENGINE and SOURCE, or --detections and --fps.")
    if stabilise and fixed_camera:
        raise EdgeshipError("--stabilise needs the camera's motion. Leave out --fixed-camera.")
    from edgeship.runtime.detector import Detector
    from edgeship.video.cascade import Cascade
    from edgeship.video.feeds import open_feed
    from edgeship.video.follower import Follower

    end_on_sigterm()
    detector = (
        Cascade.load(engine, proposal, min_score, threads, runtime)
        if proposal
        else Detector.load(engine, min_score, threads, runtime)
    )
    feed, outputs = open_feed(source, fps), Outputs(out, video, report, (host, port) if serve else None, stabilise)
    track_feed(Follower(detector, feed.fps, fixed_camera, settings), feed, outputs)
