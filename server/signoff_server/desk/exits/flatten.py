"""Start a flatten: halt its scope, cancel its orders, and tell the operator what closing has come to."""

import asyncio
from contextlib import suppress

from pydantic import JsonValue

from signoff_server.desk.context.account import Account
from signoff_server.desk.context.cancel_queue import current_progress
from signoff_server.desk.context.desk import Desk
from signoff_server.desk.context.exit_state import Flattening
from signoff_server.desk.context.principals import Operator
from signoff_server.desk.execution.halt import halt
from signoff_server.desk.exits.flatten_plan import accounts_in
from signoff_server.desk.exits.flatten_rounds import flatten_round
from signoff_server.store.tx import Tx
from signoff_shared.api.actions import Flatten, Halt, Outcome
from signoff_shared.errors import Refusal, or_refusal
from signoff_shared.text import counted

PATIENCE_S, _PAUSE_S = 5, 0.25  # for cancels and fills to show, before the operator is answered


async def flatten(desk: Desk, who: Operator, action: Flatten) -> Outcome:
    scope, accounts = action.scope, await accounts_in(desk, action.scope)

    def start(tx: Tx) -> int:
        summary = f"{who.name} flattens {scope.label}" + (f": {action.reason}" if action.reason else "")
        data: dict[str, JsonValue] = {"accounts": [*(account.name for account in accounts)], **who.proof}
        entry = tx.record(
            "flatten.started", who.actor, summary, agent=scope.agent, account=scope.account, data=data
        )
        return entry.seq

    # The halt is stored first, since a restart goes on only with a flatten whose halt it finds.
    halted, signed_seq = await asyncio.gather(
        _halt_first(desk, who, action), or_refusal(desk.write_for(who, start))
    )
    if isinstance(signed_seq, Refusal):
        return _not_begun(halted, signed_seq)
    work = {account: Flattening(signed_seq) for account in accounts}

    def closed() -> str:
        return f"{counted(sum(len(each.closed) for each in work.values()), 'position')} closed"

    current_progress().doing = lambda: f"{closed()} so far…"
    for account, flattening in work.items():
        account.flattenings.append(flattening)
    await asyncio.gather(*(_run_rounds(desk, *each) for each in work.items()))
    left = [line for each in work.values() for line in each.left]
    message = f"{halted.message} {closed()}" + ("." if left else ", and none is left.")
    if not all(each.has_ended for each in work.values()):
        message += " Signoff goes on with the rest for as long as the halt holds."
    return halted.model_copy(update={"message": message, "positions_left": left})


async def halt_only(desk: Desk, who: Operator, action: Flatten, failure: Refusal) -> Outcome:
    """With no store nothing can be sent, but a halt needs none."""
    return _not_begun(await _halt_first(desk, who, action), failure)


async def _halt_first(desk: Desk, who: Operator, action: Flatten) -> Outcome:
    scope, reason = action.scope, action.reason or "It is being flattened."
    if scope.agent and scope.agent not in {each.agent for each in desk.principals.agents.values()}:
        return Outcome(message=f"Agent {scope.agent} is revoked.")
    return await halt(desk, who, Halt(scope=scope, outside_too=action.outside_too, reason=reason))


def _not_begun(halted: Outcome, failure: Refusal) -> Outcome:
    message = f"{halted.message} NOTHING was closed, and the flatten has not begun."
    return halted.model_copy(update={"message": message, "positions_left": [f"All: {failure.cause}"]})


async def _run_rounds(desk: Desk, account: Account, flattening: Flattening) -> None:
    """Run rounds until it has ended, the venue is away, or nothing more has been sent for a while."""
    pauses = 0
    with suppress(Refusal):
        while pauses < PATIENCE_S / _PAUSE_S:
            sent = flattening.sent
            await flatten_round(desk, account, flattening)
            if flattening.has_ended:
                return
            if flattening.sent == sent:
                pauses += 1
                await asyncio.sleep(_PAUSE_S)
