"""Explain why an answer fails: an unexpected value, an invalid middleware or an exception."""

import textwrap
from typing import Any

from langchain.agents.middleware import AgentMiddleware
from langgraph.errors import GraphRecursionError

from mwkit.harness.limits import RunAborted
from mwkit.harness.object_graph import is_library_module
from mwkit.instrumentation import Middleware
from mwkit.run import Run, get_raw_trace
from mwkit.trace import HOOKS, Step, collect_secrets, redact_text

_MAX_VALUE_LENGTH = 300


class MismatchError(Exception):
    """A scenario's actual value differs from the expected one."""

    def __init__(self, label: str, expected: str, actual: str) -> None:
        super().__init__(f"Checked:  {label}\nExpected: {expected}\nHappened: {actual}")
        self.label = label


def format_value(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    text = "nothing" if value in ([], None) else redact_text(repr(value))
    return text if len(text) <= _MAX_VALUE_LENGTH else f"{text[:_MAX_VALUE_LENGTH]}…"


def validate_stack(answer: object) -> list[Middleware]:
    """Return `answer`, a middleware or a sequence of them, as a list. Raise MismatchError."""
    stack: list[Any] = list(answer) if isinstance(answer, list | tuple) else [answer]
    for middleware in stack:
        if not isinstance(middleware, AgentMiddleware):
            expected = "a middleware, or a list of them"
            raise MismatchError("what you handed in", expected, _describe_value(middleware))
        class_name = type(middleware).__name__
        if callable(middleware.name):
            actual = "a method. Put @property above it"
            raise MismatchError(f"{class_name}.name", "a string", actual)
        for hook in HOOKS:
            if isinstance(getattr(middleware, hook), AgentMiddleware):
                actual = (
                    "it has a hook decorator, which is only for a function outside a class. "
                    "Take it off. A method declares its jumps with @hook_config(can_jump_to=[...])"
                )
                raise MismatchError(f"{class_name}.{hook}", "a method", actual)
    return stack


def _describe_value(value: object) -> str:
    name = getattr(value, "__name__", type(value).__name__)
    if isinstance(value, type) and issubclass(value, AgentMiddleware):
        return f"you gave the class {name}. Give an instance of it: {name}(...)"
    if isinstance(value, type) or any(hasattr(value, hook) for hook in HOOKS):
        return f"{name} is not a middleware. Define it as class {name}(AgentMiddleware)"
    if callable(value):
        return f"{name} is a plain function. Put a decorator such as @before_model above it"
    return "you gave None" if value is None else f"you gave a value of type {name}"


def describe_error(error: BaseException, run: Run) -> str:
    """Return how the learner's middleware caused `error`, which ended `run`."""
    if isinstance(error, GraphRecursionError):
        return (
            "your middleware sent it round and round, so the check stopped it. A jump back needs "
            "a condition that stops being true."
        )
    message = redact_text(str(error), collect_secrets(get_raw_trace(run))).partition("\n")[0]
    message = textwrap.shorten(message, _MAX_VALUE_LENGTH, placeholder="…")
    problem = f"{type(error).__name__}: {message}"
    # An exception propagates through the enclosing steps, which start before the one that raised.
    steps = [step for step in run.steps if step.raised and step.raised.type == type(error).__name__]
    hook_steps = [step for step in steps if step.hook in HOOKS]
    location = _format_location(hook_steps[-1], run) if hook_steps else ""
    if isinstance(error, RunAborted):
        return f"{message}{location}"
    if not steps:
        return f"LangChain could not use your middleware, and raised {problem}"
    if steps[-1].hook in HOOKS:
        return f"{steps[-1].name}.{steps[-1].hook} raised {problem}{location}"
    return f"your middleware gave the {steps[-1].hook} a request that it rejects: {problem}"


def _format_location(step: Step, run: Run) -> str:
    """Return the line of the learner's code at which `step` raised, or an empty string."""
    if step.source is None:
        return ""
    source = run.trace.store.sources[step.source]
    lines = dict(enumerate(source.text.splitlines(), start=source.line))
    if step.line not in lines or is_library_module(source.module):
        return ""
    return f"\nAt:       {lines[step.line].strip()}"
