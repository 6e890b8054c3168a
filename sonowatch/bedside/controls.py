"""What the watching page's keys do to the picture, to time and to the engine."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, get_args

from gui.playback import SPEEDS
from gui.sheet import Choice
from sonowatch.bedside.players import Player
from sonowatch.bedside.session import Session
from stream.errors import InputError
from stream.findings import Box
from stream.frames import Exam

if TYPE_CHECKING:
    from sonowatch.bedside.app import Bedside

_LEAP = 2.0  # seconds
_CORRECTING = "Drag the box's sides onto the picture, or draw a new box."


class Controls:
    def __init__(self, app: "Bedside") -> None:
        self._app, self._page = app, app.window.page
        page, slider = self._page, self._page.panel.strength
        acts: dict[str, Callable[[], object]] = {
            "pause": self._pause_or_resume,
            "back": lambda: self._player.step(-1),
            "forward": lambda: self._player.step(1),
            "leap back": lambda: self._player.seek(self._player.playback().now - _LEAP),
            "leap forward": lambda: self._player.seek(self._player.playback().now + _LEAP),
            "flag": self._go_to_flag,
            "faster": partial(self._change_speed, 1),
            "slower": partial(self._change_speed, -1),
            "loop": lambda: self._player.set_loop(page.keys["loop"].isChecked()),
            "heatmap": self.apply,
            "stronger": lambda: slider.setValue(slider.value() + slider.singleStep()),
            "fainter": lambda: slider.setValue(slider.value() - slider.singleStep()),
            "model": partial(self._switch, off="sector"),
            "sector": partial(self._switch, off="model"),
            "automatic": partial(self._crop, None),
            "patient": self._ask_for_exam,
        }
        app.bind(acts)
        page.keys["heatmap"].setChecked(True)
        slider.setValue(app.preferences.opacity)
        slider.valueChanged.connect(app.guarded(self._set_opacity))
        slider.sliderReleased.connect(app.guarded(lambda: self._set_opacity(slider.value())))
        page.picture.cropped.connect(app.guarded(self._crop))
        page.transport.timeline.sought.connect(app.guarded(lambda to: self._player.seek(to)))
        page.transport.speed_chosen.connect(app.guarded(lambda speed: self._player.set_speed(speed)))

    def apply(self) -> None:
        """Bring the picture and the engine into line with the switches."""
        picture, keys, source = self._page.picture, self._page.keys, self._app.source
        pipeline = source.pipeline if isinstance(source, Session) else None
        picture.overlay.strength = self._page.panel.strength.value() / 100 * keys["heatmap"].isChecked()
        picture.beside, picture.outlined = keys["model"].isChecked(), keys["sector"].isChecked()
        picture.editable = pipeline is not None
        picture.update()
        self._page.correcting.say(_CORRECTING if picture.outlined and picture.editable else "")
        if pipeline and pipeline.engine.reconstruct != picture.beside:
            pipeline.adjust(reconstruct=picture.beside)

    @property
    def _player(self) -> Player:
        assert self._app.source
        return self._app.source.player

    def _pause_or_resume(self) -> None:
        player = self._player
        (player.resume if player.playback().paused else player.pause)()

    def _change_speed(self, by: int) -> None:
        place = SPEEDS.index(self._player.playback().speed) + by
        self._player.set_speed(SPEEDS[min(max(place, 0), len(SPEEDS) - 1)])

    def _go_to_flag(self) -> None:
        playback = self._player.playback()
        if (place := playback.strip.next_flag(playback.now, playback.start, playback.end)) is not None:
            self._player.pause()
            self._player.seek(place)

    def _set_opacity(self, opacity: int) -> None:
        self._page.keys["heatmap"].setChecked(True)
        self.apply()
        if not self._page.panel.strength.isSliderDown():
            self._app.preferences.change(opacity=opacity)

    def _switch(self, *, off: str) -> None:
        self._page.keys[off].setChecked(False)
        self.apply()

    def _crop(self, box: Box | None) -> None:
        session = self._own_engine()
        if session.pipeline and session.pipeline.engine.crop != box:
            session.adjust(crop=box)

    def _ask_for_exam(self) -> None:
        session = self._own_engine()

        def use(exam: Exam) -> None:
            session.adjust(exam=exam)
            self._app.starting.use_exam(exam)

        choices = [
            Choice(exam[0].upper(), exam.capitalize(), self._app.guarded(partial(use, exam)))
            for exam in get_args(Exam)
        ]
        words = "A heart is scored only by a model of its own population."
        self._app.window.sheet.ask("Who is scanned?", words, choices)

    def _own_engine(self) -> Session:
        source = self._app.source
        if not isinstance(source, Session):
            raise InputError("a saved exam is not analysed again")
        if not source.pipeline:
            raise InputError("this engine was started by hand: start it again with --exam or --crop")
        return source
