"""In an async run, a hook waited on the event loop's thread."""

from mwkit.findings.trace_index import TraceIndex
from mwkit.findings.violation import OWN_BODY, Definition, Fix, Violation, Violations
from mwkit.trace import NODE_HOOKS, Step

_TEXT = "In an async hook, await an async client, or move the call to a thread."
_EXAMPLE = "result = await asyncio.to_thread(function, *arguments)"
_KNOWN_CALLS = {
    r"(?:time\.)?sleep\((.*)\)": r"await asyncio.sleep(\1)",
    r"([\w.]+)\.invoke\((.*)\)": r"(await \1.ainvoke(\2))",
    r"((?:requests|httpx|subprocess)\.\w+)\(([^()]*)\)": r"(await asyncio.to_thread(\1, \2))",
}
_ANY_CALL = r"(\w+ = )?(?!handler|request\.|asyncio\.)((?:\w+\.)+[a-z]\w*)\((.*)\)"
_IN_THREAD = f"def run_hook():\n    {OWN_BODY}\nreturn await asyncio.to_thread(run_hook)"


def find_violations(index: TraceIndex) -> Violations:
    for step in index.steps if index.trace.is_async else ():
        if step.blocked_seconds:
            is_async = index.get_hook(step).is_async
            note = "" if is_async else " LangChain runs a sync hook on the loop's thread."
            message = (
                "It made a blocking call, which stopped the event loop and every other task for "
                f"{step.blocked_seconds:.1f} s.{note}"
            )
            yield Violation(step, message, _choose_fix)


def _choose_fix(index: TraceIndex, step: Step) -> Fix:
    source = index.get_source(step)
    if any(map(source.find_all, _KNOWN_CALLS)):
        return Fix(_TEXT, _EXAMPLE, _KNOWN_CALLS, Definition(is_async=True))
    if step.hook in NODE_HOOKS and not source.find_all("await .*"):
        return Fix(_TEXT, _EXAMPLE, definition=Definition(_IN_THREAD, is_async=True))
    return Fix(_TEXT, _EXAMPLE, {_ANY_CALL: r"\1(await asyncio.to_thread(\2, \3))"})
