"""Alpaca replaces an order with a new one, at its owner's wish or after a split. Signoff sees one order.

That order goes by the id and client id of the first in the chain. Alpaca's records link them both ways, so
nothing needs storing for a restart.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal

from pydantic import BaseModel

from signoff_server.venues.alpaca.api import READ_LAG_NS, Api, segment
from signoff_server.venues.alpaca.replies import Order
from signoff_server.venues.remote.cache import Cache
from signoff_server.venues.remote.lenient import Rows
from signoff_server.venues.remote.wire import pages
from signoff_shared.clock import DAY_NS, Clock
from signoff_shared.money import ZERO

_MOST_KEPT, _MOST_READ_SINGLY = 20_000, 3
_FILLS_PER_PAGE = 100
ORDERS_PER_PAGE = 500


class _Fill(BaseModel):
    id: str
    qty: Decimal


@dataclass(frozen=True)
class Chain:
    links: list[Order]  # oldest first

    @property
    def live(self) -> list[Order]:
        return [link for link in self.links if not link.has_ended]

    @property
    def current(self) -> Order:
        """A replacement is rejected if the order that it was to replace fills first."""
        standing = self.live or [link for link in self.links if link.status != "rejected"]
        return (standing or self.links)[-1]

    @property
    def is_open(self) -> bool:
        """A successor that does not show yet may be trading."""
        return bool(self.live) or self.links[-1].status == "replaced"


class Chains:
    def __init__(self, api: Api, clock: Clock) -> None:
        self._host = api.trading
        self._last_seen = Cache[Order](clock, DAY_NS, _MOST_KEPT)
        self._filled = Cache[Decimal](clock, DAY_NS, _MOST_KEPT)
        self._cancels_taken = Cache[bool](clock, READ_LAG_NS, _MOST_KEPT)

    def note(self, order: Order) -> Order:
        """Returns the latest that is known of it: a read that lags takes back no fill and no end."""
        known = self._last_seen.get(order.id)
        is_behind = known and (known.filled_qty, known.has_ended) > (order.filled_qty, order.has_ended)
        return self._last_seen.put(order.id, known if known and is_behind else order)

    def note_all(self, rows: Iterable[Order]) -> list[Order]:
        """With their legs, which some lists hold inside their parent."""
        return [self.note(order) for row in rows for order in (row, *(row.legs or ()))]

    def note_cancel(self, order_id: str) -> None:
        self._cancels_taken.put(order_id, True)

    def is_being_canceled(self, order_id: str) -> bool:
        """A cancel can be pending for hours, and to ask again would only spend the rate limit."""
        known = self._last_seen.get(order_id)
        return bool(self._cancels_taken.get(order_id) or (known and known.status == "pending_cancel"))

    async def read(self, order_id: str, *, urgent: bool = False) -> Order | None:
        known = self._last_seen.get(order_id)
        if known and known.has_ended and (known.status != "replaced" or known.replaced_by):
            return known
        order = await self._host.read_if_any(Order, f"/v2/orders/{segment(order_id)}", urgent=urgent)
        return order and self.note(order)

    async def around(self, order: Order, *, urgent: bool = False) -> Chain:
        links = [order]
        while (earlier_id := links[0].replaces) and all(link.id != earlier_id for link in links):
            if (earlier := await self.read(earlier_id, urgent=urgent)) is None:
                break
            links.insert(0, earlier)
        while (later_id := links[-1].replaced_by) and all(link.id != later_id for link in links):
            if (later := await self.read(later_id, urgent=urgent)) is None:
                break
            links.append(later)
        return Chain(links)

    def last_seen(self, order_id: str) -> Order | None:
        return self._last_seen.get(order_id)

    def live_ids(self, first_id: str) -> list[str]:
        """Those of its chain that may still trade, as far as is known without a read."""
        ids = [first_id]
        while (known := self.last_seen(ids[-1])) and known.replaced_by and known.replaced_by not in ids:
            ids.append(known.replaced_by)
        return [each for each in ids if not ((known := self.last_seen(each)) and known.has_ended)]

    async def first_ids(self, order_ids: Iterable[str]) -> dict[str, str]:
        """The id that each order goes by, for its fills. One that Alpaca does not show yet is left out."""
        wanted, firsts = set(order_ids), {}
        if sum(self._last_seen.get(each) is None for each in wanted) > _MOST_READ_SINGLY:
            self.note_all(
                await self._host.read(Rows[Order], "/v2/orders", status="all", limit=ORDERS_PER_PAGE)
            )
        for order_id in wanted:
            if order := self._last_seen.get(order_id) or await self.read(order_id):
                firsts[order_id] = (await self.around(order)).links[0].id if order.replaces else order_id
        return firsts

    async def filled_count(self, chain: Chain, *, urgent: bool = False) -> Decimal:
        """Only a successor's fills tell whether its `filled_qty` includes its predecessor's."""
        total = ZERO
        for link in chain.links:
            if not total or link.filled_qty < total:
                total += link.filled_qty
            elif (known := self._filled.get((link.id, link.filled_qty))) is not None:
                total = known
            else:
                own_count = await self._own_fills_count(link.id, urgent)
                is_all_listed = link.filled_qty in (own_count, total + own_count)
                total = max(link.filled_qty, total + min(own_count, link.filled_qty))
                if is_all_listed and own_count:
                    self._filled.put((link.id, link.filled_qty), total)
        return total

    async def _own_fills_count(self, order_id: str, urgent: bool) -> Decimal:
        async def read(token: str | None) -> list[_Fill]:
            query = {"activity_types": "FILL", "order_id": order_id, "page_token": token}
            return await self._host.read(list[_Fill], "/v2/account/activities", urgent=urgent, **query)

        found = pages(
            "Alpaca's fills", read, lambda page: page[-1].id if page[_FILLS_PER_PAGE - 1 :] else None
        )
        return sum([fill.qty async for page in found for fill in page], ZERO)
