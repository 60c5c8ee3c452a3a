"""Lookup of the function that the user wrote for a hook or tool, and of its source code."""

import ast
import functools
import inspect
import linecache
import re
import textwrap
from contextlib import suppress
from pathlib import Path
from tokenize import TokenError
from types import CodeType
from typing import Any

from mwkit.instrumentation.blocking_io import call_off_event_loop
from mwkit.instrumentation.compat import get_decorated_function
from mwkit.instrumentation.json_encoder import replace_surrogates
from mwkit.instrumentation.monkeypatch import Function
from mwkit.trace import Source

_DEFINITION_PATTERN = re.compile(r"^\s*(?:async def|def|class) (\w+)", re.MULTILINE)


def unwrap_function(hook: Function) -> Function:
    """Return the function behind bound methods, partials, wrappers and LangChain's decorators."""
    hook = inspect.unwrap(getattr(hook, "__func__", hook))
    if isinstance(hook, functools.partial):
        return unwrap_function(hook.func)
    if not inspect.isfunction(hook):
        call_method = inspect.getattr_static(type(hook), "__call__", None)
        return call_method if inspect.isfunction(call_method) else hook
    decorated = get_decorated_function(hook)
    return hook if decorated is None else unwrap_function(decorated)


def read_source(function: Function) -> Source:
    """Return the source of the current code of `function`. Its text is empty if unavailable."""
    code = getattr(function, "__code__", None)
    if code is None:
        return Source("", "", 0)
    return _get_source(code, code.co_filename, function.__module__ or "", function.__qualname__)


# Code objects from different files can be equal, so `filename` is part of the key.
@functools.lru_cache(maxsize=512)
def _get_source(code: CodeType, filename: str, module: str, qualname: str) -> Source:
    text, line = "", code.co_firstlineno

    def read_file() -> None:
        nonlocal text, line
        with suppress(OSError, SyntaxError, TokenError, ValueError):
            lines, line = _read_lines(code, qualname)
            text = textwrap.dedent("".join(lines)).rstrip()

    call_off_event_loop(read_file)
    label = _get_file_label(filename)
    return Source(replace_surrogates(text), replace_surrogates(label), line, module)


def _read_lines(code: CodeType, qualname: str) -> tuple[list[str], int]:
    """Return the source lines of `code` and the number of the first line."""
    linecache.checkcache(code.co_filename)
    lines, first_line = inspect.getsourcelines(code)
    names = _DEFINITION_PATTERN.findall("".join(lines))
    if code.co_name == "<lambda>" or (first_line, *names[:1]) == (
        code.co_firstlineno,
        code.co_name,
    ):
        return lines, first_line
    # `%autoreload` compiles a function separately, so its line numbers refer to other code.
    lines = linecache.getlines(code.co_filename)
    node: Any = ast.parse("".join(lines))
    for name in qualname.replace(".<locals>", "").split("."):
        definitions = [child for child in node.body if getattr(child, "name", None) == name]
        if not definitions:
            raise OSError(f"{qualname} is not defined in {code.co_filename}")
        node = definitions[-1]
    first_line = min(part.lineno for part in (node, *node.decorator_list))
    return lines[first_line - 1 : node.end_lineno], first_line


def _get_file_label(filename: str) -> str:
    """Return a label that is stable across sessions and contains no directory."""
    path = Path(filename)
    is_cell = path.parent.name.startswith("ipykernel_") or filename.startswith("<ipython-input")
    return "cell" if is_cell else path.name
