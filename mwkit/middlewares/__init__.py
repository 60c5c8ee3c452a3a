"""Demo middlewares. Each file imports only LangChain, so it can be copied into an app."""

from typing import Any

from langchain.agents.middleware import AgentMiddleware

from mwkit.middlewares.add_context import AddContext as AddContext
from mwkit.middlewares.arg_rewrite import ArgRewrite as ArgRewrite
from mwkit.middlewares.fallback import Fallback as Fallback
from mwkit.middlewares.formatting import Formatting as Formatting
from mwkit.middlewares.input_cleanup import InputCleanup as InputCleanup
from mwkit.middlewares.log import Logging as Logging
from mwkit.middlewares.model_cache import ModelCache as ModelCache
from mwkit.middlewares.model_retry import ModelRetry as ModelRetry
from mwkit.middlewares.moderation import Moderation as Moderation
from mwkit.middlewares.permission import Permission as Permission
from mwkit.middlewares.request_rewrite import RequestRewrite as RequestRewrite
from mwkit.middlewares.round_limit import RoundLimit as RoundLimit
from mwkit.middlewares.stats import Statistics as Statistics
from mwkit.middlewares.tool_cache import ToolCache as ToolCache
from mwkit.middlewares.tool_retry import ToolRetry as ToolRetry
from mwkit.middlewares.trim_history import TrimHistory as TrimHistory

# This order is valid for a single `middleware` list.
DEMOS: list[type[AgentMiddleware[Any, Any]]] = [
    Logging,
    Statistics,
    Permission,
    InputCleanup,
    TrimHistory,
    RoundLimit,
    AddContext,
    RequestRewrite,
    Moderation,
    Fallback,
    ModelCache,
    ModelRetry,
    ArgRewrite,
    ToolCache,
    ToolRetry,
    Formatting,
]
