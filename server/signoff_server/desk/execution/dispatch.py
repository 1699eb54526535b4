"""Send what was approved: in order, once, and only after the store says that it is being sent."""

import asyncio
import logging
from contextlib import nullcontext
from decimal import Decimal

from pydantic import JsonValue

from signoff_server.core.hours import describe_hours, would_wait
from signoff_server.core.market import Market
from signoff_server.desk.context.account import Account, Clearance
from signoff_server.desk.context.desk import SIGNOFF, Desk
from signoff_server.desk.context.halt_state import stops
from signoff_server.desk.context.requests import find_request
from signoff_server.desk.context.views import describe
from signoff_server.desk.execution.amend import cancel_replaced
from signoff_server.desk.execution.make_room import make_room, room_in
from signoff_server.desk.posttrade.order_updates import record_answer
from signoff_server.desk.posttrade.rollback import look_before_sending, must_wait
from signoff_server.desk.posttrade.stray_orders import is_named, take_stray, unique_id
from signoff_server.desk.risk.deadman import fire_if_due, silent_agents
from signoff_server.store.principals import stored_halts
from signoff_server.store.records import LegRow
from signoff_server.store.requests import StoredRequest, with_unsent_approval
from signoff_server.store.resting import Owner
from signoff_server.store.tx import Tx
from signoff_server.venues.protocol import Accepted, Prepared, Refused, Unknown
from signoff_server.venues.remote.throttle import as_exit
from signoff_shared.clock import SECOND_NS
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.exits import PositionId
from signoff_shared.money import plain
from signoff_shared.orders import State, Terms, is_operator
from signoff_shared.policy import Scope
from signoff_shared.proposal import Proposal

log = logging.getLogger(__name__)

APPROVAL_LIFE_NS = 30 * SECOND_NS
TOO_LATE = f"It was not sent within {APPROVAL_LIFE_NS // SECOND_NS} s of its approval."
SECOND_LOOK_NS = 10 * SECOND_NS  # allowed for the look at the venue that ends a wait after a start
SEND_TIMEOUT_S = 20
COMMIT_LIFE_NS = 5 * SECOND_NS  # well before a standby could take over, and be told of a halt
_BY_STOPS = ("stop", "take")


def decision_data(stored: StoredRequest, counts: list[Decimal]) -> dict[str, JsonValue]:
    return {"digest": stored.request.digest, "counts": [plain(count) for count in counts]}


def clear_to_send(
    desk: Desk,
    tx: Tx,
    account: Account,
    stored: StoredRequest,
    counts: list[Decimal],
    actor: str,
    summary: str,
    proof: dict[str, JsonValue] | None = None,
    *,
    may_wait: bool = False,
) -> None:
    """Record the decision, and once it is on disk hand it to the account's dispatcher."""
    request = stored.request
    request.decided_by, request.decided_at_ns = actor, tx.now_ns
    for leg, count in zip(stored.legs, counts, strict=True):
        leg.approved_count = count
    data = decision_data(stored, counts) | {"notional_usd": plain(stored.notional_usd)} | (proof or {})
    stored.move(tx, stored.legs, State.APPROVED, actor, summary, data)
    proposal = stored.proposal(tx)
    unique_ids = [unique_id(desk, tx, stored, proposal, index) for index in range(len(counts))]
    may_be_retry = is_named(stored) and not request.is_close  # a stop has waited before it fired
    price = stored.legs[0].approved_price
    clearance = Clearance(request.id, proposal, counts, price, tx.now_ns, unique_ids, may_be_retry, may_wait)
    tx.after_commit(lambda: account.cleared.append(clearance))
    tx.after_commit(account.dispatch_wakeup.set)


async def dispatch(desk: Desk, account: Account) -> None:
    await desk.store.first_check()  # after that, the reads and writes of a send meet any damage that matters
    await _send_cleared(desk, account, only_closes=False)


async def _send_cleared(desk: Desk, account: Account, *, only_closes: bool) -> None:
    while not desk.stopping.is_set():
        clearance = _next_to_send(desk, account)
        is_close = clearance is not None and clearance.proposal.purpose != "order"
        if clearance is None or (only_closes and not is_close):
            return
        account.cleared.remove(clearance)
        for index in range(len(clearance.counts)):
            if index:  # a close does not wait for the rest of a batch
                await _send_cleared(desk, account, only_closes=True)
            try:
                with as_exit() if is_close else nullcontext():
                    await _send_leg(desk, account, clearance, index)
            finally:
                account.sending_leg_id = None
        if clearance.proposal.purpose in _BY_STOPS:
            account.stop_wakeup.set()


def _next_to_send(desk: Desk, account: Account) -> Clearance | None:
    """Closes go before other orders, and each kind in the order in which it was approved."""
    ready = (each for each in account.cleared if not must_wait(desk, account, each))
    return min(ready, key=lambda each: each.proposal.purpose == "order", default=None)


async def _send_leg(desk: Desk, account: Account, clearance: Clearance, index: int) -> None:
    proposed = clearance.proposal.legs[index]
    terms = proposed.terms.as_approved(clearance.counts[index], clearance.limit_price)
    is_close = clearance.proposal.purpose != "order"
    try:
        if await _was_sent_before(desk, account, clearance, index):
            return
        market = await account.market(proposed.market_ref)
        if shut := _shut_since(desk, clearance, market):  # before anything is canceled for its sake
            raise Refusal(Code.MARKET_CLOSED, shut)
        if terms.good_till_s and terms.good_till_s * SECOND_NS <= desk.clock():
            raise Refusal(Code.INVALID_ARGUMENT, "The time that it was good till has passed.")
        if is_close:
            terms = terms.with_count(await make_room(desk, account, market, clearance))
        prepared = await account.ask(account.venue.prepare(market, terms, clearance.unique_ids[index]))
        if terms.replaces_order_id:
            stored = await desk.store.read(lambda tx: find_request(tx, clearance.request_id))
            if stored.legs[index].state is State.APPROVED:
                await cancel_replaced(desk, stored, stored.legs[index])
    except Refusal as refusal:
        reason, code = f"It could not be sent: {refusal.cause}", refusal.code
        await desk.store.write(
            lambda tx: _void_leg(tx, find_request(tx, clearance.request_id), index, reason, code)
        )
        return
    leg = await desk.store.write(
        lambda tx: _commit_to_send(desk, tx, account, clearance, index, market, terms, prepared)
    )
    if leg is None:
        return
    # The commit took time, in which a halt may have latched or the machine may have slept.
    if obstacle := _obstacle(desk, clearance, leg) or _shut_since(desk, clearance, market):
        answer: Accepted | Refused | Unknown = Refused(Code.NEVER_SENT, obstacle)
    else:
        owner = Owner(clearance.proposal.agent, leg.is_exit, is_close=is_close)
        desk.halt_state.order_owners.note_send(account.name, prepared.identity, owner)
        answer = await _send_once(account, prepared)
    is_late = market.is_shut(desk.clock()) and not clearance.may_wait

    def record(tx: Tx) -> None:
        row = tx.get(LegRow, leg.id)
        if is_late and not isinstance(answer, Refused):
            row.cancel_reason = row.cancel_reason or "It may have reached the venue after the close."
        record_answer(desk, tx, row, answer)

    try:
        await desk.store.write(record)
    finally:
        if desk.halt_state.halts:  # one that came meanwhile must reach this order even unrecorded
            account.cancel_wakeup.set()
    if isinstance(answer, Accepted) and answer.order.filled_count:
        account.reconcile_wakeup.set()


async def _was_sent_before(desk: Desk, account: Account, clearance: Clearance, index: int) -> bool:
    """By a store that has since been rolled back. Ordinarily this asks neither the venue nor the store."""
    await look_before_sending(desk, account, clearance.request_id, may_be_retry=clearance.may_be_retry)
    return account.past.has_free_stray(desk.clock()) and await desk.store.write(
        lambda tx: take_stray(desk, tx, account, find_request(tx, clearance.request_id), index)
    )


def _commit_to_send(
    desk: Desk,
    tx: Tx,
    account: Account,
    clearance: Clearance,
    index: int,
    market: Market,
    terms: Terms,
    prepared: Prepared,
) -> LegRow | None:
    if not is_operator(clearance.proposal.agent):
        fire_if_due(desk, tx, clearance.proposal.agent)
    stored = find_request(tx, clearance.request_id)
    leg = stored.legs[index]
    if leg.state is not State.APPROVED:
        return None
    if not _is_as_decided(stored.proposal(tx), clearance, leg, index):
        void_unsent(tx, stored, "Its stored terms are not the ones that were approved.")
        return None
    if obstacle := _obstacle(desk, clearance, leg, tx):
        void_unsent(tx, stored, obstacle)
        return None
    if shut := _shut_since(desk, clearance, market):
        _void_leg(tx, stored, index, shut, Code.MARKET_CLOSED)
        return None
    if leg.cancel_reason:  # to send it and then cancel it would let it fill
        _void_leg(tx, stored, index, leg.cancel_reason)
        return None
    if stored.request.is_close:
        position = PositionId.closed_by(clearance.proposal)
        if (
            room_in(tx, account, market, position, account.last_positions(), leg.request_id).free
            < terms.count
        ):
            _void_leg(tx, stored, index, "The position shrank just as it was to be sent.")
            return None
        leg.approved_count = terms.count
    leg.identity, leg.payload = prepared.identity, prepared.payload
    leg.prepared_at_ns, leg.sent_at_ns = prepared.prepared_at_ns, tx.now_ns
    data: dict[str, JsonValue] = {"identity": prepared.identity, "terms": terms.model_dump(mode="json")}
    stored.move(tx, [leg], State.SENDING, SIGNOFF, f"sending: {describe(tx, terms)}", data)
    account.sending_leg_id = leg.id  # before the commit, so that no sweep takes it for an abandoned send
    return leg


def _is_as_decided(stored: Proposal, clearance: Clearance, leg: LegRow, index: int) -> bool:
    decided = clearance.proposal, clearance.counts[index], clearance.limit_price
    return (stored, leg.approved_count, leg.approved_price) == decided


def _obstacle(desk: Desk, clearance: Clearance, leg: LegRow, tx: Tx | None = None) -> str | None:
    halts = desk.halt_state.unsaved + (stored_halts(tx) if tx else desk.halt_state.stored)
    halt = stops(halts, clearance.proposal.agent, clearance.proposal.account, is_exit=leg.is_exit)
    if halt and clearance.proposal.purpose in ("order", *_BY_STOPS):
        return halt.cause
    if tx is None and (agent := clearance.proposal.agent) in silent_agents(desk):
        return f"The dead-man switch of {agent} ran out."
    if desk.stopping.is_set():
        return "The server was shutting down."
    if leg.sent_at_ns and desk.clock() - leg.sent_at_ns > COMMIT_LIFE_NS:
        return "The server stood still between recording the send and making it."
    age_ns = abs(desk.clock() - clearance.decided_at_ns)
    return TOO_LATE if age_ns > approval_life_ns(desk, clearance.proposal.account) else None


def _shut_since(desk: Desk, clearance: Clearance, market: Market) -> str | None:
    """The venue would queue it for the next open, which nobody agreed to."""
    if clearance.may_wait or not would_wait(market, now_ns := desk.clock()):
        return None
    return f"{describe_hours(market, now_ns)} It was not approved to wait for the open."


def approval_life_ns(desk: Desk, account_name: str) -> int:
    """Just after a start, it is long enough to wait out the venue's read lag and look again."""
    account = desk.accounts.get(account_name)
    wait_ns = account.capabilities.read_lag_ns + SECOND_LOOK_NS if account else 0
    is_longer = wait_ns > APPROVAL_LIFE_NS and desk.store.clock.open_for_ns() < wait_ns
    return wait_ns if is_longer else APPROVAL_LIFE_NS


async def _send_once(account: Account, prepared: Prepared) -> Accepted | Refused | Unknown:
    try:
        async with asyncio.timeout(SEND_TIMEOUT_S):
            return await account.venue.send(prepared)
    except TimeoutError:
        return Unknown(f"The venue did not answer in {SEND_TIMEOUT_S} s.")
    except Exception:
        log.exception("account %s: a send failed midway", account.name)
        return Unknown("The send failed midway.")


def _void_leg(tx: Tx, stored: StoredRequest, index: int, reason: str, code: Code | None = None) -> None:
    """The rest of its batch goes on."""
    if (leg := stored.legs[index]).state is State.APPROVED:
        leg.refusal = stored.request.reason = reason
        leg.refusal_code = code.value if code else None
        stored.move(tx, [leg], State.VOIDED, SIGNOFF, f"voided: {reason}", {"reason": reason})


def void_unsent(tx: Tx, stored: StoredRequest, reason: str) -> None:
    if stored.legs_in(State.PENDING, State.APPROVED):
        for leg in stored.legs_in(State.APPROVED) if reason == TOO_LATE else ():  # nobody forbade it
            leg.refusal_code = Code.NEVER_SENT.value
        stored.end(tx, State.VOIDED, SIGNOFF, "voided", reason)


def void_approved(tx: Tx, reason: str, scope: Scope | None = None) -> None:
    """Take back approvals that have not been acted on. A `scope` is that of a limit, which binds no close."""
    for stored in with_unsent_approval(tx):
        request = stored.request
        if scope is None or (scope.covers(request.agent, request.account) and not request.is_close):
            void_unsent(tx, stored, reason)
