"""Where a store lives. SQLite is the default; `postgres.py` has the other kind."""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Self

from sqlalchemy import URL, Connection, Engine, TextClause, create_engine, event, make_url, text
from sqlalchemy.exc import ArgumentError

from signoff_server.store.compiled import run_compiled

_BUSY_TIMEOUT_S = 2
_BEGIN_WRITING, _BEGIN_READING = text("BEGIN IMMEDIATE"), text("BEGIN")
_DURABLE = ["synchronous=FULL", "fullfsync=ON", "foreign_keys=ON"]
_NO_LOG = b"\x01\x01"  # at offset 18 of a file that has never had a write-ahead log
_SEVERAL_HOSTS = re.compile(r"(?P<start>[^/]+//(?:.*@)?)(?P<hosts>[^/?@]*,[^/?@]*)(?P<end>[/?][^@]*|)")
_HOST = re.compile(r"\[?(?P<name>[^][]+?)\]?(?::(?P<port>[0-9]+))?")


class Database:
    """Its engines connect when they are first used."""

    can_be_lost = False  # to a server on another machine

    def __init__(self, name: str, writer: Engine, reader: Engine) -> None:
        self.name = name  # for messages; it holds no password
        self.writer, self.reader = writer, reader
        self.is_lost = False  # this process can never commit to it again

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.reader.dispose()
        self.writer.dispose()

    def exists(self) -> bool:
        return True

    def claim(self) -> bool:
        """Become its only writer, unless another server is."""
        return True

    def migrating(self) -> AbstractContextManager[Connection]:
        """One transaction, in which tables may be altered."""
        return self.writer.begin()

    def unhurried(self) -> AbstractContextManager[None]:
        """For long work elsewhere, during which its writer's silence must not cost the claim."""
        return nullcontext()


class SqliteFile(Database):
    """The lock on the home that holds it keeps a second server out."""

    def __init__(
        self, path: Path, *, name: str | None = None, has_log: bool = True, is_frozen: bool = False
    ) -> None:
        """A backup is written with no write-ahead log. A frozen file can be read on a read-only disk."""
        url = URL.create("sqlite", database=str(path))
        frozen = url.set(database=path.absolute().as_uri(), query={"immutable": "1", "uri": "true"})
        writer = _engine(url, ["journal_mode=WAL"] * has_log + _DURABLE, _BEGIN_WRITING)
        reader = _engine(frozen if is_frozen else url, ["query_only=ON"], _BEGIN_READING)
        super().__init__(name or str(path), writer, reader)
        self.path = path

    def exists(self) -> bool:
        return self.path.exists()

    @contextmanager
    def migrating(self) -> Iterator[Connection]:
        """SQLite alters a table by replacing it, which the foreign keys that point to it would forbid."""
        with self.writer.connect() as connection:
            run_pragma = connection.connection.cursor().execute  # it has no effect inside a transaction
            run_pragma("PRAGMA foreign_keys=OFF")
            try:
                with connection.begin():
                    yield connection
            finally:
                run_pragma("PRAGMA foreign_keys=ON")


def postgres_url(typed: str) -> URL:
    """SQLAlchemy takes libpq's `host:port,host:port` only as a query, so several hosts are moved there."""
    if not (several := _SEVERAL_HOSTS.fullmatch(typed)):
        return make_url(typed)
    hosts = [_HOST.fullmatch(each.strip()) for each in several["hosts"].split(",")]
    names, ports = (
        [each["name"] for each in hosts if each],
        [each["port"] or "5432" for each in hosts if each],
    )
    url = make_url(several["start"] + several["end"])
    return url.update_query_dict({"host": ",".join(names), "port": ",".join(ports)})


def is_postgres_url(typed: str) -> bool:
    with suppress(ArgumentError, ValueError):
        return postgres_url(typed).get_backend_name() in ("postgres", "postgresql")
    return False


def set_stale_log_aside(path: Path) -> None:
    """A backup that was copied over a store finds that store's log, and SQLite would mix the two.

    Call it before this process opens the store: closing any handle on a file drops the locks on it.
    """
    with suppress(OSError), path.open("rb") as file:
        if file.read(20)[18:] == _NO_LOG:
            Path(f"{path}-wal").replace(f"{path}-wal.stale")


def _engine(url: URL, pragmas: list[str], begin: TextClause) -> Engine:
    engine = create_engine(url, connect_args={"timeout": _BUSY_TIMEOUT_S}, hide_parameters=True)

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: object) -> None:
        connection.isolation_level = None  # the driver's own BEGIN comes after the reads that it should cover
        for pragma in pragmas:
            connection.execute(f"PRAGMA {pragma}")

    event.listen(engine, "begin", lambda connection: run_compiled(connection, begin, {}))
    return engine
