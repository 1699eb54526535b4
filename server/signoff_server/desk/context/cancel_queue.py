"""An account's cancels on their way: a few calls at a time, and their answers stored in bulk."""

import asyncio
import logging
from collections import OrderedDict
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from signoff_server.core.records import VenueOrder
from signoff_server.venues.protocol import ON_CANCEL_TAKEN, CancelAnswer
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.text import counted

log = logging.getLogger(__name__)

# Enough to keep a rate limit busy, and so few that a cancel asked for now is soon at the front.
CANCELS_AT_A_TIME, BATCHES_AT_A_TIME = 10, 3
_MANY = 100


@dataclass(eq=False)
class Attempt:
    """One try at one order. A halt, its timer and an agent that all want it gone share the try."""

    order: VenueOrder  # as it was last seen
    order_id: int | None  # None: it was found at the venue, and not in the store
    agent: str | None
    earlier_problem: str | None = None
    seen: VenueOrder | None = None
    problem: str | None = "It waits its turn at the venue."
    done: asyncio.Event = field(default_factory=asyncio.Event)  # answered, and stored if that could be

    @property
    def has_ended(self) -> bool:
        return self.seen is not None and self.seen.status != "open"

    def note(self, answer: CancelAnswer) -> None:
        order = self.order
        if isinstance(answer, Refusal) and answer.code is Code.ORDER_NOT_OPEN:
            # The venue has forgotten it. Its fills are booked from the venue's list of fills.
            answer = replace(order, status="filled" if order.filled_count >= order.count else "canceled")
        if isinstance(answer, VenueOrder):
            self.seen = answer
            self.problem = None if self.has_ended else "The venue still shows it as open."
        else:
            self.problem = answer.cause if answer else "The venue cannot find it."


Ask = Callable[[list[VenueOrder]], Awaitable[list[CancelAnswer]]]
Record = Callable[[list[Attempt]], Awaitable[object]]


class CancelQueue:
    def __init__(self, ask: Ask, most_in_batch: int) -> None:
        self.under_way: dict[str, Attempt] = {}  # by the order's ref
        self.unrecorded: dict[str, Attempt] = {}  # confirmed by the venue, and unknown to the store
        self._ask, self._most_in_batch = ask, most_in_batch
        self._waiting: OrderedDict[str, Attempt] = OrderedDict()
        self._answered: list[Attempt] = []
        self._senders: set[asyncio.Task[None]] = set()
        self._recorders: set[asyncio.Task[None]] = set()
        self._progress_at_s = 0.0

    def add(self, wanted: Iterable[Attempt], record: Record) -> list[Attempt]:
        """Returns the tries that will answer. A first try goes to the front, and a repeat to the back."""
        attempts = [self.under_way.get(each.order.ref) or self._admit(each) for each in wanted]
        for each in reversed(attempts):
            if each.earlier_problem is None and each.order.ref in self._waiting:
                self._waiting.move_to_end(each.order.ref, last=False)
        most_senders = CANCELS_AT_A_TIME if self._most_in_batch == 1 else BATCHES_AT_A_TIME
        for _ in range(min(most_senders - len(self._senders), len(self._waiting))):
            _start(partial(self._send, record), self._senders)
        return attempts

    async def outlast(self, work: asyncio.Future[Any], quiet_s: float) -> bool:
        """Wait for `work`, but no longer than `quiet_s` after the venue last took or confirmed a cancel."""
        now = asyncio.get_running_loop().time
        began_at_s = now()
        while not work.done() and (left_s := max(began_at_s, self._progress_at_s) + quiet_s - now()) > 0:
            await asyncio.wait([work], timeout=left_s)
        return work.done()

    async def wait_out_backlog(self, most_s: float) -> None:
        """Wait while many cancels do, for work that would take the processor and the rate limit from them."""
        with suppress(TimeoutError):
            async with asyncio.timeout(most_s):
                await all_done(list(self._waiting.values())[_MANY:])

    async def close(self) -> None:
        """What still waits is marked, and so is tried again after the next start."""
        tasks = self._senders | self._recorders
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    def _admit(self, attempt: Attempt) -> Attempt:
        self.under_way[attempt.order.ref] = self._waiting[attempt.order.ref] = attempt
        return attempt

    def _note_progress(self) -> None:
        self._progress_at_s = asyncio.get_running_loop().time()

    async def _send(self, record: Record) -> None:
        ON_CANCEL_TAKEN.set(self._note_progress)
        while count := min(len(self._waiting), self._most_in_batch):
            batch = [self._waiting.popitem(last=False)[1] for _ in range(count)]
            for attempt in batch:
                attempt.problem = "The venue has not answered yet."
            for attempt, answer in zip(batch, await self._ask([each.order for each in batch]), strict=True):
                attempt.note(answer)
            if any(attempt.has_ended for attempt in batch):
                self._note_progress()
            self._answered += batch
            if not self._recorders:  # apart from the sending, which a slow store must not hold up
                _start(partial(self._record, record), self._recorders)
            await asyncio.sleep(0)  # a simulated venue never waits, and the server has others to serve

    async def _record(self, record: Record) -> None:
        while attempts := self._answered:
            self._answered = []
            try:
                await record(attempts)
            except Exception:
                log.exception("the answers to cancels could not be stored")
            for attempt in attempts:
                del self.under_way[attempt.order.ref]
                attempt.done.set()


async def all_done(attempts: Iterable[Attempt]) -> None:
    for attempt in attempts:
        await attempt.done.wait()


def _start(work: Callable[[], Awaitable[None]], running: set[asyncio.Task[None]]) -> None:
    """It leaves `running` in its own last step. A callback would leave a gap, in which work is missed."""

    async def run() -> None:
        try:
            await work()
        finally:
            running.discard(task)

    running.add(task := asyncio.create_task(run()))


class Progress:
    """How far an operator's action has come with its cancels, if it takes long enough to be watched."""

    def __init__(self) -> None:
        self.headline = ""  # what already binds
        self.doing: Callable[[], str] | None = None  # says how far it is with what follows the cancels
        self.attempts: dict[tuple[str, str], Attempt] = {}  # the latest at each order, by account and ref

    def count(self, account: str, attempts: list[Attempt]) -> None:
        self.attempts |= {(account, each.order.ref): each for each in attempts}

    def sentence(self) -> str | None:
        if self.doing:
            return f"{self.headline} {self.doing()}".lstrip()
        if not self.attempts:
            return None
        gone = sum(each.has_ended for each in self.attempts.values())
        return f"{self.headline} {gone:,} of {counted(len(self.attempts), 'order')} gone so far…".lstrip()


# Set by whoever watches, in the task of the action. So any use case that clears orders shows its progress.
WATCHED: ContextVar[Progress] = ContextVar("watched")


def current_progress() -> Progress:
    return WATCHED.get(Progress())
