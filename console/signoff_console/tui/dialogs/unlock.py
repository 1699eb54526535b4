"""Asks for the passphrase."""

import asyncio
from functools import partial

from rich.text import Text
from textual.screen import Screen

from signoff_console.tui.context import Context
from signoff_console.tui.dialogs.form import FormDialog, Question, paragraph
from signoff_console.tui.widgets.fields import TextField


class UnlockDialog(FormDialog):
    verb = "unlock"
    quiet_ns = 0  # a password manager types as fast as a paste

    def __init__(self, context: Context, then: Screen[None] | None = None) -> None:
        self.is_gone = asyncio.Event()
        self._then, self._field = then, TextField(password=True)
        super().__init__(context, "Unlock your key", [Question("passphrase", "Passphrase", self._field)])

    def draw_body(self, width: int, height: int) -> list[Text]:
        advice = f"Saying yes needs {self.context.operator}'s key. Rejecting, canceling and halting do not."
        if locked := self.context.locked_accounts:
            advice = (
                f"Your passphrase unlocks {', '.join(locked)}. Until then no order there is sent or canceled."
            )
        return paragraph(advice, width)

    def submit(self, answers: dict[str, str]) -> None:
        self._field.clear()
        self.perform(partial(self._unlock, answers["passphrase"]), "Unlocking…")

    def on_unmount(self) -> None:
        self.is_gone.set()

    async def _unlock(self, passphrase: str) -> None:
        await self.context.keyring.unlock(passphrase)
        self.app.run_worker(self.context.unlock_accounts())
        is_still_wanted = self.is_active
        self.close()
        if self._then and is_still_wanted:
            self.app.push_screen(self._then)
