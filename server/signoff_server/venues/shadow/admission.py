"""Why a paper order would not be taken. Nothing here changes anything."""

from signoff_server.core.intent import check_count, check_price
from signoff_server.core.market import Book, Market
from signoff_server.core.valuation import through
from signoff_server.venues.paper.admission import short_of_cash, uncovered, unmatchable
from signoff_server.venues.protocol import Refused
from signoff_server.venues.shadow.ledger import Ledger
from signoff_server.venues.shadow.matching import unused, within_reach
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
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
    unfunded = short_of_cash if terms.action == "buy" else uncovered
    return unfunded(ledger, market, terms) or _unmatchable(ledger, market, book, terms)


def _unmatchable(ledger: Ledger, market: Market, book: Book, terms: Terms) -> Refused | None:
    fills = within_reach(unused(book, ledger.file.footprint(market.ref)), terms, terms.count)
    is_left = sum(fill.count for fill in fills) < terms.count
    facing = (own for own in ledger.orders_in(market.ref) if own.terms.is_long != terms.is_long)
    own_prices = [
        price
        for price in (on_side(own.yes_price, terms.side) for own in facing)
        if through(terms, price) >= 0 and (is_left or through(terms, fills[-1].price) < through(terms, price))
    ]
    return unmatchable(terms, fills, own_prices)
