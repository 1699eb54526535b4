"""What the server remembers of an account's books between passes of reconciliation."""

import asyncio
from collections import Counter
from dataclasses import dataclass, field
from decimal import Decimal

from signoff_server.core.marks import Bounds, Pricing, any_price
from signoff_server.core.records import Position
from signoff_shared.clock import SECOND_NS
from signoff_shared.orders import MarketKind, Side

# Reads lag trades, and while trades go on one short gap can follow another without end.
GAP_STILL_NS = 5 * SECOND_NS

Place = tuple[int, Side]  # an instrument's id, and a side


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

    @staticmethod
    def followed(before: "Gap | None", figures: tuple[Decimal, Decimal], now_ns: int) -> "Gap":
        if before and before.figures == figures:
            return before
        return Gap(figures, before.since_ns if before else now_ns, still_since_ns=now_ns)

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
    cash_gap: Gap | None = None
    cash_gaps_seen: Counter[Decimal] = field(default_factory=Counter)  # at each pass since it last agreed
    held_back: set[int] = field(default_factory=set)  # instruments with a fill that may be a doubtful send's
    unread: dict[str, str] = field(default_factory=dict)  # what the venue did not give, and why
    payments_read_at_ns: int | None = None
    recorded_at_ns: int | None = None  # when its marks and equity were last stored
    loss_noted_on: str = ""  # the day on which its loss was last said to be near the cap

    def bounds(self, market_ref: str, side: Side, kind: MarketKind) -> Bounds:
        """The price of `side`."""
        pricing = self.prices.get(market_ref)
        return (pricing.bounds if pricing else any_price(kind)).on_side(side)
