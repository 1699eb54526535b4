"""The adapter, connected to the stand-in over loopback HTTP. Its reads lag by a second."""

from contextlib import asynccontextmanager
from decimal import Decimal

from signoff_server.venues.kalshi.settings import KalshiSettings
from signoff_server.venues.kalshi.venue import connect
from signoff_venue.testing import Harness
from tests.support.rig import ManualClock
from tests.venues.kalshi.listings import FED
from tests.venues.kalshi.stand_in import StandIn
from tests.venues.support import Loopback


class KalshiHarness(Harness):
    market_ref = FED
    resting_price, selling_price, crossing_price = Decimal("0.50"), Decimal("0.60"), Decimal("0.64")

    def __init__(self, folder, key=None):
        self.folder, self.clock, self.skew_ns = folder, ManualClock(), 0
        self.stand_in = StandIn(self.clock, key)
        self.exchange, self.routes = self.stand_in.exchange, self.stand_in.routes
        self.routes.lag_s, self.routes.page_size = 1, 2
        self.served = Loopback(self.stand_in)
        self.venue, self._changes = None, {}

    def now_ns(self):
        return self.clock() + self.skew_ns

    async def received(self):
        return len(self.stand_in.received())

    async def drop_next_reply(self):
        self.stand_in.drop_replies()

    async def go_down(self):
        await self.served.stop()

    async def catch_up(self):
        await self.served.start()
        self.stand_in.faults.clear()
        self.clock.advance(1)

    async def restart(self, **changes):
        """`changes` are to the account's settings, and last."""
        if self.venue:
            await self.venue.close()
        self._changes |= changes
        settings = KalshiSettings(**self.stand_in.settings(self.served.url, self.folder, **self._changes))
        self.connection = connect(settings, self.folder, self.now_ns)
        self.venue = self.connection.venue

    async def fill_resting(self, order):
        self.exchange.fill(order.ref)

    async def move_cash(self):
        self.exchange.bank(10_200, fee_cents=200)
        self.exchange.bank(-2500)
        self.exchange.transfer(700, 0, 3)
        self.exchange.move(11, "margined")
        self.exchange.move(13, "event_contract", shard=2)
        self.clock.advance(5)

    def last_order(self):
        """The body of the last order that reached the stand-in."""
        return self.stand_in.received()[-1].body


@asynccontextmanager
async def connected(folder, key=None):
    harness = KalshiHarness(folder, key)
    async with harness.served:
        await harness.restart()
        yield harness
        await harness.venue.close()
