"""The short lists beside the waiting orders: agents' limits and dead-men, positions, and recent outcomes."""

from decimal import Decimal

from rich.text import Text

from signoff_console.tui.draw import words
from signoff_console.tui.draw.charts import gauge, percent
from signoff_console.tui.draw.grid import Column, grid
from signoff_console.tui.draw.lines import BLANK, line
from signoff_shared.api.views import AgentView, Overview, PositionView, Range, RequestView, Usage
from signoff_shared.money import round_usd, usd_price
from signoff_shared.text import trader_name


def usage_gauge(usage: Usage, cap_usd: Decimal | None, width: int) -> Text:
    return BLANK if cap_usd is None else gauge(usage.used_usd, usage.reserved_usd, cap_usd, width)


def usage_figures(usage: Usage, cap_usd: Decimal | None) -> Text:
    total = round_usd(usage.taken_usd)
    return line(total, (", no cap" if cap_usd is None else f" of {round_usd(cap_usd)}", "muted"))


def profit_range(amount: Range) -> Text:
    is_exact = amount.low_usd == amount.high_usd
    return words.profit(amount.low_usd) if is_exact else line((amount.text(signed=True), "warn"))


def accounts_down(overview: Overview | None) -> set[str]:
    return {account.name for account in overview.accounts if account.problem} if overview else set()


def draw_agents(overview: Overview, now_ns: int, width: int, height: int) -> list[Text]:
    agents = [agent for agent in overview.agents if not agent.revoked]
    if not agents:
        return [line(("No agents yet.", "muted"))]
    agents.sort(key=lambda agent: not agent.deadman.tripped)
    is_roomy = width > 60

    def figures(agent: AgentView) -> Text:
        usage, cap_usd = agent.daily, agent.policy.max_daily_usd
        return usage_figures(usage, cap_usd) if is_roomy else line(percent(usage.taken_usd, cap_usd))

    columns: list[Column[AgentView]] = [
        Column("agent", lambda agent: agent.name, shrinks_to=8),
        Column(
            "today", lambda agent: usage_gauge(agent.daily, agent.policy.max_daily_usd, 16 if is_roomy else 8)
        ),
        Column("", figures, right=True, minor=1),
        Column("dead-man", lambda agent: words.deadman(agent, now_ns)),
        Column("state", lambda agent: words.agent_state(agent, overview.accounts), minor=2),
        Column("last seen", lambda agent: (words.ago(agent.last_seen_ns, now_ns), "muted"), minor=3),
    ]
    return grid(columns, agents[:height], width, titled=is_roomy)


def draw_positions(overview: Overview, width: int, height: int) -> list[Text]:
    if not overview.positions:
        return [line(("None yet.", "muted"))]
    columns: list[Column[PositionView]] = [
        Column("market", lambda held: held.instrument.symbol, shrinks_to=12),
        Column("holding", lambda held: held.instrument.holding(held.side, held.count), right=True),
        Column("average", lambda held: usd_price(held.average_price), right=True, minor=2),
        Column("mark", lambda held: usd_price(held.mark), right=True, minor=1),
        Column("P&L", lambda held: profit_range(held.unrealised_range), right=True),
        Column("account", lambda held: (held.account, "muted"), minor=3),
    ]
    shown, down = overview.positions[:height], accounts_down(overview)
    lines = grid(columns, shown, width, titled=width > 60, rounds=True)
    for held, text in zip(shown, lines[-len(shown) :], strict=True):
        if held.account in down:
            text.stylize("muted")
    return lines


def draw_recent(lately: list[RequestView], now_ns: int, width: int, height: int) -> list[Text]:
    if not lately:
        return [line(("What comes of each decision appears here.", "muted"))]
    columns: list[Column[RequestView]] = [
        Column(
            "",
            lambda request: (words.moment(request.decided_at_ns or request.created_at_ns, now_ns), "muted"),
            minor=2,
        ),
        Column("", lambda request: f"#{request.pending_id}", right=True),
        Column("", lambda request: trader_name(request.agent), shrinks_to=6),
        Column("", words.request_trade),
        Column("", words.symbol, shrinks_to=10, minor=1),
        Column("", words.outcome, shrinks_to=24),
    ]
    return grid(columns, lately[:height], width, titled=False, rounds=True)
