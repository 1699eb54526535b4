"""What the main screen and every dialog have in common: they offer commands, and draw themselves again."""

from inspect import isawaitable

from textual import events
from textual.screen import Screen

from signoff_console.tui.context import Context
from signoff_console.tui.keys import Offer, key_name
from signoff_console.tui.widgets.bars import ButtonRow
from signoff_console.tui.widgets.canvas import Canvas
from signoff_shared.text import visible


class Surface(Screen[None]):
    """The app hands each key to the top surface and waits until it is dealt with.

    Textual's own bindings are looked up only after a key has bubbled, by when another screen may be on top.
    """

    AUTO_FOCUS = ""

    def __init__(self, context: Context) -> None:
        super().__init__()
        self.context = context

    @property
    def is_typing(self) -> bool:
        return False

    def offers(self) -> list[Offer]:
        return []

    def sync(self) -> None:
        """Catch up with the feed."""
        for canvas in self.query(Canvas):
            canvas.redraw()

    async def take_key(self, event: events.Key) -> None:
        key = key_name(event)
        for offer in self.offers():
            if self.context.keymap.means(key, offer.command):
                return await self.take_offer(offer)
        if self.context.keymap.is_from_another_layout(key) and not self.is_typing:
            self.tell(f"Your keyboard layout sent {visible(key)}. Switch to a Latin layout.", "warn")
        return None

    def tell(self, text: str, role: str) -> None:
        self.context.say(text, role)

    async def take_command(self, command: str) -> None:
        for offer in self.offers():
            if offer.command == command:
                return await self.take_offer(offer)
        return None

    async def take_offer(self, offer: Offer) -> None:
        if offer.obstacle:
            self.context.say(offer.obstacle, "warn")
        elif isawaitable(result := offer.run()):
            await result
        self.context.redraw()

    def on_button_row_pressed(self, pressed: ButtonRow.Pressed) -> None:
        pressed.stop()
        self.app.call_later(self._take_click, pressed.command)

    async def _take_click(self, command: str) -> None:
        if self.app.screen is self:
            await self.take_command(command)
