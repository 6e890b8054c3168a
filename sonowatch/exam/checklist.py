"""The best frame of each of the pack's views."""

from dataclasses import dataclass

from sonowatch.exam.moment import Moment
from stream.findings import FrameFinding

HOLD_SECONDS = 0.4  # a view that the probe only sweeps through does not count
_BETTER_BY = 0.98  # share of the best OCD score so far that a frame must come under
_RETRY_SECONDS = 3.0  # of moving picture, before a view that was rejected and not left is taken again


@dataclass(frozen=True)
class Entry:
    moment: Moment
    chosen: bool = False  # by the user, and so never replaced automatically


def unfit(finding: FrameFinding | None) -> str | None:
    """Why a frame may not stand for any view."""
    if finding is None:
        return "this frame has not been analysed"
    if finding.box is None:
        return "this frame shows no ultrasound picture"
    if finding.colour:
        return "colour Doppler is on"
    return "the screen shows more than one pane" if finding.single is False else None


class Checklist:
    """The best frame is the one nearest its view: the lowest OCD score."""

    def __init__(self) -> None:
        self.entries: dict[str, Entry] = {}
        self._view: str | None = None
        self._since = 0.0
        self._rejected: set[float] = set()  # places in a file, which a loop would offer again
        self._resting: str | None = None

    def offer(self, moment: Moment) -> bool:
        """Whether it became the best of its view."""
        if not (finding := moment.own_finding) or not moment.start:
            return False
        view = None if unfit(finding) else finding.view
        if view != self._view:
            self._view, self._since, self._resting = view, moment.at, None
        if self._resting:
            if finding.frozen:
                self._since = moment.at
            if moment.at - self._since < _RETRY_SECONDS:
                return False
            self._resting = None
        opens_file = moment.position == 0  # all that a still has
        if view is None or not (moment.at - self._since >= HOLD_SECONDS or opens_file):
            return False
        if finding.nearest != view or finding.ocd_score > moment.start.ocd_threshold:
            return False  # the view is steadied over time: this frame itself does not show it
        if moment.position in self._rejected:
            return False
        if best := self.entries.get(view):
            assert best.moment.finding
            if best.chosen or finding.ocd_score >= _BETTER_BY * best.moment.finding.ocd_score:
                return False
        self.entries = self.entries | {view: Entry(moment)}  # a new dict, for readers on other threads
        return True

    def choose(self, view: str, moment: Moment) -> None:
        self.entries = self.entries | {view: Entry(moment, chosen=True)}

    def reject(self, view: str, now: float) -> None:
        if (entry := self.entries.get(view)) and entry.moment.position is not None:
            self._rejected.add(entry.moment.position)
        self.entries = {label: entry for label, entry in self.entries.items() if label != view}
        if view == self._view:
            self._resting, self._since = view, now
