"""Sphinx's instruments, and what one pip of each is worth. An instrument's ref is its id, as text."""

import asyncio
import logging
import re
from datetime import date
from decimal import Decimal

from signoff_server.core.market import BPS, Fees, MarginSpec, Market, MarketState, PriceRange
from signoff_server.core.records import MarketQuery, Page
from signoff_server.venues.protocol import bad_cursor
from signoff_server.venues.sphinx import replies
from signoff_server.venues.sphinx.link import Link, Unreadable
from signoff_shared.clock import DAY_NS
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.money import MICRO

log = logging.getLogger(__name__)

EVENT_PIP_USD = Decimal("0.0001")
_EVENT_PRICES = replies.PriceSteps(min_pips=1, max_pips=9999, step_pips=1)
_SIGNED_PRICES = replies.PriceSteps(min_pips=-(10**12), max_pips=10**12, step_pips=1)
_STATES: dict[str, MarketState] = {"trading": "trading", "paused": "paused", "settled": "settled"}
_ID = re.compile(r"[1-9][0-9]{0,14}")


class Unpriceable(Refusal):
    def __init__(self, symbol: str, missing: list[str]) -> None:
        super().__init__(Code.NOT_SUPPORTED, f"Sphinx's spec of {symbol} gives no {', '.join(missing)}.")


class Catalogue:
    def __init__(self, link: Link, risk_floor_usd: Decimal) -> None:
        self._link, self._risk_floor_usd = link, risk_floor_usd
        self._seen: dict[int, replies.OneMarket] = {}

    async def markets(self, query: MarketQuery) -> Page[Market]:
        """Sphinx lists them all at once and has no search. A cursor is the last id given."""
        if query.cursor is not None and not _ID.fullmatch(query.cursor):
            raise bad_cursor()
        after_id = int(query.cursor or 0)
        rows = [
            row
            for row in await self.rows(trading_only=query.trading_only)
            if row.instrument_id > after_id
            and query.matches(row.kind, f"{row.symbol} {row.display_name or ''}")
        ]
        shown = rows[: query.limit]
        markets = await asyncio.gather(*map(self._listed, shown))
        cursor = str(shown[-1].instrument_id) if len(rows) > len(shown) else None
        return Page([market for market in markets if market], cursor)

    async def rows(self, *, trading_only: bool) -> list[replies.MarketRow]:
        state = "trading" if trading_only else "all"
        pages = await self._link.read_pages(replies.Markets, "list_markets", state=state)
        return sorted((row for page in pages for row in page.rows), key=lambda row: row.instrument_id)

    async def market(self, ref: str) -> Market:
        seen = await self._read(instrument_id(ref))
        return self._translate(seen.market, seen.contract_spec)

    async def is_event(self, id_: int) -> bool:
        return (self._seen.get(id_) or await self._read(id_)).market.kind == "event"

    async def pip_usd(self, id_: int) -> Decimal:
        seen = self._seen.get(id_) or await self._read(id_)
        return _pip_usd(seen.market, seen.contract_spec)

    async def pip_usd_if_any(self, id_: int) -> Decimal | None:
        """`None` for an instrument that is gone or gives no tick, which must not fail a list."""
        try:
            return await self.pip_usd(id_)
        except Refusal as refusal:
            if refusal.code is Code.VENUE_UNAVAILABLE:
                raise
            return None

    async def _read(self, id_: int) -> replies.OneMarket:
        try:
            self._seen[id_] = await self._link.read(replies.OneMarket, "get_market", instrument_id=id_)
        except Unreadable as odd:
            raise Refusal(Code.NOT_FOUND, odd.cause) from None
        return self._seen[id_]

    async def _listed(self, row: replies.MarketRow) -> Market | None:
        """A row has no tick, so each instrument's spec is read once for each version of it."""
        seen = self._seen.get(row.instrument_id)
        try:
            if seen is None or seen.market.manifest_hash != row.manifest_hash:
                seen = await self._read(row.instrument_id)
            return self._translate(row, seen.contract_spec)
        except Refusal as refusal:
            if refusal.code is Code.VENUE_UNAVAILABLE:
                raise
            log.warning("instrument %d is left out of the list: %r", row.instrument_id, refusal.cause)
            return None

    def _translate(self, row: replies.MarketRow, spec: replies.Spec | None) -> Market:
        pip_usd, spec = _pip_usd(row, spec), spec or replies.Spec()
        ranges = spec.price_ranges or [_EVENT_PRICES if row.kind == "event" else _SIGNED_PRICES]
        expires_at_ns = (row.expiry_date - date(1970, 1, 1)).days * DAY_NS if row.expiry_date else None
        return Market(
            ref=str(row.instrument_id),
            symbol=row.symbol,
            title=row.display_name or row.symbol,
            kind=row.kind,
            state=_STATES.get(row.state, "closed"),
            prices=tuple(
                PriceRange(band.min_pips * pip_usd, band.max_pips * pip_usd, band.step_pips * pip_usd)
                for band in ranges
            ),
            fees=Fees(
                row.taker_fee_rate_bps * BPS,
                row.maker_fee_rate_bps * BPS,
                "variance" if spec.fee_model == "variance" else "notional",
            ),
            contract_size=row.contract_size,
            unit=row.unit or "contract",
            margin=None if row.kind == "event" else self._margin(row, spec),
            criterion=row.criterion,
            closes_at_ns=row.closes_at_ns or expires_at_ns,
            price_feed=None if row.price_feed_id is None else str(row.price_feed_id),
        )

    def _margin(self, row: replies.MarketRow, spec: replies.Spec) -> MarginSpec:
        if spec.initial_margin_bps is None or spec.maintenance_margin_bps is None:
            names = ("initial_margin_bps", "maintenance_margin_bps")
            raise Unpriceable(row.symbol, [name for name in names if getattr(spec, name) is None])
        return MarginSpec(
            initial_rate=spec.initial_margin_bps * BPS,
            maintenance_rate=spec.maintenance_margin_bps * BPS,
            risk_floor=self._risk_floor_usd,
            band_rate=spec.price_band_bps * BPS if spec.price_band_bps else None,
        )


def instrument_id(ref: str) -> int:
    if not _ID.fullmatch(ref):
        raise Refusal(Code.NOT_FOUND, "Sphinx has no such instrument.")
    return int(ref)


def _pip_usd(row: replies.MarketRow, spec: replies.Spec | None) -> Decimal:
    if row.kind == "event":
        return EVENT_PIP_USD
    if spec is None or not spec.tick_size_uusdc:
        raise Unpriceable(row.symbol, ["tick_size_uusdc"])
    return spec.tick_size_uusdc * MICRO
