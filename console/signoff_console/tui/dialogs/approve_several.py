"""Approving marked requests together: only those without a warning, each listed, with the total."""

import asyncio
from collections.abc import Sequence

from rich.text import Text

from signoff_console.tui.context import Context
from signoff_console.tui.dialogs.approve import approve, report
from signoff_console.tui.dialogs.signing import SigningDialog
from signoff_console.tui.draw import words
from signoff_console.tui.draw.grid import Column, grid
from signoff_console.tui.draw.lines import BLANK, fit, line, worded, wrap
from signoff_shared.api.ticket import Ticket, loss, total
from signoff_shared.api.views import RequestView
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.money import usd
from signoff_shared.orders import State
from signoff_shared.text import counted, trader_name

MOST_AT_ONCE = 20
_OTHER_ROWS = 9  # the frame, the titles, the total, what is left out and the keys
_UNANSWERED = (State.APPROVED, State.SENDING, State.UNKNOWN)

_COLUMNS: list[Column[Ticket]] = [
    Column("#", lambda ticket: str(ticket.request.pending_id), right=True),
    Column("agent", lambda ticket: trader_name(ticket.request.agent), shrinks_to=6),
    Column("account", lambda ticket: ticket.request.account, shrinks_to=7, minor=1),
    Column("mode", lambda ticket: words.mode_word(ticket.request.mode)),
    Column("order", lambda ticket: words.leg_trade(ticket.request.legs[0], ticket.legs[0].count)),
    Column("", lambda ticket: ticket.request.legs[0].terms.tif.upper()),
    Column("notional", lambda ticket: usd(ticket.legs[0].figures.notional_usd), right=True, minor=2),
    Column("can lose", lambda ticket: worded(loss(ticket.legs)), right=True),
    Column("market", lambda ticket: words.symbol(ticket.request), shrinks_to=10),
]


class ApproveSeveralDialog(SigningDialog):
    DEFAULT_CLASSES = "tall listing"
    verb = "approve"

    def __init__(self, context: Context, requests: Sequence[RequestView]) -> None:
        super().__init__(context, "Approve together")
        self._asked = requests
        self._tickets: list[Ticket] | None = None
        self._left_out: list[str] = []
        self.card.styles.height = 2 * len(requests) + _OTHER_ROWS

    def on_mount(self) -> None:
        self.run_worker(self._read_tickets())

    def draw_body(self, width: int, height: int) -> list[Text]:
        left_out = line((f"Left out, to decide one by one: {', '.join(self._left_out)}.", "warn"))
        ending = wrap(left_out, width, 2) * bool(self._left_out)
        if not (tickets := self._tickets):
            return ending
        ending[:0] = [BLANK, *wrap(worded(total([ticket.legs[0] for ticket in tickets])), width)]
        titles, *rows = grid(_COLUMNS, tickets, width)
        # Cut short, the symbols of one event's markets look alike, so then the names cannot give way.
        is_cut = any(words.symbol(t.request) not in row.plain for t, row in zip(tickets, rows, strict=True))
        if is_cut or 1 + 2 * len(rows) + len(ending) <= height:
            names = (line("   ", (ticket.request.legs[0].instrument.title, "muted")) for ticket in tickets)
            rows = [text for row, name in zip(rows, names, strict=True) for text in (row, fit(name, width))]
        return [titles, *rows, *ending]

    def obstacle(self) -> Text | None:
        feed = self.context.feed
        if general := super().obstacle():
            return general
        if self._tickets is None:
            return line(("Reading the books…", "muted"))
        if not self._tickets:
            return line(("None of these can be approved together with others.", "bad"))
        for ticket in self._tickets:
            pending_id = ticket.request.pending_id
            if not feed.still_waits(pending_id):
                return line(
                    (f"{words.fate(pending_id, feed.ended(pending_id))} Open this again.", "bad.strong")
                )
            if feed.waiting[pending_id].warnings:
                return line((f"#{pending_id} now has a warning. Open this again.", "bad.strong"))
        width, height = self.body.size
        lines = self.draw_body(width, height)
        if len(lines) > height or any(text.cell_len > width for text in grid(_COLUMNS, self._tickets, width)):
            return line(("They do not all fit on the screen. Mark fewer, or enlarge it.", "bad"))
        return None

    def sync(self) -> None:
        self.body.is_greyed = not self.context.feed.is_live
        super().sync()

    def commit(self) -> None:
        self.perform(self._send_each, "Sending…")

    async def _read_tickets(self) -> None:
        found = await asyncio.gather(*map(self._read_ticket, self._asked))
        pairs = zip(self._asked, found, strict=True)
        self._left_out = [f"#{request.pending_id} ({why})" for request, why in pairs if isinstance(why, str)]
        self._tickets = [ticket for ticket in found if isinstance(ticket, Ticket)]
        self.context.redraw()

    async def _read_ticket(self, request: RequestView) -> Ticket | str:
        """Or why the request is left out."""
        try:
            ticket = await self.context.client.ticket(request.pending_id)
        except Refusal as refusal:
            return refusal.code.value.replace("_", " ")
        if warnings := ticket.warnings or request.warnings:
            return counted(len(warnings), "warning")
        if ticket.blocker or ticket.request.digest != request.digest:
            return "blocked"
        if self.context.operator in ticket.request.approved_by:
            return "you have approved it"
        terms = request.legs[0].terms
        is_plain = len(request.legs) == 1 and not (terms.replaces_order_id or terms.good_till_s)
        return ticket if is_plain else "too much for one line"

    async def _send_each(self) -> None:
        tickets, reports, unknown = self._tickets or [], [], []
        for ticket in tickets:
            pending_id = ticket.request.pending_id
            try:
                request = await approve(self.context, ticket)
                is_unknown = request is not None and request.state in _UNANSWERED
                said = report(pending_id, request)
            except Refusal as refusal:
                is_unknown = refusal.code in (Code.REPLY_LOST, Code.INTERNAL_ERROR)
                said = (f"#{pending_id}: {refusal.cause}", "bad")
            if is_unknown:
                unknown.append(f"#{pending_id}")
            else:
                reports.append(said)
        troubles = [text for text, role in reports if role != "good"]
        placed = len(reports) - len(troubles)
        if unknown:
            lead = (
                f"{len(unknown)} of {len(tickets)} unknown, and may have been placed: {', '.join(unknown)}."
            )
            self.finish(" ".join([lead + f" {placed} placed." * bool(placed), *troubles]), "bad")
        elif troubles:
            self.finish(f"{placed} of {len(tickets)} placed. {' '.join(troubles)}", "warn")
        else:
            self.finish(" ".join([f"{placed} placed.", *(text for text, _ in reports)]), "good")
