"""An index for searching the journal: the distinct words of each block of a thousand entries.

A word that is searched for has no spaces, so it is in an entry only if it is within one of the entry's words.
A search reads the index, and then only the blocks that may match and the entries that are not yet indexed.
"""

from typing import Any

from sqlalchemy import ColumnElement, func, insert, select
from sqlmodel import col

from signoff_server.store.records import JournalBlockRow
from signoff_server.store.tables import EntryTable, InstrumentTable, JournalBlockTable, LegTable
from signoff_server.store.tx import Tx

BLOCK_ENTRIES = 1000
SEARCHED = (col(EntryTable.summary), col(EntryTable.kind), col(EntryTable.actor), col(EntryTable.agent))

_AFTER, _LAST = col(JournalBlockTable.after_seq), col(JournalBlockTable.last_seq)


def next_block(tx: Tx) -> JournalBlockRow | None:
    """The first block that is full and not yet indexed."""
    after = _indexed_to(tx)
    if (last := after + BLOCK_ENTRIES) > tx.head().seq:
        return None
    is_within = col(EntryTable.seq).between(after + 1, last)
    texts = {text for row in tx.execute(select(*SEARCHED).where(is_within)) for text in row if text}
    is_named = col(LegTable.request_id).in_(select(col(EntryTable.request_id)).where(is_within))
    symbols = select(col(InstrumentTable.symbol)).join_from(LegTable, InstrumentTable).where(is_named)
    words = {word for text in (*texts, *tx.scalars(symbols)) for word in text.split()}
    return JournalBlockRow(after_seq=after, last_seq=last, words=" ".join(sorted(words)))


def add_block(tx: Tx, block: JournalBlockRow) -> None:
    tx.execute(insert(JournalBlockTable), block.model_dump())


def spans_with(tx: Tx, words: list[str]) -> list[tuple[int, int]]:
    """Where entries with all of `words` may be, oldest first: after one number, and up to another."""
    tests = [has_text(tx, col(JournalBlockTable.words), word) for word in words]
    spans: list[tuple[int, int]] = []
    blocks = tx.execute(select(_AFTER, _LAST).where(*tests).order_by(_LAST))
    for after, last in (*blocks, (_indexed_to(tx), tx.head().seq)):
        adjoins = spans and spans[-1][1] == after
        spans.append((spans.pop()[0] if adjoins else after, last))
    return spans


def has_text(tx: Tx, column: Any, word: str) -> ColumnElement[bool]:
    """SQLite's LIKE ignores case by itself, and lowering each text first takes several times as long."""
    is_sqlite = tx.connection.dialect.name == "sqlite"
    found: ColumnElement[bool] = (column.contains if is_sqlite else column.icontains)(word, autoescape=True)
    return found


def _indexed_to(tx: Tx) -> int:
    return tx.scalar(select(func.max(_LAST))) or 0
