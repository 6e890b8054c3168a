"""What the window's process costs: painting with the heatmap on, the panels, and the last 30 seconds."""

import time

from benchmarks.harness import Pause, measure
from benchmarks.report import Figures
from sonowatch.monitor import Monitor
from sonowatch.settings import EngineSettings
from stream.settings import CaptureSettings


def window_cost(capture: CaptureSettings, engine: EngineSettings, seconds: float) -> Figures:
    """CPU time is that of all the process's threads, and not the display server's."""

    def script(monitor: Monitor, pause: Pause) -> Figures:
        tally, heated, samples = monitor.tally, 0, max(round(2 * seconds), 1)
        frames, dropped = tally.frames, tally.dropped
        began, used = time.monotonic(), time.process_time()
        for _ in range(samples):
            pause(seconds / samples)
            heated += monitor.board.scene().window is not None
        share = (time.process_time() - used) / (time.monotonic() - began)
        captured, timings = tally.frames - frames, tally.take_timings()
        return {
            "frames": {
                "captured": captured,
                "painted": timings["paint"].count,
                "dropped": tally.dropped - dropped,
            },
            "share of one core": round(share, 3),
            "share of time with a heatmap": round(heated / samples, 2),
            "paint ms": timings["paint"].overall(),
            "capture to paint ms": timings["capture to paint"].overall(),
        }

    return measure(capture, engine, script)
