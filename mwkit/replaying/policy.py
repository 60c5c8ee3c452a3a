"""The interceptor policy that serves recorded results and applies `on_miss`."""

import threading
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal

from mwkit.instrumentation.credentials import collect_credentials
from mwkit.instrumentation.interceptor import CallKind, InterceptedCall, Response
from mwkit.instrumentation.serializers import get_model_name
from mwkit.instrumentation.step_scope import get_open_step
from mwkit.replaying.errors import ReplayMissError, RestoreError
from mwkit.replaying.matching import RequestMatcher
from mwkit.replaying.miss_report import describe_miss
from mwkit.replaying.recording import Call, Recording
from mwkit.replaying.results import convert_override, restore_result
from mwkit.trace import SECRET_LABEL, Step, Trace, iter_traces
from mwkit.views.formatting import escape_control_characters

type MissPolicy = Literal["raise", "reuse", "live"]

_REUSE_ADVICE = 'on_miss="reuse" serves the result recorded at this position'
_LIVE_MODEL_ADVICE = 'on_miss="live" calls the real model'
_LIVE_TOOL_ADVICE = 'on_miss="live" with live_tools=True runs the real tool'


class ReplayPolicy:
    """Answer each call from `traces`. The call must be recorded too: matching reads its step."""

    def __init__(
        self,
        traces: Iterable[Trace],
        *,
        on_miss: MissPolicy = "raise",
        live_tools: bool = False,
        overrides: Mapping[Step, Any] | None = None,
        normalize: Callable[[str], str] | None = None,
    ) -> None:
        if on_miss not in ("raise", "reuse", "live"):
            raise ValueError(f'on_miss must be "raise", "reuse" or "live", not {on_miss!r}.')
        if live_tools and on_miss != "live":
            raise ValueError(f'live_tools=True requires on_miss="live", not {on_miss!r}.')
        self._misses: list[tuple[Trace, ReplayMissError]] = []
        self._on_miss, self._live_tools = on_miss, live_tools
        self._recording = Recording(traces, RequestMatcher(normalize))
        self._overrides = {self._find_overridden(s): v for s, v in (overrides or {}).items()}
        self._has_forked = False
        self._lock = threading.Lock()

    def __call__(self, call: InterceptedCall) -> Response | None:
        if not (open_step := get_open_step(call.run_id)):
            return self._handle_miss(call, None)
        live, recording = Call(*open_step), self._recording
        with self._lock:
            live.key = recording.matcher.get_key(live.step.request, live.trace.store)
            recorded = match = recording.find_match(live)
            if not match and self._on_miss == "reuse":
                recorded = recording.find_at_position(live)
            if recorded is None:
                return self._handle_miss(call, live)
            if recorded in self._overrides:
                value = self._overrides.pop(recorded)
                live.step.origin, self._has_forked = "overridden", True
                result = convert_override(value, call)
                recorded.is_used = True  # After an exception it remains, for a retry to match.
                return Response(result)
            live.step.origin, recorded.is_used = "replayed" if match else "stale", True
        try:
            return Response(restore_result(recorded, live, call.tool_call_id))
        except RestoreError as error:
            live.step.origin = None
            message = f"The result of this {live.step.hook} call cannot be replayed: {error}."
            raise self._create_miss(live, [message]) from None

    def raise_swallowed_miss(self, live_traces: Iterable[Trace]) -> None:
        """Raise the first miss that did not end its run, because a hook caught `BaseException`."""
        roots = {t.id: root for root in live_traces if self._misses for t in iter_traces(root)}
        for trace, error in self._misses:
            raised = roots.get(trace.id, trace).raised
            if not raised or raised.type != ReplayMissError.__name__:
                raise error

    def _find_overridden(self, step: Step) -> Call:
        call = next((c for c in self._recording.calls if c.redacted.step == step), None)
        if call and not call.is_inside_tool:
            return call
        label = f"{step.hook} {step.name}" if hasattr(step, "hook") else repr(step)
        if call:
            raise ValueError(f"The key {label} of overrides is inside a tool that is served whole.")
        raise ValueError(f"The key {label} of overrides is not a model or tool step of the source.")

    def _handle_miss(self, call: InterceptedCall, live: Call | None) -> Response | None:
        """Return None to let the real call run, or raise `ReplayMissError`."""
        is_tool = call.kind is CallKind.TOOL
        if self._on_miss == "live" and (self._live_tools or not is_tool):
            # A tool's arguments include its runtime, with the context and the config.
            received = repr((call.args, call.kwargs, collect_credentials(call.target)))
            if not (label := SECRET_LABEL.search(received)):
                if live:
                    live.step.origin = "live"
                return None
            advice = f"It cannot run live, because it would receive the placeholder {label[0]}."
        else:
            options = [_LIVE_TOOL_ADVICE if is_tool else _LIVE_MODEL_ADVICE]
            if self._on_miss == "raise" and live and self._recording.find_at_position(live):
                options.insert(0, _REUSE_ADVICE)
            reason = "What follows an override was never recorded. " if self._has_forked else ""
            advice = f"{reason}To continue: {'; '.join(options)}."
        if live:
            raise self._create_miss(live, [*describe_miss(live, self._recording), advice])
        name = call.target.name if is_tool else get_model_name(call.target)
        raise self._create_miss(None, [f"{name} was called outside a recorded agent run.", advice])

    def _create_miss(self, live: Call | None, lines: list[str]) -> ReplayMissError:
        error = ReplayMissError("\n".join(map(escape_control_characters, lines)))
        if live:
            self._misses.append((live.trace, error))
        return error
