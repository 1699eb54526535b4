"""Find a home's store, be its only writer, and watch it for damage. A standby waits here."""

import asyncio
import itertools
import logging
from collections.abc import Iterator
from contextlib import contextmanager

from filelock import FileLock, Timeout

from signoff_server.config import Config
from signoff_server.desk.context.desk import Desk
from signoff_server.desk.risk.mass_cancel import own_halt
from signoff_server.store.engines import Database, SqliteFile, postgres_url, set_stale_log_aside
from signoff_server.store.failures import explained
from signoff_server.store.integrity import check_pages, check_roots
from signoff_server.store.tx import Tx
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal, or_none
from signoff_shared.home import Home
from signoff_shared.policy import Scope

log = logging.getLogger(__name__)

STANDBY_TRIES_EVERY_S = 0.5
CHECK_ROOTS_EVERY_S = 2.0
_TURNS_AN_HOUR = 1800
_DAMAGED = "The store is damaged."
_LOCK_WAIT_S = 1.5  # a server that was just told to stop may not have let go yet


def database_of(home: Home, config: Config) -> Database:
    if config.database_url is None:
        set_stale_log_aside(home.store_file)
        return SqliteFile(home.store_file)
    try:
        from signoff_server.store.postgres import Postgres
    except ImportError:
        cause = "config.toml has database_url, and the postgres extra is not installed."
        raise Refusal(
            Code.BAD_SETUP, cause, hint="Run `pip install '.[postgres]'` in the checkout."
        ) from None
    return Postgres(postgres_url(config.database_url.get_secret_value()))


@contextmanager
def sole_owner(home: Home) -> Iterator[None]:
    lock = FileLock(home.path / "server.lock")
    try:
        lock.acquire(timeout=_LOCK_WAIT_S)
    except Timeout:
        raise _taken(str(home.path)) from None
    try:
        yield
    finally:
        lock.release()


def claim(database: Database) -> None:
    with explained(database, "opened"):
        is_ours = database.claim()
    if not is_ours:
        raise _taken(database.name)


async def stand_by(database: Database) -> None:
    """Returns once the store is this server's."""
    said = None
    while True:
        try:
            return await asyncio.to_thread(claim, database)
        except Refusal as refusal:
            if refusal.cause != said:
                log.warning("standing by: %s", said := refusal.cause)
        await asyncio.sleep(STANDBY_TRIES_EVERY_S)


async def keep_claim(desk: Desk) -> None:
    """The database takes a silent holder for dead. One that has lost the store can send nothing more.

    It steps down once the database answers again. Until then a halt may have no other server.
    """
    store = desk.store
    try:
        await store.write(lambda tx: tx.head())
    except Refusal:
        answer = await or_none(store.read(Tx.head)) if store.database.is_lost else None
        if answer:
            log.error("this server has lost its lock on %s, and steps down", store.database.name)
            desk.stopping.set()
        raise


async def watch_for_damage(desk: Desk) -> None:
    """Check the store's roots every moment, and all its pages every hour."""
    store = desk.store
    await store.first_check()
    for turn in itertools.count(1):
        if store.damage:
            break
        await asyncio.sleep(CHECK_ROOTS_EVERY_S)
        await store.check(check_roots if turn % _TURNS_AN_HOUR else check_pages)
    halt_if_damaged(desk)
    await store.check(check_pages)  # a query that meets damage cannot say where it is
    await desk.stopping.wait()


def halt_if_damaged(desk: Desk) -> None:
    """No limit or dead-man can be kept without the store, so what rests is canceled."""
    if desk.store.damage and not any(halt.reason == _DAMAGED for halt in desk.halt_state.unsaved):
        desk.halt_state.set(own_halt(Scope(), "halted", _DAMAGED, desk.clock()))
        for account in desk.accounts.values():
            account.cancel_wakeup.set()


def _taken(where: str) -> Refusal:
    return Refusal(
        Code.ALREADY_EXISTS,
        f"Another Signoff server is running on {where}, and a store has only one.",
        hint="Use that one, or end it with `signoff shutdown`.",
    )
