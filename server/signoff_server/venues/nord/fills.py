"""The account's trades, each tied to its order. A trade names the maker's order, but not the taker's."""

from contextlib import suppress
from dataclasses import replace
from decimal import Decimal

from signoff_server.core.records import Fill
from signoff_server.venues.nord.catalogue import Catalogue
from signoff_server.venues.nord.log import ActionLog
from signoff_server.venues.nord.orders import Orders, action_ref, is_plain_order
from signoff_server.venues.nord.payments import Payments
from signoff_server.venues.nord.rows import TradeRow
from signoff_shared.clock import SECOND_NS, Clock, ns_of
from signoff_shared.errors import Refusal
from signoff_shared.money import MICRO

# Under the minute for which the desk reads fills again, so one that is held back is not lost.
HELD_BACK_NS = 45 * SECOND_NS
_MOST_REMEMBERED = 10_000


class Fills:
    def __init__(
        self, orders: Orders, catalogue: Catalogue, log: ActionLog, payments: Payments, clock: Clock
    ) -> None:
        self._orders, self._catalogue, self._log, self._clock = orders, catalogue, log, clock
        self._order_refs: dict[int, str] = {}  # by action; it only saves reads
        self._payments, self._liquidations = payments, set[int]()

    def remember(self, action_id: int, order_ref: str) -> None:
        self._order_refs[action_id] = order_ref
        if len(self._order_refs) > _MOST_REMEMBERED:
            del self._order_refs[next(iter(self._order_refs))]

    async def since(self, since_ns: int) -> list[Fill]:
        found: dict[tuple[int, int, str], Fill] = {}
        for role in ("taker", "maker"):
            async for trade in self._orders.trades(role, since_ns):
                if ns_of(trade.time) < since_ns:
                    continue
                if order_ref := str(trade.order_id) if role == "maker" else await self._taker_ref(trade):
                    fill = await self._fill(trade, role, order_ref)
                    if role == "taker" and trade.action_id in self._liquidations:
                        fill = replace(fill, order_ref=None, tag="liquidation")
                    found[fill.at_ns, trade.trade_id, role] = fill
        return [fill for _, fill in sorted(found.items())]

    async def _taker_ref(self, trade: TradeRow) -> str | None:
        """`None` while it may yet turn out to be the first fill of an order that then rested.

        It raises while the log is down: a guess would book an agent's fill as an outsider's, for good.
        """
        action_id = trade.action_id
        if action_id not in self._order_refs:
            logged = await self._log.entry(action_id)
            may_be_ours = logged is None or (
                is_plain_order(logged) and logged.action.place_order.HasField("client_order_id")
            )
            order = await self._orders.made_by(logged) if logged and may_be_ours else None
            if order is None and may_be_ours and self._clock() - ns_of(trade.time) < HELD_BACK_NS:
                return None
            if not (logged and is_plain_order(logged)):
                with suppress(Refusal):  # it is booked the same either way, and only lacks its tag
                    rows = await self._payments.liquidations(ns_of(trade.time) - SECOND_NS)
                    self._liquidations |= {row.action_id for row in rows}
            self.remember(action_id, order.ref if order else action_ref(action_id))
        return self._order_refs[action_id]

    async def _fill(self, trade: TradeRow, role: str, order_ref: str) -> Fill:
        is_maker = role == "maker"
        return Fill(
            ref=f"{trade.trade_id}-{role}",
            order_ref=order_ref,
            market_ref=str(trade.market_id),
            side="yes",
            action="buy" if (trade.taker_side == "bid") != is_maker else "sell",
            count=trade.base_size,
            price=trade.price,
            fee_usd=(await self._fee_usd(trade, is_maker=is_maker)).quantize(MICRO),
            is_maker=is_maker,
            at_ns=ns_of(trade.time),
        )

    async def _fee_usd(self, trade: TradeRow, *, is_maker: bool) -> Decimal:
        """The trade's own figure if it has one, and else the account's rate on its value."""
        if (stated_usd := trade.maker_fee if is_maker else trade.taker_fee) is not None:
            return abs(stated_usd)
        fees = await self._catalogue.fees()
        return (fees.maker_rate if is_maker else fees.taker_rate) * trade.base_size * trade.price
