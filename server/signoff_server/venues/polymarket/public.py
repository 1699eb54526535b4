"""The reads that need no key: markets, books, price history and everyone's trades."""

import asyncio
import json
import re
from decimal import Decimal
from itertools import groupby

import httpx

from signoff_server.core.market import Book, Level, Market, Quote
from signoff_server.core.records import (
    RESOLUTION_S,
    Candle,
    MarketQuery,
    Page,
    Resolution,
    Trade,
    VenueStatus,
)
from signoff_server.venues.polymarket.catalogue import Catalogue
from signoff_server.venues.polymarket.hosts import Hosts, answered, error_in
from signoff_server.venues.polymarket.listing import Listing
from signoff_server.venues.polymarket.rows import BookLevel, ClobBook, DataPage, PricePoint, PublicTrade
from signoff_server.venues.protocol import Capabilities, bad_cursor
from signoff_server.venues.remote.checkup import clock_skew, tried
from signoff_server.venues.remote.lenient import Rows
from signoff_shared.clock import SECOND_NS, Clock
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.finding import Finding
from signoff_shared.money import MICRO
from signoff_shared.orders import Action, is_long, on_side

# How far apart the points of each bar are: widths that the Data API stores, and keeps for long enough.
_POINT_EVERY_S: dict[Resolution, int] = {"1m": 60, "5m": 60, "15m": 300, "1h": 300, "1d": 10800}
_LONGEST_WINDOW_S = 15 * 86400
_SEQS_PER_S = 10_000
_MADE_UP_PRICE = Decimal("0.5")  # what Polymarket gives for a market that has never traded
CHECK_NETWORK = "Check this machine's network, and any address that config.toml gives for the account."


class PublicReads:
    capabilities = Capabilities(protection="It places no orders.", reads_keep_ns=SECOND_NS, poll_every_s=3.0)

    def __init__(self, hosts: Hosts, clock: Clock) -> None:
        self._hosts, self._clock = hosts, clock
        self._catalogue = Catalogue(hosts, clock)
        self.pin_outcomes = self._catalogue.outcomes.pin

    async def markets(self, query: MarketQuery) -> Page[Market]:
        page = await self._catalogue.page(query)
        return Page([listing.market() for listing in page.items], page.next_cursor)

    async def market(self, market_ref: str) -> Market:
        return (await self._catalogue.current(market_ref)).market()

    async def market_by_alias(self, alias: str, value: str) -> Market:
        return (await self._catalogue.by_alias(alias, value)).market()

    async def book(self, market_ref: str) -> Book:
        """The YES token's book also holds every NO order, mirrored."""
        listing, clob = await self._catalogue.get(market_ref), self._hosts.clob
        asked_at_ns = self._clock()  # the book's own timestamp would make a quiet market look stale
        answer = await clob.read("/book", {"token_id": listing.tokens["yes"]})
        if answer.status_code == httpx.codes.NOT_FOUND:
            listing = await self._catalogue.current(market_ref)
            if listing.state != "trading":
                return Book((), (), asked_at_ns, venue_mark=listing.settled_price)
            if error_in(answer):
                raise Refusal(Code.NOT_FOUND, "Polymarket has no book for this market.")
        return _book_of(clob.parse(ClobBook, answer), listing, asked_at_ns)

    async def quotes(self, market_refs: list[str]) -> dict[str, Quote]:
        """By POST: the spec also has a GET, which the venue is known to refuse."""
        listings = {each.tokens["yes"]: each for each in (await self._catalogue.known(market_refs)).values()}
        if not listings:
            return {}
        clob, body = self._hosts.clob, json.dumps([{"token_id": token} for token in listings]).encode()
        await clob.throttle.take(urgent=True)
        asked_at_ns, quotes = self._clock(), {}
        answer = answered(await clob.wire.write("POST", "/books", throttle=clob.throttle, content=body))
        for row in clob.parse(Rows[ClobBook], answer):
            if listing := listings.get(row.asset_id or ""):
                quotes[listing.ref] = _book_of(row, listing, asked_at_ns).quote()
        return quotes

    async def candles(
        self, market_ref: str, resolution: Resolution, *, from_s: int | None, to_s: int, limit: int
    ) -> list[Candle]:
        """Polymarket keeps sampled prices and no volume, so a bar's high and low are those of its samples."""
        length_s, now_s = RESOLUTION_S[resolution], self._clock() // SECOND_NS
        end_s = (min(to_s, now_s) // length_s + 1) * length_s
        start_s = max(end_s - limit * length_s, -(-(from_s or 1) // length_s) * length_s, length_s)
        token = (await self._catalogue.get(market_ref)).tokens["yes"]
        windows: list[dict[str, int | str]] = [
            {"start": at_s, "end": min(at_s + _LONGEST_WINDOW_S, end_s)}
            for at_s in range(start_s, end_s, _LONGEST_WINDOW_S)
        ]
        if resolution == "1d" and len(windows) > 1:
            windows = [{"interval": "max"}]
        query = {"token_id": token, "bucket_seconds": _POINT_EVERY_S[resolution], "limit": 10_000}
        parts = await asyncio.gather(
            *(
                self._hosts.all_data(DataPage[PricePoint], "/v2/prices-history", query | each)
                for each in windows
            )
        )
        prices = {point.timestamp: point.price.quantize(MICRO) for part in parts for point in part}
        times_s = sorted(at_s for at_s in prices if start_s <= at_s < end_s)
        return [
            Candle(bar_s, samples[0], max(samples), min(samples), samples[-1], volume=None)
            for bar_s, within in groupby(times_s, lambda at_s: at_s - at_s % length_s)
            for samples in [[prices[at_s] for at_s in within]]
        ]

    async def trades(self, market_ref: str, *, limit: int, cursor: str | None) -> Page[Trade]:
        """They have no ids. `seq` counts down within each second, and the cursor carries it across pages."""
        place = re.fullmatch(r"([0-9]{1,16}):(.+)", cursor or "")
        if cursor and not place:
            raise bad_cursor()
        listing, data = await self._catalogue.get(market_ref), self._hosts.data
        query = {"condition_id": listing.ref, "limit": limit, "cursor": place[2] if place else None}
        answer = await data.read("/v2/trades", query)
        if place and answer.status_code == httpx.codes.BAD_REQUEST:
            raise bad_cursor()
        page, trades, seq = data.parse(DataPage[PublicTrade], answer), [], int(place[1]) if place else 2**53
        for row in page.data:
            if (side := listing.side_of(row.token_id)) is None:
                continue
            seq = min(seq, (row.timestamp + 1) * _SEQS_PER_S) - 1
            price = on_side(row.price.quantize(MICRO), side)
            action: Action = "buy" if is_long(side, row.side) else "sell"
            trades.append(Trade(seq, row.timestamp * SECOND_NS, price, row.size, action))
        after = page.pagination.next_cursor
        return Page(trades, f"{seq}:{after}" if after else None)

    async def status(self) -> VenueStatus:
        await self._hosts.clob.get(int, "/time")
        return VenueStatus(failing=[])

    async def checkup(self) -> list[Finding]:
        checks = {"clock": self._check_clock(), "markets": self._check_markets()}
        return await asyncio.gather(*(tried(name, check, CHECK_NETWORK) for name, check in checks.items()))

    async def close(self) -> None:
        await self._hosts.close()

    async def _check_clock(self) -> Finding:
        theirs_s = await self._hosts.clob.get(int, "/time")
        fix = "Turn on automatic time. Requests and expiries are signed with this clock."
        return clock_skew("Polymarket", self._clock() // SECOND_NS - theirs_s, fix)

    async def _check_markets(self) -> Finding:
        await self._catalogue.page(MarketQuery(limit=1))
        return Finding.ok("markets", "They can be listed.")


def _book_of(row: ClobBook, listing: Listing, as_of_ns: int) -> Book:
    """Both tokens' books are reported to carry the first token's last price, so only that one's is used."""
    is_sound = listing.tokens["yes"] == listing.first_token and row.last_trade_price != _MADE_UP_PRICE
    last_price = row.last_trade_price if is_sound else None
    return Book(_rising(row.bids)[::-1], _rising(row.asks), as_of_ns, last_price=last_price)


def _rising(levels: list[BookLevel]) -> tuple[Level, ...]:
    return tuple(Level(row.price, row.size) for row in sorted(levels, key=lambda row: row.price) if row.size)
