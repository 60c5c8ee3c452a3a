"""Tool results are paired with their calls, and content has a valid type."""

import pytest
from langchain.agents.middleware import ToolCallLimitMiddleware
from langchain.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage

from tests.findings.support import (
    FORWARD,
    PARIS,
    ROME,
    assert_finding,
    assert_no_findings,
    get_sent_texts,
)

DENY_ROME = """
calls = [c for c in state["messages"][-1].tool_calls if c["args"]["city"] == "Rome"]
return {"messages": [ToolMessage("No.", tool_call_id=c["id"]) for c in calls]}
"""
SLICE = "messages, start = %s, len(%s) - 1\n"


def test_fix_for_a_message_before_the_result_delivers_both(runner):
    runner.namespace["message"] = HumanMessage("Hurry.")
    body = 'if state["messages"][-1].tool_calls:\n    return {"messages": [message]}  # here'
    outer = runner.build_hook("wrap_model_call", FORWARD, "outer")
    run = runner.run_stack(outer, runner.build_hook("after_model", body))
    fixed = runner.run_stack(runner.paste_fix(assert_finding(run, "misplaced-tool-result")))
    assert_no_findings(fixed)
    assert get_sent_texts(fixed)[-2:] == ["Paris: Cloudy, 17°C", "Hurry."]


def test_extra_message_from_a_tool_hook_is_reported_only_between_results(runner):
    body = 'return Command(update={"messages": [handler(request), HumanMessage("Note")]})'
    hook = runner.build_hook("wrap_tool_call", body)
    assert_finding(runner.run_stack(hook, script=[[PARIS, ROME], "Done."]), "misplaced-tool-result")
    assert_no_findings(runner.run_stack(hook))


def test_duplicate_result_is_blamed_on_the_second_writer(runner):
    script, limit = [PARIS, ROME, "Done."], ToolCallLimitMiddleware(run_limit=1)
    deny = runner.build_hook("after_model", DENY_ROME)
    assert_no_findings(runner.run_stack(deny, script=script))
    run = runner.run_stack(limit, deny, script=script)
    assert "`subject`" in assert_finding(run, "misplaced-tool-result", limit.name).fix


@pytest.mark.parametrize(
    ("hook", "messages", "statement"),
    [
        (
            "wrap_model_call",
            "request.messages",
            "handler(request.override(messages=messages[start:]))",
        ),
        (
            "before_model",
            'state["messages"]',
            '{"messages": [RemoveMessage(m.id) for m in messages[:start]]}',
        ),
    ],
)
def test_fix_for_an_orphaned_result_keeps_the_call(runner, hook, messages, statement):
    setup = SLICE % (messages, messages)
    run = runner.run_stack(runner.build_hook(hook, f"{setup}return {statement}"))
    example = assert_finding(run, "misplaced-tool-result").example
    fixed = runner.run_stack(runner.build_hook(hook, setup + example))
    assert_no_findings(fixed)
    assert get_sent_texts(fixed) == ["", "Paris: Cloudy, 17°C"]


def test_call_id_may_repeat_in_later_rounds(runner):
    def create_round():
        return [
            AIMessage("", tool_calls=[{**PARIS, "id": "1"}]),
            ToolMessage("Rain", tool_call_id="1"),
        ]

    history = [HumanMessage("Hi"), *create_round(), *create_round(), HumanMessage("So?")]
    hook = runner.build_hook("after_model", 'return {"n": 1}')
    assert_no_findings(runner.run_stack(hook, agent_input={"messages": history}))


@pytest.mark.parametrize(
    "fields",
    [
        {"content": [{"type": "tool_use", "id": "1", "name": "get_weather", "input": {}}]},
        {"content": [{"type": "function_call", "call_id": "1", "name": "get_weather"}]},
        {"content": "", "additional_kwargs": {"tool_calls": [{"id": "1", "type": "function"}]}},
    ],
)
def test_call_left_in_the_provider_format_is_unanswered(runner, fields):
    def run_variant(hook):
        script = [AIMessage(**fields, tool_calls=[{**PARIS, "id": "1"}]), "Done."]
        return runner.run_stack(hook, script=script)

    body = 'reply = state["messages"][-1]\nreturn {"messages": [%s]}'
    strip = runner.build_hook("after_model", body % 'reply.model_copy(update={"tool_calls": []})')
    finding = assert_finding(run_variant(strip), "unanswered-tool-call")
    assert_no_findings(run_variant(runner.paste_fix(finding)))
    assert_no_findings(run_variant(runner.build_hook("after_model", body % "reply")))


@pytest.mark.parametrize(
    ("text", "prompt"),
    [
        ("{request.system_prompt} Be brief.", None),
        ("{request.system_message} Be brief.", "Hi."),
        (
            "{request.system_message.content} Be brief.",
            SystemMessage([{"type": "text", "text": "Hi."}]),
        ),
    ],
)
def test_python_syntax_in_the_prompt_is_reported(runner, text, prompt):
    def run_variant(body):
        return runner.run_stack(runner.build_hook("wrap_model_call", body), system_prompt=prompt)

    run = run_variant(f'return handler(request.override(system_prompt=f"{text}"))')
    example = assert_finding(run, "invalid-content").example
    assert_no_findings(run_variant(f'text = "None of this is advice."\n{example}'))


@pytest.mark.parametrize(
    "stringify",
    [
        'message = message.model_copy(update={"content": str(message.content) + "!"})',
        'message = HumanMessage(f"{message.content}!", id=message.id)',
    ],
)
def test_stringified_blocks_are_reported_and_the_fix_keeps_the_image(runner, stringify):
    blocks = [
        {"type": "text", "text": "Hi"},
        {"type": "image", "base64": "AA", "mime_type": "image/png"},
    ]

    def run_variant(statement, content):
        body = f'message = state["messages"][0]\n{statement}\n'
        hook = runner.build_hook("before_agent", body + 'return {"messages": [message]}')
        return runner.run_stack(hook, agent_input={"messages": [HumanMessage(content)]})

    example = assert_finding(run_variant(stringify, blocks), "invalid-content").example
    assert get_sent_texts(run_variant(example, blocks))[0].startswith("Hi![image")
    assert_no_findings(run_variant(stringify, str(blocks)))


@pytest.mark.filterwarnings("ignore:Pydantic serializer warnings")
def test_dict_as_message_content_is_reported(runner):
    body = 'return (handler(request)).model_copy(update={"content": {"sunny": True}})'
    assert_finding(runner.run_stack(runner.build_hook("wrap_tool_call", body)), "invalid-content")


def test_other_list_in_a_replacement_for_blocks_has_no_finding(runner):
    body = 'return (handler(request)).model_copy(update={"content": str([{"city": "Paris"}])})'
    blocks = 'ToolMessage([{"type": "text", "text": "Rain"}], tool_call_id=request.tool_call["id"])'
    inner = runner.build_hook("wrap_tool_call", f"return {blocks}", "inner")
    assert_no_findings(runner.run_stack(runner.build_hook("wrap_tool_call", body), inner))
