"""Following a requestId: waiting for its outcome, and taking it back."""

from typing import Annotated

from pydantic import Field

from signoff_server.core.lifecycle import IN_DOUBT
from signoff_server.desk.context import requests
from signoff_server.desk.context.account import or_none
from signoff_server.desk.posttrade.reconcile import catch_up
from signoff_server.desk.queries import portfolio
from signoff_server.tools.arguments import AsNumber
from signoff_server.tools.camel_case import CamelArguments
from signoff_server.tools.nord.errors import looking_for
from signoff_server.tools.nord.records import Record, cancel_record, place_record, recorded
from signoff_server.tools.nord.shapes import Answer, answer
from signoff_server.tools.registry import Call, tool


class WhichRequest(CamelArguments):
    request_id: str = Field(max_length=256, description="your own id: new for each order or cancel")


class WaitArguments(WhichRequest):
    wait_seconds: Annotated[float, Field(ge=0, le=50), AsNumber] = Field(0, description="how long at most")


@tool("Get or wait for a request", "read")
async def nord_get_request(call: Call, args: WaitArguments) -> Answer[Record]:
    """What became of a requestId. It sends nothing, and asks the venue about an unknown outcome. With
    waitSeconds it returns as soon as that is settled. Call it again while state is prepared (a human has not
    decided), submitting or unknown (it may be live: never place a replacement). Final states: accepted (see
    result for what filled), rejected and not_submitted (see error)."""
    desk, caller, request_id = call.desk, call.caller, args.request_id
    if order_id := await portfolio.order_canceled_as(desk, caller, request_id):
        return recorded(call, await cancel_record(call, request_id, order_id))
    with looking_for("request"):
        request = await requests.get_request(desk, caller, client_order_id=request_id)
    if request.state in IN_DOUBT:
        await or_none(catch_up(desk, desk.account(request.account)))
    request = await requests.get_request(desk, caller, client_order_id=request_id, wait_s=args.wait_seconds)
    return recorded(call, await place_record(call, request_id, request))


@tool("Withdraw a waiting request", "write", effect="cancels")
async def withdraw_request(call: Call, args: WhichRequest) -> Answer[Record]:
    """Take back an order that still waits for approval, which frees its share of your limits. Once it has
    been placed, use nord_cancel_order instead."""
    with looking_for("request"):
        request = await requests.withdraw(call.desk, call.caller, client_order_id=args.request_id)
    return answer(call, await place_record(call, args.request_id, request))
