"""What became of a requestId. Placing, cancelling, waiting and withdrawing all answer in this one shape.

`state` is that of the submission. The order's own life is apart from it, in `orderLifecycle`.
"""

from decimal import Decimal
from typing import Annotated, Literal

from pydantic import Field

from signoff_server.core.lifecycle import IN_DOUBT
from signoff_server.desk.context import requests
from signoff_server.desk.posttrade.reconcile import catch_up
from signoff_server.tools.arguments import AsNumber, CamelArguments
from signoff_server.tools.nord.errors import Error, looking_for
from signoff_server.tools.nord.markets import market_id_of
from signoff_server.tools.nord.orders import FillRow, OrderDetail, order_detail
from signoff_server.tools.nord.shapes import Answer, Digits, PageArguments, answer
from signoff_server.tools.outcomes import (
    IF_IMPATIENT,
    approval_notice,
    approved_price,
    cancel_notice,
    cause_code,
    leg_summary,
    meaning,
    operator_note,
    reason,
)
from signoff_server.tools.registry import Call, tool
from signoff_server.tools.results import CamelResult, IfAny, Time
from signoff_shared.api.views import FillView, LegView, OrderView, RequestView
from signoff_shared.codes import Code
from signoff_shared.errors import or_none
from signoff_shared.money import ZERO, Exact
from signoff_shared.orders import Action, OrderType, State

Submission = Literal["prepared", "submitting", "accepted", "rejected", "not_submitted", "unknown"]

_SUBMISSIONS: dict[State, Submission] = {
    State.PENDING: "prepared",
    State.APPROVED: "submitting",
    State.SENDING: "submitting",
    State.UNKNOWN: "unknown",
    State.ACCEPTED: "accepted",
    State.REFUSED: "rejected",
    State.REJECTED: "rejected",
    State.EXPIRED: "not_submitted",
    State.WITHDRAWN: "not_submitted",
    State.VOIDED: "not_submitted",
}
_WAIT = f"call nord_get_request with this requestId and waitSeconds 50{IF_IMPATIENT}"
_PARKED = Error(
    code="PENDING_APPROVAL",
    message="NOT placed: it waits for a human to approve it.",
    hint=f"Do not use a new requestId. To learn the decision, {_WAIT}, as often as it takes. "
    "To take it back, call withdraw_request.",
)
_IN_DOUBT = Error(
    code="UNKNOWN_EXECUTION_OUTCOME",
    message="It may be live at the venue.",
    hint=f"Do NOT place a replacement. Until that is known, {_WAIT}.",
)


class PlaceTerms(CamelResult):
    market_id: Digits
    side: Action
    type: OrderType
    base_size: Exact = Field(description="as asked, or as derived from quoteNotional")
    limit_price: Exact = Field(description="on a market order, the protective limit")
    reduce_only: bool


class CancelTerms(CamelResult):
    order_id: Digits


class Approval(CamelResult):
    state: State = Field(description="pending: a human has not decided")
    pending_id: Digits = Field(description="the number that the operator sees")
    summary: str
    notional: Exact = Field(description="what your caps count")
    expires_at: Time = Field(description="the deadline for a decision")
    decided_by: str | None = Field(description="operator:NAME, rule:NAME, agent:NAME or signoff")
    reason: str | None = Field(description="the operator's, the venue's or Signoff's own words")
    approved_base_size: Exact | None = Field(description="an operator may approve less than baseSize")
    approved_limit_price: Exact | None = Field(description="an operator may improve on limitPrice")
    operator_note: IfAny[str] = Field(None, description="left with an approval")


class Execution(CamelResult):
    status: Literal["accepted", "placement-acknowledged"] = Field(
        description="placement-acknowledged: an rfq order that has neither filled nor expired"
    )
    order_id: Digits
    fills: list[FillRow] = Field(description="the first 20; nord_get_order has the rest")
    filled_base_size: Exact
    filled_quote_notional: Exact | None = Field(description="without fees; null while fills lag")
    unfilled_base_size: Exact
    resting_base_size: Exact
    note: str


class Record(CamelResult):
    id: str
    kind: Literal["place", "cancel"]
    state: Submission = Field(
        description="prepared: NOT placed, it waits for a human. submitting, unknown: it may be live. "
        "accepted: the venue took it, which is not a fill. rejected, not_submitted: it did not happen"
    )
    args: PlaceTerms | CancelTerms
    created_at: Time | None = Field(description="null on a cancel")
    approval: IfAny[Approval] = Field(None, description="a cancel needs none")
    order_id: Digits | None
    result: Execution | None = Field(description="how the order now stands")
    order_lifecycle: OrderDetail | None
    error: IfAny[Error] = Field(None, description="set unless the state is accepted")


def recorded(call: Call, record: Record) -> Answer[Record]:
    return answer(call, record, ok=record.state == "accepted")


async def place_record(call: Call, request_id: str, request: RequestView) -> Record:
    [leg] = request.legs
    terms, code = leg.terms, cause_code(leg)
    state = "not_submitted" if code is Code.NEVER_SENT else _SUBMISSIONS[request.state]
    result = lifecycle = error = None
    if leg.order:
        order, fills = await read_order(call, leg.order.order_id) or (leg.order, [])
        result, lifecycle = await _execution(call, order, fills, approval_notice(request))
    elif code:
        error = Error.of(code, " ".join(filter(None, ["Not placed.", meaning(code), reason(request)])))
    elif state != "accepted":
        error = _PARKED if state == "prepared" else _IN_DOUBT
    return Record(
        id=request_id,
        kind="place",
        state=state,
        args=PlaceTerms(
            market_id=await market_id_of(call, terms.instrument_id),
            side=terms.action,
            type=terms.order_type,
            base_size=terms.count,
            limit_price=terms.limit_price,
            reduce_only=terms.reduce_only,
        ),
        created_at=request.created_at_ns,
        approval=_approval(request, leg),
        order_id=leg.order.order_id if leg.order else None,
        result=result,
        order_lifecycle=lifecycle,
        error=error,
    )


async def cancel_record(call: Call, request_id: str, order_id: int, seen: OrderView | None = None) -> Record:
    """A cancel stands as its order does. `seen` is the venue's answer, which the store may have missed."""
    order, fills = await read_order(call, order_id) or (None, [])
    order = order if order and order.status != "open" else seen or order
    result, lifecycle = await _execution(call, order, fills) if order else (None, None)
    state: Submission = "accepted"
    error = None
    if order is None or order.status == "open":
        problem = order.cancel_problem if order else None
        cause = f"{Code.CANCEL_UNCONFIRMED.meaning} {problem or ''}".strip()
        state, error = "unknown", Error.of(Code.CANCEL_UNCONFIRMED, cause)
    elif order.status == "filled":
        state, error = "rejected", Error.of(Code.ORDER_NOT_OPEN, Code.ORDER_NOT_OPEN.meaning)
    return Record(
        id=request_id,
        kind="cancel",
        state=state,
        args=CancelTerms(order_id=order_id),
        created_at=None,
        order_id=order_id,
        result=result,
        order_lifecycle=lifecycle,
        error=error,
    )


async def read_order(call: Call, order_id: int) -> tuple[OrderView, list[FillView]] | None:
    """A venue that has gone down must not hide that it accepted the order."""
    return await or_none(call.portfolio.get_order(order_id))


def _approval(request: RequestView, leg: LegView) -> Approval:
    return Approval(
        state=request.state,
        pending_id=request.pending_id,
        summary=leg_summary(request, leg),
        notional=leg.notional_usd,
        expires_at=request.expires_at_ns,
        decided_by=request.decided_by,
        reason=reason(request),
        approved_base_size=leg.approved_count,
        approved_limit_price=approved_price(leg),
        operator_note=operator_note(request),
    )


async def _execution(
    call: Call, order: OrderView, fills: list[FillView], note: str = ""
) -> tuple[Execution, OrderDetail]:
    detail = await order_detail(call, order, fills, PageArguments())
    is_awaited = order.status == "open" and order.tif != "gtc"
    if is_awaited:
        note += "This is not a fill. Read nord_get_order until finalizationReason is set."
    elif order.status == "open":
        note += "What has not filled rests, and nord_cancel_order cancels it."
    else:
        note += f"The order has ended, and no more of it will fill.{cancel_notice(order)}"
    execution = Execution(
        status="placement-acknowledged" if is_awaited else "accepted",
        order_id=order.order_id,
        fills=detail.fills,
        filled_base_size=order.filled_count,
        filled_quote_notional=_value_usd(order, fills),
        unfilled_base_size=max(order.count - order.filled_count, ZERO),
        resting_base_size=ZERO if is_awaited else order.resting_count,
        note=note,
    )
    return execution, detail


def _value_usd(order: OrderView, fills: list[FillView]) -> Decimal | None:
    if sum(fill.count for fill in fills) != order.filled_count:
        return None
    return sum((fill.count * fill.price for fill in fills), ZERO)


class WhichRequest(CamelArguments):
    request_id: str = Field(max_length=256, description="your own id: new for each order or cancel")


class WaitArguments(WhichRequest):
    wait_seconds: Annotated[float, Field(ge=0, le=50), AsNumber] = Field(
        0, description=f"how long at most: 50{IF_IMPATIENT}"
    )


@tool("Get or wait for a request", "read")
async def nord_get_request(call: Call, args: WaitArguments) -> Answer[Record]:
    """What became of a requestId. It sends nothing, and asks the venue about an unknown outcome. With
    waitSeconds it returns as soon as that is settled. Call it again while state is prepared (a human has not
    decided), submitting or unknown (it may be live: never place a replacement). Final states: accepted (see
    result for what filled), rejected and not_submitted (see error)."""
    desk, caller, request_id = call.desk, call.caller, args.request_id
    if order_id := await call.portfolio.order_canceled_as(request_id):
        return recorded(call, await cancel_record(call, request_id, order_id))
    with looking_for("request"):
        request = await requests.get_request(desk, caller, client_order_id=request_id)
    if request.state in IN_DOUBT:
        await or_none(catch_up(desk, desk.account(request.account)))
    wait_s = min(args.wait_seconds, call.most_wait_s)
    request = await requests.get_request(desk, caller, client_order_id=request_id, wait_s=wait_s)
    return recorded(call, await place_record(call, request_id, request))


@tool("Withdraw a waiting request", "write", effect="cancels")
async def withdraw_request(call: Call, args: WhichRequest) -> Answer[Record]:
    """Take back an order that still waits for approval, which frees its share of your limits. Once it has
    been placed, use nord_cancel_order instead."""
    with looking_for("request"):
        request = await requests.withdraw(call.desk, call.caller, client_order_id=args.request_id)
    return answer(call, await place_record(call, args.request_id, request))
