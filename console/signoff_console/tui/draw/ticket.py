"""The ticket. What Signoff computed comes first and is never crowded out; the agent's words come last."""

from decimal import Decimal

from rich.text import Text

from signoff_console.tui.draw import words
from signoff_console.tui.draw.abridging import abridged
from signoff_console.tui.draw.charts import depth, gauge, line_chart, percent
from signoff_console.tui.draw.essentials import essentials, order, stakes, warnings
from signoff_console.tui.draw.lines import (
    BLANK,
    LABEL_WIDTH,
    beside,
    dotted,
    fit,
    heading,
    labelled,
    line,
    worded,
    wrap,
)
from signoff_shared.api.sentences import DOT, Fact, Sentence
from signoff_shared.api.ticket import LimitUse, Ticket
from signoff_shared.api.views import RequestView
from signoff_shared.money import ZERO
from signoff_shared.orders import is_operator
from signoff_shared.text import trader_name

_LEAST_CHART_ROWS, _MOST_CHART_ROWS = 5, 22
_DEPTH_WIDTH, _LEAST_SYMBOL_WIDTH = 30, 8


def title(request: RequestView) -> Text:
    names = dotted([(f"#{request.pending_id}", "text.strong"), trader_name(request.agent), request.account])
    return line(words.mode_badge(request.mode), " ", names)


def expiry(request: RequestView, now_ns: int) -> Text:
    return line(("expires in ", "muted"), words.countdown(request.expires_at_ns, now_ns))


def draw_ticket(ticket: Ticket, now_ns: int, width: int, height: int) -> list[Text]:
    """As `fit_ticket`, with a last line for what it leaves out, unless the essentials need that line."""
    lines, left_out = fit_ticket(ticket, now_ns, width, height)
    if not left_out or len(essentials(ticket, width)) >= height:
        return lines
    lines, left_out = fit_ticket(ticket, now_ns, width, height - 1)
    return lines + labelled("Not shown", line((", ".join(left_out), "warn")), width)


def fit_ticket(ticket: Ticket, now_ns: int, width: int, height: int) -> tuple[list[Text], list[str]]:
    """The fullest form that fits, and the labels of the lines left out that have something to tell."""
    request, is_batch, now_ns = ticket.request, bool(ticket.batch), max(now_ns, ticket.now_ns)
    first = ticket.legs[0]
    told = [] if is_batch else first.replaces + first.facts + first.context
    facts = _batch_facts(ticket, width) if is_batch else _facts(told, now_ns, width)
    record = _facts([ticket.record], now_ns, width)

    def market(rows: int) -> list[Text]:
        return [] if is_batch else _market(ticket, width, rows)

    top = [
        *essentials(ticket, width, name_lines=3, gap=1),
        BLANK,
        *facts,
        *_facts(ticket.if_down, now_ns, width, 3),
    ]
    top += [BLANK, *_gauges(ticket, width), BLANK]
    bottom = [*[BLANK] * (not is_batch), *record, *rationale(request, width, 4)]
    if (spare := height - len(top) - len(bottom)) > _LEAST_CHART_ROWS:
        return [*top, *market(spare), *bottom], []

    if len(top := essentials(ticket, width, name_lines=2)) > height:
        top = essentials(ticket, width)
    if (cut := len(top) - height) > 0:
        return [*top[: height - 1], line((f"! {cut + 1} more lines: open the ticket", "warn.strong"))], []
    limits, said = _brief_limits(ticket.limits, width, 1), rationale(request, width, 2)
    if (spare := height - len(top + facts + limits + record)) >= _LEAST_CHART_ROWS + len(said):
        return [*top, *facts, *limits, *market(spare - len(said)), *record, *said], []
    said = rationale(request, width, max(spare, 1)) if request.rationale or spare > 0 else []
    if spare > len(said):
        limits = _brief_limits(ticket.limits, width, 2)
    minor = [place for place, fact in enumerate(told) if fact.is_minor]
    dropped = minor[::-1][: max(len(said) - spare, 0)]
    middle = [text for place, text in enumerate(facts) if place not in dropped] + record
    room = max(height - len(top) - len(said), 0)
    # A stock or a coin has more rows than an event, and those after the first two matter less than limits.
    place = max(room - len(limits), 2) if request.legs[0].instrument.kind == "spot" else len(middle)
    middle[place:place] = limits
    lines = [*top, *middle[:room], *said, *middle[room:]]
    labels = (text.plain[:LABEL_WIDTH].strip() for text in lines[height:])
    return lines[:height], [label for label in labels if label]


def draw_whole_ticket(ticket: Ticket, now_ns: int, width: int) -> list[Text]:
    """With nothing cut, for a screen that scrolls."""
    lines, is_batch = [*essentials(ticket, width, name_lines=3, gap=1), BLANK], bool(ticket.batch)
    now_ns = max(now_ns, ticket.now_ns)
    for place, (leg, said) in enumerate(zip(ticket.request.legs, ticket.legs, strict=True)):
        name = line(leg.instrument.symbol, ": ", leg.instrument.title, most_chars=20_000)
        if is_batch:
            lines.append(heading(words.leg_trade(leg), line((f"order {place + 1}", "muted")), width))
            lines += stakes(said, width)
        lines += _facts(said.replaces + said.facts + said.context, now_ns, width, 3)
        lines += labelled("Market", name, width, 1000)
        if said.rules:
            rules = line((" ".join(said.rules.split()), "quote"), most_chars=20_000)
            lines += _quoted("Venue says", rules, width, 1000)
        lines += [BLANK] * is_batch
    lines += [*_facts(ticket.if_down, now_ns, width, 8), BLANK, *_gauges(ticket, width), BLANK]
    if not is_batch:
        lines += [*_market(ticket, width, 12), BLANK]
    return lines + _facts([ticket.record], now_ns, width, 3) + rationale(ticket.request, width, 1000)


def draw_request(request: RequestView, status: Text, width: int, height: int) -> list[Text]:
    """What is known of a request before its ticket has been read."""
    gap = [BLANK] * (height > 24)
    lines = [
        text
        for leg in request.legs[:2]
        for text in order(leg.headline(leg.terms.count), leg.instrument, width, 2)
    ]
    return [*lines, *gap, *wrap(status, width, 2), *gap, *warnings(request, width)]


def rationale(request: RequestView, width: int, most_lines: int) -> list[Text]:
    """Each line is marked as a quotation, so that none can pass for Signoff's own."""
    if is_operator(request.agent):
        return []
    if not request.rationale:
        return labelled("Agent says", line(("nothing", "muted")), width)
    said = line((request.rationale, "quote"), most_chars=width * most_lines * 2)
    return _quoted("Agent says", said, width, most_lines)


def _quoted(label: str, said: Text, width: int, most_lines: int) -> list[Text]:
    lead = line(fit(line((label, "muted")), LABEL_WIDTH), ("> ", "accent"))
    return wrap(said, width, most_lines, lead, line(" " * LABEL_WIDTH, ("> ", "accent")))


def _facts(facts: list[Fact], now_ns: int, width: int, most_lines: int = 1) -> list[Text]:
    def fitted(said: Sentence) -> Text:
        """On a single line, a last clause is left out whole, since half of one would mislead."""
        ends = [place for place, phrase in enumerate(said) if phrase == DOT and most_lines == 1]
        forms = [
            worded(said, now_ns),
            *(line(worded(said[:end], now_ns), (" …", "muted")) for end in ends[::-1]),
        ]
        return next((form for form in forms if form.cell_len <= width - LABEL_WIDTH), forms[0])

    return [text for fact in facts for text in labelled(fact.label, fitted(fact.sentence), width, most_lines)]


def _batch_facts(ticket: Ticket, width: int) -> list[Text]:
    lines = _facts(ticket.batch, ticket.now_ns, width)
    fills = [worded(said.facts[0].sentence) for said in ticket.legs]
    symbols = [line(leg.instrument.symbol).plain for leg in ticket.request.legs]
    room = width - LABEL_WIDTH - max(fill.cell_len for fill in fills) - len(" · ")
    short = abridged(symbols, max(room, _LEAST_SYMBOL_WIDTH))
    for place, (fill, symbol) in enumerate(zip(fills, symbols, strict=True)):
        label = "" if place else ticket.legs[0].facts[0].label
        lines += labelled(label, dotted([fill, (short[symbol], "muted")]), width)
    return lines


def _brief_limits(limits: list[LimitUse], width: int, most_lines: int) -> list[Text]:
    """The tightest first, and as many as fit whole."""
    rows: list[list[Text]] = [[]] if limits else []
    for use in sorted(limits, key=lambda use: -(use.after or ZERO) / (use.cap or 1)):
        if rows[-1] and dotted([*rows[-1], _brief_use(use)]).cell_len > width - LABEL_WIDTH:
            rows.append([])
        rows[-1].append(_brief_use(use))
    return [labelled("" if y else "Limits", dotted(row), width)[0] for y, row in enumerate(rows[:most_lines])]


def _brief_use(use: LimitUse) -> Text:
    before = "" if use.before is None else f"{percent(use.before, use.cap)}→"
    return line(f"{use.label} {before}", (percent(use.after, use.cap), "text.strong"))


def _gauges(ticket: Ticket, width: int) -> list[Text]:
    lines = [heading(line(("Limits", "muted")), line(("■ before  □ this order", "muted")), width)]
    if not ticket.limits:  # an operator's own order may meet none
        return []
    for use in ticket.limits:
        before = use.before or ZERO
        bar = gauge(before, max((use.after or ZERO) - before, ZERO), use.cap, min(width // 4, 24))
        share = fit(line(percent(use.after, use.cap)), 5, right=True)
        lines.append(line(fit(line(use.label), 19), bar, share, "  ", worded(use.fact.sentence)))
    return lines


def _market(ticket: Ticket, width: int, height: int) -> list[Text]:
    terms, leg = ticket.request.legs[0].terms, ticket.legs[0]
    rows, chart_width = min(height - 1, _MOST_CHART_ROWS), width - _DEPTH_WIDTH - 2

    def is_reached(side: str, price: Decimal) -> bool:
        if terms.action == "buy":
            return side == "ask" and price <= terms.limit_price
        return side == "bid" and price >= terms.limit_price

    name = line(("Price" + ticket.request.legs[0].instrument.side_word(terms.side), "muted"))
    chart = [
        heading(name, BLANK, chart_width),
        *line_chart(leg.chart, chart_width, rows, limit=terms.limit_price),
    ]
    book_heading = heading(line(("Book", "muted")), line(("▸ within limit", "muted")), _DEPTH_WIDTH)
    return beside(
        chart, chart_width + 2, [book_heading, *depth(leg.bids, leg.asks, is_reached, _DEPTH_WIDTH, rows)]
    )
