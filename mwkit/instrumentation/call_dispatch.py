"""Shallow copies of models and tools whose provider methods consult the policies first.

When no policy responds, a substitute calls the original object's own method, so that the original
does all the work and is never modified.
"""

import json
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial, wraps
from typing import Any
from uuid import uuid4

from langchain_core.messages import AIMessage, AIMessageChunk, ToolCallChunk
from langchain_core.outputs import (
    ChatGeneration,
    ChatGenerationChunk,
    ChatResult,
    Generation,
    GenerationChunk,
    LLMResult,
)

from mwkit.instrumentation import compat
from mwkit.instrumentation.credentials import collect_credentials
from mwkit.instrumentation.monkeypatch import Function
from mwkit.instrumentation.policies import (
    CallKind,
    InterceptedCall,
    Response,
    get_policies,
    get_response,
)
from mwkit.instrumentation.serializers import Payload, drop_none, get_model_name
from mwkit.instrumentation.thread_inheritance import current_scope

_ORIGINAL_ATTRIBUTE = "_mwkit_original"
_METHOD_STEMS = {CallKind.TOOL: "run", CallKind.DECISION_MODEL: "classify"}
_RECORDED_BY_CALLBACKS = (CallKind.CHAT_MODEL, CallKind.TOOL)
_is_counting_tokens = ContextVar("mwkit_is_counting_tokens", default=False)


def call_on_substitute(
    kind: CallKind, entry_point: Function, target: Any, /, *args: Any, **kwargs: Any
) -> Any:
    """Call `entry_point` on a substitute, if a policy or the recorder must see the call."""
    is_active = get_policies() or (kind not in _RECORDED_BY_CALLBACKS and current_scope.get())
    if is_active and _ORIGINAL_ATTRIBUTE not in vars(target):
        target = _Dispatcher(kind, target, kwargs.get("tool_call_id")).create_substitute()
    return entry_point(target, *args, **kwargs)


def generate_reply(generate: Function, model: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Intercept above the LLM cache, which must neither answer for a policy nor store its reply."""
    model, response = _select_chat_model(model, args, kwargs)
    return _restore_reply(generate(model, *args, **kwargs), response)


async def agenerate_reply(generate: Function, model: Any, /, *args: Any, **kwargs: Any) -> Any:
    model, response = _select_chat_model(model, args, kwargs)
    return _restore_reply(await generate(model, *args, **kwargs), response)


def count_tokens(count: Function, model: Any, /, *args: Any, **kwargs: Any) -> Any:
    if _is_counting_tokens.get():  # One count can call another, for example through super().
        return count(model, *args, **kwargs)
    with _is_counting_tokens.set(True):
        dispatcher = _Dispatcher(CallKind.TOKEN_COUNT, model)
        return dispatcher.call(partial(count, model), *args, **kwargs)


def _select_chat_model(model: Any, args: Any, kwargs: Any) -> tuple[Any, Response | None]:
    """Return the original `model`, or a substitute that returns or streams a policy's response."""
    # `model` is a substitute if it cannot stream and fell back to `invoke`.
    dispatcher = _Dispatcher(CallKind.CHAT_MODEL, vars(model).get(_ORIGINAL_ATTRIBUTE, model))
    if not (response := get_response(dispatcher.create_call(args, kwargs))):
        return dispatcher.target, None
    dispatcher.fixed_response = response
    substitute = dispatcher.create_substitute()
    vars(substitute).update(cache=False, rate_limiter=None, require_finish_signal=False)
    return substitute, response


def _restore_reply(result: ChatResult, response: Response | None) -> ChatResult:
    """Return `response` exactly, with the id that it was streamed under. Chunking can alter it."""
    if response is None:
        return result
    message = response.value.model_copy(update={"id": result.generations[0].message.id}, deep=True)
    return ChatResult(generations=[ChatGeneration(message=message)])


@dataclass
class _Dispatcher:
    """Route the calls of the provider methods of `target` to the policies, or else to `target`."""

    kind: CallKind
    target: Any
    tool_call_id: str | None = None
    fixed_response: Response | None = None
    """If set, it answers every call."""

    def create_substitute(self) -> Any:
        substitute, stem = self.target.model_copy(), _METHOD_STEMS.get(self.kind, "generate")
        method, async_method = (getattr(self.target, f"_{a}{stem}") for a in ("", "a"))

        @wraps(method)  # LangChain reads the signature to decide which arguments to inject.
        def call(*args: Any, **kwargs: Any) -> Any:
            return self.call(method, *args, **kwargs)

        @wraps(async_method)
        async def acall(*args: Any, **kwargs: Any) -> Any:
            with self._dispatch(args, kwargs, self._create_result) as results:
                if not results:
                    results.append(await async_method(*args, **kwargs))
                return results[0]

        attributes = vars(substitute)
        attributes |= {_ORIGINAL_ATTRIBUTE: self.target, f"_{stem}": call, f"_a{stem}": acall}
        if stem == "generate":
            attributes |= {"_stream": self._stream, "_astream": self._astream}
            attributes |= dict.fromkeys(compat.NATIVE_EVENT_METHODS)
        if self.kind is CallKind.LLM and get_policies():
            attributes["cache"] = False  # It must not store a response.
        return substitute

    def create_call(self, args: Any, kwargs: dict[str, Any]) -> InterceptedCall:
        options = dict(kwargs)
        manager = options.pop("run_manager", None)
        run_id = manager.run_id if manager and self.kind in _RECORDED_BY_CALLBACKS else None
        return InterceptedCall(self.kind, self.target, args, options, run_id, self.tool_call_id)

    def call(self, method: Function, /, *args: Any, **kwargs: Any) -> Any:
        with self._dispatch(args, kwargs, self._create_result) as results:
            if not results:
                results.append(method(*args, **kwargs))
            return results[0]

    def _stream(self, prompt: Any, **kwargs: Any) -> Iterator[Any]:
        args = ([prompt] if isinstance(prompt, str) else prompt,)
        with self._dispatch(args, kwargs, _create_chunk) as chunks:
            if chunks:
                yield chunks[0]
                return
            for chunk in self.target._stream(prompt, **kwargs):
                chunks.append(chunk)
                yield chunk

    async def _astream(self, prompt: Any, **kwargs: Any) -> AsyncIterator[Any]:
        args = ([prompt] if isinstance(prompt, str) else prompt,)
        with self._dispatch(args, kwargs, _create_chunk) as chunks:
            if chunks:
                yield chunks[0]
                return
            async for chunk in self.target._astream(prompt, **kwargs):
                chunks.append(chunk)
                yield chunk

    @contextmanager
    def _dispatch(self, args: Any, kwargs: Any, convert: Function) -> Iterator[list[Any]]:
        """Yield `[convert(value)]` for a policy's response, or else an empty list for the results.

        The call is recorded as a step, unless the recorder's callbacks do that.
        """
        call, run_id = self.create_call(args, kwargs), uuid4()
        if scope := None if self.kind in _RECORDED_BY_CALLBACKS else current_scope.get():
            scope.recorder.trace.store.secrets.update(collect_credentials(self.target))
            scope.start_call("model", get_model_name(self.target), _serialize_call(call), run_id)
        try:
            response = self.fixed_response or get_response(call)
            yield (results := [convert(response.value)] if response else [])
        except BaseException as error:
            if scope:
                scope.end_call(run_id, None, error)
            raise
        if scope:
            scope.end_call(run_id, _get_response_value(results))

    def _create_result(self, value: Any) -> Any:
        """Convert a `Response.value` to the return type of the provider's method."""
        if self.kind is CallKind.CHAT_MODEL:
            return ChatResult(generations=[ChatGeneration(message=value.model_copy())])
        if self.kind is CallKind.LLM:
            return LLMResult(generations=[[Generation(text=text)] for text in value])
        has_artifact = getattr(self.target, "response_format", None) == "content_and_artifact"
        return (value, None) if has_artifact else value


def _get_response_value(results: list[Any]) -> object:
    """Convert the result or the chunks of a provider's method to a `Response.value`."""
    match results:
        case [LLMResult(generations=batches)]:
            return [batch[0].text if batch else "" for batch in batches]
        case [] | [GenerationChunk(), *_]:
            return ["".join(chunk.text for chunk in results)]
    return results[0]


def _serialize_call(call: InterceptedCall) -> Payload:
    args, messages, settings = list(call.args), None, drop_none(call.kwargs)
    if call.kind is CallKind.TOKEN_COUNT and args and isinstance(args[0], list):
        messages, *args = args
    tools = settings.pop("tools", None)
    if isinstance(tools, list | tuple) and tools:  # Reading an iterator would exhaust it.
        settings["tools"] = [getattr(tool, "name", tool) for tool in tools]
    fields = {"model": get_model_name(call.target), "operation": call.kind.value}
    return "request", messages, {**fields, "input": args, "settings": settings}


def _create_chunk(reply: AIMessage | list[str]) -> Any:
    if isinstance(reply, list):
        return GenerationChunk(text=reply[0])
    calls = [(call, json.dumps(call["args"], default=str)) for call in reply.tool_calls]
    call_chunks = [
        ToolCallChunk(name=call["name"], args=arguments, id=call["id"], index=index)
        for index, (call, arguments) in enumerate(
            [*calls, *((call, call["args"]) for call in reply.invalid_tool_calls)]
        )
    ]
    fields = reply.model_dump(exclude={"type", "tool_calls", "invalid_tool_calls"})
    chunk = AIMessageChunk(**fields, tool_call_chunks=call_chunks, chunk_position="last")
    return ChatGenerationChunk(message=chunk)
