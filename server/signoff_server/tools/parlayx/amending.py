"""Changing a Kalshi order. It keeps its orderId, and the agent's latest word on it stands."""

from decimal import Decimal

from pydantic import Field

from signoff_server.core.intent import Intent
from signoff_server.desk.context import requests
from signoff_server.desk.execution import amend
from signoff_server.desk.queries.order_chains import Version
from signoff_server.tools.arguments import invalid
from signoff_server.tools.parlayx.cancelling import withdraw
from signoff_server.tools.parlayx.common import current_order
from signoff_server.tools.parlayx.exchanges import KALSHI
from signoff_server.tools.parlayx.kalshi import KalshiOrderRow, on_the_book, yes_price
from signoff_server.tools.parlayx.orders import Order, WhichOrder, find_order
from signoff_server.tools.parlayx.placing import Approval, Outcome, Reasoned, outcome_of, place
from signoff_server.tools.parlayx.shapes import Amount, Price, Size
from signoff_server.tools.registry import Call
from signoff_server.tools.results import CamelResult, IfAny
from signoff_shared.api.views import OrderView
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.money import Exact, quantity
from signoff_shared.orders import State, on_side


class Previous(CamelResult):
    price: Exact
    count: Exact


class Changed(CamelResult):
    approval: IfAny[Approval] = Field(None, description="left out where the change needed none")
    order: KalshiOrderRow = Field(description="as it stands: unchanged while the change waits")
    previous: Previous

    @classmethod
    def of(cls, before: Order, after: Order, approval: Approval | None = None) -> "Changed":
        previous = Previous(price=yes_price(before), count=before.count)
        return cls(approval=approval, order=KalshiOrderRow.of(after), previous=previous)


class Decrease(WhichOrder):
    remaining_count: Amount = Field(description="contracts to leave resting")


@KALSHI.tool("Decrease an order", "cancels")
async def decrease_order(call: Call, args: Decrease) -> Changed:
    """Leave fewer contracts resting, in their place in the queue. It needs no approval and works during a
    halt. An amendment that still waits is withdrawn."""
    order = await current_order(call, KALSHI, args.order_id)
    if args.remaining_count > _resting(order).resting_count:
        raise invalid("remainingCount", f"only {quantity(order.resting_count)} are resting.")
    return await _decrease(call, order, args.remaining_count)


class Amendment(Reasoned, WhichOrder):
    price: Price = Field(description="dollars a contract on the YES book")
    count: Size = Field(description="those already filled, plus those to rest")


@KALSHI.tool("Amend an order", "places")
async def amend_order(call: Call, args: Amendment) -> Changed:
    """Reprice or resize a resting order. A lower count at the same price takes effect at once. Any other
    change is held to your limits like a new order, may wait for a human, and loses the order's place in the
    queue. While approval.state is pending the order is NOT amended, and rests as it was: wait with
    get_request. A further amendment takes the place of one that waits."""
    order = await current_order(call, KALSHI, args.order_id)
    resting, to_rest = _resting(order), args.count - order.filled_count
    if to_rest < 0:
        raise invalid("count", f"it includes the {quantity(order.filled_count)} that have filled.")
    if not to_rest or (args.price == yes_price(order) and to_rest <= resting.resting_count):
        return await _decrease(call, order, to_rest)
    outcome = await _if_asked_already(call, order.chain.waiting_change, args.price, to_rest)
    if outcome is None:
        await _drop_earlier_change(call, order)
        side, limit_price = on_the_book(order.terms.is_long, args.price)
        intent = Intent(
            order.market.instrument_id,
            side,
            "buy",
            to_rest,
            limit_price,
            post_only=order.terms.post_only,
            closes_first=True,
            good_till_s=order.terms.good_till_s,
            replaces_order_id=resting.order_id,
            replaced_filled_count=resting.filled_count,
        )
        try:
            outcome = await place(call, KALSHI, [intent], args)
        except Refusal as refusal:
            refusal.cause += " The amendment that waited is withdrawn." * bool(order.chain.waiting_change)
            raise
    [entry] = outcome.entries
    if problem := entry.problem:
        raise problem
    return Changed.of(order, entry.order, outcome.approval)


def _resting(order: Order) -> OrderView:
    if order.placed is None or order.status != "OPEN":
        hint = "To change one that is PENDING, cancel it and submit another."
        raise Refusal(Code.ORDER_NOT_OPEN, f"The order is {order.status}, and not resting.", hint=hint)
    return order.placed


async def _drop_earlier_change(call: Call, order: Order) -> None:
    """One that is approved cannot be withdrawn, and would undo whatever is done to the order now."""
    change = order.chain.waiting_change
    if change and change.leg and change.leg.state is State.APPROVED:
        hint = f"Wait with get_request and pendingId {change.pending_id}, then repeat this. Or cancel it."
        raise Refusal(Code.ORDER_NOT_OPEN, "An approved amendment of the order is being sent.", hint=hint)
    await withdraw(call, change)


async def _decrease(call: Call, order: Order, to_rest: Decimal) -> Changed:
    await _drop_earlier_change(call, order)
    await amend.decrease_order(call.desk, call.caller, _resting(order).order_id, to_rest)
    return Changed.of(order, await find_order(call, KALSHI, order.id))


async def _if_asked_already(
    call: Call, waiting: Version | None, price: Decimal, count: Decimal
) -> Outcome | None:
    """An amendment has no key, so its retry is known by its terms."""
    if waiting is None or waiting.leg is None:
        return None
    terms = waiting.leg.terms
    if (on_side(terms.limit_price, terms.side), terms.count) != (price, count):
        return None
    request = await requests.get_request(call.desk, call.caller, pending_id=waiting.pending_id)
    return await outcome_of(call, KALSHI, request)


WRITES = (amend_order, decrease_order)
