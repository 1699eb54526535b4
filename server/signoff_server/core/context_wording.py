"""The ticket's sentences on what surrounds an order: its odds, its event, and its owner's past."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from decimal import Decimal

from signoff_server.core import valuation
from signoff_server.core.candidate import Candidate
from signoff_server.core.events import Stake, exposure_usd, owned_by, stake_of
from signoff_server.core.history_warnings import PastTrade
from signoff_server.core.lots import Lot, Trade, post
from signoff_server.core.marks import Bounds, Pricing
from signoff_shared.api.scores import FEW_TRADES
from signoff_shared.api.sentences import ARROW, DOT, Fact, Phrase, Sentence, fact, profit, sentence
from signoff_shared.money import ZERO, plain, round_usd, usd, usd_price
from signoff_shared.orders import Side, on_side
from signoff_shared.text import counted


def result(exit_: Candidate, owner: str, lots: list[Lot], now_ns: int) -> Fact:
    """What an exit would realise at its limit. It closes its owner's oldest lots."""
    terms, market = exit_.terms, exit_.market
    count = terms.count if terms.action == "buy" else -terms.count
    trade = Trade(0, now_ns, owner, terms.side, count, terms.limit_price)
    _, closed = post(lots, trade, nets=False, contract_size=market.contract_size)
    if any(each.lot.price is None or not each.is_closing for each in closed):
        return fact("Result", Phrase(f"? What these {market.payoff.plural} cost is not known", "warn"))
    cost = sum(abs(each.lot.count) * (each.lot.price or ZERO) for each in closed) / terms.count
    net_usd = sum(each.realised_usd for each in closed) - valuation.stakes(market, terms, None).fee_usd
    if not (payoff := market.payoff).is_outright:
        opened = usd_price(round(cost, 4))
        return fact("Result", profit(net_usd), f" after its fee, on contracts opened at {opened}")
    # A market order's bound is far worse than it is likely to get.
    likely_usd = payoff.value_usd(terms.count, exit_.expected_price - cost) - exit_.expected_fee_usd
    worst = sentence(DOT, profit(net_usd), " at its limit") if usd(likely_usd) != usd(net_usd) else []
    bought = f"{payoff.plural} bought at {usd_price(payoff.round_price(cost))}"
    return fact("Result", profit(likely_usd), f" after its fee, on {bought}", *worst)


def break_even(order: Candidate, claim: Decimal | None, *, is_exit: bool) -> Fact:
    """`claim` is the agent's own probability."""
    terms, point = order.terms, valuation.break_even(order.market, order.terms)
    if order.market.payoff.is_margined:
        said = [] if claim is None else sentence(DOT, f"agent claims {_percent(claim)} to gain")
        price = Phrase(usd_price(point), "text.strong")
        return fact("Break-even", price, " after fees in and out", *said, is_minor=not said)
    chance = Phrase(_percent(point), "text.strong"), f" chance of {terms.side.upper()}"
    words = sentence(*chance, DOT, f"market {_percent(order.mark)}")
    if claim is not None:
        fault = ", too low" * (claim < point) if terms.action == "buy" else ", too high" * (claim > point)
        words += [DOT, Phrase(f"agent claims {_percent(claim)}{fault}", "warn" if fault else "text")]
    return fact("Break-even", *words, is_minor=is_exit and claim is None)


def event(order: Candidate, owner: str, stakes: Sequence[Stake], prices: Mapping[str, Pricing]) -> Fact:
    """What is held, resting and waiting in the event, without the order and once it has filled."""
    after = _once_filled(order, owner, stakes)
    account = _change(stakes, after, prices)
    own = _change(owned_by(stakes, owner), owned_by(after, owner), prices)
    markets = {
        order.terms.instrument_id,
        *(each.instrument_id for each in stakes if each.owner == owner),
    }
    words = [*own, Phrase(f" in {counted(len(markets), 'market')}")]
    if account != own:
        words += [DOT, Phrase("whole account ", "muted"), *account]
    is_alone = all(stake.instrument_id == order.terms.instrument_id for stake in stakes)
    return fact("Event", *words, is_minor=is_alone)


def traded_here(
    order: Candidate,
    entries: int,
    exits: int,
    realised_usd: Decimal,
    fees_usd: Decimal,
    trades: Sequence[PastTrade],
) -> Fact:
    if not trades:
        return fact("Here", Phrase("no trades in this market yet", "muted"), is_minor=True)
    last = trades[-1]
    side: Side = "no" if order.market.payoff.has_two_sides and not last.is_long else "yes"
    name = f" {side.upper()}" * order.market.payoff.has_two_sides
    verb = "sold" if last.is_exit == (last.is_long or side == "no") else "bought"
    latest = Phrase(f"{verb}{name} at {usd_price(on_side(last.price, side))} ", since_ns=last.at_ns)
    return fact(
        "Here",
        latest,
        " ago",
        DOT,
        f"{entries:,} in, {exits:,} out",
        DOT,
        "realised ",
        *_before_fees(realised_usd, fees_usd),
    )


def record(
    net: Bounds,
    wins: int,
    losses: int,
    decisions: Mapping[str, int],
    today_usd: tuple[Decimal, Decimal],
    usual_usd: Decimal | None,
) -> Fact:
    """The agent's, over every market. What matters most comes first, since a narrow screen cuts the end."""
    fates = ", ".join(f"{count:,} {word}" for word, count in decisions.items() if count)
    if not fates:
        return fact("Record", Phrase("The agent has no decided request yet.", "muted"))
    total = Phrase(net.view().text(signed=True)) if net.exact is None else profit(net.exact)
    trips = wins + losses
    won = f"won {wins:,} of {trips:,}{' (few)' * (trips < FEW_TRADES)}" if trips else "none closed"
    usual = [] if usual_usd is None else sentence(DOT, f"usually {round_usd(usual_usd)}")
    return fact(
        "Record",
        "net ",
        total,
        DOT,
        won,
        DOT,
        fates,
        *usual,
        DOT,
        "realised today ",
        *_before_fees(*today_usd),
    )


def _before_fees(realised_usd: Decimal, fees_usd: Decimal) -> Sentence:
    """As on the scoreboard, the two are given apart."""
    return [profit(realised_usd), *([DOT, Phrase(f"fees {usd(fees_usd)}", "muted")] if fees_usd else [])]


def _percent(chance: Decimal | None) -> str:
    """To a tenth, with more digits where that would round it to never or to certain."""
    if chance is None:
        return "?"
    rounded = round(100 * chance, 1)
    return f"{plain(round(100 * chance, 4) if rounded in (0, 100) else rounded)}%"


def _change(before: Sequence[Stake], after: Sequence[Stake], prices: Mapping[str, Pricing]) -> Sentence:
    then = Phrase(usd(exposure_usd(after, prices)), "text.strong")
    return sentence(usd(exposure_usd(before, prices)), ARROW, then)


def _once_filled(order: Candidate, owner: str, stakes: Sequence[Stake]) -> list[Stake]:
    """It first closes what it can, its owner's before the others', as the books will."""
    terms, left, after = order.terms, order.terms.count, []
    for stake in sorted(stakes, key=lambda stake: stake.owner != owner):
        is_closed = (
            stake.side == terms.side if terms.action == "sell" else stake.nets and stake.side != terms.side
        )
        is_held_here = stake.status == "held" and stake.instrument_id == terms.instrument_id
        closed = min(stake.count, left) if is_held_here and is_closed else ZERO
        left -= closed
        after.append(replace(stake, count=stake.count - closed))
    if terms.action == "buy":
        after.append(stake_of(owner, terms.with_count(left), order.market))
    return after
