"""The data host's routes. Its amounts are JSON numbers, and its bars are made up around the last price."""

import re
from functools import partial
from itertools import islice

from signoff_shared.clock import MINUTE_NS, SECOND_NS
from tests.venues.alpaca.orders import Rejection
from tests.venues.alpaca.timeline import is_trading_day, local, new_york, next_session, parse_ns, stamp

STOCK_QUOTES = "GET /v2/stocks/quotes/latest"
STOCK_SNAPSHOTS = "GET /v2/stocks/snapshots"
STOCK_BARS = "GET /v2/stocks/bars"
COIN_QUOTES = "GET /v1beta3/crypto/{loc}/latest/quotes"
COIN_BOOKS = "GET /v1beta3/crypto/{loc}/latest/orderbooks"
COIN_SNAPSHOTS = "GET /v1beta3/crypto/{loc}/snapshots"
COIN_BARS = "GET /v1beta3/crypto/{loc}/bars"
CORPORATE_ACTIONS = "GET /v1/corporate-actions"
DAY_NS = 1440 * MINUTE_NS
_MINUTES = {"Min": 1, "T": 1, "Hour": 60, "H": 60, "Day": 1440, "D": 1440}


class DataRoutes:
    def __init__(self, broker):
        self.broker = broker
        self.has_sip = False  # the paid feed
        self.bars_per_page = 200  # a page can be shorter than its limit, and still not be the last
        self.announced = {}  # such as {"forward_splits": [{"symbol": ..., "new_rate": ...}]}
        self.handlers = {
            CORPORATE_ACTIONS: lambda call: {"corporate_actions": self.announced, "next_page_token": None},
            STOCK_QUOTES: partial(self.latest, "quotes", self._quote),
            STOCK_SNAPSHOTS: partial(self.latest, None, self._snapshot),
            STOCK_BARS: self.bars,
            "GET /v2/stocks/trades/latest": partial(self.latest, "trades", self._trade),
            COIN_QUOTES: partial(self.latest, "quotes", self._quote),
            COIN_BOOKS: partial(self.latest, "orderbooks", self._book),
            COIN_SNAPSHOTS: partial(self.latest, "snapshots", self._snapshot),
            COIN_BARS: self.bars,
            "GET /v1beta3/crypto/{loc}/latest/trades": partial(self.latest, "trades", self._trade),
        }

    def _listings(self, call, loc):
        """One symbol of the wrong form spoils the call. One that is merely unknown is left out."""
        symbols = call.query["symbols"].split(",")
        for symbol in symbols:
            if not re.fullmatch(r"[A-Z]+/[A-Z]+" if loc else r"[A-Z]+(\.[A-Z]+)?", symbol):
                raise Rejection(400, f"invalid symbol: {symbol}")
        return [each for each in map(self.broker.listings.get, symbols) if each and each.is_active]

    def _check_feed(self, feed):
        if feed == "sip" and not self.has_sip:
            raise Rejection(403, "subscription does not permit querying recent SIP data")

    def latest(self, key, show, call, loc=None):
        self._check_feed(call.query.get("feed"))
        found = {each.symbol: show(each) for each in self._listings(call, loc)}
        return {key: found} if key else found

    def _quoted_ns(self, listing):
        """While the market is shut, a stock's quote is its last of the day."""
        at_ns = self.broker.now_ns() - listing.quote_age_s * SECOND_NS
        opens_ns = next_session(at_ns)[0]
        if listing.is_coin or opens_ns <= at_ns:
            return at_ns
        earlier = (next_session(opens_ns - days * DAY_NS)[1] for days in range(1, 7))
        return next(closes_ns for closes_ns in earlier if closes_ns <= at_ns) - 1

    def _quote(self, listing):
        size = float(listing.size) if listing.is_coin else int(listing.size)
        quote = {"t": stamp(self._quoted_ns(listing)), "bp": float(listing.bid), "ap": float(listing.ask)}
        quote |= {"bs": size if listing.bid else 0, "as": size if listing.ask else 0}
        return quote if listing.is_coin else quote | {"bx": "V", "ax": "V", "c": ["R"], "z": "C"}

    def _trade(self, listing):
        trade = {"t": stamp(self._quoted_ns(listing)), "p": float(listing.last), "s": 1, "i": 1}
        return trade | ({"tks": "B"} if listing.is_coin else {"x": "V", "c": ["@"], "z": "C"})

    def _book(self, listing):
        def levels(best, step):
            sizes = (listing.size, 0, 2 * listing.size) if best else ()
            return [{"p": float(best * (1000 + step * n) / 1000), "s": float(s)} for n, s in enumerate(sizes)]

        return {
            "t": stamp(self._quoted_ns(listing)),
            "b": levels(listing.bid, -1),
            "a": levels(listing.ask, 1),
        }

    def _snapshot(self, listing):
        at_ns = self._quoted_ns(listing)
        today_ns, before_ns = islice(_starts(listing, DAY_NS, at_ns - 7 * DAY_NS, at_ns, is_rising=False), 2)
        return {
            "latestQuote": self._quote(listing),
            "latestTrade": self._trade(listing),
            "minuteBar": _bar(listing, at_ns - at_ns % MINUTE_NS),
            "dailyBar": _bar(listing, today_ns),
            "prevDailyBar": _bar(listing, before_ns),
        }

    def bars(self, call, loc=None):
        query, now_ns = call.query, self.broker.now_ns()
        timeframe = re.fullmatch(r"(\d+)(Min|T|Hour|H|Day|D)", query["timeframe"])
        if not timeframe:
            raise Rejection(400, f"invalid timeframe: {query['timeframe']}")
        step_ns = int(timeframe[1]) * _MINUTES[timeframe[2]] * MINUTE_NS
        first_ns = parse_ns(query["start"]) if "start" in query else now_ns - now_ns % DAY_NS
        last_ns = min(now_ns, parse_ns(query["end"])) if "end" in query else now_ns
        if not loc and last_ns > now_ns - 15 * MINUTE_NS:
            self._check_feed(query.get("feed", "sip"))
        first_ns, is_rising = max(first_ns, now_ns - 400 * DAY_NS), query.get("sort") != "desc"
        every = (
            (listing, start_ns)
            for listing in self._listings(call, loc)
            for start_ns in _starts(listing, step_ns, first_ns, last_ns, is_rising)
        )
        skip, size = int(query.get("page_token", 0)), min(int(query.get("limit", 1000)), self.bars_per_page)
        page, bars = list(islice(every, skip, skip + size + 1)), {}
        for listing, start_ns in page[:size]:
            bars.setdefault(listing.symbol, []).append(_bar(listing, start_ns))
        return {"bars": bars, "next_page_token": str(skip + size) if page[size:] else None}


def _starts(listing, step_ns, first_ns, last_ns, is_rising):
    """A stock has bars only while it trades, and its day starts at midnight in New York."""
    starts = range(first_ns + -first_ns % step_ns, last_ns + 1, step_ns)
    for start_ns in starts if is_rising else reversed(starts):
        if listing.is_coin:
            yield start_ns
        elif step_ns < DAY_NS:
            if next_session(start_ns)[0] < start_ns + step_ns:
                yield start_ns
        elif is_trading_day(day := local(start_ns + DAY_NS // 2).date()) and new_york(str(day)) <= last_ns:
            yield new_york(str(day))


def _bar(listing, start_ns):
    permille = {"o": 999, "h": 1002, "l": 997, "c": 1000, "vw": 1000}
    prices = {key: float(round(listing.last * share / 1000, 4)) for key, share in permille.items()}
    return prices | {"t": stamp(start_ns), "v": 1.5 if listing.is_coin else 1500, "n": 12}
