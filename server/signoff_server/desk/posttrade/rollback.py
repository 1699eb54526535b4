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
from signoff_server.desk.context.account import Account, or_none
from signoff_server.desk.context.desk import Desk
from signoff_server.desk.context.earlier_orders import Stray
from signoff_server.desk.marketdata.instruments import ids_of
from signoff_server.desk.posttrade.booking import last_ref
from signoff_server.desk.posttrade.stray_orders import account_for, may_be_signoffs, stored_strays
from signoff_server.store import books, looking_back
from signoff_server.store.records import AccountRow, OrderRow, ServerRow
from signoff_server.store.tx import Tx
from signoff_server.venues.protocol import HasUnfilledOrders
from signoff_shared.clock import MINUTE_NS
from signoff_shared.errors import Refusal
from signoff_shared.money import ZERO
from signoff_shared.orders import Terms

CLOCKS_DIFFER_NS = 5 * MINUTE_NS


async def look_before_sending(desk: Desk, account: Account, request_id: int) -> None:
    try:
        await look_back(desk, account, request_id)
    except Refusal as refusal:
        cause = f"Nothing is sent until the venue shows what was placed before this start. {refusal.cause}"
        raise Refusal(refusal.code, cause, hint=refusal.hint) from refusal


async def look_back(desk: Desk, account: Account, request_id: int | None = None) -> None:
    """Raises if the venue cannot be asked. After the first look it asks nothing, but for two cases.

    A send just before the start may not show in that look. So there is another once the venue's lag has
    passed, and until then one before each request that the server started with.
    """
    past = account.past
    shown_by_ns = past.started_at_ns + account.capabilities.read_lag_ns

    def is_due() -> bool:
        if past.looked_at_ns is None:
            return True
        is_wanted = desk.clock() >= shown_by_ns if request_id is None else request_id <= past.last_request_id
        return is_wanted and past.looked_at_ns < shown_by_ns

    if is_due() and not desk.store.damage:  # which sends nothing, and could record nothing
        async with past.looking:
            if is_due():
                asked_at_ns = max(desk.clock(), past.started_at_ns)
                await _look(desk, account)
                past.looked_at_ns = asked_at_ns


async def _look(desk: Desk, account: Account) -> None:
    past, name = account.past, account.name

    def read_start(tx: Tx) -> int:
        past.strays = stored_strays(tx, name)
        past.last_request_id = looking_back.last_request_id(tx, desk.opened_at_seq)
        past.last_order_id, heard_at_ns = looking_back.last_heard(tx, name)
        return heard_at_ns - CLOCKS_DIFFER_NS

    if past.since_ns is None:
        past.since_ns = await desk.store.read(read_start)
    listed = await _orders_since(desk, account, past.since_ns)

    def is_new(stray: Stray) -> bool:
        order = stray.order
        is_in_time = past.looked_at_ns is None or order.created_at_ns < past.started_at_ns
        is_ours = is_made_by(desk.server_id, order.identity)
        return order.ref not in past.strays and (is_ours or (is_in_time and may_be_signoffs(account, stray)))

    def unknown(tx: Tx) -> list[Stray]:
        return [each for each in listed if is_new(each) and not _is_known(tx, account, each.order)]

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


def _is_known(tx: Tx, account: Account, order: VenueOrder) -> bool:
    row = books.order_by_ref(tx, account.name, order.ref)
    return _is_accounted_for(account, row) if row else looking_back.has_sent(tx, order.identity)


def _is_accounted_for(account: Account, order: OrderRow) -> bool:
    """One that this server has just recorded as outside is not: it may have shown too late for a look."""
    return order.leg_id is not None or order.id <= account.past.last_order_id


async def _orders_since(desk: Desk, account: Account, since_ns: int) -> list[Stray]:
    """Those that rest, those that traded and, where the venue lists them, those that did neither."""
    venue, name = account.venue, account.name
    orders = await account.ask(venue.open_orders())
    if isinstance(venue, HasUnfilledOrders):
        orders = [*await account.ask(venue.unfilled_orders(since_ns)), *orders]
    found = {order.ref: Stray(order, is_whole=True) for order in orders}

    seen_to_ns = await desk.store.read(lambda tx: tx.get(AccountRow, name).fills_seen_to_ns)
    fills_since_ns = seen_to_ns - account.fill_overlap_ns
    fills = await account.ask(venue.fills(fills_since_ns))

    def of_strangers(tx: Tx) -> tuple[dict[str, list[Fill]], set[str]]:
        booked, by_order = books.fill_refs_since(tx, name, fills_since_ns), defaultdict(list)
        unbooked: set[str] = set()
        for fill in fills:
            if not (ref := fill.order_ref) or ref in found:
                continue
            row = books.order_by_ref(tx, name, ref)
            if row is None and last_ref(fill) not in booked:
                unbooked.add(ref)
                by_order[ref].append(fill)
            elif account.past.looked_at_ns is not None and not (row and _is_accounted_for(account, row)):
                by_order[ref].append(fill)  # booked as outside, perhaps just after the first look missed it
        return by_order, unbooked

    strangers, unbooked = await desk.store.read(of_strangers) if fills else ({}, set())
    for ref, its_fills in strangers.items():
        order = await or_none(account.ask(venue.order(ref, its_fills[0].market_ref)))
        if ref in unbooked or (order and is_made_by(desk.server_id, order.identity)):
            found[ref] = Stray(order or _told_by(ref, its_fills), is_whole=order is not None)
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
