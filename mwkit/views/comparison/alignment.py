"""Pair the steps of two runs by round, hook and name."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Hashable, Iterator
from functools import partial
from itertools import takewhile
from operator import itemgetter, ne
from typing import Any, NamedTuple

from msgspec.structs import replace

from mwkit.trace import Trace, walk_steps
from mwkit.views.rounds import group_rounds


class _Key(NamedTuple):
    """Identifies a step across runs."""

    callers: tuple[_Key, ...]
    """The tool calls that enclose the step."""
    round: int
    identity: Hashable
    occurrence: int


def align_steps(before: Trace, after: Trace) -> Iterator[tuple[int | None, int | None, int]]:
    """Yield each step's index in both runs, or None if a run lacks it, and its round number."""
    replayed: set[_Key] = set()
    # A replayed tool does not run, so the steps inside it in the other run are no difference.
    old, new = (
        {key: index for index, key in enumerate(keys) if replayed.isdisjoint(key.callers)}
        for keys in (_list_keys(before, replayed), _list_keys(after, replayed))
    )
    old_keys, new_keys = iter(old), iter(new)
    for shared in [*_find_common_subsequence(old, new), None]:
        yield from ((old[key], None, key.round) for key in takewhile(partial(ne, shared), old_keys))
        yield from ((None, new[key], key.round) for key in takewhile(partial(ne, shared), new_keys))
        if shared:
            yield old[shared], new[shared], shared.round


def _list_keys(trace: Trace, replayed: set[_Key]) -> list[_Key]:
    """Return a unique key for each step. Add those of replayed calls to `replayed`."""
    rounds = {id(step): number for number, steps in group_rounds(trace) for step in steps}
    callers: dict[int, tuple[_Key, ...]] = {}
    keys, counts, number = [], Counter[Hashable](), 0
    for owner, step in walk_steps(trace):
        number = rounds.get(id(step), number)
        agent = None if owner is trace else owner.name
        identity = agent, step.hook, "" if step.hook == "model" else step.name
        scope = callers.get(id(step), ()), number, identity
        counts[scope] += 1
        keys.append(key := _Key(*scope, counts[scope]))
        if step.origin not in (None, "live"):
            replayed.add(key)
        if step.hook == "tool" and step.inner:
            inner_steps = walk_steps(replace(owner, steps=[step]))[1:]
            callers |= {id(inner): (*key.callers, key) for _, inner in inner_steps}
    return keys


def _find_common_subsequence(old: dict[_Key, int], new: dict[_Key, int]) -> Iterator[_Key]:
    """Yield the most keys that have the same order in both. `difflib` would be quadratic."""
    # Patience sorting. `chains[n]` is the linked list of n + 1 keys that starts last in `new`.
    chains: list[Any] = []
    for key in filter(new.__contains__, reversed(old)):
        length = bisect_left(chains, -new[key], key=itemgetter(0))
        chains[length : length + 1] = [(-new[key], key, chains[length - 1] if length else None)]
    link = chains[-1] if chains else None
    while link:
        _, key, link = link
        yield key
