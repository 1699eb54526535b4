"""How orders stand. Sphinx has no look-up for one, so that is put together from its open orders and fills."""

import logging
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from signoff_server.core.records import VenueOrder
from signoff_server.venues.remote.lenient import OddRow
from signoff_server.venues.sphinx import replies
from signoff_server.venues.sphinx.catalogue import Catalogue
from signoff_server.venues.sphinx.link import Declined, Link
from signoff_server.venues.sphinx.portfolio import Portfolio
from signoff_shared.clock import DAY_NS, MINUTE_NS, SECOND_NS, Clock
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.files import write_private
from signoff_shared.money import ZERO

log = logging.getLogger(__name__)

_ENDED_KEPT = 200
_ORDERS = TypeAdapter(list[VenueOrder])
# Sphinx gives no bound. While reads lag, an order that is new, or has just filled, looks cancelled.
READ_LAG_NS = 10 * SECOND_NS
_CLOCKS_DIFFER_NS = 5 * MINUTE_NS


class SeenOrders:
    """Kept in a file, since Sphinx lists only the orders that rest, and only what is left of each."""

    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            orders = _ORDERS.validate_json(path.read_bytes()) if path.exists() else []
        except (OSError, ValidationError) as error:
            why = error.strerror if isinstance(error, OSError) else "it is damaged"
            hint = "Move it away. Orders that still rest at Sphinx will be found again."
            raise Refusal(Code.BAD_SETUP, f"{path} cannot be read: {why}.", hint=hint) from None
        self._orders = {order.ref: order for order in orders}

    def get(self, order_ref: str) -> VenueOrder | None:
        return self._orders.get(order_ref)

    def keep(self, *orders: VenueOrder) -> None:
        """A full disk must not lose a reply or stop a cancel, so memory comes first."""
        if not (changed := [order for order in orders if order != self.get(order.ref)]):
            return
        for order in changed:
            self._orders.pop(order.ref, None)
            self._orders[order.ref] = order
        for ref in [ref for ref, order in self._orders.items() if order.status != "open"][:-_ENDED_KEPT]:
            del self._orders[ref]
        try:
            write_private(self._path, _ORDERS.dump_json(list(self._orders.values())).decode())
        except OSError as error:
            log.warning("%s cannot be written: %s", self._path, error.strerror)


class Orders:
    def __init__(
        self, link: Link, catalogue: Catalogue, portfolio: Portfolio, seen: SeenOrders, clock: Clock
    ) -> None:
        self._link, self._catalogue, self._portfolio = link, catalogue, portfolio
        self._seen, self._clock = seen, clock
        self._missed_at_ns: dict[str, int] = {}  # when an open order was first not on the list
        self._odd_refs: set[str | None] = set()  # of the list's unreadable rows; None may be any order

    async def resting(self) -> list[VenueOrder]:
        pages = await self._link.read_pages(replies.OpenOrders, "get_open_orders")
        rows = {str(row.order_id): row for page in pages for row in page.rows}
        self._odd_refs = {_ref_in(each) for page in pages for each in page.rows.odd}
        unseen = [await self._new(row) for ref, row in rows.items() if self._seen.get(ref) is None]
        new = {order.ref: order for order in unseen if order}
        for fill in await self._portfolio.fills(self._clock() - DAY_NS) if new else []:
            if order := new.get(fill.order_ref or ""):
                new[order.ref] = replace(order, count=order.count + fill.count)
        orders = []
        for ref, row in rows.items():
            self._missed_at_ns.pop(ref, None)
            order = self._seen.get(ref) or new.get(ref)
            if order:
                filled_count = max(order.filled_count, order.count - row.remaining)
                orders.append(replace(order, filled_count=filled_count, status="open"))
        self._seen.keep(*orders)
        return orders

    async def read(self, order_ref: str) -> VenueOrder | None:
        """One that has left the list has filled, if its fills add up, and otherwise was cancelled."""
        order, asked_at_ns = self._seen.get(order_ref), self._clock()
        if order is None or order.status == "open":
            if listed := next((each for each in await self.resting() if each.ref == order_ref), None):
                return listed
            if order is None:
                return None
        may_rest = order.status == "open" and (
            not self._odd_refs.isdisjoint({order_ref, None})
            or asked_at_ns - self._missed_at_ns.setdefault(order_ref, asked_at_ns) < READ_LAG_NS
        )
        filled_count = await self._filled_count(order)
        return order if may_rest and filled_count < order.count else self._end(order, filled_count)

    async def cancel(self, order_ref: str) -> VenueOrder | None:
        try:
            await self._link.read(replies.Canceled, "cancel_order", urgent=True, order_id=int(order_ref))
        except Declined:
            after = await self.read(order_ref)  # it may have ended already
            if after and after.status == "open":
                raise
            return after
        if (order := self._seen.get(order_ref)) is None:
            return None
        order = self._end(order, order.filled_count)
        with suppress(Refusal):  # it is cancelled either way, and its fills are read again soon
            order = self._end(order, await self._filled_count(order))
        return order

    async def _new(self, row: replies.OpenOrder) -> VenueOrder | None:
        if (pip_usd := await self._catalogue.pip_usd_if_any(row.instrument_id)) is None:
            return None
        return VenueOrder(
            ref=str(row.order_id),
            identity=None,
            market_ref=str(row.instrument_id),
            side=row.api_side,
            action=row.action,
            limit_price=row.price_pips * pip_usd,
            tif=row.tif or "gtc",
            count=row.remaining,
            filled_count=ZERO,
            status="open",
            created_at_ns=self._clock(),  # when it was first seen: Sphinx does not say
        )

    async def _filled_count(self, order: VenueOrder) -> Decimal:
        fills = await self._portfolio.fills(order.created_at_ns - _CLOCKS_DIFFER_NS)
        return max(order.filled_count, sum((f.count for f in fills if f.order_ref == order.ref), ZERO))

    def _end(self, order: VenueOrder, filled_count: Decimal) -> VenueOrder:
        is_filled = filled_count >= order.count
        ended = replace(order, filled_count=filled_count, status="filled" if is_filled else "canceled")
        self._seen.keep(ended)
        self._missed_at_ns.pop(order.ref, None)
        return ended


def _ref_in(odd: OddRow) -> str | None:
    ref = str(odd.row.get("order_id")) if isinstance(odd.row, dict) else ""
    return ref if ref.isdecimal() else None
