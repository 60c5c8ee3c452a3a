import gc
from textwrap import indent

import pytest
from langchain.agents.middleware import (
    AgentMiddleware,
    ModelFallbackMiddleware,
    ModelRetryMiddleware,
    ToolRetryMiddleware,
)
from langchain.agents.structured_output import ProviderStrategy, ToolStrategy
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command
from pydantic import BaseModel

from mwkit import ScriptedModel
from mwkit.middlewares import Fallback, ModelRetry, ToolCache
from mwkit.models import call
from mwkit.trace import WRAP_HOOKS
from tests.findings.support import FORWARD, HookRunner, assert_finding, assert_no_findings

INTERRUPT = f'interrupt("May I?")\n{FORWARD}'
LATE_INTERRUPT = 'result = handler(request)\ninterrupt("May I?")  # here\nreturn result'
APOLOGIES = {
    "wrap_model_call": 'AIMessage("Sorry.")',
    "wrap_tool_call": 'ToolMessage("Sorry.", tool_call_id=request.tool_call["id"])',
}


class Weather(BaseModel):
    sunny: bool


def build_try_body(hook, caught, statement=None):
    statement = statement or f"return {APOLOGIES[hook]}"
    return f"try:\n    {FORWARD}\nexcept {caught}:  # here\n    {statement}"


def build_prompt_body(text):
    return f"x = 1\nreturn handler(request.override(system_message=SystemMessage({text})))  # here"


@pytest.mark.parametrize("hook", WRAP_HOOKS)
@pytest.mark.parametrize("hidden", [False, True])
def test_wrap_hook_without_the_required_form_is_reported(runner, hook, hidden):
    retries = [ModelRetryMiddleware(initial_delay=0), ToolRetryMiddleware(initial_delay=0)]
    outer = [ModelFallbackMiddleware(ScriptedModel(["Hi."])), *retries] if hidden else []
    run = runner.run_stack(*outer, runner.build_hook(hook, FORWARD, is_async=not runner.is_async))
    finding = assert_finding(run, "sync-async-mismatch")
    assert ("never called" in finding.message) == hidden
    assert ("await handler" in finding.example) == runner.is_async
    assert finding.file.startswith("<example")


@pytest.mark.parametrize("hook", ["before_agent", "before_model", "after_model", "after_agent"])
def test_async_node_hook_is_reported_only_in_a_sync_run(runner, hook):
    run = runner.run_stack(runner.build_hook(hook, "pass", is_async=not runner.is_async))
    if runner.is_async:
        assert_no_findings(run)
    else:
        assert assert_finding(run, "sync-async-mismatch").hook == hook


class Misnamed(AgentMiddleware):
    async def before_model(self, state, runtime): ...


class MisnamedWrap(AgentMiddleware):
    async def wrap_model_call(self, request, handler):
        return await handler(request)


class NoAwait(AgentMiddleware):
    async def awrap_tool_call(self, request, handler):
        return handler(request)


class UsesCoroutine(AgentMiddleware):
    async def awrap_model_call(self, request, handler):
        return handler(request).result[0]


class NotAsync(AgentMiddleware):
    def abefore_model(self, state, runtime): ...


@pytest.mark.filterwarnings("ignore:coroutine .* was never awaited")
@pytest.mark.parametrize(
    ("kind", "mode", "expected_text"),
    [
        *((k, mode, "Name it") for k in (Misnamed, MisnamedWrap) for mode in ("sync", "async")),
        (NoAwait, "async", "Await it"),
        (UsesCoroutine, "async", "Await the call"),
        (NotAsync, "async", "Make it an `async def`"),
    ],
)
def test_misuse_of_async_or_await_is_reported(kind, mode, expected_text):
    run = HookRunner(mode=mode).run_stack(kind())
    assert expected_text in assert_finding(run, "sync-async-mismatch", kind.__name__).fix
    gc.collect()  # Python warns of the coroutine when it is collected.


@pytest.mark.filterwarnings("ignore:coroutine .* was never awaited")
def test_outer_layer_is_not_blamed_for_an_inner_coroutine():
    runner = HookRunner(mode="async")
    outer = runner.build_hook("wrap_tool_call", "return (handler(request)).content", "outer")
    assert_finding(runner.run_stack(outer, NoAwait()), "sync-async-mismatch", "NoAwait")
    gc.collect()


def test_explicit_not_implemented_error_has_no_finding(runner):
    assert_no_findings(
        runner.run_stack(runner.build_hook("wrap_tool_call", "raise NotImplementedError")), "failed"
    )


@pytest.mark.parametrize("hook", WRAP_HOOKS)
@pytest.mark.parametrize(
    "body",
    [
        "x = 1\nhandler(request)  # here",
        f"if request:\n    return None  # here\n{FORWARD}",
        f'if not request:\n    {FORWARD}\nreturn "Blocked."  # here',
        'handler(request)\nreturn {"nope": 1}  # here',
        "return request",
        'return HumanMessage("Hi.")',
    ],
)
def test_invalid_wrap_result_is_reported(runner, hook, body):
    assert_finding(
        runner.run_stack(runner.build_hook(hook, FORWARD, "outer"), runner.build_hook(hook, body)),
        "bad-wrap-return",
    )


@pytest.mark.parametrize(
    ("body", "expected_text"),
    [
        ("return request.override(tools=[])", "Give the request to `handler`"),
        ('return {"jump_to": "end"}', "cannot jump"),
        (f"try:\n    {FORWARD}\nexcept TimeoutError:\n    pass", "the last try fails"),
    ],
)
def test_fix_depends_on_the_invalid_result(runner, body, expected_text):
    run = runner.run_stack(runner.build_hook("wrap_model_call", body), script=[TimeoutError])
    assert expected_text in assert_finding(run, "bad-wrap-return").fix


@pytest.mark.parametrize("body", ["return Command(goto=END)", 'return ModelResponse("Hi.")'])
def test_invalid_model_result_is_blamed_on_the_innermost_layer(runner, body):
    outer = runner.build_hook(
        "wrap_model_call", "return ModelResponse((handler(request)).result)", "outer"
    )
    assert_finding(
        runner.run_stack(outer, runner.build_hook("wrap_model_call", body)), "bad-wrap-return"
    )


@pytest.mark.parametrize(
    ("hook", "body"),
    [
        *((hook, f"return {reply}") for hook, reply in APOLOGIES.items()),
        ("wrap_model_call", "return ModelResponse((handler(request)).result)"),
        ("wrap_model_call", "return ExtendedModelResponse(handler(request))"),
        ("wrap_tool_call", "return [handler(request)]"),
    ],
)
def test_valid_wrap_result_has_no_finding(runner, hook, body):
    assert_no_findings(runner.run_stack(runner.build_hook(hook, body)))


@pytest.mark.parametrize(
    ("strategy", "reply"),
    [(ToolStrategy, call("Weather", sunny=True)), (ProviderStrategy, '{"sunny": true}')],
)
def test_rebuilt_response_without_structured_output_is_reported(runner, strategy, reply):
    def run_variant(value):
        outer = runner.build_hook("wrap_model_call", FORWARD, "outer")
        inner = runner.build_hook(
            "wrap_model_call", f"r = handler(request)\nreturn {value}  # here"
        )
        return runner.run_stack(outer, inner, script=[reply], response_format=strategy(Weather))

    assert_finding(run_variant("ModelResponse(r.result)"), "lost-structured-output")
    assert_finding(run_variant("r.result[0]"), "lost-structured-output")
    assert_finding(
        run_variant("ExtendedModelResponse(ModelResponse(r.result))"), "lost-structured-output"
    )
    assert_no_findings(run_variant("ModelResponse(r.result, r.structured_response)"))
    assert_no_findings(
        run_variant('ModelResponse([AIMessage("Withheld.")], structured_response=None)')
    )


@pytest.mark.parametrize("hook", WRAP_HOOKS)
def test_broad_except_around_an_inner_interrupt_is_reported(runner, hook):
    def run_variant(body):
        stack = [(FORWARD, "outer"), (body, "subject"), (FORWARD, "between"), (INTERRUPT, "ask")]
        layers = [runner.build_hook(hook, *layer) for layer in stack]
        return runner.run_stack(*layers, checkpointer=InMemorySaver())

    assert_finding(run_variant(build_try_body(hook, "Exception")), "swallowed-interrupt")
    assert_finding(
        run_variant(build_try_body(hook, "BaseException", "raise ValueError")),
        "swallowed-interrupt",
    )
    assert_finding(run_variant(build_try_body(hook, "Exception", "pass")), "swallowed-interrupt")
    assert_no_findings(run_variant(build_try_body(hook, "TimeoutError")), "paused")
    assert_no_findings(run_variant(build_try_body(hook, "Exception", "raise")), "paused")
    assert_no_findings(run_variant(build_try_body(hook, "GraphInterrupt")))


@pytest.mark.parametrize(
    ("hook", "ask"),
    [
        ("before_model", 'interrupt("May I?")'),
        ("wrap_tool_call", f'if request.tool_call["args"]:\n    interrupt("May I?")\n{FORWARD}'),
    ],
)
def test_broad_except_around_own_interrupt_is_reported(runner, hook, ask):
    def run_variant(ask, excepts=""):
        body = f"try:\n{indent(ask, '    ')}\n{excepts}except Exception:  # here\n    return "
        return runner.run_stack(
            runner.build_hook(hook, body + APOLOGIES.get(hook, "")), checkpointer=InMemorySaver()
        )

    assert_finding(run_variant(ask), "swallowed-interrupt")
    assert_no_findings(run_variant(ask, "except GraphBubbleUp:\n    raise\n"), "paused")
    assert_no_findings(run_variant(ask.replace("interrupt(", "False and interrupt(")))


def pause_and_resume(runner, *stack):
    agent = runner.build_agent(
        *stack, script=[call("get_weather", city="Oslo")], checkpointer=InMemorySaver()
    )
    return runner.run_agent(agent), runner.run_agent(agent, Command(resume="yes"))


@pytest.mark.parametrize("hook", WRAP_HOOKS)
def test_interrupt_after_handler_is_reported_in_both_runs(runner, hook):
    outer = runner.build_hook(hook, FORWARD, "outer")
    paused, resumed = pause_and_resume(runner, outer, runner.build_hook(hook, LATE_INTERRUPT))
    assert "will run a second time" in assert_finding(paused, "repeated-on-resume").message
    assert "ran a second time" in assert_finding(resumed, "repeated-on-resume").message
    for run in pause_and_resume(runner, outer, runner.build_hook(hook, INTERRUPT)):
        assert_no_findings(run, "paused")


def test_result_cached_across_the_pause_has_no_finding(runner):
    runner.namespace["kept"] = {}
    body = """
        key = request.tool_call["id"]
        if key not in kept:
            kept[key] = handler(request)
        interrupt("May I?")
        return kept[key]
    """
    for run in pause_and_resume(runner, runner.build_hook("wrap_tool_call", body)):
        assert_no_findings(run, "paused")
    _, resumed = pause_and_resume(
        runner, runner.build_hook("wrap_tool_call", LATE_INTERRUPT), ToolCache()
    )
    assert_no_findings(resumed, "paused")


@pytest.mark.parametrize("base", [None, "You are helpful."])
def test_replaced_prompt_is_reported_and_edited_prompt_is_not(runner, base):
    def run_variant(*texts):
        names = ["outer", "subject", "inner"]
        stack = [
            runner.build_hook("wrap_model_call", build_prompt_body(t), n)
            for t, n in zip(texts, names, strict=False)
        ]
        return runner.run_stack(*stack, system_prompt=base)

    adds = "f'{request.system_prompt or \"\"} Answer in French.'"
    assert (
        "`outer`" in assert_finding(run_variant(adds, "'Be brief.'"), "overwritten-prompt").message
    )
    assert_finding(
        run_variant(adds, "'Answer in Chinese.'", "request.system_prompt + '!'"),
        "overwritten-prompt",
    )
    assert_finding(
        run_variant("'用中文回答。'", "[{'type': 'text', 'text': 'Be brief.'}]"),
        "overwritten-prompt",
    )
    assert_no_findings(run_variant("'Be brief.'", adds))
    assert_no_findings(run_variant("request.system_prompt or ''", "'Be brief.'"))
    assert_no_findings(run_variant(adds, "request.system_prompt.replace('French', 'Dutch')"))
    assert_no_findings(run_variant(adds, "request.system_prompt.upper()"))
    assert_no_findings(run_variant(adds, "[{'type': 'text', 'text': request.system_prompt}]"))


def test_prompt_moved_into_the_messages_has_no_finding(runner):
    body = """
        messages = [HumanMessage(request.system_prompt), *request.messages]
        return handler(request.override(system_message=None, messages=messages))
    """
    outer = runner.build_hook("wrap_model_call", build_prompt_body("'Be brief.'"), "outer")
    assert_no_findings(runner.run_stack(outer, runner.build_hook("wrap_model_call", body)))


def test_retry_that_hides_a_failure_from_a_fallback_is_reported(runner):
    def run_variant(*stack):
        return runner.run_stack(*stack, script=[TimeoutError])

    hook = "wrap_model_call"
    backup = runner.namespace["backup"] = ScriptedModel(["Hello."], repeat=True)
    switch = build_try_body(hook, "Exception", "return handler(request.override(model=backup))")
    loop = f"for _ in range(2):\n{indent(build_try_body(hook, 'TimeoutError', 'pass'), '    ')}\n"
    retry, built_in = (
        runner.build_hook(hook, f"{loop}return {APOLOGIES[hook]}"),
        ModelRetryMiddleware(initial_delay=0),
    )
    between = runner.build_hook(hook, FORWARD, "between")
    for fallback in (
        ModelFallbackMiddleware(backup),
        Fallback(model=backup),
        runner.build_hook(hook, switch, "backup_layer"),
    ):
        assert_finding(run_variant(fallback, between, retry), "masked-fallback")
        assert_finding(run_variant(fallback, built_in), "masked-fallback", "ModelRetryMiddleware")
        assert_no_findings(run_variant(built_in, fallback))
        assert_no_findings(run_variant(fallback, ModelRetry(delay=0)))
        assert_no_findings(runner.run_stack(fallback, built_in, script=[TimeoutError, "Hello."]))
    assert_no_findings(run_variant(between, built_in))
    assert_no_findings(
        run_variant(
            runner.build_hook(hook, "return handler(request.override(model=request.model))"),
            built_in,
        )
    )
    assert_no_findings(
        run_variant(
            ModelFallbackMiddleware(backup),
            runner.build_hook(hook, build_try_body(hook, "TimeoutError")),
        )
    )


def test_paused_hook_that_uses_the_store_has_no_finding(runner):
    hook = runner.build_hook("wrap_tool_call", f"request.runtime.store\n{LATE_INTERRUPT}")
    assert_no_findings(pause_and_resume(runner, hook)[0], "paused")


def test_fix_does_not_move_a_handler_call_whose_result_the_question_uses(runner):
    hook = runner.build_hook("wrap_tool_call", LATE_INTERRUPT.replace('"May I?"', "result.text"))
    finding = assert_finding(pause_and_resume(runner, hook)[0], "repeated-on-resume")
    assert "result.text" not in finding.example
