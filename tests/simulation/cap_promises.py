"""Promise 3 for an agent's own caps and patterns, and the cap on an event, against the venues' records.

One seed in three has them, so that the others still press on the caps that these would hide.
"""

from collections import Counter
from dataclasses import replace
from decimal import Decimal

from tests.simulation.books import ROUNDING_USD
from tests.simulation.broken import require
from tests.simulation.oracle import Owners

EXPOSURE_USD = 11
EVENT_USD = 17
LOSS_USD = {"auto": Decimal("0.4"), "ruled": Decimal(2)}
PATTERNS = {"ruled": ("n*", "C*", "*m*"), "asks": ("*1",)}  # every market; and each venue's first


def has_caps(seed):
    return seed % 3 == 2


def own_caps(agent, *, is_crowded):
    """A crowded run presses on exposure, and any other on loss."""
    cap = (
        {"max_exposure_usd": Decimal(EXPOSURE_USD)}
        if is_crowded
        else {"max_daily_loss_usd": LOSS_USD.get(agent)}
    )
    return cap | {"allow": PATTERNS.get(agent)}


def put_in_one_event(exchange):
    for pit in exchange.pits.values():
        pit.market = replace(pit.market, event_ref="E")


def check_step(world):
    wishes = world.promises.wishes.values()
    for wish in wishes:
        is_allowed = wish.ask.agent != "asks" or wish.market.endswith("1")
        require(is_allowed or not wish.send, 3, f"{wish.ask.agent} may not trade {wish.market}")
    if not world.is_crowded or any(wish.was_misjudged for wish in wishes):
        return
    [exchange] = world.exchanges.values()
    at_stake = _least_at_stake(exchange)
    guessed = {wish.ask.agent for wish in wishes if wish.was_settled}  # its fills may be taken for outside's
    for owner, usd in at_stake.items():
        is_capped = not owner.startswith("operator:") and owner not in guessed
        require(usd <= EXPOSURE_USD or not is_capped, 3, f"{owner} has ${usd} at stake, over ${EXPOSURE_USD}")
    usd = at_stake.total()
    require(
        exchange.rules.is_margined or usd <= EVENT_USD, 3, f"the event has ${usd} on it, over ${EVENT_USD}"
    )


def check_at_rest(world, overview):
    """Once each account's figures have been checked."""
    if world.has_caps and world.is_crowded:
        _check_all_is_counted(world, overview)
    for view in overview.agents:
        if (cap_usd := view.policy.max_daily_loss_usd) is None or view.revoked:
            continue
        days = [books.days[view.name] for books in world.books.values()]
        low_usd, high_usd = (sum(end(day.ends_usd) for day in days) for end in (min, max))
        shown, is_exact = view.day_pnl_range, all(day.is_exact for day in days)
        is_inside = (shown.low_usd is None or shown.low_usd < low_usd + ROUNDING_USD) and (
            shown.high_usd is None or shown.high_usd > high_usd - ROUNDING_USD
        )
        is_right = is_inside and (not is_exact or shown.low_usd == shown.high_usd is not None)
        require(is_right, 3, f"the day of {view.name} is {low_usd:.4f} to {high_usd:.4f}, not {shown.text()}")
        if is_exact and high_usd < -cap_usd - ROUNDING_USD:
            is_stopped = any(halt.scope.agent == view.name for halt in overview.halts)
            require(is_stopped, 3, f"{view.name} trades on past its own loss cap")
            world.counts["an agent had spent its own loss cap"] += 1
    for halt in overview.halts:
        if "Today's loss" in halt.reason:
            is_capped = halt.scope.agent in LOSS_USD and not world.is_crowded
            limits = [each.limits for each in overview.accounts if each.name == halt.scope.account]
            is_capped = is_capped or any(each.max_daily_loss_usd for each in limits)
            require(is_capped, 3, f"another's loss stopped {halt.scope.label}")


def _check_all_is_counted(world, overview):
    [exchange], [account] = world.exchanges.values(), overview.accounts
    at_stake = _least_at_stake(exchange)
    for view in (each for each in overview.agents if each.exposure):
        usd, least_usd = view.exposure.used_usd + view.exposure.reserved_usd, at_stake[view.name]
        require(usd > least_usd - ROUNDING_USD, 3, f"{view.name} has ${least_usd} at stake, not ${usd}")
    usd, least_usd = account.largest_event_usd, 0 if exchange.rules.is_margined else at_stake.total()
    require(usd > least_usd - ROUNDING_USD, 3, f"the event has ${least_usd} on it, not ${usd}")


def _least_at_stake(exchange):
    """By owner: what it holds at cost, and what its resting orders would open at their limits."""
    rules, usd, lowest_offer = exchange.rules, Counter(), {}
    for send in exchange.sends:
        terms = send.terms
        if send.agent and terms.stp_qualifier and (terms.action == "buy" or rules.is_margined):
            usd[send.agent] += (send.may_fill if send.order else 0) * terms.limit_price * rules.size
            if terms.action == "sell":
                lowest_offer[send.agent] = min(
                    lowest_offer.get(send.agent, terms.limit_price), terms.limit_price
                )
    for held in Owners(exchange.record, nets=rules.nets, size=rules.size).held.values():
        for each in (contract for contract in held if contract.owner):
            # A short may be sold above its limit, which no check could have known.
            price = each.price if each.sign > 0 else min(each.price, lowest_offer.get(each.owner, 0))
            usd[each.owner] += price * rules.size
    return usd
