"""Read what moves cash or a position with no order behind it, and book each once, to its owners."""

from decimal import Decimal

from signoff_server.core.records import Payment, Transfer
from signoff_server.desk.context.account import Account
from signoff_server.desk.context.desk import VENUE, Desk
from signoff_server.desk.marketdata.instruments import ids_of
from signoff_server.desk.marketdata.markets import venue_with
from signoff_server.desk.posttrade.booking import book_payment
from signoff_server.desk.posttrade.transfers import book_transfers
from signoff_server.store import books, ledger
from signoff_server.store.records import AccountRow, InstrumentRow, PaymentRow
from signoff_server.store.tx import Tx
from signoff_server.venues.protocol import HasFunding, HasPayments, HasTransfers
from signoff_shared.clock import SECOND_NS
from signoff_shared.errors import Refusal, or_refusal
from signoff_shared.money import MICRO, ZERO, plain, usd

PAYMENTS_EVERY_NS = 10 * SECOND_NS
_FUNDING_PAGE = 100


async def sync_payments(desk: Desk, account: Account) -> None:
    """Now and then, and at each pass while a new gap in the cash may be one."""
    memory, now_ns = account.books, desk.clock()
    is_recent = abs(now_ns - (memory.payments_read_at_ns or 0)) < PAYMENTS_EVERY_NS
    if not (account.offers(HasPayments) or account.offers(HasFunding)) or (is_recent and not memory.cash_gap):
        return
    memory.payments_read_at_ns = now_ns
    since_ns = await desk.store.read(lambda tx: _unread_since_ns(tx, account))
    answer = await or_refusal(_read(account, since_ns))
    if isinstance(answer, Refusal):
        memory.unread["payments"] = answer.cause
        return
    memory.unread.pop("payments", None)
    payments, transfers = answer
    await book_transfers(desk, account, [each for each in transfers if each.at_ns >= since_ns])
    if "fills" in memory.unread or memory.held_back:  # their owners are fixed as they are booked
        payments = [each for each in payments if not each.is_for_past_trades]

    def news(tx: Tx) -> list[Payment]:
        booked_usd = books.payments_since(tx, account.name, since_ns)
        listed = {each.ref: each for each in payments if each.at_ns >= since_ns}
        new = [each for each in listed.values() if _is_news(each, booked_usd.get(each.ref))]
        return sorted(new, key=lambda payment: payment.at_ns)

    new = await desk.store.read(news) if payments else []
    ids = await ids_of(desk, account, [each.market_ref for each in new if each.market_ref])

    def book(tx: Tx) -> None:
        for each in new:
            if (booked := books.payment_by_ref(tx, account.name, each.ref)) is None:
                _record(tx, book_payment(tx, account.name, ids.get(each.market_ref or ""), each))
            elif _is_news(each, before_usd := booked.amount_usd):
                ledger.correct_payment(tx, booked, _amount_usd(each))
                _record(tx, booked, before_usd)
        row = tx.get(AccountRow, account.name)
        row.payments_seen_to_ns = max(row.payments_seen_to_ns, min(new[-1].at_ns, now_ns))

    if new:
        await desk.store.write(book)


def _amount_usd(payment: Payment) -> Decimal:
    return ZERO if payment.is_canceled else payment.amount_usd.quantize(MICRO)


def _is_news(payment: Payment, booked_usd: Decimal | None) -> bool:
    return not payment.is_canceled if booked_usd is None else booked_usd != _amount_usd(payment)


def _record(tx: Tx, row: PaymentRow, before_usd: Decimal = ZERO) -> None:
    market = "" if row.instrument_id is None else f" on {tx.get(InstrumentRow, row.instrument_id).symbol}"
    corrected = f", corrected from {usd(before_usd, signed=True)}" if before_usd else ""
    moved_usd = plain(row.amount_usd - before_usd)
    tx.record(
        "payment",
        VENUE,
        f"{row.kind.capitalize()}{market}: {usd(row.amount_usd, signed=True)}{corrected}",
        account=row.account,
        data={"kind": row.kind, "instrument_id": row.instrument_id, "amount_usd": moved_usd},
    )


def _unread_since_ns(tx: Tx, account: Account) -> int:
    row = tx.get(AccountRow, account.name)
    return max(row.payments_seen_to_ns - account.capabilities.payment_lag_ns, row.books_start_at_ns)


async def _read(account: Account, since_ns: int) -> tuple[list[Payment], list[Transfer]]:
    payments, transfers = [], []
    if account.offers(HasPayments):
        payments += await account.ask(venue_with(account, HasPayments).payments(since_ns))
    if account.offers(HasTransfers):
        transfers += await account.ask(venue_with(account, HasTransfers).transfers(since_ns))
    cursor, has_more = None, account.offers(HasFunding)
    while has_more:
        venue = venue_with(account, HasFunding)
        page = await account.ask(
            venue.funding_payments(None, since_ns=since_ns, limit=_FUNDING_PAGE, cursor=cursor)
        )
        payments += [
            Payment(
                f"funding:{each.market_ref}:{each.boundary_ns}",
                "funding",
                each.payment_usd,
                each.boundary_ns,
                each.market_ref,
            )
            for each in page.items
        ]
        cursor, has_more = page.next_cursor, bool(page.next_cursor and page.items)
    return payments, transfers
