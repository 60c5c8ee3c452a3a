"""`Run` and `Runs`: the public results of `watch` and `load`."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, SupportsIndex, cast, overload

from mwkit.findings import Finding, run_rules
from mwkit.trace import Outcome, Trace, files, get_final_reply, redact_trace, redact_traces
from mwkit.trace.blame import ChangeLog
from mwkit.trace.content import RunStep, list_run_steps
from mwkit.trace.profile import profile_trace
from mwkit.views.formatting import format_count
from mwkit.views.layout import build_view, hide_idle_hooks
from mwkit.views.page import render_page
from mwkit.views.query_results import Blame, Profile
from mwkit.views.summary import get_title
from mwkit.views.text import render_text
from mwkit.views.view import View

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

NO_RUNS = (
    "No runs. A run is recorded when an agent made by create_agent is called inside the "
    "`with mwkit.watch()` block, or in a thread or task that the block starts. "
    "A stream starts only when it is read."
)


class Run:
    """One call of an agent. A notebook displays its timeline, and `print` shows it as text."""

    def __init__(self, raw_trace: Trace) -> None:
        self._raw_trace = raw_trace
        self._cached_trace: tuple[int, Trace] | None = None
        self._cached_results: dict[object, tuple[Trace, object]] = {}

    @property
    def trace(self) -> Trace:
        """The recorded data, with credentials redacted."""
        # A later turn of the conversation may reveal a credential that this run contains.
        secrets = self._raw_trace.store.secrets
        if self._cached_trace and self._cached_trace[0] == secrets.version:
            return self._cached_trace[1]
        has_ended, trace = self.has_ended, redact_trace(self._raw_trace)
        self._cached_trace = (secrets.version, trace) if has_ended else None
        return trace

    @property
    def has_ended(self) -> bool:
        return self._raw_trace.has_ended

    @property
    def outcome(self) -> Outcome:
        return self._raw_trace.outcome

    @property
    def reply(self) -> str | None:
        """The text of the final AI message or `return_direct` tool result, or None."""
        return get_final_reply(self.trace)

    @property
    def input(self) -> Any:
        """The input of the recorded call, ready to pass to `invoke`."""
        return self._restore_argument("input")

    @property
    def config(self) -> Any:
        """The `config` of the recorded call, without its callbacks."""
        return self._restore_argument("config")

    @property
    def context(self) -> Any:
        """The `context` of the recorded call."""
        return self._restore_argument("context")

    def _restore_argument(self, name: Literal["input", "config", "context"]) -> Any:
        from mwkit.replaying.arguments import restore_argument  # noqa: PLC0415 - imports LangChain

        return restore_argument(self.trace, name)

    @property
    def steps(self) -> list[RunStep]:
        """Every call of a hook, model or tool, in start order."""
        return list(self._compute_once(list_run_steps))

    def blame(self, text: str) -> Blame:
        """Return the steps that added or removed `text`, in execution order."""
        return Blame(text, self._compute_once(ChangeLog))

    def profile(self) -> Profile:
        """Return each middleware's own time, the tokens that it added, and its model calls."""
        return Profile(profile_trace(self.trace, self._compute_once(ChangeLog)))

    def _compute_once[T](self, compute: Callable[[Trace], T]) -> T:
        """Return `compute(self.trace)`, cached until the trace changes."""
        trace, cached = self.trace, self._cached_results.get(compute)
        if cached is None or cached[0] is not trace:
            cached = self._cached_results[compute] = trace, compute(trace)
        return cast("T", cached[1])

    @property
    def findings(self) -> list[Finding]:
        """The mistakes detected in this run."""
        return run_rules(self._raw_trace, redact=True)

    @property
    def view(self) -> View:
        """The layout that the text, the figure and the browser all render."""
        return self._compute_once(build_view)

    def format(self, *, changes_only: bool = False) -> str:
        """Return the timeline as text. With `changes_only`, idle hooks collapse into a count."""
        return render_text(hide_idle_hooks(self.view) if changes_only else self.view)

    def plot(
        self, kind: Literal["hooks", "waterfall"] = "hooks", *, ax: Axes | None = None
    ) -> Figure:
        """Draw the hook diagram or the timing waterfall, on `ax` or on a new figure."""
        from mwkit.views.figures import hooks, waterfall  # noqa: PLC0415 - slow to import

        if kind not in ("hooks", "waterfall"):
            raise ValueError(f'Unknown plot kind {kind!r}: expected "hooks" or "waterfall".')
        return (hooks.draw_hooks if kind == "hooks" else waterfall.draw_waterfall)(self.view, ax)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write `.json`, an offline `.html` page, or the hook diagram as `.png` or `.svg`."""
        Runs([self]).save(path)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Run) and self.trace == other.trace

    def __hash__(self) -> int:
        return hash(self._raw_trace.id)

    def __reduce__(self) -> tuple[type[Run], tuple[Trace]]:
        return Run, (self.trace,)

    def __str__(self) -> str:
        return self.format()

    def __repr__(self) -> str:
        step_count = format_count(len(self.steps), "step")
        return f"<Run {get_title(self.trace)}: {step_count}, {self.outcome}>"

    def _repr_mimebundle_(self, **kwargs: Any) -> Any:
        return Runs([self])._repr_mimebundle_(**kwargs)


class Runs(list[Run]):
    """A list of runs that can be saved, printed or displayed together."""

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write `.json` or one offline `.html` page; a single run also as `.png` or `.svg`."""
        target = Path(path).expanduser()
        files.write_atomically(target, self._encode(target.suffix.lower()))

    def _encode(self, suffix: str) -> bytes:
        if suffix == ".json":
            return files.encode_traces(redact_traces([get_raw_trace(run) for run in self]))
        if suffix not in (".html", ".png", ".svg"):
            raise ValueError(f"Cannot save with suffix {suffix!r}: use .json, .html, .png or .svg.")
        if not self:
            raise ValueError(NO_RUNS)
        if suffix == ".html":
            return render_page([run.view for run in redact_together(self)]).encode()
        if len(self) > 1:
            raise ValueError(f"An image holds one run, not {len(self)}: use runs[-1].save(...).")
        from mwkit.views.figures.style import render_image  # noqa: PLC0415 - slow to import

        return render_image(self[0].plot(), suffix[1:])

    @overload
    def __getitem__(self, index: SupportsIndex) -> Run: ...
    @overload
    def __getitem__(self, index: slice) -> Runs: ...
    def __getitem__(self, index: SupportsIndex | slice) -> Run | Runs:
        if isinstance(index, slice):
            return Runs(super().__getitem__(index))
        if not self:
            raise IndexError(NO_RUNS)
        return super().__getitem__(index)

    def __reduce__(self) -> tuple[type[Runs], tuple[list[Run]]]:
        return Runs, (redact_together(self),)

    def __str__(self) -> str:
        return "\n\n".join(map(str, redact_together(self))) or NO_RUNS

    def __repr__(self) -> str:
        return repr(redact_together(self)) if self else f"[]  # {NO_RUNS}"

    def _repr_mimebundle_(self, **kwargs: Any) -> Any:
        if not self:
            return None
        from mwkit.views.widgets import TimelineWidget  # noqa: PLC0415 - slow to import

        return TimelineWidget([run.view for run in redact_together(self)])._repr_mimebundle_()


def load(path: str | os.PathLike[str]) -> Runs:
    """Return the runs in a `.json` or `.jsonl` file, or in a directory of such files."""
    return Runs(map(Run, files.read_traces(Path(path).expanduser())))


def get_raw_trace(run: Run) -> Trace:
    """Return the unredacted trace of `run`, for comparing and matching. Never display it."""
    return run._raw_trace


def redact_together(runs: list[Run]) -> list[Run]:
    """Return `runs` for one output, in which none shows a credential that another reveals."""
    if len({id(get_raw_trace(run).store.secrets) for run in runs}) <= 1:
        return list(runs)
    pairs = zip(runs, redact_traces([get_raw_trace(run) for run in runs]), strict=True)
    return [run if run.trace == trace else Run(trace) for run, trace in pairs]


def validate_runs(runs: Run | Iterable[Run]) -> Runs:
    """Return `runs` as a non-empty `Runs`, or raise an error that says how to get a run."""
    run_list = Runs(runs) if isinstance(runs, Iterable) else Runs([runs])
    if not run_list:
        raise ValueError(NO_RUNS)
    for run in run_list:
        if not isinstance(run, Run):
            raise TypeError(
                f"Expected a run, not {type(run).__name__}. Get one from "
                "`with mwkit.watch() as runs:` or `mwkit.load(path)`."
            )
    return run_list
