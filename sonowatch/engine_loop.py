"""The engine process: frames from one link through an `Analysis`, and reports onto the other."""

import threading
import time
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

from msgspec import structs

from engine.analysis import Analysis
from engine.heart_gate import Window
from engine.model import Model
from sonowatch.settings import Adjustments, EngineSettings
from stream.endpoints import Endpoint
from stream.errors import SonowatchError
from stream.feed import HEARTBEAT, Feed
from stream.findings import Finding
from stream.frames import Frame
from stream.messages import CaptureStatus, EngineStatus, FrameHeader, Report, Timing
from stream.reader import Reader

_LOAD_TIME = 1800.0  # TensorRT builds its engines on first use
_STEP_TIME = 1.0
_HEART_TIME = 10.0
_FIRST_WINDOW_TIME = 60.0  # it takes a hundred times the steps, and may compile the heart's graphs
_KEPT_LIVE = 1024  # reports; what a reader can miss and still catch up on
_KEPT_LOSSLESS = 16


class EngineLoop:
    """One run of the engine process. `feed` is to be entered by the caller."""

    def __init__(self, settings: EngineSettings, frames: Endpoint, endpoints: Sequence[Endpoint]) -> None:
        self._settings = settings
        self._frames = frames
        self.feed = Feed[EngineStatus, Report](
            endpoints,
            EngineStatus(),
            keep=_KEPT_LOSSLESS if settings.lossless else _KEPT_LIVE,
            lossless=settings.lossless,
        )

    def adjust(self, adjustments: Adjustments) -> None:
        """From any thread. Another exam type or crop starts the analysis afresh at the next frame."""
        self._settings = structs.replace(self._settings, **structs.asdict(adjustments))

    def run(self) -> None:
        """Never returns: one stream can follow another."""
        settings, feed = self._settings, self.feed
        reader = Reader(
            self._frames, CaptureStatus, FrameHeader, role="engine", in_order=settings.lossless, pixels=True
        )
        run: _Run | None = None
        with reader, ExitStack() as stack:
            stack.callback(lambda: run.stop() if run else None)  # exiting during inference would abort
            feed.promise(_LOAD_TIME)
            model = settings.load_model()
            feed.update(start=model.start(settings.exam_for(None)))
            while True:
                feed.promise(_STEP_TIME)
                delivery = reader.receive(HEARTBEAT)
                feed.rejected_elsewhere = reader.rejected
                if delivery is None:
                    continue
                header, reply = delivery.item, delivery.reply
                if header and delivery.frame:
                    settings = self._settings
                    if run and not run.follows(header, settings):
                        run.finish(last=False)
                        feed.promise(_STEP_TIME)
                        run = None
                    run = run or _Run(model, settings, header, feed)
                    run.reconstruct(settings.reconstruct)
                    run.step(
                        header, delivery.frame, 1000 * (time.monotonic() + reader.clock_gap - header.sent)
                    )
                if run and reply.status.state == "ended" and not reply.more:
                    run.finish(last=True)
                    run = None


class _Run:
    """One stream's analysis. Live, the heart lane has a thread, where the newest window wins."""

    def __init__(
        self, model: Model, settings: EngineSettings, first: FrameHeader, feed: Feed[EngineStatus, Report]
    ) -> None:
        exam = settings.exam_for(first.exam)
        self.stream = first.stream
        self._model, self._subject = model, (first.stream, settings.exam, settings.crop)
        self._loader: threading.Thread | None = None
        self._analysis = Analysis(model, exam=exam, crop=settings.crop)
        self._start = model.start(exam)
        self._feed = feed
        self._window: Window | None = None
        self._score_due: float | None = None
        self._scored_run: int | None = None
        self._failure: Exception | None = None
        self._finished = False
        self._wake = threading.Condition()
        self._heart = None if settings.lossless else threading.Thread(target=self._heart_lane, daemon=True)
        feed.update(start=self._start)
        if self._heart:
            self._heart.start()

    def follows(self, header: FrameHeader, settings: EngineSettings) -> bool:
        return (header.stream, settings.exam, settings.crop) == self._subject

    def reconstruct(self, wanted: bool) -> None:
        """Its graph is loaded on a thread of its own, so that neither lane waits."""
        if wanted and self._loader is None:
            hearts = self._model.hearts.values()
            self._loader = threading.Thread(
                target=lambda: [one.reconstruction for one in hearts], daemon=True
            )
            self._loader.start()
        self._analysis.heart.reconstruct = wanted and not (self._loader and self._loader.is_alive())

    def step(self, header: FrameHeader, frame: Frame, transport_ms: float) -> None:
        self._check_heart()
        step = self._analysis.look(frame)
        timing = Timing(
            captured=header.captured,
            decode_ms=header.decode_ms,
            transport_ms=transport_ms,
            preprocess_ms=step.preprocess_ms,
            inference_ms=step.inference_ms,
        )
        self._report(step.findings, timing=timing)
        if not self._heart:
            for window in step.windows:
                self._feed.promise(_FIRST_WINDOW_TIME)
                self._score(window)
        elif step.windows:
            with self._wake:
                self._window = step.windows[-1]
                self._wake.notify()

    def stop(self) -> None:
        if self._heart:
            with self._wake:
                self._finished = True
                self._wake.notify()
            self._heart.join(0 if self._is_stuck() else _FIRST_WINDOW_TIME)

    def finish(self, *, last: bool) -> None:
        self._feed.promise(_FIRST_WINDOW_TIME)  # one may be under way, and a short loop's is still to come
        self.stop()
        self._check_heart()
        self._report(self._analysis.finish(), last=last)

    def _heart_lane(self) -> None:
        while True:
            with self._wake:
                self._wake.wait_for(lambda: self._window is not None or self._finished)
                window, self._window = self._window, None
            if window is None:
                return
            try:
                self._score(window)
            except Exception as error:  # raised again in the view lane, which ends the process
                self._failure = error
                return

    def _score(self, window: Window) -> None:
        began = time.monotonic()
        self._score_due = began + (_HEART_TIME if window.run == self._scored_run else _FIRST_WINDOW_TIME)
        findings = self._analysis.score(window)
        self._score_due, self._scored_run = None, window.run
        self._report(findings, heart_ms=1000 * (time.monotonic() - began))

    def _check_heart(self) -> None:
        if self._failure:
            raise self._failure
        if self._is_stuck():
            raise SonowatchError("the heart lane is stuck")

    def _is_stuck(self) -> bool:
        due = self._score_due
        return due is not None and time.monotonic() > due

    def _report(self, findings: list[Finding], **fields: Any) -> None:
        self._feed.put(Report(stream=self.stream, start=self._start, findings=findings, **fields))
