"""Read the account's orders, whoever placed them and of whatever type, as Signoff's one kind of order."""

from collections.abc import AsyncIterator
from decimal import Decimal
from typing import Any

from signoff_server.core.records import VenueOrder
from signoff_server.venues.alpaca.api import Api
from signoff_server.venues.alpaca.assets import Assets
from signoff_server.venues.alpaca.chains import ORDERS_PER_PAGE, Chain, Chains
from signoff_server.venues.alpaca.in_flight import InFlight
from signoff_server.venues.alpaca.prices import Prices
from signoff_server.venues.alpaca.replies import Order
from signoff_server.venues.remote.cache import Cache
from signoff_server.venues.remote.lenient import Rows
from signoff_server.venues.remote.wire import pages
from signoff_shared.clock import DAY_NS, Clock, ns_of
from signoff_shared.errors import or_none
from signoff_shared.money import NANO, ZERO
from signoff_shared.orders import OrderStatus, TimeInForce

# Any other, such as an order for the opening or closing auction, ends with its day.
_TIFS: dict[str | None, TimeInForce] = {"gtc": "gtc", "ioc": "ioc", "fok": "fok"}
_END_REASONS = {
    "rejected": "Alpaca took the order and then rejected it. It gives no reason.",
    "expired": "It expired at Alpaca, as a day order does at the close.",
}


class Orders:
    def __init__(self, api: Api, assets: Assets, prices: Prices, in_flight: InFlight, clock: Clock) -> None:
        self.chains = Chains(api, clock)
        self._host, self._assets, self._prices = api.trading, assets, prices
        self._in_flight, self._clock = in_flight, clock
        self._likely_prices = Cache[Decimal](clock, 7 * DAY_NS, most=2000)

    async def resting(self) -> list[VenueOrder]:
        found = await self.translate_all([row async for page in self._pages("open") for row in page])
        self._in_flight.forget_unseen()
        return sorted((each for each in found if each.status == "open"), key=lambda each: each.created_at_ns)

    async def unfilled(self, since_ns: int) -> list[VenueOrder]:
        """Pages by id take no filter by time, so this stops at the first page that goes far enough."""
        rows: list[Order] = []
        async for page in self._pages("closed"):
            recent = [row for row in page if self._placed_at_ns(row) >= since_ns]
            rows += [row for row in recent if not row.filled_qty and row.status != "rejected"]
            if page and self._placed_at_ns(page[-1]) < since_ns:
                break
        return [
            each for each in await self.translate_all(rows) if each.status != "open" and not each.filled_count
        ]

    async def latest(self, **filters: Any) -> list[VenueOrder]:
        """One page, newest first."""
        return await self.translate_all(await self._host.read(Rows[Order], "/v2/orders", **filters))

    async def read(self, ref: str, *, urgent: bool = False) -> VenueOrder | None:
        order = await self.chains.read(ref, urgent=urgent)
        return await self.translate(order, urgent=urgent) if order else None

    async def sent_as(self, client_id: str) -> Order | None:
        return await self._host.read_if_any(Order, "/v2/orders:by_client_order_id", client_order_id=client_id)

    async def translate_all(self, rows: list[Order]) -> list[VenueOrder]:
        orders = [await self.translate(row) for row in self.chains.note_all(rows)]
        return list({order.ref: order for order in orders if order}.values())

    async def translate(self, row: Order, *, urgent: bool = False) -> VenueOrder | None:
        """`None` for the parent of a multi-leg order, which is in no one market."""
        chain = await self.chains.around(self.chains.note(row), urgent=urgent)
        first, current = chain.links[0], chain.current
        if not current.symbol or not current.side:
            return None
        market_ref = await self._assets.ref_of(current.symbol, current.asset_class)
        price = current.limit_price or await self._likely_price(current, market_ref)
        filled_count = await self.chains.filled_count(chain, urgent=urgent)
        order = VenueOrder(
            ref=first.id,
            identity=first.client_order_id or None,
            market_ref=market_ref,
            side="yes",
            action=current.side,
            limit_price=price,
            tif=_TIFS.get(current.time_in_force, "day"),
            count=filled_count + _unfilled_count(current, price),
            filled_count=filled_count,
            status=_status(chain),
            created_at_ns=ns_of(first.created_at) if first.created_at else self._clock(),
            is_replaced=current is not first,
            has_limit=current.limit_price is not None,
            end_reason=_END_REASONS.get(current.status),
        )
        self._in_flight.note(order, current)
        return order

    async def _likely_price(self, order: Order, market_ref: str) -> Decimal:
        """For an outside order with no limit. It is kept, so that the order does not seem to change."""
        if known := self._likely_prices.get(order.id):
            return known
        price = order.stop_price or order.filled_avg_price
        if not price and not order.has_ended and (book := await or_none(self._prices.book(market_ref))):
            facing = book.facing("yes", order.side or "buy")
            price = facing[0].price if facing else book.last_price
        return self._likely_prices.put(order.id, price or ZERO)

    def _pages(self, status: str) -> AsyncIterator[Rows[Order]]:
        """Newest first."""

        async def read(before_id: str | None) -> Rows[Order]:
            query = {"status": status, "limit": ORDERS_PER_PAGE, "before_order_id": before_id}
            return await self._host.read(Rows[Order], "/v2/orders", **query)

        def cursor(page: Rows[Order]) -> str | None:
            return page[-1].id if page and len(page) + len(page.odd) >= ORDERS_PER_PAGE else None

        return pages("Alpaca's orders", read, cursor)

    def _placed_at_ns(self, order: Order) -> int:
        at = order.submitted_at or order.created_at
        return ns_of(at) if at else self._clock()


def _status(chain: Chain) -> OrderStatus:
    return "open" if chain.is_open else "filled" if chain.current.status == "filled" else "canceled"


def _unfilled_count(order: Order, price: Decimal) -> Decimal:
    if order.status == "filled":
        return ZERO
    if order.qty is not None:
        return max(order.qty - order.filled_qty, ZERO)
    left_usd = (order.notional or ZERO) - order.filled_qty * (order.filled_avg_price or price)
    return max((left_usd / price).quantize(NANO) if price else ZERO, NANO)
