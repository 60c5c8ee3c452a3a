"""The playground's recent runs, each with the run that it can be compared with."""

from collections import deque
from dataclasses import dataclass

from mwkit.playground.cost import Cost
from mwkit.playground.session import Session
from mwkit.run import Run
from mwkit.views.comparison import Comparison
from mwkit.views.formatting import format_list

MAX_RUNS = 20


@dataclass(eq=False)
class HistoryEntry:
    label: str
    run: Run
    printed: str
    comparison: Comparison | None
    comparison_note: str | None
    """What else than the labelled change can explain a difference in `comparison`."""


class RunHistory:
    def __init__(self) -> None:
        self.entries: deque[HistoryEntry] = deque(maxlen=MAX_RUNS)
        self.selected: HistoryEntry | None = None
        self._changes: list[str] = []
        """The labels of the changes since the last entry."""
        self._run_count = 0
        self._previous: Session | None = None

    def add_change(self, label: str) -> None:
        self._changes.append(label)
        self.selected = None

    def add_run(self, session: Session, run: Run, printed: str, *, is_resumed: bool) -> None:
        self._run_count += 1
        change = format_list(self._changes) if self.entries else "first run"
        entry = HistoryEntry(f"Run {self._run_count}: {change}", run, printed, None, None)
        if baseline := self._find_baseline(session, is_resumed=is_resumed):
            entry.comparison = Comparison(baseline, run)
            entry.comparison_note = _describe_other_causes(self._previous or session, session)
        self.entries.append(entry)
        self._changes.clear()
        self._previous = session

    def _find_baseline(self, session: Session, *, is_resumed: bool) -> Run | None:
        """Return the recorded run, or the earlier run of the same question up to its pause."""
        previous, index = self._previous, len(session.results) - 1
        if session.recording:
            runs = session.turns[index].recorded_runs[len(session.results[-1]) - 1 :]
            return runs[0] if runs else None
        # A decision changes no setting, so there is no difference to attribute to it.
        if previous is None or is_resumed:
            return None
        if previous is session:
            index -= 1
        elif _get_questions(previous) != _get_questions(session):
            index = -1
        return previous.results[index][0].run if index < len(previous.results) else None


def _describe_other_causes(previous: Session, session: Session) -> str | None:
    causes = [
        f"state that {name} kept from earlier runs"
        for name, state in session.initial_state.items()
        if previous.initial_state.get(name, state) != state
    ]
    if session.cost is Cost.REAL_MODEL:
        causes.append("the real model, whose replies vary")
    return f"Differences may also come from {format_list(causes)}." if causes else None


def _get_questions(session: Session) -> list[str]:
    return [turn.question for turn in session.turns]
