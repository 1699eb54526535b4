"""What an account was last worth: the mark of each position, and a week of its equity."""

from decimal import Decimal
from typing import Any

from sqlalchemy import bindparam, delete, select
from sqlmodel import col

from signoff_server.core.marks import UNBOUNDED, Bounds, Mark, Pricing
from signoff_server.store.columns import select_of
from signoff_server.store.records import (
    AccountRow,
    CorporateActionRow,
    EquityRow,
    InstrumentRow,
    MarkRow,
)
from signoff_server.store.tables import (
    EquityTable,
    InstrumentTable,
    MarkTable,
    every,
)
from signoff_server.store.tx import Tx
from signoff_shared.clock import DAY_NS
from signoff_shared.orders import MarketKind

EQUITY_KEPT_NS = 7 * DAY_NS

_MARKS = every(MarkRow).join(InstrumentTable).where(col(InstrumentTable.account) == bindparam("account"))


def stored_marks(tx: Tx, account: str) -> dict[str, tuple[Mark, MarketKind]]:
    """By the venue's id of the market, each with its kind."""
    return {
        instrument.ref: (
            Mark(row.low, row.source, row.marked_at_ns, row.last_price),
            instrument.kind,
        )
        for row in tx.load(MarkRow, _MARKS, account=account)
        for instrument in [tx.get(InstrumentRow, row.instrument_id)]
        if row.source and row.marked_at_ns is not None
    }


def store_marks(tx: Tx, account: AccountRow, prices: dict[int, Pricing], valued_at_ns: int) -> None:
    """In place of those that were stored. A market that was held when the day opened keeps that price.

    One whose quote cannot be read keeps its last mark, or the next day would count all of its gain again.
    """
    its = select(col(InstrumentTable.id)).where(col(InstrumentTable.account) == account.name)
    rows = {row.instrument_id: row for row in tx.all(MarkRow, col(MarkTable.instrument_id).in_(its))}
    for instrument_id, pricing in prices.items():
        mark = pricing.last_mark
        bounds = Bounds.exactly(mark.price) if mark else pricing.bounds
        row = rows.pop(instrument_id, None) or tx.add(MarkRow(instrument_id=instrument_id, **vars(bounds)))
        row.low, row.high = bounds.low, bounds.high
        row.source, row.marked_at_ns, row.last_price = (
            (mark.source, mark.at_ns, mark.last_price) if mark else (None, None, None)
        )
    for row in rows.values():
        if row.opening_low is None:
            tx.delete(row)
        else:
            row.low, row.high, row.source = UNBOUNDED.low, UNBOUNDED.high, None
    account.valued_at_ns = valued_at_ns


def convert_marks(tx: Tx, action: CorporateActionRow, ratio: Decimal, *, is_mark_old: bool) -> None:
    """Into prices of the new shares. A market that was held already keeps its own."""
    if (old := tx.find(MarkRow, action.instrument_id)) is None:
        return
    if action.new_instrument_id == action.instrument_id:
        new = old
    else:
        fields: dict[str, Any] = vars(old) | {"instrument_id": action.new_instrument_id}
        new = tx.find_or_add(MarkRow(**fields))
        is_mark_old = (new.low, new.marked_at_ns) == (old.low, old.marked_at_ns)
    if is_mark_old:
        new.low, new.high = old.low / ratio, old.high / ratio
    is_opening_old = new.opening_low in (None, old.opening_low)
    if is_opening_old and old.opening_low is not None and old.opening_high is not None:
        new.opening_low, new.opening_high = old.opening_low / ratio, old.opening_high / ratio


def store_equity(tx: Tx, account: str, equity_usd: Decimal) -> None:
    tx.find_or_add(EquityRow(account=account, at_ns=tx.now_ns, equity_usd=equity_usd)).equity_usd = equity_usd
    is_old = col(EquityTable.at_ns) < tx.now_ns - EQUITY_KEPT_NS
    tx.execute(delete(EquityTable).where(col(EquityTable.account) == account, is_old))


def equity_readings(tx: Tx, account: str) -> list[tuple[int, Decimal]]:
    """Times and amounts, oldest first."""
    query = select_of(EquityTable.at_ns, EquityTable.equity_usd).where(col(EquityTable.account) == account)
    return [(at_ns, usd) for at_ns, usd in tx.execute(query.order_by(col(EquityTable.at_ns)))]
