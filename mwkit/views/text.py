"""Render a view as text. The text has no times, ids or addresses, so a rerun reproduces it."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from mwkit.trace import Store, get_text
from mwkit.trace.prompts import PromptPart, update_prompt
from mwkit.views.formatting import escape_control_characters, quote_text
from mwkit.views.view import Row, View

_GLYPHS = {"ok": "○", "changed": "●", "error": "✕", "paused": "‖", "running": "…", "skipped": "·"}
_BAND_HEADINGS = {"before_agent": "start", "after_agent": "finish"}
_MAX_NAME_WIDTH = 44
_MAX_PROMPT_WIDTH = 160


class _Line(NamedTuple):
    x: float
    depth: int
    name: str
    summary: str = ""
    hides_until: float = 0


def render_text(view: View) -> str:
    rows, hidden_until = [], 0.0
    # The sort is stable, so lines in one column keep the order of `_iter_lines`.
    for line in sorted(_iter_lines(view), key=lambda line: line.x):
        if line.x >= hidden_until:
            hidden_until = line.hides_until
            rows.append(("  " * line.depth + line.name, line.summary))
    width = min(max((len(name) for name, summary in rows if summary), default=0), _MAX_NAME_WIDTH)
    lines = [f"Run {view.title}" + (f" · model: {view.model}" if view.model else "")]
    lines += [f"{lane.label}: {lane.note}" for lane in view.lanes if lane.note]
    lines += [f"{name:{width}}  {summary}".rstrip() for name, summary in rows]
    lines.append(f"The run {view.markers[-1].summary}")
    lines += [f"Not shown: {view.omission}"] if view.omission else []
    lines += [f"Note: {note}" for note in view.notes]
    lines += [f"\n⚠ {finding}" for finding in view.findings]
    return escape_control_characters("\n".join(lines))


def _iter_lines(view: View) -> Iterator[_Line]:
    for fold in sorted(view.folds, key=lambda fold: (fold.kind != "repeats", fold.kind)):
        if fold.kind == "repeats":
            heading = f"⋯ {fold.label}, with the same steps as above"
            yield _Line(fold.x0, fold.depth, heading, hides_until=fold.x1)
        else:
            yield _Line(fold.x0, fold.depth, fold.label)
    for band in view.bands:
        if band.parallel_count:
            yield _Line(band.x0, band.depth + 1, f"{band.parallel_count:,} calls in parallel:")
        elif band.hook in _BAND_HEADINGS:
            yield _Line(band.x0, band.depth, _BAND_HEADINGS[band.hook])
    codes_by_step: dict[int | None, str] = defaultdict(str)
    for finding in view.findings:
        for step in finding.steps:
            codes_by_step[step] += f"  ⚠ {finding.code}"
    for marker in view.markers[:-1]:
        glyph = "■" if (marker.shape, marker.status) == ("box", "ok") else _GLYPHS[marker.status]
        origin = f"[{marker.origin}] " if marker.origin else ""
        summary = (origin + marker.summary + codes_by_step[marker.step]).strip()
        yield _Line(marker.x0, marker.depth + 1, f"{glyph} {marker.hook} {marker.name}", summary)
    yield from _iter_prompt_lines(view)


def _iter_prompt_lines(view: View) -> Iterator[_Line]:
    """Yield the text that each hook removed from or added to a prompt, once for equal edits."""
    last_edits: dict[int, list[str]] = {}
    for frame in (frame for frame in view.frames if frame.status != "ok"):
        marker = view.markers[frame.marker]
        rows = (row for _, detail in frame.details if isinstance(detail, list) for row in detail)
        for row in (row for row in rows if row.label == "system_prompt"):
            edit = list(_iter_prompt_edit(view.traces[marker.trace].store, row))
            if last_edits.get(marker.lane) != edit:
                last_edits[marker.lane] = edit
                yield from (_Line(frame.x, marker.depth + 2, line) for line in edit)


def _iter_prompt_edit(store: Store, row: Row) -> Iterator[str]:
    old, new = (
        get_text(store.get_value(ref) or "") if isinstance(ref, int) else ""
        for ref in (row.before, row.after)
    )
    for sign, base, text in (("-", new, old), ("+", old, new)):
        for part in update_prompt((PromptPart(base),), text, sign):
            if part.author and part.text.strip() and text not in base:
                yield f"{sign} {quote_text(part.text.strip(), _MAX_PROMPT_WIDTH)}"
