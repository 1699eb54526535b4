"""A simulated account's orders, fills and positions. The paper and shadow venues both keep one."""

from abc import ABC, abstractmethod
from contextlib import AbstractContextManager
from dataclasses import replace
from decimal import ROUND_CEILING, Decimal
from typing import ClassVar

from signoff_server.core.lots import coin_fee_usd
from signoff_server.core.market import Level, Market
from signoff_server.core.records import Balance, Fill, Position, Settlement, VenueOrder
from signoff_server.venues.paper.file import PaperFile
from signoff_server.venues.paper.state import Account, Order, ReceivedOrder, State
from signoff_server.venues.protocol import Accepted, Prepared, Refused, Unknown
from signoff_shared.api.actions import PaperFault
from signoff_shared.clock import MILLISECOND_NS
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.money import ZERO
from signoff_shared.orders import Action, Side, Terms, on_side


class Blotter:
    noun: ClassVar[str]  # what messages call it
    _ref_prefix: ClassVar[str] = ""

    def __init__(self, file: PaperFile, state: State) -> None:
        self.file, self.state = file, state
        self.resting = {order.seq: order for order in sorted(file.open_orders(), key=lambda each: each.seq)}

    @property
    def now_ns(self) -> int:
        return self.state.now_ns

    @property
    def account(self) -> Account:
        return self.state.account

    def positions(self) -> list[Position]:
        return [
            Position(market_ref, side, lot.count, lot.average_price)
            for market_ref, lots in sorted(self.account.lots.items())
            for side, lot in lots.items()
        ]

    def is_margined(self, market_ref: str) -> bool:
        return False

    def spot_balance(self) -> Balance:
        """A resting buy holds its price and no fee, since a maker pays none in cash."""
        held_usd = ZERO
        for order in self.resting.values():
            if order.terms.action == "buy" and not self.is_margined(order.market_ref):
                held_usd += order.left * order.terms.limit_price
        return Balance("spot", self.account.spot_usd - held_usd, held_usd)

    def closable(self, market_ref: str, terms: Terms) -> Decimal:
        """How many contracts an order on these terms could close."""
        held = self.account.lot(market_ref, terms.side).count
        return max(ZERO, held if terms.action == "sell" else -held)

    def cancel_uncovered(self, orders: list[Order]) -> None:
        """These must never open a position, so each goes when its contracts do. Older ones stay."""
        promised = ZERO
        for order in orders:
            if promised + order.left > self.closable(order.market_ref, order.terms):
                self.cancel(order)
            else:
                promised += order.left

    def orders_in(self, market_ref: str) -> list[Order]:
        """Resting orders, oldest first."""
        return [order for order in self.resting.values() if order.market_ref == market_ref]

    def new_order(self, prepared: Prepared) -> Order:
        """It does not deduplicate: a doubled send makes two orders, where it can be seen."""
        terms = Terms.model_validate_json(prepared.payload)
        return Order(self.state.next_seq(), prepared.identity, prepared.market_ref, terms, self.now_ns)

    def save(self, order: Order) -> None:
        if order.status == "open":
            self.resting[order.seq] = order
        else:
            self.resting.pop(order.seq, None)
        self.file.save_order(self.ref("order", order.seq), order)

    def cancel(self, order: Order) -> None:
        order.status = "canceled"
        self.state.next_seq()
        self.save(order)

    def decrease(self, order: Order, resting_count: Decimal) -> None:
        """To nothing, it is a cancel."""
        if resting_count <= 0:
            self.cancel(order)
        else:
            order.terms = order.terms.with_count(order.filled_count + resting_count)
            self.state.next_seq()
            self.save(order)

    def fill(self, market: Market, order: Order, count: Decimal, price: Decimal, *, is_maker: bool) -> None:
        """`price` is of the order's side. The caller saves the order."""
        terms = order.terms
        self.record_fill(
            market, self.ref("order", order.seq), terms.side, terms.action, Level(price, count), is_maker
        )
        order.filled_count += count
        if not order.left:
            order.status = "filled"

    def record_fill(
        self, market: Market, order_ref: str | None, side: Side, action: Action, level: Level, is_maker: bool
    ) -> None:
        """With no order, it is a liquidation."""
        fill = Fill(
            ref=self.ref("fill", self.state.next_seq()),
            order_ref=order_ref,
            market_ref=market.ref,
            side=side,
            action=action,
            count=level.count,
            price=level.price,
            fee_usd=market.fee_usd(level.count, level.price, is_maker=is_maker),
            is_maker=is_maker,
            at_ns=self.now_ns,  # on real prices too: the desk looks back only a little way for fills
            tag="normal" if order_ref else "liquidation",
        )
        if action == "buy" and market.fees.is_taken_from_buys:
            rate = market.fees.maker_rate if is_maker else market.fees.taker_rate
            fee_count = (fill.count * rate).quantize(market.count_step, ROUND_CEILING)
            fill = replace(fill, fee_count=fee_count, fee_usd=coin_fee_usd(fee_count, fill.price))
        self._book(market, fill)
        self.file.fills.append(order_ref, fill.at_ns, fill)
        self.state.last_fill_at_ns = fill.at_ns

    def _book(self, market: Market, fill: Fill) -> None:
        signed_count = fill.count - fill.fee_count if fill.action == "buy" else -fill.count
        fee_usd = fill.fee_count * fill.price or fill.fee_usd  # unrounded, so that cash pays for the count
        self._trade(market, fill.side, signed_count, fill.price, fee_usd)

    def settle(self, market: Market, yes_price: Decimal) -> None:
        for side, lot in self.account.lots.get(market.ref, {}).items():
            self._trade(market, side, -lot.count, on_side(yes_price, side))
        self.file.settlements.append(market.ref, self.now_ns, Settlement(market.ref, yes_price, self.now_ns))

    def _trade(
        self, market: Market, side: Side, signed_count: Decimal, price: Decimal, fee_usd: Decimal = ZERO
    ) -> None:
        """A margined trade moves cash only by the gain that it realises. Any other is paid for in full."""
        account = self.account
        lot, gain = account.lot(market.ref, side).after(signed_count, price)
        account.set_lot(market.ref, side, lot)
        if market.margin is None:
            account.spot_usd -= signed_count * price + fee_usd
        else:
            account.margin_usd += gain * market.contract_size - fee_usd

    def answer(self, order: Order, refused: Refused | None) -> Accepted | Refused | Unknown:
        """Log a send that was placed or refused, and say what its sender is told."""
        is_lost = self.is_withheld(order.seq)
        received = ReceivedOrder(
            seq=order.seq,
            identity=order.identity,
            market_ref=order.market_ref,
            terms=order.terms,
            at_ns=self.now_ns,
            answer="unknown" if is_lost else "refused" if refused else "accepted",
            order_ref=None if refused else self.ref("order", order.seq),
            code=refused.code if refused else None,
            reason=refused.reason if refused else None,
        )
        self.file.received.append(order.identity, self.now_ns, received)
        if is_lost:
            return Unknown(f"The {self.noun} dropped its reply, as it was set to.")
        return refused or self._accepted(order)

    def find(self, identity: str) -> Accepted | Refused | None:
        sends = [each for each in self.file.received.under(identity) if not self.is_withheld(each.seq)]
        if placed := next((each.order_ref for each in sends if each.order_ref), None):
            order = self.file.order(placed)
            return self._accepted(order) if order else None
        return next((Refused(each.code, each.reason) for each in sends if each.code and each.reason), None)

    def is_withheld(self, seq: int) -> bool:
        """A send whose reply was dropped stays out of sight until the fault is cleared."""
        return self.state.fault == "drop_replies" and seq > self.state.fault_seq

    def refuse_if_down(self) -> None:
        if self.state.fault == "down":
            raise Refusal(Code.VENUE_UNAVAILABLE, f"The {self.noun} is down, as it was set to be.")

    def start_afresh(self, account: Account) -> None:
        for order in list(self.resting.values()):
            self.cancel(order)
        for log in (self.file.fills, self.file.settlements, self.file.funding_payments):
            log.clear()
        self.state.account = account
        self.state.next_seq()

    def ref(self, kind: str, seq: int) -> str:
        """It holds the file's birth, so a file made afresh reuses no ref that Signoff has stored."""
        return f"{self._ref_prefix}{kind}-{self.state.born_at_ns // MILLISECOND_NS:x}-{seq}"

    def report(self, order: Order) -> VenueOrder:
        ref = self.ref("order", order.seq)
        placed = VenueOrder.placed(order.terms, ref, order.identity, order.market_ref, order.created_at_ns)
        return replace(placed, filled_count=order.filled_count, status=order.status)

    def _accepted(self, order: Order) -> Accepted:
        report = self.report(order)
        return Accepted(report, tuple(self.file.fills.under(report.ref)))


class SimulatedVenue(ABC):
    """The calls that the paper and shadow venues both answer from their blotters."""

    @abstractmethod
    def _open(self, *, even_if_down: bool = False) -> AbstractContextManager[Blotter]:
        """One transaction, kept wholly or not at all. Nothing may await inside it."""

    async def _caught_up(self) -> AbstractContextManager[Blotter]:
        """As `_open`, for a read that must first learn what the market has done to the account."""
        return self._open()

    @abstractmethod
    async def decrease(
        self, order_ref: str, market_ref: str, resting_count: Decimal
    ) -> VenueOrder | None: ...

    async def cancel(self, order_ref: str, market_ref: str) -> VenueOrder | None:
        return await self.decrease(order_ref, market_ref, ZERO)

    async def positions(self) -> list[Position]:
        with await self._caught_up() as blotter:
            return blotter.positions()

    async def fills(self, since_ns: int) -> list[Fill]:
        with await self._caught_up() as blotter:
            return blotter.file.fills.since(since_ns)

    async def settlements(self, since_ns: int) -> list[Settlement]:
        with await self._caught_up() as blotter:
            return blotter.file.settlements.since(since_ns)

    async def open_orders(self) -> list[VenueOrder]:
        with await self._caught_up() as blotter:
            return [
                blotter.report(each) for seq, each in blotter.resting.items() if not blotter.is_withheld(seq)
            ]

    async def order(self, order_ref: str, market_ref: str) -> VenueOrder | None:
        with await self._caught_up() as blotter:
            order = blotter.file.order(order_ref)
            return blotter.report(order) if order and not blotter.is_withheld(order.seq) else None

    async def find(self, prepared: Prepared) -> Accepted | Refused | None:
        with self._open() as blotter:
            return blotter.find(prepared.identity)

    async def set_fault(self, fault: PaperFault) -> None:
        with self._open(even_if_down=True) as blotter:
            if fault != blotter.state.fault:
                blotter.state.fault, blotter.state.fault_seq = fault, blotter.state.next_seq()
