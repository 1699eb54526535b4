"""Splits, symbol changes and the like: what they do to lots, and how to tell a price from before one."""

from dataclasses import dataclass, replace
from decimal import Decimal
from fractions import Fraction
from typing import Literal

from signoff_server.core.lots import Lot
from signoff_shared.money import NANO, ZERO, quantity

# "cash": what came with another kind, in lieu of a fraction or as part of a merger's price.
ActionKind = Literal["split", "stock_dividend", "symbol_change", "merger", "spin_off", "removal", "cash"]

JUMP = Decimal("1.15")  # from one mark to the next, either way. The smallest usual split is 5-for-4
_LEAST_CHANGE = Decimal("0.02")  # of a count: more than any fee that is taken in a coin


@dataclass(frozen=True)
class CorporateAction:
    """`old_count` of one market left the account, and `new_count` of another or of the same one came.

    Nothing leaves in a stock dividend or a spin-off, and nothing comes in a cash merger or a removal.
    A split with no `old_count` has only the change in the count, which may be below zero.
    In an announcement the counts are only a ratio, and both are zero if it has none.
    """

    ref: str  # unique within the account: it is how one is counted once
    kind: ActionKind
    market_ref: str
    new_market_ref: str
    old_count: Decimal  # both are negative for a short position
    new_count: Decimal
    day_starts_at_ns: int  # of the day on which it takes effect
    at_ns: int  # when the venue entered it; in an announcement, the start of that day
    cash_usd: Decimal = ZERO  # only where no shares came


def convert(lots: list[Lot], old_count: Decimal, new_count: Decimal) -> list[Lot]:
    """The lots with `new_count` shares for every `old_count`. Each keeps its owner, its age and its cost.

    The running total is what is rounded, so lots that added up to `old_count` add up to `new_count`.
    """
    converted, before, after = [], ZERO, ZERO
    for lot in sorted(lots):
        before += lot.count
        total = new_count if before == old_count else (before * new_count / old_count).quantize(NANO)
        if count := total - after:
            price = None if lot.price is None else lot.price * lot.count / count
            converted.append(replace(lot, count=count, price=price))
        after = total
    return converted


def is_jump(before: Decimal, price: Decimal) -> bool:
    return max(before, price) > JUMP * min(before, price)


def is_slight(kind: ActionKind, old_count: Decimal, new_count: Decimal) -> bool:
    """A small stock dividend moves the price no more than an ordinary day does, so trading goes on."""
    return kind == "stock_dividend" and bool(old_count) and not is_jump(abs(old_count), abs(new_count))


def is_nearer(price: Decimal, one: Decimal, other: Decimal) -> bool:
    """Whether it is nearer to `one` than to `other`, by ratio: $100 is halfway between $50 and $200."""
    return (price * price - one * other) * (one - other) > 0


def is_same_stake(count: Decimal, cost: Decimal, other_count: Decimal, other_cost: Decimal) -> bool:
    """Whether two counts differ while their costs do not, as after a split and after no trade."""
    change = abs(other_count / count - 1)
    return change >= _LEAST_CHANGE and abs(other_cost - cost) <= abs(cost) * min(change, Decimal(1)) / 20


def describe_announced(action: CorporateAction) -> str:
    """Such as "AAPL has a 4-for-1 split"."""
    old, new = action.market_ref, action.new_market_ref
    if action.kind == "split" and action.old_count:
        ratio = (Fraction(action.new_count) / Fraction(action.old_count)).limit_denominator(10_000)
        return f"{old} has a {ratio.numerator}-for-{ratio.denominator} split"
    return {
        "symbol_change": f"{old} becomes {new}",
        "spin_off": f"{old} spins off {new}",
        "merger": f"{old} is taken over",
    }.get(action.kind, f"{old} has a {name_of(action.kind)}")


def describe_booked(action: CorporateAction) -> str:
    """Such as "AAPL had a split: 10 shares became 40"."""
    old, new = action.market_ref, action.new_market_ref
    old_count, new_count = quantity(abs(action.old_count)), quantity(abs(action.new_count))
    if not action.old_count:
        what = f"{new_count} shares of {new} came, at no cost"
    elif not action.new_count:
        what = f"{old_count} shares left the account"
    else:
        what = f"{old_count} shares became {new_count}" + f" of {new}" * (new != old)
    return f"{old} had a {name_of(action.kind)}: {what}"


def name_of(kind: ActionKind) -> str:
    return "spin-off" if kind == "spin_off" else kind.replace("_", " ")
