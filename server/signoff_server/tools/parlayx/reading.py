"""Pages of orders, and positions at their marks, before an exchange puts them in its own words."""

import asyncio
from collections.abc import Collection
from dataclasses import dataclass
from decimal import Decimal
from typing import Annotated

from pydantic import Field

from signoff_server.core.market import Names
from signoff_server.desk.queries.order_chains import Key
from signoff_server.tools.arguments import AsWhole, invalid
from signoff_server.tools.parlayx.exchanges import Exchange, Place
from signoff_server.tools.parlayx.orders import WITH_ORDER, WITHOUT_ORDER, Order, key_of, order_uuid
from signoff_server.tools.parlayx.shapes import PageToken, Sent, Status
from signoff_server.tools.registry import Call
from signoff_shared.api.views import PositionView
from signoff_shared.errors import or_none
from signoff_shared.money import CENT


class Paging(Sent):
    page_size: Annotated[int, Field(ge=1, le=100), AsWhole] = 25
    page_token: PageToken = None

    @property
    def after(self) -> Key | None:
        if self.page_token is None:
            return None
        if (key := key_of(self.page_token.removeprefix("after-"))) is None:
            raise invalid(
                "pageToken", "pass this tool's nextPageToken unchanged, or none for the first page."
            )
        return key


def page_token(last: Order) -> str:
    return f"after-{order_uuid(last.last.key)}"


async def read_page(
    call: Call,
    exchange: Exchange,
    place: Place | None,
    statuses: Collection[Status],
    after: Key | None,
    limit: int,
) -> tuple[list[Order], bool]:
    """From the store. It also says whether there are more."""
    found: list[Order] = []
    while True:
        chains = await exchange.chains(call).page(
            instrument_id=place.market.instrument_id if place else None,
            states=[state for state, status in WITHOUT_ORDER.items() if status in statuses],
            statuses=[ours for ours, status in WITH_ORDER.items() if status in statuses],
            after=after,
            limit=limit + 1,
        )
        for order in [await Order.of(call, chain) for chain in chains]:
            is_there = place is None or place.holds(order.market.instrument_id, order.terms.side)
            found += [order] if is_there and order.market.kind == "event" else []
        if len(found) > limit or len(chains) <= limit:
            return found[:limit], len(found) > limit
        after = chains[-1].versions[-1].key


@dataclass(frozen=True)
class Holding:
    market: Names
    position: PositionView
    is_settled: bool | None

    @property
    def mark(self) -> Decimal | None:
        return self.position.mark

    @property
    def value_usd(self) -> Decimal | None:
        return None if self.mark is None else self.position.count * self.mark

    @property
    def gain_usd(self) -> Decimal | None:
        return self.position.unrealised_usd


def in_cents(*amounts_usd: Decimal | None) -> Decimal | None:
    """Their sum, unless one is unknown."""
    known = [amount for amount in amounts_usd if amount is not None]
    return sum(known, Decimal(0)).quantize(CENT) if len(known) == len(amounts_usd) else None


async def read_holdings(call: Call, place: Place | None) -> list[Holding]:
    async def read(position: PositionView) -> Holding:
        instrument_id = position.instrument.instrument_id
        listing = await or_none(call.markets.get_market(instrument_id))
        names = await call.markets.get_names(instrument_id)
        return Holding(names, position, listing.market.state == "settled" if listing else None)

    return await asyncio.gather(
        *(
            read(position)
            for position in await call.portfolio.get_positions(with_marks=True)
            if position.instrument.kind == "event"
            and (place is None or place.holds(position.instrument.instrument_id, position.side))
        )
    )
