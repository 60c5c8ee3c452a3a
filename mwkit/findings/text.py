"""Compare recorded text, and quote it so that it stays inert in a message."""

import functools
from collections.abc import Callable, Iterable
from difflib import get_close_matches
from string.templatelib import Template

type Text = Template | str
"""In a template, an interpolated string or list is recorded data, unless it is marked `!s`."""
type Redactor = Callable[[str], str]

_MAX_NAME_LENGTH = 60
_MAX_NAMES = 4
_MAX_AFFIX_LENGTH = 24


def render_text(text: Text, redact: Redactor) -> str:
    """Return `text` with its recorded data redacted, then shortened and put in backticks."""
    parts = []
    for part in [text] if isinstance(text, str) else text:
        if isinstance(part, str):
            parts.append(part)
        elif part.conversion == "s":
            parts.append(render_text(part.value, redact))
        elif part.format_spec:
            parts.append(format(part.value, part.format_spec))
        else:
            names = part.value if isinstance(part.value, list) else [str(part.value)]
            parts.append(_quote_names(map(redact, names)))
    return "".join(parts)


def _quote_names(names: Iterable[str]) -> str:
    quoted = []
    for name in dict.fromkeys(names):
        short = name if len(name) <= _MAX_NAME_LENGTH else f"{name[:_MAX_NAME_LENGTH]}…"
        quoted.append("`" + make_printable(short).replace("`", "'") + "`")
    if len(quoted) > _MAX_NAMES:
        quoted[_MAX_NAMES - 1 :] = [f"{len(quoted) - _MAX_NAMES + 1:,} more"]
    return " and ".join(filter(None, [", ".join(quoted[:-1]), quoted[-1]]))


def make_printable(text: str) -> str:
    return text if text.isprintable() else "".join(c if c.isprintable() else " " for c in text)


@functools.lru_cache(maxsize=256)
def suggest_name(name: str, *candidates: str, cutoff: float = 0.8) -> str | None:
    """Return the candidate that `name` is most likely a misspelling of, if any."""
    return next(iter(get_close_matches(name, candidates, cutoff=cutoff)), None)


def is_derived_text(original: str, text: str) -> bool:
    """Return whether `text` could be an edit of `original`: it keeps the start or the end."""
    original = original.strip().casefold()
    size = min(len(original) // 2 or 1, _MAX_AFFIX_LENGTH)
    return any(affix in text.casefold() for affix in (original[:size], original[-size:]))
