"""The public result of the rules."""

import textwrap
from collections.abc import Callable
from dataclasses import astuple, dataclass
from typing import Any, Self

from mwkit.findings.text import make_printable

_WRAPPER = textwrap.TextWrapper(
    96, initial_indent="  ", subsequent_indent="  ", break_long_words=False, break_on_hyphens=False
)


@dataclass(frozen=True)
class Finding:
    """One kind of mistake that one hook made. In `message` and `fix`, code is in backticks."""

    code: str
    middleware: str
    """The middleware's name, or the tool's if `hook` is "tool"."""
    hook: str
    file: str
    line: int
    message: str
    fix: str
    example: str
    steps: tuple[int, ...]
    """Indexes into `run.steps`. Empty if the hook never ran."""

    @classmethod
    def defer(cls, code: str, steps: tuple[int, ...], create: Callable[[], Self]) -> Self:
        """Return a finding that takes its other fields from `create()` when one is first read."""
        finding = object.__new__(cls)
        vars(finding).update(code=code, steps=steps, _create=create)
        return finding

    def __getattr__(self, name: str) -> Any:
        if create := vars(self).get("_create"):
            object.__setattr__(self, "__dict__", vars(create()))
        return object.__getattribute__(self, name)

    def __reduce__(self) -> tuple[type[Self], tuple[Any, ...]]:
        return type(self), astuple(self)

    @property
    def location(self) -> str:
        suffix = f" ({self.file}, line {self.line})" if self.file else ""
        return make_printable(f"{self.middleware}.{self.hook}{suffix}")

    def __str__(self) -> str:
        paragraphs = [_WRAPPER.fill(self.message), _WRAPPER.fill(f"Fix: {self.fix}")]
        example = textwrap.indent(self.example, " " * 6)
        return "\n".join([f"{self.code}: {self.location}", *paragraphs, example]).rstrip()

    def __repr__(self) -> str:
        return f"<Finding {self.code}: {self.location}>"
