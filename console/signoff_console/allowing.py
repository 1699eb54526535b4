"""An agent's allowlist as an operator types it, and what its patterns match now."""

import asyncio
import re
from collections.abc import Sequence
from dataclasses import dataclass

from signoff_console import markets
from signoff_console.client import OperatorClient
from signoff_shared.allowlist import Allowlist, check_pattern, is_within, patterns_in
from signoff_shared.api.markets import MarketPage
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.parsing import as_id, is_no_limit
from signoff_shared.text import clip, counted

_MOST_NAMED = 6


@dataclass(frozen=True)
class Preview:
    text: str
    is_doubtful: bool  # nothing was found, or the venue could not be asked


def typed_entries(typed: str) -> list[str] | None:
    """Parted by commas or spaces. `None`: every market. Raises ValueError with what to correct."""
    entries = [each.strip("\"'“”") for each in re.findall(r"[^,\s]+", typed)]
    if not entries or not all(entries) or any(map(is_no_limit, entries)):
        raise ValueError(f"{typed!r} could mean every market or none. Name markets, or say all or nothing.")
    if len(entries) == 1 and entries[0].lower() in ("all", "nothing"):
        return None if entries[0].lower() == "all" else []
    for each in typed_patterns(entries):
        check_pattern(each)
    return entries


def typed_patterns(entries: Sequence[str] | None) -> list[str]:
    return [each for each in entries or () if "*" in each]


async def allowlist_of(
    client: OperatorClient, accounts: Sequence[str], entries: list[str], before: Allowlist | None
) -> list[int | str]:
    """A symbol or a link becomes its market's id. Raises ValueError if it is on several of the accounts.

    A symbol that one of the agent's patterns matched stays a symbol, so the change is seen to be stricter.
    """
    ids, patterns, old_patterns = set[int](), {}, tuple(patterns_in(before))
    for typed in entries:
        if number := as_id(typed):
            ids.add(number)
        elif "*" in typed or typed in old_patterns:
            patterns[typed.casefold()] = typed
        else:
            instrument_id, symbol = await _market_named(client, accounts, typed)
            if symbol[:1].isalpha() and is_within((symbol,), old_patterns):
                patterns[symbol.casefold()] = symbol
            else:
                ids.add(instrument_id)
    return [*sorted(ids), *patterns.values()]


async def preview(client: OperatorClient, accounts: Sequence[str], pattern: str) -> Preview:
    async def search(account: str) -> MarketPage:
        *_, page = [each async for each in markets.search(client, account, pattern)]
        return page

    pages = await asyncio.gather(*map(search, accounts))
    symbols = sorted(clip(market.symbol, 60) for page in pages for market in page.markets)
    named = ", ".join(symbols[:_MOST_NAMED]) + (", …" if len(symbols) > _MOST_NAMED else ".")
    if problem := next((page.problem for page in pages if page.problem), None):
        seen = f" It matches {counted(len(symbols), 'market')} seen before: {named}" if symbols else ""
        return Preview(f"{pattern} could not be looked up. {problem}{seen}", is_doubtful=True)
    is_whole = not any(page.next_cursor for page in pages)
    if not symbols:
        text = f"{pattern} matches no open market that a search finds. It would cover one listed later."
        return Preview(text, is_doubtful=True)
    count = ("" if is_whole else "at least ") + counted(len(symbols), "open market")
    return Preview(f"{pattern} matches {count}: {named}", is_doubtful=False)


async def _market_named(client: OperatorClient, accounts: Sequence[str], typed: str) -> tuple[int, str]:
    """Its id and symbol, on whichever one of the accounts has it."""
    found, refusals = {}, []
    for account in accounts:
        try:
            market = await client.resolve_market(typed, account)
        except Refusal as refusal:
            if refusal.code is not Code.NOT_FOUND:
                raise
            refusals.append(refusal)
        else:
            found[market.instrument_id] = market.symbol
    if len(found) > 1:
        choices = " or ".join(map(str, sorted(found)))
        raise ValueError(f"{typed} is on several accounts. Give its id: {choices}.")
    if not found:
        raise refusals[0]
    return found.popitem()
