"""The store: one writer thread, so that every check and the change that it guards are one step."""

import asyncio
import logging
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar

from sqlalchemy.exc import SQLAlchemyError

from signoff_server.store.engines import Database
from signoff_server.store.failures import StoreFailure, Trouble, failure_of
from signoff_server.store.integrity import Check, check_pages, check_roots
from signoff_server.store.timekeeping import WatchedClock
from signoff_server.store.tx import Tx
from signoff_shared.clock import Clock
from signoff_shared.journal import Entry

T = TypeVar("T")

log = logging.getLogger(__name__)

FIRST_CHECK_WAIT_S = 2.0  # a large store takes so long to read that an approval would lapse
_READERS, _SCANNERS = 3, 2


class Store:
    """Whatever goes wrong in the database, a caller gets a `Refusal` with the code `store_unavailable`."""

    def __init__(
        self, database: Database, clock: Clock, threads: Callable[[int], Executor] = ThreadPoolExecutor
    ) -> None:
        self.database = database
        self.on_entries: Callable[[list[Entry]], None] = lambda entries: None
        self.damage: StoreFailure | None = None  # once it is found, nothing more is written
        self._outage: StoreFailure | None = None  # why the last write failed, until the journal grows again
        self.clock = WatchedClock(clock)
        self._writer, self._readers = threads(1), threads(_READERS)
        self._scanner = threads(_SCANNERS)
        self._first_check: Future[None] | None = None
        self._awaited_until_s = 0.0
        self._reads: set[asyncio.Future[Any]] = set()

    @property
    def failure(self) -> StoreFailure | None:
        return self.damage or self._outage

    @property
    def problem(self) -> str | None:
        """Why it cannot be written, and what to do about that."""
        return self.failure.in_full if self.failure else None

    def start_checking(self) -> None:
        """Check its roots now and every page in the background, so that a large store starts as fast."""
        self._check_now(check_roots)
        self._first_check = self._scanner.submit(self._check_now, check_pages)
        self._awaited_until_s = time.monotonic() + FIRST_CHECK_WAIT_S

    async def first_check(self) -> None:
        """Returns once every page has been read, or that has had its moment and goes on by itself."""
        left_s = self._awaited_until_s - time.monotonic()
        if left_s > 0 and self._first_check and not self._first_check.done():
            await asyncio.wait([asyncio.wrap_future(self._first_check)], timeout=left_s)

    async def check(self, how: Check) -> None:
        await asyncio.get_running_loop().run_in_executor(self._scanner, self._check_now, how)

    async def write(self, work: Callable[[Tx], T]) -> T:
        """Run `work` as one transaction, even if the caller is cancelled. If it raises, nothing changes."""
        loop = asyncio.get_running_loop()

        def commit() -> T:
            result, tx = self.write_now(work)
            loop.call_soon_threadsafe(self._announce, tx)
            return result

        return await asyncio.shield(loop.run_in_executor(self._writer, commit))

    async def read(self, work: Callable[[Tx], T]) -> T:
        """Run `work` on one consistent view. It never waits for a writer."""
        reading = asyncio.get_running_loop().run_in_executor(self._readers, self.read_now, work)
        self._reads.add(reading)
        reading.add_done_callback(self._reads.discard)
        return await reading

    async def earlier_reads(self) -> None:
        """Returns once each `read` that began before now, and so may lack the last write, has ended."""
        if self._reads:
            await asyncio.wait(self._reads)

    async def scan(self, work: Callable[[Tx], T]) -> T:
        """A `read` that may go through all of history, and so must not take the threads that a halt needs."""
        return await asyncio.get_running_loop().run_in_executor(self._scanner, self.read_now, work)

    async def read_inline(self, work: Callable[[Tx], T]) -> T:
        """A `read` of a few indexed rows. From a local file, that costs less than the trip to a thread."""
        return await self.read(work) if self.database.can_be_lost else self.read_now(work)

    def write_now(self, work: Callable[[Tx], T]) -> tuple[T, Tx]:
        """Only for the writer thread, or a process that runs no server."""
        if self.damage:  # a write could spread it, and no order is sent without one
            raise StoreFailure(Trouble.DAMAGED, self.damage.cause)
        try:
            with (
                self.database.writer.begin() as connection
            ):  # it takes the lock, so the time follows any wait
                now_ns, set_back_ns = self.clock.read()
                tx = Tx(connection, now_ns)
                self.clock.move_deadlines(tx, set_back_ns)
                result = work(tx)
                tx.flush()
            self.clock.deadlines_moved(set_back_ns)
        except SQLAlchemyError as error:
            failure = self._explain(error, "written")
            if failure.trouble is not Trouble.FAULT:
                if self.problem is None:
                    log.error("%s", failure.in_full)
                self._outage = failure
            raise failure from error
        if tx.entries:  # a transaction that writes nothing succeeds on a full disk too
            self._outage = None
        return result, tx

    def read_now(self, work: Callable[[Tx], T]) -> T:
        with self.reading() as tx:
            return work(tx)

    @contextmanager
    def reading(self) -> Iterator[Tx]:
        try:
            with self.database.reader.begin() as connection:
                yield Tx(connection, self.clock.read()[0])
        except SQLAlchemyError as error:
            raise self._explain(error, "read") from error
        except LookupError as error:  # a row that must exist
            if self.damage is None:
                raise
            raise StoreFailure(Trouble.DAMAGED, self.damage.cause) from error

    def note_damage(self, damage: StoreFailure) -> None:
        if self.damage is None or self.damage.cause != damage.cause:
            log.error("%s", damage.in_full)
        self.damage = damage

    def close(self) -> None:
        self._scanner.shutdown(cancel_futures=True)
        self._readers.shutdown()
        self._writer.shutdown()

    def _check_now(self, how: Check) -> None:
        try:
            how(self.database)
        except StoreFailure as failure:
            if failure.trouble is Trouble.DAMAGED:  # any other trouble shows when it is next used
                self.note_damage(failure)

    def _explain(self, error: SQLAlchemyError, verb: str) -> StoreFailure:
        failure = failure_of(self.database, error, "The store", verb)
        if failure.trouble is Trouble.DAMAGED and self.damage is None:
            self.note_damage(failure)
        elif failure.trouble is Trouble.FAULT and self.damage is None:
            log.error("%s", failure.cause, exc_info=error)
        return StoreFailure(Trouble.DAMAGED, self.damage.cause) if self.damage else failure

    def _announce(self, tx: Tx) -> None:
        for effect in tx.effects:
            effect()
        if tx.entries:
            self.on_entries(tx.entries)
