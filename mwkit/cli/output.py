"""Printing of runs, which contain users' text, to any console or pipe."""

import sys
from contextlib import suppress

from mwkit.views.formatting import escape_control_characters

STDOUT, STDERR = 1, 2
_ASCII_BY_SYMBOL = dict(zip("○●■✕‖⚠·⋯…–−Δ✓✗", [*"o*#x=!.", "...", "...", *"--~+x"], strict=True))
_ENCODING = getattr(sys.__stdout__, "encoding", "utf-8")


def print_text(text: str, descriptor: int = STDOUT) -> None:
    """Write `text` to `descriptor` after earlier output, even if a script replaced `sys.stdout`."""
    try:
        "".join(_ASCII_BY_SYMBOL).encode(_ENCODING)
    except UnicodeEncodeError:  # For example, redirected output on Windows with Python 3.14.
        text = text.translate(str.maketrans(_ASCII_BY_SYMBOL))
    for stream in (sys.__stdout__, sys.stdout, sys.stderr):
        # It can be closed or detached, or in use by the code that a signal interrupted.
        with suppress(AttributeError, ValueError, OSError, RuntimeError):
            stream.flush()  # type: ignore[union-attr]
    with (
        suppress(OSError),  # A broken pipe.
        open(descriptor, "w", encoding=_ENCODING, errors="backslashreplace", closefd=False) as file,
    ):
        print(escape_control_characters(text), file=file)
