"""What a halt, a revocation and a dead-man have in common."""

from collections.abc import Callable
from dataclasses import dataclass

from sqlalchemy import or_, select
from sqlmodel import col

from signoff_server.core.lifecycle import GUESS_WATCHED_NS, IN_DOUBT, IN_FLIGHT, RESERVING, UNSENT
from signoff_server.desk.desk import SIGNOFF, Desk
from signoff_server.desk.latch import stops
from signoff_server.store.cases import case_of, load_cases
from signoff_server.store.columns import is_among
from signoff_server.store.tables import HaltRow, LegRow, OrderRow, RequestRow
from signoff_server.store.tallies import IS_SAID_TO_REST
from signoff_server.store.tx import Tx
from signoff_shared.api.views import HaltView
from signoff_shared.orders import State
from signoff_shared.policy import HaltLevel, Scope
from signoff_shared.text import clip, counted

_MOST_REASON_CHARS = 2_000  # the journal has each reason whole
_MOST_CANCEL_REASON_CHARS = 200  # thousands of orders may each repeat it
_RESTING = select(OrderRow).where(col(OrderRow.is_watched), col(OrderRow.status) == "open")
_MAY_LAND = select(LegRow).where(or_(is_among(col(LegRow.state), *IN_FLIGHT), IS_SAID_TO_REST))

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


def resting_orders(tx: Tx, account: str | None = None) -> list[OrderRow]:
    return sorted(
        (row for row in tx.load(_RESTING) if account in (None, row.account)), key=lambda row: row.id
    )


def legs_that_may_land(tx: Tx) -> list[LegRow]:
    """Those in flight, and those that an operator says are placed and the venue has not shown."""
    return tx.load(_MAY_LAND, now_ns=tx.now_ns)


def stop(desk: Desk, tx: Tx, reaches: Reach, actor: str, reason: str) -> Stopped:
    """Void what is unsent, and durably mark what is in flight or resting to be cancelled."""
    voided = in_flight = 0
    for case in load_cases(tx, col(RequestRow.state).in_(RESERVING), order_by=col(RequestRow.id)):
        request = case.request
        if not any(reaches(request.agent, request.account, leg.is_exit) for leg in case.legs):
            continue
        for leg in case.legs_in(*IN_DOUBT):
            leg.cancel_reason = leg.cancel_reason or reason
            in_flight += 1
        if case.legs_in(*UNSENT):
            case.end(tx, State.VOIDED, actor, "voided", reason)
            voided += 1
    for leg in tx.all(LegRow, col(LegRow.was_guessed)):  # a guess may be wrong, and the order may yet appear
        request = case_of(tx, leg).request
        if reaches(request.agent, request.account, leg.is_exit):
            leg.cancel_reason = leg.cancel_reason or reason
            in_flight += leg.state is State.ACCEPTED and tx.now_ns - leg.changed_at_ns < GUESS_WATCHED_NS
    resting = [order for order in resting_orders(tx) if reaches(order.agent, order.account, order.is_exit)]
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
        else:
            row.reason = _both(row.reason, halt.reason, halt.by)
        if halt.outside_too:
            row.outside_too, row.since_ns = True, halt.since_ns
    desk.latch.follow(tx)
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
        tx.record(
            "order.cancel_asked",
            actor,
            f"Order {order.id} is to be canceled: {reason}",
            request_id=order.request_id,
            agent=order.agent,
            account=order.account,
            data={"order_id": order.id},
        )
    if not is_being_tried and (account := desk.accounts.get(order.account)):
        tx.after_commit(account.cancel_bell.ring)
