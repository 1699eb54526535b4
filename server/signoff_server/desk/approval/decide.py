"""An operator's word on a request: approve it, reject it, make one's own, or settle an unknown outcome."""

from signoff_server.core.intent import check_price
from signoff_server.core.warnings import worse_than_shown
from signoff_server.desk.approval.market_names import (
    check_named_as_signed,
    correct_names,
    names_of,
    note_renaming,
)
from signoff_server.desk.approval.new_request import (
    MOST_BATCH_ORDERS,
    charge,
    draft_request,
    note_fillable,
    propose,
    store_request,
)
from signoff_server.desk.approval.recheck import (
    Recheck,
    endorsements,
    lapsed_at_the_close,
    protection_of,
    read_leg_markets,
    recheck_request,
)
from signoff_server.desk.context.desk import SIGNOFF, Desk
from signoff_server.desk.context.principals import Operator
from signoff_server.desk.context.requests import find_request, is_answered, require_pending, wait_for
from signoff_server.desk.context.views import describe, request_view, waits_for_open
from signoff_server.desk.execution.dispatch import clear_to_send, decision_data
from signoff_server.desk.posttrade.rollback import lag_left_ns, look_before_sending, must_wait, why_it_waits
from signoff_server.desk.risk.deadman import fire_if_due
from signoff_server.desk.risk.last_warnings import last_warnings, warnings_data
from signoff_server.desk.risk.pretrade import MarketSnapshot, PretradeCheck, last_snapshot
from signoff_server.desk.risk.stops import add_stop, describe_stop, end_stop, record_stop
from signoff_server.store.records import InstrumentRow, LegRow
from signoff_server.store.requests import StoredRequest
from signoff_server.store.stops import stops_in
from signoff_server.store.tx import Tx
from signoff_shared.api.actions import Approve, Decision, Outcome, PlaceOrder, Reject, Settle
from signoff_shared.api.drafts import Triggers
from signoff_shared.api.views import RequestView
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.exits import Protection
from signoff_shared.money import plain, quantity, usd_price
from signoff_shared.orders import State, is_operator

OUTCOME_WAIT_S = 5


async def approve(desk: Desk, who: Operator, action: Approve) -> Outcome:
    stored = await desk.store.read(lambda tx: _pending_request(tx, action.pending_id, action.digest))
    if account := desk.accounts.get(stored.request.account):
        await look_before_sending(desk, account, action.pending_id)  # if that fails, it goes on waiting
    snapshots = await read_leg_markets(desk, stored, fresh=True)
    markets = [snapshot.market for snapshot in snapshots]
    if action.markets != names_of(markets):
        await correct_names(desk, stored, markets)

    def write(tx: Tx) -> StoredRequest:
        if not is_operator(stored.request.agent):
            fire_if_due(desk, tx, stored.request.agent)
        current = _pending_request(tx, action.pending_id, action.digest)
        recheck = _recheck_as_shown(desk, tx, current, snapshots, action)
        note_renaming(desk, tx, current, markets)
        lapsed, so_far = lapsed_at_the_close(tx, current, recheck), current.request.approvals
        current.request.approvals = {name: counts for name, counts in so_far.items() if name not in lapsed}
        is_final = recheck.approvals_needed == 1 or _is_seconded(current, who, action)
        _record_yes(desk, tx, current, who, action, recheck, is_final=is_final)
        return current

    return await _outcome(desk, who, await desk.write_for(who, write), "approved")


async def place_order(desk: Desk, who: Operator, action: PlaceOrder) -> Outcome:
    """An operator's own order is held to halts, to the account's limits and to the two-operator rule."""
    proposal, account = action.proposal, desk.account(action.proposal.account)
    if not 0 < len(proposal.legs) <= MOST_BATCH_ORDERS:
        raise Refusal(Code.INVALID_ARGUMENT, f"A request holds from 1 to {MOST_BATCH_ORDERS} orders.")
    snapshots = await read_leg_markets(desk, draft_request(desk, proposal, desk.clock()), fresh=True)
    orders = [(snapshot.market, leg.terms) for snapshot, leg in zip(snapshots, proposal.legs, strict=True)]
    owner = proposal.owner if all(market.payoff.is_closing(terms) for market, terms in orders) else None
    is_amendment = any(terms.replaces_order_id for _, terms in orders)
    if is_amendment or proposal != propose(account, who.actor, orders, owner=owner):
        raise Refusal(Code.DIGEST_MISMATCH, "That is not an order as its ticket gave it.")
    for market, terms in orders:
        check_price(terms.limit_price, terms.side, market)

    def write(tx: Tx) -> StoredRequest:
        stored = draft_request(desk, proposal, tx.now_ns)
        recheck = _recheck_as_shown(desk, tx, stored, snapshots, action)
        store_request(desk, tx, stored, proposal, recheck.candidates, recheck.assessment)
        _record_yes(desk, tx, stored, who, action, recheck, is_final=recheck.approvals_needed == 1)
        if stored.request.state is State.PENDING:
            stored.record(tx, "request.pending", SIGNOFF, "waits for a second operator")
        return stored

    return await _outcome(desk, who, await desk.write_for(who, write), "is your order")


async def _outcome(desk: Desk, who: Operator, stored: StoredRequest, verb: str) -> Outcome:
    request = await wait_for(desk, stored.request.id, is_answered, OUTCOME_WAIT_S)
    if request.state is State.PENDING:
        fewer = "".join(
            f" {name} said yes to only {', '.join(map(quantity, counts))}: approving that many sends it."
            for name, counts in endorsements(stored).items()
            if name != who.name
        )
        message = f"#{request.pending_id} now waits for a second operator.{fewer}"
        return Outcome(message=message, request=request)
    message = f"#{request.pending_id} {verb}: {request.outcome}."
    account = desk.account(request.account)
    if any(
        each.request_id == request.pending_id and must_wait(desk, account, each) for each in account.cleared
    ):
        message += f" {why_it_waits(lag_left_ns(desk, account))}"
    if waits := next(
        filter(None, (waits_for_open(desk, leg.order) for leg in request.legs if leg.order)), None
    ):
        message += f" It {waits}."
    return Outcome(message=message, request=request)


async def reject(desk: Desk, who: Operator, action: Reject) -> Outcome:
    def write(tx: Tx) -> RequestView:
        stored = _pending_request(tx, action.pending_id, action.digest)
        if account := desk.accounts.get(stored.request.account):
            for leg in stored.legs:  # a yes would have met the book as it is now
                ref = tx.get(InstrumentRow, leg.instrument_id).ref
                if snapshot := last_snapshot(account, ref, tx.now_ns):
                    note_fillable(leg, snapshot.market, snapshot.book)
        warned = warnings_data(last_warnings(desk, tx, PretradeCheck(tx), stored))
        stored.end(
            tx, State.REJECTED, who.actor, f"rejected by {who.at_device}", action.reason or None, **warned
        )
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


def _pending_request(tx: Tx, pending_id: int, digest: str | None) -> StoredRequest:
    stored = find_request(tx, pending_id)
    require_pending(tx, stored)
    if digest not in (None, stored.request.digest):
        raise Refusal(Code.DIGEST_MISMATCH, pending_id=pending_id)
    return stored


def _recheck_as_shown(
    desk: Desk, tx: Tx, stored: StoredRequest, snapshots: list[MarketSnapshot], action: Decision
) -> Recheck:
    recheck = recheck_request(desk, tx, stored, snapshots, action.counts, action.limit_price)
    if recheck.blocker:
        raise recheck.blocker
    check_named_as_signed(action, [snapshot.market for snapshot in snapshots])
    _check_as_shown(stored, recheck, action)
    if (signed := action.protection) and signed != protection_of(stored, recheck, Triggers.of(signed)):
        raise Refusal(Code.DIGEST_MISMATCH, "That stop is not for this order.")
    return recheck


def _check_as_shown(stored: StoredRequest, recheck: Recheck, action: Decision) -> None:
    if len(action.shown) != len(recheck.figures):
        raise Refusal(Code.INVALID_ARGUMENT, "Give the figures shown for each of the request's orders.")
    unseen = [warning for warning in recheck.warnings if warning.name not in action.accepted_warnings]
    changes = [
        change
        for candidate, shown, now in zip(recheck.candidates, action.shown, recheck.figures, strict=True)
        for change in worse_than_shown(candidate, shown, now)
    ]
    if action.limit_price is None and (price := stored.legs[0].approved_price) is not None:
        changes.append(f"another operator set its limit to {usd_price(price)}")
    if unseen or changes:
        causes = [f"Since you looked, {' and '.join(changes)}."] if changes else []
        causes += [f"Warning {warning.name} was not acknowledged: {warning.text}." for warning in unseen]
        raise Refusal(
            Code.REVIEW_AGAIN,
            " ".join(
                [*causes, f"Nothing was sent{', and the request still waits' * bool(stored.request.id)}."]
            ),
            pending_id=stored.request.id,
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
    action: Decision,
    recheck: Recheck,
    *,
    is_final: bool,
) -> None:
    request, counts = stored.request, action.counts
    request.approvals = request.approvals | {who.name: [plain(count) for count in counts]}
    request.reason = action.reason or (request.reason if len(request.approvals) > 1 else None)
    summary = f"approved by {who.at_device}" + "".join(
        f", for {quantity(count)} of {quantity(leg.count)}"
        for leg, count in zip(stored.legs, counts, strict=True)
        if count < leg.count
    )
    if action.limit_price is not None:
        stored.legs[0].approved_price = action.limit_price
        summary += f", at {usd_price(action.limit_price)}"
    if recheck.warnings:
        summary += f", despite {', '.join(warning.name for warning in recheck.warnings)}"
    if not is_final:
        summary += "; it needs a second operator"
    summary += f". Note: {action.reason}" if action.reason else ""
    data = who.proof | warnings_data(recheck.warnings)
    if may_wait := recheck.waits_for_open:
        data["waits_for_open"] = True
    if is_final:
        charge(stored, recheck.assessment)
        account = desk.account(request.account)
        clear_to_send(desk, tx, account, stored, counts, who.actor, summary, data, may_wait=may_wait)
    else:
        stored.record(tx, "request.endorsed", who.actor, summary, decision_data(stored, counts) | data)
    if action.protection:
        _protect_entry(desk, tx, who, stored.legs[0], action.protection)


def _protect_entry(desk: Desk, tx: Tx, who: Operator, leg: LegRow, protection: Protection) -> None:
    """The entry just recorded holds the signature. A second operator's stop replaces the first's."""
    signed_seq = tx.head().seq
    for old in stops_in(tx, leg.instrument_id):
        if old.entry_leg_id == leg.id:
            end_stop(tx, old, who.actor, f"{who.name} replaced it.")
    stop = add_stop(desk, tx, who.actor, signed_seq, protection, leg)
    what = f"is set by {who.name}: {describe_stop(tx, protection)}, as #{leg.request_id} fills"
    record_stop(tx, stop, "stop.set", who.actor, what)
