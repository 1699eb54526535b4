"""Place the order that a confirm token was issued for, and answer before the caller gives up."""

import asyncio
from dataclasses import replace
from decimal import Decimal

from signoff_server.desk.approval.idempotency import Submission, Submitted, made_by_token, replay
from signoff_server.desk.approval.submit import submit
from signoff_server.desk.context.desk import Desk
from signoff_server.desk.context.principals import Caller
from signoff_server.store.tx import Tx
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal, or_refusal

_REPEAT = "Repeat this call shortly, with the same confirm_token."


async def confirm(
    desk: Desk,
    caller: Caller,
    token: str,
    *,
    client_order_id: str | None,
    rationale: str | None,
    probability: Decimal | None,
    within_s: float,
) -> Submitted:
    """The token names the order, so any repeat with it gets the first request, even after a restart."""
    agent, order = caller.trader, None
    try:
        intent = replace(desk.tokens.intent_of(agent, token), probability=probability)
        order = Submission(intent, token, client_order_id, rationale, refuses_twins=client_order_id is None)
        async with asyncio.timeout(within_s):
            return await submit(desk, caller, order)
    except Refusal as refusal:
        failure, ran_out = refusal, False
    except TimeoutError:
        cause = f"The venue could not be read in {within_s:g} s. Nothing was placed."
        failure, ran_out = Refusal(Code.VENUE_UNAVAILABLE, cause, hint=_REPEAT), True

    def made(tx: Tx) -> Submitted | None:
        if request := made_by_token(tx, agent, token):
            return Submitted(request, is_replay=not ran_out)
        return replay(tx, agent, order) if order and ran_out else None

    # It queues behind the writes, because this call's own request may still be among them.
    found = await or_refusal(desk.store.write(made))
    if isinstance(found, Refusal) and found.code is Code.STORE_UNAVAILABLE and (ran_out or order is None):
        raise Refusal(Code.REPLY_LOST, "Signoff cannot tell just now whether it was placed.", hint=_REPEAT)
    if not isinstance(found, Submitted):
        raise found or failure
    return found
