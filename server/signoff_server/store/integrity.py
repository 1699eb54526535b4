"""Look for damage in a store, and name where it is. Each check only reads, and raises a `StoreFailure`."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from sqlalchemy import Connection, func, inspect, select, table
from sqlalchemy.exc import DBAPIError

from signoff_server.store.engines import Database, SqliteFile
from signoff_server.store.failures import StoreFailure, Trouble, damage, explained, failure_of, is_read_only
from signoff_shared.text import clip

Check = Callable[[Database], None]

_TREES = """
SELECT type, name, tbl_name, (SELECT name FROM pragma_index_info(tree.name) WHERE seqno = 0)
FROM sqlite_master AS tree WHERE rootpage > 0 ORDER BY type DESC, name
"""


def check_roots(database: Database) -> None:
    """Enter each of a file's tables and indexes. It takes a millisecond or two, however large they are."""
    if not isinstance(database, SqliteFile):
        return
    with _from_disk(database) as connection:
        for kind, name, of_table, column in connection.exec_driver_sql(_TREES).all():
            if kind == "table":
                place, query = f"table {name}", f'SELECT * FROM "{name}" NOT INDEXED'
            else:
                place = f"index {name} of table {of_table}"
                query = f'SELECT "{column}" FROM "{of_table}" INDEXED BY "{name}" ORDER BY 1'
            with suppress(sqlite3.Error):  # the driver alone is many times quicker, but does not explain
                connection.connection.cursor().execute(f"{query} LIMIT 1").fetchall()
                continue
            with _looking_at(database, place):
                connection.exec_driver_sql(f"{query} LIMIT 1").all()


def check_pages(database: Database) -> None:
    """Read every page of a file. PostgreSQL checks its own as it reads them."""
    if isinstance(database, SqliteFile):
        _ask_sqlite(database, "quick_check")


def check_everything(database: Database) -> None:
    """The slowest. In a file it also compares each index with its table."""
    if isinstance(database, SqliteFile):
        _ask_sqlite(database, "integrity_check")
        return
    with explained(database, "read"), database.reader.connect() as connection:
        for name in inspect(connection).get_table_names():
            with _looking_at(database, f"table {name}"):
                connection.execute(select(func.count()).select_from(table(name)))


def check_writable(database: Database) -> None:
    if isinstance(database, SqliteFile) and is_read_only(database.path):
        raise StoreFailure(Trouble.READ_ONLY, f"{database.name} cannot be written: it is read-only.")


def _ask_sqlite(database: SqliteFile, pragma: str) -> None:
    check_roots(database)
    with _from_disk(database) as connection:
        if (finding := _finding(database, connection, pragma)) is None:
            return
        for name in inspect(connection).get_table_names():  # one by one is slower, and tells which
            if in_table := _finding(database, connection, f'{pragma}("{name}")'):
                raise damage(database.name, f"table {name} or one of its indexes is broken ({in_table})")
    raise damage(database.name, finding)


def _finding(database: Database, connection: Connection, pragma: str) -> str | None:
    try:
        verdict = str(connection.exec_driver_sql(f"PRAGMA {pragma}").scalar())
    except DBAPIError as error:
        if failure_of(database, error, database.name, "read").trouble is not Trouble.DAMAGED:
            raise
        verdict = str(error.orig)
    return None if verdict == "ok" else clip(verdict.splitlines()[-1], 200)


@contextmanager
def _from_disk(database: SqliteFile) -> Iterator[Connection]:
    with explained(database, "read"), database.reader.connect() as connection:
        connection.exec_driver_sql("PRAGMA shrink_memory")  # a cached page would hide damage
        yield connection


@contextmanager
def _looking_at(database: Database, place: str) -> Iterator[None]:
    try:
        yield
    except DBAPIError as error:
        if failure_of(database, error, database.name, "read").trouble is not Trouble.DAMAGED:
            raise
        raise damage(database.name, f"{place} cannot be read") from error
