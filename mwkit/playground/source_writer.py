"""Write values as Python source, and collect the imports and definitions that the source needs."""

import inspect
import json
import re
import sys
import textwrap
from collections import defaultdict
from collections.abc import Iterable, Mapping
from itertools import accumulate
from string.templatelib import Interpolation, Template
from typing import Any

from langgraph.pregel import Pregel

from mwkit.playground.config import DeferredCall, rewind_script
from mwkit.playground.source_expressions import SourceExpressions
from mwkit.tools import DEMO_TOOLS
from mwkit.trace import redact_text

_MAX_LINE_LENGTH = 78


class SourceWriter:
    """A value that has no expression, or that contains a credential, becomes a placeholder."""

    def __init__(self, expressions: SourceExpressions, secrets: set[str]) -> None:
        self.imports: defaultdict[str, set[str]] = defaultdict(set)
        self.definitions: dict[str, None] = {}
        """An ordered set of the statements that the written source depends on."""
        self._expressions, self._secrets = expressions, secrets
        self._owners: dict[str, object] = dict(expressions.variable_ids)

    def allocate_name(self, name: str, owner: object = None) -> str:
        """Return `name`, with a prefix if it belongs to a user's variable or another `owner`."""
        while self._owners.setdefault(name, owner) != owner:
            name = f"new_{name}"
        return name

    def define_variable(self, name: str, value: Any) -> Template:
        """Return a variable that holds `value`. Define it as `name`, unless there is one."""
        if not (source := self.write(value)).isidentifier():
            name = self.allocate_name(name, source)
            self.definitions[f"{name} = {source}"], source = None, name
        return Template(source)

    def write(self, value: Any) -> str:
        """Return the source of `value`. A `Template` is source with values in it."""
        match value:
            case Template():
                return "".join(p if isinstance(p, str) else self.write(p) for p in value)
            case Interpolation(item, _, conversion):
                return str(item) if conversion == "s" else self.write(item)
            case DeferredCall(args=[model]) if value.func is rewind_script:
                return self.write(t'{model}.model_copy(update={{"requests": []}})')
            case DeferredCall(func=function):
                defaults = {k: p.default for k, p in inspect.signature(function).parameters.items()}
                options = {k: v for k, v in value.keywords.items() if v != defaults.get(k, ...)}
                name = self._import_name(function, function.__module__, function.__name__)
                return self.write_call(name, value.args, options)
            case None | bool() | int() | float():
                return repr(value)
            case _ if any(value is tool for tool in DEMO_TOOLS):
                return self._import_name(value, "mwkit.tools", value.name)
        expression = self._expressions.by_id.get(id(value))
        source = self.write(expression.source) if expression else self._write_literal(value)
        if source is None or redact_text(source, self._secrets) != source:
            return self._create_placeholder(value)
        if expression and expression.variable:
            return self.write(self.define_variable(expression.variable, Template(source)))
        return source

    def write_call(self, function: str, args: Iterable[Any], options: Mapping[str, Any]) -> str:
        keywords = [t"{name!s}={value}" for name, value in options.items()]
        return self._write_items(f"{function}(", [*args, *keywords], ")")

    def _write_literal(self, value: Any) -> str | None:
        match value:
            case str() if redact_text(value, self._secrets) == value:  # Escaping could hide one.
                return json.dumps(value, ensure_ascii=False) if value.isprintable() else repr(value)
            case list():
                return self._write_items("[", value, "]")
            case tuple():
                return f"({', '.join(map(self.write, value))}{',' * (len(value) == 1)})"
            case dict():
                return self._write_items("{", [t"{k}: {v}" for k, v in value.items()], "}")
        return None

    def _write_items(self, opening: str, values: Iterable[Any], closing: str) -> str:
        items = [*map(self.write, values)]
        line = f"{opening}{', '.join(items)}{closing}"
        if len(line) <= _MAX_LINE_LENGTH and "\n" not in line:
            return line
        return "\n".join([opening, *indent_lines(f"{item}," for item in items), closing])

    def _import_name(self, value: Any, module: str, name: str) -> str:
        # Import from the outermost package that exports the name, which is the documented one.
        packages = accumulate(module.split("."), "{}.{}".format)
        module = next(package for package in packages if name in dir(sys.modules[package]))
        alias = self.allocate_name(name, id(value))
        self.imports[module].add(name if alias == name else f"{name} as {alias}")
        return alias

    def _create_placeholder(self, value: Any) -> str:
        kind = "agent" if isinstance(value, Pregel) else type(value).__name__
        label = kind if kind == "agent" else str(getattr(value, "name", None) or kind)
        name = "my_" + re.sub(r"\W+", "_", label, flags=re.ASCII).lower()
        name = self.allocate_name(name, id(value))
        self.definitions[f"# First assign your {kind} to {name}."] = None
        return name


def indent_lines(lines: Iterable[str]) -> list[str]:
    return [textwrap.indent(line, "    ") for line in lines]
