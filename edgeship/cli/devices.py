"""Commands that need only the base install and one runtime."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from edgeship.cli.common import Out, PlainHttp, end_on_sigterm, group
from edgeship.errors import EdgeshipError

app, split = group(), group("Split inference: make the halves, serve one and send to it.")
Source = Annotated[Path, typer.Argument(help="An image, a folder of images or a video.")]
Lines = Annotated[Path, typer.Option(help="One line of JSON per image or frame.", metavar="FILE.jsonl")]
Halves = Annotated[Path, typer.Argument(metavar="SPLIT")]
MinScore = Annotated[float | None, typer.Option(min=0, max=1, help="Default: the model's own, 0.25.", metavar="S")]
Threads = Annotated[int | None, typer.Option(min=1, help="Default: the runtime's own.", metavar="N")]
Runtime = Annotated[str | None, typer.Option(help="`opencv` runs ONNX with no extra installed.", metavar="NAME")]


@app.command()
def pull(
    reference: Annotated[
        str, typer.Argument(metavar="REF", help="HOST/NAME:TAG, HOST/NAME@DIGEST or a release folder.")
    ],
    out: Annotated[Path, typer.Option(help="The device's folder, which loads as an ENGINE.", metavar="DIR")],
    target: Annotated[str | None, typer.Option(help="Default: the best for this machine.", metavar="NAME")] = None,
    plain_http: PlainHttp = False,
    key: Annotated[
        Path | None, typer.Option(help="From now on, take only what this public key signed.", metavar="FILE")
    ] = None,
    runtime: Runtime = None,
) -> None:
    """Fetch this machine's engine, check it, and switch to it."""
    from edgeship.registry import device

    device.pull(reference, out, target, plain_http, key, runtime)


@app.command()
def rollback(folder: Annotated[Path, typer.Argument(metavar="DIR")]) -> None:
    """Go back to the engine that the last pull replaced."""
    from edgeship.registry import device

    device.rollback(folder)


@app.command()
def detect(
    engine: Path,
    source: Source,
    out: Lines,
    min_score: MinScore = None,
    pictures: Annotated[Path | None, typer.Option(help="Also draw the boxes, into this folder.", metavar="DIR")] = None,
    threads: Threads = None,
    runtime: Runtime = None,
) -> None:
    """Find objects in images or a video."""
    from edgeship.runtime import sources
    from edgeship.runtime.detector import Detector
    from edgeship.runtime.results import detect_all

    frames = sources.Source(source)
    count = detect_all(Detector.load(engine, min_score, threads, runtime), frames, out, pictures)
    print(f"Wrote {count} {'line' if count == 1 else 'lines'} to {out}.", file=sys.stderr)


@app.command()
def prelabel(engine: Path, images: Path, out: Out, min_score: MinScore = None) -> None:
    """Write Label Studio tasks with the model's predictions."""
    from edgeship.ingest import prelabel

    prelabel.prelabel(engine, images, out, min_score)


@split.command()
def serve(
    halves: Halves,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.", metavar="N")],
    host: Annotated[str, typer.Option(help="Anyone who can reach this address can send frames.")] = "127.0.0.1",
    deadline_ms: Annotated[
        int, typer.Option(min=1, max=60_000, help="From a frame's first packet to decoding it.")
    ] = 100,
    min_score: MinScore = None,
    threads: Threads = None,
    runtime: Runtime = None,
) -> None:
    """Decode frames that arrive over UDP, and answer with detections."""
    from contextlib import suppress

    from edgeship.split.detector import SplitDetector
    from edgeship.split.server import Server
    from edgeship.split.udp import listen

    end_on_sigterm()
    with listen(host, port) as link:
        server = Server(SplitDetector.load(halves, min_score, threads, runtime), link, deadline_ms / 1000)
        with suppress(KeyboardInterrupt):
            print(f"Listening on {host}:{link.getsockname()[1]} (UDP).", flush=True)
            while True:
                server.turn()
    counts = ", ".join(f"{count} {kind}" for kind, count in sorted((+server.detector.skipped).items()))
    print(f"Answered {server.frames} frames." + (f" Packets: {counts}." if counts else ""))


@split.command()
def send(
    halves: Annotated[Path, typer.Argument(metavar="SPLIT", help="A split folder, or an engine with its edge half.")],
    source: Source,
    to: Annotated[str, typer.Option(metavar="HOST:PORT")],
    out: Lines,
    timeout: Annotated[float, typer.Option(min=0.001, help="Seconds until a frame with no answer is lost.")] = 2.0,
    threads: Threads = None,
    runtime: Runtime = None,
) -> None:
    """Run the edge half here, and the rest on a server."""
    from edgeship.runtime import sources
    from edgeship.runtime.results import result_lines
    from edgeship.split.detector import SplitDetector
    from edgeship.split.sender import send_frames
    from edgeship.split.udp import connect

    frames, detector = sources.Source(source), SplitDetector.load(halves, None, threads, runtime)
    sent = lost = 0
    with connect(to) as link, result_lines(out, frames) as write:
        for frame in send_frames(detector, frames, link, timeout):
            write(line := frame.to_json(detector.classes))
            sent, lost = sent + 1, lost + line["lost"]
    if lost == sent:
        raise EdgeshipError(
            f"{to} answered no frame. Check that `edgeship split serve` runs there, with the same split."
        )
    print(f"Sent {sent} frames, of which {lost} were lost. Wrote {out}.", file=sys.stderr)
