"""How orders, times and states read, the same on every screen. Words carry the meaning; colour helps."""

from collections.abc import Iterable
from decimal import Decimal

from rich.text import Text

from signoff_console.tui.attention import EXPIRING_NS
from signoff_console.tui.draw.lines import line, worded
from signoff_shared import story
from signoff_shared.api import sentences
from signoff_shared.api.views import AccountView, AgentView, LegView, OrderView, RequestView
from signoff_shared.clock import local, local_time, minutes_seconds, span
from signoff_shared.errors import Refusal
from signoff_shared.orders import Mode
from signoff_shared.policy import TradingState
from signoff_shared.text import trader_name
from signoff_shared.wording import PURPOSES

_READ_ONLY = line(("read-only", "muted"))
_TRADING_STATES = {
    "trading": ("TRADING", "good"),
    "reduce_only": ("REDUCE-ONLY", "warn"),
    "halted": ("HALTED", "bad"),
}


def countdown(until_ns: int, now_ns: int) -> Text:
    left_ns = until_ns - now_ns
    return line((minutes_seconds(left_ns), "bad.strong" if left_ns <= EXPIRING_NS else "text"))


def moment(at_ns: int, now_ns: int) -> str:
    """In the local zone, which it names; with the date unless it is today's."""
    return local_time(at_ns, "%H:%M:%S" if local(at_ns).date() == local(now_ns).date() else "%b %d %H:%M")


def ago(at_ns: int | None, now_ns: int) -> str:
    return "never" if at_ns is None else f"{span(now_ns - at_ns)} ago"


def mode_word(mode: Mode | None) -> Text:
    return line(((mode or "?").upper(), "bad.strong" if mode == "live" else "muted"))


def account_mode(account: AccountView) -> Text:
    return line(mode_word(account.mode), (" read-only" * (not account.can_trade), "muted"))


def account_state(account: AccountView) -> Text:
    if account.locked:
        return line(("LOCKED", "bad.strong"))
    return (
        _READ_ONLY if account.state == "trading" and not account.can_trade else trading_state(account.state)
    )


def agent_state(agent: AgentView, accounts: Iterable[AccountView]) -> Text:
    if agent.revoked:
        return line(("revoked", "muted"))
    own = {agent.account, *agent.more_accounts}
    can_trade = not agent.policy.read_only and any(each.can_trade for each in accounts if each.name in own)
    return _READ_ONLY if agent.state == "trading" and not can_trade else trading_state(agent.state)


def mode_badge(mode: Mode) -> Text:
    return line((f" {mode.upper()} ", "bad.badge" if mode == "live" else "accent.badge"))


def trading_state(state: TradingState, *, as_badge: bool = False) -> Text:
    word, role = _TRADING_STATES[state]
    if as_badge:
        return line((f" {word} ", f"{role}.badge"))
    return line((word.lower(), role) if state == "trading" else (word, f"{role}.strong"))


def leg_trade(leg: LegView, count: Decimal | None = None) -> Text:
    terms = leg.approved_terms
    return worded(leg.instrument.trade(terms.action, count or terms.count, terms.side, terms.limit_price))


def leg_state(leg: LegView) -> Text:
    return line((leg.state.value, story.STATE_ROLES.get(leg.state, "muted")))


def request_trade(request: RequestView) -> Text:
    first, *others = request.legs
    note = f" +{len(others)} more" if others else " (replaces)" * bool(first.terms.replaces_order_id)
    note += f" ({PURPOSES[request.purpose]})" * (request.purpose != "order")
    return line(leg_trade(first), (note, "accent"))


def order_trade(order: OrderView) -> Text:
    return worded(order.instrument.trade(order.action, order.count, order.side, order.limit_price))


def symbol(request: RequestView) -> str:
    return request.legs[0].instrument.symbol


def owner(agent: str | None) -> Text:
    return line(trader_name(agent) if agent else ("outside", "muted"))


def profit(amount_usd: Decimal | None) -> Text:
    return worded([sentences.profit(amount_usd)])


def outcome_role(request: RequestView) -> str:
    return story.outcome(request).role


def outcome(request: RequestView) -> Text:
    return worded([story.outcome(request)])


def fate(pending_id: int, ended: RequestView | None) -> str:
    """Why a request that was being looked at can no longer be decided."""
    if ended is None:
        return f"#{pending_id} is no longer waiting."
    by = ended.decided_by or ""
    who = f" Decided by {by.partition(':')[2]}." if by.startswith("operator:") else ""
    return f"#{pending_id} is no longer waiting: {outcome(ended).plain}.{who}"


def deadman(agent: AgentView, now_ns: int) -> Text:
    timer = agent.deadman
    if timer.expires_at_ns is not None:
        return line(("armed ", "good"), minutes_seconds(timer.expires_at_ns - now_ns))
    if timer.tripped and timer.last_fired_at_ns is not None:
        return line((f"FIRED {local_time(timer.last_fired_at_ns)}", "bad.strong"))
    return line(("off, required", "warn") if agent.policy.require_deadman else ("off", "muted"))


def protection(sentence: str) -> Text:
    return line(("Resting orders: ", "muted"), sentence)


def refused(refusal: Refusal) -> str:
    return f"{refusal.cause} {refusal.hint}"
