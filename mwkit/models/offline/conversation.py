"""Interpret the user's messages in the context of the earlier ones."""

from collections.abc import Sequence

from langchain_core.messages import BaseMessage, HumanMessage

from mwkit.models.offline.extraction import compile_regex, extract_facts
from mwkit.models.offline.selection import detect_topics

_FOLLOW_UP = compile_regex(r"^(?:and|what about|how about)(?: in| for)? ([^?]+)\??$|^那?(.+)呢？?$")
_CLARIFYING_QUESTION = compile_regex(r"\bWhich [\w ]+ do you mean\?")
_SHORT_ANSWER = compile_regex(
    r"(?!(?:hello|hi|hey|thanks?|no|never|say|my|I)\b)[^\s?]+(?: [^\s?]+){0,2}"
)
_SUMMARY_REQUEST = compile_regex(r"(?s)<messages>.*</messages>|\bsummari[sz]e\b|\bsum up\b|总结")
_TRANSCRIPT_USER_TEXT = compile_regex(
    r'(?s:<message type="human">(.*?)</message>)|(?m:^(?:human|user): (.+))'
)
_LAST_QUESTION_PREFIX = "The user last said: "


def resolve_question(messages: Sequence[BaseMessage]) -> str:
    """Return the last user message, completed if it is a short answer or a follow-up."""
    question, expects_answer = "", False
    for message in messages:
        text = message.text.replace("’", "'").strip()
        if message.type == "human":
            if "<messages>" not in text:
                text = text.rpartition(_LAST_QUESTION_PREFIX)[2]
            follow_up = _FOLLOW_UP.search(text)
            if expects_answer and _SHORT_ANSWER.fullmatch(text):
                text = f"{question.rstrip('?.')} for {text}"
            elif follow_up and not detect_topics(text) and "weather" in detect_topics(question):
                text = f"Weather in {follow_up[1]}?" if follow_up[1] else f"{follow_up[2]}的天气"
            question = text
        expects_answer = message.type == "ai" and bool(_CLARIFYING_QUESTION.search(text))
    return question


def build_summary(question: str, history: Sequence[BaseMessage]) -> str | None:
    """Summarize the transcript in `question`, or else `history`, if `question` asks to."""
    if not _SUMMARY_REQUEST.search(question):
        return None
    quoted = [HumanMessage("".join(groups)) for groups in _TRANSCRIPT_USER_TEXT.findall(question)]
    messages = quoted or history
    facts = extract_facts(message.text for message in messages if message.type == "human")
    last_question = resolve_question(messages)
    if not last_question and "<messages>" not in question:
        return None
    lines = [f"The user's {fact} is {value}." for fact, value in facts.items()]
    return "\n".join([*lines, _LAST_QUESTION_PREFIX + (last_question or "nothing")])
