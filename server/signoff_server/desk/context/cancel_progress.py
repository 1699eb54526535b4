"""How far an operator's action has come with its cancels, for one that takes long enough to be watched."""

from collections.abc import Callable
from contextvars import ContextVar

from signoff_server.desk.context.cancel_queue import Attempt
from signoff_shared.text import counted


class Progress:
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
