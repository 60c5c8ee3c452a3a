"""The results of `run.blame` and `run.profile`: lists that display as tables."""

from collections import defaultdict
from collections.abc import Sequence
from html import escape
from typing import TYPE_CHECKING, NamedTuple

from mwkit.trace.blame import Action, ChangeLog, find_text
from mwkit.trace.content import RunStep, create_run_step
from mwkit.trace.profile import CHARACTERS_PER_TOKEN, ProfileRow
from mwkit.views.formatting import format_list, quote_text, shorten_text

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_LOCATIONS = {
    "messages": "a message",
    "message_data": "a message's data",
    "system_prompt": "the system prompt",
    "tools": "a tool definition",
    "args": "the arguments",
    "(value)": "the result",
}


def describe_location(location: str) -> str:
    return _LOCATIONS.get(location) or f"the value of {shorten_text(location)}"


class Table(NamedTuple):
    rows: list[list[str]]
    """The headings, then the data."""
    alignments: str
    """For each column, "<" or ">"."""
    note: str


class _Report[T](list[T]):
    def build_table(self) -> Table:
        raise NotImplementedError

    def __repr__(self) -> str:
        rows, alignments, note = self.build_table()
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        cells = (
            map("{:{}{}}".format, row, alignments, widths, strict=True) for row in rows if self
        )
        return "\n".join([*("  ".join(row).rstrip() for row in cells), note]).strip()

    def _repr_html_(self) -> str:
        rows, alignments, note = self.build_table()
        sides = ["left" if alignment == "<" else "right" for alignment in alignments]
        template = "".join(f'<{{tag}} style="text-align: {side}">{{}}</{{tag}}>' for side in sides)
        html = "".join(
            f"<tr>{template.format(*map(escape, row), tag='td' if index else 'th')}</tr>"
            for index, row in enumerate(rows if self else ())
        )
        return f'<div class="mathjax_ignore"><table>{html}</table><p>{escape(note)}</p></div>'


class BlameEntry(NamedTuple):
    step: RunStep
    action: Action
    locations: list[str]
    """Each is "messages", a request's field such as "system_prompt" or "args", or a state key."""


class Blame(_Report[BlameEntry]):
    """One entry for each step that added `text`, and one for each step that removed it."""

    def __init__(self, text: str, log: ChangeLog) -> None:
        self.text = text
        self.initial_location: str | None = None
        """Where the text was before any step wrote it."""
        locations: dict[tuple[int, Action], dict[str, None]] = defaultdict(dict)
        for change, action in find_text(log.changes, text):
            if change.step is None:
                self.initial_location = change.location
            else:
                locations[log.step_indexes[id(change.step)], action][change.location] = None
        super().__init__(
            BlameEntry(create_run_step(*log.steps[index], index), action, list(names))
            for (index, action), names in locations.items()
        )

    def build_table(self) -> Table:
        rows = [["index", "hook", "name", "action", "where"]]
        for step, action, locations in self:
            where = format_list(list(map(describe_location, locations)))
            rows.append([str(step.index), step.hook, shorten_text(step.name), action, where])
        notes = [] if self else [f"No step added or removed {quote_text(self.text)}."]
        if self.initial_location:
            notes.append(f"It was in {describe_location(self.initial_location)} from the start.")
        return Table(rows, "><<<<", " ".join(notes))


class Profile(_Report[ProfileRow]):
    """One row for each middleware, in stack order, then those of sub-agents."""

    def build_table(self) -> Table:
        rows = [["middleware", "own time", "added tokens", "model calls"]]
        for row in self:
            prefix = "" if row.agent is None else f"{row.agent or 'sub-agent'} / "
            time = f"{row.self_seconds * 1000:,.2f} ms"
            tokens = f"{row.added_tokens:+,}" if row.added_tokens else "0"
            rows.append([shorten_text(prefix + row.name), time, tokens, f"{row.model_calls:,}"])
        note = f"Tokens are estimated at {CHARACTERS_PER_TOKEN} characters each, over all requests."
        return Table(rows, "<>>>", note if self else "This run has no middleware.")

    def plot(self, *, axes: Sequence[Axes] | None = None) -> Figure:
        """Draw one bar chart for each column, on the three `axes` or on a new figure."""
        from mwkit.views.figures.profile import draw_profile  # noqa: PLC0415 - slow to import

        values = [(row.self_seconds, row.added_tokens, row.model_calls) for row in self]
        return draw_profile(self.build_table().rows, values, axes)
