"""The adapter, connected as config.toml would connect it, to the stand-in on loopback."""

from contextlib import asynccontextmanager
from decimal import Decimal

from signoff_server.venues.parlayx.settings import ParlayXSettings
from signoff_server.venues.registry import connect
from signoff_venue.testing import Harness
from tests.support.rig import ManualClock
from tests.venues.parlayx import listings
from tests.venues.parlayx.exchange import ASK, BID
from tests.venues.parlayx.stand_in import KEY_ID, SEED, StandIn
from tests.venues.support import DroppedReply, Loopback

MARKETS = {
    "polymarket": listings.OVER,
    "kalshi": listings.TICKER,
    "prophetx": listings.OVER_STRIKE,
    "limitless": listings.DOGE_YES,
}


def account_table(exchange, url, home, /, **changes):
    home.mkdir(parents=True, exist_ok=True)
    (home / "parlayx.key").write_text(SEED + "\n")
    table = {
        "venue": "parlayx",
        "environment": "live",
        "exchange": exchange,
        "base_url": url,
        "trading": True,
    }
    return table | {"key_id": KEY_ID, "private_key_file": "parlayx.key", "requests_per_s": 10_000} | changes


class ParlayXHarness(Harness):
    resting_price, selling_price, crossing_price = Decimal("0.50"), BID, ASK

    def __init__(self, name, home):
        self.name, self.home, self.clock, self.market_ref = name, home, ManualClock(), MARKETS[name]
        self.stand_in = StandIn(self.clock)
        self.exchange, self.served, self.venue = self.stand_in.exchanges[name], Loopback(self.stand_in), None
        self.has_fok = name not in ("limitless", "polymarket")  # for a buy
        self.crossing_tif = "fok" if name == "prophetx" else "ioc"

    def now_ns(self):
        return self.clock()

    async def received(self):
        return len(self.stand_in.submitted())

    async def drop_next_reply(self):
        self.stand_in.fail_next(DroppedReply(), acts=True)

    async def go_down(self):
        await self.served.stop()

    async def catch_up(self):
        self.stand_in.catch_up()
        self.clock.advance(3)
        await self.served.start()

    async def restart(self, **changes):
        if self.venue:
            await self.venue.close()
        settings = ParlayXSettings(**account_table(self.name, self.served.url, self.home, **changes))
        self.connection = connect("px", settings, self.home, self.clock)
        self.venue = self.connection.venue

    async def fill_resting(self, order):
        self.exchange.fill(self.exchange.orders[order.ref])

    def last_body(self):
        return self.stand_in.submitted()[-1].body


@asynccontextmanager
async def connected(name, home):
    harness = ParlayXHarness(name, home)
    async with harness.served:
        await harness.restart()
        yield harness
        await harness.venue.close()
