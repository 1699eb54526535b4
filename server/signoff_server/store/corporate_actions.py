"""Questions about corporate actions."""

from sqlalchemy import BigInteger, String, bindparam, or_
from sqlmodel import col

from signoff_server.store.records import AccountRow, CorporateActionRow, InstrumentRow
from signoff_server.store.tables import CorporateActionTable, every
from signoff_server.store.tx import Tx

_INSTRUMENT_ID = bindparam("instrument_id", type_=BigInteger)
_IN_ORDER = (
    every(CorporateActionRow)
    .where(col(CorporateActionTable.generation) == bindparam("generation"))
    .order_by(col(CorporateActionTable.at_ns), col(CorporateActionTable.id))
)
_ON_ACCOUNT = _IN_ORDER.where(col(CorporateActionTable.account) == bindparam("account", type_=String))
_IN_MARKET = _IN_ORDER.where(
    or_(
        col(CorporateActionTable.instrument_id) == _INSTRUMENT_ID,
        col(CorporateActionTable.new_instrument_id) == _INSTRUMENT_ID,
    )
)


def actions_of(tx: Tx, account: AccountRow) -> list[CorporateActionRow]:
    """In its present books, oldest first. An account has few."""
    return tx.load(CorporateActionRow, _ON_ACCOUNT, account=account.name, generation=account.generation)


def successors(tx: Tx, instrument_ids: list[int]) -> dict[int, int]:
    """The market whose shares took the place of each of these, if another's did."""
    is_theirs = col(CorporateActionTable.instrument_id).in_(instrument_ids)
    rows = tx.all(CorporateActionRow, is_theirs, order_by=col(CorporateActionTable.at_ns))
    moves = (row for row in rows if row.ratio and row.new_instrument_id != row.instrument_id)
    return {row.instrument_id: row.new_instrument_id for row in moves}


def conversions(tx: Tx, instrument_id: int, generation: int) -> list[CorporateActionRow]:
    """Those that change the lots of a market, or bring lots to it. Oldest first."""
    instrument = tx.get(InstrumentRow, instrument_id)
    if instrument.kind != "spot" and not instrument.is_placeholder:  # this is on every fill's path
        return []
    rows = tx.load(CorporateActionRow, _IN_MARKET, instrument_id=instrument_id, generation=generation)
    return [row for row in rows if row.converts_lots]
