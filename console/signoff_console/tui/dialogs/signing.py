"""Dialogs that sign what is on the screen. A ticket's figures hold still while they are read."""

from collections.abc import Awaitable, Callable
from decimal import Decimal
from functools import partial

from rich.text import Text
from textual import events

from signoff_console.tui.arming import GLANCE_NS, Arming
from signoff_console.tui.context import Context
from signoff_console.tui.dialogs.base import Dialog
from signoff_console.tui.dialogs.guarded import GuardedDialog
from signoff_console.tui.dialogs.market import market_offer
from signoff_console.tui.draw import ticket as drawing
from signoff_console.tui.draw import words
from signoff_console.tui.draw.essentials import essentials
from signoff_console.tui.draw.lines import line, wrap
from signoff_console.tui.keys import Offer, key_name
from signoff_console.tui.widgets.loader import Loader
from signoff_shared.api.ticket import Ticket
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.money import parse_amount, quantity
from signoff_shared.text import counted

_COUNT_KEYS = {*"0123456789.,", "backspace"}


class SigningDialog(GuardedDialog):
    DEFAULT_CLASSES = "tall"

    form: Dialog | None = None  # the one that led here. It waits underneath, with what was typed
    make_form: Callable[[], Dialog] | None = None  # else, one in which the terms can be changed
    top = 0  # lines scrolled past

    def __init__(self, context: Context, caption: str = "") -> None:
        super().__init__(context, caption)
        self._since_last_key = Arming(context.clock, GLANCE_NS)
        self._since_last_key.start()

    @property
    def is_open(self) -> bool:
        """Whether there is still something to decide."""
        return True

    def lines_below(self) -> int:
        return 0

    def obstacle(self) -> Text | None:
        context = self.context
        if cause := context.signing_obstacle:
            return line((cause, "bad"))
        if context.keyring.is_locked:
            return line((f"Your key is locked. Press {context.keymap.shown('lock')} to unlock it.", "warn"))
        return None

    def offers(self) -> list[Offer]:
        offers, page = super().offers(), self.body.size.height
        if (self.form or self.make_form) and self.is_open and not self.is_busy:
            offers.insert(1, Offer("reduce", self._change, "change"))
        unlock = Offer("lock", partial(self.context.open_unlocked, None), "unlock")
        steps = {"up": -1, "down": 1, "page_up": -page, "page_down": page}
        scrolls = [Offer(name, partial(self._scroll_by, by)) for name, by in steps.items()]
        return [*offers, *[unlock] * self.context.keyring.is_locked, *scrolls]

    async def take_key(self, event: events.Key) -> None:
        is_pasted = not self._since_last_key.is_armed
        self._since_last_key.disturb()
        if is_pasted and self.context.keymap.means(key_name(event), "reduce"):
            self.arming.disturb()  # a letter in pasted text must not take the ticket away
        else:
            await super().take_key(event)

    def perform(self, work: Callable[[], Awaitable[None]], progress: str) -> None:
        self._close_form()
        super().perform(work, progress)

    def close_with_form(self) -> None:
        self._close_form()
        self.close()

    def _change(self) -> None:
        self.close()
        if self.make_form:
            self.app.push_screen(self.make_form())

    def _close_form(self) -> None:
        if self.form:
            self.form.close()
        self.form = None

    def _scroll_by(self, lines: int) -> None:
        self.top = max(self.top + min(lines, self.lines_below()), 0)


class TicketDialog(SigningDialog):
    """What is signed is the very ticket on screen."""

    def __init__(self, context: Context, read: Callable[[], Awaitable[Ticket]], note: str = "") -> None:
        super().__init__(context)
        self.ticket: Ticket | None = None
        self.note, self._typed = note, ""
        self._after_typing = Arming(context.clock, GLANCE_NS)
        self.latest: Loader[bool, Ticket] = Loader(self, lambda _: read(), self._consider, every_s=2)

    @property
    def takes_count(self) -> bool:
        """Whether it is confirmed by typing its count."""
        return bool(self.ticket and self.ticket.warnings)

    async def sign(self, ticket: Ticket) -> None:
        raise NotImplementedError

    def must_read(self, ticket: Ticket, width: int) -> list[Text]:
        """A long batch, or a small terminal, must be scrolled through."""
        return essentials(ticket, width)

    def is_outdated(self, shown: Ticket, latest: Ticket) -> bool:
        return _alarms(shown) != _alarms(latest)

    def draw_ticket(self, ticket: Ticket, width: int, height: int) -> list[Text]:
        if len(lines := self.must_read(ticket, width)) > height:
            return lines[self.top :]
        note = wrap(line((self.note, "quote")), width, 2, line(("Your note  ", "muted"))) if self.note else []
        note = note[: height - len(lines)]
        return drawing.draw_ticket(ticket, self.context.feed.now_ns, width, height - len(note)) + note

    def lines_below(self) -> int:
        width, height = self.body.size
        return max(len(self.must_read(self.ticket, width)) - self.top - height, 0) if self.ticket else 0

    def offers(self) -> list[Offer]:
        looking = [market_offer(self, self.ticket.request)] if self.ticket and not self.is_busy else []
        return [*super().offers(), *looking]

    def obstacle(self) -> Text | None:
        if general := super().obstacle():
            return general
        if problem := self.latest.problem:
            return line((words.refused(problem), "bad"))
        if self.ticket is None:
            return line(("Reading the book…", "muted"))
        if own := self.ticket_obstacle(self.ticket):
            return own
        if unseen := self.lines_below():
            down = self.context.keymap.shown("down")
            return line((f"Read to the end first: {down} for {counted(unseen, 'more line')}.", "warn"))
        return None

    def ticket_obstacle(self, ticket: Ticket) -> Text | None:
        raise NotImplementedError

    def invitation(self) -> Text:
        if self.ticket is None:
            return super().invitation()
        if not self.takes_count:
            account = line(
                words.mode_badge(self.ticket.request.mode), f" account {self.ticket.request.account}."
            )
            return line(super().invitation(), " It goes to the ", account)
        return line(
            (f"{counted(len(self.ticket.warnings), 'warning')}. ", "warn.strong"),
            f"Type the count, {quantity(self._total())}, then press {self.context.keymap.shown('confirm')}: ",
            (f" {self._typed}_ ", "good.badge" if self._is_acknowledged() else "selected"),
        )

    def sync(self) -> None:
        feed = self.context.feed
        self.latest.want(self.is_open or None, feed.seq)
        self.body.is_greyed = not self.is_busy and not (feed.is_live and self.is_open)
        if not self.arming.is_armed:
            self._typed = ""
        super().sync()

    async def take_key(self, event: events.Key) -> None:
        key, keymap = key_name(event), self.context.keymap
        if self.is_armed and self.takes_count and not self.is_confirming and key in _COUNT_KEYS:
            self._typed = self._typed[:-1] if key == "backspace" else (self._typed + key)[:20]
            self._after_typing.start()
            self._after_typing.disturb()
            self.sync()
        elif key == "enter" and self._typed and not keymap.means(key, "approve"):
            await self.take_command("confirm")
        else:
            await super().take_key(event)

    def try_to_confirm(self) -> None:
        if self.is_armed and not self._is_acknowledged():
            self.remark = line(("That is not its count." if self._typed else "Type the count first.", "warn"))
            self.arming.disturb()
        elif self.is_armed and self._typed and not self._after_typing.is_armed:
            # A line pasted from a spreadsheet may well be the count. What was typed is kept.
            self._after_typing.disturb()
            again = self.context.keymap.shown("confirm")
            self.remark = line((f"That came as fast as a paste. Press {again} again.", "warn"))
        else:
            super().try_to_confirm()

    def commit(self) -> None:
        if self.ticket and self._is_acknowledged():
            self.perform(partial(self._send, self.ticket), "Sending…")

    async def _send(self, ticket: Ticket) -> None:
        try:
            await self.sign(ticket)
        except Refusal as refusal:
            if refusal.code is not Code.REVIEW_AGAIN:
                raise
            self._show(None)
            self.latest.want(None)  # a ticket that was being read may be from before the change
            self.tell(refusal.cause, "warn")

    def _consider(self) -> None:
        """Prices hold still while they are read; the server checks them again. A new warning cannot wait."""
        shown, latest = self.ticket, self.latest.value
        if latest is not None and not self.is_busy:
            if shown is None or self.is_outdated(shown, latest):
                if shown is not None:
                    self.remark = line(("The ticket has changed. Read it again.", "warn"))
                self._show(latest)
            elif _figures(shown) == _figures(latest):
                self.ticket = latest
        self.context.redraw()

    def _show(self, ticket: Ticket | None) -> None:
        self.ticket, self._typed, self.top = ticket, "", 0
        self.arming.disarm()

    def _total(self) -> Decimal | None:
        return sum((leg.count for leg in self.ticket.legs), Decimal()) if self.ticket else None

    def _is_acknowledged(self) -> bool:
        if self.ticket and not self.takes_count:
            return True
        try:
            return parse_amount(self._typed) == self._total()
        except ValueError:
            return False


def _alarms(ticket: Ticket) -> object:
    """A draft's digest is left out, since its bound follows the market."""
    blocker, digest = ticket.blocker and ticket.blocker.code, ticket.draft is None and ticket.request.digest
    names = {warning.name for warning in ticket.warnings}
    legs = [(leg.count, leg.replaces) for leg in ticket.legs]
    return digest, legs, names, blocker, ticket.request.approved_by, ticket.approvals, ticket.limit_price


def _figures(ticket: Ticket) -> object:
    return ticket.request.digest, ticket.protection, [leg.figures for leg in ticket.legs]
