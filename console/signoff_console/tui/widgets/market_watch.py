"""Keeps one market's book, trades and chart current, for as long as a page or a dialog shows it."""

from rich.text import Text
from textual.widget import Widget

from signoff_console.tui.context import Context
from signoff_console.tui.draw import words
from signoff_console.tui.draw.lines import line, wrap
from signoff_console.tui.draw.market import SPANS, Look
from signoff_console.tui.keys import Offer
from signoff_console.tui.widgets.loader import Loader
from signoff_shared.api.markets import Chart, ChartSpan
from signoff_shared.api.views import InstrumentView
from signoff_shared.orders import Side

_SETTLE_S = 0.2  # a market costs its venue several reads, so a row that is only passed over costs none


class MarketWatch:
    def __init__(self, owner: Widget, context: Context, span: ChartSpan = "6h") -> None:
        self.span = span
        self.sides: dict[int, Side] = {}  # by instrument, where the operator wants another than YES
        self._context = context
        self._instrument: InstrumentView | None = None
        self._detail = Loader(owner, context.client.market, context.redraw, every_s=2, settle_s=_SETTLE_S)
        self._chart = Loader(owner, self._read_chart, context.redraw, every_s=20, settle_s=_SETTLE_S)

    def follow(self, instrument: InstrumentView | None) -> None:
        self._instrument = instrument
        number, detail = instrument.instrument_id if instrument else None, self._detail.value
        self._detail.want(number)
        # A chart that could not be read is tried again as soon as its venue is back.
        self._chart.want(None if number is None else (number, self.span), bool(detail and detail.problem))

    @property
    def side(self) -> Side:
        return self.sides.get(self._instrument.instrument_id, "yes") if self._instrument else "yes"

    @property
    def look(self) -> Look | None:
        detail, feed = self._detail.value, self._context.feed
        if detail is None or feed.overview is None or (self._detail.problem and feed.is_live):
            return None
        chart = self._chart.value
        if chart is None and self._chart.problem:
            chart = Chart(points=[], no_points=self._chart.problem.cause)
        return Look(detail, chart, self.span, self.side, feed.overview, feed.now_ns)

    def draw_absence(self, width: int) -> list[Text]:
        """While there is no `look`."""
        name = wrap(line((self._instrument.title, "text.strong")), width, 2) if self._instrument else []
        problem = self._detail.problem
        return [
            *name,
            *wrap(line((words.refused(problem), "bad") if problem else ("Reading…", "muted")), width),
        ]

    def offers(self) -> list[Offer]:
        offers = [Offer("span", self._next_span, "time")] * bool(self._instrument)
        if self._instrument and self._instrument.kind == "event":
            offers.append(Offer("side", self._flip, "NO" if self.side == "yes" else "YES"))
        return offers

    async def _read_chart(self, key: tuple[int, ChartSpan]) -> Chart:
        return await self._context.client.chart(*key)

    def _next_span(self) -> None:
        spans = list(SPANS)
        self.span = spans[(spans.index(self.span) + 1) % len(spans)]

    def _flip(self) -> None:
        if self._instrument:
            self.sides[self._instrument.instrument_id] = "no" if self.side == "yes" else "yes"
