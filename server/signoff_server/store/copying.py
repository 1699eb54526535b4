"""Copy a whole store, in whatever format it has, from one kind of database to either.

A backup is an SQLite store with one more table, which holds the home's other files.
"""

from collections.abc import Generator, Iterable
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from sqlalchemy import Column, Connection, LargeBinary, MetaData, String, Table, func, inspect, select

from signoff_server.store.engines import Database, SqliteFile
from signoff_server.store.failures import explained
from signoff_server.store.schema import upgrade
from signoff_shared.files import rename

_ROWS_AT_A_TIME = 5000
_FILES = Table(
    "backup_files", MetaData(), Column("name", String, primary_key=True), Column("content", LargeBinary)
)


def copy_store(source: Database, target: Database, revision: str) -> None:
    """As of one moment, and wholly or not at all. `target` has no tables yet."""
    with explained(target, "written"), target.writer.begin() as writing:
        upgrade(writing, revision)
        tables = MetaData()
        tables.reflect(writing, only=lambda name, _: name != "alembic_version")
        with closing(_batches(source, tables.sorted_tables)) as batches:
            for table, rows in batches:
                writing.execute(table.insert(), rows)
        for table in tables.sorted_tables:
            _continue_numbering(writing, table)


def write_backup(
    source: Database, revision: str, path: Path, now_ns: int, files: Iterable[tuple[str, bytes]]
) -> None:
    """The file is marked as a backup, so that it comes up halted however it is put back.

    `files` are read after the store, so that a paper account is never behind it.
    """
    with TemporaryDirectory(dir=path.parent, prefix=".signoff-") as folder:
        with SqliteFile(Path(folder) / "backup", name=str(path), has_log=False) as copy:
            copy_store(source, copy, revision)
            with explained(copy, "written"), copy.writer.begin() as connection:
                connection.exec_driver_sql("UPDATE server SET backed_up_at_ns = ?", (now_ns,))
                _FILES.create(connection)
                for name, content in files:
                    connection.execute(_FILES.insert(), {"name": name, "content": content})
        copy.path.chmod(0o600)
        rename(copy.path, path)


def files_in(backup: Database) -> dict[str, bytes]:
    with explained(backup, "read"), backup.reader.connect() as connection:
        has_files = inspect(connection).has_table(_FILES.name)
        return dict(connection.execute(select(_FILES)).all()) if has_files else {}


def drop_files(backup: Database) -> None:
    with explained(backup, "written"), backup.writer.begin() as connection:
        _FILES.drop(connection)


def mark_as_backup(copy: Database) -> None:
    """A plain copy of a store is no more current than a backup."""
    with explained(copy, "written"), copy.writer.begin() as connection:
        connection.exec_driver_sql(
            "UPDATE server SET backed_up_at_ns = coalesce(backed_up_at_ns, (SELECT max(at_ns) FROM journal))"
        )


def server_id_of(database: Database) -> str | None:
    with explained(database, "read"), database.reader.connect() as connection:
        return connection.exec_driver_sql("SELECT server_id FROM server").scalar()


def _batches(source: Database, tables: list[Table]) -> Generator[tuple[Table, list[dict[str, Any]]]]:
    """Apart from the writing, so that an error is put down to the database that it came from."""
    with explained(source, "read"), source.reader.begin() as reading:
        for table in tables:
            found = reading.execute(select(table).execution_options(yield_per=_ROWS_AT_A_TIME))
            for rows in found.mappings().partitions():
                yield table, [dict(row) for row in rows]


def _continue_numbering(connection: Connection, table: Table) -> None:
    """SQLite goes on from the highest id by itself."""
    if connection.dialect.name == "postgresql" and "id" in table.c:
        sequence = func.pg_get_serial_sequence(table.name, "id")
        connection.execute(select(func.setval(sequence, func.max(table.c.id))))
