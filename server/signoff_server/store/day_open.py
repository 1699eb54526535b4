"""What agents' lots had gained when the day opened, which is no part of the day's P&L."""

from decimal import Decimal
from functools import cache
from math import prod
from typing import Any

from sqlalchemy import null, select
from sqlmodel import col

from signoff_server.core.lots import Lot
from signoff_server.core.marks import UNBOUNDED, Bounds
from signoff_server.store.corporate_actions import conversions
from signoff_server.store.lots import CLOSED_LOTS, LOTS, instruments_of
from signoff_server.store.records import (
    AccountRow,
    MarkRow,
)
from signoff_server.store.tables import (
    InstrumentTable,
    LotTable,
    MarkTable,
    PostingTable,
)
from signoff_server.store.tx import Tx
from signoff_shared.money import MICRO, ONE, ZERO


def open_day(tx: Tx, account: AccountRow, day: str) -> None:
    """Measure the day's P&L from the marks that are stored, and from the time that they were."""
    for row in tx.all(MarkRow, col(MarkTable.instrument_id).in_(instruments_of(account))):
        is_priced = Bounds(row.low, row.high) != UNBOUNDED
        row.opening_low, row.opening_high = (row.low, row.high) if is_priced else (None, None)
    account.pnl_day, account.day_opened_at_ns = day, account.valued_at_ns
    account.opening_unrealised_usd = unrealised_at_open_usd(tx, account, instruments_of(account))


def opening_unrealised_of(tx: Tx, account: AccountRow, owner: str) -> Decimal:
    """One owner's part of `AccountRow.opening_unrealised_usd`."""
    # Joined to "", or the search would go through every market that the account has seen.
    is_its = col(InstrumentTable.account).concat("") == account.name
    marked = select(col(MarkTable.instrument_id)).join(InstrumentTable).where(is_its).correlate(None)
    return unrealised_at_open_usd(tx, account, marked, owner)


def unrealised_at_open_usd(
    tx: Tx, account: AccountRow, instrument_ids: Any, owner: str | None = None
) -> Decimal:
    """Of the lots that agents held when the day opened. With only a range, just what was certain counts."""
    total_usd, opened_at_ns = ZERO, account.day_opened_at_ns
    marked = select(col(MarkTable.instrument_id)).where(
        col(MarkTable.instrument_id).in_(instrument_ids), col(MarkTable.opening_low).is_not(None)
    )
    still_held = LOTS.where(col(LotTable.opened_at_ns) <= opened_at_ns)
    closed_since = CLOSED_LOTS.where(
        col(PostingTable.lot_opened_at_ns) <= opened_at_ns,
        col(PostingTable.generation) == account.generation,
        col(PostingTable.at_ns) > opened_at_ns,
    )
    actions_in = cache(lambda instrument_id: conversions(tx, instrument_id, account.generation))
    for lots, table in ((still_held, LotTable), (closed_since, PostingTable)):
        here, its_owner = col(table.instrument_id), col(table.owner)
        query = (
            lots.add_columns(*map(col, (MarkTable.opening_low, MarkTable.opening_high)))
            .add_columns(col(InstrumentTable.contract_size), here)
            .add_columns(col(PostingTable.at_ns) if table is PostingTable else null())
            .join_from(table, MarkTable, col(MarkTable.instrument_id) == here)
            .join(InstrumentTable, col(InstrumentTable.id) == here)
            .where(here.in_(marked.correlate(None)), its_owner == owner if owner else its_owner.is_not(None))
        )
        for *fields, low, high, size, instrument_id, closed_at_ns in tx.execute(query).all():
            if closed_at_ns:  # the stored mark is of today's shares, and it may have closed before a split
                later = (each for each in actions_in(instrument_id) if each.at_ns > closed_at_ns)
                ratio = prod(
                    each.ratio or ONE for each in later if each.instrument_id == each.new_instrument_id
                )
                low, high = low * ratio, high * ratio
            if (lot := Lot(*fields)).price is not None:
                price = Bounds(low, high).on_side(lot.side).clip(lot.price)
                total_usd += (lot.count * size * (price - lot.price)).quantize(MICRO)
    return total_usd
