"""The kalshi_ tools. Everything is on the YES book: a BID buys YES, and an ASK sells YES or buys NO."""

from decimal import Decimal
from itertools import groupby
from typing import Annotated, Literal, Self

from pydantic import Field

from signoff_server.core.intent import Intent
from signoff_server.tools.arguments import invalid
from signoff_server.tools.parlayx.common import Cash, Dialect, FillRow, Filter, PositionRow, sweep_tool
from signoff_server.tools.parlayx.exchanges import KALSHI, Place, find_market
from signoff_server.tools.parlayx.orders import Order, OrderRow
from signoff_server.tools.parlayx.placing import (
    A_BATCH,
    ONE_ORDER,
    Approved,
    Chance,
    DatedPolicy,
    EntryError,
    Keyed,
    intents_of,
    place,
)
from signoff_server.tools.parlayx.reading import Holding, Paging, in_cents, page_token, read_page
from signoff_server.tools.parlayx.shapes import AnyCase, Name, PageToken, Price, Sent, Size, Status
from signoff_server.tools.registry import Call
from signoff_server.tools.results import CamelResult, Time
from signoff_shared.api.views import FillView
from signoff_shared.money import CENT, Exact
from signoff_shared.orders import Side, on_side

BookSide = Literal["BID", "ASK"]


def yes_price(order: Order) -> Decimal:
    return on_side(order.terms.limit_price, order.terms.side)


def _client_order_id(order: Order) -> str:
    return order.chain.versions[0].label or order.id


class KalshiOrderRow(OrderRow):
    ticker: str
    side: BookSide
    type: Literal["LIMIT"] = "LIMIT"
    count: Exact
    price: Exact = Field(description="of YES")
    filled_count: Exact | None
    average_price: Exact | None
    fees_cents: int | None
    fees_usd: Exact | None
    closed_at: Time | None
    client_order_id: str

    @classmethod
    def own_fields(cls, order: Order) -> dict[str, object]:
        return {
            "ticker": order.market.ref,
            "side": "BID" if order.terms.is_long else "ASK",
            "count": order.count,
            "price": yes_price(order),
            "filled_count": order.filled_count or None,
            "average_price": order.average_price("yes"),
            "fees_cents": None if order.fees_usd is None else round(order.fees_usd / CENT),
            "fees_usd": order.fees_usd,
            "closed_at": order.closed_at_ns,
            "client_order_id": _client_order_id(order),
        }


class KalshiFill(FillRow):
    count: Exact
    fee_cents: int
    client_order_id: str

    @classmethod
    def own_fields(cls, order: Order, fill: FillView) -> dict[str, object]:
        return {
            "count": fill.count,
            "price": on_side(fill.price, fill.side),
            "fee_cents": round(fill.fee_usd / CENT),
            "client_order_id": _client_order_id(order),
        }


class KalshiPosition(PositionRow):
    ticker: str
    contracts: Exact = Field(description="negative: NO. Prices are of YES")

    @classmethod
    def all_of(cls, holdings: list[Holding]) -> list[Self]:
        """A simulated account can hold both sides of a market, which Kalshi would net."""
        by_ticker = groupby(sorted(holdings, key=lambda held: held.market.ref), lambda held: held.market.ref)
        return [cls._netted(list(sides)) for _, sides in by_ticker]

    @classmethod
    def _netted(cls, sides: list[Holding]) -> Self:
        first, cost = sides[0], sides[0].position.average_price
        return cls(
            ticker=first.market.ref,
            contracts=sum(
                (held.position.count * (1 if held.position.side == "yes" else -1) for held in sides),
                Decimal(0),
            ),
            average_price=None if cost is None or len(sides) > 1 else on_side(cost, first.position.side),
            mark=None if first.mark is None else on_side(first.mark, first.position.side),
            value_usd=in_cents(*(held.value_usd for held in sides)),
            unrealized_pnl_usd=in_cents(*(held.gain_usd for held in sides)),
        )


class ByTicker(Filter):
    ticker: Name | None = None

    async def place(self, call: Call) -> Place | None:
        return None if self.ticker is None else Place(await find_market(call, self.ticker))


class QueuePosition(CamelResult):
    order_id: str
    queue_position: Exact | None


class QueuePositions(CamelResult):
    positions: list[QueuePosition]
    next_page_token: str | None


@KALSHI.tool("List queue positions")
async def list_order_queue_positions(call: Call, args: Paging) -> QueuePositions:
    """One page of your resting orders, each with the contracts ahead of it. It promises no fill."""
    queues = await call.portfolio.get_queue_positions()
    ahead = {order.order_id: count for order, count in queues}
    orders, has_more = await read_page(call, KALSHI, None, ["OPEN"], args.after, args.page_size)
    positions = [
        QueuePosition(order_id=order.id, queue_position=ahead.get(order.placed.order_id))
        for order in orders
        if order.placed
    ]
    return QueuePositions(positions=positions, next_page_token=page_token(orders[-1]) if has_more else None)


class TimeInForce(DatedPolicy):
    type: Annotated[Literal["GTC", "IOC", "FOK", "GTD"], AnyCase]


class KalshiOrder(Sent):
    ticker: Name
    side: Annotated[BookSide, AnyCase] = Field(
        description="BID buys YES. ASK sells YES that you hold, and else buys NO at 1 − price"
    )
    count: Size = Field(description="contracts")
    price: Price = Field(description='dollars a contract on the YES book, such as "0.38"')
    post_only: bool | None = None
    self_trade_prevention: Annotated[Literal["TAKER_AT_CROSS", "MAKER"], AnyCase] | None = Field(
        None, description="MAKER is refused"
    )
    cancel_order_on_pause: bool | None = Field(None, description="true is refused")
    time_in_force: TimeInForce | None = Field(None, description="GTC if omitted")
    client_order_id: str | None = Field(None, max_length=64, description="your own id; each works once")
    probability: Chance = None


def on_the_book(is_bid: bool, price: Decimal) -> tuple[Side, Decimal]:
    """The side bought, and its price. `Intent.closes_first` makes it a sell if the agent holds the other."""
    side: Side = "yes" if is_bid else "no"
    return side, on_side(price, side)


async def _intent(call: Call, order: KalshiOrder) -> Intent:
    if order.self_trade_prevention == "MAKER":
        raise invalid("selfTradePrevention", "MAKER could cancel another agent's order. Omit it.")
    if order.cancel_order_on_pause:
        raise invalid("cancelOrderOnPause", "the operator sets this for the whole account. Omit it.")
    side, limit_price = on_the_book(order.side == "BID", order.price)
    policy = order.time_in_force or TimeInForce(type="GTC")
    return Intent(
        (await find_market(call, order.ticker)).instrument_id,
        side,
        "buy",
        order.count,
        limit_price,
        tif=policy.tif,
        post_only=bool(order.post_only),
        closes_first=True,
        good_till_s=policy.good_till_s,
        label=order.client_order_id,
        probability=None if order.probability is None else on_side(order.probability, side),
    )


class Acknowledgement(CamelResult):
    order_id: str
    status: Status | None
    filled_count: Exact | None
    remaining_count: Exact | None
    average_price: Exact | None


def _acknowledgement(order: Order, status: Status | None) -> Acknowledgement:
    return Acknowledgement(
        order_id=order.id,
        status=status,
        filled_count=order.filled_count if order.placed else None,
        remaining_count=order.resting_count if order.placed else None,
        average_price=order.average_price("yes"),
    )


class Submitted(Acknowledgement, Approved):
    pass


class OneOrder(Keyed, KalshiOrder):
    pass


@KALSHI.tool("Submit an order", "places", ONE_ORDER)
async def submit_order(call: Call, args: OneOrder) -> Submitted:
    """Place a limit order on a market's YES book. A contract pays $1 or nothing."""
    outcome = await place(call, KALSHI, [await _intent(call, args)], args)
    return Submitted(**dict(_acknowledgement(outcome.only, outcome.only.status)), approval=outcome.approval)


class Batch(Keyed):
    orders: list[KalshiOrder] = Field(min_length=1, max_length=20)


class BatchEntry(Acknowledgement):
    client_order_id: str | None
    error: EntryError | None


class SubmittedBatch(Approved):
    orders: list[BatchEntry] = Field(description="in request order")


@KALSHI.tool("Submit a batch", "places", A_BATCH)
async def submit_orders(call: Call, args: Batch) -> SubmittedBatch:
    """Submit up to 20 orders under one key."""
    outcome = await place(call, KALSHI, await intents_of(call, args.orders, _intent), args)
    orders = [
        BatchEntry(
            **dict(_acknowledgement(entry.order, entry.status)),
            client_order_id=entry.version.label,
            error=entry.error,
        )
        for entry in outcome.entries
    ]
    return SubmittedBatch(approval=outcome.approval, orders=orders)


class Sweep(ByTicker):
    page_token: PageToken = Field(None, description="never needed")


_READS, _CANCEL = Dialect(KALSHI, ByTicker, KalshiOrderRow, KalshiFill, KalshiPosition, Cash).tools()
READS = (*_READS, list_order_queue_positions)
WRITES = (submit_order, submit_orders, _CANCEL, sweep_tool(KALSHI, Sweep, "ticker"))
