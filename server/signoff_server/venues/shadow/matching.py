"""When a paper order fills against a real market. Where the public record leaves a doubt, it does not."""

from dataclasses import dataclass, replace
from decimal import Decimal

from signoff_server.core.intent import check_count, check_price
from signoff_server.core.market import Book, Level, Market
from signoff_server.core.records import Trade
from signoff_server.core.valuation import through, walk
from signoff_server.venues.paper.admission import short_of_cash, uncovered, unmatchable
from signoff_server.venues.paper.state import Order
from signoff_server.venues.protocol import Refused
from signoff_server.venues.shadow.ledger import Footprint, Ledger
from signoff_shared.clock import SECOND_NS
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.money import MICRO, ZERO
from signoff_shared.orders import Terms, can_rest, on_side

# A trade stamped this soon after an order may have come before it: clocks differ, and a chain stamps late.
TAPE_DOUBT_NS = 5 * SECOND_NS


@dataclass(frozen=True)
class Snapshot:
    """A real market, just read."""

    market: Market
    book: Book | None  # None: it is not trading, or no order needs it
    trades: list[Trade]  # newest first


def unused(book: Book, footprint: Footprint) -> Book:
    """The book less what the account has taken. The mark stays the real one, or buying would lift it."""

    def less(levels: tuple[Level, ...], used: dict[Decimal, Decimal]) -> tuple[Level, ...]:
        left = (Level(level.price, level.count - used.get(level.price, ZERO)) for level in levels)
        return tuple(level for level in left if level.count > 0)

    bids, asks = less(book.bids, footprint.used_bids), less(book.asks, footprint.used_asks)
    has_changed = (bids, asks) != (book.bids, book.asks)
    return replace(book, bids=bids, asks=asks, venue_mark=book.mark()) if has_changed else book


def within_reach(book: Book, terms: Terms, count: Decimal) -> list[Level]:
    """What `count` contracts of an order would take, in the prices of its side."""
    facing = book.facing(terms.side, terms.action)
    return walk([level for level in facing if through(terms, level.price) >= 0], count)


def tape_needed_after_ns(ledger: Ledger, market_ref: str) -> int | None:
    """`None`: no order rests there, so its trades do not matter."""
    if not (orders := ledger.orders_in(market_ref)):
        return None
    return max(ledger.file.footprint(market_ref).taped_to_ns, orders[0].created_at_ns + TAPE_DOUBT_NS)


def follow(ledger: Ledger, seen: Snapshot) -> None:
    """Do to the account what the market has done since it was last seen."""
    market, footprint = seen.market, ledger.file.footprint(seen.market.ref)
    for trade in reversed(seen.trades):
        if trade.at_ns > footprint.taped_to_ns:
            _meet_trade(ledger, market, footprint, trade)
    footprint.taped_to_ns = max([footprint.taped_to_ns, *(trade.at_ns for trade in seen.trades)])
    for order in ledger.orders_in(market.ref):
        if market.state in ("closed", "settled") or _has_expired(order, ledger.now_ns):
            ledger.cancel(order)
    if seen.book:
        _forget_what_left(seen.book, footprint)
        for order in _in_turn(ledger.orders_in(market.ref)):
            _take(ledger, market, footprint, seen.book, order, is_maker=True)

    if market.settled_price is not None and footprint.has_traded:
        # Even if nothing is held: one agent's YES may have been netted by another's NO.
        ledger.settle(market, market.settled_price)
    if market.settled_price is None and (footprint.has_traded or ledger.orders_in(market.ref)):
        ledger.file.save_footprint(market.ref, footprint)
    else:
        ledger.file.forget_market(market.ref)


def execute(ledger: Ledger, market: Market, book: Book, order: Order) -> None:
    """Trade an admitted order: one fill for each price, and then rest or cancel what is left."""
    footprint = ledger.file.footprint(market.ref)
    ledger.save(order)
    _take(ledger, market, footprint, book, order, is_maker=False)
    if order.left and not can_rest(order.terms.tif):
        ledger.cancel(order)
    ledger.file.save_footprint(market.ref, footprint)


def queue_positions(book: Book, orders: list[Order]) -> list[tuple[Order, Decimal]]:
    """A paper order stays behind every real one at its price."""
    positions, own_ahead = [], {True: ZERO, False: ZERO}
    for order in _in_turn(orders):
        is_long = order.terms.is_long
        ahead = [
            level.count
            for level in (book.bids if is_long else book.asks)
            if through(order.terms, on_side(level.price, order.terms.side)) <= 0
        ]
        positions.append((order, sum(ahead, own_ahead[is_long])))
        own_ahead[is_long] += order.left
    return positions


def _take(
    ledger: Ledger, market: Market, footprint: Footprint, book: Book, order: Order, *, is_maker: bool
) -> None:
    """Quotes that reach a resting order would have met it, and so trade at its price."""
    terms = order.terms
    used = footprint.used_asks if terms.is_long else footprint.used_bids
    wanted = order.left if order.status == "open" else ZERO
    for level in within_reach(unused(book, footprint), terms, wanted):
        yes_price = on_side(level.price, terms.side)
        used[yes_price] = used.get(yes_price, ZERO) + level.count
        price = terms.limit_price if is_maker else level.price
        ledger.fill(market, order, level.count, price, is_maker=is_maker)
        ledger.save(order)
        footprint.has_traded = True


def _meet_trade(ledger: Ledger, market: Market, footprint: Footprint, trade: Trade) -> None:
    """A real taker who went on past an order's price would have met that order first."""
    left = trade.count
    for order in _in_turn(ledger.orders_in(market.ref)):
        was_resting = trade.at_ns > order.created_at_ns + TAPE_DOUBT_NS and not _has_expired(
            order, trade.at_ns
        )
        if left > 0 and order.status == "open" and was_resting and _goes_through(market, trade, order):
            count = min(left, order.left)
            ledger.fill(market, order, count, order.terms.limit_price, is_maker=True)
            ledger.save(order)
            left, footprint.has_traded = left - count, True


def _goes_through(market: Market, trade: Trade, order: Order) -> bool:
    """By a whole tick: at its own price others may be ahead, and a sweep may be printed at its average."""
    if order.terms.is_long:
        below, _ = market.valid_prices_around(order.yes_price - MICRO, "yes")
        return trade.taker_action == "sell" and below is not None and trade.price <= below
    _, above = market.valid_prices_around(order.yes_price + MICRO, "yes")
    return trade.taker_action == "buy" and above is not None and trade.price >= above


def _forget_what_left(book: Book, footprint: Footprint) -> None:
    """What was taken counts against a price for as long as the book shows that much there."""

    def still_shown(levels: tuple[Level, ...], used: dict[Decimal, Decimal]) -> dict[Decimal, Decimal]:
        return {level.price: min(level.count, used[level.price]) for level in levels if level.price in used}

    footprint.used_bids = still_shown(book.bids, footprint.used_bids)
    footprint.used_asks = still_shown(book.asks, footprint.used_asks)


def _in_turn(orders: list[Order]) -> list[Order]:
    """On each side the best price first, and then the oldest."""
    return sorted(orders, key=lambda o: (-o.yes_price if o.terms.is_long else o.yes_price, o.seq))


def _has_expired(order: Order, at_ns: int) -> bool:
    return order.terms.good_till_s is not None and order.terms.good_till_s * SECOND_NS <= at_ns


def refusal(ledger: Ledger, market: Market, book: Book | None, terms: Terms) -> Refused | None:
    """Why a paper order would not be taken. It changes nothing."""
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
