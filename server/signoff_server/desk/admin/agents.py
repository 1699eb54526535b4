"""Agents' credentials. Only an operator reaches these."""

from signoff_server.desk.admin.accounts import add_new_accounts
from signoff_server.desk.admin.limits import TIGHTENED, checked_change, describe_change, with_reason
from signoff_server.desk.context.account import Account
from signoff_server.desk.context.desk import Desk
from signoff_server.desk.context.principals import Operator
from signoff_server.desk.execution.confirm_cancels import clear_orders
from signoff_server.desk.execution.dispatch import void_approved
from signoff_server.desk.queries.overview import agent_view
from signoff_server.desk.risk.deadman import fire_if_due
from signoff_server.desk.risk.mass_cancel import stop
from signoff_server.store.principals import agent_in_any_case, current_agents
from signoff_server.store.records import AgentRow, InstrumentRow
from signoff_server.store.tx import Tx
from signoff_shared.allowlist import ids_in
from signoff_shared.api.actions import AddAgent, Outcome, RevokeAgent, RotateAgent, SetAgent
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.journal import EventKind, sha256
from signoff_shared.policy import AgentPolicy, Scope, loosens
from signoff_shared.text import did_you_mean


async def add_agent(desk: Desk, who: Operator, action: AddAgent) -> Outcome:
    await add_new_accounts(desk)
    if action.account is None and len(desk.accounts) > 1:
        hint = f"Name one with --account: {', '.join(desk.accounts)}."
        raise Refusal(Code.INVALID_ARGUMENT, "There are several accounts, and none was named.", hint=hint)
    names = list(dict.fromkeys([action.account or next(iter(desk.accounts)), *action.more_accounts]))
    accounts, token = [desk.account(name) for name in names], _new_token(desk)
    _check_accounts(action.toolset, accounts)

    def write(tx: Tx) -> Outcome:
        if taken := agent_in_any_case(tx, action.name):
            was = "was once" if taken.revoked else "is already"
            raise Refusal(Code.ALREADY_EXISTS, f"There {was} an agent named {taken.name}.")
        _check_allowlist(tx, names, action.policy)
        agent = AgentRow(
            name=action.name,
            token_hash=sha256(token),
            accounts=names,
            toolset=action.toolset,
            policy=action.policy.model_dump(mode="json"),
            created_at_ns=tx.now_ns,
        )
        summary = f"Added agent {agent.name} on {_where(accounts)}."
        return _record(desk, tx, who, tx.add(agent), "agent.added", summary, action.reason, token)

    return await desk.write_for(who, write)


async def set_agent(desk: Desk, who: Operator, action: SetAgent) -> Outcome:
    if action.accounts:
        await add_new_accounts(desk)
    accounts = [desk.account(name) for name in action.accounts]

    def write(tx: Tx) -> tuple[Outcome, list[str]]:
        agent = _find(tx, action.name)
        before, old_accounts = AgentPolicy.model_validate(agent.policy), agent.accounts
        after = checked_change(who, before, action.changes)
        is_moved = action.accounts not in ([], old_accounts)
        if after == before and not is_moved:
            view = agent_view(desk, tx, agent)
            return Outcome(message=f"The policy of {agent.name} is already so.", agent=view), []
        _check_allowlist(tx, action.accounts or old_accounts, after)
        sentences = [_move(desk, tx, who, agent, accounts)] if is_moved else []
        if after != before:
            agent.policy = after.model_dump(mode="json")
            sentences.append(f"Policy of {agent.name}: {describe_change(before, after)}.")
        if loosens(after, before):
            void_approved(tx, TIGHTENED, Scope(agent=agent.name))
        for account in (desk.accounts[name] for name in agent.accounts if name in desk.accounts):
            if after.max_daily_loss_usd is not None or after.max_exposure_usd is not None:
                tx.after_commit(account.reconcile_wakeup.set)  # a new cap may be spent, or need a price
        summary = " ".join(sentences)
        outcome = _record(desk, tx, who, agent, "agent.changed", summary, action.reason, is_moved=is_moved)
        return outcome, [name for name in old_accounts if name not in agent.accounts]

    outcome, left = await desk.write_for(who, write)
    return await _with_orders_cleared(desk, outcome, action.name, left) if left else outcome


def _move(desk: Desk, tx: Tx, who: Operator, agent: AgentRow, accounts: list[Account]) -> str:
    """It can no longer see or cancel its orders on an account that it leaves, so they are stopped."""
    _check_accounts(agent.toolset, accounts)
    who.must_have_signed("Moving an agent to another account needs the operator's key.")
    fire_if_due(desk, tx, agent.name)  # else one that is late would fire on the new account
    names = [account.name for account in accounts]
    left, agent.accounts = [name for name in agent.accounts if name not in names], names
    summary = f"Moved agent {agent.name} to {_where(accounts)}."
    if not left:
        return summary
    cause = f"Agent {agent.name} was moved to another account."
    stopped = stop(desk, tx, lambda owner, on, _: owner == agent.name and on in left, who.actor, cause)
    return (
        f"{summary} On {', '.join(left)}: {stopped}. Its positions there stay open, and it cannot close them."
    )


async def rotate_agent(desk: Desk, who: Operator, action: RotateAgent) -> Outcome:
    token = _new_token(desk)

    def write(tx: Tx) -> Outcome:
        agent = _find(tx, action.name)
        agent.token_hash = sha256(token)
        summary = f"Agent {agent.name} has a new token, and the old one no longer works."
        return _record(desk, tx, who, agent, "agent.rotated", summary, action.reason, token)

    return await desk.write_for(who, write)


async def revoke_agent(desk: Desk, who: Operator, action: RevokeAgent) -> Outcome:
    def write(tx: Tx) -> tuple[Outcome, list[str]]:
        agent = _find(tx, action.name)
        agent.revoked, agent.deadman_due_ns = True, None
        cause = f"Agent {agent.name} was revoked."
        stopped = stop(desk, tx, lambda owner, *_: owner == agent.name, who.actor, cause)
        summary = f"Revoked agent {agent.name}: {stopped}. Its positions stay open."
        return _record(desk, tx, who, agent, "agent.revoked", summary, action.reason), agent.accounts

    outcome, names = await desk.write_for(who, write)
    return await _with_orders_cleared(desk, outcome, action.name, names)


async def _with_orders_cleared(desk: Desk, outcome: Outcome, agent: str, names: list[str]) -> Outcome:
    accounts = [desk.accounts[name] for name in names if name in desk.accounts]
    cleared = await clear_orders(desk, accounts, Scope(agent=agent), outcome.message)
    return outcome.model_copy(update={"orders_left": cleared.orders_left, "unresolved": cleared.unresolved})


def _where(accounts: list[Account]) -> str:
    return ", ".join(f"{account.name} ({account.mode.upper()})" for account in accounts)


def _new_token(desk: Desk) -> str:
    return f"signoff_agent_{desk.new_secret()}"


def _find(tx: Tx, name: str) -> AgentRow:
    agent = tx.find(AgentRow, name)
    if agent is None or agent.revoked:
        near = did_you_mean(name, [row.name for row in current_agents(tx)])
        cause = f"Agent {name} was revoked." if agent else f"There is no agent named {name}.{near}"
        raise Refusal(Code.NOT_FOUND, cause, hint="`signoff agent list` shows them.")
    return agent


def _check_accounts(toolset: str, accounts: list[Account]) -> None:
    """No call may leave it in doubt which account, and so whose money, it is about."""
    served = [exchange for account in accounts for exchange in account.exchanges]
    if toolset != "parlayx":
        if len(accounts) > 1:
            raise Refusal(Code.INVALID_ARGUMENT, "Only the parlayx toolset takes several accounts.")
    elif idle := [account.name for account in accounts if not account.exchanges]:
        raise Refusal(Code.INVALID_ARGUMENT, f"The parlayx toolset has no tools for account {idle[0]}.")
    elif twice := [exchange for exchange in served if served.count(exchange) > 1]:
        hint = "Give one account for each exchange. A simulated one stands for kalshi and polymarket."
        raise Refusal(Code.INVALID_ARGUMENT, f"Two of those accounts are for {twice[0]}.", hint=hint)


def _check_allowlist(tx: Tx, accounts: list[str], policy: AgentPolicy) -> None:
    for instrument_id in ids_in(policy.allow):
        instrument = tx.find(InstrumentRow, instrument_id)
        if instrument is None or instrument.account not in accounts:
            cause = f"Account {' or '.join(accounts)} has no instrument {instrument_id}."
            hint = "Give --allow with that account's markets, by symbol, id or pattern, or --allow all."
            raise Refusal(Code.NOT_FOUND, cause, hint=hint)


def _record(
    desk: Desk,
    tx: Tx,
    who: Operator,
    agent: AgentRow,
    kind: EventKind,
    summary: str,
    reason: str,
    token: str | None = None,
    *,
    is_moved: bool = False,
) -> Outcome:
    desk.principals.follow(tx)
    data = {"policy": agent.policy, **who.proof}
    if is_moved:
        data["accounts"] = [*agent.accounts]
    tx.record(
        kind, who.actor, with_reason(summary, reason), agent=agent.name, account=agent.accounts[0], data=data
    )
    return Outcome(message=summary, agent=agent_view(desk, tx, agent), token=token)
