"""The capture loop: frames from a recording or a live source onto a feed."""

import threading
import time
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from msgspec import Struct, field

from stream.endpoints import Endpoint
from stream.errors import InputError, SonowatchError
from stream.feed import Feed, new_id
from stream.frames import Exam, Frame
from stream.grabbers import Mode
from stream.live import KEY_FRAME_TIMEOUT, OPEN_TIMEOUT, LiveClock, LiveSource, SignalLost, open_live
from stream.messages import CaptureStatus, FrameHeader
from stream.rate import RateMeter
from stream.replay import LONGEST_WAIT, Pacer, Position, replay
from stream.sources import Recording, check_recording

_RETRY_AFTER = 0.2
_STATUS_EVERY = 0.5
_DECODE_TIME = 1.0  # allowed for one frame, on top of any wait
_OPEN_TIME = 600.0  # allowed for opening a file and skipping to where a replay had got to


class CaptureSettings(Struct, frozen=True, kw_only=True):
    source: str  # a path; or, if `live`, a device or URL, which may hold a password
    live: bool = False
    mode: Mode = field(default_factory=Mode)
    loop: bool = False
    paced: bool = True
    lossless: bool = False
    wait_for_readers: bool = True  # before a recording's first frame
    start: Position = field(default_factory=Position)


def check_source(capture: CaptureSettings) -> None:
    """Refuse an unusable source before a window opens on it."""
    if capture.live:
        open_live(capture.source, capture.mode)
        return
    if "://" in capture.source:
        raise InputError("this command plays files: `sonowatch live` reads a network stream")
    check_recording(Path(capture.source))


class Capture:
    """One run of the capture process. `feed` is to be entered by the caller."""

    def __init__(self, settings: CaptureSettings, endpoints: Sequence[Endpoint]) -> None:
        self.feed = Feed[CaptureStatus, FrameHeader](
            endpoints,
            CaptureStatus(live=settings.live),
            keep=2 if settings.lossless else 1,
            lossless=settings.lossless,
        )
        self.problem = ""  # why the recording ended early
        self._settings = settings
        self._stream = new_id()
        self._recording: Recording | None = None
        self._meter = RateMeter()
        self._next_status = 0.0
        self._ended = False
        self._sending = threading.Lock()

    def run(self) -> None:
        """Returns when the recording ends, or after `end`. Raises InputError if the source is unusable."""
        if self._settings.live:
            self._follow(open_live(self._settings.source, self._settings.mode))
        else:
            self._play(Path(self._settings.source))
        self.end()

    def end(self) -> None:
        """Tell readers that no frame follows. Safe from any thread, even while the source blocks."""
        with self._sending:
            self._ended = True
            self.feed.update(state="ended", detail=self.problem)
            self.feed.promise(float("inf"))

    def _play(self, path: Path) -> None:
        def on_open(recording: Recording) -> None:
            self._recording = recording

        settings, pacer = self._settings, Pacer()
        self.feed.promise(_OPEN_TIME)
        began = time.monotonic()
        try:
            for frame in replay(path, loop=settings.loop, start=settings.start, on_open=on_open):
                assert self._recording
                decode_ms = 1000 * (time.monotonic() - began)
                if settings.wait_for_readers and frame.index == settings.start.index:
                    self.feed.wait_for({"engine", "view"})
                self.feed.promise(LONGEST_WAIT + _DECODE_TIME)
                due = pacer.wait(frame.time) if settings.paced else time.monotonic()
                self._send(frame, due, decode_ms, self._recording.notes, self._recording.exam)
                if self._ended:
                    return
                self.feed.promise(_OPEN_TIME if settings.lossless else _DECODE_TIME)
                began = time.monotonic()
        except InputError:
            raise
        except SonowatchError as error:
            self.problem = str(error.__cause__)  # without the path

    def _follow(self, source: LiveSource) -> None:
        clock = LiveClock(self._settings.start.time)
        index = self._settings.start.index
        while not self._ended:
            self.feed.promise(3 * OPEN_TIMEOUT + KEY_FRAME_TIMEOUT)
            try:
                with closing(source.pictures()) as pictures:
                    for picture in pictures:
                        self.feed.promise(OPEN_TIMEOUT)
                        self.feed.rejected_elsewhere = source.rejected
                        frame_time, broken = clock.place(picture.stamp, picture.arrived)
                        if broken:
                            self._stream, self._meter = new_id(), RateMeter()
                        decode_ms = 1000 * (time.monotonic() - picture.arrived)
                        frame = Frame(index, frame_time, picture.pixels)
                        self._send(frame, picture.arrived, decode_ms, source.notes)
                        index += 1
                        if self._ended:
                            return
                reason = "the sender closed the stream"
            except SignalLost as error:
                reason = str(error)
            clock.interrupt()
            with self._sending:
                if not self._ended:
                    self.feed.clear()
                    self.feed.rejected_elsewhere = source.rejected
                    self.feed.update(state="no signal", detail=reason, rate=0.0)
                    self._next_status = 0.0
            time.sleep(_RETRY_AFTER)

    def _send(
        self, frame: Frame, captured: float, decode_ms: float, notes: list[str], exam: Exam | None = None
    ) -> None:
        header = FrameHeader(
            stream=self._stream,
            index=frame.index,
            time=frame.time,
            lap=frame.lap,
            height=frame.pixels.shape[0],
            width=frame.pixels.shape[1],
            channels=1 if frame.pixels.ndim == 2 else 3,
            exam=exam,
            captured=captured,
            sent=time.monotonic(),
            decode_ms=decode_ms,
        )
        with self._sending:
            if self._ended:
                return
            self.feed.update(state="playing", detail="", notes=tuple(notes))
            self.feed.put(header, frame.pixels)
        self._meter.add(frame.pixels, captured)
        if captured >= self._next_status:
            self._next_status = captured + _STATUS_EVERY
            self.feed.update(rate=round(self._meter.rate, 1))
