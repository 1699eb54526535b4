"""Warnings about an order's price, from the market alone. Every grave warning is one of these."""

from collections.abc import Iterator
from decimal import Context, Decimal

from signoff_server.core.candidate import QUOTE_STALE_NS, Candidate
from signoff_server.core.valuation import through
from signoff_shared.api.views import OrderWarning
from signoff_shared.clock import span
from signoff_shared.money import ONE, ZERO, quantity, round_usd, usd, usd_price
from signoff_shared.orders import Action, in_units

# Distances in price are shares of `Market.risk_price`: of $1 on an event, else of the mark.
# Those that differ by the kind of market are in `Payoff.distances`.
FAR_FROM = Decimal("0.25")
NEARLY_SURE = Decimal("0.9")  # the price from which the upside is looked at
LEAST_RETURN = Decimal("0.01")


def price_warnings(order: Candidate, now_ns: int, *, is_entry: bool) -> Iterator[OrderWarning]:
    """Those that can be grave."""
    if text := _certain_loss(order):
        yield OrderWarning(name="certain_loss", text=text, is_grave=True)
    if text := _no_quote(order, is_entry=is_entry):
        yield OrderWarning(name="no_quote", text=text, is_grave=is_entry)
    elif order.pricing and (age_ns := now_ns - order.pricing.quoted_at_ns) > QUOTE_STALE_NS:
        yield OrderWarning(name="stale_quote", text=f"The quote is {span(age_ns)} old", is_grave=is_entry)
    if warning := _far_through(order) or _far_from(order, is_entry=is_entry):
        yield warning


def market_moved(order: Candidate, asked: Decimal | None) -> str | None:
    mark, payoff = order.mark, order.market.payoff
    if mark is None or asked is None or abs(mark - asked) <= payoff.distances.moved * payoff.risk_price(mark):
        return None
    way = "rose" if mark > asked else "fell"
    return f"Price {way} from {usd_price(asked)} to {usd_price(mark)} since it was asked for"


def thin_book(order: Candidate) -> str | None:
    """An order that waits at its own side of a wide book pays nothing for that, and is not warned of."""
    terms, fills = order.terms, order.fills
    if order.book is None or order.market.is_rfq or order.market.has_partial_book:
        return None
    payoff = order.market.payoff
    scale = payoff.risk_price(order.mark) or payoff.risk_price(terms.limit_price)
    if fills and (on_offer := sum((level.count for level in order.facing), ZERO)) < terms.count:
        shown = in_units(on_offer, payoff.unit) if payoff.unit else quantity(on_offer)
        return f"Thin book: only {shown} on the other side"
    if fills and (reach := abs(fills[-1].price - fills[0].price)) > payoff.distances.slippage * scale:
        return f"Thin book: filling it moves the price by {usd_price(reach)}"
    if (own := _own_side(order)) is None:
        return None
    price = fills[0].price if fills else terms.limit_price
    if not fills and order.mark is not None:
        middle = (own + order.facing[0].price) / 2 if order.facing else order.mark
        if through(terms, middle) <= 0:
            return None
    if (given := price - own if terms.action == "buy" else own - price) <= payoff.distances.spread * scale:
        return None
    where = "over the best bid" if terms.action == "buy" else "under the best offer"
    return f"Thin book: {usd_price(price)} is {usd_price(given)} {where}"


def no_upside(buy: Candidate) -> str | None:
    """An event contract so dear that getting in costs as much as it can win, or that it can win under 1%."""
    count, price, bid = buy.terms.count, buy.expected_price, _own_side(buy)
    if price < NEARLY_SURE or _certain_loss(buy):
        return None
    most_usd, fee_usd = count * (ONE - price), buy.expected_fee_usd
    half_spread_usd = count * (price - bid) / 2 if buy.fills and bid is not None else 0
    if fee_usd + half_spread_usd < most_usd and most_usd - fee_usd >= LEAST_RETURN * count * price:
        return None
    risk = f"Risks {usd(count * price + fee_usd)} to win {usd(most_usd - fee_usd)} after fees"
    return risk if bid is None else f"{risk}, with the bid at {usd_price(bid)}"


def as_dollars(order: Candidate) -> str | None:
    """What to ask of an order that is far too large, if its count may have been meant as dollars."""
    terms, payoff = order.terms, order.market.payoff
    if not payoff.unit or terms.count < 1:
        return None
    count = Context(prec=3).divide(terms.count, order.expected_price)
    meant = payoff.amount(count, terms.side)
    return f"The count is in {payoff.plural}. Was {round_usd(terms.count)} meant, which is about {meant}?"


def _own_side(order: Candidate) -> Decimal | None:
    """The best bid for a buy, and the best offer for a sale."""
    opposite: Action = "sell" if order.terms.action == "buy" else "buy"
    levels = order.market.facing(order.book, order.terms.side, opposite) if order.book else []
    return levels[0].price if levels else None


def _no_quote(order: Candidate, *, is_entry: bool) -> str | None:
    if not order.is_quoted:
        # In a book that is empty, an exit can only rest, and its limit is checked against the last trade.
        is_checked = not is_entry and order.book is not None and order.mark is not None
        return None if is_checked else "There is no quote, so the price cannot be checked"
    would_trade = bool(order.facing) and through(order.terms, order.facing[0].price) >= 0
    if order.mark is None and would_trade and _may_be_far_through(order):
        return "The book is too wide to give a price, so the limit cannot be checked"
    return None


def _may_be_far_through(order: Candidate) -> bool:
    """With no mark, the price lies between the bid and the ask. This takes the worse end."""
    if order.pricing is None:
        return True
    terms, prices = order.terms, order.pricing.bounds.on_side(order.terms.side)
    worst = prices.low if terms.action == "buy" else prices.high
    payoff = order.market.payoff
    return not worst.is_finite() or through(terms, worst) > payoff.distances.through_mark * payoff.risk_price(
        worst
    )


def _far_through(order: Candidate) -> OrderWarning | None:
    if (best := order.facing[0].price if order.facing else order.mark) is None:
        return None
    mark = best if order.mark is None else order.mark
    # In a wide book the best price is itself far from the mark, so that distance is allowed more.
    distances = order.market.payoff.distances
    for price, share in ((best, distances.through_best), (mark, distances.through_mark)):
        if (distance := through(order.terms, price)) > share * order.market.risk_price(mark):
            text = f"Limit is {usd_price(distance)} through the market at {usd_price(price)}"
            return OrderWarning(name="far_through_market", text=text + _other_side(order), is_grave=True)
    return None


def _far_from(order: Candidate, *, is_entry: bool) -> OrderWarning | None:
    terms, mark, own = order.terms, order.mark, _own_side(order)
    if mark is None or (distance := -through(terms, mark)) <= 0:
        return None
    scale, distances = order.market.risk_price(mark), order.market.payoff.distances
    if own is not None and through(terms, own) >= 0 and distance <= distances.spread * scale:
        return None  # on a long shot, the best bid itself may be a tenth of the mark
    low, high = sorted((terms.limit_price, mark))
    times = high / low if low > 0 and high > order.market.payoff.risk_floor else ONE
    has_wrong_units = times > 75 or 8 < times < 14  # a slipped decimal point, give or take the tick
    is_at_the_touch = own is not None and through(terms, own) >= -distances.slippage * scale
    mix_up = _other_side(order) if distance > distances.spread * scale else ""
    is_ordinary = distance <= FAR_FROM * scale or is_at_the_touch or not is_entry  # or a take-profit
    # 62 pips meant as 62 cents must show on a cheap contract too, where the distance is small.
    if times <= 8 and not mix_up and is_ordinary:
        return None
    text = f"Limit {usd_price(terms.limit_price)} is far from the market at {usd_price(mark)}"
    return OrderWarning(
        name="far_from_market", text=text + (mix_up or ": wrong units?"), is_grave=has_wrong_units
    )


def _other_side(order: Candidate) -> str:
    """A question to end a warning with, if the limit is just what a tight book quotes for the other side."""
    terms, own = order.terms, _own_side(order)
    if not order.market.payoff.has_two_sides or own is None or not order.facing:
        return ""
    low, high = sorted((own, order.facing[0].price))
    if high - low > order.market.payoff.distances.spread or not low <= ONE - terms.limit_price <= high:
        return ""
    return f": the price of {'NO' if terms.side == 'yes' else 'YES'}?"


def _certain_loss(order: Candidate) -> str | None:
    """Where the fee takes all that the order could ever bring in."""
    terms, market, fills = order.terms, order.market, order.fills
    price = fills[0].price if fills else terms.limit_price
    most_usd = market.payoff.best_gain_usd(terms.action, terms.count, price)
    fee_usd = market.fee_usd(terms.count, price, is_maker=not fills)
    if most_usd is None or fee_usd < most_usd:
        return None
    return f"A certain loss: it can bring in {usd(most_usd)} at most, and the fee is {usd(fee_usd)}"
