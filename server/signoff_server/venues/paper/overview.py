"""Reads that span the whole venue."""

from decimal import Decimal

from signoff_server.core.market import Market
from signoff_server.core.records import MarketQuery, Observation, OpenInterest, Page, PowerPrice, VenueStatus
from signoff_server.venues.paper.book import queue
from signoff_server.venues.paper.catalogue import Hub
from signoff_server.venues.paper.file import page_of, read_cursor
from signoff_server.venues.paper.model import TAKER_EVERY_NS, floor_to
from signoff_server.venues.paper.world import World
from signoff_shared.clock import MINUTE_NS
from signoff_shared.money import CENT

LMP_EVERY_NS = 5 * MINUTE_NS
SPP_EVERY_NS = 15 * MINUTE_NS


def markets(world: World, query: MarketQuery) -> Page[Market]:
    after_seq, found = read_cursor(query.cursor, start=0), []
    for listing in world.trading() if query.trading_only else world.state.listings.values():
        market = world.market(listing)
        if listing.seq > after_seq and query.matches(market.kind, f"{market.symbol} {market.title}"):
            found.append((listing.seq, market))
    return page_of(found, query.limit)


def open_interest(world: World) -> list[OpenInterest]:
    rows = []
    for listing in world.trading():
        if listing.series.kind == "spot":
            continue
        own = sum(abs(lot.count) for lot in world.account.lots.get(listing.ref, {}).values())
        contracts = Decimal(world.model.others_open_interest(listing, world.now_ns)) + own
        each_usd = world.market(listing).contract_size * abs(world.mark(listing))
        rows.append(OpenInterest(listing.ref, contracts, contracts * each_usd))
    return rows


def power_prices(world: World) -> list[PowerPrice]:
    return [
        PowerPrice(
            hub.point, _average(world, hub, LMP_EVERY_NS), _average(world, hub, SPP_EVERY_NS), each.ref
        )
        for each in world.trading()
        if each.series.kind == "perp" and (hub := each.series.hub)
    ]


def status(world: World) -> VenueStatus:
    state = world.state
    last_taker_ns = floor_to(world.now_ns if world.moves else state.born_at_ns, TAKER_EVERY_NS)
    with_books = [listing for listing in world.trading() if not listing.series.is_rfq]
    sides = (queue(world, listing, is_bid=is_bid) for listing in with_books for is_bid in (True, False))
    return VenueStatus(
        failing=["It is dropping its replies to orders, as a rehearsal."] * (state.fault == "drop_replies"),
        books_two_sided=all(sides),
        last_trade_at_ns=max(last_taker_ns, state.last_fill_at_ns or last_taker_ns),
        engine_seq=state.seq,
    )


def _average(world: World, hub: Hub, interval_ns: int) -> Observation:
    """The mean of the 5-minute prices in the last whole interval."""
    ended_ns = floor_to(world.now_ns, interval_ns)
    prices = [
        world.model.hub_price(hub, at_ns) for at_ns in range(ended_ns, ended_ns - interval_ns, -LMP_EVERY_NS)
    ]
    return Observation((sum(prices) / Decimal(len(prices))).quantize(CENT), ended_ns, stale=False)
