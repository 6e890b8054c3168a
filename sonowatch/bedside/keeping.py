"""What the keys do to the exam: its checklist, recording and exports, and its end."""

from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt, QUrl
from PySide6.QtGui import QDesktopServices, QPixmap

from gui.captions import clock
from gui.overlay import sector_picture
from gui.sheet import Choice
from gui.theme import unit
from gui.widgets import Text, image
from sonowatch.bedside.filing import Filing
from sonowatch.bedside.session import Review, Session
from sonowatch.exam.checklist import unfit
from sonowatch.exam.exam import Exam
from sonowatch.exam.moment import Moment
from stream.errors import InputError

if TYPE_CHECKING:
    from sonowatch.bedside.app import Bedside

Then = Callable[[], object]


class Keeping:
    def __init__(self, app: "Bedside") -> None:
        self._app, self._page, self._sheet = app, app.window.page, app.window.sheet
        self.filing = Filing(app.preferences, app.noticed.emit, app.failed.emit)
        self._saving: tuple[Future[bool], Then] | None = None
        app.bind(
            {
                "keep": self._keep,
                "reject": self._reject_current,
                "record": self._switch_recording,
                "snapshot": self._snapshot,
                "export": self._ask_for_export,
                "new": lambda: self.after_saving("starting a new exam", self._new_exam),
                "same": self._same_patient,
            }
        )
        self._sheet.dismissed.connect(self._stay)
        self._page.checklist.tapped.connect(app.guarded(self._show_entry))

    def tick(self) -> None:
        if self._saving and self._saving[0].done():
            (saved, then), self._saving = self._saving, None
            self._sheet.dismiss()
            if saved.result():
                then()

    def recording_words(self) -> str:
        source = self._app.source
        if not isinstance(source, Session) or not (exam := source.keeper.exam).recorder:
            return ""
        if exam.recorder.failed:
            return "NOT SAVED"
        if exam.recording_since is None:
            return ""
        if source.keeper.doubt:
            return "REC waits for the answer"
        return f"REC {clock(exam.at - exam.recording_since)}" + ("" if exam.masked else ", whole screen")

    def after_saving(self, doing: str, then: Then) -> None:
        """`then` is called at once if nothing would be lost, and never if saving fails."""
        source, then = self._app.source, self._app.guarded(then)
        exam = source.keeper.exam if isinstance(source, Session) else None
        if exam and exam.is_recording:
            self._wait_for(self.filing.stop_recording(exam), then)
        elif exam and exam.is_unsaved:
            save = self._app.guarded(lambda: self._wait_for(self.filing.save(exam), then))
            self._sheet.ask(
                f"Save this exam before {doing}?",
                "Saving keeps its checklist, scores and last 30 seconds.",
                [Choice("S", "Save", save, primary=True), Choice("D", "Discard", then)],
                firm=True,
            )
        else:
            then()

    def _wait_for(self, saved: Future[bool], then: Then) -> None:
        self._sheet.ask("Saving the exam…", way_out="Stay in this exam", firm=True)
        self._saving = (saved, then)

    def _stay(self) -> None:
        self._saving = None

    def _new_exam(self) -> None:
        """A scanner or a loop plays on. Any other recording is one patient's, and is closed."""
        source = self._app.source
        assert source
        playback = source.player.playback()
        if isinstance(source, Session) and (playback.is_running_source or playback.loop):
            source.begin_exam()
            self._page.notify("New exam: the checklist and the last 30 seconds are cleared")
        else:
            self._app.close_source()
            self._app.show_picker()

    def _same_patient(self) -> None:
        if isinstance(source := self._app.source, Session) and source.keeper.doubt:
            source.player.resume()
            source.keeper.same_patient()

    def _keep(self) -> None:
        moment = self._session().player.moment()
        finding = moment.own_finding if moment else None
        if not (finding and finding.view):
            raise InputError(f"not kept: {unfit(finding)}")
        self._choose(finding.view, moment)

    def _choose(self, view: str, moment: Moment | None) -> None:
        if refusal := self._session().keeper.choose(view, moment) if moment else unfit(None):
            raise InputError(f"not kept: {refusal}")
        self._page.notify(f"This frame is kept for {self._name(view)}")

    def _reject_current(self) -> None:
        finding = self._page.picture.scene.finding
        if not (finding and finding.view and finding.view in self._session().entries):
            raise InputError("no frame is kept for the view on screen")
        self._reject(finding.view)

    def _reject(self, view: str) -> None:
        self._exam().reject(view)
        self._page.notify(f"Rejected the frame for {self._name(view)}")

    def _show_entry(self, view: str) -> None:
        source, guarded = self._app.source, self._app.guarded
        assert source
        entry, body, words, choices = source.entries.get(view), None, "No frame is kept for this view.", []
        if entry:
            how = "Chosen by you" if entry.chosen else "The nearest to the model's idea of this view"
            words, body = f"{how}, at {clock(entry.moment.clock)}.", Text("preview")
            side = round(340 * unit(self._page))
            picture = sector_picture(entry.moment.scene(), (round(1.3 * side), side))
            body.setPixmap(QPixmap.fromImage(image(picture).copy()))
            body.setAlignment(Qt.AlignmentFlag.AlignCenter)
        if isinstance(source, Session):
            keep = partial(self._choose, view, source.player.moment())
            choices = [Choice("K", "Use the frame on screen", guarded(keep))]
            choices += [Choice("X", "Reject", guarded(partial(self._reject, view)))] if entry else []
        self._sheet.ask(self._name(view), words, choices, body=body, way_out="Close")

    def _switch_recording(self) -> None:
        if (exam := self._exam()).is_recording:
            self.filing.stop_recording(exam)
        else:
            self.filing.record(exam)
            self._page.notify("Recording, with the last 30 seconds")

    def _snapshot(self) -> None:
        source, picture = self._app.source, self._page.picture
        assert source
        if isinstance(source, Session) and (objection := source.keeper.objection):
            raise InputError(f"no snapshot: {objection}")
        self.filing.snapshot(source, picture.scene, picture.overlay.strength)

    def _ask_for_export(self) -> None:
        source, preferences = self._app.source, self._app.preferences
        assert source
        has_record = isinstance(source, Review) or source.keeper.exam.recorder
        acts: list[tuple[str, str, Then]] = [
            ("R", "Report, as HTML and PDF", partial(self.filing.export, source, video=False)),
            (
                "V",
                f"Annotated video of the {'recording' if has_record else 'last 30 s'}",
                partial(self.filing.export, source, video=True),
            ),
        ]
        if isinstance(source, Session):
            folder = source.keeper.exam.folder
            acts.insert(0, ("S", "Save the exam, with its last 30 s", lambda: self.filing.save(self._exam())))
        else:
            folder = source.record.path.absolute().parent
        if folder:
            acts.append(
                ("O", "Open its folder", partial(QDesktopServices.openUrl, QUrl.fromLocalFile(folder)))
            )
        words = (
            "Records, videos and snapshots hold the whole screen, with any name on it."
            if preferences.whole_screen
            else "Pictures hold only the sector. That is not anonymisation: a name inside it stays."
        )
        self._sheet.ask(
            "Save or export", words, [Choice(key, label, self._app.guarded(act)) for key, label, act in acts]
        )

    def _name(self, view: str) -> str:
        start = self._app.source and self._app.source.start
        return start.views.get(view, view) if start else view

    def _session(self) -> Session:
        if not isinstance(source := self._app.source, Session):
            raise InputError("a saved exam cannot be changed")
        return source

    def _exam(self) -> Exam:
        return self._session().keeper.exam
