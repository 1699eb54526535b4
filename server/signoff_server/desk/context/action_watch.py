"""Which of an account's markets cannot be priced or traded just now, because of a corporate action.

The price, the venue's count and its report of the action each change at a time of their own. Until all
three have, a price and a count may be of different shares.
"""

from dataclasses import dataclass, field
from decimal import Decimal

from signoff_server.core.corporate_actions import CorporateAction, is_jump, is_nearer
from signoff_server.core.market import Market
from signoff_server.core.marks import Mark
from signoff_shared.clock import HOUR_NS
from signoff_shared.money import ONE

_OLD_PRICE_LASTS_NS = HOUR_NS  # of trading, after which a price that looks old is taken as a real move


@dataclass(frozen=True)
class Doubt:
    why: str
    since_ns: int


@dataclass(frozen=True)
class Rescaled:
    """A stored mark was divided by `ratio`."""

    ratio: Decimal
    at_ns: int


@dataclass(frozen=True)
class Jump:
    """One that was taken for a real move."""

    before: Decimal
    after: Decimal
    at_ns: int


@dataclass
class ActionWatch:
    """All by the venue's id of the market."""

    awaited: dict[str, Doubt] = field(default_factory=dict)  # announced, and not yet reported
    arriving: set[str] = field(default_factory=set)  # other companies' shares, which those actions will bring
    miscounted: dict[str, Doubt] = field(default_factory=dict)  # the venue has another count at the same cost
    lapsed: set[str] = field(default_factory=set)  # miscounted for so long that it is a difference
    # The count that the fills give and the venue's, where they differ. None: they have not been compared.
    apart: dict[str, tuple[Decimal, Decimal]] | None = None
    mispriced: dict[str, Doubt] = field(default_factory=dict)
    rescaled: dict[str, Rescaled] = field(default_factory=dict)
    watched: set[str] = field(default_factory=set)  # those in which an action would matter
    jumps: dict[str, bool] = field(default_factory=dict)  # whether the venue has since been asked about it
    asked_about: set[str] = field(default_factory=set)  # jumps, in this pass
    believed: dict[str, Jump] = field(default_factory=dict)  # until they are stored
    announced: list[CorporateAction] = field(default_factory=list)
    announced_for: set[str] = field(default_factory=set)
    announced_at_ns: int = 0
    reported_at_ns: int = 0  # when reports were last read
    unread_since_ns: int | None = None

    @property
    def doubts(self) -> dict[str, Doubt]:
        return self.mispriced | self.miscounted | self.awaited

    @property
    def unchecked_jumps(self) -> set[str]:
        return {ref for ref, is_checked in self.jumps.items() if not is_checked}

    def judge(
        self, ref: str, market: Market | None, before: Mark | None, mark: Mark | None, now_ns: int
    ) -> Doubt | None:
        """Why a new mark must not be used, if it must not."""
        if ref in self.watched and before and mark:
            if why := self._why_mispriced(ref, market, before, mark.price, now_ns):
                self.mispriced[ref] = Doubt(why, self.mispriced.get(ref, Doubt(why, now_ns)).since_ns)
            else:
                self.mispriced.pop(ref, None)
            if self.jumps.get(ref) and ref not in self.doubts:
                self.believed[ref] = Jump(before.price, mark.price, now_ns)
        return self.doubts.get(ref)

    def _why_mispriced(
        self, ref: str, market: Market | None, before: Mark, price: Decimal, now_ns: int
    ) -> str | None:
        if market and market.hours is None:  # a coin has no corporate actions
            return None
        rescaled, day = self.rescaled.get(ref), market.trading_day(now_ns) if market else None
        if rescaled and before.at_ns <= rescaled.at_ns and is_jump(ONE, rescaled.ratio):
            has_traded = day and now_ns - max(day.opens_at_ns, rescaled.at_ns) >= _OLD_PRICE_LASTS_NS
            if is_nearer(price, before.price * rescaled.ratio, before.price) and not has_traded:
                return f"The price of {ref} is still that of the old shares."
        if not is_jump(before.price, price):
            self.jumps.pop(ref, None)
        elif not self.jumps.setdefault(ref, False):
            return f"The price of {ref} has jumped, and the venue has yet to say whether it has split."
        elif self._has_count_to_match(ref, before.price, price):
            return f"The price of {ref} has jumped, and its count differs from its fills, as after a split."
        return None

    def _has_count_to_match(self, ref: str, before: Decimal, price: Decimal) -> bool:
        """Whether the venue's count at this price is worth about what the books' was at the last."""
        in_books, at_venue = (self.apart or {}).get(ref, (ONE, ONE))
        return in_books * at_venue > 0 and not is_jump(abs(in_books) * before, abs(at_venue) * price)
