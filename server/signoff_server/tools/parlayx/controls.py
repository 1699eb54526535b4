"""Who the agent is, what time it is, and what binds it."""

from typing import Literal, Self

from pydantic import Field

from signoff_server.core.risk_state import RiskState
from signoff_server.desk.risk.limit_usage import get_allowed_ids, get_risk_state
from signoff_server.tools.controls import Budget, ExposureCap, LossCap, SymbolPatterns
from signoff_server.tools.parlayx.exchanges import EXCHANGES, closed_everywhere
from signoff_server.tools.parlayx.shapes import Sent
from signoff_server.tools.registry import Call, tool
from signoff_server.tools.results import CamelResult
from signoff_shared.allowlist import patterns_in
from signoff_shared.clock import SECOND_NS
from signoff_shared.errors import or_none
from signoff_shared.money import Exact
from signoff_shared.orders import Mode
from signoff_shared.policy import TradingState


class Venue(CamelResult):
    venue: str
    account: str
    mode: Mode
    simulated: bool = Field(description="true: no money is real; fills and perhaps prices are simulated")
    can_trade: bool


class Identity(CamelResult):
    key_id: str
    credential_id: str
    pod_id: str = Field(description="the Signoff server's id")
    scope: Literal["trader"] = "trader"
    capabilities: list[Literal["trade"]]
    venues: list[Venue] = Field(description="those on which this credential has an account")


@tool("Identify the credential", "read")
async def whoami(call: Call, args: Sent) -> Identity:
    """Who you are, whether you may trade, and which account, paper or live, each venue's tools use."""
    venues = [
        Venue(
            venue=exchange.name.upper(),
            account=about.account,
            mode=about.mode,
            simulated=about.simulated,
            can_trade=exchange.closed_to(call) is None,
        )
        for exchange in EXCHANGES
        if exchange.serves(call)
        for about in [exchange.turn(call).about]
    ]
    return Identity(
        key_id=call.caller.agent,
        credential_id=call.caller.agent,
        pod_id=call.desk.server_id,
        capabilities=[] if closed_everywhere(call) else ["trade"],
        venues=venues,
    )


class Clock(CamelResult):
    time: int = Field(description="Unix seconds")


@tool("Get the time", "keyless")
async def get_time(call: Call, args: Sent) -> Clock:
    """The Signoff server's clock."""
    return Clock(time=call.desk.clock() // SECOND_NS)


class AccountLimits(CamelResult):
    """What all of an account's agents share."""

    account: str
    mode: Mode
    trading: TradingState
    halt_reason: str | None
    daily: Budget | None
    live_daily: Budget | None = Field(description="over all live accounts together")
    max_position_contracts: Exact | None
    max_position_usd: Exact | None
    max_event_usd: Exact | None = Field(description="across the markets of one event")
    collar_pct: Exact | None = Field(description="how far through the mark a limit may be, of $1")
    max_daily_loss_usd: Exact | None
    day_pnl_usd: Exact | None = Field(description="of the account's agents; null: only its range is known")
    day_pnl_low_usd: Exact | None = Field(description="at the worst possible prices; null: no bound")
    day_pnl_high_usd: Exact | None

    @classmethod
    def of(cls, risk: RiskState) -> Self:
        limits = risk.account_limits
        return cls(
            **limits.model_dump(exclude={"max_daily_usd"}),
            account=risk.account,
            mode=risk.mode,
            trading=risk.state,
            halt_reason=risk.halt.cause if risk.halt else None,
            daily=Budget.of(limits.max_daily_usd, risk.account_daily),
            live_daily=Budget.of_live_accounts(risk),
            day_pnl_usd=risk.day_pnl.exact,
            day_pnl_low_usd=risk.day_pnl.view().low_usd,
            day_pnl_high_usd=risk.day_pnl.view().high_usd,
        )


class Limits(CamelResult):
    approval: Literal["require_human", "auto"]
    approval_window_seconds: int
    auto_under_usd: Exact | None = Field(description="a smaller order with no warning needs no human")
    auto_daily: Budget | None = Field(description="the budget of that rule")
    auto_exits: bool = Field(description="an order with no warning that only closes your position needs none")
    max_order_usd: Exact
    daily: Budget | None = Field(description="of the UTC day, over all your accounts")
    daily_loss: LossCap | None = Field(description="over all your accounts, as is the next")
    exposure: ExposureCap | None
    open_orders: int = Field(description="resting, and reserved by requests")
    max_open_orders: int
    waiting: int
    max_waiting: int
    writes_this_minute: int
    max_writes_per_minute: int
    allowed_markets: list[str] | None = Field(
        description="their symbols, with those seen so far that match a pattern; null: every market"
    )
    symbol_patterns: SymbolPatterns
    read_only: bool
    account_wide: bool = Field(description="you see and cancel every order on your accounts")
    require_deadman: bool
    accounts: list[AccountLimits] = Field(description="what each one's agents share; a null cap is no cap")


@tool("Get limits and scope", "read")
async def get_limits(call: Call, args: Sent) -> Limits:
    """Read this before you trade. Whether trading is halted, which orders need a human, your caps and your
    accounts', in dollars, and how much of each is taken. Waiting and unknown requests count. Only an operator
    can change a limit."""
    turned = [exchange.turn(call) for exchange in EXCHANGES if exchange.serves(call)]
    calls = {each.account: each for each in turned}
    risks = [await get_risk_state(call.desk, each.caller) for each in list(calls.values()) or [call]]
    risk, policy = risks[0], risks[0].policy
    ids = [each for one in risks for each in await get_allowed_ids(call.desk, one) or ()]
    allowed = [
        instrument.symbol
        for instrument_id in dict.fromkeys(ids)
        for each in calls.values()
        if (instrument := await or_none(each.markets.get_instrument(instrument_id)))
    ]
    return Limits(
        **policy.model_dump(
            exclude={"max_daily_usd", "auto_daily_usd", "max_daily_loss_usd", "max_exposure_usd", "allow"}
        ),
        daily_loss=LossCap.of(risk),
        exposure=ExposureCap.of(risk),
        symbol_patterns=patterns_in(policy.allow),
        approval_window_seconds=call.desk.config.approval_window_s,
        auto_daily=Budget.of(policy.auto_daily_usd, risk.auto_daily),
        daily=Budget.of(policy.max_daily_usd, risk.daily),
        open_orders=risk.open_orders,
        waiting=risk.waiting,
        writes_this_minute=risk.writes_this_minute,
        allowed_markets=None if policy.allow is None else allowed,
        accounts=[AccountLimits.of(each) for each in risks],
    )
