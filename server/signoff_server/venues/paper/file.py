"""The venue's SQLite file. Every table that grows drops its oldest rows, so the file is bounded."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Generic, TypeVar

from pydantic import TypeAdapter, ValidationError

from signoff_server.core.records import Fill, FundingPayment, FundingRate, Page, Settlement
from signoff_server.venues.paper.state import Listing, Order, ReceivedOrder, State
from signoff_server.venues.protocol import bad_cursor
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal

T = TypeVar("T")

FORMAT = 1
ACCOUNT_ROWS_KEPT = 20_000
FUNDING_ROWS_KEPT = 4_400  # a year, for four perpetuals
ENDED_MARKETS_KEPT = 4_000  # about ten years
_LARGEST_INTEGER = 2**63 - 1

_LOGS = ("received", "fills", "settlements", "funding_rates", "funding_payments", "archive")
_LOG_SCHEMA = """
CREATE TABLE {0} (id INTEGER PRIMARY KEY AUTOINCREMENT, key TEXT, at_ns INTEGER NOT NULL, body BLOB NOT NULL);
CREATE INDEX {0}_by_key ON {0} (key);
CREATE INDEX {0}_by_time ON {0} (at_ns);
"""
_SCHEMA = f"""
BEGIN;
CREATE TABLE state (id INTEGER PRIMARY KEY, body BLOB NOT NULL);
CREATE TABLE orders (id INTEGER PRIMARY KEY, ref TEXT UNIQUE, is_open INTEGER NOT NULL, body BLOB NOT NULL);
CREATE INDEX orders_by_state ON orders (is_open);
CREATE TABLE trades (
    market TEXT, seq INTEGER, at_ns INTEGER, ticks INTEGER, count INTEGER, taker_action TEXT,
    PRIMARY KEY (market, seq)
) WITHOUT ROWID;
CREATE TABLE candles (
    market TEXT, length_s INTEGER, start_s INTEGER,
    open INTEGER, high INTEGER, low INTEGER, close INTEGER, volume INTEGER,
    PRIMARY KEY (market, length_s, start_s)
) WITHOUT ROWID;
{"".join(_LOG_SCHEMA.format(name) for name in _LOGS)}
PRAGMA user_version = {FORMAT};
COMMIT;
"""

_STATE = TypeAdapter(State)
_LISTING = TypeAdapter(Listing)
_ORDER = TypeAdapter(Order)
_RECEIVED = TypeAdapter(ReceivedOrder)
_FILL = TypeAdapter(Fill)
_SETTLEMENT = TypeAdapter(Settlement)
_RATE = TypeAdapter(FundingRate)
_PAYMENT = TypeAdapter(FundingPayment)


def storable(number: int) -> int:
    """A caller's bound, brought within what SQLite can compare with."""
    return max(-_LARGEST_INTEGER, min(number, _LARGEST_INTEGER))


def read_cursor(cursor: str | None, *, start: int = _LARGEST_INTEGER) -> int:
    if cursor is None:
        return start
    if not (cursor.isascii() and cursor.isdigit() and len(cursor) <= 18):
        raise bad_cursor()
    return int(cursor)


def page_of(numbered: list[tuple[int, T]], limit: int) -> Page[T]:
    """The first `limit` items. If there are more, the cursor is the number of the last one given."""
    cursor = str(numbered[limit - 1][0]) if len(numbered) > limit else None
    return Page([item for _, item in numbered[:limit]], cursor)


class Log(Generic[T]):
    """Records in the order that they happened, each with a time and a key to look it up by."""

    def __init__(self, db: sqlite3.Connection, table: str, adapter: TypeAdapter[T], rows_kept: int) -> None:
        self._db, self._table, self._adapter, self._rows_kept = db, table, adapter, rows_kept

    def append(self, key: str | None, at_ns: int, item: T) -> None:
        row = (key, at_ns, self._adapter.dump_json(item))
        added = self._db.execute(f"INSERT INTO {self._table} (key, at_ns, body) VALUES (?, ?, ?)", row)
        self._db.execute(f"DELETE FROM {self._table} WHERE id <= ? - ?", (added.lastrowid, self._rows_kept))

    def since(self, at_ns: int) -> list[T]:
        return [item for _, item in self._select("at_ns >= ? ORDER BY at_ns, id", storable(at_ns))]

    def under(self, key: str) -> list[T]:
        return [item for _, item in self._select("key = ? ORDER BY id", key)]

    def newest(self, key: str | None, limit: int, cursor: str | None = None, since_ns: int = 0) -> Page[T]:
        where = "key = coalesce(?, key) AND id < ? AND +at_ns >= ? ORDER BY id DESC LIMIT ?"
        return page_of(self._select(where, key, read_cursor(cursor), storable(since_ns), limit + 1), limit)

    def clear(self) -> None:
        self._db.execute(f"DELETE FROM {self._table}")

    def _select(self, where: str, *values: str | int | None) -> list[tuple[int, T]]:
        rows = self._db.execute(f"SELECT id, body FROM {self._table} WHERE {where}", values)
        return [(row_id, self._adapter.validate_json(body)) for row_id, body in rows]


class PaperFile:
    """A write opens a transaction, which lasts until `commit` or `db.rollback`."""

    def __init__(self, path: Path) -> None:
        self.db = db = sqlite3.connect(path, timeout=1, check_same_thread=False)
        try:
            db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;")
            [found_format] = db.execute("PRAGMA user_version").fetchone()
            if found_format > FORMAT:
                raise sqlite3.DatabaseError("a newer Signoff wrote it")
            if found_format == 0:
                db.executescript(_SCHEMA)
        except sqlite3.Error:
            db.close()
            raise
        self.received = Log(db, "received", _RECEIVED, ACCOUNT_ROWS_KEPT)  # by identity
        self.fills = Log(db, "fills", _FILL, ACCOUNT_ROWS_KEPT)  # by order
        self.settlements = Log(db, "settlements", _SETTLEMENT, ACCOUNT_ROWS_KEPT)  # the rest by market
        self.funding_rates = Log(db, "funding_rates", _RATE, FUNDING_ROWS_KEPT)
        self.funding_payments = Log(db, "funding_payments", _PAYMENT, FUNDING_ROWS_KEPT)
        self.archive = Log(db, "archive", _LISTING, ENDED_MARKETS_KEPT)  # markets that are no longer listed

    def state(self) -> State | None:
        row = self.db.execute("SELECT body FROM state").fetchone()
        return _STATE.validate_json(row[0]) if row else None

    def commit(self, state: State) -> None:
        self.db.execute("REPLACE INTO state VALUES (1, ?)", (_STATE.dump_json(state),))
        self.db.commit()

    def open_orders(self) -> list[Order]:
        rows = self.db.execute("SELECT body FROM orders WHERE is_open = 1 ORDER BY id")
        return [_ORDER.validate_json(body) for [body] in rows]

    def order(self, ref: str) -> Order | None:
        row = self.db.execute("SELECT body FROM orders WHERE ref = ?", (ref,)).fetchone()
        return _ORDER.validate_json(row[0]) if row else None

    def save_order(self, ref: str, order: Order) -> None:
        # Each save takes a new id, so an order is forgotten by when it ended, not by when it was placed.
        row = (ref, order.status == "open", _ORDER.dump_json(order))
        saved = self.db.execute("REPLACE INTO orders (ref, is_open, body) VALUES (?, ?, ?)", row)
        self.db.execute(
            "DELETE FROM orders WHERE is_open = 0 AND id <= ? - ?", (saved.lastrowid, ACCOUNT_ROWS_KEPT)
        )


@contextmanager
def refusing_if_unusable(path: Path, noun: str) -> Iterator[None]:
    """Around the first opening of the file."""
    try:
        yield
    except (sqlite3.Error, ValidationError) as error:
        cause = error if isinstance(error, sqlite3.Error) else "its contents are damaged"
        raise Refusal(
            Code.BAD_SETUP,
            f"{path} cannot be used as a {noun}'s file: {cause}.",
            hint="Restore it, or move it away to start the paper account afresh.",
        ) from error


def received_orders(path: Path) -> list[ReceivedOrder]:
    """The sends that reached the venue, oldest first. Any process may ask, while the venue runs."""
    with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)) as db:
        return Log(db, "received", _RECEIVED, ACCOUNT_ROWS_KEPT).since(0)
