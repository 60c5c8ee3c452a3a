"""Draw a profile as one bar chart for each column."""

from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mwkit.views.figures import style

_COLORS = (style.WRAP, style.AGENT, style.MODEL)


def draw_profile(
    table: list[list[str]], values: Sequence[Sequence[float]], axes: Sequence[Axes] | None
) -> Figure:
    """Draw `values`, labelled with the cells of `table`, whose first row holds the headings."""
    headings, *rows = table
    if axes is None:
        size = (11, 0.9 + 0.27 * len(rows))
        axes = style.NotebookFigure(figsize=size, layout="constrained").subplots(1, len(_COLORS))
    for column, (ax, color) in enumerate(zip(axes, _COLORS, strict=True)):
        bars = ax.barh(range(len(rows)), [row[column] for row in values], color=color)
        ax.bar_label(bars, [row[column + 1] for row in rows], padding=3, fontsize=8)
        ax.use_sticky_edges = False
        ax.set(title=headings[column + 1], xticks=[], yticks=[], xmargin=0.3, frame_on=False)
        ax.set_ylim(len(rows) - 0.4, -0.6)
    names = [row[0] for row in rows]
    axes[0].set_yticks(range(len(rows)), names, fontsize=9, **style.get_text_options())
    return style.get_figure(axes[0])
