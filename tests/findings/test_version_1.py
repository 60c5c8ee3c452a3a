"""A version 1 file lacks some recorded facts, which loading derives from the stored source."""

import json

import msgspec
import pytest
from langchain.messages import AIMessage, HumanMessage

import mwkit
from tests.findings.support import FORWARD, HookRunner, get_example, record_source

NEWER_FIELDS = {
    *("identifiers", "only_selects", "is_stateless", "is_misnamed"),
    *("reuses_messages", "edited_message", "edited_prompt", "edited_request"),
}
PROMPTS = """
outer = dynamic_prompt(lambda request: "Answer in French.")
def translate(request):
    return request.system_prompt.replace("French", "Dutch")
@dynamic_prompt
def inner(request):
    return %s
agent(outer, inner).invoke(QUESTION)"""
APPROVAL = """
results = {}
@wrap_tool_call
def approve(request, handler):
    result = %shandler(request)
    interrupt("May I?")
    return result
agent(approve, checkpointer=InMemorySaver()).invoke(QUESTION, THREAD)"""
MISNAMED = """
class Audit(AgentMiddleware):
    async def wrap_model_call(self, request, handler):
        return await handler(request)
agent(Audit()).invoke(QUESTION)"""
FALLBACK = """
@wrap_model_call
def switch(request, handler):
    try:
        return handler(request)
    except Exception:
        return handler(request.override(model=ScriptedModel(["Hi."])))
agent(switch, ModelRetryMiddleware(initial_delay=0), script=[TimeoutError]).invoke(QUESTION)"""
REBUILD = get_example("lost-structured-output", fixed=False)
FORGIVE = get_example("swallowed-interrupt", fixed=False)
PROGRAMS = {
    "similar prompt": (PROMPTS % '"Answer in Chinese."', ["overwritten-prompt"]),
    "prompt from a helper": (PROMPTS % "translate(request)", []),
    "late interrupt": (APPROVAL % "", ["repeated-on-resume"]),
    "stored result": (APPROVAL % "results.get(1) or ", []),
    "misnamed": (MISNAMED, ["sync-async-mismatch"]),
    "own fallback": (FALLBACK, ["masked-fallback"]),
    "rebuilt response": (REBUILD, ["lost-structured-output"]),
    "explicit None": (REBUILD.replace("(messages)", "(messages, structured_response=None)"), []),
    "broad except": (FORGIVE, ["swallowed-interrupt"]),
    "named except": (FORGIVE.replace("except Exception", "except GraphInterrupt"), []),
}


def load_codes(run, path):
    """Return the codes of `run` after it is saved as version 1 and loaded."""

    def remove_newer_fields(entries):
        return {key: value for key, value in entries.items() if key not in NEWER_FIELDS}

    trace = json.loads(msgspec.json.encode(run.trace), object_hook=remove_newer_fields)
    path.write_text(json.dumps({"format": "mwkit-runs", "version": 1, "runs": [trace]}))
    return [finding.code for finding in mwkit.load(path)[0].findings]


@pytest.mark.filterwarnings("ignore:coroutine .* was never awaited")
@pytest.mark.parametrize("name", PROGRAMS)
def test_loaded_program_has_the_expected_findings(name, tmp_path):
    program, expected = PROGRAMS[name]
    assert load_codes(record_source(program)[-1], tmp_path / "run.json") == expected


@pytest.mark.parametrize(
    ("hook", "body", "expected"),
    [
        ("before_agent", 'return {"messages": state["messages"][-1:]}', ["ineffective-trim"]),
        (
            "before_agent",
            'return {"messages": [m.model_copy() for m in state["messages"][1:]]}',
            [],
        ),
        (
            "before_agent",
            'm = state["messages"][0]\nm.content = "x"\nreturn {"messages": [m]}',
            ["in-place-edit"],
        ),
        ("wrap_model_call", f'request.system_message.content += "!"\n{FORWARD}', ["in-place-edit"]),
    ],
)
def test_loaded_hook_has_the_expected_findings(hook, body, expected, tmp_path):
    runner, history = HookRunner(), [HumanMessage("1"), AIMessage("2"), HumanMessage("3")]
    middleware = runner.build_hook(hook, body)
    run = runner.run_stack(middleware, agent_input={"messages": history}, system_prompt="Hi.")
    assert load_codes(run, tmp_path / "run.json") == expected
