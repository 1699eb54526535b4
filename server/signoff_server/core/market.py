"""A market and its book, in the one form that every venue is translated to. Prices are dollars."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal
from functools import cached_property
from typing import Literal

from signoff_server.core.payoff import PAYOFFS, Binary, Payoff
from signoff_shared.clock import SECOND_NS
from signoff_shared.money import MICRO, NANO, ONE, ZERO
from signoff_shared.orders import Action, MarketKind, Side, TimeInForce, on_side

MarketState = Literal["trading", "paused", "closed", "settled"]
BPS = Decimal("0.0001")
# How far from the mark the top of a partial book is still believed, as a share of the mark.
PARTIAL_BOOK_REACH = Decimal("0.01")
RFQ_SAMPLE_LIFE_NS, RFQ_INDEX_LIFE_NS = 30 * SECOND_NS, 10 * SECOND_NS


@dataclass(frozen=True)
class PriceRange:
    """Valid prices from `low` to `high`, both included, in steps of `tick`."""

    low: Decimal
    high: Decimal
    tick: Decimal


@dataclass(frozen=True)
class Fees:
    """A rate on the value traded (`notional`), or on p × (1 − p) for each contract (`variance`)."""

    taker_rate: Decimal
    maker_rate: Decimal  # negative: a rebate
    model: Literal["notional", "variance"] = "notional"
    rounds_up_to_usd: Decimal = MICRO
    is_taken_from_buys: bool = False  # a buyer pays in the coin, and so receives less than the count


@dataclass(frozen=True)
class MarginSpec:
    initial_rate: Decimal
    maintenance_rate: Decimal
    risk_floor: Decimal  # the least price that risk is measured at: a price of zero is not a risk of zero
    band_rate: Decimal | None  # of `Market.risk_price(mark)`: how far from the mark the venue takes orders
    funding_cap_rate: Decimal | None = None  # for each interval; perpetuals only
    funding_cap_usd: Decimal | None = None  # for each contract and interval


@dataclass(frozen=True)
class Hours:
    """One trading day of a market that shuts overnight."""

    opens_at_ns: int
    shuts_at_ns: int


@dataclass(frozen=True)
class Market:
    ref: str  # the venue's own id
    symbol: str
    title: str
    kind: MarketKind
    state: MarketState
    prices: tuple[PriceRange, ...]  # of YES, ascending
    fees: Fees
    count_step: Decimal = ONE
    min_count: Decimal = ONE
    min_resting_count: Decimal | None = None  # where an order that rests has a minimum of its own
    min_buy_usd: Decimal = ZERO  # of count × limit
    contract_size: Decimal = ONE
    unit: str = "contract"  # on spot: "share", or the coin, such as "BTC"
    tifs: tuple[TimeInForce, ...] = ("gtc", "ioc", "fok")  # those that it takes; the first is the default
    fraction_tifs: tuple[TimeInForce, ...] | None = None  # if a count that is not whole takes only some
    hours: tuple[Hours, ...] | None = None  # today's and the next few, in order. None: it never shuts
    margin: MarginSpec | None = None  # set exactly when the payoff is margined
    criterion: str | None = None
    rule_notes: tuple[str, ...] = ()  # what else the venue says of how it ends, such as its sources
    closes_at_ns: int | None = None
    price_feed: str | None = None
    has_partial_book: bool = False  # only one exchange's top level: more trades elsewhere, and maybe nearer
    simulated: bool = False
    is_rfq: bool = False  # no book: an order asks for a quote, cannot be cancelled, and fills or expires
    takes_fok_buys: bool = True  # else it would not hold one to its count
    sizes_buys_in_cash: bool = False  # every buy is a stake of count × limit, so a better price gets more
    why_no_order: str | None = None  # where the account can hold it, and Signoff never trades it
    why_no_close: str | None = None  # where no order that Signoff can send would close a position
    settled_price: Decimal | None = None  # of YES, once it is settled
    last_price: Decimal | None = None  # of YES, at the last trade; where the book does not carry it
    aliases: Mapping[str, str] = field(default_factory=dict)  # "yes_token", "no_token", "condition", "slug"
    categories: tuple[str, ...] = ()
    outcomes: tuple[str, ...] = ("Yes", "No")  # what the venue calls YES and NO
    indicative_prices: tuple[Decimal | None, ...] = ()  # of `outcomes`, from a listing; never a quote
    event_ref: str | None = None  # shared by the markets on one game, election or day's weather
    exclusive_set: str | None = None  # shared by markets of which at most one can resolve YES

    @cached_property
    def payoff(self) -> Payoff:
        # The unit goes into sentences that hold no free text of the venue's.
        unit = self.unit if re.fullmatch(r"[A-Za-z0-9]{1,12}", self.unit) else "coin"
        risk_floor = self.margin.risk_floor if self.margin else ZERO
        return PAYOFFS[self.kind](self.contract_size, risk_floor, unit if self.kind == "spot" else None)

    def facing(self, book: "Book", side: Side, action: Action) -> list["Level"]:
        """What an order can expect to trade against, best first.

        A partial book stands for any size. Where its top is missing or far off, the last trade is believed.
        """
        levels = book.facing(side, action)
        if not self.has_partial_book or not (book.bids or book.asks):
            return levels
        quote, price = book.quote(self), levels[0].price if levels else None
        if quote.mark_for(self.payoff) is None and (last := quote.last_price) is not None:
            last = min(max(last, quote.bid or last), quote.ask or last)
            if price is None or abs(price - last) > PARTIAL_BOOK_REACH * last:
                price = last
        return [] if price is None else [Level(price, self.payoff.most_count)]

    def trading_day(self, now_ns: int) -> Hours | None:
        """The one that is under way, or else the next, if that is known."""
        return next((day for day in self.hours or () if now_ns < day.shuts_at_ns), None)

    def is_shut(self, now_ns: int) -> bool:
        """Outside its hours. Its `state` stays "trading", since the venue would queue an order."""
        day = self.trading_day(now_ns)
        return self.hours is not None and (day is None or now_ns < day.opens_at_ns)

    def is_sibling_of(self, other: "Market") -> bool:
        """Whether it is the same market, or in the same event."""
        names = ((market.ref, market.event_ref, market.exclusive_set) for market in (self, other))
        return any(ours and ours == theirs for ours, theirs in zip(*names, strict=True))

    def risk_price(self, *prices: Decimal | None) -> Decimal:
        """The price that one unit's risk is measured at: $1 on an event, else the largest in size."""
        return self.payoff.risk_price(*prices)

    def fee_usd(self, count: Decimal, price: Decimal, *, is_maker: bool) -> Decimal:
        """The fee on one fill, at the price of the side traded."""
        fees = self.fees
        base = price * (ONE - price) if fees.model == "variance" else abs(price) * self.contract_size
        exact = (fees.maker_rate if is_maker else fees.taker_rate) * count * base
        return exact.quantize(fees.rounds_up_to_usd, ROUND_CEILING)

    def received_count(self, count: Decimal, *, is_maker: bool) -> Decimal:
        """What a buy brings in. A fee that is taken in the coin is rounded up."""
        rate = self.fees.maker_rate if is_maker else self.fees.taker_rate
        return count - (count * rate).quantize(NANO, ROUND_CEILING) if self.fees.is_taken_from_buys else count

    def valid_prices_around(self, price: Decimal, side: Side) -> tuple[Decimal | None, Decimal | None]:
        """The nearest valid prices of `side` at or below `price`, and at or above it."""
        yes_price = on_side(price, side)
        nearby = {
            on_side(min(max(snapped, band.low), band.high), side)
            for band in self.prices
            for rounding in (ROUND_FLOOR, ROUND_CEILING)
            for snapped in [band.low + ((yes_price - band.low) / band.tick).to_integral(rounding) * band.tick]
        }
        return (
            max((valid for valid in nearby if valid <= price), default=None),
            min((valid for valid in nearby if valid >= price), default=None),
        )


@dataclass(frozen=True)
class Names:
    """What Signoff and the venue call a market."""

    instrument_id: int
    kind: MarketKind
    ref: str
    aliases: Mapping[str, str]
    contract_size: Decimal
    event_ref: str | None = None
    exclusive_set: str | None = None


@dataclass(frozen=True)
class Level:
    price: Decimal
    count: Decimal


@dataclass(frozen=True)
class RfqSample:
    """What an RFQ market's reference price, `Book.venue_mark`, was derived from. It promises no fill."""

    bid: Decimal
    ask: Decimal
    sampled_at_ns: int
    index_seen_at_ns: int

    def is_fresh(self, now_ns: int) -> bool:
        ages = ((self.sampled_at_ns, RFQ_SAMPLE_LIFE_NS), (self.index_seen_at_ns, RFQ_INDEX_LIFE_NS))
        return all(abs(now_ns - at_ns) <= life_ns for at_ns, life_ns in ages)


@dataclass(frozen=True)
class Quote:
    """The top of a book and the last trade, in YES prices. `None`: there is none."""

    bid: Decimal | None
    ask: Decimal | None
    last_price: Decimal | None
    as_of_ns: int
    venue_mark: Decimal | None = None

    @property
    def mark(self) -> Decimal | None:
        """Of an event or a margined contract. Where it may be spot, ask `mark_for`."""
        return self.mark_for(Binary())

    def mark_for(self, payoff: Payoff) -> Decimal | None:
        """The venue's own mark, else the middle of a tight book. The middle of a wide one is no price."""
        if self.venue_mark is not None or self.bid is None or self.ask is None:
            return self.venue_mark
        return (self.bid + self.ask) / 2 if payoff.is_tight(self.bid, self.ask) else None


@dataclass(frozen=True)
class Book:
    """Best first, in YES prices: a NO bid at q is an ask at 1 − q."""

    bids: tuple[Level, ...]
    asks: tuple[Level, ...]
    as_of_ns: int
    venue_mark: Decimal | None = None
    index_price: Decimal | None = None
    rfq: RfqSample | None = None
    last_price: Decimal | None = None  # of the last trade

    def quote(self, market: Market | None = None) -> Quote:
        """With the market's last trade, if the book has none."""
        bid, ask = (levels[0].price if levels else None for levels in (self.bids, self.asks))
        last_price = market.last_price if market and self.last_price is None else self.last_price
        return Quote(bid, ask, last_price, self.as_of_ns, self.venue_mark)

    def mark(self, side: Side = "yes") -> Decimal | None:
        """What this book alone gives."""
        return None if (mark := self.quote().mark) is None else on_side(mark, side)

    def facing(self, side: Side, action: Action) -> list[Level]:
        """What an order would trade against, best first, in the prices of its own side."""
        levels = self.asks if (action == "buy") == (side == "yes") else self.bids
        return [Level(on_side(level.price, side), level.count) for level in levels if level.count > ZERO]
