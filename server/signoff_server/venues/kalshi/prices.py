"""A market's book, trades and candles."""

from decimal import Decimal

from signoff_server.core.market import Book, Level
from signoff_server.core.records import RESOLUTION_S, Candle, Page, Resolution, Trade
from signoff_server.venues.kalshi import replies
from signoff_server.venues.kalshi.api import PAGE_SIZE, Api, segment
from signoff_server.venues.kalshi.catalogue import Catalogue
from signoff_server.venues.kalshi.cursors import read_cursor, write_cursor
from signoff_server.venues.remote.cache import Batched
from signoff_shared.clock import SECOND_NS, Clock, ns_of
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.orders import Action, Side, on_side

# Kalshi refuses a range of over 5,000 periods. This many is also a whole number of every longer bar.
_MOST_PERIODS = 4920
_MOST_CANDLE_READS = 7


class Prices:
    def __init__(self, api: Api, catalogue: Catalogue, clock: Clock) -> None:
        self._api, self._catalogue, self._clock = api, catalogue, clock
        self._books = Batched(self._read_book, self._read_books)

    async def book(self, ticker: str) -> Book:
        asked_at_ns = self._clock()
        bids = await self._books.read(ticker)
        return Book(_levels(bids.yes_dollars, "yes"), _levels(bids.no_dollars, "no"), asked_at_ns)

    async def trades(self, ticker: str, *, limit: int, cursor: str | None) -> Page[Trade]:
        listing = f"trades {ticker}"
        [venue_cursor] = read_cursor(listing, cursor, 1)
        params = {"ticker": ticker, "limit": min(limit, PAGE_SIZE), "cursor": venue_cursor or None}
        page = await self._api.read(replies.Trades, "/markets/trades", **params)
        return Page(
            [_trade(each) for each in page.rows],
            write_cursor(listing, page.cursor) if page.cursor else None,
        )

    async def candles(
        self, ticker: str, resolution: Resolution, *, from_s: int | None, to_s: int, limit: int
    ) -> list[Candle]:
        """Made of minutes or hours, so that a day is a UTC day. A bar with no trade is left out."""
        listed = await self._catalogue.last_seen(ticker)
        event = await self._catalogue.event(listed.event_ticker)
        if event is None or listed.open_time is None or listed.close_time is None:
            raise Refusal(
                Code.NOT_FOUND, "Kalshi does not give that market's series and hours, so it has no chart."
            )
        path = f"/series/{segment(event.series_ticker)}/markets/{segment(ticker)}/candlesticks"
        bar_s = RESOLUTION_S[resolution]
        period_s = 60 if bar_s < 3600 else 3600
        opened_s, closes_s = (ns_of(at) // SECOND_NS for at in (listed.open_time, listed.close_time))
        first_s = max(opened_s // bar_s, -(-(from_s or 0) // bar_s)) * bar_s
        end_s = (min(to_s, closes_s, self._clock() // SECOND_NS) // bar_s + 1) * bar_s

        bars: list[Candle] = []
        span_s = min(limit * bar_s, _MOST_PERIODS * period_s)  # enough, if every bar has a trade
        for _ in range(_MOST_CANDLE_READS):
            if len(bars) >= limit or end_s <= first_s:
                break
            start_s = max(first_s, end_s - span_s)
            params = {"start_ts": start_s + period_s, "end_ts": end_s, "period_interval": period_s // 60}
            reply = await self._api.read(replies.Candlesticks, path, **params)
            bars = _bars(reply.rows, period_s, bar_s) + bars
            end_s, span_s = start_s, _MOST_PERIODS * period_s
        return bars[-limit:]

    async def _read_book(self, ticker: str) -> replies.Bids:
        reply = await self._api.read_if_any(replies.Orderbook, f"/markets/{segment(ticker)}/orderbook")
        if reply is None:
            raise Refusal(Code.NOT_FOUND, "Kalshi has no book for that ticker.")
        return reply.orderbook_fp

    async def _read_books(self, tickers: list[str]) -> dict[str, replies.Bids]:
        if self._api.key is None:  # only the route for one book is documented as public
            return {}
        response = await self._api.fetch("/markets/orderbooks", tickers=tickers)
        books = self._api.parse(replies.Orderbooks, response).rows if response.is_success else ()
        return {each.ticker: each.orderbook_fp for each in books}


def _levels(bids: list[tuple[Decimal, Decimal]] | None, side: Side) -> tuple[Level, ...]:
    """Kalshi's spec says that the best bid comes first, and its replies have it last."""
    return tuple(
        Level(on_side(price, side), count) for price, count in sorted(bids or [], reverse=True) if count
    )


def _trade(trade: replies.Trade) -> Trade:
    """Kalshi does not number its trades, so the time in microseconds stands for `seq`."""
    at_ns = ns_of(trade.created_time)
    taker_action: Action = "buy" if trade.taker_book_side == "bid" else "sell"
    return Trade(at_ns // 1000, at_ns, trade.yes_price_dollars, trade.count_fp, taker_action)


def _bars(sticks: list[replies.Candlestick], period_s: int, bar_s: int) -> list[Candle]:
    bars: dict[int, Candle] = {}
    for stick in sorted(sticks, key=lambda stick: stick.end_period_ts):
        price, volume = stick.price, stick.volume_fp
        first, last = price.open_dollars, price.close_dollars
        high, low = price.high_dollars, price.low_dollars
        if first is None or high is None or low is None or last is None:
            continue
        start_s = (stick.end_period_ts - period_s) // bar_s * bar_s
        if bar := bars.get(start_s):
            first, high, low = bar.open, max(bar.high, high), min(bar.low, low)
            volume += bar.volume or 0
        bars[start_s] = Candle(start_s, first, high, low, last, volume)
    return list(bars.values())
