"""End, on an operator's word, what no venue will: an order out of reach, or a difference in the books."""

from signoff_server.core.marks import any_price
from signoff_server.core.records import Payment, Settlement
from signoff_server.desk.context.desk import Desk
from signoff_server.desk.context.orders import find_order, require_open
from signoff_server.desk.context.principals import Operator
from signoff_server.desk.posttrade.booking import book_payment, book_settlement, breaks_to_settle
from signoff_server.desk.posttrade.reconcile import catch_up
from signoff_server.store import books, ledger
from signoff_server.store.orders import record_on
from signoff_server.store.records import AccountRow, InstrumentRow
from signoff_server.store.tx import Tx
from signoff_shared.api.actions import ExplainCash, Outcome, Payout, WriteOff
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.money import CENT, usd, usd_price
from signoff_shared.orders import on_side
from signoff_shared.text import counted

_SEE_STATUS = "`signoff status --json` lists the positions, with their instrument ids."
_CASH_IN = ("deposit", "rebate", "interest", "funding")
_CASH_OUT = ("withdrawal", "fee", "interest", "funding")


async def write_off(desk: Desk, who: Operator, action: WriteOff) -> Outcome:
    """If the venue shows one of them again, it is open again, and is still to be cancelled."""
    _check_has_reason(action.reason)
    order_ids = list(dict.fromkeys(action.order_ids))

    def write(tx: Tx) -> None:
        orders = [find_order(tx, order_id) for order_id in order_ids]
        for order in orders:
            require_open(order)
            if order.cancel_problem is None:
                cause = f"No cancel of order {order.id} has failed."
                raise Refusal(Code.INVALID_ARGUMENT, cause, hint="Cancel it first.")
            order.status, order.is_written_off, order.ended_at_ns = "canceled", True, tx.now_ns
            order.is_watched = False
            what = f"written off, unconfirmed by the venue: {action.reason}"
            proof = who.proof if order is orders[0] else {}  # it is good once
            record_on(tx, order, "order.written_off", who.actor, what, **proof)

    await desk.write_for(who, write)
    return Outcome(message=f"{counted(len(order_ids), 'order')} written off.")


async def book_payout(desk: Desk, who: Operator, action: Payout) -> Outcome:
    """Give a price to contracts that left, or came, with no fill. Some venues report no settlement."""
    _check_has_reason(action.reason)
    instrument = await desk.store.read(lambda tx: tx.find(InstrumentRow, action.instrument_id))
    if instrument is None:
        raise Refusal(Code.NOT_FOUND, f"There is no instrument {action.instrument_id}.", hint=_SEE_STATUS)
    if (nearest := any_price(instrument.kind).clip(action.price)) != action.price:
        cause = f"It cannot pay {usd_price(action.price)}. The nearest that it can is {usd_price(nearest)}."
        hint = (
            f"Give the price of one {instrument.unit}."
            if instrument.unit
            else "On an event, give 1 for YES, or 0 for NO."
        )
        raise Refusal(Code.INVALID_PRICE, cause, hint=hint)
    account = desk.account(instrument.account)
    await catch_up(desk, account, fresh=True, needs="fills")
    is_held = any(held.market_ref == instrument.ref for held in (await account.positions(fresh=True)).value)
    summary = f"{instrument.symbol} paid {usd_price(action.price)}, says {who.name}: {action.reason}"

    def write(tx: Tx) -> None:
        breaks = books.adjustments(tx, tx.get(AccountRow, account.name), "break", instrument.id)
        if is_held and not breaks:
            cause = "The venue still shows that position."
            raise Refusal(Code.INVALID_ARGUMENT, cause, hint="Wait until it has settled.")
        if not breaks and not books.holdings_in(tx, instrument.id):
            raise Refusal(Code.NOT_FOUND, f"Nobody holds instrument {instrument.id}.", hint=_SEE_STATUS)
        tx.record("position.paid_out", who.actor, summary, account=account.name, data=who.proof)
        is_all_gone = not is_held and (
            books.holdings_in(tx, instrument.id) or breaks_to_settle(tx, account.name, instrument.id)
        )
        if not is_all_gone:
            for row in breaks:
                row.tag, row.price = "priced_break", on_side(action.price, row.side)
                ledger.post_fill(tx, row)
        else:
            book_settlement(
                tx, account.name, instrument.id, Settlement(instrument.ref, action.price, tx.now_ns)
            )
        tx.after_commit(account.reconcile_wakeup.set)

    await desk.write_for(who, write)
    return Outcome(message=summary)


async def explain_cash(desk: Desk, who: Operator, action: ExplainCash) -> Outcome:
    """Book unexplained cash, or a part of it, as a payment that the venue does not report."""
    account = desk.account(action.account)

    def write(tx: Tx) -> str:
        row = tx.get(AccountRow, account.name)
        gap_usd = row.unexplained_cash_usd
        if not gap_usd:
            cause = f"Account {account.name} has no unexplained cash."
            raise Refusal(
                Code.NOT_FOUND, cause, hint="A difference shows in `signoff status` within a minute."
            )
        kinds = _CASH_IN if gap_usd > 0 else _CASH_OUT
        if action.kind not in kinds or not 0 < action.amount_usd < abs(gap_usd) + CENT:
            raise Refusal(
                Code.INVALID_ARGUMENT,
                f"{account.name} has {usd(abs(gap_usd))} {'more' if gap_usd > 0 else 'less'} than its "
                f"books explain, which a {action.kind} of {usd(action.amount_usd)} cannot be part of.",
                hint=f"Book up to that much as one of: {', '.join(kinds)}.",
            )
        is_all = abs(abs(gap_usd) - action.amount_usd) < CENT
        amount_usd = gap_usd if is_all else action.amount_usd.copy_sign(gap_usd)
        book_payment(
            tx, account.name, None, Payment(f"operator:{tx.head().seq}", action.kind, amount_usd, tx.now_ns)
        )
        row.unexplained_cash_usd -= amount_usd
        summary = f"{usd(amount_usd, signed=True)} on {account.name} was {action.kind}, says {who.name}"
        summary += f": {action.reason}" if action.reason else ""
        tx.record("cash.explained", who.actor, summary, account=account.name, data=who.proof)
        return summary

    return Outcome(message=await desk.write_for(who, write))


def _check_has_reason(reason: str) -> None:
    if not reason:
        raise Refusal(Code.INVALID_ARGUMENT, "It needs a reason.", hint="Say what you saw at the venue.")
