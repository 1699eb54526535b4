"""The words for an order, and the terms that a decision binds."""

from decimal import Decimal
from enum import StrEnum
from typing import Literal, Protocol

from signoff_shared.clock import SECOND_NS, local_time
from signoff_shared.model import View
from signoff_shared.money import ONE, Exact, quantity, usd_price

Mode = Literal["paper", "demo", "live"]
MarketKind = Literal["event", "perp", "future", "spot"]
Side = Literal["yes", "no"]  # always "yes", but on an event
Action = Literal["buy", "sell"]
OrderType = Literal["limit", "market"]
TimeInForce = Literal["gtc", "day", "ioc", "fok"]  # "day" rests until the trading day ends
OrderStatus = Literal["open", "filled", "canceled"]
PaymentKind = Literal["funding", "fee", "rebate", "interest", "dividend", "deposit", "withdrawal"]
# Why a request was made. All but "order" are an operator's closes, which only reduce a position.
Purpose = Literal["order", "close", "flatten", "stop", "take"]

OUTSIDE = ""  # the owner of what was traded outside Signoff, where `None` cannot stand for that


class State(StrEnum):
    """Where a request, or one leg of it, stands."""

    PENDING = "pending"
    APPROVED = "approved"
    SENDING = "sending"
    UNKNOWN = "unknown"
    ACCEPTED = "accepted"
    REFUSED = "refused"
    REJECTED = "rejected"
    EXPIRED = "expired"
    WITHDRAWN = "withdrawn"
    VOIDED = "voided"


def is_operator(name: str | None) -> bool:
    """Operators trade, and own, as "operator:NAME". No agent's name has a colon."""
    return (name or "").startswith("operator:")


def on_side(price: Decimal, side: Side) -> Decimal:
    """A YES price as the price of `side`. It is its own inverse."""
    return price if side == "yes" else ONE - price


def is_long(side: Side, action: Action) -> bool:
    """Whether the order gains when the YES price rises."""
    return (action == "buy") == (side == "yes")


def can_rest(tif: TimeInForce) -> bool:
    return tif in ("gtc", "day")


def in_units(count: Decimal | None, unit: str) -> str:
    """Such as "1 share", "2.5 shares" or "0.0002 BTC". A coin's ticker takes no plural."""
    return f"{quantity(count)} {unit}{'s' * (unit in ('share', 'coin', 'contract') and count != 1)}"


class Counted(Protocol):
    """An instrument or a payoff."""

    def amount(self, count: Decimal, side: Side) -> str: ...


class Terms(View):
    """One order, exactly. Every order has a price bound: a market order is an IOC with a protective limit."""

    instrument_id: int
    side: Side
    action: Action
    count: Exact
    limit_price: Exact  # dollars, for `side`; zero or negative only when margined
    order_type: OrderType = "limit"
    tif: TimeInForce = "gtc"
    reduce_only: bool = False
    post_only: bool = False
    stp_qualifier: str | None = None
    good_till_s: int | None = None  # Unix time at which what still rests is cancelled
    replaces_order_id: int | None = None  # cancelled first; if it has filled meanwhile, this one is not sent

    @property
    def is_long(self) -> bool:
        return is_long(self.side, self.action)

    def with_count(self, count: Decimal) -> "Terms":
        return self.model_copy(update={"count": count})

    def as_approved(self, count: Decimal | None, limit_price: Decimal | None) -> "Terms":
        """`None` leaves that term as it was asked."""
        price = self.limit_price if limit_price is None else limit_price
        return self.model_copy(update={"count": count or self.count, "limit_price": price})

    def headline(self, counted: Counted) -> str:
        """Such as "BUY 400 YES at $0.62 or better, GTC". It holds no free text."""
        flags = [self.tif.upper(), *["post-only"] * self.post_only, *["reduce-only"] * self.reduce_only]
        if self.good_till_s:
            flags[0] = "good till " + local_time(self.good_till_s * SECOND_NS, "%d %b %Y %H:%M")
        if self.replaces_order_id:
            flags.append(f"in place of order {self.replaces_order_id}")
        return (
            f"{self.action.upper()} {counted.amount(self.count, self.side)} "
            f"at {usd_price(self.limit_price)} or better, {', '.join(flags)}"
        )
