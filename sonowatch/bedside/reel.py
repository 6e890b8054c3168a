"""Kept moments, to be looked through: the last 30 seconds, or a saved exam."""

from bisect import bisect_right

from sonowatch.exam.moment import Moment
from stream.board import TRACE_SECONDS, Scene
from stream.findings import WindowFinding
from stream.strip import Strip

Trace = list[tuple[float, float]]
_NEAR = 8  # frames


def trace_until(now: float, scores: list[tuple[float, WindowFinding]]) -> Trace:
    recent = ((at, window) for at, window in scores if 0 <= now - at <= TRACE_SECONDS)
    return [(at - now, window.score / window.threshold) for at, window in recent if window.threshold > 0]


class Reel:
    def __init__(self, moments: list[Moment], at: float) -> None:
        self.moments, self.place = moments, 0
        self.strip = Strip()
        self._scene: tuple[object, Scene] = (None, Scene())
        self._scores: list[tuple[float, WindowFinding]] = []
        window = None
        for moment in moments:
            if moment.finding:
                self.strip.add(moment.at, moment.finding)
            if moment.window and moment.window.anomalous and moment.own_finding:
                self.strip.stop_at(moment.at)
            if moment.window and moment.window is not window:
                window = moment.window
                self._scores.append((moment.at, window))
                if window.anomalous:
                    self.strip.flag(moment.at)
        self.seek(at)

    @property
    def moment(self) -> Moment:
        return self.moments[self.place]

    def go(self, place: int) -> None:
        self.place = min(max(place, 0), len(self.moments) - 1)

    def seek(self, to: float) -> None:
        """To an analysed frame, if one is near: a slow engine leaves some out."""
        self.go(bisect_right(self.moments, to, key=lambda moment: moment.at) - 1)
        near = range(self.place, max(self.place - _NEAR, -1), -1)
        self.go(next((place for place in near if self.moments[place].own_finding), self.place))

    def scene(self, *, exact: bool = True) -> Scene:
        if self._scene[0] != (key := (self.place, exact)):
            self._scene = (key, self.moment.scene(exact=exact))
        return self._scene[1]

    def trace(self) -> Trace:
        return trace_until(self.moment.at, self._scores)
