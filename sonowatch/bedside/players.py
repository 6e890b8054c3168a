"""Moving through time: in a live source's last 30 seconds, in a file, or in a saved exam."""

import time
from abc import ABC, abstractmethod
from bisect import bisect_right
from collections.abc import Callable
from dataclasses import replace

from PySide6.QtCore import Qt, QTimer

from gui.playback import Playback
from sonowatch.exam.keeper import Keeper
from sonowatch.exam.look_back import LOOK_BACK
from sonowatch.exam.moment import Moment
from sonowatch.exam.record import Record
from sonowatch.monitor import Monitor
from stream.board import TRACE_SECONDS, Scene
from stream.errors import InputError
from stream.strip import Strip

Trace = list[tuple[float, float]]
_LONGEST_GAP = 0.5  # seconds of a break in a saved exam that playing sits through
_JUST_BEFORE = 1e-4


class Player(ABC):
    """What cannot be done raises InputError, with the reason."""

    @abstractmethod
    def scene(self) -> Scene: ...
    @abstractmethod
    def trace(self) -> Trace: ...
    @abstractmethod
    def playback(self) -> Playback: ...
    @abstractmethod
    def moment(self) -> Moment | None:
        """The kept frame that is on screen, or the latest analysed one while frames flow."""

    @abstractmethod
    def pause(self) -> None: ...
    @abstractmethod
    def resume(self) -> None: ...
    @abstractmethod
    def step(self, by: int) -> None: ...
    @abstractmethod
    def seek(self, to: float) -> None: ...

    def set_speed(self, speed: float) -> None:
        raise InputError("a live picture has its own speed")

    def set_loop(self, loop: bool) -> None:
        raise InputError("a live picture cannot loop")

    def analyse_again(self) -> None:
        self.resume()


class Reel:
    """Kept moments and a place among them."""

    def __init__(self, moments: list[Moment], place: int) -> None:
        self.moments, self.place = moments, place
        self.strip = Strip()
        self._scene: tuple[object, Scene] = (None, Scene())
        self._scores: Trace = []
        window = None
        for moment in moments:
            if moment.finding:
                self.strip.add(moment.at, moment.finding)
            if moment.window and moment.window is not window:
                window = moment.window
                self._scores.append((moment.at, window.score / (window.threshold or 1)))
                if window.anomalous:
                    self.strip.flag(moment.at)

    @property
    def moment(self) -> Moment:
        return self.moments[self.place]

    def go(self, place: int) -> None:
        self.place = min(max(place, 0), len(self.moments) - 1)

    def seek(self, to: float) -> None:
        self.go(bisect_right(self.moments, to, key=lambda moment: moment.at) - 1)

    def scene(self, *, exact: bool = True) -> Scene:
        if self._scene[0] != (key := (self.place, exact)):
            self._scene = (key, self.moment.scene(exact=exact))
        return self._scene[1]

    def trace(self) -> Trace:
        now = self.moment.at
        return [(at - now, ratio) for at, ratio in self._scores if 0 <= now - at <= TRACE_SECONDS]


class _MonitorPlayer(Player):
    def __init__(self, monitor: Monitor, keeper: Keeper) -> None:
        self._monitor, self._board, self._keeper = monitor, monitor.board, keeper

    def trace(self) -> Trace:
        return self._board.trace()

    def moment(self) -> Moment | None:
        header, recent = self._board.header, self._keeper.moments()[:-30:-1]
        if not header or not self.scene().finding:
            return None
        return next((one for one in recent if one.own_finding and one.stream == header.stream), None)


class LivePlayer(_MonitorPlayer):
    """Freezing stops only the screen: analysis, checklist and recording go on."""

    _reel: Reel | None = None

    def scene(self) -> Scene:
        return self._reel.scene() if self._reel else self._board.scene()

    def trace(self) -> Trace:
        return self._reel.trace() if self._reel else super().trace()

    def moment(self) -> Moment | None:
        return self._reel.moment if self._reel else super().moment()

    def playback(self) -> Playback:
        reel, exam, header = self._reel, self._keeper.exam, self._board.header
        end = reel.moments[-1].at if reel else exam.at
        return Playback(
            kind="relay" if header and header.position is not None else "live",
            strip=reel.strip if reel else Strip() if self._keeper.is_holding else exam.strip,
            start=end - LOOK_BACK,
            end=end,
            now=reel.moment.at if reel else end,
            paused=reel is not None,
        )

    def pause(self) -> None:
        self._frozen()

    def resume(self) -> None:
        self._reel = None

    def step(self, by: int) -> None:
        reel = self._frozen()
        reel.go(reel.place + by)

    def seek(self, to: float) -> None:
        self._frozen().seek(to)

    def _frozen(self) -> Reel:
        if not self._reel:
            if not (moments := self._keeper.moments()):
                raise InputError("there is nothing to look back on yet")
            self._reel = Reel(moments, len(moments) - 1)
        return self._reel


class FilePlayer(_MonitorPlayer):
    """Capture does the moving, so whatever is shown has been analysed."""

    def scene(self) -> Scene:
        scene = self._board.scene()
        if not (self._board.capture.paused and scene.frame):
            return scene
        if not scene.window and (scored := self._keeper.exam.scored_at(scene.position)):
            return replace(scene, finding=scored[0], window=scored[1], old=False)
        if scene.finding and scene.finding.index != scene.frame.index:
            return replace(scene, finding=None, window=None, old=False)
        return scene

    def playback(self) -> Playback:
        capture, strip = self._board.capture, self._keeper.exam.file_strip
        return Playback(
            kind="file",
            strip=strip,
            start=0,
            end=capture.duration or max(strip.end, self._position),
            now=self._position,
            paused=capture.paused or capture.state == "ended",
            speed=capture.speed,
            loop=capture.loop,
        )

    def pause(self) -> None:
        self._order("pause", 1)

    def resume(self) -> None:
        ended = self._board.capture.state == "ended"
        self._order("pause", 0)
        if ended:
            self.seek(0)

    def step(self, by: int) -> None:
        if by > 0:
            self._order("step")
        else:
            self.pause()
            self.seek(self._position - _JUST_BEFORE)

    def seek(self, to: float) -> None:
        self._check_unwritten()
        if self._board.capture.state == "ended" and to > 0:
            self.pause()
        self._order("seek", to)

    def set_speed(self, speed: float) -> None:
        self._order("speed", speed)

    def set_loop(self, loop: bool) -> None:
        self._check_unwritten()
        self._order("loop", loop)
        if loop and self._board.capture.state == "ended":
            self.resume()

    def analyse_again(self) -> None:
        if self._board.capture.paused and not self._monitor.outputs:
            self.seek(self._position)
        elif self._board.capture.state == "ended":
            self.resume()

    @property
    def _position(self) -> float:
        header = self._board.header
        return (header and header.position) or 0.0

    def _check_unwritten(self) -> None:
        if self._monitor.outputs:
            raise InputError("the file plays straight through while --out or --render is written")

    def _order(self, order: str, value: float = 0) -> None:
        assert self._monitor.pipeline
        self._monitor.pipeline.order(order, value)


class RecordPlayer(Player):
    """It opens paused. A record without video shows its stills."""

    def __init__(self, record: Record, on_frame: Callable[[], None]) -> None:
        moments = record.moments or sorted(record.digest.stills.values(), key=lambda still: still.at)
        if not moments:
            raise InputError(f"{record.path}: holds no picture")
        self._reel = Reel(moments, next((n for n, one in enumerate(moments) if one.own_finding), 0))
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
