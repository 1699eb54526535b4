"""Read and check a store's journal with no server running, or beside one that is."""

from collections.abc import Iterator
from contextlib import closing
from time import time_ns

from signoff_server.store import journal
from signoff_server.store.database import Store
from signoff_server.store.engines import Database
from signoff_server.store.orders import all_sent
from signoff_server.store.principals import has_server
from signoff_server.store.schema import revision_of
from signoff_server.store.tx import Tx
from signoff_shared.audit import Verdict, verify
from signoff_shared.journal import Entry, Head

_PAGE = 5000


def is_created(database: Database) -> bool:
    if revision_of(database) is None:
        return False
    with closing(Store(database, time_ns)) as store:
        return store.read_now(has_server)


def stored_entries(database: Database) -> Iterator[Entry]:
    with closing(Store(database, time_ns)) as store, store.reading() as tx:
        yield from _entries(tx)


def verify_stored(database: Database, expected_head: Head | None) -> Verdict:
    """Beyond the journal's own checks, each order that the tables say was sent must be in it."""
    with closing(Store(database, time_ns)) as store, store.reading() as tx:
        return verify(_entries(tx), expected_head, sent=all_sent(tx))


def _entries(tx: Tx) -> Iterator[Entry]:
    after = None
    while page := journal.entries(tx, after=after, limit=_PAGE):
        yield from page
        after = page[-1].seq
