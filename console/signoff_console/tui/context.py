"""What every page and dialog shares: the server, the operator's key, and the line that reports results."""

from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from textual.screen import Screen

from signoff_console.client import OperatorClient
from signoff_console.tui.feed import Feed
from signoff_console.tui.keyring import Keyring
from signoff_console.tui.keys import Keymap
from signoff_console.tui.watchlist import Watchlist
from signoff_console.unlocking import unlock_accounts
from signoff_shared.api.actions import AnyAction, Outcome
from signoff_shared.api.markets import MarketView
from signoff_shared.api.views import InstrumentView, RequestView
from signoff_shared.clock import SECOND_NS, Clock
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.journal import Head
from signoff_shared.orders import Side

_NOTICE_NS = 15 * SECOND_NS
_READING_NS = 5 * SECOND_NS


@dataclass(frozen=True)
class Notice:
    text: str
    role: str
    until_ns: int


@dataclass(frozen=True)
class Absence:
    """What the journal gained between the last time that the console was open and this."""

    after_seq: int
    until_seq: int
    counts: dict[str, int]


@dataclass(frozen=True)
class LeftOpen:
    """What a close or a flatten has left, and why."""

    message: str
    lines: Sequence[str]


@dataclass(frozen=True)
class Subject:
    """The market that a row or a ticket is about, and the side whose prices it shows."""

    market: MarketView
    side: Side

    @classmethod
    def at(cls, account: str, instrument: InstrumentView, side: Side) -> "Subject":
        return cls(MarketView(**dict(instrument), account=account, state="unknown"), side)

    @classmethod
    def of(cls, request: RequestView) -> list["Subject"]:
        return [cls.at(request.account, leg.instrument, leg.terms.side) for leg in request.legs]


@dataclass
class Context:
    operator: str
    client: OperatorClient
    feed: Feed
    keyring: Keyring
    keymap: Keymap
    watchlist: Watchlist
    clock: Clock  # the console's own, monotonic; `feed.now_ns` is the server's
    redraw: Callable[[], None]
    ask_passphrase: Callable[[], Awaitable[object]]  # it ends when the operator has answered or declined
    open_unlocked: Callable[[Screen[None] | None], object]  # asks for the passphrase first, if need be
    look_at: Callable[[Sequence[Subject]], None]  # turns to the Markets page
    welcome: str = ""
    absence: Absence | None = None
    unresolved: list[str] = field(default_factory=list)  # what the last halt could not check
    decided_here: set[int] = field(default_factory=set)
    left_open: LeftOpen | None = None  # to be shown once no dialog is open and nothing is being typed
    left_told: set[str] = field(default_factory=set)
    _notice: Notice | None = None
    _answer_read_ns: int = 0

    @property
    def notice(self) -> Notice | None:
        return self._notice if self._notice and self.clock() < self._notice.until_ns else None

    @property
    def stopping_obstacle(self) -> str | None:
        """Stopping is worth trying even while the event stream is lost."""
        return "You are a watch-only operator. Ask one who has a key." if self.keyring.is_watch_only else None

    @property
    def signing_obstacle(self) -> str | None:
        offline = None if self.feed.is_live else "Not connected, so nothing can be approved or loosened."
        return self.stopping_obstacle or offline

    @property
    def locked_accounts(self) -> list[str]:
        return [account.name for account in self.feed.accounts if account.locked]

    def say(self, text: str, role: str = "text") -> None:
        self._notice = Notice(text, role, self.clock() + _NOTICE_NS)
        self._answer_read_ns = self.clock() + _READING_NS
        self.redraw()

    def announce(self, text: str, role: str) -> None:
        """News, which must not wipe out what came of the operator's own action before it can be read."""
        if self.clock() >= self._answer_read_ns:
            self._notice = Notice(text, role, self.clock() + _NOTICE_NS)
            self.redraw()

    def tell_left(self, left: LeftOpen) -> None:
        """Once, though both a flatten's answer and the journal tell it."""
        if not self.left_told.issuperset(left.lines):
            self.left_open = left
            self.redraw()

    @contextmanager
    def deciding(self, pending_id: int) -> Iterator[None]:
        """Noted beforehand, because the feed may hear of the decision before its own answer comes."""
        self.decided_here.add(pending_id)
        try:
            yield
        except Refusal:
            self.decided_here.discard(pending_id)
            raise

    async def act(
        self, action: AnyAction, seen: Head | None = None, on_progress: Callable[[str], None] | None = None
    ) -> Outcome:
        """Asks for the passphrase only if the server wants a signature that the console cannot give yet."""
        try:
            if action.needs_key != "always" or self.keyring.key:
                try:
                    return await self.client.act(action, self.keyring.key, seen, on_progress)
                except Refusal as refusal:
                    if refusal.code is not Code.SIGNATURE_REQUIRED:
                        raise
            await self._unlock()
            return await self.client.act(action, self.keyring.key, seen)
        finally:
            self.feed.poke()

    async def unlock_accounts(self) -> None:
        if not (self.locked_accounts and (key := self.keyring.key)):
            return
        try:
            outcome = await unlock_accounts(self.client, key)
        except Refusal as refusal:
            self.say(f"{refusal.cause} {refusal.hint}", "bad")
        else:
            is_whole = not (outcome.unresolved or outcome.orders_left)
            self.say(" ".join([outcome.message, *outcome.unresolved]), "good" if is_whole else "warn")
        self.feed.poke()

    async def _unlock(self) -> None:
        if self.keyring.is_locked:
            await self.ask_passphrase()
        if self.keyring.key is None:
            raise Refusal(Code.SIGNATURE_REQUIRED, "This needs your passphrase.", hint="Nothing changed.")
