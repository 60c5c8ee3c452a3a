"""Capture what a run prints."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from contextvars import ContextVar
from dataclasses import dataclass, field
from io import StringIO
from typing import Any, TextIO

from mwkit.instrumentation.thread_inheritance import register_inherited_variable


@dataclass
class CapturedOutput:
    stdout: StringIO = field(default_factory=StringIO)
    combined: StringIO = field(default_factory=StringIO)
    """Standard output and standard error, in the order written."""


_current_output: ContextVar[CapturedOutput | None] = ContextVar("mwkit_output", default=None)
register_inherited_variable(_current_output)


@contextmanager
def capture_output(output: CapturedOutput) -> Iterator[None]:
    """Redirect the prints of this context to `output`. A concurrent cell keeps its own."""
    with (
        _current_output.set(output),
        redirect_stdout(_ContextStream(sys.stdout, is_stdout=True)),
        redirect_stderr(_ContextStream(sys.stderr, is_stdout=False)),
    ):
        yield


@dataclass
class _ContextStream:
    stream: TextIO
    is_stdout: bool

    def write(self, text: str) -> int:
        if (output := _current_output.get()) is None:
            return self.stream.write(text)
        if self.is_stdout:
            output.stdout.write(text)
        return output.combined.write(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.stream, name)
