"""The adapter, connected as config.toml would connect it, to a stand-in on loopback."""

from contextlib import asynccontextmanager
from decimal import Decimal

from signoff_server.venues.polymarket.settings import PolymarketSettings
from signoff_server.venues.registry import connect
from signoff_venue.testing import Harness
from tests.support.rig import ManualClock
from tests.venues.polymarket.standin import PRIVATE_KEY, WALLETS, StandIn
from tests.venues.support import DroppedReply, Loopback

FED = "fed-cut-march"  # bid 0.61, ask 0.63, with a fee


def account_table(url, home, wallet_type="deposit", **changes):
    """`base_url` moves every host to the stand-in."""
    home.mkdir(parents=True, exist_ok=True)
    (home / "wallet.key").write_text(PRIVATE_KEY + "\n")
    table = {"venue": "polymarket", "environment": "live", "base_url": url, "trading": True}
    table |= {"private_key_file": "wallet.key", "wallet": WALLETS[wallet_type], "wallet_type": wallet_type}
    return {name: value for name, value in (table | changes).items() if value is not None}


class PolymarketHarness(Harness):
    has_fok = False  # for a buy
    missing_ref = "0x" + "ab" * 32
    resting_price, selling_price, crossing_price = Decimal("0.50"), Decimal("0.61"), Decimal("0.63")

    def __init__(self, home, wallet_type):
        self.home, self.clock, self._wallet_type = home, ManualClock(), wallet_type
        self.standin = StandIn(self.clock, wallet_type)
        self.world, self.served, self.venue = self.standin.world, Loopback(self.standin), None
        self.use(FED)

    def use(self, slug):
        self.market = self.world.markets[slug]
        self.market_ref = self.market.condition

    def now_ns(self):
        return self.clock()

    async def received(self):
        return len(self.standin.bodies())

    async def drop_next_reply(self):
        self.world.lag()
        self.standin.answer_next("POST /order", DroppedReply(), after_acting=True)

    async def go_down(self):
        await self.served.stop()

    async def catch_up(self):
        self.standin.end_faults()
        self.clock.advance(1)
        await self.served.start()

    async def restart(self, **changes):
        if self.venue:
            await self.venue.close()
        table = account_table(self.served.url, self.home, self._wallet_type) | changes
        self.connection = connect("poly", PolymarketSettings(**table), self.home, self.clock)
        self.venue = self.connection.venue

    async def fill_resting(self, order):
        self.world.hit(order.ref)


@asynccontextmanager
async def connected(home, wallet_type="deposit"):
    harness = PolymarketHarness(home, wallet_type)
    async with harness.served:
        await harness.restart()
        yield harness
        await harness.venue.close()
