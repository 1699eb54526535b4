"""Long only and cash only. Alpaca itself would sell short and lend, and no flag on an order stops that."""

import asyncio
from decimal import Decimal

from signoff_server.core.records import Balance
from signoff_server.venues.alpaca.in_flight import CASH, InFlight, Working
from signoff_server.venues.alpaca.orders import Orders
from signoff_server.venues.alpaca.portfolio import Portfolio, contract_size
from signoff_server.venues.protocol import Refused
from signoff_server.venues.remote.cache import Cache
from signoff_shared.clock import SECOND_NS, Clock
from signoff_shared.codes import Code
from signoff_shared.money import ZERO, quantity, usd
from signoff_shared.orders import Terms

_RECENT_NS = 10 * SECOND_NS  # longer than a pass of reconciliation waits, so a preview seldom costs a call
_NO_LIMIT_MARGIN = Decimal("1.05")  # over the likely price of an outside buy that has no limit
_LATEST_ORDERS, _MOST_READ_SINGLY = 100, 2


class Cover:
    def __init__(self, portfolio: Portfolio, orders: Orders, in_flight: InFlight, clock: Clock) -> None:
        self._portfolio, self._orders, self._in_flight, self._clock = portfolio, orders, in_flight, clock
        self._read_for = Cache[bool](clock, _RECENT_NS, most=100)

    async def balances(self) -> list[Balance]:
        """The two add up to Alpaca's `cash`, which open orders leave as it is. A debt is negative."""
        if not self._portfolio.position_readings:
            await asyncio.gather(self._orders.resting(), self._portfolio.positions())
        account = await self._portfolio.account()
        held_usd = min(self._spoken_for_usd(self._in_flight.working("buy")), max(account.cash, ZERO))
        return [Balance("spot", account.cash - held_usd, held_usd)]

    async def preview(self, market_ref: str, terms: Terms) -> Refused | None:
        """Recent figures do if they are enough. Resting sales are left to the desk, which may cancel them."""
        readings = self._portfolio.cash_readings, self._portfolio.position_readings
        is_recent = all(each and self._clock() - each[-1].asked.at_ns < _RECENT_NS for each in readings)
        if is_recent and not self.shortfall(market_ref, terms, is_preview=True):
            return None
        if not (is_recent and self._read_for.get(terms)):  # a ticket on the screen asks again and again
            await self.read(market_ref, terms)
            self._read_for.put(terms, True)
        return self.shortfall(market_ref, terms, is_preview=True)

    async def read(self, market_ref: str, terms: Terms) -> None:
        """Orders first, so that a fill between the reads is counted twice and not missed."""
        if terms.action == "sell" and "/" not in market_ref:  # Alpaca itself sells no coin short
            # With those that have ended, it also shows an outside sale that filled a moment ago.
            listed = await self._orders.latest(status="all", symbols=market_ref, limit=_LATEST_ORDERS)
        else:
            listed = await self._orders.resting()
        shown = {order.ref for order in listed}
        others = self._in_flight.working(terms.action, market_ref if terms.action == "sell" else None)
        await self._read_unlisted({each.order.ref for each in others if each.order.ref} - shown)
        if terms.action == "sell":
            await self._portfolio.positions()
        else:
            await asyncio.gather(self._portfolio.positions(), self._portfolio.account())

    def shortfall(
        self, market_ref: str, terms: Terms, *, is_preview: bool = False, is_replaced_gone: bool = False
    ) -> Refused | None:
        """By what has been read. An order that this one replaces is cancelled only just before the send."""
        rivals = self._in_flight.working(terms.action, market_ref)
        if terms.replaces_order_id and not is_replaced_gone and rivals:
            replaced = max(rivals, key=_cost_usd if terms.action == "buy" else lambda each: each.count)
        else:
            replaced = None
        rivals = [each for each in rivals if each is not replaced and not each.is_waiting_leg]
        if terms.action == "sell":
            return self._oversold(market_ref, terms, None if is_preview else rivals, replaced)
        is_short = self._portfolio.position_readings[-1].amounts.get(market_ref, ZERO) < 0
        if terms.reduce_only or is_short:
            refused = self._past_short(market_ref, terms, [] if is_preview else rivals)
            if refused or terms.reduce_only:
                return refused
        return self._overspent(
            market_ref, terms, [each for each in self._in_flight.working("buy") if each is not replaced]
        )

    def _oversold(
        self, market_ref: str, sale: Terms, rivals: list[Working] | None, replaced: Working | None
    ) -> Refused | None:
        held = free = max(self._in_flight.at_least(market_ref, self._portfolio.position_readings), ZERO)
        if rivals is not None:
            unpromised = self._portfolio.unpromised_counts.get(market_ref, held)
            freed = self._in_flight.freed_count(market_ref) + (replaced.count if replaced else ZERO)
            free = max(min(held - sum(each.count for each in rivals), unpromised + freed), ZERO)
        if sale.count <= free:
            return None
        promised = f", of which {quantity(free)} is not promised to another order" if free < held else ""
        reason = f"The account holds {quantity(held)} {market_ref}{promised}. Signoff never sells short."
        return Refused(Code.INSUFFICIENT_POSITION, reason)

    def _past_short(self, market_ref: str, buy: Terms, rivals: list[Working]) -> Refused | None:
        short = self._in_flight.at_least(market_ref, self._portfolio.position_readings, sign=-1)
        left = max(short - sum(each.count for each in rivals), ZERO)
        if buy.count <= left:
            return None
        reason = (
            f"This buy may only cover a short position in {market_ref}, and {quantity(left)} is left of it."
        )
        return Refused(Code.INSUFFICIENT_POSITION, reason)

    def _overspent(self, market_ref: str, buy: Terms, others: list[Working]) -> Refused | None:
        """Never by `buying_power`, which includes what Alpaca would lend."""
        cash_usd = self._in_flight.at_least(CASH, self._portfolio.cash_readings)
        free_usd, why = cash_usd - self._spoken_for_usd(others), "Signoff never borrows."
        account = self._portfolio.last_account
        settled_usd = account.non_marginable_buying_power if account and "/" in market_ref else None
        if settled_usd is not None and settled_usd < free_usd and not buy.replaces_order_id:
            free_usd, why = settled_usd, "Alpaca takes only settled cash for crypto."
        if (needed_usd := buy.count * buy.limit_price) <= free_usd:
            return None
        if unpriced := next((each.order for each in others if _cost_usd(each).is_infinite()), None):
            why = f"An outside order to buy {unpriced.market_ref} has no price, so it may take all the cash."
        reason = f"It needs {usd(needed_usd)}, and {usd(max(free_usd, ZERO))} of cash is free. {why}"
        return Refused(Code.INSUFFICIENT_BALANCE, reason)

    def _spoken_for_usd(self, buys: list[Working]) -> Decimal:
        account = self._portfolio.last_account
        owed_usd = abs((account and account.pending_reg_taf_fees) or ZERO)
        return sum(map(_cost_usd, buys), self._portfolio.short_usd + owed_usd)

    async def _read_unlisted(self, refs: set[str]) -> None:
        """An order that has left the list has filled or ended, or is too new for it."""
        if len(refs) > _MOST_READ_SINGLY:
            refs -= {order.ref for order in await self._orders.latest(status="all", limit=_LATEST_ORDERS)}
        await asyncio.gather(*map(self._orders.read, refs))


def _cost_usd(buy: Working) -> Decimal:
    order = buy.order
    if buy.is_waiting_leg:
        return ZERO
    if buy.notional_usd is not None:
        return max(buy.notional_usd - order.filled_count * order.limit_price, ZERO)
    if not order.has_limit and not order.limit_price:
        return Decimal("Infinity")
    cost_usd = buy.count * contract_size(order.market_ref) * order.limit_price
    return cost_usd if order.has_limit else cost_usd * _NO_LIMIT_MARGIN
