"""The paper venue keeps the contract, on an event, a perpetual, a stock and a coin."""

from decimal import Decimal

import pytest

from signoff_server.venues.paper import received_orders
from signoff_venue.testing import Harness, VenueContract
from tests.venues.paper.trader import COIN, EVENT, PERP, STOCK, Trader

PRICES = {
    EVENT: ("0.50", "0.61", "0.63"),
    PERP: ("41.00", "41.20", "41.30"),
    STOCK: ("187.00", "187.38", "187.42"),
    COIN: ("73000", "73510.26", "73530.26"),
}


class PaperHarness(Harness):
    def __init__(self, path, market_ref):
        self._trader, self.market_ref = Trader(path), market_ref
        self.resting_price, self.selling_price, self.crossing_price = map(Decimal, PRICES[market_ref])
        self._fall = Decimal("0.20")  # of the price, for the ask to pass a resting bid
        if market_ref == COIN:
            self.count, self.has_fok, self._fall = Decimal("0.001"), False, Decimal(100)

    @property
    def venue(self):
        return self._trader.venue

    def now_ns(self):
        return self._trader.now_ns

    async def received(self):
        return len(received_orders(self._trader.path))

    async def drop_next_reply(self):
        await self.venue.set_fault("drop_replies")

    async def go_down(self):
        await self.venue.set_fault("down")

    async def catch_up(self):
        await self.venue.set_fault("none")

    async def restart(self):
        await self._trader.restart()

    async def fill_resting(self, order):
        await self.venue.move_price(self.market_ref, order.limit_price - self._fall)


class TestPaper(VenueContract):
    @pytest.fixture(params=[EVENT, PERP, STOCK, COIN])
    async def harness(self, request, tmp_path):
        harness = PaperHarness(tmp_path / "paper.db", request.param)
        yield harness
        await harness.venue.close()
