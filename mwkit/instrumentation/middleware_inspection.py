"""Read what a middleware declares, so that findings can compare it with the agent as built."""

import functools
import inspect
import re
from difflib import get_close_matches
from typing import Any, NotRequired, Required, get_args, get_origin, get_type_hints

from langchain.agents import middleware as built_in
from langchain.agents.middleware import AgentMiddleware, AgentState

from mwkit.instrumentation import compat
from mwkit.instrumentation.hook_references import add_references
from mwkit.instrumentation.source import unwrap_function
from mwkit.trace import HOOKS, MiddlewareSpec

_METHOD_HOOKS = {method: hook for hook in HOOKS for method in (hook, f"a{hook}")}
_HOOK_LIKE_NAME = re.compile(r"a?(before|after|wrap|modify)_?(agent|model|tool)", re.IGNORECASE)


def add_declarations(spec: MiddlewareSpec, middleware: Any) -> None:
    """Fill in the fields of `spec` that only findings read. `spec.hooks` must be complete."""
    spec.unregistered_hooks = _find_unregistered_hooks(spec, middleware)
    spec.state_keys = dict(_get_state_keys(middleware.state_schema))
    spec.tool_names = sorted(name for name in _get_tool_names(middleware) if type(name) is str)
    for hook, declaration in spec.hooks.items():
        forms = {hook: declaration.sync, f"a{hook}": declaration.async_}
        methods = [getattr(middleware, name) for name, ref in forms.items() if ref is not None]
        add_references(declaration, list(map(unwrap_function, methods)), middleware)
        is_async = any(map(inspect.iscoroutinefunction, methods))
        declaration.is_misnamed = is_async and declaration.async_ is None
    codes = inspect.getattr_static(middleware, "mwkit_ignore", ())
    spec.ignored_findings = [codes] if isinstance(codes, str) else sorted(map(str, codes))


def _find_unregistered_hooks(spec: MiddlewareSpec, middleware: Any) -> list[str]:
    """Return the hooks that are assigned to the instance, and the methods with misspelt names."""
    missing = [method for method, hook in _METHOD_HOOKS.items() if hook not in spec.hooks]
    assigned = [name for name in missing if callable(vars(middleware).get(name))]
    misspelt = [
        name
        for name, member in vars(type(middleware)).items()
        if inspect.isfunction(member) and name[0] != "_" and not hasattr(AgentMiddleware, name)
        # If the class has a hook, a method such as `before_tool` is probably that hook's helper.
        if get_close_matches(name, missing, cutoff=0.9)
        or (not spec.hooks and _HOOK_LIKE_NAME.match(name))
    ]
    return assigned + misspelt


@functools.lru_cache(maxsize=256)
def _get_state_keys(schema: type) -> dict[str, str]:
    """Return each key that `schema` adds to `AgentState`, with the name of its reducer, if any."""
    annotations = get_type_hints(schema, include_extras=True)
    return {
        key: _get_reducer_name(annotation)
        for key, annotation in annotations.items()
        if key not in AgentState.__annotations__
    }


def _get_reducer_name(annotation: Any) -> str:
    origin: object = get_origin(annotation)
    if origin is Required or origin is NotRequired:
        return _get_reducer_name(get_args(annotation)[0])
    metadata = getattr(annotation, "__metadata__", ())
    for item in metadata:
        if callable(item) and not isinstance(item, type):
            prefix = "operator." if getattr(item, "__module__", "") == "_operator" else ""
            return prefix + getattr(item, "__name__", "<callable>")
    return ""


def _get_tool_names(middleware: Any) -> list[Any]:
    """Return the tool names in the configuration of a built-in that does not validate them."""
    match middleware:
        case built_in.HumanInTheLoopMiddleware():
            return list(getattr(middleware, "interrupt_on", ()))
        case built_in.ToolCallLimitMiddleware():
            return [getattr(middleware, "tool_name", None)]
        case built_in.LLMToolEmulator():
            return list(getattr(middleware, "tools_to_emulate", ()))
        case built_in.ContextEditingMiddleware():
            edits = getattr(middleware, "edits", ())
            return [name for edit in edits for name in getattr(edit, "exclude_tools", ())]
    return compat.get_tool_filter(middleware)
