"""Say of each position whether it is protected, and if not, why."""

from collections import defaultdict

from signoff_server.core.candidate import QUOTE_STALE_NS
from signoff_server.core.hours import describe_hours
from signoff_server.core.stops import watched_prices
from signoff_server.desk.context.account import Account
from signoff_server.desk.context.desk import Desk
from signoff_server.desk.context.halt_state import suspending
from signoff_server.desk.marketdata.marks import watched_book
from signoff_server.store.records import StopRow
from signoff_server.store.stops import standing_stops
from signoff_server.store.tx import Tx
from signoff_shared.api.views import PositionView, StopState, StopView
from signoff_shared.exits import Protection


def with_stops(desk: Desk, tx: Tx, account: Account, positions: list[PositionView]) -> list[PositionView]:
    by_place = defaultdict(list)
    for stop in standing_stops(tx, account.name):
        if stop.count:
            protection = stop.protection
            state, why = _state(desk, account, stop, protection)
            about = {"stop_id": stop.id, "owner": protection.position.owner, "count": stop.count}
            view = StopView.model_validate(dict(protection) | about | {"state": state, "why": why})
            by_place[stop.instrument_id, protection.position.side].append(view)
    return [
        each.model_copy(update={"stops": stops})
        if (stops := by_place.get((each.instrument.instrument_id, each.side)))
        else each
        for each in positions
    ]


def _state(desk: Desk, account: Account, stop: StopRow, protection: Protection) -> tuple[StopState, str]:
    if stop.state == "fired":
        return "fired", f"#{stop.request_id} is closing it."
    if stop.state == "failed":
        return "failed", stop.reason or ""
    if halt := suspending(desk.halt_state.halts, account.name):
        return "suspended", halt.cause
    if doubt := account.books.actions.doubts.get(protection.position.market_ref):
        return "suspended", doubt.why
    market, now_ns = account.last_market(protection.position.market_ref), desk.clock()
    if market and market.is_shut(now_ns) and not account.is_locked:
        return "asleep" if market.trading_day(now_ns) else "unwatched", describe_hours(market, now_ns) or ""
    why = account.stop_watch.obstacles.get(stop.id) or _why_unwatched(desk, account, stop, protection)
    return ("unwatched", why) if why else ("armed", "")


def _why_unwatched(desk: Desk, account: Account, stop: StopRow, protection: Protection) -> str | None:
    ref, now_ns = protection.position.market_ref, desk.clock()
    market, pricing = account.last_market(ref), account.books.prices.get(ref)
    if account.is_locked:
        return "The account is locked."
    if account.problem or not account.books.is_synced:
        return "The venue is not answering."
    if desk.store.problem:
        return "The store cannot be written."
    if pricing is None or now_ns - pricing.quoted_at_ns > QUOTE_STALE_NS:
        return "Its price cannot be read."
    if market and market.state != "trading":
        return f"The market is {market.state}."
    if market and (book := watched_book(account, ref, now_ns)) and protection.stop_price is not None:
        price = watched_prices(market, book, protection.position, stop.count)["stop"]
        return "The book is too thin to give a price." if price is None else None
    return None if pricing.mark or protection.stop_price is None else "The market has no price."
