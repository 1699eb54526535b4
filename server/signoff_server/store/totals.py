"""The ids of what is open, so that a summary can count all of it and read only a few rows."""

from sqlalchemy import bindparam
from sqlmodel import col

from signoff_server.store.columns import select_of
from signoff_server.store.tables import IS_RESTING, OrderTable, RequestTable
from signoff_server.store.tx import Tx
from signoff_shared.orders import State

_WAITING = select_of(RequestTable.expires_at_ns, RequestTable.id).where(
    col(RequestTable.state) == State.PENDING, col(RequestTable.expires_at_ns) > bindparam("now_ns")
)
_RESTING = select_of(OrderTable.id, OrderTable.cancel_reason, OrderTable.cancel_problem).where(IS_RESTING)


def waiting_ids(tx: Tx) -> list[int]:
    """Soonest to expire first."""
    return [request_id for _, request_id in sorted(map(tuple, tx.values(_WAITING, now_ns=tx.now_ns)))]


def resting_ids(tx: Tx) -> tuple[list[int], dict[int, str | None]]:
    """Every resting order, oldest first; and of those being canceled, why the last try failed."""
    rows = sorted(map(tuple, tx.values(_RESTING)))
    return [row[0] for row in rows], {order_id: problem for order_id, reason, problem in rows if reason}
