"""A market's terms. Its ticks are its own, and its fees are its series', unless its event overrides them."""

import asyncio
from decimal import Decimal

from signoff_server.core.market import Fees, Market, MarketState, PriceRange, Quote
from signoff_server.venues.kalshi import replies
from signoff_server.venues.kalshi.api import Api, segment
from signoff_server.venues.remote.cache import Batched, Cache
from signoff_shared.clock import DAY_NS, HOUR_NS, Clock, ns_of
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.money import CENT, ONE, ZERO

TAKER_RATE = Decimal("0.07")
# Of the taker's rate. On a schedule that is not here, a maker is taken to pay as much as a taker.
_MAKER_SHARES = {
    "quadratic": ZERO,
    "quadratic_with_maker_fees": Decimal("0.25"),
    "quadratic_with_combo_maker_fees": Decimal("0.5"),
}
_STATES: dict[str, MarketState] = {
    "active": "trading",
    "initialized": "paused",
    "inactive": "paused",
    "finalized": "settled",
}
RESULT_PRICES = {"yes": ONE, "no": ZERO}
_MOST_KEPT = 4000


class Catalogue:
    def __init__(self, api: Api, clock: Clock) -> None:
        self._api, self._clock = api, clock
        self._markets = Batched(self._read_market, self._read_markets)
        self._seen = Cache[replies.Market](clock, DAY_NS, _MOST_KEPT)
        self._events = Cache[replies.Event | None](clock, HOUR_NS, _MOST_KEPT)
        self._series = Cache[replies.Series | None](clock, HOUR_NS, _MOST_KEPT)
        # A hundred positions need a hundred events at once. An approval's reads must not queue behind them.
        self._few_at_once = asyncio.Semaphore(4)

    async def market(self, ticker: str) -> Market:
        listed = await self._markets.read(ticker)
        return await self.translate(listed, await self.event(listed.event_ticker))

    async def quotes(self, tickers: list[str]) -> dict[str, Quote]:
        asked_at_ns = self._clock()
        return {
            ticker: Quote(
                listed.yes_bid_dollars, listed.yes_ask_dollars, listed.last_price_dollars, asked_at_ns
            )
            for ticker, listed in (await self._read_markets(tickers) if tickers else {}).items()
        }

    async def last_seen(self, ticker: str) -> replies.Market:
        """For what seldom changes: its event, its shard and when it opened."""
        return await self._seen.get_or_read(ticker, lambda: self._markets.read(ticker))

    async def event(self, ticker: str | None) -> replies.Event | None:
        async def read() -> replies.Event | None:
            async with self._few_at_once:
                reply = await self._api.read_if_any(replies.OneEvent, f"/events/{segment(ticker or '')}")
            return reply.event if reply else None

        return await self._events.get_or_read(ticker, read) if ticker else None

    def knows_series(self, ticker: str) -> bool:
        return self._series.get(ticker) is not None

    async def translate(self, listed: replies.Market, event: replies.Event | None) -> Market:
        self._seen.put(listed.ticker, listed)
        series = await self._read_series(event.series_ticker) if event else None
        fees = _fees(event, series) if event and series else None
        state = state_of(listed)
        settled_price = RESULT_PRICES.get(listed.result or "", listed.settlement_value_dollars)
        return Market(
            ref=listed.ticker,
            symbol=listed.ticker,
            title=title_of(listed, event),
            kind="event",
            state="closed" if state == "trading" and fees is None else state,
            prices=_prices(listed) or (PriceRange(CENT, ONE - CENT, CENT),),
            fees=fees or Fees(TAKER_RATE, TAKER_RATE, "variance"),
            count_step=CENT,
            min_count=CENT,
            criterion="\n\n".join(filter(None, (listed.rules_primary, listed.rules_secondary))) or None,
            rule_notes=_rule_notes(listed, event, series),
            closes_at_ns=ns_of(listed.close_time) if listed.close_time else None,
            last_price=listed.last_price_dollars,
            settled_price=settled_price if state == "settled" else None,
            event_ref=event.event_ticker if event else listed.event_ticker,
            exclusive_set=event.event_ticker if event and event.mutually_exclusive else None,
        )

    async def _read_series(self, ticker: str) -> replies.Series | None:
        async def read() -> replies.Series | None:
            async with self._few_at_once:
                reply = await self._api.read_if_any(replies.OneSeries, f"/series/{segment(ticker)}")
            return reply.series if reply else None

        return await self._series.get_or_read(ticker, read)

    async def _read_market(self, ticker: str) -> replies.Market:
        for route in ("/markets", "/historical/markets"):  # it moves there some months after it settles
            reply = await self._api.read_if_any(replies.OneMarket, f"{route}/{segment(ticker)}")
            if reply and reply.market:
                return reply.market
        raise Refusal(Code.NOT_FOUND, "Kalshi has no market with that ticker.")

    async def _read_markets(self, tickers: list[str]) -> dict[str, replies.Market]:
        response = await self._api.fetch("/markets", tickers=",".join(tickers), limit=len(tickers))
        markets = self._api.parse(replies.Markets, response).rows if response.is_success else ()
        return {listed.ticker: listed for listed in markets}


def state_of(listed: replies.Market) -> MarketState:
    state = _STATES.get(listed.status or "", "closed")
    # Every limit in Signoff takes a contract to pay $1, and an order is checked against ticks and a close.
    has_terms = listed.notional_value_dollars == ONE and _prices(listed) and listed.close_time
    return "closed" if state == "trading" and not has_terms else state


def title_of(listed: replies.Market, event: replies.Event | None) -> str:
    """An event's markets often share one title. What YES stands for leads, so that no cut loses it."""
    title, outcome = listed.title or (event and event.title) or listed.ticker, listed.yes_sub_title or ""
    said, label = title.casefold(), outcome.casefold()
    is_clear = label in ("", "yes", said) or said.startswith(f"will {label} win ")
    return title if is_clear else f"[YES = {outcome}] {title}"


def _rule_notes(
    listed: replies.Market, event: replies.Event | None, series: replies.Series | None
) -> tuple[str, ...]:
    sources = (event and event.settlement_sources) or (series and series.settlement_sources) or []
    named = ", ".join(filter(None, (f"{source.name} {source.url}".strip() for source in sources)))
    terms_url = series.contract_terms_url if series else None
    notes = (
        listed.early_close_condition,
        named and f"Sources: {named}",
        terms_url and f"Full terms: {terms_url}",
    )
    return tuple(filter(None, notes))


def _prices(listed: replies.Market) -> tuple[PriceRange, ...]:
    """Kalshi's ranges reach 0 and 1, which are not prices."""
    return tuple(
        PriceRange(band.start or band.step, band.end if band.end < ONE else ONE - band.step, band.step)
        for band in sorted(listed.price_ranges or [], key=lambda band: band.start)
    )


def _fees(event: replies.Event, series: replies.Series) -> Fees:
    override = event.fee_multiplier_override
    taker_rate = TAKER_RATE * (series.fee_multiplier if override is None else override)
    maker_share = _MAKER_SHARES.get(event.fee_type_override or series.fee_type, ONE)
    return Fees(taker_rate, taker_rate * maker_share, "variance", rounds_up_to_usd=Decimal("0.0001"))
