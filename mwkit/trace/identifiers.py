"""Reduce the names in a hook's code to the few facts that findings use as evidence of intent."""

import re

from mwkit.trace.schema import HookDeclaration

_RECORDED_IDENTIFIER = re.compile(
    r"\w*(Error|Exception)|Graph(Interrupt|BubbleUp)|system_(prompt|message)|model_copy"
    r"|(model|structured_response)="
)
_SELECTING_IDENTIFIER = re.compile(r"type|isinstance|len|list|get|Command|\w+Message|\w+=")


def set_identifiers(declaration: HookDeclaration, identifiers: set[str]) -> None:
    """Record `identifiers`: non-local names, attributes, and keyword arguments with an "="."""
    declaration.identifiers = sorted(filter(_RECORDED_IDENTIFIER.fullmatch, identifiers))
    declaration.only_selects = all(map(_SELECTING_IDENTIFIER.fullmatch, identifiers))
