"""A dialog of labelled fields. While it is open every key is text, and a refusal loses nothing typed."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from pydantic import ValidationError
from rich.text import Text
from textual import events
from textual.containers import Horizontal, VerticalScroll
from textual.widget import Widget
from textual.widgets import Label

from signoff_console.tui.arming import GLANCE_NS, Arming
from signoff_console.tui.context import Context
from signoff_console.tui.dialogs.base import Dialog
from signoff_console.tui.draw.lines import BLANK, line, wrap
from signoff_console.tui.keys import Offer, key_name
from signoff_console.tui.widgets.bars import Button, key_button
from signoff_console.tui.widgets.fields import Choice, TextField
from signoff_shared.errors import explain_invalid

_STEPS = {"tab": 1, "down": 1, "shift+tab": -1, "up": -1}


@dataclass(frozen=True)
class Question:
    name: str
    label: str
    field: TextField | Choice
    help: str = ""


class FormDialog(Dialog):
    verb = "save"
    quiet_ns = GLANCE_NS
    is_urgent = False  # then hammering enter does not keep it from arming

    def __init__(self, context: Context, caption: str, questions: Sequence[Question]) -> None:
        super().__init__(context, caption)
        self._questions = questions
        self._arming = Arming(context.clock, self.quiet_ns)

    def submit(self, answers: dict[str, str]) -> None:
        """Raises ValueError with what to correct."""
        raise NotImplementedError

    @property
    def is_typing(self) -> bool:
        return True

    @property
    def _current(self) -> Question:
        return next((asked for asked in self._questions if asked.field is self.focused), self._questions[0])

    def controls(self) -> Iterable[Widget]:
        width = max(len(asked.label) for asked in self._questions) + 2
        rows = [
            Horizontal(Label(asked.label.ljust(width), markup=False), asked.field)
            for asked in self._questions
        ]
        yield VerticalScroll(*rows, id="questions", can_focus=False)

    def offers(self) -> list[Offer]:
        return [Offer("open", self._try_to_submit), Offer("back", self.close)]

    def buttons(self) -> list[Button]:
        buttons = [("open", key_button("enter", self.verb)), ("back", key_button("esc", "close"))]
        if len(self._questions) > 1:
            buttons.append(("", key_button("↑ ↓", "field")))
        if isinstance(self._current.field, Choice):
            buttons.append(("", key_button("← →", "choose")))
        return buttons

    def draw_footing(self, width: int, height: int) -> list[Text]:
        return [BLANK, *wrap(self.remark or line((self._current.help, "muted")), width, 3)]

    def on_mount(self) -> None:
        self._questions[0].field.begin()
        self.call_after_refresh(self._arming.start)

    async def take_key(self, event: events.Key) -> None:
        key, current = key_name(event), self._current
        if key == "escape":
            self.close()
        elif key == "enter" or (
            isinstance(current.field, Choice) and self.context.keymap.means(key, "confirm")
        ):
            self._try_to_submit()
        elif not self.is_busy:
            self.remark = BLANK
            await self.edit(event)
        # Keys that run on unbroken from the one that opened the form are a paste or a held key.
        if not self._arming.is_armed and not (self.is_urgent and key == "enter"):
            self._arming.disturb()
        if self.is_active:
            self.sync()

    async def edit(self, event: events.Key) -> None:
        if step := _STEPS.get(event.key):
            shown = [asked for asked in self._questions if asked is self._current or _row_of(asked).display]
            shown[(shown.index(self._current) + step) % len(shown)].field.begin()
        else:
            await self._current.field.take_key(event)

    def show_question(self, question: Question, is_shown: bool) -> None:
        """The one that is being answered stays."""
        if question.field.is_mounted:
            _row_of(question).display = is_shown or question is self._current

    def _try_to_submit(self) -> None:
        if self.is_busy:
            return
        if not self._arming.is_armed:
            self.tell(f"That came as fast as a paste. Press enter again to {self.verb}.", "warn")
            return
        try:
            self.submit({asked.name: asked.field.value for asked in self._questions})
        except ValidationError as error:
            self.tell(explain_invalid(error.errors()), "bad")
        except ValueError as error:
            self.tell(str(error), "bad")


def _row_of(question: Question) -> Widget:
    return question.field.query_ancestor(Horizontal)


def paragraph(text: str, width: int) -> list[Text]:
    """A form's opening words."""
    return [BLANK, *wrap(line(text), width, 4), BLANK]
