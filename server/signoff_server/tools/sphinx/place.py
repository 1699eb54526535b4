"""place_order: a staged order becomes a request."""

from dataclasses import replace

from pydantic import Field

from signoff_server.desk.approval.submit import Submission, submit
from signoff_server.tools.arguments import Probability
from signoff_server.tools.registry import Call, tool
from signoff_server.tools.sphinx.orders import OrderArguments, prices_in_pips
from signoff_server.tools.sphinx.outcome import Outcome, outcome
from signoff_server.tools.sphinx.requests import ClientOrderId

_REPLAYED = "This call made no new order: that client_order_id was used before. As for the earlier one:"


class PlaceArguments(OrderArguments):
    confirm_token: str = Field(max_length=256, description="from stage_order")
    client_order_id: ClientOrderId = Field(
        None, description="your own id, new for each order. Repeating a call with it never places twice"
    )
    rationale: str | None = Field(
        None, max_length=10_000, description="why, in a sentence or two, for the human who decides"
    )
    probability: Probability | None = Field(
        None,
        description="your own chance, 0 to 1, that `side` wins, whether you buy or sell it. "
        "On a perp or future, that the trade makes money. The human sees it, and it is scored",
    )


class Placed(Outcome):
    replayed: bool = Field(description="true: an earlier call made this request, and this one made nothing")


@tool("Place a staged order", "write", effect="places")
async def place_order(call: Call, args: PlaceArguments) -> Placed:
    """Step 2 of 2. Send the same fields as to stage_order, with its confirm_token. Your limits are checked
    first. Read `status`. accepted_rested, accepted_fully_filled, accepted_ioc_canceled: the venue took it;
    see filled_count. rejected: not placed; see reject_reason. pending_approval: NOT placed yet; a human has
    until expires_at_ns (15 minutes at most) to decide, so wait with get_request and do not place it again.
    unknown: it may be live; never place it again, wait with get_request. If this call times out or its reply
    is lost, repeat it unchanged with the same client_order_id."""
    instrument = await call.markets.get_instrument(args.instrument_id)
    intent = replace(args.intent(instrument), probability=args.probability)
    order = Submission(intent, args.confirm_token.strip(), args.client_order_id, args.rationale)
    with prices_in_pips(instrument, intent):
        submitted = await submit(call.desk, call.caller, order)
    answer = outcome(submitted.request)
    if submitted.is_replay:
        answer = answer.model_copy(update={"next_step": f"{_REPLAYED} {answer.next_step}"})
    return Placed(**dict(answer), replayed=submitted.is_replay)
