"""Notice when the clock is set back, and move the stored deadlines with it, so that none gains time.

The machine's uptime cannot be set, and counts sleep. So the clock less the uptime, which is when the machine
started, falls only when the clock is set back. A clock with no uptime is caught going backwards.
"""

import socket
import sys
import threading
import time

from pydantic import JsonValue
from sqlmodel import col

from signoff_server.store.principals import agents_with_deadman
from signoff_server.store.records import EntryRow, RequestRow
from signoff_server.store.tables import EntryTable, RequestTable
from signoff_server.store.tx import Tx
from signoff_shared.clock import SECOND_NS, Clock, span
from signoff_shared.journal import sha256
from signoff_shared.orders import State

LEAST_STEP_NS = SECOND_NS  # smaller steps add up until they are this much

_NOTES_BOOT = ("server.started", "server.stopped", "clock.set_back")


class SystemClock:
    def __call__(self) -> int:
        return time.time_ns()

    def uptime_ns(self) -> int:
        if sys.platform == "linux":
            return time.clock_gettime_ns(time.CLOCK_BOOTTIME)
        if sys.platform == "darwin":  # where `monotonic_ns` stops during sleep, and this does not
            return time.clock_gettime_ns(time.CLOCK_MONOTONIC)
        return time.monotonic_ns()


class WatchedClock:
    def __init__(self, clock: Clock) -> None:
        self._clock, self._uptime_ns = clock, getattr(clock, "uptime_ns", None)
        self._lock = threading.Lock()
        self._booted_at_ns: int | None = None
        self._set_back_ns = 0
        self._heeded_ns = 0  # how much of that the stored deadlines have been moved by
        self.opened_at_ns = self._steady_ns()

    def read(self) -> tuple[int, int]:
        """The time, and how far in all the clock has been set back."""
        uptime_ns = self._uptime_ns or (lambda: 0)
        with self._lock:
            # The uptime is read on both sides, so that a pause in between is not taken for a step.
            before_ns, now_ns, after_ns = uptime_ns(), self._clock(), uptime_ns()
            if self._booted_at_ns is None or now_ns - after_ns > self._booted_at_ns:
                self._booted_at_ns = now_ns - after_ns
            elif (step_ns := self._booted_at_ns - (now_ns - before_ns)) >= LEAST_STEP_NS:
                self._set_back_ns += step_ns
                self._booted_at_ns -= step_ns
            return now_ns, self._set_back_ns

    def open_for_ns(self) -> int:
        """How long this process has had the store, however the clock has been set since."""
        return self._steady_ns() - self.opened_at_ns

    def _steady_ns(self) -> int:
        return int(self._uptime_ns()) if self._uptime_ns else sum(self.read())

    @property
    def has_deadlines_to_move(self) -> bool:
        return self._set_back_ns > self._heeded_ns

    def move_deadlines(self, tx: Tx, set_back_ns: int) -> None:
        """Every write starts with this, so no deadline is checked or made before the others have moved."""
        if not (step_ns := set_back_ns - self._heeded_ns):
            return
        for request in tx.all(RequestRow, col(RequestTable.state) == State.PENDING):
            request.created_at_ns -= step_ns
            request.expires_at_ns -= step_ns
        for agent in agents_with_deadman(tx):
            agent.deadman_due_ns = (agent.deadman_due_ns or 0) - step_ns
        summary = f"The clock was set back by {span(step_ns)}. Every deadline has moved with it."
        tx.record("clock.set_back", "signoff", summary, data=self.boot())

    def deadlines_moved(self, set_back_ns: int) -> None:
        self._heeded_ns = set_back_ns

    def boot(self) -> dict[str, JsonValue]:
        """For the journal, where the next server on this machine looks for it."""
        return {"machine": _machine(), "booted_at_ns": self._booted_at_ns} if self._uptime_ns else {}

    def was_set_back_while_down(self, tx: Tx) -> bool:
        """Ask before this server's first journal entry."""
        newest = tx.find(EntryRow, tx.head().seq)
        if newest and newest.at_ns - tx.now_ns >= LEAST_STEP_NS:
            return True
        noting_boot = col(EntryTable.kind).in_(_NOTES_BOOT)
        match [
            each.data for each in tx.all(EntryRow, noting_boot, order_by=col(EntryTable.seq).desc(), limit=1)
        ]:
            case [{"machine": machine, "booted_at_ns": int(then_ns)}] if (
                self._uptime_ns and machine == _machine()
            ):
                return then_ns - (self._booted_at_ns or 0) >= LEAST_STEP_NS
        return False


def _machine() -> str:
    return sha256(socket.gethostname())[:16]
