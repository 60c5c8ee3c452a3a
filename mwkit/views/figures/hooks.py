"""Draw the hook diagram. To fit a slide, it compresses collapsed folds and wraps into rows."""

from bisect import bisect_right
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import FancyArrowPatch, Rectangle

from mwkit.views.figures import style
from mwkit.views.formatting import format_count, shorten_text
from mwkit.views.view import Band, Fold, Frame, Marker, Span, View

_INCHES_PER_COLUMN = 0.3
_INCHES_PER_LANE = 0.46
_HEADER_HEIGHT = 1.6
_COLLAPSED_WIDTH = 3.5
_MIN_ROW_WIDTH = 46
_WIDTH_PER_LANE = 4.5  # A tall stack gets wider rows, which keeps the figure in landscape.
_MAX_ROWS = 4
_MAX_LANE_LABEL_LENGTH = 40
_SYMBOLS = {"error": "✕", "paused": "‖", "running": "…"}
_EDGE_COLORS = {"flow": style.EDGE, "error": style.ERROR}
_DASHES = {"flow": "-", "jump": "--"}
_LEGEND = "○ changed nothing", "● changed something", "▭ wraps what is below it", "■ model or tool"
_WHITE_BOX = {"boxstyle": "square,pad=0.1", "facecolor": "white", "edgecolor": "none"}

type _Floats = list[float]


class _Columns:
    """The horizontal axis of `view`, on which the outermost collapsed folds are compressed."""

    def __init__(self, view: View) -> None:
        self.folds: list[Fold] = []
        for fold in sorted(view.folds, key=lambda fold: (fold.x0, -fold.x1)):
            if fold.is_collapsed and (not self.folds or fold.x0 >= self.folds[-1].x1):
                self.folds.append(fold)
        self._bounds = [x for fold in self.folds for x in (fold.x0, fold.x1)]
        savings = (fold.x1 - fold.x0 - _COLLAPSED_WIDTH for fold in self.folds)
        self._offsets = list(accumulate(savings, initial=0.0))

    def is_hidden(self, x: float) -> bool:
        return bisect_right(self._bounds, x) % 2 == 1

    def get_position(self, x: float) -> float:
        """Return the position of column `x`. That of a hidden column is inside its fold."""
        index, is_hidden = divmod(bisect_right(self._bounds, x), 2)
        if not is_hidden:
            return x - self._offsets[index]
        fold = self.folds[index]
        fraction = (x - fold.x0) / (fold.x1 - fold.x0)
        return fold.x0 - self._offsets[index] + fraction * _COLLAPSED_WIDTH


def draw_hooks(view: View, ax: Axes | None) -> Figure:
    lane_heights = [_HEADER_HEIGHT if lane.kind == "agent" else 1 for lane in view.lanes]
    row_height, columns = sum(lane_heights) + 0.3, _Columns(view)
    rows = _wrap_rows(view, columns, max(_MIN_ROW_WIDTH, row_height * _WIDTH_PER_LANE))
    legend = [*_LEGEND, *{"◌ skipped" for marker in view.markers if marker.status == "skipped"}]
    if len(rows) > _MAX_ROWS:
        legend.append(f"({format_count(len(rows) - _MAX_ROWS, 'row')} left out before the last)")
        del rows[_MAX_ROWS - 1 : -1]
    margin = min(max(len(lane.label) for lane in view.lanes), _MAX_LANE_LABEL_LENGTH) * 0.33 + 0.8
    width = margin + max(24, *(end - start for start, end in rows))
    height = row_height * len(rows) + 1.6
    size = width * _INCHES_PER_COLUMN, height * _INCHES_PER_LANE
    if ax is None:
        figure = style.NotebookFigure(figsize=(size[0] * min(1.7, max(1, 38 / width)), size[1]))
        ax = figure.add_axes((0.01, 0.01, 0.98, 0.98))
    ax.set(xlim=(-margin, width - margin), ylim=(height - 0.9, -0.9))
    ax.set_axis_off()
    box = ax.get_window_extent().transformed(ax.figure.dpi_scale_trans.inverted())
    scale = min(box.width / size[0], box.height / size[1])
    characters_per_column = box.width / width * 72 / (8 * scale * 0.6)
    for index, (start, end) in enumerate(rows):
        lane_tops = list(accumulate(lane_heights, initial=index * row_height))
        row = _Row(ax, view, columns, start, end, lane_tops, scale, characters_per_column)
        row.draw_contents()
    title = style.get_figure_title(view)
    row.draw_text(-margin, -0.5, title, 11, ha="left", color=style.TEXT, weight="bold")
    row.draw_text(0, height - 1.3, "     ".join(legend), ha="left")
    return style.get_figure(ax)


def _wrap_rows(view: View, columns: _Columns, max_width: float) -> list[tuple[float, float]]:
    """Return the start and the end of each row. A row ends with a band of the outermost agent."""
    ends = [band.x1 for band in view.bands if not (band.header or columns.is_hidden(band.x0))]
    ends += [fold.x1 for fold in columns.folds if fold.header == fold.depth == 0]
    breaks = [0.0]
    # Omit the last end, so that the end of the run never gets a row to itself.
    for start, end in pairwise(map(columns.get_position, sorted(ends)[:-1])):
        if end - breaks[-1] > max_width:
            breaks.append(start)
    return list(pairwise([*breaks, columns.get_position(view.width)]))


@dataclass
class _Row:
    """Draws the part of `view` between the compressed positions `start` and `end`."""

    ax: Axes
    view: View
    columns: _Columns
    start: float
    end: float
    lane_tops: list[float]
    scale: float
    characters_per_column: float

    def get_x(self, column: float) -> float:
        return min(max(self.columns.get_position(column), self.start), self.end) - self.start

    def get_y(self, lane: int) -> float:
        is_header = self.view.lanes[lane].kind == "agent"
        return self.lane_tops[lane + 1] - 0.1 if is_header else self.lane_tops[lane] + 0.4

    def is_visible(self, x: float) -> bool:
        is_in_row = self.start <= self.columns.get_position(x) < self.end
        return is_in_row and not self.columns.is_hidden(x)

    def draw_text(self, x: float, y: float, text: str, size: float = 8, **options: Any) -> None:
        options = style.get_text_options() | {"ha": "center", "color": style.MUTED} | options
        self.ax.text(x, y, text, size=size * self.scale, va="center", zorder=5, **options)

    def draw_line(self, xs: _Floats, ys: _Floats, color: str, width: float, **options: Any) -> None:
        self.ax.plot(xs, ys, color=color, linewidth=width * self.scale, **options)

    def draw_box(self, span: Span, top: float, **options: Any) -> Rectangle:
        bottom = self.lane_tops[span.header + sum(n.header == span.header for n in self.view.lanes)]
        x0, x1 = self.get_x(span.x0) + 0.05, self.get_x(span.x1) - 0.05
        self.ax.add_patch(box := Rectangle((x0, top), x1 - x0, bottom - top, **options))
        return box

    def draw_contents(self) -> None:
        view = self.view
        for index, lane in enumerate(view.lanes):
            label, y = shorten_text(lane.label, _MAX_LANE_LABEL_LENGTH), self.get_y(index)
            if lane.kind == "agent":
                self.draw_text(-0.3, y - 0.6, label and f"↳ {label}", 9.5, ha="right")
                continue
            bold = {"color": style.TEXT, "weight": "bold"} if lane.kind == "middleware" else {}
            self.draw_text(-0.3, y, label, 9.5, ha="right", **bold)
            self.draw_line([0, self.end - self.start], [y, y], style.GRID, 0.7, zorder=1)
            if lane.note:
                self.draw_text(0.3, y, lane.note, ha="left", bbox=_WHITE_BOX)
        for band in (band for band in view.bands if self.is_visible(band.x0)):
            self.draw_band(band)
        for fold in (fold for fold in view.folds if self.get_x(fold.x0) < self.get_x(fold.x1)):
            self.draw_fold(fold)
        for source, target in pairwise(view.frames):
            if self.is_visible(source.x) or self.is_visible(target.x):
                self.draw_edge(source, target)
        finding_steps = {step for finding in view.findings for step in finding.steps}
        for marker in (marker for marker in view.markers if self.is_visible(marker.x0)):
            self.draw_marker(marker, has_finding=marker.step in finding_steps)

    def draw_band(self, band: Band) -> None:
        x0, x1, top = self.get_x(band.x0), self.get_x(band.x1), self.lane_tops[band.header] + 0.5
        color = style.get_color(band.hook, "skipped" if band.is_skipped else "ok")
        label = band.label
        self.draw_box(band, top, color=color, alpha=0.08, linewidth=0)
        if band.parallel_count:
            label += f" · {band.parallel_count} in parallel"
            y = self.get_y(band.header)
            self.draw_line([x0 + 0.5, x1 - 0.5], [y, y], color, 3.5, zorder=3)
        if len(label) > (x1 - x0) * self.characters_per_column:
            label = label.replace("_", "_\n", 1)
        self.draw_text((x0 + x1) / 2, top + 0.35, label, color=color, linespacing=1)

    def draw_fold(self, fold: Fold) -> None:
        if fold in self.columns.folds:
            top = self.get_y(fold.header) - 0.2
            box = self.draw_box(fold, top, fc="#f5f6f8", ec=style.EDGE, ls="--", zorder=3)
            x, y = box.get_center().tolist()
            self.draw_text(x, y, fold.label.replace(" ", "\n", 1))
        elif fold.kind == "round" and not self.columns.is_hidden(fold.x0):
            x0, x1 = self.get_x(fold.x0) + 0.1, self.get_x(fold.x1) - 0.1
            y = self.lane_tops[fold.header] + 0.25
            self.draw_line([x0, x0, x1, x1], [y + 0.2, y, y, y + 0.2], style.EDGE, 0.8)
            self.draw_text((x0 + x1) / 2, y, fold.label, bbox=_WHITE_BOX)

    def draw_edge(self, source: Frame, target: Frame) -> None:
        first, last = ((end.x, self.view.markers[end.marker].lane) for end in (source, target))
        points = [first, *source.waypoints, last]
        # An edge that enters a fold or leaves the row continues horizontally.
        visible = [point for point in points if self.is_visible(point[0])]
        points = [(source.x, visible[0][1]), *visible, (target.x, visible[-1][1])]
        xs, ys = [self.get_x(x) for x, _ in points], [self.get_y(lane) for _, lane in points]
        color = _EDGE_COLORS.get(source.edge, style.WARNING)
        if source.edge == "jump" and xs[-1] - xs[0] >= 1:  # A shorter jump cannot arch.
            peak = min(ys) - 0.48
            head: dict[str, Any] = {"mutation_scale": 10 * self.scale, "shrinkB": 7 * self.scale}
            ends = (xs[-1] - 0.5, peak), (xs[-1], ys[-1])
            self.ax.add_patch(FancyArrowPatch(*ends, arrowstyle="-|>", color=color, **head))
            if self.is_visible(source.x):
                self.draw_text((xs[0] + xs[-1]) / 2, peak - 0.18, source.edge_label, color=color)
            xs, ys = [xs[0], xs[0] + 0.3, xs[-1] - 0.5], [ys[0], peak, peak]
        self.draw_line(xs, ys, color, 1.3, linestyle=_DASHES.get(source.edge, ":"), zorder=2)

    def draw_marker(self, marker: Marker, *, has_finding: bool) -> None:
        x0, x1, y = self.get_x(marker.x0), self.get_x(marker.x1), self.get_y(marker.lane)
        if marker.status == "skipped":
            self.draw_text(x0, y, "◌", 15)
            return
        color, is_box = style.get_color(marker.hook, marker.status), marker.shape == "box"
        is_filled = marker.status != "running" and (is_box or marker.status != "ok")
        # A thick line under a thinner white one keeps its shape at any size of the axes.
        for stroke, width in [(color, 14), ("white", 11.4)][: 1 if is_filled else 2]:
            caps = {"marker": "s" if is_box else "o", "ms": width * self.scale, "mew": 0}
            self.draw_line([x0, x1], [y, y], stroke, width, solid_capstyle="butt", zorder=4, **caps)
        foreground = "white" if is_filled else color
        if symbol := _SYMBOLS.get(marker.status, "✓" if marker.shape == "end" else ""):
            self.draw_text(x1, y, symbol, 9, color=foreground, weight="bold")
        if has_finding:
            self.draw_text(x1 + 0.4, y - 0.3, "⚠", 10, color=style.WARNING)
        left, right = map(self.get_x, marker.label_bounds)
        label = shorten_text(marker.label, max(4, int((right - left) * self.characters_per_column)))
        half_width = len(label) / self.characters_per_column / 2
        if marker.shape == "bar" and len(label) + 2 < (x1 - x0) * self.characters_per_column:
            self.draw_text((x0 + x1) / 2, y, label, color=foreground)
        elif label:
            center = min(max((x0 + x1) / 2, left + half_width), right - half_width)
            self.draw_text(center, y + 0.42, label, color=color)
