"""Reversible replacement of attributes of modules and classes."""

import functools
import inspect
from collections.abc import Callable
from contextlib import ExitStack
from types import MethodType
from typing import Any

from wrapt import CallableObjectProxy

type Function = Callable[..., Any]

undo_stack = ExitStack()
"""The callbacks that `uninstall()` runs, in reverse order of registration."""

replaced_attributes: set[tuple[object, str]] = set()


def replace_attribute(owner: object, name: str, value: object) -> None:
    """Set the attribute `name` of `owner` to `value` until `uninstall()` is called."""
    replaced_attributes.add((owner, name))
    undo_stack.callback(replaced_attributes.discard, (owner, name))
    if name in vars(owner):
        undo_stack.callback(setattr, owner, name, vars(owner)[name])
    else:
        undo_stack.callback(delattr, owner, name)
    setattr(owner, name, value)


def patch_method(owner: type, name: str, wrapper: Function) -> None:
    """Make the method `name` call `wrapper(original, self, ...)`, unless it already does."""
    if (owner, name) in replaced_attributes:
        return
    original, is_inherited = getattr(owner, name), name not in vars(owner)

    @functools.wraps(original)
    def method(*args: Any, **kwargs: Any) -> Any:
        # An inherited method is looked up on each call, since a tracer can patch the base later.
        current = getattr(super(owner, owner), name) if is_inherited else original
        return wrapper(current, *args, **kwargs)

    is_lazy = inspect.isgeneratorfunction(original) or inspect.isasyncgenfunction(original)
    is_lazy |= inspect.iscoroutinefunction(original)
    replace_attribute(owner, name, _EagerMethod(original, method) if is_lazy else method)


class _EagerMethod(CallableObjectProxy):  # type: ignore[type-arg]
    """Looks like the generator or coroutine function `original`, but calls `method` at once."""

    def __init__(self, original: Function, method: Function) -> None:
        super().__init__(original)
        self._self_method = method

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else MethodType(self, instance)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._self_method(*args, **kwargs)
