"""What every use case is handed."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import TypeVar

from signoff_server.config import Config
from signoff_server.core.market import Names
from signoff_server.desk.context.account import Account
from signoff_server.desk.context.confirm_tokens import ConfirmTokens
from signoff_server.desk.context.events import Events, Wakeup
from signoff_server.desk.context.halt_state import HaltState
from signoff_server.desk.context.principals import Operator, Pairing, Principals
from signoff_server.desk.context.stalls import Stalls
from signoff_server.store.database import Store
from signoff_server.store.tx import Tx
from signoff_shared.api.views import InstrumentView
from signoff_shared.clock import Clock
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.home import Home
from signoff_shared.text import clip

T = TypeVar("T")

SIGNOFF = "signoff"  # the journal's actor for what the server does by itself
VENUE = "venue"


@dataclass
class Desk:
    server_id: str
    home: Home
    config: Config
    store: Store
    clock: Clock
    new_secret: Callable[[], str]  # 32 unguessable hex digits
    accounts: dict[str, Account]
    principals: Principals
    halt_state: HaltState
    events: Events
    opened_at_seq: int  # the journal's head before this server wrote to it
    tokens: ConfirmTokens
    instrument_ids: dict[tuple[str, str], int] = field(default_factory=dict)  # by account and venue's id
    instrument_refs: dict[tuple[str, int], str] = field(default_factory=dict)
    instrument_views: dict[int, InstrumentView] = field(default_factory=dict)
    instrument_names: dict[int, Names] = field(default_factory=dict)
    deadman_due_ns: dict[str, int | None] = field(default_factory=dict)  # as stored, for when the store fails
    stalls: Stalls = field(init=False)
    last_seen_ns: dict[str, int] = field(default_factory=dict)
    pairings: dict[str, Pairing] = field(default_factory=dict)  # of phones, by operator
    swept_at_ns: int = 0
    timer_wakeup: Wakeup = field(default_factory=Wakeup)
    stopping: asyncio.Event = field(default_factory=asyncio.Event)
    stopped_by: Operator | None = None
    try_alerts: Callable[[], Awaitable[str]] | None = None
    start_tasks_of: Callable[[Account], None] = lambda account: None  # one that is added while it runs
    changing_accounts: asyncio.Lock = field(default_factory=asyncio.Lock)
    config_changed_at_ns: int = 0

    def __post_init__(self) -> None:
        self.stalls = Stalls(self.clock())

    async def write_for(self, who: Operator, work: Callable[[Tx], T]) -> T:
        """A transaction on an operator's word, which must still be good when it is recorded."""

        def checked(tx: Tx) -> T:
            who.check_key_stands(tx)
            return work(tx)

        return await self.store.write(checked)

    def account(self, name: str) -> Account:
        if name not in self.accounts:
            raise Refusal(
                Code.NOT_FOUND,
                f"The server has no account named {clip(name, 40)}.",
                hint=f"It has {', '.join(self.accounts)}. `signoff doctor` checks those of config.toml.",
            )
        return self.accounts[name]
