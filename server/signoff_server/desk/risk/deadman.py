"""Each agent's own timer. If it is not refreshed in time, that agent's orders are stopped, once."""

from collections.abc import Sequence

from signoff_server.desk.context.desk import SIGNOFF, Desk
from signoff_server.desk.context.principals import Caller
from signoff_server.desk.context.stalls import UNREAD_FOR_NS
from signoff_server.desk.context.views import deadman_view
from signoff_server.desk.risk.mass_cancel import stop
from signoff_server.store.orders import legs_that_may_land, resting_orders
from signoff_server.store.principals import agents_with_deadman
from signoff_server.store.records import AgentRow, RequestRow
from signoff_server.store.tx import Tx
from signoff_shared.api.views import DeadmanView
from signoff_shared.clock import MILLISECOND_NS, span
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.policy import AgentPolicy

LEAST_TTL_MS, MOST_TTL_MS = 1_000, 300_000


async def get_deadman(desk: Desk, caller: Caller) -> DeadmanView:
    name = caller.agent
    agent = await desk.store.read(lambda tx: tx.get(AgentRow, name))
    if _is_due(agent, desk.clock()):
        agent = await desk.store.write(lambda tx: fire_if_due(desk, tx, name))
    return deadman_view(agent, desk.clock())


async def set_deadman(desk: Desk, caller: Caller, ttl_ms: int) -> DeadmanView:
    """Arm or refresh it; zero disarms. A refresh that comes too late does not undo the firing."""
    name = caller.trader
    if ttl_ms and not LEAST_TTL_MS <= ttl_ms <= MOST_TTL_MS:
        cause = f"ttl_ms is in milliseconds: from {LEAST_TTL_MS} to {MOST_TTL_MS}, or 0 to disarm."
        raise Refusal(Code.INVALID_ARGUMENT, cause)

    def write(tx: Tx) -> DeadmanView:
        agent = fire_if_due(desk, tx, name)
        was_armed = agent.deadman_due_ns is not None
        if was_armed and not ttl_ms:
            _check_may_disarm(tx, agent)
        agent.deadman_ttl_ms = ttl_ms
        _set_due(desk, tx, agent, tx.now_ns + ttl_ms * MILLISECOND_NS if ttl_ms else None)
        if ttl_ms:
            agent.deadman_tripped = False
            tx.after_commit(desk.timer_wakeup.set)
        if was_armed != bool(ttl_ms):  # a refresh comes every few seconds, and would drown the journal
            change = (
                f"armed its dead-man for {span(ttl_ms * MILLISECOND_NS)}"
                if ttl_ms
                else "disarmed its dead-man"
            )
            tx.record(
                "deadman.armed" if ttl_ms else "deadman.disarmed",
                f"agent:{name}",
                f"{name} {change}",
                agent=name,
                account=caller.account,
                data={"ttl_ms": ttl_ms},
            )
        return deadman_view(agent, tx.now_ns)

    return await desk.store.write(write)


def silent_agents(desk: Desk) -> dict[str, int]:
    """Those whose timer has run out and is not yet fired, and when it ran out. It needs no store."""
    now_ns = desk.clock()
    return {name: due_ns for name, due_ns in desk.deadman_due_ns.items() if due_ns and due_ns <= now_ns}


def accounts_wholly_reached(desk: Desk, policy: AgentPolicy, accounts: Sequence[str]) -> set[str]:
    reached = accounts if policy.account_wide else []
    return {name for name, each in desk.accounts.items() if name in reached and each.can_trade}


def fire_due(desk: Desk, tx: Tx) -> None:
    for agent in agents_with_deadman(tx):
        latest_ns = tx.now_ns + agent.deadman_ttl_ms * MILLISECOND_NS
        _set_due(desk, tx, agent, min(agent.deadman_due_ns or 0, latest_ns))  # the clock may be set back
        fire_if_due(desk, tx, agent.name)


def fire_early(desk: Desk, tx: Tx) -> None:
    """Fire every switch that is armed, whatever time it has left."""
    for agent in agents_with_deadman(tx):
        agent.deadman_due_ns = tx.now_ns
        fire_if_due(desk, tx, agent.name)


def fire_if_due(desk: Desk, tx: Tx, name: str) -> AgentRow:
    agent = tx.get(AgentRow, name)
    if not _is_due(agent, tx.now_ns):
        return agent
    wholly = accounts_wholly_reached(desk, AgentPolicy.model_validate(agent.policy), agent.accounts)
    _set_due(desk, tx, agent, None)
    agent.deadman_tripped = True
    agent.deadman_fired_count += 1
    agent.deadman_fired_at_ns = tx.now_ns
    stopped = stop(
        desk,
        tx,
        lambda owner, account, _: owner == name or account in wholly,
        SIGNOFF,
        f"The dead-man switch of {name} fired.",
    )
    summary = f"The dead-man of {name} fired: {stopped}. Its positions stay open."
    tx.record("deadman.fired", SIGNOFF, summary, agent=name, account=agent.accounts[0])
    return agent


def check_sent_since_firing(
    desk: Desk, agent: AgentRow, call: Caller, staged_at_ns: int | None, now_ns: int
) -> None:
    """An order that the agent may have asked for before its switch fired is one that the firing stops.

    A staged order shows when that was. Any other may have waited, unread, while the server stood still.
    """
    sent_ns = staged_at_ns or desk.stalls.earliest_sending_ns(
        call.arrived_at_ns, is_guarded=not agent.deadman_tripped
    )
    if not sent_ns < (agent.deadman_fired_at_ns or 0) <= now_ns:
        return
    if staged_at_ns:
        cause = "This order was staged before the agent's dead-man switch fired."
        hint = "Nothing was placed with it. Arm the switch, and stage the order again if you still want it."
        raise Refusal(Code.CONFIRM_TOKEN_INVALID, cause, hint=hint, reason="expired")
    cause = "This order may have been sent before the agent's dead-man switch fired."
    hint = f"Nothing was placed. Arm the switch, wait {span(UNREAD_FOR_NS)}, and ask again if you want it."
    raise Refusal(Code.DEADMAN_REQUIRED, cause, hint=hint)


def _set_due(desk: Desk, tx: Tx, agent: AgentRow, due_ns: int | None) -> None:
    agent.deadman_due_ns = due_ns
    tx.after_commit(lambda: desk.deadman_due_ns.update({agent.name: due_ns}))


def _is_due(agent: AgentRow, now_ns: int) -> bool:
    return agent.deadman_due_ns is not None and agent.deadman_due_ns <= now_ns


def _check_may_disarm(tx: Tx, agent: AgentRow) -> None:
    if not AgentPolicy.model_validate(agent.policy).require_deadman:
        return
    in_flight = sum(tx.get(RequestRow, leg.request_id).agent == agent.name for leg in legs_that_may_land(tx))
    if count := in_flight + sum(order.agent == agent.name for order in resting_orders(tx)):
        cause = f"This agent may not disarm its dead-man with orders resting or in flight, and has {count}."
        raise Refusal(Code.DEADMAN_REQUIRED, cause, cap=0, value=count)
