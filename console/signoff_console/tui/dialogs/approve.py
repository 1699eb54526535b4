"""Approving one request. The dialog is bound to its id."""

from functools import partial

from rich.text import Text

from signoff_console.tui.context import Context
from signoff_console.tui.dialogs.own_order import OrderDialog
from signoff_console.tui.dialogs.signing import TicketDialog
from signoff_console.tui.draw import ticket as drawing
from signoff_console.tui.draw import words
from signoff_console.tui.draw.lines import BLANK, line
from signoff_console.tui.keys import Offer
from signoff_shared.api.actions import Approve
from signoff_shared.api.drafts import Changes, RepeatDraft
from signoff_shared.api.ticket import Ticket
from signoff_shared.api.views import RequestView
from signoff_shared.orders import State

AS_ASKED = Changes()


class ApproveDialog(TicketDialog):
    verb = "approve"

    def __init__(
        self, context: Context, request: RequestView, changes: Changes = AS_ASKED, note: str = ""
    ) -> None:
        super().__init__(context, partial(context.client.ticket, request.pending_id, **dict(changes)), note)
        self._request = request

    @property
    def is_open(self) -> bool:
        return self.context.feed.still_waits(self._request.pending_id)

    def caption(self) -> Text:
        expiry = drawing.expiry(self._request, self.context.feed.now_ns)
        return line(("Approve ", "text.strong"), drawing.title(self._request), (" · ", "muted"), expiry)

    def draw_body(self, width: int, height: int) -> list[Text]:
        if self.ticket is None:
            return drawing.draw_request(self._request, BLANK, width, height)
        return self.draw_ticket(self.ticket, width, height)

    def offers(self) -> list[Offer]:
        ended = self.context.feed.ended(self._request.pending_id)
        has_expired = ended is not None and ended.state is State.EXPIRED
        return [*super().offers(), *[Offer("again", self._take_up, "take it up again")] * has_expired]

    def obstacle(self) -> Text | None:
        pending_id = self._request.pending_id
        if not self.is_open:
            return line((words.fate(pending_id, self.context.feed.ended(pending_id)), "bad.strong"))
        return super().obstacle()

    def ticket_obstacle(self, ticket: Ticket) -> Text | None:
        if ticket.request.digest != self._request.digest:
            return line(("Its terms have changed. Close this and open it again.", "bad"))
        if ticket.blocker:
            return line((f"It cannot be approved now. {ticket.blocker.hint}", "bad"))
        if self.context.operator in ticket.request.approved_by:
            return line(("You have approved this. It waits for another operator.", "accent"))
        return None

    async def sign(self, ticket: Ticket) -> None:
        self.finish(*report(ticket.request.pending_id, await approve(self.context, ticket, self.note)))

    def _take_up(self) -> None:
        self.close_with_form()
        self.context.open_unlocked(
            OrderDialog(self.context, RepeatDraft(pending_id=self._request.pending_id))
        )


async def approve(context: Context, ticket: Ticket, note: str = "") -> RequestView | None:
    pending_id = ticket.request.pending_id
    with context.deciding(pending_id):
        # Straight to the client: no passphrase prompt may come between the look and the send.
        action = Approve.of(ticket, [warning.name for warning in ticket.warnings], note)
        request = (await context.client.act(action, context.keyring.key)).request
    if request and request.state is State.PENDING:
        context.decided_here.discard(pending_id)
    return request


def report(pending_id: int, request: RequestView | None) -> tuple[str, str]:
    """What came of an approval, and the role to show it in."""
    if request is None:
        return f"#{pending_id} approved.", "good"
    if request.state is State.PENDING:
        return f"#{pending_id} has your approval, and waits for a second operator's.", "accent"
    why = next((f" {leg.refusal}" for leg in request.legs if leg.refusal), "")
    return f"#{pending_id} approved: {words.outcome(request).plain}.{why}", words.outcome_role(request)
