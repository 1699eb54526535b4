"""Keep the lots, holdings and postings in step with the stored fills, payments and corporate actions.

They are a function of those alone, taken in order of time. So a late fill, a reversal and a rebuild are all
one thing: undo the postings back to that moment, and post what came since again.
"""

from collections import deque
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from sqlalchemy import ColumnElement, and_, delete, func, insert, or_, union
from sqlmodel import col

from signoff_server.core.corporate_actions import convert
from signoff_server.core.lots import Lot, Posting, Trade, TradeKind, closes, post, reopen, share_payment
from signoff_server.store import hindsight, round_trips, scores, valuations
from signoff_server.store.columns import select_of
from signoff_server.store.corporate_actions import conversions
from signoff_server.store.day_open import unrealised_at_open_usd
from signoff_server.store.lots import (
    CLOSED_LOTS,
    LOT_FIELDS,
    LOTS,
    instruments_of,
    read_lots,
    save_holdings,
    save_lots,
)
from signoff_server.store.records import (
    AccountRow,
    CorporateActionRow,
    FillRow,
    HoldingRow,
    InstrumentRow,
    LedgerTag,
    PaymentRow,
    PostingRow,
)
from signoff_server.store.tables import (
    AccountTable,
    EquityTable,
    FillTable,
    HoldingTable,
    LotTable,
    MarkTable,
    PaymentTable,
    PostingTable,
)
from signoff_server.store.tx import Tx
from signoff_shared.money import ZERO

_KINDS: dict[LedgerTag, TradeKind] = {
    "liquidation": "forced",
    "adl": "forced",
    "settlement": "settlement",
    "opening": "adjustment",
    "break": "adjustment",
    "distribution": "adjustment",
}
_NO_POSTING = {name: None for name in PostingRow.model_fields if name != "id"} | {
    f"{name}_usd": ZERO for name in ("volume", "realised", "fee", "funding", "cash")
}


def post_fill(tx: Tx, fill: FillRow) -> list[Posting]:
    """Call this when a fill has been added, changed or made void. Returns its own postings."""
    return _post_from(tx, fill.instrument_id, fill.generation, fill.at_ns, fill.id).get(fill.id, [])


def post_payment(tx: Tx, payment: PaymentRow) -> None:
    if payment.instrument_id is not None:
        _post_from(tx, payment.instrument_id, payment.generation, payment.at_ns, 0)
    else:
        _insert_postings(tx, tx.get(AccountRow, payment.account), _payment_postings(payment, []))


def correct_payment(tx: Tx, payment: PaymentRow, amount_usd: Decimal) -> None:
    """The books then read as if it had always been for that amount."""
    payment.amount_usd = amount_usd
    is_its = and_(col(PostingTable.at_ns) == payment.at_ns, col(PostingTable.payment_id) == payment.id)
    if payment.instrument_id is None:
        _delete_postings(tx, tx.get(AccountRow, payment.account), tx.all(PostingRow, is_its), is_its)
    post_payment(tx, payment)


def post_conversion(tx: Tx, action: CorporateActionRow) -> None:
    """Call this when it has been added, and the stored marks are those of the new shares."""
    _post_from(tx, action.instrument_id, action.generation, action.at_ns, 0)
    account = tx.get(AccountRow, action.account)
    account.opening_unrealised_usd = unrealised_at_open_usd(tx, account, instruments_of(account))


def lots_at(tx: Tx, instrument_id: int, generation: int, at_ns: int, action_id: int = 2**62) -> list[Lot]:
    """Before the fills of that moment, and before that action if it is one of that moment."""
    last = deque(lots_until(tx, instrument_id, generation, at_ns, action_id), maxlen=1)
    return last[0][1] if last else []


def lots_until(
    tx: Tx, instrument_id: int, generation: int, at_ns: int, action_id: int = 2**62
) -> Iterator[tuple[int, list[Lot]]]:
    """The time of each change, and the lots after it."""
    instrument = tx.get(InstrumentRow, instrument_id)
    is_here = (col(FillTable.instrument_id) == instrument_id, col(FillTable.generation) == generation)
    steps: list[CorporateActionRow | FillRow] = [
        *(
            row
            for row in conversions(tx, instrument_id, generation)
            if (row.at_ns, row.id) < (at_ns, action_id)
        ),
        *tx.all(FillRow, *is_here, col(FillTable.at_ns) < at_ns, ~col(FillTable.is_void)),
    ]
    lots: list[Lot] = []
    for each in sorted(steps, key=_turn):
        if isinstance(each, CorporateActionRow):
            lots = _converted(tx, instrument_id, lots, each)
        else:
            nets = instrument.nets_yes_against_no
            lots, _ = post(lots, _trade(each), nets=nets, contract_size=instrument.contract_size)
        yield each.at_ns, lots


def rebuild_instrument(tx: Tx, instrument_id: int) -> None:
    account = tx.get(AccountRow, tx.get(InstrumentRow, instrument_id).account)
    _post_from(tx, instrument_id, account.generation, 0, 0)


def rebuild(tx: Tx, account: AccountRow) -> None:
    """Make all of an account's books again from its fills and payments."""
    traded = [
        select_of(table.instrument_id, table.generation).where(col(table.account) == account.name)
        for table in (FillTable, PaymentTable)
    ]
    for instrument_id, generation in tx.execute(union(*traded)).all():
        if instrument_id is not None:
            _post_from(tx, instrument_id, generation, 0, 0)
    scores.recount_decisions(tx, account)
    valuations.begin_from_postings(tx, account)
    account.needs_rebuild = False
    account.opening_unrealised_usd = unrealised_at_open_usd(tx, account, instruments_of(account))


def rebuild_where_needed(tx: Tx) -> None:
    for account in tx.all(AccountRow, col(AccountTable.needs_rebuild)):
        rebuild(tx, account)


def reset_books(tx: Tx, account: AccountRow) -> None:
    """Begin empty books, for a new account or one that has become another. The report keeps the old."""
    tx.execute(delete(EquityTable).where(col(EquityTable.account) == account.name))
    for table in (LotTable, HoldingTable, MarkTable):
        tx.execute(delete(table).where(col(table.instrument_id).in_(instruments_of(account))))
    scores.clear(tx, account.name)
    hindsight.clear(tx, account.name)
    account.earlier_modes = account.earlier_modes | {str(account.generation): account.mode}
    account.generation += 1
    account.books_start_at_ns = account.fills_seen_to_ns = account.payments_seen_to_ns = tx.now_ns
    account.positions_opened_at_ns = account.cash_opened_at_ns = None
    account.day_opened_at_ns = account.valued_at_ns = 0
    account.cash_usd = account.unexplained_cash_usd = account.opening_unrealised_usd = ZERO


def _post_from(
    tx: Tx, instrument_id: int, generation: int, at_ns: int, fill_id: int
) -> dict[int, list[Posting]]:
    """At one time, fills come last, by id. So a `fill_id` of 0 takes in all of that moment.

    A conversion is not undone. Each market that one since then has touched is posted from its start.
    """
    if not any(each.at_ns >= at_ns for each in conversions(tx, instrument_id, generation)):
        return _post_market(tx, instrument_id, generation, at_ns, fill_id)
    markets = [instrument_id]
    for market in markets:  # it grows, by those to which lots have moved
        moved_to = {each.new_instrument_id for each in conversions(tx, market, generation)}
        markets += sorted(moved_to.difference(markets))
    account = tx.get(AccountRow, tx.get(InstrumentRow, instrument_id).account)
    if generation == account.generation:  # a lot must leave one market before it is stored in another
        tx.execute(delete(LotTable).where(col(LotTable.instrument_id).in_(markets)))
    by_fill = [_post_market(tx, market, generation, 0, 0) for market in markets]
    account.opening_unrealised_usd = unrealised_at_open_usd(tx, account, instruments_of(account))
    return by_fill[0]


def _post_market(
    tx: Tx, instrument_id: int, generation: int, at_ns: int, fill_id: int
) -> dict[int, list[Posting]]:
    instrument = tx.get(InstrumentRow, instrument_id)
    account = tx.get(AccountRow, instrument.account)
    is_current = generation == account.generation
    is_before_today = is_current and at_ns <= account.day_opened_at_ns
    if is_before_today:
        account.opening_unrealised_usd -= unrealised_at_open_usd(tx, account, [instrument_id])

    def since(table: type[FillRow | PaymentRow | PostingRow], order: Any) -> ColumnElement[bool]:
        is_here = (col(table.instrument_id) == instrument_id, col(table.generation) == generation)
        return and_(*is_here, col(table.at_ns) >= at_ns, or_(col(table.at_ns) > at_ns, order >= fill_id))

    fills, payments = (
        tx.all(FillRow, since(FillTable, col(FillTable.id))),
        tx.all(PaymentRow, since(PaymentTable, 0)),
    )
    actions = [] if at_ns else conversions(tx, instrument_id, generation)
    undone = tx.all(PostingRow, is_undone := since(PostingTable, func.coalesce(col(PostingTable.fill_id), 0)))
    holdings = tx.all(HoldingRow, col(HoldingTable.instrument_id) == instrument_id) if is_current else []
    # Most fills only open a lot, and so need not read the lots that are there, which may be thousands.
    reads_lots = bool(undone or actions or payments or len(fills) > 1) or any(
        closes(_trade(fill), held.side, held.count, nets=instrument.nets_yes_against_no)
        for fill in fills
        for held in holdings
    )
    stored = (
        read_lots(tx, LOTS, col(LotTable.instrument_id) == instrument_id) if holdings and reads_lots else []
    )
    lots = stored
    if undone:
        lots = reopen(stored, read_lots(tx, CLOSED_LOTS, is_undone))
        lots = [lot for lot in lots if (lot.opened_at_ns, lot.fill_id) < (at_ns, fill_id)]
        _delete_postings(tx, account, undone, is_undone)

    by_fill: dict[int, list[Posting]] = {}
    rows: list[dict[str, Any]] = []
    records: list[PaymentRow | CorporateActionRow | FillRow] = [*payments, *actions, *fills]
    for each in sorted(records, key=_turn):
        if isinstance(each, CorporateActionRow):
            lots = _converted(tx, instrument_id, lots, each)
            continue
        if isinstance(each, PaymentRow):
            rows += _payment_postings(each, lots)
            continue
        if not each.is_void:
            lots, by_fill[each.id] = post(
                lots,
                _trade(each),
                nets=instrument.nets_yes_against_no,
                contract_size=instrument.contract_size,
            )
            rows += _fill_postings(each, by_fill[each.id], lots)
        each.realised_usd = sum((posting.realised_usd for posting in by_fill.get(each.id, [])), ZERO)
    round_trips.add_up(tx, rows, {each.id: each.held_at_ns for each in payments if each.held_at_ns})
    _insert_postings(tx, account, rows)
    if is_current:
        save_lots(tx, instrument_id, set(stored), set(lots))
        save_holdings(tx, instrument, holdings, lots, are_all=reads_lots)
    if is_before_today:
        account.opening_unrealised_usd += unrealised_at_open_usd(tx, account, [instrument_id])
    return by_fill


def _turn(row: PaymentRow | CorporateActionRow | FillRow) -> tuple[int, bool, bool, int]:
    return row.at_ns, isinstance(row, FillRow), isinstance(row, CorporateActionRow), row.id


def _converted(tx: Tx, instrument_id: int, lots: list[Lot], action: CorporateActionRow) -> list[Lot]:
    """One market's lots after an action, which may take them to another or bring them from one."""
    if action.new_instrument_id != instrument_id:
        return []
    if action.instrument_id == instrument_id:
        return convert(lots, action.old_count, action.new_count)
    came = lots_at(tx, action.instrument_id, action.generation, action.at_ns, action.id)
    return [*lots, *convert(came, action.old_count, action.new_count)]


def _trade(fill: FillRow) -> Trade:
    count, kind = fill.count if fill.action == "buy" else -fill.count, _KINDS.get(fill.tag, "trade")
    trader = fill.agent if fill.owner is None else fill.owner or None
    return Trade(
        fill.id, fill.at_ns, trader, fill.side, count, fill.price, fill.fee_usd, kind, fill.fee_count
    )


def _fill_postings(fill: FillRow, postings: list[Posting], lots_after: list[Lot]) -> list[dict[str, Any]]:
    """The last that closes a lot of an owner who has no older one left ends that owner's round trip."""
    rows = [_fill_posting(fill, posting) for posting in postings]
    if last_closing := {row["owner"]: row for row in rows if row["lot_fill_id"]}:
        for owner in last_closing.keys() - {lot.owner for lot in lots_after if lot.fill_id != fill.id}:
            last_closing[owner]["round_trip_usd"] = ZERO
    return rows


def _fill_posting(fill: FillRow, posting: Posting) -> dict[str, Any]:
    closed = {f"lot_{name}": getattr(posting.lot, name) for name in LOT_FIELDS if name != "owner"}
    return (
        _posting_of(fill, posting.lot.owner)
        | {name: getattr(posting, name) for name in ("volume_usd", "realised_usd", "fee_usd", "cash_usd")}
        | {"fill_id": fill.id, "price": posting.price}
        | (closed if posting.is_closing else {})
    )


def _payment_postings(payment: PaymentRow, lots: list[Lot]) -> list[dict[str, Any]]:
    weights = {owner or None: Decimal(weight) for owner, weight in payment.owners.items()}
    return [
        _posting_of(payment, owner)
        | {
            "payment_id": payment.id,
            "cash_usd": amount_usd,
            "fee_usd": -amount_usd if payment.kind in ("fee", "rebate") else ZERO,
            "funding_usd": amount_usd if payment.kind in ("funding", "interest", "dividend") else ZERO,
        }
        for owner, amount_usd in share_payment(lots, payment.amount_usd, weights).items()
    ]


def _posting_of(source: FillRow | PaymentRow, owner: str | None) -> dict[str, Any]:
    shared = {name: getattr(source, name) for name in ("account", "generation", "at_ns", "instrument_id")}
    return _NO_POSTING | shared | {"owner": owner}


def _insert_postings(tx: Tx, account: AccountRow, rows: list[dict[str, Any]]) -> None:
    if rows:
        tx.execute(insert(PostingTable), rows)
        scores.add_postings(tx, account, rows, 1)
    account.cash_usd += sum(row["cash_usd"] for row in rows if row["generation"] == account.generation)


def _delete_postings(tx: Tx, account: AccountRow, rows: list[PostingRow], where: ColumnElement[bool]) -> None:
    tx.execute(delete(PostingTable).where(where))
    scores.add_postings(tx, account, map(vars, rows), -1)
    account.cash_usd -= sum(row.cash_usd for row in rows if row.generation == account.generation)
