"""Fill in a JSON schema from text: the arguments of a tool, or a structured response."""

import re
from collections.abc import Callable
from typing import Any

from mwkit.models.offline import extraction
from mwkit.models.offline.extraction import NUMBER, compile_regex, extract_stems
from mwkit.models.offline.selection import Schema, select_tools

# Maps the pattern of a field's name to the function that extracts its values.
_EXTRACTORS: dict[re.Pattern[str], Callable[[str], list[str]]] = {
    compile_regex("city|cities|location|place"): extraction.extract_cities,
    compile_regex("^expr"): extraction.extract_expressions,
    compile_regex("^order"): extraction.ORDER_ID.findall,
    compile_regex("^to$|recipient|email(?:_address)?$"): extraction.EMAIL_ADDRESS.findall,
    compile_regex("path|^file(?:_?name)?$"): extraction.PATH.findall,
}
_ASSIGNMENT = compile_regex(r"""\b(\w+)=(?:"([^"]*)"|'([^']*)'|([^\s,]*[^\s,.?]))""")
_MESSAGE_BODY = compile_regex(r"\b(?:saying|that says|that) +(.+)")
_CONDITION = compile_regex(r"\b(?:sunny|cloudy|rainy|windy)\b")
_NUMERIC_TYPES = ("integer", "number")


class MissingArgumentError(Exception):
    """The sentence requests a tool but has no value for the parameter named in `args[0]`."""


def build_arguments(schema: Schema, sentence: str, facts: dict[str, str]) -> list[dict[str, Any]]:
    """Return the arguments of each call. Several values for a parameter give several calls."""
    assignments = {name: "".join(value) for name, *value in _ASSIGNMENT.findall(sentence)}
    numbers = NUMBER.findall(extraction.ORDER_ID.sub("", sentence))
    texts = extraction.QUOTED.findall(sentence) or _MESSAGE_BODY.findall(sentence)
    calls: list[dict[str, Any]] = [{}]
    for name, field in schema.get("properties", {}).items():
        is_required, json_type = name in schema.get("required", []), _get_json_type(field)
        if name in assignments:
            values = [assignments[name]]
        elif "enum" in field:
            values = _find_mentioned(field["enum"], sentence)[:1]
        elif json_type in _NUMERIC_TYPES:
            count = len(calls) if len(numbers) == len(calls) else 1  # One per call, or shared.
            values, numbers = (numbers[:count], numbers[count:]) if is_required else ([], numbers)
        elif (extracted := _extract_values(name, sentence, facts)) is not None:
            values = extracted
        else:
            is_text = is_required and json_type == "string"
            values = [texts.pop(0) if texts else sentence] if is_text else []
        if not values and is_required:
            raise MissingArgumentError(name.replace("_", " "))
        converted = [_convert_value(value, json_type) for value in values]
        column = [converted] if converted and json_type == "array" else converted
        if len(column) == len(calls):
            calls = [args | {name: value} for args, value in zip(calls, column, strict=True)]
        elif column:
            calls = [args | {name: value} for args in calls for value in column]
    return calls


def build_value(field: Schema, name: str, question: str, answer: str, facts: dict[str, str]) -> Any:
    """Return the part of a structured response for `field`, whose property name is `name`."""
    field, text = field.get("anyOf", [field])[0], f"{answer}\n{question}"
    values = _extract_values(name, question, facts) or []
    match _get_json_type(field):
        case _ if choices := _get_choices(field):
            return (_find_mentioned(choices, text) or choices)[0]
        case "object":
            fields = field.get("properties", {}).items()
            return {key: build_value(child, key, question, answer, facts) for key, child in fields}
        case "array":
            choices = _get_choices(field.get("items", {}))
            # In LLMToolSelectorMiddleware's schema, the choices are tool names.
            tools = select_tools(question, [{"name": str(choice)} for choice in choices])
            selected = _find_mentioned(choices, question) + [tool["name"] for tool in tools]
            return values or [choice for choice in choices if choice in selected]
        case "integer" | "number":
            numbers = map(NUMBER.findall, (" ".join(values), answer, question))
            return _convert_value(next(filter(None, numbers), ["0"])[-1], "number")
        case "boolean":
            return bool(_find_mentioned([name.removeprefix("is_")], text))
    if "condition" in name or "sky" in name:
        values = _CONDITION.findall(answer)
    return values[0] if values else answer


def _extract_values(name: str, text: str, facts: dict[str, str]) -> list[str] | None:
    """Return the values of the field `name` in `text` or `facts`, or None if no rule applies."""
    for pattern, extract in _EXTRACTORS.items():
        if pattern.search(name):
            return extract(text) or [value for fact, value in facts.items() if pattern.search(fact)]
    return [facts[name]] if name in facts else None


def _find_mentioned(choices: list[Any], text: str) -> list[Any]:
    return [choice for choice in choices if extract_stems(str(choice)) <= extract_stems(text)]


def _get_choices(field: Schema) -> list[Any]:
    choices: list[Any] = []
    for variant in field.get("anyOf", [field]):
        choices += [variant["const"]] if "const" in variant else variant.get("enum", [])
    return choices


def _get_json_type(field: Schema) -> str:
    """Return the JSON type of `field`, or of its first variant if it is a union."""
    return str(field.get("anyOf", [field])[0].get("type", "string"))


def _convert_value(value: Any, json_type: str) -> Any:
    if json_type in _NUMERIC_TYPES and NUMBER.fullmatch(str(value)):
        return float(value) if "." in str(value) else int(value)
    return str(value).lower() in ("true", "yes") if json_type == "boolean" else value
