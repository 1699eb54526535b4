"""Back a home up, and put a backup back. `rollback.py` then finds what was sent since."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

from signoff_server.core.lifecycle import RESERVING
from signoff_server.desk.context.desk import Desk
from signoff_server.desk.posttrade.stray_orders import FORGOTTEN, doubt_unsent
from signoff_server.desk.risk.mass_cancel import impose, own_halt
from signoff_server.desk.runtime.audit import verify_stored
from signoff_server.store import copying
from signoff_server.store.engines import Database, SqliteFile
from signoff_server.store.failures import StoreFailure, Trouble
from signoff_server.store.home_files import (
    CONFIG,
    accounts_in,
    is_account_file,
    is_sound,
    read_files,
    serves_phones,
)
from signoff_server.store.records import ServerRow
from signoff_server.store.requests import requests_in
from signoff_server.store.schema import REVISION, migrate, revision_of
from signoff_server.store.tx import Tx
from signoff_shared.clock import local_moment, utc
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.files import rename, write_private
from signoff_shared.home import Home
from signoff_shared.policy import Scope

_OTHER_CONFIG = "config.from-backup.toml"


@dataclass(frozen=True)
class Restored:
    replaced: Path | None  # the folder with what it replaced, if anything
    notes: list[str]


def back_up(home: Home, database: Database, path: Path, now_ns: int) -> list[str]:
    """Returns a sentence for each file that had to be left out."""
    notes: list[str] = []
    with writing_to(path):
        if path.exists():
            cause = f"{path} exists, and is left as it is."
            raise Refusal(Code.ALREADY_EXISTS, cause, hint="Name a new file.")
        if not path.parent.is_dir():
            cause = f"There is no folder {path.parent}."
            raise Refusal(Code.NOT_FOUND, cause, hint="Make it, or name another.")
        copying.write_backup(database, _format_of(database), path, now_ns, read_files(home, notes))
    return notes


def migrate_with_backup(home: Home, database: Database, now_ns: int) -> None:
    found = revision_of(database)
    if found and (files := copying.files_in(database)):  # it is a backup that was copied into place
        with writing_to(home.path):
            for name, content in files.items():
                if is_account_file(name) and not (home.path / name).exists():
                    _move_aside(home, [name], now_ns)
                    write_private(home.path / name, content)
        copying.drop_files(database)
    if found not in (None, REVISION):
        with database.unhurried():
            back_up(home, database, home.path / f"format-{found}-{_stamp(now_ns)}.backup", now_ns)
    migrate(database)


def restore(home: Home, database: Database, path: Path, now_ns: int) -> Restored:
    """All is first unpacked and checked in a folder of its own, so that a failure changes nothing."""
    with writing_to(home.path), database.unhurried(), TemporaryDirectory(dir=home.path) as name:
        folder = Path(name)
        with SqliteFile(folder / home.store_file.name, name=f"A copy of {path} in {home.path}") as copy:
            files = _unpack(path, copy)
            notes = _stage_files(home, files, folder, is_same_desk=_is_same_desk(home, copy))
            if not isinstance(database, SqliteFile):
                if revision_of(database) is not None:
                    cause = f"{database.name} holds a store already, which is left as it is."
                    raise Refusal(Code.ALREADY_EXISTS, cause, hint="Set database_url to an empty database.")
                copying.copy_store(copy, database, REVISION)
        if not isinstance(database, SqliteFile):
            copy.path.unlink()
        staged = sorted(folder.iterdir(), key=lambda file: file == copy.path)  # the store goes last
        # After a move to PostgreSQL too: without database_url, the stale file would come up trading.
        replaced = _move_aside(home, [copy.path.name, *(file.name for file in staged)], now_ns)
        for file in staged:
            rename(file, home.path / file.name)
    return Restored(replaced, notes)


@contextmanager
def writing_to(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        hint = "Free some space on that disk, or use a folder that this OS user can write."
        raise Refusal(Code.BAD_SETUP, f"{path} cannot be written: {error.strerror}.", hint=hint) from error


def halt_if_restored(desk: Desk, tx: Tx) -> None:
    """A request that waits in the backup may have been sent since, so it is unknown until its venue says."""
    if (at_ns := tx.get(ServerRow, desk.server_id).backed_up_at_ns) is not None:
        doubt_unsent(tx, requests_in(tx, *RESERVING))
        reason = f"The store was restored from a backup of {local_moment(at_ns)}. {FORGOTTEN}"
        impose(desk, tx, own_halt(Scope(), "halted", reason, tx.now_ns))


def _format_of(database: Database) -> str:
    if (revision := revision_of(database)) is None:
        hint = "A backup is a file that `signoff backup` wrote."
        raise Refusal(Code.BAD_SETUP, f"{database.name} is not a Signoff store.", hint=hint)
    return revision


def _unpack(path: Path, copy: SqliteFile) -> dict[str, bytes]:
    """Copy the backup's store, and return its other files."""
    try:
        with SqliteFile(path, is_frozen=not Path(f"{path}-wal").exists()) as backup:
            copying.copy_store(backup, copy, _format_of(backup))
            files = copying.files_in(backup)
        migrate(copy)
        verdict = verify_stored(copy, None)
        copying.mark_as_backup(copy)
        copy.path.chmod(0o600)
    except (StoreFailure, ValueError) as error:  # a damaged page can still be read, and hold nonsense
        if isinstance(error, StoreFailure) and error.trouble not in (Trouble.DAMAGED, Trouble.FAULT):
            raise
        cause = (
            error.cause if isinstance(error, StoreFailure) else f"{path} is damaged: a row cannot be read."
        )
        raise StoreFailure(Trouble.DAMAGED, cause, "Nothing was changed. Restore another backup.") from error
    if not verdict.ok:
        cause = f"The journal in {path} fails at entry {verdict.bad_seq}: {verdict.problem}"
        raise Refusal(Code.JOURNAL_MISMATCH, cause, hint="Nothing was changed. Restore another backup.")
    return files


def _is_same_desk(home: Home, copy: SqliteFile) -> bool:
    """A home whose store is lost or damaged is taken to be the backup's own."""
    with suppress(Refusal), SqliteFile(home.store_file) as present:
        return not present.exists() or copying.server_id_of(present) == copying.server_id_of(copy)
    return True


def _stage_files(home: Home, files: dict[str, bytes], folder: Path, *, is_same_desk: bool) -> list[str]:
    """The desk's own account files are kept if they are sound: like a venue, they know what came later."""
    names = [name for name in files if is_account_file(name)]
    kept = [name for name in names if is_same_desk and is_sound(home.path / name)]
    taken = [name for name in names if name not in kept]
    for name in taken:
        write_private(folder / name, files[name])
    notes = [f"Taken from the backup: {', '.join(taken)}."] if taken else []
    if kept:
        notes.append(f"Kept, being at least as recent as the backup: {', '.join(kept)}.")
    if not home.config_file.exists():
        if CONFIG not in files:
            cause = f"The backup holds no config.toml, and there is no {home.config_file}."
            raise Refusal(Code.BAD_SETUP, cause, hint="Put yours there, and restore again.")
        write_private(folder / CONFIG, files[CONFIG])
        notes.append("config.toml is the backup's. Add database_url and alerts.urls again if you had them.")
    elif CONFIG in files and accounts_in(files[CONFIG]) != accounts_in(home.config_file.read_bytes()):
        write_private(folder / _OTHER_CONFIG, files[CONFIG])
        notes.append(f"config.toml is kept. The backup's has other accounts, and is now {_OTHER_CONFIG}.")
    if serves_phones(files.get(CONFIG, b"")) and not home.push_key_file.exists():
        notes.append("No alert reaches a phone until you open Signoff on it, and sign in.")
    return notes


def _move_aside(home: Home, names: list[str], now_ns: int) -> Path | None:
    """A write-ahead log goes with its database: SQLite would apply a stray one to the new file."""
    paths = {home.path / f"{name}{ending}" for name in names for ending in ("", "-wal", "-shm")}
    if not (present := sorted(path for path in paths if path.exists())):
        return None
    folder = Path(mkdtemp(prefix=f"replaced-{_stamp(now_ns)}-", dir=home.path))
    for path in present:
        rename(path, folder / path.name)
    return folder


def _stamp(at_ns: int) -> str:
    return f"{utc(at_ns):%Y%m%d-%H%M%S}"
