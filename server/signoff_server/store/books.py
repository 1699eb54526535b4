"""Questions about an account's books."""

from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from sqlalchemy import BigInteger, String, bindparam, func, select
from sqlmodel import col

from signoff_server.core.lifecycle import IN_DOUBT
from signoff_server.store.columns import is_among, select_of
from signoff_server.store.records import (
    AccountRow,
    FillRow,
    HoldingRow,
    InstrumentRow,
    OrderRow,
    PaymentRow,
)
from signoff_server.store.scores import POSTING_NET_USD
from signoff_server.store.tables import (
    IS_RESTING,
    FillTable,
    HoldingTable,
    InstrumentTable,
    LegTable,
    OrderTable,
    PaymentTable,
    PostingTable,
    every,
)
from signoff_server.store.tx import Tx
from signoff_shared.money import ZERO
from signoff_shared.orders import MarketKind, Side, State

_ACCOUNT, _SINCE_NS = bindparam("account", type_=String), bindparam("since_ns", type_=BigInteger)
_IS_ITS_MARKET = col(InstrumentTable.account) == _ACCOUNT
_MARKET = (col(InstrumentTable.id), col(InstrumentTable.ref), col(InstrumentTable.kind))
_HOLDINGS = (
    select_of(
        *_MARKET,
        InstrumentTable.contract_size,
        HoldingTable.agent,
        HoldingTable.side,
        HoldingTable.count,
        HoldingTable.cost,
    )
    .join_from(HoldingTable, InstrumentTable)
    .where(col(HoldingTable.account) == _ACCOUNT)
    .order_by(col(HoldingTable.instrument_id), col(HoldingTable.side), col(HoldingTable.agent))
)
_IS_AGENTS_SINCE = (
    col(PostingTable.at_ns) > _SINCE_NS,
    col(PostingTable.account) == _ACCOUNT,
    col(PostingTable.generation) == bindparam("generation"),
    col(PostingTable.owner).is_not(None),
)
_NET_SINCE = select(func.sum(POSTING_NET_USD)).where(*_IS_AGENTS_SINCE)
_IS_OWNERS = col(PostingTable.owner) == bindparam("owner", type_=String)
_OWNERS_NET_SINCE = _NET_SINCE.where(_IS_OWNERS)
_GONE = (
    select_of(
        *_MARKET,
        InstrumentTable.contract_size,
        PostingTable.owner,
        PostingTable.lot_side,
        PostingTable.lot_count,
        PostingTable.lot_price,
    )
    .join_from(PostingTable, InstrumentTable)
    .where(col(PostingTable.lot_fill_id).is_not(None), col(PostingTable.price).is_(None))
)
_GONE_SINCE = _GONE.where(*_IS_AGENTS_SINCE)
_GONE_BY_BREAK = _GONE.where(
    col(PostingTable.instrument_id) == bindparam("instrument_id", type_=BigInteger),
    col(PostingTable.at_ns) == bindparam("at_ns", type_=BigInteger),
    col(PostingTable.fill_id) == bindparam("fill_id", type_=BigInteger),
)
_BREAKS = select_of(FillTable.id, FillTable.instrument_id, FillTable.at_ns).where(
    col(FillTable.tag) == "break",
    col(FillTable.account) == _ACCOUNT,
    col(FillTable.generation) == bindparam("generation"),
)
_LAST_SETTLED = (
    select_of(InstrumentTable.ref, FillTable.price)
    .join_from(FillTable, InstrumentTable)
    .where(col(FillTable.tag) == "settlement", col(FillTable.account) == _ACCOUNT)
    .order_by(col(FillTable.id).desc())
    .limit(100)
)
_CASH_SINCE = select_of(PostingTable.instrument_id, PostingTable.cash_usd).where(
    col(PostingTable.at_ns) > _SINCE_NS, col(PostingTable.account) == _ACCOUNT
)
_FAILED_SINCE = (
    select_of(
        InstrumentTable.id, InstrumentTable.contract_size, FillTable.count, FillTable.price, FillTable.fee_usd
    )
    .join_from(FillTable, InstrumentTable)
    .where(col(FillTable.tag) == "reversal", col(FillTable.account) == _ACCOUNT)
    .where(col(FillTable.at_ns) > _SINCE_NS)
)
_FILL_REFS = select(col(FillTable.ref)).where(
    col(FillTable.at_ns) >= _SINCE_NS, col(FillTable.account) == _ACCOUNT
)
_FILLS_AWAITING = select(col(FillTable.id)).where(
    col(FillTable.awaited_order_ref) == bindparam("ref", type_=String), col(FillTable.account) == _ACCOUNT
)
# With no bound on the time, or the search would go through all of the market's earlier fills.
_SETTLEMENTS = select(col(FillTable.id)).where(
    col(FillTable.tag) == "settlement",
    col(FillTable.instrument_id) == bindparam("instrument_id", type_=BigInteger),
)
_RESTING = (
    select_of(OrderTable.ref, InstrumentTable.ref, OrderTable.count, OrderTable.filled_count)
    .join_from(OrderTable, InstrumentTable)
    .where(IS_RESTING, col(OrderTable.account) == _ACCOUNT)
)
_RESTING_SELLS = (
    select_of(
        OrderTable.id, OrderTable.instrument_id, OrderTable.side, OrderTable.count, OrderTable.filled_count
    )
    .where(IS_RESTING, col(OrderTable.account) == _ACCOUNT)
    .where(
        col(OrderTable.action) == "sell",
        col(OrderTable.agent).is_not(None),
        col(OrderTable.cancel_reason).is_(None),
    )
    .order_by(col(OrderTable.id))
)
_ORDER = every(OrderRow).where(col(OrderTable.account) == _ACCOUNT, col(OrderTable.ref) == bindparam("ref"))
_IN_DOUBT = (
    select(col(LegTable.instrument_id))
    .join_from(LegTable, InstrumentTable)
    .where(is_among(col(LegTable.state), *IN_DOUBT), _IS_ITS_MARKET)
)
_WAITING_MARKETS = (
    select(col(InstrumentTable.ref))
    .distinct()
    .join_from(LegTable, InstrumentTable)
    .where(col(LegTable.state) == State.PENDING, _IS_ITS_MARKET)
)


@dataclass(frozen=True)
class Holding:
    """What one owner holds in one side of one market."""

    instrument_id: int
    market_ref: str
    kind: MarketKind
    contract_size: Decimal
    owner: str | None
    side: Side
    count: Decimal
    cost: Decimal | None  # the sum of count × price


@dataclass(frozen=True)
class RestingOrder:
    market_ref: str
    count: Decimal
    filled_count: Decimal


def holdings(tx: Tx, account: str) -> list[Holding]:
    return [
        Holding(instrument_id, ref, kind, size, owner or None, side, count, cost)
        for instrument_id, ref, kind, size, owner, side, count, cost in tx.values(_HOLDINGS, account=account)
    ]


def holdings_in(tx: Tx, instrument_id: int) -> list[HoldingRow]:
    return tx.all(
        HoldingRow, col(HoldingTable.instrument_id) == instrument_id, order_by=col(HoldingTable.agent)
    )


def agents_net_today_usd(tx: Tx, account: AccountRow) -> Decimal:
    """Realised, with funding and after fees."""
    [(net_usd,)] = tx.values(_NET_SINCE, **_today(account))
    return net_usd or ZERO


def owner_net_usd(tx: Tx, account: AccountRow, owner: str, since_ns: int) -> Decimal:
    """Realised on this account after that time, with funding and after fees."""
    [(net_usd,)] = tx.values(_OWNERS_NET_SINCE, **_today(account) | {"owner": owner, "since_ns": since_ns})
    return net_usd or ZERO


def agents_missing_today(tx: Tx, account: AccountRow) -> list[Holding]:
    """The agents' lots that left the account today at no known price."""
    return _as_holdings(tx.values(_GONE_SINCE, **_today(account)))


def missing(tx: Tx, account: AccountRow) -> list[Holding]:
    """Everyone's lots that have left the account at no known price."""
    breaks = tx.values(_BREAKS, account=account.name, generation=account.generation)
    return _as_holdings(
        lot
        for fill_id, instrument_id, at_ns in breaks
        for lot in tx.values(_GONE_BY_BREAK, fill_id=fill_id, instrument_id=instrument_id, at_ns=at_ns)
    )


def _as_holdings(closed_lots: Iterable[Any]) -> list[Holding]:
    return [
        Holding(instrument_id, ref, kind, size, owner, side, count, price and count * price)
        for instrument_id, ref, kind, size, owner, side, count, price in closed_lots
    ]


def cash_moved_since(tx: Tx, account: str, since_ns: int) -> dict[int | None, Decimal]:
    """In and out alike, by instrument. Each with a posting since is there, even if no cash moved.

    A trade that failed since then has no postings, but it moved the venue's figures back, so it counts too.
    """
    moved: dict[int | None, Decimal] = {}
    for instrument_id, cash_usd in tx.values(_CASH_SINCE, account=account, since_ns=since_ns):
        moved[instrument_id] = moved.get(instrument_id, ZERO) + abs(cash_usd)
    for instrument_id, size, count, price, fee_usd in tx.values(
        _FAILED_SINCE, account=account, since_ns=since_ns
    ):
        moved[instrument_id] = moved.get(instrument_id, ZERO) + count * size * price + abs(fee_usd)
    return moved


def adjustments(tx: Tx, account: AccountRow, tag: str, instrument_id: int | None = None) -> list[FillRow]:
    """The openings, the settlements, or the position breaks that nothing has explained. Oldest first."""
    where = [col(FillTable.tag) == tag, col(FillTable.account) == account.name, ~col(FillTable.is_void)]
    where += [] if instrument_id is None else [col(FillTable.instrument_id) == instrument_id]
    return tx.all(
        FillRow, *where, col(FillTable.generation) == account.generation, order_by=col(FillTable.id)
    )


def fill_by_ref(tx: Tx, account: str, ref: str) -> FillRow | None:
    return tx.first(FillRow, col(FillTable.account) == account, col(FillTable.ref) == ref)


def fill_refs_since(tx: Tx, account: str, since_ns: int) -> set[str]:
    return {ref for (ref,) in tx.values(_FILL_REFS, account=account, since_ns=since_ns)}


def fills_of_order(tx: Tx, order_id: int) -> list[FillRow]:
    return tx.all(FillRow, col(FillTable.order_id) == order_id, order_by=col(FillTable.id))


def fills_awaiting(tx: Tx, order: OrderRow) -> list[FillRow]:
    """Those that were booked before their order was stored."""
    found = tx.values(_FILLS_AWAITING, account=order.account, ref=order.ref)
    return [tx.get(FillRow, fill_id) for (fill_id,) in found]


def settlements_by(tx: Tx, instrument_id: int, at_ns: int) -> list[FillRow]:
    found = tx.values(_SETTLEMENTS, instrument_id=instrument_id)
    return [row for (fill_id,) in found if (row := tx.get(FillRow, fill_id)).at_ns <= at_ns]


def count_fills(tx: Tx, instrument_id: int) -> int:
    return tx.scalar(select(func.count()).where(col(FillTable.instrument_id) == instrument_id)) or 0


def last_trade_at_ns(tx: Tx, instrument_id: int) -> int:
    is_here = (col(FillTable.instrument_id) == instrument_id, ~col(FillTable.is_void))
    return tx.scalar(select(func.max(col(FillTable.at_ns))).where(*is_here)) or 0


def payments_since(tx: Tx, account: str, since_ns: int) -> dict[str, Decimal]:
    """The amount of each, by its ref."""
    is_recent = (col(PaymentTable.account) == account, col(PaymentTable.at_ns) >= since_ns)
    rows = tx.execute(select_of(PaymentTable.ref, PaymentTable.amount_usd).where(*is_recent))
    return {row.ref: row.amount_usd for row in rows}


def payment_by_ref(tx: Tx, account: str, ref: str) -> PaymentRow | None:
    return tx.first(PaymentRow, col(PaymentTable.account) == account, col(PaymentTable.ref) == ref)


def resting_by_ref(tx: Tx, account: str) -> dict[str, RestingOrder]:
    return {ref: RestingOrder(*rest) for ref, *rest in tx.values(_RESTING, account=account)}


def agents_resting_sells(tx: Tx, account: str) -> list[tuple[int, int, Side, Decimal]]:
    """The id, instrument, side and resting count of each that is not to be cancelled. Oldest first."""
    return [
        (order_id, instrument_id, side, max(count - filled_count, ZERO))
        for order_id, instrument_id, side, count, filled_count in tx.values(_RESTING_SELLS, account=account)
    ]


def order_by_ref(tx: Tx, account: str, ref: str) -> OrderRow | None:
    return next(iter(tx.load(OrderRow, _ORDER, account=account, ref=ref)), None)


def sends_in_doubt(tx: Tx, account: str) -> set[int]:
    """The instruments in which an order is being sent, or has an unknown outcome."""
    return {instrument_id for (instrument_id,) in tx.values(_IN_DOUBT, account=account)}


def awaiting_own_fills(tx: Tx, account: str) -> set[int]:
    """The instruments in which an order of Signoff's rests, or has filled by more than is booked."""
    is_own = (col(OrderTable.account) == account, col(OrderTable.agent).is_not(None))
    return set(tx.scalars(select(col(OrderTable.instrument_id)).where(col(OrderTable.is_watched), *is_own)))


def own_orders_filled_since(tx: Tx, account: str, since_ns: int) -> set[int]:
    """Their instruments. It goes by Signoff's clock alone, so it holds when that is ahead of the venue's."""
    is_own = (col(OrderTable.account) == account, col(OrderTable.agent).is_not(None))
    lately = tx.all(OrderRow, *is_own, col(OrderTable.updated_at_ns) > since_ns)
    return {order.instrument_id for order in lately if order.filled_count}


def markets_to_settle(tx: Tx, account: str) -> set[str]:
    """Those that are held, and those whose contracts left unexplained."""
    broken = adjustments(tx, tx.get(AccountRow, account), "break")
    held = {holding.market_ref for holding in holdings(tx, account)}
    return held | {tx.get(InstrumentRow, row.instrument_id).ref for row in broken}


def markets_lately_won(tx: Tx, account: str) -> set[str]:
    """Those that paid, among the last settlements."""
    return {ref for ref, price in tx.values(_LAST_SETTLED, account=account) if price}


def markets_waited_on(tx: Tx, account: str) -> list[str]:
    return [ref for (ref,) in tx.values(_WAITING_MARKETS, account=account)]


def _today(account: AccountRow) -> dict[str, object]:
    return {"account": account.name, "generation": account.generation, "since_ns": account.day_opened_at_ns}


def fills_of_request(tx: Tx, request_id: int) -> list[FillRow]:
    legs = select(col(LegTable.id)).where(col(LegTable.request_id) == request_id)
    orders = select(col(OrderTable.id)).where(col(OrderTable.leg_id).in_(legs))
    return tx.all(FillRow, col(FillTable.order_id).in_(orders), order_by=col(FillTable.id))


def newest_fills(tx: Tx, account: str, *, before_id: int | None, limit: int) -> list[FillRow]:
    """Those that the venue reported as fills, and so no settlement or adjustment."""
    where = [
        col(FillTable.account) == account,
        col(FillTable.tag).in_(("normal", "liquidation", "adl", "reversal")),
    ]
    where += [] if before_id is None else [col(FillTable.id) < before_id]
    return tx.all(FillRow, *where, order_by=col(FillTable.id).desc(), limit=limit)
