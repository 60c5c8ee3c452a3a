import copy
import linecache

import pytest
from langchain.messages import AIMessage, HumanMessage, ToolMessage
from langchain.tools import ToolRuntime, tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from mwkit.models import call
from tests.findings.support import (
    FORWARD,
    PARIS,
    ROME,
    HookRunner,
    assert_finding,
    assert_no_findings,
    get_sent_texts,
)

NODE_HOOKS = ["before_agent", "before_model", "after_model", "after_agent"]
MODEL_UPDATE = "return ExtendedModelResponse(handler(request), Command(update={%s}))"
TOOL_UPDATE = 'return Command(update={"messages": [handler(request)], %s})'


def create_input():
    turns = [HumanMessage("One"), AIMessage("1"), HumanMessage("Two"), AIMessage("2")]
    return {"messages": [*turns, HumanMessage("Three")], "seen": {"cities": []}, "n": 0}


@pytest.mark.parametrize(
    ("hook", "body"),
    [
        *((hook, 'return {\n    "n": 1,\n    "nope": 2,  # here\n}') for hook in NODE_HOOKS),
        ("before_model", "return Command(update=dict(nope=1))"),
        ("before_model", 'state["nope"] = 1  # here\nreturn state'),
        ("wrap_model_call", MODEL_UPDATE % '"nope": 1'),
        ("wrap_tool_call", TOOL_UPDATE % '"nope": 1'),
    ],
)
def test_undeclared_key_is_reported(runner, hook, body):
    copying = """
        r = handler(request)
        return Command(update={**r.update, "n": 1}) if isinstance(r, Command) else r
    """
    run = runner.run_stack(
        runner.build_hook("wrap_tool_call", copying, "outer"), runner.build_hook(hook, body)
    )
    assert "nope: NotRequired[int]" in assert_finding(run, "dropped-key").example
    assert_no_findings(runner.run_stack(runner.build_hook(hook, body.replace("nope", "total"))))


def test_misspelt_key_is_corrected_and_unsafe_key_is_escaped():
    runner = HookRunner()
    run = runner.run_stack(runner.build_hook("before_model", 'return {"message": []}'))
    assert assert_finding(run, "dropped-key").fix == "Spell the key `messages`."
    key = 'a"\n`<b>\x1b[2J'
    finding = assert_finding(
        runner.run_stack(runner.build_hook("before_model", f"return {{{key!r}: 1}}")), "dropped-key"
    )
    assert repr(key) in finding.example
    assert finding.message.isprintable() and finding.message.count("`") == 2


def test_parallel_write_without_a_reducer_is_reported(runner):
    outer, script = runner.build_hook("wrap_tool_call", FORWARD, "outer"), [[PARIS, ROME], "Done."]
    writer = runner.build_hook("wrap_tool_call", TOOL_UPDATE % '"n": 1')
    assert (
        len(assert_finding(runner.run_stack(outer, writer, script=script), "parallel-write").steps)
        == 2
    )
    assert_no_findings(runner.run_stack(writer, script=[PARIS, ROME, "Done."]))
    assert_no_findings(
        runner.run_stack(
            runner.build_hook("wrap_tool_call", TOOL_UPDATE % '"total": 1'), script=script
        )
    )


def test_write_conflict_across_a_pause_is_reported(runner):
    ask = 'if request.tool_call["args"]["city"] == "Rome":\n    interrupt("May I?")\n'
    writer = runner.build_hook("wrap_tool_call", ask + TOOL_UPDATE % '"n": 1')
    agent = runner.build_agent(writer, script=[[PARIS, ROME]], checkpointer=InMemorySaver())
    assert_no_findings(runner.run_agent(agent), "paused")
    assert_finding(runner.run_agent(agent, Command(resume="yes")), "parallel-write")


def test_write_conflict_names_both_model_layers(runner):
    layers = [
        runner.build_hook("wrap_model_call", MODEL_UPDATE % '"n": 1', n)
        for n in ("subject", "inner")
    ]
    assert (
        "`subject` and `inner`"
        in assert_finding(runner.run_stack(*layers), "parallel-write").message
    )


def test_write_conflict_with_the_model_response_is_reported(runner):
    response = "ModelResponse((handler(request)).result, structured_response=1)"
    body = f'return ExtendedModelResponse({response}, Command(update={{"structured_response": 2}}))'
    assert_finding(runner.run_stack(runner.build_hook("wrap_model_call", body)), "parallel-write")


def test_write_conflict_between_tools_is_blamed_on_the_tool():
    @tool
    def write_note(runtime: ToolRuntime) -> Command:
        """Count."""
        answer = {"role": "tool", "content": "Noted.", "tool_call_id": runtime.tool_call_id}
        return Command(update={"messages": [answer], "n": 1})  # here

    runner = HookRunner()
    runner.namespace["get_weather"] = write_note
    run = runner.run_stack(
        runner.build_hook("wrap_tool_call", FORWARD),
        script=[[call("write_note"), call("write_note")]],
    )
    finding = assert_finding(run, "parallel-write", "write_note")
    assert (finding.hook, finding.file) == ("tool", "test_state_updates.py")
    assert "# here" in linecache.getline(__file__, finding.line)


@pytest.mark.parametrize(
    ("hook", "body", "expected_text"),
    [
        *((hook, 'x = {}\nx["n"] = 1\nstate["n"] = 1  # here', "was lost") for hook in NODE_HOOKS),
        ("before_model", 'seen = state["seen"]\nseen["cities"].append(1)  # here', "bypasses"),
        ("before_model", 'state["messages"] = state["messages"][-1:]', "was lost"),
        ("before_model", 'state["messages"].append(HumanMessage("Hurry."))', "stays"),
        ("after_agent", 'del state["messages"][:2]', "stays"),
        ("before_agent", 'for m in state["messages"]:\n    m.content += "!"  # here', "caller's"),
        (
            "before_agent",
            'm = state["messages"][0]\nm.content = "x"\nreturn {"messages": [m]}',
            "caller's",
        ),
        ("after_model", 'state["messages"][-1].additional_kwargs["k"] = 1', "an AI message"),
        ("wrap_model_call", f'request.state["n"] = 1  # here\n{FORWARD}', "was lost"),
        ("wrap_model_call", f'request.messages[0].content += "!"  # here\n{FORWARD}', "caller's"),
        (
            "wrap_model_call",
            f'request.system_message.content += "!"  # here\n{FORWARD}',
            "carries over",
        ),
        (
            "wrap_model_call",
            f'prompt = request.system_message\nprompt.content += "!"  # here\n{FORWARD}',
            "carries over",
        ),
        *(
            ("wrap_model_call", f"m = request.messages\n{edit}  # here\n{FORWARD}", "outlasts")
            for edit in (
                'm.insert(0, SystemMessage("Hi"))',
                'm[0] = HumanMessage("Hi")',
                "del m[0]",
            )
        ),
        (
            "wrap_tool_call",
            f'request.tool_call["args"]["city"] = "Rome"  # here\n{FORWARD}',
            "an AI message",
        ),
        (
            "wrap_tool_call",
            'r = handler(request)\nrequest.state["seen"]["x"] = 1  # here\nreturn r',
            "`seen`",
        ),
    ],
)
def test_in_place_edit_is_reported_with_its_effect(runner, hook, body, expected_text):
    outer = [
        runner.build_hook(wrap, FORWARD, wrap + "_")
        for wrap in ("wrap_model_call", "wrap_tool_call")
    ]
    run = runner.run_stack(
        *outer, runner.build_hook(hook, body), agent_input=create_input(), system_prompt="Be brief."
    )
    assert expected_text in assert_finding(run, "in-place-edit").message


def test_hook_that_runs_concurrently_with_an_edit_is_not_blamed():
    runner = HookRunner("class", "async")
    wait = 'await asyncio.sleep(0.05 * (request.tool_call["args"]["city"] == "Rome"))\n' + FORWARD
    edit = 'await asyncio.sleep(0.01)\nrequest.state["seen"]["x"] = 1\n' + FORWARD
    stack = [
        runner.build_hook("wrap_tool_call", wait, "outer"),
        runner.build_hook("wrap_tool_call", edit),
    ]
    assert_finding(
        runner.run_stack(*stack, agent_input=create_input(), script=[[PARIS, ROME], "Done."]),
        "in-place-edit",
    )


@pytest.mark.parametrize(
    "body",
    [
        'x = 1\nreturn {"messages": state["messages"][-3:]}  # here',
        'kept: list = state["messages"][:2]\nreturn {"messages": kept}',
        'm = state["messages"]\nreturn {"messages": [m[0]] + m[-2:]}',
        'return {"messages": [SystemMessage("Summary", id="s"), *state["messages"][-2:]]}',
        'return {"messages": [m for m in state["messages"] if m.type != "tool"]}',
        'return Command(update={"messages": state["messages"][2:]})',
        'return {"messages": trim_messages(state["messages"], max_tokens=2, token_counter=len)}',
        'cut = lambda m: m[-3:]\nreturn {"messages": cut(state["messages"])}',
        'state["messages"] = state["messages"][-2:]\nreturn {"messages": state["messages"]}',
        'return {"messages": state["messages"][-1:]}',
        'cut = lambda m: m[:2] + m[-1:]\nreturn {"messages": cut(state["messages"])}',
    ],
)
def test_fix_for_a_returned_subset_shortens_the_history(runner, body):
    def run_variant(hook):
        return runner.run_stack(hook, agent_input={"messages": copy.deepcopy(history)})

    history = create_input()["messages"]
    history[1:2] = [
        AIMessage("", tool_calls=[{**PARIS, "id": "1"}]),
        ToolMessage("", tool_call_id="1"),
    ]
    run = run_variant(runner.build_hook("before_agent", body))
    fixed = run_variant(runner.paste_fix(assert_finding(run, "ineffective-trim")))
    assert len(get_sent_texts(fixed)) < len(get_sent_texts(run))


@pytest.mark.parametrize(
    ("hook", "body"),
    [
        ("before_model", "return state"),
        ("before_model", 'state["n"] += 1\nreturn state'),
        ("before_model", 'state["seen"]["x"] = 1\nreturn {"seen": state["seen"]}'),
        ("before_model", 'm = list(state["messages"])\nm.pop()'),
        (
            "before_model",
            'm = state["messages"]\nm[0] = HumanMessage("x", id=m[0].id)\nreturn {"messages": m}',
        ),
        ("before_model", 'return {"messages": []}'),
        (
            "before_model",
            'return {"messages": [max([m]) for m in state["messages"] if m.type == "human"]}',
        ),
        ("after_agent", 'm = state["messages"][-1]\nm.content = m.text\nreturn {"messages": [m]}'),
        ("before_agent", 'return {"messages": state["messages"] + [HumanMessage("Hurry.")]}'),
        ("before_model", 'return {"messages": [m.model_copy() for m in state["messages"][-3:]]}'),
        (
            "before_model",
            'return {"messages": [RemoveMessage(m.id) for m in state["messages"][:1]]}',
        ),
        (
            "before_agent",
            'm = state["messages"]\n'
            'return {"messages": [RemoveMessage(m[0].id), HumanMessage("x"), *m[-1:]]}',
        ),
        ("after_model", 'last = state["messages"][-1]\nreturn {"messages": [last]}'),
        (
            "after_model",
            'state["messages"][-1].content += "!"\nreturn {"messages": state["messages"][-1:]}',
        ),
        ("after_model", 'return {"messages": [state["messages"][-1]]}'),
        (
            "before_model",
            'results = [m for m in state["messages"] if m.type == "tool"]\n'
            'for m in results:\n    m.content = m.text[:500]\nreturn {"messages": results}',
        ),
        *(
            (
                "wrap_model_call",
                f"m = request.messages.copy()\n{edit}\n"
                "return handler(request.override(messages=m))",
            )
            for edit in ('m.insert(0, SystemMessage("Hi"))', 'm[0] = HumanMessage("Hi")')
        ),
        ("wrap_model_call", "return handler(request.override(messages=request.messages[4:]))"),
        ("wrap_model_call", 'r = handler(request)\nr.result[0].content += "!"\nreturn r'),
        ("wrap_tool_call", 'r = handler(request)\nr.content += "!"\nreturn r'),
    ],
)
def test_valid_state_change_has_no_finding(runner, hook, body):
    assert_no_findings(runner.run_stack(runner.build_hook(hook, body), agent_input=create_input()))


@pytest.mark.parametrize("messages", ["m[-1:]", '[item for item in m if item.type != "ai"]'])
def test_selection_of_one_role_is_reported_if_the_hook_edits_nothing(runner, messages):
    hook = runner.build_hook(
        "after_agent", f'm = state["messages"]\nreturn {{"messages": {messages}}}'
    )
    run = runner.run_stack(hook, agent_input=create_input(), script=["Hi."])
    assert_finding(run, "ineffective-trim")
