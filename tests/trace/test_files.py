"""Saving and loading runs. The version_1 files were written by mwkit 0.1 and must always load."""

import json
import os
from pathlib import Path

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from langgraph.checkpoint.memory import InMemorySaver

import mwkit
from mwkit.trace import HOOKS, Ending, Note, NoteKind, codec, files, get_ending, iter_traces
from mwkit.trace.files import RunFileError
from tests.instrumentation.support import THREAD_CONFIG, build_agent, record_run
from tests.trace.support import SECRET

VERSION_1_PATH = Path(__file__).with_name("version_1.json")
NOTES_PATH = Path(__file__).with_name("version_1_notes.json")
VERSION_1 = VERSION_1_PATH.read_bytes()
VERSION_2 = files.encode_traces(files.read_traces(VERSION_1_PATH))


@pytest.fixture
def load_bytes(tmp_path):
    def write_and_load(data):
        (tmp_path / "runs.json").write_bytes(data)
        return mwkit.load(tmp_path / "runs.json")

    return write_and_load


def record_conversation(turn_count):
    agent = build_agent(
        replies=[lambda messages: f"{len(messages)} " * 300], checkpointer=InMemorySaver()
    )
    return mwkit.Runs(record_run(agent, f"Turn {n}", THREAD_CONFIG) for n in range(turn_count))


def remove_notes(node):
    if isinstance(node, dict):
        return {key: remove_notes(item) for key, item in node.items() if key != "notes"}
    return list(map(remove_notes, node)) if isinstance(node, list) else node


@pytest.mark.parametrize("path", [VERSION_1_PATH, NOTES_PATH], ids=lambda path: path.stem)
def test_version_1_loses_no_field_and_survives_a_save(path, tmp_path):
    runs = mwkit.load(path)
    derived = {"identifiers", "only_selects", "is_stateless", "edited_message", "attributes"}
    loaded = json.loads(
        msgspec.json.encode([run.trace for run in runs]),
        object_hook=lambda entries: {k: v for k, v in entries.items() if k not in derived},
    )
    assert remove_notes(loaded) == remove_notes(json.loads(path.read_bytes())["runs"])
    runs.save(tmp_path / "runs.json")
    assert mwkit.load(tmp_path / "runs.json") == runs


def test_version_1_prints_its_steps_and_findings():
    paused, resumed = runs = mwkit.load(VERSION_1_PATH)
    assert (paused.outcome, resumed.outcome) == ("paused", "answered")
    assert resumed.trace.resumes.run == paused.trace.id
    assert {step.hook for run in runs for step in run.steps} == {*HOOKS, "model", "tool"}
    assert resumed.trace.store.get_field(resumed.trace.final, "notes") == [*"abcd", "asked"]
    for expected in ("谢谢", "TimeoutError", "forecaster", "That will do.", "in-place-edit"):
        assert expected in str(runs)
    assert "paused for approval of" in str(paused)


def test_run_without_a_final_state_has_an_unrecorded_ending():
    assert get_ending(mwkit.load(NOTES_PATH)[-1].trace) is Ending.UNRECORDED


def test_version_1_notes_are_migrated_in_sub_agents_too():
    traces = [trace for run in mwkit.load(NOTES_PATH) for trace in iter_traces(run.trace)]
    assert {trace.name: trace.notes for trace in traces if trace.notes} == {
        "inner": [Note(NoteKind.DEPTH_LIMIT, "24")],
        "": [Note(NoteKind.BUILT_BEFORE_IMPORT)],
    }


@pytest.mark.parametrize(
    ("sentence", "kind", "detail"),
    [
        ("Texts over 10,000,000 characters were cut.", "text_limit", "10,000,000"),
        ("Values of over 50,000 items were cut.", "item_limit", "50,000"),
        ("Only the first 100,000 steps and events were kept.", "step_limit", "100,000"),
        (
            "Some nodes may have run unseen, as they are cached or were added to the agent's "
            "graph: a, b. What they changed shows only in the states that follow.",
            "unrecorded_nodes",
            "a, b",
        ),
        (
            "Recording stopped early, on KeyError('a. b'). The run itself went on. This LangChain "
            "may be newer than mwkit: upgrade mwkit, or report the fault.",
            "recording_failed",
            "KeyError('a. b')",
        ),
        (
            "mwkit does not fit langchain 9.0 (KeyError('a')), so this agent's steps could not be "
            "recorded. Upgrade mwkit, or install an older langchain.",
            "incompatible_langchain",
            "9.0 (KeyError('a'))",
        ),
        ("A note that a user added.", "other", "A note that a user added."),
    ],
)
def test_version_1_sentence_becomes_a_note(load_bytes, sentence, kind, detail):
    document = json.loads(VERSION_1)
    document["runs"][0]["notes"] = [sentence]
    assert load_bytes(json.dumps(document).encode())[0].trace.notes == [
        Note(NoteKind(kind), detail)
    ]


def test_key_that_version_1_missed_is_redacted_on_load(load_bytes):
    data = VERSION_1.replace(b"That will do.", f"\\u001b[32msk-{SECRET}".encode())
    assert SECRET not in repr([run.trace for run in load_bytes(data)])


@pytest.mark.parametrize("data", [VERSION_1, VERSION_2], ids=["version_1", "version_2"])
def test_reformatted_file_loads(load_bytes, data):
    indented = json.dumps(json.loads(data), indent=2, sort_keys=True).replace("\n", "\r\n")
    assert load_bytes(indented.encode("utf-8-sig") + b"\r\n") == mwkit.load(VERSION_1_PATH)


def test_conversation_size_is_linear_and_loading_shares_its_messages(tmp_path):
    runs, path = record_conversation(40), tmp_path / "runs.json"
    sizes = []
    for turn_count in (10, 20, 30, 40):
        runs[:turn_count].save(path)
        sizes.append(path.stat().st_size)
    assert sizes[3] - sizes[2] < 1.05 * (sizes[1] - sizes[0])
    loaded = mwkit.load(path)
    assert loaded == runs
    first_messages = [run.trace.store.get_messages(run.trace.final)[0] for run in loaded]
    assert len(set(map(id, first_messages))) == 1


def test_saving_one_turn_omits_the_later_turns(tmp_path):
    record_conversation(3)[1].save(tmp_path / "run.json")
    text = (tmp_path / "run.json").read_text()
    assert ["Turn 0" in text, "Turn 1" in text, "Turn 2" in text] == [True, True, False]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "cut short or is not JSON"),
        (VERSION_2[:-40], "cut short or is not JSON"),
        (b"<!doctype html>", "cut short or is not JSON"),
        (b'{"a":' + b"[" * 100_000, "cut short or is not JSON"),
        (b"\x80\x04pickled", "not UTF-8"),
        (b'{"cells": []}', "not a file of mwkit runs"),
        (b"[1, 2]", "not a file of mwkit runs"),
        (b'{"format": "mwkit-runs", "version": 3, "runs": 0}', "version 3.*Upgrade mwkit"),
        (b'{"format": "mwkit-runs", "version": 1, "runs": [{}]}', "damaged.*`id`"),
        (VERSION_1.replace(b'"state":0', b'"state":999', 1), "damaged.*snapshot 999"),
        (VERSION_2.replace(b'"stop":', b'"stop":99', 1), "damaged.*refers to entries"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_file_raises_an_error_that_names_the_path_and_cause(load_bytes, data, cause):
    with pytest.raises(RunFileError, match=f"runs.json .*{cause}"):
        load_bytes(data)


@pytest.mark.parametrize(
    ("value", "cause"),
    [({"data": "a", "base": 1}, "refers to value 1"), ({"data": [], "base": 0}, "cannot extend")],
    ids=["cycle", "other_type"],
)
def test_value_with_an_invalid_base_is_rejected(load_bytes, value, cause):
    document = json.loads(VERSION_1)
    document["runs"][0]["store"]["values"][:2] = [{"data": "text"}, value]
    with pytest.raises(RunFileError, match=cause):
        load_bytes(json.dumps(document).encode())


def test_hook_of_a_middleware_outside_the_stack_is_rejected(load_bytes):
    document = json.loads(VERSION_2)
    document["runs"][0]["stack"] = []
    with pytest.raises(RunFileError, match="is not in the stack"):
        load_bytes(json.dumps(document).encode())


def test_small_file_cannot_expand_to_a_huge_history(load_bytes):
    document = json.loads(VERSION_2)
    histories = document["stores"][0]["histories"]
    histories.append({"parts": [0]})
    for exponent in range(60):
        histories.append({"parts": [[0, 2**exponent]] * 2, "base": len(histories) - 1})
    with pytest.raises(RunFileError, match="impossible length"):
        load_bytes(json.dumps(document).encode())


@pytest.mark.parametrize(
    ("module", "limit"), [(files, "MAX_FILE_BYTES"), (codec, "MAX_REFERENCES")]
)
def test_limit_applies_to_loading_and_saving(module, limit, load_bytes, monkeypatch, tmp_path):
    runs = load_bytes(VERSION_2)
    monkeypatch.setattr(module, limit, 20)
    with pytest.raises(RunFileError, match="over"):
        load_bytes(VERSION_2)
    with pytest.raises(RunFileError, match="Save fewer"):
        runs.save(tmp_path / "other.json")


def iter_locations(node):
    for key, child in node.items() if isinstance(node, dict) else enumerate(node):
        yield node, key
        if isinstance(child, dict | list):
            yield from iter_locations(child)


@settings(max_examples=150, derandomize=True, database=None, deadline=None)
@given(st.randoms(use_true_random=True))
def test_damaged_file_is_rejected_or_printable(tmp_path_factory, random):
    document = json.loads(random.choice([VERSION_1, VERSION_2]))
    container, key = random.choice(list(iter_locations(document)))
    if random.random() < 0.3:
        del container[key]
    else:
        container[key] = random.choice([None, -1, 0, 1, 3, 10**6, "x", "model", [], {}])
    path = tmp_path_factory.getbasetemp() / "damaged.json"
    path.write_text(json.dumps(document))
    try:
        runs = mwkit.load(path)
    except RunFileError as error:
        assert "damaged.json" in str(error)
    else:
        assert str(runs)


def test_failed_save_leaves_the_existing_file_unchanged(monkeypatch, tmp_path):
    def raise_disk_full(descriptor):
        raise OSError("No space left")

    target = tmp_path / "runs.json"
    target.write_text("original")
    monkeypatch.setattr(os, "fsync", raise_disk_full)
    with pytest.raises(OSError, match="No space"):
        mwkit.load(VERSION_1_PATH).save(target)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["original"]


def test_read_only_file_is_not_replaced(tmp_path):
    target = tmp_path / "runs.json"
    target.write_text("original")
    target.chmod(0o444)
    with pytest.raises(PermissionError, match=r"read-only.*runs.json"):
        mwkit.load(VERSION_1_PATH).save(target)
    assert target.read_text() == "original"


@pytest.mark.skipif(os.name == "nt", reason="requires POSIX modes and symbolic links")
def test_save_preserves_the_file_mode_and_follows_a_symlink(tmp_path):
    target, link = tmp_path / "runs.json", tmp_path / "link.json"
    target.touch(0o600)
    link.symlink_to(target)
    mwkit.load(VERSION_1_PATH).save(link)
    assert (link.is_symlink(), target.stat().st_mode & 0o777) == (True, 0o600)
    assert len(mwkit.load(target)) == 2
