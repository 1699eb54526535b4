"""The paper account within one transaction: its cash, positions and orders. Nothing here reads a venue."""

from dataclasses import replace
from decimal import Decimal

from signoff_server.core.market import Market
from signoff_server.core.records import Balance, Fill
from signoff_server.venues.paper.blotter import Blotter
from signoff_server.venues.paper.state import Account, Order, State
from signoff_server.venues.shadow.file import ShadowFile
from signoff_shared.money import ONE, ZERO
from signoff_shared.orders import Side

STARTING_CASH_USD = Decimal(10_000)


class Ledger(Blotter):
    noun, _ref_prefix = "paper account", "paper-"
    file: ShadowFile

    def __init__(self, file: ShadowFile, now_ns: int, *, nets_yes_against_no: bool) -> None:
        super().__init__(file, file.state() or State(now_ns, now_ns, Account(STARTING_CASH_USD, ZERO)))
        self.state.now_ns = max(now_ns, self.state.now_ns)
        self._nets = nets_yes_against_no

    def held(self, market_ref: str, side: Side) -> Decimal:
        return self.account.lot(market_ref, side).count

    def balance(self) -> Balance:
        buys = [order for order in self.resting.values() if order.terms.action == "buy"]
        held_usd = sum((order.left * order.terms.limit_price for order in buys), ZERO)
        return Balance("spot", self.account.spot_usd - held_usd, held_usd)

    def sells(self, market_ref: str, side: Side) -> list[Order]:
        return [o for o in self.orders_in(market_ref) if (o.terms.side, o.terms.action) == (side, "sell")]

    def _book(self, market: Market, fill: Fill) -> None:
        """Where the real venue nets, a buy first closes what is held of the other side."""
        other: Side = "no" if fill.side == "yes" else "yes"
        netted = (
            min(fill.count, self.held(market.ref, other)) if self._nets and fill.action == "buy" else ZERO
        )
        super()._book(market, replace(fill, count=fill.count - netted))
        if netted:
            self._trade(market, other, -netted, ONE - fill.price)
            self._cancel_uncovered(market.ref, other)

    def reset(self) -> None:
        self.start_afresh(Account(STARTING_CASH_USD, ZERO))
        for market_ref in self.file.markets_used():
            self.file.forget_market(market_ref)

    def _cancel_uncovered(self, market_ref: str, side: Side) -> None:
        """A sell must never open a position, so it goes when its contracts do. Older ones stay."""
        free = self.held(market_ref, side)
        for order in self.sells(market_ref, side):
            if order.left > free:
                self.cancel(order)
            else:
                free -= order.left
