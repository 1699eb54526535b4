"""Book the shares, coins and options that came or went with no order. They are outside's doing."""

from decimal import Decimal

from signoff_server.core.records import Payment, Transfer
from signoff_server.desk.context.account import Account
from signoff_server.desk.context.desk import VENUE, Desk
from signoff_server.desk.context.views import instrument_view
from signoff_server.desk.marketdata.instruments import ids_of
from signoff_server.desk.posttrade.booking import book_payment, doubt_opening, take_back
from signoff_server.desk.risk.stops import follow_position
from signoff_server.store import books, ledger
from signoff_server.store.records import AccountRow, FillRow
from signoff_server.store.tx import Tx
from signoff_shared.money import ZERO, plain, usd_price


async def book_transfers(desk: Desk, account: Account, transfers: list[Transfer]) -> None:
    """One with no price of its own waits for its market's mark."""

    def price_of(transfer: Transfer) -> Decimal | None:
        mark = account.books.bounds(transfer.market_ref, "yes", "spot").exact_price
        return mark if transfer.price is None else transfer.price

    def is_news(tx: Tx, transfer: Transfer) -> bool:
        if row := books.fill_by_ref(tx, account.name, transfer.ref):
            return transfer.is_canceled and not row.is_void
        return not transfer.is_canceled and price_of(transfer) is not None

    def book(tx: Tx) -> None:
        for each in sorted(new, key=lambda transfer: transfer.at_ns):
            if row := books.fill_by_ref(tx, account.name, each.ref):
                _cancel(tx, row)
            elif (price := price_of(each)) is not None:
                _book(tx, tx.get(AccountRow, account.name), ids[each.market_ref], each, price)
            follow_position(tx, ids[each.market_ref])

    if transfers and (new := await desk.store.read(lambda tx: [t for t in transfers if is_news(tx, t)])):
        ids = await ids_of(desk, account, [each.market_ref for each in new])
        await desk.store.write(book)


def _book(tx: Tx, account: AccountRow, instrument_id: int, transfer: Transfer, price: Decimal) -> None:
    """What is moved for nothing is a deposit that buys it, or a sale whose proceeds are withdrawn."""
    doubt_opening(account, transfer.at_ns)
    take_back(tx, account, "break", (instrument_id, "yes"), -transfer.count)  # if it showed before its row
    row = FillRow(
        account=account.name,
        generation=account.generation,
        ref=transfer.ref,
        order_id=None,
        agent=None,
        instrument_id=instrument_id,
        side="yes",
        action="buy" if transfer.count > 0 else "sell",
        count=abs(transfer.count),
        price=price,
        tag=transfer.kind,
        at_ns=transfer.at_ns,
    )
    paid_usd = -sum((posting.cash_usd for posting in ledger.post_fill(tx, tx.add(row))), ZERO)
    if transfer.kind == "transfer":
        payment = Payment(_payment_ref(row), "deposit" if paid_usd > 0 else "withdrawal", paid_usd, row.at_ns)
        book_payment(tx, account.name, None, payment)
    _record(tx, row)


def _cancel(tx: Tx, row: FillRow) -> None:
    row.is_void = True
    ledger.post_fill(tx, row)
    if payment := books.payment_by_ref(tx, row.account, _payment_ref(row)):
        ledger.correct_payment(tx, payment, ZERO)
    _record(tx, row)


def _payment_ref(row: FillRow) -> str:
    return f"transfer:{row.ref}"


def _record(tx: Tx, row: FillRow) -> None:
    market = instrument_view(tx, row.instrument_id)
    what = f"{market.amount(row.count)} of {market.symbol} {'in' if row.action == 'buy' else 'out'}"
    tx.record(
        "position.transferred",
        VENUE,
        f"{row.tag.capitalize()}{' canceled' * row.is_void}: {what}, at {usd_price(row.price)}",
        account=row.account,
        data={"fill_id": row.id, "instrument_id": row.instrument_id, "count": plain(row.count)},
    )
