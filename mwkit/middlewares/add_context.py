"""Context injection. The text is `profile` in the run's context, or the `profile` option."""

from collections.abc import Awaitable, Callable
from typing import Any

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
from langchain.messages import SystemMessage

type Handler = Callable[[ModelRequest], ModelResponse]
type AsyncHandler = Callable[[ModelRequest], Awaitable[ModelResponse]]


class AddContext(AgentMiddleware):
    """Tells the model who the user is, without adding to the saved conversation."""

    def __init__(self, *, profile: str = "The user lives in Hangzhou.") -> None:
        self.profile = profile

    def wrap_model_call(self, request: ModelRequest, handler: Handler) -> ModelResponse:
        return handler(self._add_profile(request))

    async def awrap_model_call(self, request: ModelRequest, handler: AsyncHandler) -> ModelResponse:
        return await handler(self._add_profile(request))

    def _add_profile(self, request: ModelRequest) -> ModelRequest:
        context: Any = request.runtime.context
        if isinstance(context, dict):
            profile = context.get("profile", self.profile)
        else:
            profile = getattr(context, "profile", self.profile)
        if not profile:
            return request
        message = (request.system_message or SystemMessage("")).model_copy()
        if isinstance(message.content, list):  # Keep the blocks: they can hold `cache_control`.
            message.content = [*message.content, {"type": "text", "text": f"\n\n{profile}"}]
        else:
            message.content = f"{message.content}\n\n{profile}".lstrip()
        return request.override(system_message=message)
