"""The frame around the pages: status, tabs, alerts, the last result and the keys."""

from collections.abc import Sequence
from functools import partial

from rich.text import Text
from textual import events
from textual.app import ComposeResult

from signoff_console.tui.context import Context, Subject
from signoff_console.tui.dialogs.halt import HaltDialog, ResumeDialog
from signoff_console.tui.dialogs.palette import PaletteDialog
from signoff_console.tui.dialogs.readers import HelpReader
from signoff_console.tui.dialogs.trade_forms import OrderForm, flatten_offer
from signoff_console.tui.draw.lines import line, wrap
from signoff_console.tui.draw.status import draw_alerts, draw_status
from signoff_console.tui.keys import Offer
from signoff_console.tui.pages.agents import AgentsPage
from signoff_console.tui.pages.base import Page, SearchPage
from signoff_console.tui.pages.history import HistoryPage
from signoff_console.tui.pages.markets import MarketsPage
from signoff_console.tui.pages.orders import OrdersPage
from signoff_console.tui.pages.positions import PositionsPage
from signoff_console.tui.pages.scores import ScoresPage
from signoff_console.tui.pages.waiting import WaitingPage
from signoff_console.tui.widgets.bars import Button, ButtonRow, key_button, key_buttons
from signoff_console.tui.widgets.canvas import WIDE_COLUMNS, Canvas
from signoff_console.tui.widgets.surface import Surface
from signoff_console.tui.widgets.table import Table

_LEAST_ROWS_FOR_DESK = 20


class MainScreen(Surface):
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (WIDE_COLUMNS, "-wide")]
    VERTICAL_BREAKPOINTS = [(0, "-short"), (34, "-tall")]

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._markets = MarketsPage(context)
        self._came_from: Page | None = None  # the page whose market is being looked at
        self._pages: list[Page] = [
            WaitingPage(context),
            OrdersPage(context),
            PositionsPage(context),
            AgentsPage(context),
            HistoryPage(context),
            self._markets,
            ScoresPage(context),
        ]
        self.page = self._pages[0]
        for page in self._pages[1:]:
            page.display = False
        self._top = [
            Canvas(lambda width, _: [draw_status(context, width)], id="status"),
            ButtonRow(self._tabs, id="tabs", note=self._operator),
            Canvas(lambda width, rows: draw_alerts(context, width, max(rows // 6, 2)), id="alerts"),
        ]
        self._bottom = [Canvas(self._draw_notice, id="notice"), ButtonRow(self._keys, id="keys", pinned=2)]

    @property
    def is_typing(self) -> bool:
        return isinstance(self.page, SearchPage) and self.focused is self.page.search

    def compose(self) -> ComposeResult:
        yield from self._top
        yield from self._pages
        yield from self._bottom

    def sync(self) -> None:
        feed = self.context.feed
        if feed.overview:
            self.page.sync(feed.overview)
        self.page.set_class(0 < self.page.size.height < _LEAST_ROWS_FOR_DESK, "-cramped")
        for canvas in self.page.query(Canvas):
            canvas.is_greyed = not feed.is_live
            canvas.redraw()
        for canvas in (*self._top, *self._bottom):
            canvas.redraw()

    def offers(self) -> list[Offer]:
        context, push = self.context, self.app.push_screen
        halted = [halt.scope for halt in context.feed.overview.halts] if context.feed.overview else []
        offers = [
            Offer("resume", lambda: push(ResumeDialog(context, halted)), "resume", context.signing_obstacle)
        ]
        offers = [*offers * bool(halted), *self._page_offers()]
        offers += [
            Offer(page.caption.lower(), partial(self._turn_to, page))
            for page in self._pages
            if page is not self.page or self._came_from
        ]
        if context.keyring.is_locked or (context.locked_accounts and not context.keyring.is_watch_only):
            offers.append(Offer("lock", partial(context.open_unlocked, None), "unlock"))
        elif context.keyring.has_passphrase:
            offers.append(Offer("lock", context.keyring.lock, "lock"))
        return [
            *offers,
            *[flatten_offer(self.app, context)] * all(offer.command != "flatten" for offer in offers),
            Offer("order", lambda: push(OrderForm(context)), obstacle=context.signing_obstacle),
            Offer("palette", lambda: push(PaletteDialog(self)), "commands"),
            Offer("theme", self._switch_theme),
            Offer("quit", self.app.exit, "quit"),
            Offer("halt", lambda: push(HaltDialog(context)), "halt", context.stopping_obstacle),
            Offer("help", lambda: push(HelpReader(context, self.page.caption)), "help"),
        ]

    async def take_key(self, event: events.Key) -> None:
        if self.is_typing and isinstance(self.page, SearchPage):
            await self.page.type_into_search(event)
            self.sync()
        else:
            await super().take_key(event)

    def on_screen_resume(self) -> None:
        self.sync()

    def on_resize(self) -> None:
        self.call_after_refresh(self.sync)

    def on_table_clicked(self, clicked: Table.Clicked) -> None:
        self.sync()
        if clicked.is_double:
            self.post_message(ButtonRow.Pressed("open"))

    def look_at(self, subjects: Sequence[Subject]) -> None:
        came_from = self.page
        self._turn_to(self._markets)
        self._markets.visit(subjects)
        self._came_from = came_from

    def _page_offers(self) -> list[Offer]:
        if self._came_from is None:
            return self.page.offers()
        go_back, offers = partial(self._turn_to, self._came_from), self.page.offers()
        escape = [Offer("back", go_back)] * all(offer.command != "back" for offer in offers)
        return [Offer("market", go_back, "back"), *offers, *escape]

    def _turn_to(self, page: Page) -> None:
        self._came_from = None
        if page is self._markets:
            self._markets.visit([])
        if page is not self.page:
            self.set_focus(None)
            self.page.rest()
            self.page.display, page.display, self.page = False, True, page

    def _switch_theme(self) -> None:
        self.app.theme = "light" if self.app.theme == "dark" else "dark"

    def _tabs(self) -> list[Button]:
        """The fullest form that leaves room to say that the key is locked."""
        overview, keyring = self.context.feed.overview, self.context.keyring
        counts = (
            {"Waiting": len(overview.waiting), "Orders": len(overview.orders + overview.in_flight)}
            if overview
            else {}
        )
        room = self.size.width - (self._operator().cell_len + 1) * (
            keyring.is_locked or keyring.is_watch_only
        )
        for gap, shown, letters in ((" ", counts, None), ("", counts, None), ("", {}, None), (" ", {}, 4)):
            tabs = [self._tab(page, shown.get(page.caption), gap, letters) for page in self._pages]
            if sum(text.cell_len for _, text in tabs) <= room:
                break
        return tabs

    def _tab(self, page: Page, count: int | None, gap: str, letters: int | None) -> Button:
        command, number = page.caption.lower(), f" ({count or 0:,})" * bool(count)
        key = self.context.keymap.shown(command)
        if page is self.page:
            return command, line(" " * (not gap), (f"{gap}{key} {page.caption}{number}{gap}", "tab"))
        return command, line((f" {key}", "muted"), f" {page.caption[:letters]}{number}{gap}")

    def _operator(self) -> Text:
        keyring = self.context.keyring
        state = "watch-only" if keyring.is_watch_only else "locked" if keyring.is_locked else ""
        name = self.context.operator if self.has_class("-wide") or not state else ""
        return line((f"{name} ", "muted"), (f"{state} " * bool(state), "warn"))

    def _keys(self) -> list[Button]:
        if self.is_typing:
            return [("", key_button("enter", "done")), ("back", key_button("esc", "clear"))]
        return key_buttons(self.offers(), self.context.keymap)

    def _draw_notice(self, width: int, height: int) -> list[Text]:
        notice = self.context.notice
        return (
            wrap(line((notice.text, notice.role)), width - 1, 2, line((" › ", notice.role))) if notice else []
        )
