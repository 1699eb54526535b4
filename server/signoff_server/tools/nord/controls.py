"""What Signoff adds to Nord's tools: an agent's limits, and its dead-man switch."""

from dataclasses import replace
from typing import Any, Literal

from pydantic import Field

from signoff_server.desk.risk.limit_usage import get_allowed_ids, get_risk_state
from signoff_server.tools import controls
from signoff_server.tools.arguments import CamelArguments
from signoff_server.tools.controls import Budget, Deadman, ExposureCap, LossCap, SymbolPatterns
from signoff_server.tools.nord.markets import market_id_of
from signoff_server.tools.nord.shapes import Answer, Digits, answer
from signoff_server.tools.registry import Call, Tool, tool
from signoff_server.tools.results import CamelResult
from signoff_shared.allowlist import patterns_in
from signoff_shared.money import Exact
from signoff_shared.orders import Mode
from signoff_shared.policy import TradingState


class Tally(CamelResult):
    cap: int
    used: int


class ApprovalRules(CamelResult):
    mode: Literal["require_human", "auto"]
    window_seconds: int
    auto_under: Exact | None = Field(description="a smaller order with no warning needs no human")
    auto_daily: Budget | None = Field(description="the budget of that rule")
    auto_exits: bool = Field(description="an order with no warning that only closes your position needs none")
    two_operators_above: Exact | None


class SharedLimits(CamelResult):
    name: str
    mode: Mode
    daily: Budget | None
    live_daily: Budget | None = Field(description="over all live accounts together")
    max_position_size: Exact | None
    max_position_notional: Exact | None
    max_event_exposure: Exact | None = Field(description="across the markets of one event")
    price_collar_pct: Exact | None = Field(description="how far through the mark a limit may be")
    max_daily_loss: Exact | None
    day_pnl: Exact | None = Field(description="of the account's agents; null: only its range is known")
    day_pnl_low: Exact | None = Field(description="at the worst possible prices; null: no bound")
    day_pnl_high: Exact | None


class Limits(CamelResult):
    trading_state: TradingState
    halt_reason: str | None
    read_only: bool = Field(description="this agent or its account is")
    allowed_market_ids: list[Digits] | None = Field(
        description="with those seen so far that match a pattern; null: every market"
    )
    symbol_patterns: SymbolPatterns
    max_order_notional: Exact
    daily: Budget | None = Field(description="for the UTC day")
    daily_loss: LossCap | None
    exposure: ExposureCap | None
    open_orders: Tally = Field(description="resting, and reserved by requests")
    waiting: Tally
    orders_this_minute: Tally
    approval: ApprovalRules
    account_wide: bool = Field(description="your cancels and dead-man reach every order on the account")
    require_deadman: bool
    deadman: Deadman
    account: SharedLimits = Field(description="what all of the account's agents share; a null cap is no cap")


@tool("Get limits", "read")
async def get_limits(call: Call, args: CamelArguments) -> Answer[Limits]:
    """Read this before you trade. Whether trading is halted, which orders need a human, your caps and the
    account's in dollars, and how much of each is taken. Waiting and unknown requests count. A reduceOnly
    order that closes your own position does not. Only an operator can change a limit."""
    risk = await get_risk_state(call.desk, call.caller)
    policy, shared, desk_limits = risk.policy, risk.account_limits, risk.desk_limits
    allowed = await get_allowed_ids(call.desk, risk)
    limits = Limits(
        trading_state=risk.state,
        halt_reason=risk.halt.cause if risk.halt else None,
        read_only=policy.read_only or not risk.can_trade,
        allowed_market_ids=None if allowed is None else [await market_id_of(call, each) for each in allowed],
        symbol_patterns=patterns_in(policy.allow),
        daily_loss=LossCap.of(risk),
        exposure=ExposureCap.of(risk),
        max_order_notional=policy.max_order_usd,
        daily=Budget.of(policy.max_daily_usd, risk.daily),
        open_orders=Tally(cap=policy.max_open_orders, used=risk.open_orders),
        waiting=Tally(cap=policy.max_waiting, used=risk.waiting),
        orders_this_minute=Tally(cap=policy.max_writes_per_minute, used=risk.writes_this_minute),
        approval=ApprovalRules(
            mode=policy.approval,
            window_seconds=call.desk.config.approval_window_s,
            auto_under=policy.auto_under_usd,
            auto_daily=Budget.of(policy.auto_daily_usd, risk.auto_daily),
            auto_exits=policy.auto_exits,
            two_operators_above=desk_limits.two_operators_above_usd,
        ),
        account_wide=policy.account_wide,
        require_deadman=policy.require_deadman,
        deadman=Deadman.of(risk.deadman),
        account=SharedLimits(
            name=risk.account,
            mode=risk.mode,
            daily=Budget.of(shared.max_daily_usd, risk.account_daily),
            live_daily=Budget.of_live_accounts(risk),
            max_position_size=shared.max_position_contracts,
            max_position_notional=shared.max_position_usd,
            max_event_exposure=shared.max_event_usd,
            price_collar_pct=shared.collar_pct,
            max_daily_loss=shared.max_daily_loss_usd,
            day_pnl=risk.day_pnl.exact,
            day_pnl_low=risk.day_pnl.view().low_usd,
            day_pnl_high=risk.day_pnl.view().high_usd,
        ),
    )
    return answer(call, limits)


def _in_envelope(bare: Tool) -> Tool:
    async def handle(call: Call, args: Any) -> Answer[Any]:
        return answer(call, await bare.handle(call, args))

    return replace(bare, result=Answer[Deadman], handle=handle)


get_deadman, set_deadman = _in_envelope(controls.get_deadman), _in_envelope(controls.set_deadman)
