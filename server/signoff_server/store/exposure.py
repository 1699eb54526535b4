"""What else is going on in an instrument: other orders, other requests, and who holds it."""

from decimal import Decimal
from statistics import median_low
from typing import Any

from sqlalchemy import BigInteger, bindparam, func, or_, select, union, union_all
from sqlmodel import col

from signoff_server.core.exposure import Commitment
from signoff_server.core.lifecycle import RESERVING
from signoff_server.core.warnings import REPEAT_WINDOW_NS, TWIN_WINDOW_NS, Peer
from signoff_server.store.columns import is_among, select_of
from signoff_server.store.limit_usage import IS_SAID_TO_REST
from signoff_server.store.tables import IS_RESTING, HoldingTable, LegTable, OrderTable, RequestTable
from signoff_server.store.tx import Tx
from signoff_shared.money import ZERO
from signoff_shared.orders import Side, State, can_rest

_TWIN_OF_LAST = 200
_USUAL_OF_LAST = 20
_USUAL_NEEDS = 5

_HERE = bindparam("instrument_id", type_=BigInteger)
_STATE = col(LegTable.state)
_LEGS = select_of(
    LegTable.request_id,
    RequestTable.agent,
    LegTable.side,
    LegTable.action,
    LegTable.count,
    LegTable.limit_price,
).join_from(LegTable, RequestTable)
_IS_LEG_HERE = col(LegTable.instrument_id) == _HERE
_OPEN_LEGS = _LEGS.add_columns(
    *map(col, (LegTable.reduce_only, LegTable.approved_count, LegTable.state)),
    col(RequestTable.purpose) != "order",
    col(RequestTable.owner),
).where(_IS_LEG_HERE)
_RESERVING = union_all(_OPEN_LEGS.where(is_among(_STATE, *RESERVING)), _OPEN_LEGS.where(IS_SAID_TO_REST))
# Unions, and not an OR: each part has an index of its own, and no part may read the instrument's history.
_ORDER_IDS = select(col(OrderTable.id)).where(col(OrderTable.instrument_id) == _HERE)
_ORDERS = select_of(
    OrderTable.agent,
    OrderTable.side,
    OrderTable.action,
    OrderTable.limit_price,
    OrderTable.reduce_only,
    OrderTable.status,
    OrderTable.count,
    OrderTable.filled_count,
    OrderTable.booked_count,
    OrderTable.updated_at_ns,
    OrderTable.request_id,
    OrderTable.id,
    OrderTable.is_close,
    OrderTable.owner,
    OrderTable.tif,
    OrderTable.order_type,
).where(
    col(OrderTable.id).in_(
        union(
            _ORDER_IDS.where(col(OrderTable.is_watched)),
            _ORDER_IDS.where(
                col(OrderTable.updated_at_ns) > bindparam("seen_ns"), col(OrderTable.filled_count) != ZERO
            ),
        )
    )
)
_LEG_IDS = select(col(LegTable.id)).where(_IS_LEG_HERE)
_LATELY_PLACED = (
    select_of(LegTable.id, LegTable.side, LegTable.action, LegTable.count, LegTable.limit_price)
    .where(_IS_LEG_HERE, is_among(_STATE, State.ACCEPTED), col(LegTable.changed_at_ns) > bindparam("twin_ns"))
    .order_by(col(LegTable.changed_at_ns).desc())
    .limit(_TWIN_OF_LAST)
    .subquery()
)
_FATES = _LEGS.add_columns(
    *(_STATE, col(LegTable.changed_at_ns), col(OrderTable.id)),
    *(col(OrderTable.status) != "open", col(OrderTable.filled_count)),
).join_from(LegTable, OrderTable, col(OrderTable.leg_id) == col(LegTable.id), isouter=True)
_PEERS = _FATES.where(
    or_(col(LegTable.limit_price) == bindparam("price"), is_among(_STATE, State.REJECTED)),
    col(LegTable.id).in_(
        union(
            _LEG_IDS.where(is_among(_STATE, *RESERVING)),
            select(func.max(_LATELY_PLACED.c.id)).group_by(
                *(_LATELY_PLACED.c[name] for name in ("side", "action", "count", "limit_price"))
            ),
            _LEG_IDS.where(
                is_among(_STATE, State.REJECTED), col(LegTable.changed_at_ns) > bindparam("repeat_ns")
            ),
            _ORDER_IDS.with_only_columns(col(OrderTable.leg_id)).correlate(None).where(IS_RESTING),
        )
    ),
)
_HOLDINGS = select_of(HoldingTable.agent, HoldingTable.side, HoldingTable.count).where(
    col(HoldingTable.instrument_id) == _HERE
)
_LATEST_SIZES = (
    select_of(LegTable.notional_usd, LegTable.is_exit)
    .join_from(RequestTable, LegTable)
    .where(col(RequestTable.agent) == bindparam("agent"), is_among(col(RequestTable.state), State.ACCEPTED))
    .order_by(col(RequestTable.created_at_ns).desc())
    .limit(_USUAL_OF_LAST)
)


def commitments(tx: Tx, instrument_id: int, positions_seen_ns: int) -> list[Commitment]:
    """An order that changed after `positions_seen_ns` may not show in the positions."""
    legs = tx.values(_RESERVING, instrument_id=instrument_id, now_ns=tx.now_ns)
    found = [
        Commitment(
            agent, side, action, price, reduce_only, approved or count, ZERO, ZERO, request_id, None, *rest
        )
        for request_id, agent, side, action, count, price, reduce_only, approved, *rest in legs
    ]
    for row in tx.values(_ORDERS, instrument_id=instrument_id, seen_ns=positions_seen_ns):
        status, count, filled_count, booked_count, updated_at_ns = row[5:10]
        request_id, order_id, is_close, owner, tif, order_type = row[10:]
        open_count = max(count - filled_count, ZERO) if status == "open" else ZERO
        unseen_count = filled_count if updated_at_ns > positions_seen_ns else ZERO
        counts = open_count, unseen_count, filled_count - booked_count
        agent, side, action, price, reduce_only = row[:5]
        has_limit = order_type == "limit" or request_id is not None  # Signoff bounds its market orders
        about: tuple[Any, ...] = request_id, order_id, None, is_close, owner, can_rest(tif), has_limit
        found.append(Commitment(agent, side, action, price, reduce_only, *counts, *about))
    return found


def holdings(tx: Tx, instrument_id: int) -> dict[tuple[str | None, Side], Decimal]:
    rows = tx.values(_HOLDINGS, instrument_id=instrument_id)
    return {(agent or None, side): count for agent, side, count in rows}


def peers(tx: Tx, instrument_id: int, price: Decimal) -> list[Peer]:
    """Those that an order at this price may repeat, and all that were lately rejected. Newest first."""
    since = {"twin_ns": tx.now_ns - TWIN_WINDOW_NS, "repeat_ns": tx.now_ns - REPEAT_WINDOW_NS}
    rows = tx.values(_PEERS, instrument_id=instrument_id, price=price, **since)
    return sorted((Peer(*row) for row in rows), key=lambda peer: -peer.request_id)


def usual_notional_usd(tx: Tx, agent: str) -> Decimal | None:
    """The median of the entries among the agent's latest placed orders, once it has a few."""
    sizes = [size for size, is_exit in tx.values(_LATEST_SIZES, agent=agent) if not is_exit]
    return median_low(sizes) if len(sizes) >= _USUAL_NEEDS else None
