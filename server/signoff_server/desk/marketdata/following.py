"""Follow the markets of declined orders and of forecasts until they settle, though nobody may hold them."""

from contextlib import suppress

from signoff_server.core.marks import Bounds, Pricing, any_price
from signoff_server.desk.context.account import Account
from signoff_server.desk.context.book_state import Books
from signoff_server.desk.context.desk import Desk
from signoff_server.desk.marketdata.marks import note_book
from signoff_server.store import books, hindsight
from signoff_server.store.failures import StoreFailure
from signoff_server.store.records import AccountRow, FollowedRow, InstrumentRow
from signoff_server.store.tx import Tx
from signoff_shared.clock import SECOND_NS
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal, or_refusal

FOLLOW_EVERY_S = 10.0  # one market each time, for two calls, so that orders keep the venue's rate limit
_RESTS_NS = 30 * SECOND_NS  # between two looks at the same market


async def follow_next(desk: Desk, account: Account) -> None:
    """Look at the market that has waited longest, and store its price."""
    with suppress(StoreFailure):  # hindsight is no reason to halt
        waiting = await desk.store.read(lambda tx: _followed(tx, account))
        if not waiting:
            return
        row, instrument = min(waiting, key=lambda each: each[0].looked_at_ns)
        if not 0 <= desk.clock() - row.looked_at_ns < _RESTS_NS:
            await _look_at(desk, account, instrument)
            await desk.store.write(lambda tx: _store_price(tx, account, instrument))


async def follow_all(desk: Desk, account: Account) -> None:
    """Only for a simulated venue, where a read costs nothing."""
    with suppress(StoreFailure):
        for _, instrument in await desk.store.read(lambda tx: _followed(tx, account)):
            await _look_at(desk, account, instrument)


def latest_price(row: FollowedRow, market_ref: str, memory: Books) -> Pricing:
    """The stored one, unless the market has been read since for any other reason."""
    stored, seen = Pricing(Bounds(row.low, row.high), row.quoted_at_ns), memory.prices.get(market_ref)
    return seen if seen and seen.quoted_at_ns >= stored.quoted_at_ns else stored


def _followed(tx: Tx, account: Account) -> list[tuple[FollowedRow, InstrumentRow]]:
    return [(row, tx.get(InstrumentRow, row.instrument_id)) for row in hindsight.followed(tx, account.name)]


async def _look_at(desk: Desk, account: Account, instrument: InstrumentRow) -> None:
    ref = instrument.ref
    market = await or_refusal(account.market(ref))
    if isinstance(market, Refusal):
        if market.code is Code.NOT_FOUND:
            account.books.prices[ref] = Pricing(any_price(instrument.kind), desk.clock())
    elif (price := market.settled_price) is not None:
        await desk.store.write(lambda tx: hindsight.settle(tx, instrument.id, price))
    else:
        book = await or_refusal(account.book(ref))
        if not isinstance(book, Refusal) or book.code is not Code.VENUE_UNAVAILABLE:
            positions = account.snapshot.positions if account.snapshot else []
            note_book(account, market, None if isinstance(book, Refusal) else book, positions, desk.clock())


def _store_price(tx: Tx, account: Account, instrument: InstrumentRow) -> None:
    if row := tx.find(FollowedRow, instrument.id):
        pricing = latest_price(row, instrument.ref, account.books)
        row.low, row.high, row.quoted_at_ns = pricing.bounds.low, pricing.bounds.high, pricing.quoted_at_ns
        row.looked_at_ns = tx.now_ns
        # Some venues tell how a market ended only to those who held it.
        for paid in books.adjustments(tx, tx.get(AccountRow, account.name), "settlement", instrument.id):
            if paid.price is not None:
                hindsight.settle(tx, instrument.id, paid.price)
