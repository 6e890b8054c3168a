"""The heart score over the last half minute, against its threshold."""

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QSizePolicy

from gui.captions import COLOURS
from gui.theme import MUTED, PANEL, TEXT
from stream.board import TRACE_SECONDS

_GAP = 1.0  # seconds without a score across which no line is drawn


class Trace(pg.PlotWidget):
    def __init__(self) -> None:
        super().__init__(background=PANEL, enableMenu=False)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setMouseEnabled(x=False, y=False)
        self.hideButtons()
        self.hideAxis("left")
        self.setXRange(-TRACE_SECONDS, 0, padding=0.07)
        axis = self.getAxis("bottom")
        axis.setTicks([[(-seconds, f"-{seconds} s" if seconds else "now") for seconds in range(0, 31, 10)]])
        axis.setTextPen(MUTED)
        self.addLine(
            y=1,
            pen=pg.mkPen(COLOURS["alert"], style=Qt.PenStyle.DashLine),
            label="threshold",
            labelOpts={"position": 0.14, "color": COLOURS["alert"]},
        )
        self.curve = self.plot(pen=pg.mkPen(TEXT), antialias=True)
        self._newest = self.plot(pen=None, symbol="o", symbolSize=6, symbolBrush=TEXT, symbolPen=None)
        self._points: list[tuple[float, float]] | None = None
        self.show_points([])

    def show_points(self, points: list[tuple[float, float]]) -> None:
        """Seconds before now, and the score as a multiple of its threshold."""
        if points == self._points:
            return
        self._points = points
        times, ratios = np.array(points, float).reshape(-1, 2).T
        self.curve.setData(times, ratios, connect=np.diff(times, append=np.inf) < _GAP)
        self._newest.setData(times[-1:], ratios[-1:])
        low, high = np.floor(2 * ratios.min(initial=0)) / 2, np.ceil(2 * ratios.max(initial=1.5)) / 2
        self.setYRange(low, high, padding=0.05)
