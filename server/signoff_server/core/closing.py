"""How much of a position can be closed without opening another, and at what price."""

from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal

from signoff_server.core.exposure import Commitment, Exposure, is_closing
from signoff_server.core.market import Market
from signoff_shared.exits import PositionId, is_no_worse
from signoff_shared.money import ZERO
from signoff_shared.orders import Action, Side, State, is_long, on_side

# How far beyond the mark, or a stop's trigger, a close may fill by default. A share of `Market.risk_price`.
CLOSE_SLIPPAGE = Decimal("0.05")
UNREACHABLE = (State.UNKNOWN, State.ACCEPTED)  # of a leg for which the venue has shown no order


@dataclass(frozen=True)
class Room:
    """A position, and the other orders that promise its contracts. Counts are positive, also when short."""

    position: PositionId
    in_account: Decimal
    held: Decimal  # by the position's owner
    promises: list[Commitment]  # oldest first
    opposing: list[Commitment]  # the account's resting orders that a close could trade with
    is_arriving: bool  # the ledger has a recent purchase that the venue's count does not show yet

    @property
    def lasting(self) -> list[Commitment]:
        """The promises that a close cannot cancel: closes under way, and orders that may or may not exist."""
        return [
            each
            for each in self.promises
            if (each.is_close and not each.is_resting) or each.state in UNREACHABLE
        ]

    @property
    def closable(self) -> Decimal:
        """Once whatever can be canceled has been."""
        return self._left_by(self.lasting)

    @property
    def free(self) -> Decimal:
        """As things stand."""
        return self._left_by(self.promises)

    def in_the_way(self, count: Decimal) -> list[Commitment]:
        """What must be canceled before `count` are closed: the owner's own first, and the newest."""
        kept, canceled = self.lasting, []
        for each in sorted((each for each in self.promises if each not in kept), key=self._is_owners):
            if self._left_by([*kept, each]) >= count:
                kept.append(each)
            else:
                canceled.append(each)
        return canceled

    def met_by(self, limit_price: Decimal) -> list[Commitment]:
        """A venue refuses an order that would meet its own account's, so these are canceled too."""
        side, action = self.position.side, self.position.action
        return [
            each
            for each in self.opposing
            if not each.has_limit
            or is_no_worse(action, on_side(on_side(each.limit_price, each.side), side), limit_price)
        ]

    def _is_owners(self, order: Commitment) -> bool:
        return self.position.owner is None or order.draws_on(self.position.owner)

    def _left_by(self, orders: list[Commitment]) -> Decimal:
        in_account = self.in_account - _total(each.open_count for each in orders)
        held = self.held - _total(each.open_count for each in orders if self._is_owners(each))
        return max(min(in_account, held), ZERO)


def room_to_close(exposure: Exposure, position: PositionId, *, nets: bool) -> Room:
    """Where the venue `nets`, buying one side reduces the other. Unread positions leave no room."""
    side, owner, sign = position.side, position.owner, position.sign
    alike: list[Commitment] = []
    adding: list[Commitment] = []
    for each in exposure.commitments:
        (alike if is_long(each.side, each.action) == is_long(side, position.action) else adding).append(each)
    reducing = [each for each in alike if nets or each.side == side]

    def holding(name: str | None) -> Decimal:
        return sign * exposure.holdings.get((name or None, side), ZERO)

    # The venue's count may or may not lack a recent fill. The ledger knows which it has booked.
    at_venue = sign * (exposure.position(side) or ZERO)
    in_ledger = sign * exposure.in_ledger(side) - _total(each.unbooked_count for each in reducing)
    held = in_account = max(
        at_venue - _total(each.unseen_count for each in reducing), min(at_venue, in_ledger), ZERO
    )
    if owner is not None:
        unbooked = _total(each.unbooked_count for each in reducing if each.draws_on(owner))
        held = max(min(holding(owner) - unbooked, in_account), ZERO)
    promises = [
        each
        for each in reducing
        if each.open_count and (is_closing(exposure.market, each) or holding(each.agent) > 0)
    ]
    promises.sort(key=lambda each: (each.order_id is None, each.order_id or each.request_id or 0))
    opposing = [each for each in adding if each.order_id and each.open_count]
    is_arriving = in_account < in_ledger and any(each.unseen_count for each in adding)
    return Room(position, in_account, held, promises, opposing, is_arriving)


def tradable(count: Decimal, market: Market) -> Decimal:
    """The most of `count` that one order can be for."""
    whole = count - count % market.count_step
    return whole if whole >= market.min_count else ZERO


def worst_price(market: Market, side: Side, action: Action, reference: Decimal) -> Decimal:
    """The default limit of a close, given the mark or a stop's trigger."""
    band_rate = market.margin.band_rate if market.margin else None
    return slipped(market, side, action, reference, min(CLOSE_SLIPPAGE, band_rate or CLOSE_SLIPPAGE))


def slipped(market: Market, side: Side, action: Action, price: Decimal, share: Decimal) -> Decimal:
    """The worst valid price within a share of `Market.risk_price` from `price`."""
    slack = share * market.risk_price(price)
    below, above = market.valid_prices_around(price + slack if action == "buy" else price - slack, side)
    return next(each for each in ((below, above) if action == "buy" else (above, below)) if each is not None)


def tighter(action: Action, limit: Decimal, other: Decimal | None) -> Decimal:
    return limit if other is None or is_no_worse(action, limit, other) else other


def _total(counts: Iterable[Decimal]) -> Decimal:
    return sum(counts, ZERO)
