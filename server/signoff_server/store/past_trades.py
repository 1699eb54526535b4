"""What one owner has traded in one market, since its account's books began."""

from decimal import Decimal
from typing import NamedTuple

from sqlalchemy import BigInteger, String, bindparam, distinct, func, select
from sqlmodel import col

from signoff_server.core.history_warnings import PastTrade
from signoff_server.store.columns import select_of
from signoff_server.store.tables import AccountTable, FillTable, PostingTable
from signoff_server.store.tx import Tx
from signoff_shared.money import ZERO
from signoff_shared.orders import is_long, on_side

_MOST_POSTINGS, _MOST_TRADES = 100, 12

_IS_EXIT = col(PostingTable.lot_count).is_not(None)
_ORDER = func.coalesce(col(FillTable.order_id), -col(FillTable.id))  # a fill may have no order
_ITS_OWN = (
    col(PostingTable.instrument_id) == bindparam("instrument_id", type_=BigInteger),
    col(PostingTable.owner) == bindparam("owner", type_=String),
    col(PostingTable.generation)
    == select(col(AccountTable.generation))
    .where(col(AccountTable.name) == col(PostingTable.account))
    .scalar_subquery(),
)
_LATEST = (
    select_of(
        _ORDER.label("order_key"),
        _IS_EXIT.label("is_exit"),
        PostingTable.fill_id,
        PostingTable.at_ns,
        PostingTable.volume_usd,
        PostingTable.realised_usd,
        PostingTable.fee_usd,
    )
    .join_from(PostingTable, FillTable)
    .where(*_ITS_OWN, col(PostingTable.price).is_not(None))
    .order_by(col(PostingTable.at_ns).desc())
    .limit(_MOST_POSTINGS)
    .subquery()
)
_BY_ORDER = (
    select(
        func.max(_LATEST.c.fill_id).label("last_fill_id"),
        func.max(_LATEST.c.at_ns).label("at_ns"),
        _LATEST.c.is_exit,
        *(func.sum(_LATEST.c[name]).label(name) for name in ("volume_usd", "realised_usd", "fee_usd")),
    )
    .group_by(_LATEST.c.order_key, _LATEST.c.is_exit)
    .subquery()
)
_TRADES = (
    select_of(FillTable.order_id, FillTable.side, FillTable.action, FillTable.price, *list(_BY_ORDER.c)[1:])
    .join_from(_BY_ORDER, FillTable, col(FillTable.id) == _BY_ORDER.c.last_fill_id)
    .order_by(_BY_ORDER.c.at_ns.desc(), _BY_ORDER.c.last_fill_id.desc(), _BY_ORDER.c.is_exit)
    .limit(_MOST_TRADES)
)
_TOTALS = (
    select(
        *(func.count(distinct(_ORDER)).filter(which) for which in (~_IS_EXIT, _IS_EXIT)),
        func.sum(col(PostingTable.realised_usd)),
        func.sum(col(PostingTable.fee_usd)),
    )
    .join_from(PostingTable, FillTable, isouter=True)
    .where(*_ITS_OWN)
)


class Totals(NamedTuple):
    entries: int  # orders
    exits: int
    realised_usd: Decimal  # before fees
    fees_usd: Decimal


def latest_trades(tx: Tx, instrument_id: int, owner: str) -> list[PastTrade]:
    """The last few, oldest first. A fill that turns a position round is an exit and then an entry."""
    rows = tx.values(_TRADES, instrument_id=instrument_id, owner=owner)
    return [
        PastTrade(order_id, at_ns, is_exit, is_long(side, action) != is_exit, on_side(price, side), *amounts)
        for order_id, side, action, price, at_ns, is_exit, *amounts in reversed(rows)
    ]


def totals(tx: Tx, instrument_id: int, owner: str) -> Totals:
    [(entries, exits, realised_usd, fees_usd)] = tx.values(_TOTALS, instrument_id=instrument_id, owner=owner)
    return Totals(entries, exits, realised_usd or ZERO, fees_usd or ZERO)
