import subprocess
import sys

import pytest

TEST_MODULE = """
from pathlib import Path

import pytest
from langchain.agents import create_agent
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel


def generate_replies():
    while True:
        with Path("real_calls.txt").open("a") as file:
            file.write("x")
        yield "Hello."


agent = create_agent(GenericFakeChatModel(messages=generate_replies()))


@pytest.mark.mwkit_replay
@pytest.mark.parametrize("name", ["a/b", "a?b"])
def test_greeting(name):
    question = Path("question.txt").read_text() + name
    assert agent.invoke({"messages": question})["messages"][-1].text == "Hello."
"""
OPTIONS = ["-p", "pytest_mwkit", "--disable-plugin-autoload", "--import-mode=importlib"]


@pytest.fixture
def run_pytest(tmp_path, monkeypatch, capsys):
    """Return a function that runs `TEST_MODULE` in this process, and returns the output."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTEST_ADDOPTS", raising=False)
    (tmp_path / "test_agent.py").write_text(TEST_MODULE)
    (tmp_path / "question.txt").write_text("Hi ")

    def run_in_process(*arguments):
        pytest.main(
            [*OPTIONS, "-p", "no:unraisableexception", *arguments]
        )  # It runs the collector.
        del sys.modules["test_agent"]
        return capsys.readouterr().out

    return run_in_process


def run_in_subprocess(*arguments):
    command = [sys.executable, "-m", "pytest", *OPTIONS, *arguments]
    return subprocess.run(command, capture_output=True, text=True).stdout


def test_missing_recording_fails_with_the_command_that_creates_it(run_pytest, tmp_path):
    output = run_pytest()
    assert "2 failed" in output
    assert "pytest --mwkit-record 'test_agent.py::test_greeting[a/b]'" in output
    assert not (tmp_path / "real_calls.txt").exists()


def test_marked_test_is_recorded_once_and_then_replayed(run_pytest, tmp_path):
    # In a new process, the plugin must import mwkit before the module builds its agent.
    assert "2 passed" in run_in_subprocess("--mwkit-record")
    assert len(list(tmp_path.glob("recordings/test_agent/*.json"))) == 2
    assert "2 passed" in run_pytest()

    (tmp_path / "question.txt").write_text("Bye ")
    output = run_pytest()
    assert "2 failed" in output
    assert "ReplayMissError" in output
    assert (tmp_path / "real_calls.txt").read_text() == "xx"


def test_recording_replaces_neither_a_given_file_nor_that_of_a_failed_test(run_pytest, tmp_path):
    run_pytest("--mwkit-record")
    recordings = {path: path.read_bytes() for path in tmp_path.glob("recordings/*/*.json")}
    (tmp_path / "test_agent.py").write_text(TEST_MODULE.replace('== "Hello."', '== "Bye."'))
    assert "2 failed" in run_pytest("--mwkit-record")

    marker = f"mwkit_replay({str(min(recordings))!r})"
    (tmp_path / "test_agent.py").write_text(TEST_MODULE.replace("mwkit_replay", marker))
    assert "1 failed, 1 passed" in run_pytest("--mwkit-record")
    assert {path: path.read_bytes() for path in recordings} == recordings


def test_suite_without_the_marker_does_not_import_mwkit(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    source = "import sys\ndef test_modules():\n    assert 'mwkit' not in sys.modules\n"
    (tmp_path / "test_plain.py").write_text(source)
    assert "1 passed" in run_in_subprocess()
