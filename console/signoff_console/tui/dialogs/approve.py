"""Approving one request. The dialog is bound to its id, and what is signed is the very ticket on screen."""

from decimal import Decimal
from functools import partial

from rich.text import Text
from textual import events

from signoff_console.tui.arming import GLANCE_NS, Arming
from signoff_console.tui.context import Context
from signoff_console.tui.dialogs.guarded import GuardedDialog
from signoff_console.tui.dialogs.market import market_offer
from signoff_console.tui.draw import ticket as drawing
from signoff_console.tui.draw import words
from signoff_console.tui.draw.essentials import essentials
from signoff_console.tui.draw.lines import BLANK, line
from signoff_console.tui.keys import Offer, key_name
from signoff_console.tui.widgets.loader import Loader
from signoff_shared.api.actions import Approve
from signoff_shared.api.ticket import Ticket
from signoff_shared.api.views import RequestView
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.money import parse_amount, quantity
from signoff_shared.orders import State
from signoff_shared.text import counted

_COUNT_KEYS = {*"0123456789.,", "backspace"}


class ApprovalDialog(GuardedDialog):
    """What approving one request and approving several have in common."""

    DEFAULT_CLASSES = "tall"
    verb = "approve"

    def obstacle(self) -> Text | None:
        context = self.context
        if cause := context.signing_obstacle:
            return line((cause, "bad"))
        if context.keyring.is_locked:
            return line((f"Your key is locked. Press {context.keymap.shown('lock')} to unlock it.", "warn"))
        return None

    def offers(self) -> list[Offer]:
        unlock = Offer("lock", partial(self.context.open_unlocked, None), "unlock")
        return [*super().offers(), *[unlock] * self.context.keyring.is_locked]

    async def approve(self, ticket: Ticket) -> RequestView | None:
        context, pending_id = self.context, ticket.request.pending_id
        with context.deciding(pending_id):
            # Straight to the client: no passphrase prompt may come between the look and the send.
            action = Approve.of(ticket, [warning.name for warning in ticket.warnings])
            request = (await context.client.act(action, context.keyring.key)).request
        if request and request.state is State.PENDING:
            context.decided_here.discard(pending_id)
        return request


class ApproveDialog(ApprovalDialog):
    def __init__(self, context: Context, request: RequestView, count: Decimal | None = None) -> None:
        super().__init__(context)
        self._request = request
        self._ticket: Ticket | None = None
        self._typed, self._top = "", 0
        self._after_typing = Arming(context.clock, GLANCE_NS)
        self._latest = Loader(self, partial(context.client.ticket, count=count), self._consider, every_s=2)

    def caption(self) -> Text:
        expiry = drawing.expiry(self._request, self.context.feed.now_ns)
        return line(("Approve ", "text.strong"), drawing.title(self._request), (" · ", "muted"), expiry)

    def draw_body(self, width: int, height: int) -> list[Text]:
        feed = self.context.feed
        if self._ticket is None:
            return drawing.draw_request(self._request, BLANK, width, height)
        if len(lines := essentials(self._ticket, width)) <= height:
            return drawing.draw_ticket(self._ticket, feed.now_ns, width, height)
        return lines[self._top :]

    def offers(self) -> list[Offer]:
        page = self.body.size.height
        steps = {"up": -1, "down": 1, "page_up": -page, "page_down": page}
        scrolls = [Offer(name, partial(self._scroll_by, by)) for name, by in steps.items()]
        return [*super().offers(), *[market_offer(self, self._request)] * (not self.is_busy), *scrolls]

    def obstacle(self) -> Text | None:
        feed, ticket, pending_id = self.context.feed, self._ticket, self._request.pending_id
        if not feed.still_waits(pending_id):
            return line((words.fate(pending_id, feed.ended(pending_id)), "bad.strong"))
        if general := super().obstacle():
            return general
        if problem := self._latest.problem:
            return line((words.refused(problem), "bad"))
        if ticket is None:
            return line(("Reading the book…", "muted"))
        if ticket.request.digest != self._request.digest:
            return line(("Its terms have changed. Close this and open it again.", "bad"))
        if ticket.blocker:
            return line((f"It cannot be approved now. {ticket.blocker.hint}", "bad"))
        if self.context.operator in ticket.request.approved_by:
            return line(("You have approved this. It waits for another operator.", "accent"))
        if unseen := self._lines_below():
            down = self.context.keymap.shown("down")
            return line((f"Read to the end first: {down} for {counted(unseen, 'more line')}.", "warn"))
        return None

    def invitation(self) -> Text:
        if not (self._ticket and self._ticket.warnings):
            account = line(words.mode_badge(self._request.mode), f" account {self._request.account}.")
            return line(super().invitation(), " It goes to the ", account)
        return line(
            (f"{counted(len(self._ticket.warnings), 'warning')}. ", "warn.strong"),
            f"Type the count, {quantity(self._total())}, then press {self.context.keymap.shown('confirm')}: ",
            (f" {self._typed}_ ", "good.badge" if self._is_acknowledged() else "selected"),
        )

    def sync(self) -> None:
        feed, pending_id = self.context.feed, self._request.pending_id
        if feed.still_waits(pending_id):
            self._latest.want(pending_id, feed.seq)
        else:
            self._latest.want(None)
        self.body.is_greyed = not self.is_busy and not (feed.is_live and feed.still_waits(pending_id))
        if not self.arming.is_armed:
            self._typed = ""
        super().sync()

    async def take_key(self, event: events.Key) -> None:
        key, keymap = key_name(event), self.context.keymap
        is_typing = self.is_armed and self._ticket and self._ticket.warnings and not self.is_confirming
        if is_typing and key in _COUNT_KEYS:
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
        if self._ticket and self._is_acknowledged():
            self.perform(partial(self._send, self._ticket), "Sending…")

    async def _send(self, ticket: Ticket) -> None:
        try:
            request = await self.approve(ticket)
        except Refusal as refusal:
            if refusal.code is not Code.REVIEW_AGAIN:
                raise
            self._show(None)
            self._latest.want(None)  # a ticket that was being read may be from before the change
            self.tell(refusal.cause, "warn")
        else:
            self.finish(*report(ticket.request.pending_id, request))

    def _consider(self) -> None:
        """Prices hold still while they are read; the server checks them again. A new warning cannot wait."""
        shown, latest = self._ticket, self._latest.value
        if latest is not None and not self.is_busy:
            if shown is None or _alarms(shown) != _alarms(latest):
                if shown is not None:
                    self.remark = line(("The ticket has changed. Read it again.", "warn"))
                self._show(latest)
            elif _figures(shown) == _figures(latest):
                self._ticket = latest
        self.context.redraw()

    def _show(self, ticket: Ticket | None) -> None:
        self._ticket, self._typed, self._top = ticket, "", 0
        self.arming.disarm()

    def _lines_below(self) -> int:
        """A long batch, or a small terminal, must be scrolled through."""
        width, height = self.body.size
        return max(len(essentials(self._ticket, width)) - self._top - height, 0) if self._ticket else 0

    def _scroll_by(self, lines: int) -> None:
        self._top = max(self._top + min(lines, self._lines_below()), 0)

    def _total(self) -> Decimal | None:
        return sum((leg.count for leg in self._ticket.legs), Decimal()) if self._ticket else None

    def _is_acknowledged(self) -> bool:
        if self._ticket and not self._ticket.warnings:
            return True
        try:
            return parse_amount(self._typed) == self._total()
        except ValueError:
            return False


def report(pending_id: int, request: RequestView | None) -> tuple[str, str]:
    """What came of an approval, and the role to show it in."""
    if request is None:
        return f"#{pending_id} approved.", "good"
    if request.state is State.PENDING:
        return f"#{pending_id} has your approval, and waits for a second operator's.", "accent"
    why = next((f" {leg.refusal}" for leg in request.legs if leg.refusal), "")
    return f"#{pending_id} approved: {words.outcome(request).plain}.{why}", words.outcome_role(request)


def _alarms(ticket: Ticket) -> object:
    blocker = ticket.blocker and ticket.blocker.code
    names = {warning.name for warning in ticket.warnings}
    legs = [(leg.count, leg.replaces) for leg in ticket.legs]
    return ticket.request.digest, legs, names, blocker, ticket.request.approved_by, ticket.approvals


def _figures(ticket: Ticket) -> object:
    return [leg.figures for leg in ticket.legs]
