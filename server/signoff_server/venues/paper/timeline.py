"""What time does: it moves the quotes, settles funding, ends markets and lists new ones."""

from decimal import Decimal

from signoff_server.venues.paper import funding, matching, tape, wallets
from signoff_server.venues.paper.catalogue import SERIES, Series
from signoff_server.venues.paper.model import QUOTE_EVERY_NS, floor_to, moments
from signoff_server.venues.paper.state import Listing
from signoff_server.venues.paper.world import World
from signoff_shared.clock import DAY_NS, HOUR_NS, MINUTE_NS
from signoff_shared.money import ONE, ZERO

HISTORY_NS = 30 * DAY_NS
ENDED_LISTED_NS = 7 * DAY_NS
# Every close and funding boundary is on this grid, and each finer spacing divides it, so none is missed.
_CALENDAR_NS = 2 * HOUR_NS
_SPACING = (
    (30 * DAY_NS, _CALENDAR_NS),
    (DAY_NS, 15 * MINUTE_NS),
    (10 * MINUTE_NS, MINUTE_NS),
    (0, QUOTE_EVERY_NS),
)


def begin(world: World) -> None:
    """List the first markets, as if they had been trading for a while."""
    opened_at_ns = world.now_ns - HISTORY_NS
    for series in SERIES.values():
        _list(world, series, 1, opened_at_ns)
    for boundary_ns, _ in moments(opened_at_ns, world.now_ns, ((0, funding.FUNDING_EVERY_NS),)):
        funding.settle_boundary(world, boundary_ns)


def resume(world: World) -> None:
    """A change to `seed` or `moves` since the last run may have put the quotes across resting orders."""
    for listing in world.trading():
        matching.cross_resting(world, listing)
    listed = {listing.stem for listing in world.state.listings.values()}
    for series in SERIES.values():
        if series.stem not in listed:  # the file is older than the series
            _list(world, series, 1, world.now_ns - HISTORY_NS)


def catch_up(world: World, clock_ns: int) -> None:
    after_ns = world.now_ns
    world.present_ns = to_ns = max(clock_ns, after_ns)
    is_at_stake = world.moves and bool(world.resting or wallets.has_margined_position(world))
    steps = [
        at_ns for at_ns, _ in moments(after_ns, to_ns, _SPACING if is_at_stake else ((0, _CALENDAR_NS),))
    ]
    last_quote_ns = floor_to(to_ns, QUOTE_EVERY_NS)
    if world.moves and last_quote_ns > max(steps, default=after_ns):
        steps.append(last_quote_ns)
    due = [*(due_ns for due_ns, _ in matching.open_rfqs(world)), *matching.bells(world)]
    for at_ns in sorted({*steps, *(due_ns for due_ns in due if after_ns < due_ns <= to_ns)}):
        world.state.now_ns = at_ns
        _step(world)
    world.state.now_ns = to_ns


def move_price(world: World, listing: Listing, price: Decimal) -> None:
    tape.extend(world, listing)  # the past keeps the prices that it had
    listing.pushed_at_ns = floor_to(world.now_ns, QUOTE_EVERY_NS)
    listing.push = price - world.model.fair_price(listing, listing.pushed_at_ns)
    world.state.next_seq()
    matching.requote(world, listing)
    matching.cross_resting(world, listing)
    matching.liquidate_if_due(world)


def end(world: World, listing: Listing, price: Decimal) -> None:
    """Cancel its orders, close its positions at `price`, and list the next of its series."""
    for order in world.orders_in(listing.ref):
        world.cancel(order)
    if listing.ref in world.account.lots:
        world.settle(world.market(listing), price)
    listing.ended_at_ns, listing.final_price = world.now_ns, price
    _list(world, listing.series, listing.number + 1, world.now_ns)


def _step(world: World) -> None:
    world.state.next_seq()
    if world.now_ns % _CALENDAR_NS == 0:
        _keep_calendar(world)
    matching.keep_hours(world)
    if world.moves:
        with_orders = {order.market_ref for order in world.resting.values()}
        for listing in world.trading():
            matching.requote(world, listing)
            if listing.ref in with_orders:
                matching.cross_resting(world, listing)
                matching.meet_taker(world, listing)
    matching.answer_rfqs(world)
    matching.liquidate_if_due(world)


def _keep_calendar(world: World) -> None:
    if world.now_ns % funding.FUNDING_EVERY_NS == 0:
        funding.settle_boundary(world, world.now_ns)
    for listing in list(world.state.listings.values()):
        if listing.ended_at_ns is None:
            if listing.closes_at_ns is not None and listing.closes_at_ns <= world.now_ns:
                end(world, listing, _closing_price(world, listing))
        elif listing.ended_at_ns + ENDED_LISTED_NS <= world.now_ns:
            tape.forget(world, listing)
            world.file.archive.append(listing.ref, world.now_ns, world.state.listings.pop(listing.ref))


def _closing_price(world: World, listing: Listing) -> Decimal:
    mark = world.mark(listing)
    if listing.series.kind != "event":
        return mark
    return ONE if world.model.resolves_yes(listing.ref, mark) else ZERO


def _list(world: World, series: Series, number: int, opened_at_ns: int) -> None:
    closes_at_ns = series.closes_at_ns(number, world.state.born_at_ns)
    listing = Listing(series.stem, number, world.state.next_seq(), closes_at_ns, taped_to_ns=opened_at_ns)
    world.state.listings[listing.ref] = listing
