"""Turn a database's error into a refusal that gives its true cause, and the next step for that cause."""

import os
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from enum import Enum
from pathlib import Path

from sqlalchemy.exc import DBAPIError, InterfaceError, InternalError, OperationalError, SQLAlchemyError

from signoff_server.store.engines import Database, SqliteFile
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.text import clip

_NO_ROOM_BYTES = 2**20  # a write that failed has often given a little back


class Trouble(Enum):
    """Each value is the next step."""

    DAMAGED = (
        "Run `signoff halt` to cancel what rests, then `signoff shutdown` and `signoff restore FILE` with "
        "your newest backup."
    )
    FULL = "Free some space on its disk. Nothing that it holds is lost."
    READ_ONLY = "Make its disk writable, and let this OS user write its folder and files. Nothing is lost."
    LOCKED = "Close whatever else is writing to it."
    DISK = "Check its disk, and any quota or limit on file size. Then run `signoff doctor`."
    REPLICA = "Point database_url at the primary, or list every host in it, with commas between them."
    UNREACHABLE = "Check database_url, and that PostgreSQL runs."
    FAULT = "Run `signoff doctor`. If the store is sound, this is a fault in Signoff: keep the server's log."


_BY_SQLITE_CODE: dict[int, Trouble] = {
    sqlite3.SQLITE_CORRUPT: Trouble.DAMAGED,
    sqlite3.SQLITE_NOTADB: Trouble.DAMAGED,
    sqlite3.SQLITE_FULL: Trouble.FULL,
    sqlite3.SQLITE_READONLY: Trouble.READ_ONLY,
    sqlite3.SQLITE_PERM: Trouble.READ_ONLY,
    sqlite3.SQLITE_BUSY: Trouble.LOCKED,
    sqlite3.SQLITE_LOCKED: Trouble.LOCKED,
    sqlite3.SQLITE_ERROR: Trouble.FAULT,
}
_BY_SQLSTATE = {
    "XX001": Trouble.DAMAGED,  # data_corrupted
    "XX002": Trouble.DAMAGED,  # index_corrupted
    "53100": Trouble.FULL,  # disk_full
    "25006": Trouble.REPLICA,  # read_only_sql_transaction
    "55P03": Trouble.LOCKED,  # lock_not_available
    "58030": Trouble.DISK,  # io_error
}
_MEANINGS = {
    Trouble.FULL: "its disk is full",
    Trouble.READ_ONLY: "it is read-only",
    Trouble.REPLICA: "only a read-only replica answers",
}
# PostgreSQL ends a session that is silent too long with an InternalError.
_OUTAGES = (OperationalError, InternalError, InterfaceError)


class StoreFailure(Refusal):
    def __init__(self, trouble: Trouble, cause: str, hint: str | None = None) -> None:
        super().__init__(Code.STORE_UNAVAILABLE, cause, hint=hint or trouble.value)
        self.trouble = trouble

    @property
    def in_full(self) -> str:
        return f"{self.cause} {self.hint}"


def damage(what: str, finding: str) -> StoreFailure:
    return StoreFailure(Trouble.DAMAGED, f"{what} is damaged: {finding}.")


def failure_of(database: Database, error: SQLAlchemyError, what: str, verb: str) -> StoreFailure:
    """It reads "`what` cannot be `verb`: why", unless the cause is damage."""
    said = clip(" ".join(str(error.orig if isinstance(error, DBAPIError) else error).split()), 400)
    trouble = _trouble(database, error)
    if trouble is Trouble.DAMAGED:
        return damage(what, said)
    meaning = _MEANINGS.get(trouble)
    return StoreFailure(trouble, f"{what} cannot be {verb}: {f'{meaning} ({said})' if meaning else said}.")


@contextmanager
def explained(database: Database, verb: str) -> Iterator[None]:
    try:
        yield
    except SQLAlchemyError as error:
        raise failure_of(database, error, database.name, verb) from error


def is_read_only(path: Path) -> bool:
    return any(each.exists() and not os.access(each, os.R_OK | os.W_OK) for each in (path.parent, path))


def _trouble(database: Database, error: SQLAlchemyError) -> Trouble:
    original = getattr(error, "orig", None)
    code = getattr(original, "sqlite_errorcode", 0) & 0xFF  # the high bits only refine it
    if trouble := _BY_SQLITE_CODE.get(code) or _BY_SQLSTATE.get(getattr(original, "sqlstate", "")):
        return trouble
    if "session is read-only" in str(original):  # libpq passed a host over, and gives no code for that
        return Trouble.REPLICA
    if not isinstance(error, _OUTAGES):
        return Trouble.FAULT
    return _trouble_at(database.path) if isinstance(database, SqliteFile) else Trouble.UNREACHABLE


def _trouble_at(path: Path) -> Trouble:
    """SQLite says only "disk I/O error" or "unable to open" when it cannot make the files beside a store."""
    if is_read_only(path):
        return Trouble.READ_ONLY
    is_full = path.parent.exists() and shutil.disk_usage(path.parent).free < _NO_ROOM_BYTES
    return Trouble.FULL if is_full else Trouble.DISK
