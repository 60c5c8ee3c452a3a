"""The result of `mwkit.compare`."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import takewhile
from operator import eq
from typing import TYPE_CHECKING, Any

from msgspec import json

from mwkit.trace import SECRET_LABEL, Store, redact_traces
from mwkit.views import formatting
from mwkit.views.comparison.differences import Difference, iter_differences
from mwkit.views.comparison.step_values import RunValues
from mwkit.views.formatting import format_count, format_list, format_value, shorten_text
from mwkit.views.layout import build_view
from mwkit.views.payload import build_payload
from mwkit.views.view import Content

if TYPE_CHECKING:
    from mwkit.run import Run

_SIGNS = {"added": "+", "removed": "−", "changed": "Δ"}
_MAX_PRINTED_DIFFERENCES = 100
_MAX_PRINTED_ROWS = 8
_CONTEXT_LENGTH = 40
_ROLE_PREFIX = re.compile(r"^(ai|tool): ")


class Comparison:
    """The differences between two runs. It displays as a widget, and prints as text."""

    def __init__(self, before: Run, after: Run) -> None:
        self.before, self.after = before, after
        raw_traces = [before._raw_trace, after._raw_trace]
        # Redact them together, since one run may reveal the other's credential.
        self._redacted = list(map(RunValues, redact_traces(raw_traces)))
        # A loaded run has only labels, which can match the other run's labels but not its values.
        self._has_masked_values = bool(SECRET_LABEL.search(json.encode(raw_traces).decode()))
        compared = self._redacted if self._has_masked_values else list(map(RunValues, raw_traces))
        self.differences = list(iter_differences(compared, self._redacted))
        """The steps that differ, in run order. Each has a `status`, `title` and `has_effect`."""
        self._ranked = sorted(self.differences, key=lambda difference: not difference.has_effect)

    @property
    def headline(self) -> str:
        """The first difference that has an effect, and the number of differing steps."""
        caveat = " Masked values of saved runs could not be compared." * self._has_masked_values
        if not self.differences:
            return f"The two runs have the same steps and results.{caveat}"
        first = self._ranked[0]
        if not first.has_effect:
            lead = f"The runs first differ at {first.title}, with no effect on requests or results"
        elif first is self.differences[0]:
            lead = f"The runs first differ at {first.title}"
        else:
            lead = f"The first difference with an effect is at {first.title}"
        counts = Counter[str](difference.status for difference in self.differences)
        totals = format_list([f"{counts[name]:,} {name}" for name in _SIGNS if counts[name]])
        return f"{lead}. Steps: {totals}.{caveat}"

    def serialize(self) -> bytes:
        """Return the comparison as JSON for the browser."""
        runs = [build_payload(build_view(run.trace)) for run in self._redacted]
        differences = [difference._asdict() for difference in self._ranked]
        return json.encode({"headline": self.headline, "runs": runs, "differences": differences})

    def __str__(self) -> str:
        lines = [self.headline]
        for difference in self._ranked[:_MAX_PRINTED_DIFFERENCES]:
            lines += self._format_difference(difference)
        if (omitted_count := len(self._ranked) - _MAX_PRINTED_DIFFERENCES) > 0:
            lines.append(f"  and {format_count(omitted_count, 'more difference')}")
        return formatting.escape_control_characters("\n".join(lines))

    def __repr__(self) -> str:
        return f"<Comparison: {self.headline}>"

    def _repr_mimebundle_(self, **kwargs: Any) -> Any:
        from mwkit.views.widgets import ComparisonWidget  # noqa: PLC0415 - slow import

        return ComparisonWidget(_data=self.serialize(), _text=str(self))._repr_mimebundle_()

    def _format_difference(self, difference: Difference) -> Iterator[str]:
        heading = f"{_SIGNS[difference.status]} {difference.title}"
        old, new = difference.summaries
        if difference.status != "changed":
            yield f"{heading}: {old or new}" if old or new else heading
            return
        yield heading
        if old != new:
            yield from _format_pair("", old or "changed nothing", new or "changed nothing")
        elif not difference.rows:
            yield "    has the messages that differ above"
        runs = zip(self._redacted, difference.steps, strict=True)
        stores = [run.get_owner(index or 0).store for run, index in runs]
        for row in difference.rows[:_MAX_PRINTED_ROWS]:
            before, after = _get_text(stores[0], row.before), _get_text(stores[1], row.after)
            if row.kind == "text":
                yield f"    {shorten_text(f'{row.label} {after}', 200)}"
            elif old == new or not (_is_quoted(before, old) and _is_quoted(after, new)):
                yield from _format_pair(f"{shorten_text(row.label)} ", before, after)
        if (omitted_count := len(difference.rows) - _MAX_PRINTED_ROWS) > 0:
            yield f"    and {omitted_count:,} more"


def _get_text(store: Store, content: Content) -> str | None:
    return format_value(store.get_value(content)) if isinstance(content, int) else content


def _is_quoted(text: str | None, summary: str) -> bool:
    """Return whether `summary` already shows `text`, apart from a message's role."""
    return text is None or _ROLE_PREFIX.sub("", text) in summary


def _format_pair(label: str, before: str | None, after: str | None) -> Iterator[str]:
    """Yield a line for each text, starting shortly before the first character that differs."""
    start = sum(takewhile(bool, map(eq, before or "", after or "", strict=False)))
    start = start - _CONTEXT_LENGTH if start > 2 * _CONTEXT_LENGTH else 0
    for heading, text in (("before:", before), ("after: ", after)):
        if text is not None:
            excerpt = text[start : start + 1000].replace("\n", "\\n")
            yield f"    {heading} {label}{'…' * bool(start)}{shorten_text(excerpt, 200)}"
