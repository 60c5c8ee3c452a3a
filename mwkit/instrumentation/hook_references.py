"""Record what a hook's code refers to. Findings use it as evidence of intent."""

from collections.abc import Iterator
from contextlib import suppress
from types import CodeType, FunctionType, ModuleType, NoneType

from mwkit.trace import HookDeclaration
from mwkit.trace.identifiers import set_identifiers

_CONSTANT_TYPES = (str, bytes, int, float, bool, tuple, frozenset, NoneType, ModuleType)


def add_references(declaration: HookDeclaration, forms: list[object], middleware: object) -> None:
    """Describe the functions `forms`, and the helpers in their modules that they refer to."""
    functions = [form for form in forms if type(form) is FunctionType]
    attributes = {**vars(type(middleware)), **vars(middleware)}
    identifiers: set[str] = set()
    values: list[object] = []
    for function in functions:  # The list grows.
        names = set(_iter_identifiers(function.__code__))
        identifiers |= {*names, *function.__code__.co_freevars}
        scopes = (function.__globals__, attributes)
        values += [scope[name] for scope in scopes for name in names if name in scope]
        for cell in function.__closure__ or ():
            with suppress(ValueError):  # The cell is empty.
                values.append(cell.cell_contents)
        helpers = {value for value in values if type(value) is FunctionType}.difference(functions)
        functions += [helper for helper in helpers if helper.__module__ == function.__module__]
    if functions:
        set_identifiers(declaration, identifiers)
        is_constant = all(callable(value) or type(value) in _CONSTANT_TYPES for value in values)
        declaration.is_stateless = is_constant and "store" not in identifiers


def _iter_identifiers(code: CodeType) -> Iterator[str]:
    """Yield the global and attribute names in `code`, and its keyword arguments with an "="."""
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _iter_identifiers(constant)
        elif isinstance(constant, tuple):
            yield from (f"{item}=" for item in constant if isinstance(item, str))
