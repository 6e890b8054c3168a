"""All that is held of one patient. Letting go of an `Exam` lets go of the patient."""

import threading
from collections.abc import Callable
from datetime import datetime
from pathlib import Path

from sonowatch.exam.checklist import Entry
from sonowatch.exam.digest import Digest, Digester
from sonowatch.exam.moment import LOOK_BACK, Buffer, Moment, pack
from sonowatch.exam.recorder import Recorder
from stream.findings import FrameFinding, WindowFinding
from stream.frames import Array
from stream.strip import Strip

_SUMMARISE_EVERY = 1.0  # seconds, while recording
_MOST_SCORED = 20_000  # frames of a file whose scores are remembered


class Exam:
    """Filled by the keeper's thread, and asked by the window's. Nothing reaches the disk unasked."""

    def __init__(self) -> None:
        self.began = datetime.now().replace(microsecond=0)
        self.strip = Strip()
        self.recorder: Recorder | None = None
        self.curated = False  # the user has rejected or chosen a frame
        self.recording_since: float | None = None
        self.at = 0.0
        self._lock = threading.RLock()
        self._buffer = Buffer()
        self._digester = Digester(self.began.isoformat())
        self._scored: dict[float, tuple[FrameFinding, WindowFinding]] = {}
        self._window: WindowFinding | None = None
        self._origin: float | None = None
        self._count = self._written = 0
        self._unsaved = False
        self._masked = True
        self._summarised = 0.0

    @property
    def entries(self) -> dict[str, Entry]:
        return self._digester.checklist.entries

    @property
    def is_recording(self) -> bool:
        return self.recording_since is not None and self.recorder is not None and not self.recorder.failed

    @property
    def has_content(self) -> bool:
        return self._digester.has_findings or self.recorder is not None

    @property
    def is_unsaved(self) -> bool:
        failed = self.recorder is not None and self.recorder.failed
        return failed or (self._unsaved and self.has_content and not self.is_recording)

    def add(self, moment: Moment, pixels: Array | None = None) -> None:
        """`pixels` are the frame as it came, for a best frame to be kept at full size."""
        with self._lock:
            if self._origin is None or moment.time - self._origin < self.at:  # a new clock
                self._origin = moment.time - self.at - 0.01 * bool(self._count)
            moment.number, moment.at = self._count, round(moment.time - self._origin, 6)
            self._count, self.at = self._count + 1, moment.at
            self._digester.add(moment)
            is_best = self._digester.checklist.offer(moment)
            self._unsaved |= is_best
            self._buffer.add(moment)
            if moment.finding:
                self.strip.add(moment.clock, moment.finding)
            if moment.position is None:
                self.strip.forget_before(moment.at - 2 * LOOK_BACK)
            self._note_window([moment])
            if self.is_recording:
                self._write([moment])
                if moment.at - self._summarised >= _SUMMARISE_EVERY:
                    self._summarise()
        if is_best and pixels is not None:
            moment.picture = pack(pixels)

    def revise(self, moments: list[Moment]) -> None:
        """Their window has arrived after them."""
        with self._lock:
            if moments := [moment for moment in moments if moment.number >= 0]:
                self._digester.uncount(moments)
                self._note_window(moments)
                if self.recorder and moments[0].number < self._written:
                    self.recorder.revise(moments)

    def moments(self) -> list[Moment]:
        """The last 30 seconds."""
        with self._lock:
            return self._buffer.moments()

    def extent(self) -> tuple[float, float]:
        with self._lock:
            return self._buffer.extent()

    def digest(self) -> Digest:
        with self._lock:
            return self._digester.digest()

    def scored_at(self, position: float | None) -> tuple[FrameFinding, WindowFinding] | None:
        """What this frame of the file got when it was last played through."""
        return None if position is None else self._scored.get(position)

    def forget_scores(self) -> None:
        """They were of another sector, or for another population."""
        self._scored = {}

    def choose(self, view: str, moment: Moment) -> None:
        with self._lock:
            self._digester.checklist.choose(view, moment)
            self._curate()

    def reject(self, view: str) -> None:
        with self._lock:
            self._digester.checklist.reject(view, self.at)
            self._curate()

    def save(self, path: Callable[[], Path], on_failure: Callable[[str], None], *, masked: bool) -> Recorder:
        """The digest and the last 30 seconds, into this exam's record; `path` is asked if it has none."""
        with self._lock:
            if self.recorder is None or self.recorder.failed:
                self.recorder, self._written = Recorder(path(), self.digest(), on_failure), 0
                self.recording_since = None
            self._masked = masked
            self._summarise()
            self._write([moment for moment in self._buffer.moments() if moment.number >= self._written])
            self.recorder.mark(closed=not self.is_recording)
            return self.recorder

    def record(self, path: Callable[[], Path], on_failure: Callable[[str], None], *, masked: bool) -> None:
        """`save`, and go on writing."""
        with self._lock:
            self.save(path, on_failure, masked=masked).mark(closed=False)
            self.recording_since = self.extent()[0]

    def stop_recording(self) -> None:
        with self._lock:
            if self.recorder and self.is_recording:
                self._summarise()
                self.recorder.mark(closed=True)
            self.recording_since = None

    def close(self) -> None:
        self.stop_recording()
        if self.recorder:
            self.recorder.close()

    def _note_window(self, moments: list[Moment]) -> None:
        if not (window := moments[0].window):
            return
        for moment in moments:
            if moment.position is not None and moment.own_finding:
                self._scored[moment.position] = (moment.own_finding, window)
        while len(self._scored) > _MOST_SCORED:
            del self._scored[next(iter(self._scored))]
        if window is not self._window:
            self._window, self._unsaved = window, True
            end = min(moments, key=lambda moment: abs(moment.index - window.last))
            self._digester.add_window(end)
            if window.anomalous:
                self.strip.flag(end.clock)

    def _curate(self) -> None:
        self.curated = self._unsaved = True
        if self.is_recording:
            self._summarise()

    def _write(self, moments: list[Moment]) -> None:
        assert self.recorder
        for moment in moments:
            self.recorder.add(moment, masked=self._masked)
        self._written = self._count

    def _summarise(self) -> None:
        assert self.recorder
        self.recorder.summarise(self.digest())
        self._summarised, self._unsaved = self.at, False
