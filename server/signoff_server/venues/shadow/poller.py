"""Read the real markets in which the account has a stake, sparingly, and let the account follow them."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from weakref import WeakValueDictionary

from signoff_server.core.records import Trade
from signoff_server.venues.protocol import HasTrades, Venue, if_found
from signoff_server.venues.shadow.ledger import Storage
from signoff_server.venues.shadow.matching import Snapshot, follow, tape_needed_after_ns
from signoff_shared.clock import MINUTE_NS, SECOND_NS, Clock

WITH_ORDERS_EVERY_NS = 5 * SECOND_NS
FOR_SETTLEMENT_EVERY_NS = 5 * MINUTE_NS
TAPE_PAGES = (50, 500, 500, 500)  # the first is nearly always enough; older trades than these are missed
_MOST_AT_ONCE = 8  # so that one read of the account ends in time; the next takes the rest


class Poller:
    def __init__(self, public: Venue, storage: Storage, clock: Clock) -> None:
        self._public, self._storage, self._clock = public, storage, clock
        self._tape = public if isinstance(public, HasTrades) else None
        self._polled_at_ns: dict[str, int] = {}
        self._turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def catch_up(self) -> None:
        """If a market cannot be read this raises, since the account may then be out of date."""
        with self._storage.open() as ledger:
            every_ns = dict.fromkeys(ledger.file.markets_used(), FOR_SETTLEMENT_EVERY_NS)
            every_ns |= {order.market_ref: WITH_ORDERS_EVERY_NS for order in ledger.resting.values()}
        due = [ref for ref in every_ns if self._is_due(ref, every_ns[ref])]
        due.sort(key=lambda ref: self._polled_at_ns.get(ref, 0))
        polls = (self.poll(ref, unless_within_ns=every_ns[ref]) for ref in due[:_MOST_AT_ONCE])
        for failure in await asyncio.gather(*polls, return_exceptions=True):
            if failure is not None:
                raise failure

    async def poll(self, market_ref: str, *, unless_within_ns: int) -> None:
        async with self._turn(market_ref):
            is_due = self._is_due(market_ref, unless_within_ns)
            if is_due and not await if_found(self._poll(market_ref, needs_book=False)):
                self._polled_at_ns[market_ref] = self._clock()  # one delisted market stops no other

    @asynccontextmanager
    async def fresh(self, market_ref: str) -> AsyncIterator[Snapshot]:
        """For a new order. Older orders have had their turn at the book, and no older book can follow it."""
        async with self._turn(market_ref):
            yield await self._poll(market_ref, needs_book=True)

    def poll_soon(self, market_ref: str) -> None:
        self._polled_at_ns.pop(market_ref, None)

    def _turn(self, market_ref: str) -> asyncio.Lock:
        return self._turns.setdefault(market_ref, asyncio.Lock())

    def _is_due(self, market_ref: str, every_ns: int) -> bool:
        return not 0 <= self._clock() - self._polled_at_ns.get(market_ref, 0) < every_ns

    async def _poll(self, market_ref: str, *, needs_book: bool) -> Snapshot:
        with self._storage.open() as ledger:
            after_ns = tape_needed_after_ns(ledger, market_ref)
        market = await self._public.market(market_ref)
        trades = [] if after_ns is None else await self._trades(market_ref, after_ns)
        has_use_for_book = market.state == "trading" and (needs_book or after_ns is not None)
        seen = Snapshot(market, await self._public.book(market_ref) if has_use_for_book else None, trades)
        with self._storage.open() as ledger:
            follow(ledger, seen)
        self._polled_at_ns[market_ref] = self._clock()
        return seen

    async def _trades(self, market_ref: str, after_ns: int) -> list[Trade]:
        trades: list[Trade] = []
        cursor = None
        if self._tape is None or self._clock() <= after_ns:
            return trades
        for limit in TAPE_PAGES:
            page = await self._tape.trades(market_ref, limit=limit, cursor=cursor)
            new = [trade for trade in page.items if trade.at_ns > after_ns]
            trades, cursor = trades + new, page.next_cursor
            if cursor is None or len(new) < len(page.items):
                break
        return trades
