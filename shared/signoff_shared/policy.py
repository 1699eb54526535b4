"""What operators set: an agent's policy, an account's limits and the desk's. `None` means no limit."""

from decimal import Decimal
from typing import Annotated, Literal, Self, TypeVar

from pydantic import AfterValidator, Field, JsonValue, StringConstraints, model_validator

from signoff_shared.allowlist import check_pattern, is_within
from signoff_shared.model import Strict
from signoff_shared.money import Exact

Name = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]{0,31}$")]
Price = Annotated[Exact, Field(ge=-(10**6), le=10**6, decimal_places=9)]
Amount = Annotated[Exact, Field(ge=0, le=10**12, decimal_places=6)]
Count = Annotated[Exact, Field(ge=0, le=10**12, decimal_places=9)]  # of contracts, which may be fractions
Tally = Annotated[int, Field(ge=0, le=1_000_000)]
RowId = Annotated[int, Field(gt=0, lt=2**53)]
Allowed = Annotated[RowId | Annotated[str, AfterValidator(check_pattern)], Field(union_mode="left_to_right")]
Toolset = Literal["plain", "sphinx", "nord", "parlayx"]


class AgentPolicy(Strict):
    approval: Literal["require_human", "auto"] = "require_human"
    max_order_usd: Amount = Decimal(100)
    max_daily_usd: Amount = Decimal(1000)
    max_open_orders: Tally = 20
    max_waiting: Tally = 20
    max_writes_per_minute: Tally = 120
    max_daily_loss_usd: Amount | None = None  # over all its accounts, as is the next
    max_exposure_usd: Amount | None = None
    allow: tuple[Allowed, ...] | None = None  # instrument ids, and patterns of symbols
    read_only: bool = False
    account_wide: bool = False  # its cancels and its dead-man reach every order on the account
    require_deadman: bool = False
    # Rules that pass some of a `require_human` agent's orders, if they have no warning.
    auto_under_usd: Amount | None = None
    auto_daily_usd: Amount | None = None
    auto_exits: bool = False

    @model_validator(mode="after")
    def _small_orders_have_a_budget(self) -> Self:
        if (self.auto_under_usd is None) != (self.auto_daily_usd is None):
            raise ValueError(
                "auto-under and auto-daily go together: without a daily budget, "
                "a large order could pass in slices"
            )
        return self


class AccountLimits(Strict):
    """Shared by all of an account's agents."""

    max_daily_usd: Amount | None = None
    max_position_contracts: Count | None = None
    max_position_usd: Amount | None = None
    max_event_usd: Amount | None = None  # across the markets of one event
    collar_pct: Amount | None = None  # of $1 on an event, else of the mark
    max_daily_loss_usd: Amount | None = None


class DeskLimits(Strict):
    max_live_daily_usd: Amount | None = None
    two_operators_above_usd: Amount | None = None

    def approvals_needed(self, notional_usd: Decimal) -> int:
        above_usd = self.two_operators_above_usd
        return 2 if above_usd is not None and notional_usd > above_usd else 1


class Scope(Strict):
    """What a halt covers: one agent, one account or, with neither, everything."""

    agent: Name | None = None
    account: Name | None = None

    @model_validator(mode="after")
    def _one_at_most(self) -> Self:
        if self.agent and self.account:
            raise ValueError("name an agent or an account, not both")
        return self

    def covers(self, agent: str | None, account: str) -> bool:
        return self.agent in (None, agent) and self.account in (None, account)

    @property
    def label(self) -> str:
        if self.agent:
            return f"agent {self.agent}"
        return f"account {self.account}" if self.account else "all trading"


HaltLevel = Literal["reduce_only", "halted"]
TradingState = Literal["trading", "reduce_only", "halted"]

Settings = TypeVar("Settings", AgentPolicy, AccountLimits, DeskLimits)


def changed(settings: Settings, changes: dict[str, JsonValue]) -> Settings:
    return settings.model_validate(dict(settings) | changes)


def loosens(before: Settings, after: Settings) -> bool:
    """Whether a change of policy or limits allows anything that was not allowed. When in doubt, it does."""
    pairs = ((name, old, getattr(after, name)) for name, old in before)
    return any(new != old and not _is_tighter(name, old, new) for name, old, new in pairs)


_TIGHTEST: dict[str, object] = {
    "approval": "require_human",
    "read_only": True,
    "require_deadman": True,
    "auto_exits": False,
    "auto_under_usd": None,
    "auto_daily_usd": None,
}


def _is_tighter(name: str, old: object, new: object) -> bool:
    if name in _TIGHTEST and _TIGHTEST[name] in (old, new):
        return new == _TIGHTEST[name]
    if name == "account_wide":  # either way: it widens an agent's cancels, and also its dead-man
        return False
    if isinstance(old, tuple) and isinstance(new, tuple | None):
        return is_within(new, old)
    if isinstance(old, int | Decimal) and isinstance(new, int | Decimal):
        return new < old
    return old is None
