"""Find the one market that an operator means by an id, a symbol or a pasted link."""

import asyncio
import re
from collections.abc import Collection
from dataclasses import dataclass
from difflib import get_close_matches

from signoff_server.core.records import MarketQuery, Page
from signoff_server.desk.context.account import Account
from signoff_server.desk.context.desk import Desk
from signoff_server.desk.marketdata.instruments import Listing, remember, seen_before
from signoff_server.desk.marketdata.markets import MarketData
from signoff_server.desk.marketdata.tickers import as_stock, coin_named_like, spot_symbols
from signoff_server.store.instruments import instruments_by_id, instruments_with_symbol
from signoff_server.store.records import InstrumentRow
from signoff_server.store.tx import Tx
from signoff_server.venues.remote.addresses import is_address, is_at
from signoff_shared.api.views import InstrumentView
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal, or_none, or_refusal
from signoff_shared.text import clip

_ID = re.compile(r"#?\s*0*([1-9][0-9]{0,14})")
_AROUND = " \t\r\n\"'`<>“”,"  # what a copy from a chat or a list brings along
_MOST_NAMED, _MOST_SUGGESTED, _MOST_COMPARED = 8, 3, 1000
_SEARCH_HINT = "`signoff markets WORDS` searches the titles, and shows each id and symbol."


@dataclass(frozen=True)
class Resolved:
    account: Account
    instrument: InstrumentView
    ref: str  # the venue's own id


async def resolve_market(
    desk: Desk, typed: str, account_name: str | None = None, *, prefer: Collection[int] = ()
) -> Resolved:
    """On the named account, or on any. An id, or a symbol seen before, works while the venue is away.

    Of several matches, those in `prefer` win, such as the instruments that are held. It refuses with
    `not_found` and the nearest symbols, with `invalid_argument` and the choices, or with `venue_unavailable`.
    """
    accounts = [desk.account(account_name)] if account_name else list(desk.accounts.values())
    if not (text := typed.strip(_AROUND)):
        raise Refusal(Code.INVALID_ARGUMENT, "No market is named.", hint="Give its id, symbol or link.")
    if is_address(text):
        found = await _by_link(desk, accounts, text)
    else:
        found = await _by_name(desk, accounts, text, prefer)
    by_id = {each.instrument.instrument_id: each for each in found}
    found = [each for number, each in by_id.items() if number in prefer] or list(by_id.values())
    if len(found) > 1:
        raise _ambiguous("That link" if is_address(text) else clip(text, 60), found)
    return found[0]


async def by_ids(desk: Desk, instrument_ids: list[int]) -> list[Resolved]:
    """In the order given. One that is on no account of this server is left out."""
    rows = {row.id: row for row in await desk.store.read(lambda tx: instruments_by_id(tx, instrument_ids))}
    return _resolved(desk, [rows[each] for each in instrument_ids if each in rows])


async def stored_as(desk: Desk, text: str) -> list[Resolved]:
    """The markets seen before that have this as their id or symbol."""

    def read(tx: Tx) -> list[InstrumentRow]:
        by_id = tx.find(InstrumentRow, int(number[1])) if (number := _ID.fullmatch(text)) else None
        by_symbol = instruments_with_symbol(tx, text) if text.isprintable() else []
        return list({row.id: row for row in (by_id, *by_symbol) if row}.values())

    return _resolved(desk, await desk.store.read(read)) if text else []


async def spot_named(desk: Desk, accounts: list[Account], text: str, *, asks: bool = True) -> list[Resolved]:
    """The stocks and coins that it may stand for. If it `asks`, also those that were never seen before."""
    found = []
    for symbol in spot_symbols(text):
        its = [each for each in await stored_as(desk, symbol) if each.account in accounts]
        unasked = [
            account for account in accounts if asks and all(each.account is not account for each in its)
        ]
        listed, _ = await _search(desk, unasked, MarketQuery(symbol, kind="spot"))
        found += [*its, *(each for each in listed if each.instrument.symbol.upper() == symbol)]
    return [each for each in found if each.instrument.kind == "spot"]


async def stocks_named_like_coins(desk: Desk, account_name: str, symbols: Collection[str]) -> set[str]:
    """Those of the symbols that, among the account's markets seen before, name both a stock and a coin."""

    def read(tx: Tx) -> set[str]:
        def is_listed(symbol: str | None) -> bool:
            stored = instruments_with_symbol(tx, symbol) if symbol else []
            return any(row.account == account_name and row.kind == "spot" for row in stored)

        return {symbol for symbol in symbols if is_listed(coin_named_like(symbol)) and is_listed(symbol)}

    return await desk.store.read(read)


def accounts_for_link(accounts: list[Account], link: str) -> list[Account]:
    """Those that trade at the link's site. It refuses if none does."""
    if able := [each for each in accounts if is_at(link, *each.sites)]:
        return able
    who = f"Account {accounts[0].name} takes no" if len(accounts) == 1 else "No account takes a"
    sites = ", ".join(sorted({each.sites[0] for each in accounts if each.sites}))
    hint = "Give the market's symbol" + (f", or a link to {sites}." if sites else " instead.")
    raise Refusal(Code.NOT_FOUND, f"{who} link to that site.", hint=hint)


async def _by_link(desk: Desk, accounts: list[Account], link: str) -> list[Resolved]:
    """A link to an event names all of its markets. Those that have ended count only if all have."""
    accounts = accounts_for_link(accounts, link)
    for trading_only in (True, False):
        found, failure = await _search(desk, accounts, MarketQuery(link, trading_only=trading_only))
        if found:
            return found
        if failure:
            raise failure
    raise Refusal(Code.NOT_FOUND, "The venue has no market at that link.", hint=_SEARCH_HINT)


async def _by_name(desk: Desk, accounts: list[Account], text: str, prefer: Collection[int]) -> list[Resolved]:
    stored = await stored_as(desk, text)
    found = [each for each in stored if each.account in accounts]
    found += await spot_named(desk, accounts, text, asks=False)
    is_id = _ID.fullmatch(text) is not None
    if (is_id and found) or any(each.instrument.instrument_id in prefer for each in found):
        return found
    if is_id and stored:
        other = stored[0]
        cause = f"Market {clip(text, 20)} is {_symbol(other)}, on account {other.account.name}."
        raise Refusal(Code.NOT_FOUND, cause, hint=f"Name that account, or a market of {accounts[0].name}.")
    unasked = [account for account in accounts if all(each.account is not account for each in found)]
    near, failure = await _search(desk, unasked, MarketQuery(text, trading_only=False))
    found += [each for each in near if each.instrument.symbol.casefold() == text.casefold()]
    # "BTC" may be a fund's ticker and a coin's as well. Which it is must not depend on what was seen before.
    others = {each.account for each in found if each.instrument.kind != "spot"}
    found += await spot_named(desk, [each for each in accounts if each not in others], text)
    if found:
        return found
    if is_id:
        raise Refusal(Code.NOT_FOUND, f"No market has the id {clip(text, 20)}.", hint=_SEARCH_HINT)
    nearest = await _nearest(desk, accounts, text, near)
    guess = f" Did you mean {' or '.join(clip(symbol, 80) for symbol in nearest)}?" if nearest else ""
    if failure:
        cause = f"Signoff has not seen the symbol {clip(text, 60)}. {failure.cause}{guess}"
        raise Refusal(failure.code, cause, hint=failure.hint, nearest=list(nearest))
    cause = f"No market has the symbol {clip(text, 60)}.{guess}"
    raise Refusal(Code.NOT_FOUND, cause, hint=_SEARCH_HINT, nearest=list(nearest))


async def _search(
    desk: Desk, accounts: list[Account], query: MarketQuery
) -> tuple[list[Resolved], Refusal | None]:
    """What the accounts' venues list, and why the first that failed did."""
    pages: list[Page[Listing] | Refusal] = await asyncio.gather(
        *(or_refusal(MarketData(desk, account.name).list_markets(query)) for account in accounts)
    )
    found, failure = [], None
    for account, page in zip(accounts, pages, strict=True):
        if isinstance(page, Refusal):
            failure = failure or Refusal(page.code, f"Account {account.name}: {page.cause}", hint=page.hint)
        else:
            found += [
                Resolved(account, desk.instrument_views[each.instrument_id], each.market.ref)
                for each in page.items
            ]
    return found, failure


async def _nearest(desk: Desk, accounts: list[Account], text: str, near: list[Resolved]) -> list[str]:
    """Symbols that are spelt like it, or else those of the markets that a search for it found."""
    symbols = [each.instrument.symbol for each in near]
    for account in accounts:
        if not near:
            await or_none(
                MarketData(desk, account.name).list_markets(MarketQuery())
            )  # which stores what it lists
        symbols += [
            each.symbol for each in await seen_before(desk, account, MarketQuery(limit=_MOST_COMPARED))
        ]
    spellings = {symbol.casefold(): symbol for symbol in symbols}
    alike = get_close_matches(text[:100].casefold(), spellings, _MOST_SUGGESTED)
    nearest = [spellings[each] for each in alike] or symbols[: len(near)]
    return list(dict.fromkeys(nearest))[:_MOST_SUGGESTED]


def _resolved(desk: Desk, rows: list[InstrumentRow]) -> list[Resolved]:
    remember(desk, rows := [row for row in rows if row.account in desk.accounts])
    return [Resolved(desk.accounts[row.account], desk.instrument_views[row.id], row.ref) for row in rows]


def _ambiguous(what: str, found: list[Resolved]) -> Refusal:
    choices = [
        f"{_choice(each)} on {each.account.name} (id {each.instrument.instrument_id})"
        for each in found[:_MOST_NAMED]
    ]
    more = ", and more" if found[_MOST_NAMED:] else ""
    on_several = len({each.account.name for each in found}) > 1
    return Refusal(
        Code.INVALID_ARGUMENT,
        f"{what} names more than one market: {', '.join(choices)}{more}.",
        hint=f"Give the {'id' if on_several else 'symbol or the id'} of the one you mean"
        + (", or name the account." if on_several else "."),
        instrument_ids=[each.instrument.instrument_id for each in found],
    )


def _choice(resolved: Resolved) -> str:
    if resolved.instrument.unit != "share":
        return _symbol(resolved)
    return f'{as_stock(_symbol(resolved))} "{clip(resolved.instrument.title, 40)}"'


def _symbol(resolved: Resolved) -> str:
    return clip(resolved.instrument.symbol, 80)
