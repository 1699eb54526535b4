"""The command palette: what can be done on the page as it is now, found by typing."""

from rich.text import Text
from textual import events

from signoff_console.tui.dialogs.form import FormDialog, Question
from signoff_console.tui.draw.lines import BLANK, line, spread
from signoff_console.tui.keys import COMMANDS, MOVING
from signoff_console.tui.widgets.bars import Button, key_button
from signoff_console.tui.widgets.fields import TextField
from signoff_console.tui.widgets.surface import Surface

_NOT_LISTED = {"palette", "up", "down", "page_up", "page_down", "first", "last", "back"}
_ROWS = 14


class PaletteDialog(FormDialog):
    verb = "run"

    def __init__(self, page: Surface) -> None:
        self._page, self._search, self._place = page, TextField(placeholder="type to narrow the list"), 0
        usable = [offer.command for offer in page.offers() if not offer.obstacle]
        listed = [command for command in usable if command not in _NOT_LISTED]
        self._commands = sorted(listed, key=lambda command: COMMANDS[command].place == MOVING)
        super().__init__(page.context, "Commands", [Question("search", "Find", self._search)])

    def draw_footing(self, width: int, height: int) -> list[Text]:
        rows = [self._row(command, width) for command in self._in_view()]
        rows = rows or [line(("  Nothing that you can do here matches.", "muted"))]
        return [self.remark, *rows, *[BLANK] * (_ROWS + 1 - len(rows))]

    def buttons(self) -> list[Button]:
        return [*super().buttons(), ("", key_button("↑ ↓", "choose"))]

    def on_input_changed(self) -> None:
        self.context.redraw()

    def on_click(self, event: events.Click) -> None:
        if event.widget and event.widget.id == "footing" and 0 < event.y <= len(self._in_view()):
            self._run(self._in_view()[event.y - 1])

    async def edit(self, event: events.Key) -> None:
        if event.key in ("up", "down"):
            self._place += 1 if event.key == "down" else -1
        else:
            self._place = 0
            await super().edit(event)

    def submit(self, answers: dict[str, str]) -> None:
        if command := self._chosen():
            self._run(command)

    def _run(self, command: str) -> None:
        self.close()
        self.app.call_later(self._page.take_command, command)

    def _matches(self) -> list[str]:
        typed = self._search.value.lower().split()
        return [
            command
            for command in self._commands
            if all(word in f"{command} {COMMANDS[command].meaning}".lower() for word in typed)
        ]

    def _chosen(self) -> str | None:
        matches = self._matches()
        return matches[self._place % len(matches)] if matches else None

    def _in_view(self) -> list[str]:
        matches = self._matches()
        top = max(self._place % max(len(matches), 1) - _ROWS + 1, 0)
        return matches[top : top + _ROWS]

    def _row(self, command: str, width: int) -> Text:
        is_chosen = command == self._chosen()
        meaning = line(("▸ " if is_chosen else "  ", "accent.strong"), COMMANDS[command].meaning)
        row = spread(meaning, line((f"{self.context.keymap.shown(command)} ", "accent.strong")), width)
        if is_chosen:
            row.stylize_before("selected")
        return row
