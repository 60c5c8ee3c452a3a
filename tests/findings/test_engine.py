"""Findings in nested, unfinished and truncated runs."""

import dataclasses
import linecache
import pickle

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from langchain.agents import create_agent
from langchain.agents.middleware import ModelRetryMiddleware
from langchain.tools import tool

import mwkit
from mwkit.findings import run_rules
from mwkit.findings.histories import HistoryReader
from mwkit.models import call
from mwkit.run import get_raw_trace
from mwkit.trace import History, Message, Snapshot, Store, Trace
from tests.findings.support import (
    FORWARD,
    PARIS,
    HookRunner,
    assert_finding,
    assert_no_findings,
    create_namespace,
    execute_source,
)


@pytest.mark.parametrize(
    ("hook", "body", "code"),
    [
        ("before_model", 'return {"nope": 1}', "dropped-key"),
        ("wrap_model_call", "return None", "bad-wrap-return"),
        ("before_model", "await asyncio.sleep(0)", "sync-async-mismatch"),
    ],
)
def test_sub_agent_mistake_is_reported_once(hook, body, code):
    runner = HookRunner()
    helper = runner.build_agent(runner.build_hook(hook, body, is_async="await" in body))

    @tool
    def delegate() -> str:
        """Ask the helper."""
        return helper.invoke({"messages": "Hi"})["messages"][-1].text

    model = mwkit.ScriptedModel([call("delegate"), call("delegate"), "Done."])
    stack = [
        runner.build_hook("wrap_tool_call", FORWARD, "outer"),
        runner.build_hook("after_model", "pass", "idle"),
    ]
    finding = assert_finding(
        runner.run_agent(create_agent(model, [delegate], middleware=stack)), code
    )
    assert len(finding.steps) == {"dropped-key": 4, "bad-wrap-return": 1}.get(code, 0)


def test_findings_are_ordered_by_first_step():
    runner = HookRunner()
    late = runner.build_hook("after_agent", 'state["n"] = 1', "late")
    early = runner.build_hook(
        "before_model", "return {f\"key{len(state['messages'])}\": 1}", "early"
    )
    assert [finding.middleware for finding in runner.run_stack(late, early).findings] == [
        "early",
        "late",
    ]


def test_live_run_reports_only_completed_ticks():
    runner, seen = HookRunner(), []
    runner.namespace["read_findings"] = lambda: seen.append(
        [finding.code for finding in runs[0].findings]
    )
    peek = "read_findings()\nresult = handler(request)\nread_findings()\nreturn result"
    stack = [
        runner.build_hook(hook, peek, f"{hook}_") for hook in ("wrap_model_call", "wrap_tool_call")
    ]
    agent = runner.build_agent(*stack, runner.build_hook("after_model", 'return {"nope": 1}'))
    with mwkit.watch() as runs:
        agent.invoke({"messages": "Hi"})
    assert seen == [[], [], *[["dropped-key"]] * 4]


def test_empty_trace_has_no_finding():
    assert run_rules(Trace("id", 0, Store())) == []


@pytest.mark.parametrize("limit", [1, 2, 3, 5, 7, 10])
def test_truncated_recording_has_no_finding(monkeypatch, limit):
    monkeypatch.setattr("mwkit.instrumentation.recorder.MAX_STEPS", limit)
    runner = HookRunner()
    stack = [
        runner.build_hook(hook, FORWARD, f"{hook}_{number}")
        for hook in ("wrap_model_call", "wrap_tool_call")
        for number in range(2)
    ]
    run = runner.run_stack(*stack, script=[PARIS, PARIS, "Done."])
    assert run.trace.notes
    assert run.findings == []


def test_abandoned_stream_with_a_pending_call_has_no_finding():
    runner = HookRunner()
    with mwkit.watch() as runs:
        stream = runner.build_agent(runner.build_hook("after_model", 'return {"n": 1}')).stream(
            {"messages": "Hi"}
        )
        next(stream), next(stream), stream.close()
    assert_no_findings(runs[0], "unfinished")


def test_line_is_found_after_an_unindented_string():
    source = (
        "class subject(AgentMiddleware):\n"
        "    def before_model(self, state, runtime):\n"
        '        text = """\nAt the margin.\n"""\n'
        '        return {"nope": text}  # here\n'
    )
    finding = assert_finding(
        HookRunner().run_stack(execute_source(source, create_namespace())["subject"]()),
        "dropped-key",
    )
    assert linecache.getline(finding.file, finding.line).endswith("# here\n")


@settings(derandomize=True, max_examples=50, deadline=None, database=None)
@given(st.data())
def test_reversed_iteration_matches_the_expanded_history(data):
    store = Store(messages=[Message("human", str(number)) for number in range(5)])
    for ref in range(5):
        base = data.draw(st.integers(0, ref - 1)) if ref else None
        indexes = st.integers(0, len(store.get_history(base)))
        parts = st.integers(0, 4) | st.tuples(indexes, indexes).map(
            lambda ends: tuple(sorted(ends))
        )
        store.histories.append(History(data.draw(st.lists(parts, max_size=4)), base))
        store.snapshots.append(Snapshot("state", ref))
        assert list(HistoryReader(store).iter_reversed(ref))[::-1] == store.get_messages(ref)


@pytest.mark.parametrize("codes", ["dropped-key", ["dropped-key"]])
def test_ignored_code_is_silenced_for_one_middleware_only(codes, tmp_path):
    runner = HookRunner()
    silenced = runner.build_hook("before_agent", 'state["n"] = 1\nreturn {"nope": 1}', "silenced")
    silenced.mwkit_ignore = codes
    run = runner.run_stack(silenced, runner.build_hook("after_agent", 'return {"nope": 1}'))
    run.save(tmp_path / "run.json")
    for findings in run.findings, mwkit.load(tmp_path / "run.json")[0].findings:
        actual = [(finding.code, finding.middleware) for finding in findings]
        assert actual == [("in-place-edit", "silenced"), ("dropped-key", "subject")]


@pytest.mark.parametrize(
    "body",
    [
        'return {}["x " * 25 + SECRET]',
        'return {}[f"`{SECRET}`"]',
        f'handler(request)\nreturn {{"{"hunter2" * 3}": 1}}',
    ],
)
def test_secret_known_only_from_a_message_is_redacted_before_it_is_shortened(body):
    runner, secret = HookRunner(), "hunter2" * 3
    runner.namespace["SECRET"] = secret
    stack = [ModelRetryMiddleware(initial_delay=0), runner.build_hook("wrap_model_call", body)]
    run = runner.run_stack(*stack, agent_input={"messages": f'{{"password": "{secret}"}}'})
    [finding] = run_rules(get_raw_trace(run), redact=True)
    assert "hunter" in str(run_rules(get_raw_trace(run))[0])
    assert "hunter" not in str(finding) and "[secret" in str(finding)


def test_code_can_be_silenced_after_the_agent_is_built():
    runner = HookRunner()
    hook = runner.build_hook("after_agent", 'return {"nope": 1}')
    agent = runner.build_agent(hook)
    assert_finding(runner.run_agent(agent), "dropped-key")
    hook.mwkit_ignore = ["dropped-key"]
    assert_no_findings(runner.run_agent(agent))


def test_finding_is_complete_when_it_is_pickled_or_converted_before_any_read():
    runner = HookRunner()
    run = runner.run_stack(runner.build_hook("after_agent", 'return {"nope": 1}'))
    [expected] = run_rules(run.trace)
    assert pickle.loads(pickle.dumps(run.findings)) == [expected]
    assert dataclasses.asdict(run.findings[0]) == vars(expected)
    assert not hasattr(run.findings[0], "nope")


def test_secret_in_the_source_is_redacted_before_the_fix_escapes_it():
    runner, secret = HookRunner(), r"hunter2\hunter2"
    hook = runner.build_hook("before_agent", f'len(r"{secret}")\nreturn {{"jump_to": "end"}}')
    question = {"messages": "Hi", "seen": {"password": secret}}
    example = assert_finding(
        runner.run_stack(hook, agent_input=question), "undeclared-jump"
    ).example
    assert "[secret 1]" in example and "hunter" not in example
