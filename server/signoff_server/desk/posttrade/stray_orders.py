"""Give each stray order to the request that made it, so that the request is not sent a second time.

Where the venue shows client ids, the id tells. Elsewhere only the terms do.
"""

from dataclasses import replace
from decimal import Decimal

from pydantic import JsonValue, TypeAdapter

from signoff_server.core import identity
from signoff_server.core.lifecycle import IN_DOUBT, UNSENT
from signoff_server.desk.context.account import Account
from signoff_server.desk.context.book_state import Stray
from signoff_server.desk.context.desk import SIGNOFF, VENUE, Desk
from signoff_server.desk.posttrade.booking import give_fills_to_agent, link_early_fills
from signoff_server.desk.posttrade.order_updates import new_order, record_order
from signoff_server.desk.risk.mass_cancel import impose, own_halt, want_canceled
from signoff_server.store import before_start, books, journal
from signoff_server.store.records import LegRow, OrderRow, ServerRow
from signoff_server.store.requests import StoredRequest, open_since
from signoff_server.store.tx import Tx
from signoff_shared.clock import MINUTE_NS, utc_day
from signoff_shared.money import ZERO
from signoff_shared.orders import State
from signoff_shared.policy import Scope
from signoff_shared.proposal import Proposal
from signoff_shared.text import counted

FORGOTTEN = "Later halts, revocations and changes to limits are forgotten. Check, then resume."
_SENT_WITHIN_NS = 2 * MINUTE_NS  # of a request's life, allowing for the venue's clock
_RESTORED = "The store was restored from a backup, and it may have been sent since."
_SAME_TERMS = (
    "It was not sent now. The venue has an order with these terms from before this server started, which may "
    "be an earlier try of it that the store has lost."
)
_BETTER_PRICE = (
    "The venue has an order like it at a better price, from before this server started. It may be this one, "
    "if it was approved at that price and the store was then rolled back."
)
_LIKE_A_SETTLED = (
    "The venue has an order like it from before this server started. That may be an order that was settled "
    "by hand, or this one, if it was sent and the store was then rolled back."
)
_UNREAD = (
    "The venue has fills like it, and did not show their order. They may be this one's, if it was sent and "
    "the store was then rolled back."
)
_STRAY = TypeAdapter(Stray)


def unique_id(desk: Desk, tx: Tx, stored: StoredRequest, proposal: Proposal, index: int) -> str:
    """It follows from the stored request and, if the agent named the order, is the same for a retry."""
    request, label = stored.request, stored.legs[index].label
    if label is not None or request.client_order_id is not None:
        asked = {key: value for key, value in request.intents[index].items() if key != "instrument_id"}
        name: JsonValue = [request.client_order_id, index] if label is None else label
        what: JsonValue = [name, proposal.legs[index].market_ref, dict(asked)]
    else:
        # A request's number is used again after a rollback, and its time moves when the clock is set back.
        origin = request.confirm_token_hash or journal.entries(tx, request_id=request.id, limit=1)[0].hash
        what = [origin, request.digest, index]
    return identity.unique_id(desk.server_id, request.agent, what)


def is_named(stored: StoredRequest) -> bool:
    return stored.request.client_order_id is not None or any(leg.label is not None for leg in stored.legs)


def may_be_signoffs(account: Account, stray: Stray) -> bool:
    shows_id = account.capabilities.shows_client_ids and stray.is_whole
    return not shows_id or identity.number_in(stray.order.identity) is not None


def stored_strays(tx: Tx, account: str) -> dict[str, Stray]:
    entries = (entry for entry in journal.entries(tx, kinds=["order.found"]) if entry.account == account)
    return {each.order.ref: each for each in (_STRAY.validate_python(it.data["stray"]) for it in entries)}


def account_for(desk: Desk, tx: Tx, account: Account, strays: list[Stray], ids: dict[str, int]) -> None:
    """Record what a look at the venue found. If it shows that the store was rolled back, all is halted."""
    requests = open_since(tx, account.name, account.past.since_ns or 0)
    left = [replace(each, found_at_ns=tx.now_ns) for each in strays]
    # The store knows of these sends, and reconciliation looks for them. So their orders prove no rollback.
    sends = [leg for stored in requests for leg in stored.legs_in(*IN_DOUBT) if leg.sent_at_ns]
    sends += [leg for stored in requests for leg in stored.legs if leg.was_guessed and leg.sent_at_ns]
    sent_as = _pair(desk, sends, left, ids)
    left = [each for each in left if each.order.ref not in sent_as or sent_as[each.order.ref].was_guessed]
    is_proven = any(identity.is_made_by(desk.server_id, each.order.identity) for each in left)
    for is_by_id in (True, False):
        for stored, index in _unsent(requests):
            if is_by_id:
                own = _with_id(left, unique_id(desk, tx, stored, stored.proposal(tx), index))
            else:
                unexplained = (
                    it for it in left if it.order.ref not in sent_as and not _is_unread(account, it)
                )
                own = next(
                    (it for it in unexplained if _was_sent_for(desk, account, it, ids, stored, index)), None
                )
            if own:
                left.remove(own)
                _adopt(desk, tx, account, own, stored, stored.legs[index])
                is_proven = True
    for stored, index in _unsent(requests):
        _doubt_if_alike(desk, tx, account, left, ids, stored, index, sent_as)

    server = tx.get(ServerRow, desk.server_id)
    is_rolled_back = is_proven or server.backed_up_at_ns is not None
    if is_rolled_back:  # the halt would void these as not placed
        for stored, index in _unsent(requests):
            if stored.legs[index].state in UNSENT and (twin := _retried(desk, tx, left, ids, stored, index)):
                left[left.index(twin)] = replace(twin, is_taken=True)
                _doubt(tx, stored, stored.legs[index], _SAME_TERMS)
    unowned = [
        each for each in left if not _keep(desk, tx, account, each, ids, is_rolled_back=is_rolled_back)
    ]
    if is_rolled_back and (left or server.backed_up_at_ns is None):  # else it is halted, with no news
        reason = "" if server.backed_up_at_ns else f"The store seems to have been rolled back. {FORGOTTEN} "
        reason += f"The venue of {account.name} has {counted(len(strays), 'order')} that the store had lost."
        if resting := sum(each.order.status == "open" for each in unowned):
            reason += (
                f" Of those that rest, {resting} may be outside: `signoff halt --outside-too` cancels them."
            )
        server.backed_up_at_ns = server.backed_up_at_ns or account.past.since_ns
        impose(desk, tx, own_halt(Scope(), "halted", reason, tx.now_ns))
    _void_what_was_not_sent(tx, requests)


def take_stray(desk: Desk, tx: Tx, account: Account, stored: StoredRequest, index: int) -> bool:
    """Whether an approved order is a retry of one that the store had lost, and so must not be sent."""
    leg, proposal = stored.legs[index], stored.proposal(tx)
    if leg.state is not State.APPROVED:
        return False
    free = [each for each in account.past.strays.values() if each.is_free(tx.now_ns)]
    if stray := _with_id(free, unique_id(desk, tx, stored, proposal, index)):
        _adopt(desk, tx, account, stray, stored, leg)
    else:
        ids = {proposal.legs[index].market_ref: leg.instrument_id}
        if (stray := _retried(desk, tx, free, ids, stored, index)) is None:
            return False
        _doubt(tx, stored, leg, _SAME_TERMS)
    order = books.order_by_ref(tx, account.name, stray.order.ref)
    _note(tx, account, replace(stray, is_taken=True), order, f"is held against #{stored.request.id}")
    return True


def doubt_unsent(tx: Tx, requests: list[StoredRequest]) -> None:
    """In a store that is known to be restored, until the venue has been asked."""
    for stored, index in _unsent(requests):
        if stored.legs[index].state in UNSENT:
            stored.legs[index].refusal = _RESTORED
            _doubt(tx, stored, stored.legs[index], _RESTORED)


def _unsent(requests: list[StoredRequest]) -> list[tuple[StoredRequest, int]]:
    """However they have ended since: a restored request has often expired by the time that it is found."""
    return [
        (stored, index)
        for stored in requests
        for index, leg in enumerate(stored.legs)
        if leg.sent_at_ns is None and leg.state not in (State.ACCEPTED, State.REFUSED)
    ]


def _pair(desk: Desk, sends: list[LegRow], strays: list[Stray], ids: dict[str, int]) -> dict[str, LegRow]:
    """Give as many sends as can be an order each, the nearest in size first. Returns them by its ref."""
    sent_as: dict[str, LegRow] = {}

    def give(leg: LegRow, tried: set[str]) -> bool:
        fitting = [each.order for each in strays if _may_be(desk, each, ids, leg)]
        for order in sorted(fitting, key=lambda order: abs(order.count - leg.approved_terms.count)):
            if order.ref not in tried:
                tried.add(order.ref)
                if order.ref not in sent_as or give(sent_as[order.ref], tried):
                    sent_as[order.ref] = leg
                    return True
        return False

    for leg in sends:
        give(leg, set())
    return sent_as


def _is_unread(account: Account, stray: Stray) -> bool:
    """Its fills say too little of it, on a venue that would as a rule show the order itself."""
    return account.capabilities.shows_filled_orders and not stray.is_whole


def _with_id(strays: list[Stray], unique: str) -> Stray | None:
    number = identity.number_in(unique)
    return next((each for each in strays if identity.number_in(each.order.identity) == number), None)


def _may_be(
    desk: Desk,
    stray: Stray,
    ids: dict[str, int],
    leg: LegRow,
    *,
    least_count: Decimal = ZERO,
    or_better: bool = False,
) -> bool:
    """By its terms. An operator may have approved fewer, and an id that this desk made is another order's."""
    order, terms = stray.order, leg.terms.as_approved(None, leg.approved_price)
    return (
        ids.get(order.market_ref) == leg.instrument_id
        and not identity.is_made_by(desk.server_id, order.identity)
        and identity.has_terms(
            order, terms, least_count=least_count, is_whole=stray.is_whole, or_better=or_better
        )
    )


def _was_sent_for(
    desk: Desk,
    account: Account,
    stray: Stray,
    ids: dict[str, int],
    stored: StoredRequest,
    index: int,
    *,
    or_better: bool = False,
) -> bool:
    """A venue that gives no time for an order has it placed now. Fills may come long after their order."""
    request, at_ns, past = stored.request, stray.order.created_at_ns, account.past
    ended_at_ns = min(request.expires_at_ns, request.ended_at_ns or request.expires_at_ns)
    is_timed = stray.is_whole and at_ns < past.started_at_ns
    return (
        request.id <= past.last_request_id
        and (request.ended_at_ns is None or request.ended_at_ns >= past.started_at_ns)
        and at_ns >= request.created_at_ns - _SENT_WITHIN_NS
        and (not is_timed or at_ns <= ended_at_ns + _SENT_WITHIN_NS)
        and _may_be(desk, stray, ids, stored.legs[index], or_better=or_better)
    )


def _doubt_if_alike(
    desk: Desk,
    tx: Tx,
    account: Account,
    strays: list[Stray],
    ids: dict[str, int],
    stored: StoredRequest,
    index: int,
    sent_as: dict[str, LegRow],
) -> None:
    """The order is not adopted, since it may be another send's, or have been placed by hand at any price."""
    or_better = len(stored.legs) == 1 and not account.capabilities.shows_client_ids
    for place, stray in enumerate(strays):
        if not stray.is_taken and _was_sent_for(
            desk, account, stray, ids, stored, index, or_better=or_better
        ):
            strays[place] = replace(stray, is_taken=True)
            stored.legs[index].refusal = None  # so that it is not voided as never sent
            why = _UNREAD if _is_unread(account, stray) else _BETTER_PRICE
            _doubt(tx, stored, stored.legs[index], _LIKE_A_SETTLED if stray.order.ref in sent_as else why)
            return


def _retried(
    desk: Desk, tx: Tx, strays: list[Stray], ids: dict[str, int], stored: StoredRequest, index: int
) -> Stray | None:
    leg = stored.legs[index]
    if leg.label is None and stored.request.client_order_id is None:
        return None
    free = (each for each in strays if each.is_free(tx.now_ns))
    # A rule passes an order as it was asked. An operator may have changed its first try.
    is_by_rule = (stored.request.decided_by or "").startswith("rule:")
    is_as_asked = is_by_rule or desk.account(stored.request.account).capabilities.shows_client_ids
    least_count = leg.count if is_as_asked else ZERO
    twins = (
        it for it in free if _may_be(desk, it, ids, leg, least_count=least_count, or_better=not is_as_asked)
    )
    return next(twins, None)


def _adopt(desk: Desk, tx: Tx, account: Account, stray: Stray, stored: StoredRequest, leg: LegRow) -> None:
    _doubt(tx, stored, leg, "The venue has its order, which the store had lost. It was not sent again.")
    if stray.order.ref in account.past.strays and stray.notional_usd:  # it was counted when it was found
        leg.charge_usd = ZERO
    leg.identity, leg.approved_count = stray.order.identity, leg.approved_count or leg.count
    record_order(desk, tx, account.name, leg.instrument_id, stray.order, leg)


def _doubt(tx: Tx, stored: StoredRequest, leg: LegRow, why: str) -> None:
    stored.request.reason = why
    if leg.state is not State.UNKNOWN:
        leg.refusal_code = None
        stored.move(tx, [leg], State.UNKNOWN, SIGNOFF, f"may have been sent before: {why}", rolled_back=True)


def _keep(
    desk: Desk, tx: Tx, account: Account, stray: Stray, ids: dict[str, int], *, is_rolled_back: bool
) -> bool:
    """Store a stray whose request is lost too. Returns whether it is treated as Signoff's."""
    seen = stray.order
    instrument_id, is_ours = ids[seen.market_ref], identity.is_made_by(desk.server_id, seen.identity)
    if is_ours:
        order = books.order_by_ref(tx, account.name, seen.ref)
        order = order or tx.add(new_order(tx, account.name, instrument_id, seen))
        order.agent = identity.agent_in(desk.server_id, seen.identity or "", before_start.agent_names(tx))
        if order.agent:
            day = utc_day(seen.created_at_ns)
            before_start.charge_day(tx, day, order.agent, account.name, account.mode, stray.notional_usd)
        link_early_fills(tx, order)
        if order.booked_count:  # the order showed too late for the first look
            give_fills_to_agent(tx, order)
        _note(tx, account, stray, order, "was sent by Signoff, and the store had lost it")
    else:
        order = record_order(desk, tx, account.name, instrument_id, seen)
        _note(
            tx, account, stray, order, "dates from before this start: Signoff's, if the store was rolled back"
        )
    is_treated = is_ours or (is_rolled_back and not account.capabilities.shows_client_ids)
    if is_treated and order.status == "open":
        want_canceled(desk, tx, order, SIGNOFF, "The store was rolled back, and had lost this order.")
    return is_treated


def _note(tx: Tx, account: Account, stray: Stray, order: OrderRow | None, what: str) -> None:
    order_id, agent = (order.id, order.agent) if order else (None, None)
    data = {"order_id": order_id, "stray": _STRAY.dump_python(stray, mode="json")}
    tx.record("order.found", VENUE, f"Order {order_id} {what}", agent=agent, account=account.name, data=data)
    tx.after_commit(lambda: account.past.strays.update({stray.order.ref: stray}))


def _void_what_was_not_sent(tx: Tx, requests: list[StoredRequest]) -> None:
    for stored, index in _unsent(requests):
        if (leg := stored.legs[index]).state is State.UNKNOWN and leg.refusal == _RESTORED:
            leg.refusal = stored.request.reason = (
                "The store was restored, and the venue shows no order for it."
            )
            summary, data = f"voided: {leg.refusal}", {"reason": leg.refusal}
            stored.move(tx, [leg], State.VOIDED, SIGNOFF, summary, {**data}, rolled_back=True)
