"""Make one read of a venue do for many callers, to stay within its rate limit."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable, Mapping
from typing import Generic, TypeVar
from weakref import WeakValueDictionary

from signoff_shared.clock import Clock

T = TypeVar("T")

_MOST_IN_BATCH = 100


class Cache(Generic[T]):
    """The latest `most` values, each good for `life_ns`. Callers that want the same one share its read."""

    def __init__(self, clock: Clock, life_ns: int, most: int) -> None:
        self._clock, self._life_ns, self._most = clock, life_ns, most
        self._values: dict[Hashable, tuple[int, T]] = {}
        self._reading: WeakValueDictionary[Hashable, asyncio.Lock] = WeakValueDictionary()

    def get(self, key: Hashable, within_ns: int | None = None) -> T | None:
        """`within_ns` asks for a value that is younger than its life requires."""
        kept = self._values.get(key)
        return kept[1] if kept and 0 <= self._clock() - kept[0] < (within_ns or self._life_ns) else None

    def put(self, key: Hashable, value: T) -> T:
        self._values.pop(key, None)
        self._values[key] = (self._clock(), value)
        while (oldest := next(iter(self._values))) != key:
            if len(self._values) <= self._most and self.get(oldest) is not None:
                break
            del self._values[oldest]
        return value

    async def get_or_read(self, key: Hashable, read: Callable[[], Awaitable[T]]) -> T:
        async with self._reading.setdefault(key, asyncio.Lock()):
            value = self.get(key)
            return self.put(key, await read()) if value is None else value


class Batched(Generic[T]):
    """Tickers that are asked for at the same moment, as when an account is valued, are read together."""

    def __init__(
        self,
        read_one: Callable[[str], Awaitable[T]],
        read_many: Callable[[list[str]], Awaitable[Mapping[str, T]]],
    ) -> None:
        self._read_one, self._read_many = read_one, read_many
        self._gathering: tuple[list[str], asyncio.Task[Mapping[str, T]]] | None = None

    async def read(self, ticker: str) -> T:
        if self._gathering is None or len(self._gathering[0]) == _MOST_IN_BATCH:
            tickers: list[str] = []
            batch = asyncio.create_task(self._read_batch(tickers))
            batch.add_done_callback(lambda done: done.cancelled() or done.exception())  # if every caller left
            self._gathering = (tickers, batch)
        tickers, batch = self._gathering
        if ticker not in tickers:
            tickers.append(ticker)
        found = await asyncio.shield(batch)
        return found[ticker] if ticker in found else await self._read_one(ticker)

    async def _read_batch(self, tickers: list[str]) -> Mapping[str, T]:
        """What it leaves out, each caller reads for itself, and so gets its own error."""
        if self._gathering and self._gathering[0] is tickers:
            self._gathering = None
        return await self._read_many(tickers) if len(tickers) > 1 else {}
