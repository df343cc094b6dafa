"""Commands for region offloading."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal

import typer

from edgeship.cli.common import Out, end_on_sigterm, group, quiet
from edgeship.cli.devices import Lines, MinScore, Runtime, Threads
from edgeship.cli.video import Feed
from edgeship.errors import EdgeshipError

app = group()
Fps = Annotated[float, typer.Option(min=0.01, max=1000, help="Frames a second, which share the link.", metavar="N")]
Trace = Annotated[Path | None, typer.Option(help="Recorded bandwidth: rows of seconds, Mbit/s.", metavar="FILE")]
Cam = Annotated[Path | None, typer.Option(help="From `edgeship offload-cam`, for the cam policy.", metavar="FILE.onnx")]
ServerEngine = Annotated[
    Path | None, typer.Option(help="For a server in this process. Default: ENGINE.", metavar="ENGINE")
]
ServerShare = Annotated[
    float, typer.Option(min=0, max=1, help="The share of a frame that the server can afford.", metavar="S")
]
SCORED_MBPS = (1.0, 2.0, 4.0, 8.0, 16.0)


@app.command()
def offload(
    engine: Path,
    source: Feed,
    out: Lines,
    fps: Fps,
    mbps: Annotated[float | None, typer.Option(min=0, help="The link's megabits a second.", metavar="N")] = None,
    trace: Trace = None,
    server: Annotated[str | None, typer.Option(help="Where `edgeship offload-serve` runs.", metavar="URL")] = None,
    server_engine: ServerEngine = None,
    server_share: ServerShare = 1.0,
    timeout: Annotated[float, typer.Option(min=0.001, max=3600, help="Seconds until a silent link has failed.")] = 2.0,
    policy: Annotated[
        Literal["heat", "cam", "origin", "local", "tiles", "earlier"], typer.Option(help="What chooses the regions.")
    ] = "heat",
    cam: Cam = None,
    min_score: MinScore = None,
    threads: Threads = None,
    runtime: Runtime = None,
) -> None:
    """Send a server only the regions that matter."""
    if (mbps is None) == (trace is None):
        raise EdgeshipError("Give the link's bandwidth as either --mbps or --trace.")
    if server and server_engine:
        raise EdgeshipError("--server has its own engine. Leave out --server-engine.")
    if (policy == "cam") != bool(cam):
        raise EdgeshipError("--policy cam and --cam go together. `edgeship offload-cam` writes the file.")
    from edgeship.runtime.detector import Detector
    from edgeship.runtime.region_detector import RegionDetector
    from edgeship.video.feeds import open_feed
    from edgeship.video.offload.bandwidth import Bandwidth
    from edgeship.video.offload.cam import cam_policy
    from edgeship.video.offload.command import offload_feed
    from edgeship.video.offload.offloader import Offloader
    from edgeship.video.offload.policies import POLICIES
    from edgeship.video.offload.remote import Remote
    from edgeship.video.offload.server import RegionServer

    end_on_sigterm()
    link, feed = Bandwidth.read(trace) if trace else Bandwidth.constant(mbps or 0), open_feed(source, fps)
    device = Detector.load(engine, min_score, threads, runtime)
    other_side = (
        Remote(server, timeout)
        if server
        else RegionServer(RegionDetector.load(server_engine or engine, None, threads, runtime))
    )
    offloader = Offloader(device, other_side, fps, cam_policy(cam) if cam else POLICIES[policy])
    offload_feed(offloader, feed, link, server_share, out)


@app.command()
def offload_serve(
    engine: Path,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.", metavar="N")] = 8081,
    host: Annotated[str, typer.Option(help="Anyone who can reach this address can send frames.")] = "127.0.0.1",
    threads: Threads = None,
    runtime: Runtime = None,
) -> None:
    """Detect in the regions that devices offload."""
    from edgeship.runtime.region_detector import RegionDetector
    from edgeship.video.offload.server import HttpServer, RegionServer

    end_on_sigterm()
    regions = RegionServer(RegionDetector.load(engine, None, threads, runtime))
    with HttpServer(regions, host, port) as server, suppress(KeyboardInterrupt):
        print(f"Listening on {server.url}", flush=True)
        server.serve_forever()


@app.command()
def offload_score(
    dataset: Path,
    engine: Path,
    out: Out,
    mbps: Annotated[
        list[float] | None, typer.Option(min=0.001, help="May be repeated. Default: 1, 2, 4, 8 and 16.", metavar="N")
    ] = None,
    fps: Fps = 30,
    trace: Trace = None,
    server_engine: ServerEngine = None,
    server_share: ServerShare = 1.0,
    cam: Cam = None,
) -> None:
    """Compare the offloading policies, and log that to MLflow."""
    with quiet():
        from edgeship.evaluation.offloading import score_offloading
        from edgeship.experiments.record import record_offloading
        from edgeship.video.offload.bandwidth import Bandwidth
        from edgeship.video.offload.cam import cam_policy
        from edgeship.video.offload.policies import POLICIES

        links = {f"{rate:g} Mbit/s": Bandwidth.constant(rate) for rate in sorted(mbps or SCORED_MBPS)}
        links |= {"trace": Bandwidth.read(trace)} if trace else {}
        policies = POLICIES | ({"cam": cam_policy(cam)} if cam else {})
        score_offloading(dataset, engine, server_engine or engine, policies, links, fps, server_share, out)
        record_offloading(
            out, {"engine": engine, "server_engine": server_engine or engine, "server_share": server_share}
        )


@app.command()
def offload_cam(
    out: Annotated[Path, typer.Option(metavar="FILE.onnx")],
    weights: Annotated[str, typer.Option(help="`imagenet` downloads them; or a timm .safetensors file.")] = "imagenet",
) -> None:
    """Write the ResNet-18 that offloading's cam policy needs."""
    with quiet():
        from edgeship.training.cam_export import export_cam

        export_cam(weights, out)
