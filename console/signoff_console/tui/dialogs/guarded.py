"""A dialog that one key confirms. No button has the focus, and the key counts only in a quiet moment."""

from collections.abc import Awaitable, Callable

from rich.text import Text
from textual import events

from signoff_console.tui.arming import GLANCE_NS, QUIET_NS, Arming
from signoff_console.tui.context import Context
from signoff_console.tui.dialogs.base import Dialog
from signoff_console.tui.draw.lines import BLANK, line, wrap
from signoff_console.tui.keys import Offer, key_name
from signoff_console.tui.widgets.bars import Button, key_button
from signoff_shared.api.actions import AnyAction


class GuardedDialog(Dialog):
    verb = "confirm"

    def __init__(self, context: Context, caption: str = "", quiet_ns: int = QUIET_NS) -> None:
        super().__init__(context, caption)
        self.arming = Arming(context.clock, quiet_ns)
        self.is_confirming = self._was_armed = False

    def obstacle(self) -> Text | None:
        """Why confirming is not possible now. When that ends, the quiet moment starts afresh."""
        return None

    def invitation(self) -> Text:
        return line("Press ", (self.context.keymap.shown("confirm"), "accent.strong"), f" to {self.verb}.")

    def commit(self) -> None:
        raise NotImplementedError

    @property
    def is_armed(self) -> bool:
        return self.arming.is_armed and not self.is_busy and self.is_active and self.obstacle() is None

    def offers(self) -> list[Offer]:
        return [Offer("confirm", self.try_to_confirm), *super().offers()]

    def buttons(self) -> list[Button]:
        confirm = key_button(self.context.keymap.shown("confirm"), self.verb, is_usable=self.is_armed)
        return [("confirm", confirm), *super().buttons()]

    def draw_footing(self, width: int, height: int) -> list[Text]:
        if self.is_busy:
            return wrap(self.remark, width, 2)
        waiting = line(("Read it. This wakes after a moment with no key pressed…", "muted"))
        prompt = self.obstacle() or (self.invitation() if self.is_armed else waiting)
        return [*(wrap(self.remark, width, 2) if self.remark else []), *wrap(prompt, width, 2)]

    def on_mount(self) -> None:
        self.set_interval(0.05, self._show_arming)

    def on_screen_suspend(self) -> None:
        self.arming.disarm()

    def on_resize(self) -> None:
        self.arming.disarm()
        self.call_after_refresh(self.sync)

    def sync(self) -> None:
        if self.is_busy or not self.is_active or self.obstacle() is not None:
            self.arming.disarm()
        else:
            self.call_after_refresh(self.arming.start)
        super().sync()

    async def take_key(self, event: events.Key) -> None:
        if not self.context.keymap.means(key_name(event), "confirm"):
            self.arming.disturb()
        await super().take_key(event)
        self._show_arming()

    def try_to_confirm(self) -> None:
        if self.is_armed and not self.is_confirming:
            self.is_confirming = True
            self.run_worker(self._commit_if(self.arming.stays_quiet()))
        else:
            self.arming.disturb()

    async def _commit_if(self, stayed_quiet: Awaitable[bool]) -> None:
        if await stayed_quiet and self.is_armed:
            self.commit()
        self.is_confirming = False

    def _show_arming(self) -> None:
        if self.is_active and self._was_armed != self.arming.is_armed:
            self._was_armed = self.arming.is_armed
            self.sync()


class ConfirmDialog(GuardedDialog):
    """For an action that sends no order. It is bound to the action as it was when the dialog opened."""

    def __init__(
        self,
        context: Context,
        caption: str,
        verb: str,
        action: AnyAction,
        describe: Callable[[int], list[Text]],
    ) -> None:
        super().__init__(context, caption, GLANCE_NS)
        self.verb, self.action, self._describe = verb, action, describe

    def draw_body(self, width: int, height: int) -> list[Text]:
        return [BLANK, *self._describe(width), BLANK]

    def commit(self) -> None:
        self.send(self.action, "Asking the server…")
