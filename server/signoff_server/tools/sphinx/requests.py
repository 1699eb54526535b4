"""What became of a request: its outcome, the queue, waiting for a decision, and taking one back."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, WithJsonSchema, model_validator

from signoff_server.desk.context import requests
from signoff_server.tools.arguments import AnyCase, Arguments, AsNumber, AsWhole, Cursor, Positive
from signoff_server.tools.outcomes import (
    IF_IMPATIENT,
    approved_price,
    leg_summary,
    operator_note,
    placed_notice,
    reason,
    reject_code,
)
from signoff_server.tools.registry import Call, tool
from signoff_server.tools.results import IfAny, Number, Pager, Result, fitting, number
from signoff_server.tools.sphinx.orders import Order, OrderFields, order_fields
from signoff_server.tools.sphinx.units import VenueData, pips, uusdc
from signoff_shared.api.views import LegView, RequestView
from signoff_shared.orders import Mode, OrderStatus, State
from signoff_shared.text import clip

Status = Literal[
    "accepted_rested",
    "accepted_fully_filled",
    "accepted_ioc_canceled",
    "rejected",
    "pending_approval",
    "unknown",
]

_PLACED: dict[OrderStatus, Status] = {
    "open": "accepted_rested",
    "filled": "accepted_fully_filled",
    "canceled": "accepted_ioc_canceled",
}
ClientOrderId = Annotated[str | None, Field(max_length=256)]

# Spelt out, since some clients cannot follow a `$ref` in an input schema.
_StateArgument = Annotated[State, AnyCase, WithJsonSchema({"type": "string", "enum": [*map(str, State)]})]
_MOST_PENDING = 100  # more than fit in one result
_PAGER = Pager("requests")


class Outcome(VenueData, OrderFields):
    """Placing, waiting and withdrawing all answer in this one shape."""

    status: Status = Field(description="rejected always means not placed; unknown means it may be live")
    state: State = Field(description="where the request stands; finer than status")
    pending_id: int
    client_order_id: str | None
    stp_qualifier: str | None
    summary: str = Field(description="the order in dollars; once approved, as approved")
    account: str
    mode: Mode
    notional_uusdc: int
    expires_at_ns: int = Field(description="the deadline for a decision")
    decided_by: str | None = Field(description="operator:NAME, rule:NAME, agent:NAME or signoff")
    decided_at_ns: int | None
    approved_count: Number | None = Field(description="an operator may approve fewer than count")
    approved_price_pips: int | None = Field(description="an operator may improve on price_pips")
    operator_note: IfAny[str] = Field(None, description="left with an approval")
    reject_reason: IfAny[str] = Field(None, description="a code for explain_reject_code")
    reason: str | None = Field(description="the operator's, the venue's or Signoff's own words")
    order_id: int | None
    filled_count: Number | None = Field(description="null while the status is unknown")
    resting_count: Number | None
    order: Order | None
    received_at_ns: int = Field(description="by Signoff")
    sent_at_ns: int | None = Field(description="to the venue")
    answered_at_ns: int | None = Field(description="by the venue")
    next_step: str


def outcome(call: Call, request: RequestView) -> Outcome:
    [leg] = request.legs
    order, status, code = leg.order, _status(leg), reject_code(leg)
    without_order = None if status == "unknown" else 0
    return Outcome(
        **order_fields(leg.instrument, leg.terms),
        simulated=leg.instrument.simulated or request.mode == "paper",
        status=status,
        state=request.state,
        pending_id=request.pending_id,
        client_order_id=request.client_order_id,
        stp_qualifier=leg.terms.stp_qualifier,
        summary=leg_summary(request, leg),
        account=request.account,
        mode=request.mode,
        notional_uusdc=uusdc(leg.notional_usd),
        expires_at_ns=request.expires_at_ns,
        decided_by=request.decided_by,
        decided_at_ns=request.decided_at_ns,
        approved_count=None if leg.approved_count is None else number(leg.approved_count),
        approved_price_pips=_approved_pips(leg),
        operator_note=operator_note(request),
        reject_reason=code,
        reason=reason(request),
        order_id=order.order_id if order else None,
        filled_count=number(order.filled_count) if order else without_order,
        resting_count=number(order.resting_count) if order else without_order,
        order=Order.of(order) if order else None,
        received_at_ns=request.created_at_ns,
        sent_at_ns=leg.sent_at_ns,
        answered_at_ns=leg.answered_at_ns,
        next_step=f"Not placed. {code.meaning} {code.action}" if code else _next_step(call, request, leg),
    )


def _approved_pips(leg: LegView) -> int | None:
    return None if (price := approved_price(leg)) is None else pips(leg.instrument, price)


def _status(leg: LegView) -> Status:
    if leg.order:
        return _PLACED[leg.order.status]
    if leg.state is State.PENDING:
        return "pending_approval"
    return "rejected" if reject_code(leg) else "unknown"


def _next_step(call: Call, request: RequestView, leg: LegView) -> str:
    wait = f"call get_request with pending_id {request.pending_id} and wait_s 50{IF_IMPATIENT}"
    if leg.state is State.PENDING:
        return (
            f"NOT placed: it waits for a human. Do not place it again. To learn the decision, {wait}, "
            "as often as it takes. To take it back, call withdraw_request."
        )
    if leg.order:
        how_to_cancel = f"cancel_order with order_id {leg.order.order_id} cancels what rests."
        return placed_notice(call.desk, request, leg.order, how_to_cancel)
    if leg.state is State.ACCEPTED:
        return "An operator recorded it as placed. Do not place it again. Read your open orders and fills."
    return f"It may be live at the venue. Do NOT place it again. Until that is known, {wait}."


class WhichRequest(Arguments):
    pending_id: Positive | None = Field(None, description="give this or client_order_id")
    client_order_id: ClientOrderId = None

    @model_validator(mode="after")
    def _is_named(self) -> Self:
        if self.pending_id is None and self.client_order_id is None:
            raise ValueError("Give a pending_id or a client_order_id")
        return self


class WaitArguments(WhichRequest):
    wait_s: Annotated[float, Field(ge=0, le=50), AsNumber] = Field(
        0, description=f"seconds to wait at most: 50{IF_IMPATIENT}"
    )


@tool("Get or wait for a request", "read")
async def get_request(call: Call, args: WaitArguments) -> Outcome:
    """What became of one of your place_order calls. With wait_s it returns as soon as that is settled; call
    it again while `state` is pending (a human has not decided), approved, sending or unknown (it may be
    live: never place it again). Final states: accepted (placed; see `order`: the human may approve fewer
    or a better price, and leave an operator_note), or not placed: rejected (by the human; read `reason`),
    expired, withdrawn, voided (by a halt, the dead-man or the human's close), refused (by the venue)."""
    request = await requests.get_request(
        call.desk,
        call.caller,
        pending_id=args.pending_id,
        client_order_id=args.client_order_id,
        wait_s=min(args.wait_s, call.most_wait_s),
    )
    return outcome(call, request)


@tool("Withdraw a waiting request", "write", effect="cancels")
async def withdraw_request(call: Call, args: WhichRequest) -> Outcome:
    """Take back one of your requests that still waits for approval, which frees its share of your limits.
    Once it has been approved, use cancel_order instead."""
    request = await requests.withdraw(
        call.desk, call.caller, pending_id=args.pending_id, client_order_id=args.client_order_id
    )
    return outcome(call, request)


class RequestRow(OrderFields):
    pending_id: int
    state: State
    client_order_id: IfAny[str] = Field(None, description="on your own requests only")
    notional_uusdc: int
    credential_id: str
    agent: str
    created_at_ns: int
    expires_at_ns: int


def _row(call: Call, request: RequestView, leg: LegView) -> dict[str, Any]:
    """The keywords of `RequestRow`. No text that one agent wrote reaches another."""
    return {
        **order_fields(leg.instrument, leg.terms),
        "pending_id": request.pending_id,
        "state": request.state,
        "client_order_id": request.client_order_id if request.agent == call.caller.name else None,
        "notional_uusdc": uusdc(leg.notional_usd),
        "credential_id": request.agent,
        "agent": request.agent,
        "created_at_ns": request.created_at_ns,
        "expires_at_ns": request.expires_at_ns,
    }


class PendingOrders(Result):
    pending: list[RequestRow]
    truncated: bool = Field(description="true: more are waiting; list_requests pages through your own")


@tool("Get orders awaiting approval", "read")
async def get_pending_orders(call: Call, args: Arguments) -> PendingOrders:
    """Orders on this account that wait for a human: yours first, then other agents'. No tool can approve
    one. Leaving this list does not mean that an order was placed: get_request says what became of it."""
    waiting = await requests.list_waiting(call.desk, call.caller, limit=_MOST_PENDING)
    rows = [RequestRow(**_row(call, request, leg)) for request in waiting for leg in request.legs]
    shown = fitting(rows)
    return PendingOrders(pending=shown, truncated=len(shown) < len(rows))


class ListArguments(Arguments):
    state: _StateArgument | None = None
    limit: Annotated[int, Field(ge=1, le=100), AsWhole] = 20
    cursor: Cursor = None


class PastRequest(RequestRow):
    outcome: str
    decided_by: str | None
    reason: str | None = Field(description="or the operator's note. Its start; get_request has it whole")
    approved_count: Number | None
    approved_price_pips: int | None
    order_id: int | None


class Requests(Result):
    requests: list[PastRequest]
    next_cursor: str | None


@tool("List your requests", "read")
async def list_requests(call: Call, args: ListArguments) -> Requests:
    """Your recent requests, decided or not, newest first. Read it when you start or have lost track, so that
    you do not ask for the same order twice."""
    found = await requests.list_requests(
        call.desk, call.caller, state=args.state, before_id=_PAGER.last_id(args.cursor), limit=args.limit + 1
    )
    rows = [_past(call, request) for request in found]
    page = fitting(rows[: args.limit])
    return Requests(requests=page, next_cursor=_PAGER.next_cursor(page, rows, lambda row: row.pending_id))


def _past(call: Call, request: RequestView) -> PastRequest:
    [leg], why = request.legs, reason(request)
    return PastRequest(
        **_row(call, request, leg),
        outcome=request.outcome,
        decided_by=request.decided_by,
        reason=why and clip(why, 200),
        approved_count=None if leg.approved_count is None else number(leg.approved_count),
        approved_price_pips=_approved_pips(leg),
        order_id=leg.order.order_id if leg.order else None,
    )
