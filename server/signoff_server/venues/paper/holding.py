"""What a simulated account holds in one side of one market. Like most venues, it keeps an average cost."""

from dataclasses import dataclass
from decimal import Decimal

from signoff_shared.money import MICRO, ZERO


@dataclass(frozen=True)
class Holding:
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
