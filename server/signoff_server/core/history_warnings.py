"""Warnings about an entry, from what its owner has already done in that market."""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import pairwise, takewhile

from signoff_server.core.candidate import Candidate
from signoff_shared.clock import HOUR_NS, span
from signoff_shared.money import ZERO, usd, usd_price
from signoff_shared.orders import on_side

LATELY_NS = 6 * HOUR_NS
CHURN_TRIPS = 2
# How far the price must have gone against the first entry: a share of `Market.risk_price`, or on a cheap
# contract a share of that entry's price. To add once is ordinary, so that is allowed more.
FALL, FALL_OF_CHEAP, FIRST_ADD_TIMES = Decimal("0.05"), Decimal("0.2"), 3
RUN_OF_ENTRIES, RUN_NS = 4, HOUR_NS


@dataclass(frozen=True)
class PastTrade:
    """What one order opened of an owner's position, or what it closed."""

    order_id: int | None
    at_ns: int
    is_exit: bool
    is_long: bool  # the position, and not the order
    price: Decimal  # of YES, at its last fill
    volume_usd: Decimal
    realised_usd: Decimal  # before the fee
    fee_usd: Decimal


def bad_habit(entry: Candidate, trades: Sequence[PastTrade], now_ns: int) -> tuple[str, str] | None:
    """The name and text of the worst one, since they overlap. `trades` are oldest first."""
    lately = [trade for trade in trades if now_ns - trade.at_ns <= LATELY_NS]
    is_long = entry.terms.is_long
    run = list(takewhile(lambda trade: not trade.is_exit and trade.is_long == is_long, reversed(trades)))[
        ::-1
    ]
    for name, text in (
        ("churn", _churn(lately, now_ns)),
        ("rebuy_after_loss", _rebuy(entry, lately, now_ns)),
        ("averaging_down", _averaging_down(entry, run)),
        ("repeated_entries", _repeated_entries(run, now_ns)),
    ):
        if text:
            return name, text
    return None


def _churn(trades: list[PastTrade], now_ns: int) -> str | None:
    trips = sum(later.is_exit and not earlier.is_exit for earlier, later in pairwise(trades))
    if trips < CHURN_TRIPS:
        return None
    ended = trades[: max(place for place, trade in enumerate(trades) if trade.is_exit) + 1]
    fees_usd = sum((trade.fee_usd for trade in ended), ZERO)
    if (lost_usd := fees_usd - sum(trade.realised_usd for trade in ended)) <= 0:
        return None
    within = span(now_ns - ended[0].at_ns)
    return f"In and out {trips} times in {within}, losing {usd(lost_usd)} with fees of {usd(fees_usd)}"


def _rebuy(entry: Candidate, trades: list[PastTrade], now_ns: int) -> str | None:
    """It took a loss, and now takes the same position again at a worse price than it left at."""
    terms = entry.terms
    if not trades or not (last := trades[-1]).is_exit or last.is_long != terms.is_long:
        return None
    left_at, price = on_side(last.price, terms.side), entry.expected_price
    if last.realised_usd >= 0 or _gain(entry, left_at, price) <= 0:
        return None
    out, back = ("Sold", "buys back") if terms.action == "buy" else ("Covered", "sells again")
    starts = [place + 1 for place, pair in enumerate(pairwise(trades)) if pair[0].is_exit > pair[1].is_exit]
    loss_usd = sum((trade.fee_usd - trade.realised_usd for trade in trades[max(starts, default=0) :]), ZERO)
    if loss_usd <= 0:  # an earlier part of it was sold at a gain
        return None
    loss, ago = usd(loss_usd), span(now_ns - last.at_ns)
    return f"{out} at {usd_price(left_at)} for a loss of {loss} {ago} ago, and {back} at {usd_price(price)}"


def _averaging_down(entry: Candidate, run: list[PastTrade]) -> str | None:
    """By the market's price, since a low bid under a market that has not moved adds to no loser."""
    price = entry.expected_price if entry.fills else entry.mark
    if not run or price is None:
        return None
    first, last = (on_side(trade.price, entry.terms.side) for trade in (run[0], run[-1]))
    fall = FALL * entry.market.risk_price(first)
    if entry.market.payoff.has_two_sides:
        fall = min(fall, FALL_OF_CHEAP * first)
    if -_gain(entry, first, price) < fall * (FIRST_ADD_TIMES if len(run) == 1 else 1):
        return None
    if _gain(entry, last, price) > 0:  # the price has turned
        return None
    entries = f"{len(run)} entries" if run[1:] else "an entry"
    paid = f"at {usd_price(first)}" if first == last else f"from {usd_price(first)} to {usd_price(last)}"
    return f"Adds to a loser at {usd_price(price)}, after {entries} {paid}"


def _repeated_entries(run: list[PastTrade], now_ns: int) -> str | None:
    run = [trade for trade in run if now_ns - trade.at_ns <= RUN_NS]
    if len(run) < RUN_OF_ENTRIES:
        return None
    total_usd, within = sum((trade.volume_usd for trade in run), ZERO), span(now_ns - run[0].at_ns)
    return f"Adds again, after {len(run)} entries for {usd(total_usd)} in {within} with no exit"


def _gain(entry: Candidate, start: Decimal, end: Decimal) -> Decimal:
    """What the entry's position makes on each unit as the price goes from `start` to `end`."""
    return end - start if entry.terms.action == "buy" else start - end
