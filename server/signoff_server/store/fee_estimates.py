"""The fees that are still estimates."""

from dataclasses import asdict

from sqlalchemy import String, bindparam
from sqlmodel import col

from signoff_server.core.records import FeeEstimate
from signoff_server.store.records import AccountRow, FeeEstimateRow, FillRow
from signoff_server.store.tables import FeeEstimateTable, FillTable, every
from signoff_server.store.tx import Tx

_IS_ITS = col(FeeEstimateTable.account) == bindparam("account", type_=String)
_ESTIMATES = every(FeeEstimateRow).where(_IS_ITS).order_by(col(FeeEstimateTable.fill_id))
_FILLS = every(FillRow).where(
    col(FillTable.id).in_(_ESTIMATES.with_only_columns(col(FeeEstimateTable.fill_id)).order_by(None))
)


def add(tx: Tx, fill: FillRow, estimate: FeeEstimate, *, is_in_coin: bool) -> None:
    tx.add(FeeEstimateRow(fill_id=fill.id, is_in_coin=is_in_coin, account=fill.account, **asdict(estimate)))


def of_account(tx: Tx, account: str) -> list[tuple[FeeEstimateRow, FillRow]]:
    """Those of its present books, oldest first."""
    if not (rows := tx.load(FeeEstimateRow, _ESTIMATES, account=account)):
        return []
    generation = tx.get(AccountRow, account).generation
    fills = {fill.id: fill for fill in tx.load(FillRow, _FILLS, account=account)}
    return [(row, fills[row.fill_id]) for row in rows if fills[row.fill_id].generation == generation]
