"""The menu of middlewares, and the validation of their options."""

import ast
import inspect
import math
from contextlib import suppress
from dataclasses import replace
from typing import Any, get_args

from langchain.agents import middleware as builtin

from mwkit.harness.interrupts import DecisionType
from mwkit.instrumentation import get_hook_names
from mwkit.middlewares import DEMOS
from mwkit.models import chat_model
from mwkit.playground.config import DeferredCall, StackEntry, defer_rewind, evaluate

_RETRY_OPTIONS = {"max_retries": 2, "on_failure": ["continue", "error"]}
_RETRY_OPTIONS |= {"initial_delay": 0.01, "max_delay": 0.1, "jitter": False}
# The default of each option. A list holds an option's choices, the default first: LangChain accepts
# an invalid choice silently, or fails on it during a run. No class accesses the shell or files.
_OPTIONS: dict[type, dict[str, Any]] = {
    **{
        demo: {name: option.default for name, option in inspect.signature(demo).parameters.items()}
        for demo in DEMOS
    },
    builtin.HumanInTheLoopMiddleware: {"interrupt_on": {"get_weather": True, "refund": True}},
    builtin.ModelCallLimitMiddleware: {"run_limit": 1, "exit_behavior": ["end", "error"]},
    builtin.ModelFallbackMiddleware: {"first_model": DeferredCall(chat_model)},
    builtin.ModelRefusalMiddleware: {},
    builtin.ModelRetryMiddleware: _RETRY_OPTIONS,
    builtin.PIIMiddleware: {
        "pii_type": ["email", "credit_card", "ip", "mac_address", "url"],
        "strategy": ["redact", "mask", "hash", "block"],
        "apply_to_output": False,
    },
    builtin.SummarizationMiddleware: {
        "model": DeferredCall(chat_model),
        "trigger": ("messages", 4),
        "keep": ("messages", 2),
    },
    builtin.TodoListMiddleware: {},
    builtin.ToolCallLimitMiddleware: {
        "run_limit": 1,
        "exit_behavior": ["continue", "end", "error"],
    },
    builtin.ToolRetryMiddleware: _RETRY_OPTIONS,
}
MENU = {cls.__name__: cls for cls in _OPTIONS}


def create_entry(item: Any) -> StackEntry:
    """Return the entry for a name in the menu, a class in the menu, or a middleware instance."""
    source = item
    if isinstance(item, str) and item not in MENU:
        raise ValueError(f"The menu has no {item!r}. It has: {', '.join(MENU)}.")
    if isinstance(item, str) or item in MENU.values():
        cls = MENU.get(item, item)
        options = {k: v[0] if isinstance(v, list) else v for k, v in _OPTIONS[cls].items()}
        source = DeferredCall(cls, **options)
    elif type(item) in DEMOS:  # Each session gets a new instance, with an empty cache.
        options = {name: defer_rewind(getattr(item, name)) for name in _OPTIONS[type(item)]}
        source = DeferredCall(type(item), **options)
    elif isinstance(item, type) and issubclass(item, builtin.AgentMiddleware):
        raise TypeError(f"{item.__name__} is a class: pass an instance, {item.__name__}().")
    elif not isinstance(item, builtin.AgentMiddleware):
        raise TypeError(
            f"Expected a middleware, not {type(item).__name__}. A function needs a decorator "
            "such as @before_model."
        )
    name = item.name if source is item else source.func.__name__
    return StackEntry(str(name), source, dict.fromkeys(get_hook_names(evaluate(source)), True))


def get_editable_options(entry: StackEntry) -> dict[str, Any]:
    options = entry.source.keywords if entry.is_from_menu else {}
    return {k: v for k, v in options.items() if isinstance(v, str | int | float | tuple | dict)}


def get_choices(entry: StackEntry, option: str) -> list[str]:
    default = _OPTIONS[entry.source.func].get(option)
    return default if isinstance(default, list) else []


def apply_options(entry: StackEntry, options: dict[str, Any]) -> StackEntry:
    """Return `entry` with `options` changed. Raise ValueError for an invalid name or value."""
    if not options:
        return entry
    if not entry.is_from_menu:
        raise ValueError(f"{entry.name} is your own object: set its options where you make it.")
    try:
        parsed = {name: _parse_option(entry, name, value) for name, value in options.items()}
        evaluate(source := DeferredCall(entry.source.func, **entry.source.keywords | parsed))
    except Exception as error:
        raise ValueError(f"{entry.name}: {error}") from None
    return replace(entry, source=source)


def _parse_option(entry: StackEntry, name: str, value: Any) -> Any:
    """Validate `value` against the option's default. Text is parsed as a Python literal."""
    if (choices := get_choices(entry, name)) and value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(choices)}.")
    example = _OPTIONS[entry.source.func].get(name)
    if example is None and isinstance(value, str):  # The field of an option that Python added.
        example = get_editable_options(entry).get(name)
    if isinstance(example, None | list | DeferredCall):
        return defer_rewind(value)
    parsed = value
    if isinstance(value, str) and not isinstance(example, str):
        with suppress(ValueError, SyntaxError, TypeError):
            parsed = ast.literal_eval(value.strip())
    if not _matches_example(parsed, example):
        raise ValueError(f"{name} takes a value like {example!r}, not {value!r}.")
    return parsed


def _matches_example(value: Any, example: Any) -> bool:
    match example, value:
        case bool() | str(), _:
            return type(value) is type(example)
        case int() | float(), _:
            return type(value) in (int, type(example)) and 0 <= value < math.inf
        case tuple(), tuple(("messages" | "tokens" | "fraction" as unit, size)):
            return _matches_example(size, 1.0 if unit == "fraction" else 1)
        case dict(), dict():
            return all(isinstance(k, str) and _is_interrupt_config(v) for k, v in value.items())
    return False


def _is_interrupt_config(value: Any) -> bool:
    match value:
        case {"allowed_decisions": [_, *_] as names}:
            return all(name in get_args(DecisionType.__value__) for name in names)
    return isinstance(value, bool)
