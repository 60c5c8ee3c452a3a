"""Lay a trace out, with one column for each frame and one lane for each middleware."""

from collections.abc import Container, Hashable, Iterator
from itertools import groupby, pairwise, zip_longest
from typing import NamedTuple

from mwkit.findings import run_rules
from mwkit.trace import HOOKS, NODE_HOOKS, HandlerCall, Step, Trace, get_jump
from mwkit.trace.traversal import get_children, walk_steps
from mwkit.views.captions import StepDescription, create_marker
from mwkit.views.formatting import format_count, format_list, shorten_text
from mwkit.views.rounds import get_phase, group_rounds
from mwkit.views.summary import describe_ending, describe_note, get_title
from mwkit.views.view import Band, Fold, Frame, Lane, Marker, View

_MAX_UNFOLDED_BLOCKS = 8
_MAX_EXPANDED_SUB_AGENTS = 2

type _Entry = tuple[Marker, list[Frame]]
"""A step with its frames, or a skipped step with none."""


class _Block(NamedTuple):
    """The columns of a round or a parallel call. Blocks with one `signature` look the same."""

    x0: float
    x1: float
    signature: Hashable
    round: int


class _Scope(NamedTuple):
    """An index into `View.traces`, that agent's header lane, and the indentation in the text."""

    trace: int
    header: int
    depth: int


def build_view(trace: Trace) -> View:
    steps = [step for _, step in walk_steps(trace)]
    view = View(get_title(trace), shorten_text(trace.model), run_rules(trace), steps)
    _LayoutBuilder(view).add_run(trace)
    return view


def hide_idle_hooks(whole: View) -> View:
    """Lay the run of `whole` out again, without the hooks and the lanes that had no effect."""
    idle_steps = {marker.step for marker in whole.markers if _is_idle(whole, marker)}
    idle_steps -= {step for finding in whole.findings for step in finding.steps}
    view = View(whole.title, whole.model, whole.findings, whole.steps)
    _LayoutBuilder(view, idle_steps).add_run(whole.traces[0])
    used_lanes = {marker.lane for marker in view.markers}
    for index, lane in enumerate(view.lanes):
        if lane.kind == "middleware" and index not in used_lanes:
            lane.is_hidden, lane.note = True, ""
    lane_count = sum(lane.is_hidden for lane in view.lanes)
    counts = {"idle hook call": len(idle_steps), "idle middleware": lane_count}
    view.omission = format_list([format_count(n, noun) for noun, n in counts.items() if n])
    return view


def _is_idle(view: View, marker: Marker) -> bool:
    if marker.step is None or marker.shape == "box" or marker.status != "ok":
        return False
    step = view.steps[marker.step]
    is_forwarding = len(step.calls) == 1 and len(step.calls[0].steps) == 1
    return not step.inner and (is_forwarding or step.result is None)


class _LayoutBuilder:
    """Appends to `view` from left to right, so `view.width` is the next free column."""

    def __init__(self, view: View, idle_steps: Container[int | None] | None = None) -> None:
        self.view = view
        self.idle_steps = idle_steps
        """The indexes of the steps to leave out, or None for the whole run."""
        self.step_indexes = {id(step): index for index, step in enumerate(view.steps)}
        self.finding_steps = {finding.steps[0] for finding in view.findings if finding.steps}
        self.lane_indexes: dict[Hashable, int] = {}

    def add_run(self, trace: Trace) -> None:
        view = self.view
        self.add_agent(trace, self.add_lanes(trace, None), 0)
        lane = view.markers[view.frames[-1].marker].lane if view.frames else len(view.lanes) - 2
        view.bands.append(Band("end", 0, 0, view.width, view.width + 2.5, "end"))
        view.width += 0.75
        marker, frame = describe_ending(trace)
        self.add_entry(_Scope(0, 0, 0), marker, [frame])
        marker.lane, view.width = lane, view.bands[-1].x1
        _set_label_bounds(view)

    def add_lanes(self, trace: Trace, parent: int | None) -> int:
        """Return the header lane of `trace`. All calls of one sub-agent share their lanes."""
        names, lanes = tuple(middleware.name for middleware in trace.stack), self.view.lanes
        header = self.lane_indexes.setdefault((parent, trace.name, names), len(lanes))
        if header == len(lanes):
            label = "" if parent is None else shorten_text(trace.name) or "sub-agent"
            lanes.append(Lane(label, "agent", header))
            for middleware in trace.stack:
                tools = shorten_text(format_list(middleware.tools))
                note = "" if middleware.hooks else "no hooks" + (tools and f"; supplies {tools}")
                lanes.append(Lane(shorten_text(middleware.name), "middleware", header, note))
            lanes += [Lane("model", "model", header), Lane("tools", "tools", header)]
            keys = [*names, ("model",), ("tool",)]
            self.lane_indexes |= {(header, key): i for i, key in enumerate(keys, header + 1)}
        return header

    def add_agent(self, trace: Trace, header: int, depth: int) -> None:
        view, scope, blocks = self.view, _Scope(len(self.view.traces), header, depth), []
        view.traces.append(trace)
        view.notes += [note for note in map(describe_note, trace.notes) if note not in view.notes]
        for number, steps in group_rounds(trace):
            x0, first_marker = view.width, len(view.markers)
            entries = self.iter_entries(scope, steps)
            for phase, band_entries in groupby(entries, lambda entry: get_phase(entry[0].hook)):
                self.add_band(scope, phase, list(band_entries))
            if number and view.width > x0:
                view.folds.append(Fold(f"round {number}", header, depth, x0, view.width, "round"))
            blocks.append(self.create_block(x0, first_marker, number))
        self.fold_repeats(blocks, header, depth, "repeat")

    def iter_entries(self, scope: _Scope, steps: list[Step]) -> Iterator[_Entry]:
        """Yield the outermost `steps` of a round, and the steps that their jumps skipped."""
        for step, following in zip_longest(steps, steps[1:]):
            if entry := self.describe_step(scope, step):
                # LangGraph applies the updates of parallel steps when the last has returned.
                if step.after is not None and not (following and following.tick == step.tick):
                    entry[1][-1].state = step.after
                yield entry
            jump = get_jump(self.view.traces[scope.trace], step)
            for hook, name in jump.skipped if jump else ():
                if self.idle_steps is None or hook not in HOOKS:
                    marker = create_marker(hook, name)
                    marker.status = marker.summary = "skipped"
                    marker.lane = self.get_lane(scope, hook, name)
                    yield marker, []

    def describe_step(self, scope: _Scope, step: Step) -> _Entry | None:
        """Describe `step` or, if it is idle, the step that it wraps, if any."""
        index = self.step_indexes[id(step)]
        if self.idle_steps and index in self.idle_steps:
            return self.describe_step(scope, step.calls[0].steps[0]) if step.calls else None
        description = StepDescription(self.view.traces[scope.trace], step)
        marker = description.marker
        marker.step, marker.lane = index, self.get_lane(scope, step.hook, step.name)
        return marker, description.frames

    def get_lane(self, scope: _Scope, hook: str, name: str) -> int:
        key = name if hook in HOOKS else (hook,)
        return self.lane_indexes.get((scope.header, key), scope.header)

    def add_band(self, scope: _Scope, phase: str, entries: list[_Entry]) -> None:
        view, label = self.view, phase
        if all(marker.shape == "box" for marker, _ in entries):
            label = "model" if phase == "wrap_model_call" else "tools"
        band = Band(label, scope.header, scope.depth, view.width, 0, phase, not entries[0][1])
        view.bands.append(band)
        if phase == "wrap_tool_call" and len(entries) > 1 and not band.is_skipped:
            band.parallel_count = len(entries)
            blocks = [self.add_parallel_call(scope, entry) for entry in entries]
            self.fold_repeats(blocks, scope.header, scope.depth + 1, "call")
        else:
            self.add_entries(scope, entries, 2 if label in (*NODE_HOOKS, "model") else 3)
        band.x1 = view.width

    def add_parallel_call(self, scope: _Scope, entry: _Entry) -> _Block:
        """Add a call that forks from the header lane, and joins it again."""
        view, frames = self.view, entry[1]
        x0, first_marker, earlier_frames = view.width, len(view.markers), view.frames[-1:]
        self.add_entries(scope, [entry], 3)
        for previous in earlier_frames:
            previous.edge = "flow"
            previous.waypoints += ((frames[0].x, scope.header),)
        frames[-1].waypoints = ((frames[-1].x, scope.header),)
        return self.create_block(x0, first_marker, 0)

    def add_entries(self, scope: _Scope, entries: list[_Entry], min_width: int) -> None:
        """Add `entries` side by side, centred in at least `min_width` columns."""
        margin = max(0, min_width - sum(3 if frames[1:] else 1 for _, frames in entries)) / 2
        self.view.width += margin
        for entry in entries:
            self.add_entry(scope, *entry)
        self.view.width += margin

    def add_entry(self, scope: _Scope, marker: Marker, frames: list[Frame]) -> None:
        view, index = self.view, len(self.view.markers)
        marker.trace, marker.depth, marker.frame = scope.trace, scope.depth, len(view.frames)
        marker.x0 = marker.x1 = view.width + 0.5
        view.markers.append(marker)
        view.width += not frames
        children = () if marker.step is None else get_children(view.steps[marker.step])
        for frame, child in zip_longest(frames, children):
            frame.marker = index
            frame.x = marker.x1 = view.width + 0.5
            view.frames.append(frame)
            view.width += 1
            if child:
                self.add_child(_Scope(scope.trace, scope.header, scope.depth + 1), child)

    def add_child(self, scope: _Scope, child: HandlerCall | Step | Trace) -> None:
        view = self.view
        if isinstance(child, Trace):
            header, x0 = self.add_lanes(child, scope.header), view.width
            self.add_agent(child, header, scope.depth + 2)
            if view.width > x0:
                label = f"sub-agent {shorten_text(child.name)}".strip()
                is_collapsed = len(view.traces) - 1 > _MAX_EXPANDED_SUB_AGENTS
                fold = Fold(label, header, scope.depth + 1, x0, view.width, "agent", is_collapsed)
                view.folds.append(fold)
            return
        for step in child.steps if isinstance(child, HandlerCall) else [child]:
            if entry := self.describe_step(scope, step):
                self.add_entry(scope, *entry)

    def create_block(self, x0: float, first_marker: int, round_number: int) -> _Block:
        markers = self.view.markers[first_marker:]
        findings = tuple(marker.step for marker in markers if marker.step in self.finding_steps)
        signature = (findings, *((m.hook, m.name, m.status, m.origin) for m in markers))
        return _Block(x0, self.view.width, signature, round_number)

    def fold_repeats(self, blocks: list[_Block], header: int, depth: int, noun: str) -> None:
        """Collapse each sequence of `blocks` whose signatures occurred earlier."""
        if len(blocks) <= _MAX_UNFOLDED_BLOCKS:
            return
        originals = {block.signature: block for block in reversed(blocks)}
        for is_repeat, grouped in groupby(blocks[:-1], lambda b: originals[b.signature] is not b):
            first, *rest = grouped
            if is_repeat and rest:
                label = format_count(len(rest) + 1, f"more {noun}")
                if first.round and rest[-1].round:
                    label = f"rounds {first.round:,}–{rest[-1].round:,}"
                fold = Fold(label, header, depth, first.x0, rest[-1].x1, "repeats", True)
                self.view.folds.append(fold)


def _set_label_bounds(view: View) -> None:
    """Divide the gap between adjacent labels of a lane in proportion to their lengths."""
    labelled = sorted((m for m in view.markers if m.label), key=lambda m: (m.lane, m.x0 + m.x1))
    for marker in labelled:
        marker.label_bounds = (0, view.width)
    for left, right in pairwise(labelled):
        if left.lane == right.lane:
            start, stop = (left.x0 + left.x1) / 2, (right.x0 + right.x1) / 2
            boundary = start + (stop - start) * len(left.label) / len(left.label + right.label)
            left.label_bounds = (left.label_bounds[0], boundary)
            right.label_bounds = (boundary, view.width)
