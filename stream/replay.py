"""A recording as a source: looped if asked, and paced by its own timestamps."""

import itertools
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from stream.frames import Frame
from stream.sources import Recording, open_recording

LONGEST_WAIT = 2.0  # a longer gap between two timestamps is not sat through
_LONGEST_LAG = 0.5  # after a longer stall the replay carries on from there instead of racing to catch up


@dataclass(frozen=True)
class Position:
    """Where a restarted capture carries on, so that indices and times still increase."""

    index: int = 0
    time: float = 0.0
    lap: int = 0


def replay(
    path: Path, *, loop: bool, start: Position, on_open: Callable[[Recording], None] = lambda _: None
) -> Iterator[Frame]:
    """The file's frames. A looped file begins a new lap at `start`; any other skips to it."""
    if not loop:
        with open_recording(path) as recording:
            on_open(recording)
            yield from itertools.islice(recording, start.index, None)
        return
    index, offset = start.index, start.time
    for lap in itertools.count(start.lap):
        with open_recording(path) as recording:
            on_open(recording)
            for frame in recording:
                yield Frame(index, round(offset + frame.time, 6), frame.pixels, lap)
                index += 1
        offset += frame.time + (frame.time / frame.index if frame.index else 1 / recording.rate)


class Pacer:
    """Holds each frame back until it is due."""

    def __init__(self) -> None:
        self._last: tuple[float, float] | None = None

    def wait(self, frame_time: float) -> float:
        """Returns when the frame was due, which is in the past if it is late."""
        now = time.monotonic()
        due = now if self._last is None else self._last[0] + min(frame_time - self._last[1], LONGEST_WAIT)
        time.sleep(max(due - now, 0))
        self._last = (now if now - due > _LONGEST_LAG else due, frame_time)
        return due
