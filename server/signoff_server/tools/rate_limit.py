"""Pace each agent's calls, so that one that floods the server cannot keep an operator waiting."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress

from starlette.requests import ClientDisconnect

from signoff_shared.codes import Code
from signoff_shared.errors import Refusal

CALLS_PER_S, BURST_CALLS = 100, 30
MOST_OPEN_CALLS = 64  # waits for a decision included

HangUp = Callable[[], Awaitable[object]]  # returns once the caller has closed its connection


class _Lane:
    def __init__(self) -> None:
        self.open_calls = 0
        self._free_at = 0.0

    async def turn(self, hang_up: HangUp) -> None:
        now = asyncio.get_running_loop().time()
        self._free_at = max(self._free_at, now - BURST_CALLS / CALLS_PER_S) + 1 / CALLS_PER_S
        if self._free_at > now:
            with suppress(TimeoutError):
                async with asyncio.timeout_at(self._free_at):
                    await hang_up()
                self._free_at -= 1 / CALLS_PER_S
                raise ClientDisconnect


class RateLimiter:
    """Calls that stop something have a lane of their own, in which none is refused or dropped."""

    def __init__(self) -> None:
        self._lanes: dict[tuple[str | None, bool], _Lane] = defaultdict(_Lane)

    @asynccontextmanager
    async def admit(
        self, agent: str | None, hang_up: HangUp, *, is_stop: bool
    ) -> AsyncIterator[Refusal | None]:
        """A refusal takes its turn too: answered at once, it would only come back sooner.

        A call whose caller hangs up before its turn is dropped. Serving those of a flood would slow the
        taking of new connections, among which may be an operator's.
        """
        lane, refusal = self._lanes[agent, is_stop], None
        if lane.open_calls >= MOST_OPEN_CALLS and not is_stop:
            refusal = Refusal(
                Code.RATE_LIMITED,
                f"This agent has {MOST_OPEN_CALLS} calls open, and is served {CALLS_PER_S} a second.",
                hint="Nothing was done. Wait for the open calls' answers, then repeat this one.",
                cap=MOST_OPEN_CALLS,
                value=lane.open_calls + 1,
            )
        lane.open_calls += refusal is None
        try:
            await lane.turn(asyncio.Future if is_stop else hang_up)
            yield refusal
        finally:
            lane.open_calls -= refusal is None
