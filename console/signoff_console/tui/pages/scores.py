"""The scoreboard: how each agent has done, and what its declined requests would have made."""

from collections.abc import Callable
from datetime import date, timedelta

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Container

from signoff_console import periods, score_wording
from signoff_console.tui.context import Context
from signoff_console.tui.draw import desk, words
from signoff_console.tui.draw.charts import line_chart
from signoff_console.tui.draw.grid import Column
from signoff_console.tui.draw.lines import dotted, first_of, labelled, line
from signoff_console.tui.keys import Offer
from signoff_console.tui.pages.base import Page
from signoff_console.tui.widgets.canvas import Panel
from signoff_console.tui.widgets.loader import Loader
from signoff_console.tui.widgets.table import Table
from signoff_shared.api.scores import Score
from signoff_shared.api.views import Overview
from signoff_shared.clock import local, zone_name
from signoff_shared.money import usd
from signoff_shared.text import trader_name

# Each period's first day, given today.
_PERIODS: list[Callable[[date], date | None]] = [
    lambda today: None,
    lambda today: today,
    lambda today: today - timedelta(7),
    lambda today: today - timedelta(30),
]


def _owner(score: Score) -> str:
    return trader_name(score.agent or score_wording.OUTSIDE)


def _won(score: Score) -> tuple[str, str]:
    return score_wording.won(score), "muted" if "win_rate" in score.rests_on_few else "text"


def _declined(score: Score) -> tuple[str, str]:
    return score.declined_pnl_range.text(signed=True) if score.rejected or score.expired else "-", "muted"


_COLUMNS: list[Column[Score]] = [
    Column("agent", _owner, shrinks_to=9, grows=True),
    Column("account", lambda score: score.account, shrinks_to=7, minor=3),
    Column("mode", lambda score: words.mode_word(score.mode)),
    Column("realised", lambda score: words.profit(score.realised_usd), right=True, minor=1),
    Column("unrealised", lambda score: desk.profit_range(score.unrealised_range), right=True, minor=1),
    Column("fees", lambda score: usd(score.fees_usd), right=True, minor=2),
    Column("net", lambda score: desk.profit_range(score.net_range), right=True),
    Column("won", _won, right=True),
    Column("drawdown", lambda score: score.worst_drawdown_range.text(), right=True),
    Column("approved", lambda score: f"{score.approved:,}", right=True, minor=4),
    Column("rejected", lambda score: f"{score.rejected:,}", right=True, minor=5),
    Column("expired", lambda score: f"{score.expired:,}", right=True, minor=6),
    Column("declined, hypothetical", _declined, right=True, minor=7),
]


class ScoresPage(Page):
    caption = "Scores"

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._scores = Table(
            "Scoreboard",
            _COLUMNS,
            lambda score: (score.account, score.agent),
            self._why_empty,
            id="scoreboard",
            is_stale=lambda score: score.is_stale,
        )
        self.tables = [self._scores]
        self._findings = Panel("Record", self._draw_findings, id="findings")
        self._curve = Panel("Net P&L", self._draw_curve, id="curve")
        self._board = Loader(self, context.client.scoreboard, context.redraw, every_s=3, settle_s=0)
        self._period = 0

    def compose(self) -> ComposeResult:
        yield self._scores
        with Container(id="findings-and-curve"):
            yield self._findings
            yield self._curve

    def sync(self, overview: Overview) -> None:
        first = _PERIODS[self._period](local(self.context.feed.now_ns).date())
        since_ns = periods.start_ns(first)
        self._board.want(since_ns, self.context.feed.seq)
        if board := self._board.value:
            self._scores.show(board.agents)
            self._scores.fit_rows(most=max(self.size.height // 4, 3))
        else:
            self._scores.show([], reselect=False)  # the selection outlasts a change of period
        period = f"since {first:%b %d} 00:00 {zone_name(since_ns)}" if first else "all time"
        is_old = (" not current", "warn") if self._board.problem and board else ""
        self._scores.title = dotted(
            [("Scoreboard", "text.strong"), (period, "muted"), is_old, *self._totals()]
        )

    def rest(self) -> None:
        self._board.want(None)

    def offers(self) -> list[Offer]:
        return [Offer("period", self._next_period, "period"), *super().offers()]

    def _next_period(self) -> None:
        self._period = (self._period + 1) % len(_PERIODS)

    def _totals(self) -> list[Text]:
        """One for each mode, since paper and live dollars do not add up."""
        rows = self._scores.rows
        return [
            line(words.mode_word(mode), " ", desk.profit_range(score_wording.total(nets)))
            for mode in sorted({score.mode for score in rows}, key=lambda mode: (mode != "live", mode))
            for nets in [[score.net_range for score in rows if score.mode == mode]]
        ]

    def _why_empty(self) -> list[str]:
        if problem := self._board.problem:
            return [words.refused(problem)]
        return ["No agents or trades yet." if self._board.value else "Reading…"]

    def _draw_findings(self, width: int, height: int) -> list[Text]:
        score, board = self._scores.selected, self._board.value
        if score is None or board is None:
            self._findings.title = line(("Record", "text.strong"))
            return []
        where = f"{score.account} ({score_wording.money_word(score.mode)})"
        self._findings.title = dotted([(_owner(score), "text.strong"), (where, "muted")])
        net = line(desk.profit_range(score.net_range), f": {score_wording.net(score)}")
        lines = labelled("Net", net, width, 3)
        for label, sentence in score_wording.findings(score, board.now_ns).items():
            lines += labelled(label, line(sentence), width, 4)
        return first_of(lines, height, "more lines; enlarge the terminal to see them")

    def _draw_curve(self, width: int, height: int) -> list[Text]:
        score = self._scores.selected
        self._curve.title = dotted([("Net P&L", "text.strong"), _owner(score) if score else ""])
        return line_chart(score.curve, width, height, lambda net: usd(net, signed=True)) if score else []
