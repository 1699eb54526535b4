"""Search an account's markets by the words that a person would say."""

import asyncio
import re
from dataclasses import dataclass

from signoff_server.core.records import MarketQuery
from signoff_server.desk.marketdata.instruments import Listing
from signoff_server.desk.marketdata.markets import MarketData
from signoff_shared.errors import or_none

# Most venues want every word in the title, and these are in a request more often than in its market.
_FILLER = frozenset(
    "a an the of on in at to for by is be will that whether buy sell bet market markets odds".split()  # noqa: SIM905
)
_ORDER = re.compile(
    r"^\s*(buy|sell|bet)\s+\$?[\d.,]+(\s+(dollars?|contracts?|shares?|worth|yes|no)\b)*", re.I
)
_MOST_TRIED_ALONE = 4


@dataclass(frozen=True)
class Matches:
    listings: list[Listing]
    next_cursor: str | None = None
    is_partial: bool = False  # no market has all the words, and these have some


def key_words(text: str) -> list[str]:
    """Of "buy $20 of the Fed cut?", "Fed" and "cut". A symbol or a link is one word."""
    words = [bare for word in _ORDER.sub("", text).split() if (bare := word.strip("?!.,;:\"'“”()"))]
    words = [re.sub(r"^(\$|stock:)(?=[A-Za-z])", "", word) for word in words]  # "$AAPL"
    return [word for word in words if word.casefold() not in _FILLER] or words


async def search_by_words(markets: MarketData, text: str, limit: int, cursor: str | None) -> Matches:
    """Open markets with all the words. If there are none, those with the most of them."""
    words = key_words(text)
    page = await markets.list_markets(MarketQuery(" ".join(words) or None, limit=limit, cursor=cursor))
    stems = list(dict.fromkeys(map(_stem, words)))
    if page.items or page.next_cursor or cursor or stems == [text.strip().casefold()] or not stems:
        return Matches(page.items, page.next_cursor)

    def shared_words(listing: Listing) -> int:
        name = f"{listing.market.symbol} {listing.market.title}".casefold()
        return sum(stem in name for stem in stems)

    alone = (MarketQuery(stem) for stem in stems[:_MOST_TRIED_ALONE])
    pages = await asyncio.gather(*(or_none(markets.list_markets(query)) for query in alone))
    found = {each.instrument_id: each for page in pages if page for each in page.items}
    best = sorted(found.values(), key=shared_words, reverse=True)[:limit]
    return Matches(best, is_partial=any(shared_words(each) < len(stems) for each in best))


def _stem(word: str) -> str:
    """A title that has "cuts" has "cut" too."""
    return re.sub(r"(?<=[a-z]{3})(['’]s|s)$", "", word.casefold())
