"""The output of a rule. It is cheap to create: only the first of a kind is rendered."""

from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from mwkit.findings.text import Text
from mwkit.findings.trace_index import TraceIndex
from mwkit.trace import Step

type Violations = Iterator[Violation | Step]
"""A bare step is a repeat of a `Violation` that the rule has already yielded for the same hook."""
type FixOrFactory = Fix | Callable[[TraceIndex, Step], Fix]
"""Within a rule, only such a factory may read the hook's source."""

OWN_BODY = "$body"
"""In `Definition.body`, the line that stands for the hook's own code, after `Fix.edits`."""


class Definition(NamedTuple):
    """How the definition that a fix shows differs from the hook's own."""

    body: str = OWN_BODY
    """If empty, or if the hook's code is unknown or no edit matches, `Fix.example` is the body."""
    hook: str | None = None
    is_async: bool | None = None
    jump_target: str | None = None
    state_keys: Mapping[str, str] = {}
    """The annotations of the keys to declare."""
    added_name: str | None = None
    """The name for a decorated function that is added beside the hook, instead of replacing it."""
    resets_parameters: bool = False


class Fix(NamedTuple):
    text: Text
    example: str
    """The code to show if no edit applies."""
    edits: Mapping[str, str] = {}
    """Templates by node pattern; see `HookSource`. A template's last line replaces the node, and
    its other lines are inserted above. The first pattern to match rewrites one statement."""
    definition: Definition | None = None
    """If set, the fix is a whole hook, to which every edit applies."""


class Violation(NamedTuple):
    """A step that broke an invariant."""

    step: Step
    message: Text
    fix: FixOrFactory
    patterns: tuple[str, ...] = ()
    """The node patterns that locate the line, unless `fix` rewrites one statement."""
    line: int | None = None
