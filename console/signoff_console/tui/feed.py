"""The console's picture of the server, kept current from the event stream."""

import asyncio
from collections.abc import Callable

from signoff_console.client import OperatorClient
from signoff_shared.api.views import AccountView, Overview, Pulse, RequestView, Session
from signoff_shared.clock import SECOND_NS, Clock
from signoff_shared.errors import Refusal
from signoff_shared.journal import Entry

_RETRY_S = 0.5
_MERGE_S = 0.03  # one approval writes several entries, which need only one overview
_POLL_REST = 5  # times as long as an overview took, so that a huge one does not take over both processes


class Feed:
    def __init__(
        self,
        client: OperatorClient,
        clock: Clock,
        on_change: Callable[[], None],
        on_entry: Callable[[Entry], None],
    ) -> None:
        self.session: Session | None = None
        self.overview: Overview | None = None
        self.waiting: dict[int, RequestView] = {}
        self.problem: Refusal | None = None
        self.seq = 0  # of the last entry heard
        self._client, self._clock = client, clock
        self._on_change, self._on_entry = on_change, on_entry
        self._server_ns = self._heard_ns = self._next_poll_ns = 0
        self._is_behind = asyncio.Event()

    @property
    def is_live(self) -> bool:
        return self.overview is not None and self.problem is None

    @property
    def now_ns(self) -> int:
        """The server's clock. Only while it cannot be heard does the console's own carry it forward."""
        return self._server_ns + (0 if self.is_live else self._clock() - self._heard_ns)

    def still_waits(self, pending_id: int) -> bool:
        request = self.waiting.get(pending_id)
        return request is not None and self.now_ns < request.expires_at_ns

    @property
    def lately(self) -> list[RequestView]:
        """The requests that have lately stopped waiting."""
        return self.overview.in_flight + self.overview.recent if self.overview else []

    @property
    def accounts(self) -> list[AccountView]:
        return self.overview.accounts if self.overview else []

    def account(self, name: str) -> AccountView | None:
        return next((account for account in self.accounts if account.name == name), None)

    def ended(self, pending_id: int) -> RequestView | None:
        return next((request for request in self.lately if request.pending_id == pending_id), None)

    def poke(self) -> None:
        self._is_behind.set()

    async def run(self) -> None:
        while True:
            try:
                await self._connect()
                async with asyncio.TaskGroup() as tasks:
                    tasks.create_task(self._listen())
                    tasks.create_task(self._keep_up())
            except* Refusal as failures:
                self.problem = next(error for error in failures.exceptions if isinstance(error, Refusal))
            self._on_change()
            await asyncio.sleep(_RETRY_S)

    async def _connect(self) -> None:
        session = await self._client.session()
        if self.session is None or self.session.server_id != session.server_id or session.head.seq < self.seq:
            self.seq = session.head.seq
        self.session, self._server_ns, self._heard_ns = session, session.now_ns, self._clock()
        await self._read_overview()

    async def _listen(self) -> None:
        async for event in self._client.events(self.seq):
            if isinstance(event, Pulse):
                self._server_ns, self._heard_ns, self.problem = event.now_ns, self._clock(), None
                # Marks, balances and dead-man refreshes change without a journal entry.
                if self._clock() >= self._next_poll_ns:
                    self.poke()
                self._on_change()
            else:
                self.seq = event.seq
                self._on_entry(event)
                self.poke()

    async def _keep_up(self) -> None:
        while await self._is_behind.wait():
            await asyncio.sleep(_MERGE_S)
            self._is_behind.clear()
            await self._read_overview()

    async def _read_overview(self) -> None:
        asked_ns = self._clock()
        self.overview = overview = await self._client.overview()
        self.waiting = {request.pending_id: request for request in overview.waiting}
        self._server_ns = max(self._server_ns, overview.now_ns)
        took_ns = self._clock() - asked_ns
        self._next_poll_ns = self._clock() + min(took_ns * _POLL_REST, 10 * SECOND_NS)
        self._on_change()
