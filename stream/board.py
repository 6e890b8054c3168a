"""What may be shown now: the newest frame, and only those findings that truly belong with it."""

import threading
import time
from collections import deque
from dataclasses import dataclass
from typing import Literal

from stream.findings import FrameFinding, Start, WindowFinding
from stream.frames import Frame
from stream.limits import SIGNAL_GAP
from stream.messages import CaptureStatus, EngineStatus, FrameHeader, Report

OLD_AFTER = 0.5  # seconds behind the picture at which a finding is marked ...
GONE_AFTER = 1.5  # ... and at which it is removed
SECTOR_LAG = 1.1  # the longest that the engine keeps a sector after a menu or worklist has replaced it
TRACE_SECONDS = 30

Signal = Literal["starting", "playing", "no signal", "capture down", "ended"]
EngineState = Literal["loading", "running", "down"]


@dataclass(frozen=True, slots=True)
class Scene:
    """One moment, ready to paint."""

    frame: Frame | None = None
    finding: FrameFinding | None = None
    window: WindowFinding | None = None
    old: bool = False  # the findings lag the picture
    start: Start | None = None
    signal: Signal = "playing"
    engine: EngineState = "running"
    detail: str = ""  # more on a signal or engine that is not well
    notes: tuple[str, ...] = ()
    rate: float = 0.0
    captured: float = 0.0  # the frame's capture, on this machine's clock
    position: float | None = None  # the frame's seconds into its file


class Findings:
    """One stream's findings, matched to frames that are asked about in order."""

    def __init__(self) -> None:
        self._frames: deque[FrameFinding] = deque(maxlen=8192)
        self._windows: deque[WindowFinding] = deque(maxlen=128)
        self._closing: WindowFinding | None = None
        self._last_unscored = -1

    def add(self, report: Report) -> None:
        for finding in report.findings:
            if isinstance(finding, FrameFinding):
                self._frames.append(finding)
            elif isinstance(finding, WindowFinding) and report.last:
                self._closing = finding
            elif isinstance(finding, WindowFinding):
                self._windows.append(finding)

    def at(self, index: int, now: float) -> tuple[FrameFinding | None, WindowFinding | None]:
        """The newest finding of each lane that is no newer than frame `index`, whose time is `now`."""
        while len(self._frames) > 1 and self._frames[1].index <= index:
            if (passed := self._frames.popleft()).not_scored:
                self._last_unscored = passed.index
        while len(self._windows) > 1 and self._windows[1].last <= index:
            self._windows.popleft()
        if not self._frames or (finding := self._frames[0]).index > index or now - finding.time > GONE_AFTER:
            return None, None
        if self._closing and self._closing.first <= index <= self._closing.last:
            return finding, self._closing  # a short loop is scored once, as a whole
        if not self._windows or finding.not_scored:
            return finding, None
        window = self._windows[0]
        current = self._last_unscored < window.last <= index and now - window.time <= GONE_AFTER
        return finding, window if current and window.sector == finding.sector else None


class Board:
    """Written by the threads that read the two links; read by whoever paints."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._header: FrameHeader | None = None
        self._frame: Frame | None = None
        self._captured = self._arrived = 0.0
        self._capture = CaptureStatus()
        self._start: Start | None = None
        self._troubles: dict[str, str] = {}
        self._stream: int | None = None
        self._findings = Findings()
        self._floor = 0  # findings for frames before this index are not shown
        self._trace: deque[tuple[float, float]] = deque(maxlen=20 * TRACE_SECONDS)

    def capture_says(self, status: CaptureStatus) -> None:
        with self._lock:
            self._capture = status
            self._arrived = self._arrived or time.monotonic()
            self._troubles.pop("capture", None)

    def engine_says(self, status: EngineStatus) -> None:
        with self._lock:
            self._start = status.start or self._start
            if status.start:
                self._troubles.pop("engine", None)

    def trouble(self, process: Literal["capture", "engine"], detail: str) -> None:
        """A process is dead, stuck or out of reach, until it next speaks."""
        with self._lock:
            self._troubles[process] = detail
            self._forget()

    def forget(self) -> None:
        """Nothing found so far is shown again."""
        with self._lock:
            self._forget()

    def begin_exam(self) -> None:
        """The picture goes too, and so does any window that is still to come but began before now."""
        with self._lock:
            self._forget()
            self._frame = None
            self._floor = self._header.index + 1 if self._header else 0

    def add_frame(self, header: FrameHeader, frame: Frame | None, captured: float) -> None:
        with self._lock:
            before = self._header
            if before is None or before.stream != header.stream:
                self._floor = 0
            elif (before.height, before.width) != (header.height, header.width):
                self._floor = before.index + 1
            self._header, self._frame = header, frame
            self._captured, self._arrived = captured, time.monotonic()

    def add_report(self, report: Report) -> None:
        with self._lock:
            if report.stream != self._stream:
                self._forget()
                self._stream = report.stream
            self._findings.add(report)
            floor = self._floor if self._header and self._header.stream == report.stream else 0
            self._trace.extend(
                (finding.time, finding.score / finding.threshold)
                for finding in report.findings
                if isinstance(finding, WindowFinding) and finding.threshold > 0 and finding.first >= floor
            )

    @property
    def header(self) -> FrameHeader | None:
        return self._header

    @property
    def start(self) -> Start | None:
        return self._start

    @property
    def capture(self) -> CaptureStatus:
        return self._capture

    def scene(self) -> Scene:
        with self._lock:
            signal, header = self._signal(), self._header
            finding = window = None
            old = False
            if header and self._is_current():
                finding, window = self._findings.at(header.index, header.time)
                if finding and finding.index < self._floor:
                    finding = window = None
                if window and window.first < self._floor:
                    window = None
                old = finding is not None and header.time - finding.time > OLD_AFTER
            return Scene(
                frame=self._frame,
                finding=finding,
                window=window,
                old=old,
                start=self._start,
                signal=signal,
                engine="down" if "engine" in self._troubles else "running" if self._start else "loading",
                detail=self._troubles.get("capture")
                or self._capture.detail
                or self._troubles.get("engine", ""),
                notes=self._capture.notes,
                rate=self._capture.rate if signal == "playing" else 0.0,
                captured=self._captured,
                position=header.position if header else None,
            )

    def trace(self) -> list[tuple[float, float]]:
        """Recent windows: seconds before the newest frame, and the score as a multiple of its threshold."""
        with self._lock:
            if not self._header or not self._is_current():
                return []
            now = self._header.time
            return [(min(at - now, 0), ratio) for at, ratio in self._trace if now - at <= TRACE_SECONDS]

    def _is_current(self) -> bool:
        same_stream = self._header is not None and self._header.stream == self._stream
        signal = self._signal()
        # After this process was held up, the first frame that it reads is the one that waited meanwhile.
        waited = self._capture.live and time.monotonic() - self._captured > GONE_AFTER
        flowing = signal == "playing" and not waited
        return same_stream and not self._troubles and (flowing or signal == "ended")

    def _signal(self) -> Signal:
        if "capture" in self._troubles:
            return "capture down"
        state = self._capture.state
        if self._capture.live and state != "ended" and time.monotonic() - self._arrived > SIGNAL_GAP:
            return "no signal"
        return "starting" if state == "opening" else state

    def _forget(self) -> None:
        self._findings = Findings()
        self._trace.clear()
