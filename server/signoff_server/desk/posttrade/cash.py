"""Compare the ledger's cash with the venue's, and book the payments that explain a difference."""

from collections import Counter
from decimal import Decimal

from signoff_server.core.records import Balance, MarginState, Payment, Position
from signoff_server.desk.context.account import Account
from signoff_server.desk.context.book_state import Gap
from signoff_server.desk.context.desk import SIGNOFF, Desk
from signoff_server.desk.marketdata.instruments import ids_of
from signoff_server.desk.marketdata.markets import venue_with
from signoff_server.desk.posttrade.booking import book_payment, record_payment
from signoff_server.store import books
from signoff_server.store.records import AccountRow
from signoff_server.store.tx import Tx
from signoff_server.venues.protocol import HasFunding, HasPayments
from signoff_shared.clock import HOUR_NS, MINUTE_NS, SECOND_NS
from signoff_shared.errors import Refusal, or_refusal
from signoff_shared.money import CENT, MICRO, ZERO, plain, usd

PAYMENTS_EVERY_NS = 10 * SECOND_NS
PAYMENT_OVERLAP_NS = 24 * HOUR_NS  # a deposit can show long after the time that it bears
_FUNDING_PAGE = 100
_MOST_GAPS_KEPT = 200


def venue_cash_usd(
    balances: list[Balance], margin: MarginState | None, margined: list[tuple[Position, Decimal]]
) -> Decimal | None:
    """All of the account's dollars, as if its `margined` positions had been paid for in full.

    Venues differ in when they move a margined gain into cash. This figure moves only by what is traded and
    paid. Each position comes with its contract size.
    """
    cash_usd = margin.equity_usd if margin else ZERO
    for balance in balances:
        if balance.wallet == "spot" or margin is None:
            cash_usd += balance.total_usd + balance.unredeemed_usd + (balance.unconverted_usd or ZERO)
    sizes = {position.market_ref: size for position, size in margined}
    held = (
        [(each.market_ref, each.count, each.mark) for each in margin.positions]
        if margin
        else [(each.market_ref, each.count, each.average_price) for each, _ in margined]
    )
    for ref, count, price in held:
        if price is None or ref not in sizes:
            return None
        cash_usd -= count * sizes[ref] * price
    return cash_usd.quantize(MICRO)


async def sync_payments(desk: Desk, account: Account) -> None:
    """Now and then, and at each pass while a new gap in the cash may be one."""
    memory, now_ns = account.books, desk.clock()
    is_recent = abs(now_ns - (memory.payments_read_at_ns or 0)) < PAYMENTS_EVERY_NS
    if not (account.offers(HasPayments) or account.offers(HasFunding)) or (is_recent and not memory.cash_gap):
        return
    memory.payments_read_at_ns = now_ns
    since_ns = await desk.store.read(lambda tx: _unread_since_ns(tx, account))
    payments = await or_refusal(_read_payments(account, since_ns))
    if isinstance(payments, Refusal):
        memory.unread["payments"] = payments.cause
        return
    memory.unread.pop("payments", None)

    def unbooked(tx: Tx) -> list[Payment]:
        booked = books.payment_refs_since(tx, account.name, since_ns)
        new = {each.ref: each for each in payments if each.at_ns >= since_ns and each.ref not in booked}
        return sorted(new.values(), key=lambda payment: payment.at_ns)

    new = await desk.store.read(unbooked) if payments else []
    ids = await ids_of(desk, account, [each.market_ref for each in new if each.market_ref])

    def book(tx: Tx) -> None:
        for each in new:
            if not books.is_payment_booked(tx, account.name, each.ref):
                record_payment(tx, book_payment(tx, account.name, ids.get(each.market_ref or ""), each))
        row = tx.get(AccountRow, account.name)
        row.payments_seen_to_ns = max(row.payments_seen_to_ns, min(new[-1].at_ns, now_ns))

    if new:
        await desk.store.write(book)


async def check_cash(desk: Desk, account: Account, at_venue_usd: Decimal, read_after_ns: int) -> None:
    """A difference is recorded once it has lasted. It is not booked, so a late fill or payment ends it."""
    memory, shown_at_ns = account.books, read_after_ns - account.capabilities.read_lag_ns

    def look(tx: Tx) -> tuple[Decimal, Decimal, bool]:
        row = tx.get(AccountRow, account.name)
        return at_venue_usd - row.cash_usd, row.unexplained_cash_usd, row.cash_opened_at_ns is not None

    gap_usd, recorded_usd, is_open = await desk.store.read(look)
    if is_open and abs(gap_usd - recorded_usd) < CENT:
        memory.cash_gap = None
        memory.cash_gaps_seen.clear()
        return
    memory.cash_gap = gap = Gap.followed(memory.cash_gap, (at_venue_usd, gap_usd), desk.clock())
    memory.cash_gaps_seen[gap_usd] += 1
    memory.cash_gaps_seen = Counter(dict(memory.cash_gaps_seen.most_common(_MOST_GAPS_KEPT)))
    [(usual_gap_usd, times)] = memory.cash_gaps_seen.most_common(1)
    is_explained, is_usual = abs(gap_usd) < CENT, gap_usd == usual_gap_usd and times >= 3

    def is_due(tx: Tx) -> bool:
        if at_venue_usd - tx.get(AccountRow, account.name).cash_usd != gap_usd:  # a fill was booked meanwhile
            return False
        moved_usd = books.cash_moved_since(tx, account.name, shown_at_ns)
        # An account that never stops trading never stands still. Its true gap is the one that keeps coming
        # back. One that is small enough to be only a lagging read must do so for longer.
        may_be_lag = abs(gap_usd - recorded_usd) <= sum(moved_usd.values())
        has_recurred = is_usual and shown_at_ns - gap.since_ns >= (10 if may_be_lag else 1) * MINUTE_NS
        if is_open:
            return is_explained or gap.has_stood_still(shown_at_ns) or has_recurred
        return (has_recurred or not moved_usd) and not books.sends_in_doubt(tx, account.name)

    def record(tx: Tx) -> None:
        row = tx.get(AccountRow, account.name)
        if not is_due(tx):
            return
        if not is_open:
            row.cash_usd, row.cash_opened_at_ns = at_venue_usd - row.unexplained_cash_usd, tx.now_ns
            return
        row.unexplained_cash_usd = ZERO if is_explained else gap_usd
        more = "more" if gap_usd > 0 else "less"
        summary = (
            f"The cash of {account.name} agrees with the venue again"
            if is_explained
            else f"{account.name} has {usd(abs(gap_usd))} {more} cash than its fills and payments explain"
        )
        amount_usd = plain(row.unexplained_cash_usd)
        tx.record("cash.gap", SIGNOFF, summary, account=account.name, data={"amount_usd": amount_usd})

    if await desk.store.read(is_due):
        await desk.store.write(record)


def _unread_since_ns(tx: Tx, account: Account) -> int:
    row = tx.get(AccountRow, account.name)
    return max(row.payments_seen_to_ns - PAYMENT_OVERLAP_NS, row.books_start_at_ns)


async def _read_payments(account: Account, since_ns: int) -> list[Payment]:
    payments = []
    if account.offers(HasPayments):
        payments += await account.ask(venue_with(account, HasPayments).payments(since_ns))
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
    return payments
