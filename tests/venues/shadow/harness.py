"""A paper account on each venue's stand-in, connected as config.toml would connect it. It has no key."""

from contextlib import asynccontextmanager
from decimal import Decimal

from pydantic import TypeAdapter

from signoff_server.venues.paper import received_orders
from signoff_server.venues.registry import AccountSettings, connect
from signoff_venue.testing import Harness
from tests.support.rig import ManualClock
from tests.venues.kalshi import stand_in as kalshi
from tests.venues.kalshi.listings import FED
from tests.venues.polymarket import standin as polymarket
from tests.venues.polymarket.world import levels
from tests.venues.support import Loopback

SETTINGS = TypeAdapter(AccountSettings)


class ShadowHarness(Harness):
    """`quote` and `trade` are what other people do in the real market."""

    resting_price, selling_price, crossing_price = Decimal("0.50"), Decimal("0.61"), Decimal("0.63")

    def __init__(self, home):
        self.home, self.clock, self.venue = home, ManualClock(), None
        self.served = Loopback(self.make_stand_in())
        self.quote(bids=[("0.61", 100), ("0.60", 500)], asks=[("0.63", 100), ("0.65", 500)])

    def now_ns(self):
        return self.clock()

    async def received(self):
        return len(received_orders(self.home / f"{self.name}-paper-dry.db"))

    async def drop_next_reply(self):
        await self.venue.set_fault("drop_replies")

    async def go_down(self):
        await self.served.stop()
        await self.venue.set_fault("down")

    async def catch_up(self):
        await self.served.start()
        await self.venue.set_fault("none")
        self.clock.advance(6)

    async def restart(self, **changes):
        if self.venue:
            await self.venue.close()
        settings = SETTINGS.validate_python(self.table() | changes)
        self.connection = connect("dry", settings, self.home, self.clock)
        self.venue = self.connection.venue

    async def fill_resting(self, order):
        self.trade("sell", order.count, order.limit_price - Decimal("0.01"))

    def table(self):
        return {"venue": self.name, "environment": "paper", "base_url": self.served.url}


class OnKalshi(ShadowHarness):
    name, market_ref = "kalshi", FED

    def make_stand_in(self):
        self.stand_in = kalshi.StandIn(self.clock)
        self.listing = self.stand_in.exchange.listings[FED]
        return self.stand_in

    def table(self):
        return super().table() | {"base_url": self.served.url + kalshi.PREFIX} | kalshi.UNTHROTTLED

    def quote(self, bids, asks):
        self.listing.house = lambda side: levels(*(bids if side == "bid" else asks))

    def trade(self, taker_action, count, price):
        taker_side = "bid" if taker_action == "buy" else "ask"
        at_ns = max(self.clock(), self.listing.trades[-1][0] + 1000)
        self.listing.trades.append((at_ns, Decimal(price), Decimal(count), taker_side))

    def resolve(self, yes_price):
        self.stand_in.exchange.settle(FED, yes_price)


class OnPolymarket(ShadowHarness):
    name, missing_ref = "polymarket", "0x" + "ab" * 32

    def make_stand_in(self):
        self.stand_in = polymarket.StandIn(self.clock, "deposit")
        self.listing = self.stand_in.world.markets["fed-cut-march"]
        self.market_ref = self.listing.condition
        for _ in range(2):
            self.trade("buy", 7, "0.63")
        return self.stand_in

    def quote(self, bids, asks):
        self.listing.bids, self.listing.asks = levels(*bids), levels(*asks)

    def trade(self, taker_action, count, price):
        self.stand_in.world.ledger.trades.append(
            {
                "market": self.market_ref,
                "asset_id": self.listing.tokens[0],
                "side": taker_action.upper(),
                "size": Decimal(count),
                "price": Decimal(price),
                "match_time": self.stand_in.world.now_s,
            }
        )

    def resolve(self, yes_price):
        self.stand_in.world.resolve(self.listing.slug, yes_price)


@asynccontextmanager
async def connected(kind, home):
    harness = kind(home)
    async with harness.served:
        await harness.restart()
        yield harness
        await harness.venue.close()
