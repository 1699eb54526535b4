"""The tickets of what the operator does unasked: an order, a close, a stop and a flatten."""

from dataclasses import replace
from functools import partial

from rich.text import Text

from signoff_console.tui.context import Context, LeftOpen
from signoff_console.tui.dialogs.base import Dialog
from signoff_console.tui.dialogs.reader import Reader
from signoff_console.tui.dialogs.signing import SigningDialog, TicketDialog
from signoff_console.tui.draw import words
from signoff_console.tui.draw.exits import draw_close, draw_plan
from signoff_console.tui.draw.lines import BLANK, dotted, line, wrap
from signoff_console.tui.keys import Offer
from signoff_console.tui.widgets.loader import Loader
from signoff_shared.api.actions import AnyAction, Decision, Outcome
from signoff_shared.api.drafts import CloseDraft, FlattenDraft, Plan, PlanDraft, TicketDraft
from signoff_shared.api.ticket import Ticket
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.exits import is_no_worse
from signoff_shared.orders import State
from signoff_shared.text import counted


class OrderDialog(TicketDialog):
    verb = "send"

    def __init__(self, context: Context, draft: TicketDraft) -> None:
        super().__init__(context, partial(context.client.draft, draft))
        self.heading = f"#{draft.pending_id} again, as your own" if draft.do == "repeat" else "Your own order"

    def caption(self) -> Text:
        if self.ticket is None:
            return line((self.heading, "text.strong"))
        request = self.ticket.request
        return line(
            (f"{self.heading} ", "text.strong"), words.mode_badge(request.mode), f" {request.account}"
        )

    def draw_body(self, width: int, height: int) -> list[Text]:
        if self.ticket:
            return self.draw_ticket(self.ticket, width, height)
        return _draw_problem(self.latest.problem, width)

    def obstacle(self) -> Text | None:
        if self.latest.problem and self.ticket is None:
            return line(("Nothing can be sent as it is.", "bad"))
        return super().obstacle()

    def ticket_obstacle(self, ticket: Ticket) -> Text | None:
        return line((f"It cannot be sent now. {ticket.blocker.hint}", "bad")) if ticket.blocker else None

    async def sign(self, ticket: Ticket) -> None:
        await _carry_out(self, Decision.of(ticket, [warning.name for warning in ticket.warnings]))


class CloseDialog(OrderDialog):
    """Getting out must be quick, so a warning is shown and takes no typed count."""

    verb = "close it"

    def __init__(self, context: Context, draft: CloseDraft) -> None:
        super().__init__(context, draft)
        self.heading = "Close a position"

    @property
    def takes_count(self) -> bool:
        return False

    def offers(self) -> list[Offer]:
        """Here "esc close" would read as closing the position."""
        return [replace(each, label="back") if each.command == "back" else each for each in super().offers()]

    def must_read(self, ticket: Ticket, width: int) -> list[Text]:
        return draw_close(ticket, self.context.feed.now_ns, width, 0)

    def draw_ticket(self, ticket: Ticket, width: int, height: int) -> list[Text]:
        return draw_close(ticket, self.context.feed.now_ns, width, height)[self.top :]

    def is_outdated(self, shown: Ticket, latest: Ticket) -> bool:
        """Also when the market has left the limit that is shown behind."""
        terms, price = shown.request.legs[0].terms, latest.legs[0].figures.fill_price
        is_missed = price is not None and not is_no_worse(terms.action, price, terms.limit_price)
        return is_missed or super().is_outdated(shown, latest)


class PlanDialog(SigningDialog):
    """A flatten, or setting or taking off a stop. Its plan is read once."""

    def __init__(self, context: Context, draft: PlanDraft, plan: Plan | None = None) -> None:
        super().__init__(context)
        self.verb = "flatten" if isinstance(draft, FlattenDraft) else "unprotect" if draft.off else "protect"
        self.set_class(isinstance(draft, FlattenDraft), "danger")
        self._draft, self._plan = draft, plan
        self._reading = Loader(self, context.client.plan, context.redraw, every_s=2)

    def caption(self) -> Text:
        name = line((f"{self.verb.capitalize()} ", "text.strong"))
        return line(name, words.mode_badge(self._plan.mode)) if self._plan else name

    def sync(self) -> None:
        self._plan = self._plan or self._reading.value
        self._reading.want(None if self._plan else self._draft)
        super().sync()

    def draw_body(self, width: int, height: int) -> list[Text]:
        if self._plan:
            return draw_plan(self._plan, width)[self.top :]
        return _draw_problem(self._reading.problem, width)

    def lines_below(self) -> int:
        width, height = self.body.size
        return max(len(draw_plan(self._plan, width)) - self.top - height, 0) if self._plan else 0

    def obstacle(self) -> Text | None:
        if self._plan is None:
            return line(("Nothing can be done.", "bad") if self._reading.problem else ("Reading…", "muted"))
        return super().obstacle()

    def invitation(self) -> Text:
        below, down = self.lines_below(), self.context.keymap.shown("down")
        return dotted([super().invitation(), (f"{down} {counted(below, 'more line')}" * bool(below), "warn")])

    def commit(self) -> None:
        if self._plan:
            doing = "Halting, canceling and closing…" if self.verb == "flatten" else "Sending…"
            self.perform(partial(_carry_out, self, self._plan.action), doing)


class LeftReader(Reader):
    def __init__(self, context: Context, left: LeftOpen) -> None:
        super().__init__(context, "Not all is closed")
        self.add_class("danger")
        self._left, context.left_open = left, None
        context.left_told.update(left.lines)

    def text(self, width: int) -> list[Text]:
        lead = line(("! ", "warn.strong"))
        left = [text for each in self._left.lines for text in wrap(line((each, "warn")), width, lead=lead)]
        return [*wrap(line(self._left.message), width), BLANK, line(("Still open", "text.strong")), *left]


async def _carry_out(dialog: Dialog, action: AnyAction) -> None:
    """A failure ends the dialog. After a lost reply, one more key press would be a second order."""
    context = dialog.context
    context.left_told.clear()
    try:
        # Straight to the client: no passphrase prompt may come between the look and the send.
        outcome = await context.client.act(
            action, context.keyring.key, on_progress=partial(dialog.tell, role="warn")
        )
    except Refusal as refusal:
        if refusal.code is Code.REVIEW_AGAIN:
            raise
        dialog.finish(words.refused(refusal), "bad")
    else:
        _report(dialog, outcome)
    finally:
        context.feed.poke()


def _report(dialog: Dialog, outcome: Outcome) -> None:
    request, is_watched = outcome.request, dialog.is_active
    orders = [f"{counted(len(outcome.orders_left), 'order')} may still fill."] * bool(outcome.orders_left)
    if left := [*outcome.positions_left, *orders, *outcome.unresolved]:
        dialog.finish(f"{outcome.message} Still open: {' '.join(left)}", "bad")
        if is_watched and outcome.positions_left:
            dialog.app.push_screen(LeftReader(dialog.context, LeftOpen(outcome.message, left)))
        elif outcome.positions_left:
            dialog.context.tell_left(LeftOpen(outcome.message, left))
    elif request is None or request.state is State.PENDING:
        dialog.finish(outcome.message, "accent" if request else "good")
    else:
        why = next((f" {leg.refusal}" for leg in request.legs if leg.refusal), "")
        dialog.finish(outcome.message + why, words.outcome_role(request))


def _draw_problem(problem: Refusal | None, width: int) -> list[Text]:
    if problem is None:
        return []
    return [BLANK, *wrap(line((problem.cause, "bad")), width), BLANK, *wrap(line(problem.hint), width)]
