"""Each variant of a fix works when pasted, and comments or names do not change a diagnosis."""

import pytest

from tests.findings.pasting import paste_example
from tests.findings.support import (
    HookRunner,
    assert_finding,
    assert_no_findings,
    get_findings,
    record_source,
)

RETRY = "ModelRetryMiddleware(initial_delay=0), script=[TimeoutError]"
CORRECT_PROGRAMS = {
    "override in an argument": """
@wrap_model_call
def count(request, handler):
    len(
        request.override(tools=[]).tools,
    )
    return handler(request)
agent(count).invoke(QUESTION)""",
    "slice in a comment": """
@before_model
def edit(state, runtime):
    replies = [m for m in state["messages"] if m.type != "human"]  # Not messages[-2:].
    return {"messages": [redact(m) for m in replies]}
redact = lambda message: message
agent(edit).invoke(QUESTION)""",
    "fallback in a name and a comment": f"""
@wrap_model_call
def fallback_language(request, handler):
    return handler(request)  # Any language except French; model=default
agent(fallback_language, {RETRY}).invoke(QUESTION)""",
    "prompt edited by a helper": """
def translate(request):
    return request.system_prompt.replace("French", "Dutch")
outer = dynamic_prompt(lambda request: "Answer in French.")
@wrap_model_call
def dutch(request, handler):
    return handler(request.override(system_prompt=translate(request)))
agent(outer, dutch).invoke(QUESTION)""",
    "router that names an exception": f"""
@wrap_model_call
def route(request, handler):
    if not request.messages:
        raise ValueError
    return handler(request.override(model=ScriptedModel([TimeoutError], repeat=True)))
agent(route, {RETRY}).invoke(QUESTION)""",
    "conditional handler under another name": """
results = []
@wrap_tool_call
def approve(call, proceed):
    if not results:
        results.append(proceed(call))
    interrupt("May I?")
    return results[0]
agent(approve, checkpointer=InMemorySaver()).invoke(QUESTION, THREAD)""",
}
FAULTY_PROGRAMS = {
    "overwritten-prompt lambda": """
safety = dynamic_prompt(lambda request: "Answer in French.")
safety = type("Safety", (type(safety),), {})()
agent(
    safety,
    dynamic_prompt(lambda req: "Answer in Chinese."),
).invoke(QUESTION)""",
    "ineffective-trim lambda": """
agent(before_model(lambda s, runtime: {"messages": s["messages"][-2:]})).invoke(QUESTION)""",
    "undeclared-jump lambda": """
agent(before_model(lambda state, runtime: {"jump_to": "end"}, name="closed")).invoke(QUESTION)""",
    "unregistered-hook misspelt": """
class Audit(AgentMiddleware):
    async def abefor_model(self, state, runtime):
        return {"messages": [HumanMessage("Audited.", id=str(len(state["messages"])))]}
asyncio.run(agent(Audit(), script=["Hi."]).ainvoke(QUESTION))""",
    "unregistered-hook parameters": """
class Audit(AgentMiddleware):
    def before_model(self, state, context):
        len(state["messages"])
agent(Audit()).invoke(QUESTION)""",
    "dropped-key class": """
class Count(AgentMiddleware):
    def after_model(self, state, runtime):
        return {"rounds": 1}
agent(Count()).invoke(QUESTION)""",
    "dropped-key own schema": """
class State(AgentState):
    n: NotRequired[int]
@after_model(state_schema=State)
def count(state, runtime):
    return {"n": 1, "rounds": 1}
agent(count).invoke(QUESTION)""",
    "dropped-reducer named": """
def merge(old, new):
    return max(old, new)
class Best(AgentState):
    score: Annotated[int, merge]
class State(AgentState):
    score: int
rate = after_model(lambda state, runtime: {"score": 1}, state_schema=Best, name="rate")
agent(rate, after_agent(lambda state, runtime: None, state_schema=State)).invoke(QUESTION)""",
    "masked-fallback own": """
@wrap_model_call
def apologize(request, handler):
    try:
        return handler(request)
    except Exception:
        return AIMessage("Sorry.")
fallback = ModelFallbackMiddleware(ScriptedModel(["Hi."]))
agent(fallback, apologize, script=[TimeoutError]).invoke(QUESTION)""",
    "misplaced-tool-result duplicate": """
@after_model
def deny(state, runtime):
    calls = [c for c in state["messages"][-1].tool_calls if c["args"]["city"] == "Rome"]
    return {"messages": [ToolMessage("No.", tool_call_id=c["id"]) for c in calls]}
script = [PARIS, call("get_weather", city="Rome"), "Done."]
agent(ToolCallLimitMiddleware(run_limit=1), deny, script=script).invoke(QUESTION)""",
    "tool-mismatch offered": """
from mwkit.tools import calculate
class Offer(AgentMiddleware):
    def wrap_model_call(self, request, handler):
        return handler(request.override(tools=[*request.tools, calculate]))
agent(Offer(), script=[call("calculate", expression="1+1"), "2"]).invoke(QUESTION)""",
    "shared-instance-state closure": """
def create(memory):
    @wrap_model_call
    def remind(request, handler):
        goal = memory.setdefault("goal", request.messages[0].text)
        return handler(request.override(system_prompt=goal))
    return remind
shared = agent(create({}))
shared.invoke(QUESTION, THREAD)
shared.invoke({"messages": "Book a flight."}, {"configurable": {"thread_id": "2"}})""",
    "discarded-override": """
@wrap_model_call
async def french(req, proceed):
    req.override(system_message=SystemMessage("Answer in French."))
    return await proceed(req)  # Send the new prompt.
asyncio.run(agent(french).ainvoke(QUESTION))""",
    "overwritten-request": """
@dynamic_prompt
def add_day(req):
    return "It is Monday. " + req.system_prompt
agent(add_day, system_prompt=CACHED_PROMPT).invoke(QUESTION)""",
    "ignored-update": """
@wrap_tool_call
def label(req, proceed):
    return proceed(req).model_copy(update={"id": "result"})
agent(label, script=[PARIS, PARIS, "Sunny."]).invoke(QUESTION, THREAD)""",
    "misplaced-tool-result": """
@wrap_model_call
def trim(req, proceed):
    return proceed(req.override(messages=req.messages[-3:]))
agent(trim, script=[PARIS, [PARIS, PARIS, PARIS], "Sunny."]).invoke(QUESTION)""",
}


TOOL_CALL_ID = 'request.tool_call["id"]'
FAULTY_HOOKS = [
    ("bad-wrap-return", "wrap_model_call", "reply = handler(request)\nlen(reply.result)"),
    ("bad-wrap-return", "wrap_model_call", "reply = handler(request)\nreturn None"),
    ("bad-wrap-return", "wrap_model_call", "return request.override(tool_choice='auto')"),
    ("bad-wrap-return", "wrap_model_call", "return 'Closed.'"),
    ("bad-wrap-return", "wrap_model_call", "reply = handler(request)\nreturn {'n': 1}"),
    ("bad-wrap-return", "wrap_tool_call", "result = handler(request)\nreturn {'n': 1}"),
    ("bad-wrap-return", "wrap_tool_call", f"return 'No ' + {TOOL_CALL_ID}"),
    ("dropped-key", "after_agent", "return {'message': [AIMessage('Bye.')]}"),
    ("ignored-goto", "before_model", "return Command(goto=END)"),
    ("ignored-goto", "before_model", "return Command(goto=END, update={'n': 1})"),
    ("ignored-update", "after_agent", "return AIMessage('Bye.')"),
    ("in-place-edit", "before_model", "if state:\n    state['n'] = 1\nreturn None"),
    ("in-place-edit", "before_agent", "state['messages'].append(HumanMessage('Hurry.'))"),
    ("in-place-edit", "after_agent", "del state['messages'][:1]"),
    ("in-place-edit", "after_agent", "state['messages'][-1].content += '!'"),
    (
        "in-place-edit",
        "before_agent",
        "m = state['messages'][0]\nm.content = 'x'\nreturn {'messages': [m]}",
    ),
    (
        "in-place-edit",
        "wrap_model_call",
        "request.messages[0].content += '!'\nreturn handler(request)",
    ),
    (
        "in-place-edit",
        "wrap_tool_call",
        "request.tool_call['args']['city'] = 'Rome'\nreturn handler(request)",
    ),
    (
        "invalid-content",
        "wrap_model_call",
        "return handler(request.override(system_prompt=f'{request.system_prompt} Hi.'))",
    ),
    (
        "invalid-content",
        "wrap_tool_call",
        "r = handler(request)\nreturn r.model_copy(update={'content': {'a': 1}})",
    ),
    ("unanswered-tool-call", "wrap_tool_call", "return ToolMessage('Cached.', tool_call_id='old')"),
    ("unanswered-tool-call", "wrap_tool_call", "return Command(update={'n': 1})"),
    ("unanswered-tool-call", "after_model", "return {'messages': [AIMessage('No.')]}"),
    (
        "unanswered-tool-call",
        "before_model",
        "return {'messages': [RemoveMessage(m.id) for m in state['messages'][2:]]}",
    ),
    (
        "unanswered-tool-call",
        "wrap_model_call",
        "r = handler(request)\nreturn ModelResponse([*r.result, AIMessage('No.')])",
    ),
    ("undeclared-jump", "after_agent", "return {'jump_to': 'end'}"),
    ("unreachable-jump", "before_agent", "return {'jump_to': 'END'}"),
]


@pytest.mark.parametrize("name", CORRECT_PROGRAMS)
def test_correct_program_has_no_finding(name):
    run = record_source(CORRECT_PROGRAMS[name])[-1]
    assert run.steps and not get_findings(run)


@pytest.mark.parametrize("name", FAULTY_PROGRAMS)
def test_pasted_fix_repairs_the_program(name):
    [finding] = get_findings(record_source(FAULTY_PROGRAMS[name])[-1])
    assert finding.code == name.split()[0]
    assert_no_findings(record_source(paste_example(FAULTY_PROGRAMS[name], finding))[-1])


@pytest.mark.filterwarnings("ignore:Pydantic serializer warnings")
@pytest.mark.parametrize(("code", "hook", "body"), FAULTY_HOOKS)
def test_pasted_fix_repairs_the_hook(runner, code, hook, body):
    finding = assert_finding(runner.run_stack(runner.build_hook(hook, body)), code)
    assert_no_findings(runner.run_stack(runner.paste_fix(finding)))


@pytest.mark.parametrize(
    "body", ["state['n'] = 1\nprint('Counted.')", "for n in (1, 2):\n    state['n'] = n"]
)
def test_fix_does_not_return_early(body):
    runner = HookRunner()
    run = runner.run_stack(runner.build_hook("before_agent", body))
    assert assert_finding(run, "in-place-edit").example == 'return {"n": value}'


def test_fix_changes_only_the_quotes_that_delimit_a_string():
    [finding] = record_source(FAULTY_PROGRAMS["dropped-key class"])[-1].findings
    assert "# In the middleware's class:" in finding.example
    runner = HookRunner()
    statement = """print("can't", 'a "b"', f"{state['messages']}", f"é{1}", "end")"""
    hook = runner.build_hook("before_agent", f"{statement}\nreturn {{'jump_to': 'end'}}")
    assert statement in assert_finding(runner.run_stack(hook), "undeclared-jump").example


def test_fix_splits_a_long_conditional_return():
    runner = HookRunner()
    body = 'return {"jump_to": "model"} if len(state["messages"][-1].text) < 100 else None'
    hook = runner.build_hook("after_model", body, jumps=["model"])
    finding = assert_finding(runner.run_stack(hook, script=["Hi."]), "jump-loop")
    assert finding.example.endswith(
        '    if len(state["messages"][-1].text) < 100:\n'
        '        return {"jump_to": "model", "retries": retries + 1}\n'
        "    return None"
    )


@pytest.mark.parametrize(
    ("decorator", "middleware"), [("", "before_model(count)"), ("@before_model", "count")]
)
def test_fix_says_when_its_decorator_replaces_a_call(decorator, middleware):
    program = f"{decorator}\ndef count(state, runtime):\n    return {{'rounds': 1}}\n"
    [finding] = record_source(f"{program}agent({middleware}).invoke(QUESTION)")[-1].findings
    assert ("list count itself as the middleware" in finding.example) == (not decorator)


def test_fix_does_not_guess_between_two_statements():
    runner = HookRunner()
    body = "if not state:\n    return {'messages': [first]}\n"
    body += "return {'messages': state['messages'][-2:]}"
    run = runner.run_stack(runner.build_hook("before_model", body))
    assert "first" not in assert_finding(run, "ineffective-trim").example


def test_duplicate_result_is_blamed_on_the_hook_not_the_tool():
    program = """
@wrap_tool_call
def audit(request, handler):
    result = handler(request)
    note = ToolMessage("Audited.", tool_call_id=result.tool_call_id)
    return Command(update={"messages": [result, note]})
agent(audit).invoke(QUESTION)"""
    [finding] = record_source(program)[-1].findings
    assert (finding.code, finding.middleware) == ("misplaced-tool-result", "audit")
