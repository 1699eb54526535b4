"""The prophetx_ tools. An order stakes dollars on a strike, at a price on the exchange's ladder."""

from decimal import ROUND_CEILING, Decimal
from typing import Annotated, Literal, Self

from pydantic import Field, WithJsonSchema, model_validator

from signoff_server.core.intent import Intent
from signoff_server.tools.parlayx.common import Cash, Dialect, Filter, PositionRow, ShareFill, sweep_tool
from signoff_server.tools.parlayx.exchanges import PROPHETX, Place, find_token, token_of
from signoff_server.tools.parlayx.orders import Order, OrderRow
from signoff_server.tools.parlayx.placing import (
    A_BATCH,
    ONE_ORDER,
    Approved,
    Chance,
    DatedPolicy,
    EntryError,
    Keyed,
    Policy,
    intents_of,
    place,
)
from signoff_server.tools.parlayx.reading import Holding
from signoff_server.tools.parlayx.shapes import AnyCase, Dollars, Name, PageToken, Price, Sent, Size, Status
from signoff_server.tools.registry import Call
from signoff_server.tools.results import CamelResult, IfAny, Time
from signoff_shared.api.views import FillView
from signoff_shared.clock import SECOND_NS
from signoff_shared.money import CENT, MICRO, ZERO, Exact


def _stake_usd(order: Order) -> Decimal:
    """The shares were rounded down from the stake, by less than a millionth of a dollar."""
    value_usd = (order.count * order.terms.limit_price).quantize(MICRO, ROUND_CEILING)
    return value_usd - value_usd % CENT


class PolicyShown(CamelResult):
    type: Literal["GTC", "FOK", "GTD"]
    expires_at: IfAny[Time] = None


class StakeOrder(OrderRow):
    strike_id: str
    price: Annotated[Decimal, Field(description="as placed, on the ladder")]
    quantity: Dollars
    filled_quantity: Dollars | None
    time_in_force: PolicyShown
    cancellation_reason: Literal["EXPIRED"] | None

    @classmethod
    def own_fields(cls, order: Order) -> dict[str, object]:
        terms, paid_usd = order.terms, order.paid_usd(order.terms.side)
        policy = PolicyShown(type="GTC" if terms.tif == "gtc" else "FOK")
        if terms.good_till_s:
            policy = PolicyShown(type="GTD", expires_at=terms.good_till_s * SECOND_NS)
        return {
            "strike_id": token_of(order.market, terms.side),
            "price": terms.limit_price.quantize(MICRO),
            "quantity": _stake_usd(order),
            "filled_quantity": None if paid_usd is None else paid_usd.quantize(CENT),
            "time_in_force": policy,
            "cancellation_reason": order.cancellation_reason,
        }


class StakeFill(ShareFill):
    stake_usd: Exact

    @classmethod
    def own_fields(cls, order: Order, fill: FillView) -> dict[str, object]:
        return {"shares": fill.count, "stake_usd": (fill.count * fill.price).quantize(CENT)}


class StrikePosition(PositionRow):
    strike_id: str
    size: Exact = Field(description="shares, which pay $1 or nothing")

    @classmethod
    def own_fields(cls, held: Holding) -> dict[str, object]:
        return {"strike_id": token_of(held.market, held.position.side), "size": held.position.count}


class ByStrike(Filter):
    strike_id: Name | None = None

    async def place(self, call: Call) -> Place | None:
        return None if self.strike_id is None else Place(*await find_token(call, self.strike_id))


class Ladder(CamelResult):
    prices: list[Decimal]
    source: Literal["venue", "fallback"]


@PROPHETX.tool("Get the price ladder")
async def get_ladder(call: Call, args: Sent) -> Ladder:
    """Every price that ProphetX takes, ascending, in dollars a share."""
    ladder = await call.markets.get_ladder()
    prices = [price.quantize(MICRO) for price in ladder.prices]
    return Ladder(prices=prices, source="venue" if ladder.is_current else "fallback")


class BatchPolicy(Policy):
    type: Annotated[Literal["GTC", "FOK"], AnyCase]

    @model_validator(mode="before")
    @classmethod
    def _gtd_is_for_single_orders(cls, sent: object) -> object:
        if str(sent.get("type") if isinstance(sent, dict) else sent).upper() == "GTD":
            raise ValueError("GTD is not a batch policy; prophetx_submit_order takes it")
        return sent


class TimeInForce(DatedPolicy):
    type: Annotated[Literal["GTC", "FOK", "GTD"], AnyCase]


class Stake(Sent):
    strike_id: Name
    price: Price = Field(description="dollars a share; it is moved down to the ladder")
    quantity: Annotated[Size, WithJsonSchema({"type": "number"})] = Field(description="the stake in dollars")
    time_in_force: Policy | None = None
    post_only: bool | None = Field(None, description="not with FOK")
    probability: Chance = None

    @model_validator(mode="after")
    def _can_be_placed(self) -> Self:
        if self.post_only and self.time_in_force and self.time_in_force.type == "FOK":
            raise ValueError("a FOK order cannot also set postOnly")
        if self.quantity % CENT:
            raise ValueError("quantity is a stake in dollars and whole cents")
        return self


async def _intent(call: Call, order: Stake) -> Intent:
    market, side = await find_token(call, order.strike_id)
    policy = order.time_in_force or Policy(type="GTC")
    return Intent(
        market.instrument_id,
        side,
        "buy",
        ZERO,
        order.price,
        tif=policy.tif,
        post_only=bool(order.post_only),
        size_usd=order.quantity,
        good_till_s=policy.good_till_s,
        rounds_price_down=True,
        probability=order.probability,
    )


class Taken(CamelResult):
    order_id: str
    status: Status
    price: Decimal = Field(description="as placed, on the ladder")
    venue_order_id: str | None
    quantity: Dollars


def _taken(order: Order) -> Taken:
    return Taken.model_validate(StakeOrder.of(order), from_attributes=True)


class Submitted(Taken, Approved):
    pass


class OneOrder(Keyed, Stake):
    time_in_force: TimeInForce | None = Field(None, description="GTC if omitted")


@PROPHETX.tool("Submit an order", "places", ONE_ORDER)
async def submit_order(call: Call, args: OneOrder) -> Submitted:
    """Stake dollars on a strike. There is no sell: stake on the other outcome. Being placed is not a fill."""
    outcome = await place(call, PROPHETX, [await _intent(call, args)], args)
    return Submitted(**dict(_taken(outcome.only)), approval=outcome.approval)


class BatchStake(Stake):
    time_in_force: BatchPolicy | None = Field(None, description="GTC if omitted")


class Batch(Keyed):
    orders: list[BatchStake] = Field(min_length=1, max_length=20)


class Failed(CamelResult):
    order_id: str
    error: EntryError


class SubmittedBatch(Approved):
    succeeded_orders: list[Taken] = Field(description="placed, or PENDING; in request order")
    failed_orders: list[Failed] = Field(description="refused, or unknown; in request order")


@PROPHETX.tool("Submit a batch", "places", A_BATCH)
async def submit_orders(call: Call, args: Batch) -> SubmittedBatch:
    """Submit up to 20 orders under one key."""
    outcome = await place(call, PROPHETX, await intents_of(call, args.orders, _intent), args)
    return SubmittedBatch(
        approval=outcome.approval,
        succeeded_orders=[_taken(entry.order) for entry in outcome.entries if not entry.error],
        failed_orders=[
            Failed(order_id=entry.order.id, error=entry.error) for entry in outcome.entries if entry.error
        ],
    )


class Sweep(ByStrike):
    page_token: PageToken = Field(None, description="never needed")


_READS, _CANCEL = Dialect(PROPHETX, ByStrike, StakeOrder, StakeFill, StrikePosition, Cash).tools()
READS = (*_READS, get_ladder)
WRITES = (submit_order, submit_orders, _CANCEL, sweep_tool(PROPHETX, Sweep, "strike"))
