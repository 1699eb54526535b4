"""An operator's word on a request: approve it, reject it, or settle an unknown outcome."""

from decimal import Decimal

from signoff_server.core.warnings import worse_than_shown
from signoff_server.desk.approval.market_names import names_of, note_renaming, take_names
from signoff_server.desk.approval.recheck import Recheck, endorsements, read_leg_markets, recheck_request
from signoff_server.desk.context.desk import Desk
from signoff_server.desk.context.principals import Operator
from signoff_server.desk.context.requests import find_request, is_answered, require_pending, wait_for
from signoff_server.desk.context.views import describe, request_view
from signoff_server.desk.execution.dispatch import clear_to_send, decision_data
from signoff_server.desk.posttrade.rollback import look_before_sending
from signoff_server.desk.risk.deadman import fire_if_due
from signoff_server.store.records import LegRow
from signoff_server.store.requests import StoredRequest
from signoff_server.store.tx import Tx
from signoff_shared.api.actions import Approve, Outcome, Reject, Settle
from signoff_shared.api.views import RequestView
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.money import plain, quantity
from signoff_shared.orders import State
from signoff_shared.text import clip

OUTCOME_WAIT_S = 5


class _Misnamed(Exception):
    """The operator signed another name for a market than the venue's."""


async def approve(desk: Desk, who: Operator, action: Approve) -> Outcome:
    stored = await desk.store.read(lambda tx: _waiting_case(tx, action.pending_id, action.digest))
    if account := desk.accounts.get(
        stored.request.account
    ):  # if the venue cannot be asked, it goes on waiting
        await look_before_sending(desk, account, action.pending_id)
    snapshots = await read_leg_markets(desk, stored, fresh=True)
    markets = [snapshot.market for snapshot in snapshots]

    def write(tx: Tx) -> dict[str, list[Decimal]]:
        fire_if_due(desk, tx, stored.request.agent)
        current = _waiting_case(tx, action.pending_id, action.digest)
        recheck = recheck_request(desk, tx, current, snapshots, action.counts)
        if recheck.blocker:
            raise recheck.blocker
        if action.markets != names_of(markets):
            raise _Misnamed
        note_renaming(desk, tx, current, markets)
        _check_as_shown(recheck, action)
        is_final = recheck.approvals_needed == 1 or _is_seconded(current, who, action)
        _record_yes(desk, tx, current, who, action, recheck, is_final=is_final)
        return {name: counts for name, counts in endorsements(current).items() if name != who.name}

    try:
        others = await desk.write_for(who, write)
    except _Misnamed:
        await desk.store.write(lambda tx: take_names(desk, tx, stored, markets))  # for the next ticket
        named = "; ".join(f"{market.symbol}, {clip(market.title, 200)}" for market in markets)
        cause = f"The ticket did not name the market as the venue does: {named}. "
        cause += "Nothing was sent, and the request still waits."
        raise Refusal(Code.REVIEW_AGAIN, cause, pending_id=action.pending_id, warnings=[]) from None
    request = await wait_for(desk, action.pending_id, is_answered, OUTCOME_WAIT_S)
    if request.state is State.PENDING:
        fewer = "".join(
            f" {name} said yes to only {', '.join(map(quantity, counts))}: approving that many sends it."
            for name, counts in others.items()
        )
        message = f"#{request.pending_id} now waits for a second operator.{fewer}"
        return Outcome(message=message, request=request)
    return Outcome(message=f"#{request.pending_id} approved: {request.outcome}.", request=request)


async def reject(desk: Desk, who: Operator, action: Reject) -> Outcome:
    def write(tx: Tx) -> RequestView:
        stored = _waiting_case(tx, action.pending_id, action.digest)
        stored.end(tx, State.REJECTED, who.actor, f"rejected by {who.name}", action.reason or None)
        return request_view(tx, stored)

    return Outcome(message=f"#{action.pending_id} rejected.", request=await desk.write_for(who, write))


async def settle(desk: Desk, who: Operator, action: Settle) -> Outcome:
    """It is a guess, and stays marked as one: the venue's evidence overrules it."""
    if not action.reason:
        cause = "Settling by hand needs a note."
        raise Refusal(Code.INVALID_ARGUMENT, cause, hint="Say what you saw at the venue.")
    verdict = "placed" if action.placed else "not placed"
    which = f"order {action.order} " if action.order else ""

    def write(tx: Tx) -> RequestView:
        stored = find_request(tx, action.pending_id)
        leg = _leg_to_settle(tx, stored, action.order)
        to = State.ACCEPTED if action.placed else State.REFUSED
        summary = f"{which}settled as {verdict} by {who.name}: {action.reason}"
        stored.move(tx, [leg], to, who.actor, summary, {"note": action.reason, **who.proof})
        leg.was_guessed = True
        if not action.placed:
            leg.refusal_code, leg.refusal = Code.SETTLED_NOT_PLACED.value, action.reason
        return request_view(tx, stored)

    request = await desk.write_for(who, write)
    left = sum(leg.state is State.UNKNOWN for leg in request.legs)
    message = f"#{action.pending_id} {which}settled as {verdict}." + f" Still unknown: {left}." * bool(left)
    return Outcome(message=message, request=request)


def _leg_to_settle(tx: Tx, stored: StoredRequest, order: int | None) -> LegRow:
    request = stored.request
    unknown = {place: leg for place, leg in enumerate(stored.legs, 1) if leg.state is State.UNKNOWN}
    if not unknown:
        cause = f"Request {request.id} is {request.state}. Only an unknown outcome is settled."
        raise Refusal(Code.NOT_PENDING, cause, pending_id=request.id, state=request.state.value)
    if order is None and len(unknown) == 1:
        [order] = unknown
    if order not in unknown:
        listed = "; ".join(f"order {place}, {describe(tx, leg.terms)}" for place, leg in unknown.items())
        cause = f"Each order of request {request.id} is settled by itself. Unknown: {listed}."
        hint = f"Name one of those, as in `--order {min(unknown)}`."
        raise Refusal(Code.INVALID_ARGUMENT, cause, hint=hint, orders=[*unknown])
    return unknown[order]


def _waiting_case(tx: Tx, pending_id: int, digest: str | None) -> StoredRequest:
    stored = find_request(tx, pending_id)
    require_pending(tx, stored)
    if digest not in (None, stored.request.digest):
        raise Refusal(Code.DIGEST_MISMATCH, pending_id=pending_id)
    return stored


def _check_as_shown(recheck: Recheck, action: Approve) -> None:
    if len(action.shown) != len(recheck.figures):
        raise Refusal(Code.INVALID_ARGUMENT, "Give the figures shown for each of the request's orders.")
    unseen = [warning for warning in recheck.warnings if warning.name not in action.accepted_warnings]
    changes = [
        change
        for candidate, shown, now in zip(recheck.candidates, action.shown, recheck.figures, strict=True)
        for change in worse_than_shown(candidate, shown, now)
    ]
    if unseen or changes:
        causes = [f"Since you looked, {' and '.join(changes)}."] if changes else []
        causes += [f"Warning {warning.name} was not acknowledged: {warning.text}." for warning in unseen]
        raise Refusal(
            Code.REVIEW_AGAIN,
            " ".join([*causes, "Nothing was sent, and the request still waits."]),
            pending_id=action.pending_id,
            warnings=[warning.name for warning in unseen],
        )


def _is_seconded(stored: StoredRequest, who: Operator, action: Approve) -> bool:
    """Whether another operator has already said yes to at least this much."""
    others = endorsements(stored)
    has_endorsed = others.pop(who.name, None) is not None
    for counts in others.values():
        if all(mine <= theirs for mine, theirs in zip(action.counts, counts, strict=True)):
            return True
    if has_endorsed:
        raise Refusal(Code.SECOND_OPERATOR_REQUIRED, pending_id=action.pending_id)
    return False


def _record_yes(
    desk: Desk,
    tx: Tx,
    stored: StoredRequest,
    who: Operator,
    action: Approve,
    recheck: Recheck,
    *,
    is_final: bool,
) -> None:
    request, counts = stored.request, action.counts
    request.approvals = request.approvals | {who.name: [plain(count) for count in counts]}
    summary = f"approved by {who.name}" + "".join(
        f", for {quantity(count)} of {quantity(leg.count)}"
        for leg, count in zip(stored.legs, counts, strict=True)
        if count < leg.count
    )
    if recheck.warnings:
        summary += f", despite {', '.join(warning.name for warning in recheck.warnings)}"
    if not is_final:
        data = decision_data(stored, counts) | who.proof
        stored.record(tx, "request.endorsed", who.actor, f"{summary}; it needs a second operator", data)
        return
    request.reason = action.reason or None
    for leg, value in zip(stored.legs, recheck.assessment.values, strict=True):
        leg.notional_usd, leg.charge_usd, leg.is_exit = value.notional_usd, value.charge_usd, value.is_exit
    clear_to_send(desk, tx, desk.account(request.account), stored, counts, who.actor, summary, who.proof)
