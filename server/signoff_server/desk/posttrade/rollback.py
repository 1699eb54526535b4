"""Find the orders that a store has forgotten, before anything is sent from it.

A store may have been put back to an earlier state by any means, and nothing in the home can tell. So after
each start Signoff asks each venue for the orders placed since the store last heard from it. A stray is one
that the store does not know and that Signoff may have sent. `stray_orders.py` says what is made of them.
"""

from collections import defaultdict
from dataclasses import replace

from signoff_server.core.identity import is_made_by
from signoff_server.core.records import Fill, VenueOrder
from signoff_server.core.valuation import notional_usd
from signoff_server.desk.context.account import Account, Clearance
from signoff_server.desk.context.book_state import Stray
from signoff_server.desk.context.desk import Desk
from signoff_server.desk.marketdata.instruments import ids_of
from signoff_server.desk.posttrade.booking import last_ref
from signoff_server.desk.posttrade.stray_orders import account_for, may_be_signoffs, stored_strays
from signoff_server.store import before_start, books
from signoff_server.store.orders import leg_sent_as
from signoff_server.store.records import AccountRow, ServerRow
from signoff_server.store.tx import Tx
from signoff_server.venues.protocol import HasUnfilledOrders
from signoff_shared.clock import MINUTE_NS, SECOND_NS, span
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal, or_none
from signoff_shared.money import ZERO
from signoff_shared.orders import Terms

CLOCKS_DIFFER_NS = 5 * MINUTE_NS


def must_wait(desk: Desk, account: Account, clearance: Clearance) -> bool:
    """Whether the last server may have sent it so lately that the venue's reads do not show it yet."""
    may_repeat = account.past.may_repeat(clearance.request_id, may_be_retry=clearance.may_be_retry)
    return may_repeat and lag_left_ns(desk, account) > 0


def lag_left_ns(desk: Desk, account: Account) -> int:
    """How long until a read shows all that was sent before this start."""
    lag_ns = 0 if account.past.has_seen_all else account.capabilities.read_lag_ns
    return lag_ns and max(lag_ns - desk.store.clock.open_for_ns(), 0)


def why_it_waits(left_ns: int) -> str:
    wait = span(left_ns + SECOND_NS - 1)
    return f"The server has just started, and the venue needs {wait} more to show if it was sent before."


async def look_before_firing(desk: Desk, account: Account, signed_seq: int) -> None:
    """The last server may have fired a stop that was signed before this start.

    It waits here, and not as an approved order, whose reserved contracts would hold an operator's close off.
    """
    if signed_seq > desk.opened_at_seq:
        return
    if left_ns := lag_left_ns(desk, account):
        raise Refusal(Code.VENUE_UNAVAILABLE, f"{why_it_waits(left_ns)} `signoff close` does not wait.")
    await look_back(desk, account)


async def look_before_sending(
    desk: Desk, account: Account, request_id: int, *, may_be_retry: bool = False
) -> None:
    if not account.past.may_repeat(request_id, may_be_retry=may_be_retry):
        return
    try:
        await look_back(desk, account)
    except Refusal as refusal:
        cause = f"Nothing is sent until the venue shows what was placed before this start. {refusal.cause}"
        raise Refusal(refusal.code, cause, hint=refusal.hint) from refusal


async def look_back(desk: Desk, account: Account) -> None:
    """Look at once, and a last time when the venue's read lag has passed. Raises if it cannot be asked."""
    past = account.past

    def is_due() -> bool:
        return not past.has_looked or not (past.has_seen_all or lag_left_ns(desk, account))

    if is_due() and not desk.store.damage:  # which sends nothing, and could record nothing
        async with past.looking:
            if is_due():
                shows_all = not lag_left_ns(desk, account)
                await _look(desk, account, is_last=shows_all)
                past.has_looked, past.has_seen_all = True, shows_all
                account.dispatch_wakeup.set()


async def _look(desk: Desk, account: Account, *, is_last: bool) -> None:
    past, name = account.past, account.name

    def read_start(tx: Tx) -> int:
        past.strays = stored_strays(tx, name)
        past.last_request_id = before_start.last_request_id(tx, desk.opened_at_seq)
        past.last_order_id, heard_at_ns = before_start.last_heard(tx, name)
        past.fills_since_ns = tx.get(AccountRow, name).fills_seen_to_ns - account.fill_overlap_ns
        past.fill_refs = books.fill_refs_since(tx, name, past.fills_since_ns)
        return heard_at_ns - CLOCKS_DIFFER_NS

    if past.since_ns is None:
        past.since_ns = await desk.store.read(read_start)
    listed = await _orders_since(desk, account, past.since_ns, is_last=is_last)

    def is_new(stray: Stray) -> bool:
        """Its time is no guide: the venue's clock may be ahead, and some venues give none."""
        is_ours = is_made_by(desk.server_id, stray.order.identity)
        return stray.order.ref not in past.strays and (is_ours or may_be_signoffs(account, stray))

    def unknown(tx: Tx) -> list[Stray]:
        new = filter(is_new, listed)
        return [each for each in new if not _is_known(tx, account, each.order.ref, each.order.identity)]

    def is_restored(tx: Tx) -> bool:
        return tx.get(ServerRow, desk.server_id).backed_up_at_ns is not None

    new, is_marked = await desk.store.read(lambda tx: (unknown(tx), is_restored(tx)))
    if new or is_marked:
        ids = await ids_of(desk, account, [each.order.market_ref for each in new])
        listed = [await _with_notional(desk, account, each) for each in new]
        await desk.store.write(lambda tx: account_for(desk, tx, account, unknown(tx), ids))


async def _with_notional(desk: Desk, account: Account, stray: Stray) -> Stray:
    order = stray.order
    if is_made_by(desk.server_id, order.identity) and (
        market := await or_none(account.market(order.market_ref))
    ):
        terms = Terms(
            instrument_id=0,
            side=order.side,
            action=order.action,
            count=order.count,
            limit_price=order.limit_price,
        )
        return replace(stray, notional_usd=notional_usd(market, terms, None))
    return stray


def _is_known(tx: Tx, account: Account, ref: str, identity: str | None = None) -> bool:
    """One that this server has just recorded as outside is not: it may have shown too late for a look."""
    if row := books.order_by_ref(tx, account.name, ref):
        return row.leg_id is not None or row.id <= account.past.last_order_id
    return leg_sent_as(tx, identity) is not None


async def _orders_since(desk: Desk, account: Account, since_ns: int, *, is_last: bool) -> list[Stray]:
    """Those that rest, those that traded and, where the venue lists them, those that did neither."""
    venue, past = account.venue, account.past
    orders = await account.ask(venue.open_orders())
    if isinstance(venue, HasUnfilledOrders):
        orders = [*await account.ask(venue.unfilled_orders(since_ns)), *orders]
    found = {order.ref: Stray(order, is_whole=True) for order in orders}

    traded: dict[str, list[Fill]] = defaultdict(list)
    listed = await account.ask(venue.fills(past.fills_since_ns))
    for fill in {each.ref: each for each in listed}.values():  # a venue may repeat one
        if fill.order_ref and fill.order_ref not in found and last_ref(fill) not in past.fill_refs:
            traded[fill.order_ref].append(fill)
    unknown = await desk.store.read(lambda tx: [ref for ref in traded if not _is_known(tx, account, ref)])
    for ref in unknown:
        order = await or_none(account.ask(venue.order(ref, traded[ref][0].market_ref)))
        if order or is_last or not account.capabilities.shows_filled_orders:  # else the last look may read it
            found[ref] = Stray(order or _told_by(ref, traded[ref]), is_whole=order is not None)
    return [each for each in found.values() if each.order.created_at_ns >= since_ns]


def _told_by(ref: str, fills: list[Fill]) -> VenueOrder:
    """An order that has ended, on a venue that then shows only its fills."""
    first, count = fills[0], sum((fill.count for fill in fills), ZERO)
    return VenueOrder(
        ref=ref,
        identity=None,
        market_ref=first.market_ref,
        side=first.side,
        action=first.action,
        limit_price=(max if first.action == "buy" else min)(fill.price for fill in fills),
        tif="gtc",
        count=count,
        filled_count=count,
        status="filled",
        created_at_ns=first.at_ns,
    )
