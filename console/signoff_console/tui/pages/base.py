"""A page: one or two tables, and what explains their selected row."""

from collections.abc import Sequence
from typing import Any

from textual import events
from textual.containers import Container

from signoff_console.tui.context import Context, Subject
from signoff_console.tui.keys import Offer
from signoff_console.tui.widgets.fields import TextField
from signoff_console.tui.widgets.table import Table
from signoff_shared.api.views import Overview


class Page(Container):
    caption: str
    tables: Sequence[Table[Any]]

    def __init__(self, context: Context) -> None:
        super().__init__(id=self.caption.lower())
        self.context = context

    @property
    def table(self) -> Table[Any]:
        return next(table for table in self.tables if table.is_active)

    def sync(self, overview: Overview) -> None:
        raise NotImplementedError

    def rest(self) -> None:
        """Another page has been opened, so stop reading from the server."""

    def offers(self) -> list[Offer]:
        others = [Offer("next_table", self._next_table, "other table")] * (len(self.tables) > 1)
        return [*others, *self.table.moves()]

    def market_offer(self, subjects: Sequence[Subject]) -> Offer:
        nothing = None if subjects else "Select an order or a position, to look at its market."
        return Offer("market", lambda: self.context.look_at(subjects), "market", nothing)

    def on_resize(self) -> None:
        self.context.redraw()

    def on_table_clicked(self, clicked: Table.Clicked) -> None:
        for table in self.tables:
            table.is_active = table is clicked.table

    def _next_table(self) -> None:
        following = self.tables[(self.tables.index(self.table) + 1) % len(self.tables)]
        for table in self.tables:
            table.is_active = table is following


class SearchPage(Page):
    """A page with a search line, which is shown while it is typed in or holds words."""

    def __init__(self, context: Context, placeholder: str) -> None:
        super().__init__(context)
        self.search = TextField(placeholder=placeholder)
        self.search.add_class("search")
        self.search.display = False

    def start_search(self) -> None:
        self.search.display = True
        self.search.begin()

    def submit_search(self) -> None:
        """The operator has finished typing."""

    def clear_search(self) -> None:
        self.screen.set_focus(None)
        self.search.value, self.search.display = "", False

    async def type_into_search(self, event: events.Key) -> None:
        if event.key == "escape":
            self.clear_search()
        elif event.key in ("enter", "down", "tab"):
            self.screen.set_focus(None)
            self.search.display = bool(self.search.value)
            self.submit_search()
        else:
            await self.search.take_key(event)
