"""A market's terms in words: what it pays, its steps, its fees and its margin."""

from decimal import Decimal

from signoff_server.core.market import Book, Market
from signoff_server.core.records import FundingRate
from signoff_shared.api.sentences import DOT, Fact, Phrase, fact
from signoff_shared.money import ONE, plain, quantity, round_usd, usd_price


def terms(market: Market, book: Book | None, funding: FundingRate | None) -> list[Fact]:
    facts = [_contract(market), _steps(market), _fees(market)]
    if margin := market.margin:
        opening, keeping = _percent(margin.initial_rate), _percent(margin.maintenance_rate)
        facts.append(fact("Margin", f"{opening} to open", DOT, f"liquidated below {keeping}"))
    if book and book.index_price is not None:
        facts.append(fact("Index", usd_price(book.index_price)))
    if funding and not funding.skipped:
        payer = "longs paid" if funding.rate > 0 else "shorts paid" if funding.rate else "nobody paid"
        when = Phrase(f"{payer} {_percent(abs(funding.rate))}, ", since_ns=funding.boundary_ns)
        facts.append(fact("Funding", when, " ago"))
    return facts


def why_no_rules(market: Market) -> str:
    if market.kind == "perp":
        return "A perpetual never resolves. It is held until it is closed or liquidated."
    if market.payoff.is_outright:
        return "It is paid for in full, and held until it is sold."
    return "The venue gives Signoff no rules for this market. Read them on its own site."


def _contract(market: Market) -> Fact:
    if market.payoff.unit:
        feed = [DOT, Phrase("prices from "), Phrase(market.price_feed, "quote")] if market.price_feed else []
        return fact("Unit", market.payoff.amount(ONE, "yes"), *feed)
    if market.kind != "event":
        return fact("Contract", f"{quantity(market.contract_size)} {market.unit}")
    yes, no = market.outcomes
    if (yes.lower(), no.lower()) == ("yes", "no"):
        return fact("Contract", "pays $1 if its side wins, or else nothing")
    return fact("Contract", "YES pays $1 on ", Phrase(yes, "quote"), DOT, "NO on ", Phrase(no, "quote"))


def _steps(market: Market) -> Fact:
    ticks = sorted({band.tick for band in market.prices})
    is_ladder = all(band.low == band.high for band in market.prices)
    prices = "on the venue's ladder" if is_ladder else f"in steps of {' or '.join(map(usd_price, ticks))}"
    counts = f"counts from {quantity(market.min_count)}"
    step = f", in steps of {quantity(market.count_step)}" * (market.count_step != ONE)
    least = f", and buys from {round_usd(market.min_buy_usd)}" * bool(market.min_buy_usd)
    return fact("Orders", f"prices {prices}", DOT, counts + step + least)


def _fees(market: Market) -> Fact:
    fees = market.fees
    if not (fees.taker_rate or fees.maker_rate):
        return fact("Fees", "none on a fill")
    maker = f"maker {'rebate ' * (fees.maker_rate < 0)}{_percent(abs(fees.maker_rate))}"
    base = "price × (1 − price)" if fees.model == "variance" else "the value traded"
    base += ". A buyer pays in the coin" * fees.is_taken_from_buys
    return fact("Fees", f"taker {_percent(fees.taker_rate)}, {maker}, of {base}")


def _percent(rate: Decimal) -> str:
    return f"{plain(round(rate * 100, 6))}%"
