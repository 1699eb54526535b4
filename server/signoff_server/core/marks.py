"""What a contract is worth: a mark, with its source and age, or else the range that it must lie in."""

from dataclasses import dataclass, replace
from decimal import Decimal

from signoff_server.core.market import Quote
from signoff_server.core.payoff import PAYOFFS
from signoff_shared.api.views import MarkSource, Range
from signoff_shared.money import CENT, MICRO, NANO, ONE, ZERO
from signoff_shared.orders import MarketKind, Side

_ENDLESS = Decimal("Infinity")


@dataclass(frozen=True)
class Bounds:
    """A price or an amount that is known to lie from `low` to `high`. Either end may be infinite."""

    low: Decimal
    high: Decimal

    @classmethod
    def exactly(cls, amount: Decimal) -> "Bounds":
        return cls(amount, amount)

    @property
    def exact(self) -> Decimal | None:
        """Of an amount."""
        return self.low.quantize(MICRO) if self.low == self.high else None

    @property
    def exact_price(self) -> Decimal | None:
        return self.low.quantize(NANO) if self.low == self.high else None

    def __add__(self, other: "Bounds | Decimal") -> "Bounds":
        other = other if isinstance(other, Bounds) else Bounds.exactly(other)
        return Bounds(self.low + other.low, self.high + other.high)

    def clip(self, price: Decimal) -> Decimal:
        return min(max(price, self.low), self.high)

    def on_side(self, side: Side) -> "Bounds":
        return self if side == "yes" else Bounds(ONE - self.high, ONE - self.low)

    def worth_usd(self, units: Decimal) -> "Bounds":
        """The value of `units` at these prices. A doubt of under a cent is none: dust counts at its least."""
        low, high = sorted((units * self.low, units * self.high)) if units else (ZERO, ZERO)
        return Bounds(low, low if high - low < CENT else high)

    def view(self) -> Range:
        low, high = (end.quantize(MICRO) if end.is_finite() else None for end in (self.low, self.high))
        return Range(low_usd=low, high_usd=high)


NOTHING = Bounds.exactly(ZERO)
UNBOUNDED = Bounds(-_ENDLESS, _ENDLESS)


def any_price(kind: MarketKind) -> Bounds:
    payoff = PAYOFFS[kind]
    return Bounds(payoff.lowest_price, payoff.highest_price)


@dataclass(frozen=True)
class Mark:
    price: Decimal  # of YES
    source: MarkSource
    at_ns: int  # when Signoff saw that price
    last_price: Decimal | None  # the last trade then, by which a newer trade is told


@dataclass(frozen=True)
class Pricing:
    """All that is known of one market's YES price."""

    bounds: Bounds
    quoted_at_ns: int
    last_mark: Mark | None = None  # kept while the quote cannot be read, for when it can again

    @property
    def mark(self) -> Mark | None:
        return self.last_mark if self.bounds.exact_price is not None else None

    def unquoted(self, kind: MarketKind) -> "Pricing":
        return replace(self, bounds=any_price(kind))


def price_from(quote: Quote, before: Mark | None, venue_value: Decimal | None, kind: MarketKind) -> Pricing:
    """`venue_value` is the YES price at which the venue values the account's position, if it says."""
    widest = any_price(kind)
    spread = Bounds(
        widest.low if quote.bid is None else quote.bid, widest.high if quote.ask is None else quote.ask
    )

    def seen_now(price: Decimal, source: MarkSource) -> Mark:
        return Mark(price, source, quote.as_of_ns, quote.last_price)

    if (quoted := quote.mark_for(PAYOFFS[kind]())) is not None:
        mark = seen_now(quoted, "book" if quote.venue_mark is None else "venue")
        return Pricing(Bounds.exactly(mark.price), quote.as_of_ns, mark)
    if quote.last_price is not None and (before is None or quote.last_price != before.last_price):
        mark = seen_now(quote.last_price, "trade")
    elif before and (before.source != "venue" or venue_value is None):
        mark = before
    elif venue_value is not None:
        mark = seen_now(venue_value, "venue")
    else:
        return Pricing(spread, quote.as_of_ns)
    if (inside := spread.clip(mark.price)) != mark.price:
        mark = seen_now(inside, "quote")
    return Pricing(Bounds.exactly(mark.price), quote.as_of_ns, mark)
