"""The colours, fonts and figure class that the plots share."""

from functools import cache
from io import BytesIO
from typing import Any, cast

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager

from mwkit.views.view import View

TEXT, MUTED, GRID, EDGE = "#1b2130", "#566072", "#dfe2e8", "#7d8aa1"
AGENT, MODEL, WRAP, ERROR, WARNING = "#6b46b8", "#1463a8", "#08745f", "#bd1f2d", "#985000"
_STATUS_COLORS = {"error": ERROR, "paused": WARNING, "skipped": MUTED}
_CJK_FONTS = (
    *("Noto Sans CJK SC", "Noto Sans CJK JP", "WenQuanYi Zen Hei"),  # Linux
    *("PingFang SC", "Hiragino Sans GB", "Arial Unicode MS"),  # macOS
    "Microsoft YaHei",
)


class NotebookFigure(Figure):
    """A figure that displays in a notebook without pyplot, which would keep it in memory."""

    def _repr_png_(self) -> bytes:
        return render_image(self, "png")

    def __repr__(self) -> str:
        return "<Figure>"


def get_figure(ax: Axes) -> Figure:
    return cast("Figure", ax.get_figure(root=True))


def render_image(figure: Figure, image_format: str) -> bytes:
    buffer = BytesIO()
    figure.savefig(buffer, format=image_format, dpi=130, facecolor="white")
    return buffer.getvalue()


def get_color(hook: str, status: str) -> str:
    if hook.startswith("wrap_"):
        return _STATUS_COLORS.get(status, WRAP)
    hook_color = AGENT if hook.endswith("_agent") else MODEL if hook.endswith("_model") else MUTED
    return _STATUS_COLORS.get(status, hook_color)


def get_figure_title(view: View) -> str:
    return f"{view.title} · model: {view.model}"


@cache
def get_text_options() -> dict[str, Any]:
    """Return text options that disable mathtext, and add a CJK font if one is installed."""
    installed = {font.name for font in fontManager.ttflist}
    fonts = ["DejaVu Sans", *[name for name in _CJK_FONTS if name in installed][:1]]
    return {"parse_math": False, "usetex": False, "fontfamily": fonts}
