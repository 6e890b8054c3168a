"""The column beside the picture: view, heart, and how the stream is doing."""

import html

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QGridLayout, QHBoxLayout, QLabel, QProgressBar, QVBoxLayout, QWidget

from gui.captions import COLOURS, DISCLAIMER, exam_line, heart_caption, passed_over, view_caption
from gui.overlay import HEAT_BGR
from gui.theme import Text
from gui.trace import Trace
from stream.board import Scene
from stream.tally import Tally

_STATES = {"ICD": "●  ICD: a known view", "OCD": "▲  OCD: out of distribution", "": ""}


class Panel(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.setFixedWidth(360)
        self.view, self.state, self.label = Text("view"), Text("state"), Text("small")
        self.verdict, self.score, self.reference = Text("verdict"), Text(), Text("small")
        self.exam, self.notes = Text(), Text("small")
        self.fill = QProgressBar(textVisible=False)  # how near the heart lane is to its first score
        self.trace = Trace()
        self.figures = {name: Text(wrap=False) for name in ("Latency", "Frame rate", "Dropped")}
        for text, height in ((self.view, 66), (self.verdict, 42), (self.score, 36), (self.reference, 44)):
            text.setMinimumHeight(height)  # so that nothing below jumps as the words change
            text.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.view.setAlignment(Qt.AlignmentFlag.AlignVCenter)

        column = QVBoxLayout(self)
        column.setContentsMargins(18, 12, 18, 12)
        column.setSpacing(6)
        for widget in (self.view, self.state, self.label, Text("heading", "HEART")):
            column.addWidget(widget)
        for part in (self.verdict, self.score, self.reference, self.fill):
            column.addWidget(part)
        column.addWidget(self.trace, 10)
        column.addLayout(_legend())
        column.addStretch(1)
        column.addWidget(self.notes)
        column.addWidget(Text("heading", "STREAM"))
        grid = QGridLayout()
        for place, (name, figure) in enumerate(self.figures.items()):
            grid.addWidget(Text("small", name, wrap=False), place, 0)
            grid.addWidget(figure, place, 1, Qt.AlignmentFlag.AlignRight)
        column.addLayout(grid)
        column.addWidget(self.exam)
        column.addWidget(Text("small", DISCLAIMER))

    def show_scene(self, scene: Scene) -> None:
        view, heart = view_caption(scene), heart_caption(scene)
        self.view.say(view.title, "" if view.tone == "known" else COLOURS[view.tone])
        self.state.say(_STATES[view.state], COLOURS[view.tone])
        self.label.say(view.detail if view.state else "")
        self.verdict.say(heart.title, COLOURS["alert"] if heart.tone == "alert" else "")
        self.score.say(heart.detail)
        self.reference.say(heart.reference)
        filling = scene.finding.window_fill if scene.finding and not scene.window else 0
        self.fill.setValue(round(100 * filling))
        self.exam.say(exam_line(scene))
        self.exam.setToolTip(html.escape(passed_over(scene.start)))

    def show_figures(self, scene: Scene, tally: Tally, notices: list[str]) -> None:
        latency = tally.recent("capture to finding") if scene.finding else None
        dropped = tally.summary().dropped if scene.engine == "down" else tally.dropped
        rejected = sum(tally.rejected.values())
        self.figures["Latency"].say(f"{latency.p50:.1f} ms, p99 {latency.p99:.1f} ms" if latency else "—")
        self.figures["Frame rate"].say(f"{scene.rate:.0f} fps" if scene.rate else "—")
        self.figures["Dropped"].say(
            f"{dropped} of {tally.frames}" + (f", {rejected} malformed" if rejected else "")
        )
        self.notes.say("\n".join(notices), COLOURS["warning"])
        self.notes.setVisible(bool(notices))


def _legend() -> QHBoxLayout:
    stops = ", ".join(
        f"stop: {level / 255} #{HEAT_BGR[level, ::-1].tobytes().hex()}" for level in range(0, 256, 51)
    )
    bar = QLabel()
    bar.setStyleSheet(f"background: qlineargradient(x1: 0, x2: 1, {stops})")
    bar.setFixedHeight(8)
    row = QHBoxLayout()
    row.addWidget(Text("small", "Heatmap: usual", wrap=False))
    row.addWidget(bar, 1)
    row.addWidget(Text("small", "unusual", wrap=False))
    return row
