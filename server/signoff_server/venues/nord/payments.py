"""Cash that moved without a trade: funding, deposits, withdrawals and liquidation fees."""

import asyncio
from collections.abc import AsyncIterator
from decimal import Decimal

from signoff_server.core.records import Payment
from signoff_server.venues.nord.api import Api, rfc3339
from signoff_server.venues.nord.catalogue import Catalogue
from signoff_server.venues.nord.rows import FundingRow, LiquidationRow, Paged, TransferRow
from signoff_shared.clock import HOUR_NS, Clock, ns_of
from signoff_shared.money import MICRO
from signoff_shared.orders import PaymentKind

_LISTED_LATE_NS = 2 * HOUR_NS


class Payments:
    def __init__(self, api: Api, catalogue: Catalogue, clock: Clock) -> None:
        self._api, self._catalogue, self._clock = api, catalogue, clock
        self._history = f"/account/{api.account_id}/history"
        self._found: dict[str, Payment] = {}
        self._span_ns: tuple[int, int] | None = None  # that `_found` covers
        self._reading: asyncio.Task[None] | None = None

    async def since(self, since_ns: int) -> list[Payment]:
        """Weeks of hourly funding take longer to read than a caller waits, so a read goes on without it."""
        if self._reading and not self._reading.done():
            await asyncio.shield(self._reading)
        self._reading = asyncio.create_task(self._catch_up(since_ns))
        self._reading.add_done_callback(lambda done: done.cancelled() or done.exception())
        await asyncio.shield(self._reading)
        return sorted(self._found.values(), key=lambda payment: (payment.at_ns, payment.ref))

    async def liquidations(self, since_ns: int) -> list[LiquidationRow]:
        """Of this account, which may also have liquidated others."""
        rows = self._api.rows(Paged[LiquidationRow], f"{self._history}/liquidation", since=rfc3339(since_ns))
        return [row async for row in rows if row.liquidatee_id == self._api.account_id]

    async def _catch_up(self, since_ns: int) -> None:
        from_ns, asked_at_ns = since_ns, self._clock()
        if self._span_ns and self._span_ns[0] <= since_ns:
            from_ns = max(since_ns, self._span_ns[1] - _LISTED_LATE_NS)
        found = self._found | {each.ref: each async for each in self._read(from_ns) if each.amount_usd}
        self._found = {ref: each for ref, each in found.items() if each.at_ns >= since_ns}
        self._span_ns = (since_ns, asked_at_ns)

    async def _read(self, since_ns: int) -> AsyncIterator[Payment]:
        since = rfc3339(since_ns)
        async for due in self._api.rows(Paged[FundingRow], f"{self._history}/funding", since=since):
            ref, at_ns = str(due.market_id), ns_of(due.time)
            yield Payment(f"funding:{ref}:{at_ns}", "funding", _usd(due.funding_pnl), at_ns, ref)
        signs: dict[PaymentKind, int] = {"deposit": 1, "withdrawal": -1}
        for kind, sign in signs.items():
            async for row in self._api.rows(Paged[TransferRow], f"{self._history}/{kind}", since=since):
                if row.token_id == await self._catalogue.usdc_id():
                    yield Payment(
                        f"{kind}:{row.action_id}", kind, sign * _usd(abs(row.amount)), ns_of(row.time)
                    )
        for each in await self.liquidations(since_ns):
            market_ref = None if each.market_id is None else str(each.market_id)
            yield Payment(
                f"liquidation:{each.action_id}", "fee", -_usd(abs(each.fee)), ns_of(each.time), market_ref
            )


def _usd(amount: Decimal) -> Decimal:
    return amount.quantize(MICRO)
