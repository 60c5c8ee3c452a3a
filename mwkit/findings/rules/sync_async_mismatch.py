"""A hook lacks the form that the run needs, or misuses `async` or `await`."""

from itertools import islice

from mwkit.findings.shared_fixes import RETURN_VALUE
from mwkit.findings.trace_index import TraceIndex, create_placeholder_step
from mwkit.findings.violation import Definition, Fix, Violation, Violations
from mwkit.trace import HOOKS, WRAP_HOOKS, Step, sort_by_execution

_AWAIT_EDITS = {r"[\w.]+\.(a(invoke|batch|get|set)\w*|sleep)\(.*\)": r"(await \g<0>)"}


def find_violations(index: TraceIndex) -> Violations:
    for step in (step for step in index.irregular_steps if step.raised and step.hook in HOOKS):
        if not _has_inner_fault(index, step) and (violation := _check_failure(index, step)):
            yield violation
    for step in index.modifying_steps:
        is_coroutine = index.get_type(step.result) == "coroutine" and step.hook in HOOKS
        if is_coroutine and not _has_inner_fault(index, step):
            message = "It returned a coroutine that nothing awaited, so that work was never done."
            fix = _create_await_fix("Await it, in an async hook.", step)
            yield _check_name(index, step) or Violation(
                step, message, fix, (r"handler\(.*", RETURN_VALUE)
            )
    if index.error and not index.trace.is_async and not any(s.raised for s in index.top_steps[-1:]):
        yield from islice(_find_unstarted_hooks(index), 1)


def _has_inner_fault(index: TraceIndex, step: Step) -> bool:
    return any(call.raised or index.get_type(call.result) == "coroutine" for call in step.calls)


def _check_failure(index: TraceIndex, step: Step) -> Violation | None:
    hook, error = index.get_hook(step), step.raised
    form = hook.declaration.async_ if index.trace.is_async else hook.declaration.sync
    if error and form is None and error.type == "NotImplementedError":
        return _diagnose_missing_form(index, step, error.type)
    if not error or error.type not in ("AttributeError", "TypeError"):
        return None
    # LangChain awaited the result of a plain `def`, so no line of the hook raised.
    if hook.is_async and step.line is None and "await" in error.message:
        message = "It is a plain `def` under the name of the async form, which raised `TypeError`."
        return Violation(step, message, _create_form_fix("Make it an `async def`.", step, True))
    if "coroutine" in error.message and step.line:
        message = "It used the result of an async call without `await`, so it had only a coroutine."
        fix = _create_await_fix("Await the call, in an async hook.", step)
        return Violation(step, message, fix, line=step.line)
    return None


def _find_unstarted_hooks(index: TraceIndex) -> Violations:
    """Yield the hooks that a sync run fails to enter, and which therefore have no step."""
    is_ending = any(
        index.store.get_field(s.result, "jump_to") == "end" for s in index.top_steps[-1:]
    )
    for hook in ("after_agent",) if is_ending else HOOKS:
        for spec in sort_by_execution(hook, [s for s in index.trace.stack if hook in s.hooks]):
            step = create_placeholder_step(spec, hook)
            if hook in WRAP_HOOKS:
                yield from filter(None, [_check_name(index, step)])
            elif spec.hooks[hook].sync is None and index.error == "TypeError":
                yield _diagnose_missing_form(index, step, index.error)


def _check_name(index: TraceIndex, step: Step) -> Violation | None:
    if not index.get_hook(step).declaration.is_misnamed:
        return None
    message = "It is an `async def` under the name of the sync form, so LangChain never awaits it."
    text = f"Name it `a{step.hook}`, and call the agent with `ainvoke`."
    return Violation(step, message, _create_form_fix(text, step, True))


def _diagnose_missing_form(index: TraceIndex, step: Step, error: str) -> Violation:
    is_async = index.trace.is_async
    actual, expected, method = (
        ("a sync", "async", "invoke") if is_async else ("an async", "sync", "ainvoke")
    )
    effect = f"LangChain raised `{error}`."
    if index.get_error_at(step) != error:
        target = "tool" if step.hook == "wrap_tool_call" else "model"
        effect = f"An outer layer hid the `{error}`, and the {target} was never called."
    action = "Make the function {}" if index.get_hook(step).is_decorated else "Add the {} form"
    fix = _create_form_fix(
        f"{action.format(expected)}, or call the agent with `{method}`.", step, is_async
    )
    message = f"It has only {actual} form, and the run was {expected}. {effect}"
    return _check_name(index, step) or Violation(step, message, fix)


def _create_form_fix(text: str, step: Step, is_async: bool) -> Fix:
    example = "...\nreturn handler(request)" if step.hook in WRAP_HOOKS else "..."
    return Fix(text, example, definition=Definition(is_async=is_async))


def _create_await_fix(text: str, step: Step) -> Fix:
    if step.hook in WRAP_HOOKS and not step.calls:  # An async definition awaits `handler`.
        return _create_form_fix(text, step, True)
    return Fix(text, "result = await ...", _AWAIT_EDITS, Definition(is_async=True))
