"""What a store knew when a server started on it, to compare with what the venues know."""

from decimal import Decimal

from sqlalchemy import func, or_, select
from sqlmodel import col

from signoff_server.store import journal
from signoff_server.store.cases import Case, load_cases
from signoff_server.store.tables import AccountRow, AgentRow, DayRow, LegRow, OrderRow, RequestRow
from signoff_server.store.tx import Tx


def last_request_id(tx: Tx, by_seq: int) -> int:
    last = journal.entries(tx, before=by_seq + 1, kinds=["request.submitted"], oldest_first=False, limit=1)
    return (last[0].request_id or 0) if last else 0


def last_heard(tx: Tx, account: str) -> tuple[int, int]:
    """The id of the account's newest order, and the time of that order or of a later fill."""
    order_id = tx.session.scalar(select(func.max(col(OrderRow.id))).where(col(OrderRow.account) == account))
    ordered_at_ns = tx.get(OrderRow, order_id).created_at_ns if order_id else 0
    return order_id or 0, max(ordered_at_ns, tx.get(AccountRow, account).fills_seen_to_ns)


def cases_open_since(tx: Tx, account: str, since_ns: int) -> list[Case]:
    ended_at_ns = col(RequestRow.ended_at_ns)
    was_open = or_(ended_at_ns.is_(None), ended_at_ns >= since_ns)
    return load_cases(tx, was_open, col(RequestRow.account) == account, order_by=col(RequestRow.id))


def has_sent(tx: Tx, identity: str | None) -> bool:
    """On any account, since two may be the same one at the venue."""
    return identity is not None and tx.first(LegRow, col(LegRow.identity) == identity) is not None


def agent_names(tx: Tx) -> list[str]:
    return list(tx.session.scalars(select(col(AgentRow.name))))


def charge_day(tx: Tx, day: str, agent: str, account: str, mode: str, used_usd: Decimal) -> None:
    key = {"day": day, "agent": agent, "account": account, "mode": mode}
    row = tx.find(DayRow, tuple(key.values())) or tx.add(DayRow.model_validate(key))
    row.used_usd += used_usd
    row.orders += 1
