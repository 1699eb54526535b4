"""Ask the venue what happened, and record it. It never sends, and an empty look-up settles nothing."""

from collections.abc import Awaitable
from typing import Literal, TypeVar

from signoff_server.core.lifecycle import IN_DOUBT
from signoff_server.core.records import Fill, Settlement, VenueOrder
from signoff_server.desk.context.account import Account
from signoff_server.desk.context.desk import SIGNOFF, Desk
from signoff_server.desk.marketdata.instruments import ids_of
from signoff_server.desk.marketdata.marks import read_hours
from signoff_server.desk.posttrade.booking import book_fill, book_settlement, last_ref
from signoff_server.desk.posttrade.corporate_actions import sync_corporate_actions
from signoff_server.desk.posttrade.order_updates import is_news, record_answer, record_order
from signoff_server.desk.posttrade.payments import sync_payments
from signoff_server.desk.posttrade.pnl import value_account
from signoff_server.desk.posttrade.rollback import look_back
from signoff_server.store import books
from signoff_server.store.books import RestingOrder
from signoff_server.store.orders import legs_being_sent, legs_to_look_up
from signoff_server.store.records import AccountRow, InstrumentRow, LegRow
from signoff_server.store.tx import Tx
from signoff_server.venues.protocol import Prepared, Unknown
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal, or_refusal
from signoff_shared.money import CENT
from signoff_shared.orders import State, on_side

T = TypeVar("T")
Needed = Literal["orders", "fills"]

MOST_FAILED_LOOKUPS = 3  # of single orders in a pass; more means that the venue is down, not that one is odd


async def reconcile(desk: Desk, account: Account) -> None:
    """One whole pass. A venue that fails marks only its own account, and a list that fails only itself."""
    memory = account.books
    try:
        async with account.reconciling:
            started_at_ns = desk.clock()
            await _resolve_unknowns(desk, account)
            await look_back(desk, account)
            is_complete = await _sync(desk, account, needs=None)
            await sync_corporate_actions(desk, account)
            await sync_payments(desk, account)
            await value_account(desk, account, started_at_ns, is_ledger_complete=is_complete)
        problem = memory.unread.get("orders") or memory.unread.get("fills")
        memory.is_synced |= problem is None
    except Refusal as refusal:
        if refusal.code is Code.STORE_UNAVAILABLE:
            raise
        problem = refusal.cause
    finally:
        memory.first_pass.set()
    await _note_health(desk, account, problem)


async def catch_up(desk: Desk, account: Account, *, fresh: bool = False, needs: Needed = "orders") -> None:
    """Bring unknown outcomes, orders and fills up to date. It raises if what the reader `needs` is not."""

    async def sync() -> None:
        async with account.reconciling:
            await _resolve_unknowns(desk, account)
            await look_back(desk, account)
            await _sync(desk, account, needs=needs)

    await account.shared(("catch_up", needs), sync, fresh=fresh)


def abandon_sends(desk: Desk, tx: Tx, why: str) -> None:
    """A leg left at `sending` with no dispatcher behind it may or may not have reached the venue."""
    under_way = {account.sending_leg_id for account in desk.accounts.values()}
    for leg in legs_being_sent(tx):
        if leg.id not in under_way:
            record_answer(desk, tx, leg, Unknown(why))


async def _resolve_unknowns(desk: Desk, account: Account) -> None:
    def read(tx: Tx) -> list[tuple[LegRow, str]]:
        return [
            (leg, tx.get(InstrumentRow, leg.instrument_id).ref) for leg in legs_to_look_up(tx, account.name)
        ]

    failures = 0
    for leg, market_ref in await desk.store.read(read):
        if leg.state is State.SENDING:
            if leg.id != account.sending_leg_id:
                await desk.store.write(lambda tx: abandon_sends(desk, tx, "Its answer could not be stored."))
        elif leg.identity and leg.payload is not None and leg.prepared_at_ns is not None:
            prepared = Prepared(leg.identity, market_ref, leg.payload, leg.prepared_at_ns)
            try:
                await _look_up(desk, account, leg.id, prepared)
            except Refusal as refusal:
                failures += 1
                if refusal.code is Code.STORE_UNAVAILABLE or failures == MOST_FAILED_LOOKUPS:
                    raise


async def _look_up(desk: Desk, account: Account, leg_id: int, prepared: Prepared) -> None:
    if answer := await account.ask(account.venue.find(prepared)):
        await desk.store.write(lambda tx: record_answer(desk, tx, tx.get(LegRow, leg_id), answer))


async def _read_list(account: Account, name: str, call: Awaitable[list[T]], *, is_needed: bool) -> list[T]:
    """One that cannot be read is named in `Books.unread`."""
    try:
        rows = await account.ask(call)
    except Refusal as refusal:
        account.books.unread[name] = refusal.cause
        if is_needed:
            raise
        return []
    account.books.unread.pop(name, None)
    return rows


async def _read_ended(account: Account, market_refs: dict[str, str]) -> dict[str, VenueOrder]:
    """Orders that are not among the open ones. One that cannot be read stays as it was."""
    found, unread, failures = {}, account.books.unread, 0
    unread.pop("an order", None)
    for ref, market_ref in market_refs.items():
        order = await or_refusal(account.ask(account.venue.order(ref, market_ref)))
        if isinstance(order, Refusal):
            unread["an order"] = order.cause
            if (failures := failures + 1) == MOST_FAILED_LOOKUPS:
                break
        elif order:
            found[ref] = order
    return found


async def _sync(desk: Desk, account: Account, *, needs: Needed | None) -> bool:
    """Returns whether every fill and settlement could be read and booked."""
    venue, name, unread = account.venue, account.name, account.books.unread
    overlap_ns = account.fill_overlap_ns
    since_ns, resting = await desk.store.read(
        lambda tx: (tx.get(AccountRow, name).fills_seen_to_ns - overlap_ns, books.resting_by_ref(tx, name))
    )
    asked_at_ns = desk.clock()
    open_orders = await _read_list(account, "orders", venue.open_orders(), is_needed=needs == "orders")
    is_silent = "orders" in unread  # so if the fills fail too, nothing more is tried
    fills = await _read_list(account, "fills", venue.fills(since_ns), is_needed=needs == "fills" or is_silent)
    settlements = await _read_list(account, "settlements", venue.settlements(since_ns), is_needed=False)
    is_read = "fills" not in unread and "settlements" not in unread

    def read_unbooked(tx: Tx) -> tuple[list[Fill], dict[str, str], list[Settlement]]:
        booked = books.fill_refs_since(tx, name, since_ns)
        new = [fill for fill in fills if last_ref(fill) not in booked]
        refs = {fill.order_ref: fill.market_ref for fill in new if fill.order_ref}
        # A wallet may report thousands of markets that ended before Signoff knew it.
        in_books = (
            books.markets_to_settle(tx, name) | {fill.market_ref for fill in new} if settlements else ()
        )
        return (
            new,
            {ref: market for ref, market in refs.items() if books.order_by_ref(tx, name, ref) is None},
            [settlement for settlement in settlements if settlement.market_ref in in_books],
        )

    new_fills, strangers, due = await desk.store.read(read_unbooked) if fills or settlements else ([], {}, [])
    seen = {order.ref: order for order in open_orders}
    unlisted = ({} if is_silent else {ref: order.market_ref for ref, order in resting.items()}) | strangers
    seen |= await _read_ended(account, {ref: market for ref, market in unlisted.items() if ref not in seen})
    maybe_changed = [order for order in seen.values() if not _is_as_stored(order, resting.get(order.ref))]
    records: list[VenueOrder | Fill | Settlement] = [*seen.values(), *new_fills, *due]
    ids = await ids_of(desk, account, [each.market_ref for each in records])

    def changed_orders(tx: Tx) -> list[VenueOrder]:
        return [
            order
            for order in maybe_changed
            if is_news(row := books.order_by_ref(tx, name, order.ref), order)
            or (order.is_replaced and row and row.instrument_id != ids[order.market_ref])
        ]

    def record(tx: Tx) -> list[LegRow]:
        """Returns the sends on which a fill waits."""
        in_doubt = [leg for leg in legs_to_look_up(tx, account.name) if leg.state in IN_DOUBT]

        def sends_behind(order_ref: str | None, market_ref: str) -> list[LegRow]:
            """While a send is in doubt, a stranger in its market may be that send."""
            legs = [leg for leg in in_doubt if leg.instrument_id == ids[market_ref]]
            return legs if legs and order_ref and not books.order_by_ref(tx, name, order_ref) else []

        for order in changed_orders(tx):
            if order.identity or all(
                _differs(order, leg) for leg in sends_behind(order.ref, order.market_ref)
            ):
                record_order(desk, tx, name, ids[order.market_ref], order)
        held_back = [fill for fill in new_fills if sends_behind(fill.order_ref, fill.market_ref)]
        for fill in sorted(new_fills, key=lambda fill: fill.at_ns):
            if fill not in held_back:
                book_fill(tx, name, ids[fill.market_ref], fill)
        for settlement in due:
            book_settlement(tx, name, ids[settlement.market_ref], settlement)
        if is_read and not held_back:
            row = tx.get(AccountRow, name)
            # Settlements were read after the fills, and the machine may have slept in between.
            times_ns = [fill.at_ns for fill in fills] + [min(each.at_ns, asked_at_ns) for each in settlements]
            row.fills_seen_to_ns = max([row.fills_seen_to_ns, *times_ns])
        return [leg for fill in held_back for leg in sends_behind(fill.order_ref, fill.market_ref)]

    has_news = new_fills or due or (maybe_changed and await desk.store.read(changed_orders))
    awaited = await desk.store.write(record) if has_news else []
    if "fills" not in unread:
        _note_held_back(account, awaited)
    if needs is None:  # so that an order that waits for the open can be shown as that
        await read_hours(desk, account, {order.market_ref for order in open_orders})
    return is_read and not awaited


def _note_held_back(account: Account, awaited: list[LegRow]) -> None:
    """A send that is under way has its answer in a moment. One that is unknown may hold a fill for long."""
    account.books.held_back = {leg.instrument_id for leg in awaited}
    account.books.unread.pop("a fill", None)
    if unknown := [leg.request_id for leg in awaited if leg.state is State.UNKNOWN]:
        account.books.unread["a fill"] = f"It may be that of #{unknown[0]}, whose outcome is unknown."


def _is_as_stored(seen: VenueOrder, stored: RestingOrder | None) -> bool:
    """It spares reading the row of each of thousands of orders that only rest."""
    return bool(
        stored
        and seen.status == "open"
        and not seen.is_replaced
        and seen.filled_count <= stored.filled_count
        and seen.count >= stored.count
    )


def _differs(order: VenueOrder, leg: LegRow) -> bool:
    """Only a resting order shows its true limit, and a venue may round it or spell it on the other side."""
    apart = abs(on_side(order.limit_price, order.side) - on_side(leg.approved_terms.limit_price, leg.side))
    return order.status == "open" and apart >= CENT


async def _note_health(desk: Desk, account: Account, problem: str | None) -> None:
    has_changed = (problem is None) != (account.problem is None)
    account.problem = problem
    if has_changed:
        summary = f"The venue of {account.name} " + (
            f"is not answering: {problem}" if problem else "answers again"
        )
        await desk.store.write(
            lambda tx: tx.record(
                "venue.down" if problem else "venue.up", SIGNOFF, summary, account=account.name
            )
        )
