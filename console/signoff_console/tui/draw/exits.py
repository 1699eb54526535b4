"""Closes, flattens and stops: their tickets, and how far each position is protected."""

from collections.abc import Sequence

from rich.text import Text

from signoff_console import markets
from signoff_console.tui.draw.charts import depth
from signoff_console.tui.draw.essentials import essentials
from signoff_console.tui.draw.lines import BLANK, dotted, first_of, heading, labelled, line, worded, wrap
from signoff_shared.api.drafts import Plan
from signoff_shared.api.markets import MarketView, QuoteView
from signoff_shared.api.sentences import Fact
from signoff_shared.api.ticket import Ticket
from signoff_shared.api.views import PositionView, StopView
from signoff_shared.exits import is_no_worse
from signoff_shared.money import usd_price
from signoff_shared.orders import Side, on_side
from signoff_shared.wording import STOP_ROLES, stop_in_full

_BOOK_WIDTH, _LEAST_BOOK_ROWS, _MOST_BOOK_ROWS = 40, 5, 13


def draw_close(ticket: Ticket, now_ns: int, width: int, height: int) -> list[Text]:
    """Every fact whole, and the book if `height` leaves room."""
    [leg], terms = ticket.legs, ticket.request.legs[0].terms
    lines = [*essentials(ticket, width, name_lines=2), BLANK, *_facts(leg.facts, now_ns, width)]
    if (rows := min(height - len(lines) - 2, _MOST_BOOK_ROWS)) < _LEAST_BOOK_ROWS:
        return lines
    taken = "bid" if terms.action == "sell" else "ask"
    book = depth(
        leg.bids,
        leg.asks,
        lambda side, price: side == taken and is_no_worse(terms.action, price, terms.limit_price),
        _BOOK_WIDTH,
        rows,
    )
    title = heading(line(("Book", "muted")), line(("▸ within limit", "muted")), _BOOK_WIDTH)
    return [*lines, BLANK, title, *book]


def draw_plan(plan: Plan, width: int) -> list[Text]:
    return [*wrap(worded(plan.headline), width), BLANK, *_facts(plan.facts, plan.now_ns, width)]


def draw_held(position: PositionView, width: int) -> list[Text]:
    market = position.instrument
    held = line((market.holding(position.side, position.count), "text.strong"), f" of {market.symbol}")
    prices = [f"average {usd_price(position.average_price)}", f"mark {usd_price(position.mark)}"]
    return [
        *wrap(held, width, 2),
        *wrap(dotted([position.account, *prices]), width, 1),
        *draw_stops(position.stops, width, 6),
    ]


def draw_quote(market: MarketView, quote: QuoteView | None, side: Side, width: int) -> list[Text]:
    if quote and side == "no":
        prices = {"bid": quote.ask, "ask": quote.bid, "mark": quote.mark}
        quote = quote.model_copy(update={k: v if v is None else on_side(v, side) for k, v in prices.items()})
    bid, ask, _ = markets.prices(quote)
    return [
        *wrap(dotted([(market.symbol, "text.strong"), market.account]), width, 2),
        *wrap(line(market.title), width, 2),
        dotted([market.side_word(side).strip(), f"bid {bid}", f"ask {ask}"]),
    ]


def stop_word(stops: Sequence[StopView], is_whole: bool, is_live: bool) -> Text:
    """For a column. Trouble is in capitals, and outranks what is in order."""
    if not stops:
        return line(("none", "muted"))
    state = next(state for state in STOP_ROLES if any(stop.state == state for stop in stops))
    state = "unwatched" if state == "armed" and not is_live else state
    if state != "armed":
        return line((state.upper(), STOP_ROLES[state]))
    if not (prices := {stop.stop_price for stop in stops} - {None}):
        return line(("take only", "muted"))
    if not is_whole:
        return line(("in part", "warn"))
    return line((usd_price(prices.pop()) if len(prices) == 1 else "several", "good"))


def draw_stops(stops: Sequence[StopView], width: int, most_lines: int = 3) -> list[Text]:
    lines = [text for stop in stops for text in wrap(worded([stop_in_full(stop)]), width, 3)]
    return first_of(lines, most_lines, "more lines; `signoff status` has them all")


def _facts(facts: Sequence[Fact], now_ns: int, width: int) -> list[Text]:
    label_width = max((len(fact.label) for fact in facts), default=0) + 2
    return [
        text
        for fact in facts
        for text in labelled(fact.label, worded(fact.sentence, now_ns), width, 6, label_width)
    ]
