"""Questions about stops."""

from sqlalchemy import bindparam
from sqlmodel import col

from signoff_server.store.records import StopRow
from signoff_server.store.tables import StopTable, every
from signoff_server.store.tx import Tx

_STANDING = every(StopRow).where(col(StopTable.is_standing)).order_by(col(StopTable.id))
_ON_ACCOUNT = _STANDING.where(col(StopTable.account) == bindparam("account"))
_IN_MARKET = _STANDING.where(col(StopTable.instrument_id) == bindparam("instrument_id"))


def standing_stops(tx: Tx, account: str | None = None) -> list[StopRow]:
    """Oldest first, with those that failed and are still shown."""
    return tx.load(StopRow, _STANDING) if account is None else tx.load(StopRow, _ON_ACCOUNT, account=account)


def stop_fired_as(tx: Tx, request_id: int) -> StopRow | None:
    return tx.first(StopRow, col(StopTable.request_id) == request_id)


def stops_in(tx: Tx, instrument_id: int) -> list[StopRow]:
    return tx.load(StopRow, _IN_MARKET, instrument_id=instrument_id)
