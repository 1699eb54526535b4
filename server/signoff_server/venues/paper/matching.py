"""Every way that the account trades: as a taker, as a maker, and by force."""

from decimal import Decimal

from signoff_server.core.market import Level
from signoff_server.venues.paper import hours, tape, wallets
from signoff_server.venues.paper.admission import unmatchable_with, would_take
from signoff_server.venues.paper.book import (
    Offer,
    house_offers,
    house_price,
    levels,
    queue,
    reaches,
    sweep,
    total,
)
from signoff_server.venues.paper.model import QUOTE_EVERY_NS, floor_to
from signoff_server.venues.paper.state import Listing, Order
from signoff_server.venues.paper.world import World
from signoff_shared.clock import DAY_NS, day_start_ns
from signoff_shared.money import ZERO
from signoff_shared.orders import can_rest, on_side


def execute(world: World, order: Order) -> None:
    """Trade an admitted order: one fill for each price, and then rest or cancel what is left."""
    listing = world.listing(order.market_ref)
    order.is_queued = world.is_shut(listing)
    parts = would_take(world, listing, order.terms)
    for level in levels(parts):
        _fill_order(world, listing, order, level, is_maker=False)
    _take(world, listing, parts, is_taker_long=order.terms.is_long)
    if order.left and not can_rest(order.terms.tif) and not listing.series.is_rfq:
        order.status = "canceled"
    world.save(order)
    _cancel_uncovered(world, listing)


def bells(world: World) -> list[int]:
    """When the open orders next need the clock: each day order's end, and their market's opening."""
    orders = world.resting.values()
    times = [_day_ends_at_ns(world, order) for order in orders if order.terms.tif == "day"]
    if any(world.listing(order.market_ref).series.keeps_hours for order in orders):
        day = hours.trading_day(world.now_ns)
        times += [day.opens_at_ns, hours.trading_day(day.shuts_at_ns).opens_at_ns]
    return times


def keep_hours(world: World) -> None:
    """End the day orders whose day is over. At an opening, resting orders trade, and then queued ones."""
    for order in list(world.resting.values()):
        if order.terms.tif == "day" and _day_ends_at_ns(world, order) <= world.now_ns:
            world.cancel(order)
    for listing in [each for each in world.trading() if each.series.keeps_hours]:
        if (orders := world.orders_in(listing.ref)) and not world.is_shut(listing):
            cross_resting(world, listing)
            for order in [each for each in orders if each.is_queued]:
                if unmatchable_with(order.terms, would_take(world, listing, order.terms)):
                    world.cancel(order)
                else:
                    execute(world, order)


def _day_ends_at_ns(world: World, order: Order) -> int:
    if world.listing(order.market_ref).series.keeps_hours:
        return hours.trading_day(order.created_at_ns).shuts_at_ns
    return day_start_ns(order.created_at_ns) + DAY_NS


def open_rfqs(world: World) -> list[tuple[int, Order]]:
    """Each with the time of its answer, which is when the house next quotes."""
    return [
        (floor_to(order.created_at_ns, QUOTE_EVERY_NS) + QUOTE_EVERY_NS, order)
        for order in world.resting.values()
        if world.listing(order.market_ref).series.is_rfq
    ]


def answer_rfqs(world: World) -> None:
    """The house fills the whole request at its price. If that is past the limit, the request expires."""
    for due_ns, order in open_rfqs(world):
        if due_ns > world.now_ns or order.status != "open":
            continue
        listing, is_long = world.listing(order.market_ref), order.terms.is_long
        price = house_price(listing, world.mark(listing), is_bid=not is_long)
        if price is None or not reaches(order.yes_price, price, is_long=is_long):
            world.cancel(order)
            continue
        tape.record(world, listing, price, order.left, is_taker_long=is_long)
        _fill_order(world, listing, order, Level(price, order.left), is_maker=False)
        world.save(order)
        _cancel_uncovered(world, listing)


def requote(world: World, listing: Listing) -> None:
    """The house replaces its quotes, and so goes to the back of each queue."""
    listing.taken.clear()
    listing.quoted_seq = world.state.seq


def cross_resting(world: World, listing: Listing) -> None:
    """New quotes that reach resting orders trade with them, at the orders' prices."""
    for is_long in (True, False):
        for order in _reached(world, listing, is_long=is_long, quote_is_bid=not is_long):
            quotes = house_offers(world, listing, is_bid=not is_long)
            parts = sweep(quotes, order.left, order.yes_price, is_long=is_long)
            if parts and order.status == "open":
                _use_up(listing, parts)
                _take(
                    world, listing, [Offer(order.yes_price, total(parts), order)], is_taker_long=not is_long
                )
                _cancel_uncovered(world, listing)


def meet_taker(world: World, listing: Listing) -> None:
    """A simulated trader takes from the front of the queue, where the account's orders may be."""
    taker = world.model.taker(listing, world.now_ns)
    if taker is None:
        return
    is_long, wanted = taker[0] == "buy", Decimal(taker[1])
    if not _reached(world, listing, is_long=not is_long, quote_is_bid=not is_long):
        return
    tape.extend(world, listing, world.now_ns - 1)
    listing.taped_to_ns = world.now_ns  # this moment's print is made below instead
    limit = house_price(listing, world.mark(listing), is_bid=not is_long)
    while parts := sweep(queue(world, listing, is_bid=not is_long)[:1], wanted, limit, is_long=is_long):
        _take(world, listing, parts, is_taker_long=is_long)
        _cancel_uncovered(world, listing)
        wanted -= total(parts)


def liquidate_if_due(world: World) -> None:
    """Below maintenance margin, cancel margined orders and close positions, largest first, until above it."""
    while positions := wallets.margined_positions(world):
        if wallets.equity_usd(world, positions) >= sum(each.maintenance_usd for each in positions):
            return
        for order in list(world.resting.values()):
            if world.is_margined(order.market_ref):
                world.cancel(order)
        largest = max(positions, key=lambda position: position.maintenance_usd)
        _close_by_force(world, world.listing(largest.market_ref), largest.count)


def _close_by_force(world: World, listing: Listing, held: Decimal) -> None:
    is_long = held < 0
    parts = sweep(house_offers(world, listing, is_bid=not is_long), abs(held), None, is_long=is_long)
    if beyond_book := abs(held) - total(parts):
        parts.append(Offer(parts[-1].price if parts else world.mark(listing), beyond_book))
    for level in levels(parts):
        world.record_fill(
            world.market(listing), None, "yes", "buy" if is_long else "sell", level, is_maker=False
        )
    _take(world, listing, parts, is_taker_long=is_long)


def _reached(world: World, listing: Listing, *, is_long: bool, quote_is_bid: bool) -> list[Order]:
    """One side's resting orders that are at or beyond one of the house's best quotes, in queue order."""
    orders = [order for order in world.orders_in(listing.ref) if order.terms.is_long == is_long]
    quote = house_price(listing, world.mark(listing), is_bid=quote_is_bid) if orders else None
    if quote is None or listing.series.is_rfq or world.is_shut(listing):
        return []
    orders = [order for order in orders if not order.is_queued]
    reached = [order for order in orders if reaches(order.yes_price, quote, is_long=is_long)]
    return sorted(reached, key=lambda order: -order.yes_price if is_long else order.yes_price)


def _take(world: World, listing: Listing, parts: list[Offer], *, is_taker_long: bool) -> None:
    """The makers' half of a trade, and its prints."""
    _use_up(listing, [part for part in parts if part.order is None])
    for part in parts:
        if part.order:
            _fill_order(world, listing, part.order, Level(part.price, part.count), is_maker=True)
            world.save(part.order)
    for level in levels(parts):
        tape.record(world, listing, level.price, level.count, is_taker_long=is_taker_long)


def _use_up(listing: Listing, quotes: list[Offer]) -> None:
    for quote in quotes:
        listing.taken[quote.price] = listing.taken.get(quote.price, ZERO) + quote.count


def _fill_order(world: World, listing: Listing, order: Order, level: Level, *, is_maker: bool) -> None:
    world.fill(
        world.market(listing), order, level.count, on_side(level.price, order.terms.side), is_maker=is_maker
    )


def _cancel_uncovered(world: World, listing: Listing) -> None:
    if world.is_margined(listing.ref):
        world.cancel_uncovered([order for order in world.orders_in(listing.ref) if order.terms.reduce_only])
