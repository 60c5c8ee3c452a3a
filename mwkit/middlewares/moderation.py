"""Content moderation.

`after_model` is too late for this: by then the reply has been streamed to the user. So the model
is called with the `nostream` tag, and the reply is emitted as one message after the check.
"""

import re
from collections.abc import Awaitable, Callable

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
from langchain.messages import AIMessage
from langchain_core.runnables import RunnableLambda
from langgraph.constants import TAG_NOSTREAM

type Handler = Callable[[ModelRequest], ModelResponse]
type AsyncHandler = Callable[[ModelRequest], Awaitable[ModelResponse]]


class Moderation(AgentMiddleware):
    """Withholds a reply that has a blocked word in it."""

    def __init__(
        self, *, blocked: str = "idiot, stupid, damn", reply: str = "Sorry, I can't say that."
    ) -> None:
        self.blocked = blocked
        self._blocked_words = [word.strip() for word in blocked.split(",") if word.strip()]
        self.reply = reply

    def wrap_model_call(self, request: ModelRequest, handler: Handler) -> ModelResponse:
        response = RunnableLambda(handler).invoke(request, {"tags": [TAG_NOSTREAM]})
        return self._check_response(request, response)

    async def awrap_model_call(self, request: ModelRequest, handler: AsyncHandler) -> ModelResponse:
        async def call_handler(request: ModelRequest) -> ModelResponse:
            return await handler(request)  # RunnableLambda awaits only an `async def`.

        response = await RunnableLambda(call_handler).ainvoke(request, {"tags": [TAG_NOSTREAM]})
        return self._check_response(request, response)

    def _check_response(self, request: ModelRequest, response: ModelResponse) -> ModelResponse:
        # `content_blocks` has one format for every provider's reasoning and tool calls.
        blocks = [block for message in response.result for block in message.content_blocks]
        outputs = [block.get(field, "") for block in blocks for field in ("reasoning", "args")]
        outputs += [message.text for message in response.result]
        outputs += [call["args"] for m in response.result for call in getattr(m, "tool_calls", [])]
        if not self._is_blocked(outputs):
            return response
        if request.response_format:  # The caller expects a structured response, not text.
            raise ValueError("Moderation withheld a structured answer.")
        usage = getattr(response.result[0], "usage_metadata", None)
        return ModelResponse([AIMessage(self.reply, usage_metadata=usage)])

    def _is_blocked(self, value: object) -> bool:
        if isinstance(value, dict | list):
            return any(map(self._is_blocked, value.values() if isinstance(value, dict) else value))
        return any(
            re.search(rf"(?<![a-z]){re.escape(word)}(?![a-z])", str(value), re.IGNORECASE)
            for word in self._blocked_words
        )
