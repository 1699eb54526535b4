"""Who may trade, and within what: agents, then the limits of each account and of the whole desk."""

from dataclasses import replace
from functools import partial

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Container

from signoff_console.tui.context import Context
from signoff_console.tui.dialogs.guarded import ConfirmDialog
from signoff_console.tui.dialogs.halt import HaltDialog, ResumeDialog
from signoff_console.tui.dialogs.limits import AddAgentDialog, EditAgentDialog, EditLimitsDialog
from signoff_console.tui.dialogs.readers import RotateDialog
from signoff_console.tui.draw import desk, limits, words
from signoff_console.tui.draw.grid import Column
from signoff_console.tui.draw.lines import BLANK, dotted, heading, line, wrap
from signoff_console.tui.keys import Offer
from signoff_console.tui.pages.base import Page
from signoff_console.tui.widgets.canvas import Panel
from signoff_console.tui.widgets.table import Table
from signoff_shared.api.actions import RevokeAgent
from signoff_shared.api.views import AccountView, AgentView, Overview
from signoff_shared.clock import day_end_ns, local_time
from signoff_shared.policy import Scope
from signoff_shared.wording import approval_word

Pool = AccountView | Overview  # the overview stands for the desk


class AgentsPage(Page):
    caption = "Agents"

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        feed, key = context.feed, context.keymap.shown
        agents: list[Column[AgentView]] = [
            Column("agent", lambda agent: agent.name, shrinks_to=10),
            Column("account", self._accounts, minor=2),
            Column("state", lambda agent: words.agent_state(agent, feed.accounts)),
            Column("approval", _approval),
            Column(
                "today", lambda agent: desk.usage_gauge(agent.daily, agent.policy.max_daily_usd, self._bar)
            ),
            Column("", lambda agent: desk.usage_figures(agent.daily, agent.policy.max_daily_usd), right=True),
            Column("waiting", lambda agent: str(agent.waiting), right=True, minor=3),
            Column("resting", lambda agent: str(agent.open_orders), right=True, minor=4),
            Column("dead-man", lambda agent: words.deadman(agent, feed.now_ns)),
            Column("last seen", lambda agent: (words.ago(agent.last_seen_ns, feed.now_ns), "muted"), minor=1),
        ]
        pools: list[Column[Pool]] = [
            Column("", lambda pool: _scope(pool).account or "whole desk", shrinks_to=12),
            Column(
                "mode", lambda pool: words.mode_word(pool.mode) if isinstance(pool, AccountView) else BLANK
            ),
            Column("state", _pool_state),
            Column("today", self._pool_usage),
        ]
        advice = ["No agents yet.", f"Press {key('add_agent')} to add one, or run `signoff agent add NAME`."]
        self._agents = Table(
            "Agents",
            agents,
            lambda agent: agent.name,
            lambda: advice,
            id="roster",
            is_stale=lambda agent: agent.revoked,
        )
        self._pools = Table("Accounts and desk", pools, _scope, lambda: [""], id="pools")
        self._pools.is_active = False
        self.tables = [self._agents, self._pools]
        self._panel = Panel("Limits", self._draw_limits, id="limits", always_boxed=True)

    @property
    def _bar(self) -> int:
        return 30 if self._agents.is_boxed else 10

    def compose(self) -> ComposeResult:
        yield self._agents
        yield self._pools
        with Container(id="detail"):
            yield self._panel
            yield Panel("Decided", self._draw_recent, id="record")

    def sync(self, overview: Overview) -> None:
        self._agents.show(sorted(overview.agents, key=lambda agent: agent.revoked))
        self._pools.show([*overview.accounts, overview])
        self._pools.fit_rows(most=8 if self._pools.is_boxed else 2)

    def offers(self) -> list[Offer]:
        context, overview, push = self.context, self.context.feed.overview, self.app.push_screen
        if overview is None:
            return []
        no_account = None if overview.accounts else "Add an account first: `signoff account add`."
        add = Offer(
            "add_agent",
            lambda: push(AddAgentDialog(context, overview.accounts)),
            "add",
            context.signing_obstacle or no_account,
        )
        row: AgentView | Pool | None = self.table.selected
        if row is None or (isinstance(row, AgentView) and row.revoked):
            return [add, *super().offers()]
        scope = _scope(row)
        if any(halt.scope == scope for halt in overview.halts):
            pause = Offer(
                "pause", lambda: push(ResumeDialog(context, [scope])), "resume", context.signing_obstacle
            )
        else:
            pause = Offer(
                "pause", lambda: push(HaltDialog(context, scope)), "pause", context.stopping_obstacle
            )
        edit = Offer("edit", partial(self._edit, row), "edit", context.stopping_obstacle)
        offers = [add, edit, replace(edit, command="open", label=""), pause, *super().offers()]
        if isinstance(row, AgentView):
            offers.append(
                Offer("revoke", partial(self._revoke, row.name), "revoke", context.stopping_obstacle)
            )
            offers.append(
                Offer(
                    "rotate",
                    lambda: push(RotateDialog(context, row.name)),
                    "new token",
                    context.signing_obstacle,
                )
            )
        return offers

    def _edit(self, row: AgentView | Pool) -> object:
        if isinstance(row, AgentView):
            return self.app.push_screen(EditAgentDialog(self.context, row))
        return self.app.push_screen(
            EditLimitsDialog(self.context, row.limits if isinstance(row, Overview) else row)
        )

    def _revoke(self, name: str) -> object:
        effect = line(
            "Its token stops working, its waiting requests are voided and its resting orders are canceled. ",
            ("This cannot be undone; a pause can.", "warn"),
        )
        dialog = ConfirmDialog(
            self.context, f"Revoke {name}", "revoke", RevokeAgent(name=name), partial(wrap, effect)
        )
        return self.app.push_screen(dialog)

    def _accounts(self, agent: AgentView) -> Text:
        modes = {account.name: account.mode for account in self.context.feed.accounts}
        more = (line(f", {name} ", words.mode_word(modes.get(name))) for name in agent.more_accounts)
        return line(f"{agent.account} ", words.mode_word(agent.mode), *more)

    def _pool_usage(self, pool: Pool) -> Text:
        if isinstance(pool, AccountView):
            usage, cap_usd, note = pool.daily, pool.limits.max_daily_usd, ""
        else:
            usage, cap_usd, note = pool.live_daily, pool.limits.max_live_daily_usd, " (live accounts)"
        bar = desk.usage_gauge(usage, cap_usd, self._bar)
        return line(bar, "  " * bool(bar), desk.usage_figures(usage, cap_usd), (note, "muted"))

    def _draw_recent(self, width: int, height: int) -> list[Text]:
        feed, row = self.context.feed, self.table.selected
        lately = [each for each in feed.lately if row and _scope(row).covers(each.agent, each.account)]
        return desk.draw_recent(lately, feed.now_ns, width, height)

    def _draw_limits(self, width: int, height: int) -> list[Text]:
        feed = self.context.feed
        row: AgentView | Pool | None = self.table.selected
        if row is None or feed.overview is None:
            return []
        self._panel.note = line(
            (f"day ends {local_time(day_end_ns(feed.now_ns))} · ■ used  □ reserved", "muted")
        )
        if isinstance(row, Overview):
            self._panel.title = line(("The whole desk", "text.strong"))
            return limits.draw_desk(row, width)
        if isinstance(row, AccountView):
            self._panel.title = dotted([(row.name, "text.strong"), row.venue, words.mode_word(row.mode)])
            return limits.draw_account(row, width)
        self._panel.title = dotted([(row.name, "text.strong"), self._accounts(row), (row.toolset, "muted")])
        lines = limits.draw_agent(row, feed.overview, feed.now_ns, width)
        for account in filter(None, map(feed.account, (row.account, *row.more_accounts))):
            title = line(f"Shared with all agents on {account.name}")
            shared = [
                BLANK,
                heading(title, words.mode_word(account.mode), width),
                *limits.draw_account(account, width),
            ]
            lines += shared * (len(lines) + len(shared) <= height)
        return lines


def _approval(agent: AgentView) -> Text:
    word = approval_word(agent.policy)
    return line((word, "warn" if "auto" in word else "text"))


def _pool_state(pool: Pool) -> Text:
    return words.account_state(pool) if isinstance(pool, AccountView) else words.trading_state(pool.state)


def _scope(row: AgentView | Pool) -> Scope:
    if isinstance(row, AgentView):
        return Scope(agent=row.name)
    return Scope(account=row.name if isinstance(row, AccountView) else None)
