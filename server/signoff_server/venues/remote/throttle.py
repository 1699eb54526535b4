"""Stay within a venue's rate limit: cancels first, then whatever closes a position."""

import asyncio
import heapq
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, nullcontext
from contextvars import ContextVar
from itertools import count

import httpx

from signoff_shared.clock import SECOND_NS, Clock


class NoTurn(TimeoutError):
    """Time ran out while the call still waited for the rate limit."""


class _Limit:
    def __init__(self, timeout: asyncio.Timeout, restarts_s: float | None) -> None:
        self.waits, self.is_over, self.was_cut_waiting = 0, False, False
        self._timeout, self._restarts_s = timeout, restarts_s

    @contextmanager
    def waiting(self) -> Iterator[None]:
        self._count(1)
        try:
            yield
        finally:
            self.was_cut_waiting |= self._timeout.expired()
            self._count(-1)

    def _count(self, step: int) -> None:
        self.waits += step
        if self._restarts_s and not self.is_over and not self._timeout.expired():
            now = asyncio.get_running_loop().time()
            self._timeout.reschedule(None if self.waits else now + self._restarts_s)


_LIMIT: ContextVar[_Limit | None] = ContextVar("limit", default=None)
_IS_EXIT: ContextVar[bool] = ContextVar("is_exit", default=False)


@contextmanager
def as_exit() -> Iterator[None]:
    """Its calls go before the other reads and orders, however many of those wait."""
    token = _IS_EXIT.set(True)
    try:
        yield
    finally:
        _IS_EXIT.reset(token)


def is_exit() -> bool:
    return _IS_EXIT.get()


@asynccontextmanager
async def time_limit(seconds: float, *, from_each_turn: bool = False) -> AsyncIterator[None]:
    """Like `asyncio.timeout`. With `from_each_turn`, it runs only from when a throttle lets a request go."""
    limit = _Limit(timeout := asyncio.timeout(seconds), seconds if from_each_turn else None)
    token = _LIMIT.set(limit)
    try:
        async with timeout:
            yield
    except TimeoutError as error:
        raise NoTurn if limit.was_cut_waiting else error from None
    finally:
        limit.is_over = True  # a shared read that the call began can outlive it
        _LIMIT.reset(token)


class Throttle:
    """A token bucket. Callers are served in order, except that urgent ones go first, and exits next."""

    def __init__(self, per_s: float, burst: float) -> None:
        self._per_s, self._burst = per_s, burst
        self._tokens = burst
        self._filled_at: float | None = None
        self._queue: list[tuple[int, int, float, asyncio.Future[None]]] = []
        self._arrivals = count()
        self._timer: asyncio.TimerHandle | None = None

    async def take(self, cost: float = 1, *, urgent: bool = False) -> None:
        turn = asyncio.get_running_loop().create_future()
        rank = 0 if urgent else 1 if is_exit() else 2
        heapq.heappush(self._queue, (rank, next(self._arrivals), min(cost, self._burst), turn))
        self._serve()
        with limit.waiting() if (limit := _LIMIT.get()) else nullcontext():
            await turn

    def back_off(self, seconds: float) -> None:
        """The venue said that the limit is spent, perhaps by another program on the same key."""
        self._refill()
        self._tokens = min(self._tokens, -seconds * self._per_s)

    def heed(self, response: httpx.Response) -> None:
        """Each answer comes here, for a venue whose headers say how much of the limit is left."""

    def _refill(self) -> None:
        now = asyncio.get_running_loop().time()
        self._tokens = min(self._burst, self._tokens + (now - (self._filled_at or now)) * self._per_s)
        self._filled_at = now

    def _serve(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._refill()
        while self._queue:
            *_, cost, turn = self._queue[0]
            if not turn.done():  # else its caller has given up
                if cost > self._tokens:
                    wait_s = (cost - self._tokens) / self._per_s
                    self._timer = asyncio.get_running_loop().call_later(wait_s, self._serve)
                    return
                self._tokens -= cost
                turn.set_result(None)
            heapq.heappop(self._queue)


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
