"""What a hook asks for takes effect: its update, its override and its changes to the request."""

import pytest
from langchain.agents.middleware import ModelFallbackMiddleware, dynamic_prompt
from langchain.messages import AIMessage, HumanMessage, SystemMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Overwrite

from mwkit import ScriptedModel
from tests.findings.support import (
    FORWARD,
    PARIS,
    ROME,
    assert_finding,
    assert_no_findings,
    get_sent_texts,
)

NOTE = """
last = state["messages"][-1]
if last.type == "tool":
    return {"messages": [%s(f"Check {last.text}", id=%s)]}  # here
"""


def build_override(runner, arguments, name="subject"):
    body = f"return handler(request.override({arguments}))"
    return runner.build_hook("wrap_model_call", body, name)


@pytest.mark.parametrize("value", ['AIMessage("Bye.")', '[AIMessage("Bye.")]', '"Bye."', "True"])
def test_node_result_that_is_no_update_is_reported(runner, value):
    run = runner.run_stack(runner.build_hook("after_agent", f"x = 1\nreturn {value}  # here"))
    assert_finding(run, "ignored-update")


@pytest.mark.parametrize("value", ["{}", 'Command(update={"n": 1})', '[Command(update={"n": 1})]'])
def test_valid_node_result_has_no_finding(runner, value):
    assert_no_findings(runner.run_stack(runner.build_hook("after_agent", f"return {value}")))


@pytest.mark.parametrize(
    "messages",
    [
        '[SystemMessage("Context"), *m]',
        '[m[0], SystemMessage("Context"), *m[1:]]',
        "m[::-1]",
        '[{"role": "system", "content": "Context"}, *m]',
    ],
)
def test_fix_for_an_ignored_order_applies_it(runner, messages):
    def run_variant(statement):
        body = f'm = state["messages"]\nmessages = {messages}\n{statement}'
        history = {"messages": [HumanMessage("1"), AIMessage("2"), HumanMessage("3")]}
        return runner.run_stack(
            runner.build_hook("before_agent", body), agent_input=history, script=["Hi."]
        )

    run = run_variant('return {"messages": messages}')
    fixed = run_variant(assert_finding(run, "ignored-update").example)
    assert_no_findings(fixed)
    assert get_sent_texts(fixed) != get_sent_texts(run)


def test_reused_id_is_reported_except_for_a_pinned_system_message(runner):
    def run_variant(*arguments):
        hook = runner.build_hook("before_model", NOTE % arguments)
        return runner.run_stack(hook, script=[PARIS, ROME, "Done."])

    assert_finding(run_variant("HumanMessage", '"note"'), "ignored-update")
    assert_no_findings(run_variant("HumanMessage", "last.tool_call_id"))
    assert_no_findings(run_variant("SystemMessage", '"note"'))


@pytest.mark.parametrize(
    ("hook", "code", "body"),
    [
        (
            "wrap_model_call",
            "overwritten-prompt",
            "moved = [SystemMessage(request.system_prompt)] * (len(request.messages) == 5)\n"
            "messages = [*moved, *request.messages]\n"
            'return handler(request.override(system_prompt="Be brief.", messages=messages))',
        ),
        (
            "after_model",
            "in-place-edit",
            'reply = state["messages"][-1]\nreply.content += "!"\n'
            'return {"messages": [reply]} if len(state["messages"]) == 6 else None',
        ),
    ],
)
def test_repeated_mistake_lists_only_the_faulty_rounds(runner, hook, code, body):
    outer = build_override(runner, 'system_prompt="Answer in French."', "outer")
    run = runner.run_stack(outer, runner.build_hook(hook, body), script=[PARIS, ROME, PARIS, "Hi."])
    first, second, _, fourth = (i for i, step in enumerate(run.steps) if step.name == "subject")
    assert assert_finding(run, code).steps == (first, second, fourth)


def run_two_turns(runner, hook):
    agent = runner.build_agent(hook, script=["Hi."], checkpointer=InMemorySaver())
    assert_no_findings(runner.run_agent(agent))
    return runner.run_agent(agent)


@pytest.mark.parametrize(
    ("hook", "update"),
    [
        ("after_agent", '{"messages": [AIMessage("Bye.", id="footer")]}'),
        # The reducer assigns an id to the shared message in the first turn.
        ("before_model", '{"messages": [GOODBYE], "jump_to": "end"}'),
    ],
)
def test_reply_with_the_id_of_an_earlier_turn_is_reported(runner, hook, update):
    runner.namespace["GOODBYE"] = AIMessage("Bye.")
    run = run_two_turns(runner, runner.build_hook(hook, f"return {update}", jumps=["end"]))
    finding = assert_finding(run, "ignored-update")
    fixed = run_two_turns(runner, runner.paste_fix(finding))
    assert (fixed.findings, fixed.reply) == ([], "Bye.")


@pytest.mark.parametrize(
    ("hook", "message"),
    [
        ("after_agent", 'AIMessage("[expired]", id=state["messages"][1].id)'),
        ("after_agent", 'state["messages"][2].model_copy(update={"content": "[expired]"})'),
        ("after_agent", 'AIMessage("Edited.", id=state["messages"][-1].id)'),
        ("before_agent", 'AIMessage("The summary so far.", id="summary")'),
    ],
)
def test_edit_of_an_earlier_turn_has_no_finding(runner, hook, message):
    history = [HumanMessage("Hi"), AIMessage("Hi."), AIMessage("Summary.", id="summary")]
    middleware = runner.build_hook(hook, f'return {{"messages": [{message}]}}')
    agent_input = {"messages": [*history, HumanMessage("Hello")]}
    assert_no_findings(runner.run_stack(middleware, agent_input=agent_input, script=["Hi."]))


def test_cached_reply_with_its_old_id_is_reported(runner):
    def run_variant(statement):
        history = [HumanMessage("Hi"), AIMessage("Hello", id="1"), HumanMessage("Hi")]
        hook = runner.build_hook(
            "wrap_model_call", f'reply = AIMessage("Hello", id="1")\n{statement}'
        )
        return runner.run_stack(hook, agent_input={"messages": history})

    finding = assert_finding(run_variant("return reply"), "ignored-update")
    fixed = run_variant(f"{finding.example}\nreturn reply")
    assert (fixed.findings, fixed.reply) == ([], "Hello")


def test_overwrite_is_reported_only_if_it_erases_the_reply(runner):
    def run_variant(messages):
        command = f'Command(update={{"messages": Overwrite({messages})}})'
        body = f"r = handler(request)\nreturn ExtendedModelResponse(r, {command})"
        return runner.run_stack(runner.build_hook("wrap_model_call", body))

    runner.namespace["Overwrite"] = Overwrite
    assert_finding(run_variant("request.messages"), "ignored-update")
    assert_no_findings(run_variant("request.messages + r.result"))


@pytest.mark.parametrize(
    ("hook", "statement"),
    [
        ("wrap_model_call", "request.override(tools=[])"),
        ("wrap_tool_call", "request.override(tool_call={**request.tool_call})"),
    ],
)
def test_discarded_override_is_reported(runner, hook, statement):
    run = runner.run_stack(runner.build_hook(hook, f"x = 1\n{statement}  # here\n{FORWARD}"))
    assert_finding(run, "discarded-override")


@pytest.mark.parametrize(
    "body",
    [
        f"backup = request.override(tools=[])\ntry:\n    {FORWARD}\n"
        "except TimeoutError:\n    return handler(backup)",
        f"print(request.override(tools=[]))\n{FORWARD}",
        f"(lambda other: len(other.tools))(request.override(tools=[]))\n{FORWARD}",
        "return handler(request.override(tools=request.tools).override(tool_choice=None))",
        "short = request.override(tools=[])\n"
        "return handler(short if len(short.messages) > 9 else request)",
        "return handler(request.override(tools=request.tools))",
    ],
)
def test_override_with_another_use_has_no_finding(runner, body):
    assert_no_findings(runner.run_stack(runner.build_hook("wrap_model_call", body)))


@pytest.mark.parametrize("text", ["Be kind.", "Answer in Chinese."])
def test_prompt_erased_by_a_lambda_is_reported(runner, text):
    outer = build_override(runner, 'system_prompt="Answer in French."', "outer")
    run = runner.run_stack(outer, dynamic_prompt(lambda request: text))
    assert "handler" not in assert_finding(run, "overwritten-prompt", "<lambda>").example


def test_router_inside_a_fallback_is_reported(runner):
    runner.namespace["primary"] = ScriptedModel([TimeoutError], repeat=True)
    fallback = ModelFallbackMiddleware(ScriptedModel(["Hello."], repeat=True))
    router = build_override(runner, "model=primary")
    assert_finding(runner.run_stack(fallback, router), "overwritten-request")
    assert_no_findings(runner.run_stack(router, fallback))


def test_replaced_settings_are_reported_and_merged_settings_are_not(runner):
    outer = build_override(runner, 'model_settings={"seed": 1}', "outer")
    run = runner.run_stack(outer, build_override(runner, 'model_settings={"top_p": 1}'))
    body = 'settings = {"top_p": 1}\n' + assert_finding(run, "overwritten-request").example
    assert_no_findings(runner.run_stack(outer, runner.build_hook("wrap_model_call", body)))


@pytest.mark.parametrize(
    "messages", ['request.state["messages"]', '[*request.state["messages"], SystemMessage("Hi")]']
)
def test_messages_restored_from_the_state_are_reported(runner, messages):
    outer = build_override(runner, 'messages=[HumanMessage("[redacted]")]', "outer")
    run = runner.run_stack(outer, build_override(runner, f"messages={messages}"), script=["Hi."])
    assert_finding(run, "overwritten-request")
    correct = build_override(
        runner, "messages=" + messages.replace('.state["messages"]', ".messages")
    )
    assert_no_findings(runner.run_stack(outer, correct, script=["Hi."]))


@pytest.mark.parametrize("prompt", ["request.system_prompt", '"A new role."'])
def test_deliberately_removed_cache_marker_has_no_finding(runner, prompt):
    block = {"type": "text", "text": "You forecast.", "cache_control": {"type": "ephemeral"}}
    hook = build_override(runner, f"system_prompt={prompt}")
    assert_no_findings(runner.run_stack(hook, system_prompt=SystemMessage([block])))
