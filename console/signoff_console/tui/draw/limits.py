"""An agent's, an account's and the desk's limits in full, with how much of each is used and reserved."""

from collections.abc import Mapping
from decimal import Decimal

from rich.text import Text

from signoff_console.tui.draw import words
from signoff_console.tui.draw.charts import gauge
from signoff_console.tui.draw.lines import dotted, labelled, line
from signoff_shared.api.views import AccountView, AgentView, Overview, Range, Usage
from signoff_shared.clock import MILLISECOND_NS, span
from signoff_shared.money import ZERO, plain, round_usd
from signoff_shared.policy import AgentPolicy
from signoff_shared.text import counted

_LABEL_WIDTH = 13


def draw_agent(agent: AgentView, overview: Overview, now_ns: int, width: int) -> list[Text]:
    policy, held = agent.policy, ", ".join(overview.held_by(agent.name)) or "nothing"
    slots = gauge(
        Decimal(agent.open_orders),
        Decimal(agent.reserved_orders),
        Decimal(policy.max_open_orders),
        _bar(width),
    )
    allowed = (
        "any market"
        if policy.allow is None
        else f"only markets {', '.join(map(str, policy.allow)) or '(none)'}"
    )
    facts = {
        "Today": _usage(agent.daily, policy.max_daily_usd, width),
        "Loss today": agent.day_pnl_range is not None
        and _loss(agent.day_pnl_range, policy.max_daily_loss_usd, width),
        "Exposure": agent.exposure is not None
        and _usage(agent.exposure, policy.max_exposure_usd, width, "held"),
        "Open orders": line(
            slots,
            "  ",
            _parts(str(agent.open_orders), str(agent.reserved_orders), str(policy.max_open_orders)),
        ),
        "Passed today": policy.auto_daily_usd is not None
        and _usage(agent.auto_daily, policy.auto_daily_usd, width),
        "Dead-man": _deadman(agent, now_ns),
        "Left open": agent.deadman.tripped and line((held, "warn")),
        "Approval": line(approval(policy)),
        "Scope": dotted(
            [
                f"{round_usd(policy.max_order_usd)} an order",
                f"{policy.max_waiting} waiting",
                f"{policy.max_writes_per_minute} writes a minute",
                allowed,
                "account-wide" * policy.account_wide,
            ]
        ),
        "Activity": dotted(
            [
                f"{counted(agent.orders_today, 'order')} today",
                f"last seen {words.ago(agent.last_seen_ns, now_ns)}",
            ]
        ),
        "Holds": not agent.deadman.tripped and line(held),
    }
    return _facts(facts, width)


def draw_account(account: AccountView, width: int) -> list[Text]:
    limits = account.limits
    dollars = "" if limits.max_position_usd is None else round_usd(limits.max_position_usd)
    facts = {
        "Venue": line((account.problem, "warn"))
        if account.problem
        else not account.can_trade and line("Read-only: Signoff sends it no order."),
        "Today": _usage(account.daily, limits.max_daily_usd, width),
        "Loss today": _loss(account.day_pnl_range, limits.max_daily_loss_usd, width),
        "Position": dotted([account.position_cap or "", dollars]) or line(("no cap", "muted")),
        "One event": limits.max_event_usd is not None
        and _event(account.largest_event_usd or ZERO, limits.max_event_usd, width),
        "Price collar": line(
            ("none", "muted") if limits.collar_pct is None else f"{plain(limits.collar_pct)}%"
        ),
        "If down": words.protection(account.protection),
    }
    return _facts(facts, width)


def draw_desk(overview: Overview, width: int) -> list[Text]:
    above_usd = overview.limits.two_operators_above_usd
    facts = {
        "Live today": _usage(overview.live_daily, overview.limits.max_live_daily_usd, width),
        "Approval": line(
            "one operator" + ("" if above_usd is None else f", or two above {round_usd(above_usd)}")
        ),
    }
    return _facts(facts, width)


def approval(policy: AgentPolicy) -> str:
    if policy.read_only:
        return "read-only"
    if policy.approval == "auto":
        return "automatic, within its limits"
    passes = [] if policy.auto_under_usd is None else [f"under {round_usd(policy.auto_under_usd)}"]
    passes += ["exits"] * policy.auto_exits
    return "an operator" + (f", except {' and '.join(passes)}" if passes else "")


def _deadman(agent: AgentView, now_ns: int) -> Text:
    timer = agent.deadman
    period = f"set to {span(timer.ttl_ms * MILLISECOND_NS)}" * timer.armed
    firings = f"{counted(timer.fired_count, 'firing')}, last {words.ago(timer.last_fired_at_ns, now_ns)}"
    return dotted(
        [words.deadman(agent, now_ns), period, firings if timer.fired_count else ("never fired", "muted")]
    )


def _loss(day_pnl: Range, cap_usd: Decimal | None, width: int) -> Text:
    loss = day_pnl.as_loss
    figures = line(loss.text(), (f" · {_cap(cap_usd)}", "muted"))
    if cap_usd is None or loss.low_usd is None or loss.high_usd is None:
        return figures
    return line(gauge(loss.low_usd, loss.high_usd - loss.low_usd, cap_usd, _bar(width)), "  ", figures)


def _event(largest_usd: Decimal, cap_usd: Decimal, width: int) -> Text:
    figures = dotted([f"{round_usd(largest_usd)} in the largest", (_cap(cap_usd), "muted")])
    return line(gauge(largest_usd, ZERO, cap_usd, _bar(width)), "  ", figures)


def _usage(usage: Usage, cap_usd: Decimal | None, width: int, used_word: str = "used") -> Text:
    used, reserved = round_usd(usage.used_usd), round_usd(usage.reserved_usd)
    if cap_usd is None:
        return dotted([f"{used} used", f"{reserved} reserved", ("no cap", "muted")])
    bar = gauge(usage.used_usd, usage.reserved_usd, cap_usd, _bar(width))
    return line(bar, "  ", _parts(used, reserved, round_usd(cap_usd), used_word))


def _parts(used: str, reserved: str, cap: str, used_word: str = "used") -> Text:
    return dotted([f"{used} {used_word}", f"{reserved} reserved", (f"cap {cap}", "muted")])


def _cap(cap_usd: Decimal | None) -> str:
    return "no cap" if cap_usd is None else f"cap {round_usd(cap_usd)}"


def _bar(width: int) -> int:
    return min(width // 5, 40)


def _facts(facts: Mapping[str, Text | bool], width: int) -> list[Text]:
    shown = {label: fact for label, fact in facts.items() if isinstance(fact, Text)}
    return [text for label, fact in shown.items() for text in labelled(label, fact, width, 3, _LABEL_WIDTH)]
