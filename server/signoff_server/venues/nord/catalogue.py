"""Markets and their prices."""

import asyncio
from dataclasses import replace
from decimal import Decimal

from signoff_server.core.market import Book, Fees, Level, MarginSpec, Market, PriceRange, RfqSample
from signoff_server.core.records import MarketQuery, Page
from signoff_server.venues.nord.api import Api
from signoff_server.venues.nord.rows import Amount, Info, Live, MarketRow, Orderbook
from signoff_server.venues.protocol import bad_cursor
from signoff_server.venues.remote.cache import Cache
from signoff_shared.clock import HOUR_NS, Clock, ns_of
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.money import ONE

MOST_TICKS = 2**63 - 1
FEES_KEPT_NS = HOUR_NS
_REFERENCE_PLACES = 4  # beyond the market's own


class Catalogue:
    def __init__(self, api: Api, clock: Clock) -> None:
        self._api, self._clock = api, clock
        self._rows: dict[str, MarketRow] = {}
        self._usdc_id: int | None = None
        self._fees = Cache[Fees](clock, FEES_KEPT_NS, most=1)

    async def markets(self, query: MarketQuery) -> Page[Market]:
        if query.cursor is not None and not (query.cursor.isascii() and query.cursor.isdigit()):
            raise bad_cursor()
        after_id = int(query.cursor or -1)
        rows = sorted((await self._read_rows()).values(), key=lambda row: row.market_id)
        listed = [_market(row, await self.fees()) for row in rows if row.market_id > after_id]
        shown = (market for market in listed if market.state == "trading" or not query.trading_only)
        found = [market for market in shown if query.matches(market.kind, market.title)]
        return Page(found[: query.limit], found[query.limit - 1].ref if len(found) > query.limit else None)

    async def market(self, ref: str) -> Market:
        await self._read_rows()
        row = self._known(ref)
        market = _market(row, await self.fees())
        live = await self._api.find(Live, f"/market/{row.market_id}/live")
        return replace(market, state="paused") if live is None or live.frozen else market

    async def book(self, ref: str) -> Book:
        row, asked_at_ns = await self.row(ref), self._clock()
        if row.mode == "rfq":
            return _indicative(row, await self._live(row), asked_at_ns, self._clock())
        live, book = await asyncio.gather(
            self._live(row), self._api.get(Orderbook, f"/market/{row.market_id}/orderbook")
        )
        bids, asks = (
            tuple(Level(price, size) for price, size in levels if size > 0)
            for levels in (sorted(book.bids or [], reverse=True), sorted(book.asks or []))
        )
        return Book(bids, asks, asked_at_ns, index_price=live.index_price)

    async def row(self, ref: str) -> MarketRow:
        """As it was last listed."""
        if ref not in self._rows:
            await self._read_rows()
        return self._known(ref)

    async def is_listed(self, ref: str) -> bool:
        return ref in self._rows or ref in await self._read_rows()

    async def usdc_id(self) -> int:
        if self._usdc_id is None:
            await self._read_rows()
        if self._usdc_id is None:
            raise Refusal(Code.VENUE_UNAVAILABLE, "Nord does not list USDC among its tokens.")
        return self._usdc_id

    async def fees(self) -> Fees:
        """Nord's tiers are by account, so one market's rates serve for all.

        Its spec has a charge negative and its users' code has it positive. Either is a charge, since a
        tier's rates have no sign and so hold no rebate.
        """
        return await self._fees.get_or_read("all", self._read_fees)

    async def _read_fees(self) -> Fees:
        ref = next(iter(self._rows or await self._read_rows()), "0")
        paths = (f"/market/{ref}/fees/{role}/{self._api.account_id}" for role in ("taker", "maker"))
        taker, maker = [await self._api.of_account(Amount, path) for path in paths]
        return Fees(abs(taker), abs(maker))

    async def _read_rows(self) -> dict[str, MarketRow]:
        info = await self._api.get(Info, "/info")
        self._rows = {str(row.market_id): row for row in info.markets}
        self._usdc_id = next((token.token_id for token in info.tokens or () if token.symbol == "USDC"), None)
        return self._rows

    def _known(self, ref: str) -> MarketRow:
        if ref not in self._rows:
            raise Refusal(Code.NOT_FOUND, "Nord has no such market.")
        return self._rows[ref]

    async def _live(self, row: MarketRow) -> Live:
        return await self._api.get(Live, f"/market/{row.market_id}/live")


def _market(row: MarketRow, fees: Fees) -> Market:
    tick, step = ONE.scaleb(-row.price_decimals), ONE.scaleb(-row.size_decimals)
    is_trading = row.regime == "normal" and row.mode in ("clob", "rfq")
    return Market(
        ref=str(row.market_id),
        symbol=row.symbol,
        title=f"{row.symbol} perpetual",
        kind="perp",
        state="trading" if is_trading else "paused",
        prices=(PriceRange(tick, MOST_TICKS * tick, tick),),
        fees=fees,
        count_step=step,
        min_count=step,
        margin=MarginSpec(row.imf, row.mmf, risk_floor=tick, band_rate=None),
        is_rfq=row.mode == "rfq",
        why_no_close="Signoff cannot place an RFQ order on Nord. Close it there."
        if row.mode == "rfq"
        else None,
    )


def _indicative(row: MarketRow, live: Live, asked_at_ns: int, now_ns: int) -> Book:
    """The sample's midpoint, moved as the index has since. Without a whole, fresh sample there is no mark."""
    book, rfq, index = Book((), (), asked_at_ns, index_price=live.index_price), live.rfq, live.index_price
    if rfq is None or rfq.physical_time is None:
        return book
    bid, ask, index_then = rfq.sampled_bid_price, rfq.sampled_ask_price, rfq.index_price_at_sample_time
    if not (bid and ask and index_then and index and 0 < bid <= ask and min(index_then, index) > 0):
        return book
    sample = RfqSample(bid, ask, ns_of(rfq.physical_time), index_seen_at_ns=asked_at_ns)
    reference: Decimal = round((bid + ask) / 2 * index / index_then, row.price_decimals + _REFERENCE_PLACES)
    return replace(book, rfq=sample, venue_mark=reference if sample.is_fresh(now_ns) else None)
