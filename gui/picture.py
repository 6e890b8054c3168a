"""The video, its heatmap, and the banner that says when it is not live."""

import time
from collections.abc import Callable

from PySide6.QtCore import QPointF, QRect, Qt
from PySide6.QtGui import QColor, QImage, QPainter, QPaintEvent, QRegion
from PySide6.QtWidgets import QWidget

from gui.captions import COLOURS, Caption, banner
from gui.overlay import Painter, fit
from stream.board import Scene


class PictureView(QWidget):
    """`on_painted` gets each new frame's scene, once, and the milliseconds that painting it took."""

    def __init__(self, on_painted: Callable[[Scene, float], None] = lambda *_: None) -> None:
        super().__init__()
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.setMinimumSize(320, 240)
        self.scene = Scene(signal="starting", engine="loading")
        self._painter = Painter()
        self._on_painted = on_painted
        self._painted: object = None

    def show_scene(self, scene: Scene) -> None:
        before, self.scene = self.scene, scene
        if (
            scene.frame is not before.frame
            or scene.window is not before.window
            or banner(scene) != banner(before)
        ):
            self.update()

    def paintEvent(self, _: QPaintEvent) -> None:
        began, scene = time.monotonic(), self.scene
        with QPainter(self) as painter:
            bare = QRegion(self.rect())
            if scene.frame:
                bare -= QRegion(self._draw_frame(painter, scene))
            painter.setClipRegion(bare)
            painter.fillRect(self.rect(), Qt.GlobalColor.black)
            painter.setClipping(False)
            if scene.signal in ("no signal", "capture down"):  # the last picture must not pass for live
                painter.fillRect(self.rect(), QColor(0, 0, 0, 190))
            if caption := banner(scene):
                self._draw_banner(painter, caption)
        if scene.frame and scene.frame is not self._painted:
            self._painted = scene.frame
            self._on_painted(scene, 1000 * (time.monotonic() - began))

    def _draw_frame(self, painter: QPainter, scene: Scene) -> QRect:
        assert scene.frame
        ratio = self.devicePixelRatioF()
        width, height = fit(scene.frame.pixels, (round(self.width() * ratio), round(self.height() * ratio)))
        canvas = self._painter.paint(scene, (width, height))
        image = QImage(canvas.data, width, height, canvas.strides[0], QImage.Format.Format_RGB32)
        image.setDevicePixelRatio(ratio)
        place = QRect(0, 0, int(width / ratio), int(height / ratio))
        place.moveCenter(self.rect().center())
        painter.drawImage(QPointF(place.topLeft()), image)
        return place

    def _draw_banner(self, painter: QPainter, caption: Caption) -> None:
        loud = caption.tone != "plain"
        box = QRect(0, 0, self.width(), 70 if caption.detail else 46)
        painter.fillRect(box, QColor(COLOURS[caption.tone]) if loud else QColor(17, 21, 26, 215))
        painter.setPen(QColor("black" if loud else COLOURS["plain"]))
        font = painter.font()
        for text, pixels, top in ((caption.title, 24 if loud else 18, 6), (caption.detail, 15, 36)):
            font.setPixelSize(pixels)
            font.setBold(top == 6)
            painter.setFont(font)
            line = painter.fontMetrics().elidedText(text, Qt.TextElideMode.ElideRight, box.width() - 24)
            painter.drawText(QRect(0, top, box.width(), 34), Qt.AlignmentFlag.AlignCenter, line)
