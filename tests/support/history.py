"""A long history, made in a moment."""

import sqlite3
from contextlib import closing

from signoff_shared.clock import DAY_NS, SECOND_NS

_OWN_IDS = ("id", "request_id", "leg_id", "order_id")
_UNIQUE = ("ref", "identity", "confirm_token_hash")


def multiply(store_file, entries):
    """Copy the store's one filled order into the past, rows and entries. The copies' hashes do not chain."""
    with closing(sqlite3.connect(store_file)) as store, store:
        [(last_seq,)] = store.execute("SELECT max(seq) FROM journal")
        [(each,)] = store.execute("SELECT count(*) FROM journal WHERE request_id = 1")
        copies = entries // each
        for table in ("requests", "legs", "orders", "fills", "journal"):
            columns = [name for _, name, *_ in store.execute(f"PRAGMA table_info({table})")]
            shifts = dict.fromkeys(_OWN_IDS, "+ n") | dict.fromkeys(_UNIQUE, "|| '-' || n")
            shifts |= {
                name: f"- {DAY_NS} - ({copies} - n) * {60 * SECOND_NS}"
                for name in columns
                if name.endswith("_ns")
            }
            shifts["seq"] = f"+ n * {last_seq}"
            copied = ", ".join(name + shifts.get(name, "") for name in columns)
            store.execute(
                f"WITH RECURSIVE copy(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM copy WHERE n < {copies})"
                f" INSERT INTO {table} SELECT {copied}"
                f" FROM copy CROSS JOIN {table} WHERE {'request_id' if table == 'journal' else 'id'} = 1"
            )
