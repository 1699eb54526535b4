"""An agent's limits, and its dead-man switch."""

from decimal import Decimal

from pydantic import Field

from signoff_server.core.events import usage_of
from signoff_server.core.marks import Bounds
from signoff_server.core.risk_state import RiskState
from signoff_server.desk.risk import deadman
from signoff_server.desk.risk.limit_usage import get_risk_state
from signoff_server.tools.arguments import Arguments, invalid
from signoff_server.tools.plain.shapes import Dollars, OnAccount, SentSeconds, on_account, range_if_unknown
from signoff_server.tools.registry import Call, tool
from signoff_server.tools.results import IfAny, Result, Time
from signoff_shared.api.views import DeadmanView, Usage
from signoff_shared.clock import day_end_ns
from signoff_shared.errors import or_none
from signoff_shared.money import ZERO, Exact, plain, usd
from signoff_shared.policy import TradingState

_MS = 1000
_LEAST_TTL_S, _MOST_TTL_S = deadman.LEAST_TTL_MS // _MS, deadman.MOST_TTL_MS // _MS


class Budget(Result):
    cap_usd: Dollars
    used_usd: Dollars = Field(description="with requests that wait or may be live")
    left_usd: Dollars

    @classmethod
    def of(cls, cap_usd: Decimal | None, usage: Usage) -> "Budget | None":
        if cap_usd is None:
            return None
        used_usd = usage.taken_usd
        return cls(cap_usd=cap_usd, used_usd=used_usd, left_usd=max(cap_usd - used_usd, ZERO))


class LossCap(Result):
    cap_usd: Dollars = Field(description="after a loss of this much in a UTC day, only closes pass")
    day_pnl_usd: Dollars | None
    day_pnl_range: IfAny[str] = Field(None, description="where day_pnl_usd is null")

    @classmethod
    def of(cls, cap_usd: Decimal | None, pnl: Bounds) -> "LossCap | None":
        if cap_usd is None:
            return None
        return cls(cap_usd=cap_usd, day_pnl_usd=pnl.exact, day_pnl_range=range_if_unknown(pnl.view()))


class Tally(Result):
    cap: int
    used: int


class Deadman(Result):
    armed: bool
    fires_at: IfAny[Time] = None
    last_fired_at: IfAny[Time] = None
    tripped: bool = Field(description="it fired, and has not been armed since")

    @classmethod
    def of(cls, view: DeadmanView) -> "Deadman":
        return cls(**dict(view), fires_at=view.expires_at_ns, last_fired_at=view.last_fired_at_ns)


class SharedLimits(Result):
    daily: IfAny[Budget]
    live_daily: IfAny[Budget] = Field(description="over all live accounts together")
    daily_loss: IfAny[LossCap]
    max_position_count: IfAny[Exact]
    max_position_usd: IfAny[Dollars]
    max_event_usd: IfAny[Dollars] = Field(description="across the markets of one event")
    collar_pct: IfAny[Exact] = Field(description="how far through the mark a limit_price may be")


class Limits(OnAccount):
    agent: str
    state: TradingState
    halt_reason: IfAny[str]
    read_only: bool = Field(description="this agent or its account is")
    approval: str = Field(description="which orders need a human")
    approval_window_s: int
    auto_daily: IfAny[Budget] = Field(description="for the small orders that need no human")
    max_order_usd: Dollars
    daily: Budget | None
    day_ends_at: Time
    daily_loss: IfAny[LossCap] = Field(description="your own")
    exposure: IfAny[Budget] = Field(description="what you hold, and what your orders would add")
    allowed_symbols: IfAny[list[str]] = Field(description="you may trade only these; * stands for any text")
    open_orders: Tally
    waiting: Tally
    orders_this_minute: Tally
    deadman_required: bool
    deadman: Deadman
    shared: SharedLimits = Field(description="by all of the account's agents")


@tool("Get limits", "read")
async def get_limits(call: Call, args: Arguments) -> Limits:
    """Whether trading is halted, whether the money is real, which orders need a human, and what is left of
    each cap, in dollars. A cap that is not shown does not apply. Only an operator can change one."""
    risk = await get_risk_state(call.desk, call.caller)
    policy, shared = risk.policy, risk.account_limits
    live_cap_usd = risk.desk_limits.max_live_daily_usd if risk.mode == "live" else None
    return Limits(
        **on_account(call),
        agent=risk.agent,
        state=risk.state,
        halt_reason=risk.halt.cause if risk.halt else None,
        read_only=policy.read_only or not risk.can_trade,
        approval=_approval(risk),
        approval_window_s=call.desk.config.approval_window_s,
        auto_daily=Budget.of(policy.auto_daily_usd, risk.auto_daily),
        max_order_usd=policy.max_order_usd,
        daily=Budget.of(policy.max_daily_usd, risk.daily),
        day_ends_at=day_end_ns(risk.now_ns),
        daily_loss=LossCap.of(policy.max_daily_loss_usd, risk.own_day_pnl),
        exposure=Budget.of(policy.max_exposure_usd, usage_of(risk.own_stakes)),
        allowed_symbols=None if policy.allow is None else await _symbols(call, policy.allow),
        open_orders=Tally(cap=policy.max_open_orders, used=risk.open_orders),
        waiting=Tally(cap=policy.max_waiting, used=risk.waiting),
        orders_this_minute=Tally(cap=policy.max_writes_per_minute, used=risk.writes_this_minute),
        deadman_required=policy.require_deadman,
        deadman=Deadman.of(risk.deadman),
        shared=SharedLimits(
            daily=Budget.of(shared.max_daily_usd, risk.account_daily),
            live_daily=Budget.of(live_cap_usd, risk.live_daily),
            daily_loss=LossCap.of(shared.max_daily_loss_usd, risk.day_pnl),
            max_position_count=shared.max_position_contracts,
            max_position_usd=shared.max_position_usd,
            max_event_usd=shared.max_event_usd,
            collar_pct=shared.collar_pct,
        ),
    )


def _approval(risk: RiskState) -> str:
    policy, two_above_usd = risk.policy, risk.desk_limits.two_operators_above_usd
    passing = [f"are under {usd(policy.auto_under_usd)}"] * (policy.auto_under_usd is not None)
    passing += ["only close your own position"] * policy.auto_exits
    if policy.approval == "auto":
        words = "Orders within your limits are sent at once, unless they have a grave warning."
    elif passing:
        words = f"Orders need a human, except those that have no warning and {' or '.join(passing)}."
    else:
        words = "Every order needs a human."
    return words + f" One above {usd(two_above_usd)} needs two humans." * (two_above_usd is not None)


async def _symbols(call: Call, allow: tuple[int | str, ...]) -> list[str]:
    """An id of another account's names nothing here."""
    known = [await or_none(call.markets.get_instrument(each)) for each in allow if isinstance(each, int)]
    return [each.symbol for each in known if each] + [each for each in allow if isinstance(each, str)]


class DeadmanArguments(Arguments):
    ttl_s: SentSeconds = Field(description=f"seconds, from {_LEAST_TTL_S} to {_MOST_TTL_S}; 0 disarms")


@tool("Arm or refresh the dead-man switch", "write", effect="cancels")
async def set_deadman(call: Call, args: DeadmanArguments) -> Deadman:
    """Unless you call this again within ttl_s, your resting orders are canceled and your waiting requests
    dropped. Positions stay. Use it only if you run in a loop and refresh it on every turn, also while you
    wait for approval."""
    if args.ttl_s and not _LEAST_TTL_S <= args.ttl_s <= _MOST_TTL_S:
        as_s = Decimal(str(args.ttl_s)) / _MS
        advice = f" If you mean milliseconds, send {plain(as_s)}." * (_LEAST_TTL_S <= as_s <= _MOST_TTL_S)
        raise invalid("ttl_s", f"it is in seconds, from {_LEAST_TTL_S} to {_MOST_TTL_S}, or 0.{advice}")
    return Deadman.of(await deadman.set_deadman(call.desk, call.caller, round(args.ttl_s * _MS)))
