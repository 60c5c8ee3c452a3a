"""Patches for `create_agent` and for the stream methods of the graph that it returns."""

import functools
import inspect
import sys
from collections.abc import Collection
from importlib.metadata import version
from types import ModuleType
from typing import Any

from langchain.agents import factory
from langchain.agents.middleware import AgentMiddleware, ModelRequest, ToolCallRequest
from langgraph.graph.state import CompiledStateGraph

from mwkit.instrumentation import compat
from mwkit.instrumentation.agent_calls import AgentCall
from mwkit.instrumentation.agent_spec import AgentSpec, get_agent_spec, set_agent_spec
from mwkit.instrumentation.monkeypatch import Function, patch_method, replace_attribute, undo_stack
from mwkit.instrumentation.override_probe import wrap_override
from mwkit.instrumentation.proxy import Middleware, create_proxy, overrides_method
from mwkit.instrumentation.spans import instrument_node, instrument_wrap_hook
from mwkit.instrumentation.step_scope import Scope
from mwkit.instrumentation.thread_inheritance import current_scope
from mwkit.trace import HOOKS, NODE_HOOKS, WRAP_HOOKS, Note, NoteKind

# Stored on LangChain's module, so that a reimported mwkit can remove the earlier patches.
_UNINSTALL_ATTRIBUTE = "_mwkit_uninstall"
# `tool_call_dependencies` configures the graph, and is not a step of a run.
_KNOWN_METHODS = {*HOOKS, *(f"a{hook}" for hook in HOOKS), "tool_call_dependencies"}


def install() -> None:
    """Patch LangChain, after removing the patches of any earlier call."""
    getattr(factory, _UNINSTALL_ATTRIBUTE, uninstall)()
    replace_attribute(factory, _UNINSTALL_ATTRIBUTE, uninstall)
    original = factory.create_agent
    wrapper = _wrap_create_agent(original)
    _replace_module_globals(original, wrapper)
    undo_stack.callback(_replace_module_globals, wrapper, original)
    for name in ("stream", "astream"):
        patch_method(CompiledStateGraph, name, _create_stream)
    for request_class in (ModelRequest, ToolCallRequest):
        replace_attribute(request_class, "override", wrap_override(request_class.override))
    compat.register_callback_variable(current_scope, Scope)
    compat.skip_frames_in_warnings()


def uninstall() -> None:
    """Restore every patched attribute. Agents that were already built keep working."""
    undo_stack.close()


def _replace_module_globals(old: Function, new: Function) -> None:
    """Replace `old` with `new` in every module, including those that imported it by name."""
    for module in list(sys.modules.values()):
        if issubclass(type(module), ModuleType):
            # Read `__dict__` directly: `getattr` would trigger lazy imports.
            namespace = object.__getattribute__(module, "__dict__")
            namespace |= {name: new for name, value in namespace.copy().items() if value is old}


def _wrap_create_agent(create_agent: Function) -> Function:
    parameter_names = list(inspect.signature(create_agent).parameters)

    @functools.wraps(create_agent)
    def create_instrumented_agent(*args: Any, **kwargs: Any) -> Any:
        stack = kwargs.get("middleware", ())
        if not (
            isinstance(stack, Collection) and all(isinstance(m, AgentMiddleware) for m in stack)
        ):
            return create_agent(*args, **kwargs)  # LangChain reports the invalid argument.
        spec = AgentSpec(dict(zip(parameter_names, args, strict=False)) | kwargs)
        if stack:
            kwargs["middleware"] = [_instrument_wrap_hooks(spec, m) for m in spec.middleware]
        agent = create_agent(*args, **kwargs)
        try:
            _reject_unknown_hooks(spec)
            _instrument_nodes(agent, spec)
        except (AttributeError, LookupError) as error:
            detail = f"{version('langchain')} ({error!r})"
            spec.incompatibility = Note(NoteKind.INCOMPATIBLE_LANGCHAIN, detail)
        set_agent_spec(agent, spec)
        return agent

    return create_instrumented_agent


def _instrument_wrap_hooks(spec: AgentSpec, middleware: Middleware) -> Middleware:
    """Return a proxy with instrumented wrap hooks, which `create_agent` composes in closures."""
    methods = [m for m in spec.methods if m.middleware is middleware and m.hook in WRAP_HOOKS]
    return create_proxy(middleware, {m.name: instrument_wrap_hook(spec, m) for m in methods})


def _reject_unknown_hooks(spec: AgentSpec) -> None:
    """Raise LookupError if a middleware overrides a hook that mwkit cannot record."""
    for name, member in vars(AgentMiddleware).items():
        is_unknown = inspect.isfunction(member) and name[0] != "_" and name not in _KNOWN_METHODS
        if is_unknown and any(overrides_method(m, name) for m in spec.middleware):
            raise LookupError(f"unknown hook {name}")


def _instrument_nodes(agent: Any, spec: AgentSpec) -> None:
    """Wrap the functions of the nodes of `agent`, without changing its nodes or edges."""
    for node in ("model", "tools") if "tools" in agent.nodes else ("model",):
        for is_async in (False, True):
            instrument_node(agent, node, is_async, None)
    for method in spec.methods:
        if method.hook in NODE_HOOKS:
            node = f"{method.middleware.name}.{method.hook}"
            instrument_node(agent, node, method.is_async, method)


def _create_stream(stream: Function, graph: Any, /, *args: Any, **kwargs: Any) -> Any:
    chunks = stream(graph, *args, **kwargs)
    if get_agent_spec(graph) is None and not compat.is_agent_graph(graph):
        return chunks
    arguments = dict(zip(("input", "config"), args, strict=False)) | kwargs
    call = AgentCall(graph, arguments, is_async=(is_async := hasattr(chunks, "__anext__")))
    return call.astream(chunks) if is_async else call.stream(chunks)
