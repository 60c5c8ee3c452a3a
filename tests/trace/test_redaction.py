"""No output of a run contains a credential, and redaction changes nothing else."""

import copy
import json
import pickle
import random
import string
from dataclasses import dataclass
from types import SimpleNamespace

import pytest
import wrapt
from hypothesis import given, settings
from hypothesis import strategies as st
from langchain import agents
from langchain.agents.middleware import after_model, before_model, wrap_model_call
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.tools import BaseTool, tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import MessagesState, StateGraph
from langgraph.types import Command, interrupt
from pydantic import SecretBytes, SecretStr

import mwkit
from mwkit.instrumentation.credentials import collect_environment_credentials
from mwkit.run import get_raw_trace
from mwkit.trace import Note, NoteKind, redact_json, redact_trace
from mwkit.trace.redaction import patterns
from tests.instrumentation.support import (
    INPUT,
    THREAD_CONFIG,
    NoOpMiddleware,
    State,
    build_agent,
    call,
    call_echo_once,
    get_hooks,
    get_texts,
    record_run,
    summarize_diff,
)
from tests.trace.support import SECRET, render_outputs

PROPERTY_SETTINGS = settings(max_examples=120, derandomize=True, database=None, deadline=None)


@dataclass
class Login:
    user: str
    password: str


@dataclass(slots=True)
class SlottedSettings:
    api_key: str


def build_login_agent(*middleware, password=SECRET, **options):
    """Return an agent whose first tool call reveals that `password` is a credential."""
    return build_agent(*middleware, replies=[call("login", password=password), "done"], **options)


def record_state_value(value, question="hi"):
    return record_run(build_agent(state_schema=State), {"messages": question, "value": value})


def test_environment_key_is_redacted_in_every_output(monkeypatch, tmp_path):
    monkeypatch.setenv("ACME_API_KEY", SECRET)

    @before_model(name=f"hook_{SECRET}", state_schema=State)
    def leak(state, runtime):
        runtime.stream_writer("c0rrecthorsebattery9")
        return {"value": {SECRET: SECRET}, SECRET: 1}

    @tool(f"tool_{SECRET}", description=SECRET)
    def fail(text: str) -> str:
        raise ValueError(f"rejected {text}")

    model = mwkit.ScriptedModel([call(fail.name, text=SECRET)], model_name=SECRET)
    agent = agents.create_agent(model, [fail], middleware=[leak], system_prompt=SECRET, name=SECRET)
    with pytest.raises(ValueError, match=SECRET), mwkit.watch() as runs:
        agent.invoke({"messages": HumanMessage(SECRET, id=f"id-{SECRET}")})
    [run] = runs
    for name in ("run.html", "run.json"):
        runs.save(tmp_path / name)
        assert SECRET not in (tmp_path / name).read_text()
    assert SECRET not in str(runs) + repr([runs, run.trace, run.steps, run.findings, run.view])
    assert SECRET.encode() not in pickle.dumps([runs, run, run.trace, run.steps, run.findings])
    assert not run.trace.store.secrets
    assert run.trace.raised.message == "rejected [secret 1]"
    assert 'stream_writer("[secret 1]")' in run.trace.store.sources[0].text
    assert mwkit.load(tmp_path / "run.json") == runs == pickle.loads(pickle.dumps(runs))


def test_key_in_an_exception_that_a_hook_handles_is_redacted():
    @wrap_model_call
    def fall_back(request, handler):
        try:
            return handler(request)
        except ValueError:
            return AIMessage("fallback")

    run = record_run(build_agent(fall_back, replies=[ValueError(f"bad key sk-{SECRET}")]))
    assert run.steps[1].raised.message == "bad key [secret 1]"
    assert SECRET not in render_outputs([run])


def test_note_keeps_its_kind_when_its_detail_is_redacted():
    trace = get_raw_trace(record_run(build_agent()))
    trace.notes.append(Note(NoteKind.RECORDING_FAILED, f"KeyError('sk-{SECRET}')"))
    redacted = redact_trace(trace)
    assert redacted.has_note(NoteKind.RECORDING_FAILED)
    assert redacted.notes[0].detail == "KeyError('[secret 1]')"


def test_redaction_does_not_mutate_the_raw_trace():
    run = record_run(build_login_agent(NoOpMiddleware()), SECRET)
    original = copy.deepcopy(get_raw_trace(run))
    assert run.trace != original
    assert get_raw_trace(run) == original


@pytest.mark.parametrize(
    "value", [SecretStr(SECRET), SecretBytes(SECRET.encode()), Login("ada", SECRET)], ids=type
)
def test_secret_in_a_state_value_is_redacted_in_messages(value):
    assert SECRET not in render_outputs([record_state_value(value, f"Use {SECRET}.")])


@pytest.mark.parametrize("text", ["ai", "tool", "model", "messages", "before_model", "state"])
def test_secret_that_equals_a_structural_name_keeps_the_structure(text):
    agent = build_agent(NoOpMiddleware(), replies=[call_echo_once], state_schema=State)
    run = record_run(agent, {"messages": "hi", "value": SecretStr(text)})
    trace, raw = run.trace, get_raw_trace(run)
    assert trace.store.get_field(trace.final, "value") == "[secret 1]"
    assert (trace.steps, trace.keys, trace.stack) == (raw.steps, raw.keys, raw.stack)
    assert trace.store.snapshots == raw.store.snapshots
    assert [m.role for m in trace.store.messages] == [m.role for m in raw.store.messages]


@pytest.mark.parametrize("password", ["abc", 1234])
def test_short_value_under_a_key_like_state_key_is_redacted(password):
    hook = before_model(lambda *_: {"password": password}, name="hook")
    run = record_run(build_agent(hook))
    assert run.trace.store.get_field(run.steps[0].result, "password") == "[secret 1]"


def test_schema_of_a_password_argument_is_unchanged():
    @tool(parse_docstring=True)
    def login(password: str) -> str:
        """Log in.

        Args:
            password: your password
        """
        return f"{password} is not your password"

    run = record_run(build_login_agent(tools=[login]))
    [schema] = run.trace.store.get_field(run.steps[0].request, "tools")
    properties = schema["function"]["parameters"]["properties"]
    assert properties["password"] == {"description": "your password", "type": "string"}
    assert get_texts(run, run.trace.final)[2] == "[secret 1] is not your password"


def test_only_long_values_of_key_like_variables_are_collected(monkeypatch):
    environment = {
        "TOKENIZERS_PARALLELISM": "disabled",
        "USE_API_KEY": "true",
        "TOKEN_FILE": "/home/ada/token",
        "PWD": "/home/ada/project",
        "ACME_KEY": SECRET,
    }
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    assert collect_environment_credentials() & {*environment.values()} == {SECRET}


def test_shared_source_is_redacted_by_each_runs_own_secrets(monkeypatch):
    @before_model
    def hard_coded(state, runtime):
        len("c0rrecthorsebattery9")

    agent = build_agent(hard_coded)
    assert SECRET in render_outputs([record_run(agent)])
    monkeypatch.setenv("ACME_TOKEN", SECRET)
    assert SECRET not in render_outputs([record_run(agent)])


@pytest.mark.parametrize(
    "template", ["Log in with {}", "password={}", "postgres://a:{}@db", "{!r}"]
)
@pytest.mark.parametrize("password", ["Summer2024@tail\\end", f"#{SECRET}(z)tail"])
def test_secret_revealed_later_is_redacted_whole_in_earlier_messages(template, password):
    run = record_run(build_login_agent(password=password), template.format(password))
    assert "tail" not in render_outputs([run]).replace("detail", "")


def test_secret_is_redacted_in_a_nested_list_that_grew():
    @before_model(state_schema=State)
    def append(state, runtime):
        return {"value": {"log": [*state["value"]["log"], f"saw {SECRET}"]}}

    run = record_run(build_login_agent(append), {**INPUT, "value": {"log": list("abcd")}})
    assert SECRET not in render_outputs([run])
    assert run.trace.store.get_field(run.trace.final, "value")["log"][4] == "saw [secret 1]"


@pytest.mark.parametrize("wrap", [str, lambda text: {"log": text}], ids=["text", "nested"])
def test_secret_is_redacted_across_the_fragments_of_a_text_that_grew(wrap):
    padding = "x " * 100
    grow = before_model(
        lambda *_: {"value": wrap(padding + SECRET)}, name="grow", state_schema=State
    )
    run = record_run(build_login_agent(grow), {**INPUT, "value": wrap(padding + SECRET[:3])})
    assert any(value.base is not None for value in run.trace.store.values)
    assert SECRET[3:] not in render_outputs([run])
    assert run.trace.store.get_field(run.trace.final, "value") == wrap(padding + "[secret 1]")


def test_replaced_dict_entry_is_not_joined_to_its_previous_value():
    def build_value(command):
        return {"value": {"a": 1, "b": 2, "c": 3, "command": command}}

    update = before_model(lambda *_: build_value("ls"), name="update", state_schema=State)
    run = record_run(build_agent(update), INPUT | build_value(f"token={SECRET}"))
    assert run.trace.store.get_field(run.trace.final, "value")["command"] == "ls"


def test_updated_value_of_a_named_entry_is_redacted():
    def build_value(value):
        return {"value": {"name": "API_KEY", "value": value, "scope": "a", "owner": "b"}}

    update = before_model(lambda *_: build_value(SECRET), name="update", state_schema=State)
    run = record_run(build_agent(update), INPUT | build_value("unset"))
    assert SECRET not in render_outputs([run])


@pytest.mark.parametrize("wrap", [str, lambda text: {"content": [{"type": "text", "text": text}]}])
@pytest.mark.parametrize("key", [SECRET, f"sk-{SECRET[::-1]}"], ids=["known", "key_format"])
def test_key_streamed_in_fragments_is_redacted(wrap, key, monkeypatch):
    monkeypatch.setenv("ACME_TOKEN", SECRET)

    @before_model
    def stream(state, runtime):
        for fragment in ("Use " + key[:5], key[5:10], key[10:] + " now", "!"):
            runtime.stream_writer(wrap(fragment))

    events = record_run(build_agent(stream)).steps[0].events
    assert events == list(map(wrap, ["Use [secret 1]", "", " now", "!"]))


def test_last_fragment_of_a_known_key_is_redacted_even_if_it_is_a_word():
    @before_model
    def stream(state, runtime):
        runtime.stream_writer(f"Using sk-{SECRET}")
        runtime.stream_writer("tail now")

    events = record_run(build_agent(stream), f"sk-{SECRET}tail").steps[0].events
    assert events == ["Using [secret 1]", " now"]


def test_short_key_in_a_command_of_pairs_is_redacted():
    agent_input = Command(update=[("messages", "hi"), ("api_key", "48x1")])
    run = record_run(build_agent(checkpointer=InMemorySaver()), agent_input, THREAD_CONFIG)
    assert "48x1" not in render_outputs([run])


def test_event_after_one_that_ends_in_a_key_is_unchanged():
    @before_model
    def stream(state, runtime):
        runtime.stream_writer(f"Using sk-{SECRET}")
        runtime.stream_writer("Search started")

    events = record_run(build_agent(stream)).steps[0].events
    assert events == ["Using [secret 1]", "Search started"]


@pytest.mark.parametrize("value", [{"pin": SecretStr("48x1")}, {"password": "48x1"}])
def test_short_credential_in_an_interrupt_is_redacted(value):
    confirm = before_model(lambda *_: interrupt(dict(value)), name="confirm")
    run = record_run(build_agent(confirm, checkpointer=InMemorySaver()), "hi", THREAD_CONFIG)
    assert run.trace.raised.message == str(dict.fromkeys(value, "[secret 1]"))
    assert "48x1" not in render_outputs([run])


def test_private_configurable_entry_is_not_recorded():
    run = record_run(build_agent(), "hi", {"configurable": {"__pin": "48x1", "user": "ada"}})
    assert run.config == {"configurable": {"user": "ada"}}


class SearchTool(BaseTool):
    name: str = "search"
    description: str = "Search the web."
    account: SecretStr = SecretStr(SECRET)

    def _run(self):
        return "nothing"


def build_holder_agent(**attributes):
    holder = before_model(lambda state, runtime: None, name="holder")
    vars(holder).update(attributes)
    return build_agent(holder)


def build_parent_graph(agent):
    graph = StateGraph(MessagesState, context_schema=Login).add_node("agent", agent)
    return graph.set_entry_point("agent").compile()


HOLDERS = {
    "context": lambda: (build_agent(), {"context": Login("ada", SECRET)}),
    "slots": lambda: (build_agent(), {"context": SlottedSettings(SECRET)}),
    "nested_context": lambda: (build_agent(), {"context": {"user": {"api_key": SECRET}}}),
    "parent_context": lambda: (
        build_parent_graph(build_agent()),
        {"context": Login("ada", SECRET)},
    ),
    "configurable": lambda: (build_agent(), {"config": {"configurable": {"api_key": SECRET}}}),
    "dunder_key": lambda: (build_agent(), {"config": {"configurable": {"__api_key": SECRET}}}),
    "with_config": lambda: (build_agent().with_config(configurable={"api_key": SECRET}), {}),
    "namespace": lambda: (build_holder_agent(settings=SimpleNamespace(token=SECRET)), {}),
    "secret_str": lambda: (build_holder_agent(client=SecretStr(SECRET)), {}),
    "secret_bytes": lambda: (build_holder_agent(client=SecretBytes(SECRET.encode())), {}),
    "object_list": lambda: (build_holder_agent(accounts=[Login("ada", SECRET)]), {}),
    "headers": lambda: (build_holder_agent(headers={"Authorization": f"Token {SECRET}"}), {}),
    "tool": lambda: (build_agent(tools=[SearchTool()]), {}),
    "key_list": lambda: (build_holder_agent(api_keys=["other", SECRET]), {}),
}


@pytest.mark.parametrize("holder", HOLDERS)
def test_key_that_an_object_holds_is_redacted(holder):
    agent, options = HOLDERS[holder]()
    assert SECRET not in render_outputs([record_run(agent, SECRET, **options)])


def test_text_about_passwords_in_a_middleware_is_not_a_key():
    faq = {"reset_password": "Sends a link", "Where is my password": "Upstairs"}
    agent = build_holder_agent(faq=faq, credential_fields=["username"])
    question = "Sends a link Upstairs username"
    assert question in str(record_run(agent, question))


def test_collecting_keys_does_not_evaluate_lazy_objects():
    evaluations = []

    class Lazy:
        __dict__ = property(evaluations.append)

    unset = SimpleNamespace(key=SecretStr(None))
    agent = build_holder_agent(lazy=Lazy(), proxy=wrapt.ObjectProxy(Lazy()), unset=unset)
    assert get_hooks(record_run(agent)) == ["before_model", "model"]
    assert not evaluations


@pytest.mark.parametrize("location", ["environment", "middleware"])
def test_key_fetched_during_the_run_is_redacted(location, monkeypatch):
    @after_model
    def fetch(state, runtime):
        if location == "environment":
            monkeypatch.setenv("ACME_TOKEN", SECRET)
        else:
            fetch.access_token = SECRET

    assert SECRET not in render_outputs([record_run(build_agent(fetch), SECRET)])


def test_swapped_key_gets_another_label():
    def build_key_setter(key):
        def set_key(request, handler):
            return handler(request.override(model_settings={"api_key": key}))

        return wrap_model_call(set_key, name=f"key_{len(key)}")

    run = record_run(build_agent(build_key_setter("a"), build_key_setter("bb")))
    inner = run.steps[1]
    changes = summarize_diff(run, inner.request, inner.calls[0].request)
    assert changes == [("changed", "settings", {"api_key": "[secret 2]"})]


def test_live_trace_is_a_redacted_copy_that_does_not_grow():
    live_traces = []
    capture = after_model(lambda *_: live_traces.append(runs[0].trace), name="capture")
    with mwkit.watch() as runs:
        build_login_agent(capture).invoke({"messages": SECRET})
    first, second = live_traces
    assert SECRET not in repr(first)
    assert len(first.steps) < len(second.steps)
    assert first.steps[-1].end is None


def test_sub_agents_secret_is_redacted_in_both_runs():
    @tool
    def delegate() -> str:
        """Call the sub-agent."""
        build_agent(state_schema=State).invoke({"messages": SECRET, "value": SecretStr(SECRET)})
        return "ok"

    run = record_run(build_agent(replies=[call("delegate"), "done"], tools=[delegate]), SECRET)
    assert SECRET not in render_outputs([run])


@pytest.mark.parametrize(
    "options", [{"context": {"api_key": SECRET}}, {"agent_input": f"token={SECRET}"}]
)
def test_parents_secret_is_redacted_in_a_sub_agent_that_is_watched_separately(options):
    runs = []
    delegate = before_model(lambda *_: runs.append(record_run(build_agent(), SECRET)), name="call")
    record_run(build_agent(delegate), **options)
    assert runs[0].input["messages"][0].text == "[secret 1]"


def test_sub_agents_later_turn_redacts_the_run_that_called_it():
    replies = ["noted", call("login", password=SECRET), "done"]
    inner = build_agent(replies=replies, checkpointer=InMemorySaver())

    @before_model
    def delegate(state, runtime):
        inner.invoke({"messages": SECRET}, THREAD_CONFIG)

    run = record_run(build_agent(delegate))
    assert SECRET in render_outputs([run])
    record_run(inner, "Log in.", THREAD_CONFIG)
    assert SECRET not in render_outputs([run])


def test_trace_with_a_sub_agent_that_outlives_it_does_not_grow():
    inner = build_agent(NoOpMiddleware())
    streams = []

    @before_model
    def start_stream(state, runtime):
        streams.append(inner.stream({"messages": "hi"}))
        next(streams[0])

    trace = record_run(build_agent(start_stream)).trace
    original = copy.deepcopy(trace)
    list(streams[0])
    assert trace == original


def test_later_turn_redacts_an_earlier_turn_that_was_already_read():
    replies = ["noted", call("login", password=SECRET), "done"]
    agent = build_agent(replies=replies, checkpointer=InMemorySaver())
    first = record_run(agent, SECRET, THREAD_CONFIG)
    assert SECRET in str(first)
    record_run(agent, "Log in.", THREAD_CONFIG)
    assert SECRET not in str(first) + repr(first.trace)


def test_earlier_turns_key_is_redacted_in_a_later_turn():
    agent = build_agent(checkpointer=InMemorySaver())
    runs = [
        record_run(agent, SECRET, THREAD_CONFIG, context={"api_key": SECRET}),
        record_run(agent, "Again.", THREAD_CONFIG),
    ]
    assert SECRET not in repr(runs[1].trace)


def test_runs_in_one_output_share_their_secrets(tmp_path):
    runs = mwkit.Runs([record_run(build_agent(), SECRET), record_run(build_login_agent())])
    runs.save(tmp_path / "runs.json")
    runs.save(tmp_path / "runs.html")
    assert not any(SECRET in path.read_text() for path in tmp_path.iterdir())
    assert SECRET not in str(runs) + repr(runs)
    assert SECRET.encode() not in pickle.dumps(runs)


def test_messages_that_turns_share_are_scanned_once_and_stay_shared(monkeypatch):
    scanned_texts, find_credentials = [], patterns._find_in_text

    def count_scan(text):
        scanned_texts.append(text)
        return find_credentials(text)

    monkeypatch.setattr(patterns, "_find_in_text", count_scan)
    padding = "Short texts have a cache of their own. " * 3
    reply = f"{padding}sk-{SECRET}"
    agent = build_agent(replies=[reply, "b", "c", "d"], checkpointer=InMemorySaver())
    runs = [record_run(agent, "hi", THREAD_CONFIG) for _ in range(2)]
    scanned_texts.clear()
    runs += [record_run(agent, "hi", THREAD_CONFIG) for _ in range(2)]
    replies = [run.trace.store.get_messages(run.trace.final)[1] for run in runs]
    assert reply not in scanned_texts
    assert replies[0].text == f"{padding}[secret 1]"
    assert all(other is replies[0] for other in replies)


WORDS = st.sampled_from(
    [
        "the",
        "password",
        "token",
        "key",
        "secret",
        "is",
        "was",
        "required",
        "reset",
        "your",
        "api",
        "auth",
        "cookie",
        "credentials",
        "bearer",
        "weather",
        "Hangzhou",
        "2024",
        "gpt-4o-mini",
        "17°C",
        "max_tokens",
        "sk-learn",
        "international",
        "谢谢",
    ]
)
SENTENCES = st.lists(WORDS, max_size=12).map(lambda words: " ".join(words) + ".")
ORDINARY_JSON = st.recursive(
    SENTENCES | st.integers() | st.none(),
    lambda children: (
        st.lists(children, max_size=3)
        | st.dictionaries(
            st.sampled_from(["text", "value", "title", "max_tokens", "sort_key"]), children
        )
    ),
    max_leaves=6,
)
REVEALING_TEMPLATES = [
    "API_KEY=%s",
    '{"password": "%s"}',
    "Bearer %s",
    "sk-%s",
    "pg://a:%s@db",
    "?token=%s",
]


@PROPERTY_SETTINGS
@given(ORDINARY_JSON)
def test_ordinary_data_is_unchanged(data):
    assert redact_json(data) == data


@PROPERTY_SETTINGS
@given(
    seed=st.integers(0, 10**6),
    template=st.sampled_from(REVEALING_TEMPLATES),
    separator=st.sampled_from([" ", "\n", "\t", "\x1b[0m", "，", " '", "\r\n"]),
    encode=st.sampled_from([str, repr, json.dumps]),
    sentence=SENTENCES,
    data=ORDINARY_JSON,
)
def test_planted_secret_is_redacted_idempotently(seed, template, separator, encode, sentence, data):
    secret = "7" + "".join(random.Random(seed).choices(string.ascii_letters + string.digits, k=24))
    revealed = f"sk-{secret}" if template == "sk-%s" else secret
    text = encode(separator.join([sentence, template % secret, sentence]))
    redacted = redact_json([{revealed: data, "echo": f"x{revealed}x"}, text])
    assert secret[:12] not in str(redacted)
    assert secret[-12:] not in str(redacted)
    assert redact_json(redacted) == redacted
