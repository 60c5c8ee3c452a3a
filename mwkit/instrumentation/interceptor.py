"""Intercept model and tool calls beneath the middleware and the callbacks.

Providers implement the methods that do the real work (`_generate`, `_stream`, `_run`) on their own
classes. So the base class's entry points are patched, and while a policy is active they run on a
shallow copy of the model or tool in which those methods consult the policies first.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from inspect import isfunction
from itertools import product
from typing import Any

from langchain_core.language_models import BaseChatModel, BaseLanguageModel
from langchain_core.tools import BaseTool
from wrapt import register_post_import_hook

from mwkit.instrumentation import call_dispatch, compat
from mwkit.instrumentation.monkeypatch import (
    Function,
    patch_method,
    replace_attribute,
    replaced_attributes,
)
from mwkit.instrumentation.policies import (
    CallKind,
    InterceptedCall,
    Policy,
    Response,
    current_policies,
    get_policies,
    global_policies,
)
from mwkit.instrumentation.thread_inheritance import patch_threads

__all__ = ["CallKind", "InterceptedCall", "Policy", "Response", "intercept", "intercept_globally"]

_ENTRY_POINTS = {
    CallKind.CHAT_MODEL: ("stream", "astream", "stream_events", "astream_events"),
    CallKind.LLM: ("generate", "agenerate", "stream", "astream"),
    CallKind.DECISION_MODEL: ("invoke", "ainvoke"),
    CallKind.TOOL: ("run", "arun"),
}
_TOKEN_COUNT_METHODS = ("get_num_tokens", "get_num_tokens_from_messages")


@contextmanager
def intercept(policy: Policy) -> Iterator[None]:
    """Apply `policy` to the calls of this block, before the policies of enclosing blocks.

    A thread or task that the block started keeps the policy after the block has exited.
    """
    install()
    current_policies.set((policy, *current_policies.get()))
    try:
        yield
    finally:
        # Blocks in generators can exit out of order, so the value on entry may be stale.
        remaining = list(current_policies.get())
        if policy in remaining:
            remaining.remove(policy)
        current_policies.set(tuple(remaining))


@contextmanager
def intercept_globally(policy: Policy) -> Iterator[None]:
    """Apply `policy` to the calls of every thread and task, while the block runs."""
    install()
    global_policies.append(policy)
    try:
        yield
    finally:
        global_policies.remove(policy)


def install() -> None:
    """Patch LangChain's base classes, unless they are already patched."""
    if (BaseTool, "run") in replaced_attributes:
        return
    patch_threads()
    sync_name, async_name = compat.CACHED_GENERATION_METHODS
    patch_method(BaseChatModel, sync_name, call_dispatch.generate_reply)
    patch_method(BaseChatModel, async_name, call_dispatch.agenerate_reply)
    patch_method(BaseChatModel, "agenerate", _propagate_base_exception)
    _patch_entry_points(BaseChatModel, CallKind.CHAT_MODEL)
    _patch_entry_points(BaseTool, CallKind.TOOL)
    # These two modules are slow to import and rarely used.
    register_post_import_hook(
        lambda module: _patch_entry_points(module.BaseLLM, CallKind.LLM),
        "langchain_core.language_models.llms",
    )
    register_post_import_hook(
        lambda module: _patch_entry_points(module.BaseDecisionModel, CallKind.DECISION_MODEL),
        "langchain_core.decisions.base",
    )
    # Token counting has no shared entry point, so each class that overrides it is patched.
    _patch_token_counting(BaseLanguageModel)
    replace_attribute(BaseLanguageModel, "__init_subclass__", classmethod(_init_model_subclass))


def _patch_entry_points(owner: type, kind: CallKind) -> None:
    for name in _ENTRY_POINTS[kind]:
        patch_method(owner, name, partial(call_dispatch.call_on_substitute, kind))


async def _propagate_base_exception(agenerate: Function, /, *args: Any, **kwargs: Any) -> Any:
    """`agenerate` mistakes a raised `BaseException` for a result, and fails on its attributes."""
    try:
        return await agenerate(*args, **kwargs)
    except AttributeError as error:
        if get_policies() and isinstance(error.obj, BaseException):
            raise error.obj from None
        raise


def _init_model_subclass(model_class: Any, /, **kwargs: Any) -> None:
    super(BaseLanguageModel, model_class).__init_subclass__(**kwargs)
    _patch_token_counting(model_class)


def _patch_token_counting(model_class: Any) -> None:
    for subclass in model_class.__subclasses__():
        _patch_token_counting(subclass)
    for owner, name in product(model_class.__mro__, _TOKEN_COUNT_METHODS):
        # The base class counts locally. An override, or a mixin, may call the provider's API.
        if owner is not BaseLanguageModel and isfunction(vars(owner).get(name)):
            patch_method(owner, name, call_dispatch.count_tokens)
