"""Which way a request within its limits goes: passed by a rule that an operator set, or parked."""

from dataclasses import dataclass
from typing import Literal

from signoff_server.core.assessment import Assessment
from signoff_server.core.risk_state import RiskState
from signoff_shared.api.views import OrderWarning
from signoff_shared.money import ZERO, usd
from signoff_shared.policy import AgentPolicy

Rule = Literal["auto", "auto_under", "auto_exits"]


@dataclass(frozen=True)
class Route:
    rule: Rule | None  # None: it waits for a human
    why: str


def heeds_warnings(policy: AgentPolicy) -> bool:
    """Whether advisory warnings can change the route, and so are worth computing."""
    return policy.approval == "require_human" and (policy.auto_exits or policy.auto_under_usd is not None)


def has_rule(policy: AgentPolicy) -> bool:
    """Whether any of the agent's orders can pass without a human."""
    return policy.approval == "auto" or heeds_warnings(policy)


def route(risk: RiskState, assessment: Assessment, warnings: list[OrderWarning]) -> Route:
    policy = risk.policy
    if risk.desk_limits.approvals_needed(assessment.notional_usd) > 1:
        above = usd(risk.desk_limits.two_operators_above_usd)
        return Route(None, f"Orders above {above} need two operators.")
    if not risk.is_synced:
        return Route(None, "The account has not yet been read from its venue.")
    if assessment.unchecked:
        return Route(None, f"There is no data to check the {assessment.unchecked[0]} with.")
    if has_rule(policy) and (
        grave := [f"{warning.text} ({warning.name})." for warning in warnings if warning.is_grave]
    ):
        return Route(None, f"An order with a grave warning needs a human. {' '.join(grave)}")
    if policy.approval == "auto":
        return Route("auto", "This agent's orders are sent when they are within every limit.")
    if heeds_warnings(policy) and warnings:
        return Route(None, f"An order with a warning needs a human: {', '.join(w.name for w in warnings)}.")
    if policy.auto_exits and assessment.is_exit:
        return Route("auto_exits", "It only reduces this agent's own position.")
    if policy.auto_under_usd is not None and assessment.notional_usd < policy.auto_under_usd:
        budget_usd = policy.auto_daily_usd or ZERO
        taken_usd = risk.auto_daily.taken_usd
        if taken_usd + assessment.notional_usd <= budget_usd:
            return Route(
                "auto_under", f"It is under {usd(policy.auto_under_usd)}, and within the day's budget."
            )
        return Route(None, f"The day's budget of {usd(budget_usd)} for small orders does not cover it.")
    return Route(None, "This agent's orders need a human's approval.")
