"""Write a `Fix` as code: one rewritten statement, or a whole hook in the form of the original."""

import ast
import io
import keyword
import re
import textwrap
import tokenize
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, cast

from mwkit.findings.hook_source import PARSE_ERRORS, HookSource
from mwkit.findings.violation import OWN_BODY, Definition, Fix
from mwkit.trace import HOOKS, WRAP_HOOKS

_MAX_RETURN_LENGTH = 80
_MODULES = ("asyncio", "copy", "dataclasses", "operator")
_NAMES_BY_MODULE = {
    "typing": "Annotated|NotRequired|TypedDict",
    "langchain.agents.middleware": "|".join([r"AgentState|\w*ModelResponse|hook_config", *HOOKS]),
    "langchain.messages": "(AI|Human|Remove|System|Tool)Message",
    "langchain_core.runnables": "RunnableLambda",
    "langgraph.config": "get_config",
    "langgraph.errors": "GraphBubbleUp",
    "langgraph.graph.message": "REMOVE_ALL_MESSAGES",
    "langgraph.types": "Command",
}


def render_fix(source: HookSource, fix: Fix) -> tuple[str, int | None]:
    """Return the code of `fix` with its imports, and the line of the statement that it replaces."""
    line = None
    if fix.definition:
        code = render_definition(source, fix)
    elif rewritten := _rewrite_statement(source, fix.edits):
        code, line = rewritten
    elif "def " not in (code := fix.example):
        if source.is_dynamic_prompt:
            code = re.sub(r"handler\(request.override\(system_message=(.*)\)\)", r"\1", code)
        code = code.replace(" handler(", " await handler(") if source.is_async else code
        code = _use_double_quotes(source.rename_parameters(code))
    return _add_imports(code, source.text), line


def _rewrite_statement(source: HookSource, edits: Mapping[str, str]) -> tuple[str, int] | None:
    """Apply the first of `edits` to match, unless it matches in several statements."""
    for pattern, template in edits.items() if source.text else ():
        if not (nodes := source.find_all(pattern)):
            continue
        match, statement, line = nodes[0]
        if any(node.statement is not statement for node in nodes):
            return None
        if template.startswith("return ") and not _can_return(source.body, statement):
            return None
        code = _substitute(ast.unparse(statement), match, source.rename_parameters(template))
        if not (body := _normalize_body(source, code, source.is_async)):
            return None
        if source.function and source.function.name == "<lambda>":
            return _define_hook(source, Definition(), body, is_own_body=True), line
        return body, line
    return None


def _can_return(block: list[ast.stmt], statement: ast.stmt) -> bool:
    """Return whether a `return` in place of `statement` would skip nothing in `block`."""
    effective = [item for item in block if ast.unparse(item) not in ("return", "return None")]
    if isinstance(statement, ast.Return) or statement in effective[-1:]:
        return True
    return any(isinstance(i, ast.If) and _can_return(i.body, statement) for i in effective[-1:])


def _substitute(code: str, match: re.Match[str], template: str) -> str:
    """Replace the node `match` with the last line of `template`, and insert the others above."""
    *prelude, replacement = match.expand(template).split("\n")
    node, lines = re.compile(rf"(?<![\w.]){re.escape(match[0])}(?!\w)"), []
    for line in code.split("\n"):
        if node.search(line):
            lines += [line.removesuffix(line.lstrip()) + item for item in prelude]
        lines.append(node.sub(lambda _: replacement, line))
    return "\n".join(lines)


def _normalize_body(source: HookSource, code: str, is_async: bool) -> str | None:
    """Return `code` for a sync or an async hook, or None if it is not valid in that form."""
    with suppress(*PARSE_ERRORS):
        source.set_awaited(tree := ast.parse(code), is_async)
        for node in (node for node in ast.walk(tree) if isinstance(node, ast.List)):
            node.elts = [item for element in node.elts for item in _unpack_list(element)]
        code = ast.unparse(_ReturnSplitter().visit(tree))
        if is_async or not re.search(r"\b(await|async) ", code):
            return _use_double_quotes(code)
    return None


class _ReturnSplitter(ast.NodeTransformer):
    """Rewrite a long `return a if condition else b` as statements, since nothing wraps lines."""

    def visit_Return(self, node: ast.Return) -> list[ast.stmt]:
        value = node.value
        if isinstance(value, ast.IfExp) and len(ast.unparse(node)) > _MAX_RETURN_LENGTH:
            return [ast.If(value.test, [ast.Return(value.body)]), ast.Return(value.orelse)]
        return [node]


def _unpack_list(node: ast.expr) -> list[ast.expr]:
    """Return the items of `*[a, b]`, or else `node` itself."""
    is_list = isinstance(node, ast.Starred) and isinstance(node.value, ast.List)
    return cast("Any", node).value.elts if is_list else [node]


def _use_double_quotes(code: str) -> str:
    """Return `code` with double quotes around each one-line string that contains no quote."""
    lines, starts = code.split("\n"), []
    with suppress(tokenize.TokenError, *PARSE_ERRORS):
        for token in tokenize.generate_tokens(io.StringIO(code).readline):
            if token.type in (tokenize.STRING, tokenize.FSTRING_START):
                starts.append(token.start)
            if token.type in (tokenize.STRING, tokenize.FSTRING_END):
                (row, start), (end_row, end) = starts.pop(), token.end
                line = lines[row - 1]
                literal = line[start:end]
                if not starts and row == end_row and literal.count("'") == 2 and '"' not in literal:
                    lines[row - 1] = line[:start] + literal.replace("'", '"') + line[end:]
    return "\n".join(lines)


def render_definition(source: HookSource, fix: Fix) -> str:
    """Return the whole hook that `fix` describes, after the state keys that it needs."""
    definition = fix.definition or Definition()
    is_async = source.is_async if definition.is_async is None else definition.is_async
    code = "\n".join(map(ast.unparse, source.body))
    edits = {
        node.match[0]: (node.match, source.rename_parameters(template))
        for pattern, template in fix.edits.items()
        for node in source.find_all(pattern)
    }
    for match, template in edits.values():
        code = _substitute(code, match, template)
    body = None
    if code and definition.body and (edits or not fix.edits) and source.text:
        before, _, after = source.rename_parameters(definition.body).partition(OWN_BODY)
        indent = before.rpartition("\n")[2]
        code = before.removesuffix(indent) + textwrap.indent(code, indent) + after
        body = _normalize_body(source, code, is_async)
    example = _normalize_body(source, fix.example, is_async) or fix.example
    definition = definition._replace(is_async=is_async)
    return _define_hook(source, definition, body or example, is_own_body=bool(body))


def _define_hook(source: HookSource, definition: Definition, body: str, is_own_body: bool) -> str:
    info, function = source.hook, source.function
    hook = definition.hook or info.kind
    is_same_hook = hook == info.kind
    parameters = "request, handler" if hook in WRAP_HOOKS else "state, runtime"
    parameters = parameters if info.is_decorated else f"self, {parameters}"
    if function and is_own_body and is_same_hook and not definition.resets_parameters:
        parameters = ast.unparse(function.args)
    name = definition.added_name or (function.name if function else info.spec.name)
    if name == "<lambda>" and definition == Definition() and re.fullmatch("return .*", body):
        return f"lambda {parameters}: {body.removeprefix('return ')}"
    options = _get_decorator_options(source) if is_same_hook else {}
    targets = [*(info.jump_targets if is_same_hook else ()), definition.jump_target]
    if targets := list(dict.fromkeys(filter(None, targets))):
        options["can_jump_to"] = _use_double_quotes(str(targets))
    parts = [render_state_keys(source, definition.state_keys)] if definition.state_keys else []
    if parts and not info.spec.state_keys and info.is_decorated:
        options["state_schema"] = "State"
    arguments = ", ".join(f"{option}={value}" for option, value in options.items())
    if info.is_decorated:
        decorator = "dynamic_prompt" if source.is_dynamic_prompt and is_own_body else hook
        header = f"@{decorator}({arguments})\n" if arguments else f"@{decorator}\n"
        if function and name == function.name != "<lambda>" and not function.decorator_list:
            header = f"# With this decorator, list {name} itself as the middleware.\n{header}"
    else:
        header = f"@hook_config({arguments})\n" if arguments else ""
        name = f"a{hook}" if definition.is_async else hook
    name = name if name.isidentifier() else "hook"
    header += f"{'async ' if definition.is_async else ''}def {name}({parameters}):\n"
    return "\n\n".join([*parts, header + textwrap.indent(body, "    ")])


def _get_decorator_options(source: HookSource) -> dict[str, str]:
    decorators = source.function.decorator_list if source.function else []
    keywords = [item for node in decorators for item in getattr(node, "keywords", ())]
    return {
        item.arg: _use_double_quotes(ast.unparse(item.value))
        for item in keywords
        if item.arg in ("state_schema", "tools", "name")
    }


def render_state_keys(source: HookSource, annotations: Mapping[str, str]) -> str:
    """Return the lines to add to the middleware's state schema, or a schema if it has none."""
    info, lines = source.hook, [f"{key}: {hint}" for key, hint in annotations.items()]
    if not all(key.isidentifier() and not keyword.iskeyword(key) for key in annotations):
        entries = ", ".join(f"{key!r}: {hint}" for key, hint in annotations.items())
        schema = f'State = TypedDict("State", {{{entries}}})'
    elif info.spec.state_keys:
        return "\n".join(["# In the middleware's state schema:", *lines])
    else:
        schema = "\n    ".join(["class State(AgentState):", *lines])
    owner = "the arguments of create_agent" if info.kind == "tool" else "the middleware's class"
    return schema if info.is_decorated else f"{schema}\n\n# In {owner}:\nstate_schema = State"


def _add_imports(code: str, hook_text: str) -> str:
    """Return `code` after the imports of the names that it uses and `hook_text` does not."""
    name_pattern = r"(?<![\w.'\"`])(?<!def )\w+"
    names = set(re.findall(name_pattern, code)) - set(re.findall(r"\w+", hook_text))
    lines = [f"import {module}" for module in _MODULES if module in names and f"{module}." in code]
    for module, pattern in _NAMES_BY_MODULE.items():
        if used := sorted(name for name in names if re.fullmatch(pattern, name)):
            lines.append(f"from {module} import {', '.join(used)}")
    return "\n".join([*lines, "", code]) if lines else code
