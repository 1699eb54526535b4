"""Cancel many orders by id in one call. One read of the trades then stands in for a look-up of each."""

import asyncio
from collections import defaultdict
from decimal import Decimal

import httpx

from signoff_server.core.records import VenueOrder
from signoff_server.venues.polymarket.catalogue import Catalogue
from signoff_server.venues.polymarket.fills import read_fills
from signoff_server.venues.polymarket.hosts import answered
from signoff_server.venues.polymarket.orders import Orders
from signoff_server.venues.polymarket.rows import CancelReply
from signoff_server.venues.polymarket.session import Session
from signoff_server.venues.protocol import CancelAnswer
from signoff_server.venues.remote.cancels import answer_of
from signoff_shared.clock import HOUR_NS

MOST_IN_BATCH = 50  # it takes 1,000, but each counts against a burst of 120


class Batches:
    def __init__(self, session: Session, catalogue: Catalogue, orders: Orders) -> None:
        self._session, self._catalogue, self._orders = session, catalogue, orders

    async def cancel(self, orders: list[VenueOrder]) -> list[CancelAnswer]:
        """One that the batch leaves has filled, ended or is delayed, and is asked about by itself."""
        canceled = await self._ask([order.ref for order in orders])
        gone = [self._orders.note_ended(order) for order in orders if order.ref in canceled]
        filled = await self._filled_counts(gone) if gone else {}

        async def outcome(order: VenueOrder) -> CancelAnswer:
            if order.ref in canceled:
                return self._orders.note_ended(order, filled[order.ref])
            return await answer_of(self._orders.cancel(order.ref, order.market_ref))

        return await asyncio.gather(*map(outcome, orders))

    async def _ask(self, refs: list[str]) -> set[str]:
        session, throttle = self._session, self._orders.canceling
        await session.log_in_once()
        await throttle.take(len(refs), urgent=True)
        answer = answered(await session.write("DELETE", "/orders", refs, throttle))
        if not answer.is_success and answer.status_code != httpx.codes.TOO_MANY_REQUESTS:
            return set()  # whatever is wrong with batches must not keep orders resting
        return set(session.clob.parse(CancelReply, answer).canceled)

    async def _filled_counts(self, orders: list[VenueOrder]) -> dict[str, Decimal]:
        since_ns = min(order.created_at_ns for order in orders) - HOUR_NS  # the two clocks may differ
        market_ref, *others = {order.market_ref for order in orders}
        counts: dict[str, Decimal] = defaultdict(Decimal)
        for fill in await read_fills(
            self._session, self._catalogue, since_ns, None if others else market_ref
        ):
            if fill.order_ref and not fill.has_failed:
                counts[fill.order_ref] += fill.count
        return counts
