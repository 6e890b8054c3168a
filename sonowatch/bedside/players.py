"""Moving through time: in a live source's last 30 seconds, or in a file."""

from abc import ABC, abstractmethod
from dataclasses import replace

from msgspec import structs

from gui.playback import Playback
from sonowatch.bedside.reel import Reel, Trace, trace_until
from sonowatch.exam.keeper import Keeper
from sonowatch.exam.look_back import LOOK_BACK
from sonowatch.exam.moment import Moment
from sonowatch.monitor import Monitor
from stream.board import Scene
from stream.errors import InputError
from stream.strip import Strip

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
            self._reel = Reel(moments, moments[-1].at)
        return self._reel


class FilePlayer(_MonitorPlayer):
    """Capture does the moving, so whatever is shown has been analysed."""

    def scene(self) -> Scene:
        scene = self._board.scene()
        if not (self._is_stopped and scene.frame):
            return scene
        scored = self._keeper.exam.scored_at(scene.position)
        if scored and scored.finding and scored.start == scene.start and not scene.window:
            finding = structs.replace(scored.finding, index=scene.frame.index, time=scene.frame.time)
            return replace(scene, finding=finding, window=scored.window, old=False)
        if scene.finding and scene.finding.index != scene.frame.index:
            return replace(scene, finding=None, window=None, old=False)
        return scene

    def trace(self) -> Trace:
        return (
            trace_until(self._position, self._keeper.exam.scores()) if self._is_stopped else super().trace()
        )

    def playback(self) -> Playback:
        capture, strip = self._board.capture, self._keeper.exam.file_strip
        return Playback(
            kind="file",
            strip=strip,
            start=0,
            end=capture.duration or max(strip.end, self._position),
            now=self._position,
            paused=self._is_stopped,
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
    def _is_stopped(self) -> bool:
        return self._board.capture.paused or self._board.capture.state == "ended"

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
