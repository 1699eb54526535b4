"""What a server has learned of an account's orders from before it started. `rollback.py` fills it in."""

import asyncio
from dataclasses import dataclass, field
from decimal import Decimal

from signoff_server.core.records import VenueOrder
from signoff_shared.clock import DAY_NS
from signoff_shared.money import ZERO

RETRIED_WITHIN_NS = DAY_NS  # of a stray's finding


@dataclass(frozen=True)
class Stray:
    """An order at the venue that the store did not know, and that Signoff may have sent."""

    order: VenueOrder
    is_whole: bool  # else only its fills were shown
    notional_usd: Decimal = ZERO  # if it is surely Signoff's
    found_at_ns: int = 0
    is_taken: bool = False  # a request has been matched with it

    def is_free(self, now_ns: int) -> bool:
        """Whether a new request may yet be an agent's retry of it."""
        return not self.is_taken and now_ns - self.found_at_ns < RETRIED_WITHIN_NS


@dataclass
class Past:
    started_at_ns: int
    has_looked: bool = False
    has_seen_all: bool = False  # a look began when the venue's read lag had passed
    # As the store was at the start. Any order that it has lost is later than `since_ns`.
    since_ns: int | None = None
    last_request_id: int = 0
    last_order_id: int = 0
    fills_since_ns: int = 0
    fill_refs: set[str] = field(default_factory=set)  # of those booked since then
    strays: dict[str, Stray] = field(default_factory=dict)  # by the venue's ref
    looking: asyncio.Lock = field(default_factory=asyncio.Lock)

    def may_repeat(self, request_id: int, *, is_named: bool) -> bool:
        """Whether an earlier server may have sent it. A new request is a retry only by its agent's own id."""
        return is_named or not self.has_looked or request_id <= self.last_request_id

    def has_free_stray(self, now_ns: int) -> bool:
        return any(each.is_free(now_ns) for each in self.strays.values())
