"""An operator's word on a request: approve it, reject it, or settle an unknown outcome."""

from decimal import Decimal

from signoff_server.core.warnings import worse_than_shown
from signoff_server.desk.approval.market_names import names_of, note_renaming, take_names
from signoff_server.desk.approval.recheck import Appraisal, appraise, endorsements, sight_legs
from signoff_server.desk.context.desk import Desk
from signoff_server.desk.context.principals import Hand
from signoff_server.desk.context.requests import find_case, is_answered, require_pending, wait_for
from signoff_server.desk.context.views import describe, request_view
from signoff_server.desk.execution.dispatch import clear_to_send, decision_data
from signoff_server.desk.posttrade.rollback import look_before_sending
from signoff_server.desk.risk.deadman import fire_if_due
from signoff_server.store.records import LegRow
from signoff_server.store.requests import Case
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


async def approve(desk: Desk, hand: Hand, action: Approve) -> Outcome:
    case = await desk.store.read(lambda tx: _waiting_case(tx, action.pending_id, action.digest))
    if account := desk.accounts.get(case.request.account):  # if the venue cannot be asked, it goes on waiting
        await look_before_sending(desk, account, action.pending_id)
    sightings = await sight_legs(desk, case, fresh=True)
    markets = [sighting.market for sighting in sightings]

    def write(tx: Tx) -> dict[str, list[Decimal]]:
        fire_if_due(desk, tx, case.request.agent)
        current = _waiting_case(tx, action.pending_id, action.digest)
        appraisal = appraise(desk, tx, current, sightings, action.counts)
        if appraisal.blocker:
            raise appraisal.blocker
        if action.markets != names_of(markets):
            raise _Misnamed
        note_renaming(desk, tx, current, markets)
        _check_as_shown(appraisal, action)
        is_final = appraisal.approvals_needed == 1 or _is_seconded(current, hand, action)
        _record_yes(desk, tx, current, hand, action, appraisal, is_final=is_final)
        return {name: counts for name, counts in endorsements(current).items() if name != hand.name}

    try:
        others = await desk.write_for(hand, write)
    except _Misnamed:
        await desk.store.write(lambda tx: take_names(desk, tx, case, markets))  # for the next ticket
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


async def reject(desk: Desk, hand: Hand, action: Reject) -> Outcome:
    def write(tx: Tx) -> RequestView:
        case = _waiting_case(tx, action.pending_id, action.digest)
        case.end(tx, State.REJECTED, hand.actor, f"rejected by {hand.name}", action.reason or None)
        return request_view(tx, case)

    return Outcome(message=f"#{action.pending_id} rejected.", request=await desk.write_for(hand, write))


async def settle(desk: Desk, hand: Hand, action: Settle) -> Outcome:
    """It is a guess, and stays marked as one: the venue's evidence overrules it."""
    if not action.reason:
        cause = "Settling by hand needs a note."
        raise Refusal(Code.INVALID_ARGUMENT, cause, hint="Say what you saw at the venue.")
    verdict = "placed" if action.placed else "not placed"
    which = f"order {action.order} " if action.order else ""

    def write(tx: Tx) -> RequestView:
        case = find_case(tx, action.pending_id)
        leg = _leg_to_settle(tx, case, action.order)
        to = State.ACCEPTED if action.placed else State.REFUSED
        summary = f"{which}settled as {verdict} by {hand.name}: {action.reason}"
        case.move(tx, [leg], to, hand.actor, summary, {"note": action.reason, **hand.proof})
        leg.was_guessed = True
        if not action.placed:
            leg.refusal_code, leg.refusal = Code.SETTLED_NOT_PLACED.value, action.reason
        return request_view(tx, case)

    request = await desk.write_for(hand, write)
    left = sum(leg.state is State.UNKNOWN for leg in request.legs)
    message = f"#{action.pending_id} {which}settled as {verdict}." + f" Still unknown: {left}." * bool(left)
    return Outcome(message=message, request=request)


def _leg_to_settle(tx: Tx, case: Case, order: int | None) -> LegRow:
    request = case.request
    unknown = {place: leg for place, leg in enumerate(case.legs, 1) if leg.state is State.UNKNOWN}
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


def _waiting_case(tx: Tx, pending_id: int, digest: str | None) -> Case:
    case = find_case(tx, pending_id)
    require_pending(tx, case)
    if digest not in (None, case.request.digest):
        raise Refusal(Code.DIGEST_MISMATCH, pending_id=pending_id)
    return case


def _check_as_shown(appraisal: Appraisal, action: Approve) -> None:
    if len(action.shown) != len(appraisal.figures):
        raise Refusal(Code.INVALID_ARGUMENT, "Give the figures shown for each of the request's orders.")
    unseen = [warning for warning in appraisal.warnings if warning.name not in action.accepted_warnings]
    changes = [
        change
        for candidate, shown, now in zip(appraisal.candidates, action.shown, appraisal.figures, strict=True)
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


def _is_seconded(case: Case, hand: Hand, action: Approve) -> bool:
    """Whether another operator has already said yes to at least this much."""
    others = endorsements(case)
    has_endorsed = others.pop(hand.name, None) is not None
    for counts in others.values():
        if all(mine <= theirs for mine, theirs in zip(action.counts, counts, strict=True)):
            return True
    if has_endorsed:
        raise Refusal(Code.SECOND_OPERATOR_REQUIRED, pending_id=action.pending_id)
    return False


def _record_yes(
    desk: Desk, tx: Tx, case: Case, hand: Hand, action: Approve, appraisal: Appraisal, *, is_final: bool
) -> None:
    request, counts = case.request, action.counts
    request.approvals = request.approvals | {hand.name: [plain(count) for count in counts]}
    summary = f"approved by {hand.name}" + "".join(
        f", for {quantity(count)} of {quantity(leg.count)}"
        for leg, count in zip(case.legs, counts, strict=True)
        if count < leg.count
    )
    if appraisal.warnings:
        summary += f", despite {', '.join(warning.name for warning in appraisal.warnings)}"
    if not is_final:
        data = decision_data(case, counts) | hand.proof
        case.record(tx, "request.endorsed", hand.actor, f"{summary}; it needs a second operator", data)
        return
    request.reason = action.reason or None
    for leg, value in zip(case.legs, appraisal.assessment.values, strict=True):
        leg.notional_usd, leg.charge_usd, leg.is_exit = value.notional_usd, value.charge_usd, value.is_exit
    clear_to_send(desk, tx, desk.account(request.account), case, counts, hand.actor, summary, hand.proof)
