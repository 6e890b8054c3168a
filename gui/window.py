"""The main window. It only reads a board and a tally, and knows nothing of sockets or processes."""

import time
from collections.abc import Callable

from PySide6.QtCore import QCoreApplication, Qt, QTimer, Signal
from PySide6.QtGui import QKeySequence, QShortcut
from PySide6.QtWidgets import QApplication, QHBoxLayout, QWidget

from gui.panel import Panel
from gui.picture import PictureView
from gui.theme import STYLE
from stream.board import Board, Scene
from stream.tally import Tally

_TICK_MS = 100
_TICKS_A_PLOT = 4
_NOTICES_SHOWN = 3


def application() -> QCoreApplication:
    return QApplication.instance() or QApplication(["sonowatch"])


class MainWindow(QWidget):
    """The picture follows each frame at once; words follow ten times a second, and figures slower still."""

    notice = Signal(str)  # may be emitted from any thread
    _frame_waiting = Signal()

    def __init__(self, board: Board, tally: Tally, title: str) -> None:
        super().__init__()
        self.setWindowTitle(f"Sonowatch — {title}".replace("[*]", "[*][*]"))
        self.setStyleSheet(STYLE)
        self.resize(1200, 700)
        self._board, self._tally = board, tally
        self._notices: list[str] = []
        self._should_close: Callable[[], bool] = lambda: False
        self._ticks = 0
        self._signalled = False
        self.picture, self.panel = PictureView(self._painted), Panel()
        row = QHBoxLayout(self)
        row.setContentsMargins(0, 0, 0, 0)
        row.setSpacing(0)
        row.addWidget(self.picture, 1)
        row.addWidget(self.panel)
        for keys in ("Q", "Ctrl+Q", "Ctrl+W"):
            QShortcut(QKeySequence(keys), self).activated.connect(self.close)
        self.notice.connect(self._add_notice)
        self._frame_waiting.connect(self._show_frame, Qt.ConnectionType.QueuedConnection)
        self._timer = QTimer(self, interval=_TICK_MS)
        self._timer.timeout.connect(self._tick)
        self._timer.start()
        self._tick()

    def frame_arrived(self) -> None:
        """From any thread. However many frames arrive, one signal at most is on its way."""
        if not self._signalled:
            self._signalled = True
            self._frame_waiting.emit()

    def close_when(self, condition: Callable[[], bool]) -> None:
        self._should_close = condition

    def _show_frame(self) -> None:
        self._signalled = False
        self.picture.show_scene(self._board.scene())

    def _tick(self) -> None:
        scene = self._board.scene()
        if scene.frame is not self.picture.scene.frame or time.monotonic() - scene.captured > _TICK_MS / 1000:
            self.picture.show_scene(scene)  # while frames flow, the next one brings any change with it
        self.panel.show_scene(scene)
        if self._ticks % _TICKS_A_PLOT == 0 or not scene.finding:
            self.panel.trace.show_points(self._board.trace())
            self.panel.show_figures(scene, self._tally, self._notices)
        self._ticks += 1
        if self._should_close():
            self.close()

    def _add_notice(self, message: str) -> None:
        self._notices = [*self._notices, f"{time.strftime('%H:%M')}  {message}"][-_NOTICES_SHOWN:]

    def _painted(self, scene: Scene, milliseconds: float) -> None:
        self._tally.time("paint", milliseconds)
        self._tally.time("capture to paint", 1000 * (time.monotonic() - scene.captured))
