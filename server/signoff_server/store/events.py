"""What is held, resting and waiting in the markets of one event, of one owner or of one account."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from sqlalchemy import (
    BigInteger,
    ClauseElement,
    ColumnElement,
    String,
    and_,
    bindparam,
    cast,
    literal_column,
    null,
    or_,
    select,
    union_all,
)
from sqlmodel import col

from signoff_server.core.events import Stake
from signoff_server.core.lifecycle import RESERVING
from signoff_server.core.payoff import PAYOFFS
from signoff_server.store.columns import DecimalText, is_among, select_of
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

_HERE, _OWNER = bindparam("instrument_id", type_=BigInteger), bindparam("owner", type_=String)
_THIS, _SIBLING = table_of(InstrumentRow).alias("this"), table_of(InstrumentRow).alias("sibling")
_IN_EVENT = select(_SIBLING.c.id).where(
    _THIS.c.id == _HERE, _SIBLING.c.event_ref == _THIS.c.event_ref, _SIBLING.c.account == _THIS.c.account
)
_ELSEWHERE = _IN_EVENT.where(_SIBLING.c.id != _HERE)
_MARKET = [table_of(InstrumentRow).c[name] for name in ("id", "ref", "exclusive_set", "nets_yes_against_no")]
_NO_ID, _NO_COUNT = cast(null(), BigInteger), cast(null(), DecimalText)
_IS_MARGINED = or_(*(col(InstrumentTable.kind) == k for k, payoff in PAYOFFS.items() if payoff.is_margined))
_IS_EVENT = or_(*(col(InstrumentTable.kind) == k for k, payoff in PAYOFFS.items() if payoff.has_two_sides))

# Each gives: what it is, the owner, the market, the side, a count and a price, two ids, and two more counts.
_ORDERS = (
    select_of(
        OrderTable.status,
        OrderTable.agent,
        *_MARKET,
        OrderTable.side,
        OrderTable.count,
        OrderTable.limit_price,
        OrderTable.request_id,
        OrderTable.id,
        OrderTable.filled_count,
        OrderTable.booked_count,
    )
    .join_from(OrderTable, InstrumentTable)
    .where(col(OrderTable.is_watched))
)
_HELD = select_of(
    literal_column("'held'", String),
    HoldingTable.agent,
    *_MARKET,
    HoldingTable.side,
    HoldingTable.count,
    HoldingTable.cost,
    _NO_ID,
    _NO_ID,
    _NO_COUNT,
    _NO_COUNT,
).join_from(HoldingTable, InstrumentTable)
_LEGS = (
    select_of(
        literal_column("'waiting'", String),
        RequestTable.agent,
        *_MARKET,
        LegTable.side,
        LegTable.count,
        LegTable.limit_price,
        LegTable.request_id,
        _NO_ID,
        LegTable.approved_count,
        _NO_COUNT,
    )
    .join_from(LegTable, RequestTable)
    .join_from(LegTable, InstrumentTable)
)
_BUY_ORDERS = _ORDERS.where(col(OrderTable.action) == "buy")
_BUY_LEGS = _LEGS.where(col(LegTable.action) == "buy")
_HELD_IN_EVENT = _HELD.where(col(HoldingTable.instrument_id).in_(_IN_EVENT))
# Joined to "", so that no index by agent is chosen: that would go through all of the agent's requests.
_IS_OWNERS_ORDER = col(OrderTable.agent).concat("") == _OWNER
_IS_OWNERS_LEG = col(RequestTable.agent).concat("") == _OWNER


def _may_open(table: type[OrderTable | LegTable]) -> ColumnElement[bool]:
    """The opposite of `Payoff.is_closing`."""
    return or_(and_(_IS_MARGINED, ~col(table.reduce_only)), and_(~_IS_MARGINED, col(table.action) == "buy"))


def _all_of(orders: Any, held: Any, legs: Any) -> ClauseElement:
    reserving = is_among(col(LegTable.state), *RESERVING)
    return union_all(orders, held, legs.where(reserving), legs.where(IS_SAID_TO_REST))


_EVERYONES = _all_of(
    _BUY_ORDERS.where(col(OrderTable.instrument_id).in_(_IN_EVENT)),
    _HELD_IN_EVENT,
    _BUY_LEGS.where(col(LegTable.instrument_id).in_(_IN_EVENT)),
)
_ONE_OWNERS = _all_of(
    _BUY_ORDERS.where(col(OrderTable.instrument_id).in_(_ELSEWHERE), _IS_OWNERS_ORDER),
    _HELD_IN_EVENT.where(col(HoldingTable.agent) == _OWNER),
    _BUY_LEGS.where(col(LegTable.instrument_id).in_(_ELSEWHERE), _IS_OWNERS_LEG),
)
_OWNERS_EVERYWHERE = _all_of(
    _ORDERS.where(_IS_OWNERS_ORDER, _may_open(OrderTable)),
    _HELD.where(col(HoldingTable.agent) == _OWNER),
    _LEGS.where(_IS_OWNERS_LEG, _may_open(LegTable)),
)
# Joined to "" likewise, or the search would go through every market that the account has seen.
_IS_ACCOUNTS = col(InstrumentTable.account).concat("") == bindparam("account")
_ACCOUNTS_EVENTS = _all_of(*(each.where(_IS_ACCOUNTS, _IS_EVENT) for each in (_BUY_ORDERS, _HELD, _BUY_LEGS)))
_ACCOUNTS_BUYS = union_all(
    _BUY_ORDERS.where(_IS_ACCOUNTS, ~_IS_MARGINED),
    _BUY_LEGS.where(_IS_ACCOUNTS, ~_IS_MARGINED, is_among(col(LegTable.state), *RESERVING)),
    _BUY_LEGS.where(_IS_ACCOUNTS, ~_IS_MARGINED, IS_SAID_TO_REST),
)


def event_stakes(tx: Tx, instrument_id: int) -> list[Stake]:
    """Every owner's stakes in this event contract and its siblings, in one statement.

    A sale is left out: until it fills, its contracts are held.
    """
    return _stakes(tx.values(_EVERYONES, instrument_id=instrument_id, now_ns=tx.now_ns))


def stakes_beside_orders_here(tx: Tx, instrument_id: int, owner: str) -> list[Stake]:
    """One owner's, without its orders in this very market, which a pre-trade check has already read."""
    return _stakes(tx.values(_ONE_OWNERS, instrument_id=instrument_id, owner=owner, now_ns=tx.now_ns))


def owner_stakes(tx: Tx, owner: str) -> list[Stake]:
    """On every account, and in every kind of market. An order that can only close is left out."""
    stakes = _signed_stakes(tx.values(_OWNERS_EVERYWHERE, owner=owner, now_ns=tx.now_ns))
    shorts = [replace(each, count=-each.count) for each in stakes if each.count < 0]
    return [each for each in stakes if each.count > 0] + shorts


def account_stakes(tx: Tx, account: str) -> list[Stake]:
    """Every owner's, in all of its event contracts."""
    return _stakes(tx.values(_ACCOUNTS_EVENTS, account=account, now_ns=tx.now_ns))


def open_buys(tx: Tx, account: str) -> list[Stake]:
    """Every owner's that take cash. What is "held" has filled, and is not yet in the ledger."""
    return _stakes(tx.values(_ACCOUNTS_BUYS, account=account, now_ns=tx.now_ns))


def _stakes(rows: Sequence[Any]) -> list[Stake]:
    return [stake for stake in _signed_stakes(rows) if stake.count > 0]


def _signed_stakes(rows: Sequence[Any]) -> list[Stake]:
    stakes = []
    for row in rows:
        status, owner, instrument_id, ref, exclusive_set, nets, side, count, price, request_id, order_id = (
            row[:-2]
        )
        place = owner or None, instrument_id, ref, exclusive_set, nets, side
        if status == "held":
            stakes.append(Stake("held", *place, count, None if price is None else price / count))
        elif status == "waiting":
            approved_count = row[-2]
            stakes.append(Stake("waiting", *place, approved_count or count, price, request_id))
        else:
            filled_count, booked_count = row[-2:]
            resting_count = max(count - filled_count, ZERO) if status == "open" else ZERO
            stakes.append(Stake("resting", *place, resting_count, price, request_id, order_id))
            unbooked_count = max(filled_count - booked_count, ZERO)
            stakes.append(Stake("held", *place, unbooked_count, price))
    return stakes
