"""What Alpaca's figures for cash and positions may not show yet: recent sends, fills and cancels."""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import count

from signoff_server.core.records import VenueOrder
from signoff_server.venues.alpaca.api import READ_LAG_NS
from signoff_server.venues.alpaca.catalogue import COIN_FEES
from signoff_server.venues.alpaca.replies import Order
from signoff_server.venues.remote.cache import Cache
from signoff_shared.clock import DAY_NS, MINUTE_NS, Clock, ns_of
from signoff_shared.money import ONE, ZERO
from signoff_shared.orders import Action

CASH = "$"  # beside the markets' refs, as one more thing that the account holds
_KEPT_NS = MINUTE_NS


@dataclass(frozen=True, order=True)
class Moment:
    turn: int  # it orders events, even within one tick of the clock
    at_ns: int


@dataclass(frozen=True)
class Reading:
    asked: Moment
    amounts: dict[str, Decimal]  # dollars under `CASH`, or counts by market


@dataclass(frozen=True)
class Working:
    order: VenueOrder
    seen_at_ns: int
    is_waiting_leg: bool = False  # of a bracket: it trades only once its parent has, or in place of its twin
    notional_usd: Decimal | None = None

    @property
    def count(self) -> Decimal:
        return self.order.count - self.order.filled_count


@dataclass(frozen=True)
class _Change:
    what: str
    amount: Decimal
    at_ns: int
    sent: Moment | None  # if Signoff sent the order lately


class InFlight:
    def __init__(self, clock: Clock) -> None:
        self._open: dict[str, Working] = {}  # by ref: the orders that were open when last seen
        self._unanswered: dict[str, Working] = {}  # by client id: the sends that may be orders
        self._clock, self._turns = clock, count()
        self._sent = Cache[Moment](clock, _KEPT_NS, most=1000)
        self._filled = Cache[Decimal](clock, DAY_NS, most=20_000)
        self._listed_at_ns = 0
        self._changes: list[_Change] = []
        self._freed: list[_Change] = []

    def now(self) -> Moment:
        return Moment(next(self._turns), self._clock())

    def note_send(self, order: VenueOrder) -> None:
        client_id = order.identity or ""
        self._sent.put(client_id, self.now())
        self._unanswered[client_id] = Working(order, self._clock())

    def note_refusal(self, client_id: str) -> None:
        self._unanswered.pop(client_id, None)

    def forget_unseen(self) -> None:
        """After a read of all open orders. One that the read before had long left out too is not open."""
        since_ns, self._listed_at_ns = self._listed_at_ns - _KEPT_NS, self._clock()
        self._open = {ref: each for ref, each in self._open.items() if each.seen_at_ns > since_ns}

    def working(self, action: Action, market_ref: str | None = None) -> list[Working]:
        """With the recent sends that had no answer, whose `ref` is empty."""
        since_ns = self._clock() - _KEPT_NS
        self._unanswered = {key: each for key, each in self._unanswered.items() if each.seen_at_ns > since_ns}
        return [
            each
            for each in (*self._open.values(), *self._unanswered.values())
            if each.order.action == action and market_ref in (None, each.order.market_ref)
        ]

    def note(self, order: VenueOrder, row: Order) -> None:
        """Each time that an order is read."""
        now_ns, sent = self._clock(), self._sent.get(order.identity)
        self._unanswered.pop(order.identity or "", None)
        before = self._open.pop(order.ref, None)
        if order.status == "open":
            self._open[order.ref] = Working(order, now_ns, row.status == "held", row.notional)
        elif before and order.action == "sell" and (left_count := order.count - order.filled_count):
            self._freed = _since(self._freed, now_ns - READ_LAG_NS)
            self._freed.append(_Change(order.market_ref, left_count, now_ns, None))
        if (new_count := order.filled_count - (self._filled.get(order.ref) or ZERO)) > 0:
            self._filled.put(order.ref, order.filled_count)
            at_ns = min(ns_of(row.updated_at), now_ns) if row.updated_at else now_ns
            at_ns = max(at_ns, sent.at_ns) if sent else at_ns  # Alpaca's clock may be behind this one
            self._note_fill(order, new_count, row.filled_avg_price or order.limit_price, at_ns, sent)

    def at_least(self, what: str, readings: Sequence[Reading], sign: int = 1) -> Decimal:
        """What is surely there, and no more than the last of `readings` shows. A `sign` of -1: how short.

        A reading may lack what was spent shortly before it. To take that from the last reading alone would
        often count it twice, so each is tried, and the best stands.
        """
        changes = [change for change in self._changes if change.what == what]

        def surely(reading: Reading) -> Decimal:
            total = sign * reading.amounts.get(what, ZERO)
            for change in _since(changes, reading.asked.at_ns - READ_LAG_NS):
                if sign * change.amount < 0 or (change.sent and change.sent > reading.asked):
                    total += sign * change.amount
            return total

        last = readings[-1]
        recent = [each for each in readings if last.asked.at_ns - each.asked.at_ns <= _KEPT_NS / 2]
        return min(sign * last.amounts.get(what, ZERO), max(map(surely, recent)))

    def freed_count(self, market_ref: str) -> Decimal:
        """By sales that have just ended unfilled."""
        freed = _since(self._freed, self._clock() - READ_LAG_NS)
        return sum((each.amount for each in freed if each.what == market_ref), ZERO)

    def _note_fill(
        self, order: VenueOrder, count: Decimal, price: Decimal, at_ns: int, sent: Moment | None
    ) -> None:
        kept = ONE - COIN_FEES.taker_rate if "/" in order.market_ref else ONE
        held, cash = (count, -count * price) if order.action == "buy" else (-count, count * price * kept)
        self._changes = _since(self._changes, self._clock() - _KEPT_NS)
        self._changes += [_Change(order.market_ref, held, at_ns, sent), _Change(CASH, cash, at_ns, sent)]


def _since(changes: list[_Change], since_ns: int) -> list[_Change]:
    return [change for change in changes if change.at_ns > since_ns]
