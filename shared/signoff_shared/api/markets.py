"""What an operator is shown of a market. An event's prices are those of YES.

Symbols, titles, rules and problems may hold venue text.
"""

from typing import Literal

from signoff_shared.api.sentences import Fact
from signoff_shared.api.ticket import Depth
from signoff_shared.api.views import InstrumentView, Point
from signoff_shared.model import View
from signoff_shared.money import Exact
from signoff_shared.orders import Action

ChartSpan = Literal["6h", "1d", "1w", "3mo"]
MOST_AT_ONCE = 100  # markets that one call describes or quotes


class MarketView(InstrumentView):
    account: str
    state: Literal["trading", "paused", "closed", "settled", "unknown"]  # unknown: the venue did not say
    closes_at_ns: int | None = None
    settled_price: Exact | None = None
    # When it opens and shuts, today and on the next few days. None: it never shuts. Empty: unknown.
    hours_ns: list[tuple[int, int]] | None = None
    became_id: int | None = None  # the instrument that it is now, after a symbol change or a merger


class MarketPage(View):
    markets: list[MarketView]
    next_cursor: str | None = None  # a page may be short, or empty, and still have one
    problem: str | None = None  # why the venue was not searched; the markets are then those seen before


class QuoteView(View):
    bid: Exact | None
    ask: Exact | None
    last: Exact | None  # the last trade, where the venue gives it with the quote
    mark: Exact | None  # as a position would be valued
    as_of_ns: int


class TradeView(View):
    at_ns: int
    price: Exact
    count: Exact
    taker_action: Action


class MarketDetail(View):
    """Each `no_` field says why that part is empty."""

    market: MarketView
    problem: str | None  # the venue is away or the account is locked, so the rest is as last read
    quote: QuoteView | None
    bids: list[Depth]  # best first
    asks: list[Depth]
    no_book: str | None
    trades: list[TradeView]  # newest first
    no_trades: str | None
    rules: str | None  # the venue's own words on how it resolves
    no_rules: str | None
    terms: list[Fact]


class Chart(View):
    points: list[Point]  # oldest first
    no_points: str | None  # why there are too few to draw
