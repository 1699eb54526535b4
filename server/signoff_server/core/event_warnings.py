"""Warnings about a buy of event contracts, from what its owner has at stake in the rest of the event.

Stakes count at cost here, and do not include the order itself.
"""

from collections import defaultdict
from collections.abc import Sequence
from decimal import Decimal

from signoff_server.core.candidate import Candidate
from signoff_server.core.events import Stake
from signoff_shared.money import MICRO, ONE, ZERO, usd, usd_price
from signoff_shared.orders import Side

PILE_MARKETS, PILE_TIMES = 3, 4


def every_outcome(buy: Candidate, stakes: Sequence[Stake]) -> str | None:
    """Outcomes of which only one can pay, bought for at least the $1 that it pays."""
    terms, exclusive_set = buy.terms, buy.market.exclusive_set
    rivals: dict[tuple[int, Side], list[tuple[Decimal, Decimal]]] = defaultdict(list)
    for stake in stakes:
        if stake.instrument_id == terms.instrument_id:
            # Where the venue nets, buying the other side is an exit. Two orders that meet are a cross.
            is_rival = stake.side != terms.side and stake.status == "held" and not stake.nets
        else:
            excludes = exclusive_set is not None and stake.exclusive_set == exclusive_set
            is_rival = excludes and stake.side == terms.side == "yes"
        if is_rival and stake.price is not None:
            rivals[stake.instrument_id, stake.side].append((stake.count, stake.price))
    if not rivals:
        return None
    prices = {
        place: sum(count * price for count, price in parts) / sum((count for count, _ in parts), ZERO)
        for place, parts in rivals.items()
    }
    # A market's NO excludes its YES, and not the YES of its siblings.
    own_market = [price for (where, _), price in prices.items() if where == terms.instrument_id]
    siblings = [price for (where, _), price in prices.items() if where != terms.instrument_id]
    others = max(own_market, siblings, key=sum)
    set_usd = (sum(others) + buy.expected_price + buy.expected_fee_usd / terms.count).quantize(MICRO)
    if set_usd < ONE:
        return None
    cost = usd_price(set_usd.quantize(Decimal("0.001")))
    return f"Buys {len(others) + 1} outcomes for {cost} a set, and only one can pay $1"


def event_pile(buy: Candidate, owner: str, stakes: Sequence[Stake], usual_usd: Decimal | None) -> str | None:
    """One large bet, in parts. With no usual size yet, the largest part stands in for it.

    YES and NO of one market cannot both lose, so of a two-sided quote only the larger side counts.
    """
    terms, here = buy.terms, buy.terms.instrument_id
    sides: dict[int, dict[Side, Decimal]] = defaultdict(lambda: defaultdict(Decimal))
    sides[here][terms.side] = terms.count * terms.limit_price
    for stake in stakes:
        sides[stake.instrument_id][stake.side] += stake.count * (stake.price or ZERO)
    if len(sides) < PILE_MARKETS:
        return None
    for order in buy.exposure.commitments:
        if (order.agent, order.action) == (owner, "buy"):
            sides[here][order.side] += (order.open_count + order.unbooked_count) * order.limit_price
    by_market = [max(each.values()) for each in sides.values()]
    total_usd = sum(by_market, ZERO)
    if total_usd <= PILE_TIMES * (usual_usd or max(by_market)):
        return None
    times = f", {total_usd // usual_usd} times the usual {usd(usual_usd)}" if usual_usd else ""
    return f"Puts {usd(total_usd)} in all on {len(by_market)} markets of one event{times}"
