"""List the steps that differ between two runs, with the values in which they differ."""

from collections.abc import Hashable, Iterator
from itertools import filterfalse, zip_longest
from typing import Literal, NamedTuple

from mwkit.trace.volatile_fields import remove_ids
from mwkit.views.captions import StepDescription
from mwkit.views.comparison.alignment import align_steps
from mwkit.views.comparison.step_values import RunValues, StepValue
from mwkit.views.formatting import format_json, format_message
from mwkit.views.summary import describe_ending
from mwkit.views.view import Marker, Row

_TITLES = {"model": "the model", "tool": "the tool {0.name}", "end": "the end of the run"}
_ABSENT = StepValue("", ())

type _Indexes = tuple[int | None, int | None]


class Difference(NamedTuple):
    """A step that differs between two runs. The input and the end of a run count as steps."""

    status: Literal["added", "removed", "changed"]
    title: str
    has_effect: bool
    """False for an idle hook in one run only, and for provider metadata."""
    steps: _Indexes
    """The step's index in each `RunValues`, or None in a run that lacks it."""
    summaries: tuple[str, str]
    rows: list[Row]


def iter_differences(compared: list[RunValues], redacted: list[RunValues]) -> Iterator[Difference]:
    """Decide what differs from the `compared` runs, and take all text from the `redacted` ones."""
    before, after = redacted
    endings, reported = (len(before.steps), len(after.steps), 0), set[Hashable]([None])
    for old, new, round_number in [(-1, -1, 0), *align_steps(before.trace, after.trace), endings]:
        if old is None or new is None:
            yield _create_difference(redacted, (old, new), round_number)
        elif differing := _diff_values(compared, old, new):
            has_effect = not all(a.is_metadata or b.is_metadata for a, b in differing)
            visible, rows = _diff_values(redacted, old, new), list[Row]()
            for a, b in visible:
                if a.messages or b.messages:
                    rows += _diff_messages(a, b, reported)
                elif not (has_effect and (a.is_metadata or b.is_metadata)):
                    rows.append(Row("diff", a.label or b.label, b.content, a.content))
            if len(differing) > len(visible):
                rows.append(Row("text", "", "a masked value differs"))
            difference = _create_difference(redacted, (old, new), round_number)
            yield difference._replace(has_effect=has_effect, rows=rows)


def _create_difference(runs: list[RunValues], steps: _Indexes, round_number: int) -> Difference:
    before, after = map(_describe_step, runs, steps, strict=True)
    if (marker := after or before) is None:
        return Difference("changed", "the input", True, steps, ("", ""), [])
    title = _TITLES.get(marker.hook, "{0.name}.{0.hook}").format(marker)
    return Difference(
        "changed" if before and after else "added" if after else "removed",
        f"{title} in round {round_number}" if round_number else title,
        marker.status != "ok" or marker.shape == "box",
        steps,
        (before.summary if before else "", after.summary if after else ""),
        [],
    )


def _describe_step(run: RunValues, index: int | None) -> Marker | None:
    if index == len(run.steps):
        return describe_ending(run.trace)[0]
    return None if index is None or index < 0 else StepDescription(*run.steps[index]).marker


def _diff_values(runs: list[RunValues], old: int, new: int) -> list[tuple[StepValue, StepValue]]:
    before, after = runs[0].extract_values(old), runs[1].extract_values(new)
    pairs = ((before.get(label, _ABSENT), after.get(label, _ABSENT)) for label in before | after)
    return [(a, b) for a, b in pairs if a.key != b.key]


def _diff_messages(before: StepValue, after: StepValue, reported: set[Hashable]) -> Iterator[Row]:
    """Yield a row for each pair of differing messages that is not yet in `reported`, and add it."""
    label = before.label or after.label
    old, new = (dict(zip(value.key, value.messages, strict=True)) for value in (before, after))
    if old.keys() == new.keys():
        yield Row("text", label, "the same messages, in another order or number")
    pairs = zip_longest(filterfalse(new.__contains__, old), filterfalse(old.__contains__, new))
    for old_key, new_key in filterfalse(reported.issuperset, pairs):
        reported.update((old_key, new_key))
        messages = new.get(new_key), old.get(old_key)
        texts = [f"{m.role}: {format_message(m)}" if m else None for m in messages]
        if texts[0] == texts[1]:
            texts = [format_json(remove_ids(message)) for message in messages]
        yield Row("diff", label, *texts)
