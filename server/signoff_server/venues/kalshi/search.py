"""List and search markets. Kalshi has about 100,000 open ones, and no search.

So this goes through its events, which are fewer and lighter, and opens only those that look likely. One call
does a bounded amount of work: its page may be short, or empty, and still have a cursor.
"""

import asyncio
from dataclasses import dataclass

from signoff_server.core.market import Market
from signoff_server.core.records import MarketQuery, Page
from signoff_server.venues.kalshi import replies
from signoff_server.venues.kalshi.api import Api
from signoff_server.venues.kalshi.catalogue import Catalogue, state_of, title_of
from signoff_server.venues.kalshi.cursors import read_cursor, write_cursor
from signoff_server.venues.protocol import if_found
from signoff_server.venues.remote.addresses import kalshi_ticker_in
from signoff_server.venues.remote.cache import Cache
from signoff_server.venues.remote.lenient import Listed
from signoff_shared.clock import MINUTE_NS, SECOND_NS, Clock
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal

MOST_READS, MOST_TIME_NS = 30, 4 * SECOND_NS  # a call starts no further step past either
_EVENTS_PER_PAGE, _EVENTS_OPENED_AT_ONCE = 200, 10
_ALL_MARKETS = "~"  # sorts after every ticker


@dataclass
class _Walk:
    """One call's way through the events."""

    words: list[str]
    trading_only: bool
    until_ns: int
    venue_cursor: str  # of the page of events that it is on
    done: tuple[str, str]  # the last event and market that it has dealt with, in that page's sorted order
    series: str | None = None
    reads: int = 0

    def is_likely(self, event: replies.Event) -> bool:
        """The other words may be in one market's own title."""
        text = _text_of(event)
        return bool(self.series) or 2 * sum(word in text for word in self.words) >= len(self.words)

    def wants(self, listed: replies.Market, event: replies.Event) -> bool:
        text = f"{listed.ticker} {title_of(listed, event)} ".casefold() + _text_of(event)
        return all(word in text for word in self.words) and (
            state_of(listed) == "trading" or not self.trading_only
        )


def _text_of(event: replies.Event) -> str:
    return f"{event.event_ticker} {event.title or ''} {event.sub_title or ''}".casefold()


class Search:
    def __init__(self, api: Api, catalogue: Catalogue, clock: Clock) -> None:
        self._api, self._catalogue, self._clock = api, catalogue, clock
        self._pages = Cache[Listed[replies.Event]](clock, 5 * MINUTE_NS, most=100)

    async def markets(self, query: MarketQuery) -> Page[Market]:
        text = query.text or ""
        words = (kalshi_ticker_in(text) or text).casefold().split()
        listing = f"markets {query.trading_only} {words}"
        venue_cursor, event, market = read_cursor(listing, query.cursor, 3)
        if query.kind not in (None, "event"):
            return Page([])
        walk = _Walk(words, query.trading_only, self._clock() + MOST_TIME_NS, venue_cursor, (event, market))
        if len(words) == 1:
            ticker = words[0].upper()
            if not query.cursor and not query.is_fragment and (exact := await self._exactly(ticker)):
                return Page([exact] if exact.state == "trading" or not query.trading_only else [])
            if "-" in ticker or not query.is_fragment:  # KXFED is a series, and also begins KXFEDCHAIR
                await self._narrow_to_series(walk, ticker.partition("-")[0])
        found, has_more = await self._collect(walk, query.limit)
        return Page(found, write_cursor(listing, walk.venue_cursor, *walk.done) if has_more else None)

    async def _exactly(self, ticker: str) -> Market | None:
        return await if_found(self._catalogue.market(ticker)) if "-" in ticker else None

    async def _narrow_to_series(self, walk: _Walk, series: str) -> None:
        """A ticker begins with that of its series, and all but the oldest series begin with KX."""
        if series.startswith("KX") and (await self._page(walk, series, "")).rows:
            walk.series = series

    async def _collect(self, walk: _Walk, limit: int) -> tuple[list[Market], bool]:
        found: list[Market] = []
        passed = {walk.venue_cursor}
        while True:
            page = await self._page(walk, walk.series, walk.venue_cursor)
            left = [each for each in page.rows if (each.event_ticker, _ALL_MARKETS) > walk.done]
            likely = sorted(each.event_ticker for each in left if walk.is_likely(each))
            if likely:
                found += await self._open(walk, likely[:_EVENTS_OPENED_AT_ONCE], limit - len(found))
            if not likely or walk.done == (likely[-1], _ALL_MARKETS):
                if not page.cursor:
                    return found, False
                if page.cursor in passed:  # Kalshi answers a cursor that it cannot use with the first page
                    raise Refusal(Code.VENUE_UNAVAILABLE, "Kalshi's pages of /events go round in a circle.")
                passed.add(page.cursor)
                walk.venue_cursor, walk.done = page.cursor, ("", "")
            if len(found) == limit or walk.reads >= MOST_READS or self._clock() >= walk.until_ns:
                return found, True

    async def _page(self, walk: _Walk, series: str | None, venue_cursor: str) -> Listed[replies.Event]:
        status = "open" if walk.trading_only else None

        async def read() -> Listed[replies.Event]:
            walk.reads += 1
            params = {"status": status, "series_ticker": series, "cursor": venue_cursor or None}
            return await self._api.read(replies.Events, "/events", limit=_EVENTS_PER_PAGE, **params)

        return await self._pages.get_or_read((status, series, venue_cursor), read)

    async def _open(self, walk: _Walk, tickers: list[str], room: int) -> list[Market]:
        reply = await self._api.read(
            replies.EventsWithMarkets, "/events", tickers=",".join(tickers), with_nested_markets=True
        )
        wanted = {
            (event.event_ticker, listed.ticker): (listed, event)
            for event in reply.rows
            for listed in event.markets or []
            if (event.event_ticker, listed.ticker) > walk.done and walk.wants(listed, event)
        }
        places = sorted(wanted)[:room]
        walk.done = places[-1] if len(wanted) > room else (tickers[-1], _ALL_MARKETS)
        series = {wanted[place][1].series_ticker for place in places}
        walk.reads += 1 + sum(not self._catalogue.knows_series(each) for each in series)
        markets = await asyncio.gather(*(self._catalogue.translate(*wanted[place]) for place in places))
        return [market for market in markets if market.state == "trading" or not walk.trading_only]
