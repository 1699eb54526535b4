"""The adapter, connected to the stand-in over loopback HTTP. Its reads lag by a second."""

from contextlib import asynccontextmanager
from decimal import Decimal

from signoff_server.venues.alpaca.settings import AlpacaSettings
from signoff_server.venues.alpaca.venue import connect
from signoff_venue.testing import Harness
from tests.venues.alpaca.listings import AAPL, BTC

_TRADES = {  # a count, and the resting, selling and crossing prices
    AAPL: ("10", "190", "199.90", "200.10"),
    BTC: ("0.01", "75000", "79900", "80100"),
}


class AlpacaHarness(Harness):
    missing_ref = "NOSUCH"
    has_post_only = shows_makers = False

    def __init__(self, alpaca, folder, market_ref):
        self.alpaca, self.folder, self.venue, self._changes = alpaca, folder, None, {}
        self.clock = alpaca.clock
        self.trade_in(market_ref)

    def trade_in(self, market_ref):
        self.market_ref, self.has_fok = market_ref, market_ref != BTC
        self.count, self.resting_price, self.selling_price, self.crossing_price = map(
            Decimal, _TRADES[market_ref]
        )

    def now_ns(self):
        return self.alpaca.clock()

    async def received(self):
        return len(self.alpaca.received())

    async def drop_next_reply(self):
        self.alpaca.drop_replies()

    async def go_down(self):
        await self.alpaca.stop()

    async def catch_up(self):
        await self.alpaca.start()
        self.alpaca.faults.clear()
        self.alpaca.clock.advance(1)

    async def restart(self, **changes):
        """`changes` are to the account's settings, and last."""
        if self.venue:
            await self.venue.close()
        self._changes |= changes
        settings = AlpacaSettings(**self.alpaca.settings(self.folder, **self._changes))
        self.venue = connect(settings, self.folder, self.now_ns).venue

    async def fill_resting(self, order):
        self.alpaca.broker.fill(order.ref)

    async def move_cash(self):
        broker = self.alpaca.broker
        broker.deposit(100)
        broker.deposit(-25)
        if AAPL in broker.held():
            broker.dividend(AAPL, "0.26", withheld_rate="0.15")
        self.alpaca.clock.advance(2 * 86_400)  # until every fee has been charged and shown


@asynccontextmanager
async def connected(alpaca, folder, market_ref=AAPL):
    harness = AlpacaHarness(alpaca, folder, market_ref)
    await harness.restart()
    try:
        yield harness
    finally:
        await harness.venue.close()
