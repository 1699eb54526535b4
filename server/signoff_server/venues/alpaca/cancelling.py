"""Cancel by id, since Alpaca's cancel-all takes everyone's orders. Its 204 says only that it was asked."""

import asyncio

import httpx

from signoff_server.core.records import VenueOrder
from signoff_server.venues.alpaca.api import Api, segment
from signoff_server.venues.alpaca.chains import ORDERS_PER_PAGE
from signoff_server.venues.alpaca.orders import Orders
from signoff_server.venues.protocol import ON_CANCEL_TAKEN, CancelAnswer
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal, or_none, or_refusal

MOST_IN_BATCH = 20
_CONFIRMS_WITHIN_S = 0.3
_MOST_READ_SINGLY = 2


class Cancelling:
    def __init__(self, api: Api, orders: Orders) -> None:
        self._host, self._orders, self._chains = api.trading, orders, orders.chains

    async def cancel(self, ref: str, market_ref: str) -> VenueOrder | None:
        [answer] = await self._cancel([ref])
        if isinstance(answer, Refusal):
            raise answer
        return answer

    async def cancel_batch(self, orders: list[VenueOrder]) -> list[CancelAnswer]:
        """Each takes a call, and one list then shows them all, which halves the cost of a halt."""
        return await self._cancel([order.ref for order in orders])

    async def _cancel(self, refs: list[str]) -> list[CancelAnswer]:
        failures: dict[str, Refusal | None] = {}  # by Alpaca's id, of each that has been asked
        await self._ask_for(refs, failures)
        answers = await self._read_back(refs)
        # That read may have come before the exchange confirmed, or shown an order that has been replaced.
        if left := [ref for ref in refs if _is_open(answers[ref])]:
            await self._ask_for(left, failures)
            if awaited := [ref for ref in left if self._was_taken(ref, failures)]:
                await asyncio.sleep(_CONFIRMS_WITHIN_S)
                answers |= await self._read_back(awaited)
        for ref in refs:
            failure = next(filter(None, map(failures.get, self._chains.live_ids(ref))), None)
            if failure and (answers[ref] is None or _is_open(answers[ref])):
                answers[ref] = failure
        return [answers[ref] for ref in refs]

    async def _ask_for(self, refs: list[str], failures: dict[str, Refusal | None]) -> None:
        order_ids = [
            order_id
            for ref in refs
            for order_id in self._chains.live_ids(ref)
            if order_id not in failures and not self._chains.is_being_canceled(order_id)
        ]
        failures |= zip(order_ids, await asyncio.gather(*map(self._ask, order_ids)), strict=True)

    def _was_taken(self, ref: str, failures: dict[str, Refusal | None]) -> bool:
        return any(each in failures and not failures[each] for each in self._chains.live_ids(ref))

    async def _ask(self, order_id: str) -> Refusal | None:
        try:
            await self._host.limit.take(urgent=True)
            answer = await self._host.write("DELETE", f"/v2/orders/{segment(order_id)}")
        except Refusal as refusal:
            return refusal
        if not isinstance(answer, httpx.Response):
            return Refusal(Code.VENUE_UNAVAILABLE, answer.reason)
        if answer.is_success:
            self._chains.note_cancel(order_id)
            ON_CANCEL_TAKEN.get()()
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
