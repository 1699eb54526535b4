"""How each owner's net P&L has gone, open positions included. It is kept beside the running totals."""

from collections import defaultdict
from decimal import Decimal
from typing import Any

from sqlalchemy import BigInteger, ColumnElement, Select, String, bindparam, exists, or_, select
from sqlmodel import col

from signoff_server.core.scoring import Swing
from signoff_server.store.columns import select_of
from signoff_server.store.records import AccountRow, FillRow, ScoreRow
from signoff_server.store.scores import POSTING_NET_USD, QUARTER_NS, period, rows_since
from signoff_server.store.tables import InstrumentTable, LotTable, PostingTable, ScoreTable
from signoff_server.store.tx import Tx
from signoff_shared.clock import DAY_NS, day_start_ns
from signoff_shared.orders import OUTSIDE

Valued = tuple[int, Swing]  # a stretch of time, with the moment of its last valuation

_VALUED = ("owner", "valued_at_ns", *Swing._fields)
_START_NS, _SPAN_NS = col(ScoreTable.start_ns), col(ScoreTable.span_ns)
_IS_VALUED = col(ScoreTable.valued_at_ns).is_not(None)
_SINCE_NS = bindparam("since_ns", type_=BigInteger)
_ROWS = rows_since("start_ns", *_VALUED)
_SINCE = (
    select(*(_ROWS.c[name] for name in _VALUED))
    .where(_ROWS.c.valued_at_ns.is_not(None))
    .order_by(_ROWS.c.start_ns)
)
_LAST_BEFORE = (
    select(col(ScoreTable.last_usd))
    .where(col(ScoreTable.account) == bindparam("account", type_=String), _SPAN_NS == QUARTER_NS)
    .where(_START_NS < _SINCE_NS, col(ScoreTable.owner) == bindparam("owner", type_=String), _IS_VALUED)
    .order_by(_START_NS.desc())
    .limit(1)
)


def since(tx: Tx, account: str, since_ns: int, *, by_quarter: bool = False) -> dict[str | None, list[Valued]]:
    """By owner, oldest first: quarters of an hour until the first midnight UTC, and then days."""
    values = period(account, since_ns) | ({"midnight_ns": 2**62} if by_quarter else {})
    found: dict[str | None, list[Valued]] = defaultdict(list)
    for owner, at_ns, *swing in tx.values(_SINCE, **values):
        found[owner or None].append((at_ns, Swing(*swing)))
    return found


def last_before(tx: Tx, account: str, owner: str | None, at_ns: int) -> Decimal | None:
    found = tx.values(_LAST_BEFORE, account=account, owner=owner or OUTSIDE, since_ns=at_ns)
    return next((net_usd for (net_usd,) in found), None)


def held_anything(tx: Tx, account: AccountRow, owner: str | None, at_ns: int) -> bool:
    """Whether a lot that the owner opened before that time was still open then."""
    still_open = exists().where(
        col(LotTable.opened_at_ns) < at_ns,
        col(LotTable.owner) == owner,
        col(LotTable.instrument_id) == col(InstrumentTable.id),
        col(InstrumentTable.account) == account.name,
    )
    closed_since = exists().where(
        col(PostingTable.at_ns) >= at_ns,
        col(PostingTable.lot_opened_at_ns) < at_ns,
        col(PostingTable.owner) == owner,
        *_is_in_books(account),
    )
    return bool(tx.scalar(select(or_(still_open, closed_since))))


def is_new_extreme(tx: Tx, account: str, owner: str | None, net_usd: Decimal) -> bool:
    """Whether it would change the day's high, low or drawdown."""
    row = tx.find(ScoreRow, (account, DAY_NS, day_start_ns(tx.now_ns), owner or OUTSIDE))
    before = _swing(row) if row else None
    return before is None or before.then([Swing.at(net_usd)]) != before._replace(last_usd=net_usd)


def record(tx: Tx, account: str, owner: str | None, at_ns: int, net_usd: Decimal) -> None:
    """One that has not changed since earlier in the day is left out."""
    day = tx.find(ScoreRow, (account, DAY_NS, day_start_ns(at_ns), owner or OUTSIDE))
    if day is None or day.last_usd != net_usd:
        for row in _rows_at(tx, account, owner, at_ns):
            _extend(row, at_ns, Swing.at(net_usd))


def forget_since(tx: Tx, fill: FillRow) -> None:
    """Call this before a fill is taken from its owners. What they were valued at since then was wrong."""
    touched = select(col(PostingTable.owner)).where(
        col(PostingTable.instrument_id) == fill.instrument_id, col(PostingTable.at_ns) >= fill.at_ns
    )
    _forget(tx, fill.account, touched, fill.at_ns)


def forget_market_since(tx: Tx, account: str, instrument_id: int, since_ns: int) -> None:
    """Those who traded that market were valued wrongly from then on."""
    touched = select(col(PostingTable.owner)).where(col(PostingTable.instrument_id) == instrument_id)
    _forget(tx, account, touched, since_ns)


def _forget(tx: Tx, account: str, touched: Select[Any], since_ns: int) -> None:
    rows = tx.all(
        ScoreRow,
        col(ScoreTable.account) == account,
        _SPAN_NS.in_((QUARTER_NS, DAY_NS)),
        day_start_ns(since_ns) <= _START_NS,
        col(ScoreTable.owner).in_([owner or OUTSIDE for owner in tx.scalars(touched.distinct())]),
        order_by=_START_NS,
    )
    for row in rows:
        if row.span_ns == DAY_NS or (row.valued_at_ns or 0) >= since_ns:
            row.valued_at_ns = row.high_usd = row.low_usd = row.drawdown_usd = row.last_usd = None
    for row in rows:
        if row.span_ns == QUARTER_NS and row.valued_at_ns and (swing := _swing(row)):
            _extend(_rows_at(tx, row.account, row.owner, row.start_ns)[-1], row.valued_at_ns, swing)


def begin_from_postings(tx: Tx, account: AccountRow) -> None:
    """An older release valued no owner, so in its history open positions count at their cost."""
    if tx.first(ScoreRow, col(ScoreTable.account) == account.name, _IS_VALUED):
        return
    query = select_of(PostingTable.at_ns, PostingTable.owner, POSTING_NET_USD)
    moves: dict[tuple[int, str | None], Decimal] = defaultdict(Decimal)
    for at_ns, owner, move_usd in tx.execute(query.where(*_is_in_books(account)).order_by("at_ns")).all():
        if move_usd:
            moves[at_ns, owner] += move_usd
    so_far: dict[str | None, Decimal] = defaultdict(Decimal)
    for (at_ns, owner), move_usd in moves.items():
        so_far[owner] += move_usd
        record(tx, account.name, owner, at_ns, so_far[owner])


def _rows_at(tx: Tx, account: str, owner: str | None, at_ns: int) -> list[ScoreRow]:
    """The quarter's and the day's, which are made if they are new."""
    return [
        tx.find_or_add(ScoreRow(account=account, span_ns=span_ns, start_ns=start_ns, owner=owner or OUTSIDE))
        for span_ns, start_ns in ((QUARTER_NS, at_ns - at_ns % QUARTER_NS), (DAY_NS, day_start_ns(at_ns)))
    ]


def _is_in_books(account: AccountRow) -> tuple[ColumnElement[bool], ...]:
    return col(PostingTable.account) == account.name, col(PostingTable.generation) == account.generation


def _swing(row: ScoreRow) -> Swing | None:
    return None if row.valued_at_ns is None else Swing(*(getattr(row, name) for name in Swing._fields))


def _extend(row: ScoreRow, at_ns: int, later: Swing) -> None:
    before = _swing(row)
    row.high_usd, row.low_usd, row.drawdown_usd, row.last_usd = before.then([later]) if before else later
    row.valued_at_ns = at_ns
