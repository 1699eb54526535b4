"""A dialog that is only read, and scrolls."""

from functools import partial

from rich.text import Text

from signoff_console.tui.context import Context
from signoff_console.tui.dialogs.base import Dialog
from signoff_console.tui.draw.lines import line
from signoff_console.tui.keys import Offer
from signoff_console.tui.widgets.bars import Button, key_button
from signoff_shared.text import counted


class Reader(Dialog):
    DEFAULT_CLASSES = "tall"

    def __init__(self, context: Context, caption: str = "") -> None:
        super().__init__(context, caption)
        self._top = self._below = 0

    def text(self, width: int) -> list[Text]:
        raise NotImplementedError

    def draw_body(self, width: int, height: int) -> list[Text]:
        lines = self.text(width)
        self._top = max(min(self._top, len(lines) - height), 0)
        self._below = max(len(lines) - height - self._top, 0)
        return lines[self._top : self._top + height]

    def draw_footing(self, width: int, height: int) -> list[Text]:
        return [line((f"↓ {counted(self._below, 'more line')}" if self._below else "", "muted"))]

    def buttons(self) -> list[Button]:
        return [*super().buttons(), ("page_down", key_button("↑ ↓", "scroll"))]

    def offers(self) -> list[Offer]:
        page = self.body.size.height
        steps = {
            "up": -1,
            "down": 1,
            "page_up": -page,
            "page_down": page,
            "first": -self._top,
            "last": self._below,
        }
        scrolls = [Offer(command, partial(self._scroll_by, by)) for command, by in steps.items()]
        return [*super().offers(), Offer("quit", self.close), *scrolls]

    def on_resize(self) -> None:
        self.call_after_refresh(self.sync)

    def on_mouse_scroll_down(self) -> None:
        self._scroll_by(3)

    def on_mouse_scroll_up(self) -> None:
        self._scroll_by(-3)

    def _scroll_by(self, lines: int) -> None:
        self._top += lines
        self.sync()
