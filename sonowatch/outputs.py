"""Files that follow a run. None replaces a file unasked, and none can replace an input."""

import os
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import msgspec

from stream.errors import InputError, SonowatchError
from stream.findings import Record, Start, Summary, without_pictures
from stream.messages import Report

STANDARD_OUTPUT = Path("-")


def check_output(path: Path, *, overwrite: bool, inputs: Iterable[Path] = ()) -> None:
    """Refuse now what could not, or must not, be written. An input may be a folder, such as a pack."""
    if path == STANDARD_OUTPUT:
        return
    for source in inputs:
        if path.resolve().is_relative_to(source.resolve()) or (
            path.exists() and source.exists() and path.samefile(source)
        ):
            raise InputError(f"{path}: is an input, and an input is never overwritten")
    if path.is_dir():
        raise InputError(f"{path}: is a folder")
    if path.is_file() and not overwrite:
        raise InputError(f"{path}: exists; --overwrite replaces it")
    nearest = next(place for place in (path, *path.absolute().parents) if place.exists())
    if not os.access(nearest, os.W_OK) or (nearest != path and not nearest.is_dir()):
        raise InputError(f"{path}: cannot be written")


def open_output(path: Path, *, overwrite: bool) -> BinaryIO:
    """Unbuffered. A file that has appeared since `check_output` is still not replaced."""
    if path == STANDARD_OUTPUT:
        return os.fdopen(os.dup(sys.stdout.fileno()), "wb", buffering=0)
    path.parent.mkdir(parents=True, exist_ok=True)
    if overwrite or (path.exists() and not path.is_file()):
        return path.open("wb", buffering=0)
    return path.open("xb", buffering=0)


def stopped_writing(path: Path, error: OSError) -> SonowatchError:
    return SonowatchError(f"{path}: writing stopped ({(error.strerror or 'failed').lower()})")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A draft that only the user can read, which takes the place of `path` once it is whole."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        handle, name = tempfile.mkstemp(dir=path.parent, prefix=".", suffix=".part")
        os.close(handle)
        try:
            yield Path(name)
            Path(name).replace(path)
        finally:
            Path(name).unlink(missing_ok=True)
    except OSError as error:
        raise stopped_writing(path, error) from error


class FindingsFile:
    """JSON Lines, handed to the system as they come. The file is made at the first finding, so that a run
    which never starts leaves an older file as it was."""

    def __init__(self, path: Path, *, overwrite: bool) -> None:
        self._path, self._overwrite = path, overwrite
        self._file: BinaryIO | None = None
        self._size = 0
        self._speaker: tuple[int, Start] | None = None
        self._encoder = msgspec.json.Encoder()

    def write(self, report: Report) -> None:
        speaker = (report.stream, report.start)
        self.append([report.start, *report.findings] if speaker != self._speaker else report.findings)
        self._speaker = speaker

    def append(self, records: Iterable[Record]) -> None:
        lines = memoryview(self._encoder.encode_lines([without_pictures(record) for record in records]))
        try:
            self._file = self._file or open_output(self._path, overwrite=self._overwrite)
            rest = lines
            while rest:
                rest = rest[self._file.write(rest) :]
        except OSError as error:
            if self._file:
                with self._file, suppress(OSError):
                    if self._path != STANDARD_OUTPUT:
                        self._file.truncate(self._size)  # no half line
            raise stopped_writing(self._path, error) from error
        self._size += len(lines)

    def close(self, summary: Summary) -> None:
        if self._file and not self._file.closed:
            self.append([summary])
            self._file.close()
