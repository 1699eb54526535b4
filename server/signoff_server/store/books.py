"""Questions about an account's books."""

from dataclasses import dataclass
from decimal import Decimal

from sqlalchemy import BigInteger, Executable, String, bindparam, delete, distinct, func, select
from sqlmodel import col

from signoff_server.core.lifecycle import IN_DOUBT
from signoff_server.core.marks import UNBOUNDED, Bounds, Mark, Pricing
from signoff_server.store.columns import is_among
from signoff_server.store.tables import (
    AccountRow,
    EquityRow,
    FillRow,
    HoldingRow,
    InstrumentRow,
    LegRow,
    MarkRow,
    OrderRow,
    PaymentRow,
    PostingRow,
)
from signoff_server.store.tx import Tx
from signoff_shared.api.views import ReportRow
from signoff_shared.clock import DAY_NS
from signoff_shared.money import ZERO
from signoff_shared.orders import Side, State

EQUITY_KEPT_NS = 7 * DAY_NS

_ACCOUNT, _SINCE_NS = bindparam("account", type_=String), bindparam("since_ns", type_=BigInteger)
_IS_ITS_MARKET = col(InstrumentRow.account) == _ACCOUNT
_MARKET = (col(InstrumentRow.id), col(InstrumentRow.ref), col(InstrumentRow.kind) == "event")
_HOLDINGS = (
    select(*_MARKET, col(InstrumentRow.contract_size))
    .add_columns(*map(col, (HoldingRow.agent, HoldingRow.side, HoldingRow.count, HoldingRow.cost)))
    .join_from(HoldingRow, InstrumentRow)
    .where(col(HoldingRow.account) == _ACCOUNT)
    .order_by(col(HoldingRow.instrument_id), col(HoldingRow.side), col(HoldingRow.agent))
)
_IS_AGENTS_SINCE = (
    col(PostingRow.at_ns) > _SINCE_NS,
    col(PostingRow.account) == _ACCOUNT,
    col(PostingRow.generation) == bindparam("generation"),
    col(PostingRow.owner).is_not(None),
)
_GAINS = [
    func.sum(col(each)) for each in (PostingRow.realised_usd, PostingRow.funding_usd, PostingRow.fee_usd)
]
_GAINS_SINCE = select(*_GAINS).where(*_IS_AGENTS_SINCE)
_GONE_SINCE = (
    select(*_MARKET, col(InstrumentRow.contract_size))
    .add_columns(
        *map(col, (PostingRow.owner, PostingRow.lot_side, PostingRow.lot_count, PostingRow.lot_price))
    )
    .join_from(PostingRow, InstrumentRow)
    .where(*_IS_AGENTS_SINCE, col(PostingRow.lot_fill_id).is_not(None), col(PostingRow.price).is_(None))
)
_LAST_SETTLED = (
    select(col(InstrumentRow.ref), col(FillRow.price))
    .join_from(FillRow, InstrumentRow)
    .where(col(FillRow.tag) == "settlement", col(FillRow.account) == _ACCOUNT)
    .order_by(col(FillRow.id).desc())
    .limit(100)
)
_CASH_SINCE = select(col(PostingRow.instrument_id), col(PostingRow.cash_usd)).where(
    col(PostingRow.at_ns) > _SINCE_NS, col(PostingRow.account) == _ACCOUNT
)
_FILL_REFS = select(col(FillRow.ref)).where(col(FillRow.at_ns) >= _SINCE_NS, col(FillRow.account) == _ACCOUNT)
_FILLS_AWAITING = select(col(FillRow.id)).where(
    col(FillRow.awaited_order_ref) == bindparam("ref", type_=String), col(FillRow.account) == _ACCOUNT
)
_SETTLED_BEFORE = select(col(FillRow.id)).where(
    col(FillRow.tag) == "settlement",
    col(FillRow.account) == _ACCOUNT,
    col(FillRow.instrument_id) == bindparam("instrument_id", type_=BigInteger),
    col(FillRow.at_ns) <= bindparam("at_ns", type_=BigInteger),
)
_RESTING = (
    select(*map(col, (OrderRow.ref, InstrumentRow.ref, OrderRow.count, OrderRow.filled_count)))
    .join_from(OrderRow, InstrumentRow)
    .where(col(OrderRow.is_watched), col(OrderRow.account) == _ACCOUNT, col(OrderRow.status) == "open")
)
_RESTING_SELLS = (
    select(
        *map(col, (OrderRow.id, OrderRow.instrument_id, OrderRow.side, OrderRow.count, OrderRow.filled_count))
    )
    .where(col(OrderRow.is_watched), col(OrderRow.account) == _ACCOUNT, col(OrderRow.status) == "open")
    .where(
        col(OrderRow.action) == "sell",
        col(OrderRow.agent).is_not(None),
        col(OrderRow.cancel_reason).is_(None),
    )
    .order_by(col(OrderRow.id))
)
_ORDER = select(OrderRow).where(col(OrderRow.account) == _ACCOUNT, col(OrderRow.ref) == bindparam("ref"))
_IN_DOUBT = (
    select(col(LegRow.instrument_id))
    .join_from(LegRow, InstrumentRow)
    .where(is_among(col(LegRow.state), *IN_DOUBT), _IS_ITS_MARKET)
)
_WAITING_MARKETS = (
    select(col(InstrumentRow.ref))
    .distinct()
    .join_from(LegRow, InstrumentRow)
    .where(col(LegRow.state) == State.PENDING, _IS_ITS_MARKET)
)


@dataclass(frozen=True)
class Holding:
    """What one owner holds in one side of one market."""

    instrument_id: int
    market_ref: str
    is_event: bool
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
        Holding(instrument_id, ref, bool(is_event), size, owner or None, side, count, cost)
        for instrument_id, ref, is_event, size, owner, side, count, cost in tx.values(
            _HOLDINGS, account=account
        )
    ]


def holdings_in(tx: Tx, instrument_id: int) -> list[HoldingRow]:
    return tx.all(HoldingRow, col(HoldingRow.instrument_id) == instrument_id, order_by=col(HoldingRow.agent))


def agents_net_today_usd(tx: Tx, account: AccountRow) -> Decimal:
    """Realised, with funding and after fees."""
    [(realised_usd, funding_usd, fee_usd)] = tx.values(_GAINS_SINCE, **_today(account))
    return (realised_usd or ZERO) + (funding_usd or ZERO) - (fee_usd or ZERO)


def agents_missing_today(tx: Tx, account: AccountRow) -> list[Holding]:
    """The agents' lots that left the account today at no known price."""
    return [
        Holding(instrument_id, ref, bool(is_event), size, owner, side, count, price and count * price)
        for instrument_id, ref, is_event, size, owner, side, count, price in tx.values(
            _GONE_SINCE, **_today(account)
        )
    ]


def agent_net_usd(tx: Tx, agent: str, since_ns: int) -> Decimal:
    """Realised on every account, with funding and after fees."""
    query = select(*_GAINS).where(col(PostingRow.at_ns) >= since_ns, col(PostingRow.owner) == agent)
    realised_usd, funding_usd, fee_usd = (each or ZERO for each in tx.session.execute(query).one())
    return realised_usd + funding_usd - fee_usd


def cash_moved_since(tx: Tx, account: str, since_ns: int) -> dict[int | None, Decimal]:
    """In and out alike, by instrument. Each with a posting since is there, even if no cash moved."""
    moved: dict[int | None, Decimal] = {}
    for instrument_id, cash_usd in tx.values(_CASH_SINCE, account=account, since_ns=since_ns):
        moved[instrument_id] = moved.get(instrument_id, ZERO) + abs(cash_usd)
    return moved


def adjustments(tx: Tx, account: AccountRow, tag: str, instrument_id: int | None = None) -> list[FillRow]:
    """The openings, the settlements, or the position breaks that nothing has explained. Oldest first."""
    where = [col(FillRow.tag) == tag, col(FillRow.account) == account.name, ~col(FillRow.is_void)]
    where += [] if instrument_id is None else [col(FillRow.instrument_id) == instrument_id]
    return tx.all(FillRow, *where, col(FillRow.generation) == account.generation, order_by=col(FillRow.id))


def fill_by_ref(tx: Tx, account: str, ref: str) -> FillRow | None:
    return tx.first(FillRow, col(FillRow.account) == account, col(FillRow.ref) == ref)


def fill_refs_since(tx: Tx, account: str, since_ns: int) -> set[str]:
    return {ref for (ref,) in tx.values(_FILL_REFS, account=account, since_ns=since_ns)}


def fills_of_order(tx: Tx, order_id: int) -> list[FillRow]:
    return tx.all(FillRow, col(FillRow.order_id) == order_id, order_by=col(FillRow.id))


def fills_awaiting(tx: Tx, order: OrderRow) -> list[FillRow]:
    """Those that were booked before their order was stored."""
    found = tx.values(_FILLS_AWAITING, account=order.account, ref=order.ref)
    return [tx.get(FillRow, fill_id) for (fill_id,) in found]


def settlements_by(tx: Tx, account: str, instrument_id: int, at_ns: int) -> list[FillRow]:
    found = tx.values(_SETTLED_BEFORE, account=account, instrument_id=instrument_id, at_ns=at_ns)
    return [tx.get(FillRow, fill_id) for (fill_id,) in found]


def count_fills(tx: Tx, instrument_id: int) -> int:
    return tx.session.scalar(select(func.count()).where(col(FillRow.instrument_id) == instrument_id)) or 0


def last_trade_at_ns(tx: Tx, instrument_id: int) -> int:
    is_here = (col(FillRow.instrument_id) == instrument_id, ~col(FillRow.is_void))
    return tx.session.scalar(select(func.max(col(FillRow.at_ns))).where(*is_here)) or 0


def payment_refs_since(tx: Tx, account: str, since_ns: int) -> set[str]:
    is_recent = (col(PaymentRow.account) == account, col(PaymentRow.at_ns) >= since_ns)
    return set(tx.session.scalars(select(col(PaymentRow.ref)).where(*is_recent)))


def is_payment_booked(tx: Tx, account: str, ref: str) -> bool:
    return tx.first(PaymentRow, col(PaymentRow.account) == account, col(PaymentRow.ref) == ref) is not None


def resting_by_ref(tx: Tx, account: str) -> dict[str, RestingOrder]:
    return {ref: RestingOrder(*rest) for ref, *rest in tx.values(_RESTING, account=account)}


def agents_resting_sells(tx: Tx, account: str) -> list[tuple[int, int, Side, Decimal]]:
    """The id, instrument, side and resting count of each that is not to be cancelled. Oldest first."""
    return [
        (order_id, instrument_id, side, max(count - filled_count, ZERO))
        for order_id, instrument_id, side, count, filled_count in tx.values(_RESTING_SELLS, account=account)
    ]


def order_by_ref(tx: Tx, account: str, ref: str) -> OrderRow | None:
    return next(iter(tx.load(_ORDER, account=account, ref=ref)), None)


def sends_in_doubt(tx: Tx, account: str) -> set[int]:
    """The instruments in which an order is being sent, or has an unknown outcome."""
    return {instrument_id for (instrument_id,) in tx.values(_IN_DOUBT, account=account)}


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


def stored_marks(tx: Tx, account: str) -> dict[str, tuple[Mark, bool]]:
    """By the venue's id of the market, each with whether that is an event."""
    return {
        instrument.ref: (
            Mark(row.low, row.source, row.marked_at_ns, row.last_price),
            instrument.kind == "event",
        )
        for instrument, row in tx.session.execute(
            select(InstrumentRow, MarkRow).join_from(MarkRow, InstrumentRow).where(_IS_ITS_MARKET),
            {"account": account},
        )
        if row.source and row.marked_at_ns is not None
    }


def store_equity(tx: Tx, account: str, equity_usd: Decimal) -> None:
    tx.session.merge(EquityRow(account=account, at_ns=tx.now_ns, equity_usd=equity_usd))
    is_old = col(EquityRow.at_ns) < tx.now_ns - EQUITY_KEPT_NS
    tx.session.execute(delete(EquityRow).where(col(EquityRow.account) == account, is_old))


def store_marks(tx: Tx, account: AccountRow, prices: dict[int, Pricing], valued_at_ns: int) -> None:
    """In place of those that were stored. A market that was held when the day opened keeps that price.

    One whose quote cannot be read keeps its last mark, or the next day would count all of its gain again.
    """
    its = select(col(InstrumentRow.id)).where(col(InstrumentRow.account) == account.name)
    rows = {row.instrument_id: row for row in tx.all(MarkRow, col(MarkRow.instrument_id).in_(its))}
    for instrument_id, pricing in prices.items():
        mark = pricing.last_mark
        bounds = Bounds.exactly(mark.price) if mark else pricing.bounds
        row = rows.pop(instrument_id, None) or tx.add(MarkRow(instrument_id=instrument_id, **vars(bounds)))
        row.low, row.high = bounds.low, bounds.high
        row.source, row.marked_at_ns, row.last_price = (
            (mark.source, mark.at_ns, mark.last_price) if mark else (None, None, None)
        )
    for row in rows.values():
        if row.opening_low is None:
            tx.delete(row)
        else:
            row.low, row.high, row.source = UNBOUNDED.low, UNBOUNDED.high, None
    account.valued_at_ns = valued_at_ns


def report(tx: Tx, since_ns: int, until_ns: int) -> list[ReportRow]:
    """From `since_ns`, and up to but not including `until_ns`."""
    fill_id, tag = col(PostingRow.fill_id), col(FillRow.tag)
    owner = (col(PostingRow.account), col(PostingRow.owner))
    query: Executable = (
        select(
            col(PostingRow.account),
            col(PostingRow.owner).label("agent"),
            func.count(distinct(fill_id)).filter(tag != "settlement").label("fills"),
            func.count(distinct(fill_id)).filter(tag == "settlement").label("settlements"),
            func.sum(col(PostingRow.volume_usd)).label("volume_usd"),
            func.coalesce(func.sum(col(PostingRow.realised_usd)).filter(tag == "settlement"), ZERO).label(
                "settled_usd"
            ),
            *(
                total.label(name)
                for total, name in zip(_GAINS, ("realised_usd", "funding_usd", "fees_usd"), strict=True)
            ),
        )
        .outerjoin_from(PostingRow, FillRow)
        .outerjoin(PaymentRow, col(PaymentRow.id) == col(PostingRow.payment_id))
        .where(col(PostingRow.at_ns) >= since_ns, col(PostingRow.at_ns) < until_ns)
        .where(func.coalesce(tag, col(PaymentRow.kind)).not_in(("opening", "break", "deposit", "withdrawal")))
        .group_by(*owner)
        .order_by(col(PostingRow.account), col(PostingRow.owner).nulls_last())
    )
    rows = tx.session.execute(query).mappings()
    return [
        ReportRow(**row, net_usd=row["realised_usd"] + row["funding_usd"] - row["fees_usd"]) for row in rows
    ]


def _today(account: AccountRow) -> dict[str, object]:
    return {"account": account.name, "generation": account.generation, "since_ns": account.day_opened_at_ns}
