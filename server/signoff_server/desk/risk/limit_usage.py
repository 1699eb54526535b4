"""An agent's limits and how much of them is taken."""

from signoff_server.core.marks import UNBOUNDED
from signoff_server.core.risk_state import RiskState
from signoff_server.desk.context.desk import Desk
from signoff_server.desk.context.halt_state import strictest
from signoff_server.desk.context.principals import Caller
from signoff_server.desk.context.views import deadman_view
from signoff_server.desk.risk.daily_loss import agent_day_pnl, is_valued_today
from signoff_server.desk.risk.exposure import agent_stakes
from signoff_server.store.instruments import instruments_matching
from signoff_server.store.limit_usage import tally
from signoff_server.store.principals import stored_halts
from signoff_server.store.records import AccountRow, AgentRow, ServerRow
from signoff_server.store.tx import Tx
from signoff_shared.allowlist import ids_in, patterns_in
from signoff_shared.orders import is_operator
from signoff_shared.policy import AccountLimits, AgentPolicy, DeskLimits

MOST_MATCHES_LISTED = 500
_NO_AGENT = AgentRow(name="", token_hash="", accounts=[], toolset="", policy={}, created_at_ns=0)


async def get_risk_state(desk: Desk, caller: Caller) -> RiskState:
    agent = caller.agent
    return await desk.store.read_inline(lambda tx: risk_state(desk, tx, agent, caller.account))


async def get_allowed_ids(desk: Desk, risk: RiskState) -> list[int] | None:
    """The allowlist's ids, then the newest markets seen on the account that its patterns match."""
    ids, patterns = ids_in(risk.policy.allow), patterns_in(risk.policy.allow)
    if patterns:
        rows = await desk.store.read(
            lambda tx: instruments_matching(tx, risk.account, patterns, MOST_MATCHES_LISTED)
        )
        ids += sorted({row.id for row in rows} - {*ids})
    return None if risk.policy.allow is None else ids


def desk_limits(desk: Desk, tx: Tx) -> DeskLimits:
    return DeskLimits.model_validate(tx.get(ServerRow, desk.server_id).limits)


def account_limits(tx: Tx, account: str) -> AccountLimits:
    return AccountLimits.model_validate(tx.get(AccountRow, account).limits)


def risk_state(desk: Desk, tx: Tx, agent_name: str, account_name: str, *, leaving_out: int = 0) -> RiskState:
    agent = _NO_AGENT if is_operator(agent_name) else tx.get(AgentRow, agent_name)
    account = desk.account(account_name)
    taken = tally(tx, agent=agent_name, account=account_name, leaving_out=leaving_out)
    snapshot, policy = account.snapshot, AgentPolicy.model_validate(agent.policy)
    return RiskState(
        now_ns=tx.now_ns,
        agent=agent_name,
        account=account_name,
        mode=account.mode,
        can_trade=account.can_trade,
        halt=strictest(desk.halt_state.unsaved + stored_halts(tx), agent_name, account_name),
        policy=policy,
        account_limits=account_limits(tx, account_name),
        desk_limits=desk_limits(desk, tx),
        deadman=deadman_view(agent, tx.now_ns),
        **vars(taken),
        is_synced=account.books.is_synced,
        day_pnl=snapshot.day_pnl if snapshot and is_valued_today(account, tx.now_ns) else UNBOUNDED,
        own_day_pnl=UNBOUNDED
        if policy.max_daily_loss_usd is None
        else agent_day_pnl(desk, tx, agent_name, agent.accounts),
        own_stakes=()
        if policy.max_exposure_usd is None
        else agent_stakes(desk, tx, agent_name, agent.accounts, leaving_out=leaving_out),
    )
