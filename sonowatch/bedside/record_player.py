"""Playing a saved exam."""

import time
from collections.abc import Callable

from PySide6.QtCore import Qt, QTimer

from gui.playback import Playback
from sonowatch.bedside.players import Player
from sonowatch.bedside.reel import Reel, Trace
from sonowatch.exam.moment import Moment
from sonowatch.exam.record import Record
from stream.board import Scene
from stream.errors import InputError

_LONGEST_GAP = 0.5  # seconds of a break in a saved exam that playing sits through


class RecordPlayer(Player):
    """It opens paused. A record without video shows its stills."""

    def __init__(self, record: Record, on_frame: Callable[[], None]) -> None:
        moments = record.moments or sorted(record.digest.stills.values(), key=lambda still: still.at)
        if not moments:
            raise InputError(f"{record.path}: holds no picture")
        self._reel = Reel(moments, next((one.at for one in moments if one.own_finding), 0))
        self._on_frame = on_frame
        self._speed, self._loop, self._due = 1.0, False, 0.0
        self._timer = QTimer(interval=8, timerType=Qt.TimerType.PreciseTimer)
        self._timer.timeout.connect(self._advance)

    def scene(self) -> Scene:
        return self._reel.scene(exact=not self._timer.isActive())

    def trace(self) -> Trace:
        return self._reel.trace()

    def moment(self) -> Moment | None:
        return self._reel.moment

    def playback(self) -> Playback:
        reel = self._reel
        return Playback(
            kind="record",
            strip=reel.strip,
            start=reel.moments[0].at,
            end=reel.moments[-1].at,
            now=reel.moment.at,
            paused=not self._timer.isActive(),
            speed=self._speed,
            loop=self._loop,
        )

    def pause(self) -> None:
        self._timer.stop()

    def resume(self) -> None:
        if self._reel.moment is self._reel.moments[-1]:
            self._reel.go(0)
        self._due = time.monotonic() + self._lasts()
        self._timer.start()

    def step(self, by: int) -> None:
        self.pause()
        self._reel.go(self._reel.place + by)

    def seek(self, to: float) -> None:
        self._reel.seek(to)

    def set_speed(self, speed: float) -> None:
        self._speed = speed

    def set_loop(self, loop: bool) -> None:
        self._loop = loop

    def _advance(self) -> None:
        reel, now = self._reel, time.monotonic()
        self._due = max(self._due, now - _LONGEST_GAP)
        while self._due <= now and self._timer.isActive():
            if reel.moment is not reel.moments[-1] or self._loop:
                reel.go((reel.place + 1) % len(reel.moments))
                self._due += self._lasts()
                self._on_frame()
            else:
                self.pause()

    def _lasts(self) -> float:
        """Seconds for which the moment on screen stays."""
        first = max(min(self._reel.place, len(self._reel.moments) - 2), 0)
        pair = self._reel.moments[first : first + 2]
        return min(max(pair[-1].at - pair[0].at, 0.001), _LONGEST_GAP) / self._speed
