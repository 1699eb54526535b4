"""Pace each agent's calls, so that one that floods the server cannot keep an operator waiting."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from signoff_shared.codes import Code
from signoff_shared.errors import Refusal

CALLS_PER_S, BURST_CALLS = 100, 30
MOST_OPEN_CALLS = 64  # waits for a decision included


class _Lane:
    def __init__(self) -> None:
        self.open_calls = 0
        self._free_at = 0.0

    async def turn(self) -> None:
        now = asyncio.get_running_loop().time()
        self._free_at = max(self._free_at, now - BURST_CALLS / CALLS_PER_S) + 1 / CALLS_PER_S
        if self._free_at > now:
            await asyncio.sleep(self._free_at - now)


class RateLimiter:
    """Calls that stop something have a lane of their own, in which none is refused."""

    def __init__(self) -> None:
        self._lanes: dict[tuple[str | None, bool], _Lane] = defaultdict(_Lane)

    @asynccontextmanager
    async def admit(self, agent: str | None, *, is_stop: bool) -> AsyncIterator[Refusal | None]:
        """A refusal takes its turn too: answered at once, it would only come back sooner."""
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
            await lane.turn()
            yield refusal
        finally:
            lane.open_calls -= refusal is None
