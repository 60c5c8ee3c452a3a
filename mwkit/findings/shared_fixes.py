"""The node patterns and the fixes that several rules share."""

import functools
import re

from mwkit.findings.trace_index import TraceIndex
from mwkit.findings.violation import Fix
from mwkit.trace import Json, Message, Step

_MAX_TEXT_LENGTH = 200
_REDUCERS = {**dict.fromkeys(("int", "float", "list"), "operator.add"), "dict": "operator.or_"}

RETURN_VALUE = r"return (?!None$|handler\(request\)$)(.*)"
MESSAGES_ENTRY = r"('messages': |messages=)(.*)"
BROAD_EXCEPT = r"except(:| .*\b(Base)?Exception\b.*)"
PROMPT_PATTERNS = (r"system_(prompt|message)=.*", RETURN_VALUE)
APPEND_EXAMPLE = (
    "blocks = request.system_message.content_blocks if request.system_message else []\n"
    'message = SystemMessage([*blocks, {"type": "text", "text": text}])\n'
    "return handler(request.override(system_message=message))"
)
OPTIONAL_PROMPT_EDITS = {
    r"request\.system_(prompt|message(\.content|\.text)?)": "(request.system_prompt or '')"
}


@functools.lru_cache(maxsize=256)
def get_key_pattern(key: str) -> str:
    """Return a node pattern for `key` as a dict entry, a keyword argument or an assigned item."""
    return rf"(.*\[)?'{re.escape(key)}'(: |\] \S?= ).*|{re.escape(key)}=.*"


def create_history_fix(text: str) -> Fix:
    """Return a fix that makes the messages of an update replace the history."""
    edits = {MESSAGES_ENTRY: r"\1[RemoveMessage(REMOVE_ALL_MESSAGES), *(\2)]"}
    return Fix(text, 'return {"messages": [RemoveMessage(REMOVE_ALL_MESSAGES), *messages]}', edits)


def _create_append_edits(addition: str) -> dict[str, str]:
    """Return edits that append a block to the prompt. In `addition`, `{}` is the hook's prompt."""
    blocks = "blocks = [*request.system_message.content_blocks, {'type': 'text', 'text': addition}]"
    forms = [
        (r"system_message=SystemMessage\((?:content=)?(f?['\"].*)\)", r"(\1)", "system_message="),
        (r"system_message=(.*)", r"(\1).text", "system_message="),
        (r"system_prompt=(.*)", r"(\1)", "system_message="),
        (r"return (SystemMessage\(.*)", r"\1.text", "return "),  # Under `@dynamic_prompt`.
        (r"return (?!handler\()(.*)", r"(\1)", "return "),
    ]
    return {
        pattern: f"addition = {addition.format(prompt)}\n{blocks}\n{target}SystemMessage(blocks)"
        for pattern, prompt, target in forms
    }


APPEND_PROMPT_EDITS = _create_append_edits(r"'\\n\\n' + {}")
APPEND_NEW_TEXT_EDITS = _create_append_edits("{}.replace(request.system_prompt, '', 1)")


def format_message(index: TraceIndex, message: Message | None) -> str:
    """Return a constructor call for a short recorded text `message`, or else a placeholder."""
    names = {"ai": "AIMessage", "human": "HumanMessage", "system": "SystemMessage"}
    if message and message.role in names and len(message.text) <= _MAX_TEXT_LENGTH:
        return f"{names[message.role]}({index.redact(message.text)!r})"
    return "message"


def format_order(index: TraceIndex, *steps: Step) -> str:
    """Return a `middleware` argument that lists the middlewares of `steps` in that order."""
    items = []
    for hook in map(index.get_hook, steps):
        name = "".join(hook.class_names[:1])
        item = name if hook.is_decorated else f"{name}(...)"
        items.append(item if name.isidentifier() else "...")
    return f"middleware=[{', '.join(items)}]"


def infer_annotation(value: Json) -> str:
    is_builtin = value is not None and not (isinstance(value, dict) and "__class__" in value)
    return type(value).__name__ if is_builtin else "object"


def format_reduced_key(key: str, value: Json, reducer: str = "") -> str:
    """Return the declaration of `key` with `reducer`, or else with one that suits `value`."""
    annotation = infer_annotation(value)
    if not reducer.replace(".", "_").isidentifier():
        reducer = _REDUCERS.get(annotation, "lambda old, new: new")
    name = key if key.isidentifier() else repr(key)
    return f"# In the state schema:\n{name}: Annotated[{annotation}, {reducer}]"
