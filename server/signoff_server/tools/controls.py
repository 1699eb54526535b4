"""What the toolsets share of an agent's controls: its caps, and its dead-man switch."""

from decimal import Decimal
from typing import Annotated

from pydantic import Field

from signoff_server.core.events import usage_of
from signoff_server.core.risk_state import RiskState
from signoff_server.desk.risk import deadman
from signoff_server.tools.arguments import AsWhole, CamelArguments
from signoff_server.tools.registry import Call, tool
from signoff_server.tools.results import CamelResult, Time
from signoff_shared.api.views import DeadmanView, Usage
from signoff_shared.money import ZERO, Exact

TtlMs = Annotated[
    int,
    Field(
        ge=0, le=deadman.MOST_TTL_MS, description=f"milliseconds, at least {deadman.LEAST_TTL_MS}; 0 disarms"
    ),
    AsWhole,
]


class Deadman(CamelResult):
    armed: bool
    ttl_ms: int
    expires_at: Time | None
    fired_count: int
    last_fired_at: Time | None
    tripped: bool = Field(description="it fired, and has not been armed since")

    @classmethod
    def of(cls, view: DeadmanView) -> "Deadman":
        return cls(**dict(view), expires_at=view.expires_at_ns, last_fired_at=view.last_fired_at_ns)


class Budget(CamelResult):
    cap: Exact
    used: Exact = Field(description="all that counts against the cap, the reserved part too")
    reserved: Exact = Field(description="by requests that wait, are in flight or are unknown")
    remaining: Exact

    @classmethod
    def of(cls, cap_usd: Decimal | None, usage: Usage) -> "Budget | None":
        if cap_usd is None:
            return None
        used_usd = usage.taken_usd
        return cls(
            cap=cap_usd, used=used_usd, reserved=usage.reserved_usd, remaining=max(cap_usd - used_usd, ZERO)
        )

    @classmethod
    def of_live_accounts(cls, risk: RiskState) -> "Budget | None":
        cap_usd = risk.desk_limits.max_live_daily_usd if risk.mode == "live" else None
        return cls.of(cap_usd, risk.live_daily)


class ExposureCap(CamelResult):
    cap: Exact
    used: Exact = Field(description="what you hold, at the higher of cost and value, and the reserved part")
    reserved: Exact = Field(description="by orders that rest, wait, are in flight or are unknown")
    remaining: Exact

    @classmethod
    def of(cls, risk: RiskState) -> "ExposureCap | None":
        budget = Budget.of(risk.policy.max_exposure_usd, usage_of(risk.own_stakes))
        return cls(**dict(budget)) if budget else None


class LossCap(CamelResult):
    cap: Exact = Field(description="a loss of this much in a UTC day makes you reduce-only")
    day_pnl: Exact | None = Field(description="your own; null: only its range is known")
    day_pnl_low: Exact | None = Field(description="at the worst possible prices; null: no bound")
    day_pnl_high: Exact | None

    @classmethod
    def of(cls, risk: RiskState) -> "LossCap | None":
        if (cap_usd := risk.policy.max_daily_loss_usd) is None:
            return None
        ends = risk.own_day_pnl.view()
        return cls(
            cap=cap_usd, day_pnl=risk.own_day_pnl.exact, day_pnl_low=ends.low_usd, day_pnl_high=ends.high_usd
        )


SymbolPatterns = Annotated[
    list[str],
    Field(description="any market whose symbol matches one is allowed too, in any case; * is any text"),
]


@tool("Get the dead-man switch", "read")
async def get_deadman(call: Call, args: CamelArguments) -> Deadman:
    """Your own dead-man switch: whether it is armed, when it is due and how often it has fired."""
    return Deadman.of(await deadman.get_deadman(call.desk, call.caller))


class DeadmanArguments(CamelArguments):
    ttl_ms: TtlMs


@tool("Arm or refresh the dead-man switch", "write", effect="cancels")
async def set_deadman(call: Call, args: DeadmanArguments) -> Deadman:
    """Arm or refresh your dead-man switch. Unless you call this again within ttlMs, it fires once: your
    resting orders are canceled and your waiting requests voided. Positions stay open. Use it only if you run
    in a loop and refresh it on every turn, also while you wait for approval. If you act only when a person
    writes to you, leave it alone: it would fire between messages."""
    return Deadman.of(await deadman.set_deadman(call.desk, call.caller, args.ttl_ms))
