"""Middleware proxies with replaced or removed hooks.

A proxy exposes the bound methods of the original, so the user's instance executes every hook, and
neither the instance nor its class is modified.
"""

from collections.abc import Collection, Mapping
from typing import Any

from langchain.agents.middleware import AgentMiddleware

from mwkit.instrumentation.monkeypatch import Function
from mwkit.trace import HOOKS, Hook

type Middleware = AgentMiddleware[Any, Any, Any]

_ORIGINAL_ATTRIBUTE = "_mwkit_original"


def overrides_method(middleware: Middleware, name: str) -> bool:
    """Return whether the class overrides `name`. LangChain ignores instance attributes."""
    return getattr(type(middleware), name) is not getattr(AgentMiddleware, name)


def get_hook_names(middleware: Middleware) -> list[Hook]:
    """Return the hooks that `middleware` defines in sync or async form."""
    return [
        hook
        for hook in HOOKS
        if overrides_method(middleware, hook) or overrides_method(middleware, f"a{hook}")
    ]


def unwrap_proxy(middleware: Middleware) -> Middleware:
    """Return the original of a proxy, or `middleware` itself if it is not a proxy."""
    original: Middleware = getattr(middleware, "__dict__", {}).get(_ORIGINAL_ATTRIBUTE, middleware)
    return original


def disable_hooks(middleware: Middleware, hooks: Collection[str]) -> Middleware:
    """Return a middleware that delegates to `middleware`, but does not define `hooks`."""
    if isinstance(hooks, str) or not set(hooks) <= set(HOOKS):
        raise ValueError(f"hooks must be a list of names from {', '.join(HOOKS)}; got {hooks!r}.")
    names = [name for hook in hooks for name in (hook, f"a{hook}")]
    return create_proxy(middleware, dict.fromkeys(names))


def create_proxy(middleware: Middleware, replacements: Mapping[str, Function | None]) -> Middleware:
    """Return a proxy with the methods in `replacements`. A value of None removes the method."""
    if not replacements:
        return middleware
    original_class = type(middleware)
    class_attributes: dict[str, Any] = {"__module__": original_class.__module__}
    instance_attributes: dict[str, Any] = {_ORIGINAL_ATTRIBUTE: unwrap_proxy(middleware)}
    for name in ("tools", *vars(AgentMiddleware)):
        if name.startswith("_") or (name in replacements and replacements[name] is None):
            continue
        if callable(vars(AgentMiddleware).get(name)) and name != "state_schema":
            # LangChain reads declarations from the class, and calls the method of the instance.
            class_attributes[name] = staticmethod(getattr(original_class, name))
            instance_attributes[name] = replacements.get(name) or getattr(middleware, name)
        elif hasattr(middleware, name):
            class_attributes[name] = staticmethod(getattr(middleware, name))
    proxy: Middleware = type(original_class.__name__, (AgentMiddleware,), class_attributes)()
    vars(proxy).update(instance_attributes)
    return proxy
