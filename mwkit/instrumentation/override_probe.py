"""Record the calls of `request.override` whose result is discarded."""

import functools
import sys
import weakref
from collections.abc import Callable
from itertools import islice
from types import CodeType
from typing import Any

from mwkit.instrumentation.thread_inheritance import current_scope


def wrap_override(override: Callable[..., Any]) -> Callable[..., Any]:
    """Return `override`, extended to add its argument names to the current wrap hook's scope."""

    @functools.wraps(override)
    def record_override(request: object, /, **arguments: Any) -> Any:
        result = override(request, **arguments)
        if (names := getattr(current_scope.get(), "overrides", None)) is not None:
            caller = sys._getframe(1)
            call_site = caller.f_code, caller.f_lasti
            weakref.finalize(result, _record_discard, names, [*arguments], *call_site)
        return result

    return record_override


def _record_discard(names: set[str], arguments: list[str], code: CodeType, offset: int) -> None:
    """Add `arguments` to `names` if the result is being freed by the expression that made it."""
    frame = sys._getframe(1).f_back  # The code that released the last reference.
    if frame is None or frame.f_code is not code:
        return
    if _get_position(code, frame.f_lasti) == _get_position(code, offset):
        names.update(arguments)


def _get_position(code: CodeType, offset: int) -> object:
    """Return the lines and columns of the expression at the frame offset `offset`."""
    return next(islice(code.co_positions(), offset // 2, None), None)
