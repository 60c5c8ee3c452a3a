"""The public functions `watch`, `replay` and `compare`."""

import os
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from mwkit.run import Run, Runs, get_raw_trace, load, validate_runs
from mwkit.trace import Step, Trace
from mwkit.views.comparison import Comparison
from mwkit.views.formatting import escape_control_characters
from mwkit.views.summary import describe_note

if TYPE_CHECKING:
    from mwkit.instrumentation.subscribers import TraceCallback
    from mwkit.replaying.policy import ReplayPolicy

type RunSource = Run | Iterable[Run] | str | os.PathLike[str]


@contextmanager
def watch(
    *, private: bool = False, output_directory: str | os.PathLike[str] | None = None
) -> Iterator[Runs]:
    """Record each top-level agent call in the block as a `Run`, in the list that is yielded.

    If `private` is true, enclosing blocks and `%load_ext mwkit` do not receive the runs.
    With `output_directory`, each run is saved there as it ends, and the list receives only the
    runs that could not be saved.
    """
    from mwkit import instrumentation  # noqa: PLC0415 - `compare` does not need LangChain

    runs = Runs()
    callbacks = create_run_callbacks(runs, output_directory)
    try:
        with instrumentation.subscribe(*callbacks, private=private):
            yield runs
    except Exception:
        if not private and not instrumentation.global_subscribers:
            with suppress(Exception):  # An error here must not replace the user's exception.
                _print_failure_findings(runs)
        raise
    empty_runs = [run for run in runs if not get_raw_trace(run).steps]
    for text in {describe_note(note) for run in empty_runs for note in run.trace.notes}:
        warnings.warn(escape_control_characters(text), stacklevel=3)


@contextmanager
def replay(
    source: RunSource,
    *,
    on_miss: Literal["raise", "reuse", "live"] = "raise",
    live_tools: bool = False,
    overrides: Mapping[Step, object] | None = None,
    normalize: Callable[[str], str] | None = None,
) -> Iterator[Runs]:
    """Record like `watch`, and answer each model and tool call in the block from `source`.

    `on_miss` selects what happens to a call that `source` lacks. `overrides` maps recorded steps
    to other results or exceptions. `normalize` is applied to each text before matching.
    """
    from mwkit.instrumentation.interceptor import intercept  # noqa: PLC0415 - imports LangChain

    policy = create_replay_policy(
        source, on_miss=on_miss, live_tools=live_tools, overrides=overrides, normalize=normalize
    )
    with watch() as runs, intercept(policy):
        yield runs
    policy.raise_swallowed_miss(map(get_raw_trace, runs))


def create_run_callbacks(
    runs: Runs, output_directory: str | os.PathLike[str] | None
) -> tuple[TraceCallback | None, TraceCallback | None]:
    """Return the `on_start` and `on_end` of a subscriber that fills `runs` as `watch` does."""
    from mwkit.instrumentation.output_directory import RunWriter  # noqa: PLC0415 - imports LangChain

    def retain_run(trace: Trace) -> None:
        runs.append(Run(trace))

    if output_directory is None:
        return retain_run, None
    return None, RunWriter(Path(output_directory), on_failure=retain_run).write_trace


def create_replay_policy(source: RunSource, **options: Any) -> ReplayPolicy:
    """Return the interceptor policy of `replay(source, **options)`."""
    from mwkit.replaying.policy import ReplayPolicy  # noqa: PLC0415 - imports LangChain

    runs = load(source) if isinstance(source, str | os.PathLike) else source
    return ReplayPolicy(map(get_raw_trace, validate_runs(runs) if runs else ()), **options)


def compare(before: Run, after: Run) -> Comparison:
    """Align the steps of `before` and `after`, and return their differences."""
    return Comparison(*validate_runs([before, after]))


def _print_failure_findings(runs: Runs) -> None:
    """Print the findings of the last run to stderr, if that run failed."""
    if runs and runs[-1].outcome == "failed":
        for finding in runs[-1].findings:
            print(escape_control_characters(f"mwkit: {finding}"), file=sys.stderr)
