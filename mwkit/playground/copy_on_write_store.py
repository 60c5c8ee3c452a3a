"""A store that protects the user's own from the playground's runs."""

import asyncio
import copy
from collections.abc import Iterable
from typing import Any

from langgraph.store.base import BaseStore, GetOp, ListNamespacesOp, Op, PutOp, Result, SearchOp
from langgraph.store.memory import InMemoryStore


class CopyOnWriteStore(BaseStore):
    """Read from `base`, and keep writes in memory on top of it."""

    def __init__(self, base: BaseStore) -> None:
        self._base = base
        self._overlay = InMemoryStore()
        self._written_keys: set[tuple[tuple[str, ...], str]] = set()

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        return [self._apply_operation(op) for op in ops]

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        return await asyncio.to_thread(self.batch, ops)

    def _apply_operation(self, op: Op) -> Any:
        if isinstance(op, PutOp):
            self._written_keys.add((op.namespace, op.key))
        if isinstance(op, PutOp | GetOp) and (op.namespace, op.key) in self._written_keys:
            return self._overlay.batch([op])[0]
        if isinstance(op, GetOp):
            return self._read_base(op)
        assert isinstance(op, SearchOp | ListNamespacesOp)
        unpaged = op._replace(offset=0, limit=op.offset + op.limit + len(self._written_keys))
        page = slice(op.offset, op.offset + op.limit)
        overlay_items: Any = self._overlay.batch([unpaged])[0]
        base_items = self._read_base(unpaged)
        if isinstance(op, ListNamespacesOp):
            return sorted({*overlay_items, *base_items})[page]
        unchanged = [i for i in base_items if (i.namespace, i.key) not in self._written_keys]
        return [*overlay_items, *unchanged][page]

    def _read_base(self, op: GetOp | SearchOp | ListNamespacesOp) -> Any:
        if not isinstance(op, ListNamespacesOp):
            op = op._replace(refresh_ttl=False)  # Refreshing a TTL is a write.
        # An in-memory store returns its own values, which a hook could mutate.
        return copy.deepcopy(self._base.batch([op])[0])
