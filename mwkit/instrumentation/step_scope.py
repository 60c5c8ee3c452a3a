"""A scope is the position in a trace at which new steps are added. It records models and tools."""

from bisect import insort
from collections.abc import Mapping
from dataclasses import dataclass
from operator import attrgetter
from types import CodeType
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.outputs import LLMResult
from langgraph.types import Command

from mwkit.instrumentation import compat
from mwkit.instrumentation.exceptions import encode_exception
from mwkit.instrumentation.recorder import Recorder, contain_errors
from mwkit.instrumentation.requests import serialize_model_call, serialize_tool_call
from mwkit.instrumentation.serializers import Payload, serialize_result
from mwkit.instrumentation.snapshots import CachedSnapshot
from mwkit.instrumentation.source import unwrap_function
from mwkit.instrumentation.thread_inheritance import current_scope
from mwkit.trace import WRAP_HOOKS, HandlerCall, RecordedException, Step, StepKind, Trace


@dataclass(eq=False, repr=False)  # A logged config must not expose unredacted values.
class Scope(BaseCallbackHandler):
    """LangChain adds the current scope to the callbacks of each model or tool that starts."""

    recorder: Recorder
    task: compat.NodeTask
    state: CachedSnapshot
    parent: Any = None
    step: Any = None
    """The enclosing `Step`, or None directly inside the model node or the tool node."""
    request: Any = None
    result: CachedSnapshot | None = None
    call: HandlerCall | None = None
    """Set if this is a call of the step's `handler`, rather than the step's own code."""
    has_steps: bool = False
    code: CodeType | None = None
    """A hook's code object, if its line numbers match the recorded source."""
    overrides: set[str] | None = None
    """In a wrap hook, the arguments of the `request.override` calls whose result is discarded."""

    run_inline = ignore_chain = ignore_retriever = ignore_custom_event = ignore_retry = True
    ignore_llm = ignore_chat_model = ignore_agent = False

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return BaseCallbackHandler, ()  # A deep copy or a pickle is a no-op handler.

    @property
    def hook(self) -> StepKind | None:
        return self.step.hook if self.step else None

    def get_open_scope(self) -> Scope:
        """Skip finished model and tool scopes, which a callback cannot remove from the context."""
        scope = self
        while scope.hook in ("model", "tool") and scope.step.end is not None:
            scope = scope.parent
        return scope

    def start_step(self, hook: StepKind, name: str, request: CachedSnapshot | None) -> Scope:
        """Add a step to this scope, and return the scope of the step's own code."""
        recorder, task = self.recorder, self.task
        depth = self.step.depth + 1 if self.step else recorder.depth
        step = Step(hook, name, recorder.get_time(), self.state.ref, depth, task.superstep)
        step.position, step.request = task.position, request.ref if request else None
        self.has_steps = True
        if self.step:
            (self.call.steps if self.call else self.step.inner).append(step)
        else:  # Parallel tool calls start in any order.
            insort(recorder.trace.steps, step, key=attrgetter("tick", "position"))
        return Scope(recorder, task, self.state, self, step, request)

    def add_rejected_call(self, tool_call: Mapping[str, Any], result: object) -> None:
        """Record a call of an unknown tool, which LangChain answers without a callback."""
        if self.recorder.reserve_step():
            capture = self.recorder.snapshots.capture
            name = self.recorder.encoder.encode_text(tool_call["name"])
            request = capture(tool_call, serialize_tool_call)
            step = self.start_step("tool", name, request).step
            step.result, step.end = capture(result, serialize_result).ref, step.start

    def add_event(self, event: object) -> None:
        """Add a `stream_writer` event to the current step, or else to this scope's step."""
        scope = (current_scope.get() or self).get_open_scope()
        if scope.hook == "model" and scope.parent.step and not scope.parent.call:
            scope = scope.parent  # A hook or a tool is forwarding the tokens of its own model call.
        scope._append_event(event)

    @contain_errors
    def _append_event(self, event: object) -> None:
        if self.step and self.recorder.reserve_step():
            self.step.events.append(self.recorder.encoder.encode(event))

    def record_side_effects(self) -> None:
        """Attribute the node's new direct writes, and its first `interrupt()`, to this step."""
        recorder, task = self.recorder, self.task
        if not task.is_interrupted and task.has_unanswered_interrupt():
            task.is_interrupted = self.step.interrupted = True
        for key, value in list(task.writes)[task.recorded_write_count :]:
            task.recorded_write_count += 1
            recorder.has_pending_updates = True
            if key in recorder.trace.keys:
                update = serialize_result({key: value})
                self.step.writes.append(recorder.snapshots.capture_typed(update, self.state).ref)

    def record_exception(self, error: BaseException) -> RecordedException:
        """Encode `error`. A cancellation also ends the nested calls, which get no callback."""
        raised = encode_exception(error, self.recorder.encoder)
        if raised.kind == "cancel":
            for run_id, scope in list(self.recorder.open_calls.items()):
                while scope and scope is not self:
                    scope = scope.parent
                if scope:
                    self.end_call(run_id, None, error)
        return raised

    @contain_errors
    def on_chat_model_start(
        self, serialized: Any, messages: Any, *, run_id: UUID, **kwargs: Any
    ) -> None:
        metadata, parameters = kwargs.get("metadata") or {}, kwargs.get("invocation_params") or {}
        name = str(metadata.get("ls_model_name") or serialized.get("name") or "model")
        tools = self._get_caller()._get_requested_tools()
        payload = serialize_model_call(messages[0], name, parameters, tools)
        if step := self.start_call("model", name, payload, run_id):
            step.streamed = compat.get_stream_kind(run_id, self.recorder.graph)

    @contain_errors
    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **kwargs: Any) -> None:
        replies = (getattr(g, "message", None) for batch in response.generations for g in batch)
        if step := self.end_call(run_id, reply := next(replies, None)):
            step.usage = _flatten_usage(getattr(reply, "usage_metadata", None) or {})

    @contain_errors
    def on_tool_start(
        self, serialized: Any, input_str: str, *, run_id: UUID, **kwargs: Any
    ) -> None:
        name, arguments = str(serialized.get("name")), kwargs.get("inputs")
        call = {"name": name, "args": input_str if arguments is None else arguments}
        self.start_call("tool", name, serialize_tool_call(call), run_id)

    @contain_errors
    def on_tool_end(self, output: Any, *, run_id: UUID, **kwargs: Any) -> None:
        step = self.end_call(run_id, output)
        if step and isinstance(output, Command):  # Findings cite its source, as for a hook.
            tool = compat.get_tools_by_name(self.recorder.graph).get(step.name)
            if function := getattr(tool, "func", None) or getattr(tool, "coroutine", None):
                step.source = self.recorder.add_source(unwrap_function(function))

    def on_llm_error(self, error: BaseException, *, run_id: UUID, **kwargs: Any) -> None:
        self.end_call(run_id, None, error)

    on_tool_error = on_llm_error

    @contain_errors
    def start_call(self, hook: StepKind, name: str, payload: Payload, run_id: UUID) -> Any:
        """Start a model or tool step, and make its scope current."""
        caller, recorder = self._get_caller(), self.recorder
        if not recorder.reserve_step():
            return None
        if caller.step and not caller.call:
            recorder.snapshots.generation += 1
        # A tool's request usually equals that of the `handler` call. A model's never does.
        is_handler_tool = hook == "tool" and caller.call
        base = caller.request if is_handler_tool else recorder.last_requests.get(hook)
        related = caller.request if caller.hook in WRAP_HOOKS else caller.state
        request = recorder.snapshots.capture(payload, tuple, base, related)
        recorder.last_requests[hook] = request
        scope = caller.start_step(hook, recorder.encoder.encode_text(name), request)
        recorder.open_calls[run_id] = scope
        current_scope.set(scope)
        return scope.step

    @contain_errors
    def end_call(self, run_id: UUID, result: object, error: BaseException | None = None) -> Any:
        """End the step `run_id` and return it, or return None if it was not recorded."""
        recorder, snapshots = self.recorder, self.recorder.snapshots
        if (scope := recorder.open_calls.pop(run_id, None)) is None:
            return None
        scope.step.end = recorder.get_time()
        snapshots.generation += 1
        if scope.hook == "tool":
            scope.record_side_effects()
        if error is not None:
            scope.step.raised = encode_exception(error, recorder.encoder)
        elif result is not None:
            scope.parent.result = snapshots.capture_typed(serialize_result(result), scope.state)
            scope.step.result = scope.parent.result.ref
            snapshots.generation += 1  # LangChain sets the agent's name on the reply next.
        return scope.step

    def _get_caller(self) -> Scope:
        """Prefer the current scope: a hook may reuse older callbacks, as `PIIMiddleware` does."""
        current = current_scope.get()
        is_same_run = current and current.recorder is self.recorder
        scope: Scope = (current if is_same_run else self).get_open_scope()
        # `generate` starts several model calls in sequence, which are siblings.
        while scope is not self and scope.hook == "model":
            scope = scope.parent.get_open_scope()
        return scope

    def _get_requested_tools(self) -> list[Any]:
        """Return the tools that the agent offers to a model that this scope calls."""
        if self.call:
            return list(getattr(self.request.source, "tools", ()))
        if self.step:
            return []
        declared = self.recorder.agent_spec.arguments.get("tools") or ()
        provider_tools = [tool for tool in declared if type(tool) is dict]
        return [*compat.get_tools_by_name(self.recorder.graph).values(), *provider_tools]


def _flatten_usage(usage: Mapping[str, Any]) -> dict[str, int]:
    details = (usage.get("input_token_details") or {}) | (usage.get("output_token_details") or {})
    names = ("cache_read", "cache_creation", "reasoning")
    counts = {**usage, **{f"{name}_tokens": details.get(name) or None for name in names}}
    return {name: count for name, count in counts.items() if type(count) is int}


def get_calling_scope() -> Scope | None:
    """Return the scope of an agent call that starts now, or None if it is a top-level run."""
    current: Scope | None = current_scope.get()
    if current is None or not current.recorder.is_recording:
        return None
    scope = current.get_open_scope()
    # A thread may start an agent after the tool that started the thread has returned.
    is_open = scope.call.end is None if scope.call else scope.step is not None
    return scope if is_open or scope.recorder.remaining_steps < 0 else None


def get_open_step(run_id: UUID | None) -> tuple[Trace, Step] | None:
    """Return the raw trace and the running model or tool step `run_id`, or else the innermost."""
    if (current := current_scope.get()) is None:
        return None
    scope = current.recorder.open_calls.get(run_id) if run_id else current.get_open_scope()
    return (scope.recorder.trace, scope.step) if scope and scope.hook in ("model", "tool") else None
