"""The reads that need no credential, in dollars."""

import asyncio
from contextlib import suppress
from decimal import Decimal

from signoff_server.core import records
from signoff_server.core.market import Book, Level
from signoff_server.core.records import Page
from signoff_server.venues.sphinx import replies
from signoff_server.venues.sphinx.catalogue import Catalogue, instrument_id
from signoff_server.venues.sphinx.link import Link
from signoff_shared.clock import SECOND_NS, Clock
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.money import MICRO
from signoff_shared.orders import Side, on_side

FP8 = Decimal("1e-8")
_DEEPEST = 50
_LAST_PRICE_KEPT_NS = 5 * SECOND_NS


class PublicReads:
    def __init__(self, link: Link, catalogue: Catalogue, clock: Clock) -> None:
        self._link, self._catalogue, self._clock = link, catalogue, clock
        self._last_prices: dict[str, tuple[int, Decimal | None]] = {}  # each with when it was asked for
        self.markets, self.market = catalogue.markets, catalogue.market

    async def book(self, market_ref: str) -> Book:
        id_ = instrument_id(market_ref)
        pip_usd, is_event = await self._catalogue.pip_usd(id_), await self._catalogue.is_event(id_)
        asked_at_ns = self._clock()
        book, last_price = await asyncio.gather(
            self._link.read(replies.Orderbook, "get_orderbook", instrument_id=id_, depth=_DEEPEST),
            self._last_price(market_ref),
        )
        if ("no_bids" if is_event else "yes_asks") not in book.model_fields_set:
            raise Refusal(Code.VENUE_UNAVAILABLE, "Sphinx's book has only one of its two sides.")

        def levels(rows: list[replies.Level] | None, side: Side) -> tuple[Level, ...]:
            return tuple(Level(on_side(row.price_pips * pip_usd, side), row.count) for row in rows or ())

        asks = levels(book.no_bids, "no") if is_event else levels(book.yes_asks, "yes")
        return Book(levels(book.yes_bids, "yes"), asks, asked_at_ns, last_price=last_price)

    async def _last_price(self, market_ref: str) -> Decimal | None:
        """Only the list of trades has it. While that fails, the book is read all the same."""
        now_ns = self._clock()
        asked_at_ns, price = self._last_prices.get(market_ref, (0, None))
        if abs(now_ns - asked_at_ns) >= _LAST_PRICE_KEPT_NS:
            with suppress(Refusal):
                price = next(
                    (each.price for each in (await self.trades(market_ref, limit=1, cursor=None)).items), None
                )
            self._last_prices[market_ref] = (now_ns, price)
        return price

    async def candles(
        self, market_ref: str, resolution: records.Resolution, *, from_s: int | None, to_s: int, limit: int
    ) -> list[records.Candle]:
        """By a range, since the reference does not say how `countback` combines with one."""
        id_, to_s = instrument_id(market_ref), min(to_s, self._clock() // SECOND_NS)
        first_s = max(from_s or 0, to_s - limit * records.RESOLUTION_S[resolution] + 1)
        if first_s > to_s:
            return []
        pip_usd = await self._catalogue.pip_usd(id_)
        arguments = {"instrument_id": id_, "resolution": resolution, "from": first_s, "to": to_s}
        reply = await self._link.read(replies.Candles, "get_candles", urgent=False, **arguments)
        return [
            records.Candle(bar.t, bar.o * pip_usd, bar.h * pip_usd, bar.low * pip_usd, bar.c * pip_usd, bar.v)
            for bar in reply.rows[-limit:]
        ]

    async def trades(self, market_ref: str, *, limit: int, cursor: str | None) -> Page[records.Trade]:
        id_ = instrument_id(market_ref)
        pip_usd = await self._catalogue.pip_usd(id_)
        page = await self._link.read(
            replies.Trades, "get_trades", instrument_id=id_, limit=limit, cursor=cursor
        )
        trades = [
            records.Trade(
                seq=row.event_seq,
                at_ns=row.ts_ns,
                price=row.price_pips * pip_usd,
                count=row.count,
                taker_action="buy" if row.taker_side in ("yes", "buy") else "sell",
            )
            for row in page.rows
        ]
        return Page(trades, page.cursor)

    async def funding_rates(
        self, market_ref: str, *, limit: int, cursor: str | None
    ) -> Page[records.FundingRate]:
        id_ = instrument_id(market_ref)
        page = await self._link.read(
            replies.Funding, "get_funding", instrument_id=id_, limit=limit, cursor=cursor
        )
        rates = [
            records.FundingRate(
                row.boundary_ns,
                row.rate_fp8 * FP8,
                row.premium_fp8 * FP8,
                row.interest_fp8 * FP8,
                row.skipped,
            )
            for row in page.rows
        ]
        return Page(rates, page.cursor)

    async def open_interest(self) -> list[records.OpenInterest]:
        return [
            records.OpenInterest(
                str(row.instrument_id), row.open_interest_contracts, row.open_interest_uusdc * MICRO
            )
            for row in (await self._link.read(replies.OpenInterest, "get_open_interest")).rows
        ]

    async def power_prices(self) -> list[records.PowerPrice]:
        return [
            records.PowerPrice(
                point=row.point,
                lmp=_observation(row.lmp),
                spp=_observation(row.spp),
                perp_ref=str(row.instrument_id) if row.instrument_id else None,
            )
            for row in (await self._link.read(replies.ErcotPrices, "get_ercot_prices")).rows
        ]

    async def status(self) -> records.VenueStatus:
        health = (await self._link.read(replies.VenueStatus, "get_venue_status")).venue
        is_well = health.status.lower() in ("ok", "healthy")
        failing = health.failing or ([] if is_well else [f"Sphinx gives its status as {health.status}."])
        age_s, disk_pct = health.last_fill_age_s, health.disk_used_pct
        return records.VenueStatus(
            failing=[self._link.quote(reason) for reason in failing],
            books_two_sided=health.books_two_sided,
            last_trade_at_ns=None if age_s is None else self._clock() - int(age_s * SECOND_NS),
            disk_used_pct=None if disk_pct is None else round(disk_pct),
        )


def _observation(seen: replies.Observed | None) -> records.Observation | None:
    return records.Observation(seen.value_uusdc * MICRO, seen.observed_at_ns, seen.stale) if seen else None
