"""The Data API's list of a wallet's positions. An old wallet's is mostly lost bets, which are read once."""

import asyncio

from signoff_server.venues.polymarket.hosts import Hosts, Params, every_page
from signoff_server.venues.polymarket.rows import DataPage, Holding
from signoff_server.venues.remote.lenient import OddPositions, OddRow
from signoff_shared.clock import SECOND_NS, Clock
from signoff_shared.errors import Refusal

_MOST_PER_PAGE, _SPARE_ROWS, _CONDITIONS_PER_CALL = 1000, 50, 20
_LISTED_LATE_S = 300


class PositionList:
    def __init__(self, hosts: Hosts, wallet: str, clock: Clock) -> None:
        self.odd = OddPositions("Polymarket")
        self._hosts, self._wallet, self._clock = hosts, wallet, clock
        self._expected: dict[str, str] = {}  # the market of each token that was last listed, and not as lost
        self._read_at_s: int | None = None
        self._walk_cursor: str | None = None
        self._odd_rows: list[OddRow] = []
        self._reading = asyncio.Lock()

    async def read(self) -> dict[str, Holding]:
        """By token. Lost bets may be left out, except those that the last read had as something else."""
        async with self._reading:
            started_at_s, self._odd_rows = self._clock() // SECOND_NS, []
            rows, is_whole = await self._down_to_the_lost()
            if not is_whole:
                rows += await self._among_the_lost({row.token_id for row in rows}, started_at_s)
            held = {row.token_id: row for row in rows if row.current_size > 0}
            self._expected = {token: row.condition_id for token, row in held.items() if not row.is_lost}
            self._read_at_s = started_at_s
            self.odd.note(self._odd_rows)
            return held

    async def _down_to_the_lost(self) -> tuple[list[Holding], bool]:
        """The most valuable come first. Also returns whether that was the whole list."""
        limit = _MOST_PER_PAGE if self._read_at_s is None else len(self._expected) + _SPARE_ROWS
        is_whole = True

        async def read(cursor: str | None) -> tuple[list[Holding], str | None]:
            nonlocal is_whole
            rows, after = await self._page({"limit": min(limit, _MOST_PER_PAGE)}, cursor)
            is_whole = not (after and rows and rows[-1].is_lost)
            return rows, after if is_whole else None

        return await every_page(read), is_whole

    async def _among_the_lost(self, seen: set[str], now_s: int) -> list[Holding]:
        """An open position that is priced at nothing is sorted among them."""
        if self._read_at_s is None:
            await self._walk()
        rows = await self._all({"start": (self._read_at_s or now_s) - _LISTED_LATE_S})
        seen = seen | {row.token_id for row in rows}
        refs = list({ref: None for token, ref in self._expected.items() if token not in seen})
        for start in range(0, len(refs), _CONDITIONS_PER_CALL):
            rows += await self._all({"condition": ",".join(refs[start : start + _CONDITIONS_PER_CALL])})
        return rows

    async def _walk(self) -> None:
        """Through the whole list. If its caller runs out of time, the next goes on from the same page."""
        while self._walk_cursor != "":
            try:
                rows, after = await self._page({}, self._walk_cursor)
            except Refusal:
                self._walk_cursor = None  # the cursor itself may be what is refused
                raise
            self._expected |= {row.token_id: row.condition_id for row in rows if not row.is_lost}
            self._walk_cursor = after or ""

    async def _all(self, filters: Params) -> list[Holding]:
        return await every_page(lambda cursor: self._page(filters, cursor))

    async def _page(self, filters: Params, cursor: str | None) -> tuple[list[Holding], str | None]:
        # By default the list leaves out archived markets, and holdings under a tenth of a share.
        params = {"user": self._wallet, "include_archived": True, "filter_amount": "0.01"}
        params |= {"sort_by": "CURRENT_VALUE", "limit": _MOST_PER_PAGE, **filters, "cursor": cursor}
        page = await self._hosts.data.get(DataPage[Holding], "/v2/positions", params, urgent=True)
        self._odd_rows += page.data.odd
        return list(page.data), page.pagination.next_cursor
