"""A saved picture: the painted frame above its captions, which never cover it."""

import textwrap

import cv2
import numpy as np

from gui.captions import COLOURS, DISCLAIMER, Tone, exam_line, heart_caption, view_caption
from gui.overlay import Painter, fit
from stream.board import Scene
from stream.frames import Array

_LEAST_WIDTH = 640
_LINES = 6
_LINE_HEIGHT = 22  # at the least width
_CHARACTERS = 80
_BACKGROUND = (26, 21, 17)


class Slate:
    """Sized for a recording's first frame; later frames of another shape are fitted in."""

    def __init__(self, pixels: Array) -> None:
        height, width = pixels.shape[:2]
        self._scale = max(width / _LEAST_WIDTH, 1)
        wanted = (max(width, _LEAST_WIDTH), max(height, min(height * _LEAST_WIDTH // width, _LEAST_WIDTH)))
        self._picture = (wanted[0] + wanted[0] % 2, wanted[1] + wanted[1] % 2)  # H.264 needs even sides
        self._band = 2 * round((_LINES + 0.6) * _LINE_HEIGHT * self._scale / 2)
        self.size = (self._picture[0], self._picture[1] + self._band)

    def compose(self, painter: Painter, scene: Scene, *, blank: bool = False) -> Array:
        """BGRA of `size`; if `blank`, with the captions alone."""
        assert scene.frame
        canvas = np.zeros((self.size[1], self.size[0], 4), np.uint8)
        width, height = fit(scene.frame.pixels, self._picture)
        left, top = (self._picture[0] - width) // 2, (self._picture[1] - height) // 2
        if not blank:
            canvas[top : top + height, left : left + width] = painter.paint(scene, (width, height))
        band = np.full((self._band, self.size[0], 3), _BACKGROUND, np.uint8)
        for row, (text, tone) in enumerate(_lines(scene), start=1):
            colour = tuple(bytes.fromhex(COLOURS[tone][1:]))[::-1]
            place = (round(10 * self._scale), round(row * _LINE_HEIGHT * self._scale))
            cv2.putText(
                band, text, place, cv2.FONT_HERSHEY_SIMPLEX, 0.48 * self._scale, colour, 1, cv2.LINE_AA
            )
        canvas[-self._band :, :, :3] = band
        return canvas


def _lines(scene: Scene) -> list[tuple[str, Tone]]:
    view, heart = view_caption(scene), heart_caption(scene)
    reference = textwrap.wrap(heart.reference, _CHARACTERS, max_lines=2)
    return [
        ("  |  ".join(filter(None, (view.title, view.state, view.detail))), view.tone),
        (heart.title, heart.tone),
        (heart.detail, heart.tone),
        *((line, "plain") for line in [*reference, "", ""][:2]),
        (f"{exam_line(scene)}. {DISCLAIMER}", "plain"),
    ]
