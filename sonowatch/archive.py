"""`analyze`: files and folders, each file on its own, in this process."""

import csv
import os
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from statistics import median
from typing import TextIO

from engine.analysis import Analysis
from engine.model import Model
from gui.captions import passed_over
from sonowatch.errors import one_line, say
from sonowatch.outputs import FindingsFile, check_output
from sonowatch.settings import EngineSettings
from stream.errors import InputError, SonowatchError
from stream.findings import Finding, FrameFinding, Start, Unscored, WindowFinding
from stream.sources import Recording, check_recording, open_recording
from stream.tally import Tally

SUMMARY = "summary.csv"
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")


@dataclass
class Row:
    """One file in summary.csv. Its score is the median window's, which does not grow with its length."""

    file: str
    frames: int = 0
    views: str = ""
    icd_share: float | None = None
    state: str = "not scored"
    reason: str = ""
    score: float | None = None
    threshold: float | None = None
    flagged_share: float | None = None
    scored_share: float | None = None
    reference_hearts: str = ""
    exam: str = ""
    pack: str = ""
    notes: str = ""
    error: str = ""


class _Digest:
    """What a file's row needs of its findings, keeping only a number for each window."""

    def __init__(self) -> None:
        self._views: Counter[str | None] = Counter()
        self._reasons: Counter[str] = Counter()
        self._scores: dict[str, list[float]] = defaultdict(list)
        self._latest: dict[str, WindowFinding] = {}
        self._flagged = 0

    def add(self, findings: list[Finding]) -> None:
        for finding in findings:
            if isinstance(finding, FrameFinding):
                self._views[finding.view] += 1
            elif isinstance(finding, Unscored):
                self._reasons[finding.reason] += finding.last - finding.first + 1
            else:
                self._scores[finding.view].append(finding.score)
                self._latest[finding.view] = finding
                self._flagged += finding.anomalous

    def fill(self, row: Row, start: Start) -> None:
        row.frames, row.exam, row.pack = self._views.total(), start.exam, start.pack
        row.views = " ".join(view for view, _ in self._views.most_common() if view)
        row.icd_share = round(1 - self._views[None] / row.frames, 3)
        row.scored_share = round(1 - self._reasons.total() / row.frames, 3)
        row.reason = next((reason for reason, _ in self._reasons.most_common()), "")
        if self._scores:
            view = max(
                self._scores, key=lambda view: median(self._scores[view]) / self._latest[view].threshold
            )
            row.score, row.threshold = round(median(self._scores[view]), 1), self._latest[view].threshold
            row.reference_hearts = self._latest[view].reference_hearts
            row.flagged_share = round(self._flagged / sum(map(len, self._scores.values())), 3)
            row.state = "flagged" if self._flagged else "not flagged"


def analyze(
    paths: Sequence[Path],
    out: Path,
    settings: EngineSettings,
    *,
    monte_carlo: bool = False,
    opaque_names: bool = False,
    overwrite: bool = False,
) -> None:
    """Raises InputError if no file could be used, and SonowatchError if some could not, or not to the end."""
    files = find_files(paths, out)
    names = (
        [f"file-{number:06}" for number in range(1, len(files) + 1)] if opaque_names else list(files.values())
    )
    key = out.resolve().with_name(out.resolve().name + ".key.csv") if opaque_names else None
    inputs = [path for path in paths if not path.is_dir()] + ([Path(settings.pack)] if settings.pack else [])
    _check_outputs(
        [out / SUMMARY, *filter(None, [key]), *(out / f"{name}.jsonl" for name in names)], inputs, overwrite
    )
    if len(files) == 1:  # before the model loads, and before an older summary is replaced
        check_recording(next(iter(files)))
    model = settings.load_model()
    start = model.start(settings.exam_for(None))
    print(one_line(f"Pack {start.pack}, {start.backend}. {passed_over(start)}"), flush=True)
    rows = Counter[str]()
    with ExitStack() as stack:
        if key:
            pairs = [(name, _as_text(str(path.absolute()))) for name, path in zip(names, files, strict=True)]
            csv.writer(stack.enter_context(_open_table(key, 0o600))).writerows([("id", "file"), *pairs])
        summary = stack.enter_context(_open_table(out / SUMMARY, 0o666))
        table = csv.writer(summary)
        table.writerow(field.name for field in fields(Row))
        for path, name in zip(files, names, strict=True):
            row = Row(
                name if any(map(str.isalpha, name)) and not name.startswith(_FORMULA_STARTS) else f"./{name}"
            )
            output = FindingsFile(out / f"{name}.jsonl", overwrite=overwrite)
            _analyze_file(path, output, row, model, settings, monte_carlo)
            table.writerow(_as_text(cell) if isinstance(cell, str) else cell for cell in asdict(row).values())
            summary.flush()
            rows["whole" if not row.error else "part" if row.frames else "none"] += 1
            if row.error and len(files) == 1:
                raise (SonowatchError if row.frames else InputError)(f"{path}: {row.error}")
            for message in filter(None, (row.notes, row.error)):
                say(f"{path}: {message}")
    if rows["none"] == len(files):
        raise InputError(f"none of the {len(files)} files could be used")
    if rows["whole"] < len(files):
        raise SonowatchError(
            f"{len(files) - rows['whole']} of {len(files)} files failed: see {out / SUMMARY}"
        )
    print(f"{len(files)} file{'s' * (len(files) > 1)} analysed: see {SUMMARY} in the output folder")


def find_files(paths: Sequence[Path], out: Path) -> dict[Path, str]:
    """Each file, and its path below the deepest folder that holds them all; so no two share a name."""
    for path in paths:
        if not path.exists():
            raise InputError(f"{path}: no such file or directory")
    absolute = [Path(os.path.abspath(path)) for path in paths]  # noqa: PTH100 (links keep their own names)
    root = Path(os.path.commonpath([path if path.is_dir() else path.parent for path in absolute]))
    found: dict[str, Path] = {}
    for given, full in zip(paths, absolute, strict=True):
        for file in _walk(given, out.resolve()) if given.is_dir() else [given]:
            found.setdefault((full / file.relative_to(given)).relative_to(root).as_posix(), file)
    if not found:
        raise InputError("there are no files to analyse")
    return {file: name for name, file in found.items()}


def _walk(folder: Path, out: Path) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        raise InputError(f"{error.filename}: cannot be read")

    for parent, folders, names in os.walk(folder, onerror=refuse):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        in_output = Path(parent).resolve().is_relative_to(out)
        for name in sorted(names):
            if not name.startswith(".") and not (in_output and (name == SUMMARY or name.endswith(".jsonl"))):
                yield Path(parent, name)


def _check_outputs(outputs: list[Path], inputs: list[Path], overwrite: bool) -> None:
    """Inputs are looked up by inode: comparing each with every output would take quadratic time."""
    folders = [path for path in inputs if path.is_dir()]
    files = {
        (status.st_dev, status.st_ino): path for path in inputs if path.is_file() for status in [path.stat()]
    }
    for output in outputs:
        status = output.stat() if output.exists() else None
        same = files.get((status.st_dev, status.st_ino)) if status else None
        check_output(output, overwrite=overwrite, inputs=[*folders, *filter(None, [same])])


def _analyze_file(
    path: Path, output: FindingsFile, row: Row, model: Model, settings: EngineSettings, monte_carlo: bool
) -> None:
    """A bad file is noted in its row. A failure to write ends the whole run."""
    try:
        recording = open_recording(path)
    except InputError as error:
        row.error = row.reason = str(error.__cause__)
        return
    with recording:
        exam = settings.exam_for(recording.exam)
        start, digest, tally = model.start(exam), _Digest(), Tally()
        analysis = Analysis(model, exam=exam, crop=settings.crop, monte_carlo=monte_carlo)
        try:
            for findings in _findings(recording, analysis, tally, row):
                output.append([start, *findings] if tally.analysed == 1 else findings)
                digest.add(findings)
        except KeyboardInterrupt:
            output.close(tally.summary())
            raise
        row.notes = "; ".join(recording.notes)
    if not tally.analysed:
        row.reason = row.error
        return
    digest.add(closing := analysis.finish())
    output.append(closing)
    output.close(tally.summary())
    digest.fill(row, start)


def _findings(recording: Recording, analysis: Analysis, tally: Tally, row: Row) -> Iterator[list[Finding]]:
    try:
        for frame in recording:
            began = time.monotonic()
            findings = analysis.push(frame)
            tally.found(0, frame.index)
            tally.time("capture to finding", 1000 * (time.monotonic() - began))
            yield findings
    except SonowatchError as error:
        row.error = str(error.__cause__ if isinstance(error.__cause__, SonowatchError) else error)


def _open_table(path: Path, permissions: int) -> TextIO:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch(permissions)
    return path.open("w", newline="", encoding="utf-8", errors="backslashreplace")


def _as_text(cell: str) -> str:
    return f"'{cell}" if cell.startswith(_FORMULA_STARTS) else cell
