"""A hook's source code. It locates a finding and phrases its fix, and decides nothing.

A node pattern is a regular expression for the whole first line of one syntax node or dict entry,
as `ast.unparse` writes it. In patterns and fixes, the parameters are named `state`, `request` and
`handler`, and `handler` is not awaited, whatever the hook's own form.
"""

import ast
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from mwkit.findings.hook_info import HookInfo
from mwkit.trace import WRAP_HOOKS

type Function = ast.FunctionDef | ast.AsyncFunctionDef

PARSE_ERRORS = (SyntaxError, ValueError, RecursionError, MemoryError)
_MAX_EXPRESSION_LENGTH = 1000  # Bounds the time for parsing a lambda, and for matching a pattern.


class NodeMatch(NamedTuple):
    match: re.Match[str]
    statement: ast.stmt
    line: int


class HookSource:
    """The parsed `text` of `hook`. If that is unknown, no pattern matches."""

    def __init__(self, hook: HookInfo, text: str) -> None:
        self.hook = hook
        self.text = "" if hook.is_library else text
        """The code that a fix may edit, which a library's is not."""
        self.function: Function | None = None
        self._nodes: list[tuple[str, ast.stmt, int]] = []
        with suppress(*PARSE_ERRORS):
            self.function = _parse_function(text)
        names = [item.arg for item in self.function.args.args] if self.function else []
        names = [name for name in names if name != "self" and hook.kind != "tool"]
        defaults = ["request", "handler"] if hook.kind in WRAP_HOOKS else ["state"]
        self.parameters = dict(zip(defaults, names, strict=False))
        self.is_dynamic_prompt = hook.kind == "wrap_model_call" and len(names) == 1
        is_async_def = isinstance(self.function, ast.AsyncFunctionDef)
        self.is_async = is_async_def if self.function else hook.is_async
        self.body = self.function.body if self.function else []
        if self.function and ast.get_docstring(self.function):
            self.body = self.body[1:]
        with suppress(*PARSE_ERRORS):
            for statement in self.body:
                self.set_awaited(statement, False)
                self._nodes += _iter_nodes(statement, statement)

    def find_all(self, pattern: str) -> list[NodeMatch]:
        """Return the nodes that match `pattern`, outermost first."""
        expression = re.compile(self.rename_parameters(pattern))
        return [
            NodeMatch(match, statement, self.hook.source.line + line - 1)
            for text, statement, line in self._nodes
            if len(text) <= _MAX_EXPRESSION_LENGTH and (match := expression.fullmatch(text))
        ]

    def find_line(self, *patterns: str) -> int:
        """Return the line of the first of `patterns` to match, or else the hook's first line."""
        lines = (node.line for pattern in patterns for node in self.find_all(pattern))
        return next(lines, self.hook.source.line)

    def find_result_name(self) -> str | None:
        """Return the variable to which the hook assigns the result of `handler`."""
        return next((node.match[1] for node in self.find_all(r"(\w+) = handler\(.*\)")), None)

    def rename_parameters(self, code: str) -> str:
        """Return `code` with the hook's own names for its parameters."""
        return re.sub(r"(?<![.\"'])\b\w+", lambda name: self.parameters.get(name[0], name[0]), code)

    def set_awaited(self, tree: ast.AST, is_awaited: bool) -> None:
        """Add or remove the `await` of each `handler` call in `tree`, outside nested functions."""
        handler_names = ("handler", self.parameters.get("handler"))

        class AwaitTransformer(ast.NodeTransformer):
            def visit(self, node: ast.AST) -> ast.AST:
                call = node.value if isinstance(node, ast.Await) else node
                if isinstance(call, ast.Call) and getattr(call.func, "id", "") in handler_names:
                    return ast.copy_location(ast.Await(call), call) if is_awaited else call
                is_nested = isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda)
                return node if is_nested else self.generic_visit(node)

        AwaitTransformer().visit(tree)


def _parse_function(text: str) -> Function | None:
    """Return the function in `text`. A lambda becomes a function named "<lambda>"."""
    if re.match(r"\s*(@|def |async def )", text):
        # A method that contains an unindented string is still indented, so it needs a block.
        is_indented = text[0].isspace()
        block: Any = ast.parse(f"if 1:\n{text}").body[0] if is_indented else ast.parse(text)
        function = ast.increment_lineno(block.body[0], -is_indented)
        return function if isinstance(function, ast.FunctionDef | ast.AsyncFunctionDef) else None
    # The lines of a lambda include parts of the statement around it.
    code = text[text.find("lambda") :][:_MAX_EXPRESSION_LENGTH] if text.count("lambda") == 1 else ""
    for end in range(len(code), 0, -1):
        with suppress(SyntaxError):
            if isinstance(node := ast.parse(f"({code[:end]})", mode="eval").body, ast.Lambda):
                body = ast.copy_location(ast.Return(node.body), node.body)
                return ast.FunctionDef("<lambda>", node.args, [body])
    return None


def _iter_nodes(node: ast.AST, statement: ast.stmt) -> Iterator[tuple[str, ast.stmt, int]]:
    """Yield the text, the innermost statement and the line of each node and dict entry."""
    statement = node if isinstance(node, ast.stmt) else statement
    if line := getattr(node, "lineno", None):
        yield ast.unparse(node).strip().partition("\n")[0], statement, line
    if isinstance(node, ast.Dict):
        for key, value in zip(node.keys, node.values, strict=True):
            yield ast.unparse(ast.Dict([key], [value]))[1:-1], statement, (key or value).lineno
    for child in ast.iter_child_nodes(node):
        yield from _iter_nodes(child, statement)
