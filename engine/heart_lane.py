"""Scores windows: MAP inference, wall motion and heart rate, set against the pack's normal hearts."""

from bisect import bisect_left
from dataclasses import dataclass

import cv2
import numpy as np
from msgspec import UNSET

from engine.beats import heart_rate
from engine.heart_gate import Window
from engine.model import Model
from engine.pack import Calibration
from engine.specs import COARSE_SIZE
from stream.findings import Picture, WindowFinding
from stream.frames import Array

COLD_STEPS = 24  # MAP steps for the first window of a run, which then equals a warm one
FLAG_MARGIN = 0.05  # share of the threshold that the score must pass it by to change the flag ...
FLAG_SECONDS = 0.5  # ... for this long
HEAT_RANGE = (1.5, 5.0)  # spreads of the normal hearts that the heatmap's 0 and 255 stand for
RATE_EVERY = 3  # windows; the rate is taken over seconds, so it changes slowly


@dataclass(frozen=True)
class Measurement:
    """What a window shows, before any calibration."""

    map_score: float  # α(Y)
    perturbation: Array  # A, averaged over time, (32, 32)
    motion: float | None  # the share of its largest area that the cavity loses in a beat


def combined_score(measured: Measurement, calibration: Calibration) -> float:
    """The MAP score, raised where the walls move less than those of the usual normal heart."""
    if measured.motion is None or not calibration.usual_motion:
        return measured.map_score
    deficit = max(1 - measured.motion / calibration.usual_motion, 0)
    return measured.map_score * float(np.exp(calibration.motion_weight * deficit))


def heat(measured: Measurement, calibration: Calibration) -> Array:
    """How many of the normal hearts' spreads each place lies from their mean."""
    deviation = (measured.perturbation.ravel() - calibration.heat_mean) / calibration.heat_spread
    return np.abs(deviation).reshape(COARSE_SIZE, COARSE_SIZE)


class SteadyFlag:
    def __init__(self, threshold: float) -> None:
        self._threshold = threshold
        self._raised: bool | None = None
        self._agreed_at = 0.0

    def update(self, score: float, time: float) -> bool:
        if self._raised is None:
            self._raised = score > self._threshold
        if (score > self._threshold * (1 - FLAG_MARGIN if self._raised else 1 + FLAG_MARGIN)) == self._raised:
            self._agreed_at = time
        elif time - self._agreed_at >= FLAG_SECONDS:
            self._raised, self._agreed_at = not self._raised, time
        return self._raised


class HeartLane:
    """Carries the MAP state from each window to the next of the same run."""

    def __init__(self, model: Model, *, reconstruct: bool = False) -> None:
        self._model, self._reconstruct = model, reconstruct
        self._run = -1
        self._state: Array = np.zeros(0)
        self._areas: dict[int, float] = {}
        self._flag: SteadyFlag | None = None
        self._rate: float | None = None
        self._count = 0

    def measure(self, window: Window) -> Measurement:
        steps = 1
        if window.run != self._run:
            shape = self._model.manifest.hearts[window.view].rolling.inputs["state"]
            self._run, self._state, self._areas = window.run, np.zeros(shape, np.float32), {}
            self._flag, self._count = None, 0
            steps = COLD_STEPS if self._model.map_kind == "rolling" else 1
        pictures = window.pictures()
        for _ in range(steps):
            self._state, perturbation, score = self._model.maps[window.view](pictures, self._state)
        return Measurement(score.item(), perturbation[0, 0], self._motion(window, pictures))

    def score(self, window: Window) -> WindowFinding:
        measured, samples = self.measure(window), window.samples
        heart = self._model.manifest.hearts[window.view]
        calibration = heart.calibrations[self._model.map_kind]
        score = combined_score(measured, calibration)
        self._flag = self._flag or SteadyFlag(calibration.threshold)
        if self._count % RATE_EVERY == 0:
            self._rate = heart_rate(np.stack([entry.thumbnail for entry in samples.history]), samples.clocks)
        self._count += 1
        motion = None
        if measured.motion is not None and calibration.usual_motion:
            motion = round(measured.motion / calibration.usual_motion, 2)
        reconstruction = None
        if self._reconstruct:
            reconstruction = 255 * self._model.reconstructions[window.view](window.pictures())[0][0, -1]
        return WindowFinding(
            first=samples.first,
            last=samples.last.index,
            time=samples.last.time,
            view=window.view,
            score=round(score, 1),
            threshold=round(calibration.threshold, 1),
            anomalous=self._flag.update(score, samples.last.time),
            above_normals=bisect_left(calibration.reference_scores, score),
            normals=len(calibration.reference_scores),
            reference_hearts=heart.reference_hearts,
            map_score=round(measured.map_score, 1),
            wall_motion=motion,
            heart_rate=float(round(self._rate)) if self._rate and samples.true_period else None,
            looped=samples.looped,
            sector=window.sector,
            heatmap=_picture(window, np.interp(heat(measured, calibration), HEAT_RANGE, (0, 255))),
            reconstruction=UNSET if reconstruction is None else _picture(window, reconstruction),
        )

    def _motion(self, window: Window, pictures: Array) -> float | None:
        """Each sample is outlined once, when it first enters a window."""
        if not (outline := self._model.chambers.get(window.view)):
            return None
        known, indices = self._areas, [entry.index for entry in window.samples.entries]
        for index, picture in zip(indices, pictures, strict=True):
            if index not in known:
                known[index] = float(outline(picture)[0][0, 0].sum())
        self._areas = {index: known[index] for index in indices}
        areas = np.sort([known[index] for index in indices])
        return float(1 - areas[:3].mean() / max(areas[-3:].mean(), 1))


def _picture(window: Window, values: Array) -> Picture:
    pixels = window.cutter.turn(cv2.convertScaleAbs(values))
    return Picture(window.cutter.box, pixels.shape[0], pixels.shape[1], pixels.tobytes())
