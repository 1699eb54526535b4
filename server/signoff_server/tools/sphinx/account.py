"""What the account holds: cash, positions, orders, fills and margin."""

from collections import defaultdict
from typing import Annotated, Literal

from pydantic import Field, JsonValue

from signoff_server.desk.marketdata.markets import Ability
from signoff_server.tools.arguments import Arguments, AsWhole, Cursor, Positive
from signoff_server.tools.registry import Call, tool
from signoff_server.tools.results import IfAny, Number, Pager, Result, fitting, number
from signoff_server.tools.sphinx.markets import PageArguments
from signoff_server.tools.sphinx.orders import Order
from signoff_server.tools.sphinx.units import MARGIN, SPOT, Uusdc, VenueData, pips, sub_account, uusdc
from signoff_shared.api.views import FillTag, FillView, InstrumentView, PositionView
from signoff_shared.orders import Action, Mode, Side

_SNAPSHOT_LIST_BYTES = 9_000
_POSITIONS, _ORDERS, _FILLS = Pager("positions"), Pager("orders"), Pager("fills")


class PositionRow(Result):
    instrument_id: int
    symbol: str
    sub_account_id: int
    signed_qty: IfAny[Number] = Field(None, description="not on an event; negative: short")
    avg_price_pips: IfAny[int] = None
    yes_position: IfAny[Number] = Field(None, description="on an event")
    no_position: IfAny[Number] = None
    yes_avg_price_pips: IfAny[int] = None
    no_avg_price_pips: IfAny[int] = None


async def _positions(call: Call) -> list[PositionRow]:
    held: dict[InstrumentView, dict[Side, PositionView]] = defaultdict(dict)
    for position in await call.portfolio.get_positions():
        held[position.instrument][position.side] = position
    rows = [_position_row(instrument, sides) for instrument, sides in held.items()]
    return sorted(rows, key=lambda row: row.instrument_id)


def _position_row(instrument: InstrumentView, sides: dict[Side, PositionView]) -> PositionRow:
    def count(side: Side) -> int | float:
        return number(sides[side].count) if side in sides else 0

    def average(side: Side) -> int | None:
        return pips(instrument, sides[side].average_price) if side in sides else None

    is_event = instrument.kind == "event"
    return PositionRow(
        instrument_id=instrument.instrument_id,
        symbol=instrument.symbol,
        sub_account_id=sub_account(instrument),
        signed_qty=None if is_event else count("yes"),
        avg_price_pips=None if is_event else average("yes"),
        yes_position=count("yes") if is_event else None,
        no_position=count("no") if is_event else None,
        yes_avg_price_pips=average("yes") if is_event else None,
        no_avg_price_pips=average("no"),
    )


class Positions(VenueData):
    positions: list[PositionRow]
    next_cursor: str | None


@tool("Get positions", "read")
async def get_positions(call: Call, args: PageArguments) -> Positions:
    """The whole account's open positions, which other agents and people may share: yes_position and
    no_position on an event, signed_qty (negative is short) on all else."""
    after_id = _POSITIONS.last_id(args.cursor) or 0
    rows = [row for row in await _positions(call) if row.instrument_id > after_id]
    page = fitting(rows)
    cursor = _POSITIONS.next_cursor(page, rows, lambda row: row.instrument_id)
    return Positions(simulated=call.about.simulated, positions=page, next_cursor=cursor)


class OpenOrderArguments(Arguments):
    instrument_id: Positive | None = None
    cursor: Cursor = None


class OpenOrders(VenueData):
    orders: list[Order]
    next_cursor: str | None


@tool("Get open orders", "read")
async def get_open_orders(call: Call, args: OpenOrderArguments) -> OpenOrders:
    """Orders resting at the venue for the whole account, oldest first; `agent` says whose each is. One that
    waits for approval is not here: see get_pending_orders."""
    after_id = _ORDERS.last_id(args.cursor) or 0
    resting = await call.portfolio.get_open_orders(args.instrument_id)
    rows = [Order.of(order) for order in resting if order.order_id > after_id]
    page = fitting(rows)
    cursor = _ORDERS.next_cursor(page, rows, lambda row: row.order_id)
    return OpenOrders(simulated=call.about.simulated, orders=page, next_cursor=cursor)


class FillArguments(Arguments):
    limit: Annotated[int, Field(ge=1, le=500), AsWhole] = 50
    cursor: Cursor = None


class Fill(Result):
    fill_id: int
    order_id: int | None
    instrument_id: int
    symbol: str
    api_side: Side
    your_action: Action
    your_side: Literal["maker", "taker"]
    price_pips: int = Field(description="of api_side")
    count: Number
    fee_uusdc: int = Field(description="negative: a rebate")
    fee_count: IfAny[Number] = Field(None, description="the part of count that paid the fee, on a coin")
    tag: FillTag
    agent: str | None = Field(description="who traded; operator:NAME is a human, who may close your position")
    ts_ns: int


class Fills(VenueData):
    fills: list[Fill]
    next_cursor: str | None


@tool("Get fills", "read")
async def get_fills(call: Call, args: FillArguments) -> Fills:
    """The whole account's fills, newest first; `agent` says whose each is. your_side is maker or taker, a
    negative fee_uusdc is a rebate, a tag of liquidation or adl means that the venue closed a position, and
    reversal undoes a trade that failed after it matched."""
    before_id = _FILLS.last_id(args.cursor)
    found = await call.portfolio.get_fills(before_id=before_id, limit=args.limit + 1)
    page = found[: args.limit]
    return Fills(
        simulated=call.about.simulated,
        fills=[_fill(fill) for fill in page],
        next_cursor=_FILLS.next_cursor(page, found, lambda fill: fill.fill_id),
    )


def _fill(fill: FillView) -> Fill:
    return Fill(
        fill_id=fill.fill_id,
        order_id=fill.order_id,
        instrument_id=fill.instrument.instrument_id,
        symbol=fill.instrument.symbol,
        api_side=fill.side,
        your_action=fill.action,
        your_side="maker" if fill.is_maker else "taker",
        price_pips=pips(fill.instrument, fill.price),
        count=number(fill.count),
        fee_uusdc=uusdc(fill.fee_usd),
        fee_count=number(fill.fee_count) or None,
        tag=fill.tag,
        agent=fill.agent,
        ts_ns=fill.at_ns,
    )


class PositionMargin(Result):
    instrument_id: int
    signed_qty: Number
    avg_price_pips: int
    mark_pips: int
    unrealized_pnl: Uusdc
    im_held: Uusdc
    mm_required: Uusdc


class Margin(VenueData):
    equity: Uusdc
    im_held: Uusdc
    mm_required: Uusdc
    free_collateral: Uusdc
    margin_withdrawable: Uusdc
    reserved_funding: Uusdc
    positions: list[PositionMargin]


@tool("Get margin", "read", needs=Ability.MARGIN)
async def get_margin(call: Call, args: Arguments) -> Margin:
    """The margin sub-account, which backs perps and futures, in µUSDC: equity, initial margin held, free
    collateral, and each position's share. The venue liquidates when equity falls below mm_required."""
    return await _margin(call)


async def _margin(call: Call) -> Margin:
    margin = await call.portfolio.get_margin()
    refs = [held.market_ref for held in margin.positions]
    instruments = await call.markets.instruments_of(refs)
    return Margin(
        simulated=call.about.simulated,
        equity=uusdc(margin.equity_usd),
        im_held=uusdc(margin.initial_usd),
        mm_required=uusdc(margin.maintenance_usd),
        free_collateral=uusdc(margin.free_usd),
        margin_withdrawable=uusdc(margin.withdrawable_usd),
        reserved_funding=uusdc(margin.reserved_funding_usd),
        positions=[
            PositionMargin(
                instrument_id=instruments[held.market_ref].instrument_id,
                signed_qty=number(held.count),
                avg_price_pips=pips(instruments[held.market_ref], held.average_price),
                mark_pips=pips(instruments[held.market_ref], held.mark),
                unrealized_pnl=uusdc(held.unrealised_usd),
                im_held=uusdc(held.initial_usd),
                mm_required=uusdc(held.maintenance_usd),
            )
            for held in margin.positions
        ],
    )


class Balance(Result):
    sub_account_id: int
    total: Uusdc
    held: Uusdc
    available: Uusdc


class Snapshot(VenueData):
    account: str
    mode: Mode
    balances: list[Balance]
    positions: list[PositionRow]
    open_orders: list[Order]
    truncated: bool = Field(description="true: get_positions and get_open_orders have more")
    pending_withdrawals: list[JsonValue] | None = Field(description="null: unknown, on a real venue")
    margin: Margin | None = Field(description="null: the venue has no margin")


@tool("Get the account", "read")
async def get_account(call: Call, args: Arguments) -> Snapshot:
    """The whole account at once: its mode (paper, demo or live), balances in µUSDC (total is available plus
    held; sub-account 0 is for events, 1 for margin), positions, open orders and margin."""
    about = call.about
    balances = await call.portfolio.get_balances()
    positions = await _positions(call)
    orders = [Order.of(order) for order in await call.portfolio.get_open_orders()]
    shown_positions = fitting(positions, _SNAPSHOT_LIST_BYTES)
    shown_orders = fitting(orders, _SNAPSHOT_LIST_BYTES)
    return Snapshot(
        simulated=about.simulated,
        account=about.account,
        mode=about.mode,
        balances=[
            Balance(
                sub_account_id=SPOT if balance.wallet == "spot" else MARGIN,
                total=uusdc(balance.held_usd) + uusdc(balance.available_usd),
                held=uusdc(balance.held_usd),
                available=uusdc(balance.available_usd),
            )
            for balance in balances
        ],
        positions=shown_positions,
        open_orders=shown_orders,
        truncated=(shown_positions, shown_orders) != (positions, orders),
        pending_withdrawals=[] if about.simulated else None,
        margin=await _margin(call) if call.markets.offers(Ability.MARGIN) else None,
    )
