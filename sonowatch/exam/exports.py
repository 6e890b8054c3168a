"""Files made from an exam: a snapshot, an annotated video, and the report as HTML or PDF."""

from bisect import bisect_left
from collections.abc import Sequence
from pathlib import Path

import cv2

from gui.overlay import Painter
from gui.slate import Slate
from sonowatch.exam.moment import Moment
from sonowatch.exam.record import Record
from sonowatch.outputs import replacing
from stream.board import SECTOR_LAG, Scene
from stream.errors import InputError

SUFFIXES = (".html", ".pdf", ".mp4", ".png")
_LONGEST_GAP = 0.5  # seconds of a break in the recording that a video sits through


def export(record: Record, path: Path, *, at: float | None = None, masked: bool = True) -> None:
    """By `path`'s suffix. `at` is a snapshot's time. An older file stays until the new one is whole."""
    from sonowatch.exam.report import report_html

    with replacing(path) as draft:
        match path.suffix.lower():
            case ".html":
                draft.write_text(report_html(record), encoding="utf-8")
            case ".pdf":
                from gui.pdf import print_pdf

                draft.write_bytes(print_pdf(report_html(record, paged=True)))
            case ".mp4":
                _write_film(_video(record), draft, masked=masked)
            case ".png":
                draft.write_bytes(snapshot(_moment_at(record, at).scene(exact=False), Painter(masked=masked)))


def snapshot(scene: Scene, painter: Painter) -> bytes:
    """A PNG of the picture above its captions."""
    assert scene.frame
    return cv2.imencode(".png", Slate(scene.frame.pixels).compose(painter, scene)[..., :3])[1].tobytes()


def _video(record: Record) -> list[Moment]:
    if not record.moments:
        raise InputError(f"{record.path}: holds no video")
    return record.moments


def _moment_at(record: Record, at: float | None) -> Moment:
    """By default the most unusual flagged frame; else the first best frame; else the video's first."""
    overview, stills = record.digest.overview, record.digest.stills
    if at is None and overview.episodes:
        return stills[max(overview.episodes, key=lambda episode: episode.peak).still]
    if at is None and overview.best:
        return stills[next(iter(overview.best.values())).still]
    moments = _video(record)
    if at is not None and not moments[0].at - _LONGEST_GAP <= at <= moments[-1].at + _LONGEST_GAP:
        raise InputError(f"--at: the video runs from {moments[0].at:.1f} to {moments[-1].at:.1f} s")
    return min(moments, key=lambda moment: abs(moment.at - (at or 0)))


def _write_film(moments: Sequence[Moment], path: Path, *, masked: bool) -> None:
    from sonowatch.render import Film

    painter = Painter(masked=masked)
    lost = [moment.at for moment in moments if moment.finding and not moment.finding.has_shape]
    film = Film(path, Slate(moments[0].picture.load().pixels()), overwrite=True)
    time, before = 0.0, moments[0].at
    for moment in moments:
        time, before = time + min(max(moment.at - before, 0.001), _LONGEST_GAP), moment.at
        after = bisect_left(lost, moment.at)
        unsure = masked and after < len(lost) and lost[after] - moment.at < SECTOR_LAG
        film.add(film.slate.compose(painter, moment.scene(exact=False), blank=unsure), time - 0.001)
    film.close()
