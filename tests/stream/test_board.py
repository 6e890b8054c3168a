import time

import numpy as np
import pytest
from support.records import START, finding, header, report, window
from support.waiting import until

from stream.board import Board
from stream.messages import CaptureStatus, EngineStatus
from stream.tally import Durations, Tally


@pytest.fixture
def board():
    board = Board()
    board.capture_says(CaptureStatus(state="playing"))
    board.engine_says(EngineStatus(start=START))
    board.add_report(report(finding(60), window(60)))
    return board


def shown(board, index, **fields):
    board.add_frame(header(index, **fields), None, 0)
    scene = board.scene()
    return scene.finding and scene.finding.index, scene.window and scene.window.last


def test_findings_are_never_newer_than_the_frame(board):
    board.add_report(report(finding(61), finding(62), window(62)))
    assert [shown(board, index) for index in (59, 60, 61, 63)] == [(None, None), (60, 60), (61, 60), (62, 62)]


def test_an_old_finding_is_marked_and_then_removed(board):
    assert shown(board, 70) == (60, 60) and not board.scene().old
    assert shown(board, 80) == (60, 60) and board.scene().old
    assert shown(board, 110) == (None, None)


def test_a_score_is_removed_when_the_heart_lane_falls_silent(board):
    board.add_report(report(finding(110)))
    assert shown(board, 110) == (110, None)


def test_a_score_that_arrives_after_not_scored_is_never_shown(board):
    board.add_report(report(finding(61), finding(62, not_scored="frozen"), window(61)))
    assert shown(board, 62) == (62, None)
    board.add_report(report(finding(63)))
    assert shown(board, 63) == (63, None)


def test_findings_stay_with_their_sector_size_and_stream(board):
    board.add_report(report(finding(61, sector=2)))
    assert shown(board, 61) == (61, None)
    assert shown(board, 62, width=320) == (None, None)
    assert shown(board, 63, stream=2) == (None, None)
    assert board.trace() == []


@pytest.mark.parametrize("process", ["capture", "engine"])
def test_nothing_from_before_a_fault_comes_back(board, process):
    assert shown(board, 60) == (60, 60)
    board.trouble(process, "not responding")
    assert "down" in board.scene().signal + board.scene().engine
    board.capture_says(CaptureStatus(state="playing"))
    board.engine_says(EngineStatus(start=START))
    assert shown(board, 61) == (None, None)


def test_a_silent_live_source_loses_its_findings(board):
    board.capture_says(CaptureStatus(state="playing", live=True))
    board.add_frame(header(60), None, time.monotonic())
    until(lambda: board.scene().signal == "no signal")
    assert board.scene().finding is None


def test_a_live_frame_that_waited_for_a_stalled_window_has_no_findings(board):
    board.capture_says(CaptureStatus(state="playing", live=True))
    board.add_frame(header(60), None, time.monotonic() - 4)
    assert board.scene().finding is None and board.trace() == []


def test_a_short_loops_one_score_covers_all_its_frames():
    board = Board()
    board.capture_says(CaptureStatus(state="ended"))
    board.add_report(report(*(finding(index, not_scored="filling") for index in range(30))))
    board.add_report(report(window(29, looped=True), last=True))
    assert [shown(board, index) for index in (0, 29)] == [(0, 29), (29, 29)]


def test_every_drop_is_counted_across_streams():
    tally = Tally(from_first_frame=True)
    for stream, index in [(1, 2), (1, 3), (2, 6), (3, 1)]:
        tally.captured(stream, index + 1)
        tally.found(stream, index)
    summary = tally.summary()
    assert (summary.frames, summary.analysed, summary.dropped) == (11, 4, 7)
    assert tally.dropped == 6  # the last frame may yet be analysed


def test_a_live_run_counts_from_its_first_analysed_frame():
    tally = Tally()
    tally.captured(1, 500)
    tally.found(1, 499)
    tally.found(1, 500)
    assert (tally.frames, tally.summary().dropped) == (2, 0)


def test_percentiles_are_within_one_percent():
    values = np.random.default_rng(0).lognormal(2, 1, 5000)
    durations = Durations()
    for value in values:
        durations.add(value)
    latency = durations.overall()
    expected = np.percentile(values, [50, 95, 99, 100], method="inverted_cdf")
    assert [latency.p50, latency.p95, latency.p99, latency.max] == pytest.approx(expected, rel=0.011)
