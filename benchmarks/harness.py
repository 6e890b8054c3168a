"""Running a script beside the real three processes."""

import socket
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

from benchmarks.clips import Sender, Size, demo_clip, free_port
from benchmarks.report import Figures
from gui.display import display_problem
from sonowatch.monitor import Monitor
from sonowatch.pipeline import Pipeline
from sonowatch.settings import EngineSettings
from sonowatch.watch import Showing, stop_requests, watch
from stream.capture import check_source
from stream.errors import SonowatchError
from stream.settings import CaptureSettings

Pause = Callable[[float], None]
NO_SIGNAL = 20.0  # seconds to wait for a live source
WARM_UP = 4.0  # seconds after the first finding: the heart lane's window has filled by then


@contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="sonowatch-bench-") as folder:
        yield Path(folder)


@contextmanager
def looped(size: Size = (640, 480), rate: int = 30) -> Iterator[CaptureSettings]:
    """The demo cine as a file."""
    with scratch() as folder:
        yield CaptureSettings(source=str(demo_clip(folder / "clip.mp4", size, rate=rate)), loop=True)


@contextmanager
def streamed(size: Size = (640, 480), rate: int = 30) -> Iterator[CaptureSettings]:
    """The demo cine from the `ffmpeg` program, over UDP on loopback."""
    url = f"udp://127.0.0.1:{free_port(socket.SOCK_DGRAM)}"
    with looped(size, rate) as file, closing(Sender(Path(file.source), url)):
        yield CaptureSettings(source=url, live=True)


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

    began = time.monotonic()
    try:
        while not monitor.tally.analysed:
            if monitor.board.scene().signal == "no signal" and time.monotonic() - began > NO_SIGNAL:
                raise SonowatchError("the source gives no picture")
            pause(0.1)
        pause(WARM_UP)
        monitor.tally.take_timings()
        return script(monitor, pause)
    finally:
        stop.set()
