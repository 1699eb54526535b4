"""Halt and resume. A halt binds before anything is written, and its cancels need no store."""

import asyncio

from signoff_server.desk.context.account import Account
from signoff_server.desk.context.desk import Desk
from signoff_server.desk.context.principals import Operator
from signoff_server.desk.execution.confirm_cancels import clear_orders
from signoff_server.desk.posttrade.reconcile import reconcile
from signoff_server.desk.risk.daily_loss import latch_if_loss_spent
from signoff_server.desk.risk.mass_cancel import Stopped, impose
from signoff_server.store.journal import halt_since
from signoff_server.store.principals import stored_halts
from signoff_server.store.records import HaltRow, ServerRow
from signoff_server.store.resting import orders_by_id
from signoff_server.store.tx import Tx
from signoff_shared.api.actions import Halt, Outcome, Resume
from signoff_shared.api.views import HaltView
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal, or_none
from signoff_shared.policy import Scope
from signoff_shared.text import counted, did_you_mean


async def halt(desk: Desk, who: Operator, action: Halt) -> Outcome:
    scope, accounts = action.scope, _accounts_in(desk, action.scope)
    latched = HaltView(
        scope=scope,
        level=action.level,
        outside_too=action.outside_too,
        by=who.actor,
        reason=action.reason,
        since_ns=desk.clock(),
    )
    is_marked = desk.halt_state.set(latched)
    message = f"{'Halted' if action.level == 'halted' else 'Reduce-only'}: {scope.label}."
    if action.level != "halted" and desk.halt_state.state(scope.agent, scope.account or "") == "halted":
        message += " It stays halted, which is stricter, until you resume."
    clearing = asyncio.create_task(clear_orders(desk, accounts, scope, message))
    stopped, unresolved = None, []
    try:
        # In this task, and so ahead of the timers: only whoever saves it learns what it stopped.
        stopped = await save_halt(desk, latched)
    except Refusal as refusal:
        after_restart = "a restart comes up halted" if is_marked else "it would NOT survive a restart"
        unresolved.append(f"{refusal.cause} The halt binds all the same, and {after_restart}.")
        if desk.store.database.is_lost:
            unresolved.append("It does NOT bind a standby. If one has taken over, halt that one too.")
    cleared = await clearing
    unresolved += cleared.unresolved
    if stopped:
        message += f" {counted(stopped.voided, 'request')} voided."
        if stopped.in_flight:
            unresolved.append(f"{counted(stopped.in_flight, 'order')} in flight: canceled on arrival.")
    ended = await _ended(desk, accounts, scope, stopped)
    if filled := ended.count("filled"):
        message += f" {counted(filled, 'order')} had already filled."
    canceled = f" {counted(ended.count('canceled'), 'resting order')} canceled"
    if cleared.left_count:
        message += f"{canceled}." if "canceled" in ended else ""
        message += f" {counted(cleared.left_count, 'order')} not yet canceled; Signoff keeps trying."
    elif not cleared.unresolved and not (stopped and stopped.in_flight):
        message += f"{canceled}, and the venue shows none left that it covers."
    elif "canceled" in ended:
        message += f"{canceled}."
    return Outcome(message=message, orders_left=cleared.orders_left, unresolved=unresolved)


async def save_halt(desk: Desk, latched: HaltView) -> Stopped | None:
    """`None` if another caller saved it first."""

    def write(tx: Tx) -> Stopped | None:
        if not any(other is latched for other in desk.halt_state.unsaved):
            return None
        stopped = impose(desk, tx, latched)
        tx.after_commit(lambda: desk.halt_state.saved(latched))
        return stopped

    async with desk.halt_state.saving:
        return await desk.store.write(write)


async def resume(desk: Desk, who: Operator, action: Resume) -> Outcome:
    scope = action.scope
    for latched in desk.halt_state.unsaved:
        await save_halt(desk, latched)
    if scope == Scope():
        await _reconcile_if_restored(desk)

    def write(tx: Tx) -> str:
        if (row := tx.find(HaltRow, scope.label)) is None:
            in_force = ", ".join(other.scope.label for other in stored_halts(tx))
            hint = (
                f"Resume with the scope of a halt in force: {in_force}." if in_force else "Nothing is halted."
            )
            raise Refusal(Code.NOT_FOUND, f"There is no halt on {scope.label}.", hint=hint)
        _check_all_seen(tx, who, scope)
        tx.delete(row)
        if scope == Scope():
            tx.get(ServerRow, desk.server_id).backed_up_at_ns = None
        desk.halt_state.follow(tx)
        summary = f"{who.name} resumed {scope.label}" + (f": {action.reason}" if action.reason else "")
        tx.record("resume", who.actor, summary, agent=scope.agent, account=scope.account, data=who.proof)
        latch_if_loss_spent(desk, tx, scope)
        return " ".join([f"Resumed {scope.label}.", *(other.cause for other in stored_halts(tx))])

    return Outcome(message=await desk.write_for(who, write))


def _check_all_seen(tx: Tx, who: Operator, scope: Scope) -> None:
    """A resume that was signed for one halt must not lift another that came meanwhile."""
    if entry := halt_since(tx, who.seen_seq, scope, not_by=who.actor):
        cause = f'Nothing was resumed: since you looked, {entry.actor} has halted it again. "{entry.summary}"'
        raise Refusal(Code.REVIEW_AGAIN, cause, hint="Read it, and resume again if you still mean to.")


async def _ended(desk: Desk, accounts: list[Account], scope: Scope, stopped: Stopped | None) -> list[str]:
    """The status of each order that it covers. With no record of the halt, of those that ended unrecorded."""
    unrecorded = [
        each
        for account in accounts
        for each in account.cancels.unrecorded.values()
        if scope.covers(each.agent, account.name)
    ]
    statuses: list[str] = [each.seen.status for each in unrecorded if each.seen]
    if stopped:
        order_ids = sorted({*stopped.order_ids} - {each.order_id for each in unrecorded})
        rows = await or_none(desk.store.read(lambda tx: orders_by_id(tx, order_ids))) or {}
        statuses += [row.status for row in rows.values()]
    return statuses


def _accounts_in(desk: Desk, scope: Scope) -> list[Account]:
    """A misspelt name is refused: a halt that covers nothing must not look like one that worked."""
    if scope.account:
        return [desk.account(scope.account)]
    if scope.agent is None:
        return list(desk.accounts.values())
    agents = {caller.agent: caller for caller in desk.principals.agents.values()}
    if scope.agent not in agents and desk.store.damage:  # it may have taken the list of agents
        return list(desk.accounts.values())
    if scope.agent not in agents:
        raise Refusal(
            Code.NOT_FOUND,
            f"NOTHING was halted: there is no agent named {scope.agent}.{did_you_mean(scope.agent, agents)}",
            hint="`signoff halt` with no name stops everything.",
        )
    return [account for account in desk.accounts.values() if account.name in agents[scope.agent].accounts]


async def _reconcile_if_restored(desk: Desk) -> None:
    if await desk.store.read(lambda tx: tx.get(ServerRow, desk.server_id).backed_up_at_ns is None):
        return
    for account in desk.accounts.values():
        await reconcile(desk, account)
        if account.problem:
            raise Refusal(
                Code.VENUE_UNAVAILABLE,
                f"The store was restored, and account {account.name} is not reconciled: {account.problem}",
                hint="Resume when its venue answers, or take the account out of config.toml.",
            )
