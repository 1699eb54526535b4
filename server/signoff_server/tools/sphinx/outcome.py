"""What became of a request. Placing, waiting and withdrawing all answer in this one shape."""

from typing import Literal

from pydantic import Field

from signoff_server.tools.outcomes import cut_notice, leg_summary, reason, reject_code
from signoff_server.tools.results import IfAny, Number, number
from signoff_server.tools.sphinx.orders import Order, OrderFields, order_fields
from signoff_server.tools.sphinx.units import VenueData, uusdc
from signoff_shared.api.views import LegView, RequestView
from signoff_shared.orders import Mode, OrderStatus, State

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


class Outcome(VenueData, OrderFields):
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


def outcome(request: RequestView) -> Outcome:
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
        reject_reason=code,
        reason=reason(request),
        order_id=order.order_id if order else None,
        filled_count=number(order.filled_count) if order else without_order,
        resting_count=number(order.resting_count) if order else without_order,
        order=Order.of(order) if order else None,
        received_at_ns=request.created_at_ns,
        sent_at_ns=leg.sent_at_ns,
        answered_at_ns=leg.answered_at_ns,
        next_step=f"Not placed. {code.meaning} {code.action}" if code else _next_step(request, leg),
    )


def _status(leg: LegView) -> Status:
    if leg.order:
        return _PLACED[leg.order.status]
    if leg.state is State.PENDING:
        return "pending_approval"
    return "rejected" if reject_code(leg) else "unknown"


def _next_step(request: RequestView, leg: LegView) -> str:
    wait = f"call get_request with pending_id {request.pending_id} and wait_s 50"
    if leg.state is State.PENDING:
        return (
            f"NOT placed: it waits for a human. Do not place it again. To learn the decision, {wait}, "
            "as often as it takes. To take it back, call withdraw_request."
        )
    if leg.order:
        rests = f" cancel_order with order_id {leg.order.order_id} cancels what rests."
        return f"{cut_notice(leg)}Placed: {request.outcome}.{rests * (leg.order.status == 'open')}"
    if leg.state is State.ACCEPTED:
        return "An operator recorded it as placed. Do not place it again. Read your open orders and fills."
    return f"It may be live at the venue. Do NOT place it again. Until that is known, {wait}."
