"""Following a request: the queue, waiting for a decision, and taking one back."""

from typing import Annotated, Any, Self

from pydantic import Field, WithJsonSchema, model_validator

from signoff_server.desk.context import requests
from signoff_server.tools.arguments import AnyCase, Arguments, AsNumber, AsWhole, Cursor, Positive
from signoff_server.tools.outcomes import reason
from signoff_server.tools.registry import Call, tool
from signoff_server.tools.results import IfAny, Number, Pager, Result, fitting, number
from signoff_server.tools.sphinx.orders import OrderFields, order_fields
from signoff_server.tools.sphinx.outcome import Outcome, outcome
from signoff_server.tools.sphinx.units import uusdc
from signoff_shared.api.views import LegView, RequestView
from signoff_shared.orders import State
from signoff_shared.text import clip

ClientOrderId = Annotated[str | None, Field(max_length=256)]

# Spelt out, since some clients cannot follow a `$ref` in an input schema.
_StateArgument = Annotated[State, AnyCase, WithJsonSchema({"type": "string", "enum": [*map(str, State)]})]
_MOST_PENDING = 100  # more than fit in one result
_PAGER = Pager("requests")


class WhichRequest(Arguments):
    pending_id: Positive | None = Field(None, description="give this or client_order_id")
    client_order_id: ClientOrderId = None

    @model_validator(mode="after")
    def _is_named(self) -> Self:
        if self.pending_id is None and self.client_order_id is None:
            raise ValueError("Give a pending_id or a client_order_id")
        return self


class WaitArguments(WhichRequest):
    wait_s: Annotated[float, Field(ge=0, le=50), AsNumber] = Field(0, description="seconds to wait at most")


@tool("Get or wait for a request", "read")
async def get_request(call: Call, args: WaitArguments) -> Outcome:
    """What became of one of your place_order calls. With wait_s it returns as soon as that is settled; call
    it again while `state` is pending (a human has not decided), approved, sending or unknown (it may be
    live: never place it again). Final states: accepted (placed; see `order`, and approved_count, which may
    be less than you asked), or not placed: rejected (by the human; read `reason`), expired, withdrawn,
    voided (by a halt or the dead-man), refused (by the venue)."""
    request = await requests.get_request(
        call.desk,
        call.caller,
        pending_id=args.pending_id,
        client_order_id=args.client_order_id,
        wait_s=args.wait_s,
    )
    return outcome(request)


@tool("Withdraw a waiting request", "write", effect="cancels")
async def withdraw_request(call: Call, args: WhichRequest) -> Outcome:
    """Take back one of your requests that still waits for approval, which frees its share of your limits.
    Once it has been approved, use cancel_order instead."""
    request = await requests.withdraw(
        call.desk, call.caller, pending_id=args.pending_id, client_order_id=args.client_order_id
    )
    return outcome(request)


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
    reason: str | None = Field(description="its start; get_request has it whole")
    approved_count: Number | None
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
        order_id=leg.order.order_id if leg.order else None,
    )
