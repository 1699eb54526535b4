"""A card over the page: a title, a body, a line for what went wrong, and its keys."""

from collections.abc import Awaitable, Callable, Iterable

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.content import Content
from textual.screen import ModalScreen
from textual.widget import Widget

from signoff_console.tui.context import Context
from signoff_console.tui.draw import words
from signoff_console.tui.draw.lines import BLANK, line, wrap
from signoff_console.tui.keys import Offer
from signoff_console.tui.theme import ink
from signoff_console.tui.widgets.bars import Button, ButtonRow, key_buttons
from signoff_console.tui.widgets.canvas import Canvas
from signoff_console.tui.widgets.surface import Surface
from signoff_shared.api.actions import AnyAction
from signoff_shared.errors import Refusal


class Dialog(Surface, ModalScreen[None]):
    def __init__(self, context: Context, caption: str = "") -> None:
        super().__init__(context)
        self.is_busy = False
        self.remark = BLANK
        self.card = Vertical(id="card")
        self.body = Canvas(self.draw_body, id="body")
        self._caption = caption
        self._shown_caption = BLANK
        self._is_over = False

    def caption(self) -> Text:
        return line((self._caption, "text.strong"))

    def draw_body(self, width: int, height: int) -> list[Text]:
        return []

    def draw_footing(self, width: int, height: int) -> list[Text]:
        return wrap(self.remark, width, 3)

    def controls(self) -> Iterable[Widget]:
        return ()

    def buttons(self) -> list[Button]:
        return key_buttons(self.offers(), self.context.keymap)

    def offers(self) -> list[Offer]:
        return [Offer("back", self.close, "close")]

    def compose(self) -> ComposeResult:
        with self.card:
            yield self.body
            yield from self.controls()
            yield Canvas(self.draw_footing, id="footing")
            yield ButtonRow(self.buttons, id="dialog-keys")

    def sync(self) -> None:
        if (caption := self.caption()) != self._shown_caption:
            self._shown_caption = caption
            segments = caption.render(ink(self.app.theme, greyed=False))
            self.card.border_title = Content.from_rich_text(
                Text.assemble(*((s.text, s.style or "") for s in segments))
            )
        super().sync()

    def on_screen_resume(self) -> None:
        if self._is_over:
            self.close()
        else:
            self.sync()

    def close(self) -> None:
        """Under another dialog, it closes as soon as that one has."""
        self._is_over = True
        if self.is_active:
            self.dismiss()

    def tell(self, text: str, role: str) -> None:
        self.remark = line((text, role))
        if self._is_over:
            self.context.say(text, role)
        else:
            self.context.redraw()

    def perform(self, work: Callable[[], Awaitable[None]], progress: str) -> None:
        """Once at a time. It is the app's task, so closing the dialog does not abandon it half done."""
        if not self.is_busy:
            self.is_busy = True
            self.tell(progress, "muted")
            self.app.run_worker(self._see_through(work))

    def send(self, action: AnyAction, progress: str) -> None:
        async def work() -> None:
            outcome = await self.context.act(action, on_progress=self.step_aside)
            self.finish(outcome.message, "warn" if outcome.orders_left or outcome.unresolved else "good")

        self.perform(work, progress)

    def step_aside(self, progress: str) -> None:
        """Many cancels take a while, in which the operator needs the screen."""
        self.finish(progress, "warn")

    def finish(self, report: str, role: str) -> None:
        self.close()
        self.context.say(report, role)

    async def _see_through(self, work: Callable[[], Awaitable[None]]) -> None:
        try:
            await work()
        except Refusal as refusal:
            self.tell(words.refused(refusal), "bad")
        finally:
            self.is_busy = False
            self.context.redraw()
