"""What a halt, a revocation and a dead-man have in common."""

from collections.abc import Callable
from dataclasses import dataclass

from signoff_server.core.lifecycle import GUESS_WATCHED_NS, IN_DOUBT, RESERVING, UNSENT
from signoff_server.desk.context.desk import SIGNOFF, Desk
from signoff_server.desk.context.halt_state import stops
from signoff_server.store.orders import legs_settled_by_hand, record_on, resting_orders
from signoff_server.store.records import HaltRow, OrderRow
from signoff_server.store.requests import request_of, requests_in
from signoff_server.store.tx import Tx
from signoff_shared.api.views import HaltView
from signoff_shared.orders import State
from signoff_shared.policy import HaltLevel, Scope
from signoff_shared.text import clip, counted

_MOST_REASON_CHARS = 2_000  # the journal has each reason whole
_MOST_CANCEL_REASON_CHARS = 200  # thousands of orders may each repeat it

# Whether an order is reached, by its agent (None: outside), its account and whether it is an exit.
Reach = Callable[[str | None, str, bool], bool]


@dataclass(frozen=True)
class Stopped:
    voided: int
    in_flight: int
    order_ids: list[int]  # those that were resting

    def __str__(self) -> str:
        return (
            f"{counted(self.voided, 'request')} voided, "
            f"{counted(len(self.order_ids), 'resting order')} to cancel"
            + (f", {self.in_flight} in flight to cancel on arrival" if self.in_flight else "")
        )


def stop(desk: Desk, tx: Tx, reaches: Reach, actor: str, reason: str) -> Stopped:
    """Void what is unsent, and durably mark what is in flight or resting to be cancelled.

    An operator's close is left alone. The dispatcher holds back that of a stop under a full halt.
    """
    voided = in_flight = 0
    for stored in requests_in(tx, *RESERVING):
        request = stored.request
        if request.is_close or not any(
            reaches(request.agent, request.account, x.is_exit) for x in stored.legs
        ):
            continue
        for leg in stored.legs_in(*IN_DOUBT):
            leg.cancel_reason = leg.cancel_reason or reason
            in_flight += 1
        if stored.legs_in(*UNSENT):
            stored.end(tx, State.VOIDED, actor, "voided", reason)
            voided += 1
    for leg in legs_settled_by_hand(tx):  # a guess may be wrong, and the order may yet appear
        request = request_of(tx, leg).request
        if not request.is_close and reaches(request.agent, request.account, leg.is_exit):
            leg.cancel_reason = leg.cancel_reason or reason
            in_flight += leg.state is State.ACCEPTED and tx.now_ns - leg.changed_at_ns < GUESS_WATCHED_NS
    resting = [
        order
        for order in resting_orders(tx)
        if not order.is_close and reaches(order.agent, order.account, order.is_exit)
    ]
    for order in resting:
        want_canceled(desk, tx, order, actor, reason)
    return Stopped(voided, in_flight, [order.id for order in resting])


def impose(desk: Desk, tx: Tx, halt: HaltView) -> Stopped:
    """Store a halt, and stop what it covers. Only a resume makes the halt on a scope milder."""
    scope, is_full = halt.scope, halt.level == "halted"
    row = tx.find(HaltRow, scope.label)
    if row is None:
        tx.add(HaltRow(label=scope.label, **dict(scope), **halt.model_dump(exclude={"scope"})))
    else:
        if is_full and row.level != "halted":
            row.level, row.by, row.reason = halt.level, halt.by, _both(halt.reason, row.reason, row.by)
            if not row.outside_too:  # else it would reach outside orders that were placed since
                row.since_ns = halt.since_ns
        elif not row.reason and row.by == halt.by:
            row.reason = halt.reason
        else:
            row.reason = _both(row.reason, halt.reason, halt.by)
        if halt.outside_too:
            row.outside_too, row.since_ns = True, halt.since_ns
    desk.halt_state.follow(tx)
    tx.record(
        "halt",
        halt.by,
        halt.cause,
        agent=scope.agent,
        account=scope.account,
        data={"level": halt.level, "outside_too": halt.outside_too, "reason": halt.reason},
    )

    def reaches(agent: str | None, account: str, is_exit: bool) -> bool:
        return stops([halt], agent, account, is_exit=is_exit) is not None

    return stop(desk, tx, reaches, halt.by, halt.cause)


def _both(reason: str, other: str, other_by: str) -> str:
    """One resume lifts every halt on a scope, so whoever resumes must see why each came."""
    if other in reason:
        return reason
    added = f"(also by {other_by.removeprefix('operator:')}: {other})"
    return clip(f"{reason} {added}".lstrip(), _MOST_REASON_CHARS)


def own_halt(scope: Scope, level: HaltLevel, reason: str, now_ns: int) -> HaltView:
    """One that the server imposes by itself."""
    return HaltView(scope=scope, level=level, outside_too=False, by=SIGNOFF, reason=reason, since_ns=now_ns)


def want_canceled(
    desk: Desk, tx: Tx, order: OrderRow, actor: str, reason: str, *, is_being_tried: bool = False
) -> None:
    """From here on Signoff tries until the venue confirms, across restarts."""
    if order.cancel_reason is None:
        order.cancel_reason = reason = clip(reason, _MOST_CANCEL_REASON_CHARS)
        record_on(tx, order, "order.cancel_asked", actor, f"is to be canceled: {reason}")
    if not is_being_tried and (account := desk.accounts.get(order.account)):
        tx.after_commit(account.cancel_wakeup.set)
