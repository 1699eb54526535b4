"""The main screen: the orders that wait for a decision, and the ticket of the selected one."""

from collections.abc import Callable
from decimal import Decimal

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Container

from signoff_console.tui.context import Context, Subject
from signoff_console.tui.dialogs.approve_several import MOST_AT_ONCE, ApproveSeveralDialog
from signoff_console.tui.dialogs.decide import RejectDialog
from signoff_console.tui.dialogs.readers import TicketReader
from signoff_console.tui.dialogs.trade_forms import ApproveForm, open_approval
from signoff_console.tui.draw import desk, ticket, words
from signoff_console.tui.draw.grid import Column
from signoff_console.tui.draw.lines import BLANK, centred, dotted, line
from signoff_console.tui.keys import Offer
from signoff_console.tui.pages.base import Page
from signoff_console.tui.widgets.canvas import Panel
from signoff_console.tui.widgets.loader import Loader
from signoff_console.tui.widgets.table import Table
from signoff_shared.api.views import Overview, RequestView
from signoff_shared.clock import SECOND_NS
from signoff_shared.money import usd
from signoff_shared.text import trader_name

# When the selected order ends by another hand, nothing is selected for this long, unless the operator moves.
_VACANCY_NS = 10 * SECOND_NS
_SORTS: dict[str, Callable[[RequestView], int | Decimal | str]] = {
    "soonest first": lambda request: request.expires_at_ns,
    "largest first": lambda request: -request.notional_usd,
    "by agent": lambda request: request.agent,
}


class WaitingPage(Page):
    caption = "Waiting"

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        columns: list[Column[RequestView]] = [
            Column("", lambda request: ("●" * (request.pending_id in self._marked), "accent.strong")),
            Column("left", lambda request: words.countdown(request.expires_at_ns, context.feed.now_ns)),
            Column("#", lambda request: (str(request.pending_id), "muted"), right=True, minor=2),
            Column("agent", lambda request: trader_name(request.agent), shrinks_to=6),
            Column("mode", lambda request: words.mode_word(request.mode)),
            Column("order", words.request_trade),
            Column("market", words.symbol, shrinks_to=8, grows=True),
            Column("", _flags),
            Column("notional", lambda request: usd(request.notional_usd), right=True, minor=1),
        ]
        self._list = Table("Waiting", columns, lambda request: request.pending_id, self._advice, id="queue")
        self.tables = [self._list]
        self._panel = Panel("Ticket", self._draw_ticket, id="ticket", always_boxed=True)
        self._agents = Panel("Limits and dead-man", self._draw_agents, id="gauges")
        self._positions = Panel("Positions", self._draw_positions, id="holdings")
        self._ticket = Loader(self, context.client.ticket, context.redraw, every_s=2)
        self._marked: set[int] = set()
        self._sort = next(iter(_SORTS))
        self._listed: tuple[Overview, str] | None = None
        self._vacant_since_ns: int | None = None

    def compose(self) -> ComposeResult:
        yield self._list
        yield self._panel
        with Container(id="desk"):
            yield self._agents
            yield self._positions
            yield Panel("Decided", self._draw_recent, id="recent")

    def sync(self, overview: Overview) -> None:
        if self._listed is None or self._listed[0] is not overview or self._listed[1] != self._sort:
            self._listed = overview, self._sort
            self._list.show(sorted(overview.waiting, key=_SORTS[self._sort]), reselect=False)
            self._marked.intersection_update(self.context.feed.waiting)
        self._fill_vacancy()
        selected = self._list.selected
        self._ticket.want(selected.pending_id if selected else None, self.context.feed.seq)
        marked = (f"{len(self._marked):,} marked" * bool(self._marked), "accent.strong")
        self._list.title = dotted([("Waiting", "text.strong"), (self._sort, "muted"), marked])

    def rest(self) -> None:
        self._ticket.want(None)

    def offers(self) -> list[Offer]:
        selected, marked, context = self._list.selected, len(self._marked), self.context
        nothing = None if selected else "No order is selected."
        none_at_all = None if marked else nothing
        several = f" {marked:,} marked" * bool(marked)
        too_many = f"At most {MOST_AT_ONCE} can be approved together." if marked > MOST_AT_ONCE else None
        looking = [
            Offer("open", self._read, "read", nothing),
            self.market_offer(Subject.of(selected) if selected else []),
        ]
        return [
            Offer(
                "approve",
                self._approve,
                f"approve{several}",
                context.signing_obstacle or none_at_all or too_many,
            ),
            Offer("reject", self._reject, f"reject{several}", context.stopping_obstacle or none_at_all),
            Offer(
                "reduce",
                self._reduce,
                "" if marked else "change",
                context.signing_obstacle or nothing,
            ),
            *([] if marked else looking),
            Offer("mark", self._mark, "mark", nothing),
            Offer("back", self._marked.clear, "unmark" if marked else ""),
            *(looking if marked else []),
            Offer("sort", self._sort_otherwise, "sort"),
            Offer("mark_all", self._mark_all, "mark all"),
            *super().offers(),
        ]

    def _chosen(self) -> list[RequestView]:
        if not self._marked and (selected := self._list.selected):
            return [selected]
        return [request for request in self._list.rows if request.pending_id in self._marked]

    def _approve(self) -> object:
        first, *others = chosen = self._chosen()
        if others:
            return self.context.open_unlocked(ApproveSeveralDialog(self.context, chosen))
        return open_approval(self.context, first)

    def _reject(self) -> object:
        return self.app.push_screen(RejectDialog(self.context, self._chosen()))

    def _reduce(self) -> object:
        return (selected := self._list.selected) and self.app.push_screen(ApproveForm(self.context, selected))

    def _read(self) -> object:
        return (selected := self._list.selected) and self.app.push_screen(
            TicketReader(self.context, selected)
        )

    def _mark(self) -> None:
        if selected := self._list.selected:
            self._marked ^= {selected.pending_id}
            self._list.move(1)

    def _mark_all(self) -> None:
        self._marked = set() if self._marked else {request.pending_id for request in self._list.rows}

    def _sort_otherwise(self) -> None:
        names = list(_SORTS)
        self._sort = names[(names.index(self._sort) + 1) % len(names)]

    def _fill_vacancy(self) -> None:
        """The next order must not slide under a key that was meant for the one that has gone."""
        key, now_ns = self._list.selected_key, self.context.clock()
        if self._list.selected:
            self._vacant_since_ns = None
            return
        if self._vacant_since_ns is None:
            self._vacant_since_ns = now_ns
        if key is None or key in self.context.decided_here or now_ns - self._vacant_since_ns >= _VACANCY_NS:
            self._list.move(0)
            self._vacant_since_ns = None

    def _advice(self) -> list[str]:
        overview, key = self.context.feed.overview, self.context.keymap.shown
        if overview is None:
            return ["Connecting to the server…"]
        if all(agent.revoked for agent in overview.agents):
            return [
                "No agent can ask for anything yet.",
                f"Press {key('agents')}, then {key('add_agent')}, to add one.",
            ]
        if overview.state == "halted":
            return ["Trading is halted, so nothing waits.", f"Press {key('resume')} to resume."]
        return ["Nothing is waiting.", "When an agent asks, its order appears here and the bell rings."]

    def _draw_ticket(self, width: int, height: int) -> list[Text]:
        feed, panel, request = self.context.feed, self._panel, self._list.selected
        panel.title, panel.note, panel.footnote = line(("Ticket", "text.strong")), BLANK, BLANK
        if request is None:
            if isinstance(gone := self._list.selected_key, int):
                onward = f"Press {self.context.keymap.shown('down')} for the next." * bool(self._list.rows)
                fate = line((words.fate(gone, feed.ended(gone)), "warn.strong"))
                return centred([fate, line((onward, "muted"))], width, height)
            if feed.lately and not self.screen.has_class("-wide"):
                panel.title = line(("Decided", "text.strong"))
                return self._draw_recent(width, height)
            return centred(
                [line(("The selected order's risk, price and limits appear here.", "muted"))], width, height
            )
        panel.title, panel.note = ticket.title(request), ticket.expiry(request, feed.now_ns)
        shown, problem = self._ticket.value, self._ticket.problem
        if problem and feed.is_live:
            return ticket.draw_request(request, line((words.refused(problem), "bad")), width, height)
        if shown is None or shown.request.pending_id != request.pending_id:
            status = "Reading the book…" if feed.is_live else "Not connected."
            return ticket.draw_request(request, line((status, "muted")), width, height)
        lines, left_out = ticket.fit_ticket(shown, feed.now_ns, width, height)
        if left_out:
            panel.footnote = line((f"Not shown: {', '.join(left_out)}", "muted"))
        return lines

    def _draw_agents(self, width: int, height: int) -> list[Text]:
        if (overview := self.context.feed.overview) is None:
            return []
        lines = desk.draw_agents(overview, self.context.feed.now_ns, width, height)
        self._agents.note = _overflow(sum(not agent.revoked for agent in overview.agents), lines, height)
        return lines

    def _draw_positions(self, width: int, height: int) -> list[Text]:
        if (overview := self.context.feed.overview) is None:
            return []
        lines = desk.draw_positions(overview, width, height)
        self._positions.note = _overflow(len(overview.positions), lines, height)
        return lines

    def _draw_recent(self, width: int, height: int) -> list[Text]:
        return desk.draw_recent(self.context.feed.lately, self.context.feed.now_ns, width, height)


def _flags(request: RequestView) -> Text:
    warnings = (f"! {len(request.warnings)}" * bool(request.warnings), "warn.strong")
    return dotted([warnings, ("1 of 2" * bool(request.approved_by), "accent")])


def _overflow(total: int, lines: list[Text], height: int) -> Text:
    return line((f"{total:,} in all", "muted")) if max(total, len(lines)) > height else BLANK
