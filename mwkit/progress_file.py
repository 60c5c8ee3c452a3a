"""The file in a lesson directory that stores the result of each exercise.

This module imports neither LangChain nor the course, so that reading many files is fast.
"""

import itertools
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from stat import S_ISREG
from typing import Annotated, Literal

import msgspec

from mwkit.trace.files import write_atomically

PROGRESS_FILE_NAME = "mwkit-progress.json"
STATE_DIRECTORY_NAME = ".mwkit"
MAX_FILE_BYTES = 1_000_000
MAX_EXERCISE_COUNT = 500
NAME_PATTERN = r"^\w[\w .-]{0,99}\Z"
SYMBOL_LEGEND = "✓ passed, ✗ tried, · not tried"
_LOCK_TIMEOUT_SECONDS = 10

type Records = dict[Annotated[str, msgspec.Meta(pattern=NAME_PATTERN)], ExerciseRecord]


class ExerciseRecord(msgspec.Struct):
    lesson: str | None = None
    """The notebook's path, relative to the lesson directory."""
    passed: bool = False
    """Whether any check has passed."""
    attempt_count: Annotated[int, msgspec.Meta(ge=0)] = 0
    failed_scenario: str | None = None
    """The title of the scenario at which the latest failed check stopped."""

    @property
    def symbol(self) -> str:
        return "✓" if self.passed else "✗" if self.attempt_count else "·"


class ProgressRecord(msgspec.Struct):
    format: Literal["mwkit-progress"]
    version: Literal[1]
    last_lesson: str | None = None
    """The notebook of the latest check, relative to the lesson directory."""
    exercises: Annotated[Records, msgspec.Meta(max_length=MAX_EXERCISE_COUNT)] = {}


def read_progress(path: Path, *, follow_symlinks: bool = True) -> ProgressRecord:
    """Return the record in the file `path`, empty if it is missing. Raise ValueError if invalid."""
    try:
        if not S_ISREG(path.stat(follow_symlinks=follow_symlinks).st_mode):
            raise ValueError(f"{path} is a symbolic link, a directory or a special file")
    except FileNotFoundError:
        return ProgressRecord("mwkit-progress", 1)
    # The flags, which Windows lacks, cover a file that is replaced after the check above.
    flags = getattr(os, "O_NONBLOCK", 0) | (0 if follow_symlinks else getattr(os, "O_NOFOLLOW", 0))
    with open(path, "rb", opener=lambda name, mode: os.open(name, mode | flags)) as file:
        data = file.read(MAX_FILE_BYTES + 1) or b""
    if len(data) > MAX_FILE_BYTES:
        raise ValueError(f"{path} exceeds {MAX_FILE_BYTES:,} bytes")
    try:
        return msgspec.json.decode(data.decode("utf-8-sig"), type=ProgressRecord)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise ValueError(f"{path} is not a valid progress file: {error}") from None


@contextmanager
def update_progress(directory: Path) -> Iterator[ProgressRecord]:
    """Yield the record of `directory` under a lock, then write it atomically.

    An invalid file is renamed, not overwritten. Raise OSError, or sqlite3.Error for the lock.
    """
    path = directory / PROGRESS_FILE_NAME
    lock_path = directory / STATE_DIRECTORY_NAME / "progress.lock"
    # SQLite's file lock is portable, and is released if the process is killed.
    with closing(sqlite3.connect(lock_path, timeout=_LOCK_TIMEOUT_SECONDS)) as lock:
        lock.execute("BEGIN EXCLUSIVE")
        try:
            progress = read_progress(path)
        except ValueError:
            backups = (path.with_suffix(f".invalid-{number}") for number in itertools.count(1))
            path.rename(next(backup for backup in backups if not backup.exists()))
            progress = read_progress(path)
        yield progress
        write_atomically(path, msgspec.json.format(msgspec.json.encode(progress)) + b"\n")
