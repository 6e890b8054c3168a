import csv
import os
import shutil
import statistics

import cv2
import pytest
from support.media import read, write_video
from support.programs import SONOWATCH, STREAM_REPLAY, assert_refused, records, run

from sonowatch.archive import find_files


def table(path):
    with path.open(newline="") as file:
        return {next(iter(row.values())): row for row in csv.DictReader(file)}


@pytest.fixture
def archive(clip, tmp_path):
    (folder := tmp_path / "archive" / "Zyxwv").mkdir(parents=True)
    shutil.copy(clip, folder / "heart.mp4")
    pictures = [frame.pixels for frame in read(clip)]
    cv2.imwrite(str(folder.parent / "=1+1.png"), pictures[0])
    os.truncate(cut := write_video(folder / "cut.mkv", pictures), cut.stat().st_size // 3)
    (folder / "notes.txt").write_text("Not a picture.\n")
    return folder.parent


def test_each_file_gets_its_findings_and_a_row(archive, tmp_path):
    out = archive / "results"
    result = run(SONOWATCH, "analyze", archive, "--out", out)
    assert (result.returncode, result.stderr.count("\n")) == (1, 3)
    rows = table(out / "summary.csv")
    assert list(rows) == ["./=1+1.png", "Zyxwv/cut.mkv", "Zyxwv/heart.mp4", "Zyxwv/notes.txt"]
    still, cut, heart, notes = rows.values()
    assert (still["frames"], still["state"], still["score"]) == ("1", "not scored", "") and still["reason"]
    assert "cut off" in cut["error"] and int(cut["frames"]) == len(
        records(out / "Zyxwv/cut.mkv.jsonl", "frame")
    )
    assert "not a video" in notes["error"] and notes["state"] == "not scored"
    windows = records(out / "Zyxwv/heart.mp4.jsonl", "window")
    assert float(heart["score"]) == round(statistics.median(window["score"] for window in windows), 1)
    assert (
        heart["views"] == "echo-a4c"
        and heart["state"] in ("flagged", "not flagged")
        and heart["reference_hearts"]
    )

    run(
        STREAM_REPLAY,
        archive / "Zyxwv/heart.mp4",
        "--headless",
        "--fast",
        "--out",
        replayed := tmp_path / "a.jsonl",
    )
    assert [window["score"] for window in records(replayed, "window")] == pytest.approx(
        [window["score"] for window in windows], rel=0.01
    )
    assert_refused(run(SONOWATCH, "analyze", archive, "--out", out), "--overwrite")
    run(SONOWATCH, "analyze", archive, "--out", out, "--overwrite")
    assert table(out / "summary.csv") == rows


def test_opaque_names_keep_names_out_of_the_output_folder(archive, tmp_path):
    run(SONOWATCH, "analyze", archive, "--out", out := tmp_path / "out", "--opaque-names")
    assert len(list(out.iterdir())) == 4
    assert not any("Zyxwv" in path.name + path.read_text() for path in out.iterdir())
    key = tmp_path / "out.key.csv"
    assert list(table(key)) == list(table(out / "summary.csv"))
    assert table(key)["file-000003"]["file"] == str(archive / "Zyxwv/heart.mp4")
    assert key.stat().st_mode & 0o077 == 0


def test_crop_and_monte_carlo_reach_the_engine(archive, tmp_path):
    options = ["--crop", "70,20,200,190", "--monte-carlo", "--out", tmp_path / "out"]
    assert run(SONOWATCH, "analyze", archive / "=1+1.png", *options).returncode == 0
    (frame,) = records(tmp_path / "out/=1+1.png.jsonl", "frame")
    assert frame["box"] == pytest.approx([70, 20, 200, 190], abs=40)
    assert 0 <= frame["icd_probability"] <= 1


def test_unusable_input_gets_one_line_and_writes_nothing(archive, tmp_path):
    for name, cause in (("missing", "no such file"), ("Zyxwv/notes.txt", "not a video")):
        assert_refused(run(SONOWATCH, "analyze", archive / name, "--out", tmp_path / "out"), cause)
    assert not (tmp_path / "out").exists()


def test_files_of_one_name_do_not_collide(tmp_path):
    for folder in "ab":
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "x.png").touch()
    given = [tmp_path / "a/x.png", tmp_path / "b", tmp_path / "a"]
    assert list(find_files(given, tmp_path / "out").values()) == ["a/x.png", "b/x.png"]
