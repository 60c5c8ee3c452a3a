"""Draw the steps against wall time, separating each step's own time from its nested calls."""

from collections import defaultdict

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from mwkit.trace.traversal import get_self_intervals
from mwkit.views.figures import style
from mwkit.views.formatting import shorten_text
from mwkit.views.view import Marker, View

_MAX_STEP_ROWS = 40  # A longer run gets one row for each lane.
_COLORS = {"middleware": style.WRAP, "model": style.MODEL, "tools": style.WARNING}
_WAITING_COLOR = "#d9dde5"


def draw_waterfall(view: View, ax: Axes | None) -> Figure:
    has_step_rows = len(view.steps) <= _MAX_STEP_ROWS
    latest = max((step.end or step.start for step in view.steps), default=0)
    origin = min((step.start for step in view.steps), default=0)
    unit, scale = ("s", 1) if latest - origin >= 2 else ("ms", 1000)
    rows = defaultdict(list)
    markers = (marker for marker in view.markers if marker.step is not None)
    for marker, step in zip(markers, view.steps, strict=True):
        rows[marker.frame if has_step_rows else marker.lane].append((marker, step))
    size = (11, 1.9 + 0.27 * len(rows))
    ax = ax or style.NotebookFigure(figsize=size, layout="constrained").subplots()
    # An outline keeps a very short step visible, but thousands would merge into a block.
    outline = 0.6 if has_step_rows else 0.05
    totals, labels, self_times = dict.fromkeys(_COLORS, 0.0), [], []
    for y, (_, row) in enumerate(sorted(rows.items())):
        kind = {"model": "model", "tool": "tools"}.get(row[0][0].hook, "middleware")
        whole = [(step.start, step.end or latest) for _, step in row]
        own = [interval for _, step in row for interval in get_self_intervals(step, latest)]
        for intervals, color in ((whole, _WAITING_COLOR), (own, _COLORS[kind])):
            bars = [((start - origin) * scale, (end - start) * scale) for start, end in intervals]
            ax.broken_barh(bars, (y - 0.33, 0.66), color=color, linewidth=outline, snap=False)
        self_time = sum(end - start for start, end in own) * scale
        totals[kind] += self_time
        self_times.append(f"{self_time:,.2f} {unit}")
        labels.append(_get_row_label(view, row[0][0], is_step_row=has_step_rows))
    ax.set_yticks(range(len(labels)), labels, fontsize=9, **style.get_text_options())
    ax.set(ylim=(len(labels) - 0.4, -0.6), xlim=(0, None), xlabel=f"{unit} since the first step")
    right_axis = ax.secondary_yaxis("right")
    right_axis.set_yticks(range(len(labels)), self_times, fontsize=8, color=style.MUTED)
    right_axis.set_ylabel("own time", color=style.MUTED)
    ax.set_title(style.get_figure_title(view), loc="left", pad=26, **style.get_text_options())
    handles = [Patch(color=_COLORS[k], label=f"{k}: {t:,.2f} {unit}") for k, t in totals.items()]
    handles.append(Patch(color=_WAITING_COLOR, label="waiting on what it called"))
    ax.legend(handles=handles, ncols=4, frameon=False, fontsize=9, loc=(0, 1.005))
    return style.get_figure(ax)


def _get_row_label(view: View, marker: Marker, *, is_step_row: bool) -> str:
    name, lane = shorten_text(marker.name, 40), view.lanes[marker.lane]
    if is_step_row:
        name += f" [{marker.origin}]" if marker.origin else ""
        return f"{marker.hook}: {name}" if marker.shape == "box" else f"{name}.{marker.hook}"
    prefix = f"{view.lanes[lane.header].label} ↳ " if lane.header else ""
    return shorten_text(prefix + lane.label, 45)
