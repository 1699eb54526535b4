"""The paper account within one transaction: its cash, positions and orders. Nothing here reads a venue."""

from decimal import Decimal

from signoff_server.core.market import Market
from signoff_server.core.records import Balance, Fill, Settlement
from signoff_server.venues.paper.blotter import Blotter
from signoff_server.venues.paper.state import Account, Order, State
from signoff_server.venues.shadow.file import ShadowFile
from signoff_shared.money import ONE, ZERO
from signoff_shared.orders import Side, on_side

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

    def fill(self, market: Market, order: Order, count: Decimal, price: Decimal, *, is_maker: bool) -> None:
        """`price` is of the order's side."""
        side, action = order.terms.side, order.terms.action
        fill = Fill(
            ref=self.ref("fill", self.state.next_seq()),
            order_ref=self.ref("order", order.seq),
            market_ref=market.ref,
            side=side,
            action=action,
            count=count,
            price=price,
            fee_usd=market.fee_usd(count, price, is_maker=is_maker),
            is_maker=is_maker,
            at_ns=self.now_ns,  # not the time of the real trade: the desk looks back only a little way
        )
        self.file.fills.append(fill.order_ref, fill.at_ns, fill)
        self.account.spot_usd -= fill.fee_usd
        order.filled_count += count
        if not order.left:
            order.status = "filled"
        self.save(order)

        other: Side = "no" if side == "yes" else "yes"
        netted = min(count, self.held(market.ref, other)) if self._nets and action == "buy" else ZERO
        self._trade(market.ref, side, count - netted if action == "buy" else -count, price)
        if netted:
            self._trade(market.ref, other, -netted, ONE - price)
            self._cancel_uncovered(market.ref, other)

    def settle(self, market_ref: str, yes_price: Decimal) -> None:
        """It is reported even if nothing is held: one agent's YES may have been netted by another's NO."""
        for side, lot in self.account.lots.get(market_ref, {}).items():
            self._trade(market_ref, side, -lot.count, on_side(yes_price, side))
        self.file.settlements.append(market_ref, self.now_ns, Settlement(market_ref, yes_price, self.now_ns))

    def reset(self) -> None:
        self.start_afresh(Account(STARTING_CASH_USD, ZERO))
        for market_ref in self.file.markets_used():
            self.file.forget_market(market_ref)

    def _trade(self, market_ref: str, side: Side, signed_count: Decimal, price: Decimal) -> None:
        account = self.account
        account.set_lot(market_ref, side, account.lot(market_ref, side).after(signed_count, price)[0])
        account.spot_usd -= signed_count * price

    def _cancel_uncovered(self, market_ref: str, side: Side) -> None:
        """A sell must never open a position, so it goes when its contracts do. Older ones stay."""
        free = self.held(market_ref, side)
        for order in self.orders_in(market_ref):
            if (order.terms.side, order.terms.action) == (side, "sell"):
                if order.left > free:
                    self.cancel(order)
                else:
                    free -= order.left
