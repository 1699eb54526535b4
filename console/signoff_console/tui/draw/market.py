"""One market: its closing time, what the desk has in it, a chart, the book, its trades and its rules."""

from dataclasses import dataclass
from decimal import Decimal

from rich.text import Text

from signoff_console import markets as wording
from signoff_console.tui.draw import desk, words
from signoff_console.tui.draw.abridging import about
from signoff_console.tui.draw.charts import depth, line_chart
from signoff_console.tui.draw.grid import Column, grid
from signoff_console.tui.draw.lines import (
    BLANK,
    LABEL_WIDTH,
    beside,
    centred,
    dotted,
    heading,
    labelled,
    line,
    spread,
    worded,
    wrap,
)
from signoff_shared.api.markets import Chart, ChartSpan, MarketDetail, MarketView, TradeView
from signoff_shared.api.ticket import Depth
from signoff_shared.api.views import Overview, Point
from signoff_shared.clock import DAY_NS, local, zone_name
from signoff_shared.money import usd_price
from signoff_shared.orders import Side, is_long, on_side

SPANS: dict[ChartSpan, str] = {"6h": "6 hours", "1d": "1 day", "1w": "1 week", "3mo": "3 months"}
_MOST_RULE_CHARS = 20_000
_LEAST_PRICE_ROWS, _MOST_PRICE_ROWS = 4, 26
_BESIDE_A_PRICE = 16  # the room that a trade's time and count need
_ROWS_TO_STACK = 22  # from here the chart gets the whole width, above the book and the trades


@dataclass(frozen=True)
class Look:
    """All that is drawn of a market. Prices are shown for `side`."""

    detail: MarketDetail
    chart: Chart | None
    span: ChartSpan
    side: Side
    overview: Overview
    now_ns: int

    @property
    def market(self) -> MarketView:
        return self.detail.market


def title(market: MarketView, overview: Overview | None) -> Text:
    accounts = [each for each in overview.accounts if each.name == market.account] if overview else []
    names = dotted([(market.symbol, "text.strong"), market.account, wording.kind(market)])
    return line(*(line(words.mode_badge(each.mode), " ") for each in accounts), names)


def draw_market(look: Look, width: int, height: int, more: str) -> list[Text]:
    """The fullest form that fits. `more` says how to read the rules, if they are cut."""
    top, terms, rules = _top(look, width, 2 if height > 14 else 1), _terms(look, width), _rules(look, width)
    if look.market.kind == "spot" and look.detail.rules is None and terms and height <= 24:
        rules = terms  # they name the price feed, which matters more than that it has no rules
    gap = [BLANK] * (height > 24)
    terms = [*terms, *gap] if height > 24 else []
    room = height - len(top) - len(terms) - 2 * len(gap)
    least_rules = min(len(rules), max(room // 4, 2 if room > _LEAST_PRICE_ROWS + 1 else 1))
    rows = min(room - least_rules, _MOST_PRICE_ROWS)
    prices = _prices(look, width, rows) if rows >= _LEAST_PRICE_ROWS else []
    if len(rules) > (left := max(room - len(prices), 1)):
        note = line((f"… {more}", "muted"))
        last = rules[left - 1].copy()
        last.truncate(width - note.cell_len - 1)
        rules[left - 1 :] = [spread(last, note, width)]
    return [*top, *gap, *prices, *gap, *terms, *rules]


def draw_whole_market(look: Look, width: int, height: int) -> list[Text]:
    """With nothing cut, for a screen that scrolls."""
    prices = _prices(look, width, rows := min(max(height // 2, 10), _MOST_PRICE_ROWS))
    if rows < _ROWS_TO_STACK and _is_crowded(look, width):
        prices += _trades(look, width, _LEAST_PRICE_ROWS + 1)
    return [*_top(look, width, 1000), *prices, BLANK, *_rules(look, width), BLANK, *_terms(look, width)]


def _top(look: Look, width: int, title_lines: int) -> list[Text]:
    """What Signoff knows has a label or comes first, so that the venue's title cannot pass for it."""
    market, detail = look.market, look.detail
    name = line((market.title, "text.strong"), most_chars=_MOST_RULE_CHARS)
    closing = line((wording.closing(market, look.now_ns, look.side), "text" if _is_open(market) else "warn"))
    lines = [*wrap(name, width, title_lines), spread(closing, _mark(look), width)]
    if detail.problem:
        is_locked = any(each.locked for each in look.overview.accounts if each.name == market.account)
        lead = line(("LOCKED " if is_locked else "NOT CURRENT ", "warn.strong"))
        lines += wrap(line((detail.problem, "warn")), width, 2, lead)
    if own := _own(look):
        lines += wrap(own, width, title_lines)
    return lines


def _is_open(market: MarketView) -> bool:
    return market.state == "trading"


def _mark(look: Look) -> Text:
    quote = look.detail.quote
    mark = None if quote is None or quote.mark is None else on_side(quote.mark, look.side)
    age = f", {words.ago(quote.as_of_ns, look.now_ns)}" if quote and look.detail.problem else ""
    label = f"mark{look.market.side_word(look.side)} "
    return line((label, "muted"), (usd_price(mark), "text.strong"), (age, "warn"))


def _own(look: Look) -> Text:
    """The account's position, resting orders and waiting requests in this market."""
    overview, number = look.overview, look.market.instrument_id
    held = [
        line(
            ("Holding ", "muted"),
            f"{each.instrument.holding(each.side, each.count)} at {usd_price(each.average_price)} ",
            desk.profit_range(each.unrealised_range),
        )
        for each in overview.positions
        if each.instrument.instrument_id == number
    ]
    waiting = [
        line((f"#{request.pending_id} waits ", "muted"), words.leg_trade(leg))
        for request in overview.waiting
        for leg in request.legs
        if leg.instrument.instrument_id == number
    ]
    resting = sum(order.instrument.instrument_id == number for order in overview.orders)
    more = f"{len(waiting) - 2:,} more wait" * (len(waiting) > 2)
    return dotted([*held, *waiting[:2], more, f"{resting:,} resting" * bool(resting)])


def _prices(look: Look, width: int, height: int) -> list[Text]:
    if height >= _ROWS_TO_STACK:
        half, rows = width // 2, height // 2 + 1
        lower = beside(_book(look, half - 2, rows), half, _trades(look, width - half, rows))
        return [*_chart(look, width, height - rows), *lower]
    if _is_crowded(look, width):
        half = width // 2
        return beside(_chart(look, half, height), half + 1, _book(look, width - half - 1, height))
    book_width, trades_width = max(width // 4, 24), max(width // 4, 25)
    chart_width = width - book_width - trades_width - 2
    right = beside(_book(look, book_width, height), book_width + 1, _trades(look, trades_width, height))
    return beside(_chart(look, chart_width, height), chart_width + 1, right)


def _price_width(look: Look) -> int:
    detail = look.detail
    prices = [*(each.price for each in (*detail.bids, *detail.asks)), *(each.price for each in detail.trades)]
    return max((len(usd_price(price)) for price in prices), default=0)


def _is_crowded(look: Look, width: int) -> bool:
    """Whether its prices are too long for the chart, the book and the trades to stand side by side."""
    return _price_width(look) > max(width // 4, 25) - _BESIDE_A_PRICE


def _section(name: str, note: str, body: list[Text], width: int, height: int) -> list[Text]:
    lines = [heading(line((name, "muted")), line((note, "muted")), width), *body]
    return (lines + [BLANK] * height)[:height]


def _missing(why: str, width: int, height: int) -> list[Text]:
    return centred(wrap(line((why, "muted")), width, height - 1), width, height - 1)


def _chart(look: Look, width: int, height: int) -> list[Text]:
    chart, quote = look.chart, look.detail.quote
    if chart is None or chart.no_points:
        body = _missing(chart.no_points or "" if chart else "Reading…", width, height)
    else:
        points = list(chart.points)
        if quote and quote.mark is not None and _is_open(look.market) and not look.detail.problem:
            points.append(Point(at_ns=max(quote.as_of_ns, points[-1].at_ns), value=quote.mark))
        sided = [Point(at_ns=each.at_ns, value=on_side(each.value, look.side)) for each in points]
        body = line_chart(sided, width, height - 1)
    return _section("Price" + look.market.side_word(look.side), SPANS[look.span], body, width, height)


def _book(look: Look, width: int, height: int) -> list[Text]:
    detail, side = look.detail, look.side
    if detail.no_book:
        return _section("Book", "", _missing(detail.no_book, width, height), width, height)
    bids, asks = (
        [Depth(price=on_side(level.price, side), count=level.count) for level in levels]
        for levels in ((detail.bids, detail.asks) if side == "yes" else (detail.asks, detail.bids))
    )
    ours = {
        ("bid" if is_long(order.side, order.action) == (side == "yes") else "ask", price)
        for order in look.overview.orders
        if order.instrument.instrument_id == look.market.instrument_id
        for price in [on_side(on_side(order.limit_price, order.side), side)]
    }

    def is_ours(of: str, price: Decimal) -> bool:
        return (of, price) in ours

    body = depth(bids, asks, is_ours, width, height - 1)
    return _section("Book", "▸ yours" * bool(ours), body, width, height)


def _trades(look: Look, width: int, height: int) -> list[Text]:
    """Each says what the taker did."""
    detail, side = look.detail, look.side
    if detail.no_trades:
        return _section("Trades", "", _missing(detail.no_trades, width, height), width, height)

    def when(trade: TradeView) -> tuple[str, str]:
        if abs(look.now_ns - trade.at_ns) >= DAY_NS:
            return words.ago(trade.at_ns, look.now_ns).removesuffix(" ago"), "muted"
        return f"{local(trade.at_ns):%H:%M:%S}" if width > 30 else f"{local(trade.at_ns):%H:%M}", "muted"

    def action(trade: TradeView) -> tuple[str, str]:
        return ("buy", "good") if is_long(side, trade.taker_action) else ("sell", "bad")

    count_width = width - _price_width(look) - (12 if width > 30 else 9)
    columns: list[Column[TradeView]] = [
        Column("", when),
        Column("", action, minor=1),
        Column("", lambda trade: about(trade.count, count_width), right=True),
        Column("", lambda trade: usd_price(on_side(trade.price, side)), right=True),
    ]
    body = grid(columns, detail.trades[: height - 1], width, titled=False)
    return _section("Trades", zone_name(look.now_ns), body, width, height)


def _terms(look: Look, width: int) -> list[Text]:
    return [
        text
        for fact in look.detail.terms
        for text in labelled(fact.label, worded(fact.sentence, look.now_ns), width, 2)
    ]


def _rules(look: Look, width: int) -> list[Text]:
    """Each line of the venue's is marked as a quotation, so that none can pass for Signoff's own."""
    if (rules := look.detail.rules) is None:
        return labelled("Rules", line((look.detail.no_rules or "", "muted")), width, 3)
    cut = rules[:_MOST_RULE_CHARS] + "…" * (len(rules) > _MOST_RULE_CHARS)
    paragraphs = [
        each.strip() for each in cut.expandtabs(1).replace("\r\n", "\n").split("\n") if each.strip()
    ]
    hang = line(" " * LABEL_WIDTH, ("> ", "accent"))
    lead = line(("Rules".ljust(LABEL_WIDTH), "muted"), ("> ", "accent"))
    return [
        text
        for place, paragraph in enumerate(paragraphs)
        for said in [line((paragraph, "quote"), most_chars=2 * _MOST_RULE_CHARS)]
        for text in wrap(said, width, lead=hang if place else lead, hang=hang)
    ]
