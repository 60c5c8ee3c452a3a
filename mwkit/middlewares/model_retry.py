"""Model retry."""

import asyncio
import time
from collections.abc import Awaitable, Callable

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
from langchain_core.exceptions import ModelError
from langgraph.errors import GraphBubbleUp

type Handler = Callable[[ModelRequest], ModelResponse]
type AsyncHandler = Callable[[ModelRequest], Awaitable[ModelResponse]]

PROGRAMMING_ERRORS = (AttributeError, LookupError, NameError, TypeError, ValueError)


class ModelRetry(AgentMiddleware):
    """Calls the model again when it fails, waiting twice as long each time."""

    def __init__(self, *, attempts: int = 3, delay: float = 0.01) -> None:
        if attempts < 1 or delay < 0:
            raise ValueError(f"attempts must be >= 1 and delay >= 0, not {attempts} and {delay}")
        self.attempts = attempts
        self.delay = delay

    def wrap_model_call(self, request: ModelRequest, handler: Handler) -> ModelResponse:
        for retry in range(self.attempts - 1):
            try:
                return handler(request)
            except Exception as error:
                if not is_retryable(error):
                    raise
            time.sleep(self.delay * min(2**retry, 16))
        return handler(request)

    async def awrap_model_call(self, request: ModelRequest, handler: AsyncHandler) -> ModelResponse:
        for retry in range(self.attempts - 1):
            try:
                return await handler(request)
            except Exception as error:
                if not is_retryable(error):
                    raise
            await asyncio.sleep(self.delay * min(2**retry, 16))
        return await handler(request)


def is_retryable(error: Exception) -> bool:
    """Return whether repeating the request that raised `error` can succeed."""
    status = getattr(error, "status_code", None) or 0
    if isinstance(error, ModelError):  # LangChain's provider-independent classification.
        return error.is_retryable
    # An interrupt is raised as GraphBubbleUp. NotImplementedError means a missing hook.
    if isinstance(error, (GraphBubbleUp, NotImplementedError, *PROGRAMMING_ERRORS)):
        return False
    # An error in the middle of a stream has no error status: Anthropic's is 200, Ollama's is -1.
    return status in (408, 409, 429) or not 400 <= status < 500
