"""The account's fills, from its list of activities."""

from decimal import Decimal
from typing import Literal

from pydantic import AwareDatetime, BaseModel

from signoff_server.core.records import Fill
from signoff_server.venues.alpaca.api import Api, timestamp
from signoff_server.venues.alpaca.assets import Assets
from signoff_server.venues.alpaca.chains import Chains
from signoff_server.venues.remote.wire import pages
from signoff_shared.clock import SECOND_NS, Clock, ns_of
from signoff_shared.money import ZERO

_PAGE_SIZE = 100
_WAITS_FOR_ORDER_NS = 30 * SECOND_NS  # less than the desk reads back


class FillRow(BaseModel):
    id: str
    order_id: str
    symbol: str
    side: Literal["buy", "sell", "sell_short"]
    qty: Decimal
    price: Decimal
    transaction_time: AwareDatetime


class Activities:
    def __init__(self, api: Api, assets: Assets, chains: Chains, clock: Clock) -> None:
        self._host, self._assets, self._chains, self._clock = api.trading, assets, chains, clock

    async def fills(self, since_ns: int) -> list[Fill]:
        async def read(token: str | None) -> list[FillRow]:
            return await self._host.read(
                list[FillRow],
                "/v2/account/activities",
                activity_types="FILL",
                after=timestamp(since_ns - SECOND_NS),
                direction="asc",
                page_size=_PAGE_SIZE,
                page_token=token,
            )

        found = pages("Alpaca's fills", read, lambda page: page[-1].id if len(page) == _PAGE_SIZE else None)
        rows = [row async for page in found for row in page if ns_of(row.transaction_time) >= since_ns]
        order_refs = await self._chains.first_ids(row.order_id for row in rows)
        # Until its order shows, nobody knows whether that took the place of an agent's.
        ripe_ns = self._clock() - _WAITS_FOR_ORDER_NS
        return [
            Fill(
                ref=row.id,
                order_ref=order_refs.get(row.order_id, row.order_id),
                market_ref=await self._assets.ref_of(row.symbol),
                side="yes",
                action="buy" if row.side == "buy" else "sell",
                count=row.qty,
                price=row.price,
                fee_usd=ZERO,
                is_maker=False,
                at_ns=ns_of(row.transaction_time),
            )
            for row in sorted(rows, key=lambda row: (row.transaction_time, row.id))
            if row.order_id in order_refs or ns_of(row.transaction_time) < ripe_ns
        ]
