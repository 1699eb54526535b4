"""One market for an operator: its book, trades, rules and chart. A part that is missing says why."""

import asyncio

from signoff_server.core import market_wording as wording
from signoff_server.core.market import Book, Level, Market
from signoff_server.core.records import RESOLUTION_S, FundingRate, Resolution
from signoff_server.desk.context.desk import Desk
from signoff_server.desk.marketdata.browsing import kept, listed_price, market_view, quote_view, recent_market
from signoff_server.desk.marketdata.markets import venue_with
from signoff_server.desk.marketdata.resolving import Resolved, by_ids
from signoff_server.venues.protocol import HasCandles, HasFunding, HasTrades
from signoff_shared.api.markets import Chart, ChartSpan, MarketDetail, TradeView
from signoff_shared.api.ticket import Depth
from signoff_shared.api.views import Point
from signoff_shared.clock import SECOND_NS
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal, or_none, or_refusal

BOOK_LEVELS, MOST_TRADES = 20, 40
TRADES_KEPT_S, CHART_KEPT_S, FUNDING_KEPT_S = 5, 60, 60
CHART_BARS: dict[ChartSpan, tuple[Resolution, int]] = {
    "6h": ("5m", 72),
    "1d": ("15m", 96),
    "1w": ("1h", 168),
    "3mo": ("1d", 90),
}


async def get_detail(desk: Desk, instrument_id: int) -> MarketDetail:
    found = await _find(desk, instrument_id)
    account, ref = found.account, found.ref
    read_market, read_book, (trades, no_trades), funding = await asyncio.gather(
        or_refusal(recent_market(found)), or_refusal(account.book(ref)), _trades(found), _funding(found)
    )
    market = account.last_market(ref) if isinstance(read_market, Refusal) else read_market
    is_away = isinstance(read_book, Refusal) and read_book.code is Code.VENUE_UNAVAILABLE
    book = read_book if isinstance(read_book, Book) else account.last_book(ref) if is_away else None
    failure = read_book if is_away else read_market
    listed = None if is_away or isinstance(read_market, Refusal) else listed_price(read_market, desk.clock())
    rules = "\n".join([market.criterion or "", *market.rule_notes]).strip() if market else ""
    return MarketDetail(
        market=market_view(account, found.instrument, market),
        problem=failure.cause if isinstance(failure, Refusal) else None,
        quote=quote_view(found, book.quote(market)) if book else listed,
        bids=_depth(book.bids if book else ()),
        asks=_depth(book.asks if book else ()),
        no_book=_why_no_book(market, book or read_book),
        trades=trades,
        no_trades=no_trades,
        rules=rules or None,
        no_rules=None if rules else wording.why_no_rules(market) if market else "They could not be read.",
        terms=wording.terms(market, book, funding) if market else [],
    )


async def get_chart(desk: Desk, instrument_id: int, span: ChartSpan) -> Chart:
    """Each point is a bar's close, at the bar's end."""
    found = await _find(desk, instrument_id)
    account, ref, (resolution, bars) = found.account, found.ref, CHART_BARS[span]
    if not account.offers(HasCandles):
        return Chart(points=[], no_points="This venue gives no price history.")
    venue, now_ns, bar_s = venue_with(account, HasCandles), desk.clock(), RESOLUTION_S[resolution]
    now_s = now_ns // SECOND_NS
    after_s = now_s - bars * bar_s
    try:
        candles = await kept(
            account,
            ("chart", ref, span),
            lambda: venue.candles(ref, resolution, from_s=after_s + 1, to_s=now_s, limit=bars),
            CHART_KEPT_S,
        )
    except Refusal as refusal:
        return Chart(points=[], no_points=_unread(refusal))
    points = [Point(at_ns=min((bar.start_s + bar_s) * SECOND_NS, now_ns), value=bar.close) for bar in candles]
    return Chart(points=points, no_points=None if points[1:] else "Too few prices in this time to draw.")


async def _find(desk: Desk, instrument_id: int) -> Resolved:
    if not (found := await by_ids(desk, [instrument_id])):
        cause = f"No account of this server has a market with the id {instrument_id}."
        raise Refusal(Code.NOT_FOUND, cause, hint="Search for it by its words.")
    return found[0]


async def _trades(found: Resolved) -> tuple[list[TradeView], str | None]:
    account, ref = found.account, found.ref
    if not account.offers(HasTrades):
        return [], "This venue gives no trades."
    venue = venue_with(account, HasTrades)
    try:
        page = await kept(
            account, ("tape", ref), lambda: venue.trades(ref, limit=MOST_TRADES, cursor=None), TRADES_KEPT_S
        )
    except Refusal as refusal:
        return [], _unread(refusal)
    return [TradeView(**vars(each)) for each in page.items], None if page.items else "No trades yet."


async def _funding(found: Resolved) -> FundingRate | None:
    account, ref = found.account, found.ref
    if found.instrument.kind != "perp" or not account.offers(HasFunding):
        return None
    venue = venue_with(account, HasFunding)
    page = await or_none(
        kept(
            account, ("funding", ref), lambda: venue.funding_rates(ref, limit=1, cursor=None), FUNDING_KEPT_S
        )
    )
    return page.items[0] if page and page.items else None


def _depth(levels: tuple[Level, ...]) -> list[Depth]:
    return [Depth(price=level.price, count=level.count) for level in levels if level.count][:BOOK_LEVELS]


def _why_no_book(market: Market | None, book: Book | Refusal) -> str | None:
    if isinstance(book, Refusal):
        return _unread(book)
    if book.bids or book.asks:
        return None
    if market and market.is_rfq:
        return "It trades by request for quote, so it has no book."
    return f"It is {market.state}." if market and market.state != "trading" else "Nobody bids or offers."


def _unread(refusal: Refusal) -> str:
    """A locked account is explained once, as the market's `problem`."""
    return "The account is locked." if refusal.details.get("reason") == "locked" else refusal.cause
