"""What is at stake: an account's in one event, across its markets, or one owner's in all of them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Literal

from signoff_server.core.market import Market
from signoff_server.core.marks import Pricing
from signoff_server.core.payoff import Binary, Payoff
from signoff_shared.api.views import Usage
from signoff_shared.money import MICRO, ZERO
from signoff_shared.orders import Side, Terms, on_side

_EVENT = Binary()


@dataclass(frozen=True)
class Stake:
    """Contracts that one owner holds, or that one order would open. A short counts as a long does."""

    status: Literal["held", "resting", "waiting"]  # "waiting" includes in flight and unknown
    owner: str | None  # None: outside
    instrument_id: int
    market_ref: str
    exclusive_set: str | None  # see `Market.exclusive_set`
    nets: bool  # buying one side closes the other
    side: Side
    count: Decimal
    price: Decimal | None  # an order's limit, or a holding's average cost. None: that is not known
    request_id: int | None = None
    order_id: int | None = None


@dataclass(frozen=True)
class AtStake:
    """What a stake counts for against a cap on exposure."""

    stake: Stake
    usd: Decimal
    may_be_more: bool  # it counts at its mark, and has none


def at_stake(stake: Stake, payoff: Payoff, pricing: Pricing | None) -> AtStake:
    """What is margined counts at the highest of its own price, the mark and the risk floor."""
    if not payoff.is_margined:
        is_unpriced = stake.status == "held" and not (pricing and pricing.mark)
        return AtStake(
            stake, _stake_usd(stake, pricing, payoff), is_unpriced and payoff.position_needs_mark()
        )
    mark = pricing.mark.price if pricing and pricing.mark else None
    return AtStake(stake, payoff.value_usd(stake.count, payoff.risk_price(stake.price, mark)), mark is None)


def usage_of(stakes: Sequence[AtStake]) -> Usage:
    """What is held is used. What rests, is in flight or waits is reserved."""
    held_usd = sum((each.usd for each in stakes if each.stake.status == "held"), ZERO)
    open_usd = sum((each.usd for each in stakes if each.stake.status != "held"), ZERO)
    return Usage(used_usd=held_usd.quantize(MICRO), reserved_usd=open_usd.quantize(MICRO))


def exposure_usd(stakes: Iterable[Stake], prices: Mapping[str, Pricing]) -> Decimal:
    """Counted as the position limit counts. `prices` is by the venue's id of each market.

    An order counts at its limit. What is held counts at the higher of cost and value, or at $1 with no mark.
    """
    return sum((_stake_usd(stake, prices.get(stake.market_ref)) for stake in stakes), ZERO)


def owned_by(stakes: Iterable[Stake], owner: str | None) -> list[Stake]:
    return [stake for stake in stakes if stake.owner == owner]


def stake_of(owner: str, terms: Terms, market: Market) -> Stake:
    """Of a buy that is not stored, such as an earlier order of the same batch."""
    place = terms.instrument_id, market.ref, market.exclusive_set, False
    return Stake("waiting", owner, *place, terms.side, terms.count, terms.limit_price)


def apart_from(
    stakes: Iterable[Stake], request_id: int | None, replaced_ids: Iterable[int | None]
) -> list[Stake]:
    """Without a request that is being weighed against the rest, and the orders that it would replace."""
    replaced = set(replaced_ids) - {None}
    return [
        stake
        for stake in stakes
        if (request_id is None or stake.request_id != request_id)
        and not (stake.status == "resting" and stake.order_id in replaced)
    ]


def _stake_usd(stake: Stake, pricing: Pricing | None, payoff: Payoff = _EVENT) -> Decimal:
    if stake.status != "held":
        return payoff.value_usd(stake.count, stake.price or ZERO)
    mark = on_side(pricing.mark.price, stake.side) if pricing and pricing.mark else None
    return payoff.position_usd(stake.count, [] if stake.price is None else [stake.price], [], mark)
