"""What the picture is doing, apart from its anatomy: moving or frozen, grey or colour Doppler."""

import cv2
import numpy as np

from engine.sector import shrink
from stream.findings import Box
from stream.frames import Array

FROZEN_SECONDS = 0.75  # longer than the rest of a slow heart
NOISE_LEVELS = 2
COLOUR_SECONDS = 1.2  # flow can vanish for most of a beat


class FreezeDetector:
    """Compares cuts with the last that moved, so codec noise, a clock or a cursor count for nothing."""

    def __init__(self) -> None:
        self._reference: Array | None = None
        self._changes = (0.0, 0.0)  # the times of the last two
        self.moved = True
        self.frozen = False

    def update(self, cut: Array, time: float) -> None:
        small = shrink(cut, 64, 64)
        if self._reference is None:
            self._reference, self._changes = small, (time, time)
            return
        changed = np.count_nonzero(cv2.absdiff(small, self._reference) > NOISE_LEVELS)
        self.moved = bool(changed > 0.04 * np.count_nonzero(small))
        if self.moved:
            self._reference, self._changes = small, (self._changes[1], time)
        # One change alone is a codec's key frame.
        self.frozen = time - self._changes[0] >= FROZEN_SECONDS


def has_colour_flow(pixels: Array, box: Box, inside: Array) -> bool:
    """Whether strong colour, other than a tint of the whole picture, covers part of the sector.

    `inside` is a small mask of the sector over `box`.
    """
    if pixels.ndim == 2:
        return False
    x, y, w, h = box
    rows, columns = np.nonzero(inside)
    rows = np.clip(y + (2 * rows + 1) * h // (2 * inside.shape[0]), 0, pixels.shape[0] - 1)
    columns = np.clip(x + (2 * columns + 1) * w // (2 * inside.shape[1]), 0, pixels.shape[1] - 1)
    red, green, blue = pixels[rows, columns].T.astype(np.float32)
    chroma, least = np.stack([red - green, blue - green]), 0.01 * len(red)
    if np.count_nonzero(np.abs(chroma).max(0) > 60) <= least:
        return False
    brightness = (red + green + blue) / 3
    lit = brightness > 15
    tint = np.median(chroma[:, lit] / brightness[lit], axis=1, keepdims=True)
    # A tint fades towards white, so any share of it from none to all is still tint.
    share = np.clip((chroma * tint).sum(0) / (np.square(tint).sum() * brightness + 1e-3), 0, 1.5)
    return bool(np.count_nonzero(np.abs(chroma - share * tint * brightness).max(0) > 60) > least)
