"""Record each call of a graph node, a wrap hook, or a wrap hook's `handler`.

A `_record_*` generator surrounds one call. It yields the scope to make the call in, and receives
the result and the exception. If it returns without yielding, the call is not recorded.
"""

import functools
import inspect
import sys
import traceback
from collections.abc import Callable, Generator
from contextvars import ContextVar
from typing import Any

from mwkit.instrumentation import blocking_probe, compat
from mwkit.instrumentation.agent_spec import AgentSpec, HookMethod
from mwkit.instrumentation.histories import has_edited_message
from mwkit.instrumentation.monkeypatch import Function
from mwkit.instrumentation.recorder import Recorder, contain_errors
from mwkit.instrumentation.serializers import serialize_result, serialize_state
from mwkit.instrumentation.snapshots import CachedSnapshot
from mwkit.instrumentation.step_scope import Scope
from mwkit.instrumentation.thread_inheritance import current_scope
from mwkit.trace import HandlerCall

current_recorder: ContextVar[Recorder | None] = ContextVar("mwkit_recorder", default=None)

type _Outcome = tuple[object, BaseException | None]
type _Recording = Generator[Scope, _Outcome, Any]


class _Span:
    """The context manager of one call. It advances `recording` before and after the call."""

    result: Any = None

    def __init__(self, recorder: Recorder, recording: _Recording) -> None:
        self.recorder, self._recording = recorder, recording
        self.scope: Any = self._advance(None)

    def __enter__(self) -> None:
        self._token = current_scope.set(self.scope)

    def __exit__(self, _type: object, error: BaseException | None, _traceback: object) -> None:
        if not isinstance(error, GeneratorExit):  # Another context closes an abandoned coroutine.
            current_scope.reset(self._token)
            self._advance((self.result, error))

    @contain_errors
    def _advance(self, outcome: Any) -> Scope | None:
        try:
            return self._recording.send(outcome)
        except StopIteration:
            return None


def instrument_node(graph: Any, node: str, is_async: bool, method: HookMethod | None) -> None:
    """Wrap the function of a node hook's node, or of the model or tool node if `method` is None."""

    def start_span(args: list[Any], kwargs: dict[str, Any]) -> _Span | None:
        recorder = current_recorder.get()
        return _Span(recorder, _record_node(recorder, method, args, kwargs)) if recorder else None

    def wrap(function: Function) -> Function:
        return functools.wraps(function)(_wrap_function(function, is_async, start_span))

    compat.wrap_node_function(graph, node, is_async, wrap)


def instrument_wrap_hook(agent_spec: AgentSpec, method: HookMethod) -> Function:
    def start_span(args: list[Any], _: object) -> _Span | None:
        parent = current_scope.get()
        if parent and parent.recorder.agent_spec is agent_spec:
            return _Span(parent.recorder, _record_wrap_hook(parent, method, args))
        return None

    function = getattr(method.middleware, method.name)
    wrapper = functools.wraps(function)(_wrap_function(function, method.is_async, start_span))
    vars(wrapper)["__signature__"] = inspect.signature(function)  # LangChain reads it on each call.
    return wrapper


def _wrap_function(function: Function, is_async: bool, start_span: Callable[..., Any]) -> Function:
    """`start_span(args, kwargs)` may replace arguments in place."""

    def call(*args: Any, **kwargs: Any) -> Any:
        span = start_span(arguments := list(args), kwargs)
        if not span or not span.scope:
            return function(*args, **kwargs)
        with span:
            span.result = function(*arguments, **kwargs)
        return span.result

    async def acall(*args: Any, **kwargs: Any) -> Any:
        span = start_span(arguments := list(args), kwargs)
        if not span or not span.scope:
            return await function(*args, **kwargs)
        with span:
            step = None if span.scope.call else span.scope.step
            span.result = await blocking_probe.measure_blocking(
                function(*arguments, **kwargs), step
            )
        return span.result

    return acall if is_async else call


def _record_node(
    recorder: Recorder, method: HookMethod | None, args: list[Any], kwargs: dict[str, Any]
) -> _Recording:
    # The tool node receives its calls instead of the state.
    tool_call = args[0][0] if type(args[0]) is list else None
    task = compat.get_node_task()
    scope = Scope(recorder, task, recorder.enter_node(task, None if tool_call else args[0]))
    if method and recorder.reserve_step():
        scope = scope.start_step(method.hook, method.step_name, None)
    compat.wrap_stream_writer(scope.add_event, kwargs)
    if method and scope.step:
        result, error = yield from _record_hook(scope, method)
    else:
        result, error = yield scope
    if result is not None:
        recorder.has_pending_updates = True
        if tool_call and not scope.has_steps:
            scope.add_rejected_call(tool_call, result)
    elif error is not None and (raised := scope.record_exception(error)).kind == "pause":
        recorder.interrupt = raised


def _record_wrap_hook(parent: Scope, method: HookMethod, args: list[Any]) -> _Recording:
    recorder, (request, handler) = parent.recorder, args
    if not recorder.reserve_step():
        return
    base = parent.request or recorder.last_requests.get(method.hook)
    parent.state, snapshot = _capture_request(parent, request, base)
    if not parent.request:
        recorder.last_requests[method.hook] = snapshot
    scope = parent.start_step(method.hook, method.step_name, snapshot)
    scope.overrides, prompt = set(), getattr(request, "system_message", None)

    def start_span(args: list[Any], kwargs: dict[str, Any]) -> _Span:
        caller, request = sys._getframe(2), next(iter(args or kwargs.values()), None)
        line = caller.f_lineno if caller.f_code is scope.code else None
        return _Span(recorder, _record_handler(scope, request, prompt, line))

    args[1] = _wrap_function(handler, method.is_async, start_span)
    yield from _record_hook(scope, method)
    if scope.overrides and scope.step.calls:
        scope.step.unused_overrides = sorted(scope.overrides)
    parent.state, parent.result = scope.state, scope.result


def _record_hook(scope: Scope, method: HookMethod) -> _Recording:
    """Record the user's code of a node hook or a wrap hook, and return its outcome."""
    recorder, step = scope.recorder, scope.step
    step.source = recorder.add_source(method.function)
    code = getattr(method.function, "__code__", None)
    if code and code.co_firstlineno == recorder.trace.store.sources[step.source].line:
        scope.code = code
    # A sync hook may run on the event loop.
    clocks = (
        blocking_probe.read_clocks() if recorder.trace.is_async and not method.is_async else None
    )

    result, error = yield scope

    step.end = recorder.get_time()
    if clocks:
        blocking_probe.record_blocking(clocks, step)
    _record_state_edits(scope)
    if result is not None:
        snapshot = recorder.snapshots.capture(result, serialize_result, scope.result, scope.state)
        scope.result, step.result = snapshot, snapshot.ref
        if snapshot.history and all(call.result != step.result for call in step.calls):
            returned = set(map(id, serialize_result(result)[1] or ()))
            received = serialize_state(scope.state.source)[1] or ()
            step.reuses_messages = not returned.isdisjoint(map(id, received))
    elif error is not None:
        step.raised = scope.record_exception(error)
        frames = traceback.walk_tb(error.__traceback__)
        step.line = next((line for frame, line in frames if frame.f_code is scope.code), None)
    return result, error


def _record_handler(hook: Scope, request: Any, prompt: object, line: int | None) -> _Recording:
    """Record one call of `handler`. `prompt` is the system message that the hook received."""
    recorder, step, received = hook.recorder, hook.step, hook.request
    if recorder.remaining_steps < 0:
        return
    capture, serialize = recorder.snapshots.capture, recorder.requests.serialize
    _record_state_edits(hook)
    state, sent = _capture_request(hook, request, received)
    if sent.ref != received.ref and not step.calls:  # Later edits may be an inner layer's.
        edited = capture(received.source, serialize, received, hook.state)
        step.edited_request = edited.ref != received.ref
        if prompt and received.source.system_message is prompt:
            old, new = (snapshot.values["system_prompt"].ref for snapshot in (received, edited))
            step.edited_prompt = old != new
    state_ref = None if state.ref == hook.state.ref else state.ref
    step.calls.append(call := HandlerCall(recorder.get_time(), sent.ref, state_ref, line))
    scope = Scope(recorder, hook.task, state, hook, step, sent, call=call)

    result, error = yield scope

    if not scope.has_steps or recorder.remaining_steps < 0:  # Unrecorded code may have run.
        recorder.snapshots.generation += 1
    if error is not None:
        call.raised = scope.record_exception(error)
    elif not scope.has_steps and (tool_call := getattr(request, "tool_call", None)):
        scope.add_rejected_call(tool_call, result)
    call.end = recorder.get_time()
    # The edits of the inner layers are not the hook's, so they become its new baseline.
    hook.state = capture(hook.state.source, serialize_state, scope.state)
    if (left := capture(request, serialize, sent, scope.state).ref) != sent.ref:
        call.left = left
    if result is not None:
        hook.result = capture(result, serialize_result, scope.result, hook.state)
        call.result = hook.result.ref


def _capture_request(
    scope: Scope, request: object, base: CachedSnapshot | None
) -> tuple[CachedSnapshot, CachedSnapshot]:
    """Return snapshots of the state in `request`, and of `request` itself."""
    capture = scope.recorder.snapshots.capture
    state = capture(getattr(request, "state", scope.state.source), serialize_state, scope.state)
    return state, capture(request, scope.recorder.requests.serialize, base, state)


def _record_state_edits(hook: Scope) -> None:
    """Record what the hook's own code, which has just run, did to the state."""
    snapshots, before = hook.recorder.snapshots, hook.state
    snapshots.generation += 1
    hook.state = snapshots.capture(before.source, serialize_state, before)
    if hook.state.ref != before.ref:
        hook.step.edits.append((before.ref, hook.state.ref))
        hook.step.edited_message |= bool(before.history and has_edited_message(before.history))
    hook.record_side_effects()
