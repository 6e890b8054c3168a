"""`sonowatch bench`."""

import sys
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from benchmarks import latency as timing
from benchmarks.harness import looped, reporting
from sonowatch.cli import new_app, run
from sonowatch.commands import options as o
from sonowatch.settings import EngineSettings

app = new_app("Benchmarks. Without a name, `latency` runs. The window opens wherever there is a display.")
Json = Annotated[Path | None, Option("--json", metavar="FILE", help="Also write the figures as JSON.")]
Seconds = Annotated[float, Option(min=1, help="How long to measure, after warm-up.")]


@app.command()
def latency(
    file: Annotated[Path | None, Argument(help="A recording to loop.", show_default="the demo cine")] = None,
    size: Annotated[str, Option(metavar="WIDTHxHEIGHT", help="Of the demo cine.")] = "640x480",
    rate: Annotated[int, Option(min=1, help="Frames a second of the demo cine.")] = 30,
    seconds: Seconds = 10,
    json: Json = None,
    pack: o.PackOption = None,
    backend: o.BackendOption = "auto",
    exam: o.ExamOption = None,
) -> None:
    """Latency by stage and dropped frames, through all three processes with both lanes."""
    mode = o.grabber_mode(size, rate, None)
    with reporting(json) as figures, looped(file, mode.size or (640, 480), rate) as capture:
        figures |= timing.by_stage(capture, o.engine_settings(pack, backend, exam, None), seconds)


@app.command()
def peers(threads: Annotated[int, Option(min=1)] = 1, json: Json = None, pack: o.PackOption = None) -> None:
    """The model's steps beside ONNX Runtime and eager torch. Needs the `bench` extra."""
    from benchmarks.peers import compare

    with reporting(json) as figures:
        figures |= {name: round(value, 2) for name, value in compare(pack, threads).items()}


@app.command()
def accuracy(
    data: Annotated[Path, Argument(help="The public data; see docs/training.md.")],
    split: Literal["val", "test"] = "test",
    only: Annotated[
        list[str] | None, Option(metavar="PART", help="Run only this part; repeat for more.")
    ] = None,
    json: Json = None,
    pack: o.PackOption = None,
) -> None:
    """The model card's figures that `evaluate` does not give. Needs the `bench` extra."""
    from benchmarks.accuracy import measure

    with reporting(json) as figures:
        figures |= measure(data, pack, split, only or [])


@app.command()
def slowed(seconds: Seconds = 20, json: Json = None) -> None:
    """How old the picture and the findings get with the engine slowed tenfold."""
    with reporting(json) as figures, looped() as capture:
        figures |= timing.slowed(capture, EngineSettings(), seconds)


@app.command()
def soak(minutes: Annotated[int, Option(min=2)] = 30, json: Json = None) -> None:
    """Memory and p99 latency in a long run's first and last minute. Needs the `bench` extra."""
    with reporting(json) as figures, looped() as capture:
        figures |= timing.soak(capture, EngineSettings(), minutes)


@app.command()
def memory(
    seconds: Annotated[float, Option(min=1, help="The shorter clips' length.")] = 12, json: Json = None
) -> None:
    """Peak memory for a file, for one ten times longer, and at 1080p. Needs the `bench` extra."""
    from benchmarks.memory import peaks

    with reporting(json) as figures:
        figures |= peaks(seconds)


@app.command()
def faults(count: Annotated[int, Option(min=1)] = 100, json: Json = None) -> None:
    """Recovery from killed and stopped processes. Needs the `bench` extra and the ffmpeg program."""
    from benchmarks import faults

    with reporting(json) as figures:
        figures |= faults.run(count)


if __name__ == "__main__":
    names = {command.callback.__name__ for command in app.registered_commands if command.callback}
    named = sys.argv[1:2] and sys.argv[1] in {*names, "--help"}
    run(app, "sonowatch bench", sys.argv[1:] if named else ["latency", *sys.argv[1:]])
