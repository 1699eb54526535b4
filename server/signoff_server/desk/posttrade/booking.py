"""Book each fill, settlement and payment once, and say in the journal whose it was."""

from collections import defaultdict
from dataclasses import replace
from decimal import Decimal
from typing import Any

from signoff_server.core.lots import Posting, coin_fee_usd
from signoff_server.core.records import FeeEstimate, Fill, Payment, Settlement
from signoff_server.desk.context.book_state import Place
from signoff_server.desk.context.desk import VENUE
from signoff_server.desk.context.views import instrument_view
from signoff_server.desk.risk.stops import follow_position, note_failed_trade
from signoff_server.store import books, fee_estimates, ledger, payment_owners, valuations
from signoff_server.store.exposure import holdings
from signoff_server.store.records import AccountRow, FillRow, InstrumentRow, LegRow, OrderRow, PaymentRow
from signoff_server.store.tx import Tx
from signoff_shared.clock import SECOND_NS
from signoff_shared.journal import EventKind
from signoff_shared.money import MICRO, ONE, ZERO, plain, usd, usd_price
from signoff_shared.orders import Action, Side, can_rest, on_side
from signoff_shared.text import trader_name

_UNDATED = "ended:"  # begins the ref of a settlement that bears the time at which Signoff learnt of it
_MAKER_AFTER_NS = SECOND_NS  # an order that had rested this long is taken to have been the maker


def note_progress(tx: Tx, order: OrderRow, filled_count: Decimal) -> None:
    if filled_count > order.filled_count:
        order.filled_count, order.updated_at_ns = filled_count, tx.now_ns
        if order.status == "canceled" and filled_count >= order.count:  # the fill beat the cancel
            order.status = "filled"
    order.is_watched = order.status == "open" or order.booked_count < order.filled_count


def last_ref(fill: Fill) -> str:
    """What is in the ledger once all that is known of the fill has been booked."""
    return f"{fill.ref}:failed" if fill.has_failed else fill.ref


def book_fill(tx: Tx, account: str, instrument_id: int, fill: Fill) -> None:
    row = books.fill_by_ref(tx, account, fill.ref) or _book_trade(tx, account, instrument_id, fill)
    if fill.has_failed and not row.is_void:
        held_before = holdings(tx, instrument_id)
        _reverse(tx, row, last_ref(fill))
        note_failed_trade(tx, row, held_before)
    follow_position(tx, instrument_id, row.id)


def link_early_fills(tx: Tx, order: OrderRow) -> None:
    """A venue can list a fill before it shows that fill's order."""
    for row in books.fills_awaiting(tx, order):
        row.order_id, row.awaited_order_ref = order.id, None
        order.booked_count += ZERO if row.tag == "reversal" else row.count
        note_progress(tx, order, order.booked_count)


def give_fills_to_agent(tx: Tx, order: OrderRow) -> None:
    """An order that was booked as outside has turned out to be an agent's."""
    for row in books.fills_of_order(tx, order.id):
        valuations.forget_since(tx, row)
        row.agent, row.owner = order.agent, order.owner
        if row.side != order.side and row.price is not None:  # in the words of the agent's order
            row.side, row.action, row.price = order.side, _opposite(row.action), ONE - row.price
    ledger.rebuild_instrument(tx, order.instrument_id)


def breaks_to_settle(tx: Tx, account_name: str, instrument_id: int) -> list[FillRow]:
    """Those that a settlement would explain: none from before one that is booked already."""
    account = tx.get(AccountRow, account_name)
    settled = [row.id for row in books.adjustments(tx, account, "settlement", instrument_id)]
    breaks = books.adjustments(tx, account, "break", instrument_id)
    return [row for row in breaks if row.id > max(settled, default=0)]


def book_settlement(
    tx: Tx, account: str, instrument_id: int, settlement: Settlement, *, is_undated: bool = False
) -> None:
    """It closes whatever is held, so booking it again does nothing."""
    if (books_of := tx.get(AccountRow, account)).positions_opened_at_ns is None and books.holdings_in(
        tx, instrument_id
    ):
        _take_late_fills_from_opening(tx, books_of, instrument_id)
    if not books.holdings_in(tx, instrument_id):  # if they left unexplained, this explains it
        for row in breaks_to_settle(tx, account, instrument_id):
            row.is_void = True
            ledger.post_fill(tx, row)
    if held := books.holdings_in(tx, instrument_id):
        _doubt_opening_cash(books_of, settlement.at_ns)
        count = sum((holding.count for holding in held), ZERO)
        row = FillRow(
            account=account,
            generation=tx.get(AccountRow, account).generation,
            ref=f"{_UNDATED if is_undated else 'settlement:'}{tx.head().seq}",
            order_id=None,
            agent=None,
            instrument_id=instrument_id,
            side="yes",
            action="sell" if count > 0 else "buy",
            count=abs(count),
            price=settlement.price,
            tag="settlement",
            at_ns=max(settlement.at_ns, books.last_trade_at_ns(tx, instrument_id)),
        )
        _record(tx, row, ledger.post_fill(tx, tx.add(row)))


def take_back(tx: Tx, account: AccountRow, tag: str, place: Place, gap: Decimal) -> Decimal:
    """Undo earlier adjustments that went the other way, since this gap explains them. Returns the rest."""
    nets = tx.get(InstrumentRow, place[0]).nets_yes_against_no
    for row in reversed(books.adjustments(tx, account, tag, place[0])):
        sign = (1 if row.action == "buy" else -1) * (1 if row.side == place[1] else -1)
        if (nets or row.side == place[1]) and sign * gap < 0:
            undone = min(row.count, abs(gap))
            row.count, row.is_void, gap = row.count - undone, undone == row.count, gap + sign * undone
            ledger.post_fill(tx, row)
    return gap


def _take_late_fills_from_opening(tx: Tx, account: AccountRow, instrument_id: int) -> None:
    """Trades that showed after the opening was read may be in it. Once settled, it cannot be read again."""
    if openings := books.adjustments(tx, account, "opening", instrument_id):
        for fill in books.adjustments(tx, account, "normal", instrument_id):
            if fill.id > openings[-1].id and fill.agent is None:
                count = fill.count if fill.action == "buy" else -fill.count
                take_back(tx, account, "opening", (instrument_id, fill.side), -count)


def book_payment(tx: Tx, account_name: str, instrument_id: int | None, payment: Payment) -> PaymentRow:
    account = tx.get(AccountRow, account_name)
    _doubt_opening_cash(account, payment.at_ns)
    held_at_ns, owners = _owners(tx, account, instrument_id, payment)
    row = PaymentRow(
        account=account.name,
        generation=account.generation,
        ref=payment.ref,
        kind=payment.kind,
        instrument_id=instrument_id,
        amount_usd=payment.amount_usd.quantize(MICRO),
        at_ns=payment.at_ns,
        owners={name: plain(part) for name, part in owners.items()},
        held_at_ns=held_at_ns,
    )
    ledger.post_payment(tx, tx.add(row))
    return row


def _owners(
    tx: Tx, account: AccountRow, instrument_id: int | None, payment: Payment
) -> tuple[int | None, dict[str, Decimal]]:
    """When they held the shares, if that is what it is paid on, and their weights."""
    if instrument_id is None or not (payment.held_at_ns or payment.held_count):
        return None, payment_owners.traders(tx, account.name, payment.fill_weights)
    held_at_ns = payment.held_at_ns or payment_owners.last_held_at_ns(
        tx, account, instrument_id, payment.held_count, payment.at_ns
    )
    return held_at_ns, payment_owners.holders_at(tx, account, instrument_id, held_at_ns)


def _book_trade(tx: Tx, account_name: str, instrument_id: int, fill: Fill) -> FillRow:
    account = tx.get(AccountRow, account_name)
    order = books.order_by_ref(tx, account_name, fill.order_ref) if fill.order_ref else None
    side, action, price = fill.side, fill.action, fill.price
    if order:
        order.booked_count += fill.count
        note_progress(tx, order, order.booked_count)
        side, action, price = order.side, order.action, on_side(on_side(price, side), order.side)
        fill = _as_its_order_suggests(fill, order)
    sent_at_ns = tx.get(LegRow, order.leg_id).sent_at_ns if order and order.leg_id else None
    doubt_opening(account, max(fill.at_ns, sent_at_ns or 0))
    row = FillRow(
        account=account_name,
        generation=account.generation,
        ref=fill.ref,
        order_id=order.id if order else None,
        awaited_order_ref=None if order else fill.order_ref,
        agent=order.agent if order else None,
        owner=order.owner if order else None,
        instrument_id=instrument_id,
        side=side,
        action=action,
        count=fill.count,
        price=price,
        fee_usd=fill.fee_usd.quantize(MICRO),
        fee_count=fill.fee_count,
        is_maker=fill.is_maker,
        tag=fill.tag,
        at_ns=fill.at_ns,
    )
    _keep_settlement_last(tx, instrument_id, fill.at_ns)
    _record(tx, row, ledger.post_fill(tx, tx.add(row)))
    for estimate, is_in_coin in ((fill.coin_estimate, True), (fill.usd_estimate, False)):
        if estimate:
            fee_estimates.add(tx, row, estimate, is_in_coin=is_in_coin)
    return row


def _as_its_order_suggests(fill: Fill, order: OrderRow) -> Fill:
    """An estimated fee is a maker's if the order had rested, and cannot be one if it could not rest."""
    coin, dollars = fill.coin_estimate, fill.usd_estimate
    if all(each is None or each.as_maker == each.as_taker for each in (coin, dollars)):
        return fill

    def takers(estimate: FeeEstimate | None) -> FeeEstimate | None:
        return estimate and replace(estimate, as_maker=estimate.as_taker)

    if not can_rest(order.tif):
        return replace(fill, coin_estimate=takers(coin), usd_estimate=takers(dollars))
    if fill.at_ns - order.created_at_ns < _MAKER_AFTER_NS:
        return fill
    fee_count = coin.as_maker if coin else ZERO
    fee_usd = coin_fee_usd(fee_count, fill.price) + (dollars.as_maker if dollars else ZERO)
    return replace(fill, fee_count=fee_count, fee_usd=fee_usd, is_maker=True)


def doubt_opening(account: AccountRow, traded_at_ns: int) -> None:
    """A trade from before the account's opening was read may or may not be in it, so that is read again."""
    if traded_at_ns < (account.positions_opened_at_ns or 0):
        account.positions_opened_at_ns = None
    if account.positions_opened_at_ns is None:
        account.cash_opened_at_ns = None
    _doubt_opening_cash(account, traded_at_ns)


def _doubt_opening_cash(account: AccountRow, moved_at_ns: int) -> None:
    """What moved before the account's opening cash was read may be in it."""
    if moved_at_ns < (account.cash_opened_at_ns or 0):
        account.cash_opened_at_ns = None


def _keep_settlement_last(tx: Tx, instrument_id: int, traded_at_ns: int) -> None:
    """If Signoff's clock is behind the venue's, a market's last trade can seem to follow its end."""
    for row in books.settlements_by(tx, instrument_id, traded_at_ns):
        if row.ref.startswith(_UNDATED):
            row.at_ns = traded_at_ns + 1
            ledger.rebuild_instrument(tx, instrument_id)


def _opposite(action: Action) -> Action:
    return "sell" if action == "buy" else "buy"


def _reverse(tx: Tx, trade: FillRow, ref: str) -> None:
    """The opposite fill is only for agents, who may have read the first. Neither is in the books."""
    valuations.forget_since(tx, trade)
    doubt_opening(tx.get(AccountRow, trade.account), trade.at_ns)
    trade.is_void = True
    ledger.post_fill(tx, trade)
    learnt_at_ns = max(tx.now_ns, trade.at_ns)  # a `Fill` does not say when it failed
    opposite = {"action": _opposite(trade.action), "fee_usd": -trade.fee_usd, "at_ns": learnt_at_ns}
    fields: dict[str, Any] = trade.model_dump(exclude={"id"}) | opposite | {"ref": ref, "tag": "reversal"}
    row = tx.add(FillRow(**fields))
    what = _contracts(tx, row, row.side, row.count, row.price)
    summary = f"{trader_name(row.agent)}: a trade of {what} failed after it matched, and is taken back"
    _record_part(tx, "fill", row, row.agent, summary, count=row.count, fee_usd=row.fee_usd, realised_usd=ZERO)


def _record(tx: Tx, row: FillRow, postings: list[Posting]) -> None:
    """One entry for each owner whose lots it touched."""
    parts: dict[tuple[str | None, Side], list[Posting]] = defaultdict(list)
    for posting in postings:
        parts[posting.lot.owner, posting.lot.side if row.tag == "settlement" else row.side].append(posting)
    for (owner, side), part in parts.items():
        count = sum((each.traded_count for each in part), ZERO)
        fee_usd = sum((each.fee_usd for each in part), ZERO)
        realised_usd = sum((each.realised_usd for each in part), ZERO)
        who, gain = trader_name(owner), usd(realised_usd, signed=True)
        if row.tag == "settlement":
            summary = f"{who}: {_contracts(tx, row, side, count, part[0].price)} settled, {gain}"
        else:
            verb, what = (
                "bought" if row.action == "buy" else "sold",
                _contracts(tx, row, side, count, row.price),
            )
            trade = f"{verb} {what}, fee {usd(fee_usd)}"
            if row.tag != "normal":
                summary = f"{who} {trade} ({row.tag})"
            elif owner == row.agent:
                summary = f"{who} {trade}"
            else:
                closed = "holding" if tx.get(InstrumentRow, row.instrument_id).unit else "contracts"
                summary = f"{trader_name(row.agent)} {trade}, which closed {who}'s {closed}: {gain}"
        kind: EventKind = "settlement" if row.tag == "settlement" else "fill"
        _record_part(
            tx, kind, row, owner, summary, side, count=count, fee_usd=fee_usd, realised_usd=realised_usd
        )


def _contracts(tx: Tx, row: FillRow, side: Side, count: Decimal, price: Decimal | None) -> str:
    instrument = instrument_view(tx, row.instrument_id)
    return f"{instrument.amount(count, side)} of {instrument.symbol} at {usd_price(price)}"


def _record_part(
    tx: Tx,
    kind: EventKind,
    row: FillRow,
    owner: str | None,
    summary: str,
    side: Side | None = None,
    **amounts: Decimal,
) -> None:
    side = side or row.side
    price = on_side(on_side(row.price or ZERO, row.side), side)
    tx.record(
        kind,
        VENUE,
        summary,
        request_id=tx.get(OrderRow, row.order_id).request_id if row.order_id else None,
        agent=owner,
        account=row.account,
        data={
            "fill_id": row.id,
            "order_id": row.order_id,
            "instrument_id": row.instrument_id,
            "side": side,
            "action": row.action,
            "tag": row.tag,
            **{name: plain(amount) for name, amount in (amounts | {"price": price}).items()},
        },
    )
