"""Restore the arguments of a recorded agent call."""

from typing import Any, Literal

from mwkit.replaying.errors import RestoreError
from mwkit.replaying.values import restore_snapshot
from mwkit.trace import Trace


def restore_argument(trace: Trace, name: Literal["input", "config", "context"]) -> Any:
    """Return the argument `name` of the call that `trace` recorded, ready to pass to `invoke`."""
    if trace.arguments is None:
        # The first state is the input, unless it also holds an earlier turn.
        state = trace.steps[0].state if trace.steps else None
        roles = {message.role for message in trace.store.get_messages(state)}
        if name == "input" and state is not None and roles and roles <= {"human", "system"}:
            fields = restore_snapshot(trace.store, state)
            return {k: v for k, v in fields.items() if k == "messages" or k in trace.keys}
        raise RestoreError(
            f"This run lacks its {name}, as version 1 files do. Pass your own {name}."
        )
    try:
        fields = restore_snapshot(trace.store, trace.arguments, name)
    except RestoreError as error:
        raise RestoreError(f"Cannot restore run.{name}: {error}.") from None
    if name != "input" or not isinstance(fields[name], dict):
        return fields[name]
    names = (key for key in fields if key == "messages" or key.startswith("input."))
    return fields[name] | {key.removeprefix("input."): fields[key] for key in names}
