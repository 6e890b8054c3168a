import numpy as np
import pytest
from msgspec import structs
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLabel
from support.records import START, finding, header, report, window

from gui.display import display_problem
from gui.window import MainWindow
from stream.board import Board
from stream.frames import Frame
from stream.messages import CaptureStatus, EngineStatus
from stream.tally import Tally

LONG = 60_000


@pytest.fixture
def board():
    board = Board()
    board.capture_says(CaptureStatus(state="playing", rate=30))
    board.engine_says(EngineStatus(start=START))
    board.add_frame(header(60), Frame(60, 2.0, np.full((120, 160), 100, np.uint8)), 0)
    board.add_report(report(finding(60), window(60, score=600.0, anomalous=True)))
    return board


@pytest.fixture
def main(qtbot, board):
    main = MainWindow(board, Tally(), "a.mp4")
    qtbot.addWidget(main)
    main.show()
    return main


def words(main):
    return " ".join(label.text() for label in main.findChildren(QLabel))


def colour_at(main, x, y):
    """At a place in the frame."""
    image = main.picture.grab().toImage()
    scale = min(image.width() / 160, image.height() / 120)
    left, top = (image.width() - 160 * scale) / 2, (image.height() - 120 * scale) / 2
    return image.pixelColor(round(left + x * scale), round(top + y * scale)).getRgb()[:3]


def test_the_window_shows_view_flag_score_and_heatmap(main):
    for expected in (
        "Apical four-chamber",
        "ICD",
        "Unusual",
        "600",
        "untested on children",
        "Adult exam",
        "30 fps",
    ):
        assert expected in words(main)
    assert main.panel.trace.curve.getData()[1].tolist() == [1.2]
    assert colour_at(main, 10, 60) == (100, 100, 100)
    assert colour_at(main, 100, 40)[0] > 170 > colour_at(main, 60, 80)[0]


def test_with_the_engine_down_findings_leave_and_the_video_plays_on(qtbot, main, board):
    board.trouble("engine", "restarting")
    board.add_frame(header(61), Frame(61, 2.1, np.full((120, 160), 50, np.uint8)), 0)
    main.frame_arrived()
    qtbot.waitUntil(lambda: "Engine down" in words(main), timeout=LONG)
    assert "ICD" not in words(main) and "600" not in words(main)
    assert colour_at(main, 100, 40) == (50, 50, 50)
    assert main.panel.trace.curve.getData()[1] is None


def test_without_signal_the_last_picture_is_dimmed(qtbot, main, board):
    board.capture_says(CaptureStatus(state="no signal", detail="connection refused"))
    qtbot.waitUntil(lambda: "No signal" in words(main), timeout=LONG)
    assert max(colour_at(main, 100, 60)) < 40


def test_a_packs_words_stay_text(qtbot, main, board):
    board.engine_says(EngineStatus(start=structs.replace(START, views={"a4c": "<b>x</b>"})))
    qtbot.waitUntil(lambda: "<b>x</b>" in words(main), timeout=LONG)
    assert {label.textFormat() for label in main.findChildren(QLabel) if label.text()} == {
        Qt.TextFormat.PlainText
    }


@pytest.mark.parametrize(("display", "cause"), [("", "no display"), ("/no/such/socket:0", "does not answer")])
def test_a_missing_display_is_found_before_qt_aborts(monkeypatch, display, cause):
    monkeypatch.setenv("QT_QPA_PLATFORM", "xcb")
    monkeypatch.setenv("DISPLAY", display)
    assert cause in display_problem()


def test_a_missing_library_is_named_with_its_package(monkeypatch):
    def load(_):
        raise OSError("libxcb-cursor.so.0: cannot open shared object file")

    monkeypatch.setattr("ctypes.CDLL", load)
    assert "needs libxcb-cursor.so.0" in display_problem() and "libxcb-cursor0" in display_problem()
