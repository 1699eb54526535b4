"""The subaccount's cash, and the deposits, withdrawals and transfers that moved it."""

import asyncio
from collections.abc import Hashable, Iterator
from decimal import Decimal
from typing import TypeVar

from signoff_server.core.records import Payment
from signoff_server.venues.kalshi import replies
from signoff_server.venues.kalshi.api import BALANCE_EVERY_NS, Api
from signoff_server.venues.remote.cache import Cache
from signoff_server.venues.remote.lenient import Listed
from signoff_shared.clock import DAY_NS, SECOND_NS, Clock
from signoff_shared.money import CENT, ZERO

RECENT_NS = 3 * SECOND_NS  # longer than a pass of reconciliation waits, so a preview seldom costs a read
R = TypeVar("R", bound=replies.Dated)

_KEPT_NS = 5 * SECOND_NS
_RETURNED_WITHIN_NS = 90 * DAY_NS  # a bank can take back a payment long after it was made
_PAGE_SIZE = 100


class Cash:
    """Kalshi allows the balance to be read once a second, so all callers share a read."""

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


class Payments:
    def __init__(self, api: Api, clock: Clock) -> None:
        self._api = api
        self._kept = Cache[list[Payment]](clock, _KEPT_NS, most=1)

    async def since(self, since_ns: int) -> list[Payment]:
        day_ns = since_ns // DAY_NS * DAY_NS
        payments = await self._kept.get_or_read(day_ns, lambda: self._read(day_ns))
        return [payment for payment in payments if payment.at_ns >= since_ns]

    async def _read(self, since_ns: int) -> list[Payment]:
        own, found = self._api.subaccount, list[Payment]()
        for move in await self._rows(replies.SubaccountTransfers, "subaccounts/transfers", since_ns):
            if sign := (move.to_subaccount == own) - (move.from_subaccount == own):
                amount_usd = sign * move.amount_cents * CENT
                found.append(_moved(f"transfer:{move.transfer_id}", amount_usd, move.created_ts))
        if own:  # the bank and the margin exchange deal only with the primary
            return found
        for leg in await self._rows(replies.ExchangeTransfers, "intra_exchange_instance_transfers", since_ns):
            sign = (leg.destination == "event_contract") - (leg.source == "event_contract")
            if sign and leg.status == "complete":
                found.append(_moved(f"exchange:{leg.transfer_id}", sign * leg.amount, leg.created_ts))
        for row in await self._rows(replies.Deposits, "deposits", since_ns - _RETURNED_WITHIN_NS):
            found += _banked(f"deposit:{row.id}", (row.amount_cents - row.fee_cents) * CENT, row)
        for row in await self._rows(replies.Withdrawals, "withdrawals", since_ns - _RETURNED_WITHIN_NS):
            found += _banked(f"withdrawal:{row.id}", -row.amount_cents * CENT, row)
        return found

    async def _rows(self, reply: type[Listed[R]], route: str, since_ns: int) -> list[R]:
        """These lists have no time filter and no stated order. One seen to be newest first is left early."""
        rows: list[R] = []
        async for page in self._api.pages_if_allowed(reply, f"/portfolio/{route}", limit=_PAGE_SIZE):
            rows += page.rows
            if rows and rows[-1].created_ts < min(rows[0].created_ts, since_ns // SECOND_NS):
                break
        return rows


def _moved(ref: str, amount_usd: Decimal, at_s: int) -> Payment:
    return Payment(ref, "deposit" if amount_usd > 0 else "withdrawal", amount_usd, at_s * SECOND_NS)


def _banked(ref: str, amount_usd: Decimal, row: replies.BankPayment) -> Iterator[Payment]:
    """One that the bank returns was applied before, so it stands, and a second payment undoes it."""
    ended_s = row.finalized_ts or row.created_ts
    if row.status == "applied":
        yield _moved(ref, amount_usd, ended_s)
    elif row.status == "returned":
        yield _moved(ref, amount_usd, row.created_ts)
        yield _moved(f"{ref}:returned", -amount_usd, ended_s)
