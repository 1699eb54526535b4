"""get_limits: every control that binds an agent, and how much of each is taken."""

from decimal import Decimal
from typing import Any, Literal

from pydantic import Field

from signoff_server.core.risk_state import RiskState
from signoff_server.desk.risk.limit_usage import get_allowed_ids, get_risk_state
from signoff_server.tools import controls
from signoff_server.tools.arguments import Arguments
from signoff_server.tools.registry import Call, tool
from signoff_server.tools.results import Number, Result, number
from signoff_server.tools.sphinx.units import bps, uusdc
from signoff_shared.allowlist import patterns_in
from signoff_shared.api.views import DeadmanView, Usage
from signoff_shared.clock import utc_day
from signoff_shared.money import ZERO
from signoff_shared.orders import Mode
from signoff_shared.policy import TradingState


class Agent(Result):
    name: str
    toolset: str


class Trading(Result):
    state: TradingState
    reason: str | None
    since_ns: int | None


class WriteWindow(Result):
    enabled: bool = Field(description="false: this agent or its account is read-only")
    limit: int = Field(description="orders placed; staging and cancels are not counted")
    window_s: int
    remaining: int
    reset_at_ns: int


class AgentScope(Result):
    instrument_allowlist: list[int] | None = Field(
        description="with those seen so far that match a pattern; null: every instrument"
    )
    symbol_patterns: controls.SymbolPatterns
    max_order_notional_uusdc: int
    max_daily_notional_uusdc: int
    max_open_orders: int
    max_waiting: int
    approval_mode: Literal["require_human", "auto"]
    read_only: bool
    account_wide: bool = Field(description="your cancels and dead-man reach every order on the account")
    require_deadman: bool


class Budget(Result):
    notional_cap_uusdc: int
    notional_used_uusdc: int = Field(description="all that counts against the cap, the reserved part too")
    notional_reserved_uusdc: int = Field(description="by requests that wait, are in flight or are unknown")
    notional_remaining_uusdc: int


class Daily(Budget):
    day_utc: str
    orders: int


class DailyLoss(Result):
    cap_uusdc: int = Field(description="a loss of this much in a UTC day makes you reduce-only")
    day_pnl_uusdc: int | None = Field(description="your own; null: only its range is known")
    day_pnl_low_uusdc: int | None = Field(description="at the worst possible prices; null: no bound")
    day_pnl_high_uusdc: int | None


class Exposure(Result):
    cap_uusdc: int
    used_uusdc: int = Field(
        description="what you hold, at the higher of cost and value, and the reserved part"
    )
    reserved_uusdc: int = Field(description="by orders that rest, wait, are in flight or are unknown")
    remaining_uusdc: int


class Approval(Result):
    window_s: int
    auto_under_uusdc: int | None = Field(description="a smaller order with no warning needs no human")
    auto_daily: Budget | None = Field(description="the budget of that rule")
    auto_exits: bool = Field(description="an order with no warning that only closes your position needs none")
    two_operators_above_uusdc: int | None


class SharedLimits(Result):
    name: str
    venue: str
    mode: Mode
    can_trade: bool
    daily: Budget | None
    live_daily: Budget | None = Field(description="over all live accounts together")
    max_position_contracts: Number | None
    max_position_uusdc: int | None
    max_event_uusdc: int | None = Field(description="across the markets of one event")
    price_collar_bps: Number | None = Field(description="of $1 on an event, else of the mark")
    max_daily_loss_uusdc: int | None
    day_pnl_uusdc: int | None = Field(description="of the account's agents; null: only its range is known")
    day_pnl_low_uusdc: int | None = Field(description="at the worst possible prices; null: no bound")
    day_pnl_high_uusdc: int | None


class Limits(Result):
    credential_id: str
    agent: Agent
    trading: Trading
    write: WriteWindow
    scope: AgentScope
    daily: Daily
    daily_loss: DailyLoss | None = Field(description="null, here and in the next: you have no such cap")
    exposure: Exposure | None
    open_orders: int = Field(description="resting, and reserved by requests")
    waiting: int
    approval: Approval
    deadman: DeadmanView
    account: SharedLimits = Field(description="what all of the account's agents share; a null cap is no cap")


@tool("Get limits and scope", "read")
async def get_limits(call: Call, args: Arguments) -> Limits:
    """Read this before you trade. Whether trading is halted, whether the account is paper or live, which
    orders need a human, your caps (instruments, size of an order, UTC day, open orders, write rate), the
    account's caps, and how much of each is taken. Waiting and unknown requests count. $1 is 1000000 µUSDC.
    Only an operator can change a limit."""
    risk = await get_risk_state(call.desk, call.caller)
    policy, halt = risk.policy, risk.halt
    loss, exposure = controls.LossCap.of(risk), controls.ExposureCap.of(risk)
    return Limits(
        credential_id=risk.agent,
        agent=Agent(name=risk.agent, toolset=call.caller.toolset),
        trading=Trading(
            state=risk.state,
            reason=halt.cause if halt else None,
            since_ns=halt.since_ns if halt else None,
        ),
        write=WriteWindow(
            enabled=risk.can_trade and not policy.read_only,
            limit=policy.max_writes_per_minute,
            window_s=60,
            remaining=max(policy.max_writes_per_minute - risk.writes_this_minute, 0),
            reset_at_ns=risk.writes_reset_at_ns,
        ),
        scope=AgentScope(
            instrument_allowlist=await get_allowed_ids(call.desk, risk),
            symbol_patterns=patterns_in(policy.allow),
            max_order_notional_uusdc=uusdc(policy.max_order_usd),
            max_daily_notional_uusdc=uusdc(policy.max_daily_usd),
            max_open_orders=policy.max_open_orders,
            max_waiting=policy.max_waiting,
            approval_mode=policy.approval,
            read_only=policy.read_only,
            account_wide=policy.account_wide,
            require_deadman=policy.require_deadman,
        ),
        daily=Daily(
            **dict(_budget(policy.max_daily_usd, risk.daily)),
            day_utc=utc_day(risk.now_ns),
            orders=risk.orders_today,
        ),
        daily_loss=DailyLoss(**_in_uusdc(loss)) if loss else None,
        exposure=Exposure(**_in_uusdc(exposure)) if exposure else None,
        open_orders=risk.open_orders,
        waiting=risk.waiting,
        approval=Approval(
            window_s=call.desk.config.approval_window_s,
            auto_under_uusdc=uusdc(policy.auto_under_usd),
            auto_daily=_budget_if_capped(policy.auto_daily_usd, risk.auto_daily),
            auto_exits=policy.auto_exits,
            two_operators_above_uusdc=uusdc(risk.desk_limits.two_operators_above_usd),
        ),
        deadman=risk.deadman,
        account=_shared_limits(risk, call.about.venue),
    )


def _shared_limits(risk: RiskState, venue: str) -> SharedLimits:
    limits, most_contracts = risk.account_limits, risk.account_limits.max_position_contracts
    live_cap_usd = risk.desk_limits.max_live_daily_usd if risk.mode == "live" else None
    return SharedLimits(
        name=risk.account,
        venue=venue,
        mode=risk.mode,
        can_trade=risk.can_trade,
        daily=_budget_if_capped(limits.max_daily_usd, risk.account_daily),
        live_daily=_budget_if_capped(live_cap_usd, risk.live_daily),
        max_position_contracts=None if most_contracts is None else number(most_contracts),
        max_position_uusdc=uusdc(limits.max_position_usd),
        max_event_uusdc=uusdc(limits.max_event_usd),
        price_collar_bps=None if limits.collar_pct is None else bps(limits.collar_pct / 100),
        max_daily_loss_uusdc=uusdc(limits.max_daily_loss_usd),
        day_pnl_uusdc=uusdc(risk.day_pnl.exact),
        day_pnl_low_uusdc=uusdc(risk.day_pnl.view().low_usd),
        day_pnl_high_uusdc=uusdc(risk.day_pnl.view().high_usd),
    )


def _in_uusdc(dollars: Result) -> dict[str, Any]:
    return {f"{name}_uusdc": uusdc(amount) for name, amount in dollars}


def _budget(cap_usd: Decimal, usage: Usage) -> Budget:
    taken_usd = usage.taken_usd
    return Budget(
        notional_cap_uusdc=uusdc(cap_usd),
        notional_used_uusdc=uusdc(taken_usd),
        notional_reserved_uusdc=uusdc(usage.reserved_usd),
        notional_remaining_uusdc=uusdc(max(cap_usd - taken_usd, ZERO)),
    )


def _budget_if_capped(cap_usd: Decimal | None, usage: Usage) -> Budget | None:
    return None if cap_usd is None else _budget(cap_usd, usage)
