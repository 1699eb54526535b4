"""The stored lots, open and closed, and the holdings that they add up to."""

from collections import defaultdict
from dataclasses import asdict
from decimal import Decimal
from typing import Any

from sqlalchemy import ColumnElement, delete, insert, select
from sqlmodel import col

from signoff_server.core.lots import Lot
from signoff_server.store.records import (
    AccountRow,
    FillRow,
    HoldingRow,
    InstrumentRow,
)
from signoff_server.store.tables import (
    InstrumentTable,
    LotTable,
    PostingTable,
)
from signoff_server.store.tx import Tx
from signoff_shared.money import ZERO
from signoff_shared.orders import OUTSIDE, Side

LOT_FIELDS = ("opened_at_ns", "fill_id", "owner", "side", "count", "price")
LOTS = select(*(getattr(LotTable, name) for name in LOT_FIELDS))
CLOSED_LOTS = select(*(getattr(PostingTable, n if n == "owner" else f"lot_{n}") for n in LOT_FIELDS)).where(
    col(PostingTable.lot_fill_id).is_not(None)
)


def open_lots(tx: Tx, instrument_id: int) -> list[Lot]:
    return read_lots(tx, LOTS, col(LotTable.instrument_id) == instrument_id)


def had_costs(tx: Tx, fills: list[FillRow]) -> bool:
    """Whether the cost of every lot that they closed is known."""
    is_theirs = col(PostingTable.fill_id).in_([fill.id for fill in fills])
    is_here = col(PostingTable.instrument_id).in_({fill.instrument_id for fill in fills})
    return all(lot.price is not None for lot in read_lots(tx, CLOSED_LOTS, is_here, is_theirs))


def read_lots(tx: Tx, query: Any, *where: ColumnElement[bool]) -> list[Lot]:
    return [Lot(*row) for row in tx.execute(query.where(*where))]


def save_lots(tx: Tx, instrument_id: int, before: set[Lot], after: set[Lot]) -> None:
    for lot in sorted(before - after):
        tx.execute(delete(LotTable).where(col(LotTable.fill_id) == lot.fill_id))
    if new := [asdict(lot) | {"instrument_id": instrument_id} for lot in sorted(after - before)]:
        tx.execute(insert(LotTable), new)


def save_holdings(
    tx: Tx, instrument: InstrumentRow, rows: list[HoldingRow], lots: list[Lot], *, are_all: bool
) -> None:
    """Unless the lots `are_all` of the instrument's, they are added to what is held."""
    parts: dict[tuple[Side, str], list[tuple[Decimal, Decimal | None]]] = defaultdict(list)
    for row in rows:
        parts[row.side, row.agent] += [] if are_all else [(row.count, row.cost)]
    for lot in lots:
        cost = None if lot.price is None else lot.count * lot.price
        parts[lot.side, lot.owner or OUTSIDE].append((lot.count, cost))
    stored = {(row.side, row.agent): row for row in rows}
    for (side, agent), held in parts.items():
        count, costs = sum((count for count, _ in held), ZERO), [c for _, c in held if c is not None]
        cost = sum(costs, ZERO) if len(costs) == len(held) else None
        if (holding := stored.get((side, agent))) is None:
            key: dict[str, Any] = {"instrument_id": instrument.id, "side": side, "agent": agent}
            tx.add(HoldingRow(**key, account=instrument.account, count=count, cost=cost))
        elif count:
            holding.count, holding.cost = count, cost
        else:
            tx.delete(holding)


def instruments_of(account: AccountRow) -> Any:
    return select(col(InstrumentTable.id)).where(col(InstrumentTable.account) == account.name)
