"""Turn a staged order into a request. Replay, token, state, limits and reservation are one transaction."""

from signoff_server.core.assessment import Assessment
from signoff_server.core.candidate import Candidate
from signoff_server.core.limits import NEAR_LIMIT, admission_breach
from signoff_server.core.rules import Route, has_rule, heeds_warnings, route
from signoff_server.core.warnings import grave_warnings
from signoff_server.desk.approval.idempotency import Submission, Submitted, check_is_new, replay
from signoff_server.desk.approval.new_request import MOST_BATCH_ORDERS, draft_request, propose, store_request
from signoff_server.desk.approval.stage import venue_objection
from signoff_server.desk.context.account import Account
from signoff_server.desk.context.desk import SIGNOFF, Desk
from signoff_server.desk.context.orders import order_to_replace
from signoff_server.desk.context.principals import Caller
from signoff_server.desk.context.requests import is_answered, wait_for
from signoff_server.desk.context.views import request_view
from signoff_server.desk.execution.dispatch import clear_to_send
from signoff_server.desk.risk.deadman import check_sent_since_firing, fire_if_due
from signoff_server.desk.risk.limit_usage import risk_state
from signoff_server.desk.risk.pretrade import MarketSnapshot, PretradeCheck, read_markets_for
from signoff_server.store.records import AgentRow
from signoff_server.store.requests import StoredRequest
from signoff_server.store.tx import Tx
from signoff_shared.clock import DAY_NS, SECOND_NS
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal, or_none
from signoff_shared.journal import sha256
from signoff_shared.money import ZERO

__all__ = ["MOST_BATCH_ORDERS", "Submission", "Submitted", "submit"]

ANSWER_WAIT_S = 10


async def submit(desk: Desk, caller: Caller, order: Submission) -> Submitted:
    agent, account = caller.trader, desk.account(caller.account)
    try:
        _check_submission(desk, agent, order, desk.clock())
        snapshots = await read_markets_for(desk, account, order.intents)
        objection = None
        if order.is_prechecked:
            first = snapshots[order.intent.instrument_id]
            terms = first.terms_for(order.intent, desk.clock())
            objection = await venue_objection(account, first.market, terms)
    except Refusal:
        # A retry must learn what became of its order, however stale its token and even if the venue is down.
        # It queues behind the writes, because the first try may still be among them.
        if not (submitted := await desk.store.write(lambda tx: replay(tx, agent, order))):
            raise
    else:
        submitted = await desk.store.write(
            lambda tx: (
                replay(tx, agent, order) or _admit(desk, tx, caller, account, order, snapshots, objection)
            )
        )
    if is_answered(submitted.request):
        return submitted
    waiting = wait_for(
        desk, submitted.request.pending_id, is_answered, ANSWER_WAIT_S, undone_at_seq=submitted.at_seq
    )
    # It may be at the venue by now, so a store that cannot be read must not make this look like a refusal.
    return Submitted(await or_none(waiting) or submitted.request, submitted.is_replay)


def _check_submission(desk: Desk, agent: str, order: Submission, now_ns: int) -> None:
    if order.confirm_token is not None:
        desk.tokens.check(agent, order.confirm_token, order.intent, now_ns)
    if len(order.intents) > MOST_BATCH_ORDERS:
        cause = f"A batch holds at most {MOST_BATCH_ORDERS} orders."
        raise Refusal(Code.TOO_LARGE, cause, cap=MOST_BATCH_ORDERS, value=len(order.intents))
    replaced = [intent.replaces_order_id for intent in order.intents if intent.replaces_order_id]
    if len(set(replaced)) < len(replaced):
        raise Refusal(Code.INVALID_ARGUMENT, "The batch replaces one order twice.")
    for good_till_s in (intent.good_till_s for intent in order.intents):
        if good_till_s is not None and not 0 < good_till_s * SECOND_NS - now_ns < 366 * DAY_NS:
            raise Refusal(Code.INVALID_ARGUMENT, "An order can be good till a time within the next year.")


def _admit(
    desk: Desk,
    tx: Tx,
    caller: Caller,
    account: Account,
    order: Submission,
    snapshots: dict[int, MarketSnapshot],
    objection: Refusal | None,
) -> Submitted:
    agent = caller.agent
    _check_submission(desk, agent, order, tx.now_ns)
    if (row := tx.get(AgentRow, agent)).revoked:
        raise Refusal(Code.CREDENTIAL_INVALID)
    if account.name not in row.accounts:
        cause = f"This agent has just been moved from account {account.name}. Nothing was placed."
        raise Refusal(Code.NOT_FOUND, cause, hint="List the markets again, since ids differ by account.")
    check_is_new(tx, agent, order)
    timed = fire_if_due(desk, tx, agent)  # else a late sweep would void a request made after the deadline
    check_sent_since_firing(
        desk, timed, caller, desk.tokens.issued_at_ns(agent, order.confirm_token), tx.now_ns
    )
    risk, pretrade = risk_state(desk, tx, agent, account.name), PretradeCheck(tx)
    candidates = pretrade.candidates(agent, order.intents, snapshots)
    assessment = pretrade.assess(desk, risk, candidates, may_park=True)
    if refusal := next(iter(assessment.breaches), objection):
        raise refusal
    warnings = (
        pretrade.warnings(agent, candidates, [])
        if heeds_warnings(risk.policy)
        else grave_warnings(agent, candidates, tx.now_ns)
    )
    routing = route(risk, assessment, warnings)
    if breach := admission_breach(risk, will_wait=routing.rule is None):
        raise breach

    stored = _insert(desk, tx, agent, account, order, candidates, assessment, routing)
    _note_near_limits(tx, stored, assessment)
    if routing.rule:
        counts = [leg.count for leg in stored.legs]
        clear_to_send(
            desk,
            tx,
            account,
            stored,
            counts,
            f"rule:{routing.rule}",
            f"passed by rule {routing.rule}. {routing.why}",
        )
    else:
        if has_rule(risk.policy):  # such an agent does not expect to wait
            stored.request.reason = routing.why
        stored.record(tx, "request.pending", SIGNOFF, f"waits for a decision. {routing.why}")
    tx.after_commit(lambda: desk.tokens.forget(agent, order.confirm_token or ""))
    return Submitted(request_view(tx, stored), is_replay=False, at_seq=tx.head().seq)


def _insert(
    desk: Desk,
    tx: Tx,
    agent: str,
    account: Account,
    order: Submission,
    candidates: list[Candidate],
    assessment: Assessment,
    routing: Route,
) -> StoredRequest:
    proposal = propose(account, agent, [(each.market, each.terms) for each in candidates])
    stored = draft_request(
        desk,
        proposal,
        tx.now_ns,
        intents=[intent.fields() for intent in order.intents],
        client_order_id=order.client_order_id,
        confirm_token_hash=None if order.confirm_token is None else sha256(order.confirm_token),
        rationale=order.rationale,
    )
    for leg, intent, candidate in zip(stored.legs, order.intents, candidates, strict=True):
        replaced = order_to_replace(tx, agent, account.name, candidate.terms)
        leg.replaced_filled_count = replaced.filled_count if replaced else None
        if intent.replaced_filled_count not in (None, leg.replaced_filled_count):
            cause = f"Order {leg.replaces_order_id} has just filled further. Nothing was changed."
            raise Refusal(Code.ORDER_NOT_OPEN, cause, hint="Read it again.", order_id=leg.replaces_order_id)
        leg.label, leg.probability = intent.label, intent.probability_of(candidate.terms.side)
    for leg, value in zip(stored.legs, assessment.values, strict=True):
        leg.auto_charge_usd = value.notional_usd if routing.rule == "auto_under" else ZERO
    store_request(desk, tx, stored, proposal, candidates, assessment)
    return stored


def _note_near_limits(tx: Tx, stored: StoredRequest, assessment: Assessment) -> None:
    for use in assessment.uses:
        if (
            use.before is not None
            and use.after is not None
            and use.before < NEAR_LIMIT * use.cap <= use.after
        ):
            share = f"{use.after / use.cap:.0%}"
            stored.record(
                tx, "limit.near", SIGNOFF, f'takes {stored.request.agent}\'s limit "{use.label}" to {share}'
            )
