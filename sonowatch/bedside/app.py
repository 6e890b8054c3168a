"""The app: one window, one open source at a time, and the tick that keeps the window up to date."""

import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from msgspec import structs
from PySide6.QtCore import QCoreApplication, QObject, Qt, QTimer, Signal

from gui.captions import figures_line, sentence
from gui.playback import status
from gui.window import MainWindow
from sonowatch.bedside.controls import Controls
from sonowatch.bedside.keeping import Keeping
from sonowatch.bedside.preferences import load_preferences
from sonowatch.bedside.session import Review, Session
from sonowatch.bedside.start import Starting
from sonowatch.errors import describe, one_line
from sonowatch.monitor import Monitor
from sonowatch.pipeline import Pipeline
from sonowatch.settings import EngineSettings
from stream.board import Scene
from stream.capture import check_source
from stream.errors import InputError
from stream.settings import CaptureSettings

_TICK_MS = 100
_TICKS_A_PLOT = 4
_HEAD_START_MS = 3  # fixed, whatever the engine does: painting at once would take one of its two cores


class Bedside(QObject):
    """The picture follows each frame; words follow ten times a second, and plots slower still."""

    noticed = Signal(str)  # these may be emitted from any thread
    failed = Signal(str)
    _frame_waiting = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.preferences = load_preferences()
        self.engine = EngineSettings(
            pack=self.preferences.pack, exam=self.preferences.exam
        )  # for the next source
        self.window = MainWindow()
        self.source: Session | Review | None = None
        self.must_close: Callable[[], bool] = lambda: False  # without asking
        self._commanded: Session | None = None
        self._page, self._signalled, self._leaving, self._ticks = self.window.page, False, False, 0
        self.starting, self.controls, self.keeping = Starting(self), Controls(self), Keeping(self)
        self.bind({"source": self.show_picker, "full": self._remember_full_screen})
        self.window.may_close = self._may_close
        self.window.escaped.connect(self._escape)
        self._page.picture.on_painted = self._painted
        self.noticed.connect(self._notify)
        self.failed.connect(self._complain)
        head_start = QTimer(
            self, singleShot=True, interval=_HEAD_START_MS, timerType=Qt.TimerType.PreciseTimer
        )
        head_start.timeout.connect(self._show_frame)
        self._frame_waiting.connect(head_start.start, Qt.ConnectionType.QueuedConnection)
        self._timer = QTimer(self, interval=_TICK_MS)
        self._timer.timeout.connect(self._tick)
        self._timer.start()

    def bind(self, acts: Mapping[str, Callable[[], object]]) -> None:
        for name, act in acts.items():
            self._page.keys[name].triggered.connect(lambda _=False, act=act: self.guarded(act)())

    def guarded(self, act: Callable[..., object]) -> Callable[..., None]:
        """A failure is shown in the window, and so is whatever has changed."""

        def run(*arguments: Any) -> None:
            try:
                act(*arguments)
            except InputError as error:
                self._notify(str(error), problem=True)
            except Exception as error:
                self._complain(describe(error)[0])
            self._refresh(plots=True)

        return run

    def show(self, *, full_screen: bool = False) -> None:
        (self.window.showFullScreen if full_screen else self.window.show)()
        QCoreApplication.processEvents()

    def attach(self, monitor: Monitor, title: str) -> Session:
        """A command's own monitor. Its settings stand for the sources that follow it too."""
        if monitor.pipeline:
            self.engine = structs.replace(monitor.pipeline.engine, crop=None)
        self._commanded = Session(monitor, title, self._frame_arrived, self.noticed.emit)
        self._show(self._commanded)
        return self._commanded

    def open(self, capture: CaptureSettings, title: str) -> None:
        """An unusable source raises InputError, and leaves the open one as it is."""
        try:
            check_source(capture)
        except InputError as error:
            step = (
                "Check it and try again" if capture.live else "Choose a video, a DICOM file or a saved exam"
            )
            raise InputError(f"{error}. {step}") from error

        def start() -> None:
            self.close_source()
            self.starting.leave()
            self._show(
                Session(Pipeline(capture, self.engine).monitor, title, self._frame_arrived, self.noticed.emit)
            )

        self.keeping.after_saving("opening another source", start)

    def review(self, path: Path) -> None:
        """A record that cannot be read raises InputError, and leaves the open source as it is."""
        review = Review(path, self._frame_arrived)

        def start() -> None:
            self.close_source()
            self._show(review)
            if not review.record.closed:
                self._notify("this recording was not stopped in order, so it may end early")

        self.keeping.after_saving("opening another exam", start)

    def close_source(self) -> None:
        source, self.source = self.source, None
        if source:
            source.close()
        self._page.picture.show_scene(Scene(signal="starting"))
        self._page.checklist.show_entries({}, {}, None)
        self._page.clear_notice()

    def show_picker(self, error: str = "") -> None:
        self.starting.enter()
        self.window.picker.show_error(error)
        self.window.turn_to(self.window.picker, "choose a source")

    def show_page(self) -> None:
        assert self.source
        self.starting.leave()
        self.window.turn_to(self._page, self.source.title)

    def close(self) -> None:
        """Returns when the processes have gone, and all that was asked for is written."""
        self._timer.stop()
        self._leaving = True
        self.window.close()
        self.starting.leave()
        self.close_source()
        self.keeping.filing.close()

    def _show(self, source: Session | Review) -> None:
        self.source = source
        self._page.source.say(source.title, 22)
        self._page.keys["record"].setEnabled(isinstance(source, Session))
        self._page.keys["latency"].setEnabled(isinstance(source, Session))
        if isinstance(source, Review):
            self._page.keys["latency"].setChecked(False)
        self.controls.apply()
        self.show_page()
        self._refresh(plots=True)

    def _frame_arrived(self) -> None:
        """From any thread. However many frames arrive, one signal at most is on its way."""
        if not self._signalled:
            self._signalled = True
            self._frame_waiting.emit()

    def _show_frame(self) -> None:
        self._signalled = False
        if scene := self._scene():
            self._page.picture.show_scene(scene)

    def _scene(self) -> Scene | None:
        try:
            return self.source.player.scene() if self.source else None
        except InputError as error:  # a saved exam's file is damaged further on
            self.close_source()
            self.show_picker(one_line(str(error)))
            return None

    def _tick(self) -> None:
        self._ticks += 1
        self.starting.tick()
        self.keeping.tick()
        self._refresh(plots=self._ticks % _TICKS_A_PLOT == 0)
        refusal = self._refusal()
        if self.must_close() or (refusal and self.source is self._commanded):
            self._quit()
        elif refusal:
            self.close_source()
            self.show_picker(f"{sentence(one_line(refusal))}. Check the source and the pack, and try again.")

    def _refusal(self) -> str:
        """Why a process would not start. Later, the exam stays open, and the status says what is wrong."""
        if not isinstance(source := self.source, Session) or source.keeper.exam.has_content:
            return ""
        return next(
            (str(problem) for problem in source.monitor.problems if isinstance(problem, InputError)), ""
        )

    def _refresh(self, *, plots: bool) -> None:
        if not (scene := self._scene()) or not (source := self.source):
            return
        page, playback, start = self._page, source.player.playback(), source.start
        flowing = not playback.paused and time.monotonic() - scene.captured < _TICK_MS / 1000
        if scene.frame is not page.picture.scene.frame or not flowing:
            page.picture.show_scene(scene)  # while frames flow, the next one brings any change with it
        page.panel.show_scene(scene)
        page.status.say(status(scene, playback), self.keeping.recording_words())
        views, exam = (
            (start.views, (scene.start or start).exam) if start else ({}, self.engine.exam or "adult")
        )
        page.exam.say(f"{exam.capitalize()} exam")
        page.checklist.show_entries(views, source.entries, scene.finding.view if scene.finding else None)
        if plots or playback.kind != "live" or playback.paused:
            page.transport.show_playback(playback, views)
        if plots or (not scene.finding and not playback.paused):
            page.panel.trace.show_points(source.player.trace())
        session = source if isinstance(source, Session) else None
        doubt = session and session.keeper.doubt
        page.doubt.say(f"{doubt}. Is this the same patient? Nothing is added until you say." if doubt else "")
        page.keys["record"].setChecked(bool(session and session.keeper.exam.is_recording))
        if plots:
            self._show_figures(session, scene)

    def _show_figures(self, session: Session | None, scene: Scene) -> None:
        page = self._page
        if not session:
            page.panel.figures.say(f"Pack {scene.start.pack}, {scene.start.backend}" if scene.start else "")
            return
        now, tally = session.monitor.board.scene(), session.monitor.tally
        page.panel.figures.say(figures_line(now, tally))
        if page.latency and page.latency.isVisible():
            page.latency.show_figures(now, tally)

    def _painted(self, scene: Scene, milliseconds: float) -> None:
        if isinstance(source := self.source, Session) and scene.captured:
            source.monitor.tally.time("paint", milliseconds)
            source.monitor.tally.time("capture to paint", 1000 * (time.monotonic() - scene.captured))

    def _notify(self, message: str, *, problem: bool = False, failure: bool = False) -> None:
        words = one_line(message)
        words = words if "/" in words.partition(" ")[0] else sentence(words)  # a path keeps its case
        if self.window.picker.isVisible() and (problem or failure):
            self.window.picker.show_error(f"{words}.")
        else:
            self._page.notify(words, failure=failure)

    def _complain(self, message: str) -> None:
        self._notify(message, failure=True)

    def _escape(self) -> None:
        if self.window.picker.isVisible() and self.source:
            self.show_page()
        elif self._page.keys["sector"].isChecked():
            self._page.keys["sector"].trigger()
        elif self.window.isFullScreen():
            self._page.keys["full"].trigger()

    def _remember_full_screen(self) -> None:
        self.preferences.change(full_screen=self.window.isFullScreen())

    def _may_close(self) -> bool:
        """A file that a command named can be played again, so only the user's own work is asked about."""
        if self._leaving or not isinstance(source := self.source, Session):
            return True
        exam = source.keeper.exam
        replayable = source is self._commanded and source.player.playback().kind != "live"
        if not exam.is_recording and (not exam.is_unsaved or (replayable and not exam.curated)):
            return True
        self.keeping.after_saving("quitting", self._quit)
        return False

    def _quit(self) -> None:
        self._leaving = True
        QTimer.singleShot(0, self.window.close)
