"""Read the end of a message list, or what it added. Expanding it in each round is quadratic."""

from collections.abc import Iterator

from mwkit.trace import History, Message, Ref, Store


class HistoryReader:
    """Queries on the message lists of snapshots. Every argument is a snapshot's index."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._lengths: dict[Ref | None, int] = {}

    def get_ref(self, snapshot: Ref | None) -> Ref | None:
        return None if snapshot is None else self._store.snapshots[snapshot].messages

    def is_same(self, first: Ref | None, second: Ref | None) -> bool:
        return first == second or self.get_ref(first) == self.get_ref(second)

    def get_length(self, snapshot: Ref | None) -> int:
        ref = None if snapshot is None else self._store.snapshots[snapshot].messages
        if (length := self._lengths.get(ref)) is None:
            length = 0
            for part in () if ref is None else self._store.histories[ref].parts:
                length += 1 if isinstance(part, int) else part[1] - part[0]
            self._lengths[ref] = length
        return length

    def get_growth(self, before: Ref | None, after: Ref | None) -> int:
        return self.get_length(after) - self.get_length(before)

    def iter_reversed(self, snapshot: Ref | None) -> Iterator[Message]:
        ref = self.get_ref(snapshot)
        stack: list[Ref | tuple[Ref, int, int]] = []
        if ref is not None:
            stack.append((ref, 0, self.get_length(snapshot)))
        while stack:
            part = stack.pop()
            if isinstance(part, int):
                yield self._store.messages[part]
            else:
                stack.extend(_slice_parts(self._store.histories[part[0]], part[1], part[2]))

    def get_last(self, snapshot: Ref | None) -> Message | None:
        ref = self.get_ref(snapshot)
        parts = [] if ref is None else self._store.histories[ref].parts
        if parts and isinstance(parts[-1], int):
            return self._store.messages[parts[-1]]
        return next(self.iter_reversed(snapshot), None) if parts else None

    def get_last_reply(self, snapshot: Ref | None) -> Message | None:
        if (last := self.get_last(snapshot)) is None or is_reply(last):
            return last
        return next(filter(is_reply, self.iter_reversed(snapshot)), None)

    def find_version(self, snapshot: Ref | None, message: Message) -> Message | None:
        """Return the message in `snapshot` that has the id of `message`."""
        if message.id and (last := self.get_last(snapshot)) and last.id == message.id:
            return last
        candidates = self.iter_reversed(snapshot) if message.id else ()
        return next((other for other in candidates if other.id == message.id), None)

    def get_added(self, before: Ref | None, after: Ref | None) -> list[Message]:
        """Return the message versions that `after` has and `before` lacks."""
        old, new = self.get_ref(before), self.get_ref(after)
        if new is None or new == old:
            return []
        if self._store.histories[new].base == old:
            refs = [part for part in self._store.histories[new].parts if isinstance(part, int)]
        else:
            refs = sorted(set(self._store.get_history(new)) - set(self._store.get_history(old)))
        return [self._store.messages[ref] for ref in refs]


def is_reply(message: Message) -> bool:
    return message.role in ("ai", "AIMessageChunk")


def _slice_parts(history: History, start: int, stop: int) -> Iterator[Ref | tuple[Ref, int, int]]:
    offset = 0
    for part in history.parts:
        size = 1 if isinstance(part, int) else part[1] - part[0]
        first, last = max(start - offset, 0), min(stop - offset, size)
        offset += size
        if first < last and isinstance(part, int):
            yield part
        elif first < last and isinstance(part, tuple) and history.base is not None:
            yield history.base, part[0] + first, part[0] + last
