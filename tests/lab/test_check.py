"""`mwkit check`, run on small generated lessons."""

import html
import json
import os
import re
from unittest.mock import patch

import nbformat
import pytest
from nbformat import v4

from mwkit.cli import main
from mwkit.lab import check

AGENT_SOURCE = """\
import mwkit
from langchain.agents import create_agent
agent = create_agent(mwkit.chat_model())
for question in ["Hello", "</script><b>Hi"]:
    agent.invoke({"messages": question})
print("<i>", end="")
"""


@pytest.fixture
def write_lesson(tmp_path, monkeypatch):
    course = tmp_path / "course"
    course.mkdir()
    monkeypatch.setattr(check, "SOURCE_DIRECTORY", course)
    monkeypatch.setattr(check, "compile_in_background", lambda: None)
    monkeypatch.chdir(tmp_path)

    def write(name, source, stored_output=""):
        markdown = v4.new_markdown_cell("# Title\n## Retrying\nPay \\\\$5. [Next](02_b.ipynb)")
        code = v4.new_code_cell(source, outputs=[v4.new_output("stream", text=stored_output)])
        nbformat.write(v4.new_notebook(cells=[markdown, code]), course / f"{name}.ipynb")

    with patch.dict(os.environ):
        yield write


def test_check_uses_offline_model_and_exports_runs(write_lesson, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("MWKIT_MODEL", "no-such:provider")
    write_lesson("01_a", AGENT_SOURCE + "open('output.txt', 'w').close()", stored_output="<i>")
    original = (tmp_path / "course/01_a.ipynb").read_bytes()

    assert main(["check", "--export", "my pages"]) == 0

    assert capsys.readouterr().out.endswith("Ready.\n")
    written = {path.relative_to(tmp_path).as_posix() for path in tmp_path.glob("*/*")}
    assert written == {"course/01_a.ipynb", "my pages/01_a.html"}
    assert (tmp_path / "course/01_a.ipynb").read_bytes() == original
    page = (tmp_path / "my pages/01_a.html").read_text(encoding="utf-8")
    assert 'Pay $5. <a href="02_b.html">' in page
    assert "<pre>&lt;i&gt;</pre>" in page
    assert "<b>Hi" not in page
    [frame] = re.findall(r'srcdoc="([^"]*)"', page)
    [runs] = re.findall(r'id="runs">(.*?)</script>', html.unescape(frame))
    assert len(json.loads(runs)) == 2


@pytest.mark.parametrize(
    ("source", "expected_message"),
    [
        ("print(3)", "under \"Retrying\" shows '3', expected '4'"),
        ("import os; os._exit(1)", "its kernel failed: Kernel died"),
    ],
    ids=["output mismatch", "kernel crash"],
)
def test_failure_reports_lesson_and_cause(write_lesson, capsys, source, expected_message):
    write_lesson("01_a", source, stored_output="4\n")
    assert main(["check"]) == 1
    report = capsys.readouterr().out
    assert report.startswith("FAILED  01_a: ")
    assert expected_message in report


ERROR_OUTPUT = v4.new_output("error", ename="KeyError", evalue="'a'", traceback=[])
OTHER_OUTPUT = v4.new_output("stream", text="other\n")


@pytest.mark.parametrize(
    ("tags", "has_bash", "output", "expected"),
    [
        ([], True, ERROR_OUTPUT, "raised KeyError: 'a'"),
        ([], False, OTHER_OUTPUT, "shows 'other', expected 'stored'"),
        (["requires-bash"], True, OTHER_OUTPUT, "shows 'other', expected 'stored'"),
        (["requires-bash"], False, ERROR_OUTPUT, "raised KeyError: 'a'"),
        (["requires-bash"], False, OTHER_OUTPUT, None),
    ],
)
def test_error_always_fails_and_output_that_requires_bash_is_compared_only_with_bash(
    tmp_path, monkeypatch, tags, has_bash, output, expected
):
    monkeypatch.setattr(check, "BASH_PATH", tmp_path if has_bash else tmp_path / "missing")
    original, executed = (
        v4.new_notebook(cells=[v4.new_code_cell(outputs=[value], metadata={"tags": tags})])
        for value in (v4.new_output("stream", text="stored\n"), output)
    )

    mismatch = check.describe_first_mismatch(original, executed)

    assert mismatch == (expected and f'a cell under "" {expected}')


def test_warning_is_not_a_mismatch():
    original = v4.new_notebook(cells=[v4.new_code_cell(execution_count=1)])
    warning = v4.new_output("stream", name="stderr", text="Warning")
    executed = v4.new_notebook(cells=[v4.new_code_cell(outputs=[warning])])
    assert check.describe_first_mismatch(original, executed) is None


def test_lesson_name_is_not_a_pattern():
    with pytest.raises(ValueError, match="no lesson has the number or name"):
        check.select_lessons([".*"])


def test_missing_widget_extension_fails_check(write_lesson, monkeypatch, capsys):
    monkeypatch.setattr(check, "jupyter_path", lambda _: [])
    nbformat.write(v4.new_notebook(), check.SOURCE_DIRECTORY / "01_a.ipynb")
    assert main(["check"]) == 1
    assert "Reinstall anywidget" in capsys.readouterr().out


EXERCISE_MODULE = '''\
import mwkit
from pathlib import Path
exercise = mwkit.Exercise(
    "limit-calls",
    task="Make no model call.",
    starter="""
        from langchain.agents.middleware import ModelCallLimitMiddleware
        ModelCallLimitMiddleware(run_limit=5)
    """,
    hints=[],
    solution={"5": Path("data/limit.txt").read_text()},
)
@exercise.scenario("The limit holds")
def check_limit(harness):
    harness.expect("tool runs", harness.ask("Where is order A200?").tool_runs, [])
'''


@pytest.mark.parametrize(
    ("limit", "expected_line"),
    [
        ("0", "ok      week 1: verified limit-calls\n"),
        ("4", "FAILED  week 1: AssertionError: The solution of 'limit-calls' fails"),
    ],
)
def test_custom_lesson_runs_with_its_files_and_verifies_exercises(
    write_lesson, tmp_path, capsys, limit, expected_line
):
    (tmp_path / "custom/data").mkdir(parents=True)
    (tmp_path / "custom/data/limit.txt").write_text(limit)
    (tmp_path / "custom/my_exercises.py").write_text(EXERCISE_MODULE)
    cells = [
        v4.new_code_cell("import my_exercises; print('no stored output')"),
        v4.new_code_cell("1 / 0", metadata={"tags": ["raises-exception"]}),
    ]
    nbformat.write(v4.new_notebook(cells=cells), tmp_path / "custom/week 1.ipynb")
    initial_paths = set(tmp_path.rglob("*"))

    status = main(["check", "--lessons", "custom", "week 1"])

    assert capsys.readouterr().out.startswith(expected_line)
    assert status == int(expected_line.startswith("FAILED"))
    assert set(tmp_path.rglob("*")) == initial_paths


def test_error_in_cell_without_stored_output_fails_check(write_lesson, tmp_path, capsys):
    notebook = v4.new_notebook(cells=[v4.new_code_cell("1 / 0")])
    nbformat.write(notebook, tmp_path / "course/01_a.ipynb")
    (tmp_path / "course/02_b.ipynb").write_text("[]")
    assert main(["check"]) == 1
    first_line, second_line, _ = capsys.readouterr().out.splitlines()
    assert "raised ZeroDivisionError" in first_line
    assert second_line.startswith("FAILED  02_b: it is not a valid notebook")


@pytest.mark.parametrize(
    ("numbers", "expected"),
    [("1", "01"), ("10 01 1", "01 10"), ("7", "07a 07b 07c"), ("7b", "07b")],
)
def test_lessons_are_selected_by_number(numbers, expected):
    selected = check.select_lessons(numbers.split())
    assert [path.name.partition("_")[0] for path in selected] == expected.split()
