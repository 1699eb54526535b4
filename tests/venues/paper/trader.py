"""A paper venue on a manual clock, with short ways to trade on it."""

from datetime import UTC, datetime
from decimal import Decimal
from itertools import count as counter

from signoff_server.core.records import MarketQuery
from signoff_server.venues.paper import PaperSettings, PaperVenue
from signoff_shared.clock import SECOND_NS
from signoff_shared.orders import Terms

START_NS = int(datetime(2027, 3, 1, 12, tzinfo=UTC).timestamp()) * SECOND_NS
HOUR_S = 3600
DAY_S = 24 * HOUR_S

EVENT = "FED-CUT-1"  # frozen at 0.61 / 0.63, with 500, 750, 1,000... a cent apart
PERP = "NORTH-PERP"  # frozen at 41.20 / 41.30, with 50, 100, 150... five cents apart
FUTURE = "NORTH-FUT-1"  # frozen at 41.95 / 42.05
FRACTIONAL = "SOL-PERP"  # frozen at 149.95 / 150.05, in steps of 0.001
RFQ = "GOLD-RFQ"  # the house answers at 2,399.50 / 2,400.50, in steps of 0.0001
STOCK = "WIDGET"  # frozen at 187.38 / 187.42, with 200, 300, 400... two cents apart, in steps of 0.000001
WHOLE_STOCK = "GADGET.B"  # frozen at 42.13 / 42.17
DAYTIME_STOCK = "TEAPOT"  # frozen at 64.78 / 64.82. START_NS is 07:00 on a Monday in New York
COIN = "MOCK/USD"  # frozen at 73,510.26 / 73,530.26, in steps of 0.000000001


def terms(action, count, price, side="yes", **flags):
    return Terms(instrument_id=1, side=side, action=action, count=count, limit_price=price, **flags)


class Trader:
    def __init__(self, path, **settings):
        self.path, self.now_ns, self._ids = path, START_NS, counter(1)
        self._settings = {"venue": "paper", "moves": False} | settings
        self.venue = self._open()

    def _open(self):
        return PaperVenue(self.path, PaperSettings(**self._settings), lambda: self.now_ns)

    def wait(self, seconds):
        self.now_ns += seconds * SECOND_NS

    async def restart(self, **settings):
        await self.venue.close()
        self._settings |= settings
        self.venue = self._open()

    async def prepare(self, ref, order_terms):
        return await self.venue.prepare(await self.venue.market(ref), order_terms, f"{next(self._ids):032x}")

    async def send(self, ref, order_terms):
        return await self.venue.send(await self.prepare(ref, order_terms))

    async def buy(self, ref, count, price, side="yes", **flags):
        return await self.send(ref, terms("buy", count, price, side, **flags))

    async def sell(self, ref, count, price, side="yes", **flags):
        return await self.send(ref, terms("sell", count, price, side, **flags))

    async def move(self, ref, price):
        await self.venue.move_price(ref, Decimal(price))

    async def now(self, accepted):
        """An accepted order as it now stands."""
        return await self.venue.order(accepted.order.ref, accepted.order.market_ref)

    async def balance(self, wallet):
        return next(each for each in await self.venue.balances() if each.wallet == wallet)

    async def held(self):
        return {(each.market_ref, each.side): each.count for each in await self.venue.positions()}

    async def markets(self, **query):
        return (await self.venue.markets(MarketQuery(**query))).items

    async def candles(self, ref, resolution, limit=2000, from_s=None):
        to_s = self.now_ns // SECOND_NS
        return await self.venue.candles(ref, resolution, from_s=from_s, to_s=to_s, limit=limit)


def traded(fills):
    return [(fill.count, fill.price, fill.fee_usd) for fill in fills]


def exactly(*rows):
    return [tuple(Decimal(value) for value in row) for row in rows]
