"""Build an agent from `create_agent` arguments, and run a conversation with it."""

import asyncio
import functools
import threading
from collections import Counter
from collections.abc import AsyncIterator, Coroutine, Mapping, Sequence
from contextlib import ExitStack, suppress
from contextvars import Context
from dataclasses import dataclass, field
from typing import Any

from langchain.agents import create_agent
from langchain_core.runnables.config import merge_configs
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.types import Command

from mwkit.api import watch
from mwkit.harness.interrupts import Pause, ResumeFormatDetector
from mwkit.harness.limits import CallLimiter, get_recursion_limit
from mwkit.harness.output import CapturedOutput, capture_output
from mwkit.instrumentation.interceptor import Policy, intercept
from mwkit.run import Run, Runs


@dataclass
class RunResult:
    """The result of one agent call: a question, or the resumption of a paused run."""

    runs: Runs = field(default_factory=Runs)
    output: CapturedOutput = field(default_factory=CapturedOutput)
    state: dict[str, Any] = field(default_factory=dict)
    events: list[Any] = field(default_factory=list)
    """The values passed to `stream_writer`, if the harness has `stream`."""
    error: BaseException | None = None
    """The exception that ended the call. The caller should re-raise a `KeyboardInterrupt`."""
    pause: Pause | None = None

    @property
    def run(self) -> Run | None:
        return next(iter(self.runs), None)

    def add_stream_part(self, mode: str, value: Any) -> None:
        if mode == "custom":
            self.events.append(value)
        else:
            self.state = value

    async def read_stream(self, parts: AsyncIterator[Any]) -> None:
        async for part in parts:
            self.add_stream_part(*part)


class AgentHarness:
    """An agent with a private checkpointer, whose calls are recorded and always terminate."""

    def __init__(
        self, arguments: Mapping[str, Any], *, is_async: bool = False, stream: bool = True
    ) -> None:
        """`stream` collects events. LangGraph then runs each node in a thread, which is slower."""
        self._stack, self._is_async, self._stream = arguments["middleware"], is_async, stream
        for name, count in Counter(middleware.name for middleware in self._stack).items():
            if count > 1:
                raise ValueError(
                    f"{count} middlewares are named {name}, and LangChain needs each name to be "
                    "different. Remove one, or give it another name."
                )
        checkpointer = InMemorySaver(serde=_PassThroughSerializer())
        self._agent: Any = create_agent(**{**arguments, "checkpointer": checkpointer})
        self.result = RunResult()
        """The result of the latest call. It fills in while the call is running."""

    def ask(
        self, question: Any, *configs: Any, context: Any = None, policies: Sequence[Policy] = ()
    ) -> RunResult:
        """Call the agent with `question`: messages, or a whole input dict.

        The other arguments also apply to `resume`. Later configs and policies take precedence.
        """
        self._configs: list[Any] = [{"configurable": {"thread_id": "1"}}, *configs]
        limits = [config["recursion_limit"] for config in configs if "recursion_limit" in config]
        self.recursion_limit = limits[-1] if limits else get_recursion_limit(self._stack)
        self._context, self._policies = context, policies
        return self._call_agent(question if isinstance(question, dict) else {"messages": question})

    def resume(self) -> RunResult:
        """Resume the paused run with the decisions in `result.pause`."""
        assert self.result.pause
        values = self.result.pause.get_resume_values()
        return self._call_agent(Command(resume=values) if values else None)

    def _call_agent(self, agent_input: Any) -> RunResult:
        result = self.result = RunResult()
        limiter, detector = CallLimiter(), ResumeFormatDetector()
        config = merge_configs(*self._configs, {"callbacks": [limiter, detector]})
        # `merge_configs` drops a limit that equals LangChain's default.
        config["recursion_limit"] = self.recursion_limit
        # One checkpoint at the end is faster than one after each step, and changes no step.
        options = {"config": config, "context": self._context, "durability": "exit"}
        try:
            with (
                watch(private=True) as result.runs,
                capture_output(result.output),
                ExitStack() as active_policies,
            ):
                for policy in (*self._policies, limiter.check_call):
                    active_policies.enter_context(intercept(policy))
                self._run_agent(agent_input, options)
        except BaseException as error:  # A hook can also raise SystemExit or RunAborted.
            result.error = error
        if result.run and result.run.outcome == "paused":
            result.pause = Pause(self._agent.get_state(config).interrupts, detector.decision_ids)
        return result

    def _run_agent(self, agent_input: Any, options: dict[str, Any]) -> None:
        agent, result, modes = self._agent, self.result, ["values", "custom"]
        if not self._stream and self._is_async:
            result.state = _run_coroutine(agent.ainvoke(agent_input, **options))
        elif not self._stream:
            result.state = agent.invoke(agent_input, **options)
        elif self._is_async:
            parts = agent.astream(agent_input, stream_mode=modes, **options)
            _run_coroutine(result.read_stream(parts))
        else:
            for part in agent.stream(agent_input, stream_mode=modes, **options):
                result.add_stream_part(*part)


class _PassThroughSerializer(JsonPlusSerializer):
    """Store unserializable values by reference: an agent without a checkpointer may hold any."""

    def dumps_typed(self, obj: Any) -> tuple[str, Any]:
        try:
            return super().dumps_typed(obj)
        except TypeError:
            return "reference", obj

    def loads_typed(self, data: tuple[str, Any]) -> Any:
        return data[1] if data[0] == "reference" else super().loads_typed(data)


@functools.cache
def _get_background_loop() -> asyncio.AbstractEventLoop:
    """Return one shared loop: a kernel's loop is busy, and async clients are bound to a loop."""
    loop = asyncio.new_event_loop()

    def run_loop() -> None:
        while True:
            with suppress(SystemExit, KeyboardInterrupt):  # The hook's caller receives it too.
                loop.run_forever()

    # An empty context prevents the thread from inheriting the first run's policies.
    Context().run(threading.Thread(target=run_loop, name="mwkit-harness", daemon=True).start)
    return loop


def _run_coroutine[T](coroutine: Coroutine[Any, Any, T]) -> T:
    future = asyncio.run_coroutine_threadsafe(coroutine, _get_background_loop())
    try:
        return future.result()
    finally:
        future.cancel()  # A KeyboardInterrupt must stop the run, not only the wait.
