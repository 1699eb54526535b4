"""Back a store up, and put a backup back. A restored desk knows nothing of what happened since."""

from pathlib import Path
from tempfile import TemporaryDirectory

from sqlalchemy.exc import DatabaseError
from sqlmodel import col

from signoff_server.core.lifecycle import RESERVING
from signoff_server.desk.auditing import verify_stored
from signoff_server.desk.desk import Desk
from signoff_server.desk.reconcile import reconcile
from signoff_server.desk.stop import impose, own_halt
from signoff_server.desk.strays import FORGOTTEN, doubt_unsent
from signoff_server.store.cases import load_cases
from signoff_server.store.copying import copy_store, write_backup
from signoff_server.store.engines import Database, SqliteFile
from signoff_server.store.schema import REVISION, migrate, revision_of
from signoff_server.store.tables import RequestRow, ServerRow
from signoff_server.store.tx import Tx
from signoff_shared.clock import utc
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.home import Home
from signoff_shared.policy import Scope


def back_up(database: Database, path: Path, now_ns: int) -> None:
    if path.exists():
        raise Refusal(Code.ALREADY_EXISTS, f"{path} exists, and is left as it is.", hint="Name a new file.")
    if not path.parent.is_dir():
        raise Refusal(Code.NOT_FOUND, f"There is no folder {path.parent}.", hint="Make it, or name another.")
    write_backup(database, _format_of(database), path, now_ns)


def migrate_with_backup(home: Home, database: Database, now_ns: int) -> None:
    if (found := revision_of(database)) not in (None, REVISION):
        with database.unhurried():
            back_up(database, home.path / f"format-{found}-{_stamp(now_ns)}.backup", now_ns)
    migrate(database)


def restore(home: Home, database: Database, path: Path, now_ns: int) -> Path | None:
    """Returns where the store that it replaces was moved to, if there was one."""
    is_local = isinstance(database, SqliteFile)
    with database.unhurried(), TemporaryDirectory(dir=home.path) as folder:
        with SqliteFile(Path(folder) / "signoff.db") as copy:
            _unpack(path, copy)
            if not is_local:
                if revision_of(database) is not None:
                    cause = f"{database.name} holds a store already, which is left as it is."
                    raise Refusal(Code.ALREADY_EXISTS, cause, hint="Set database_url to an empty database.")
                copy_store(copy, database, REVISION)
        # After a move to PostgreSQL too: without database_url, the stale file would come up trading.
        replaced = _set_aside(home, now_ns)
        if is_local:
            copy.path.replace(home.store_file)
    return replaced


def halt_if_restored(desk: Desk, tx: Tx) -> None:
    """A request that waits in the backup may have been sent since, so it is unknown until its venue says."""
    if (at_ns := tx.get(ServerRow, desk.server_id).backed_up_at_ns) is not None:
        doubt_unsent(tx, load_cases(tx, col(RequestRow.state).in_(RESERVING)))
        reason = f"The store was restored from a backup of {utc(at_ns):%Y-%m-%d %H:%M} UTC. {FORGOTTEN}"
        impose(desk, tx, own_halt(Scope(), "halted", reason, tx.now_ns))


async def reconcile_if_restored(desk: Desk) -> None:
    if await desk.store.read(lambda tx: tx.get(ServerRow, desk.server_id).backed_up_at_ns is None):
        return
    for account in desk.accounts.values():
        await reconcile(desk, account)
        if account.problem:
            raise Refusal(
                Code.VENUE_UNAVAILABLE,
                f"The store was restored, and account {account.name} is not reconciled: {account.problem}",
                hint="Resume when its venue answers, or take the account out of config.toml.",
            )


def _format_of(database: Database) -> str:
    if (revision := revision_of(database)) is None:
        hint = "A backup is a file that `signoff backup` wrote."
        raise Refusal(Code.BAD_SETUP, f"{database.name} is not a Signoff store.", hint=hint)
    return revision


def _unpack(path: Path, copy: SqliteFile) -> None:
    with SqliteFile(path) as backup:
        try:
            copy_store(backup, copy, _format_of(backup))
        except DatabaseError as error:
            cause = f"{path} cannot be copied: {error.orig}."
            hint = "Nothing was changed. Unless the disk is full, restore another backup."
            raise Refusal(Code.STORE_UNAVAILABLE, cause, hint=hint) from error
    migrate(copy)
    if not (verdict := verify_stored(copy, None)).ok:
        cause = f"The journal in {path} fails at entry {verdict.bad_seq}: {verdict.problem}"
        raise Refusal(Code.JOURNAL_MISMATCH, cause, hint="Nothing was changed. Restore another backup.")
    with copy.writer.begin() as connection:  # a plain copy of a store is no more current than a backup
        connection.exec_driver_sql(
            "UPDATE server SET backed_up_at_ns = coalesce(backed_up_at_ns, (SELECT max(at_ns) FROM journal))"
        )


def _set_aside(home: Home, now_ns: int) -> Path | None:
    """The write-ahead log goes with its store: SQLite would apply a stray one to the new file."""
    replaced = None
    for ending in ("", "-wal", "-shm"):
        if (file := Path(f"{home.store_file}{ending}")).exists():
            replaced = home.path / f"replaced-{_stamp(now_ns)}"
            replaced.mkdir(exist_ok=True)
            file.rename(replaced / file.name)
    return replaced


def _stamp(at_ns: int) -> str:
    return f"{utc(at_ns):%Y%m%d-%H%M%S}"
