"""A compressed frame with the findings that belong to it, and a bounded run of them."""

from collections import deque
from dataclasses import dataclass
from typing import Protocol

import cv2
import numpy as np

from gui.overlay import masked
from stream.board import Scene
from stream.findings import Box, FrameFinding, Start, WindowFinding
from stream.frames import Array, Frame

LOOK_BACK = 30.0  # seconds
MOST_BYTES = 256 << 20
LOOK_BACK_PIXELS = 1280 * 1024  # a larger picture is halved until it fits: compressing it costs too much
KEPT_PIXELS = 1920 * 1200  # the same for a recording, and for a best frame
_QUALITY = [cv2.IMWRITE_JPEG_QUALITY, 92]


class Source(Protocol):
    def pixels(self) -> Array: ...


@dataclass(frozen=True, slots=True)
class Packed:
    """A frame of `width` by `height`: `jpeg` stretched over `box`, and black elsewhere."""

    width: int
    height: int
    box: Box
    jpeg: bytes | None

    def pixels(self) -> Array:
        part = cv2.imdecode(np.frombuffer(self.jpeg, np.uint8), cv2.IMREAD_UNCHANGED) if self.jpeg else None
        if part is None:
            return np.zeros((self.height, self.width), np.uint8)
        if part.ndim == 3:
            part = cv2.cvtColor(part, cv2.COLOR_BGR2RGB)
        x, y, w, h = self.box
        if part.shape[:2] != (h, w):
            part = cv2.resize(part, (w, h))
        return cv2.copyMakeBorder(part, y, self.height - y - h, x, self.width - x - w, cv2.BORDER_CONSTANT)


def pack(pixels: Array, most_pixels: int = KEPT_PIXELS, box: Box | None = None) -> Packed:
    height, width = pixels.shape[:2]
    x, y, w, h = box = box or (0, 0, width, height)
    part = pixels[y : y + h, x : x + w]
    while part.shape[0] * part.shape[1] > most_pixels:
        part = cv2.resize(part, (part.shape[1] // 2, part.shape[0] // 2))
    if part.ndim == 3:
        part = cv2.cvtColor(part, cv2.COLOR_RGB2BGR)
    return Packed(width, height, box, cv2.imencode(".jpg", part, _QUALITY)[1].tobytes())


def pack_sector(pixels: Array, finding: FrameFinding | None) -> Packed:
    """Only what lies inside the sector's shape; nothing where no sector is sure."""
    inside, box = masked(pixels, finding)
    return pack(inside, box=box) if box else Packed(*pixels.shape[1::-1], (0, 0, 0, 0), None)


@dataclass(slots=True, eq=False, kw_only=True)
class Moment:
    """`finding` is an earlier frame's where the engine dropped this one. `window` can arrive later."""

    picture: Source
    stream: int
    index: int
    time: float  # the stream's, as in its findings
    position: float | None  # seconds into the file; None for a live source
    finding: FrameFinding | None
    window: WindowFinding | None
    start: Start | None
    number: int = -1  # these two count from the start of the exam, once it has taken the moment
    at: float = 0.0

    @property
    def clock(self) -> float:
        """The time by which a person would look for it."""
        return self.at if self.position is None else self.position

    @property
    def own_finding(self) -> FrameFinding | None:
        return self.finding if self.finding and self.finding.index == self.index else None

    def scene(self, *, exact: bool = True) -> Scene:
        """If `exact`, a frame that was not itself analysed shows no findings."""
        finding = self.own_finding if exact else self.finding
        return Scene(
            frame=Frame(self.index, self.time, self.picture.pixels()),
            finding=finding,
            window=self.window if finding else None,
            start=self.start,
            position=self.position,
        )


class Buffer:
    """The newest moments, within `seconds` and `most_bytes`."""

    def __init__(self, seconds: float = LOOK_BACK, most_bytes: int = MOST_BYTES) -> None:
        self._seconds, self._most_bytes = seconds, most_bytes
        self._kept: deque[tuple[Moment, int]] = deque()
        self._bytes = 0

    def add(self, moment: Moment) -> None:
        size = len(moment.picture.jpeg or b"") if isinstance(moment.picture, Packed) else 0
        self._kept.append((moment, size))
        self._bytes += size
        while self._bytes > self._most_bytes or moment.at - self._kept[0][0].at > self._seconds:
            self._bytes -= self._kept.popleft()[1]

    def moments(self) -> list[Moment]:
        return [moment for moment, _ in self._kept]

    def extent(self) -> tuple[float, float]:
        return (self._kept[0][0].at, self._kept[-1][0].at) if self._kept else (0.0, 0.0)
