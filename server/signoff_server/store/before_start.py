"""What a store knew when a server started on it, to compare with what the venues know."""

from decimal import Decimal

from sqlalchemy import func, select
from sqlmodel import col

from signoff_server.store import journal
from signoff_server.store.records import AccountRow, DayRow, OrderRow
from signoff_server.store.tables import AgentTable, OperatorTable, OrderTable
from signoff_server.store.tx import Tx
from signoff_shared.orders import Mode


def last_request_id(tx: Tx, by_seq: int) -> int:
    last = journal.entries(tx, before=by_seq + 1, kinds=["request.submitted"], oldest_first=False, limit=1)
    return (last[0].request_id or 0) if last else 0


def last_heard(tx: Tx, account: str) -> tuple[int, int]:
    """The id of the account's newest order, and the time of that order or of a later fill."""
    order_id = tx.scalar(select(func.max(col(OrderTable.id))).where(col(OrderTable.account) == account))
    ordered_at_ns = tx.get(OrderRow, order_id).created_at_ns if order_id else 0
    return order_id or 0, max(ordered_at_ns, tx.get(AccountRow, account).fills_seen_to_ns)


def agent_names(tx: Tx) -> list[str]:
    """Of all who can place an order, operators too."""
    operators = [f"operator:{name}" for name in tx.scalars(select(col(OperatorTable.name)))]
    return [*tx.scalars(select(col(AgentTable.name))), *operators]


def charge_day(tx: Tx, day: str, agent: str, account: str, mode: Mode, used_usd: Decimal) -> None:
    row = tx.find_or_add(DayRow(day=day, agent=agent, account=account, mode=mode))
    row.used_usd += used_usd
    row.orders += 1
