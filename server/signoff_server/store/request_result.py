"""What one request's fills have made: the lots that they opened, and those that they closed."""

from sqlalchemy import or_
from sqlmodel import col

from signoff_server.store.records import FillRow, LotRow, PostingRow
from signoff_server.store.tables import LotTable, PostingTable
from signoff_server.store.tx import Tx


def postings_of(tx: Tx, fills: list[FillRow]) -> list[PostingRow]:
    """Their own, and those of whatever has since closed their lots."""
    ids = [fill.id for fill in fills]
    return tx.all(
        PostingRow,
        col(PostingTable.instrument_id).in_({fill.instrument_id for fill in fills}),
        col(PostingTable.at_ns) >= min(fill.at_ns for fill in fills),
        or_(col(PostingTable.fill_id).in_(ids), col(PostingTable.lot_fill_id).in_(ids)),
    )


def lots_left_of(tx: Tx, fills: list[FillRow]) -> list[LotRow]:
    return tx.all(LotRow, col(LotTable.fill_id).in_([fill.id for fill in fills]))
