"""Argument parsing and validation of `mwkit trace`."""

import os
from pathlib import Path
from unittest.mock import Mock, patch

import pytest

from mwkit.cli import main


@pytest.fixture(autouse=True)
def run_program(tmp_path, monkeypatch):
    """Replace the function that runs the script, in a directory that has app.py."""
    monkeypatch.chdir(tmp_path)
    Path("app.py").touch()
    Path("directory.json").mkdir()
    monkeypatch.setattr("mwkit.cli.trace.run_program", mock := Mock(return_value=3))
    return mock


@pytest.mark.parametrize(
    ("line", "expected_command", "out"),
    [
        ("app.py", "app.py", None),
        ("app.py -m x", "app.py -m x", None),
        ("--out r.json -m server a -m --port 1", "-m server a -m --port 1", "r.json"),
        ("-m server --help --out r.json", "-m server --help", "r.json"),
        ("app.py a --out r.json b", "app.py a b", "r.json"),
        ("app.py --out ..", "app.py", ".."),
        ("app.py --out=r.html", "app.py", "r.html"),
        ("app.py --help -v --output x --ou -o -1", "app.py --help -v --output x --ou -o -1", None),
        ("app.py --out r.json a -- --out other -- b", "app.py a --out other -- b", "r.json"),
        ("--out r.json -- app.py --out other", "app.py --out other", "r.json"),
    ],
)
def test_options_are_separated_from_script_arguments(run_program, line, expected_command, out):
    with patch("mwkit.cli.trace.TraceSession") as create_session:
        assert main(["trace", *line.split()]) == 3
    run_program.assert_called_once_with(expected_command.split())
    create_session.assert_called_once_with(out and Path(out).resolve(), None, "raise")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("", "SCRIPT is required"),
        ("-m", "MODULE is required"),
        ("missing.py", "readable file, not missing.py"),
        ("--unknown app.py", "readable file, not --unknown"),
        ("directory.json", "readable file"),
        ("app.py --on-miss live", "requires --replay"),
        ("app.py --out", "--out: expected one argument"),
        ("app.py --out app.py", ".json or .html"),
        ("app.py --out app.py/", "File exists"),
        ("app.py --out missing/runs.json", "does not exist"),
        ("app.py --out directory.json", "is a directory"),
        ("app.py --replay a.json --out ./a.json", "must differ"),
        ("app.py --replay missing.json", "No such file"),
    ],
)
def test_invalid_arguments_are_rejected_before_the_script_runs(run_program, capfd, line, cause):
    with pytest.raises(SystemExit, match="2"):
        main(["trace", *line.split()])
    assert cause in capfd.readouterr().err
    run_program.assert_not_called()


def test_read_only_output_directory_is_rejected(run_program, monkeypatch, capfd):
    monkeypatch.setattr("os.access", lambda path, mode: mode != os.W_OK)  # Root can write anywhere.
    with pytest.raises(SystemExit, match="2"):
        main(["trace", "app.py", "--out", "runs.json"])
    assert "read-only" in capfd.readouterr().err


def test_lost_runs_give_status_1(run_program):
    run_program.return_value = 0
    with patch("mwkit.cli.trace.TraceSession") as create_session:
        create_session.return_value.report_runs.return_value = False
        assert main(["trace", "app.py"]) == 1
