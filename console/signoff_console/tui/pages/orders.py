"""Orders that rest at a venue or are on their way there, and the requests that have lately ended."""

from functools import partial

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Container

from signoff_console.tui.context import Context, Subject
from signoff_console.tui.dialogs.decide import SettleDialog
from signoff_console.tui.dialogs.guarded import ConfirmDialog
from signoff_console.tui.dialogs.readers import StoryReader
from signoff_console.tui.dialogs.trade_forms import open_repeat
from signoff_console.tui.draw import desk, words
from signoff_console.tui.draw.grid import Column, grid
from signoff_console.tui.draw.lines import BLANK, dotted, first_of, labelled, line, wrap
from signoff_console.tui.draw.story import draw_outcome
from signoff_console.tui.keys import Offer
from signoff_console.tui.pages.base import Page
from signoff_console.tui.widgets.story_panel import StoryPanel
from signoff_console.tui.widgets.table import Table
from signoff_shared.api.actions import Cancel
from signoff_shared.api.views import OrderView, Overview, RequestView
from signoff_shared.clock import span
from signoff_shared.money import quantity, usd
from signoff_shared.orders import State
from signoff_shared.story import ENDED_UNSENT
from signoff_shared.text import counted

Working = OrderView | RequestView  # resting, or in flight


class OrdersPage(Page):
    caption = "Orders"

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        feed = context.feed
        working: list[Column[Working]] = [
            Column("state", _state),
            Column("id", _number, right=True, minor=1),
            Column("agent", lambda row: words.owner(row.agent), shrinks_to=7),
            Column("account", lambda row: row.account, minor=4),
            Column("mode", self._mode),
            Column("order", _trade),
            Column("market", _symbol, shrinks_to=8, grows=True),
            Column(
                "filled",
                lambda row: quantity(row.filled_count) if isinstance(row, OrderView) else "?",
                right=True,
                minor=2,
            ),
            Column("age", lambda row: (span(feed.now_ns - row.created_at_ns), "muted"), right=True, minor=3),
        ]
        ended: list[Column[RequestView]] = [
            Column(
                "time",
                lambda row: (words.moment(row.decided_at_ns or row.created_at_ns, feed.now_ns), "muted"),
                minor=2,
            ),
            Column("id", _number, right=True),
            Column("agent", lambda row: words.owner(row.agent), shrinks_to=7),
            Column("account", lambda row: row.account, minor=4),
            Column("mode", self._mode, minor=1),
            Column("order", words.request_trade),
            Column("market", words.symbol, shrinks_to=10, grows=True),
            Column("notional", lambda row: usd(row.notional_usd), right=True, minor=3),
            Column("outcome", words.outcome, shrinks_to=22),
        ]
        self._working = Table(
            "Resting and in flight",
            working,
            _number,
            lambda: [
                "No order is resting or in flight.",
                "An approved order stays here until it fills or is canceled.",
            ],
            id="working",
            is_stale=lambda row: row.account in desk.accounts_down(feed.overview) and not _is_trouble(row),
        )
        self._ended = Table("Decided", ended, _number, lambda: ["No request has ended yet."], id="ended")
        self._ended.is_active = False
        self.tables = [self._working, self._ended]
        self._panel = StoryPanel(context, self._draw_selected, id="order")

    def compose(self) -> ComposeResult:
        with Container(id="lists"):
            yield self._working
            yield self._ended
        yield self._panel

    def sync(self, overview: Overview) -> None:
        rows: list[Working] = [*overview.in_flight, *overview.orders]
        self._working.show(sorted(rows, key=lambda row: not _is_trouble(row)))
        self._ended.show(overview.recent)
        self._panel.follow(_request_id(self.table.selected))

    def rest(self) -> None:
        self._panel.follow(None)

    def offers(self) -> list[Offer]:
        context, row = self.context, self.table.selected
        resting = [row] if isinstance(row, OrderView) else []
        orders = [each for each in self._working.rows if isinstance(each, OrderView)]
        ours = [order for order in orders if order.agent]
        unknown = row if isinstance(row, RequestView) and row.state is State.UNKNOWN else None
        request_id = _request_id(row)
        is_unsent = isinstance(row, RequestView) and row.state in ENDED_UNSENT and row.purpose == "order"
        return [
            Offer(
                "again",
                lambda: isinstance(row, RequestView) and open_repeat(context, row),
                "take up again" * is_unsent,
                context.signing_obstacle if is_unsent else "Select a decided request that was never sent.",
            ),
            Offer(
                "cancel",
                partial(self._cancel, resting),
                "cancel",
                context.stopping_obstacle if resting else "Select a resting order.",
            ),
            Offer(
                "cancel_all",
                partial(self._cancel, ours, len(orders) - len(ours)),
                "cancel all",
                context.stopping_obstacle if ours else "No agent's order rests.",
            ),
            Offer(
                "settle",
                lambda: unknown and self.app.push_screen(SettleDialog(context, unknown)),
                "settle",
                context.signing_obstacle if unknown else "Only an unknown outcome can be settled.",
            ),
            Offer(
                "open",
                lambda: request_id and self.app.push_screen(StoryReader(context, request_id)),
                "story",
                None if request_id else "Select an order that was made through Signoff.",
            ),
            *super().offers(),
            self.market_offer(_subjects(row)),
        ]

    def _cancel(self, orders: list[OrderView], outside_count: int = 0) -> object:
        columns: list[Column[OrderView]] = [
            Column("", _number),
            Column("", lambda order: words.owner(order.agent), shrinks_to=7),
            Column("", self._mode),
            Column("", words.order_trade),
            Column("", _symbol, shrinks_to=8),
        ]
        action = Cancel(order_ids=[order.order_id for order in orders])
        left = f"This leaves {counted(outside_count, 'order')} placed outside Signoff."
        note = line(
            (f"{left} Select one and press {self.context.keymap.shown('cancel')} to cancel it.", "warn")
        )

        def describe(width: int) -> list[Text]:
            listed = first_of(grid(columns, orders, width, titled=False), 10)
            return [*listed, BLANK, *wrap(note, width)] if outside_count else listed

        return self.app.push_screen(
            ConfirmDialog(
                self.context,
                f"Cancel {counted(len(orders), 'order')}",
                "cancel " + ("it" if len(orders) == 1 else "them"),
                action,
                describe,
            )
        )

    def _mode(self, row: Working) -> Text:
        account = self.context.feed.account(row.account)
        return words.mode_word(account.mode if account else None)

    def _draw_selected(self, width: int, height: int) -> list[Text]:
        row: Working | None = self.table.selected
        if row is None:
            return []
        if isinstance(row, RequestView):
            return draw_outcome(row, width, 1 if height < 8 else 2)
        origin = "placed outside Signoff" if row.request_id is None else f"request #{row.request_id}"
        lines = [
            dotted(
                [line(words.order_trade(row), f", {row.tif.upper()}"), row.account, self._mode(row), origin]
            ),
            *wrap(line(row.instrument.symbol, ": ", row.instrument.title), width, 1),
            *labelled(
                "So far",
                line(
                    f"{quantity(row.filled_count)} filled, {quantity(row.resting_count)} ",
                    row.waits or "resting",
                ),
                width,
            ),
        ]
        if row.cancel_reason:
            problem = line((row.cancel_problem, "bad"), " ") if row.cancel_problem else BLANK
            lines += labelled("To cancel", line(problem, row.cancel_reason), width, 2)
        elif account := self.context.feed.account(row.account):
            lines += labelled("If down", words.protection(account.protection), width, max(height - 3, 1))
        return lines


def _subjects(row: Working | None) -> list[Subject]:
    if isinstance(row, OrderView):
        return [Subject.at(row.account, row.instrument, row.side)]
    return Subject.of(row) if row else []


def _request_id(row: Working | None) -> int | None:
    return row.pending_id if isinstance(row, RequestView) else row.request_id if row else None


def _is_trouble(row: Working) -> bool:
    return bool(row.cancel_reason) if isinstance(row, OrderView) else row.state is State.UNKNOWN


def _state(row: Working) -> Text:
    if isinstance(row, OrderView):
        resting = ("for the open", "warn") if row.waits else ("resting", "good")
        return line(("CANCELING", "bad.strong") if row.cancel_reason else resting)
    return line(("UNKNOWN", "bad.strong") if _is_trouble(row) else (row.state.value, "warn"))


def _number(row: Working) -> str:
    return f"order {row.order_id}" if isinstance(row, OrderView) else f"#{row.pending_id}"


def _trade(row: Working) -> Text:
    return words.order_trade(row) if isinstance(row, OrderView) else words.request_trade(row)


def _symbol(row: Working) -> str:
    return row.instrument.symbol if isinstance(row, OrderView) else words.symbol(row)
