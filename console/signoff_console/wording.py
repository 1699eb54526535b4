"""Words that the commands and the console must use alike."""

from signoff_shared.api.views import MarkSource, PositionView
from signoff_shared.clock import span
from signoff_shared.policy import AgentPolicy

_MARK_SOURCES: dict[MarkSource, str] = {"book": "mid", "trade": "trade", "quote": "bid/ask", "venue": "venue"}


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
