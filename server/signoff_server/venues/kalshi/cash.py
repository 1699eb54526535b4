"""The subaccount's cash. Kalshi allows its balance to be read once a second, so all callers share a read."""

import asyncio
from collections.abc import Hashable
from decimal import Decimal

from signoff_server.venues.kalshi import replies
from signoff_server.venues.kalshi.api import BALANCE_EVERY_NS, Api
from signoff_server.venues.remote.cache import Cache
from signoff_shared.clock import SECOND_NS, Clock
from signoff_shared.money import ZERO

RECENT_NS = 3 * SECOND_NS  # longer than a pass of reconciliation waits, so a preview seldom costs a read


class Cash:
    def __init__(self, api: Api, clock: Clock) -> None:
        self._api = api
        self._current = Cache[replies.Balance](clock, BALANCE_EVERY_NS, most=1)  # by `_moves`
        self._recent = Cache[replies.Balance](clock, RECENT_NS, most=1)
        self._by_shard = Cache[list[replies.SubaccountBalance]](clock, RECENT_NS, most=1)
        self._reading = asyncio.Lock()
        self._latest: dict[str, Hashable] = {}
        self._moves = 0

    def note(self, kind: str, latest: Hashable) -> None:
        """The newest fill, settlement or payment. If it is news, no earlier read of the balance will do."""
        if self._latest.get(kind) != latest:
            self._latest[kind] = latest
            self._moves += 1

    async def current(self) -> replies.Balance:
        async with self._reading:
            moves = self._moves
            return await self._current.get_or_read(moves, self._read)

    async def spendable_usd(self, shard: int, needed_usd: Decimal) -> tuple[Decimal, Decimal]:
        """The most that there can be on one shard, and on all. A recent figure does if it is enough."""
        if (cash := self._recent.get("all")) is None or await self._on_shard_usd(cash, shard) < needed_usd:
            cash = await self.current()
        return await self._on_shard_usd(cash, shard), cash.balance_dollars

    async def shards_usd(self, cash: replies.Balance) -> dict[int, Decimal] | None:
        """`None` if Kalshi will not say. The balance's own breakdown adds up all subaccounts."""
        if not cash.balance_breakdown:
            return None
        of_all = {row.exchange_index: row.balance for row in cash.balance_breakdown}
        if sum(of_all.values()) == cash.balance_dollars:
            return of_all
        rows = await self._by_shard.get_or_read(cash.model_dump_json(), self._read_subaccounts)
        own = {
            row.exchange_index: row.balance for row in rows if row.subaccount_number == self._api.subaccount
        }
        return own or None

    async def _on_shard_usd(self, cash: replies.Balance, shard: int) -> Decimal:
        shards_usd = await self.shards_usd(cash)
        return cash.balance_dollars if shards_usd is None else shards_usd.get(shard, ZERO)

    async def _read(self) -> replies.Balance:
        return self._recent.put("all", self._api.parse(replies.Balance, await self._api.fetch_balance()))

    async def _read_subaccounts(self) -> list[replies.SubaccountBalance]:
        reply = await self._api.read_if_allowed(replies.SubaccountBalances, "/portfolio/subaccounts/balances")
        return (reply and reply.subaccount_balances) or []
