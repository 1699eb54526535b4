"""Words that the commands and the console must use alike."""

from decimal import ROUND_FLOOR

from signoff_shared.api.ticket import LegTicket
from signoff_shared.api.views import MarkSource, PositionView
from signoff_shared.clock import span
from signoff_shared.money import CENT, usd
from signoff_shared.policy import AgentPolicy

_MARK_SOURCES: dict[MarkSource, str] = {"book": "mid", "trade": "trade", "quote": "bid/ask", "venue": "venue"}


def approval_word(policy: AgentPolicy) -> str:
    """Whether all, some or none of an agent's orders are sent without a human."""
    if policy.read_only:
        return "read-only"
    if policy.approval == "auto":
        return "auto"
    return "part-auto" if policy.auto_exits or policy.auto_under_usd is not None else "asks"


def exit_words(leg: LegTicket) -> str:
    """On an event, what a sale can win is its proceeds at the limit, less the most that fees can take."""
    if leg.win_usd is None:
        return "An exit: it only reduces the position"
    least = usd(leg.win_usd.quantize(CENT, ROUND_FLOOR))
    return f"An exit: if it all fills, it brings in at least {least} after fees"


def mark_origin(position: PositionView, now_ns: int) -> str:
    """Where a mark came from and how old it is, such as "trade 12 min"."""
    if position.mark_source is None or position.marked_at_ns is None:
        return "no price"
    return f"{_MARK_SOURCES[position.mark_source]} {span(now_ns - position.marked_at_ns)}"
