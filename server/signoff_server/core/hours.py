"""What a market's hours mean for an order. A venue queues what it is sent while the market is shut."""

from signoff_server.core.market import Hours, Market, Quote
from signoff_shared.api.sentences import DOT, Fact, Phrase, fact
from signoff_shared.api.ticket import MARKET_SHUT
from signoff_shared.api.views import OrderWarning
from signoff_shared.clock import MINUTE_NS, SECOND_NS, local_moment, local_time
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.orders import TimeInForce, can_rest

SHUTTING_NS = 10 * SECOND_NS  # an order that is sent this near the close may arrive after it
NEAR_CLOSE_NS = 15 * MINUTE_NS


def would_wait(market: Market, now_ns: int) -> bool:
    """Whether an order that is sent now may be queued for the next open."""
    return market.is_shut(now_ns) or market.is_shut(now_ns + SHUTTING_NS)


def describe_hours(market: Market, now_ns: int) -> str | None:
    """Such as "The market is shut until Mon 2 Mar 2026 09:30 EST." `None`: it never shuts."""
    if market.hours is None:
        return None
    if (day := _day_of_trading(market, now_ns)) is None:
        return "The market's hours cannot be read, so it counts as shut."
    if not would_wait(market, now_ns):
        return f"The market is open until {local_time(day.shuts_at_ns)}."
    state = "shut" if market.is_shut(now_ns) else "about to shut,"
    return f"The market is {state} until {local_moment(day.opens_at_ns)}."


def shut_refusal(market: Market, now_ns: int, hint: str) -> Refusal:
    cause = describe_hours(market, now_ns)
    if day := _day_of_trading(market, now_ns):
        return Refusal(Code.MARKET_CLOSED, cause, hint=hint, opens_at_ns=day.opens_at_ns)
    return Refusal(Code.MARKET_CLOSED, cause, hint="Try again in a moment, or trade at the venue itself.")


def hours_breach(market: Market, tif: TimeInForce, now_ns: int) -> Refusal | None:
    """Only an order that rests can wait for the open, and only if it is known when that is."""
    if not would_wait(market, now_ns) or (can_rest(tif) and _day_of_trading(market, now_ns)):
        return None
    hint = "Try again after the open, or make it a day limit order, which an operator can let wait for it."
    return shut_refusal(market, now_ns, hint)


def shut_warning(market: Market, tif: TimeInForce, now_ns: int) -> OrderWarning | None:
    if not (can_rest(tif) and would_wait(market, now_ns) and (day := _day_of_trading(market, now_ns))):
        return None
    text = (
        f"The market is shut, so this waits to trade from {local_moment(day.opens_at_ns)}. "
        "The price shown is old, and may gap at the open"
    )
    return OrderWarning(name=MARKET_SHUT, text=text, is_grave=True)


def waiting_for_open(market: Market | None, now_ns: int) -> str | None:
    """Said of an order that rests, while its market is shut."""
    if market is None or not market.is_shut(now_ns):
        return None
    day = market.trading_day(now_ns)
    return "waits for the open" + (f", {local_moment(day.opens_at_ns)}" if day else "")


def hours_facts(market: Market, tif: TimeInForce, now_ns: int) -> list[Fact]:
    """For a ticket: how near the close is, and how long the order lasts."""
    if (day := _day_of_trading(market, now_ns)) is None:
        return []
    is_open = not would_wait(market, now_ns)
    ends = local_time(day.shuts_at_ns) if is_open else local_moment(day.shuts_at_ns)
    lasts = {
        "day": f"What has not filled ends at the close, {ends}",
        "gtc": "What has not filled goes on at each later open, until it is canceled",
    }.get(tif)
    if is_open and day.shuts_at_ns - now_ns <= NEAR_CLOSE_NS:
        soon = Phrase("The market shuts in ", "warn", until_ns=day.shuts_at_ns)
        return [fact("Hours", soon, DOT, lasts or "After that it cannot be sent")]
    return [fact("Hours", lasts)] if lasts else []


def as_shut(quote: Quote, now_ns: int) -> Quote:
    """Out of hours a bid and an ask can be anywhere, and nothing trades at them. The last trade stands."""
    return Quote(None, None, quote.last_price, now_ns, quote.venue_mark)


def _day_of_trading(market: Market, now_ns: int) -> Hours | None:
    """That on which an order that is sent now is sure to be at work."""
    return market.trading_day(now_ns + SHUTTING_NS)
