"""Exits that an operator signs in advance. The server and the audit hold a close to them in the same way."""

from decimal import Decimal

from signoff_shared.codes import Code
from signoff_shared.model import View
from signoff_shared.money import Exact
from signoff_shared.orders import Action, Purpose, Side
from signoff_shared.policy import Price
from signoff_shared.proposal import Proposal

# Refusals that say nothing against the order itself, such as a rate limit. It was provably not placed.
RETRIED_REFUSALS = (Code.NEVER_SENT, Code.VENUE_UNAVAILABLE)


class PositionId(View):
    account: str
    instrument_id: int
    market_ref: str
    side: Side
    action: Action  # what closes it: a sale, unless it is short
    owner: str | None  # None: all of it, whoever owns it

    @classmethod
    def closed_by(cls, proposal: Proposal) -> "PositionId":
        [leg] = proposal.legs
        return cls(
            account=proposal.account,
            instrument_id=leg.terms.instrument_id,
            market_ref=leg.market_ref,
            side=leg.terms.side,
            action=leg.terms.action,
            owner=proposal.owner,
        )

    @property
    def sign(self) -> int:
        """Of its count: negative when it is short."""
        return 1 if self.action == "sell" else -1


def is_no_worse(action: Action, price: Decimal, than: Decimal) -> bool:
    return price <= than if action == "buy" else price >= than


def only_reduces(proposal: Proposal) -> bool:
    """A close is one order: a sale of what is held, or else reduce-only.

    It cannot rest, but for a sale by hand that waits for a shut market to open, and ends with that day.
    """
    if len(proposal.legs) != 1:
        return False
    terms = proposal.legs[0].terms
    if terms.tif == "day":
        return proposal.purpose == "close" and terms.action == "sell"
    return terms.tif == "ioc" and (terms.action == "sell" or terms.reduce_only)


class Protection(View):
    """A stop, a take-profit or both, on up to `count` contracts. Prices are of the position's side."""

    position: PositionId
    count: Exact
    stop_price: Price | None
    worst_price: Price | None  # the limit of the stop's order; set exactly when `stop_price` is
    take_price: Price | None  # both the trigger and the limit

    def limit_price(self, purpose: Purpose) -> Decimal | None:
        return {"stop": self.worst_price, "take": self.take_price}.get(purpose)

    def allows(self, proposal: Proposal) -> bool:
        terms, bound = proposal.legs[0].terms, self.limit_price(proposal.purpose)
        return (
            bound is not None
            and self.position == PositionId.closed_by(proposal)
            and terms.count <= self.count
            and is_no_worse(terms.action, terms.limit_price, bound)
        )


class Bound(View):
    """The worst price at which a flatten may close one position."""

    position: PositionId
    worst_price: Exact
