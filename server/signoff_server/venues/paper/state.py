"""What the venue remembers. These are stored as JSON, so a new field needs a default."""

from dataclasses import dataclass, field
from decimal import Decimal
from typing import Literal

from signoff_server.core.records import FundingPayment
from signoff_server.venues.paper.catalogue import SERIES, Series
from signoff_shared.api.actions import PaperFault
from signoff_shared.codes import Code
from signoff_shared.money import MICRO, ZERO
from signoff_shared.orders import OrderStatus, Side, Terms, on_side


@dataclass(frozen=True)
class Holding:
    """What is held in one side of one market. Like most venues, it keeps an average cost."""

    count: Decimal = ZERO  # negative: short
    cost: Decimal = ZERO  # the sum of signed count × price

    @property
    def average_price(self) -> Decimal | None:
        return (self.cost / self.count).quantize(MICRO) if self.count else None

    def unrealised(self, mark: Decimal) -> Decimal:
        return self.count * mark - self.cost

    def after(self, signed_count: Decimal, price: Decimal) -> tuple["Holding", Decimal]:
        """The holding after a trade, and the gain that the trade realised."""
        count = self.count + signed_count
        is_reducing = self.count * signed_count < 0
        closed = min(abs(self.count), abs(signed_count)).copy_sign(self.count) if is_reducing else ZERO
        opened_cost = (signed_count + closed) * price
        if closed == self.count:
            return Holding(count, opened_cost), closed * price - self.cost
        closed_cost = (self.cost * closed / self.count).quantize(MICRO)
        return Holding(count, self.cost - closed_cost + opened_cost), closed * price - closed_cost


@dataclass
class Listing:
    stem: str
    number: int
    seq: int
    closes_at_ns: int | None
    taped_to_ns: int  # the simulated traders' prints are written up to here
    last_trade_seq: int = 0
    ended_at_ns: int | None = None
    final_price: Decimal | None = None
    push: Decimal = ZERO  # what `move_price` added to the model's price
    pushed_at_ns: int = 0
    quoted_seq: int = 0  # orders up to this one queue ahead of the house
    taken: dict[Decimal, Decimal] = field(default_factory=dict)  # of the house's quotes, by price

    @property
    def series(self) -> Series:
        return SERIES[self.stem]

    @property
    def ref(self) -> str:
        return self.series.symbol(self.number)


@dataclass
class Order:
    seq: int
    identity: str
    market_ref: str
    terms: Terms
    created_at_ns: int
    filled_count: Decimal = ZERO
    status: OrderStatus = "open"
    is_queued: bool = False  # it came while the market was shut, and is not in the book yet

    @property
    def left(self) -> Decimal:
        return self.terms.count - self.filled_count

    @property
    def yes_price(self) -> Decimal:
        return on_side(self.terms.limit_price, self.terms.side)


@dataclass(frozen=True)
class ReceivedOrder:
    """One send that reached the venue."""

    seq: int
    identity: str
    market_ref: str
    terms: Terms
    at_ns: int
    answer: Literal["accepted", "refused", "unknown"]  # what the sender was told
    order_ref: str | None  # set if it was placed, whatever the sender was told
    code: Code | None = None  # set, with `reason`, if it was not
    reason: str | None = None


@dataclass
class FundingTally:
    """Kept apart from the payments, since old ones are dropped."""

    net_usd: Decimal
    boundaries: int
    last_payment: FundingPayment


@dataclass
class Account:
    spot_usd: Decimal
    margin_usd: Decimal  # cash: it leaves out unrealised gains and losses
    lots: dict[str, dict[Side, Holding]] = field(default_factory=dict)  # by market; none is empty
    funding: dict[str, FundingTally] = field(default_factory=dict)

    def lot(self, market_ref: str, side: Side = "yes") -> Holding:
        return self.lots.get(market_ref, {}).get(side, Holding())

    def set_lot(self, market_ref: str, side: Side, lot: Holding) -> None:
        sides = self.lots.pop(market_ref, {}) | {side: lot}
        if held := {side: lot for side, lot in sides.items() if lot.count}:
            self.lots[market_ref] = held


@dataclass
class State:
    born_at_ns: int
    now_ns: int  # it never goes back, even if the clock does
    account: Account
    listings: dict[str, Listing] = field(default_factory=dict)  # trading or lately ended, oldest first
    seq: int = 0
    fault: PaperFault = "none"
    fault_seq: int = 0  # `seq` when the fault began
    last_fill_at_ns: int | None = None

    def next_seq(self) -> int:
        self.seq += 1
        return self.seq
