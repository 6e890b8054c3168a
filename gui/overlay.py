"""The picture with its heatmap, as BGRA pixels. It needs no Qt, so `--render` runs on a bare server."""

import cv2
import numpy as np

from stream.board import Scene
from stream.findings import FrameFinding, Picture
from stream.frames import Array

Size = tuple[int, int]  # width, height

# Plasma rises evenly in lightness, so it reads the same with any colour vision.
HEAT_BGR = cv2.applyColorMap(np.arange(256, dtype=np.uint8), cv2.COLORMAP_PLASMA).reshape(256, 3)
_OPACITY = np.linspace(0.16, 0.62, 256)[:, None]
_ADDED = np.hstack([HEAT_BGR * _OPACITY, np.zeros((256, 1))]).round().astype(np.uint8)
_KEPT = np.hstack([255 - 255 * _OPACITY.repeat(3, 1), np.full((256, 1), 255)]).round().astype(np.uint8)
_ADDED[0], _KEPT[0] = 0, 255  # level 0 stands for "outside the sector", where the picture stays as it is


def fit(pixels: Array, within: Size) -> Size:
    """The largest size of the picture's own shape."""
    height, width = pixels.shape[:2]
    scale = min(within[0] / width, within[1] / height)
    return max(round(width * scale), 1), max(round(height * scale), 1)


class Painter:
    """If `masked`, all but the sector is black, and everything is where there is no sure sector."""

    def __init__(self, *, masked: bool = False) -> None:
        self._masked = masked
        self._layer_of: tuple[Picture, Size, tuple[int, ...]] | None = None
        self._layer: tuple[tuple[slice, slice], Array, Array] | None = None

    def paint(self, scene: Scene, size: Size) -> Array:
        """(height, width, 4) uint8."""
        assert scene.frame
        pixels = scene.frame.pixels
        if self._masked:  # before resizing, so that nothing outside bleeds in
            pixels = cv2.bitwise_and(pixels, pixels, mask=_sector_mask(scene.finding, pixels.shape[:2]))
        shrinks = 2 * size[0] <= pixels.shape[1]
        resized = cv2.resize(pixels, size, interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR)
        canvas = cv2.cvtColor(resized, cv2.COLOR_GRAY2BGRA if pixels.ndim == 2 else cv2.COLOR_RGB2BGRA)
        if scene.window and isinstance(heatmap := scene.window.heatmap, Picture):
            if self._layer_of != (heatmap, size, pixels.shape):  # frames come faster than heatmaps
                self._layer_of = (heatmap, size, pixels.shape)
                self._layer = _heat_layer(heatmap, scene.finding, pixels.shape[:2], size)
            if self._layer:
                place, kept, added = self._layer
                part = canvas[place]
                cv2.add(cv2.multiply(part, kept, dst=part, scale=1 / 255), added, dst=part)
        return canvas


def _sector_mask(finding: FrameFinding | None, shape: tuple[int, ...], scale: Array | float = 1.0) -> Array:
    mask = np.zeros(shape, np.uint8)
    if finding and finding.box and finding.outline:
        corners = ((np.array(finding.outline, float) + 0.5) * scale - 0.5).clip(-1e5, 1e5)
        cv2.fillPoly(mask, [corners.round().astype(np.int32)], 255)
    return mask


def _heat_layer(
    heatmap: Picture, finding: FrameFinding | None, frame_shape: tuple[int, ...], size: Size
) -> tuple[tuple[slice, slice], Array, Array] | None:
    """Where the heatmap lies on a canvas of `size`, the share of each pixel it keeps, and what it adds."""
    scale = np.array(size) / frame_shape[::-1]
    corner, extent = np.array(heatmap.box[:2]) * scale, np.array(heatmap.box[2:]) * scale
    left, top = corner.round().clip(0, size).astype(int)
    right, bottom = (corner + extent).round().clip(0, size).astype(int)
    if left >= right or top >= bottom:
        return None
    step = extent / (heatmap.width, heatmap.height)
    shift = corner - (left, top) + (step - 1) / 2
    matrix = np.array([[step[0], 0, shift[0]], [0, step[1], shift[1]]])
    heat = np.frombuffer(heatmap.data, np.uint8).reshape(heatmap.height, heatmap.width)
    place = (slice(top, bottom), slice(left, right))
    levels = cv2.warpAffine(heat, matrix, (right - left, bottom - top), borderMode=cv2.BORDER_REPLICATE)
    levels = cv2.max(levels, np.ones_like(levels))
    if finding and finding.outline:
        levels = cv2.bitwise_and(levels, _sector_mask(finding, size[::-1], scale)[place])
    return place, _look_up(_KEPT, levels), _look_up(_ADDED, levels)


def _look_up(table: Array, levels: Array) -> Array:
    return table.view(np.uint32).ravel().take(levels).view(np.uint8).reshape(*levels.shape, 4)
