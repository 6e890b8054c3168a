"""`--render`: the recording with each finding on exactly its own frame, as an MP4 file."""

from collections import deque
from contextlib import suppress
from fractions import Fraction
from itertools import takewhile
from pathlib import Path

import av

from gui.overlay import Painter
from gui.slate import Slate
from sonowatch.outputs import open_output, stopped_writing
from stream.board import SECTOR_LAG, Findings, Scene
from stream.findings import FrameFinding, Start, Summary
from stream.frames import Array
from stream.messages import Report
from stream.replay import replay
from stream.settings import Position

_LAG = 4.0  # seconds; longer than any loop that is scored only at its end
_TIME_BASE = Fraction(1, 90_000)


class Rendering:
    """Reads the recording for itself, some way behind the findings: only they are held, never frames."""

    def __init__(self, source: Path, path: Path, *, loop: bool, masked: bool, overwrite: bool) -> None:
        self._frames = replay(source, loop=loop, start=Position())
        self._path, self._overwrite = path, overwrite
        self._painter = Painter(masked=masked)
        self._findings = Findings()
        self._waiting: deque[FrameFinding] = deque()
        self._start: Start | None = None
        self._film: Film | None = None

    def write(self, report: Report) -> None:
        self._start = report.start
        self._findings.add(report)
        self._waiting.extend(finding for finding in report.findings if isinstance(finding, FrameFinding))
        while self._waiting and self._waiting[-1].time - self._waiting[0].time > _LAG:
            self._paint_next()

    def close(self, _: Summary) -> None:
        while self._waiting:
            self._paint_next()
        if self._film:
            try:
                self._film.close()
            except OSError as error:
                raise stopped_writing(self._path, error) from error

    def _paint_next(self) -> None:
        index = self._waiting.popleft().index
        frame = next(frame for frame in self._frames if frame.index == index)
        finding, window = self._findings.at(frame.index, frame.time)
        scene = Scene(frame=frame, finding=finding, window=window, start=self._start)
        soon = takewhile(lambda later: later.time - frame.time < SECTOR_LAG, self._waiting)
        unsure = self._painter.masked and not all(later.has_shape for later in soon)
        try:
            self._film = self._film or Film(self._path, Slate(frame.pixels), overwrite=self._overwrite)
            self._film.add(self._film.slate.compose(self._painter, scene, blank=unsure), frame.time)
        except OSError as error:
            if self._film:
                with suppress(OSError, av.FFmpegError):
                    self._film.close()
            raise stopped_writing(self._path, error) from error


class Film:
    """H.264 in fragments, which stay playable if the process is killed, and a plain MP4 once closed."""

    def __init__(self, path: Path, slate: Slate, *, overwrite: bool) -> None:
        self.slate = slate
        open_output(path, overwrite=overwrite).close()
        options = {"movflags": "hybrid_fragmented", "frag_duration": "1000000", "flush_packets": "1"}
        self._container = av.open(f"file:{path}", "w", format="mp4", container_options=options)
        self._stream = self._container.add_stream(
            "libx264", options={"crf": "18", "preset": "veryfast", "bf": "0"}
        )
        codec = self._stream.codec_context
        codec.width, codec.height = slate.size
        codec.pix_fmt = "yuv420p"
        self._stream.time_base = codec.time_base = _TIME_BASE

    def add(self, bgra: Array, time: float) -> None:
        frame = av.VideoFrame.from_numpy_buffer(bgra, format="bgra")
        frame.pts, frame.time_base = round(time / _TIME_BASE), _TIME_BASE
        self._container.mux(self._stream.encode(frame))

    def close(self) -> None:
        with self._container:
            self._container.mux(self._stream.encode())
