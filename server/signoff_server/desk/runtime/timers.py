"""What falls due with nobody asking. A late sweep is safe: each deadline is also checked where it binds."""

from signoff_server.desk.context.desk import SIGNOFF, Desk
from signoff_server.desk.context.requests import expire_if_due
from signoff_server.desk.execution.dispatch import APPROVAL_LIFE_NS, TOO_LATE, approval_life_ns, void_unsent
from signoff_server.desk.execution.halt import save_halt
from signoff_server.desk.risk.deadman import fire_due, fire_early
from signoff_server.desk.risk.last_warnings import last_warnings, warnings_data
from signoff_server.desk.risk.pretrade import PretradeCheck
from signoff_server.store.records import AgentRow
from signoff_server.store.requests import approved_by_then, earliest_times_ns, expiring_by, requests_in
from signoff_server.store.tx import Tx
from signoff_shared.clock import SECOND_NS
from signoff_shared.orders import State

LONGEST_PAUSE_S = 0.5  # the clock can jump, as after a laptop's sleep, so no deadline is waited for blindly
EXPIRIES_A_WRITE = 10  # a dead-man that falls due, or a halt, waits for the write that is under way


async def sweep(desk: Desk) -> float:
    """Returns how many seconds may pass before the next sweep."""
    desk.stalls.note_awake(desk.clock())
    for latched in desk.halt_state.unsaved:
        await save_halt(desk, latched)
    if desk.store.problem:
        await desk.store.write(lambda tx: _note_recovery(desk, tx))
    due_ns = await desk.store.read_inline(_next_deadline_ns)
    now_ns = desk.clock()
    if due_ns is not None and (
        due_ns <= now_ns or now_ns < desk.swept_at_ns or desk.store.clock.has_deadlines_to_move
    ):
        while await desk.store.write(lambda tx: end_what_is_due(desk, tx, EXPIRIES_A_WRITE)):
            desk.stalls.note_awake(desk.clock())
        due_ns = await desk.store.read_inline(_next_deadline_ns)
    desk.swept_at_ns = now_ns
    return LONGEST_PAUSE_S if due_ns is None else min(abs(due_ns - desk.clock()) / SECOND_NS, LONGEST_PAUSE_S)


def end_what_is_due(desk: Desk, tx: Tx, most_expiries: int | None = None) -> bool:
    """Returns whether more requests may be left to expire."""
    pretrade, expiring = PretradeCheck(tx), expiring_by(tx, tx.now_ns, most_expiries)
    for stored in expiring:
        expire_if_due(tx, stored, **warnings_data(last_warnings(desk, tx, pretrade, stored)))
    fire_due(desk, tx)
    for stored in approved_by_then(tx, tx.now_ns - APPROVAL_LIFE_NS):
        request = stored.request
        if tx.now_ns - (request.decided_at_ns or 0) >= approval_life_ns(desk, request.account):
            void_unsent(tx, stored, TOO_LATE if request.decided_by else "No decision approved it.")
    save_last_seen(desk, tx)
    return len(expiring) == most_expiries


def end_deadlines(desk: Desk, tx: Tx) -> None:
    """After the clock was set back while no server ran, nothing says how long anything has waited."""
    for stored in requests_in(tx, State.PENDING):
        reason = "The clock was set back while the server was down, so its time may have run out."
        stored.end(tx, State.EXPIRED, SIGNOFF, "expired", reason)
    fire_early(desk, tx)


def save_last_seen(desk: Desk, tx: Tx) -> None:
    for name, seen_ns in list(desk.last_seen_ns.items()):
        tx.get(AgentRow, name).last_seen_ns = seen_ns


def _note_recovery(desk: Desk, tx: Tx) -> None:
    """Only a write can tell that a store is well again."""
    if problem := desk.store.problem:
        tx.record("store.up", SIGNOFF, f"The store works again. It had failed with: {problem}")


def _next_deadline_ns(tx: Tx) -> int | None:
    expires_at_ns, approved_at_ns, deadman_due_ns = earliest_times_ns(tx)
    void_at_ns = None if approved_at_ns is None else approved_at_ns + APPROVAL_LIFE_NS
    return min(
        (at_ns for at_ns in (expires_at_ns, void_at_ns, deadman_due_ns) if at_ns is not None), default=None
    )
