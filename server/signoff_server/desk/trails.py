"""An order under one name all its life: while it waits, once it is placed, and through its amendments.

Nothing here asks the venue. An agent sees its own, and if it is account-wide all that was placed.
"""

from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

from sqlalchemy import ColumnElement, and_, exists, or_, select, true
from sqlalchemy.orm import aliased
from sqlmodel import col

from signoff_server.core.lifecycle import IN_DOUBT, UNSENT
from signoff_server.desk.desk import Desk
from signoff_server.desk.roster import Caller
from signoff_server.desk.views import fill_view, leg_view, order_view
from signoff_server.store.books import fills_of_order
from signoff_server.store.tables import LegRow, OrderRow, RequestRow
from signoff_server.store.tx import Tx
from signoff_shared.api.views import FillView, LegView, OrderView
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.orders import OrderStatus, State

_SENT = (*IN_DOUBT, State.ACCEPTED)


class Key(NamedTuple):
    """A leg's id or, for an order placed outside Signoff, the order's."""

    is_outside: bool
    number: int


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
class Trail:
    versions: list[Version]  # the order as first asked for, then each amendment that was sent
    waiting_change: Version | None  # the caller's amendment or replacement that is not yet sent


@dataclass(frozen=True)
class Trails:
    desk: Desk
    caller: Caller
    joins: bool  # whether a replacement goes on as the same order, or is a new one

    async def get(self, key: Key) -> Trail:
        def read(tx: Tx) -> Trail:
            row: LegRow | OrderRow | None
            if key.is_outside:
                row = tx.first(OrderRow, col(OrderRow.id) == key.number, self._is_outside_in_sight())
            else:
                row = tx.first(LegRow, col(LegRow.id) == key.number, self._is_in_sight())
            if row is None:
                raise Refusal(Code.ORDER_NOT_FOUND)
            return self._trail(tx, row)

        return await self.desk.store.read(read)

    async def of_request(self, pending_id: int) -> list[tuple[Version, Trail]]:
        """Each of its legs, with the order that it is or would amend."""

        def read(tx: Tx) -> list[tuple[Version, Trail]]:
            is_its = col(LegRow.request_id) == pending_id
            legs = tx.all(LegRow, is_its, self._is_in_sight(), order_by=col(LegRow.id))
            return [(self._version(tx, leg), self._trail(tx, leg)) for leg in legs]

        return await self.desk.store.read(read)

    async def page(
        self,
        *,
        instrument_id: int | None,
        states: Collection[State],
        statuses: Collection[OrderStatus],
        after: Key | None,
        limit: int,
    ) -> list[Trail]:
        """Those whose last version is an order in one of `statuses`, or has none and is in one of `states`.

        Newest first, and outside orders last. `after` is the key of a last version.
        """
        has_order = col(OrderRow.leg_id) == col(LegRow.id)
        is_wanted = col(OrderRow.status).in_(statuses)
        legs_where = [
            self._is_in_sight(),
            or_(
                exists().where(has_order, is_wanted),
                and_(col(LegRow.state).in_(states), ~exists().where(has_order)),
            ),
        ]
        orders_where = [self._is_outside_in_sight(), is_wanted]
        if self.joins:
            later = aliased(LegRow)
            amended = select(col(later.replaces_order_id)).where(
                col(later.replaces_order_id).is_not(None), col(later.state).in_(_SENT)
            )
            legs_where += [
                or_(col(LegRow.replaces_order_id).is_(None), col(LegRow.state).in_(_SENT)),
                ~exists().where(has_order, col(OrderRow.id).in_(amended)),
            ]
            orders_where.append(col(OrderRow.id).not_in(amended))
        if instrument_id is not None:
            legs_where.append(col(LegRow.instrument_id) == instrument_id)
            orders_where.append(col(OrderRow.instrument_id) == instrument_id)
        if after:
            legs_where.append(col(LegRow.id) < (0 if after.is_outside else after.number))
            orders_where.append(col(OrderRow.id) < after.number if after.is_outside else true())

        def read(tx: Tx) -> list[Trail]:
            legs = tx.all(LegRow, *legs_where, order_by=col(LegRow.id).desc(), limit=limit)
            outside = tx.all(
                OrderRow, *orders_where, order_by=col(OrderRow.id).desc(), limit=limit - len(legs)
            )
            rows: list[LegRow | OrderRow] = [*legs, *outside]
            return [self._trail(tx, row) for row in rows]

        return await self.desk.store.read(read)

    def _is_in_sight(self) -> ColumnElement[bool]:
        is_mine = col(RequestRow.agent) == self.caller.agent
        return exists().where(
            col(RequestRow.id) == col(LegRow.request_id),
            col(RequestRow.account) == self.caller.account,
            or_(is_mine, col(LegRow.state).in_(_SENT)) if self.caller.policy.account_wide else is_mine,
        )

    def _is_outside_in_sight(self) -> ColumnElement[bool]:
        is_outside = and_(col(OrderRow.account) == self.caller.account, col(OrderRow.leg_id).is_(None))
        return is_outside if self.caller.policy.account_wide else ~true()

    def _trail(self, tx: Tx, row: LegRow | OrderRow) -> Trail:
        while self.joins and isinstance(row, LegRow) and row.replaces_order_id:
            earlier = tx.get(OrderRow, row.replaces_order_id)
            row = tx.get(LegRow, earlier.leg_id) if earlier.leg_id else earlier
        versions = [self._version(tx, row)]
        while order := versions[-1].order:
            replaces_it = col(LegRow.replaces_order_id) == order.order_id
            sent = tx.first(LegRow, replaces_it, col(LegRow.state).in_(_SENT)) if self.joins else None
            if sent is None:
                unsent = tx.first(LegRow, replaces_it, col(LegRow.state).in_(UNSENT), self._is_in_sight())
                return Trail(versions, self._version(tx, unsent) if unsent else None)
            versions.append(self._version(tx, sent))
        return Trail(versions, None)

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
