"""What Signoff must remember because ParlayX cannot be asked: a file beside the store, with no secret in it.

ParlayX forgets a market once it ends, lists no fills but an order's, and finds no order by its key.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Any, TypeVar

from signoff_shared.codes import Code
from signoff_shared.errors import Refusal

T = TypeVar("T")

_SCHEMA = """
PRAGMA journal_mode = WAL;
CREATE TABLE IF NOT EXISTS listings (token TEXT PRIMARY KEY, json TEXT);
CREATE TABLE IF NOT EXISTS orders (ref TEXT UNIQUE, read_as TEXT, is_done INT);
CREATE INDEX IF NOT EXISTS orders_working ON orders (is_done);
CREATE TABLE IF NOT EXISTS fills (ref TEXT UNIQUE, order_ref TEXT, at_ns INT, json TEXT, listed_at_ns INT);
CREATE INDEX IF NOT EXISTS fills_by_order ON fills (order_ref);
CREATE INDEX IF NOT EXISTS fills_by_time ON fills (listed_at_ns);
CREATE TABLE IF NOT EXISTS sends (
    identity TEXT UNIQUE, terms TEXT, shape TEXT, at_ns INT, orders_known INT, order_ref TEXT
);
CREATE INDEX IF NOT EXISTS sends_by_order ON sends (order_ref);
CREATE TABLE IF NOT EXISTS scans (id INT PRIMARY KEY, to_ns INT);
CREATE TABLE IF NOT EXISTS first_ask (id INT PRIMARY KEY, since_ns INT);
"""


@dataclass(frozen=True)
class Send:
    identity: str
    terms: str  # as JSON
    shape: str  # what ParlayX's record of it will show
    at_ns: int
    orders_known: int  # how many orders had been seen by then; it is none of those
    order_ref: str | None = None


class AccountFile:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._db: sqlite3.Connection | None = None

    def listing(self, token: str) -> str | None:
        return self._one(str, "SELECT json FROM listings WHERE token = ?", token)

    def keep_listing(self, tokens: tuple[str, ...], json: str) -> None:
        with self._open() as db:
            db.executemany("INSERT INTO listings VALUES (?, ?)", [(token, json) for token in tokens])

    def watch(self, order_ref: str) -> None:
        self._run("INSERT OR IGNORE INTO orders VALUES (?, NULL, 0)", order_ref)

    def watched(self) -> set[str]:
        """The orders that may yet have a fill to read."""
        return {ref for (ref,) in self._run("SELECT ref FROM orders WHERE is_done = 0")}

    def read_as(self, order_ref: str) -> str | None:
        """How the order stood when all its fills were last read."""
        return self._one(str, "SELECT read_as FROM orders WHERE ref = ?", order_ref)

    def keep_fills(
        self, order_ref: str, fills: list[tuple[str, int, str]], read_as: str | None, is_done: bool
    ) -> None:
        with self._open() as db:
            rows = [(ref, order_ref, at_ns, json) for ref, at_ns, json in fills]
            db.executemany("INSERT OR IGNORE INTO fills VALUES (?, ?, ?, ?, NULL)", rows)
            db.execute(
                "UPDATE orders SET read_as = ?, is_done = ? WHERE ref = ?", (read_as, is_done, order_ref)
            )

    def fills_of(self, order_ref: str) -> list[str]:
        return [json for (json,) in self._run("SELECT json FROM fills WHERE order_ref = ?", order_ref)]

    def fills_since(self, since_ns: int) -> list[str]:
        """A fill recorded too late for its own time is listed at `since_ns`, or it would never be booked.

        One from before the first ask is not: it is part of the position that the account began with.
        """
        self._run("INSERT OR IGNORE INTO first_ask VALUES (1, ?)", since_ns)
        self._run(
            "UPDATE fills SET listed_at_ns ="
            " CASE WHEN at_ns < (SELECT since_ns FROM first_ask) THEN at_ns ELSE max(at_ns, ?) END"
            " WHERE listed_at_ns IS NULL",
            since_ns,
        )
        query = "SELECT json FROM fills WHERE listed_at_ns >= ? ORDER BY at_ns, rowid"
        return [json for (json,) in self._run(query, since_ns)]

    def scanned_to_ns(self) -> int | None:
        return self._one(int, "SELECT to_ns FROM scans")

    def keep_scan(self, to_ns: int) -> None:
        self._run("REPLACE INTO scans VALUES (1, ?)", to_ns)

    def orders_known(self) -> int:
        return self._one(int, "SELECT max(rowid) FROM orders") or 0

    def was_known(self, order_ref: str, send: Send) -> bool:
        return bool(
            self._run("SELECT 1 FROM orders WHERE ref = ? AND rowid <= ?", order_ref, send.orders_known)
        )

    def keep_send(self, send: Send) -> None:
        self._run("INSERT INTO sends VALUES (?, ?, ?, ?, ?, ?)", *astuple(send))

    def end_send(self, identity: str, order_ref: str | None) -> None:
        """It made that order, or provably none."""
        if order_ref is None:
            self._run("DELETE FROM sends WHERE identity = ?", identity)
        else:
            self._run("UPDATE sends SET order_ref = ? WHERE identity = ?", order_ref, identity)

    def send(self, identity: str) -> Send | None:
        return next(self._sends("identity = ?", identity), None)

    def send_of(self, order_ref: str) -> Send | None:
        return next(self._sends("order_ref = ?", order_ref), None)

    def open_sends(self, shape: str) -> Iterator[Send]:
        return self._sends("order_ref IS NULL AND shape = ? ORDER BY rowid", shape)

    def close(self) -> None:
        if self._db:
            self._db.close()

    def _sends(self, where: str, value: str) -> Iterator[Send]:
        return (Send(*row) for row in self._run(f"SELECT * FROM sends WHERE {where}", value))

    def _one(self, kind: type[T], query: str, *values: object) -> T | None:
        return next((value for (value,) in self._run(query, *values) if isinstance(value, kind)), None)

    def _run(self, query: str, *values: object) -> list[Any]:
        with self._open() as db:
            return db.execute(query, values).fetchall()

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        """One transaction. The file is made on first use, so `signoff doctor` makes none."""
        try:
            if self._db is None:
                db = sqlite3.connect(self._path, timeout=0.2)
                db.executescript(_SCHEMA)
                self._db = db
            with self._db:
                yield self._db
        except sqlite3.Error as error:
            cause = f"{self._path.name} in Signoff's home cannot be used: {error}."
            raise Refusal(
                Code.VENUE_UNAVAILABLE, cause, hint="Free disk space, or restore that file."
            ) from error
