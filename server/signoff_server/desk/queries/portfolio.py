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
from signoff_server.desk.context.desk import Desk
from signoff_server.desk.context.orders import find_order
from signoff_server.desk.context.principals import Caller
from signoff_server.desk.context.views import fill_view, order_view
from signoff_server.desk.marketdata.instruments import ids_of, ref_of
from signoff_server.desk.marketdata.markets import venue_with
from signoff_server.desk.marketdata.marks import read_marks
from signoff_server.desk.posttrade.reconcile import catch_up
from signoff_server.desk.queries.positions import position_views
from signoff_server.desk.queries.stops import with_stops
from signoff_server.store.books import fills_of_order, newest_fills
from signoff_server.store.orders import newest_orders, resting_orders
from signoff_server.store.records import CancelRow, OrderRow
from signoff_server.store.tx import Tx
from signoff_server.venues.protocol import HasFunding, HasMargin, HasQueuePositions, HasSession, HasStatement
from signoff_shared.api.views import FillView, OrderView, PositionView
from signoff_shared.errors import or_none


class Portfolio:
    def __init__(self, desk: Desk, caller: Caller) -> None:
        self._agent = caller.agent  # a keyless caller stops here
        self._desk, self._account = desk, desk.account(caller.account)

    async def get_balances(self) -> list[Balance]:
        return (await self._account.shared("balances", self._account.venue.balances)).value

    async def get_positions(self, *, with_marks: bool = False) -> list[PositionView]:
        """Those that the venue shows. Without `with_marks`, a mark is as old as the last reconciliation."""
        positions = (await self._account.positions()).value
        ids = await ids_of(self._desk, self._account, [position.market_ref for position in positions])
        if with_marks:
            await read_marks(self._desk, self._account, list(ids), positions)
        views = await self._desk.store.read(
            lambda tx: position_views(self._desk, tx, self._account, positions)
        )
        return [view for view in views if view.count]

    async def get_owned_positions(self) -> list[PositionView]:
        """With the latest fills booked to their owners, fresh marks, and the operators' stops."""
        await or_none(catch_up(self._desk, self._account, needs="fills"))
        views = await self.get_positions(with_marks=True)
        return await self._desk.store.read(lambda tx: with_stops(self._desk, tx, self._account, views))

    async def get_open_orders(self, instrument_id: int | None = None) -> list[OrderView]:
        """Oldest first. If the venue does not answer, this raises: what Signoff last saw will not do."""
        if instrument_id is not None:
            await ref_of(self._desk, self._account, instrument_id)
        await catch_up(self._desk, self._account)
        return await self.last_open_orders(instrument_id)

    async def last_open_orders(self, instrument_id: int | None = None) -> list[OrderView]:
        """Without asking the venue."""

        def read(tx: Tx) -> list[OrderView]:
            rows = resting_orders(tx, self._account.name)
            return [order_view(tx, row) for row in rows if instrument_id in (None, row.instrument_id)]

        return await self._desk.store.read(read)

    async def list_orders(self, *, before_id: int | None, limit: int) -> list[OrderView]:
        """Newest first: Signoff's own, and outside ones that it has seen open or filled."""
        if before_id is None:
            await catch_up(self._desk, self._account)
        return await self._desk.store.read(
            lambda tx: [
                order_view(tx, row) for row in newest_orders(tx, self._account.name, before_id, limit)
            ]
        )

    async def get_order(self, order_id: int) -> tuple[OrderView, list[FillView]]:
        """With its fills, oldest first. Only an order that may still change needs the venue."""
        if (await self._desk.store.read(lambda tx: find_order(tx, order_id, self._account.name))).is_watched:
            await catch_up(self._desk, self._account)

        def read(tx: Tx) -> tuple[OrderView, list[FillView]]:
            fills = fills_of_order(tx, order_id)
            return order_view(tx, tx.get(OrderRow, order_id)), [fill_view(tx, fill) for fill in fills]

        return await self._desk.store.read(read)

    async def booked_fills(self, order_id: int) -> list[FillView]:
        """Without asking the venue, so the latest may be missing."""
        return await self._desk.store.read(
            lambda tx: [fill_view(tx, fill) for fill in fills_of_order(tx, order_id)]
        )

    async def order_canceled_as(self, client_order_id: str) -> int | None:
        """The id of the order that the agent cancelled under an id of its own."""
        row = await self._desk.store.read(lambda tx: tx.find(CancelRow, (self._agent, client_order_id)))
        return row.order_id if row else None

    async def get_queue_positions(self) -> list[tuple[OrderView, Decimal | None]]:
        """Each resting order, with the contracts ahead of it."""
        venue, orders = venue_with(self._account, HasQueuePositions), await self.get_open_orders()
        markets = sorted(
            {await ref_of(self._desk, self._account, order.instrument.instrument_id) for order in orders}
        )
        ahead = await self._account.ask(venue.queue_positions(markets)) if markets else {}
        return await self._desk.store.read(
            lambda tx: [(order, ahead.get(tx.get(OrderRow, order.order_id).ref)) for order in orders]
        )

    async def get_fills(self, *, before_id: int | None = None, limit: int) -> list[FillView]:
        """Newest first, without settlements. Older pages are complete whether or not the venue answers."""
        if before_id is None:
            await catch_up(self._desk, self._account, needs="fills")
        return await self._desk.store.read(
            lambda tx: [
                fill_view(tx, row)
                for row in newest_fills(tx, self._account.name, before_id=before_id, limit=limit)
            ]
        )

    async def get_margin(self) -> MarginState:
        """The venue's own figures, with each position at the ledger's cost."""
        margin = await self._read_margin()
        held = [Position(each.market_ref, "yes", each.count, each.average_price) for each in margin.positions]
        ids = await ids_of(self._desk, self._account, [position.market_ref for position in held])
        views = await self._desk.store.read(lambda tx: position_views(self._desk, tx, self._account, held))
        costs = {view.instrument.instrument_id: view.average_price for view in views}

        def at_cost(position: PositionMargin) -> PositionMargin:
            instrument_id = ids[position.market_ref]
            if (price := costs[instrument_id]) is None or price == position.average_price:
                return position
            units = position.count * self._desk.instrument_names[instrument_id].contract_size
            return replace(position, average_price=price, unrealised_usd=units * (position.mark - price))

        return replace(margin, positions=[at_cost(position) for position in margin.positions])

    async def get_collateral_usd(self) -> Decimal:
        """The margin wallet's cash, as the venue has it."""
        margin = await self._read_margin()
        return margin.equity_usd - sum(position.unrealised_usd for position in margin.positions)

    async def get_statement(self) -> Statement:
        return (
            await self._account.shared("statement", venue_with(self._account, HasStatement).statement)
        ).value

    async def get_session(self) -> Session:
        return (await self._account.shared("session", venue_with(self._account, HasSession).session)).value

    async def get_funding_payments(
        self, instrument_id: int | None, *, since_ns: int, limit: int, cursor: str | None
    ) -> Page[FundingPayment]:
        venue = venue_with(self._account, HasFunding)
        ref = None if instrument_id is None else await ref_of(self._desk, self._account, instrument_id)
        return await self._account.ask(
            venue.funding_payments(ref, since_ns=since_ns, limit=limit, cursor=cursor)
        )

    async def get_funding_totals(self) -> list[FundingTotals]:
        return await self._account.ask(venue_with(self._account, HasFunding).funding_totals())

    async def _read_margin(self) -> MarginState:
        return (await self._account.shared("margin", venue_with(self._account, HasMargin).margin)).value
