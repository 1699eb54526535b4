"""What the server remembers of an account between passes of reconciliation, and from before it started."""

import asyncio
from collections import Counter
from dataclasses import dataclass, field
from decimal import Decimal

from signoff_server.core.marks import Bounds, Pricing, any_price
from signoff_server.core.records import Position, VenueOrder
from signoff_server.desk.context.action_watch import ActionWatch
from signoff_shared.clock import DAY_NS, SECOND_NS
from signoff_shared.money import ZERO
from signoff_shared.orders import MarketKind, Side

# Reads lag trades, and while trades go on one short gap can follow another without end.
GAP_STILL_NS = 5 * SECOND_NS

Place = tuple[int, Side]  # an instrument's id, and a side
RETRIED_WITHIN_NS = DAY_NS  # of a stray's finding


@dataclass(frozen=True)
class Snapshot:
    """What the last pass saw."""

    as_of_ns: int
    positions: list[Position]
    prices: dict[int, Pricing]  # of what is held, by instrument
    cash_usd: Decimal | None  # free to trade with
    unredeemed_usd: Decimal | None
    equity: Bounds
    day_pnl: Bounds  # the agents'


@dataclass(frozen=True)
class Gap:
    """A position, or the cash, on which the venue and the ledger disagree."""

    figures: tuple[Decimal, Decimal]  # the venue's, and how far it is beyond the ledger's
    since_ns: int
    still_since_ns: int  # when either figure last changed
    may_be_lag: bool  # it was read so soon after a trade in the ledger that it may not have shown that trade

    @staticmethod
    def followed(
        before: "Gap | None",
        figures: tuple[Decimal, Decimal],
        now_ns: int,
        shown_at_ns: int,
        *,
        may_lag: bool,
    ) -> "Gap":
        """A read that may lag starts no stillness, since a trade back would bring the same figures again."""
        if not before or before.figures != figures:
            return Gap(figures, before.since_ns if before else now_ns, now_ns, may_lag)
        if before.may_be_lag and shown_at_ns >= before.still_since_ns:
            return Gap(figures, before.since_ns, now_ns, may_be_lag=False)
        return before

    def has_stood_still(self, by_ns: int) -> bool:
        return by_ns - self.still_since_ns >= GAP_STILL_NS


@dataclass
class Books:
    is_synced: bool = False  # a pass has read its orders, fills and positions since the server started
    first_pass: asyncio.Event = field(default_factory=asyncio.Event)  # set when that pass ends, well or not
    held_refs: set[str] = field(default_factory=set)  # the markets in which the account may hold something
    prices: dict[str, Pricing] = field(default_factory=dict)  # by the venue's id of the market
    price_turns: dict[str, int] = field(default_factory=dict)  # the lowest has waited longest for a quote
    gaps: dict[Place, Gap] = field(default_factory=dict)
    agreed_at_ns: int | None = None  # when the positions first agreed, while their opening is in doubt
    cash_gap: Gap | None = None
    cash_gaps_seen: Counter[Decimal] = field(default_factory=Counter)  # at each pass since it last agreed
    held_back: set[int] = field(default_factory=set)  # instruments with a fill that may be a doubtful send's
    unread: dict[str, str] = field(default_factory=dict)  # what the venue did not give, and why
    actions: ActionWatch = field(default_factory=ActionWatch)
    payments_read_at_ns: int | None = None
    recorded_at_ns: int | None = None  # when its marks and equity were last stored
    # The day on which a loss was last said to be near its cap: the account's, or an agent's, by its scope.
    loss_noted_on: dict[str, str] = field(default_factory=dict)

    def bounds(self, market_ref: str, side: Side, kind: MarketKind) -> Bounds:
        """The price of `side`."""
        pricing = self.prices.get(market_ref)
        return (pricing.bounds if pricing else any_price(kind)).on_side(side)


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
class BeforeStart:
    """What has been learned of orders from before the start. `rollback.py` fills it in."""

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

    def may_repeat(self, request_id: int, *, may_be_retry: bool) -> bool:
        """Whether an earlier server may have sent it. A new request is a retry only by its agent's own id."""
        return may_be_retry or not self.has_looked or request_id <= self.last_request_id

    def has_free_stray(self, now_ns: int) -> bool:
        return any(each.is_free(now_ns) for each in self.strays.values())
