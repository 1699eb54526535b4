"""Keep a price for each market that an account holds, within what the venue's rate limit allows."""

import asyncio
import random
from collections.abc import Collection
from decimal import Decimal

from signoff_server.core.candidate import QUOTE_STALE_NS
from signoff_server.core.hours import as_shut
from signoff_server.core.market import Book, Market, Quote
from signoff_server.core.marks import Pricing, any_price, price_from
from signoff_server.core.records import Position
from signoff_server.desk.context.account import Account
from signoff_server.desk.context.desk import Desk
from signoff_server.desk.marketdata.instruments import listings
from signoff_server.desk.marketdata.markets import venue_with
from signoff_server.venues.protocol import HasQuotes
from signoff_shared.clock import MINUTE_NS
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal, or_none, or_refusal
from signoff_shared.orders import MarketKind, on_side

BOOKS_A_PASS = 8  # each costs two calls to a real venue
QUOTES_A_CALL = 100
_WAITING_QUOTE_LIFE_NS = QUOTE_STALE_NS // 3
_UNHELD_PRICE_LIFE_NS = 15 * MINUTE_NS


def note_book(
    account: Account, market: Market, book: Book | None, positions: list[Position], now_ns: int
) -> Pricing:
    """`book` is `None` where the market has none. A venue without books may still list a price."""
    quote = book.quote(market) if book else Quote(None, None, market.last_price, now_ns)
    if market.is_shut(now_ns):
        quote = as_shut(quote, now_ns)
    value = _venue_value(positions, market.ref)
    if value is None and book is None and market.state == "trading":
        value = next(iter(market.indicative_prices), None)
    return _note(account, market.ref, quote, value, market.kind)


def mark_of(desk: Desk, account_name: str, market: Market, book: Book) -> Decimal | None:
    """The YES price at which the ledger would value it, given this book."""
    account = desk.account(account_name)
    positions = account.snapshot.positions if account.snapshot else []
    mark = note_book(account, market, book, positions, desk.clock()).mark
    return mark.price if mark else None


def is_in_doubt(account: Account, market: Market, book: Book) -> bool:
    """Whether a corporate action may be behind this book, which may be newer than the market's mark."""
    before = pricing.last_mark if (pricing := account.books.prices.get(market.ref)) else None
    mark = price_from(book.quote(market), before, None, market.kind).mark
    return account.books.actions.judge(market.ref, market, before, mark, book.as_of_ns) is not None


def watched_book(account: Account, ref: str, now_ns: int) -> Book | None:
    """The last that was read, if it is fresh. Where the venue has no book, its price stands in for one."""
    book, pricing = account.last_book(ref), account.books.prices.get(ref)
    positions = account.last_positions()
    if book is None and positions and (value := _venue_value(positions.value, ref)) is not None:
        book = Book((), (), positions.asked_at_ns, venue_mark=value)  # as of its reading, not of its noting
    elif book is None and pricing and pricing.mark and pricing.mark.at_ns == pricing.quoted_at_ns:
        book = Book((), (), pricing.quoted_at_ns, venue_mark=pricing.mark.price)
    return book if book and now_ns - book.as_of_ns <= QUOTE_STALE_NS else None


async def refresh_prices(
    desk: Desk, account: Account, held: Collection[str], waited_on: list[str], positions: list[Position]
) -> None:
    """Markets take turns when there are more than one pass can read. Each mark shows its age."""
    books = account.books
    wanted = dict.fromkeys([*held, *waited_on])
    books.price_turns = {ref: books.price_turns.get(ref, 0) for ref in wanted}
    turn = max(books.price_turns.values(), default=0) + 1
    singly = list(wanted)
    if len(wanted) > BOOKS_A_PASS and account.offers(HasQuotes):
        # A waiting order's warnings need its whole book. Until its turn comes, a quote keeps its mark fresh.
        singly = [*await _read_held(desk, account, held, positions, turn), *waited_on]
        aged_at_ns = desk.clock() - _WAITING_QUOTE_LIFE_NS
        aged = [
            ref for ref in waited_on if ref in books.prices and books.prices[ref].quoted_at_ns < aged_at_ns
        ]
        await _read_quotes(desk, account, aged, positions)
    singly = sorted(dict.fromkeys(singly), key=books.price_turns.__getitem__)
    singly = singly if account.capabilities.simulated else singly[:BOOKS_A_PASS]
    books.price_turns |= dict.fromkeys(singly, turn)
    await asyncio.gather(*(read_book(desk, account, ref, positions) for ref in singly))
    for name in [name for name in books.unread if name.startswith("market ")]:
        if name.removeprefix("market ") not in wanted:
            del books.unread[name]
    books.prices = {
        ref: pricing
        for ref, pricing in books.prices.items()
        if ref in wanted or desk.clock() - pricing.quoted_at_ns < _UNHELD_PRICE_LIFE_NS
    }


async def read_hours(desk: Desk, account: Account, refs: Collection[str]) -> None:
    """Read the spot markets whose hours are not known, or have run out. Hours are good for some days."""
    now_ns = desk.clock()
    due = [
        ref
        for ref in refs
        if (account.name, ref) in desk.instrument_ids and _kind(desk, account, ref) == "spot"
        for market in [account.last_market(ref)]
        if market is None or (market.hours is not None and market.trading_day(now_ns) is None)
    ]
    chosen = random.sample(due, min(len(due), BOOKS_A_PASS))  # so that one that always fails starves none
    await asyncio.gather(*(or_none(account.market(ref)) for ref in chosen))


async def read_marks(desk: Desk, account: Account, refs: list[str], positions: list[Position]) -> None:
    """Now, for a reader: a few that have no price, or all of a few."""
    due = refs if len(refs) <= BOOKS_A_PASS else [ref for ref in refs if ref not in account.books.prices]
    await asyncio.gather(*(read_book(desk, account, ref, positions) for ref in due[:BOOKS_A_PASS]))


async def _read_held(
    desk: Desk, account: Account, held: Collection[str], positions: list[Position], turn: int
) -> list[str]:
    """All that were never read, or else one call's worth. Returns those that the venue left out."""
    turns = account.books.price_turns
    due = sorted(held, key=turns.__getitem__)[: max(QUOTES_A_CALL, sum(not turns[ref] for ref in held))]
    quoted = await _read_quotes(desk, account, due, positions)
    turns |= dict.fromkeys(quoted, turn)
    left_out = [ref for ref in due if ref not in quoted]
    for ref in left_out:
        _lose_if_stale(desk, account, ref)
    return left_out


async def _read_quotes(
    desk: Desk, account: Account, refs: list[str], positions: list[Position]
) -> Collection[str]:
    """Returns those that the venue quoted."""
    venue = venue_with(account, HasQuotes)
    quotes: dict[str, Quote] = {}
    for start in range(0, len(refs), QUOTES_A_CALL):
        quotes |= await or_none(account.ask(venue.quotes(refs[start : start + QUOTES_A_CALL]))) or {}
    valued = [position for position in positions if position.mark is not None]
    await read_hours(desk, account, quotes)
    for ref, quote in quotes.items():
        kind, market, now_ns = _kind(desk, account, ref), account.last_market(ref), desk.clock()
        may_be_shut = market.is_shut(now_ns) if market else kind == "spot"
        _note(account, ref, as_shut(quote, now_ns) if may_be_shut else quote, _venue_value(valued, ref), kind)
    return quotes.keys()


async def read_book(desk: Desk, account: Account, ref: str, positions: list[Position]) -> None:
    market, book = await asyncio.gather(or_refusal(account.market(ref)), or_refusal(account.book(ref)))
    if isinstance(market, Refusal):
        _lose_if_stale(desk, account, ref, is_gone=market.code is Code.NOT_FOUND)
        account.books.unread[f"market {ref}"] = market.cause
        return
    await listings(desk, account, [market])  # it may have been only a placeholder
    if isinstance(book, Refusal) and book.code is Code.VENUE_UNAVAILABLE:
        _lose_if_stale(desk, account, ref)
    else:
        note_book(account, market, None if isinstance(book, Refusal) else book, positions, desk.clock())


def _note(account: Account, ref: str, quote: Quote, value: Decimal | None, kind: MarketKind) -> Pricing:
    before = account.books.prices.get(ref)
    pricing = price_from(quote, before.last_mark if before else None, value, kind)
    last_mark = before.last_mark if before else None
    doubt = account.books.actions.judge(
        ref, account.last_market(ref), last_mark, pricing.mark, quote.as_of_ns
    )
    # The caller still gets the price, since a close needs no more than that.
    account.books.prices[ref] = Pricing(any_price(kind), quote.as_of_ns, last_mark) if doubt else pricing
    account.books.unread.pop(f"market {ref}", None)
    if ref in account.stop_watch.protections:
        account.stop_wakeup.set()
    return pricing


def _lose_if_stale(desk: Desk, account: Account, ref: str, *, is_gone: bool = False) -> None:
    """A market that has not been read since the start has no price to lose."""
    pricing = account.books.prices.get(ref) if (account.name, ref) in desk.instrument_ids else None
    if pricing and (is_gone or desk.clock() - pricing.quoted_at_ns > QUOTE_STALE_NS):
        account.books.prices[ref] = pricing.unquoted(_kind(desk, account, ref))


def _venue_value(positions: list[Position], ref: str) -> Decimal | None:
    values = (
        on_side(held.mark, held.side)
        for held in positions
        if held.market_ref == ref and held.mark is not None
    )
    return next(values, None)


def _kind(desk: Desk, account: Account, ref: str) -> MarketKind:
    return desk.instrument_names[desk.instrument_ids[account.name, ref]].kind
