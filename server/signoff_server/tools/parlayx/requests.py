"""Waiting for a human's decision, and taking a request back."""

from collections.abc import Awaitable
from typing import Annotated, Self

from pydantic import Field, model_validator

from signoff_server.desk.context import requests
from signoff_server.tools.arguments import AsNumber, Positive
from signoff_server.tools.outcomes import IF_IMPATIENT, approved_price
from signoff_server.tools.parlayx.exchanges import EXCHANGES
from signoff_server.tools.parlayx.placing import Approved, EntryError, IdempotencyKey, outcome_of
from signoff_server.tools.parlayx.shapes import Sent, Status
from signoff_server.tools.registry import Call, tool
from signoff_server.tools.results import CamelResult
from signoff_shared.api.views import RequestView
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.money import Exact


class WhichRequest(Sent):
    pending_id: Positive | None = Field(None, description="give this or idempotencyKey")
    idempotency_key: IdempotencyKey | None = None

    @model_validator(mode="after")
    def _is_named(self) -> Self:
        if self.pending_id is None and self.idempotency_key is None:
            raise ValueError("Give a pendingId or an idempotencyKey")
        return self


class Wait(WhichRequest):
    wait_seconds: Annotated[float, Field(ge=0, le=50), AsNumber] = Field(
        0, description=f"to wait at most: 50{IF_IMPATIENT}"
    )


class Asked(CamelResult):
    order_id: str = Field(description="for the venue's get_order and cancel_order")
    status: Status
    asked_count: Exact = Field(description="contracts or shares")
    approved_count: Exact | None = Field(description="an operator may approve fewer")
    approved_price: Exact | None = Field(description="may be better; of the side that summary names")
    filled_count: Exact | None
    error: EntryError | None


class Request(Approved):
    orders: list[Asked] = Field(description="in request order")


@tool("Get or wait for a request", "read")
async def get_request(call: Call, args: Wait) -> Request:
    """What became of a submit, amend or replace. With waitSeconds it returns as soon as that is settled; call
    it again while approval.state is pending (a human has not decided), approved, sending or unknown (it may
    be live: never submit it again). Final states: accepted (placed; read each order), or not placed: rejected
    (by the human; read reason), expired, withdrawn, voided (by a halt, the dead-man or the human's close),
    refused (by the venue)."""
    named = requests.get_request(
        call.desk,
        call.caller,
        pending_id=args.pending_id,
        client_order_id=args.idempotency_key,
        wait_s=min(args.wait_seconds, call.most_wait_s),
    )
    return await _answer(call, named)


@tool("Withdraw a waiting request", "write", effect="cancels")
async def withdraw_request(call: Call, args: WhichRequest) -> Request:
    """Take back a request that still waits for a human, which frees its share of your limits. Once it has
    been approved, cancel its orders instead."""
    named = requests.withdraw(
        call.desk, call.caller, pending_id=args.pending_id, client_order_id=args.idempotency_key
    )
    return await _answer(call, named)


async def _answer(call: Call, reading: Awaitable[RequestView]) -> Request:
    try:
        request = await reading
    except Refusal as refusal:
        if refusal.code is Code.NOT_FOUND:
            refusal.hint = (
                "The list_orders tools show what you asked for. Resend a lost submit under the same key."
            )
        raise
    exchange = next(
        (each for each in EXCHANGES if each.serves(call) and each.turn(call).account == request.account), None
    )
    if exchange is None:
        raise Refusal(Code.NOT_FOUND, "That request's account is no longer set up.", hint="Ask the operator.")
    outcome = await outcome_of(exchange.turn(call), exchange, request)
    orders = [
        Asked(
            order_id=entry.order.id,
            status=entry.order.status,
            asked_count=entry.leg.terms.count,
            approved_count=entry.leg.approved_count,
            approved_price=approved_price(entry.leg),
            filled_count=entry.order.filled_count if entry.leg.order or entry.order.placed else None,
            error=entry.error,
        )
        for entry in outcome.entries
    ]
    return Request(approval=outcome.approval, orders=orders)
