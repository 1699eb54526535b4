"""Orders at the venue, and their fills. How an order came to be sent is in `requests`."""

from typing import Literal

from pydantic import Field

from signoff_server.tools.nord.markets import MarketMode, is_perpetual, market_id_of, mode_of
from signoff_server.tools.nord.shapes import Answer, Digits, Page, PageArguments, SentId, answer
from signoff_server.tools.registry import Call, tool
from signoff_server.tools.results import CamelResult, Time
from signoff_shared.api.views import FillView, OrderView
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal, or_none
from signoff_shared.money import Exact
from signoff_shared.orders import Action, OrderStatus, TimeInForce

BookSide = Literal["bid", "ask"]
FillMode = Literal["Limit", "ImmediateOrCancel", "FillOrKill"]
Finalization = Literal["Filled", "Canceled", "expired"]
Modes = dict[int, MarketMode | None]  # by instrument

_SIDES: dict[Action, BookSide] = {"buy": "bid", "sell": "ask"}
_FILL_MODES: dict[TimeInForce, FillMode] = {"gtc": "Limit", "ioc": "ImmediateOrCancel", "fok": "FillOrKill"}
_FINALIZATIONS: dict[OrderStatus, Finalization] = {"filled": "Filled", "canceled": "Canceled"}
_HISTORY_READ = 200
_LARGEST_ID = 2**63 - 1


class OrderRow(CamelResult):
    order_id: Digits
    market_id: Digits
    market_symbol: str
    market_mode: MarketMode | None
    side: BookSide
    fill_mode: FillMode
    placed_price: Exact = Field(description="the limit; on a market order, the protective limit")
    placed_size: Exact
    filled_size: Exact
    open_size: Exact = Field(description="what rests, or waits for an RFQ answer")
    finalization_reason: Finalization | None = Field(description="null: open. Canceled may have fills")
    added_at: Time
    agent: str | None = Field(description="who placed it; null: placed outside Signoff")


class FillRow(CamelResult):
    trade_id: Digits
    order_id: Digits | None
    price: Exact
    base_size: Exact
    taker_side: BookSide
    is_maker: bool
    fee: Exact
    time: Time


class OrderDetail(CamelResult):
    order: OrderRow
    fills: list[FillRow] = Field(description="oldest first; they can lag filledSize")
    next_cursor: Digits | None


async def modes_of(call: Call, orders: list[OrderView]) -> Modes:
    """Unknown where the venue does not answer."""
    modes: Modes = {}
    for instrument_id in {order.instrument.instrument_id for order in orders}:
        listing = await or_none(call.markets.get_market(instrument_id))
        modes[instrument_id] = mode_of(listing.market) if listing else None
    return modes


async def order_row(call: Call, order: OrderView, modes: Modes) -> OrderRow:
    mode = modes[order.instrument.instrument_id]
    has_expired = mode == "rfq" and order.status == "canceled"
    return OrderRow(
        order_id=order.order_id,
        market_id=await market_id_of(call, order.instrument.instrument_id),
        market_symbol=order.instrument.symbol,
        market_mode=mode,
        side=_SIDES[order.action],
        fill_mode=_FILL_MODES[order.tif],
        placed_price=order.limit_price,
        placed_size=order.count,
        filled_size=order.filled_count,
        open_size=order.resting_count,
        finalization_reason="expired" if has_expired else _FINALIZATIONS.get(order.status),
        added_at=order.created_at_ns,
        agent=order.agent,
    )


def fill_row(fill: FillView) -> FillRow:
    return FillRow(
        trade_id=fill.fill_id,
        order_id=fill.order_id,
        price=fill.price,
        base_size=fill.count,
        taker_side="bid" if (fill.action == "buy") != fill.is_maker else "ask",
        is_maker=fill.is_maker,
        fee=fill.fee_usd,
        time=fill.at_ns,
    )


async def order_detail(
    call: Call, order: OrderView, fills: list[FillView], page: PageArguments
) -> OrderDetail:
    shown, cursor = page.of(fills, lambda fill: fill.fill_id)
    row = await order_row(call, order, await modes_of(call, [order]))
    return OrderDetail(order=row, fills=[fill_row(fill) for fill in shown], next_cursor=cursor)


class OpenOrder(CamelResult):
    order_id: Digits
    market_id: Digits
    side: BookSide
    price: Exact
    size: Exact = Field(description="what still rests")
    original_order_size: Exact
    agent: str | None = Field(description="who placed it; null: placed outside Signoff")


@tool("List open orders", "read")
async def nord_list_open_orders(call: Call, args: PageArguments) -> Answer[Page[OpenOrder]]:
    """The account's orders that rest in a book. An order that waits for approval is not among them. An empty
    list does not prove that an order was not placed: nord_get_request says what became of it."""
    orders = await call.portfolio.get_open_orders()
    resting = [order for order in orders if is_perpetual(order.instrument) and order.tif == "gtc"]
    page, cursor = args.of(resting, lambda order: order.order_id)
    items = [
        OpenOrder(
            order_id=order.order_id,
            market_id=await market_id_of(call, order.instrument.instrument_id),
            side=_SIDES[order.action],
            price=order.limit_price,
            size=order.resting_count,
            original_order_size=order.count,
            agent=order.agent,
        )
        for order in page
    ]
    return answer(call, Page(items=items, next_cursor=cursor))


@tool("List order history", "read")
async def nord_list_order_history(call: Call, args: PageArguments) -> Answer[Page[OrderRow]]:
    """The account's clob and rfq orders, newest first. It can lag, so an order that is missing here may still
    have been placed: ask nord_get_request."""
    found: list[OrderView] = []
    before_id = None if args.cursor is None else min(args.cursor, _LARGEST_ID)
    while len(found) <= args.limit:
        orders = await call.portfolio.list_orders(before_id=before_id, limit=_HISTORY_READ)
        found += [order for order in orders if is_perpetual(order.instrument)]
        if len(orders) < _HISTORY_READ:
            break
        before_id = orders[-1].order_id
    page = found[: args.limit]
    modes = await modes_of(call, page)
    items = [await order_row(call, order, modes) for order in page]
    return answer(call, Page(items=items, next_cursor=page[-1].order_id if len(found) > len(page) else None))


class OrderArguments(PageArguments):
    order_id: SentId


@tool("Get an order", "read")
async def nord_get_order(call: Call, args: OrderArguments) -> Answer[OrderDetail]:
    """One of the account's orders, with a page of its fills. An rfq order has traded only once it has fills;
    until finalizationReason is set it may still fill or expire."""
    order, fills = await call.portfolio.get_order(args.order_id)
    if not is_perpetual(order.instrument):
        raise Refusal(Code.ORDER_NOT_FOUND, f"Order {args.order_id} is not in a perpetual.")
    return answer(call, await order_detail(call, order, fills, args))
