"""Read, cancel and decrease orders. Reads lag writes, so no one read is taken as the last word."""

import asyncio
import json
from collections.abc import AsyncIterator
from dataclasses import replace
from decimal import Decimal
from typing import Any

import httpx
from pydantic import BaseModel

from signoff_server.core.records import VenueOrder
from signoff_server.venues.kalshi import replies
from signoff_server.venues.kalshi.api import CALL_TOKENS, CANCEL_TOKENS, ONE_ORDER_TOKENS, Api, segment
from signoff_server.venues.kalshi.portfolio import wording
from signoff_server.venues.kalshi.settings import KalshiSettings
from signoff_server.venues.protocol import CancelAnswer, Refused, Unknown
from signoff_server.venues.remote.cache import Cache
from signoff_shared.clock import MINUTE_NS, Clock, ns_of
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal, or_refusal
from signoff_shared.orders import OrderStatus, on_side
from signoff_shared.text import clip

WRITE_ROUTE = "/portfolio/events/orders"
_STATUSES: dict[str, OrderStatus] = {"resting": "open", "executed": "filled", "canceled": "canceled"}
_DECREASE_PAUSES_S = (0, 0.25, 0.5, 1, 1)
_TICKERS_PER_READ = 100
_MOST_IN_BATCH = 20  # what every tier allows


class Orders:
    def __init__(self, api: Api, clock: Clock) -> None:
        self._api, self._clock = api, clock
        self._last_seen = Cache[VenueOrder](clock, MINUTE_NS, most=5000)
        self.last_resting: list[VenueOrder] = []

    def note(self, order: VenueOrder) -> VenueOrder:
        return self._last_seen.put(order.ref, order)

    async def listed(self, **filters: Any) -> AsyncIterator[VenueOrder]:
        async for page in self._api.pages(replies.Orders, "/portfolio/orders", **filters):
            for each in page.rows:
                yield self._order(each)

    async def resting(self) -> list[VenueOrder]:
        orders = {order.ref: self.note(order) async for order in self.listed(status="resting")}
        self.last_resting = sorted(orders.values(), key=lambda order: order.created_at_ns)
        return self.last_resting

    async def read(self, ref: str, *, urgent: bool = False) -> VenueOrder | None:
        path = f"/portfolio/orders/{segment(ref)}"
        reply = await self._api.read_if_any(replies.OneOrder, path, tokens=ONE_ORDER_TOKENS, urgent=urgent)
        return self._order(reply.order) if reply and reply.order else None

    async def cancel(self, ref: str, ticker: str) -> VenueOrder | None:
        """By id, since Kalshi's cancel-all may also kill the next minute's orders.

        Without the ticker the cancel would go to shard 0, and answer 404 for an order that lives on another.
        """
        await self._api.writes.take(CANCEL_TOKENS, urgent=True)
        params = {"market_ticker": ticker, "subaccount": self._api.subaccount}
        answer = await self._api.write("DELETE", f"{WRITE_ROUTE}/{segment(ref)}", params=params)
        if not isinstance(answer, httpx.Response) or not answer.is_success:
            return await self._after_failure(ref, answer)
        canceled_count = self._api.parse(replies.Canceled, answer).reduced_by
        return await self.after_cancel(ref, canceled_count, self._last_seen.get(ref))

    async def after_cancel(
        self, ref: str, canceled_count: Decimal, last_seen: VenueOrder | None
    ) -> VenueOrder | None:
        def as_canceled(order: VenueOrder | None) -> VenueOrder | None:
            """If the cancel took all that was then resting, nothing has filled since that read."""
            if order and order.status == "open" and order.count - order.filled_count == canceled_count:
                return replace(order, status="canceled")
            return None

        if known := as_canceled(last_seen):
            return known
        order = await self.read(ref, urgent=True)
        return as_canceled(order) or order

    async def decrease(self, ref: str, ticker: str, resting_count: Decimal) -> VenueOrder | None:
        await self._api.writes.take(CALL_TOKENS, urgent=True)
        answer = await self._api.write(
            "POST",
            f"{WRITE_ROUTE}/{segment(ref)}/decrease",
            params={"subaccount": self._api.subaccount},
            body=json.dumps({"reduce_to": f"{resting_count:.2f}", "market_ticker": ticker}),
        )
        if not isinstance(answer, httpx.Response) or not answer.is_success:
            order = await self._after_failure(ref, answer, most_resting=resting_count)
            return order if _rests_at_most(order, resting_count) else None
        # The reply does not say how many had filled by then, and so what the order's size now is.
        for pause_s in _DECREASE_PAUSES_S:
            await asyncio.sleep(pause_s)
            if _rests_at_most(order := await self.read(ref, urgent=True), resting_count):
                return order
        return None

    async def queue_positions(self, tickers: list[str]) -> dict[str, Decimal]:
        ahead: dict[str, Decimal] = {}
        for start in range(0, len(tickers), _TICKERS_PER_READ):
            reply = await self._api.read(
                replies.QueuePositions,
                "/portfolio/orders/queue_positions",
                market_tickers=",".join(tickers[start : start + _TICKERS_PER_READ]),
                subaccount=self._api.subaccount,
            )
            ahead |= {each.order_id: each.queue_position_fp for each in reply.rows}
        return ahead

    async def _after_failure(
        self, ref: str, answer: httpx.Response | Refused | Unknown, most_resting: Decimal = Decimal(0)
    ) -> VenueOrder | None:
        """A 404 is the same for a filled, a canceled and an unknown order, so the order is read back."""
        if isinstance(answer, Refused):
            raise Refusal(Code.VENUE_UNAVAILABLE, answer.reason)
        order = await self.read(ref, urgent=True)
        if _rests_at_most(order, most_resting):
            return order
        if isinstance(answer, Unknown):
            raise Refusal(Code.VENUE_UNAVAILABLE, answer.reason)
        if answer.status_code != httpx.codes.NOT_FOUND:
            raise Refusal(Code.VENUE_UNAVAILABLE, self._api.complaint(answer).text)
        return order

    def _order(self, order: replies.Order) -> VenueOrder:
        side, action = wording(order)
        status = _STATUSES.get(order.status or "", "open")  # a new name is no proof that it has ended
        # After a decrease, the initial count is no longer the order's size.
        count = order.fill_count_fp + order.remaining_count_fp
        if status == "canceled" or (status == "open" and not order.remaining_count_fp):
            count = order.initial_count_fp
        return VenueOrder(
            ref=order.order_id,
            identity=order.client_order_id or None,
            market_ref=order.ticker,
            side=side,
            action=action,
            limit_price=on_side(order.yes_price_dollars, side),
            tif="gtc",  # Kalshi's records leave it out
            count=count,
            filled_count=order.fill_count_fp,
            status=status,
            created_at_ns=ns_of(order.created_time) if order.created_time else self._clock(),
        )


def _rests_at_most(order: VenueOrder | None, count: Decimal) -> bool:
    return order is not None and (order.status != "open" or order.count - order.filled_count <= count)


class _Error(BaseModel):
    code: str | None = None


class _Entry(BaseModel):
    order_id: str
    reduced_by: Decimal
    error: _Error | None = None


class _Canceled(BaseModel):
    orders: list[_Entry]


class Batches:
    """Cancel many orders by id in one call. Each costs the same tokens as alone, and far less time."""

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
