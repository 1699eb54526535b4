"""What an adapter provides. It tries each write once. The desk shares its reads; some adapters cache too.

A read that fails raises `Refusal`: `venue_unavailable` when there is no answer, `not_found` for a market
that the venue does not have, `invalid_argument` for a bad cursor.
"""

from collections.abc import Awaitable, Callable, Mapping
from contextvars import ContextVar
from dataclasses import dataclass
from decimal import Decimal
from typing import Protocol, TypeVar, runtime_checkable

from signoff_server.core.corporate_actions import CorporateAction
from signoff_server.core.market import Book, Market, Quote
from signoff_server.core.records import (
    Balance,
    Candle,
    Fill,
    FundingPayment,
    FundingRate,
    FundingTotals,
    Ladder,
    MarginState,
    MarketQuery,
    OpenInterest,
    Page,
    Payment,
    Position,
    PowerPrice,
    Resolution,
    Session,
    Settlement,
    Statement,
    Trade,
    Transfer,
    VenueOrder,
    VenueStatus,
)
from signoff_server.core.sports import Competition, Fixture, Question, Sport
from signoff_shared.api.actions import PaperFault
from signoff_shared.clock import DAY_NS
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.finding import Finding
from signoff_shared.orders import Mode, Side, Terms

T = TypeVar("T")


@dataclass(frozen=True)
class Capabilities:
    protection: str  # a sentence: what guards resting orders if Signoff itself dies
    simulated: bool = False  # its prices come from a model
    trades_only_spot: bool = False
    nets_yes_against_no: bool = False  # a sell with nothing to close would open the other side
    may_oversell: bool = False  # and no flag on an order prevents that
    read_lag_ns: int = 0  # how long a write may take to show in reads
    reads_keep_ns: int = 0  # how long one read may serve every caller
    fills_final_after_ns: int = 0  # how long a fill may yet turn out to have failed
    payment_lag_ns: int = DAY_NS  # how long after the time that it bears a payment may show or change
    position_dust: Decimal = Decimal(0)  # it rounds positions, so a gap up to this size is none
    shows_client_ids: bool = False  # its record of an order gives the `unique_id` that it was sent under
    shows_filled_orders: bool = False  # `order` finds one that has filled, whoever placed it
    poll_every_s: float = 2.0
    heartbeat_every_s: float | None = None  # set when it is a `HasHeartbeat` and the user asked for that


@dataclass(frozen=True)
class Prepared:
    """An order that is ready to go. It is committed to the store before it is sent."""

    identity: str  # how the venue's records will name it: a client id, or a hash
    market_ref: str
    payload: str  # all that `send` and `find` need; never a secret
    prepared_at_ns: int


@dataclass(frozen=True)
class Accepted:
    order: VenueOrder
    fills: tuple[Fill, ...] = ()  # those that the reply carried; `Venue.fills` reports them again


@dataclass(frozen=True)
class Refused:
    """Provably not placed."""

    code: Code
    reason: str


@dataclass(frozen=True)
class Unknown:
    """It may have been placed."""

    reason: str


class Venue(Protocol):
    capabilities: Capabilities

    async def markets(self, query: MarketQuery) -> Page[Market]: ...

    async def market(self, market_ref: str, /) -> Market: ...

    async def book(self, market_ref: str, /) -> Book: ...

    async def balances(self) -> list[Balance]: ...

    async def positions(self) -> list[Position]: ...

    async def open_orders(self) -> list[VenueOrder]: ...

    async def order(self, order_ref: str, market_ref: str, /) -> VenueOrder | None: ...

    async def fills(self, since_ns: int) -> list[Fill]:
        """All of the account's fills at or after a time, oldest first. It may add one that showed late."""

    async def settlements(self, since_ns: int) -> list[Settlement]: ...

    async def status(self) -> VenueStatus: ...

    async def prepare(self, market: Market, terms: Terms, unique_id: str) -> Prepared:
        """Build the order without placing it. `unique_id` is 32 hex digits, and this order's alone.

        Any wait for a rate limit belongs here: a halt is looked for between this and `send`.
        """

    async def send(self, prepared: Prepared) -> Accepted | Refused | Unknown:
        """Try once."""

    async def find(self, prepared: Prepared) -> Accepted | Refused | None:
        """Look for evidence of what became of a send. `None`, an empty look-up, settles nothing."""

    async def cancel(self, order_ref: str, market_ref: str, /) -> VenueOrder | None:
        """Try once, and return the order as it then stands; one that had ended is no error.

        It raises `order_not_open` only if the venue says that the order has ended, and has no record of it.
        """

    async def close(self) -> None: ...


@dataclass(frozen=True)
class Connection:
    """What a venue's folder makes of an account's settings."""

    venue: Venue
    venue_name: str
    mode: Mode
    can_trade: bool
    fingerprint: str  # changes with the venue, environment, host or key; it holds no secret
    exchanges: tuple[str, ...] = ()  # those whose ParlayX tools it can serve
    sites: tuple[str, ...] = ()  # the domains whose links `Venue.markets` takes as a query's text


@runtime_checkable
class HasHeartbeat(Protocol):
    async def heartbeat(self) -> None:
        """Put off the venue's own timer, which cancels resting orders once Signoff falls silent."""


@runtime_checkable
class HasCheckup(Protocol):
    async def checkup(self) -> list[Finding]:
        """For `signoff doctor`. It changes nothing, and reports a failure instead of raising it."""


@runtime_checkable
class HasUnfilledOrders(Protocol):
    async def unfilled_orders(self, since_ns: int) -> list[VenueOrder]:
        """Those placed at or after a time that ended with no fill, of which no other list has a trace."""


@runtime_checkable
class HasPayments(Protocol):
    async def payments(self, since_ns: int) -> list[Payment]:
        """Those at or after a time, and none that a fill's fee or `HasFunding` already reports."""


@runtime_checkable
class HasTransfers(HasPayments, Protocol):
    async def transfers(self, since_ns: int) -> list[Transfer]:
        """Those at or after a time. It is called just after `payments`, and may share its read."""


@runtime_checkable
class HasCorporateActions(Protocol):
    async def corporate_actions(self, since_ns: int) -> list[CorporateAction]:
        """Those entered in the account at or after a time, each only once it is whole."""

    async def announced_actions(self, market_refs: list[str], since_ns: int, /) -> list[CorporateAction]:
        """Those of these markets from about that time on, with the next few days', whoever holds them."""


@runtime_checkable
class HasQuotes(Protocol):
    async def quotes(self, market_refs: list[str], /) -> dict[str, Quote]:
        """For up to 100 markets, in a call or two. One that the venue does not give is left out."""


@runtime_checkable
class HasPositionLookup(Protocol):
    async def positions_in(self, market_refs: list[str], /) -> list[Position]:
        """Asked for markets that the ledger holds and `positions` left out, since its list may hide some."""


@runtime_checkable
class HasOutcomeTokens(Protocol):
    def pin_outcomes(self, aliases: Mapping[str, Mapping[str, str]]) -> None:
        """Take each known market's stored `Market.aliases`, by its ref, so that its YES stays its YES.

        It is called once, before any read.
        """


# What `Venue.cancel` would return or raise.
CancelAnswer = VenueOrder | Refusal | None


# A batch that a rate limit makes slow calls this for each cancel that the venue takes. A halt then waits on.
ON_CANCEL_TAKEN: ContextVar[Callable[[], None]] = ContextVar("on_cancel_taken", default=lambda: None)


@runtime_checkable
class HasBatchCancel(Protocol):
    most_in_batch: int

    async def cancel_batch(self, orders: list[VenueOrder]) -> list[CancelAnswer]:
        """Cancel by id, and answer for each as surely as `cancel` does. `orders` are as last seen."""


@runtime_checkable
class HasDecrease(Protocol):
    async def decrease(self, order_ref: str, market_ref: str, resting_count: Decimal, /) -> VenueOrder | None:
        """Leave at most this many resting, in their place in the queue. `count` falls by what is taken."""


@runtime_checkable
class HasQueuePositions(Protocol):
    async def queue_positions(self, market_refs: list[str], /) -> dict[str, Decimal]:
        """The contracts ahead of each of the account's resting orders, by the order's `ref`."""


@runtime_checkable
class HasAliases(Protocol):
    async def market_by_alias(self, alias: str, value: str) -> Market:
        """By a key of `Market.aliases`, or by "token" for either side's."""


@runtime_checkable
class HasSports(Protocol):
    async def sports(self) -> list[Sport]: ...

    async def competitions(self, sport_ref: str | None) -> list[Competition]: ...

    async def fixtures(self, competition_ref: str) -> list[Fixture]: ...

    async def questions(self, fixture_ref: str) -> list[Question]: ...

    async def look_up(self, identifiers: dict[str, str]) -> list[Question]:
        """By one of token_id, condition_id, slug and ticker, or by strike_id with event_id."""


@runtime_checkable
class HasLadder(Protocol):
    async def ladder(self) -> Ladder: ...


@runtime_checkable
class HasAdmission(Protocol):
    async def would_refuse(self, market: Market, terms: Terms) -> Refused | None:
        """What `send` would say right now. It changes nothing."""


@runtime_checkable
class HasCandles(Protocol):
    async def candles(
        self, market_ref: str, resolution: Resolution, /, *, from_s: int | None, to_s: int, limit: int
    ) -> list[Candle]:
        """The latest `limit` bars that start within the range, ends included, oldest first."""


@runtime_checkable
class HasTrades(Protocol):
    async def trades(self, market_ref: str, /, *, limit: int, cursor: str | None) -> Page[Trade]:
        """Newest first."""


@runtime_checkable
class HasMargin(Protocol):
    async def margin(self) -> MarginState: ...


@runtime_checkable
class HasStatement(Protocol):
    async def statement(self) -> Statement: ...


@runtime_checkable
class HasSession(Protocol):
    async def session(self) -> Session: ...


@runtime_checkable
class HasFunding(Protocol):
    async def funding_rates(self, market_ref: str, *, limit: int, cursor: str | None) -> Page[FundingRate]:
        """Newest first."""

    async def funding_payments(
        self, market_ref: str | None, *, since_ns: int, limit: int, cursor: str | None
    ) -> Page[FundingPayment]:
        """Newest first."""

    async def funding_totals(self) -> list[FundingTotals]: ...


@runtime_checkable
class HasOpenInterest(Protocol):
    async def open_interest(self) -> list[OpenInterest]: ...


@runtime_checkable
class HasPowerPrices(Protocol):
    async def power_prices(self) -> list[PowerPrice]: ...


@runtime_checkable
class HasRehearsal(Protocol):
    """What `signoff paper` can do to a simulated venue. These work while it is down."""

    async def move_price(self, market_ref: str, price: Decimal) -> None: ...

    async def resolve_event(self, market_ref: str, outcome: Side) -> None: ...

    async def set_fault(self, fault: PaperFault) -> None: ...

    async def reset(self) -> None:
        """Back to the starting cash, with no position, open order or past fill. No `ref` is reused."""


def bad_cursor() -> Refusal:
    cause = "The cursor is not one that this list gave out."
    return Refusal(Code.INVALID_ARGUMENT, cause, hint="Start again without a cursor.")


async def if_found(read: Awaitable[T]) -> T | None:
    """`None` for what the venue does not have. Any other failure is raised."""
    try:
        return await read
    except Refusal as refusal:
        if refusal.code is not Code.NOT_FOUND:
            raise
        return None
