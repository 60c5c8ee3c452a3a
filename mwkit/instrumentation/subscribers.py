"""The subscribers to agent runs."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial

from mwkit.instrumentation.thread_inheritance import patch_threads, register_inherited_variable
from mwkit.trace import Trace

type TraceCallback = Callable[[Trace], None]


@dataclass(eq=False)
class Subscriber:
    on_start: TraceCallback | None
    """Called when a top-level run starts. The trace is then updated in place."""
    on_end: TraceCallback | None = None
    """Called when that run has ended, before the agent call returns. It must not raise."""
    private: bool = False
    is_active: bool = True


global_subscribers: list[Subscriber] = []
"""Subscribers to the whole process: `%load_ext mwkit` and `mwkit trace`."""

_current_subscribers = ContextVar[tuple[Subscriber, ...]]("mwkit_subscribers", default=())
register_inherited_variable(_current_subscribers)


def get_subscribers() -> list[Subscriber]:
    """Return the active subscribers, from the innermost private one inwards if there is one."""
    subscribers = list(global_subscribers)
    for subscriber in _current_subscribers.get():
        if subscriber.is_active:
            subscribers = [subscriber] if subscriber.private else [*subscribers, subscriber]
    return subscribers


@contextmanager
def subscribe(
    on_start: TraceCallback | None, on_end: TraceCallback | None = None, *, private: bool = False
) -> Iterator[None]:
    """Subscribe to the runs in the block. `private` hides them from outer blocks."""
    patch_threads()
    subscriber = Subscriber(on_start, on_end, private)
    _current_subscribers.set((*_current_subscribers.get(), subscriber))
    try:
        yield
    finally:
        # Do not restore the previous value: blocks in generators can exit out of order.
        subscriber.is_active = False
        _current_subscribers.set(tuple(s for s in _current_subscribers.get() if s.is_active))


def subscribe_globally(
    on_start: TraceCallback | None, on_end: TraceCallback | None = None
) -> Callable[[], None]:
    """Subscribe to every run in the process. Return a function that unsubscribes."""
    patch_threads()
    global_subscribers.append(subscriber := Subscriber(on_start, on_end))
    return partial(global_subscribers.remove, subscriber)
