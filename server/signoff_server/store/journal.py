"""Reading the journal."""

import re
from collections.abc import Sequence

from sqlalchemy import ColumnElement, exists, func, or_, select
from sqlmodel import col

from signoff_server.store.journal_index import SEARCHED, has_text, spans_with
from signoff_server.store.records import EntryRow
from signoff_server.store.tables import EntryTable, InstrumentTable, LegTable, table_of
from signoff_server.store.tx import Tx
from signoff_shared.journal import Entry
from signoff_shared.policy import Scope
from signoff_shared.text import visible

_SEQ = col(EntryTable.seq)
_HIGHEST_SEQ = 2**63 - 1
_REQUEST = re.compile(r"#([0-9]{1,15})")


def entries(
    tx: Tx,
    *,
    after: int | None = None,
    before: int | None = None,
    request_id: int | None = None,
    search: str = "",
    kinds: Sequence[str] = (),
    oldest_first: bool = True,
    limit: int | None = None,
) -> list[Entry]:
    words = visible(search).split()  # as summaries are stored
    where = [_matching(tx, word) for word in words]
    if request_id is not None:
        where.append(col(EntryTable.request_id) == request_id)
    if kinds:
        where.append(col(EntryTable.kind).in_(kinds))
    table = table_of(EntryRow)
    query = select(table).where(*where).order_by(_SEQ if oldest_first else _SEQ.desc())
    is_narrow = not words or any(map(_REQUEST.fullmatch, words))  # a request's entries have their own index
    spans = [(0, _HIGHEST_SEQ)] if is_narrow else spans_with(tx, words)
    found: list[Entry] = []
    for start, end in spans if oldest_first else reversed(spans):
        start, end = max(start, after or 0), end if before is None else min(end, before - 1)
        if start < end and len(found) != limit:
            within = query.where(start < _SEQ, end >= _SEQ).limit(limit and limit - len(found))
            found += map(Entry.model_validate, tx.execute(within).mappings())
    return found


def counts_by_kind(tx: Tx, after: int) -> dict[str, int]:
    query = select(col(EntryTable.kind), func.count()).where(after < _SEQ).group_by(col(EntryTable.kind))
    return {row[0]: row[1] for row in tx.execute(query)}


def _matching(tx: Tx, word: str) -> ColumnElement[bool]:
    if request := _REQUEST.fullmatch(word):
        return col(EntryTable.request_id) == int(request[1])
    ways = [has_text(tx, column, word) for column in SEARCHED]
    # A decision's summary names no market, but its request does.
    markets = select(col(InstrumentTable.id)).where(
        col(InstrumentTable.symbol).icontains(word, autoescape=True)
    )
    if tx.scalar(markets.limit(1)):
        is_its_leg = col(LegTable.request_id) == col(EntryTable.request_id)
        ways.append(exists().where(is_its_leg, col(LegTable.instrument_id).in_(markets)))
    return or_(*ways)


def halt_since(tx: Tx, seq: int, scope: Scope, *, not_by: str) -> EntryRow | None:
    is_on_scope = (col(EntryTable.agent) == scope.agent, col(EntryTable.account) == scope.account)
    return tx.first(
        EntryRow, col(EntryTable.kind) == "halt", *is_on_scope, seq < _SEQ, col(EntryTable.actor) != not_by
    )
