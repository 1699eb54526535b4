"""Reading the journal."""

import re
from collections.abc import Sequence

from sqlalchemy import ColumnElement, exists, func, or_, select
from sqlmodel import col

from signoff_server.store.journal_index import SEARCHED, has_text, spans_with
from signoff_server.store.tables import EntryRow, InstrumentRow, LegRow
from signoff_server.store.tx import Tx
from signoff_shared.journal import Entry
from signoff_shared.text import visible

_SEQ = col(EntryRow.seq)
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
        where.append(col(EntryRow.request_id) == request_id)
    if kinds:
        where.append(col(EntryRow.kind).in_(kinds))
    table = EntryRow.metadata.tables["journal"]
    query = select(table).where(*where).order_by(_SEQ if oldest_first else _SEQ.desc())
    is_narrow = not words or any(map(_REQUEST.fullmatch, words))  # a request's entries have their own index
    spans = [(0, _HIGHEST_SEQ)] if is_narrow else spans_with(tx, words)
    found: list[Entry] = []
    for start, end in spans if oldest_first else reversed(spans):
        start, end = max(start, after or 0), end if before is None else min(end, before - 1)
        if start < end and len(found) != limit:
            within = query.where(start < _SEQ, end >= _SEQ).limit(limit and limit - len(found))
            found += map(Entry.model_validate, tx.session.execute(within).mappings())
    return found


def counts_by_kind(tx: Tx, after: int) -> dict[str, int]:
    query = select(col(EntryRow.kind), func.count()).where(after < _SEQ).group_by(col(EntryRow.kind))
    return dict(tx.session.execute(query).all())


def _matching(tx: Tx, word: str) -> ColumnElement[bool]:
    if request := _REQUEST.fullmatch(word):
        return col(EntryRow.request_id) == int(request[1])
    ways = [has_text(tx, column, word) for column in SEARCHED]
    # A decision's summary names no market, but its request does.
    markets = select(col(InstrumentRow.id)).where(col(InstrumentRow.symbol).icontains(word, autoescape=True))
    if tx.session.scalar(markets.limit(1)):
        is_its_leg = col(LegRow.request_id) == col(EntryRow.request_id)
        ways.append(exists().where(is_its_leg, col(LegRow.instrument_id).in_(markets)))
    return or_(*ways)
