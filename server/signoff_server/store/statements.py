"""The ledger over a period: by owner, by market or by trade. Each is a sum of the same postings.

A period runs from `since_ns` up to but not including `until_ns`. Earlier books of an account are included,
each under the mode that the account had then, so that paper and live dollars never share a row.
"""

from collections import defaultdict
from decimal import Decimal
from functools import cache
from itertools import groupby
from typing import Any

from sqlalchemy import Row, Select, distinct, func, or_, select, tuple_
from sqlmodel import col

from signoff_server.store.records import AccountRow
from signoff_server.store.tables import FillTable, InstrumentTable, OrderTable, PaymentTable, PostingTable
from signoff_server.store.tx import Tx
from signoff_shared.api.scores import MarketRow, TradeRow
from signoff_shared.api.views import ReportRow
from signoff_shared.money import ZERO
from signoff_shared.orders import Mode

_FILL_ID, _TAG = col(PostingTable.fill_id), col(FillTable.tag)
_KIND = func.coalesce(_TAG, col(PaymentTable.kind))
_END_OF_TIME_NS = 2**63 - 1
_KIND_WORDS = {"normal": "trade", "priced_break": "payout"}
_OWNER: tuple[Any, ...] = (
    col(PostingTable.account),
    col(PostingTable.generation),
    col(PostingTable.owner).label("agent"),
)
_MARKET: tuple[Any, ...] = (col(InstrumentTable.symbol).label("market"), col(InstrumentTable.title))
_AMOUNTS = {
    "volume_usd": col(PostingTable.volume_usd),
    "fees_usd": col(PostingTable.fee_usd),
    "realised_usd": col(PostingTable.realised_usd),
    "funding_usd": col(PostingTable.funding_usd),
}
_SUMS: dict[str, Any] = {
    "fills": func.count(distinct(_FILL_ID)).filter(_TAG != "settlement"),
    "settlements": func.count(distinct(_FILL_ID)).filter(_TAG == "settlement"),
    "settled_usd": func.coalesce(func.sum(_AMOUNTS["realised_usd"]).filter(_TAG == "settlement"), ZERO),
    "dividends_usd": func.coalesce(func.sum(_AMOUNTS["funding_usd"]).filter(_KIND == "dividend"), ZERO),
    **{name: func.sum(amount) for name, amount in _AMOUNTS.items()},
}


def by_agent(tx: Tx, since_ns: int, until_ns: int) -> list[ReportRow]:
    return [ReportRow(**row) for row in _summed(tx, since_ns, until_ns)]


def by_market(tx: Tx, since_ns: int, until_ns: int) -> list[MarketRow]:
    return [MarketRow(**row) for row in _summed(tx, since_ns, until_ns, *_MARKET, col(InstrumentTable.id))]


def dividends_usd(tx: Tx, account: AccountRow, since_ns: int) -> dict[str | None, Decimal]:
    """By owner, in the account's present books. It reads only the dividends' own postings."""
    paid = select(col(PaymentTable.at_ns), col(PaymentTable.id)).where(
        col(PaymentTable.account) == account.name,
        col(PaymentTable.generation) == account.generation,
        col(PaymentTable.kind) == "dividend",
        col(PaymentTable.at_ns) >= since_ns,
    )
    owner = col(PostingTable.owner)
    is_its = tuple_(col(PostingTable.at_ns), col(PostingTable.payment_id)).in_(paid)
    rows = tx.execute(select(owner, func.sum(_AMOUNTS["funding_usd"])).where(is_its).group_by(owner))
    return {row[0]: row[1] for row in rows}


def newest_trades(tx: Tx, account: str, owner: str, since_ns: int, limit: int) -> list[TradeRow]:
    """One owner's parts of its latest fills, settlements and dividends in its present books, newest first."""
    at_ns, payment_id = func.max(col(PostingTable.at_ns)), col(PostingTable.payment_id)
    latest = tx.execute(
        _postings(since_ns, _END_OF_TIME_NS, _FILL_ID, payment_id, at_ns)
        .where(col(PostingTable.account) == account, col(PostingTable.owner) == owner)
        .where(or_(_FILL_ID.is_not(None), _KIND == "dividend"))
        .where(col(PostingTable.generation) == tx.get(AccountRow, account).generation)
        .group_by(_FILL_ID, payment_id)
        .order_by(at_ns.desc(), _FILL_ID.desc().nulls_last(), payment_id.desc())
        .limit(limit)
    ).all()
    if not latest:
        return []
    fill_ids, payment_ids, times_ns = zip(*latest, strict=True)
    is_one = or_(_FILL_ID.in_(list(filter(None, fill_ids))), payment_id.in_(list(filter(None, payment_ids))))
    rows = by_trade(tx, times_ns[-1], times_ns[0] + 1, is_one)
    return [row for row in reversed(rows) if row.agent == owner]


def by_trade(tx: Tx, since_ns: int, until_ns: int, *where: Any) -> list[TradeRow]:
    """Oldest first."""
    posting = (PostingTable.at_ns, PostingTable.fill_id, PostingTable.payment_id, PostingTable.lot_side)
    closed: tuple[Any, ...] = (col(PostingTable.lot_count), col(PostingTable.price).label("lot_sold_at"))
    fill: tuple[Any, ...] = (
        FillTable.action,
        FillTable.side,
        col(FillTable.count).label("fill_count"),
        FillTable.price,
    )
    query = (
        _postings(since_ns, until_ns, *_OWNER, _MARKET[0], _KIND.label("kind"), *posting, *closed, *fill)
        .add_columns(col(OrderTable.request_id), col(InstrumentTable.kind).label("market_kind"))
        .add_columns(*(amount.label(name) for name, amount in _AMOUNTS.items()))
        .outerjoin(OrderTable, col(OrderTable.id) == col(FillTable.order_id))
        .where(*where)
        .order_by(col(PostingTable.at_ns), _FILL_ID.nulls_first())
        .order_by(col(PostingTable.payment_id), col(PostingTable.id))
    )
    mode_of = cache(lambda account, generation: _mode(tx, account, generation))
    trades = groupby(tx.execute(query).all(), key=lambda row: (row.fill_id, row.payment_id))
    return [
        TradeRow(**row, mode=mode_of(row["account"], row["generation"]), net_usd=_net_usd(row))
        for _, postings in trades
        for row in _owners_parts(list(postings))
    ]


def _postings(since_ns: int, until_ns: int, *columns: Any) -> Select[Any]:
    """Without those that are no trading: what an account came with or got free, breaks, and cash moved."""
    return (
        select(*columns)
        .outerjoin_from(PostingTable, FillTable)
        .outerjoin(PaymentTable, col(PaymentTable.id) == col(PostingTable.payment_id))
        .outerjoin(InstrumentTable, col(InstrumentTable.id) == col(PostingTable.instrument_id))
        .where(col(PostingTable.at_ns) >= since_ns, col(PostingTable.at_ns) < until_ns)
        .where(_KIND.not_in(("opening", "break", "distribution", "deposit", "withdrawal")))
    )


def _summed(tx: Tx, since_ns: int, until_ns: int, *market: Any) -> list[dict[str, Any]]:
    sums = (total.label(name) for name, total in _SUMS.items())
    query = _postings(since_ns, until_ns, *_OWNER, *market, *sums).group_by(*_OWNER, *market)
    rows: dict[tuple[Any, ...], dict[str, Any]] = {}
    for found in tx.execute(query).mappings().all():
        mode, agent, symbol = (
            _mode(tx, found["account"], found["generation"]),
            found["agent"],
            found.get("market"),
        )
        key = (found["account"], mode, agent is None, agent, symbol is None, symbol, found.get("id"))
        row = rows.setdefault(key, {**found, **dict.fromkeys(_SUMS, 0), "mode": mode})
        row |= {name: row[name] + found[name] for name in _SUMS}
    return [row | {"net_usd": _net_usd(row)} for _, row in sorted(rows.items())]


def _owners_parts(postings: list[Row[Any]]) -> list[dict[str, Any]]:
    """Of one fill or payment. A settlement has a part for each side that an owner held."""
    is_settlement = postings[0].kind == "settlement"
    opened_count = (postings[0].fill_count or ZERO) - sum(abs(each.lot_count or ZERO) for each in postings)
    parts: dict[tuple[str | None, str | None], list[Row[Any]]] = defaultdict(list)
    for posting in postings:
        parts[posting.agent, posting.lot_side if is_settlement else None].append(posting)
    rows = []
    for part in parts.values():
        first = part[0]
        count = sum(abs(each.lot_count or opened_count) for each in part) if first.fill_id else None
        row = first._asdict() | {name: sum(getattr(each, name) for each in part) for name in _AMOUNTS}
        row |= {
            "kind": _KIND_WORDS.get(first.kind, first.kind),
            "count": count,
            "pending_id": first.request_id,
        }
        if is_settlement:
            action = "sell" if first.lot_count > 0 else "buy"
            row |= {"action": action, "side": first.lot_side, "price": first.lot_sold_at}
        rows.append(row if first.market_kind == "event" else row | {"side": None})
    return rows


def _mode(tx: Tx, account_name: str, generation: int) -> Mode:
    account = tx.get(AccountRow, account_name)
    return account.earlier_modes.get(str(generation), account.mode)


def _net_usd(row: dict[str, Any]) -> Decimal:
    return Decimal(row["realised_usd"] + row["funding_usd"] - row["fees_usd"])
