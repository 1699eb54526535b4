"""Lists of markets for an operator: a search, the markets of a watchlist, and their prices.

Nothing here runs unless a client asks, and a venue's answer serves every operator for a while.
"""

import asyncio
from collections.abc import Awaitable, Callable, Hashable
from contextlib import suppress
from typing import TypeVar

from signoff_server.core.hours import as_shut
from signoff_server.core.market import Market, Quote
from signoff_server.core.marks import price_from
from signoff_server.core.records import MarketQuery
from signoff_server.desk.context.account import READ_TIMEOUT_S, Account
from signoff_server.desk.context.desk import Desk
from signoff_server.desk.context.views import as_instrument_view
from signoff_server.desk.marketdata.instruments import seen_before
from signoff_server.desk.marketdata.markets import MarketData, venue_with
from signoff_server.desk.marketdata.resolving import (
    Resolved,
    accounts_for_link,
    by_ids,
    spot_named,
    stored_as,
)
from signoff_server.store.corporate_actions import successors
from signoff_server.store.instruments import instruments_matching
from signoff_server.venues.protocol import HasQuotes
from signoff_server.venues.remote.addresses import is_address
from signoff_shared.allowlist import check_pattern, matches
from signoff_shared.api.markets import MOST_AT_ONCE, MarketPage, MarketView, QuoteView
from signoff_shared.api.views import InstrumentView
from signoff_shared.clock import SECOND_NS
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal, or_none, or_refusal

T = TypeVar("T")

MARKET_KEPT_S = 30
QUOTES_KEPT_S = 3  # where one call quotes them all
LISTED_BOOK_KEPT_S = 30  # where each price costs a call or two
_MOST_SEEN_BEFORE = 20  # that a search by pattern reads again
_READS_AT_A_TIME = 4  # so that an approval's reads never queue behind many


async def search(desk: Desk, account_name: str | None, text: str, cursor: str | None) -> MarketPage:
    """Open markets with these words, of this pattern or at this link, after any with that id or symbol."""
    account, text = desk.account(account_name or next(iter(desk.accounts))), text.strip()
    if is_address(text) and account not in accounts_for_link(list(desk.accounts.values()), text):
        return MarketPage(markets=[])
    if "*" in text and " " not in text and not is_address(text):
        return await _search_by_pattern(desk, account, text, cursor)
    query = MarketQuery(text or None, cursor=cursor)
    named = [] if cursor else [each for each in await stored_as(desk, text) if each.account is account]
    named += [] if cursor else await spot_named(desk, [account], text)
    page = await or_refusal(MarketData(desk, account.name).list_markets(query))
    if isinstance(page, Refusal):
        if page.code is Code.INVALID_ARGUMENT:
            raise page
        seen = [*(each.instrument for each in named), *await seen_before(desk, account, query)]
        unread = {each.instrument_id: market_view(account, each, None) for each in seen}
        return MarketPage(markets=[] if cursor else list(unread.values()), problem=page.cause)
    views = [await described(each) for each in named]
    views += [
        market_view(account, desk.instrument_views[each.instrument_id], each.market) for each in page.items
    ]
    unique = {each.instrument_id: each for each in views}
    return MarketPage(markets=list(unique.values()), next_cursor=page.next_cursor)


async def _search_by_pattern(desk: Desk, account: Account, pattern: str, cursor: str | None) -> MarketPage:
    """The open markets that it would allow. The venue is searched for the longest text in it."""
    try:
        check_pattern(pattern)
    except ValueError as error:
        raise Refusal(Code.INVALID_ARGUMENT, f"That is no pattern: {error}.") from None
    text, markets = max(pattern.split("*"), key=len) or None, MarketData(desk, account.name)
    rows = await desk.store.read(lambda tx: instruments_matching(tx, account.name, [pattern], MOST_AT_ONCE))
    page = await or_refusal(markets.list_markets(MarketQuery(text, cursor=cursor, is_fragment=True)))
    if isinstance(page, Refusal):
        if page.code is Code.INVALID_ARGUMENT:
            raise page
        seen = [market_view(account, as_instrument_view(row), None) for row in rows]
        return MarketPage(markets=[] if cursor else seen, problem=page.cause)
    listed = page.items
    if page.next_cursor and not cursor:  # it may be given up, so begin with any series of that very name
        named = await or_none(markets.list_markets(MarketQuery(text)))
        listed = [*(named.items if named else ()), *listed]
    views = {
        each.instrument_id: market_view(account, desk.instrument_views[each.instrument_id], each.market)
        for each in listed
    }
    # A venue's search may not look at every part of a symbol.
    missed = [] if cursor else [row.id for row in rows if row.id not in views][:_MOST_SEEN_BEFORE]
    found = [*views.values(), *(each for each in await describe(desk, missed) if each.state == "trading")]
    matching = [each for each in found if matches(pattern, each.symbol)]
    return MarketPage(markets=matching, next_cursor=page.next_cursor)


async def describe(desk: Desk, instrument_ids: list[int]) -> list[MarketView]:
    """In the order asked. An id that names no market is left out."""
    found = await by_ids(desk, instrument_ids)
    await _few_at_a_time(found, described)
    views = [market_view(each.account, each.instrument, each.account.last_market(each.ref)) for each in found]
    became = await desk.store.read(lambda tx: successors(tx, instrument_ids))
    # A symbol that still trades has been given to another company.
    return [
        each
        if each.state == "trading"
        else each.model_copy(update={"became_id": became.get(each.instrument_id)})
        for each in views
    ]


async def described(found: Resolved) -> MarketView:
    return market_view(found.account, found.instrument, await or_none(recent_market(found)))


async def quotes(
    desk: Desk, instrument_ids: list[int], within_s: float | None = None
) -> dict[int, QuoteView]:
    """A market that its venue does not quote in time is left out."""
    found = await by_ids(desk, instrument_ids)
    views: dict[int, QuoteView] = {}

    async def read_all_of(account: Account) -> None:
        if not (its := [each for each in found if each.account is account]):
            return
        if account.offers(HasQuotes):
            venue, refs = venue_with(account, HasQuotes), sorted(each.ref for each in its)
            read = await or_none(kept(account, ("quotes", *refs), lambda: venue.quotes(refs), QUOTES_KEPT_S))
            for each in its:
                if read and each.ref in read:
                    views[each.instrument.instrument_id] = quote_view(each, read[each.ref])
        else:
            await _few_at_a_time(its, read_one)

    async def read_one(one: Resolved) -> None:
        account, ref = one.account, one.ref
        book = await or_refusal(
            kept(account, ("book", ref), lambda: account.venue.book(ref), LISTED_BOOK_KEPT_S)
        )
        if not isinstance(book, Refusal):
            views[one.instrument.instrument_id] = quote_view(one, book.quote())
        elif book.code is Code.NO_QUOTE and (market := await or_none(recent_market(one))):
            views[one.instrument.instrument_id] = listed_price(market, desk.clock())

    with suppress(TimeoutError):
        async with asyncio.timeout(within_s):
            await asyncio.gather(*map(read_all_of, desk.accounts.values()))
    return views


async def kept(account: Account, key: Hashable, call: Callable[[], Awaitable[T]], for_s: int) -> T:
    """The venue is asked only if nobody has asked it within `for_s`."""
    keeps = for_s * SECOND_NS // (account.capabilities.reads_keep_ns or SECOND_NS)
    return (await account.shared(key, call, keeps=max(keeps, 1))).value


async def recent_market(found: Resolved) -> Market:
    account, ref = found.account, found.ref
    return await kept(account, ("market", ref), lambda: account.venue.market(ref), MARKET_KEPT_S)


def market_view(account: Account, instrument: InstrumentView, market: Market | None) -> MarketView:
    """The venue's present name for it wins over the stored one."""
    fields = dict(instrument) | {"account": account.name, "state": "unknown"}
    if market:
        names = ("symbol", "title", "state", "closes_at_ns", "settled_price")
        fields |= {name: getattr(market, name) for name in names}
        if market.hours is not None:
            fields["hours_ns"] = [(day.opens_at_ns, day.shuts_at_ns) for day in market.hours]
    return MarketView(**fields)


def quote_view(found: Resolved, quote: Quote) -> QuoteView:
    """Looking changes no mark in the books."""
    before = found.account.books.prices.get(found.ref)
    market = found.account.last_market(found.ref)
    believed = as_shut(quote, quote.as_of_ns) if market and market.is_shut(quote.as_of_ns) else quote
    mark = price_from(believed, before.last_mark if before else None, None, found.instrument.kind).mark
    return QuoteView(
        bid=quote.bid,
        ask=quote.ask,
        last=quote.last_price,
        mark=mark.price if mark else None,
        as_of_ns=quote.as_of_ns,
    )


def listed_price(market: Market, now_ns: int) -> QuoteView:
    """On a venue that has no books, and may still list a price."""
    mark = next(iter(market.indicative_prices), None) if market.state == "trading" else None
    return QuoteView(bid=None, ask=None, last=market.last_price, mark=mark, as_of_ns=now_ns)


async def _few_at_a_time(found: list[Resolved], read: Callable[[Resolved], Awaitable[object]]) -> None:
    """It stops when its time is up. What was read is kept, so the next call gets further."""
    turns = {each.account: asyncio.Semaphore(_READS_AT_A_TIME) for each in found}

    async def in_turn(one: Resolved) -> None:
        async with turns[one.account]:
            await read(one)

    with suppress(TimeoutError):
        async with asyncio.timeout(READ_TIMEOUT_S):
            await asyncio.gather(*map(in_turn, found))
