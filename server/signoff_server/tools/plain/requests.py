"""What became of a request, what is still open, and taking either back."""

from typing import Any, Literal, Self

from pydantic import Field, model_validator

from signoff_server.core.payoff import PAYOFFS
from signoff_server.desk.context import requests
from signoff_server.desk.context.views import waits_for_open
from signoff_server.desk.execution.cancel import cancel_order
from signoff_server.tools.arguments import Arguments
from signoff_server.tools.outcomes import (
    cause_code,
    leg_summary,
    meaning,
    operator_note,
    placed_notice,
    reason,
)
from signoff_server.tools.plain.errors import reworded
from signoff_server.tools.plain.shapes import Dollars, OnAccount, SentId, SentSeconds, on_account, side_if_any
from signoff_server.tools.registry import Call, tool
from signoff_server.tools.results import MOST_ROW_BYTES, IfAny, Result, Time, fitting
from signoff_shared.api.views import InstrumentView, LegView, OrderView, RequestView
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal, or_none
from signoff_shared.money import ZERO, Exact, quantity
from signoff_shared.orders import Action, State, Terms, TimeInForce
from signoff_shared.text import clip

Status = Literal[
    "pending_approval", "open", "filled", "canceled", "rejected", "expired", "withdrawn", "failed", "unknown"
]

_UNPLACED: dict[State, Status] = {
    State.PENDING: "pending_approval",
    State.REJECTED: "rejected",
    State.EXPIRED: "expired",
    State.WITHDRAWN: "withdrawn",
    State.VOIDED: "failed",
    State.REFUSED: "failed",
}


class OrderFields(Result):
    symbol: str
    action: Action
    side: IfAny[str] = None
    count: Exact
    limit_price: Dollars = Field(description="every order has one; if you gave none, it is from the book")
    tif: TimeInForce


def order_fields(instrument: InstrumentView, terms: Terms | OrderView) -> dict[str, Any]:
    """The keywords of `OrderFields`."""
    fields = terms.model_dump(include={"action", "count", "limit_price", "tif"})
    return fields | {"symbol": instrument.symbol, "side": side_if_any(instrument, terms.side)}


class Request(OrderFields):
    """`count` and `limit_price` are as asked."""

    pending_id: int
    status: Status = Field(
        description="open, filled, canceled: it was placed. unknown: it may be live. Any other: not placed"
    )
    client_order_id: IfAny[str] = None
    asked_at: Time
    expires_at: IfAny[Time] = Field(None, description="the deadline for a decision, while it waits")
    decided_by: IfAny[str] = Field(None, description="operator:NAME, rule:NAME, agent:NAME or signoff")
    approved_count: IfAny[Exact] = Field(None, description="an operator may approve fewer than count")
    approved_price: IfAny[Dollars] = Field(None, description="an operator may improve on limit_price")
    operator_note: IfAny[str] = Field(None, description="left with an approval")
    reason: IfAny[str] = Field(None, description="why it was not placed, was canceled, or has to wait")
    order_id: IfAny[int] = None
    filled_count: Exact | None = Field(description="null while the status is unknown")

    @classmethod
    def of(cls, request: RequestView, most_text: int = 10_000) -> "Request":
        [leg] = request.legs
        order, status, note = leg.order, _status(leg), operator_note(request)
        why = order.cancel_reason if order else None if note else reason(request)
        is_approved = leg.approved_count is not None
        return Request(
            **order_fields(leg.instrument, leg.terms),
            pending_id=request.pending_id,
            status=status,
            client_order_id=request.client_order_id,
            asked_at=request.created_at_ns,
            expires_at=request.expires_at_ns if leg.state is State.PENDING else None,
            decided_by=request.decided_by,
            approved_count=leg.approved_count,
            approved_price=leg.approved_terms.limit_price if is_approved else None,
            operator_note=note and clip(note, most_text),
            reason=(text := leg.refusal or why) and clip(text, most_text),
            order_id=order.order_id if order else None,
            filled_count=order.filled_count if order else None if status == "unknown" else ZERO,
        )


def _status(leg: LegView) -> Status:
    return leg.order.status if leg.order else _UNPLACED.get(leg.state, "unknown")


class Outcome(Request, OnAccount):
    summary: str = Field(description="once approved, as approved")
    average_price: IfAny[Dollars] = Field(None, description="of its fills, once all are booked")
    fees_usd: IfAny[Dollars] = None
    count_after_fee: IfAny[Exact] = Field(None, description="where the fee was taken from the coins bought")
    next_step: str


def outcome(call: Call, request: RequestView) -> Outcome:
    [leg] = request.legs
    return Outcome(
        **dict(Request.of(request)),
        account=request.account,
        mode=request.mode,
        simulated=leg.instrument.simulated or request.mode != "live",
        summary=leg_summary(request, leg),
        next_step=_next_step(call, request, leg),
    )


async def with_fills(call: Call, answer: Outcome) -> Outcome:
    """With what it traded at, or else a word that its limit is not that."""
    if answer.order_id is None or not answer.filled_count:
        return answer
    fills = await or_none(call.portfolio.booked_fills(answer.order_id)) or []
    if sum(fill.count for fill in fills) != answer.filled_count:
        later = " Its price may be better than the limit. In a few seconds get_request has average_price."
        return answer.model_copy(update={"next_step": answer.next_step + later})
    average_price = sum((fill.count * fill.price for fill in fills), ZERO) / answer.filled_count
    fee_count = sum(fill.fee_count for fill in fills)
    traded = {
        "average_price": PAYOFFS[fills[0].instrument.kind]().round_price(average_price),
        "fees_usd": sum(fill.fee_usd for fill in fills),
        "count_after_fee": answer.filled_count - fee_count if fee_count else None,
    }
    return answer.model_copy(update=traded)


def _next_step(call: Call, request: RequestView, leg: LegView) -> str:
    wait = f"call get_request with pending_id {request.pending_id}"
    if code := cause_code(leg):
        again = " Preview it again." * (code is Code.VENUE_UNAVAILABLE)
        return f"Not placed. {meaning(code)} {reworded(code.action)}{again}"
    if leg.state is State.PENDING:
        return (
            f"NOT placed yet: it waits for a human. Do not ask again. To wait for the decision, {wait}. "
            "That can take minutes, so you may instead tell the user that it waits, and look later."
        )
    if order := leg.order:
        how_to_cancel = f"To cancel what rests, call cancel with order_id {order.order_id}."
        return placed_notice(call.desk, request, order, how_to_cancel)
    if leg.state is State.ACCEPTED:
        return "An operator recorded it as placed. Do not place it again. Read list_orders and get_portfolio."
    return f"It may be live at the venue. Do NOT place it again. Until that is known, {wait}."


class WaitArguments(Arguments):
    pending_id: SentId = Field(description="from place_order")
    wait_s: SentSeconds | None = Field(
        None, description="seconds to wait at most; if omitted, as long as your client allows"
    )


@tool("Wait for a request", "read")
async def get_request(call: Call, args: WaitArguments) -> Outcome:
    """Waits for what becomes of a place_order. Call it again while `status` is pending_approval or unknown
    (it may be live: never place it again). Placed: open, filled or canceled; see filled_count. The human may
    approve a smaller count or a better price, and leave an operator_note. Not placed: rejected, expired,
    withdrawn or failed; read `reason`."""
    wait_s = call.most_wait_s if args.wait_s is None else min(args.wait_s, call.most_wait_s)
    request = await requests.get_request(call.desk, call.caller, pending_id=args.pending_id, wait_s=wait_s)
    return await with_fills(call, outcome(call, request))


class OpenOrder(OrderFields):
    order_id: int
    pending_id: IfAny[int] = None
    owner: str = Field(description="an agent, operator:NAME, or outside")
    filled_count: Exact
    placed_at: Time
    being_canceled: IfAny[str] = Field(None, description="why; it may still fill")
    waits: IfAny[str] = Field(None, description="while its market is shut: until when")


class Orders(OnAccount):
    waiting: list[Request] = Field(description="not placed yet, or not known to be")
    open: list[OpenOrder]
    truncated: bool = Field(description="true: there are more than fit")
    problem: IfAny[str] = Field(None, description="the venue did not answer, so `open` is as last seen")


@tool("List open orders", "read")
async def list_orders(call: Call, args: Arguments) -> Orders:
    """Your requests that wait for a human or may be live, and your orders that rest at the venue. Read it
    when you start or have lost track, so that you do not ask twice."""
    problem = None
    try:
        orders = await call.portfolio.get_open_orders()
    except Refusal as outage:  # what waits must still be shown
        orders, problem = await call.portfolio.last_open_orders(), outage.cause
    waiting = [Request.of(each, 200) for each in await requests.list_unfinished(call.desk, call.caller)]
    resting = [
        OpenOrder(
            **order_fields(order.instrument, order),
            order_id=order.order_id,
            pending_id=order.request_id if order.agent == call.caller.name else None,
            owner=order.agent or "outside",
            filled_count=order.filled_count,
            placed_at=order.created_at_ns,
            being_canceled=order.cancel_reason and clip(order.cancel_reason, 200),
            waits=waits_for_open(call.desk, order),
        )
        for order in orders
        if order.agent == call.caller.name or call.caller.policy.account_wide
    ]
    shown_waiting, shown_resting = (
        fitting(waiting, MOST_ROW_BYTES // 2),
        fitting(resting, MOST_ROW_BYTES // 2),
    )
    return Orders(
        **on_account(call),
        waiting=shown_waiting,
        open=shown_resting,
        truncated=(shown_waiting, shown_resting) != (waiting, resting),
        problem=problem,
    )


class CancelArguments(Arguments):
    order_id: SentId | None = Field(None, description="give this or pending_id")
    pending_id: SentId | None = None

    @model_validator(mode="after")
    def _is_named(self) -> Self:
        if self.order_id is None and self.pending_id is None:
            raise ValueError("Give an order_id or a pending_id, from list_orders")
        return self


class Canceled(OrderFields):
    status: Status
    pending_id: IfAny[int] = None
    order_id: IfAny[int] = None
    filled_count: Exact = Field(description="what had filled before the cancel")
    next_step: str


@tool("Cancel an order or a request", "write", effect="cancels")
async def cancel(call: Call, args: CancelArguments) -> Canceled:
    """Cancels one of your resting orders, or takes back a request that waits for a human. It needs no
    approval and works during a halt."""
    desk, caller, order_id = call.desk, call.caller, args.order_id
    if args.pending_id is not None:
        request = await requests.get_request(desk, caller, pending_id=args.pending_id)
        if request.state is State.PENDING and order_id is None:
            try:
                request = await requests.withdraw(desk, caller, pending_id=args.pending_id)
            except Refusal as refusal:
                if refusal.code is not Code.NOT_PENDING:  # else it was decided just now
                    raise
        request = await requests.wait_for(
            desk, request.pending_id, requests.is_answered, call.most_wait_s / 2
        )
        asked = outcome(call, request)
        if order_id not in (None, asked.order_id):
            raise Refusal(Code.INVALID_ARGUMENT, "Those ids are of different orders.", hint="Send only one.")
        if asked.status == "unknown":
            cause = f"Request {asked.pending_id} may be live, and the venue has not yet named its order."
            raise Refusal(Code.NOT_PENDING, cause, hint="Wait with get_request, and then cancel again.")
        order_id = asked.order_id
    if order_id is None:
        return Canceled(**dict(asked) | {"next_step": "It was not placed, and will not be."})
    [order] = (await cancel_order(desk, caller, order_id)).orders
    return Canceled(
        **order_fields(order.instrument, order),
        status="canceled",
        pending_id=order.request_id if order.agent == caller.name else None,
        order_id=order_id,
        filled_count=order.filled_count,
        next_step=f"No more will fill. {quantity(order.filled_count)} of {quantity(order.count)} had filled.",
    )
