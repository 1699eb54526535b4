"""Watch the prices of protected positions, fire a stop that is hit, and see what came of its order."""

import asyncio
from collections import defaultdict

from signoff_server.core.closing import UNREACHABLE, slipped, tighter, tradable
from signoff_server.core.exit_wording import remainder
from signoff_server.core.hours import waiting_for_open, would_wait
from signoff_server.core.lifecycle import RESERVING
from signoff_server.core.stops import CONFIRMED_AFTER_NS, Hit, find_hit, may_be_hit
from signoff_server.desk.approval.new_request import propose
from signoff_server.desk.context.account import Account
from signoff_server.desk.context.desk import SIGNOFF, Desk
from signoff_server.desk.context.halt_state import suspending
from signoff_server.desk.context.requests import find_request
from signoff_server.desk.context.views import request_view
from signoff_server.desk.execution.make_room import recent_positions, room_in
from signoff_server.desk.exits.close import admit_close
from signoff_server.desk.exits.close_outcome import shortfall
from signoff_server.desk.exits.close_terms import closable_count, closing_order
from signoff_server.desk.exits.signatures import signed_statement
from signoff_server.desk.marketdata.marks import BOOKS_A_PASS, is_in_doubt, read_book, watched_book
from signoff_server.desk.posttrade.rollback import look_before_firing
from signoff_server.desk.risk.mass_cancel import want_canceled
from signoff_server.desk.risk.pretrade import last_snapshot
from signoff_server.desk.risk.stops import (
    end_stop,
    entry_order,
    fail_stop,
    fee_count_of,
    follow_position,
    held_count,
    is_behind,
    record_stop,
)
from signoff_server.store.orders import order_of_leg
from signoff_server.store.records import StopRow
from signoff_server.store.stops import standing_stops
from signoff_server.store.tx import Tx
from signoff_server.venues.remote.throttle import as_exit
from signoff_shared.api.actions import Decision, Protect
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.exits import RETRIED_REFUSALS, Protection
from signoff_shared.money import ZERO, quantity, usd_price
from signoff_shared.orders import State
from signoff_shared.text import trader_name

MOST_TRIES = 5  # at an order that was provably not placed
_IDLE_PAUSE_S = 60.0


async def read_protected_books(desk: Desk, account: Account) -> None:
    """They take turns if there are many. One whose price is at a trigger, or unknown, goes first."""
    watch, prices = account.stop_watch, account.books.prices

    def turn(ref: str) -> tuple[bool, int]:
        is_urgent = any(may_be_hit(each, prices.get(ref)) for each in watch.protections[ref])
        return not is_urgent, watch.read_at_ns.get(ref, 0)

    awake = [ref for ref in watch.protections if not waiting_for_open(account.last_market(ref), desk.clock())]
    due = sorted(awake, key=turn)[: None if account.capabilities.simulated else BOOKS_A_PASS]
    watch.read_at_ns = {ref: desk.clock() if ref in due else turn(ref)[1] for ref in watch.protections}
    positions = account.snapshot.positions if account.snapshot else []
    with as_exit():
        await asyncio.gather(*(read_book(desk, account, ref, positions) for ref in due))


async def fire_stops(desk: Desk, account: Account) -> float | None:
    """It runs whenever a protected market's price is read, whoever asked for it, and when a stop is set."""

    def read(tx: Tx) -> tuple[list[StopRow], bool]:
        stops = standing_stops(tx, account.name)
        return stops, any(is_behind(tx, stop) or _has_outcome(tx, stop) for stop in stops)

    def catch_up(tx: Tx) -> list[StopRow]:
        for stop in standing_stops(tx, account.name):
            if _has_outcome(tx, stop):
                _conclude(tx, stop)
            follow_position(tx, stop.instrument_id)
        return standing_stops(tx, account.name)

    stops, is_out_of_date = await desk.store.read_inline(read)
    stops = await desk.store.write(catch_up) if is_out_of_date else stops
    armed = {stop.id: (stop, stop.protection) for stop in stops if stop.state == "armed"}
    watch, protections = account.stop_watch, defaultdict(list)
    for _, protection in armed.values():
        protections[protection.position.market_ref].append(protection)
    watch.protections = dict(protections)
    watch.hits = {stop_id: hit for stop_id, hit in watch.hits.items() if stop_id in armed}
    standing_ids = {stop.id for stop in stops}
    watch.fired_on_ns = {key: at_ns for key, at_ns in watch.fired_on_ns.items() if key in standing_ids}
    with as_exit():
        for stop, protection in armed.values():
            await _fire_if_hit(desk, account, stop, protection)
    return None if stops else _IDLE_PAUSE_S


async def _fire_if_hit(desk: Desk, account: Account, stop: StopRow, protection: Protection) -> None:
    ref, watch = protection.position.market_ref, account.stop_watch
    market, book = account.last_market(ref), watched_book(account, ref, desk.clock())
    can_fire = stop.count and account.books.is_synced and not suspending(desk.halt_state.halts, account.name)
    if market and book and (market.is_shut(book.as_of_ns) or would_wait(market, desk.clock())):
        book = None  # it sleeps until there is a quote from after the open
    hit = find_hit(market, book, protection, stop.count) if can_fire and market and book else None
    if hit is None or market is None or book is None or is_in_doubt(account, market, book):
        watch.hits.pop(stop.id, None)
        watch.obstacles.pop(stop.id, None)
        return
    trigger, first_at_ns = watch.hits.get(stop.id, (None, 0))
    if trigger != hit.trigger:
        _, first_at_ns = watch.hits[stop.id] = hit.trigger, book.as_of_ns
    if not hit.is_firm and book.as_of_ns - first_at_ns < CONFIRMED_AFTER_NS:
        return
    if watch.fired_on_ns.get(stop.id) == book.as_of_ns:
        return  # its order was not placed: an outage of a moment must not use up its tries
    try:
        await look_before_firing(desk, account, stop.signed_seq)
        await recent_positions(desk, account)
        if await desk.store.write(lambda tx: _fire(desk, tx, account, stop.id, hit)):
            watch.fired_on_ns[stop.id] = book.as_of_ns
        watch.obstacles.pop(stop.id, None)
    except Refusal as refusal:
        if refusal.code is Code.STORE_UNAVAILABLE:
            raise
        if stop.id not in watch.obstacles:
            what = f"was hit at {usd_price(hit.price)}, and cannot fire yet. {refusal.cause}"
            await desk.store.write(lambda tx: record_stop(tx, stop, "stop.blocked", SIGNOFF, what))
        watch.obstacles[stop.id] = refusal.cause


def _fire(desk: Desk, tx: Tx, account: Account, stop_id: int, hit: Hit) -> bool:
    """Returns whether it did. It refuses with whatever holds it back for now."""
    stop = tx.get(StopRow, stop_id)
    snapshot = last_snapshot(account, stop.protection.position.market_ref, tx.now_ns)
    can_fire = stop.state == "armed" and stop.count and not suspending(desk.halt_state.halts, account.name)
    if snapshot is None or snapshot.doubt or not can_fire or would_wait(snapshot.market, tx.now_ns):
        return False
    protection, statement = stop.protection, signed_statement(desk, tx, stop.signed_seq)
    signed = statement.action if statement and f"operator:{statement.operator}" == stop.by else None
    if not isinstance(signed, Decision | Protect) or signed.protection != protection:
        fail_stop(tx, stop, stop.count, "It is not what a key that still stands has signed.")
        return False
    position, market = protection.position, snapshot.market
    room = room_in(tx, account, market, position, snapshot.positions)
    if not tradable(stop.count, market):
        fail_stop(tx, stop, stop.count, remainder(market, stop.count))
        return False
    is_being_closed = any(each.is_close and each.state not in UNREACHABLE for each in room.lasting)
    if room.closable < stop.count and is_being_closed:
        return False  # it fires once, so it waits for whatever that close leaves
    if room.held < stop.count and room.is_arriving:
        raise Refusal(Code.INSUFFICIENT_POSITION, "The venue does not yet show all that was just bought.")
    count = min(closable_count(market, room, None), tradable(min(stop.count, protection.count), market))
    limit_price = hit.limit_price
    band_rate, mark = market.margin and market.margin.band_rate, snapshot.mark(position.side)
    if band_rate and mark is not None:  # the venue would refuse a limit beyond its band
        limit_price = tighter(
            position.action, limit_price, slipped(market, position.side, position.action, mark, band_rate)
        )
    terms = closing_order(market, position, count, limit_price)
    proposal = propose(account, stop.by, [(market, terms)], hit.trigger, position.owner)
    name = "take-profit" if hit.trigger == "take" else "stop"
    stop.tries += 1
    stored = admit_close(
        desk,
        tx,
        proposal,
        snapshot,
        f"rule:{hit.trigger}",
        f"passed by the {name} that {trader_name(stop.by)} signed",
        {"signed_seq": stop.signed_seq},
        # The same after a rollback, so that the venue's record shows that it has fired.
        client_order_id=f"stop-{stop.signed_seq}-{stop.tries}",
    )
    stop.state, stop.request_id = "fired", stored.request.id
    what = f"has fired: its {name} was hit at {usd_price(hit.price)}. Its order is #{stop.request_id}"
    record_stop(tx, stop, "stop.fired", SIGNOFF, what)
    if (entry := entry_order(tx, stop)) and entry.status == "open":
        want_canceled(desk, tx, entry, SIGNOFF, f"The {name} that an operator set on it has fired.")
    return True


def _has_outcome(tx: Tx, stop: StopRow) -> bool:
    if stop.state != "fired":
        return False
    [leg] = find_request(tx, stop.request_id or 0).legs
    order, entry = order_of_leg(tx, leg.id), entry_order(tx, stop)
    if order and order.status == "filled" and entry and entry.is_watched:
        return False  # what is left depends on how its entry ends
    return order.status != "open" if order else leg.state not in RESERVING


def _conclude(tx: Tx, stop: StopRow) -> None:
    stored = find_request(tx, stop.request_id or 0)
    [leg] = stored.legs
    has_tries = stop.tries < MOST_TRIES or leg.refusal_code == Code.MARKET_CLOSED  # it met the close
    # An order that it met was not yet known, or not yet gone. The next try cancels it first.
    is_retried = leg.refusal_code in (*RETRIED_REFUSALS, Code.SELF_TRADE)
    if (leg.state is State.VOIDED or is_retried) and has_tries:
        stop.state = "armed"
        record_stop(tx, stop, "stop.changed", SIGNOFF, "is armed again, since its order was not placed")
        stop.request_id = None
        return
    order = order_of_leg(tx, leg.id)
    filled, booked = (order.filled_count, order.booked_count) if order else (ZERO, ZERO)
    covered, held = stop.count, held_count(tx, stop.protection.position) - (filled - booked)
    if entry := entry_order(tx, stop):  # it may have filled further since the stop fired
        covered += entry.filled_count - fee_count_of(tx, entry) - stop.entry_count
    if order and order.count > leg.count:  # found after a rollback, so the stop has followed it down already
        covered += booked
    left_count = min(covered - filled, held)
    if left_count <= 0:
        end_stop(tx, stop, SIGNOFF, f"#{stop.request_id} closed {quantity(filled)}.")
    elif filled >= leg.count:
        fail_stop(tx, stop, left_count, f"#{stop.request_id} closed only {quantity(filled)}.")
    else:
        fail_stop(tx, stop, left_count, shortfall(request_view(tx, stored)))
