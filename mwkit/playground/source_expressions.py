"""Record the expressions with which the user's code refers to the playground's arguments."""

import ast
from collections.abc import Mapping
from string.templatelib import Template
from types import FrameType
from typing import Any, NamedTuple

from executing import Source
from langgraph.pregel import Pregel

from mwkit.instrumentation import get_agent_arguments
from mwkit.middlewares import Fallback
from mwkit.playground.config import DeferredCall


class Expression(NamedTuple):
    value: Any
    source: Template
    """Python source. Each interpolation is a value to write, or verbatim text if it has `!s`."""
    variable: str | None
    """A name for `value`, if its parts are accessed separately and it must be evaluated once."""


class SourceExpressions:
    def __init__(self) -> None:
        self.by_id: dict[int, Expression] = {}
        self.variable_ids: dict[str, int] = {}
        """The id of each variable's value. Generated code must not rebind these names."""
        self._names_by_id: dict[int, str] = {}

    def record(self, value: Any, source: Template | None, variable: str | None = None) -> None:
        """Record `value` and its parts. A variable that holds it takes precedence over `source`."""
        if name := self._names_by_id.get(id(value)):
            source = Template(name)
        if source:
            self.by_id[id(value)] = Expression(value, source, variable)
        if type(value) in (list, tuple):
            for index, item in enumerate(value):
                self.record(item, source and t"{value}[{index}]")
        elif isinstance(value, Fallback):
            self.record(value.model, source and t"{value}.model")

    def record_agent(self, agent: Any, arguments: dict[str, Any]) -> None:
        """Record the parts of `agent`. `arguments` is the result of `get_agent_arguments`."""
        self.record(arguments, t"{DeferredCall(get_agent_arguments, agent)}", "arguments")
        for name, value in arguments.items():
            self.record(value, t'{arguments}["{name!s}"]')
        self.record(agent.config, t"{agent}.config")
        self.record(agent.store, t"{agent}.store")

    def record_call(self, caller: FrameType, arguments: Mapping[str, Any]) -> None:
        """Record `arguments` from the call that `caller` is executing. The first is positional."""
        # IPython stores earlier results under names such as _ and _3.
        scope = {
            k: v for k, v in {**caller.f_globals, **caller.f_locals}.items() if k[:1].isalpha()
        }
        self.variable_ids |= {name: id(value) for name, value in scope.items()}
        # Unrelated variables can hold the same interned string.
        self._names_by_id = {id(v): k for k, v in reversed(scope.items()) if type(v) is not str}
        nodes: dict[str | None, ast.expr] = {}
        if isinstance(call := Source.executing(caller).node, ast.Call):
            nodes = dict(zip(arguments, call.args[:1], strict=False))
            nodes |= {keyword.arg: keyword.value for keyword in call.keywords}
        if isinstance(unpacked := nodes.get(None), ast.Name):
            names = arguments.keys() & scope.get(unpacked.id, ())
            nodes |= {name: ast.Subscript(unpacked, ast.Constant(name)) for name in names}
        for name, value in arguments.items():
            self._record_node(value, nodes.get(name))

    def _record_node(self, value: Any, node: ast.expr | None) -> None:
        match node:
            case ast.List(items) | ast.Tuple(items) if ast.Starred not in map(type, items):
                for item, item_node in zip(value, items, strict=True):
                    self._record_node(item, item_node)
            case None | ast.Starred():
                self.record(value, None)
            case _:
                if isinstance(node, ast.Name):
                    self._names_by_id[id(value)] = node.id
                has_parts = isinstance(value, list | tuple | Fallback | Pregel)
                self.record(value, Template(ast.unparse(node)), "original" if has_parts else None)
