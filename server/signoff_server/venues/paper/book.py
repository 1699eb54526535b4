"""The order book: the house's quotes and the account's resting orders, by price and then by time."""

from collections.abc import Iterator
from dataclasses import dataclass
from decimal import ROUND_HALF_UP, Decimal
from functools import lru_cache

from signoff_server.core.market import Book, Level, RfqSample
from signoff_server.venues.paper.catalogue import Series
from signoff_server.venues.paper.model import QUOTE_EVERY_NS, floor_to
from signoff_server.venues.paper.state import Listing, Order
from signoff_server.venues.paper.world import World
from signoff_shared.money import CENT, ZERO

HOUSE_LEVELS = 10


@dataclass(frozen=True)
class Ladder:
    """How the house quotes each side: one `gap` from the mark, and then every `gap` further out."""

    gap: Decimal
    first_count: int
    more_each_level: int


_EVENT_LADDER = Ladder(CENT, 500, 250)
_MARGINED_LADDER = Ladder(5 * CENT, 50, 50)
_DEALER_LADDER = Ladder(50 * CENT, 50, 50)
_STOCK_LADDER = Ladder(2 * CENT, 200, 100)
_COIN_LADDER = Ladder(Decimal(10), 2, 2)


@dataclass(frozen=True)
class Offer:
    price: Decimal  # of YES
    count: Decimal
    order: Order | None = None  # None: the house's


def house_price(listing: Listing, mark: Decimal, *, is_bid: bool) -> Decimal | None:
    """None where the quote would fall outside the market's prices."""
    return _price(listing.series, mark, is_bid, 0)


def _price(series: Series, mark: Decimal, is_bid: bool, level: int) -> Decimal | None:
    away = _ladder(series).gap * (level + 1)
    price = mark.quantize(CENT, ROUND_HALF_UP) + (-away if is_bid else away)
    return price if series.prices.low <= price <= series.prices.high else None


def house_offers(world: World, listing: Listing, *, is_bid: bool) -> list[Offer]:
    if listing.ended_at_ns is not None:
        return []
    percents = tuple(world.model.size_percents(listing.ref, world.now_ns)[is_bid * HOUSE_LEVELS :])
    return list(_quotes(listing.series, world.mark(listing), is_bid, percents, *listing.taken.items()))


@lru_cache(maxsize=256)
def _quotes(
    series: Series, mark: Decimal, is_bid: bool, percents: tuple[int, ...], *taken: tuple[Decimal, Decimal]
) -> tuple[Offer, ...]:
    """Best first. They stand for seconds, in which every order reads them several times."""
    ladder, taken_at, offers = _ladder(series), dict(taken), []
    for level in range(HOUSE_LEVELS):
        if (price := _price(series, mark, is_bid, level)) is not None:
            quoted = (ladder.first_count + level * ladder.more_each_level) * percents[level] // 100
            offers.append(Offer(price, quoted - taken_at.get(price, ZERO)))
    return tuple(offer for offer in offers if offer.count > 0)


def queue(world: World, listing: Listing, *, is_bid: bool) -> list[Offer]:
    """One side of the book, in the order that it trades. An RFQ market has none."""
    if listing.series.is_rfq:
        return []

    def priority(offer: Offer) -> tuple[Decimal, int, bool]:
        seq = offer.order.seq if offer.order else listing.quoted_seq
        return -offer.price if is_bid else offer.price, seq, offer.order is None

    orders = [order for order in world.orders_in(listing.ref) if order.terms.is_long == is_bid]
    own = [Offer(order.yes_price, order.left, order) for order in orders if not order.is_queued]
    house = house_offers(world, listing, is_bid=is_bid)
    return sorted(own + house, key=priority) if own else house


def reaches(limit: Decimal, price: Decimal, *, is_long: bool) -> bool:
    return price <= limit if is_long else price >= limit


def sweep(offers: list[Offer], count: Decimal, limit: Decimal | None, *, is_long: bool) -> list[Offer]:
    """The parts of these offers that a taker would get."""
    parts = []
    for offer in offers:
        if count == 0 or (limit is not None and not reaches(limit, offer.price, is_long=is_long)):
            break
        parts.append(Offer(offer.price, min(offer.count, count), offer.order))
        count -= parts[-1].count
    return parts


def levels(offers: list[Offer]) -> tuple[Level, ...]:
    counts: dict[Decimal, Decimal] = {}
    for offer in offers:
        counts[offer.price] = counts.get(offer.price, ZERO) + offer.count
    return tuple(map(Level, counts, counts.values()))


def total(offers: list[Offer]) -> Decimal:
    return sum((offer.count for offer in offers), ZERO)


def book_of(world: World, listing: Listing) -> Book:
    bids, asks = (levels(queue(world, listing, is_bid=is_bid)) for is_bid in (True, False))
    mark = world.mark(listing)
    if not listing.series.is_rfq:
        return Book(bids, asks, world.now_ns, mark)
    bid, ask = (house_price(listing, mark, is_bid=is_bid) for is_bid in (True, False))
    quoted_at_ns = floor_to(world.now_ns, QUOTE_EVERY_NS)
    sample = RfqSample(bid, ask, quoted_at_ns, quoted_at_ns) if bid and ask else None
    return Book(bids, asks, world.now_ns, mark if sample else None, index_price=mark, rfq=sample)


def queue_positions(world: World, listing: Listing) -> Iterator[tuple[Order, Decimal]]:
    """Each resting order, with all that must trade before it does: better prices too."""
    for is_bid in (True, False):
        ahead = ZERO
        for offer in queue(world, listing, is_bid=is_bid):
            if offer.order:
                yield offer.order, ahead
            ahead += offer.count


def _ladder(series: Series) -> Ladder:
    if series.is_rfq:
        return _DEALER_LADDER
    if series.kind == "spot":
        return _COIN_LADDER if series.is_coin else _STOCK_LADDER
    return _EVENT_LADDER if series.kind == "event" else _MARGINED_LADDER
