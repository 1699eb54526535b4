"""The checks that need quiet: in a lull, once the faults have ended, and after one last event."""

import asyncio
from contextlib import nullcontext, suppress
from decimal import Decimal

from signoff_server.desk.context.views import request_view
from signoff_server.desk.queries.history import get_report
from signoff_server.desk.queries.overview import get_overview
from signoff_server.store.requests import requests_in
from signoff_server.store.stops import standing_stops
from signoff_shared.api import actions
from signoff_shared.api.drafts import CloseDraft
from signoff_shared.clock import DAY_NS, SECOND_NS
from signoff_shared.errors import Refusal
from signoff_shared.orders import State
from signoff_shared.policy import Scope
from tests.simulation import cap_promises, exits
from tests.simulation.actors import offer
from tests.simulation.broken import Broken, require
from tests.simulation.exchange import READ_LAG_NS
from tests.simulation.happenings import SHAPES
from tests.simulation.oracle import of_side
from tests.simulation.promises import AGENTS

MOST_PASSES = 8  # once the faults end, the server has this many to agree with the venues
MOST_PASSES_TO_FLATTEN = 24  # it tries each position a few times, seconds apart
PASS_S = 1
MOST_CLOSES = 40  # of one position, since a venue may fill only three contracts of each


async def lull(world):
    """The actors pause and the faults go on. An account whose reads catch up must be right."""
    await asyncio.sleep(READ_LAG_NS / SECOND_NS)
    await world.after_step()
    before, since_ns = _state(world), world.clocks.server_ns()
    await asyncio.sleep(READ_LAG_NS / SECOND_NS)
    await _pass(world)
    if world.process.is_dead or _state(world) != before:
        return
    overview = await world.overview()
    for view in overview.accounts if overview and _state(world) == before else []:
        books = world.books[view.name]
        is_fresh = (view.as_of_ns or 0) >= since_ns + READ_LAG_NS and not (view.problem or view.unread)
        # With its clock behind, Signoff takes a new gap in the cash for a lagging read until it has lasted.
        is_fresh &= world.clocks.skew_ns >= 0 or view.unexplained_cash_usd == books.hidden_usd()
        if is_fresh and books.is_open() and not books.unread() and world.exchanges[view.name].has_quotes:
            books.check_figures(overview, has_stood_still=False)
            world.note("checked the books in a lull")


async def come_to_rest(world):
    """Returns the overview with which all agreed."""
    most_passes = MOST_PASSES
    for number in range(1, MOST_PASSES_TO_FLATTEN + 1):
        for exchange in world.exchanges.values():
            for send in exchange.sends:
                exchange.land(send)
        world.clocks.slept_ns += 62 * SECOND_NS  # past every lag and timer, and enough for a gap to count
        await _pass(world)
        if number == 1:
            continue
        overview = await get_overview(world.desk)
        await _settle_what_holds_fills_back(world, overview)
        if any(view.flattening for view in overview.accounts):
            most_passes = MOST_PASSES_TO_FLATTEN
        with suppress(Broken) if number < most_passes else nullcontext():
            requests = await world.desk.store.read(
                lambda tx: [request_view(tx, x) for x in requests_in(tx, *State)]
            )
            world.promises.check_at_rest(requests)
            world.promises.exits.check_at_rest(requests, overview, world.exchanges)
            await _check_books(world, overview)
            return overview
    raise AssertionError("the last check returns or raises")


async def last_event(world, overview):
    """In calm, so that what must come of it is known without taking Signoff's word for anything."""
    if overview.positions:
        position = world.random.choice(overview.positions)
        event = world.random.choice((_midnight, _book_thins, _contracts_move, _get_out, _get_out, _stop_out))
        if position.mark is not None:
            world.note(event.__name__.strip("_"))
            if stop_ids := [
                stop.id for stop in await world.desk.store.read(standing_stops) if stop.state != "fired"
            ]:
                await world.sign("ana", actions.Unprotect(stop_ids=stop_ids))
            await event(world, world.exchanges[position.account], position, overview)


async def _get_out(world, exchange, position, before):
    """In a liquid market nothing keeps an operator from closing all that the venue holds."""
    await _settle_as_lost(world, _unknown(before, exchange.name))
    market, side = position.instrument.symbol, position.side
    for pit in exchange.pits.values():
        pit.shape = "tight" if pit.market.state == "trading" else pit.shape
    await offer(world, exchange, market, side)
    no_room = {"max_daily_usd": 1, "max_daily_loss_usd": 1, "max_position_contracts": 1, "collar_pct": 0}
    no_room["max_event_usd"] = 0
    obstacles = [
        actions.Halt(),
        actions.SetLimits(account=exchange.name, changes=no_room),
        actions.SetLimits(changes={"two_operators_above_usd": 1, "max_live_daily_usd": 1}),
        actions.RevokeAgent(name=world.random.choice(list(AGENTS))),
    ]
    for action in world.random.sample(obstacles, world.random.randrange(4)):
        await world.sign("ana", action)
    await _pass(world)
    is_flatten = world.random.random() < 0.3
    for _ in range(MOST_CLOSES):
        if not exchange.held(market, side):
            break
        held = exchange.held(market, side)
        try:
            if is_flatten:
                outcome = await exits.send_flatten(world, Scope(account=exchange.name))
            else:
                draft = CloseDraft(market=market, account=exchange.name, side=side)
                outcome = await exits.send_close(world, "bo", draft)
        except Refusal as refusal:
            raise Broken(f"promise 8: {held} of {market} could not be closed: {refusal.cause}") from None
        has_shrunk = 0 <= exchange.held(market, side) / held < 1
        require(
            has_shrunk, 8, f"{held} of {market} were not closed: {outcome.message} {outcome.positions_left}"
        )
    await come_to_rest(world)


async def _stop_out(world, exchange, position, _):
    """A stop is set, and then the price moves one way or the other."""
    pit = exchange.pits[position.instrument.symbol]
    pit.shape = "tight"
    named = {"market": pit.market.ref, "account": exchange.name, "side": position.side}
    try:
        await exits.set_stop(world, named, pit, is_long=position.count > 0)
    except Refusal:
        if exchange.held(pit.market.ref, position.side):  # else a stop that had fired has just closed it
            raise
    await _pass(world)
    exchange.move(pit.market.ref, pit.fair + pit.tick * world.random.choice((-10, -10, 10)))
    await come_to_rest(world)


async def _midnight(world, exchange, position, before):
    """The new day is the move of the agents' contracts since the last valuation, and no more."""
    pit = exchange.pits[position.instrument.symbol]
    for send in exchange.sends:
        exchange.change(send, status="canceled")
    pit.shape, pit.fair = "tight", 55 * pit.tick
    world.clocks.slept_ns += DAY_NS - world.clocks.server_ns() % DAY_NS
    await _pass(world)
    overview = await get_overview(world.desk)
    moved_usd = sum(
        holder.count * exchange.rules.size * (of_side(pit.fair, each.side) - each.mark)
        for each in before.positions
        for holder in each.holders
        if holder.agent and each.instrument == position.instrument
    )
    day = world.books[exchange.name].check_figures(overview, has_stood_still=True).day_pnl_usd
    require(day in (None, moved_usd), 7, f"on {exchange.name}, the new day is {moved_usd}, not {day}")


async def _book_thins(world, exchange, position, _):
    """The last sound mark stands, inside whatever quotes are left."""
    pit = exchange.pits[position.instrument.symbol]
    pit.shape = "tight"
    await _pass(world)
    pit.shape = world.random.choice(SHAPES)
    await _pass(world)
    overview = await get_overview(world.desk)
    await _check_books(world, overview)
    marks = {each.mark and of_side(each.mark, each.side) for each in overview.positions
             if each.instrument == position.instrument}  # fmt: skip
    require(marks == {pit.fair}, 7, f"a book that is {pit.shape} moved a mark of {pit.fair} to {marks}")


async def _contracts_move(world, exchange, position, before):
    """Some come or leave with no fill. That is a break, and is still one when their market has settled."""
    await _settle_as_lost(world, _unknown(before, exchange.name))  # else one of those might explain it
    market, held = position.instrument.symbol, position.count
    exchange.transfer(market, position.side, world.random.choice((-held, -(held // 2) or held, held)))
    for _ in range(2):
        await _pass(world)
        world.clocks.slept_ns += 62 * SECOND_NS
    await _pass(world)
    overview = await get_overview(world.desk)
    view = world.books[exchange.name].check_figures(overview, has_stood_still=True)
    require(view.state != "trading", 7, f"{exchange.name} trades on with a position break")
    if exchange.rules.nets and exchange.held(market, position.side):
        exchange.end(market, Decimal(1))
        for _ in range(2):
            await _pass(world)
        world.books[exchange.name].check_figures(await get_overview(world.desk), has_stood_still=True)


async def _check_books(world, overview):
    since_ns = world.random.choice([0, *(x.at_ns for each in world.exchanges.values() for x in each.record)])
    reports = {start_ns: await get_report(world.desk, start_ns, 2**62) for start_ns in {0, since_ns}}
    for name, books in world.books.items():
        view = books.check_figures(overview, has_stood_still=True)
        for start_ns, rows in reports.items():
            books.check_report(rows, start_ns)
        world.counts["P&L added up to the change in equity"] += books.check_sum(overview, reports[0])
        cap_usd, best_usd = view.limits.max_daily_loss_usd, view.day_pnl_range.high_usd
        is_spent = cap_usd and best_usd is not None and best_usd <= -cap_usd
        require(not is_spent or view.state != "trading", 3, f"{name} trades on past its loss cap")
    cap_promises.check_at_rest(world, overview)


async def _settle_what_holds_fills_back(world, overview):
    """While a lost order is unknown, a stranger's fill may be its own. Signoff must say that it waits."""
    for view in overview.accounts:
        books, unknown = world.books[view.name], _unknown(overview, view.name)
        readable_ns = world.clocks.true_ns() - READ_LAG_NS  # a flatten or a stop may have only just traded
        unread = [each for each in books.unread() if each.at_ns < readable_ns]
        # A fill also waits, unsaid, for the answer to a send that is under way.
        if unknown and unread and world.desk.accounts[view.name].sending_leg_id is None:
            is_said = view.unread and view.day_pnl_range.low_usd is None
            require(is_said, 6, f"{view.name} does not say that its figures lack {unread}")
        if view.unread or view.flattening or not books.is_open():
            await _settle_as_lost(world, unknown)


def _unknown(overview, account):
    return [each for each in overview.in_flight if (each.account, each.state) == (account, "unknown")]


async def _settle_as_lost(world, requests):
    for request in requests:
        for index in [index for index, leg in enumerate(request.legs) if leg.state == "unknown"]:
            with suppress(Refusal):  # the venue may have spoken since
                await world.settle(request, index, placed=False)


async def _pass(world):
    for account in world.desk.accounts.values():
        account.reconcile_wakeup.set()
    await asyncio.sleep(PASS_S)
    await world.after_step()


def _state(world):
    """All that a pass's figures rest on."""
    venues = [
        (each.account(), len(each.record), each.has_quotes, [(x.fair, x.shape) for x in each.pits.values()])
        for each in world.exchanges.values()
    ]
    stored = [books.stored for books in world.books.values()]
    return venues, stored, world.clocks.skew_ns, world.clocks.slept_ns
