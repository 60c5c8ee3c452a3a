import asyncio

import pytest

import mwkit
from mwkit import ScriptedModel
from mwkit.trace import HOOKS, WRAP_HOOKS
from tests.findings.support import FORWARD, HookRunner, assert_finding, assert_no_findings

EDIT_REPLY = 'm = state["messages"][-1]\nreturn {"messages": [AIMessage(%s, id=m.id)]}  # here'
REPLACE_REPLY = (
    'm = state["messages"][-1]\nreturn {"messages": [RemoveMessage(m.id), AIMessage("No.")]}'
)


@pytest.mark.parametrize(
    ("hook", "body"),
    [
        ("after_model", EDIT_REPLY % 'm.text.replace("4417", "**17")'),
        ("after_agent", EDIT_REPLY % '"Withheld."'),
        ("after_model", EDIT_REPLY % 'm.text.replace("The code", "The barcode")'),
        ("after_model", REPLACE_REPLY),
        ("after_model", 'return {"messages": [RemoveMessage(state["messages"][-1].id)]}'),
        ("wrap_model_call", 'handler(request)\nreturn AIMessage("Withheld.")  # here'),
        ("wrap_model_call", 'r = handler(request)\nr.result[0].content = "No."  # here\nreturn r'),
    ],
)
def test_redaction_of_a_streamed_reply_is_reported(runner, hook, body):
    stack = [runner.build_hook("wrap_model_call", FORWARD, "outer"), runner.build_hook(hook, body)]
    script = ["The code is 4417."]
    finding = assert_finding(
        runner.run_stack(*stack, script=script, stream="messages"), "redacted-after-streaming"
    )
    assert script[0] not in str(finding)
    assert_no_findings(runner.run_stack(*stack, script=script, stream="updates"))
    fixed = runner.run_stack(runner.paste_fix(finding), script=script, stream="messages")
    assert_no_findings(fixed)
    assert fixed.reply != script[0]


@pytest.mark.parametrize("text", ['m.text + " Bye."', "m.text.upper()", 'f"**{m.text.strip()}**"'])
def test_reformatting_a_streamed_reply_has_no_finding(runner, text):
    assert_no_findings(
        runner.run_stack(
            runner.build_hook("after_model", EDIT_REPLY % text),
            script=["Hi you. "],
            stream="messages",
        )
    )


@pytest.mark.parametrize("which", ["REMOVE_ALL_MESSAGES", 'state["messages"][0].id'])
def test_trimming_after_streaming_has_no_finding(runner, which):
    forget = runner.build_hook("after_agent", f'return {{"messages": [RemoveMessage({which})]}}')
    assert_no_findings(runner.run_stack(forget, stream="messages"))


def test_fix_for_an_event_stream_mentions_the_reader():
    runner = HookRunner(mode="async")
    agent = runner.build_agent(
        runner.build_hook("after_model", EDIT_REPLY % '"No."'), script=["The code is 4417."]
    )

    async def read_events():
        return [event async for event in agent.astream_events({"messages": "Hi"})]

    with mwkit.watch() as runs:
        asyncio.run(read_events())
    assert "events" in assert_finding(runs[0], "redacted-after-streaming").fix


@pytest.mark.parametrize("hook", HOOKS)
def test_untagged_inner_model_call_is_reported(runner, hook):
    runner.namespace["judge"] = ScriptedModel(["sunny"], repeat=True)
    rest = FORWARD if hook in WRAP_HOOKS else "return None"
    quiet = 'judge.invoke("Safe?", {"tags": ["nostream"]})'
    leaky = runner.build_hook(hook, f'{quiet}\njudge.invoke("Sure?")  # here\n{rest}')
    assert_finding(runner.run_stack(leaky, stream="messages"), "leaked-inner-stream")
    assert_no_findings(runner.run_stack(leaky))
    assert_no_findings(
        runner.run_stack(runner.build_hook(hook, f"{quiet}\n{rest}"), stream="messages")
    )


def test_inner_model_that_provides_the_reply_has_no_finding(runner):
    runner.namespace["backup"] = ScriptedModel(["Hello."], repeat=True)
    wrap = runner.build_hook("wrap_model_call", "return backup.invoke(request.messages)")
    assert_no_findings(runner.run_stack(wrap, stream="messages"))
    body = 'return {"messages": [backup.invoke("Hi")], "jump_to": "end"}'
    assert_no_findings(
        runner.run_stack(runner.build_hook("before_model", body, jumps=["end"]), stream="messages")
    )
