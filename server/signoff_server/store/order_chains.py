"""The legs and orders that one agent may see, and which of them replaced which."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

from sqlalchemy import ColumnElement, and_, exists, or_, select, true
from sqlalchemy.orm import aliased
from sqlmodel import col

from signoff_server.core.lifecycle import IN_DOUBT, UNSENT
from signoff_server.store.records import LegRow, OrderRow
from signoff_server.store.tables import LegTable, OrderTable, RequestTable
from signoff_server.store.tx import Tx
from signoff_shared.orders import OrderStatus, State

_SENT = (*IN_DOUBT, State.ACCEPTED)


class Key(NamedTuple):
    """A leg's id or, for an order placed outside Signoff, the order's."""

    is_outside: bool
    number: int


def sent_replacement(tx: Tx, order_id: int) -> LegRow | None:
    return tx.first(LegRow, col(LegTable.replaces_order_id) == order_id, col(LegTable.state).in_(_SENT))


@dataclass(frozen=True)
class VisibleOrders:
    """An agent sees its own and, if it is account-wide, all that was placed."""

    agent: str
    account: str
    is_account_wide: bool

    def find(self, tx: Tx, key: Key) -> LegRow | OrderRow | None:
        if key.is_outside:
            return tx.first(OrderRow, col(OrderTable.id) == key.number, self._is_outside_visible())
        return tx.first(LegRow, col(LegTable.id) == key.number, self._is_visible())

    def legs_of(self, tx: Tx, request_id: int) -> list[LegRow]:
        return tx.all(
            LegRow, col(LegTable.request_id) == request_id, self._is_visible(), order_by=col(LegTable.id)
        )

    def unsent_replacement(self, tx: Tx, order_id: int) -> LegRow | None:
        replaces_it = col(LegTable.replaces_order_id) == order_id
        return tx.first(LegRow, replaces_it, col(LegTable.state).in_(UNSENT), self._is_visible())

    def page(
        self,
        tx: Tx,
        instrument_id: int | None,
        states: Collection[State],
        statuses: Collection[OrderStatus],
        after: Key | None,
        limit: int,
        *,
        joins: bool,
    ) -> list[LegRow | OrderRow]:
        """The last version of each. With `joins`, a replacement goes on as the order that it replaced."""
        has_order = col(OrderTable.leg_id) == col(LegTable.id)
        is_wanted = col(OrderTable.status).in_(statuses)
        legs_where = [
            self._is_visible(),
            or_(
                exists().where(has_order, is_wanted),
                and_(col(LegTable.state).in_(states), ~exists().where(has_order)),
            ),
        ]
        orders_where = [self._is_outside_visible(), is_wanted]
        if joins:
            later = aliased(LegTable)
            amended = select(col(later.replaces_order_id)).where(
                col(later.replaces_order_id).is_not(None), col(later.state).in_(_SENT)
            )
            legs_where += [
                or_(col(LegTable.replaces_order_id).is_(None), col(LegTable.state).in_(_SENT)),
                ~exists().where(has_order, col(OrderTable.id).in_(amended)),
            ]
            orders_where.append(col(OrderTable.id).not_in(amended))
        if instrument_id is not None:
            legs_where.append(col(LegTable.instrument_id) == instrument_id)
            orders_where.append(col(OrderTable.instrument_id) == instrument_id)
        if after:
            legs_where.append(col(LegTable.id) < (0 if after.is_outside else after.number))
            orders_where.append(col(OrderTable.id) < after.number if after.is_outside else true())
        legs = tx.all(LegRow, *legs_where, order_by=col(LegTable.id).desc(), limit=limit)
        return [
            *legs,
            *tx.all(OrderRow, *orders_where, order_by=col(OrderTable.id).desc(), limit=limit - len(legs)),
        ]

    def _is_visible(self) -> ColumnElement[bool]:
        is_mine = col(RequestTable.agent) == self.agent
        return exists().where(
            col(RequestTable.id) == col(LegTable.request_id),
            col(RequestTable.account) == self.account,
            or_(is_mine, col(LegTable.state).in_(_SENT)) if self.is_account_wide else is_mine,
        )

    def _is_outside_visible(self) -> ColumnElement[bool]:
        is_outside = and_(col(OrderTable.account) == self.account, col(OrderTable.leg_id).is_(None))
        return is_outside if self.is_account_wide else ~true()
