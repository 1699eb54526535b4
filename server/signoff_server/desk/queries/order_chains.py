"""An order under one name all its life: while it waits, once it is placed, and through its amendments.

Nothing here asks the venue. An agent sees its own, and if it is account-wide all that was placed.
"""

from collections.abc import Collection
from dataclasses import dataclass

from signoff_server.desk.context.desk import Desk
from signoff_server.desk.context.principals import Caller
from signoff_server.desk.context.views import fill_view, leg_view, order_view
from signoff_server.store.books import fills_of_order
from signoff_server.store.order_chains import Key as Key
from signoff_server.store.order_chains import VisibleOrders, sent_replacement
from signoff_server.store.records import LegRow, OrderRow, RequestRow
from signoff_server.store.tx import Tx
from signoff_shared.api.views import FillView, LegView, OrderView
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.orders import OrderStatus, State


@dataclass(frozen=True)
class Version:
    """A leg, its order, or both."""

    key: Key
    pending_id: int | None
    leg: LegView | None
    label: str | None  # of the caller's own only
    reason: str | None  # why it was not placed
    order: OrderView | None
    order_ref: str | None
    fills: dict[str, FillView]  # by the venue's id, oldest first; without those that failed
    created_at_ns: int
    updated_at_ns: int


@dataclass(frozen=True)
class OrderChain:
    versions: list[Version]  # the order as first asked for, then each amendment that was sent
    waiting_change: Version | None  # the caller's amendment or replacement that is not yet sent


@dataclass(frozen=True)
class OrderChains:
    desk: Desk
    caller: Caller
    joins: bool  # whether a replacement goes on as the same order, or is a new one

    async def get(self, key: Key) -> OrderChain:
        def read(tx: Tx) -> OrderChain:
            if (row := self._visible.find(tx, key)) is None:
                raise Refusal(Code.ORDER_NOT_FOUND)
            return self._chain(tx, row)

        return await self.desk.store.read(read)

    async def of_request(self, pending_id: int) -> list[tuple[Version, OrderChain]]:
        """Each of its legs, with the order that it is or would amend."""

        def read(tx: Tx) -> list[tuple[Version, OrderChain]]:
            legs = self._visible.legs_of(tx, pending_id)
            return [(self._version(tx, leg), self._chain(tx, leg)) for leg in legs]

        return await self.desk.store.read(read)

    async def page(
        self,
        *,
        instrument_id: int | None,
        states: Collection[State],
        statuses: Collection[OrderStatus],
        after: Key | None,
        limit: int,
    ) -> list[OrderChain]:
        """Those whose last version is an order in one of `statuses`, or has none and is in one of `states`.

        Newest first, and outside orders last. `after` is the key of a last version.
        """

        def read(tx: Tx) -> list[OrderChain]:
            rows = self._visible.page(tx, instrument_id, states, statuses, after, limit, joins=self.joins)
            return [self._chain(tx, row) for row in rows]

        return await self.desk.store.read(read)

    @property
    def _visible(self) -> VisibleOrders:
        return VisibleOrders(self.caller.agent, self.caller.account, self.caller.policy.account_wide)

    def _chain(self, tx: Tx, row: LegRow | OrderRow) -> OrderChain:
        while self.joins and isinstance(row, LegRow) and row.replaces_order_id:
            earlier = tx.get(OrderRow, row.replaces_order_id)
            row = tx.get(LegRow, earlier.leg_id) if earlier.leg_id else earlier
        versions = [self._version(tx, row)]
        while order := versions[-1].order:
            sent = sent_replacement(tx, order.order_id) if self.joins else None
            if sent is None:
                unsent = self._visible.unsent_replacement(tx, order.order_id)
                return OrderChain(versions, self._version(tx, unsent) if unsent else None)
            versions.append(self._version(tx, sent))
        return OrderChain(versions, None)

    def _version(self, tx: Tx, row: LegRow | OrderRow) -> Version:
        if isinstance(row, OrderRow):
            return Version(
                key=Key(True, row.id),
                pending_id=None,
                leg=None,
                label=None,
                reason=None,
                order=order_view(tx, row),
                order_ref=row.ref,
                fills=_fills(tx, row),
                created_at_ns=row.created_at_ns,
                updated_at_ns=_last_change_ns(row),
            )
        request, leg = tx.get(RequestRow, row.request_id), leg_view(tx, row)
        order = tx.get(OrderRow, leg.order.order_id) if leg.order else None
        is_mine = request.agent == self.caller.agent
        return Version(
            key=Key(False, row.id),
            pending_id=request.id,
            leg=leg,
            label=row.label if is_mine else None,
            reason=(row.refusal or request.reason) if is_mine else None,
            order=leg.order,
            order_ref=order.ref if order else None,
            fills=_fills(tx, order) if order else {},
            created_at_ns=request.created_at_ns,
            updated_at_ns=_last_change_ns(order) if order else row.changed_at_ns,
        )


def _last_change_ns(order: OrderRow) -> int:
    return max(order.updated_at_ns, order.ended_at_ns or 0)


def _fills(tx: Tx, order: OrderRow) -> dict[str, FillView]:
    return {row.ref: fill_view(tx, row) for row in fills_of_order(tx, order.id) if not row.is_void}
