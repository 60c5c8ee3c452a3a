"""The state that the steps of one agent call share: the trace, the clock and the superstep."""

import functools
import threading
import time
import uuid
from collections.abc import Callable
from typing import Any, Self, cast

from mwkit.instrumentation import compat
from mwkit.instrumentation.json_encoder import JsonEncoder
from mwkit.instrumentation.requests import RequestSerializer
from mwkit.instrumentation.serializers import serialize_state
from mwkit.instrumentation.snapshots import CachedSnapshot, SnapshotWriter
from mwkit.instrumentation.source import read_source
from mwkit.instrumentation.subscribers import Subscriber
from mwkit.trace import Note, NoteKind, RecordedException, Ref, Store, Trace

MAX_STEPS = 100_000
"""The limit on steps and `stream_writer` events in one agent call."""


def contain_errors[F: Callable[..., Any]](function: F) -> F:
    """Call `function` under its first argument's `recorder.lock`, unless recording has stopped.

    An exception stops the recording and returns None, so that it cannot affect the user's run.
    """

    @functools.wraps(function)
    def wrapper(owner: Any, /, *args: Any, **kwargs: Any) -> Any:
        recorder: Recorder = owner.recorder
        with recorder.lock:
            try:
                return function(owner, *args, **kwargs) if recorder.is_recording else None
            except Exception as error:
                recorder.report_failure(error)
                return None

    return cast("F", wrapper)


class Recorder:
    def __init__(self, graph: Any, subscribers: list[Subscriber], parent: Recorder | None) -> None:
        self.graph, self.subscribers = graph, subscribers
        self.agent_spec: Any = None
        self.is_recording = True
        self.depth = 0
        self.trace = Trace(uuid.uuid4().hex, time.time(), Store())
        self.root_trace: Trace = parent.root_trace if parent else self.trace
        self.lock: threading.RLock = parent.lock if parent else threading.RLock()
        self.encoder = JsonEncoder(self.trace)
        self.snapshots = SnapshotWriter(self.encoder)
        self.requests = RequestSerializer(self.trace.store)
        self.last_requests: dict[str, CachedSnapshot] = {}
        """By hook name. Each is the base for the next request of that hook."""
        self.open_calls: dict[uuid.UUID, Any] = {}
        """The scopes of the running model and tool calls, by LangChain run id."""
        self.remaining_steps = MAX_STEPS
        """Negative if a step or an event was omitted."""
        self.first_task: compat.NodeTask | None = None
        self.last_task: compat.NodeTask | None = None
        self.interrupt: RecordedException | None = None
        self.has_pending_updates = False
        """Whether reducers, which may edit the state in place, run before the next superstep."""
        self._origin_ns: int = parent._origin_ns if parent else time.perf_counter_ns()
        self._start_time = self.get_time()
        self._source_refs: dict[int, Ref] = {}
        self._state: CachedSnapshot | None = None
        self._superstep: int | None = None

    @property
    def recorder(self) -> Self:
        return self

    def get_time(self) -> float:
        """Return the seconds since the outermost run started, in whole microseconds."""
        return (time.perf_counter_ns() - self._origin_ns) // 1000 / 1e6

    def reserve_step(self) -> bool:
        """Count a step or an event, and return whether it is within `MAX_STEPS`."""
        self.remaining_steps -= 1
        return self.remaining_steps >= 0

    @contain_errors
    def invalidate_snapshots(self) -> None:
        """Declare that user code has run, and may have edited any captured object."""
        self.snapshots.generation += 1

    def add_source(self, function: Callable[..., Any]) -> Ref:
        if (ref := self._source_refs.get(id(function))) is None:
            ref = self._source_refs[id(function)] = len(self.trace.store.sources)
            self.trace.store.sources.append(read_source(function))
        return ref

    def enter_node(self, task: compat.NodeTask, state: object) -> CachedSnapshot:
        """Capture a node's input `state`, or the graph's state if that is None."""
        self.first_task, self.last_task = self.first_task or task, task
        if self._state and task.superstep == self._superstep:  # Parallel calls share one state.
            return self.capture_state(state or self._state.source, ends_superstep=False)
        if self._state and self._superstep is None:  # The run has passed `MAX_STEPS`.
            return self._state
        if self.has_pending_updates or task.superstep - 1 != self._superstep:
            self.snapshots.generation += 1
        snapshot = self.capture_state(state or task.read_state(self.graph), ends_superstep=True)
        self.has_pending_updates = False
        self._superstep = task.superstep if self.remaining_steps >= 0 else None
        return snapshot

    def capture_state(self, state: object, *, ends_superstep: bool) -> CachedSnapshot:
        self._state = self.snapshots.capture(state, serialize_state, self._state)
        for step in reversed(self.trace.steps) if ends_superstep else ():
            if step.tick != self._superstep:
                break
            step.after = self._state.ref
        return self._state

    def stop(self, note: Note) -> None:
        self.trace.notes.append(note)
        self.is_recording = False

    def report_failure(self, error: Exception) -> None:
        self.stop(Note(NoteKind.RECORDING_FAILED, self.encoder.format_value(error)))

    def close(self) -> None:
        if self.remaining_steps < 0:
            self.stop(Note(NoteKind.STEP_LIMIT, f"{MAX_STEPS:,}"))
        self.is_recording = False
        self.trace.duration = round(self.get_time() - self._start_time, 6)
        # Release the user's objects now, even if a thread or a cycle still references a scope.
        del self.snapshots, self.requests, self.last_requests
        self.graph = self.agent_spec = self.first_task = self.last_task = self._state = None
        self.open_calls.clear()
