"""A venue's record, and whose each contract and dollar in it is.

It imports nothing of Signoff, and works another way: it has no lots, and follows each single contract.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass
from decimal import Decimal
from typing import NamedTuple


@dataclass
class Trade:
    """In its trader's words. The trader is an agent, or None for outside."""

    at_ns: int
    market: str
    side: str
    count: Decimal  # negative: a sale
    price: Decimal
    fee_usd: Decimal
    trader: str | None
    ref: str
    order_ref: str | None  # None: a liquidation
    failed_at_ns: int | None = None


@dataclass
class Transfer:
    """Contracts that came, or left, with no fill and no cash. At time 0, the account began with them."""

    at_ns: int
    market: str
    side: str
    count: Decimal
    price: Decimal | None


@dataclass
class Ending:
    at_ns: int
    market: str
    price: Decimal


@dataclass
class Cash:
    at_ns: int
    market: str | None
    kind: str
    amount_usd: Decimal
    ref: str | None  # None: the venue does not report it


class Contract(NamedTuple):
    owner: str | None
    side: str
    sign: int  # -1: short
    price: Decimal | None


def of_side(yes_price, side):
    """It also turns a price of that side back into one of YES."""
    return yes_price if side == "yes" else 1 - yes_price


class Owners:
    """Replays a record. `realised`, `fees`, `funding` and `volume` are dollars by owner."""

    def __init__(self, record, *, nets, size):
        self.held = defaultdict(list)  # by market, oldest first
        self.gone = []  # left at no known price
        self.realised, self.fees, self.funding, self.volume = Counter(), Counter(), Counter(), Counter()
        self._nets, self._size = nets, size
        steps = {Trade: self._trade, Transfer: self._transfer, Ending: self._end, Cash: self._pay}
        for event in sorted(record, key=lambda event: event.at_ns):
            steps[type(event)](event)

    def net_usd(self, owner):
        return self.realised[owner] + self.funding[owner] - self.fees[owner]

    def gain_usd(self, contract, yes_price):
        if contract.price is None:
            return Decimal(0)
        return contract.sign * self._size * (of_side(yes_price, contract.side) - contract.price)

    def agents_pnl_usd(self, gain_of, only=None):
        """`gain_of(market, contract)` values what is still open. `only` names one agent."""
        agents = {only} if only else {*self.realised, *self.fees, *self.funding} - {None}
        gains = [
            gain_of(ref, each) for ref, held in self.held.items() for each in held if each.owner in agents
        ]
        return sum(map(self.net_usd, agents)) + sum(gains)

    def _trade(self, trade):
        for _ in range(abs(int(trade.count))):
            closed = self._close_or_open(trade, trade.trader, has_seller=trade.order_ref is not None)
            owner = closed.owner if closed else trade.trader
            if closed:
                self.realised[owner] += self.gain_usd(closed, of_side(trade.price, trade.side))
            self.fees[owner] += trade.fee_usd / abs(trade.count)
            self.volume[owner] += trade.price * self._size

    def _transfer(self, transfer):
        for _ in range(abs(int(transfer.count))):
            if closed := self._close_or_open(transfer, None, has_seller=True):
                self.gone.append(closed)

    def _close_or_open(self, event, trader, *, has_seller):
        """One contract. Returns the one that it closed, if it did."""
        held, side, price, sign = (
            self.held[event.market],
            event.side,
            event.price,
            1 if event.count > 0 else -1,
        )
        if self._nets and sign < 0:  # a sale is a purchase of the other side
            side, price, sign = "no" if side == "yes" else "yes", None if price is None else 1 - price, 1
        if self._nets:
            opposite = [each for each in held if each.side != side]
        else:
            opposite = [each for each in held if each.side == side and each.sign != sign]
        if not opposite:
            held.append(Contract(trader, side, sign, price))
            return None
        closed = next((each for each in opposite if has_seller and each.owner == trader), opposite[0])
        held.remove(closed)
        return closed

    def _end(self, ending):
        for contract in self.held.pop(ending.market, []):
            self.realised[contract.owner] += self.gain_usd(contract, ending.price)

    def _pay(self, cash):
        owners = [contract.owner for contract in self.held.get(cash.market, [])] or [None]
        for owner in owners:
            if cash.kind == "funding":
                self.funding[owner] += cash.amount_usd / len(owners)
            elif cash.kind == "rebate":
                self.fees[owner] -= cash.amount_usd / len(owners)
