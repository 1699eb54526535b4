"""A page: one or two tables, and what explains their selected row."""

from collections.abc import Sequence
from typing import Any

from textual.containers import Container

from signoff_console.tui.context import Context
from signoff_console.tui.keys import Offer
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

    def on_resize(self) -> None:
        self.context.redraw()

    def on_table_clicked(self, clicked: Table.Clicked) -> None:
        for table in self.tables:
            table.is_active = table is clicked.table

    def _next_table(self) -> None:
        following = self.tables[(self.tables.index(self.table) + 1) % len(self.tables)]
        for table in self.tables:
            table.is_active = table is following
