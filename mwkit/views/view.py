"""The layout of a run. Positions are columns (`x`) and lane indexes; renderers choose pixels.

The browser receives these structs as JSON, and static/types.d.ts declares the same fields.
"""

from typing import Literal, NamedTuple

from msgspec import Struct

from mwkit.findings import Finding
from mwkit.trace import Ref, Step, Trace

type Status = Literal["ok", "changed", "error", "paused", "running", "skipped"]
type Content = str | Ref | None
"""A text, an index into `store.values`, or None for an absent side of a diff."""
type Detail = tuple[str, str | Ref | list[Row]]
"""A section of the inspector: its title, and a text, a whole snapshot or rows."""


class Row(NamedTuple):
    kind: Literal["text", "error", "diff"]
    label: str
    after: Content
    before: Content = None


class Marker(Struct, rename="camel", gc=False):
    """A step, a step that a jump skipped, or the end of the run."""

    hook: str
    name: str
    shape: Literal["dot", "bar", "box", "end"]
    status: Status = "ok"
    label: str = ""
    summary: str = ""
    origin: str | None = None
    source: Ref | None = None
    request: Ref | None = None
    ms: float | None = None
    step: int | None = None
    """The index in `View.steps`."""
    trace: int = 0
    """The index in `View.traces`. Each `Ref` of the marker and its frames is into that store."""
    frame: int = 0
    """The index of the first frame at or after this marker."""
    lane: int = 0
    depth: int = 0
    x0: float = 0
    x1: float = 0
    label_bounds: tuple[float, float] = (0, 0)
    """The columns between which `label` overlaps no other label."""


class Frame(Struct, rename="camel", gc=False):
    """A playback position: a step's own code, up to its next nested call or to its return."""

    caption: str
    """The predicate of a sentence whose subject is the marker's name."""
    state: Ref | None
    status: Status = "ok"
    line: int | None = None
    details: list[Detail] = []
    edge: Literal["flow", "error", "paused", "jump"] = "flow"
    """How control passes to the next frame, through `waypoints`."""
    edge_label: str = ""
    waypoints: tuple[tuple[float, int], ...] = ()
    marker: int = 0
    x: float = 0


class Lane(Struct, rename="camel"):
    label: str
    kind: Literal["agent", "middleware", "model", "tools"]
    header: int
    """The index of the "agent" lane that starts this lane's group and holds the band labels."""
    note: str = ""
    """The text on the lane of a middleware that has no hooks, and so no markers."""
    is_hidden: bool = False


class Span(Struct, rename="camel"):
    """A labelled range of columns in the lanes of `header`."""

    label: str
    header: int
    depth: int
    x0: float
    x1: float


class Band(Span):
    """The consecutive steps that belong to one hook."""

    hook: str
    is_skipped: bool = False
    parallel_count: int = 0


class Fold(Span):
    """A collapsible span."""

    kind: Literal["round", "agent", "repeats"]
    is_collapsed: bool = False


class View(Struct):
    title: str
    model: str
    findings: list[Finding]
    steps: list[Step]
    traces: list[Trace] = []
    """The run's trace, then those of its sub-agents."""
    notes: list[str] = []
    lanes: list[Lane] = []
    markers: list[Marker] = []
    frames: list[Frame] = []
    bands: list[Band] = []
    folds: list[Fold] = []
    width: float = 0
    omission: str = ""
    """In a view of changes only, what it leaves out."""
