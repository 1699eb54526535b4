"""Words that the commands, the console and the phone must use alike."""

from signoff_shared.api.sentences import Phrase, Role
from signoff_shared.api.views import MarkSource, PositionView, RequestView, StopState, StopView
from signoff_shared.clock import span
from signoff_shared.money import quantity, usd_price
from signoff_shared.orders import Purpose
from signoff_shared.policy import AgentPolicy
from signoff_shared.text import trader_name

_MARK_SOURCES: dict[MarkSource, str] = {"book": "mid", "trade": "trade", "quote": "bid/ask", "venue": "venue"}
PURPOSES: dict[Purpose, str] = {
    "order": "",
    "close": "close",
    "flatten": "flatten",
    "stop": "stop",
    "take": "take-profit",
}
# The most urgent first.
STOP_ROLES: dict[StopState, Role] = {
    "failed": "bad.strong",
    "unwatched": "warn",
    "suspended": "warn",
    "fired": "accent",
    "asleep": "accent",
    "armed": "good",
}


def approval_word(policy: AgentPolicy) -> str:
    """Whether all, some or none of an agent's orders are sent without a human."""
    if policy.read_only:
        return "read-only"
    if policy.approval == "auto":
        return "auto"
    return "part-auto" if policy.auto_exits or policy.auto_under_usd is not None else "asks"


def mark_origin(position: PositionView, now_ns: int) -> str:
    """Where a mark came from and how old it is, such as "trade 12 min"."""
    if position.mark_source is None or position.marked_at_ns is None:
        return "no price"
    return f"{_MARK_SOURCES[position.mark_source]} {span(now_ns - position.marked_at_ns)}"


def purpose(request: RequestView) -> str:
    """Such as "stop of scout's position". An agent's order has none."""
    if request.owner is None:
        return PURPOSES[request.purpose]
    whose = f"{request.owner.removeprefix('operator:')}'s" if request.owner else "an outside"
    return f"{PURPOSES[request.purpose] or 'exit'} of {whose} position"


def asked_by(request: RequestView) -> str:
    """Such as "scout", or "ann (operator), close of scout's position"."""
    return ", ".join(filter(None, [trader_name(request.agent), purpose(request)]))


def stop_in_full(stop: StopView) -> Phrase:
    """Such as "stop $0.55 (at worst $0.50) on 100 of scout", after its state unless that is "armed"."""
    triggers = []
    if stop.stop_price is not None:
        triggers.append(f"stop {usd_price(stop.stop_price)} (at worst {usd_price(stop.worst_price)})")
    if stop.take_price is not None:
        triggers.append(f"take-profit {usd_price(stop.take_price)}")
    text = f"{' and '.join(triggers)} on {quantity(stop.count)}"
    if stop.owner is not None:
        text += f" of {trader_name(stop.owner)}"
    if stop.state != "armed":
        text = f"{stop.state.upper()}: {text}. {stop.why}"
    return Phrase(text, STOP_ROLES[stop.state])
