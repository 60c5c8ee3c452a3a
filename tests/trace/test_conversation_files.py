"""Appending runs to conversation files, and loading those files."""

import gc
import weakref

import pytest
from langgraph.checkpoint.memory import InMemorySaver

import mwkit
from mwkit.run import get_raw_trace
from mwkit.trace import conversation_files, files
from mwkit.trace.conversation_files import TraceAppender
from mwkit.trace.files import RunFileError
from tests.instrumentation.support import build_agent, call, record_run
from tests.trace.support import SECRET


@pytest.fixture
def append_turn(tmp_path):
    """Return a function that records one turn, appends it, and returns the run and its path."""
    appender, checkpointer = TraceAppender(tmp_path), InMemorySaver()

    def record_and_append(question="hi", thread_id="1", replies=("done",)):
        agent = build_agent(replies=replies, checkpointer=checkpointer)
        run = record_run(agent, question, {"configurable": {"thread_id": thread_id}})
        return run, appender.append(get_raw_trace(run))

    return record_and_append


def test_each_conversation_gets_one_file_that_holds_each_message_once(append_turn, tmp_path):
    runs, paths = zip(*(append_turn(f"question {n}", "ab"[n % 2]) for n in range(6)), strict=True)
    assert len(set(paths)) == 2
    assert mwkit.load(paths[0]) == list(runs[::2])
    assert mwkit.load(tmp_path) == list(runs)
    assert ["question 0" in line for line in paths[0].read_text().splitlines()] == [
        True,
        False,
        False,
    ]


def test_run_without_a_checkpointer_gets_its_own_file(tmp_path):
    trace, appender = get_raw_trace(record_run(build_agent())), TraceAppender(tmp_path / "new")
    assert appender.append(trace) != appender.append(trace)


def test_directory_load_includes_json_files_and_ignores_others(append_turn, tmp_path):
    saved = record_run(build_agent())
    saved.save(tmp_path / "z.json")
    saved.save(tmp_path / "z.html")
    appended, _ = append_turn()
    assert mwkit.load(tmp_path) == [saved, appended]


def test_torn_last_line_loses_no_finished_run(append_turn):
    first, path = append_turn()
    first_size = path.stat().st_size
    append_turn("谢谢")
    data = path.read_bytes()
    for size in (first_size + 1, data.index("谢".encode()) + 1, len(data) - 2):
        path.write_bytes(data[:size])
        with pytest.warns(UserWarning, match="line 2 is incomplete"):
            assert mwkit.load(path) == [first]


def test_damaged_line_raises_an_error_with_its_number(append_turn):
    _, path = append_turn()
    path.write_bytes(path.read_bytes()[:-20] + b"\n")
    with pytest.raises(RunFileError, match="line 1 is cut short"):
        mwkit.load(path)


def test_secret_revealed_later_is_removed_from_earlier_lines(append_turn):
    first, path = append_turn(f"Remember {SECRET}")
    assert SECRET in path.read_text()
    second, _ = append_turn(replies=[call("login", password=SECRET), "done"])
    third, _ = append_turn()
    assert SECRET not in path.read_text()
    assert mwkit.load(path) == [first, second, third]


@pytest.mark.parametrize("cause", ["file_full", "file_removed", "conversation_evicted"])
def test_conversation_continues_in_a_self_contained_file(cause, append_turn, monkeypatch):
    _, first_path = append_turn()
    if cause == "file_full":
        monkeypatch.setattr(files, "MAX_FILE_BYTES", first_path.stat().st_size + 500)
    elif cause == "file_removed":
        first_path.unlink()
    else:
        monkeypatch.setattr(conversation_files, "MAX_OPEN_CONVERSATIONS", 1)
        append_turn(thread_id="2")
    second, second_path = append_turn()
    assert second_path != first_path
    assert mwkit.load(second_path) == [second]


def test_run_over_the_file_limit_raises_and_writes_nothing(append_turn, monkeypatch, tmp_path):
    monkeypatch.setattr(files, "MAX_FILE_BYTES", 100)
    with pytest.raises(RunFileError, match="over the limit"):
        append_turn()
    assert not list(tmp_path.iterdir())


def test_appended_messages_are_not_retained(append_turn):
    run, _ = append_turn("a question that no other test asks")
    message = weakref.ref(run.trace.store.get_messages(run.trace.final)[0])
    del run
    gc.collect()
    assert message() is None
