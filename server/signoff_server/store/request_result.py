"""What one request's fills have made: the lots that they opened, and those that they closed."""

from sqlalchemy import or_
from sqlmodel import col

from signoff_server.store.corporate_actions import actions_of
from signoff_server.store.records import AccountRow, FillRow, LotRow, PostingRow
from signoff_server.store.tables import LotTable, PostingTable
from signoff_server.store.tx import Tx


def postings_of(tx: Tx, fills: list[FillRow]) -> list[PostingRow]:
    """Their own, and those of whatever has since closed their lots."""
    ids, markets = [fill.id for fill in fills], {fill.instrument_id for fill in fills}
    for action in actions_of(tx, tx.get(AccountRow, fills[0].account)):
        markets |= {action.new_instrument_id} if action.instrument_id in markets else set()
    return tx.all(
        PostingRow,
        col(PostingTable.instrument_id).in_(markets),
        col(PostingTable.at_ns) >= min(fill.at_ns for fill in fills),
        or_(col(PostingTable.fill_id).in_(ids), col(PostingTable.lot_fill_id).in_(ids)),
    )


def lots_left_of(tx: Tx, fills: list[FillRow]) -> list[LotRow]:
    return tx.all(LotRow, col(LotTable.fill_id).in_([fill.id for fill in fills]))
