"""Run a learner's stack with scripted replies and tool failures, and report what it did."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from langchain_core.messages import BaseMessage, HumanMessage, ToolMessage

from mwkit.exercises.mismatch import MismatchError, describe_error, format_value
from mwkit.harness.agent_harness import AgentHarness, RunResult
from mwkit.harness.interrupts import DecisionType
from mwkit.instrumentation import Middleware
from mwkit.instrumentation.interceptor import CallKind, InterceptedCall, Response
from mwkit.models import OfflineModel, ScriptedModel
from mwkit.models.base import Request
from mwkit.models.scripted import ScriptEntry
from mwkit.run import Run
from mwkit.tools import DEMO_TOOLS


@dataclass
class ObservedRun:
    """The observable behaviour of one agent call."""

    state: dict[str, Any] = field(default_factory=dict)
    output: str = ""
    events: list[Any] = field(default_factory=list)
    """The values passed to `stream_writer`."""
    requests: list[Request] = field(default_factory=list)
    """The request of each model call."""
    tool_runs: list[str] = field(default_factory=list)
    """The calls that reached a tool, as `get_weather(Paris)`. Sorted, as calls can be parallel."""
    paused: bool = False
    error: str | None = None
    """The type of the scripted exception, if it reached the caller."""
    reply: str | None = None

    @property
    def printed(self) -> list[str]:
        """The lines of `output` that are not blank."""
        return [line.strip() for line in self.output.splitlines() if line.strip()]

    def get_texts(self, role: str) -> list[str]:
        return [str(m.text) for m in self.state.get("messages", []) if m.type == role]

    @property
    def statuses(self) -> list[str]:
        """The status of each tool result in the model's last request."""
        messages = self.requests[-1].messages if self.requests else []
        return [message.status for message in messages if isinstance(message, ToolMessage)]

    def was_sent_to_model(self, text: str) -> bool:
        return any(text in m.text for request in self.requests for m in request.messages)


class ScenarioHarness:
    """The `harness` that a scenario receives. An unexpected exception becomes a mismatch."""

    def __init__(self, stack: list[Middleware], create_solution: Callable[[], Any] = list) -> None:
        self.stack = stack
        self._create_solution = create_solution
        self._observed = ObservedRun()
        self._question_numbers = itertools.count(1)
        self._conversations: list[list[str]] = []
        self.last_run: Run | None = None

    def expect(self, label: str, actual: object, expected: object) -> None:
        """Fail the scenario unless `actual` equals `expected`. `label` names the value."""
        if actual != expected:
            raise MismatchError(label, format_value(expected), format_value(actual))

    def expect_pause(self, question: str) -> None:
        """Ask `question`, and expect the run to pause before any tool has run."""
        observed = self.ask(question)
        self.expect("whether the run paused", observed.paused, True)
        self.expect("tools run before the pause", observed.tool_runs, [])

    def expect_goal(self, question: str, **options: Any) -> None:
        """Expect `ask(question, **options)` to run the same steps as the exercise's solution."""
        expected_steps = ScenarioHarness(self._create_solution())._list_steps(question, options)
        pairs = zip(self._list_steps(question, options), expected_steps, strict=False)
        for number, (actual, expected) in enumerate(pairs, start=1):
            self.expect(f"step {number} of the run", actual, expected)

    def _list_steps(self, question: str, options: dict[str, Any]) -> list[str]:
        self.ask(question, **options)
        assert self.last_run
        return [*(f"{step.hook} {step.name}" for step in self.last_run.steps), "the end of the run"]

    def describe_failure(self, mismatch: MismatchError) -> list[str]:
        """Return the earlier questions, the printed output, any uncaught error and `mismatch`."""
        lines = []
        if sum(map(len, self._conversations)) > 1:
            lines += [f"Asked:    {', then '.join(turns)}" for turns in self._conversations]
        if self._observed.printed and mismatch.label != "lines printed":
            lines.append(f"Printed:  {format_value(self._observed.printed)}")
        if error := self._observed.error:
            lines.append(f"Note:     your middleware let out the {error} that the check staged")
        return [*lines, str(mismatch)]

    def ask(
        self,
        question: str | list[BaseMessage],
        *,
        script: Sequence[ScriptEntry] = (),
        tool_failures: Sequence[Exception] = (),
        inside: Sequence[Middleware] = (),
        system_prompt: str | None = None,
        use_async: bool = False,
    ) -> ObservedRun:
        """Start a conversation with a new agent, which lists `inside` after the learner's stack.

        The model replies with `script` and the tools raise `tool_failures`. Once these are
        exhausted, both work normally.
        """
        self._model = OfflineModel(model_name="scripted")
        self._script = ScriptedModel(script)
        self._tool_failures = list(tool_failures)
        self._scripted_errors = [e for e in (*script, *tool_failures) if isinstance(e, Exception)]
        arguments = {
            "model": self._model,
            "tools": DEMO_TOOLS,
            "middleware": [*self.stack, *inside],
            "system_prompt": system_prompt,
        }
        try:
            self._harness = AgentHarness(arguments, is_async=use_async)
        except Exception as error:
            actual = f"{type(error).__name__}: {error}"
            raise MismatchError("building the agent", "no error", actual) from None
        self._conversations.append([])
        return self.follow_up(question)

    def follow_up(self, question: str | list[BaseMessage]) -> ObservedRun:
        """Continue the conversation."""
        if isinstance(question, str):
            # A random id would show in the timeline of a middleware that keeps ids in the state.
            question = [HumanMessage(question, id=f"question-{next(self._question_numbers)}")]
        self._conversations[-1].append(f'"{question[-1].text}"')
        self._observed = ObservedRun()
        return self._observe(self._harness.ask(question, policies=[self._handle_call]))

    def approve(self) -> ObservedRun:
        """Resume a paused run as the playground's Approve button does."""
        return self._resume("approve", None, "approved")

    def reject(self) -> ObservedRun:
        """Resume a paused run as the playground's Reject button does."""
        return self._resume("reject", None, "rejected")

    def respond(self, value: object) -> ObservedRun:
        """Resume a paused run, so that its `interrupt()` returns `value`."""
        return self._resume("respond", value, f"resumed with {value!r}")

    def _resume(self, decision_type: DecisionType, detail: object, label: str) -> ObservedRun:
        pause = self._harness.result.pause
        self.expect("whether the run paused", pause is not None, True)
        assert pause
        try:
            pause.decide(decision_type, detail)
        except ValueError as error:
            raise MismatchError("the allowed decisions", decision_type, str(error)) from None
        self._conversations[-1].append(label)
        self._observed = ObservedRun()
        return self._observe(self._harness.resume())

    def _handle_call(self, call: InterceptedCall) -> Response | None:
        """Record a call of the agent's model or a demo tool, and apply its scripted outcome."""
        if call.kind is CallKind.CHAT_MODEL and call.target is self._model:
            # Copy the messages: hooks can edit them in place later in the run.
            messages = [message.model_copy() for message in call.args[0]]
            tools, tool_choice = call.kwargs.get("tools", []), call.kwargs.get("tool_choice")
            self._observed.requests.append(Request(messages, tools, tool_choice))
            if len(self._script.requests) < len(self._script.replies):
                result = self._script._generate(*call.args, **call.kwargs)
                return Response(result.generations[0].message)
        elif any(call.target is tool for tool in DEMO_TOOLS):
            values = [call.kwargs[name] for name in call.target.args if name in call.kwargs]
            texts = [f"{v:g}" if isinstance(v, float) else str(v) for v in (*call.args, *values)]
            self._observed.tool_runs.append(f"{call.target.name}({', '.join(texts)})")
            if self._tool_failures:
                raise self._tool_failures.pop(0)
        return None

    def _observe(self, result: RunResult) -> ObservedRun:
        observed, error = self._observed, result.error
        if isinstance(error, KeyboardInterrupt):
            raise error
        run = self.last_run = result.runs[0]
        observed.output = result.output.stdout.getvalue()
        if error and not any(error is scripted for scripted in self._scripted_errors):
            expected = "without an error"
            if self._scripted_errors:
                expected += f", or with the staged {type(self._scripted_errors[0]).__name__}"
            raise MismatchError("how the run ends", expected, describe_error(error, run))
        observed.state, observed.events = result.state, result.events
        observed.error = type(error).__name__ if error else None
        observed.paused = result.pause is not None
        observed.reply = run.reply
        observed.tool_runs.sort()
        return observed
