"""A chat model that returns predefined replies and raises predefined errors."""

import copy
import threading
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, ToolCall
from pydantic import Field

from mwkit.models.base import KeylessModel, Request

type Reply = str | AIMessage | ToolCall | list[ToolCall] | BaseException | type[BaseException]
type ScriptEntry = Reply | Callable[[list[BaseMessage]], Reply]

# Module-level, because a model that held a lock could not be deep-copied.
_requests_lock = threading.Lock()


class ScriptExhaustedError(RuntimeError):
    """The model was called more times than its script has entries."""


def call(tool: str, /, **args: Any) -> ToolCall:
    """Return a tool call for a script: `call("get_weather", city="Paris")`."""
    return ToolCall(name=tool, args=args, id=None, type="tool_call")


class ScriptedModel(KeylessModel):
    """Returns the next entry of `replies` on each call, and records the input in `requests`.

    An entry is text, an `AIMessage`, a `call(...)`, a list of calls to make in parallel, an
    exception to raise, or a function from the messages to any of those. With `repeat=True`
    the script restarts after its last entry.
    """

    replies: list[Any] = Field(repr=False)
    repeat: bool = False
    requests: list[Request] = Field(default_factory=list, repr=False, exclude=True)

    call = staticmethod(call)
    model_config = {"ignored_types": (staticmethod,)}  # noqa: RUF012

    def __init__(self, replies: Iterable[ScriptEntry], **options: Any) -> None:
        if isinstance(replies, str | dict | BaseMessage | BaseException) or callable(replies):
            raise TypeError(f"replies must be a list, not {type(replies).__name__}: use [reply].")
        options["replies"] = list(replies)
        super().__init__(**options)
        for entry in self.replies:
            if not (callable(entry) or isinstance(entry, BaseException)):
                _convert_to_message(entry)  # Reject an invalid entry now instead of during a run.

    def _create_reply(self, request: Request) -> AIMessage:
        # Copy the messages, because a hook can mutate them later in the run.
        snapshot = replace(request, messages=[message.model_copy() for message in request.messages])
        with _requests_lock:
            index = len(self.requests)
            self.requests.append(snapshot)
        if self.repeat and self.replies:
            index %= len(self.replies)
        if index >= len(self.replies):
            raise ScriptExhaustedError(
                f"The script is exhausted: this is model call {index + 1}, and len(replies) is "
                f"{len(self.replies)}. Add a reply, or pass repeat=True."
            )
        entry = self.replies[index]
        if callable(entry) and not isinstance(entry, type):
            entry = entry(request.messages)
        if isinstance(entry, type) and issubclass(entry, BaseException):
            raise entry
        if isinstance(entry, BaseException):
            raise entry.with_traceback(None)
        return _convert_to_message(entry)


def _convert_to_message(entry: Any) -> AIMessage:
    match entry:
        case str():
            return AIMessage(entry)
        case AIMessage():
            return entry.model_copy(deep=True)
        case {"name": str(), "args": dict()}:
            return _convert_to_message([entry])
        case [_, *_] if all(isinstance(item, dict) and "name" in item for item in entry):
            calls: list[Any] = [{"id": None, "args": {}, **copy.deepcopy(item)} for item in entry]
            return AIMessage("", tool_calls=calls)
    raise TypeError(
        f"Cannot reply with {entry!r}. Use text, an AIMessage, call(...), a list of calls, "
        "an exception or a function."
    )
