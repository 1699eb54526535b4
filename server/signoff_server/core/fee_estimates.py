"""Correct the estimated fees of some fills, so that together they come to what the venue took."""

import heapq
from dataclasses import dataclass
from decimal import Decimal

from signoff_server.core.records import FeeEstimate
from signoff_shared.money import CENT, ZERO

_MOST_SUMS_KEPT = 500


@dataclass(frozen=True)
class BookedFee:
    """In dollars or in the coin, as its estimate is."""

    amount: Decimal
    estimate: FeeEstimate

    @property
    def scheduled(self) -> list[Decimal]:
        return list(dict.fromkeys((self.estimate.as_taker, self.estimate.as_maker)))

    @property
    def is_as_scheduled(self) -> bool:
        return self.amount in self.scheduled

    @property
    def is_owed(self) -> bool:
        """Of one in dollars: the venue has yet to take it."""
        return self.estimate.as_maker >= CENT / 2 and self.amount < self.estimate.as_maker / 2

    @property
    def room_at_a_new_rate(self) -> Decimal:
        """Up to twice a taker's, so that a venue that raises its fees halts no account."""
        return ZERO if self.estimate.least == self.estimate.most else 2 * self.estimate.as_taker - self.amount

    def room(self, change: Decimal) -> Decimal:
        """How far it can go in the direction of that change."""
        return self.estimate.most - self.amount if change > 0 else self.amount - self.estimate.least


def explain_exactly(fees: list[BookedFee], change: Decimal) -> list[Decimal] | None:
    """The fees after `change`, if it is just what a few of them come to as a maker's or a taker's."""
    moves: dict[Decimal, tuple[tuple[int, Decimal], ...]] = {ZERO: ()}  # the fewest that make each sum
    for index, fee in enumerate(fees):
        for total, before in list(moves.items()):
            for amount in fee.scheduled:
                after = total + amount - fee.amount
                if after not in moves or len(moves[after]) > len(before) + 1:
                    moves[after] = (*before, (index, amount))
        if len(moves) > _MOST_SUMS_KEPT:
            kept = heapq.nsmallest(
                _MOST_SUMS_KEPT, moves, key=lambda sum_: (sum_ != change, len(moves[sum_]))
            )
            moves = {total: moves[total] for total in kept}
    if change not in moves:
        return None
    moved = dict(moves[change])
    return [moved.get(index, fee.amount) for index, fee in enumerate(fees)]


def collect(
    fees: list[BookedFee], due: list[Decimal], change: Decimal, step: Decimal
) -> list[Decimal] | None:
    """The fees after `change`, if it pays one that is owed, or the oldest few. `due` is by the schedule."""
    owed = {index: due[index] - fee.amount for index, fee in enumerate(fees) if fee.is_owed}
    paid: dict[int, BookedFee] = {}
    for index in sorted(owed, key=lambda index: abs(owed[index] - change) >= CENT):
        if change >= CENT:
            paid[index], change = BookedFee(due[index], fees[index].estimate), change - owed[index]
    if not paid or (amounts := spread(list(paid.values()), change, step)) is None:
        return None
    moved = dict(zip(paid, amounts, strict=True))
    return [moved.get(index, fee.amount) for index, fee in enumerate(fees)]


def spread(fees: list[BookedFee], change: Decimal, step: Decimal) -> list[Decimal] | None:
    """The fees after `change`, each moved in proportion to its room. `None`: no fees could be that far out.

    Those that an earlier reading of the venue has set are left alone, if the others have room enough.
    """
    rooms = [fee.room(change) if fee.is_as_scheduled else ZERO for fee in fees]
    if sum(rooms) < abs(change):
        rooms = [fee.room(change) for fee in fees]
    if sum(rooms) < change:
        rooms = [max(fee.room(change), fee.room_at_a_new_rate) for fee in fees]
    if (room_left := sum(rooms, ZERO)) < abs(change):
        return None
    amounts = []
    for fee, room in zip(fees, rooms, strict=True):
        part = (change * room / room_left).quantize(step) if room else ZERO
        change, room_left = change - part, room_left - room
        amounts.append(fee.amount + part)
    return amounts
