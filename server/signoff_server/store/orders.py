"""Questions about legs that are on their way to a venue, and about the orders that they became."""

from pydantic import JsonValue
from sqlalchemy import and_, bindparam, or_
from sqlmodel import col

from signoff_server.core.lifecycle import GUESS_WATCHED_NS, IN_DOUBT, IN_FLIGHT
from signoff_server.store.columns import is_among, select_of
from signoff_server.store.limit_usage import IS_SAID_TO_REST
from signoff_server.store.records import LegRow, OrderRow, RequestRow
from signoff_server.store.tables import IS_RESTING, LegTable, OrderTable, every
from signoff_server.store.tx import Tx
from signoff_shared.journal import EventKind
from signoff_shared.orders import State

_STATE = col(LegTable.state)
_RESTING = every(OrderRow).where(IS_RESTING)
_ORDER_OF_LEG = every(OrderRow).where(col(OrderTable.leg_id) == bindparam("leg_id"))
_MAY_LAND = every(LegRow).where(or_(is_among(_STATE, *IN_FLIGHT), IS_SAID_TO_REST))
_IS_RECENT_GUESS = and_(col(LegTable.was_guessed), col(LegTable.changed_at_ns) > bindparam("guessed_ns"))
_TO_LOOK_UP = every(LegRow).where(or_(is_among(_STATE, *IN_DOUBT), _IS_RECENT_GUESS))
_RESTING_IDS = select_of(OrderTable.id, OrderTable.cancel_reason, OrderTable.cancel_problem).where(IS_RESTING)


def resting_orders(tx: Tx, account: str | None = None) -> list[OrderRow]:
    """Oldest first."""
    rows = tx.load(OrderRow, _RESTING)
    return sorted((row for row in rows if account in (None, row.account)), key=lambda row: row.id)


def newest_orders(tx: Tx, account: str, before_id: int | None, limit: int) -> list[OrderRow]:
    where = [col(OrderTable.account) == account]
    where += [] if before_id is None else [col(OrderTable.id) < before_id]
    return tx.all(OrderRow, *where, order_by=col(OrderTable.id).desc(), limit=limit)


def order_of_leg(tx: Tx, leg_id: int) -> OrderRow | None:
    return next(iter(tx.load(OrderRow, _ORDER_OF_LEG, leg_id=leg_id)), None)


def legs_that_may_land(tx: Tx) -> list[LegRow]:
    """Those in flight, and those that an operator says are placed and the venue has not shown."""
    return tx.load(LegRow, _MAY_LAND, now_ns=tx.now_ns)


def unsettled_on(tx: Tx, account: str, agent: str | None) -> int:
    """How many of an agent's orders, or of all that Signoff placed or cancels, may yet change a position.

    A close that rests is left out: it only reduces, and no halt cancels it.
    """
    watched = tx.all(OrderRow, col(OrderTable.is_watched), col(OrderTable.account) == account)
    watched = [row for row in watched if not (row.is_close and row.tif == "day" and row.status == "open")]
    requests = [tx.get(RequestRow, leg.request_id) for leg in legs_that_may_land(tx)]
    rows: list[OrderRow | RequestRow] = [*watched, *requests]
    outside = sum(row.agent is None and row.cancel_reason is not None for row in watched if agent is None)
    return outside + sum(
        row.account == account and row.agent is not None and agent in (None, row.agent) for row in rows
    )


def legs_to_look_up(tx: Tx, account: str) -> list[LegRow]:
    """Those being sent or unknown, and those that an operator has lately settled by hand."""
    legs = tx.load(LegRow, _TO_LOOK_UP, guessed_ns=tx.now_ns - GUESS_WATCHED_NS)
    return [leg for leg in legs if tx.get(RequestRow, leg.request_id).account == account]


def legs_being_sent(tx: Tx) -> list[LegRow]:
    return tx.all(LegRow, is_among(_STATE, State.SENDING))


def legs_settled_by_hand(tx: Tx) -> list[LegRow]:
    return tx.all(LegRow, col(LegTable.was_guessed))


def legs_labelled(tx: Tx, labels: list[str]) -> list[LegRow]:
    return tx.all(LegRow, col(LegTable.label).in_(labels)) if labels else []


def leg_sent_as(tx: Tx, identity: str | None) -> LegRow | None:
    """On any account, since two may be the same one at the venue."""
    return tx.first(LegRow, col(LegTable.identity) == identity) if identity else None


def all_sent(tx: Tx) -> dict[str | None, int]:
    """The request of each leg that was ever sent, by the leg's identity."""
    query = select_of(LegTable.identity, LegTable.request_id).where(col(LegTable.sent_at_ns).is_not(None))
    return {row.identity: row.request_id for row in tx.execute(query)}


def record_on(tx: Tx, order: OrderRow, kind: EventKind, actor: str, what: str, **data: JsonValue) -> None:
    """A journal entry about an order."""
    summary, data = f"Order {order.id} {what}", {"order_id": order.id, **data}
    tx.record(
        kind, actor, summary, request_id=order.request_id, agent=order.agent, account=order.account, data=data
    )


def resting_ids(tx: Tx) -> tuple[list[int], dict[int, str | None]]:
    """Every resting order, oldest first; and of those being canceled, why the last try failed."""
    rows = sorted(map(tuple, tx.values(_RESTING_IDS)))
    return [row[0] for row in rows], {order_id: problem for order_id, reason, problem in rows if reason}
