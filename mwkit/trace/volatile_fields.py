"""Remove what differs between two runs of an unchanged agent, for comparing and for matching."""

import re

import msgspec

from mwkit.trace.store import Json, Message

VOLATILE_STATE_KEYS = ("_summarization_session_id",)
METADATA_KEYS = ("response_metadata", "usage_metadata")
"""The fields of a message in which a provider reports on a reply."""

_BLOCK_ID_KEYS = ("id", "call_id", "tool_call_id", "tool_use_id", "index")
_USER_DATA_KEYS = ("args", "input", "artifact", "content")
_ID_OR_TIME_KEY = re.compile(
    r"(call_|tool_call_|tool_use_|request_|response_)?id|created|headers|ts|\w+_(at|duration|time)"
)
_DEEPAGENTS_TEXT = re.compile(
    r"conversation_history/(?:session_[0-9a-f]{32}|[0-9a-f-]{36})\.md"  # Offloaded messages.
    r"|## Summarized at [\d:.+T-]+"
    r'|"created_at":"[^"]*","encoding":"[\w-]+","modified_at":"[^"]*"'  # A file in the state.
    r'|"cutoff_message_id":"[^"]*"'
)


def remove_ids(data: Message | Json) -> Json:
    """Return `data` as JSON without the ids, times and metadata of its messages and tool calls."""
    match data:
        case Message():
            calls = [{"name": call.name, "args": call.args} for call in data.tool_calls]
            fields = {"role": data.role, "content": data.content, "tool_calls": calls}
            return _strip_message(fields | data.extra)
        case {"content": _, "response_metadata": _}:
            return _strip_message(data)
        case {"id": _, "name": _, "args": _}:
            return _omit_keys(data, ("id",))
        case dict():
            return {key: remove_ids(item) for key, item in data.items()}
        case list():
            return list(map(remove_ids, data))
    return data


def strip_metadata(data: Json) -> Json:
    """Return a provider's `data` without ids and times. User data keeps keys such as "id"."""
    if isinstance(data, list):
        return list(map(strip_metadata, data))
    if not isinstance(data, dict):
        return data
    return {
        key: item if key in _USER_DATA_KEYS else strip_metadata(item)
        for key, item in data.items()
        if not (key in METADATA_KEYS or _ID_OR_TIME_KEY.fullmatch(key))
    }


def encode_stable(data: Json) -> str:
    """Return `data` as JSON with sorted keys, without the text that deepagents generates anew."""
    text = msgspec.json.encode(data, order="sorted").decode()
    return _DEEPAGENTS_TEXT.sub(lambda match: '"*":null' if match[0][0] == '"' else "*", text)


def _strip_message(fields: dict[str, Json]) -> Json:
    stripped = strip_metadata(fields)
    if isinstance(fields["content"], list):
        stripped["content"] = [_omit_keys(block, _BLOCK_ID_KEYS) for block in fields["content"]]
    return stripped


def _omit_keys(data: Json, keys: tuple[str, ...]) -> Json:
    return {k: v for k, v in data.items() if k not in keys} if isinstance(data, dict) else data
