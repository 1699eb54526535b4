"""Why a paper order would not be taken. Nothing here changes anything."""

from signoff_server.core.intent import check_count, check_price
from signoff_server.core.market import Book, Market
from signoff_server.core.valuation import through
from signoff_server.venues.paper.admission import short_of_cash
from signoff_server.venues.protocol import Refused
from signoff_server.venues.shadow.ledger import Ledger
from signoff_server.venues.shadow.matching import unused, within_reach
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.money import ZERO, quantity, usd_price
from signoff_shared.orders import Terms, on_side


def refusal(ledger: Ledger, market: Market, book: Book | None, terms: Terms) -> Refused | None:
    if market.kind != "event":
        return Refused(Code.NOT_SUPPORTED, "Only event contracts are filled on paper against a real book.")
    if market.state != "trading" or book is None:
        return Refused(Code.MARKET_CLOSED, f"The market is {market.state}.")
    try:
        check_price(terms.limit_price, terms.side, market)
        check_count(terms.count, market)
    except Refusal as malformed:
        return Refused(malformed.code, malformed.cause)
    unfunded = _unaffordable if terms.action == "buy" else _uncovered
    return unfunded(ledger, market, terms) or _unmatchable(ledger, market, book, terms)


def _unaffordable(ledger: Ledger, market: Market, terms: Terms) -> Refused | None:
    return short_of_cash(market, terms, ledger.balance().available_usd)


def _uncovered(ledger: Ledger, market: Market, terms: Terms) -> Refused | None:
    held = ledger.held(market.ref, terms.side)
    promised = sum((order.left for order in ledger.sells(market.ref, terms.side)), ZERO)
    if terms.count <= held - promised:
        return None
    return Refused(
        Code.INSUFFICIENT_POSITION,
        f"The order would sell {quantity(terms.count)}. The account holds {quantity(held)}, "
        f"of which resting orders already sell {quantity(promised)}.",
    )


def _unmatchable(ledger: Ledger, market: Market, book: Book, terms: Terms) -> Refused | None:
    fills = within_reach(unused(book, ledger.file.footprint(market.ref)), terms, terms.count)
    filled_count = sum((fill.count for fill in fills), ZERO)
    if terms.post_only and fills:
        reason = f"It would have traded at once, at {usd_price(fills[0].price)}."
        return Refused(Code.POST_ONLY_WOULD_CROSS, reason)
    for own in ledger.orders_in(market.ref):
        price = on_side(own.yes_price, terms.side)
        is_met = filled_count < terms.count or through(terms, fills[-1].price) < through(terms, price)
        if own.terms.is_long != terms.is_long and through(terms, price) >= 0 and is_met:
            reason = f"It would have met this account's own resting order at {usd_price(price)}."
            return Refused(Code.SELF_TRADE, reason)
    if terms.tif == "fok" and filled_count < terms.count:
        reason = f"Only {quantity(filled_count)} of {quantity(terms.count)} could fill within the limit."
        return Refused(Code.FOK_NOT_FILLABLE, reason)
    return None
