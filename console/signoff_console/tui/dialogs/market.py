"""A market in full, over a ticket or over the Markets page."""

from collections.abc import Sequence

from rich.text import Text

from signoff_console.tui.context import Context, Subject
from signoff_console.tui.dialogs.base import Dialog
from signoff_console.tui.dialogs.reader import Reader
from signoff_console.tui.draw import market as drawing
from signoff_console.tui.keys import Offer
from signoff_console.tui.widgets.market_watch import MarketWatch
from signoff_shared.api.markets import ChartSpan
from signoff_shared.api.views import RequestView


class MarketReader(Reader):
    def __init__(self, context: Context, subjects: Sequence[Subject], span: ChartSpan = "6h") -> None:
        """A batch may have several `subjects`."""
        super().__init__(context)
        self._markets = list({each.market.instrument_id: each.market for each in subjects}.values())
        self._watch = MarketWatch(self, context, span)
        self._watch.sides = {each.market.instrument_id: each.side for each in subjects}

    def caption(self) -> Text:
        return drawing.title(self._markets[0], self.context.feed.overview)

    def sync(self) -> None:
        self._watch.follow(self._markets[0])
        self.body.is_greyed = not self.context.feed.is_live
        super().sync()

    def text(self, width: int) -> list[Text]:
        if look := self._watch.look:
            return drawing.draw_whole_market(look, width, self.body.size.height)
        return self._watch.draw_absence(width)

    def offers(self) -> list[Offer]:
        others = [Offer("next_table", self._next_market, "next market")] * (len(self._markets) > 1)
        return [Offer("market", self.close, "back"), *super().offers(), *self._watch.offers(), *others]

    def _next_market(self) -> None:
        self._markets.append(self._markets.pop(0))


def market_offer(dialog: Dialog, request: RequestView) -> Offer:
    """For a dialog about a request. The dialog stays as it is, under the market."""
    return Offer(
        "market", lambda: dialog.app.push_screen(MarketReader(dialog.context, Subject.of(request))), "market"
    )
