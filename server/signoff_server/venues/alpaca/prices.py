"""Quotes, books and bars. A stock's book is its best bid and offer alone; a coin's has depth."""

import asyncio
from collections.abc import Iterable
from decimal import Decimal
from functools import partial
from typing import Any, TypeVar

import httpx

from signoff_server.core.market import Book, Level, Quote
from signoff_server.core.records import RESOLUTION_S, Candle, Resolution
from signoff_server.venues.alpaca import replies
from signoff_server.venues.alpaca.api import Api, timestamp
from signoff_server.venues.alpaca.assets import Assets
from signoff_server.venues.alpaca.catalogue import why_untradable
from signoff_server.venues.alpaca.hours import Calendar
from signoff_server.venues.alpaca.settings import Feed
from signoff_server.venues.protocol import if_found
from signoff_server.venues.remote.cache import Batched
from signoff_server.venues.remote.lenient import OrNone
from signoff_server.venues.remote.wire import pages
from signoff_shared.clock import MINUTE_NS, SECOND_NS, Clock, ns_of
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal

T = TypeVar("T")

# A quote is dated by its last change, and stands until the next. So one that is not much older than a quiet
# market leaves it is current. An older one, as of a halted stock or a stuck feed, shows its true age.
STOCK_QUOTE_STANDS_NS, COIN_QUOTE_STANDS_NS = 5 * MINUTE_NS, 15 * MINUTE_NS
_COINS = "/v1beta3/crypto/us"
_TIMEFRAMES: dict[Resolution, str] = {"1m": "1Min", "5m": "5Min", "15m": "15Min", "1h": "1Hour", "1d": "1Day"}
_MOST_BARS = 10_000
_LONGEST_BREAK_S = 5 * 86400


class Prices:
    def __init__(self, api: Api, assets: Assets, calendar: Calendar, feed: Feed, clock: Clock) -> None:
        self._data, self._assets, self._calendar = api.data, assets, calendar
        self._feed, self._clock = feed, clock
        self._books = Batched(self._read_book, self._read_books)

    async def book(self, symbol: str) -> Book:
        return await self._books.read(await self._quoted(symbol))

    async def quotes(self, symbols: list[str]) -> dict[str, Quote]:
        assets = await asyncio.gather(*(if_found(self._assets.get(symbol)) for symbol in symbols))
        quoted = [asset.symbol for asset in assets if asset and not why_untradable(asset)]
        stocks, coins = await asyncio.gather(self.stock_books(quoted), self._coin_tops(quoted))
        return {symbol: book.quote() for symbol, book in (stocks | coins).items()}

    async def candles(
        self, symbol: str, resolution: Resolution, *, from_s: int | None, to_s: int, limit: int
    ) -> list[Candle]:
        symbol, bars = await self._quoted(symbol), list[replies.Bar]()
        if from_s is None:  # else Alpaca starts at today. Stocks trade for a fifth of the week.
            from_s = to_s - 6 * limit * RESOLUTION_S[resolution] - _LONGEST_BREAK_S
        if from_s > to_s:
            return []
        of_stock: dict[str, Any] = {} if "/" in symbol else {"feed": self._feed, "adjustment": "split"}
        read = partial(
            self._read,
            replies.Bars,
            "/v2/stocks/bars" if of_stock else f"{_COINS}/bars",
            symbols=symbol,
            timeframe=_TIMEFRAMES[resolution],
            start=timestamp(from_s * SECOND_NS),
            end=timestamp(to_s * SECOND_NS),
            limit=min(limit, _MOST_BARS),
            sort="desc",
            **of_stock,
        )
        async for page in pages("Alpaca's bars", lambda at: read(page_token=at), lambda p: p.next_page_token):
            bars += (page.bars or {}).get(symbol, [])
            if len(bars) >= limit:
                break
        return [
            Candle(ns_of(bar.t) // SECOND_NS, bar.open, bar.high, bar.low, bar.close, bar.volume)
            for bar in sorted(bars, key=lambda bar: bar.t)[-limit:]
        ]

    async def _quoted(self, symbol: str) -> str:
        asset = await self._assets.get(symbol)
        if why := why_untradable(asset):
            raise Refusal(Code.NOT_SUPPORTED, why)
        return asset.symbol

    async def _read_book(self, symbol: str) -> Book:
        return (await self._read_books([symbol])).get(symbol) or Book((), (), self._clock())

    async def _read_books(self, symbols: list[str]) -> dict[str, Book]:
        stocks, coins = await asyncio.gather(self.stock_books(symbols), self._coin_books(symbols))
        return stocks | coins

    async def stock_books(self, symbols: list[str]) -> dict[str, Book]:
        if not (stocks := ",".join(symbol for symbol in symbols if "/" not in symbol)):
            return {}
        reply = dict[str, OrNone[replies.Snapshot]]
        found = await self._read(reply, "/v2/stocks/snapshots", symbols=stocks, feed=self._feed)
        now_ns, days = self._clock(), await self._calendar.days()
        opened_ns = next(
            (day.opens_at_ns for day in days if day.opens_at_ns <= now_ns < day.shuts_at_ns), None
        )
        return {symbol: self._stock_book(each, opened_ns) for symbol, each in found.items() if each}

    def _stock_book(self, snapshot: replies.Snapshot, opened_ns: int | None) -> Book:
        """No order of Signoff's meets a quote from outside the session, so only the last trade is given."""
        if opened_ns is None:
            return Book((), (), self._clock(), last_price=snapshot.trade.price if snapshot.trade else None)
        if snapshot.quote and ns_of(snapshot.quote.t) < opened_ns:
            snapshot = snapshot.model_copy(update={"quote": None})
        if snapshot.quote and snapshot.trade and ns_of(snapshot.trade.t) < opened_ns:
            snapshot = snapshot.model_copy(
                update={"trade": None}
            )  # inside a wide quote, it could fire a stop
        return self._top(snapshot, min(STOCK_QUOTE_STANDS_NS, self._clock() - opened_ns))

    async def _coin_tops(self, symbols: list[str]) -> dict[str, Book]:
        if not (coins := ",".join(symbol for symbol in symbols if "/" in symbol)):
            return {}
        found = (await self._read(replies.CoinSnapshots, f"{_COINS}/snapshots", symbols=coins)).snapshots
        return {symbol: self._top(each, COIN_QUOTE_STANDS_NS) for symbol, each in found.items() if each}

    async def _coin_books(self, symbols: list[str]) -> dict[str, Book]:
        if not (coins := ",".join(symbol for symbol in symbols if "/" in symbol)):
            return {}
        found = await self._read(replies.CoinBooks, f"{_COINS}/latest/orderbooks", symbols=coins)
        return {
            symbol: Book(
                _levels((level.price, level.size) for level in book.bids)[::-1],
                _levels((level.price, level.size) for level in book.asks),
                self._as_of_ns(ns_of(book.t), COIN_QUOTE_STANDS_NS),
            )
            for symbol, book in found.orderbooks.items()
            if book
        }

    def _top(self, snapshot: replies.Snapshot, stands_ns: int) -> Book:
        quote, trade = snapshot.quote, snapshot.trade
        bids = _levels([(quote.bid, quote.bid_size)] if quote else [])
        asks = _levels([(quote.ask, quote.ask_size)] if quote else [])
        dated = quote if bids or asks else trade
        as_of_ns = self._as_of_ns(ns_of(dated.t), stands_ns) if dated else self._clock()
        return Book(bids, asks, as_of_ns, last_price=trade.price if trade else None)

    def _as_of_ns(self, changed_at_ns: int, stands_ns: int) -> int:
        now_ns = self._clock()
        return now_ns if now_ns - changed_at_ns <= stands_ns else changed_at_ns

    async def _read(self, reply: type[T], path: str, **params: Any) -> T:
        response = await self._data.fetch(path, **params)
        if response.status_code == httpx.codes.FORBIDDEN and "subscription" in self._data.message(response):
            cause = f"The account's data plan at Alpaca does not include the {self._feed.upper()} feed."
            raise Refusal(Code.VENUE_UNAVAILABLE, cause, hint='Set feed = "iex", or subscribe at Alpaca.')
        return self._data.parse(reply, response)


def _levels(rows: Iterable[tuple[Decimal, Decimal]]) -> tuple[Level, ...]:
    """Lowest first."""
    return tuple(Level(price, size) for price, size in sorted(rows) if price > 0 and size > 0)
