"""The ticket's sentences on a stock or a coin: what it costs, what arrives, and what is left afterwards."""

from decimal import Decimal

from signoff_server.core import valuation
from signoff_server.core.candidate import Candidate
from signoff_server.core.lots import Lot
from signoff_shared.api.sentences import ARROW, DOT, Fact, Phrase, Sentence, fact, sentence
from signoff_shared.money import ZERO, usd, usd_price

FALL = Decimal("0.1")  # a bad day, for which a purchase's loss is stated


def purchase(buy: Candidate) -> list[Sentence]:
    market, terms = buy.market, buy.terms
    most_usd = valuation.cost_usd(market, terms.count, terms.limit_price)
    likely_usd = valuation.cost_usd(market, terms.count, buy.expected_price)
    most = usd(most_usd)
    cost = sentence("Costs ", Phrase(most, "text.strong"))
    if usd(likely_usd) != most:
        cost = sentence("Costs about ", Phrase(usd(likely_usd), "text.strong"), f", at most {most}")
    if (arrives := buy.received_count) != terms.count:
        fee = Phrase(f" after a fee of {usd(buy.expected_fee_usd)}", "muted")
        cost += sentence(DOT, f"you get {market.payoff.amount(arrives, terms.side)}", fee)
    elif buy.expected_fee_usd > 0:
        cost += [DOT, Phrase(f"fees of {usd(buy.expected_fee_usd)} included", "muted")]
    if _only_covers(buy):
        return [cost]
    fallen_usd = likely_usd - market.payoff.value_usd(arrives, buy.expected_price * (1 - FALL))
    fallen = Phrase(usd(fallen_usd), "bad.strong")
    return [cost, sentence("Loses ", fallen, f" if it falls {FALL:.0%}", DOT, f"can lose all {most}")]


def break_even(buy: Candidate) -> list[Fact]:
    market = buy.market
    if _only_covers(buy):
        return []
    point = valuation.break_even(market, buy.terms.as_approved(None, buy.expected_price))
    fees = " after fees in and out" if market.fees.taker_rate else ""
    return [fact("Break-even", Phrase(usd_price(point), "text.strong"), fees, is_minor=not fees)]


def average_cost(buy: Candidate, lots: list[Lot]) -> list[Fact]:
    """Of all that the account holds. A first purchase has only its own price, and a short is no cost."""
    prices = [lot.price for lot in lots if lot.price is not None and lot.count > 0]
    if not lots or len(prices) < len(lots):
        return []
    held, arrives = sum((lot.count for lot in lots), ZERO), buy.received_count
    paid = sum((lot.count * price for lot, price in zip(lots, prices, strict=True)), ZERO)
    averages = paid / held, (paid + arrives * buy.expected_price) / (held + arrives)
    before, after = (usd_price(buy.market.payoff.round_price(each)) for each in averages)
    return [fact("Avg cost", before, ARROW, Phrase(after, "text.strong"))]


def cash(order: Candidate, earlier_in_batch: list[Candidate]) -> list[Fact]:
    """What no other order has a claim on, and that once this one has filled."""
    market, terms, free_usd = order.market, order.terms, order.free_cash_usd
    if free_usd is None:
        return [fact("Cash", Phrase("? It could not be read", "warn"))]
    if terms.action == "sell" and terms.count > (order.exposure.position(terms.side) or ZERO):
        return []
    for each in earlier_in_batch:
        if each.terms.action == "buy" and not each.market.payoff.is_margined:
            free_usd -= valuation.cost_usd(each.market, each.terms.count, each.terms.limit_price)
    if terms.action == "buy":
        after_usd = free_usd - valuation.cost_usd(market, terms.count, order.expected_price)
    else:
        after_usd = free_usd + market.payoff.value_usd(terms.count, order.expected_price)
        after_usd -= order.expected_fee_usd
    after = Phrase(usd(after_usd), "text.strong") if after_usd >= 0 else Phrase("not enough", "bad")
    free = Phrase(" free of other orders", "muted")
    return [fact("Cash", usd(free_usd), ARROW, after, free, is_minor=after_usd >= free_usd / 2)]


def feed(order: Candidate) -> list[Fact]:
    name = order.market.price_feed
    return [fact("Feed", Phrase(name, "quote"))] if name else []


def _only_covers(buy: Candidate) -> bool:
    """All of it would go to a short position that the account's owner opened outside Signoff."""
    return (buy.exposure.position(buy.terms.side) or ZERO) + buy.terms.count <= 0
