"""Cancel many orders by id in one call. Each costs the same tokens as alone, and far less time."""

import asyncio
import json
from decimal import Decimal

import httpx
from pydantic import BaseModel

from signoff_server.core.records import VenueOrder
from signoff_server.desk.context.account import or_refusal
from signoff_server.venues.kalshi.api import CANCEL_TOKENS, Api
from signoff_server.venues.kalshi.orders import WRITE_ROUTE, Orders
from signoff_server.venues.kalshi.settings import KalshiSettings
from signoff_server.venues.protocol import CancelAnswer, Refused, Unknown
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.text import clip

_MOST_IN_BATCH = 20  # what every tier allows


class _Error(BaseModel):
    code: str | None = None


class _Entry(BaseModel):
    order_id: str
    reduced_by: Decimal
    error: _Error | None = None


class _Canceled(BaseModel):
    orders: list[_Entry]


class Batches:
    def __init__(self, api: Api, orders: Orders, settings: KalshiSettings) -> None:
        self._api, self._orders = api, orders
        # A batch must fit the bucket, and one that needs all of it would wait for it to stand full.
        self.most_in_batch = min(_MOST_IN_BATCH, settings.write_tokens_per_s // 2 // CANCEL_TOKENS)

    async def cancel(self, orders: list[VenueOrder]) -> list[CancelAnswer]:
        if len(orders) == 1:
            return await self._one_by_one(orders)
        await self._api.writes.take(CANCEL_TOKENS * len(orders), urgent=True)
        entries = [
            {"order_id": order.ref, "market_ticker": order.market_ref, "subaccount": self._api.subaccount}
            for order in orders
        ]
        answer = await self._api.write(
            "DELETE", f"{WRITE_ROUTE}/batched", body=json.dumps({"orders": entries})
        )
        if isinstance(answer, Refused):
            return [Refusal(Code.VENUE_UNAVAILABLE, answer.reason)] * len(orders)
        if isinstance(answer, Unknown):
            return await asyncio.gather(
                *(or_refusal(self._read_back(order, answer.reason)) for order in orders)
            )
        if answer.status_code == httpx.codes.TOO_MANY_REQUESTS:
            # Another program may be draining the bucket, so that it never holds enough for a whole batch.
            half = len(orders) // 2
            return await self.cancel(orders[:half]) + await self.cancel(orders[half:])
        try:
            by_ref = {entry.order_id: entry for entry in self._api.parse(_Canceled, answer).orders}
        except Refusal:  # whatever is wrong with batches must not keep orders resting
            return await self._one_by_one(orders)
        return await asyncio.gather(*(or_refusal(self._outcome(o, by_ref.get(o.ref))) for o in orders))

    async def _one_by_one(self, orders: list[VenueOrder]) -> list[CancelAnswer]:
        return await asyncio.gather(*(or_refusal(self._orders.cancel(o.ref, o.market_ref)) for o in orders))

    async def _outcome(self, known: VenueOrder, entry: _Entry | None) -> VenueOrder | None:
        if entry is None or entry.error or not entry.reduced_by:
            code = entry and entry.error and entry.error.code
            return await self._read_back(
                known, f"Kalshi did not cancel it ({clip(code or 'no reason given', 60)})."
            )
        return await self._orders.after_cancel(known.ref, entry.reduced_by, known)

    async def _read_back(self, known: VenueOrder, why_not: str) -> VenueOrder | None:
        """It may have filled, or have been canceled all the same."""
        order = await self._orders.read(known.ref, urgent=True)
        if order and order.status == "open":
            raise Refusal(Code.VENUE_UNAVAILABLE, why_not)
        return order
