"""The analysis of one recording: frames in, findings out. It knows nothing of sockets, threads or Qt."""

import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from msgspec import UNSET

from engine import view_lane
from engine.backends.base import Runner
from engine.heart_gate import HeartGate, Window
from engine.heart_lane import HeartLane
from engine.model import Model
from engine.picture_state import COLOUR_SECONDS, FreezeDetector, colour_probes, has_colour_flow
from engine.preprocess import Cutter, to_grey
from engine.sector import Sector, SectorTracker
from stream.findings import Box, Finding, FrameFinding
from stream.frames import Array, Exam, Frame


@dataclass(frozen=True)
class Sight:
    """A frame made ready for the view network, with what the picture is doing."""

    frame: Frame
    grey: Array
    sector: Sector | None
    corners: list[tuple[int, int]]
    cut: Array | None
    moved: bool
    frozen: bool
    colour: bool
    milliseconds: float


@dataclass(frozen=True)
class Step:
    """What the view lane made of one frame, and the windows that are now ready to score."""

    findings: list[Finding]
    windows: list[Window]
    preprocess_ms: float
    inference_ms: float


class Analysis:
    """`push` does all the work for a frame. A live caller instead calls `look` for each frame, and
    `score`, from one other thread, for as many of the windows as it has time for.

    `look` is `prepare`, `read` and `judge`. They share no state, so each may have a thread, and `read` one
    for each runner.
    """

    def __init__(
        self,
        model: Model,
        *,
        exam: Exam = "adult",
        crop: Box | None = None,
        monte_carlo: bool = False,
        reconstruct: bool = False,
    ) -> None:
        self._model, self._exam, self._monte_carlo = model, exam, monte_carlo
        self._views = model.manifest.views
        self._labels = list(self._views.labels)
        self._tracker = SectorTracker(crop)
        self.sector: Sector | None = None  # of the latest frame
        self._cutters: tuple[Sector, Cutter, Array] | None = None
        self._steadier = view_lane.Steadier(self._views.threshold)
        self._freeze = FreezeDetector()
        self._colour_at = -np.inf
        self._gate = HeartGate()
        self.heart = HeartLane(model, reconstruct=reconstruct)

    def push(self, frame: Frame) -> list[Finding]:
        step = self.look(frame)
        return step.findings + [finding for window in step.windows for finding in self.score(window)]

    def look(self, frame: Frame) -> Step:
        sight = self.prepare(frame)
        return self.judge(sight, *self.read(sight, self._model.views))

    def prepare(self, frame: Frame) -> Sight:
        began = time.perf_counter()
        grey = to_grey(frame.pixels)
        sector = self.sector = self._tracker.update(grey, frame.time)
        cut = self._watch(frame, grey, sector) if sector else None
        frozen = sector is not None and self._freeze.frozen
        colour = frame.time - self._colour_at < COLOUR_SECONDS
        corners = self._tracker.corners
        milliseconds = 1000 * (time.perf_counter() - began)
        return Sight(frame, grey, sector, corners, cut, self._freeze.moved, frozen, colour, milliseconds)

    def read(self, sight: Sight, runner: Runner) -> tuple[view_lane.Reading, float]:
        """With its milliseconds."""
        began = time.perf_counter()
        return view_lane.read(runner, self._views, sight.cut), 1000 * (time.perf_counter() - began)

    def judge(self, sight: Sight, reading: view_lane.Reading, inference_ms: float) -> Step:
        frame, sector, cut, frozen, colour = sight.frame, sight.sector, sight.cut, sight.frozen, sight.colour
        began = time.perf_counter()
        index = self._steadier.update(reading, frame.time) if sector else None
        view = None if index is None else self._labels[index]
        windows = []
        if refusal := self._refusal(sector, view, frozen=frozen, colour=colour):
            self._gate.refuse(frame, refusal)
        else:
            assert view and sector
            windows = self._gate.admit(frame, sight.grey, view, sector, moved=sight.moved)
        finding = FrameFinding(
            index=frame.index,
            time=frame.time,
            view=view,
            ocd=view is None,
            ocd_score=round(reading.score, 4),
            nearest=self._labels[reading.probabilities.argmax()] if sector else None,
            sector=sector.id if sector else 0,
            box=sector.box if sector else None,
            frozen=frozen,
            colour=colour,
            not_scored=self._gate.reason,
            window_fill=round(self._gate.fill, 2),
            icd_probability=view_lane.icd_probability(self._model.views, self._views, cut)
            if self._monte_carlo
            else UNSET,
            outline=sight.corners or UNSET,
            single=sector.single if sector else UNSET,
        )
        around = sight.milliseconds + 1000 * (time.perf_counter() - began)
        return Step([*self._gate.unscored(), finding], windows, around, inference_ms)

    def score(self, window: Window) -> list[Finding]:
        return [self.heart.score(window)]

    def finish(self) -> list[Finding]:
        """At the end of the recording: a short loop's window, and the last unscored stretch."""
        scored = [self.heart.score(window) for window in self._gate.finish()]
        return [*self._gate.unscored(), *scored]

    def windows(self, frames: Iterable[Frame]) -> Iterator[Window]:
        """Every window of a whole recording that passes the gate, unscored."""
        for frame in frames:
            yield from self.look(frame).windows
        yield from self._gate.finish()

    def _watch(self, frame: Frame, grey: Array, sector: Sector) -> Array:
        """The view lane's cut, having noted whether it moves and shows colour flow."""
        if not self._cutters or self._cutters[0] is not sector:
            cutter = Cutter.for_view(sector, self._views.shape, self._views.min_aspect)
            self._cutters = sector, cutter, colour_probes(sector, grey.shape)
        _, cutter, probes = self._cutters
        cut = cutter(grey)
        self._freeze.update(cut, frame.time)
        if has_colour_flow(frame.pixels, probes):
            self._colour_at = frame.time
        return cut

    def _refusal(self, sector: Sector | None, view: str | None, *, frozen: bool, colour: bool) -> str | None:
        """Why this frame stays out of the heart lane."""
        if sector is None:
            return "no ultrasound picture"
        if frozen:
            return "the picture is frozen"
        if colour:
            return "colour Doppler is on"
        if not sector.single:
            return "the screen shows more than one pane"
        if view is None:
            return "the view is not recognised"
        if not (heart := self._model.manifest.hearts.get(view)):
            return "there is no heart model for this view"
        if heart.population != self._exam:
            return f"the heart model is for {heart.population} exams, not {self._exam} ones"
        return None
