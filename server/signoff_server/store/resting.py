"""What is, or may be, at a venue. Plain records, since a halt reads thousands of them each second."""

from collections.abc import Iterable
from decimal import Decimal
from typing import Any, NamedTuple

from sqlalchemy import bindparam, or_, select
from sqlmodel import col

from signoff_server.core.lifecycle import IN_DOUBT
from signoff_server.store.columns import is_among, select_of, slices
from signoff_server.store.limit_usage import IS_SAID_TO_REST
from signoff_server.store.records import OrderRow
from signoff_server.store.tables import IS_RESTING, InstrumentTable, LegTable, OrderTable, RequestTable
from signoff_server.store.tx import Tx
from signoff_shared.orders import Action, Side, TimeInForce


class Resting(NamedTuple):
    identity: str | None
    market_ref: str
    id: int
    ref: str
    agent: str | None
    side: Side
    action: Action
    limit_price: Decimal
    tif: TimeInForce
    count: Decimal  # type: ignore[assignment]
    filled_count: Decimal
    is_exit: bool
    is_close: bool
    good_till_s: int | None
    cancel_reason: str | None
    cancel_problem: str | None
    created_at_ns: int


class Owner(NamedTuple):
    """What decides whether a halt, a dead-man or a cancel reaches an order."""

    agent: str | None  # None: it was placed outside Signoff
    is_exit: bool = False
    is_to_cancel: bool = False
    is_close: bool = False  # an operator's, which only a cancel reaches


_RESTING = (
    select(
        col(LegTable.identity),
        col(InstrumentTable.ref).label("market_ref"),
        *(getattr(OrderTable, name) for name in Resting._fields[2:]),
    )
    .join_from(OrderTable, InstrumentTable)
    .outerjoin(LegTable, col(LegTable.id) == col(OrderTable.leg_id))
    .where(IS_RESTING)
    .where(col(OrderTable.account) == bindparam("account"))
)
_SENT = (
    select_of(
        LegTable.identity,
        RequestTable.agent,
        LegTable.is_exit,
        LegTable.cancel_reason,
        col(RequestTable.purpose) != "order",
    )
    .join_from(LegTable, RequestTable)
    .where(col(RequestTable.account) == bindparam("account"))
)
_IN_DOUBT = _SENT.where(or_(is_among(col(LegTable.state), *IN_DOUBT), IS_SAID_TO_REST))
_PLACED = select_of(
    OrderTable.ref, OrderTable.agent, OrderTable.is_exit, OrderTable.cancel_reason, OrderTable.is_close
).where(col(OrderTable.account) == bindparam("account"))


def resting_at(tx: Tx, account: str) -> list[Resting]:
    """Oldest first."""
    return sorted(map(Resting._make, tx.values(_RESTING, account=account)), key=lambda order: order.id)


def sends_in_doubt(tx: Tx, account: str) -> dict[str, Owner]:
    """By identity: those whose order may be at the venue, and has no row."""
    return _owners(tx.values(_IN_DOUBT, account=account, now_ns=tx.now_ns))


def owners_by_identity(tx: Tx, account: str, identities: list[str]) -> dict[str, Owner]:
    """It does not read the table of orders, and so outlasts damage to that."""
    queries = (_SENT.where(col(LegTable.identity).in_(some)) for some in slices(identities))
    return _owners(row for query in queries for row in tx.execute(query, {"account": account}))


def owners_by_ref(tx: Tx, account: str, refs: list[str]) -> dict[str, Owner]:
    """It reads only the table of orders."""
    queries = (_PLACED.where(col(OrderTable.ref).in_(some)) for some in slices(refs))
    return _owners(row for query in queries for row in tx.execute(query, {"account": account}))


def orders_by_id(tx: Tx, order_ids: list[int]) -> dict[int, OrderRow]:
    return {
        row.id: row for some in slices(order_ids) for row in tx.all(OrderRow, col(OrderTable.id).in_(some))
    }


def _owners(rows: Iterable[Any]) -> dict[str, Owner]:
    return {
        key: Owner(agent, is_exit, reason is not None, is_close)
        for key, agent, is_exit, reason, is_close in rows
    }
