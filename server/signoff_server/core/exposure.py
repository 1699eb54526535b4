"""What an account holds in one instrument, and what may yet be added to or taken from that."""

from dataclasses import dataclass
from decimal import Decimal

from signoff_server.core.intent import Intent
from signoff_server.core.market import Market
from signoff_server.core.records import Position
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.money import ZERO, plain, quantity
from signoff_shared.orders import OUTSIDE, Action, Side, State, Terms


@dataclass(slots=True)  # not frozen: each order makes one for every other, and that takes five times as long
class Commitment:
    """A waiting, in-flight or resting order."""

    agent: str | None  # None: outside
    side: Side
    action: Action
    limit_price: Decimal
    reduce_only: bool
    open_count: Decimal  # may still fill
    # Positions and holdings are read apart from orders, so each can lag a fill that is already known.
    unseen_count: Decimal = ZERO  # filled, and perhaps not yet in `Exposure.positions`
    unbooked_count: Decimal = ZERO  # filled, and not yet in `Exposure.holdings`
    request_id: int | None = None
    order_id: int | None = None
    state: State | None = None  # of its leg, while it is not yet an order at the venue
    is_close: bool = False
    owner: str | None = None  # whose contracts a close is for; None: anyone's
    is_resting: bool = False  # at the venue, and not an order that ends in a moment
    has_limit: bool = True  # an outside market or stop order has none, so it could meet any price

    @classmethod
    def of(cls, agent: str, terms: Terms) -> "Commitment":
        return cls(agent, terms.side, terms.action, terms.limit_price, terms.reduce_only, terms.count)

    def draws_on(self, owner: str) -> bool:
        """Whether it would close that owner's contracts first."""
        return self.owner in (None, owner) if self.is_close else (self.agent or OUTSIDE) == owner


def is_closing(market: Market, order: Terms | Commitment) -> bool:
    return market.payoff.is_closing(order)


def check_not_remainder(sale: Intent, market: Market, positions: list[Position]) -> None:
    """Refuse to sell event contracts of which the account holds fewer than any order may be for."""
    held = sum((p.count for p in positions if (p.market_ref, p.side) == (market.ref, sale.side)), ZERO)
    if market.payoff.has_two_sides and 0 < held < market.min_count:
        raise Refusal(
            Code.INVALID_COUNT,
            f"The account holds {quantity(held)} {sale.side.upper()}, and this market's minimum is "
            f"{quantity(market.min_count)}. They stay until the market resolves, or until more are bought.",
            hint="Leave them, or buy more and then sell all.",
            min_count=plain(market.min_count),
            held=plain(held),
        )


@dataclass(frozen=True)
class Exposure:
    market: Market
    positions: list[Position] | None  # the venue's word; None: it did not answer
    holdings: dict[tuple[str | None, Side], Decimal]  # Signoff's ledger, by agent
    commitments: list[Commitment]

    def position(self, side: Side) -> Decimal | None:
        if self.positions is None:
            return None
        return sum((position.count for position in self.positions if position.side == side), ZERO)

    def in_ledger(self, side: Side) -> Decimal:
        return sum((count for (_, held), count in self.holdings.items() if held == side), ZERO)

    def free_to_sell(self, terms: Terms) -> Decimal | None:
        """The account's contracts that are not promised to another sell."""
        position = self.position(terms.side)
        if position is None:
            return None
        sells = self._like(terms)
        # The venue's count may or may not lack a recent sale. The ledger knows which it has booked.
        after_unseen = position - sum(other.unseen_count for other in sells)
        after_unbooked = self.in_ledger(terms.side) - sum(other.unbooked_count for other in sells)
        held = max(after_unseen, min(position, after_unbooked))
        return max(held - sum(other.open_count for other in sells), ZERO)

    def exit_count(self, agent: str, terms: Terms) -> Decimal:
        """How much of the order closes what this agent itself holds, less its other exits."""
        if not is_closing(self.market, terms):
            return ZERO
        held = self.holdings.get((agent, terms.side), ZERO)
        promised = sum(
            other.open_count + other.unbooked_count
            for other in self._like(terms)
            if other.draws_on(agent) and is_closing(self.market, other)
        )
        return min(max((held if terms.action == "sell" else -held) - promised, ZERO), terms.count)

    def worst_case(self, terms: Terms, mark: Decimal | None) -> tuple[Decimal, Decimal] | None:
        """The position, in contracts and dollars, if every opening order on this side fills and no other."""
        position = self.position(terms.side)
        if position is None:
            return None
        opening = [other for other in self._like(terms) if not is_closing(self.market, other)]
        is_caught_up = position == self.in_ledger(terms.side)  # so it shows every fill that is booked
        adding = [
            (
                other.open_count + (other.unbooked_count if is_caught_up else other.unseen_count),
                other.limit_price,
            )
            for other in opening
        ]
        # A position on the other side makes no room: an exit, which no cap holds back, may close it first.
        held = max(position if terms.action == "buy" else -position, ZERO)
        prices = (each.average_price for each in self.positions or [] if each.side == terms.side)
        costs = [price for price in prices if price is not None]
        count = held + sum(added for added, _ in adding)
        return count, self.market.payoff.position_usd(held, costs, adding, mark)

    def including(self, commitment: Commitment) -> "Exposure":
        return Exposure(self.market, self.positions, self.holdings, [*self.commitments, commitment])

    def _like(self, terms: Terms) -> list[Commitment]:
        return [
            other for other in self.commitments if (other.side, other.action) == (terms.side, terms.action)
        ]
