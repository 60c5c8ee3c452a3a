"""`mwkit show` and `mwkit diff`."""

import os
import subprocess
import sys

import pytest

import mwkit
from mwkit.cli import main
from tests.instrumentation.support import build_agent, record_run, run_python
from tests.support.samples import record_edit_retry_jump

COMMAND = ["-c", "import sys, mwkit.cli; sys.exit(mwkit.cli.main())"]


@pytest.fixture
def save_runs(tmp_path):
    def save_replies(name, *replies):
        runs = mwkit.Runs(record_run(build_agent(replies=[reply])) for reply in replies)
        runs.save(tmp_path / name)
        return str(tmp_path / name)

    return save_replies


def test_show_prints_each_run_of_a_directory(save_runs, tmp_path, capfd):
    save_runs("b.json", "first \x1b[2J")
    save_runs("a.json", "second")
    assert main(["show", str(tmp_path)]) == 0
    output = capfd.readouterr().out
    assert output == f"{mwkit.load(tmp_path)}\n"
    assert output.index("first") < output.index("second")
    assert "\x1b" not in output


@pytest.mark.parametrize(
    ("options", "get_expected"),
    [
        (["--changes-only"], lambda run: run.format(changes_only=True)),
        (["--blame", "ada@example.com"], lambda run: str(run.blame("ada@example.com"))),
        (
            ["--changes-only", "--profile"],
            lambda run: f"{run.format(changes_only=True)}\n\n{run.profile()}",
        ),
        (["--profile"], lambda run: str(run.profile())),
    ],
)
def test_show_options_replace_the_whole_timeline(options, get_expected, tmp_path, capfd):
    run = record_edit_retry_jump()
    run.save(tmp_path / "run.json")
    assert main(["show", str(tmp_path / "run.json"), *options]) == 0
    output = capfd.readouterr().out
    assert output.endswith(f"{get_expected(run)}\n")
    assert "before_model Logging" not in output


def test_show_rejects_an_empty_blame_text(save_runs, capfd):
    with pytest.raises(SystemExit, match="2"):
        main(["show", save_runs("a.json", "one"), "--blame", ""])
    assert "TEXT must not be empty" in capfd.readouterr().err


@pytest.mark.parametrize(
    ("replies", "status", "expected"),
    [
        (["one", "two"], 0, "Run 2: The two runs have the same steps"),
        (["other", "two"], 1, "Run 1: The runs first differ"),
        (["one"], 1, "2 in A, 1 in B"),
    ],
)
def test_diff_status_tells_whether_the_runs_differ(save_runs, capfd, replies, status, expected):
    assert (
        main(["diff", save_runs("a.json", "one", "two"), save_runs("b.json", *replies)]) == status
    )
    assert expected in capfd.readouterr().out


@pytest.mark.parametrize(
    ("name", "cause"),
    [("missing.json", "No such file"), ("other.json", "not a file of mwkit"), ("empty", "no runs")],
)
def test_invalid_input_has_status_2(save_runs, tmp_path, capfd, name, cause):
    (tmp_path / "other.json").write_text("{}")
    (tmp_path / "empty").mkdir()
    with pytest.raises(SystemExit, match="2"):
        main(["diff", save_runs("a.json", "one"), str(tmp_path / name)])
    assert cause in capfd.readouterr().err


def test_commands_print_ascii_and_import_neither_langchain_nor_jupyter(save_runs):
    code = """
import sys, mwkit.cli
mwkit.cli.main(["show", sys.argv[1]])
mwkit.cli.main(["diff", *sys.argv[1:]])
print([name for name in sys.modules if name.startswith(("lang", "jupyter", "IPython", "ipy"))])
"""
    paths = save_runs("a.json", "晴"), save_runs("b.json", "rain")
    output = run_python("-c", code, *paths, PYTHONIOENCODING="ascii").stdout
    assert r"\u6674" in output
    assert "\n~ " in output
    assert output.endswith("\n[]\n")


def test_closed_pipe_changes_neither_status_nor_stderr(save_runs):
    read_end, write_end = os.pipe()
    os.close(read_end)
    command = [sys.executable, *COMMAND, "diff", *[save_runs("a.json", "one")] * 2]
    result = subprocess.run(command, stdout=write_end, stderr=subprocess.PIPE, timeout=120)
    os.close(write_end)
    assert (result.returncode, result.stderr) == (0, b"")
