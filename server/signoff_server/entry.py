"""All that the command line may call of the server."""

import asyncio
import gc
import logging
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from signoff_server.config import DEFAULT_CONFIG, load_config
from signoff_server.desk.admin.keys import stored_operator_keys
from signoff_server.desk.admin.shutdown import wind_down
from signoff_server.desk.context.desk import Desk
from signoff_server.desk.runtime import backups
from signoff_server.desk.runtime.audit import is_created, stored_entries, verify_stored
from signoff_server.desk.runtime.startup import create_desk
from signoff_server.desk.runtime.writer_lock import claim, database_of, sole_owner
from signoff_server.doctor import Examination, examine
from signoff_server.listening import Address
from signoff_server.logs import start_logging
from signoff_server.onboarding import sealing
from signoff_server.onboarding.interview import Interview, NewAccount
from signoff_server.onboarding.questions import Person
from signoff_server.onboarding.sealing import Sealed as Sealed
from signoff_server.store.engines import Database, SqliteFile
from signoff_server.store.failures import StoreFailure, Trouble
from signoff_server.store.timekeeping import SystemClock
from signoff_shared.audit import Verdict
from signoff_shared.clock import DAY_NS, Clock
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.files import write_private
from signoff_shared.home import Home
from signoff_shared.journal import Entry, Head
from signoff_shared.policy import Toolset
from signoff_shared.signals import ending_signals

log = logging.getLogger("signoff_server")


def is_set_up(home: Home) -> bool:
    if not home.config_file.exists() and not home.store_file.exists():
        return False
    with _database_of(home) as database:
        try:
            return is_created(database)
        except StoreFailure as failure:
            if failure.trouble is not Trouble.DAMAGED:
                raise
            return True  # a server may still start on it, to cancel orders


def create_home(
    home: Home, *, operator: str, public_key: str, recovery_key: str, clock: Clock = time.time_ns
) -> str:
    """Returns the operator's token. A config.toml that is already there is kept."""
    try:
        home.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        home.path.chmod(0o700)
        if not home.config_file.exists():
            write_private(home.config_file, DEFAULT_CONFIG)
    except OSError as error:
        cause = f"Cannot make a home in {home.path}: {error.strerror}."
        raise Refusal(Code.BAD_SETUP, cause, hint="Set SIGNOFF_HOME to a folder that you own.") from error
    with _database_of(home) as database:
        return create_desk(database, clock, operator, public_key, recovery_key)


def play_demo_history(home: Home, key: Ed25519PrivateKey, agents: dict[str, Toolset], start_ns: int) -> None:
    """Add these agents, and have them trade on paper from `start_ns` until yesterday."""
    from signoff_server import demo_history

    asyncio.run(demo_history.play(home, key, agents, start_ns, time.time_ns() - DAY_NS))


def serve(
    home: Home,
    *,
    host: str,
    port: int,
    tls_cert: Path | None = None,
    tls_key: Path | None = None,
    cancel_on_stop: bool = False,
) -> None:
    """Blocks until a signal or `signoff shutdown`. A server that loses its store stands by for it."""
    from signoff_server.app import running  # most of a second, which the other commands are spared

    endings: list[asyncio.Task[None]] = []

    def end(desk: Desk) -> None:
        if endings:  # a second signal does not wait
            desk.stopping.set()
        endings.append(asyncio.create_task(wind_down(desk, cancels=cancel_on_stop)))

    async def run() -> bool:
        async with running(home, Address(host, port, tls_cert, tls_key), SystemClock()) as server:
            for number in ending_signals():
                asyncio.get_running_loop().add_signal_handler(number, end, server.desk)
            gc.freeze()  # else each full collection walks all that was imported, while orders wait
            log.info("Signoff listens on %s, and agents connect to %s/mcp", server.url, server.url)
            await server.desk.stopping.wait()
            return server.desk.store.database.is_lost and not endings

    with _store_of(home):
        start_logging(home.log_file)
    while asyncio.run(run()):
        pass
    log.info("Signoff has stopped")


def journal_entries(home: Home) -> Iterator[Entry]:
    with _store_of(home) as database:
        yield from stored_entries(database)


def verify_store(home: Home, expected_head: Head | None) -> Verdict:
    with _store_of(home) as database:
        return verify_stored(database, expected_head)


def back_up(home: Home, path: Path) -> list[str]:
    """Returns a sentence for each file that had to be left out."""
    with _store_of(home) as database:
        return backups.back_up(home, database, path, time.time_ns())


def restore(home: Home, path: Path) -> backups.Restored:
    """A home that is gone is made anew."""
    with backups.writing_to(home.path):
        home.path.mkdir(mode=0o700, parents=True, exist_ok=True)
    database = _database_of(home) if home.config_file.exists() else SqliteFile(home.store_file)
    with backups.writing_to(home.path), database, sole_owner(home):
        claim(database)
        return backups.restore(home, database, path, time.time_ns())


def add_account(
    home: Home,
    name: str | None,
    venue: str | None,
    given: Mapping[str, str],
    person: Person | None,
    *,
    seals: bool = False,
) -> NewAccount:
    if not home.config_file.exists():
        raise Refusal(Code.BAD_SETUP, f"{home.path} is not set up.", hint="Run `signoff init` first.")
    interview = Interview(home, load_config(home.config_file), person)
    return interview.add_account(name, venue, given, _operator_keys(home) if seals else {})


def seal_account(home: Home, name: str, person: Person | None = None) -> Sealed:
    operator_keys = _operator_keys(home)
    return sealing.seal_account(home, load_config(home.config_file), name, operator_keys, person)


def examine_home(home: Home, operator_key: Ed25519PrivateKey | None = None) -> Examination:
    """With `operator_key`, sealed accounts are checked at their venues too."""
    return examine(home, time.time_ns, operator_key)


def _operator_keys(home: Home) -> dict[str, str]:
    with _store_of(home) as database:
        return stored_operator_keys(database)


def _database_of(home: Home) -> Database:
    return database_of(home, load_config(home.config_file))


@contextmanager
def _store_of(home: Home) -> Iterator[Database]:
    if not is_set_up(home):
        hint = "Run `signoff init` for a new store, or `signoff restore FILE` for one that you have."
        raise Refusal(Code.BAD_SETUP, f"{home.path} is not set up.", hint=hint)
    with _database_of(home) as database:
        yield database
