"""One instrument's prices: its book, its candles and its trades."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from signoff_server.core.records import RESOLUTION_S, Candle, Resolution
from signoff_server.desk.marketdata.markets import Ability
from signoff_server.tools.arguments import AnyCase, AsWhole, Cursor, invalid
from signoff_server.tools.registry import Call, tool
from signoff_server.tools.results import IfAny, Number, Result, number
from signoff_server.tools.sphinx.markets import WhichInstrument
from signoff_server.tools.sphinx.units import PriceLevel, VenueData, pips, price_levels
from signoff_shared.clock import SECOND_NS
from signoff_shared.orders import Action, Side, on_side

_USUAL_BARS, _MOST_BARS = 120, 2000
_LATEST_S = 10**11  # the year 5138: anything later was meant as milliseconds or nanoseconds
_TAKER_SIDE: dict[Action, Side] = {"buy": "yes", "sell": "no"}


class BookArguments(WhichInstrument):
    depth: Annotated[int, Field(ge=1, le=50), AsWhole] = 10


class Orderbook(VenueData):
    instrument_id: int
    yes_bids: list[PriceLevel]
    no_bids: IfAny[list[PriceLevel]] = Field(None, description="on an event")
    yes_asks: IfAny[list[PriceLevel]] = Field(None, description="not on an event")
    as_of_ns: int


@tool("Get an order book", "keyless")
async def get_orderbook(call: Call, args: BookArguments) -> Orderbook:
    """Resting orders by price, best first, up to `depth` levels a side. An event has yes_bids and no_bids: a
    NO bid at p pips is an offer to sell YES at 10000 - p. All else has yes_bids and yes_asks."""
    instrument = await call.markets.get_instrument(args.instrument_id)
    book = await call.markets.get_book(args.instrument_id)
    is_event = instrument.kind == "event"

    def facing(side: Side, action: Action) -> list[PriceLevel]:
        return price_levels(instrument, book.facing(side, action)[: args.depth])

    return Orderbook(
        simulated=call.about.simulated,
        instrument_id=args.instrument_id,
        yes_bids=facing("yes", "sell"),
        no_bids=facing("no", "sell") if is_event else None,
        yes_asks=None if is_event else facing("yes", "buy"),
        as_of_ns=book.as_of_ns,
    )


def _not_a_month(sent: object) -> object:
    if isinstance(sent, str) and sent.strip() == "1M":
        raise ValueError("1M may mean a month, which is not offered. A minute is 1m")
    return sent


class CandleArguments(WhichInstrument):
    resolution: Annotated[Resolution, AnyCase, BeforeValidator(_not_a_month)] = "1h"
    countback: Annotated[int, Field(ge=1, le=_MOST_BARS), AsWhole] | None = Field(
        None, description=f"the latest N bars; {_USUAL_BARS} if there is no `from`"
    )
    from_s: Annotated[int, AsWhole] | None = Field(None, alias="from", description="Unix seconds, inclusive")
    to_s: Annotated[int, AsWhole] | None = Field(None, alias="to", description="Unix seconds, inclusive")
    side: Annotated[Side, AnyCase] | None = Field(None, description="events only; yes if omitted")


class Bar(Result):
    t: int = Field(description="the bar's start, in Unix seconds")
    o: int
    h: int
    low: int = Field(serialization_alias="l")
    c: int
    v: Number | None
    closed: bool


class Candles(VenueData):
    instrument_id: int
    resolution: Resolution
    bars: list[Bar]


@tool("Get candles", "keyless", needs=Ability.CANDLES)
async def get_candles(call: Call, args: CandleArguments) -> Candles:
    """Price history as bars, oldest first: t (start, Unix seconds), o, h, l, c in pips, and v in contracts. A
    bar that is not `closed` is still forming. A range gives its latest 2000 bars at most."""
    for name, at_s in (("from", args.from_s), ("to", args.to_s)):
        if at_s is not None and abs(at_s) > _LATEST_S:
            raise invalid(name, "it is in Unix seconds, not milliseconds or nanoseconds.")
    if args.from_s is not None and args.to_s is not None and args.from_s > args.to_s:
        raise invalid("from", "it is later than `to`.")
    instrument = await call.markets.get_instrument(args.instrument_id)
    if args.side == "no" and instrument.kind != "event":
        raise invalid("side", "this is no event, and has only the side yes.")
    now_s = call.desk.clock() // SECOND_NS
    candles = await call.markets.get_candles(
        args.instrument_id,
        args.resolution,
        from_s=args.from_s,
        to_s=now_s if args.to_s is None else args.to_s,
        limit=args.countback or (_USUAL_BARS if args.from_s is None else _MOST_BARS),
    )

    def bar(candle: Candle) -> Bar:
        prices = (candle.open, candle.close, candle.high, candle.low)
        first, last, *ends = (pips(instrument, on_side(price, args.side or "yes")) for price in prices)
        is_closed = candle.start_s + RESOLUTION_S[args.resolution] <= now_s
        volume = None if candle.volume is None else number(candle.volume)
        return Bar(t=candle.start_s, o=first, h=max(ends), low=min(ends), c=last, v=volume, closed=is_closed)

    return Candles(
        simulated=call.about.simulated,
        instrument_id=args.instrument_id,
        resolution=args.resolution,
        bars=[bar(candle) for candle in candles],
    )


class TradeArguments(WhichInstrument):
    limit: Annotated[int, Field(ge=1, le=500), AsWhole] = 50
    cursor: Cursor = None


class Trade(Result):
    event_seq: int
    ts_ns: int
    price_pips: int = Field(description="of YES")
    count: Number
    taker_side: Literal["yes", "no"] = Field(description="yes: the taker bought YES or went long; no: sold")


class Trades(VenueData):
    instrument_id: int
    trades: list[Trade]
    next_cursor: str | None


@tool("Get trades", "keyless", needs=Ability.TRADES)
async def get_trades(call: Call, args: TradeArguments) -> Trades:
    """Everyone's recent trades in an instrument, newest first, at YES prices. taker_side is yes when the
    taker bought YES or went long. For this account's own, use get_fills."""
    instrument = await call.markets.get_instrument(args.instrument_id)
    page = await call.markets.get_trades(args.instrument_id, limit=args.limit, cursor=args.cursor)
    return Trades(
        simulated=call.about.simulated,
        instrument_id=args.instrument_id,
        trades=[
            Trade(
                event_seq=trade.seq,
                ts_ns=trade.at_ns,
                price_pips=pips(instrument, trade.price),
                count=number(trade.count),
                taker_side=_TAKER_SIDE[trade.taker_action],
            )
            for trade in page.items
        ],
        next_cursor=page.next_cursor,
    )
