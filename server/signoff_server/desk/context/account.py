"""An account while the server runs: its venue, the reads that callers share, and its latest figures."""

import asyncio
import logging
from collections import deque
from collections.abc import Awaitable, Callable, Hashable
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Generic, TypeVar

from signoff_server.core.market import Book, Market
from signoff_server.core.records import Position, VenueOrder
from signoff_server.desk.context.book_state import BeforeStart, Books, Snapshot
from signoff_server.desk.context.cancel_queue import CancelQueue
from signoff_server.desk.context.events import Wakeup
from signoff_server.desk.context.exit_state import Flattening, StopWatch
from signoff_server.venues.locked import LockedVenue
from signoff_server.venues.protocol import CancelAnswer, Connection, HasBatchCancel, HasPositionLookup
from signoff_server.venues.remote.throttle import NoTurn, time_limit
from signoff_shared.clock import MINUTE_NS, SECOND_NS, Clock
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.proposal import Proposal

T = TypeVar("T")

log = logging.getLogger(__name__)

READ_TIMEOUT_S = 8
_MOST_KEPT_READS = 4000


@dataclass(frozen=True)
class Reading(Generic[T]):
    value: T
    asked_at_ns: int


@dataclass(frozen=True)
class Clearance:
    """An approval as the dispatcher gets it: in memory, so that editing the database sends nothing."""

    request_id: int
    proposal: Proposal
    counts: list[Decimal]
    limit_price: Decimal | None  # if an operator improved on it
    decided_at_ns: int
    unique_ids: list[str]
    may_be_retry: bool  # its agent gave it an id of its own
    may_wait: bool  # for the open: whoever signed it was shown that the market is shut


class Account:
    def __init__(self, name: str, connection: Connection, clock: Clock) -> None:
        self.name = name
        self.venue = connection.venue
        self.venue_name = connection.venue_name
        self.mode = connection.mode
        self.can_trade = connection.can_trade
        self.fingerprint = connection.fingerprint
        self.exchanges = connection.exchanges
        self.sites = connection.sites
        self.capabilities = connection.venue.capabilities

        self.books = Books()
        self.snapshot: Snapshot | None = None
        self.problem: str | None = None  # why the last pass of reconciliation failed
        self.past = BeforeStart(started_at_ns=clock())
        self.cleared: deque[Clearance] = deque()
        self.sending_leg_id: int | None = None
        self.cancels = CancelQueue(
            self._cancel, self.venue.most_in_batch if isinstance(self.venue, HasBatchCancel) else 1
        )
        self.stop_watch, self.stop_wakeup = StopWatch(), Wakeup()
        self.flattenings: list[Flattening] = []
        self.reconciling = asyncio.Lock()
        self.dispatch_wakeup, self.cancel_wakeup, self.reconcile_wakeup = Wakeup(), Wakeup(), Wakeup()

        self._clock = clock
        self._abilities: dict[type, bool] = {}
        self._kept: dict[Hashable, Reading[Any]] = {}
        self._under_way: dict[Hashable, asyncio.Task[Reading[Any]]] = {}

    @property
    def fill_overlap_ns(self) -> int:
        """How far back fills are read again, since one can show up after a later one has."""
        return MINUTE_NS + self.capabilities.read_lag_ns + self.capabilities.fills_final_after_ns

    @property
    def keeps_a_pass(self) -> int:
        """The `keeps` for which a read lasts from one pass of reconciliation to the next."""
        poll_ns = int(self.capabilities.poll_every_s * SECOND_NS)
        return poll_ns // (self.capabilities.reads_keep_ns or SECOND_NS) + 1

    @property
    def is_locked(self) -> bool:
        return isinstance(self.venue, LockedVenue)

    def offers(self, ability: type) -> bool:
        """Whether the venue has one of the optional protocols."""
        if ability not in self._abilities:  # `isinstance` on a protocol is slow, and tool lists ask often
            self._abilities[ability] = isinstance(self.venue, ability)
        return self._abilities[ability]

    async def ask(self, call: Awaitable[T], *, waits_its_turn: bool = False) -> T:
        """One call to the venue. However it fails, the caller gets a `Refusal`.

        If it `waits_its_turn`, no wait for the rate limit counts against its time.
        """
        try:
            async with time_limit(READ_TIMEOUT_S, from_each_turn=waits_its_turn):
                return await call
        except Refusal:
            raise
        except NoTurn:
            cause = f"The venue's rate limit left no room for the call in {READ_TIMEOUT_S} s."
            raise Refusal(Code.VENUE_UNAVAILABLE, cause) from None
        except TimeoutError:
            raise Refusal(
                Code.VENUE_UNAVAILABLE, f"The venue did not answer in {READ_TIMEOUT_S} s."
            ) from None
        except Exception as error:
            log.exception("account %s: the venue's answer could not be used", self.name)
            raise Refusal(Code.VENUE_UNAVAILABLE, "The venue's answer could not be used.") from error

    async def shared(
        self, key: Hashable, call: Callable[[], Awaitable[T]], *, fresh: bool = False, keeps: int = 1
    ) -> Reading[T]:
        """A read that serves every caller for a moment, or `keeps` moments. A `fresh` one starts now."""

        async def read() -> Reading[T]:
            asked_at_ns = self._clock()
            reading = Reading(await self.ask(call()), asked_at_ns)
            self._kept.pop(key, None)
            self._kept[key] = reading
            if len(self._kept) > _MOST_KEPT_READS:
                del self._kept[next(iter(self._kept))]
            return reading

        if fresh or not self.capabilities.reads_keep_ns:
            return await read()
        kept = self._kept.get(key)
        if kept and 0 <= self._clock() - kept.asked_at_ns < keeps * self.capabilities.reads_keep_ns:
            return kept
        if key not in self._under_way:
            self._under_way[key] = asyncio.create_task(read())
            self._under_way[key].add_done_callback(lambda _: self._under_way.pop(key))
        return await asyncio.shield(self._under_way[key])

    async def market(self, ref: str, *, fresh: bool = False) -> Market:
        return (await self.shared(("market", ref), lambda: self.venue.market(ref), fresh=fresh)).value

    async def book(self, ref: str, *, fresh: bool = False) -> Book:
        return (await self.shared(("book", ref), lambda: self.venue.book(ref), fresh=fresh)).value

    async def positions(self, *, fresh: bool = False, keeps: int = 1) -> Reading[list[Position]]:
        return await self.shared("positions", self._read_positions, fresh=fresh, keeps=keeps)

    async def _read_positions(self) -> list[Position]:
        positions = await self.venue.positions()
        unlisted = sorted(self.books.held_refs.difference(position.market_ref for position in positions))
        if unlisted and isinstance(self.venue, HasPositionLookup):
            return [*positions, *await self.venue.positions_in(unlisted)]
        return positions

    def last_market(self, ref: str) -> Market | None:
        return reading.value if (reading := self._kept.get(("market", ref))) else None

    def last_book(self, ref: str) -> Book | None:
        return reading.value if (reading := self._kept.get(("book", ref))) else None

    def last_positions(self) -> Reading[list[Position]] | None:
        return self._kept.get("positions")

    async def _cancel(self, orders: list[VenueOrder]) -> list[CancelAnswer]:
        venue = self.venue
        try:
            if len(orders) > 1 and isinstance(venue, HasBatchCancel):
                return await self.ask(venue.cancel_batch(orders), waits_its_turn=True)
            [order] = orders
            return [await self.ask(venue.cancel(order.ref, order.market_ref), waits_its_turn=True)]
        except Refusal as refusal:
            return [refusal] * len(orders)
