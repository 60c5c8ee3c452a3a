"""Find the real model and tool calls that an automatic playground rerun must not make."""

from enum import StrEnum
from typing import Any

from langchain.agents.middleware import ShellToolMiddleware, TodoListMiddleware
from langchain_core.language_models import BaseLanguageModel

from mwkit.harness.object_graph import walk_references
from mwkit.instrumentation.interceptor import CallKind, InterceptedCall
from mwkit.models.base import KeylessModel
from mwkit.tools import DEMO_TOOLS


class Cost(StrEnum):
    """Why a configuration runs only on request. The value completes "This uses ..."."""

    REAL_MODEL = "a real model"
    USER_TOOLS = "your own tools"
    MIDDLEWARE_IO = "a shell or a file backend"


def get_call_cost(call: InterceptedCall, *, safe_tools: bool) -> Cost | None:
    if call.kind is CallKind.TOOL:
        return None if safe_tools or _is_safe_tool(call.target) else Cost.USER_TOOLS
    return None if isinstance(call.target, KeylessModel) else Cost.REAL_MODEL


def predict_cost(arguments: dict[str, Any], stack: list[Any], *, safe_tools: bool) -> Cost | None:
    """Return the cost that is visible before a run. A hook can still make a call that has one."""
    model, tools = arguments["model"], arguments.get("tools") or ()
    models = [value for value in walk_references(stack) if isinstance(value, BaseLanguageModel)]
    if not all(isinstance(m, KeylessModel) for m in [getattr(model, "bound", model), *models]):
        return Cost.REAL_MODEL
    tools = [*tools, *(tool for layer in stack for tool in getattr(layer, "tools", ()))]
    return None if safe_tools or all(map(_is_safe_tool, tools)) else Cost.USER_TOOLS


def predict_replay_cost(stack: list[Any]) -> Cost | None:
    """Return the cost of hooks that are known to have effects, even in a replay."""
    # deepagents' middlewares write to a backend. Its default one only updates the state.
    backends = (vars(layer).get(name) for layer in stack for name in ("backend", "_backend"))
    has_backend = any(b is not None and type(b).__name__ != "StateBackend" for b in backends)
    has_shell = any(isinstance(layer, ShellToolMiddleware) for layer in stack)
    return Cost.MIDDLEWARE_IO if has_backend or has_shell else None


def _is_safe_tool(tool: Any) -> bool:
    """Return whether `tool` is a demo tool, or `write_todos`, which only updates the state."""
    module = getattr(getattr(tool, "func", None), "__module__", None)
    return module == TodoListMiddleware.__module__ or any(tool is demo for demo in DEMO_TOOLS)
