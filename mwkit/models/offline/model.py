"""Compute the offline model's reply: tool calls, a report of their results, or a text answer."""

from itertools import takewhile

from langchain_core.messages import AIMessage, ToolCall, ToolMessage

from mwkit.models.base import KeylessModel, Request
from mwkit.models.offline.arguments import MissingArgumentError, build_arguments, build_value
from mwkit.models.offline.conversation import build_summary, resolve_question
from mwkit.models.offline.extraction import ORDER_ID, compile_regex, extract_facts
from mwkit.models.offline.formatter import ReplyFormatter, is_error_result
from mwkit.models.offline.negation import remove_negated_clauses
from mwkit.models.offline.selection import Schema, detect_topics, select_tools
from mwkit.models.scripted import call

_ECHO = compile_regex(
    r"(?s)^(?:please )?(?:repeat(?: after me)?|say|echo)\b[:,]? +(.+)|^请?重复[:：]?(.+)"
)
_ROUND_SEPARATOR = compile_regex(r"[,;.，]? ?(?:\b(?:and )?then\b|然后),? *")
_DELEGATION = compile_regex(r"^(?:delegate|ask)(?: to)?(?: the)? ([\w-]+)(?: to| about|:|,) +(.+)")


class OfflineModel(KeylessModel):
    """A deterministic chat model that derives each reply from the request by rule."""

    def _create_reply(self, request: Request) -> AIMessage:
        turn = _Turn(request)
        tools = [tool["function"] for tool in request.tools if "function" in tool]
        forced_tool = _get_forced_tool(request, tools)
        free_tools = [tool for tool in tools if tool is not forced_tool]
        output = turn.compute_output([] if request.tool_choice == "none" else free_tools)
        if isinstance(output, str) and forced_tool:
            output = turn.call_forced_tool(forced_tool, output)
        if isinstance(output, str):
            return AIMessage(turn.formatter.apply_styles(output))
        return AIMessage("", tool_calls=output)


def _get_forced_tool(request: Request, tools: list[Schema]) -> Schema | None:
    """Return the tool that `tool_choice` requires. LangChain lists a response schema last."""
    choice = request.tool_choice
    if choice in ("any", "required", True):
        return tools[-1] if tools else None
    name = choice.get("function", choice).get("name") if isinstance(choice, dict) else choice
    return next((tool for tool in tools if tool["name"] == name), None)


class _Turn:
    """The last user message and the tool rounds that follow it."""

    def __init__(self, request: Request) -> None:
        messages = request.messages
        user_messages = [message for message in messages if message.type == "human"]
        self.facts = extract_facts([request.system_prompt, *(m.text for m in user_messages)])
        self.question = resolve_question(messages)
        self.summary = build_summary(self.question, user_messages[:-1])
        self.formatter = ReplyFormatter(request.system_prompt, self.question, self.facts)
        recent = list(takewhile(lambda message: message.type != "human", reversed(messages)))[::-1]
        self.rounds = [m.tool_calls for m in recent if isinstance(m, AIMessage) and m.tool_calls]
        names = {tool_call["id"]: tool_call["name"] for calls in self.rounds for tool_call in calls}
        results = [message for message in recent if isinstance(message, ToolMessage)]
        self.results = [(names.get(result.tool_call_id, "the tool"), result) for result in results]

    def compute_output(self, tools: list[Schema]) -> str | list[ToolCall]:
        """Return the next tool calls, or the reply text if none remain."""
        if not self.results and (echo := _ECHO.search(self.question)):
            return echo[1] or echo[2]
        if not self.results and self.summary:
            return self.summary
        sentences = [self.formatter.format_result(name, result) for name, result in self.results]
        if not any(is_error_result(result) for _, result in self.results):
            try:
                if calls := self._plan_next_round(tools):
                    return calls
            except MissingArgumentError as error:
                sentences.append(self.formatter.format_phrase("missing_argument", fact=str(error)))
        return " ".join(sentences) or self.formatter.format_answer([t["name"] for t in tools])

    def call_forced_tool(self, tool: Schema, answer: str) -> str | list[ToolCall]:
        """Return a call to `tool`, at most once: a repeated call would fail identically."""
        name, schema = tool["name"], tool.get("parameters", {}) | {"type": "object"}
        if (result := dict(self.results).get(name)) is None:
            return [call(name, **build_value(schema, "", self.question, answer, self.facts))]
        if is_error_result(result):
            raise ValueError(
                f"The offline model cannot fill in {name}; use a ScriptedModel. {result.text}"
            )
        return answer

    def _plan_next_round(self, tools: list[Schema]) -> list[ToolCall]:
        """Return the first round not yet run. Each part of "A, then B" is one round."""
        plan: list[list[ToolCall]] = []
        facts = dict(self.facts)
        for part in _ROUND_SEPARATOR.split(self.question):
            calls = _plan_calls(part, tools, facts)
            if order_id := ORDER_ID.search(part):
                facts["order_id"] = order_id[0]
            is_city = part[:1].isupper() or part.startswith("in ")
            if not calls and plan and is_city and "weather" in detect_topics(self.question):
                calls = _plan_calls(f"weather in {part}", tools, facts)
            plan += [calls] if calls else []
        index = len(self.rounds)
        if self.rounds:  # Trimming may have removed earlier rounds, so locate the last one.
            last = [call(tool_call["name"], **tool_call["args"]) for tool_call in self.rounds[-1]]
            index = plan.index(last, index - 1) + 1 if last in plan[index - 1 :] else index
        return plan[index] if index < len(plan) else []


def _plan_calls(sentence: str, tools: list[Schema], facts: dict[str, str]) -> list[ToolCall]:
    """Return the parallel tool calls that `sentence` requests."""
    sentence = remove_negated_clauses(sentence)
    if delegation := _DELEGATION.search(sentence):  # "Ask NAME to ..."
        agent, task = delegation.groups()
        for tool in tools:
            name, required = tool["name"], tool.get("parameters", {}).get("required", [])
            if "subagent_type" in required and f"- {agent}:" in tool.get("description", ""):
                return [call(name, description=task, subagent_type=agent)]  # A deep agent's tool.
            if len(required) == 1 and agent.lower() in (name, *name.split("_")):
                return [call(name, **{required[0]: task})]
    return [
        call(tool["name"], **args)
        for tool in select_tools(sentence, tools)
        for args in build_arguments(tool.get("parameters", {}), sentence, facts)
    ]
