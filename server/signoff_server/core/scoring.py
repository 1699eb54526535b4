"""The arithmetic of the scoreboard: drawdown, and the Brier score of a forecast."""

from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import NamedTuple

from signoff_shared.money import MICRO, ZERO


class Swing(NamedTuple):
    """How net P&L went over a stretch of time. Two stretches join into one, so no single reading is kept."""

    high_usd: Decimal
    low_usd: Decimal
    drawdown_usd: Decimal  # the largest fall from an earlier high
    last_usd: Decimal

    @classmethod
    def at(cls, net_usd: Decimal) -> "Swing":
        return cls(net_usd, net_usd, ZERO, net_usd)

    def then(self, later: Iterable["Swing"]) -> "Swing":
        high_usd, low_usd, drawdown_usd, last_usd = self
        for each in later:
            drawdown_usd = max(drawdown_usd, each.drawdown_usd, high_usd - each.low_usd)
            high_usd, low_usd = max(high_usd, each.high_usd), min(low_usd, each.low_usd)
            last_usd = each.last_usd
        return Swing(high_usd, low_usd, drawdown_usd, last_usd)


def brier(chances: Sequence[Decimal], outcome: Decimal) -> Decimal:
    """The mean squared error of these chances, where `outcome` is 1 or 0. Always saying 50% scores 0.25."""
    return (sum(((chance - outcome) ** 2 for chance in chances), ZERO) / len(chances)).quantize(MICRO)
