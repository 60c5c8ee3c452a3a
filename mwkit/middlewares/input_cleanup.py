"""Input normalization."""

import re
from typing import Any

from langchain.agents.middleware import AgentMiddleware, AgentState, Runtime

EMAIL_PATTERN = re.compile(r"(?<![\w.+-])[\w.+-]+@[\w-]+(?:\.[\w-]+)+", re.ASCII)
CARD_PATTERN = re.compile(r"(?<!\d)\d{4}(?:[ -]?\d){9,15}(?!\d)")
ZERO_WIDTH_PATTERN = re.compile("[\u200b\ufeff]")


class InputCleanup(AgentMiddleware):
    """Trims the user's messages, and masks email addresses and card numbers in them."""

    def __init__(self, *, mask: bool = True) -> None:
        self.mask = mask

    def before_agent(self, state: AgentState, runtime: Runtime) -> dict[str, Any] | None:
        cleaned = [
            # A copy with the same id replaces the message, without mutating the caller's.
            message.model_copy(update={"content": content})
            for message in state["messages"]
            if message.type == "human"
            and (content := self._clean_content(message.content)) != message.content
        ]
        return {"messages": cleaned} if cleaned else None

    def _clean_content(self, content: Any) -> Any:
        match content:
            case str():
                text = ZERO_WIDTH_PATTERN.sub("", content).strip()
                if self.mask:
                    text = CARD_PATTERN.sub("[CARD]", EMAIL_PATTERN.sub("[EMAIL]", text))
                return text
            case list():
                return [self._clean_content(block) for block in content]
            case {"type": "text" | "input_text" | "text-plain", "text": text}:
                return {**content, "text": self._clean_content(text)}
        return content
