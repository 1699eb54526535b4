"""Search the accounts' markets, keep a watchlist, and look at one market."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Container

from signoff_console import markets as wording
from signoff_console.tui.context import Context, Subject
from signoff_console.tui.dialogs.market import MarketReader
from signoff_console.tui.dialogs.trade_forms import OrderForm, ProtectForm, open_close
from signoff_console.tui.draw import market as drawing
from signoff_console.tui.draw import words
from signoff_console.tui.draw.grid import Column
from signoff_console.tui.draw.lines import dotted, line, wrap
from signoff_console.tui.keys import Offer
from signoff_console.tui.pages.base import SearchPage
from signoff_console.tui.widgets.canvas import Canvas, Panel
from signoff_console.tui.widgets.market_list import MarketList
from signoff_console.tui.widgets.market_watch import MarketWatch
from signoff_console.tui.widgets.table import Table
from signoff_shared.api.markets import MarketView
from signoff_shared.api.views import Overview, PositionView
from signoff_shared.errors import Refusal
from signoff_shared.orders import Action

_MOST_SEARCH_CHARS = 1000


class MarketsPage(SearchPage):
    caption = "Markets"

    def __init__(self, context: Context) -> None:
        super().__init__(context, "words, a symbol or a link, then enter")
        self._found, self._watch = MarketList(self, context), MarketWatch(self, context)
        columns: list[Column[MarketView]] = [
            Column("", lambda market: ("*" if market.instrument_id in self._watched else " ", "warn.strong")),
            Column("market", lambda market: market.symbol, shrinks_to=14),
            Column("", lambda market: (market.title, "muted"), shrinks_to=8, grows=True),
            Column("bid", lambda market: self._price(market, 0), right=True, minor=2),
            Column("ask", lambda market: self._price(market, 1), right=True, minor=2),
            Column("mark", lambda market: self._price(market, 2), right=True),
            Column(
                "closes",
                lambda market: wording.ending(market, context.feed.now_ns, is_brief=True),
                right=True,
                minor=1,
            ),
        ]
        account: Column[MarketView] = Column("account", lambda market: market.account, shrinks_to=7)
        self._columns = columns, [columns[0], account, *columns[1:]]
        self._list = Table("Markets", columns, lambda market: market.instrument_id, self._advice, id="listed")
        self.tables = [self._list]
        self._panel = Panel("Market", self._draw_market, id="market", always_boxed=True)
        self._words, self._account = "", ""
        self._visited: list[MarketView] = []  # those of the row that another page opened this one for
        self._own_ids: list[int] | None = None  # fixed while it is looked at, so that no row jumps
        self._first_id: object = None

    def compose(self) -> ComposeResult:
        yield self.search
        yield Canvas(self._draw_problems, id="unsearched")
        with Container(id="list-and-market"):
            yield self._list
            yield self._panel

    def visit(self, subjects: Sequence[Subject]) -> None:
        """Show these first, and search no venue until the operator does. With none, show every market."""
        if subjects or self._visited:
            self._clear()
        self._visited = list({each.market.instrument_id: each.market for each in subjects}.values())
        self._watch.sides = {each.market.instrument_id: each.side for each in subjects}
        self._own_ids = None
        self._found.forget_old_searches()

    def sync(self, overview: Overview) -> None:
        accounts = [each.name for each in overview.accounts if self._account in ("", each.name)]
        is_searching = bool(self._words or self._account) or not self._visited
        self._found.search(accounts if is_searching else [], self._words)
        self._follow_new_symbols()
        self._found.describe(own_ids := [] if self._words else self._own(overview))
        listed = [each for name in accounts if (page := self._found.pages.get(name)) for each in page.markets]
        known = {each.instrument_id: each for each in (*self._visited, *listed)} | self._found.described
        order = dict.fromkeys([*own_ids, *(each.instrument_id for each in listed)])
        self._list.columns = self._columns[len(overview.accounts) > 1]
        self._show([known[each] for each in order if each in known and known[each].account in accounts])
        self.call_later(self._quote_rows_in_view)  # once the list has been drawn
        self._watch.follow(self._list.selected)
        self._list.title = dotted(
            [("Markets", "text.strong"), (self._account, "accent"), self._progress(is_searching)]
        )
        self.set_class(not is_searching, "-visited")

    def rest(self) -> None:
        self._found.rest()
        self._watch.follow(None)

    def offers(self) -> list[Offer]:
        market, has_several = self._list.selected, len(self.context.feed.accounts) > 1
        nothing = None if market else "No market is selected."
        watching = "unwatch" if market and market.instrument_id in self._watched else "watch"
        return [
            Offer("find", self.start_search, "search"),
            *[Offer("back", self._clear, "clear")] * bool(self._words or self._account),
            Offer("buy", partial(self._order, "buy"), "buy", self.context.signing_obstacle or nothing),
            Offer("sell", partial(self._order, "sell"), "sell", self.context.signing_obstacle or nothing),
            *self._exit_offers(),
            Offer("watch", self._toggle_watch, watching, nothing),
            Offer("open", self._read, "read", nothing),
            *self._watch.offers(),
            *[Offer("account", self._next_account, "account")] * has_several,
            *super().offers(),
        ]

    def submit_search(self) -> None:
        self._words = self.search.value.strip()[:_MOST_SEARCH_CHARS]
        for account in self.context.feed.accounts:
            self._found.search_again(account.name)
        self._own_ids = None
        self._show([])

    def clear_search(self) -> None:
        super().clear_search()
        self._words, self._own_ids = "", None
        self._show([])

    @property
    def _watched(self) -> list[int]:
        session = self.context.feed.session
        return self.context.watchlist.ids(session.server_id) if session else []

    @property
    def _held(self) -> PositionView | None:
        """The position in the selected market. If both sides are held, that of the side shown."""
        market, overview = self._list.selected, self.context.feed.overview
        if market is None or overview is None:
            return None
        held = [each for each in overview.positions if each.instrument.instrument_id == market.instrument_id]
        return min(held, key=lambda each: each.side != self._watch.side, default=None)

    def _exit_offers(self) -> list[Offer]:
        context, held = self.context, self._held
        obstacle = context.signing_obstacle or (None if held else "Nothing is held in that market.")
        return [
            Offer(
                "close_held", lambda: held and open_close(context, held, None), "close" * bool(held), obstacle
            ),
            Offer(
                "protect_held",
                lambda: held and self.app.push_screen(ProtectForm(context, held, None)),
                "protect" * bool(held),
                obstacle,
            ),
        ]

    def _quote_rows_in_view(self) -> None:
        self._found.quote(self._list.in_view if self.display else [])

    def _own(self, overview: Overview) -> list[int]:
        """What leads the list: the markets visited, the watchlist, and those that are held."""
        if self._own_ids is None:
            visited = [each.instrument_id for each in self._visited]
            held = [each.instrument.instrument_id for each in overview.positions]
            self._own_ids = list(dict.fromkeys([*visited, *self._watched, *held]))
        return self._own_ids

    def _follow_new_symbols(self) -> None:
        for market in filter(None, map(self._found.described.get, self._watched)):
            if market.became_id and (session := self.context.feed.session):
                with suppress(Refusal):  # it is tried again at the next draw
                    self.context.watchlist.follow(session.server_id, market.instrument_id, market.became_id)
                    self._own_ids = None

    def _show(self, markets: list[MarketView]) -> None:
        """Rows arrive in any order. Until the operator moves, the first is selected."""
        is_at_top = self._list.selected_key == self._first_id
        self._list.show(markets)
        if is_at_top:
            self._list.select(0)
        self._first_id = markets[0].instrument_id if markets else None

    def _clear(self) -> None:
        self.clear_search()
        self._account = ""

    def _next_account(self) -> None:
        names = ["", *(each.name for each in self.context.feed.accounts)]
        self._account = names[(names.index(self._account) + 1) % len(names)] if self._account in names else ""

    def _toggle_watch(self) -> None:
        market, session = self._list.selected, self.context.feed.session
        if market and session:
            try:
                self.context.watchlist.toggle(session.server_id, market.instrument_id)
            except Refusal as refusal:
                self.context.say(words.refused(refusal), "bad")

    def _order(self, action: Action) -> object:
        return (market := self._list.selected) and self.app.push_screen(
            OrderForm(self.context, Subject(market, self._watch.side), action)
        )

    def _read(self) -> object:
        return (market := self._list.selected) and self.app.push_screen(
            MarketReader(self.context, [Subject(market, self._watch.side)], self._watch.span)
        )

    def _price(self, market: MarketView, place: int) -> str:
        """The selected row has the same prices as its panel, which is read more often."""
        look, quote = self._watch.look, self._found.quotes.get(market.instrument_id)
        if look and look.market.instrument_id == market.instrument_id:
            quote = None if look.detail.problem else look.detail.quote
        return wording.prices(quote)[place]

    def _progress(self, is_searching: bool) -> tuple[str, str]:
        if not is_searching:
            return f"{self.context.keymap.shown('markets')} lists them all", "muted"
        if searching := self._found.searching:
            return f"searching {', '.join(searching)}…", "accent"
        if any(page.next_cursor for page in self._found.pages.values()):
            return "there may be more: add words" if self._words else "search for more", "muted"
        has_events = any(market.kind == "event" for market in self._list.in_view)
        return "an event's prices are for YES" * has_events, "muted"

    def _advice(self) -> list[str]:
        if self._found.searching or self.context.feed.overview is None:
            return ["Searching…"]
        is_whole = not any(page.problem or page.next_cursor for page in self._found.pages.values())
        again = f"Press {self.context.keymap.shown('find')} to try other words, a symbol or a link."
        return ["No open market matches." if is_whole else "None was found.", again]

    def _draw_problems(self, width: int, height: int) -> list[Text]:
        accounts: dict[str, list[str]] = {}
        for name, page in self._found.pages.items():
            if page.problem:
                accounts.setdefault(page.problem, []).append(name)
        return [
            text
            for problem, names in list(accounts.items())[:3]
            for text in wrap(
                line((f"{', '.join(names)} not searched: {problem}", "warn")), width - 1, 2, line(" ")
            )
        ]

    def _draw_market(self, width: int, height: int) -> list[Text]:
        market, panel = self._list.selected, self._panel
        if market is None:
            panel.title = line(("Market", "text.strong"))
            return []
        panel.title = drawing.title(market, self.context.feed.overview)
        panel.note = line(("simulated" * market.simulated, "muted"))
        if look := self._watch.look:
            return drawing.draw_market(look, width, height, f"{self.context.keymap.shown('open')} for all")
        return self._watch.draw_absence(width)
