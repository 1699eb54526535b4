"""Make one read of a venue do for many callers, to stay within its rate limit."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable, Mapping
from typing import Generic, TypeVar
from weakref import WeakValueDictionary

from signoff_server.venues.remote.throttle import Throttle
from signoff_shared.clock import SECOND_NS, Clock

T = TypeVar("T")

_MOST_IN_BATCH = 100


class Cache(Generic[T]):
    """The latest `most` values, each good for `life_ns`. Callers that want the same one share its read."""

    def __init__(self, clock: Clock, life_ns: int, most: int) -> None:
        self._clock, self._life_ns, self._most = clock, life_ns, most
        self._values: dict[Hashable, tuple[int, T]] = {}
        self._reading: WeakValueDictionary[Hashable, asyncio.Lock] = WeakValueDictionary()

    def get(self, key: Hashable) -> T | None:
        kept = self._values.get(key)
        return kept[1] if kept and 0 <= self._clock() - kept[0] < self._life_ns else None

    def put(self, key: Hashable, value: T) -> T:
        self._values.pop(key, None)
        self._values[key] = (self._clock(), value)
        if len(self._values) > self._most:
            del self._values[next(iter(self._values))]
        return value

    async def get_or_read(self, key: Hashable, read: Callable[[], Awaitable[T]]) -> T:
        async with self._reading.setdefault(key, asyncio.Lock()):
            value = self.get(key)
            return self.put(key, await read()) if value is None else value


class Spaced(Throttle):
    """For a route that allows no burst. A try waits `gap_ns` from the last answer, since calls can bunch."""

    def __init__(self, clock: Clock, gap_ns: int) -> None:
        super().__init__(SECOND_NS / gap_ns, burst=1)
        self._clock, self._gap_ns, self._last_ns = clock, gap_ns, 0

    async def take(self, cost: float = 1, *, urgent: bool = False) -> None:
        wait_ns = min(self._last_ns + self._gap_ns - self._clock(), self._gap_ns)
        await asyncio.sleep(max(wait_ns, 0) / SECOND_NS)
        self.restart()

    def back_off(self, seconds: float) -> None:
        self.restart()

    def restart(self) -> None:
        self._last_ns = self._clock()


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
