"""Stay within one of Alpaca's limits of calls a minute, and keep a part of it for cancels and exits."""

import asyncio

import httpx

from signoff_server.venues.remote.throttle import Throttle, is_exit
from signoff_shared.clock import MINUTE_NS, SECOND_NS, Clock, span
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal

# Shares of the limit. A burst and a minute's refill add up to all of it, or for ordinary calls to 75%.
_BURST, _REFILL = 0.3, 0.7
_ORDINARY_BURST, _ORDINARY_REFILL = 0.15, 0.6
_KEPT = 0.15
_LONGEST_WAIT_NS = 3 * SECOND_NS


class RateLimit(Throttle):
    """It paces Signoff's own calls. Alpaca's headers tell of other programs, which share the limit."""

    def __init__(self, per_minute: int, clock: Clock) -> None:
        super().__init__(per_minute * _REFILL / 60, burst=per_minute * _BURST)
        self._ordinary = Throttle(per_minute * _ORDINARY_REFILL / 60, burst=per_minute * _ORDINARY_BURST)
        self._per_minute, self._clock = per_minute, clock
        self._calls_left, self._kept_calls, self._resets_at_ns = 0, 0.0, 0

    async def take(self, cost: float = 1, *, urgent: bool = False) -> None:
        is_ordinary = not (urgent or is_exit())
        if is_ordinary:
            await self._ordinary.take(cost)
        wait_ns = self._resets_at_ns - self._clock()
        if 0 < wait_ns <= MINUTE_NS and self._calls_left <= (self._kept_calls if is_ordinary else 0):
            if wait_ns > _LONGEST_WAIT_NS:
                kept = ", but for what is kept for cancels and exits" if self._calls_left > 0 else ""
                cause = f"Alpaca's rate limit is spent for the next {span(wait_ns)}{kept}."
                raise Refusal(Code.VENUE_UNAVAILABLE, cause)
            await asyncio.sleep(wait_ns / SECOND_NS)
        self._calls_left -= 1
        await super().take(cost, urgent=urgent)

    def heed(self, response: httpx.Response) -> None:
        limit, left, reset_s = (
            int(text) if (text := response.headers.get(f"x-ratelimit-{name}", "")).isdecimal() else None
            for name in ("limit", "remaining", "reset")
        )
        if response.status_code == httpx.codes.TOO_MANY_REQUESTS:
            left = 0
        if left is not None and reset_s is not None:
            self._calls_left, self._kept_calls = left, (limit or self._per_minute) * _KEPT
            self._resets_at_ns = min(reset_s * SECOND_NS, self._clock() + MINUTE_NS)
