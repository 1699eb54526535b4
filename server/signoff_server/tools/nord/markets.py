"""Market ids, and the two public tools: the list of markets, and one market's pricing."""

from decimal import Decimal
from typing import Annotated, Literal

from pydantic import Field

from signoff_server.core.market import Book, Level, Market
from signoff_server.core.records import MarketQuery
from signoff_server.desk.marketdata.instruments import Listing
from signoff_server.tools.arguments import AnyCase, CamelArguments
from signoff_server.tools.nord.errors import looking_for, not_found
from signoff_server.tools.nord.shapes import Answer, Digits, Page, PageArguments, SentId, answer
from signoff_server.tools.registry import Call, tool
from signoff_server.tools.results import CamelResult, Time
from signoff_shared.api.views import InstrumentView
from signoff_shared.money import Exact, plain

MarketMode = Literal["clob", "rfq"]

MOST_LEVELS = 50
_VENUE_PAGE = 200


async def market_id_of(call: Call, instrument_id: int) -> int:
    """On a Nord account it is Nord's own id, which an agent may have built in. Elsewhere it is Signoff's."""
    if call.about.venue != "nord":
        return instrument_id
    return int((await call.markets.get_names(instrument_id)).ref)


async def instrument_of(call: Call, market_id: int) -> InstrumentView:
    """For a market that Signoff has seen, it answers while the venue is down."""
    with looking_for("market"):
        if call.about.venue == "nord":
            [instrument] = (await call.markets.instruments_of([str(market_id)])).values()
        else:
            instrument = await call.markets.get_instrument(market_id)
    if not is_perpetual(instrument):
        raise not_found("market")
    return instrument


def is_perpetual(instrument: InstrumentView) -> bool:
    """Nord has nothing else, so these tools leave out the events and futures of a paper account."""
    return instrument.kind == "perp"


def mode_of(market: Market) -> MarketMode:
    return "rfq" if market.is_rfq else "clob"


def decimals(amount: Decimal) -> int:
    return len(plain(amount).partition(".")[2])


class MarketRow(CamelResult):
    market_id: Digits
    symbol: str
    price_decimals: Digits
    size_decimals: Digits
    mode: MarketMode
    regime: Literal["normal", "frozen"] = Field(description="only a normal market takes orders")
    imf: Exact | None = Field(description="initial margin, as a fraction of notional")
    mmf: Exact | None = Field(description="maintenance margin")


async def market_row(call: Call, listing: Listing) -> MarketRow:
    market, margin = listing.market, listing.market.margin
    return MarketRow(
        market_id=await market_id_of(call, listing.instrument_id),
        symbol=market.symbol,
        price_decimals=decimals(market.prices[0].tick),
        size_decimals=decimals(market.count_step),
        mode=mode_of(market),
        regime="normal" if market.state == "trading" else "frozen",
        imf=margin.initial_rate if margin else None,
        mmf=margin.maintenance_rate if margin else None,
    )


class ListArguments(PageArguments):
    search: str | None = Field(None, max_length=100, description="part of the symbol, in any case")
    mode: Annotated[MarketMode, AnyCase] | None = None


@tool("List markets", "keyless")
async def nord_list_markets(call: Call, args: ListArguments) -> Answer[Page[MarketRow]]:
    """Find a perpetual's marketId, the decimals that its prices and sizes may have, and its mode: clob has
    a book, and rfq takes only market orders. In every tool ids and amounts are decimal strings, amounts are
    in dollars or base units, and null means unknown."""
    part = (args.search or "").strip().casefold()
    rows = [
        await market_row(call, listing)
        for listing in await _perpetuals(call)
        if part in listing.market.symbol.casefold() and args.mode in (None, mode_of(listing.market))
    ]
    items, cursor = args.of(rows, lambda row: row.market_id)
    return answer(call, Page(items=items, next_cursor=cursor))


async def _perpetuals(call: Call) -> list[Listing]:
    found: list[Listing] = []
    cursor = None
    while True:
        query = MarketQuery(kind="perp", trading_only=False, limit=_VENUE_PAGE, cursor=cursor)
        page = await call.markets.list_markets(query)
        found += page.items
        if (cursor := page.next_cursor) is None:
            return found


class WhichMarket(CamelArguments):
    market_id: SentId = Field(description="from nord_list_markets; not a symbol")


class Sample(CamelResult):
    physical_time: Time
    sampled_bid_price: Exact
    sampled_ask_price: Exact
    index_observed_at: Time
    fresh: bool = Field(description="the sample is at most 30 s old, and the index at most 10 s")
    reference_price: Exact | None = Field(description="indicative; null unless fresh")


class Live(CamelResult):
    index_price: Exact | None
    mark_price: Exact | None
    frozen: bool
    rfq: Sample | None = Field(description="null on a clob market, or with no complete sample")


class Depth(CamelResult):
    bids: list[list[Exact]] = Field(description="[price, size], best first")
    asks: list[list[Exact]]
    truncated: bool


class Capabilities(CamelResult):
    limit: bool
    cancel: bool
    market: bool


class MarketDetail(CamelResult):
    market: MarketRow
    live: Live
    depth: Depth | None = Field(description="null on an rfq market")
    observed_at: Time
    capabilities: Capabilities


@tool("Get a market", "keyless")
async def nord_get_market(call: Call, args: WhichMarket) -> Answer[MarketDetail]:
    """A market's prices and whether it trades, with up to 50 levels on each side of a clob market's book. An
    rfq market has a sample instead, which is indicative and promises no fill."""
    instrument_id = (await instrument_of(call, args.market_id)).instrument_id
    listing = await call.markets.get_market(instrument_id)
    book, market = await call.markets.get_book(instrument_id), listing.market
    sample = _sample(book, call.desk.clock())
    detail = MarketDetail(
        market=await market_row(call, listing),
        live=Live(
            index_price=book.index_price,
            mark_price=None if market.is_rfq else book.mark(),
            frozen=market.state != "trading",
            rfq=sample,
        ),
        depth=None if market.is_rfq else _depth(book),
        observed_at=book.as_of_ns,
        capabilities=Capabilities(limit=not market.is_rfq, cancel=not market.is_rfq, market=True),
    )
    return answer(call, detail)


def _sample(book: Book, now_ns: int) -> Sample | None:
    if book.rfq is None:
        return None
    is_fresh = book.rfq.is_fresh(now_ns)
    return Sample(
        physical_time=book.rfq.sampled_at_ns,
        sampled_bid_price=book.rfq.bid,
        sampled_ask_price=book.rfq.ask,
        index_observed_at=book.rfq.index_seen_at_ns,
        fresh=is_fresh,
        reference_price=book.mark() if is_fresh else None,
    )


def _depth(book: Book) -> Depth:
    def shown(levels: tuple[Level, ...]) -> list[list[Decimal]]:
        return [[level.price, level.count] for level in levels[:MOST_LEVELS]]

    is_cut = max(len(book.bids), len(book.asks)) > MOST_LEVELS
    return Depth(bids=shown(book.bids), asks=shown(book.asks), truncated=is_cut)
