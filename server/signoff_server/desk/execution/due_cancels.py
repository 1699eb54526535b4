"""Find the orders that must not rest, and queue their cancels. It works with a store that does not."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

from signoff_server.core.records import VenueOrder
from signoff_server.desk.context.account import Account
from signoff_server.desk.context.cancel_queue import Attempt
from signoff_server.desk.context.desk import Desk
from signoff_server.desk.context.halt_state import stops
from signoff_server.desk.posttrade.order_updates import update_order
from signoff_server.desk.risk.deadman import accounts_wholly_reached, silent_agents
from signoff_server.store import resting
from signoff_server.store.records import OrderRow
from signoff_server.store.resting import Owner, Resting
from signoff_server.store.tx import Tx
from signoff_shared.clock import SECOND_NS
from signoff_shared.errors import Refusal, or_none
from signoff_shared.policy import Scope
from signoff_shared.text import visible

log = logging.getLogger(__name__)

_EVERYTHING = Scope()
_JUST_AFTER_NS = 2 * SECOND_NS


@dataclass
class Due:
    attempts: list[Attempt] = field(default_factory=list)
    is_from_venue: bool = False  # the store is failing, so the venue's own list was gone through
    unchecked: Refusal | None = None  # why that list could not be read
    untold_count: int = 0  # on that list and left alone, since nothing says that they are Signoff's
    is_store_read: bool = False
    next_expiry_ns: int | None = None  # the soonest time that a resting order is good till


class CancelWatch:
    """Watches an account for orders to cancel. It reads them only when one may have fallen due."""

    def __init__(self, desk: Desk, account: Account) -> None:
        self._desk, self._account = desk, account
        self._idle_at: object = None  # how things stood when it last found nothing
        self._next_expiry_ns: int | None = None

    async def __call__(self) -> None:
        desk, account = self._desk, self._account
        is_failing = desk.store.problem or desk.store.database.is_lost
        # Whatever makes an order due is journalled, unless the store fails.
        state = None if is_failing else (desk.events.head.seq, desk.halt_state.halts)
        has_expired = self._next_expiry_ns is not None and desk.clock() >= self._next_expiry_ns
        if state and state == self._idle_at and not has_expired and not _may_be_due_unrecorded(desk, account):
            return
        due = await queue_due(desk, account)
        is_idle = due.is_store_read and not (due.attempts or account.cancels.under_way)
        self._idle_at, self._next_expiry_ns = state if is_idle else None, due.next_expiry_ns


def _may_be_due_unrecorded(desk: Desk, account: Account) -> bool:
    reaches_outside = any(halt.outside_too for halt in desk.halt_state.halts)
    return reaches_outside or desk.halt_state.order_owners.has_cancels(account.name)


async def queue_due(desk: Desk, account: Account, scope: Scope = _EVERYTHING, *, again: bool = False) -> Due:
    """With `again`, the result also has the tries that were under way, and those go to the front."""
    name, queue, store = account.name, account.cancels, desk.store
    earlier = dict(queue.under_way)  # one of these may end during the read, and still read as resting

    def enqueue(found: list[Attempt]) -> list[Attempt]:
        just_ended, wanted = [], []
        for each in found:
            if scope.covers(each.agent, name) and each.order.ref not in queue.unrecorded:
                under_way = earlier.get(each.order.ref)
                if under_way and under_way.has_ended:
                    just_ended.append(under_way)
                elif again or not under_way:
                    wanted.append(each)
        return just_ended + queue_cancels(desk, account, wanted)

    stored = None
    if not (store.damage or store.database.is_lost):
        read = store.read(lambda tx: (resting.resting_at(tx, name), resting.sends_in_doubt(tx, name)))
        stored = await or_none(read)
    is_failing = stored is None or store.problem is not None
    reach = _Reach(desk, account, silent_agents(desk) if is_failing else {})
    # An order with no id that may be a lost send gets no row, but either way such a halt covers it.
    may_be_held_back = bool(stored and stored[1]) and any(halt.outside_too for halt in desk.halt_state.halts)
    if not (is_failing or may_be_held_back):
        queue.unrecorded.clear()
    due = Due(enqueue(_in_store(desk, reach, *stored)) if stored else [])
    if stored:
        expiries_ns = (order.good_till_s * SECOND_NS for order in stored[0] if order.good_till_s)
        due.is_store_read, due.next_expiry_ns = True, min(expiries_ns, default=None)
    if may_be_held_back or (is_failing and reach.may_reach_any):
        try:
            listed = await account.ask(account.venue.open_orders(), waits_its_turn=True)
        except Refusal as refusal:
            return replace(due, unchecked=refusal)
        found, untold_count = await _at_venue(desk, reach, listed, are_rows_read=stored is not None)
        return Due(due.attempts + enqueue(found), is_failing, None, 0 if stored else untold_count)
    return due


def queue_cancels(desk: Desk, account: Account, wanted: list[Attempt]) -> list[Attempt]:
    return account.cancels.add(wanted, partial(_record, desk, account))


def cancel_attempt(order: Resting | OrderRow, market_ref: str, earlier_problem: str | None = None) -> Attempt:
    last_seen = VenueOrder(
        ref=order.ref,
        identity=None,
        market_ref=market_ref,
        side=order.side,
        action=order.action,
        limit_price=order.limit_price,
        tif=order.tif,
        count=order.count,
        filled_count=order.filled_count,
        status="open",
        created_at_ns=order.created_at_ns,
    )
    return Attempt(last_seen, order.id, order.agent, earlier_problem)


class _Reach:
    """A cancel, a halt or a dead-man counts even if the store could not record it."""

    def __init__(self, desk: Desk, account: Account, silent: dict[str, int]) -> None:
        self.account, self._halts, self._silent = account.name, desk.halt_state.halts, silent
        self.at_ns = desk.clock()
        self._wide_due_ns = [
            silent[caller.agent]
            for caller in desk.principals.agents.values()
            if caller.agent in silent
            and account.name in accounts_wholly_reached(desk, caller.policy, caller.accounts)
        ]
        self.may_reach_any = bool(
            self._halts or silent or desk.halt_state.order_owners.has_cancels(account.name)
        )

    def reaches(self, owner: Owner, placed_at_ns: int) -> bool:
        if owner.is_to_cancel or owner.agent in self._silent:
            return True
        if owner.is_close:
            return False
        if any(owner.agent or placed_at_ns <= due_ns for due_ns in self._wide_due_ns):
            return True
        return bool(
            stops(self._halts, owner.agent, self.account, is_exit=owner.is_exit, placed_at_ns=placed_at_ns)
        )


def _in_store(desk: Desk, reach: _Reach, orders: list[Resting], in_doubt: dict[str, Owner]) -> list[Attempt]:
    """It also brings the watchlist up to date."""
    order_owners = desk.halt_state.order_owners

    def as_noted(owner: Owner, ref: str, identity: str | None) -> Owner:
        noted = order_owners.owner(reach.account, ref, identity)
        return owner._replace(is_to_cancel=True) if noted and noted.is_to_cancel else owner

    owners = {identity: as_noted(owner, identity, None) for identity, owner in in_doubt.items()}
    due = []
    for order in orders:
        has_expired = bool(order.good_till_s and order.good_till_s * SECOND_NS <= reach.at_ns)
        owner = Owner(
            order.agent, order.is_exit, has_expired or order.cancel_reason is not None, order.is_close
        )
        is_due = reach.reaches(as_noted(owner, order.ref, order.identity), order.created_at_ns)
        if is_due:
            due.append(cancel_attempt(order, order.market_ref, order.cancel_problem))
        if is_due or order.agent:
            owners[order.ref] = owner._replace(is_to_cancel=is_due)
    order_owners.follow(reach.account, owners)
    return due


async def _at_venue(
    desk: Desk, reach: _Reach, listed: list[VenueOrder], *, are_rows_read: bool
) -> tuple[list[Attempt], int]:
    """Those to cancel, and how many others are not known to be Signoff's."""
    account, order_owners = reach.account, desk.halt_state.order_owners

    async def look_up(
        query: Callable[[Tx, str, list[str]], dict[str, Owner]], keys: list[str]
    ) -> dict[str, Owner]:
        """Damage to one table may have spared another."""
        if not keys or desk.store.database.is_lost:
            return {}
        return await or_none(desk.store.read(lambda tx: query(tx, account, keys))) or {}

    placed = await look_up(resting.owners_by_ref, [order.ref for order in listed])
    listed = [order for order in listed if not (are_rows_read and order.ref in placed)]
    sent = await look_up(resting.owners_by_identity, [order.identity for order in listed if order.identity])
    owners = {
        order.ref: order_owners.owner(account, order.ref, order.identity)
        or sent.get(order.identity or "")
        or placed.get(order.ref, Owner(None))
        for order in listed
    }
    # Nord and Sphinx give no time of placing, so what is listed just after a halt counts as placed before it.
    latest_ns = reach.at_ns - _JUST_AFTER_NS
    due = [order for order in listed if reach.reaches(owners[order.ref], min(order.created_at_ns, latest_ns))]
    to_cancel = {order.ref: owners.pop(order.ref) for order in due}
    order_owners.note_cancels(account, to_cancel)
    attempts = [Attempt(order, None, to_cancel[order.ref].agent) for order in due]
    return attempts, sum(owner.agent is None for owner in owners.values())


async def _record(desk: Desk, account: Account, attempts: list[Attempt]) -> None:
    """In one transaction, however many they are."""
    events = {
        each.order_id: each
        for each in attempts
        if each.order_id and (each.seen or each.problem != each.earlier_problem)
    }

    def write(tx: Tx) -> bool:
        for order_id, row in resting.orders_by_id(tx, list(events)).items():
            if seen := events[order_id].seen:
                update_order(tx, row, seen)
            if row.status == "open":
                row.cancel_problem = events[order_id].problem
        return True

    is_stored = bool(events) and await or_none(desk.store.write(write))
    ended = {e.order.ref: e for e in attempts if e.has_ended and not (is_stored and e.order_id)}
    if ended:
        account.cancels.unrecorded |= ended
        log.warning("account %s: ended, and not recorded: %s", account.name, visible(", ".join(ended)))
