"""A middleware stored one thread's text on its instance, and sent it in another thread."""

import re
from functools import partial
from itertools import islice

from mwkit.findings.analyses.changes import find_request_changes
from mwkit.findings.analyses.hook_results import find_merges
from mwkit.findings.fix_renderer import render_definition
from mwkit.findings.trace_index import TraceIndex, create_placeholder_step
from mwkit.findings.violation import OWN_BODY, Definition, Fix, Violation, Violations
from mwkit.trace import Step

_TEXT = "Keep one value for each thread, as here, or keep it in the state, which is also saved."


def find_violations(index: TraceIndex) -> Violations:
    for name, attribute in index.trace.carried_state.items():
        steps = [change.step for change in find_request_changes(index)]
        steps += [step for step, _ in find_merges(index)]
        for step in islice((step for step in steps if step.name == name), 1):
            message = (
                t"It stored text from another thread's conversation in {attribute}, and that "
                t"text reached the model in this one. One instance serves all threads."
            )
            variable = rf"(self\.)?{re.escape(attribute)}"
            fix = partial(_create_fix, attribute)
            yield Violation(step, message, fix, (f"{variable} = .*", variable))


def _create_fix(attribute: str, index: TraceIndex, step: Step) -> Fix:
    """Return each hook that uses `attribute`, with a separate copy of it for each thread."""
    hook = index.get_hook(step)
    variable = attribute if hook.is_decorated else f"self.{attribute}"
    setup = (
        "thread_id = get_config()['configurable'].get('thread_id')\n"
        f"by_thread.setdefault(thread_id, copy.deepcopy({variable}))\n"
    )
    edits = {re.escape(variable): "by_thread[thread_id]"}
    fix = Fix(_TEXT, f"{setup}...", edits, Definition(setup + OWN_BODY))
    sources = [index.get_source(create_placeholder_step(hook.spec, h)) for h in hook.spec.hooks]
    users = [source for source in sources if source.find_all(re.escape(variable))]
    definitions = [render_definition(source, fix) for source in users or [index.get_source(step)]]
    return Fix(_TEXT, "\n\n".join(["by_thread = {}  # At the module's top level.", *definitions]))
