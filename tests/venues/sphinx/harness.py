"""The adapter, connected as config.toml would connect it, to a second Signoff on a simulated account."""

import json
from contextlib import asynccontextmanager
from decimal import Decimal
from itertools import count

from signoff_server.venues.registry import connect
from signoff_server.venues.sphinx.settings import SphinxSettings
from signoff_shared.api.actions import ResetPaper
from signoff_shared.clock import SECOND_NS
from signoff_venue.testing import Harness
from tests.support.rig import EVENT
from tests.venues.sphinx.relay import Relay
from tests.venues.support import Loopback

_NUMBERS = count()


class SphinxHarness(Harness):
    missing_ref = "9999"
    resting_price, selling_price, crossing_price = Decimal("0.50"), Decimal("0.61"), Decimal("0.63")

    def __init__(self, home, far):
        self.home, self.far, self.clock, self.venue = home, far, far.clock, None
        self.relay = Relay(far.url, opened_at_ns=far.clock())
        self.served = Loopback(self.relay)
        self._changes = {}

    async def use_credential(self, **policy):
        policy = {"approval": "auto", "account_wide": True, "max_order_usd": 1000} | policy
        self.agent = await self.far.add_agent(f"desk{next(_NUMBERS)}", **policy)
        (self.home / "sphinx.key").write_text(self.agent.token + "\n")

    def table(self, **changes):
        table = {"venue": "sphinx", "environment": "demo", "base_url": f"{self.served.url}/mcp"}
        table |= {"credential_file": str(self.home / "sphinx.key"), "trading": True, "requests_per_s": 10**6}
        return {key: value for key, value in (table | changes).items() if value is not None}

    def config(self, **changes):
        lines = (f"{key} = {json.dumps(value)}\n" for key, value in self.table(**changes).items())
        return "[accounts.sphinx]\n" + "".join(lines)

    def now_ns(self):
        return self.clock()

    async def received(self):
        return len(self.relay.called("place_order"))

    async def drop_next_reply(self):
        self.relay.dropped["place_order"] = 1

    async def go_down(self):
        await self.served.stop()

    async def catch_up(self):
        await self.served.start()
        self.relay.dropped.clear()
        self.clock.now_ns += 10**6

    async def restart(self, **changes):
        """`changes` are to the account's settings, and last."""
        if self.venue:
            await self.venue.close()
        self._changes |= changes
        self.connection = connect(
            "sphinx", SphinxSettings(**self.table(**self._changes)), self.home, self.clock
        )
        self.venue = self.connection.venue

    async def fill_resting(self, order):
        await self.far.move_price(order.limit_price - Decimal("0.20"))


@asynccontextmanager
async def connected(home, far):
    """`far` serves many tests, so its account is reset, and it has a new credential for each."""
    far.clock.now_ns += SECOND_NS
    await far.act(ResetPaper())
    await far.move_price("0.62")
    harness = SphinxHarness(home, far)
    harness.market_ref = str(await far.instrument_id(EVENT))
    await harness.use_credential()
    async with harness.served, harness.relay.http:
        await harness.restart()
        yield harness
        await harness.venue.close()
