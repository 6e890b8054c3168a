"""One open source: a monitor with its exam, or a saved exam."""

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from sonowatch.bedside.players import FilePlayer, LivePlayer, Player
from sonowatch.bedside.record_player import RecordPlayer
from sonowatch.errors import describe
from sonowatch.exam.checklist import Entry
from sonowatch.exam.keeper import Keeper
from sonowatch.exam.record import Record
from sonowatch.monitor import Monitor
from sonowatch.publisher import Publisher
from stream.findings import Start
from stream.frames import Frame
from stream.messages import FrameHeader


class Session:
    """Enters the monitor, and on `close` stops its processes. The callbacks come from other threads."""

    def __init__(
        self, monitor: Monitor, title: str, on_frame: Callable[[], None], on_notice: Callable[[str], None]
    ) -> None:
        self.monitor, self.pipeline, self.title = monitor, monitor.pipeline, title
        self.ended = False  # by itself, before it was closed
        self.keeper = Keeper(lambda error: on_notice(f"the exam is no longer kept: {describe(error)[0]}"))
        plays_file = self.pipeline is not None and not self.pipeline.capture.live
        self.player: Player = (FilePlayer if plays_file else LivePlayer)(monitor, self.keeper)
        tell_terminal = monitor.on_notice

        def take_frame(header: FrameHeader, frame: Frame | None) -> None:
            on_frame()
            self.keeper.take_frame(header, frame)

        def notify(message: str) -> None:
            tell_terminal(message)
            on_notice(message)

        monitor.pixels = monitor.lingers = True
        monitor.on_frame, monitor.on_notice = take_frame, notify
        monitor.on_report.append(self.keeper.take_report)
        with ExitStack() as stack:
            if self.pipeline:
                stack.push(self.pipeline)
            stack.callback(self.keeper.close)
            stack.enter_context(Publisher(monitor))
            stack.enter_context(monitor)
            self._resources = stack.pop_all()

    @property
    def start(self) -> Start | None:
        return self.monitor.board.start

    @property
    def entries(self) -> dict[str, Entry]:
        return self.keeper.exam.entries

    def begin_exam(self) -> None:
        """The source plays on as a new stream, for which the engine starts afresh."""
        self.keeper.new_exam()
        self.monitor.board.begin_exam()
        self.player.resume()
        if self.pipeline:
            self.pipeline.order("cut")

    def adjust(self, **changes: object) -> None:
        """Another exam type or sector, under which nothing found so far would be found again."""
        assert self.pipeline
        self.pipeline.adjust(**changes)
        self.monitor.board.forget()
        self.keeper.exam.forget_scores()
        self.player.analyse_again()

    def close(self) -> None:
        self.ended = self.monitor.done.is_set()
        self._resources.close()
        self.monitor.board.begin_exam()


class Review:
    """A saved exam. No process runs for it. Raises InputError."""

    def __init__(self, path: Path, on_frame: Callable[[], None]) -> None:
        self.record = Record(path)
        digest = self.record.digest
        self.title = digest.overview.began[:16].replace("T", " ")
        self.start = digest.overview.start
        self.entries = {
            view: Entry.of(digest.stills[best.still], chosen=best.chosen)
            for view, best in digest.overview.best.items()
        }
        self.player: Player = RecordPlayer(self.record, on_frame)

    def close(self) -> None:
        self.player.pause()
        self.record.close()
