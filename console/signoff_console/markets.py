"""How the commands and the console search for markets, and the words that both use for one."""

from collections.abc import AsyncIterator

from signoff_console.client import OperatorClient
from signoff_shared.api.markets import MarketPage, MarketView, QuoteView
from signoff_shared.clock import DAY_NS, local_moment, local_time, span
from signoff_shared.money import usd_price
from signoff_shared.orders import Side, on_side

ENOUGH_MARKETS, _MOST_PAGES = 50, 8
_ENDLESS = ("perp", "spot")
_CENTURY_NS = 36_500 * DAY_NS  # a date beyond that is a venue's way of giving none


async def search(client: OperatorClient, account: str, words: str) -> AsyncIterator[MarketPage]:
    """All that has been found so far, after each page. A venue with no search of its own needs several."""
    found: dict[int, MarketView] = {}
    cursor = None
    for _ in range(_MOST_PAGES):
        page = await client.markets(account, words, cursor)
        found |= {each.instrument_id: each for each in page.markets}
        yield page.model_copy(update={"markets": list(found.values())})
        if (cursor := page.next_cursor) is None or len(found) >= ENOUGH_MARKETS:
            return


def kind(market: MarketView) -> str:
    if market.kind == "spot":
        return "shares" if market.unit == "share" else "coin"
    return "perpetual" if market.kind == "perp" else market.kind


def ending(market: MarketView, now_ns: int, *, is_brief: bool = False) -> str:
    """For a list: "42 days", "never" or "settled". If it `is_brief`, hours are just "open" or "shut"."""
    if market.state != "trading":
        return "?" if market.state == "unknown" else market.state
    if market.hours_ns is not None:
        hours = _hours(market, now_ns, "%a %H:%M")
        return hours.partition(" till ")[0] if is_brief else hours
    if (at_ns := _closes_at_ns(market, now_ns)) is None:
        return "never" if market.kind in _ENDLESS else "?"
    return span(at_ns - now_ns) if at_ns > now_ns else "overdue"


def closing(market: MarketView, now_ns: int, side: Side = "yes") -> str:
    """Such as "Closes Mon 13 Apr 2026 18:00 EDT, in 42 days"."""
    at_ns = _closes_at_ns(market, now_ns)
    when = "" if at_ns is None else local_moment(at_ns)
    if market.state == "settled":
        paid = None if market.settled_price is None else on_side(market.settled_price, side)
        return "Settled" if paid is None else f"Settled:{market.side_word(side)} paid {usd_price(paid)}"
    if market.state == "closed":
        return f"Closed {when}" if at_ns is not None and at_ns <= now_ns else "Closed"
    paused = "Paused. " * (market.state == "paused")
    if market.hours_ns is not None:
        hours = _hours(market, now_ns, "%a %d %b %H:%M")
        return paused + hours[0].upper() + hours[1:]
    if at_ns is None:
        unknown = "Closing time unknown" if market.state == "unknown" else "The venue gives no closing time"
        return paused + {"perp": "Never closes", "spot": "Held until it is sold"}.get(market.kind, unknown)
    if at_ns <= now_ns:
        return f"{paused}Was due to close {when}"
    return f"{paused}Closes {when}, in {span(at_ns - now_ns)}"


def prices(quote: QuoteView | None) -> tuple[str, str, str]:
    """The bid, the ask and the mark. "–" is an empty side of the book, and "?" is unknown."""
    if quote is None:
        return "?", "?", "?"
    bid, ask = ("–" if price is None else usd_price(price) for price in (quote.bid, quote.ask))
    return bid, ask, usd_price(quote.mark)


def _hours(market: MarketView, now_ns: int, form: str) -> str:
    """By the clock, so that a market that was read earlier is not shown as it then was."""
    for opens_at_ns, shuts_at_ns in market.hours_ns or ():
        if now_ns < opens_at_ns:
            return f"shut till {local_time(opens_at_ns, form)}"
        if now_ns < shuts_at_ns:
            return f"open till {local_time(shuts_at_ns)}"
    return "hours unknown"


def _closes_at_ns(market: MarketView, now_ns: int) -> int | None:
    at_ns = market.closes_at_ns
    return at_ns if at_ns is not None and abs(at_ns - now_ns) < _CENTURY_NS else None
