"""The halts in force, held in memory so that they bind at once, whatever the store can or cannot write."""

import asyncio
import logging
from pathlib import Path

from signoff_server.desk.context.order_owners import OrderOwners
from signoff_server.store.principals import stored_halts
from signoff_server.store.tx import Tx
from signoff_shared.api.views import HaltView
from signoff_shared.files import rename, sync_folder
from signoff_shared.policy import TradingState

log = logging.getLogger(__name__)


def strictest(halts: list[HaltView], agent: str | None, account: str) -> HaltView | None:
    covering = [halt for halt in halts if halt.scope.covers(agent, account)]
    return max(covering, key=lambda halt: halt.level == "halted", default=None)


def stops(
    halts: list[HaltView], agent: str | None, account: str, *, is_exit: bool, placed_at_ns: int = 0
) -> HaltView | None:
    """The halt under which such an order may neither be sent nor rest. `agent` None is an outside order.

    An outside order placed after the halt is left alone: it may be a person closing a position by hand.
    """
    reaching = [halt for halt in halts if agent or (halt.outside_too and placed_at_ns <= halt.since_ns)]
    halt = strictest(reaching, agent, account)
    return halt if halt and (halt.level == "halted" or not is_exit) else None


def suspending(halts: list[HaltView], account: str) -> HaltView | None:
    """The halt under which no stop fires. One on an agent alone leaves that agent's positions protected."""
    halt = strictest(halts, None, account)
    return halt if halt and halt.level == "halted" else None


class HaltState:
    """While a halt is not yet in the store, a marker file says so, and the next start comes up halted.

    The marker is set by renaming a file that already exists, which a full disk still allows.
    """

    def __init__(self, home: Path, stored: list[HaltView]) -> None:
        self.stored = stored
        self.unsaved: list[HaltView] = []
        self.saving = asyncio.Lock()
        self.order_owners = OrderOwners(home / "resting.jsonl")
        self._clear_file, self._set_file = home / "latch.off", home / "latch.set"
        self.was_set_at_start = self._set_file.exists()
        if not self.was_set_at_start:
            self._clear_file.touch()

    @property
    def halts(self) -> list[HaltView]:
        return self.stored + self.unsaved

    def state(self, agent: str | None, account: str) -> TradingState:
        halt = strictest(self.halts, agent, account)
        return halt.level if halt else "trading"

    def set(self, halt: HaltView) -> bool:
        """Returns whether the marker is on disk."""
        self.unsaved = [*self.unsaved, halt]
        return self._rename(self._clear_file, self._set_file)

    def saved(self, halt: HaltView) -> None:
        self.unsaved = [other for other in self.unsaved if other is not halt]
        if not self.unsaved:
            self._rename(self._set_file, self._clear_file)

    def follow(self, tx: Tx) -> None:
        """Call this in a transaction that changes the stored halts."""
        stored = stored_halts(tx)
        tx.after_commit(lambda: setattr(self, "stored", stored))

    def _rename(self, old: Path, new: Path) -> bool:
        try:
            if old.exists():
                rename(old, new)
            else:
                new.touch()
                sync_folder(new.parent)
        except OSError as error:
            log.error("cannot write %s: %s", new, error.strerror)
        return new.exists()
