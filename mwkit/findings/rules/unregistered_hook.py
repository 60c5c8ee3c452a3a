"""A middleware has a hook that LangChain does not register, or cannot call."""

from mwkit.findings.text import suggest_name
from mwkit.findings.trace_index import TraceIndex, create_placeholder_step
from mwkit.findings.violation import Definition, Fix, Violation, Violations
from mwkit.trace import HOOKS, WRAP_HOOKS, Step


def find_violations(index: TraceIndex) -> Violations:
    for step in index.top_steps[-1:]:
        # The call itself failed: no line of the hook is in the traceback.
        is_own = step.hook in HOOKS and step.line is None and not step.calls
        error = step.raised if is_own else None
        if error and error.type == "TypeError" and "argument" in error.message:
            message = "Its parameters are not those that LangChain passes, so it never runs."
            definition = Definition(resets_parameters=True)
            fix = Fix("Use these parameter names.", _get_empty_body(step.hook), {}, definition)
            yield Violation(step, message, fix)
    for spec in index.trace.stack:
        for name in spec.unregistered_hooks:
            yield _diagnose_method(create_placeholder_step(spec, name), name)


def _diagnose_method(step: Step, name: str) -> Violation:
    method = suggest_name(name, *HOOKS, *(f"a{hook}" for hook in HOOKS), cutoff=0.9)
    hook = next((hook for hook in HOOKS if method in (hook, f"a{hook}")), None)
    hook = hook or ("wrap_tool_call" if "tool" in name.lower() else "wrap_model_call")
    is_async = method == f"a{hook}"
    cause = t"LangChain has no hook named {name}"
    text, body = f"Define `{hook}` in the class, and move the code there.", _get_empty_body(hook)
    if method == name:
        cause = t"LangChain looks for hooks on the class, and this one is set on the instance"
        text = f"Define `{method}` in the class. Move the code there, or call it from there."
        arguments = "request, handler" if hook in WRAP_HOOKS else "state, runtime"
        body = f"return {'await ' * is_async}vars(self)[{name!r}]({arguments})"
    elif method:
        text, body = f"Rename the method to `{method}`, and keep its body.", "..."
    fix = Fix(text, body, definition=Definition("", hook, is_async))
    return Violation(step, t"{cause!s}, so it never runs.", fix)


def _get_empty_body(hook: str) -> str:
    return "...\nreturn handler(request)" if hook in WRAP_HOOKS else "..."
