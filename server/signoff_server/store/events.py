"""What is held, resting and waiting in the markets of one event."""

from sqlalchemy import (
    BigInteger,
    ClauseElement,
    String,
    bindparam,
    cast,
    literal_column,
    null,
    select,
    union_all,
)
from sqlmodel import col

from signoff_server.core.events import Stake
from signoff_server.core.lifecycle import RESERVING
from signoff_server.store.columns import DecimalText, is_among
from signoff_server.store.limit_usage import IS_SAID_TO_REST
from signoff_server.store.records import InstrumentRow
from signoff_server.store.tables import (
    HoldingTable,
    InstrumentTable,
    LegTable,
    OrderTable,
    RequestTable,
    table_of,
)
from signoff_server.store.tx import Tx
from signoff_shared.money import ZERO

_THIS, _SIBLING = table_of(InstrumentRow).alias("this"), table_of(InstrumentRow).alias("sibling")
_IN_EVENT = select(_SIBLING.c.id).where(
    _THIS.c.id == bindparam("instrument_id", type_=BigInteger),
    _SIBLING.c.event_ref == _THIS.c.event_ref,
    _SIBLING.c.account == _THIS.c.account,
)
_MARKET = col(InstrumentTable.id), col(InstrumentTable.ref), col(InstrumentTable.exclusive_set)
_NO_ID, _NO_COUNT = cast(null(), BigInteger), cast(null(), DecimalText)

# Each part gives: what it is, the market, the owner, side, count and price, two ids, and two more counts.
_ORDERS = (
    select(
        col(OrderTable.status),
        *_MARKET,
        *map(col, (OrderTable.agent, OrderTable.side, OrderTable.count, OrderTable.limit_price)),
        *map(col, (OrderTable.request_id, OrderTable.id, OrderTable.filled_count, OrderTable.booked_count)),
    )
    .join_from(OrderTable, InstrumentTable)
    .where(col(OrderTable.is_watched), col(OrderTable.instrument_id).in_(_IN_EVENT))
    .where(col(OrderTable.action) == "buy")
)
_HELD = (
    select(
        literal_column("'held'", String),
        *_MARKET,
        *map(col, (HoldingTable.agent, HoldingTable.side, HoldingTable.count, HoldingTable.cost)),
        *(_NO_ID, _NO_ID, _NO_COUNT, _NO_COUNT),
    )
    .join_from(HoldingTable, InstrumentTable)
    .where(col(HoldingTable.instrument_id).in_(_IN_EVENT))
)
_LEGS = (
    select(
        literal_column("'waiting'", String),
        *_MARKET,
        *map(col, (RequestTable.agent, LegTable.side, LegTable.count, LegTable.limit_price)),
        *(col(LegTable.request_id), _NO_ID, col(LegTable.approved_count), _NO_COUNT),
    )
    .join_from(LegTable, RequestTable)
    .join_from(LegTable, InstrumentTable)
    .where(col(LegTable.instrument_id).in_(_IN_EVENT), col(LegTable.action) == "buy")
)
_STAKES: ClauseElement = union_all(
    _ORDERS, _HELD, _LEGS.where(is_among(col(LegTable.state), *RESERVING)), _LEGS.where(IS_SAID_TO_REST)
)


def event_stakes(tx: Tx, instrument_id: int) -> list[Stake]:
    """Every owner's stakes in this event contract and its siblings, in one statement.

    A sale is left out: until it fills, its contracts are held.
    """
    stakes = []
    for row in tx.values(_STAKES, instrument_id=instrument_id, now_ns=tx.now_ns):
        status, sibling_id, ref, exclusive_set, owner, side, count, price, request_id, order_id = row[:10]
        place = owner or None, sibling_id, ref, exclusive_set, side
        if status == "held":
            stakes.append(Stake("held", *place, count, None if price is None else price / count))
        elif status == "waiting":
            stakes.append(Stake("waiting", *place, row[10] or count, price, request_id))
        else:
            filled_count, booked_count = row[10:]
            resting_count = count - filled_count if status == "open" else ZERO
            stakes.append(Stake("resting", *place, resting_count, price, request_id, order_id))
            stakes.append(Stake("held", *place, filled_count - booked_count, price))  # not yet in the ledger
    return [stake for stake in stakes if stake.count > 0]
