"""Running a script beside the real three processes, and printing what it measured."""

import json
import os
import platform
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec

from benchmarks.clips import Size, demo_clip
from gui.display import display_problem
from sonowatch.monitor import Monitor
from sonowatch.pipeline import Pipeline
from sonowatch.settings import EngineSettings
from sonowatch.watch import Showing, stop_requests, watch
from stream.capture import CaptureSettings, check_source
from stream.errors import SonowatchError

Figures = dict[str, Any]
Pause = Callable[[float], None]
WARM_UP = 4.0  # seconds after the first finding: the heart lane's window has filled by then


@contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="sonowatch-bench-") as folder:
        yield Path(folder)


@contextmanager
def looped(file: Path | None = None, size: Size = (640, 480), rate: int = 30) -> Iterator[CaptureSettings]:
    """The user's file, or else the demo cine."""
    with scratch() as folder:
        yield CaptureSettings(source=str(file or demo_clip(folder / "clip.mp4", size, rate=rate)), loop=True)


def measure(
    capture: CaptureSettings,
    engine: EngineSettings,
    script: Callable[[Monitor, Pause], Figures],
    *,
    child_module: str = "sonowatch.child",
) -> Figures:
    """`script` starts after warm-up, and sleeps only through the pause it is given.

    The window is open wherever there is a display.
    """
    check_source(capture)
    problem = display_problem()
    with stop_requests() as stop, Pipeline(capture, engine, child_module=child_module) as pipeline:
        monitor = pipeline.monitor
        with ThreadPoolExecutor(1) as pool:
            result = pool.submit(_run_script, monitor, script, stop)
            try:
                watch(monitor, Showing(headless=bool(problem), quiet=True), "benchmark", stop)
            finally:
                stop.set()
        start = monitor.board.scene().start
        return {"window": problem or "open", "backend": start and start.backend} | result.result()


def _run_script(
    monitor: Monitor, script: Callable[[Monitor, Pause], Figures], stop: threading.Event
) -> Figures:
    def pause(seconds: float) -> None:
        if stop.wait(seconds):
            raise SonowatchError("the benchmark was stopped")

    try:
        while not monitor.tally.analysed:
            pause(0.1)
        pause(WARM_UP)
        monitor.tally.take_timings()
        return script(monitor, pause)
    finally:
        stop.set()


@contextmanager
def reporting(path: Path | None) -> Iterator[Figures]:
    """Prints the figures that are added, after the machine's own, and writes them to `path` as JSON."""
    Showing(headless=True, out=path).check()
    figures: Figures = {"machine": f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores"}
    if hasattr(os, "getloadavg"):
        figures["load before"] = round(os.getloadavg()[0], 2)
    began = time.monotonic()
    yield figures
    figures = msgspec.to_builtins(figures | {"took s": round(time.monotonic() - began)})
    for name, value in figures.items():
        parts = value.items() if isinstance(value, dict) else [("", value)]
        print(f"{name:27} " + "  ".join(f"{key} {part!s:7}".lstrip() for key, part in parts).rstrip())
    if path:
        path.write_text(json.dumps(figures, indent=2) + "\n")
