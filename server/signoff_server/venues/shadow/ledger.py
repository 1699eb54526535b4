"""The paper account within one transaction: its cash, positions and orders. Nothing here reads a venue."""

from dataclasses import replace
from decimal import Decimal

from signoff_server.core.market import Market
from signoff_server.core.records import Fill
from signoff_server.venues.paper.blotter import Blotter
from signoff_server.venues.paper.state import Account, State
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

    def _book(self, market: Market, fill: Fill) -> None:
        """Where the real venue nets, a buy first closes what is held of the other side."""
        other: Side = "no" if fill.side == "yes" else "yes"
        held = self.account.lot(market.ref, other).count
        netted = min(fill.count, held) if self._nets and fill.action == "buy" else ZERO
        super()._book(market, replace(fill, count=fill.count - netted))
        if netted:
            self._trade(market, other, -netted, ONE - fill.price)
            alike = [order for order in self.orders_in(market.ref) if order.terms.side == other]
            self.cancel_uncovered([order for order in alike if order.terms.action == "sell"])

    def reset(self) -> None:
        self.start_afresh(Account(STARTING_CASH_USD, ZERO))
        for market_ref in self.file.markets_used():
            self.file.forget_market(market_ref)
