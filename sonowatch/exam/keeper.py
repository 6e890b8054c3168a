"""Puts each frame with its findings, compresses it and hands it to the exam, off the picture's path."""

import math
import threading
import time
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

from msgspec import structs

from sonowatch.exam.exam import Exam
from sonowatch.exam.look_back import Buffer, Squeezer
from sonowatch.exam.moment import Moment
from sonowatch.exam.patient_guard import PatientGuard
from stream.board import GONE_AFTER, OLD_AFTER, SECTOR_LAG, Findings
from stream.findings import FrameFinding, Start, WindowFinding
from stream.frames import Frame
from stream.messages import FrameHeader, Report

_TICK = 0.1
_PATIENCE = 1.0  # seconds that a frame waits for its finding ...
_WAITING_BYTES = 32 << 20  # ... unless more than this is waiting, uncompressed; at twice as much, frames go
_RECENT = 512  # moments that a late window can still reach


class _Waiting(NamedTuple):
    header: FrameHeader
    frame: Frame
    since: float


class Keeper:
    """`take_frame` and `take_report` only append to a queue. While there is a `doubt` whether this is the
    same patient, moments are held apart, and go to whichever exam the user then names.
    """

    def __init__(
        self, on_failure: Callable[[Exception], None], clock: Callable[[], float] = time.time
    ) -> None:
        self.exam = Exam()
        self.doubt: str | None = None
        self.clock = clock
        self._on_failure = on_failure
        self._frames: deque[_Waiting] = deque()
        self._reports: deque[Report] = deque()
        self._wake = threading.Event()
        self._lock = threading.RLock()
        self._closed = False
        self._guard = PatientGuard(clock(), wary=False)
        self._squeezer = Squeezer()
        self._outline: object = None
        self._ended: int | None = None  # a stream
        self._held = Buffer(math.inf)
        self._recent: deque[Moment] = deque(maxlen=_RECENT)
        self._findings = Findings()
        self._stream: int | None = None
        self._start: Start | None = None
        self._analysed = -1
        self._newest: FrameHeader | None = None
        self._settled: FrameHeader | None = None
        self._floor = (0, 0)  # a stream, and its first frame of this patient and picture size
        self._thread = threading.Thread(target=self._run, name="keeper", daemon=True)
        self._thread.start()

    def take_frame(self, header: FrameHeader, frame: Frame | None) -> None:
        if frame and not self._closed:
            self._newest = header
            if len(self._frames) <= 2 * _most_waiting(frame):
                self._frames.append(_Waiting(header, frame, time.monotonic()))
            if len(self._frames) > _most_waiting(frame):
                self._wake.set()

    def take_report(self, report: Report) -> None:
        if not self._closed:
            self._reports.append(report)
            self._wake.set()  # not on a frame: compressing it then would compete with the engine

    @property
    def is_holding(self) -> bool:
        return bool(self._held)

    @property
    def objection(self) -> str | None:
        """Why the picture that is coming in may not be this patient's."""
        if self.doubt:
            return "first say whether this is the same patient"
        return (
            "the picture has not moved since the last exam" if self._is_live and self._guard.is_wary else None
        )

    def choose(self, view: str, moment: Moment) -> str | None:
        """Why the frame is refused, if it is."""
        with self._lock:
            if self.doubt or moment.number < 0:
                return self.objection or "this frame is not of this exam"
            return self.exam.choose(view, moment)

    def moments(self) -> list[Moment]:
        """What there is to look back on."""
        with self._lock:
            return self._held.moments() or self.exam.moments()

    def lost_sector_after(self, frame: Frame) -> bool:
        """So soon that the engine may just have been late to see it go."""
        return any(
            later.finding and not later.finding.has_shape
            for later in self.moments()
            if later.index > frame.index and 0 < later.time - frame.time < SECTOR_LAG
        )

    def same_patient(self) -> None:
        with self._lock:
            held, self._held, self.doubt = self._held.moments(), Buffer(math.inf), None
            self._guard = PatientGuard(self.clock(), wary=self._guard.is_wary)
            for moment in held:
                self.exam.add(moment)

    def new_exam(self) -> None:
        """The old one is closed. What was held apart opens the new one."""
        with self._lock:
            self.exam.close()
            self.exam = Exam()
            self._recent.clear()
            if self.doubt:
                self.same_patient()
                return
            self._guard = PatientGuard(self.clock(), wary=True)
            self._frames.clear()
            if self._newest:
                self._floor = (self._newest.stream, self._newest.index + 1)

    def close(self) -> None:
        self._closed = True
        self._wake.set()
        self._thread.join()
        self.exam.close()

    @property
    def _is_live(self) -> bool:
        return self._newest is not None and self._newest.position is None

    def _run(self) -> None:
        try:
            while not self._closed:
                self._wake.wait(_TICK)
                self._wake.clear()
                self._step()
            self._step()
        except Exception as error:
            self._closed = True
            self._on_failure(error)

    def _step(self) -> None:
        with self._lock:
            self._check_patient(self.clock())
            while self._reports:
                self._read(self._reports.popleft())
            self._settle()
            last = self._settled
            if (
                last
                and last.position is not None
                and (last.stream, last.index) == (self._ended, self._analysed)
            ):
                self.exam.end_of_file()

    def _check_patient(self, now: float) -> None:
        if self._is_live and (doubt := self._guard.doubt(now)):
            self._guard = PatientGuard(now, wary=True)
            self._held = Buffer(math.inf)  # after a second break, what was held may be of a third patient
            if self.exam.has_content:
                self.doubt = self.doubt or doubt
            elif self.exam.at:
                self.exam = Exam()  # only its last 30 seconds are lost, which nobody asked to keep

    def _read(self, report: Report) -> None:
        if report.stream != self._stream:
            while self._frames and self._frames[0].header.stream == self._stream:
                self._keep(self._frames.popleft())
            self._stream, self._findings, self._analysed = report.stream, Findings(), -1
        self._start, self._ended = report.start, report.stream if report.last else None
        self._findings.add(report)
        for finding in report.findings:
            if isinstance(finding, FrameFinding):
                self._analysed = finding.index
            elif isinstance(finding, WindowFinding) and self._is_ours(report.stream, finding.first):
                self._place_late(finding, closing=report.last)
        self._settle()

    def _settle(self) -> None:
        while self._frames:
            header, frame, since = self._frames[0]
            answered = header.stream == self._stream and header.index <= self._analysed
            overdue = len(self._frames) > _most_waiting(frame) or time.monotonic() - since > _PATIENCE
            if not (answered or overdue or self._closed):
                return
            self._keep(self._frames.popleft())

    def _keep(self, waiting: _Waiting) -> None:
        header, frame, _ = waiting
        before, self._settled = self._settled, header
        if before and (before.width, before.height) != (header.width, header.height):
            self._floor = (header.stream, header.index)
        finding, window = self._findings_for(header)
        moment = Moment(
            picture=self._squeezer.pack(frame.pixels, header.time),
            stream=header.stream,
            index=header.index,
            time=header.time,
            position=header.position,
            finding=finding,
            window=window,
            start=self._start,
            at=header.time,
        )
        now = self.clock()  # one reading for both: admitting a frame would hide a sleep that came in between
        self._check_patient(now)
        if header.position is None and not self._guard.admits(moment, now):
            return
        self._recent.append(moment)
        if self.doubt:
            self._held.add(moment)
        else:
            self.exam.add(moment, frame.pixels)

    def _findings_for(self, header: FrameHeader) -> tuple[FrameFinding | None, WindowFinding | None]:
        if header.stream != self._stream:
            return None, None
        finding, window = self._findings.at(header.index, header.time)
        if not (
            finding
            and header.time - finding.time <= OLD_AFTER
            and self._is_ours(header.stream, finding.index)
        ):
            return None, None
        if finding.outline == self._outline:  # one copy serves while the sector lasts
            finding = structs.replace(finding, outline=self._outline)
        self._outline = finding.outline
        return finding, window if window and self._is_ours(header.stream, window.first) else None

    def _place_late(self, window: WindowFinding, *, closing: bool) -> None:
        """On the frames that were kept before it came: from its last on, or all of a short loop's."""
        covered: list[Moment] = []
        for moment in reversed(self._recent):
            if moment.stream != self._stream or moment.index < (window.first if closing else window.last):
                break
            finding = moment.finding
            if not finding or (closing and moment.index > window.last):
                continue
            if not closing and (finding.not_scored or finding.sector != window.sector):
                covered.clear()  # nor any frame after it
            elif moment.time - window.time <= GONE_AFTER:
                covered.append(moment)
        for moment in covered:
            moment.window = window
        self.exam.revise(covered[::-1])

    def _is_ours(self, stream: int, index: int) -> bool:
        return stream != self._floor[0] or index >= self._floor[1]


def _most_waiting(frame: Frame) -> int:
    return max(_WAITING_BYTES // frame.pixels.nbytes, 1)
