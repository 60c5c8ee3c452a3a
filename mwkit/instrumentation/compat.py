"""Accessors for the private attributes and undocumented behavior of LangChain and LangGraph.

No other module depends on those internals. Each assumption has a contract test in
`tests/instrumentation/test_compat.py`.
"""

import os
import sys
import traceback
import warnings
from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from types import FrameType, FunctionType
from typing import Any, Literal, NamedTuple
from uuid import UUID

from langchain.agents import factory
from langchain.agents.middleware import AgentMiddleware, types
from langchain_core._api import deprecation
from langchain_core.runnables.config import var_child_runnable_config
from langchain_core.tracers import context as tracer_context
from langgraph.channels import EphemeralValue, LastValue, UntrackedValue
from langgraph.config import get_config
from langgraph.constants import START
from langgraph.pregel import main as pregel_module
from langgraph.types import Command
from wrapt import ObjectProxy

from mwkit.instrumentation.monkeypatch import Function, replace_attribute, undo_stack

type Config = Mapping[str, Any]

CACHED_GENERATION_METHODS = ("_generate_with_cache", "_agenerate_with_cache")
"""`BaseChatModel` methods that run inside the callbacks and outside the LLM cache."""

NATIVE_EVENT_METHODS = ("_stream_chat_model_events", "_astream_chat_model_events")
"""Optional provider methods, which LangChain skips if they are None on the instance."""

_PACKAGE_DIRECTORY = f"{Path(__file__).parent}{os.sep}"
_WRAPPED_ATTRIBUTE = "_mwkit_wrapped"

# Installation


def register_callback_variable(variable: ContextVar[Any], handler_class: type) -> None:
    """Add the handler in `variable` to each new callback manager, until `uninstall()`."""
    tracer_context.register_configure_hook(variable, inheritable=False, handle_class=handler_class)
    undo_stack.callback(tracer_context._configure_hooks.remove, tracer_context._configure_hooks[-1])


def skip_frames_in_warnings() -> None:
    """Attribute the warnings of `create_agent` and `stream` to their caller, not to a wrapper."""
    for module in (deprecation, pregel_module):
        if hasattr(module, "warnings"):
            replace_attribute(module, "warnings", _WarningsProxy(warnings))
    # LangGraph passes this to `str.startswith` to find the first frame that is not its own.
    if directory := getattr(pregel_module, "_LANGGRAPH_DIR", None):
        replace_attribute(pregel_module, "_LANGGRAPH_DIR", (directory, _PACKAGE_DIRECTORY))


class _WarningsProxy(ObjectProxy):  # type: ignore[type-arg]
    """The `warnings` module, except that `warn` attributes no warning to this package."""

    def warn(self, message: Any, category: Any = None, stacklevel: int = 1, **kwargs: Any) -> None:
        frames = [frame for frame, _ in traceback.walk_stack(sys._getframe(1))]
        for frame in frames[stacklevel - 1 :]:
            if not frame.f_code.co_filename.startswith(_PACKAGE_DIRECTORY):
                break
            stacklevel += 1
        warnings.warn(message, category, stacklevel + 1, **kwargs)


# Compiled graphs


def is_called_by_invoke() -> bool:
    """Return whether the nearest frame of `Pregel` is `invoke` or `ainvoke`.

    A tracer's wrapper can be between that frame and the stream method that it calls.
    """
    frame: FrameType | None = sys._getframe(1)
    while frame and frame.f_globals is not vars(pregel_module):
        frame = frame.f_back
    return frame is not None and frame.f_code.co_name in ("invoke", "ainvoke")


def get_builder(graph: Any) -> Any:
    """Return the `StateGraph` of `graph`, which its `with_config` copies share, or None."""
    return getattr(graph, "builder", None)


def _get_runnable(graph: Any, node: str) -> Any:
    return getattr(graph.nodes.get(node), "bound", None)


def wrap_node_function(graph: Any, node: str, is_async: bool, wrap: Function) -> None:
    """Replace the sync or async function of `node`, if it has one, with `wrap(function)`."""
    runnable, attribute = _get_runnable(graph, node), "afunc" if is_async else "func"
    if function := getattr(runnable, attribute):
        setattr(runnable, attribute, wrap(function))
        setattr(runnable, _WRAPPED_ATTRIBUTE, True)


def list_unrecorded_nodes(graph: Any) -> list[str]:
    """Return the nodes whose functions are not wrapped, or may be skipped by the cache."""
    names = []
    for name, node in graph.nodes.items():
        is_cached = graph.cache is not None and (node.cache_policy or graph.cache_policy)
        if name != START and (is_cached or not hasattr(node.bound, _WRAPPED_ATTRIBUTE)):
            names.append(name)
    return names


def is_agent_graph(graph: Any) -> bool:
    """Return whether the model node of `graph` was defined by `create_agent`."""
    function = getattr(_get_runnable(graph, "model"), "func", None)
    return getattr(function, "__module__", None) == factory.__name__


def get_tools_by_name(graph: Any) -> dict[str, Any]:
    """Return the registry of the tool node, or an empty dict if there is no tool node."""
    return getattr(_get_runnable(graph, "tools"), "tools_by_name", {})


def get_reducer_flags(graph: Any) -> dict[str, bool]:
    """Return whether each state channel of `graph` has a reducer."""
    return {
        key: not isinstance(channel, LastValue | EphemeralValue | UntrackedValue)
        for key, channel in graph.builder.channels.items()
    }


class CallConfig(NamedTuple):
    """The `configurable` of an agent call, with what it inherits from a parent graph."""

    values: dict[str, Any]
    """Without LangGraph's internal entries."""
    context: object
    checkpointer: object
    is_resuming: bool


def get_call_config(graph: Any, config: Config | None) -> CallConfig:
    merged: dict[str, Any] = {}
    for source in (var_child_runnable_config.get(), graph.config, config):
        merged |= (source or {}).get("configurable") or {}
    return CallConfig(
        values={key: value for key, value in merged.items() if "__pregel" not in str(key)},
        context=getattr(merged.get("__pregel_runtime"), "context", None),
        checkpointer=merged.get("__pregel_checkpointer") or graph.checkpointer,
        is_resuming=bool(merged.get("__pregel_resuming")),
    )


# Middleware, commands and models


def get_jump_targets(middleware: AgentMiddleware[Any, Any, Any], hook: str) -> list[str]:
    """Return the `can_jump_to` of `hook` as a list, even if it was declared as a string."""
    targets = factory._get_can_jump_to(middleware, hook) or []
    return [targets] if isinstance(targets, str) else list(targets)


def get_tool_filter(middleware: object) -> list[str]:
    """Return the tool names in the `tools` argument of the retry and error middlewares."""
    return list(getattr(middleware, "_tool_filter", None) or ())


def get_decorated_function(method: FunctionType) -> Any:
    """Return the function from which a LangChain hook decorator created `method`, or None."""
    names = method.__code__.co_freevars
    if method.__module__ == types.__name__ and method.__closure__ and "func" in names:
        return method.__closure__[names.index("func")].cell_contents
    return None


def get_command_updates(command: Command[Any]) -> Sequence[tuple[str, Any]]:
    """Return `command.update` as (key, value) pairs, whatever its type."""
    return command._update_as_tuples()


def get_configurable_model_name(model: Any) -> str | None:
    """Return the selected model of a configurable `init_chat_model`, or None for other models."""
    # Read `__dict__` directly: `getattr` on a configurable model would construct a client.
    if (defaults := getattr(model, "__dict__", {}).get("_default_config")) is None:
        return None
    return str((defaults | model._model_params(None)).get("model", "configurable"))


# The node that is executing


@dataclass
class NodeTask:
    """One execution of a graph node."""

    superstep: int
    position: int
    """The index among the parallel tool calls of the superstep."""
    checkpoint_id: str
    graph_namespace: str
    writes: Sequence[tuple[str, object]]
    """What the node has written to the state without returning it, as deepagents' tools do."""
    _read_channels: Callable[[list[str]], dict[str, object]]
    _scratchpad: Any
    recorded_write_count: int = 0
    is_interrupted: bool = False

    def read_state(self, graph: Any) -> dict[str, object]:
        """Return the current state of `graph`, even after the node has ended."""
        return self._read_channels(list(graph.builder.schemas[graph.builder.state_schema]))

    def has_unanswered_interrupt(self) -> bool:
        """Return whether the node has called `interrupt()` without a resume value."""
        scratchpad = self._scratchpad
        return scratchpad.interrupt_counter._counter is not None and not scratchpad.resume

    def has_scheduled_nodes(self, graph: Any) -> bool:
        branches = [name for name in graph.channels if name.startswith("branch:to:")]
        return bool(self._read_channels([*branches, "__pregel_tasks"]))


def get_node_task() -> NodeTask:
    config = get_config()
    values, metadata = config["configurable"], config["metadata"]
    path = metadata["langgraph_path"]
    return NodeTask(
        superstep=metadata["langgraph_step"],
        position=path[1] if path[0] == "__pregel_push" else 0,
        checkpoint_id=values["__pregel_runtime"].execution_info.checkpoint_id,
        graph_namespace=metadata["langgraph_checkpoint_ns"].rpartition("|")[0],
        writes=getattr(values["__pregel_send"], "__self__", ()),
        _read_channels=values["__pregel_read"],
        _scratchpad=values["__pregel_scratchpad"],
    )


def write_state(updates: list[tuple[str, Any]]) -> None:
    """Append the (key, value) pairs in `updates` to the pending writes of the current node."""
    get_config()["configurable"]["__pregel_send"](updates)


def wrap_stream_writer(on_event: Function, node_kwargs: dict[str, Any]) -> None:
    """Make the current node's stream writer call `on_event` first."""
    runtime = get_config()["configurable"]["__pregel_runtime"]
    # A sub-agent inherits its parent's writer, but each event belongs to one step only.
    original = getattr(runtime.stream_writer, _WRAPPED_ATTRIBUTE, runtime.stream_writer)

    def write(event: object) -> None:
        on_event(event)
        original(event)

    setattr(write, _WRAPPED_ATTRIBUTE, original)
    object.__setattr__(runtime, "stream_writer", write)  # It is frozen, and belongs to this task.
    if "writer" in node_kwargs:
        node_kwargs["writer"] = write


def get_stream_kind(run_id: UUID, graph: Any) -> Literal["messages", "events"] | None:
    """Return which of the caller's streams receives the tokens of the model call `run_id`."""
    callbacks = (var_child_runnable_config.get() or {}).get("callbacks")
    kind: Literal["events"] | None = None
    for handler in getattr(callbacks, "handlers", ()):
        class_name = type(handler).__name__
        if class_name.startswith("StreamMessagesHandler") and run_id in handler.metadata:
            is_internal = handler.metadata[run_id][1].get("lc_internal_call")
            if not (is_internal and class_name.endswith("V2") and _filters_internal_calls(graph)):
                return "messages"
        if class_name == "_AstreamEventsCallbackHandler":
            kind = "events"
    return kind


def _filters_internal_calls(graph: Any) -> bool:
    transformers = getattr(graph, "stream_transformers", ())
    classes = (base for item in transformers for base in getattr(item, "__mro__", ()))
    return any(base.__name__ == "InternalCallTransformer" for base in classes)


def get_task_namespace(metadata: Config) -> str | None:
    """Return the checkpoint namespace of the node task of `metadata`, or None outside a graph."""
    return metadata.get("langgraph_checkpoint_ns")
