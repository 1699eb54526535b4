"""What holding a contract pays, and so what an order in it is worth and can lose.

Every rule that differs between kinds of market asks the market's payoff. To add a kind, write its class and
name it in `PAYOFFS`. Amounts are dollars before fees, and prices are of the side traded.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import ClassVar, NamedTuple, Protocol

from signoff_shared.money import MICRO, NANO, ONE, ZERO, quantity
from signoff_shared.orders import Action, MarketKind, Side, Terms, in_units

Addition = tuple[Decimal, Decimal]  # the count and the limit price of an order that would add to a position


class Order(Protocol):
    @property
    def action(self) -> Action: ...

    @property
    def reduce_only(self) -> bool: ...


class Distances(NamedTuple):
    """How far apart two prices may ordinarily be, each as a share of `Payoff.risk_price`."""

    spread: Decimal  # from bid to ask, in a book whose middle is a price
    moved: Decimal  # the market, while a request waits
    slippage: Decimal  # from an order's first fill to its last
    through_best: Decimal  # a limit beyond the best price
    through_mark: Decimal


@dataclass(frozen=True)
class Payoff(ABC):
    contract_size: Decimal = ONE
    risk_floor: Decimal = ZERO  # see `MarginSpec.risk_floor`
    unit: str | None = None  # what is counted, where that is no contract: "share", or a coin such as "BTC"

    noun: ClassVar[str]  # what a message calls it
    lowest_price: ClassVar[Decimal]  # that it could ever be worth; either may be infinite
    highest_price: ClassVar[Decimal]
    has_two_sides: ClassVar[bool]  # NO can be held as well as YES
    is_margined: ClassVar[bool]  # else a buy is paid for in full, and only what is held can be sold
    is_outright: ClassVar[bool] = False  # the thing itself is bought, with cash that a broker would lend
    bans_wash_trades: ClassVar[bool] = False  # two of an account's orders may not be able to meet
    most_count: ClassVar[Decimal] = Decimal(10**9)  # of one order
    distances: ClassVar[Distances] = Distances(*map(Decimal, ("0.10", "0.03", "0.03", "0.05", "0.25")))

    @abstractmethod
    def risk_price(self, *prices: Decimal | None) -> Decimal:
        """The price of which collars, slippage and warnings are a share."""

    @abstractmethod
    def notional_usd(self, terms: Terms, mark: Decimal | None) -> Decimal:
        """What an order counts for against the caps."""

    @abstractmethod
    def notional_needs_mark(self, action: Action) -> bool:
        """Whether `notional_usd` may be too low when there is no mark."""

    @abstractmethod
    def position_usd(
        self, held: Decimal, costs: Sequence[Decimal], adding: Sequence[Addition], mark: Decimal | None
    ) -> Decimal:
        """What a position counts for against its cap: `held` contracts bought at `costs`, and `adding`."""

    def value_usd(self, count: Decimal, price: Decimal) -> Decimal:
        return count * self.contract_size * price

    def worst_loss_usd(self, action: Action, count: Decimal, price: Decimal) -> Decimal | None:
        """`None`: there is no limit to it. A sale is measured against keeping the contracts."""
        move = price - self.lowest_price if action == "buy" else self.highest_price - price
        return self.value_usd(count, move) if move.is_finite() else None

    def best_gain_usd(self, action: Action, count: Decimal, price: Decimal) -> Decimal | None:
        """`None`: there is no limit to it."""
        move = self.highest_price - price if action == "buy" else price - self.lowest_price
        return self.value_usd(count, move) if move.is_finite() else None

    def is_closing(self, order: Order) -> bool:
        """Whether the order can only reduce a position."""
        return order.reduce_only if self.is_margined else order.action == "sell"

    @classmethod
    def position_needs_mark(cls) -> bool:
        """Whether what is held may be worth more than `position_usd` says when there is no mark."""
        return cls.highest_price.is_infinite()

    @property
    def plural(self) -> str:
        """Such as "contracts", "shares" or "BTC"."""
        return in_units(ZERO, self.unit or "contract").partition(" ")[2]

    def is_tight(self, bid: Decimal, ask: Decimal) -> bool:
        """Whether the middle of such a book is a price."""
        return ask - bid <= self.distances.spread * max(abs(bid + ask) / 2, ONE)

    def round_price(self, price: Decimal) -> Decimal:
        """One that was worked out, such as an average."""
        return price.quantize(MICRO)

    def amount(self, count: Decimal, side: Side) -> str:
        """Such as "40 YES", "10 shares", or "2.5" on margin."""
        if self.unit:
            return in_units(count, self.unit)
        return f"{quantity(count)} {side.upper()}" if self.has_two_sides else quantity(count)


class Binary(Payoff):
    """An event contract: it pays $1 or nothing."""

    noun = "event contracts"
    lowest_price, highest_price = ZERO, ONE
    has_two_sides, is_margined = True, False

    def risk_price(self, *prices: Decimal | None) -> Decimal:
        return ONE

    def notional_usd(self, terms: Terms, mark: Decimal | None) -> Decimal:
        if terms.action == "buy":
            return self.value_usd(terms.count, terms.limit_price)
        # A sell at a low limit gives away the most, so a low limit must not make it look small.
        return self.value_usd(terms.count, max(terms.limit_price, ONE - terms.limit_price, mark or ZERO))

    def notional_needs_mark(self, action: Action) -> bool:
        return action == "sell"

    def position_usd(
        self, held: Decimal, costs: Sequence[Decimal], adding: Sequence[Addition], mark: Decimal | None
    ) -> Decimal:
        # Held contracts count at the higher of cost and value, so that a falling price makes no room.
        price = max([ONE if mark is None else mark, *costs])
        return sum((self.value_usd(*addition) for addition in adding), self.value_usd(held, price))


class Linear(Payoff):
    """A perpetual or a future: held on margin, long or short, it gains what its price moves."""

    noun = "a perpetual or a future"
    lowest_price, highest_price = Decimal("-Infinity"), Decimal("Infinity")  # power can cost less than zero
    has_two_sides, is_margined = False, True

    def risk_price(self, *prices: Decimal | None) -> Decimal:
        return max([self.risk_floor, *(abs(price) for price in prices if price is not None)])

    def notional_usd(self, terms: Terms, mark: Decimal | None) -> Decimal:
        return self.value_usd(terms.count, self.risk_price(terms.limit_price, mark))

    def notional_needs_mark(self, action: Action) -> bool:
        return True

    def position_usd(
        self, held: Decimal, costs: Sequence[Decimal], adding: Sequence[Addition], mark: Decimal | None
    ) -> Decimal:
        count = held + sum(count for count, _ in adding)
        return self.value_usd(count, self.risk_price(mark, *(price for _, price in adding)))


class Spot(Payoff):
    """A share or a coin: paid for in full, it is worth its price, which cannot fall below zero."""

    noun = "a stock or a coin"
    lowest_price, highest_price = ZERO, Decimal("Infinity")
    has_two_sides, is_margined = False, False
    is_outright = bans_wash_trades = True
    most_count = Decimal(10**12)  # a billion of some coins cost a few thousand dollars
    distances = Distances(*map(Decimal, ("0.02", "0.02", "0.01", "0.04", "0.10")))

    def risk_price(self, *prices: Decimal | None) -> Decimal:
        return max([ZERO, *(price for price in prices if price is not None)])

    def notional_usd(self, terms: Terms, mark: Decimal | None) -> Decimal:
        # A buy costs no more than its limit. A low limit must not make a sale look small.
        price = terms.limit_price if terms.action == "buy" else self.risk_price(terms.limit_price, mark)
        return self.value_usd(terms.count, price)

    def notional_needs_mark(self, action: Action) -> bool:
        return action == "sell"

    def position_usd(
        self, held: Decimal, costs: Sequence[Decimal], adding: Sequence[Addition], mark: Decimal | None
    ) -> Decimal:
        price = self.risk_price(mark, *costs) or self.risk_price(*(price for _, price in adding))
        return sum((self.value_usd(*addition) for addition in adding), self.value_usd(held, price))

    def is_closing(self, order: Order) -> bool:
        """A reduce-only buy is the close of a short that was opened outside Signoff."""
        return order.action == "sell" or order.reduce_only

    def worst_loss_usd(self, action: Action, count: Decimal, price: Decimal) -> Decimal:
        """A sale turns what is held into cash, and so puts nothing at risk."""
        return self.value_usd(count, price) if action == "buy" else ZERO

    def is_tight(self, bid: Decimal, ask: Decimal) -> bool:
        return ask - bid <= self.distances.spread * (bid + ask) / 2

    def round_price(self, price: Decimal) -> Decimal:
        """One that a market could quote is kept. Another gets seven digits, within nine decimals."""
        if price == price.quantize(NANO):
            return price
        return price.quantize(max(ONE.scaleb(price.adjusted() - 6), NANO))


PAYOFFS: dict[MarketKind, type[Payoff]] = {"event": Binary, "perp": Linear, "future": Linear, "spot": Spot}
