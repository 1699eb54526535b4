"""An agent's limits and how much of them is taken."""

from signoff_server.core.limits import RiskState
from signoff_server.core.marks import UNBOUNDED
from signoff_server.desk.context.desk import Desk
from signoff_server.desk.context.halt_state import strictest
from signoff_server.desk.context.principals import Caller
from signoff_server.desk.context.views import deadman_view
from signoff_server.store.limit_usage import tally
from signoff_server.store.principals import stored_halts
from signoff_server.store.records import AccountRow, AgentRow, ServerRow
from signoff_server.store.tx import Tx
from signoff_shared.clock import utc_day
from signoff_shared.orders import is_operator
from signoff_shared.policy import AccountLimits, AgentPolicy, DeskLimits

_NO_AGENT = AgentRow(name="", token_hash="", accounts=[], toolset="", policy={}, created_at_ns=0)


async def get_risk_state(desk: Desk, caller: Caller) -> RiskState:
    agent = caller.agent
    return await desk.store.read_inline(lambda tx: risk_state(desk, tx, agent, caller.account))


def desk_limits(desk: Desk, tx: Tx) -> DeskLimits:
    return DeskLimits.model_validate(tx.get(ServerRow, desk.server_id).limits)


def account_limits(tx: Tx, account: str) -> AccountLimits:
    return AccountLimits.model_validate(tx.get(AccountRow, account).limits)


def risk_state(desk: Desk, tx: Tx, agent_name: str, account_name: str, *, leaving_out: int = 0) -> RiskState:
    agent = _NO_AGENT if is_operator(agent_name) else tx.get(AgentRow, agent_name)
    account = desk.account(account_name)
    taken = tally(tx, agent=agent_name, account=account_name, leaving_out=leaving_out)
    snapshot = account.snapshot
    is_current = snapshot and not account.problem and utc_day(snapshot.as_of_ns) == utc_day(tx.now_ns)
    return RiskState(
        now_ns=tx.now_ns,
        agent=agent_name,
        account=account_name,
        mode=account.mode,
        can_trade=account.can_trade,
        halt=strictest(desk.halt_state.unsaved + stored_halts(tx), agent_name, account_name),
        policy=AgentPolicy.model_validate(agent.policy),
        account_limits=account_limits(tx, account_name),
        desk_limits=desk_limits(desk, tx),
        deadman=deadman_view(agent, tx.now_ns),
        **vars(taken),
        is_synced=account.books.is_synced,
        day_pnl=snapshot.day_pnl if snapshot and is_current else UNBOUNDED,
    )
