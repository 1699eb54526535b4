"""The polymarket_ tools. A token names a market and an outcome."""

from decimal import Decimal
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from signoff_server.core.intent import Intent
from signoff_server.core.records import Balance
from signoff_server.tools.parlayx.common import ByToken, Cash, Dialect, PositionRow, ShareFill, sweep_tool
from signoff_server.tools.parlayx.exchanges import POLYMARKET, Place, find_market, find_token, token_of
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
from signoff_server.tools.parlayx.reading import Holding
from signoff_server.tools.parlayx.shapes import AnyCase, Direction, Dollars, Name, Price, Sent, Size, Status
from signoff_server.tools.registry import Call
from signoff_server.tools.results import CamelResult, Time
from signoff_shared.money import ZERO, Exact


class ShareOrder(OrderRow):
    """Limitless has the same."""

    token_id: str
    side: Direction
    type: Literal["LIMIT", "MARKET"]
    size: Exact = Field(description="shares; a market buy's are fixed when it is submitted")
    price: Exact | None = Field(description="null on a market order")
    amount: None = Field(None, description="every order reports through size")
    filled_shares: Exact | None
    average_price: Exact | None
    fees_usd: Exact | None
    closed_at: Time | None
    cancellation_reason: Literal["EXPIRED"] | None

    @classmethod
    def own_fields(cls, order: Order) -> dict[str, object]:
        terms, rests = order.terms, order.terms.tif == "gtc"
        return {
            "token_id": token_of(order.market, terms.side),
            "side": order.direction,
            "type": "LIMIT" if rests else "MARKET",
            "size": order.count,
            "price": terms.limit_price if rests else None,
            "post_only": order.post_only if rests else None,
            "filled_shares": order.filled_count or None,
            "average_price": order.average_price(terms.side),
            "fees_usd": order.fees_usd,
            "closed_at": order.closed_at_ns,
            "cancellation_reason": order.cancellation_reason,
        }


class TokenPosition(PositionRow):
    token_id: str
    size: Exact
    redeemable: bool | None

    @classmethod
    def own_fields(cls, held: Holding) -> dict[str, object]:
        token = token_of(held.market, held.position.side)
        return {"token_id": token, "size": held.position.count, "redeemable": held.is_settled}


class Collateral(Cash):
    unconverted: Dollars | None
    claimable: Dollars
    total: Dollars

    @classmethod
    def of(cls, balance: Balance) -> Self:
        return cls(
            available=balance.available_usd,
            unconverted=balance.unconverted_usd,
            claimable=balance.unredeemed_usd,
            total=balance.total_usd + balance.unredeemed_usd + (balance.unconverted_usd or ZERO),
        )


class TimeInForce(DatedPolicy):
    type: Annotated[Literal["GTC", "GTD", "FOK", "FAK"], AnyCase]


def fill_bound(side: Direction, ceiling: Decimal | None, floor: Decimal | None) -> Decimal | None:
    if (floor if side == "BUY" else ceiling) is not None:
        raise ValueError("a BUY takes only maxFillPrice, and a SELL only minFillPrice")
    return ceiling or floor


class PolymarketOrder(Sent):
    token_id: Name
    side: Annotated[Direction, AnyCase] = Field(description="SELL only closes shares held")
    type: Annotated[Literal["LIMIT", "MARKET"], AnyCase]
    size: Size | None = Field(None, description="LIMIT: shares")
    price: Price | None = Field(None, description='LIMIT: dollars a share, such as "0.38"')
    post_only: bool | None = None
    amount: Size | None = Field(None, description="MARKET: dollars to BUY, shares to SELL")
    max_fill_price: Price | None = Field(None, description="MARKET BUY: its ceiling")
    min_fill_price: Price | None = Field(None, description="MARKET SELL: its floor")
    time_in_force: TimeInForce | None = Field(None, description="LIMIT: GTC or GTD. MARKET: FOK or FAK")
    probability: Chance = None

    @model_validator(mode="after")
    def _is_of_one_type(self) -> Self:
        bound = fill_bound(self.side, self.max_fill_price, self.min_fill_price)
        if self.type == "LIMIT" and (self.amount or bound or not (self.size and self.price)):
            raise ValueError("a LIMIT order needs size and price, and takes no amount or fill price")
        if self.type == "MARKET" and (self.size or self.price or self.post_only or not self.amount):
            raise ValueError("a MARKET order needs amount, and takes no size, price or postOnly")
        if self.time_in_force and (self.time_in_force.tif == "gtc") != (self.type == "LIMIT"):
            raise ValueError("timeInForce is GTC or GTD on a LIMIT order, and FOK or FAK on a MARKET order")
        return self


async def _intent(call: Call, order: PolymarketOrder) -> Intent:
    market, side = await find_token(call, order.token_id)
    policy = order.time_in_force or TimeInForce(type="GTC" if order.type == "LIMIT" else "FOK")
    size_usd = order.amount if order.side == "BUY" else None
    return Intent(
        market.instrument_id,
        side,
        "buy" if order.side == "BUY" else "sell",
        count=ZERO if size_usd else order.size or order.amount or ZERO,
        limit_price=order.price or order.max_fill_price or order.min_fill_price,
        tif=policy.tif,
        post_only=bool(order.post_only),
        size_usd=size_usd,
        good_till_s=policy.good_till_s,
        probability=order.probability,
    )


class Match(CamelResult):
    order_id: str
    status: Status | None
    filled_shares: Exact | None
    filled_amount_usd: Exact | None
    average_price: Exact | None


def _match(order: Order, status: Status | None) -> Match:
    return Match(
        order_id=order.id,
        status=status,
        filled_shares=order.filled_count if order.placed else None,
        filled_amount_usd=order.paid_usd(order.terms.side),
        average_price=order.average_price(order.terms.side),
    )


class Submitted(Match, Approved):
    pass


class OneOrder(Keyed, PolymarketOrder):
    pass


@POLYMARKET.tool("Submit an order", "places", ONE_ORDER)
async def submit_order(call: Call, args: OneOrder) -> Submitted:
    """Buy or sell an outcome's shares, which pay $1 or nothing."""
    outcome = await place(call, POLYMARKET, [await _intent(call, args)], args)
    return Submitted(**dict(_match(outcome.only, outcome.only.status)), approval=outcome.approval)


class Batch(Keyed):
    orders: list[PolymarketOrder] = Field(min_length=1, max_length=15)


class BatchEntry(Match):
    success: bool = Field(description="true may be PENDING, and false may be live: read status and error")
    error: EntryError | None


class SubmittedBatch(Approved):
    orders: list[BatchEntry] = Field(description="in request order")


@POLYMARKET.tool("Submit a batch", "places", A_BATCH)
async def submit_orders(call: Call, args: Batch) -> SubmittedBatch:
    """Submit up to 15 orders under one key."""
    outcome = await place(call, POLYMARKET, await intents_of(call, args.orders, _intent), args)
    orders = [
        BatchEntry(**dict(_match(entry.order, entry.status)), success=not entry.error, error=entry.error)
        for entry in outcome.entries
    ]
    return SubmittedBatch(approval=outcome.approval, orders=orders)


class Sweep(ByToken):
    condition_id: Name | None = Field(None, description="both outcomes of a market; not with tokenId")

    @model_validator(mode="after")
    def _is_narrowed_once(self) -> Self:
        if self.token_id is not None and self.condition_id is not None:
            raise ValueError("Give at most one of tokenId and conditionId")
        return self

    async def place(self, call: Call) -> Place | None:
        if self.condition_id is None:
            return await super().place(call)
        return Place(await find_market(call, self.condition_id, "condition"))


READS, _CANCEL = Dialect(POLYMARKET, ByToken, ShareOrder, ShareFill, TokenPosition, Collateral).tools()
WRITES = (submit_order, submit_orders, _CANCEL, sweep_tool(POLYMARKET, Sweep, "outcome or market"))
