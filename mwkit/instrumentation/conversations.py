"""Link the runs of one checkpointer thread, and a resuming run to the paused one."""

import functools
import uuid
import weakref
from typing import Any, NamedTuple

from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.checkpoint.base.id import uuid6
from langgraph.types import Command

from mwkit.instrumentation import compat
from mwkit.instrumentation.json_encoder import JsonEncoder
from mwkit.instrumentation.recorder import Recorder
from mwkit.trace import ResumeInfo, Secrets, Trace, collect_secrets, walk_steps

_checkpointer_ids: dict[int, uuid.UUID] = {}


class _Pause(NamedTuple):
    info: ResumeInfo
    next_superstep: int
    last_checkpoint_id: str
    end_id: str
    """An id later than those of the paused run's checkpoints. The ids sort by time."""


@functools.lru_cache(maxsize=10_000)
def _get_shared_state(conversation_id: str) -> tuple[Secrets, dict[object, _Pause]]:
    """Return what outlives the runs: the secrets that checkpoints contain, and the pauses."""
    return Secrets(), {}


class Conversation:
    """The position of one agent call in its checkpointer thread."""

    def __init__(self, trace: Trace, config: compat.CallConfig, agent_input: object) -> None:
        self._trace, self._config = trace, config.values
        self.thread_id = config.values.get("thread_id")
        if isinstance(config.checkpointer, BaseCheckpointSaver):
            trace.conversation = _get_conversation_id(config.checkpointer, self.thread_id)
            trace.store.secrets, self._pauses = _get_shared_state(trace.conversation)
        is_resuming = config.is_resuming or agent_input is None or isinstance(agent_input, Command)
        self.is_continuation = trace.conversation is not None and is_resuming
        if isinstance(agent_input, Command) and agent_input.resume is not None:
            trace.resumes = ResumeInfo(None, JsonEncoder(trace).encode(agent_input.resume))

    def link_run(self, recorder: Recorder) -> None:
        """Link the ended run to the pause that it resumed, and store its own pause."""
        trace, first, last = self._trace, recorder.first_task, recorder.last_task
        if trace.conversation is None:
            return
        collect_secrets(trace)  # A credential in this turn may also occur in an earlier one.
        # Only the namespace distinguishes the agents that one graph node calls. It is unknown for
        # a pause before the first node, which is stored under the caller's namespace instead.
        start_key = "start", self._config.get("checkpoint_ns") or ""
        key = first.graph_namespace if first else start_key
        earlier_pause = self._pauses.pop(key, None)
        pause = self._pauses.pop(start_key, earlier_pause)
        if pause and self.is_continuation and not self._is_time_travel(pause, first):
            pause.info.value = trace.resumes.value if trace.resumes else None
            trace.resumes = pause.info
        if trace.outcome == "paused":
            superstep, checkpoint_id = (last.superstep, last.checkpoint_id) if last else (-2, "")
            superstep += 0 if recorder.interrupt else 1  # An interrupted superstep runs again.
            info = ResumeInfo(trace.id, repeats=_list_repeated_hooks(trace))
            self._pauses[key] = _Pause(info, superstep, checkpoint_id, str(uuid6()))

    def _is_time_travel(self, pause: _Pause, first: compat.NodeTask | None) -> bool:
        """Return whether this run started from a checkpoint that precedes `pause`, or its fork."""
        requested_id = str(self._config.get("checkpoint_id") or "")
        if requested_id and requested_id < pause.last_checkpoint_id:
            return True
        if first is None:
            return False
        # LangGraph may fork a requested checkpoint. A fork or an update takes a superstep.
        is_forked = bool(requested_id) and requested_id != first.checkpoint_id
        is_updated = (requested_id or first.checkpoint_id) > pause.end_id
        return first.superstep - is_forked - is_updated < pause.next_superstep


def _get_conversation_id(checkpointer: object, thread_id: object) -> str:
    key, new_id = id(checkpointer), uuid.uuid4()
    if _checkpointer_ids.setdefault(key, new_id) is new_id:
        weakref.finalize(checkpointer, _checkpointer_ids.pop, key)
    return uuid.uuid5(_checkpointer_ids[key], ascii(str(thread_id))).hex


def _list_repeated_hooks(trace: Trace) -> list[tuple[str, Any]]:
    """Return the wrap hooks that paused after their `handler` had returned."""
    steps = (step for owner, step in walk_steps(trace) if owner is trace and step.calls)
    paused = (step for step in steps if step.raised and step.raised.kind == "pause")
    return [(step.name, step.hook) for step in paused if not any(c.raised for c in step.calls)]
