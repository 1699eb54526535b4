"""A table whose selection is a row's identity, never its place. It draws only the rows in view."""

from collections.abc import Callable, Hashable, Sequence
from typing import Generic

from rich.text import Text
from textual import events
from textual.message import Message

from signoff_console.tui.draw.grid import Column, Row, grid
from signoff_console.tui.draw.lines import BLANK, centred, fit, line
from signoff_console.tui.keys import Offer
from signoff_console.tui.widgets.canvas import Panel


class Table(Panel, Generic[Row]):
    class Clicked(Message):
        def __init__(self, table: Panel, *, is_double: bool) -> None:
            super().__init__()
            self.table, self.is_double = table, is_double

    def __init__(
        self,
        name: str,
        columns: Sequence[Column[Row]],
        key: Callable[[Row], Hashable],
        empty: Callable[[], Sequence[str]],
        *,
        id: str,
        is_stale: Callable[[Row], bool] = lambda row: False,
    ) -> None:
        super().__init__(name, id=id)
        self.columns = columns
        self.rows: Sequence[Row] = []
        self.selected_key: Hashable | None = None
        self.is_active = True  # on a page with two tables, the one that the keys move in
        self._key, self._empty, self._is_stale = key, empty, is_stale
        self._places: dict[Hashable, int] = {}
        self._place = 0  # where the selection is, or last was
        self._top = 0
        self._rows_in_view = 1

    @property
    def selected(self) -> Row | None:
        place = self._places.get(self.selected_key)
        return None if place is None else self.rows[place]

    @property
    def in_view(self) -> Sequence[Row]:
        """As it was last drawn."""
        return self.rows[self._top : self._top + self._rows_in_view]

    @property
    def frame_role(self) -> str:
        return "accent" if self.is_active else "rule"

    def show(self, rows: Sequence[Row], *, reselect: bool = True) -> None:
        """Without `reselect`, nothing takes the place of a selected row that has gone."""
        self.rows = rows
        self._places = {self._key(row): place for place, row in enumerate(rows)}
        if self.selected_key in self._places:
            self._place = self._places[self.selected_key]
        elif reselect:
            self.select(self._place)

    def select(self, place: int) -> None:
        self._place = max(min(place, len(self.rows) - 1), 0)
        self.selected_key = self._key(self.rows[self._place]) if self.rows else None

    def move(self, by: int) -> None:
        # With the selected row gone, the row below it has taken its place.
        self.select(self._place + by - (self.selected is None and by > 0))

    def fit_rows(self, most: int) -> None:
        """Be only as tall as the rows need."""
        self.styles.height = min(max(len(self.rows), 1), most) + 2 + self.is_boxed

    def moves(self) -> list[Offer]:
        return [
            Offer("up", lambda: self.move(-1)),
            Offer("down", lambda: self.move(1)),
            Offer("page_up", lambda: self.move(-self._rows_in_view)),
            Offer("page_down", lambda: self.move(self._rows_in_view)),
            Offer("first", lambda: self.select(0)),
            Offer("last", lambda: self.select(len(self.rows))),
        ]

    def body(self, width: int, height: int) -> list[Text]:
        self.note = BLANK
        if not self.rows:
            first, *advice = self._empty()
            return centred([line(first), *(line((text, "muted")) for text in advice)], width, height)
        self._rows_in_view = room = max(height - 1, 1)
        self._top = max(min(self._top, self._place, len(self.rows) - room), self._place - room + 1, 0)
        shown = self.rows[self._top : self._top + room]
        if len(shown) < len(self.rows):
            self.note = line((f"{self._top + 1:,}–{self._top + len(shown):,} of {len(self.rows):,}", "muted"))
        titles, *drawn = grid(self.columns, shown, width - 2, rounds=True)
        return [line("  ", titles), *(self._pointed(*pair, width) for pair in zip(shown, drawn, strict=True))]

    def _pointed(self, row: Row, text: Text, width: int) -> Text:
        if self._is_stale(row):
            text.stylize("muted")
        if self._key(row) != self.selected_key:
            return line("  ", text)
        pointed = fit(line(("▸ ", "accent.strong" if self.is_active else "muted"), text), width)
        if self.is_active:
            pointed.stylize_before("selected")
        return pointed

    def on_click(self, event: events.Click) -> None:
        in_view = event.y - 2  # below the frame and the titles
        is_on_row = 0 <= in_view < min(self._rows_in_view, len(self.rows) - self._top)
        if is_on_row:
            self.select(self._top + in_view)
        self.post_message(self.Clicked(self, is_double=is_on_row and event.chain == 2))

    def on_mouse_scroll_down(self) -> None:
        self.move(1)
        self.post_message(self.Clicked(self, is_double=False))

    def on_mouse_scroll_up(self) -> None:
        self.move(-1)
        self.post_message(self.Clicked(self, is_double=False))
