"""The journal, a page at a time, and what happened while the console was closed."""

from dataclasses import dataclass, replace

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Container

from signoff_console.tui.context import Absence, Context
from signoff_console.tui.dialogs.readers import EntryReader, StoryReader
from signoff_console.tui.draw import words
from signoff_console.tui.draw.grid import Column
from signoff_console.tui.draw.lines import dotted, first_of, line, wrap
from signoff_console.tui.draw.story import draw_entry, entry_kind
from signoff_console.tui.keys import Offer
from signoff_console.tui.pages.base import SearchPage
from signoff_console.tui.widgets.canvas import Canvas
from signoff_console.tui.widgets.loader import Loader
from signoff_console.tui.widgets.story_panel import StoryPanel
from signoff_console.tui.widgets.table import Table
from signoff_shared.api.views import JournalPage, Overview
from signoff_shared.journal import Entry, EventKind
from signoff_shared.text import counted

PAGE_ENTRIES = 100
_AWAY = "while you were away"
_AWAY_NOUNS: dict[EventKind, str] = {
    "deadman.fired": "dead-man firing",
    "halt": "halt",
    "stop.failed": "failed stop",
    "stop.fired": "fired stop",
    "request.unknown": "unknown outcome",
    "fill": "fill",
    "settlement": "settlement",
    "request.expired": "expired request",
    "request.refused": "refused order",
}
_FILTERS: dict[str, tuple[EventKind, ...]] = {
    "everything": (),
    _AWAY: tuple(_AWAY_NOUNS),
    "decisions": ("request.endorsed", "request.approved", "request.rejected", "request.expired",
                  "request.withdrawn", "request.voided"),
    "fills": ("fill", "settlement", "position.paid_out", "corporate_action", "fee.corrected",
              "position.transferred"),
    "trouble": ("request.refused", "request.unknown", "deadman.fired", "position.gap", "limit.near",
                "venue.down", "order.written_off", "stop.failed", "stop.blocked"),
    "stops": ("stop.set", "stop.changed", "stop.fired", "stop.blocked", "stop.failed", "stop.ended",
              "flatten.started", "flatten.ended"),
    "controls": ("halt", "resume", "limits.changed", "agent.added", "agent.changed", "agent.rotated",
                 "agent.revoked", "operator.added", "operator.revoked", "operator.recovered",
                 "phone.paired", "phone.revoked"),
}  # fmt: skip


def away_summary(absence: Absence | None) -> str:
    """Empty if nothing worth telling happened."""
    counts = absence.counts if absence else {}
    told = [counted(counts[kind], noun) for kind, noun in _AWAY_NOUNS.items() if counts.get(kind)]
    return f"While you were away: {', '.join(told)}." if told else ""


@dataclass(frozen=True)
class Query:
    search: str = ""
    filter: str = "everything"
    page_ends: tuple[int, ...] = ()  # the oldest entry of each newer page


class HistoryPage(SearchPage):
    caption = "History"

    def __init__(self, context: Context) -> None:
        super().__init__(context, "words, or #12 for one request")
        columns: list[Column[Entry]] = [
            Column("entry", lambda entry: (str(entry.seq), "muted"), right=True, minor=2),
            Column("time", lambda entry: (words.moment(entry.at_ns, context.feed.now_ns), "muted")),
            Column("what", entry_kind),
            Column("by", lambda entry: entry.actor, minor=1),
            Column("summary", lambda entry: entry.summary, shrinks_to=48, grows=True),
        ]
        self._entries = Table("Journal", columns, lambda entry: entry.seq, self._advice, id="journal")
        self.tables = [self._entries]
        self._panel = StoryPanel(context, self._draw_selected, id="entry")
        self._query = Query()
        self._page = Loader(self, self._read, context.redraw, every_s=30)

    def compose(self) -> ComposeResult:
        yield Canvas(self._draw_absence, id="absence")
        yield self.search
        with Container(id="entries"):
            yield self._entries
            yield self._panel

    def sync(self, overview: Overview) -> None:
        if (search := self.search.value.strip()) != self._query.search:
            self._query = Query(search, self._query.filter)
        query = self._query
        self._page.want(query, None if query.page_ends else self.context.feed.seq)
        self._entries.show(self._page.value.entries if self._page.value else [])
        entry = self._entries.selected
        self._panel.follow(entry.request_id if entry else None)
        page = (f"page {len(query.page_ends) + 1}", "muted")
        self._entries.title = dotted([("Journal", "text.strong"), (query.filter, "accent"), page])

    def rest(self) -> None:
        self._page.want(None)
        self._panel.follow(None)

    def offers(self) -> list[Offer]:
        page, is_first = self._page.value, not self._query.page_ends
        return [
            Offer("open", self._open, "story", None if self._entries.selected else "No entry is selected."),
            Offer("search", self.start_search, "search"),
            Offer("filter", self._next_filter, "filter"),
            Offer(
                "older", self._older, "older", None if page and page.has_more else "There is nothing older."
            ),
            Offer("newer", self._newer, "newer", "This is the newest page." if is_first else None),
            Offer("back", self.clear_search, "clear" if self._query != Query() else ""),
            *super().offers(),
        ]

    def clear_search(self) -> None:
        super().clear_search()
        self._query = Query()

    def on_input_changed(self) -> None:
        self.context.redraw()

    async def _read(self, query: Query) -> JournalPage:
        absence = self.context.absence if query.filter == _AWAY else None
        newest = absence.until_seq + 1 if absence else None
        return await self.context.client.journal(
            before=query.page_ends[-1] if query.page_ends else newest,
            after=absence.after_seq if absence else None,
            search=query.search or None,
            kinds=_FILTERS[query.filter],
            limit=PAGE_ENTRIES,
        )

    def _open(self) -> object:
        if (entry := self._entries.selected) is None:
            return None
        if entry.request_id is None:
            return self.app.push_screen(EntryReader(self.context, entry))
        return self.app.push_screen(StoryReader(self.context, entry.request_id))

    def _next_filter(self) -> None:
        names = [name for name in _FILTERS if name != _AWAY or away_summary(self.context.absence)]
        self._query = Query(self._query.search, names[(names.index(self._query.filter) + 1) % len(names)])

    def _older(self) -> None:
        self._query = replace(self._query, page_ends=(*self._query.page_ends, self._entries.rows[-1].seq))

    def _newer(self) -> None:
        self._query = replace(self._query, page_ends=self._query.page_ends[:-1])

    def _advice(self) -> list[str]:
        if self._page.problem:
            return [self._page.problem.cause, self._page.problem.hint]
        if self._page.value is None:
            return ["Reading the journal…"]
        return ["No entry matches.", f"Press {self.context.keymap.shown('back')} to see everything."]

    def _draw_absence(self, width: int, height: int) -> list[Text]:
        if not (summary := away_summary(self.context.absence)):
            return []
        advice = f" {self.context.keymap.shown('filter')} lists them." * (self._query.filter == "everything")
        return wrap(line((summary, "warn"), (advice, "muted")), width - 1, 2, line(" "))

    def _draw_selected(self, width: int, height: int) -> list[Text]:
        entry = self._entries.selected
        if entry is None:
            return []
        if self._panel.is_boxed:
            return first_of(draw_entry(entry, width), height, "more lines")
        return wrap(line((f"{entry.actor}: ", "muted"), entry.summary), width, height)
