"""The playground without its widget: a configuration, the operations on it, and its runs."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from pydantic_core import to_jsonable_python

from mwkit.harness.faults import Fault
from mwkit.harness.interrupts import ApprovalRequest, DecisionType
from mwkit.playground.catalog import apply_options, create_entry
from mwkit.playground.code_generation import generate_program
from mwkit.playground.config import StackEntry, Turn, append_entry
from mwkit.playground.cost import Cost
from mwkit.playground.history import HistoryEntry, RunHistory
from mwkit.playground.scenarios import SCENARIO_OPTIONS, SCENARIOS
from mwkit.playground.session import Session
from mwkit.playground.source_expressions import SourceExpressions
from mwkit.run import Run, Runs
from mwkit.trace import redact_json
from mwkit.views.comparison import Comparison


class PlaygroundController:
    """Each change runs the agent again. If a run has a `cost`, only `run()` starts it."""

    def __init__(self, session: Session, expressions: SourceExpressions) -> None:
        self._session, self._expressions = session, expressions
        self._history = RunHistory()
        self._batch_depth = 0
        # A kernel can handle a click in one thread while a cell runs in another.
        self._lock = threading.RLock()

    @property
    def cost(self) -> Cost | None:
        """Why runs wait for `run()`: such as "a real model", or None."""
        return self._session.cost

    @property
    def latest(self) -> Run | None:
        """The run of the current configuration, or None if there is none."""
        return self._session.current_result.run

    @property
    def problem(self) -> str | None:
        """Why the current configuration could not run, or was stopped."""
        problem = self._session.describe_problem()
        return problem and self._session.sanitize_text(problem)

    @property
    def printed(self) -> str:
        """What the hooks and tools printed in the latest run."""
        return self._session.sanitize_text(self._session.current_result.output.combined.getvalue())

    @property
    def replies(self) -> list[str | None]:
        """The reply to each question, or None where there is none."""
        runs = [results[-1].run for results in self._session.results]
        runs += [None] * (len(self._session.turns) - len(runs))
        return [run.reply if run else None for run in runs]

    @property
    def runs(self) -> Runs:
        """The last twenty runs, oldest first."""
        return Runs(entry.run for entry in self._history.entries)

    @property
    def pending(self) -> list[ApprovalRequest]:
        """Redacted copies of the requests of a paused run."""
        pause = self._session.last_result.pause
        return [*map(self._redact_request, pause.requests)] if pause else []

    @property
    def comparison(self) -> Comparison | None:
        """How the displayed run differs from the run before the change. None after a decision."""
        return self._displayed_entry.comparison if self._displayed_entry else None

    @property
    def comparison_note(self) -> str | None:
        """What else than the change can explain the differences in `comparison`."""
        return self._displayed_entry.comparison_note if self._displayed_entry else None

    def code(self) -> str:
        """Return a LangChain program that reproduces the current configuration's run."""
        return generate_program(self._session, self._expressions)

    def toggle(self, name: str, hook: str | None = None, on: bool | None = None) -> None:
        """Enable or disable a middleware or one `hook`. If `on` is None, invert the setting."""
        entry = self._get_entry(name)
        if hook is None:
            on = not entry.enabled if on is None else on
            entry = replace(entry, enabled=on)
        elif hook in entry.hooks:
            on = not entry.hooks[hook] if on is None else on
            entry = replace(entry, hooks={**entry.hooks, hook: on})
        else:
            hooks = ", ".join(entry.hooks) or "no hooks"
            raise ValueError(f"{name} has no {hook}. It has: {hooks}.")
        label = " ".join(filter(None, (name, hook, "on" if on else "off")))
        self._apply_change(label, stack={**self._session.stack, name: entry})

    def move(self, name: str, position: int) -> None:
        """Move a middleware to the index `position`. Index 0 is the outermost."""
        entries = [*self._session.stack.values()]
        index = position if position >= 0 else len(entries) + position
        entries.remove(entry := self._get_entry(name))
        entries.insert(index, entry)
        self._apply_change(f"moved {name}", stack={entry.name: entry for entry in entries})

    def configure(self, name: str, /, **options: Any) -> None:
        """Set options of a middleware from the menu."""
        entry = apply_options(self._get_entry(name), options)
        label = " ".join([name, *(f"{option}={value}" for option, value in options.items())])
        self._apply_change(label, stack={**self._session.stack, name: entry})

    def add(self, middleware: Any, /, **options: Any) -> None:
        """Append a middleware instance, or one from the menu by name."""
        entry = apply_options(create_entry(middleware), options)
        if not isinstance(middleware, str):
            self._expressions.record_call(sys._getframe(1), {"middleware": middleware})
        self._apply_change(f"added {entry.name}", stack=append_entry(self._session.stack, entry))

    def remove(self, name: str) -> None:
        """Remove a middleware from the stack."""
        stack = dict(self._session.stack)
        del stack[self._get_entry(name).name]
        self._apply_change(f"removed {name}", stack=stack)

    def load_scenario(self, name: str) -> None:
        """Replace the questions and the menu's middlewares with a preset. Others are kept."""
        if name not in SCENARIOS:
            raise ValueError(f"There is no scenario {name!r}. Choose from: {', '.join(SCENARIOS)}.")
        kept = {key: entry for key, entry in self._session.stack.items() if not entry.is_from_menu}
        entry = apply_options(create_entry(name), SCENARIO_OPTIONS.get(name, {}))
        _, turns = SCENARIOS[name]
        stack = append_entry(kept, entry)
        self._apply_change(f"scenario {name}", stack=stack, turns=turns, scenario=name)

    def inject(self, fault: str | None) -> None:
        """Inject `fault` into the latest question, or remove its fault with None."""
        *earlier, last = self._session.turns
        last = replace(last, fault=None if fault is None else Fault(fault))
        self._apply_change(fault or "no fault", turns=[*earlier, last])

    def use_async(self, on: bool = True) -> None:
        """Call the agent with `ainvoke`, or with `invoke` if `on` is false."""
        self._apply_change("async" if on else "sync", is_async=on)

    def ask(self, question: str) -> None:
        """Start a new conversation with `question`."""
        turn, last = self._create_turn(question), self._session.turns[-1]
        if question == last.question:
            turn = replace(turn, recorded_runs=last.recorded_runs)
        self._apply_change("new question", turns=[turn])

    def follow_up(self, question: str) -> None:
        """Continue the conversation with `question`."""
        self._append_turn(self._create_turn(question), "continued")

    def ask_again(self) -> None:
        """Ask the latest question in a new conversation, with the same middleware objects."""
        self._append_turn(replace(self._session.turns[-1], new_thread=True), "asked again")

    def reset(self) -> None:
        """Discard the conversation and the demos' caches. Keep the stack and the question."""
        self._apply_change("reset", turns=[replace(self._session.turns[-1], new_thread=False)])

    def run(self, *, on_miss: str | None = None, live_tools: bool = False) -> Run | None:
        """Ask the waiting questions or, if there are none, all questions again.

        In a replay, `on_miss` and `live_tools` apply as in `mwkit.replay`, until the next change.
        """
        with self.batch():
            if on_miss or live_tools:
                if not self._session.recording:
                    raise ValueError("on_miss and live_tools require Playground(replay=...).")
                options = {"on_miss": on_miss or "raise", "live_tools": live_tools}
                self._apply_change(f"on_miss={on_miss}", replay_options=options)
            elif not self._session.waiting_count:
                self._apply_change("run again")
            self._execute(is_requested=True)
        return self.latest

    def approve(self, *, index: int | None = None) -> None:
        """Approve every `pending` request, or one. The run resumes once all are decided."""
        self._decide("approve", None, index)

    def edit(self, args: dict[str, Any], *, index: int | None = None) -> None:
        """Approve a pending tool call, with the arguments in `args` changed."""
        self._decide("edit", args, index)

    def reject(self, message: str | None = None, *, index: int | None = None) -> None:
        """Reject a pending request, with an optional `message` for the model."""
        self._decide("reject", message, index)

    def respond(self, value: Any, *, index: int | None = None) -> None:
        """Return `value` as a tool's result, or from a hook's own `interrupt()`."""
        self._decide("respond", value, index)

    def show_run(self, index: int) -> None:
        """Display `runs[index]` until the next change."""
        with self.batch():
            self._history.selected = self._history.entries[index]

    @contextmanager
    def batch(self) -> Iterator[None]:
        """Defer the run until the block exits."""
        with self._lock:
            self._batch_depth += 1
            try:
                yield
            finally:
                self._batch_depth -= 1
                if not self._batch_depth:
                    self._finish_batch()

    @property
    def _displayed_entry(self) -> HistoryEntry | None:
        return self._history.selected or (self._history.entries[-1] if self.latest else None)

    def _redact_request(self, request: ApprovalRequest) -> ApprovalRequest:
        args = redact_json(to_jsonable_python(request.args, fallback=repr), self._session.secrets)
        decision = request.decision and {"type": request.decision["type"]}
        title = self._session.sanitize_text(request.title)
        return replace(request, title=title, args=args, decision=decision)

    def _get_entry(self, name: str) -> StackEntry:
        if name not in self._session.stack:
            names = ", ".join(self._session.stack) or "nothing"
            raise ValueError(f"There is no middleware {name!r} here. The stack has: {names}.")
        return self._session.stack[name]

    def _create_turn(self, question: str) -> Turn:
        if not isinstance(question, str) or not question.strip():
            raise ValueError("Type a question first.")
        last = self._session.turns[-1]
        return replace(last, question=question, new_thread=False, recorded_runs=())

    def _apply_change(self, label: str, **changes: Any) -> None:
        """Start a session in which the fields `changes` are replaced."""
        with self.batch():
            changes.setdefault("replay_options", {})  # They last until the next change.
            previous, self._session = self._session, replace(self._session, **changes)
            # Toggling the scenario's middleware is its purpose, so only other changes end it.
            if "scenario" not in changes and _get_scenario_key(previous) != _get_scenario_key(
                self._session
            ):
                self._session.scenario = None
            self._history.add_change(label)

    def _append_turn(self, turn: Turn, label: str) -> None:
        with self.batch():
            if self._session.last_result.pause:
                raise ValueError("The run is paused. Decide on it first, or reset.")
            self._session.turns = [*self._session.turns, turn]
            if not self._session.waiting_count:  # An aborted session cannot continue.
                self._session = replace(self._session)
            self._session.scenario = None
            self._history.add_change(label)

    def _decide(self, decision_type: DecisionType, detail: Any, index: int | None) -> None:
        with self.batch():
            if not (pause := self._session.last_result.pause):
                raise ValueError("Nothing is waiting for a decision: the run is not paused.")
            pause.decide(decision_type, detail, index)
            self._history.add_change(decision_type)
            if all(request.decision for request in pause.requests):
                self._execute(is_requested=bool(self.cost))

    def _finish_batch(self) -> None:
        if self._session.waiting_count and not self.cost:
            self._execute(is_requested=False)

    def _execute(self, *, is_requested: bool) -> None:
        session, is_resumed = self._session, bool(self._session.last_result.pause)
        session.advance(is_requested=is_requested)
        if session.blocked_cost and not is_requested:
            self._session = replace(self._session)
        elif run := self.latest:
            self._history.add_run(session, run, self.printed, is_resumed=is_resumed)
        if isinstance(error := session.last_result.error, KeyboardInterrupt):
            raise error


def _get_scenario_key(session: Session) -> object:
    return session.turns, [id(entry.source) for entry in session.stack.values()]
