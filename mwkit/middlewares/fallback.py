"""Fallback. List it before a retry, so that the retries are exhausted first."""

import logging
from collections.abc import Awaitable, Callable

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
from langchain.chat_models import BaseChatModel
from langchain.messages import AIMessage
from langgraph.errors import GraphBubbleUp

type Handler = Callable[[ModelRequest], ModelResponse]
type AsyncHandler = Callable[[ModelRequest], Awaitable[ModelResponse]]

logger = logging.getLogger(__name__)


class Fallback(AgentMiddleware):
    """When the model fails, asks a backup model or, with none, gives a fixed reply."""

    def __init__(
        self,
        *,
        model: BaseChatModel | None = None,
        reply: str = "Sorry, I cannot answer right now. Please try again later.",
    ) -> None:
        self.model = model
        self.reply = reply

    def wrap_model_call(self, request: ModelRequest, handler: Handler) -> ModelResponse:
        try:
            return handler(request)
        except Exception as error:
            if not self._can_recover(request, error):
                raise
            logger.info("The model failed; falling back", exc_info=True)
        if self.model is None:
            return ModelResponse([AIMessage(self.reply)])
        return handler(request.override(model=self.model))

    async def awrap_model_call(self, request: ModelRequest, handler: AsyncHandler) -> ModelResponse:
        try:
            return await handler(request)
        except Exception as error:
            if not self._can_recover(request, error):
                raise
            logger.info("The model failed; falling back", exc_info=True)
        if self.model is None:
            return ModelResponse([AIMessage(self.reply)])
        return await handler(request.override(model=self.model))

    def _can_recover(self, request: ModelRequest, error: Exception) -> bool:
        # An interrupt is raised as GraphBubbleUp. NotImplementedError means a missing hook.
        if isinstance(error, GraphBubbleUp | NotImplementedError):
            return False
        # A fixed text is no substitute for a structured response.
        return self.model is not None or not request.response_format
