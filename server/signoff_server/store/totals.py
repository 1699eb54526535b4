"""The ids of what is open, so that a summary can count all of it and read only a few rows."""

from sqlalchemy import bindparam, select
from sqlmodel import col

from signoff_server.store.tables import OrderRow, RequestRow
from signoff_server.store.tx import Tx
from signoff_shared.orders import State

_WAITING = select(col(RequestRow.expires_at_ns), col(RequestRow.id)).where(
    col(RequestRow.state) == State.PENDING, col(RequestRow.expires_at_ns) > bindparam("now_ns")
)
_RESTING = select(col(OrderRow.id), col(OrderRow.cancel_reason), col(OrderRow.cancel_problem)).where(
    col(OrderRow.is_watched), col(OrderRow.status) == "open"
)


def waiting_ids(tx: Tx) -> list[int]:
    """Soonest to expire first."""
    return [request_id for _, request_id in sorted(map(tuple, tx.values(_WAITING, now_ns=tx.now_ns)))]


def resting_ids(tx: Tx) -> tuple[list[int], dict[int, str | None]]:
    """Every resting order, oldest first; and of those being canceled, why the last try failed."""
    rows = sorted(map(tuple, tx.values(_RESTING)))
    return [row[0] for row in rows], {order_id: problem for order_id, reason, problem in rows if reason}
