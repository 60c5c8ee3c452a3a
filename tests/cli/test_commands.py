"""The `mwkit` entry point, and argument parsing of `mwkit lab` and `mwkit check`."""

import os
import re
import subprocess
import sys
from pathlib import Path
from unittest.mock import patch

import pytest

from mwkit.cli import COMMANDS, main

ENTRY_POINT = "from mwkit.cli import main; main()"


@pytest.fixture(autouse=True)
def change_to_empty_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def launch_mock():
    with (
        patch("mwkit.lab.server.LabApp.launch_instance") as mock,
        patch("mwkit.lab.precompile.compile_in_background"),
        patch.dict(os.environ),
    ):
        yield mock


def test_help_imports_neither_jupyter_nor_langchain():
    code = """
import contextlib, sys, mwkit.cli
for command in ["", *mwkit.cli.COMMANDS]:
    with contextlib.suppress(SystemExit):
        mwkit.cli.main([*command.split(), "--help"])
print([name for name in sys.modules if name.startswith(("jupyter", "langchain", "IPython"))])
"""
    output = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert re.findall(r"usage: mwkit (\w*)", output) == ["", *COMMANDS]
    assert "never overwritten" in " ".join(output.split())
    assert output.endswith("\n[]\n")


@pytest.mark.parametrize(
    ("command_line", "expected_directory", "expected_options"),
    [
        ("", "mwkit-lessons", ""),
        ("--port 9000", "mwkit-lessons", "--port 9000"),
        ("custom --port 9000", "custom", "--port 9000"),
        ("--no-browser custom", "custom", "--no-browser"),
        ("9000 --port 9000", "9000", "--port 9000"),
        ("workspace", "workspace", ""),  # Also the name of a JupyterLab subcommand
        ("--notebook-dir custom", "custom", "--notebook-dir custom"),
    ],
)
def test_lab_separates_directory_from_jupyter_options(
    launch_mock, command_line, expected_directory, expected_options
):
    assert main(["lab", *command_line.split()]) == 0
    assert Path(expected_directory, ".mwkit").is_dir()
    [arguments] = launch_mock.call_args.args
    forwarded = [option for option in arguments if not option.startswith(("--Server", "--LabApp"))]
    assert forwarded == expected_options.split()


def test_lab_option_overrides_default(launch_mock):
    main(["lab", "--LabApp.default_url=/lab"])
    [arguments] = launch_mock.call_args.args
    assert [option for option in arguments if "_url" in option] == ["--LabApp.default_url=/lab"]


def test_lab_adds_custom_lessons_and_opens_the_first(launch_mock):
    Path("custom").mkdir()
    for name in ["week #1.ipynb", "week #2.ipynb"]:
        Path("custom", name).write_text('{"cells": []}')
    main(["lab", "--lessons", "custom"])
    assert Path("mwkit-lessons/01_lifecycle.ipynb").exists()
    assert "--LabApp.default_url=/lab/tree/week%20%231.ipynb" in launch_mock.call_args.args[0]


def test_copy_only_does_not_start_server(launch_mock, capsys):
    assert main(["lab", "my lessons", "--copy-only"]) == 0
    assert str(Path("my lessons").resolve()) in capsys.readouterr().out
    launch_mock.assert_not_called()


def test_characters_missing_from_output_encoding_are_escaped():
    command = [sys.executable, "-c", ENTRY_POINT, "lab", "课程", "--copy-only"]
    output = subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert output.strip().endswith(rb"\u8bfe\u7a0b")


@pytest.mark.parametrize(
    ("command_line", "expected_message"),
    [
        ("", "required: COMMAND"),
        ("check 99", "no lesson has the number or name '99'"),
        ("check --export file.txt", "file.txt"),
        ("lab --copy-only --port 9000", "takes no --port"),
        ("check --lessons .", "contains no notebook"),
        ("lab --lessons missing", "missing is not a directory"),
        ("lab --lessons .", "holds the original lessons"),
        ("lab one two", "expected one directory"),
        ("lab file.txt", "file.txt is a file"),
        ("lab file.txt/child", "file.txt"),
        ("lab --port", "port: expected one argument"),
        ("lab --lessons ~no-such-user", "home directory"),
    ],
)
def test_invalid_arguments_report_the_cause(launch_mock, capfd, command_line, expected_message):
    Path("file.txt").touch()
    with pytest.raises(SystemExit, match="2"):
        main(command_line.split())
    assert expected_message in capfd.readouterr().err
