"""What checking a request against the limits has found."""

from dataclasses import dataclass, field
from decimal import Decimal

from signoff_shared.api.ticket import LimitUse
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.money import ZERO, plain, quantity, usd


@dataclass(frozen=True)
class LegValue:
    notional_usd: Decimal
    charge_usd: Decimal  # the part that is no exit, and so counts against the notional caps
    is_exit: bool  # all of it is


@dataclass
class Assessment:
    values: list[LegValue] = field(default_factory=list)
    uses: list[LimitUse] = field(default_factory=list)
    breaches: list[Refusal] = field(default_factory=list)  # nobody can approve past these
    unchecked: list[str] = field(default_factory=list)  # limits that lacked a price: only a human may pass

    @property
    def notional_usd(self) -> Decimal:
        return sum((value.notional_usd for value in self.values), ZERO)

    @property
    def charge_usd(self) -> Decimal:
        return sum((value.charge_usd for value in self.values), ZERO)

    @property
    def is_exit(self) -> bool:
        return all(value.is_exit for value in self.values)

    def hold_to(self, code: Code, use: LimitUse) -> None:
        self.uses.append(use)
        if use.after is not None and use.after > use.cap:
            show, unit = (usd, "_usd") if use.in_usd else (quantity, "")
            refusal = Refusal(
                code, f"{use.label} would be {show(use.after)}, and the cap is {show(use.cap)}."
            )
            figures = {"cap": use.cap, "value": use.after, "before": use.before}
            refusal.details = {name + unit: plain(n) for name, n in figures.items() if n is not None}
            self.breaches.append(refusal)
