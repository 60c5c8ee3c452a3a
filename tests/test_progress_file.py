"""The progress file is updated atomically, and an invalid one is reported and preserved."""

import subprocess
import sys

import pytest

from mwkit.progress_file import (
    MAX_FILE_BYTES,
    PROGRESS_FILE_NAME,
    STATE_DIRECTORY_NAME,
    ExerciseRecord,
    read_progress,
    update_progress,
)

WRITER_SCRIPT = """
import pathlib, sys
from mwkit.progress_file import ExerciseRecord, update_progress

for _ in range(25):
    with update_progress(pathlib.Path()) as progress:
        progress.exercises.setdefault("shared", ExerciseRecord()).attempt_count += 1
assert not [name for name in sys.modules if name.startswith(("langchain", "mwkit.exercises"))]
"""


@pytest.fixture
def directory(tmp_path):
    (tmp_path / STATE_DIRECTORY_NAME).mkdir()
    return tmp_path


def test_concurrent_processes_lose_no_update(directory):
    command = [sys.executable, "-c", WRITER_SCRIPT]
    processes = [subprocess.Popen(command, cwd=directory) for _ in range(3)]

    assert [process.wait() for process in processes] == [0, 0, 0]
    assert read_progress(directory / PROGRESS_FILE_NAME).exercises["shared"].attempt_count == 75


@pytest.mark.parametrize(
    "content",
    [
        b"",
        b"{}",
        b'{"format": "\xff"}',
        b'{"format": "mwkit-progress", "version": 2}',
        b'{"format": "mwkit-progress", "version": 1, "exercises": {"a": {"passed": "yes"}}}',
        b'{"format": "mwkit-progress", "version": 1}' + b" " * MAX_FILE_BYTES,
    ],
    ids=["empty", "foreign", "encoding", "version", "type", "size"],
)
def test_invalid_file_is_named_by_the_reader_and_preserved_by_the_writer(directory, content):
    path = directory / PROGRESS_FILE_NAME
    path.write_bytes(content)
    path.with_suffix(".invalid-1").touch()
    with pytest.raises(ValueError, match=PROGRESS_FILE_NAME):
        read_progress(path)

    with update_progress(directory) as progress:
        progress.exercises["a"] = ExerciseRecord(passed=True)

    assert read_progress(path).exercises["a"].passed
    assert path.with_suffix(".invalid-2").read_bytes() == content
