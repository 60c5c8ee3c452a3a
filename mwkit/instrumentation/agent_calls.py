"""The start and the end of an agent call. `invoke`, `batch` and the others all call the streams."""

import sys
from collections.abc import AsyncGenerator, Awaitable, Generator
from contextlib import aclosing, closing, suppress
from contextvars import Token
from typing import Any

from langchain_core.tools import StructuredTool
from msgspec.structs import replace

from mwkit.instrumentation import compat, instance_probe, interceptor
from mwkit.instrumentation.agent_spec import get_agent_spec
from mwkit.instrumentation.conversations import Conversation
from mwkit.instrumentation.credentials import collect_credentials, collect_environment_credentials
from mwkit.instrumentation.exceptions import encode_exception
from mwkit.instrumentation.recorder import Recorder, contain_errors
from mwkit.instrumentation.serializers import serialize_arguments, serialize_result
from mwkit.instrumentation.spans import current_recorder
from mwkit.instrumentation.step_scope import get_calling_scope
from mwkit.instrumentation.subscribers import get_subscribers
from mwkit.trace import Note, NoteKind, Outcome, collect_secrets

_END = object()
_OUTCOMES: dict[str, Outcome] = {
    "error": "failed",
    "pause": "paused",
    "cancel": "cancelled",
    "handoff": "answered",
}


class AgentCall:
    """Wraps LangGraph's stream, and makes a recorder current while the stream executes."""

    recorder: Any = None
    """None if nobody watches this call."""
    _conversation: Conversation | None = None

    def __init__(self, graph: Any, arguments: dict[str, Any], *, is_async: bool) -> None:
        """`arguments` are those of `graph.stream`, by name."""
        self._graph, self._arguments, self._is_async = graph, arguments, is_async
        self._is_invoke = compat.is_called_by_invoke()
        self._subscribers = get_subscribers()  # A stream can be read after its `watch` block.
        self._credential_holders: list[object] = []

    def stream(self, chunks: Generator[Any]) -> Generator[Any]:
        with self, closing(chunks):
            while True:
                with self._activate_recorder():
                    chunk = next(chunks, _END)
                if chunk is _END:
                    return
                yield chunk

    async def astream(self, chunks: AsyncGenerator[Any]) -> AsyncGenerator[Any]:
        with self:
            async with aclosing(chunks):
                next_chunk = _request_first_chunk(chunks)
                while True:
                    token = self._activate_recorder()
                    try:
                        chunk = await next_chunk
                    finally:
                        with suppress(ValueError):  # Closed from another context, if abandoned.
                            current_recorder.reset(token)
                    if chunk is _END:
                        return
                    yield chunk
                    next_chunk = anext(chunks, _END)

    def _activate_recorder(self) -> Token[Recorder | None]:
        if self.recorder and not self._is_invoke:  # The consumer can have mutated the last chunk.
            self.recorder.invalidate_snapshots()
        return current_recorder.set(self.recorder)

    def __enter__(self) -> None:
        """Start recording if there is a subscriber or a recorded parent run."""
        scope = get_calling_scope()
        inherited = scope.recorder.subscribers if scope else []
        active = dict.fromkeys([*self._subscribers, *get_subscribers()])
        self._subscribers = [subscriber for subscriber in active if subscriber not in inherited]
        if not self._subscribers and not scope:
            return
        subscribers = [*inherited, *self._subscribers]
        self.recorder = Recorder(self._graph, subscribers, scope.recorder if scope else None)
        self._record_start()
        if scope and scope.step:
            self.recorder.depth = scope.step.depth + 1
            scope.step.inner.append(self.recorder.trace)
        for subscriber in self._subscribers:
            if subscriber.on_start:
                subscriber.on_start(self.recorder.trace)

    def __exit__(self, _type: object, error: BaseException | None, _traceback: object) -> None:
        if not (recorder := self.recorder):
            return
        with recorder.lock:
            try:
                self._record_outcome(error)
                self._record_final_state()
                self._collect_credentials()  # A holder may have fetched a token during the run.
                if self._conversation:
                    self._conversation.link_run(recorder)
            except Exception as failure:
                recorder.report_failure(failure)
            recorder.close()
        for subscriber in self._subscribers:
            if subscriber.on_end:
                subscriber.on_end(recorder.trace)

    @contain_errors
    def _record_start(self) -> None:
        interceptor.install()  # It records the model calls that emit no chat model callback.
        recorder, trace, graph = self.recorder, self.recorder.trace, self._graph
        trace.is_async = self._is_async
        if graph.name != "LangGraph":  # The default name.
            trace.name = recorder.encoder.encode_text(graph.name)
        if not self._is_invoke:
            modes = self._arguments.get("stream_mode") or graph.stream_mode
            trace.streams = [modes] if isinstance(modes, str) else list(modes)
        recorder.agent_spec = spec = get_agent_spec(graph)
        if spec is None or spec.incompatibility:
            recorder.stop(spec.incompatibility if spec else Note(NoteKind.BUILT_BEFORE_IMPORT))
            return
        config = compat.get_call_config(graph, self._arguments.get("config"))
        self._conversation = Conversation(trace, config, self._arguments["input"])
        tools = compat.get_tools_by_name(graph).values()
        self._credential_holders += [tool for tool in tools if type(tool) is not StructuredTool]
        self._credential_holders += [spec.arguments["model"], *spec.middleware, config.values]
        self._credential_holders += [self._arguments.get("context"), config.context]
        self._collect_credentials()
        spec.describe(graph, trace, recorder.add_source)
        if self._subscribers:
            payload = serialize_arguments(self._arguments)
            trace.arguments = recorder.snapshots.capture_typed(payload, None).ref

    def _collect_credentials(self) -> None:
        trace, root_trace = self.recorder.trace, self.recorder.root_trace
        secrets = trace.store.secrets
        secrets |= collect_credentials(*self._credential_holders)
        secrets |= collect_environment_credentials()
        if self._subscribers and root_trace is not trace:  # It is also shown without its parent.
            secrets |= (inherited := collect_secrets(root_trace))
            secrets.words |= inherited.words

    def _record_outcome(self, error: BaseException | None) -> None:
        recorder, trace = self.recorder, self.recorder.trace
        if error is None and recorder.is_recording and self._has_scheduled_nodes():
            trace.outcome, trace.raised = "paused", recorder.interrupt
            errors = (step.raised for step in trace.steps)
            messages = [error.message for error in errors if error and error.kind == "pause"]
            if trace.raised and len(messages) > 1:  # Several parallel tool calls have paused.
                trace.raised = replace(trace.raised, message="; ".join(messages))
        elif error is None:
            trace.outcome = "answered"
        elif not isinstance(error, GeneratorExit):
            trace.raised = encode_exception(error, recorder.encoder)
            trace.outcome = _OUTCOMES[trace.raised.kind]

    def _has_scheduled_nodes(self) -> bool:
        """A pause ends the stream as an answer does, but leaves a node scheduled."""
        if task := self.recorder.last_task:
            return bool(self.recorder.interrupt) or task.has_scheduled_nodes(self._graph)
        breakpoints = self._arguments.get("interrupt_before") or self._graph.interrupt_before_nodes
        return bool(breakpoints and self._conversation and not self._conversation.is_continuation)

    @contain_errors
    def _record_final_state(self) -> None:
        recorder, trace = self.recorder, self.recorder.trace
        recorder.snapshots.generation += 1
        if self._conversation and (thread_id := self._conversation.thread_id) is not None:
            instance_probe.record_carried_state(trace, recorder.agent_spec.middleware, thread_id)
        if task := recorder.last_task:
            is_mid_superstep = trace.raised and trace.raised.type != "GraphRecursionError"
            is_complete = not is_mid_superstep and trace.outcome != "unfinished"
            state = task.read_state(self._graph)
            trace.final = recorder.capture_state(state, ends_superstep=is_complete).ref
        else:
            trace.given = recorder.snapshots.capture(self._arguments["input"], serialize_result).ref


def _request_first_chunk(chunks: AsyncGenerator[Any]) -> Awaitable[Any]:
    """Start `chunks` without registering it with the event loop, so only its wrapper closes it.

    A loop that finalizes both abandoned generators concurrently logs an error.
    """
    hooks = sys.get_asyncgen_hooks()
    sys.set_asyncgen_hooks(firstiter=None, finalizer=lambda _: None)
    try:
        return anext(chunks, _END)
    finally:
        sys.set_asyncgen_hooks(*hooks)
