"""An account's private reads. They cover the whole account, which agents and people may share."""

from dataclasses import replace
from decimal import Decimal

from signoff_server.core.records import (
    Balance,
    FundingPayment,
    FundingTotals,
    MarginState,
    Page,
    Position,
    PositionMargin,
    Session,
    Statement,
)
from signoff_server.desk.context.account import Account
from signoff_server.desk.context.desk import Desk
from signoff_server.desk.context.orders import find_order
from signoff_server.desk.context.principals import Caller
from signoff_server.desk.context.views import fill_view, order_view
from signoff_server.desk.marketdata.instruments import ids_of, ref_of
from signoff_server.desk.marketdata.markets import venue_with
from signoff_server.desk.marketdata.marks import read_marks
from signoff_server.desk.posttrade.reconcile import catch_up
from signoff_server.desk.queries.positions import position_views
from signoff_server.store.books import fills_of_order, newest_fills
from signoff_server.store.orders import newest_orders, resting_orders
from signoff_server.store.records import CancelRow, OrderRow
from signoff_server.store.tx import Tx
from signoff_server.venues.protocol import HasFunding, HasMargin, HasQueuePositions, HasSession, HasStatement
from signoff_shared.api.views import FillView, OrderView, PositionView
from signoff_shared.orders import OrderStatus


def _account(desk: Desk, caller: Caller) -> Account:
    _ = caller.agent  # a keyless caller stops here
    return desk.account(caller.account)


async def get_balances(desk: Desk, caller: Caller) -> list[Balance]:
    account = _account(desk, caller)
    return (await account.shared("balances", account.venue.balances)).value


async def get_positions(desk: Desk, caller: Caller, *, with_marks: bool = False) -> list[PositionView]:
    """Those that the venue shows. Without `with_marks`, a mark is as old as the last reconciliation."""
    account = _account(desk, caller)
    positions = (await account.positions()).value
    ids = await ids_of(desk, account, [position.market_ref for position in positions])
    if with_marks:
        await read_marks(desk, account, list(ids), positions)
    views = await desk.store.read(lambda tx: position_views(desk, tx, account, positions))
    return [view for view in views if view.count]


async def get_open_orders(desk: Desk, caller: Caller, instrument_id: int | None = None) -> list[OrderView]:
    """Oldest first. If the venue does not answer, this raises rather than pass off what Signoff last saw."""
    account = _account(desk, caller)
    if instrument_id is not None:
        await ref_of(desk, account, instrument_id)
    await catch_up(desk, account)

    def read(tx: Tx) -> list[OrderView]:
        rows = resting_orders(tx, account.name)
        return [order_view(tx, row) for row in rows if instrument_id in (None, row.instrument_id)]

    return await desk.store.read(read)


async def list_orders(
    desk: Desk,
    caller: Caller,
    *,
    instrument_id: int | None = None,
    status: OrderStatus | None = None,
    before_id: int | None = None,
    limit: int,
) -> list[OrderView]:
    """Newest first: Signoff's own, and outside ones that it has seen open or filled."""
    account = _account(desk, caller)
    if before_id is None:
        await catch_up(desk, account)

    def read(tx: Tx) -> list[OrderView]:
        rows = newest_orders(
            tx, account.name, instrument_id=instrument_id, status=status, before_id=before_id, limit=limit
        )
        return [order_view(tx, row) for row in rows]

    return await desk.store.read(read)


async def get_order(desk: Desk, caller: Caller, order_id: int) -> tuple[OrderView, list[FillView]]:
    """With its fills, oldest first. Only an order that may still change needs the venue."""
    account = _account(desk, caller)
    if (await desk.store.read(lambda tx: find_order(tx, order_id, account.name))).is_watched:
        await catch_up(desk, account)

    def read(tx: Tx) -> tuple[OrderView, list[FillView]]:
        fills = fills_of_order(tx, order_id)
        return order_view(tx, tx.get(OrderRow, order_id)), [fill_view(tx, fill) for fill in fills]

    return await desk.store.read(read)


async def order_canceled_as(desk: Desk, caller: Caller, client_order_id: str) -> int | None:
    """The id of the order that the agent cancelled under an id of its own."""
    agent = caller.agent
    row = await desk.store.read(lambda tx: tx.find(CancelRow, (agent, client_order_id)))
    return row.order_id if row else None


async def get_queue_positions(desk: Desk, caller: Caller) -> list[tuple[OrderView, Decimal | None]]:
    """Each resting order, with the contracts ahead of it."""
    account = _account(desk, caller)
    venue, orders = venue_with(account, HasQueuePositions), await get_open_orders(desk, caller)
    markets = sorted({await ref_of(desk, account, order.instrument.instrument_id) for order in orders})
    ahead = await account.ask(venue.queue_positions(markets)) if markets else {}
    return await desk.store.read(
        lambda tx: [(order, ahead.get(tx.get(OrderRow, order.order_id).ref)) for order in orders]
    )


async def get_fills(
    desk: Desk, caller: Caller, *, before_id: int | None = None, limit: int
) -> list[FillView]:
    """Newest first, without settlements. Older pages are complete whether or not the venue answers."""
    account = _account(desk, caller)
    if before_id is None:
        await catch_up(desk, account, needs="fills")
    return await desk.store.read(
        lambda tx: [
            fill_view(tx, row) for row in newest_fills(tx, account.name, before_id=before_id, limit=limit)
        ]
    )


async def get_margin(desk: Desk, caller: Caller) -> MarginState:
    """The venue's own figures, with each position at the ledger's cost."""
    account = _account(desk, caller)
    margin = (await account.shared("margin", venue_with(account, HasMargin).margin)).value
    held = [Position(each.market_ref, "yes", each.count, each.average_price) for each in margin.positions]
    ids = await ids_of(desk, account, [position.market_ref for position in held])
    views = await desk.store.read(lambda tx: position_views(desk, tx, account, held))
    costs = {view.instrument.instrument_id: view.average_price for view in views}

    def at_cost(position: PositionMargin) -> PositionMargin:
        instrument_id = ids[position.market_ref]
        if (price := costs[instrument_id]) is None or price == position.average_price:
            return position
        units = position.count * desk.instrument_names[instrument_id].contract_size
        return replace(position, average_price=price, unrealised_usd=units * (position.mark - price))

    return replace(margin, positions=[at_cost(position) for position in margin.positions])


async def get_collateral_usd(desk: Desk, caller: Caller) -> Decimal:
    """The margin wallet's cash, as the venue has it."""
    account = _account(desk, caller)
    margin = (await account.shared("margin", venue_with(account, HasMargin).margin)).value
    return margin.equity_usd - sum(position.unrealised_usd for position in margin.positions)


async def get_statement(desk: Desk, caller: Caller) -> Statement:
    account = _account(desk, caller)
    return (await account.shared("statement", venue_with(account, HasStatement).statement)).value


async def get_session(desk: Desk, caller: Caller) -> Session:
    account = _account(desk, caller)
    return (await account.shared("session", venue_with(account, HasSession).session)).value


async def get_funding_payments(
    desk: Desk, caller: Caller, instrument_id: int | None, *, since_ns: int, limit: int, cursor: str | None
) -> Page[FundingPayment]:
    account = _account(desk, caller)
    venue = venue_with(account, HasFunding)
    ref = None if instrument_id is None else await ref_of(desk, account, instrument_id)
    return await account.ask(venue.funding_payments(ref, since_ns=since_ns, limit=limit, cursor=cursor))


async def get_funding_totals(desk: Desk, caller: Caller) -> list[FundingTotals]:
    account = _account(desk, caller)
    return await account.ask(venue_with(account, HasFunding).funding_totals())
