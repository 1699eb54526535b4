"""What each account and each agent holds, and how the account's equity has gone."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Container

from signoff_console.tui.context import Context, Subject
from signoff_console.tui.dialogs.trade_forms import (
    CloseForm,
    ProtectForm,
    flatten_offer,
    open_close,
    open_unprotect,
)
from signoff_console.tui.draw import desk, words
from signoff_console.tui.draw.charts import line_chart
from signoff_console.tui.draw.exits import draw_stops, stop_word
from signoff_console.tui.draw.grid import Column, grid
from signoff_console.tui.draw.lines import dotted, line, wrap
from signoff_console.tui.keys import Offer
from signoff_console.tui.pages.base import Page
from signoff_console.tui.widgets.canvas import Canvas, Panel
from signoff_console.tui.widgets.loader import Loader
from signoff_console.tui.widgets.table import Table
from signoff_shared.api.views import AccountView, Holder, JournalPage, Overview, PositionView, StopView
from signoff_shared.journal import Entry
from signoff_shared.money import usd, usd_price
from signoff_shared.orders import OUTSIDE
from signoff_shared.text import trader_name
from signoff_shared.wording import mark_origin

T = TypeVar("T")


@dataclass(frozen=True)
class Stake:
    """A whole position, or one holder's part of it."""

    position: PositionView
    part: Holder | PositionView

    @property
    def key(self) -> tuple[str, int, str, str]:
        return self.position.account, self.position.instrument.instrument_id, self.position.side, self.holders

    @property
    def holding(self) -> str:
        return self.position.instrument.holding(self.position.side, self.part.count)

    @property
    def holders(self) -> str:
        holders = [self.part] if isinstance(self.part, Holder) else self.position.holders
        return ", ".join(trader_name(holder.agent or "(outside)") for holder in holders)

    @property
    def holder(self) -> Holder | None:
        return self.part if isinstance(self.part, Holder) else None

    @property
    def stops(self) -> list[StopView]:
        holder = self.holder
        return [
            stop
            for stop in self.position.stops
            if holder is None or stop.owner in (None, holder.agent or OUTSIDE)
        ]

    @property
    def is_covered(self) -> bool:
        """Whether stops, and not take-profits alone, cover all of it."""
        covered = sum(stop.count for stop in self.stops if stop.stop_price is not None)
        is_shared = self.holder is not None and any(stop.owner is None for stop in self.stops)
        return covered >= abs(self.position.count if is_shared else self.part.count)


def _unredeemed(account: AccountView) -> Text:
    return line((f"+{usd(account.unredeemed_usd)} to redeem" * bool(account.unredeemed_usd), "warn"))


class PositionsPage(Page):
    caption = "Positions"

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        feed = context.feed
        stakes: list[Column[Stake]] = [
            Column("account", lambda stake: stake.position.account, shrinks_to=7),
            Column("held by", lambda stake: stake.holders, shrinks_to=9),
            Column("market", lambda stake: stake.position.instrument.symbol, shrinks_to=12),
            Column(
                "",
                lambda stake: (stake.position.instrument.title, "muted"),
                shrinks_to=30,
                minor=3,
                grows=True,
            ),
            Column("holding", lambda stake: stake.holding, right=True),
            Column("average", lambda stake: usd_price(stake.part.average_price), right=True, minor=2),
            Column("mark", lambda stake: usd_price(stake.position.mark), right=True),
            Column("from", lambda stake: (mark_origin(stake.position, feed.now_ns), "muted"), minor=1),
            Column("stop", lambda stake: stop_word(stake.stops, stake.is_covered, feed.is_live), right=True),
            Column("P&L", lambda stake: desk.profit_range(stake.part.unrealised_range), right=True),
        ]
        accounts: list[Column[AccountView]] = [
            Column("account", lambda account: account.name, shrinks_to=8),
            Column("mode", words.account_mode),
            Column("venue", lambda account: account.venue + ", simulated" * account.simulated, minor=2),
            Column("figures", self._freshness, shrinks_to=10, grows=True),
            Column("cash", lambda account: usd(account.cash_usd), right=True, minor=1),
            Column("", _unredeemed),
            Column("equity", lambda account: account.equity_range.text(), right=True),
            Column("agents today", lambda account: desk.profit_range(account.day_pnl_range), right=True),
        ]
        self._columns = stakes
        self._stakes = Table(
            "Positions",
            stakes,
            lambda stake: stake.key,
            lambda: ["No positions.", "When an approved order fills, what it bought appears here."],
            id="stakes",
            is_stale=lambda stake: stake.position.account in desk.accounts_down(feed.overview),
        )
        self._accounts = Table(
            "Accounts",
            accounts,
            lambda account: account.name,
            lambda: ["No accounts.", "Add one with `signoff account add`."],
            id="balances",
            is_stale=lambda account: account.problem is not None,
        )
        self._accounts.is_active = False
        self.tables = [self._stakes, self._accounts]
        self._chart = Panel("Equity", self._draw_equity, id="equity")
        self._equity = Loader(self, context.client.equity, context.redraw, every_s=10)
        self._fills = Loader(self, self._read_fills, context.redraw, every_s=30)
        self._is_by_agent = False

    def compose(self) -> ComposeResult:
        yield self._stakes
        yield Canvas(self._draw_stops, id="stops")
        yield self._accounts
        with Container(id="equity-and-fills"):
            yield self._chart
            yield Panel("Latest fills", self._draw_fills, id="fills")

    def sync(self, overview: Overview) -> None:
        self._stakes.columns = self._columns[len(overview.accounts) == 1 :]  # one account needs no column
        if self._is_by_agent:
            parts = [
                Stake(position, holder) for position in overview.positions for holder in position.holders
            ]
            self._stakes.show(sorted(parts, key=lambda stake: stake.holders))
        else:
            self._stakes.show([Stake(position, position) for position in overview.positions])
        grouping = "by agent" if self._is_by_agent else "by account"
        self._stakes.title = dotted([("Positions", "text.strong"), (grouping, "muted")])
        if self._stakes.is_active and (stake := self._stakes.selected):
            self._accounts.selected_key = stake.position.account
        self._accounts.show(overview.accounts)
        self._accounts.fit_rows(most=4)
        account = self._accounts.selected
        self._equity.want(account.name if account else None)
        self._fills.want(self._chart.size.height if self._chart.is_boxed else None, self.context.feed.seq)

    def rest(self) -> None:
        self._equity.want(None)
        self._fills.want(None)

    def offers(self) -> list[Offer]:
        held = stake.position if (stake := self._stakes.selected) else None
        context, push = self.context, self.app.push_screen
        nothing = context.signing_obstacle or (
            None if stake and self._stakes.is_active else "Select a position."
        )
        no_stop = nothing or (None if stake and stake.stops else "It has no stop or take-profit.")

        def on_it(make: Callable[[Context, PositionView, Holder | None], T]) -> T:
            assert stake
            return make(context, stake.position, stake.holder)

        return [
            Offer("close", lambda: on_it(open_close), "close", nothing),
            Offer("close_part", lambda: push(on_it(CloseForm)), "part", nothing),
            Offer("protect", lambda: push(on_it(ProtectForm)), "protect", nothing),
            Offer("unprotect", lambda: on_it(open_unprotect), "" if no_stop else "unprotect", no_stop),
            flatten_offer(self.app, context, "flatten"),
            self.market_offer([Subject.at(held.account, held.instrument, held.side)] if held else []),
            Offer("group", self._regroup, "by account" if self._is_by_agent else "by agent"),
            *super().offers(),
        ]

    def _regroup(self) -> None:
        self._is_by_agent = not self._is_by_agent

    def _draw_stops(self, width: int, height: int) -> list[Text]:
        stake = self._stakes.selected
        return [line(" ", text) for text in draw_stops(stake.stops, width - 2)] if stake else []

    def _freshness(self, account: AccountView) -> Text:
        if account.problem:
            return line(
                (f"VENUE DOWN, {words.ago(account.as_of_ns, self.context.feed.now_ns)}", "warn.strong")
            )
        if account.unread:
            return line((f"in part: {account.unread[0]}", "warn"))
        return line(("current" if self.context.feed.is_live else "old", "muted"))

    async def _read_fills(self, rows: int) -> JournalPage:
        return await self.context.client.journal(kinds=("fill", "settlement", "payment"), limit=max(rows, 1))

    def _draw_fills(self, width: int, height: int) -> list[Text]:
        if (page := self._fills.value) is None:
            return []
        columns: list[Column[Entry]] = [
            Column("time", lambda entry: (words.moment(entry.at_ns, self.context.feed.now_ns), "muted")),
            Column("account", lambda entry: entry.account or "", minor=1),
            Column("", lambda entry: entry.summary, shrinks_to=40),
        ]
        return grid(columns, page.entries, width) if page.entries else [line(("None yet.", "muted"))]

    def _draw_equity(self, width: int, height: int) -> list[Text]:
        account = self._accounts.selected
        self._chart.title = dotted([("Equity", "text.strong"), account.name if account else ""])
        if (points := self._equity.value) is not None:
            return line_chart(points, width, height, usd)
        problem = self._equity.problem
        return wrap(line((words.refused(problem), "bad")), width) if problem else []
