"""Cancel by id, since Alpaca's cancel-all takes everyone's orders. Its 204 says only that it was asked."""

import asyncio

import httpx

from signoff_server.core.records import VenueOrder
from signoff_server.venues.alpaca.api import Api, segment
from signoff_server.venues.alpaca.chains import ORDERS_PER_PAGE
from signoff_server.venues.alpaca.orders import Orders
from signoff_server.venues.protocol import CancelAnswer
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal, or_none, or_refusal

MOST_IN_BATCH = 20
_READ_BACK_PAUSES_S = (0, 0.3)  # an order is `pending_cancel` until the exchange confirms
_MOST_READ_SINGLY = 2


class Cancelling:
    def __init__(self, api: Api, orders: Orders) -> None:
        self._host, self._orders = api.trading, orders

    async def cancel(self, ref: str, market_ref: str) -> VenueOrder | None:
        [answer] = await self._cancel([ref])
        if isinstance(answer, Refusal):
            raise answer
        return answer

    async def cancel_batch(self, orders: list[VenueOrder]) -> list[CancelAnswer]:
        """Each takes a call, and one list then shows them all, which halves the cost of a halt."""
        return await self._cancel([order.ref for order in orders])

    async def _cancel(self, refs: list[str]) -> list[CancelAnswer]:
        asked: dict[str, Refusal | None] = {}  # by Alpaca's id: why it was not taken
        answers: dict[str, CancelAnswer] = {}
        left = refs
        for pause_s in _READ_BACK_PAUSES_S:
            # The first read-back may show that an order has been replaced, and its successor is asked next.
            if new_ids := [each for ref in left for each in self._live_ids(ref) if each not in asked]:
                asked |= zip(new_ids, await asyncio.gather(*map(self._ask, new_ids)), strict=True)
            await asyncio.sleep(pause_s)
            answers |= await self._read_back(left)
            left = [ref for ref in left if _is_open(answers[ref]) and not self._failure(ref, asked)]
            if not left:
                break
        return [
            ((answers[ref] is None or _is_open(answers[ref])) and self._failure(ref, asked)) or answers[ref]
            for ref in refs
        ]

    def _live_ids(self, ref: str) -> list[str]:
        """Those of its chain that may still trade, as far as is known without a read."""
        ids: list[str] = []
        seen, order_id = set[str](), ref
        while order_id and order_id not in seen:
            seen.add(order_id)
            known = self._orders.chains.last_seen(order_id)
            ids += [] if known and known.has_ended else [order_id]
            order_id = (known and known.replaced_by) or ""
        return ids

    def _failure(self, ref: str, asked: dict[str, Refusal | None]) -> Refusal | None:
        return next(filter(None, map(asked.get, self._live_ids(ref)[-1:])), None)

    async def _ask(self, order_id: str) -> Refusal | None:
        try:
            await self._host.limit.take(urgent=True)
            answer = await self._host.write("DELETE", f"/v2/orders/{segment(order_id)}")
        except Refusal as refusal:
            return refusal
        if not isinstance(answer, httpx.Response):
            return Refusal(Code.VENUE_UNAVAILABLE, answer.reason)
        if answer.is_success or answer.status_code == httpx.codes.NOT_FOUND:
            return None
        return Refusal(Code.VENUE_UNAVAILABLE, self._host.complaint(answer))

    async def _read_back(self, refs: list[str]) -> dict[str, CancelAnswer]:
        listed: dict[str, CancelAnswer] = {}
        if len(refs) > _MOST_READ_SINGLY:
            latest = await or_none(self._orders.latest(status="all", limit=ORDERS_PER_PAGE, urgent=True))
            listed = {order.ref: order for order in latest or () if order.ref in refs}
        unlisted = [ref for ref in refs if ref not in listed]
        read = await asyncio.gather(*(or_refusal(self._orders.read(ref, urgent=True)) for ref in unlisted))
        return listed | dict(zip(unlisted, read, strict=True))


def _is_open(answer: CancelAnswer) -> bool:
    return isinstance(answer, VenueOrder) and answer.status == "open"
