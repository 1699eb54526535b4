"""The limits that bind an agent on one account, and how much of each is taken."""

from collections.abc import Sequence
from dataclasses import dataclass

from signoff_server.core.events import AtStake
from signoff_server.core.marks import UNBOUNDED, Bounds
from signoff_shared.api.views import DeadmanView, HaltView, Usage
from signoff_shared.orders import Mode
from signoff_shared.policy import AccountLimits, AgentPolicy, DeskLimits, TradingState


@dataclass(frozen=True, kw_only=True)
class Tally:
    """How much of the caps is taken. Use is today's. A reservation counts on whichever day it was made."""

    daily: Usage  # the agent's
    auto_daily: Usage
    account_daily: Usage
    live_daily: Usage
    orders_today: int  # the agent's, as are the rest
    open_orders: int  # resting, and reserved
    reserved_orders: int = 0
    waiting: int
    writes_this_minute: int
    writes_reset_at_ns: int


@dataclass(frozen=True)
class RiskState(Tally):
    """An agent's limits on one account, and how much of each is taken by its other requests.

    An operator's own orders are held to all of this but `policy`.
    """

    now_ns: int
    agent: str
    account: str
    mode: Mode
    can_trade: bool
    halt: HaltView | None  # the strictest that covers it
    policy: AgentPolicy
    account_limits: AccountLimits
    desk_limits: DeskLimits
    deadman: DeadmanView
    is_synced: bool  # the account's orders, fills and positions have been read since the server started
    day_pnl: Bounds  # of the account's agents
    # The agent's own, over all its accounts. Each is read only if the agent has a cap on it.
    own_day_pnl: Bounds = UNBOUNDED
    own_stakes: Sequence[AtStake] = ()

    @property
    def state(self) -> TradingState:
        return self.halt.level if self.halt else "trading"
