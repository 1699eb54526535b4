"""What can be traded, and on what terms."""

import json
from dataclasses import asdict
from typing import Annotated, Literal

from pydantic import Field

from signoff_server.core.market import Market, MarketState
from signoff_server.core.records import MarketQuery, Page
from signoff_server.desk.marketdata.instruments import Listing
from signoff_server.desk.marketdata.marks import mark_of
from signoff_server.tools.arguments import AnyCase, Arguments, AsWhole, Cursor, Positive
from signoff_server.tools.registry import Call, tool
from signoff_server.tools.results import IfAny, Number, Result, number
from signoff_server.tools.sphinx.units import VenueData, bps, fp8, pip_usd, pips, uusdc
from signoff_server.tools.sphinx.venue import engine_seq
from signoff_shared.api.views import InstrumentView
from signoff_shared.clock import utc_day
from signoff_shared.journal import sha256
from signoff_shared.money import MICRO, plain
from signoff_shared.orders import MarketKind
from signoff_shared.text import clip

FeeModel = Annotated[
    Literal["notional", "variance"],
    Field(description="the rates apply to the value traded, or to p × (1 − p) dollars a contract"),
]

_LISTED_TEXT_CHARS = 200
_FEES_PER_PAGE = 75


class WhichInstrument(Arguments):
    instrument_id: Positive


class MarketRow(Result):
    instrument_id: int
    symbol: str
    display_name: str
    kind: MarketKind = Field(serialization_alias="class")
    state: MarketState
    unit: str
    contract_size: Number
    expiry_date: str | None = Field(description="of a future, in UTC")
    price_feed_id: str | None
    manifest_hash: str = Field(description="changes when the market's terms do")
    maker_fee_rate_bps: Number
    taker_fee_rate_bps: Number
    criterion: IfAny[str] = Field(None, description="how an event resolves")
    closes_at_ns: IfAny[int] = None


def market_row(listing: Listing, *, is_whole: bool = False) -> MarketRow:
    market, closes_at_ns = listing.market, listing.market.closes_at_ns

    def shown(text: str) -> str:
        return text if is_whole else clip(text, _LISTED_TEXT_CHARS)

    return MarketRow(
        instrument_id=listing.instrument_id,
        symbol=market.symbol,
        display_name=shown(market.title),
        kind=market.kind,
        state=market.state,
        unit=market.unit,
        contract_size=number(market.contract_size),
        expiry_date=utc_day(closes_at_ns) if market.kind == "future" and closes_at_ns else None,
        price_feed_id=market.price_feed,
        manifest_hash=_manifest_hash(market),
        maker_fee_rate_bps=bps(market.fees.maker_rate),
        taker_fee_rate_bps=bps(market.fees.taker_rate),
        criterion=market.criterion and shown(market.criterion),
        closes_at_ns=closes_at_ns,
    )


# A hash that an agent has kept must change only when the terms do, and not when `Market` gains a field.
_HASHED = (
    "ref", "symbol", "title", "kind", "prices", "fees", "count_step", "min_count", "min_resting_count",
    "contract_size", "unit", "margin", "criterion", "closes_at_ns", "price_feed", "simulated", "is_rfq",
    "sizes_buys_in_cash", "aliases", "categories", "outcomes",
)  # fmt: skip


def _manifest_hash(market: Market) -> str:
    terms = {name: value for name, value in asdict(market).items() if name in _HASHED}
    if not market.fees.is_taken_from_buys:
        del terms["fees"]["is_taken_from_buys"]
    terms |= {"state": None, "settled_price": None, "indicative_prices": None}
    return sha256(json.dumps(terms, default=plain, sort_keys=True))[:16]


class ListArguments(Arguments):
    state: Annotated[Literal["trading", "all"], AnyCase] = "trading"
    kind: Annotated[Literal["perp", "future", "event", "spot", "all"], AnyCase] = Field("all", alias="class")
    query: str | None = Field(None, max_length=200, description="words in the symbol or title")
    limit: Annotated[int, Field(ge=1, le=200), AsWhole] = 30
    cursor: Cursor = None


class Markets(VenueData):
    markets: list[MarketRow]
    next_cursor: str | None


@tool("List markets", "keyless")
async def list_markets(call: Call, args: ListArguments) -> Markets:
    """Find instruments and their instrument_id. An event contract pays $1 if its side (yes or no) wins; perps
    and futures are margined; for stocks and coins, send class spot. In every tool money is integer µUSDC ($1
    is 1000000), times are Unix nanoseconds, and prices are integer pips: on an event 1-9999 ($0.62 is 6200),
    otherwise signed ticks of tick_size_uusdc, which may be zero or negative. Long texts are cut here;
    get_market has them whole. Even an empty page may have a next_cursor."""
    kind = None if args.kind == "all" else args.kind
    query = MarketQuery(args.query, kind, args.state == "trading", args.limit, args.cursor)
    return await find_markets(call, query)


async def find_markets(call: Call, query: MarketQuery) -> Markets:
    page = await _listed(call, query)
    rows = [market_row(listing) for listing in page.items]
    return Markets(simulated=call.about.simulated, markets=rows, next_cursor=page.next_cursor)


async def _listed(call: Call, query: MarketQuery) -> Page[Listing]:
    """An agent that was written for Sphinx knows three classes, so it is shown spot only if it must be."""
    page = await call.markets.list_markets(query)
    if query.kind or call.about.trades_only_spot:
        return page
    return Page([each for each in page.items if each.market.kind != "spot"], page.next_cursor)


class PriceSteps(Result):
    min_pips: int
    max_pips: int
    step_pips: int


class ContractSpec(Result):
    instrument_id: int
    tick_size_uusdc: Number = Field(
        description="the worth of one pip, under 1 on some coins; price_ranges has the steps allowed"
    )
    signed_price_domain: bool = Field(description="prices may be zero or negative")
    price_ranges: list[PriceSteps] = Field(description="the valid prices; on an event, of YES")
    contract_size: Number
    unit: str
    min_count: Number
    count_step: Number
    fee_model: FeeModel
    maker_fee_rate_bps: Number
    taker_fee_rate_bps: Number
    initial_margin_bps: Number | None = Field(
        description="null on an event and on spot, as are the five below"
    )
    maintenance_margin_bps: Number | None
    risk_floor_uusdc: int | None = Field(description="the least price that margin and notional are taken at")
    price_band_bps: Number | None = Field(description="how far from the mark the venue takes orders")
    funding_cap_fp8: int | None = Field(description="for each interval; perps only")
    funding_cap_uusdc: int | None = Field(description="for each contract and interval; perps only")


def _contract_spec(instrument: InstrumentView, market: Market) -> ContractSpec:
    margin = market.margin
    return ContractSpec(
        instrument_id=instrument.instrument_id,
        tick_size_uusdc=number(pip_usd(instrument) / MICRO),
        signed_price_domain=market.prices[0].low <= 0,
        price_ranges=[
            PriceSteps(
                min_pips=pips(instrument, band.low),
                max_pips=pips(instrument, band.high),
                step_pips=max(pips(instrument, band.tick), 1),
            )
            for band in market.prices
        ],
        contract_size=number(market.contract_size),
        unit=market.unit,
        min_count=number(market.min_count),
        count_step=number(market.count_step),
        fee_model=market.fees.model,
        maker_fee_rate_bps=bps(market.fees.maker_rate),
        taker_fee_rate_bps=bps(market.fees.taker_rate),
        initial_margin_bps=bps(margin.initial_rate) if margin else None,
        maintenance_margin_bps=bps(margin.maintenance_rate) if margin else None,
        risk_floor_uusdc=uusdc(margin.risk_floor) if margin else None,
        price_band_bps=bps(margin.band_rate) if margin and margin.band_rate else None,
        funding_cap_fp8=fp8(margin.funding_cap_rate) if margin else None,
        funding_cap_uusdc=uusdc(margin.funding_cap_usd) if margin else None,
    )


class TopOfBook(Result):
    best_yes_bid: int | None = Field(description="pips; null: that side is empty")
    best_yes_ask: int | None
    mark_pips: int | None
    as_of_ns: int


class MarketDetail(VenueData):
    market: MarketRow
    contract_spec: ContractSpec
    manifest_hash: str
    top_of_book: TopOfBook
    settled_pips: IfAny[int] = Field(None, description="once settled: what YES, or the future, paid out at")


@tool("Get a market", "keyless")
async def get_market(call: Call, args: WhichInstrument) -> MarketDetail:
    """One instrument in full: its state, how it resolves, its contract spec, and the best YES bid and ask in
    pips. On an event, NO can be bought at 10000 minus the YES bid. Once it is settled, settled_pips is the
    final price: on an event, 10000 if YES won and 0 if NO did. A payout is not listed among the fills."""
    instrument = await call.markets.get_instrument(args.instrument_id)
    listing = await call.markets.get_market(args.instrument_id)
    book = await call.markets.get_book(args.instrument_id)
    row = market_row(listing, is_whole=True)
    return MarketDetail(
        simulated=call.about.simulated,
        market=row,
        contract_spec=_contract_spec(instrument, listing.market),
        manifest_hash=row.manifest_hash,
        top_of_book=TopOfBook(
            best_yes_bid=pips(instrument, book.bids[0].price) if book.bids else None,
            best_yes_ask=pips(instrument, book.asks[0].price) if book.asks else None,
            mark_pips=pips(instrument, mark_of(call.desk, call.account, listing.market, book)),
            as_of_ns=book.as_of_ns,
        ),
        settled_pips=pips(instrument, listing.market.settled_price),
    )


class Specified(VenueData):
    spec: ContractSpec
    manifest_hash: str
    engine_seq_applied: int | None


@tool("Get a contract spec", "keyless")
async def get_contract_spec(call: Call, args: WhichInstrument) -> Specified:
    """An instrument's terms: tick_size_uusdc (the worth of one pip), the valid prices and counts, contract
    size, fees, margin rates, price band and funding caps."""
    instrument = await call.markets.get_instrument(args.instrument_id)
    market = (await call.markets.get_market(args.instrument_id)).market
    return Specified(
        simulated=call.about.simulated,
        spec=_contract_spec(instrument, market),
        manifest_hash=_manifest_hash(market),
        engine_seq_applied=await engine_seq(call),
    )


class PageArguments(Arguments):
    cursor: Cursor = None


class FeeRow(Result):
    instrument_id: int
    symbol: str
    fee_model: FeeModel
    maker_fee_rate_bps: Number = Field(description="negative: a rebate")
    taker_fee_rate_bps: Number
    # `Fees` is the whole of what a venue charges, and has none of these.
    flat_fee_per_contract_uusdc: int = 0
    has_funding_fee: bool = False
    has_delivery_fee: bool = False


class FeeSchedule(VenueData):
    fees: list[FeeRow]
    next_cursor: str | None


@tool("Get the fee schedule", "keyless")
async def get_fees(call: Call, args: PageArguments) -> FeeSchedule:
    """Maker and taker rates in basis points for each trading instrument; a negative rate is a rebate. The
    spread often costs more than the fee: stage_order estimates both for an order. A perp's funding is not a
    fee, and is not here: see get_funding."""
    query = MarketQuery(limit=_FEES_PER_PAGE, cursor=args.cursor)
    page = await _listed(call, query)
    rows = [
        FeeRow(
            instrument_id=listing.instrument_id,
            symbol=listing.market.symbol,
            fee_model=listing.market.fees.model,
            maker_fee_rate_bps=bps(listing.market.fees.maker_rate),
            taker_fee_rate_bps=bps(listing.market.fees.taker_rate),
        )
        for listing in page.items
    ]
    return FeeSchedule(simulated=call.about.simulated, fees=rows, next_cursor=page.next_cursor)
