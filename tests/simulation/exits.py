"""How operators get out: closes, flattens and stops."""

from decimal import Decimal

from signoff_server.desk.admin.actions import show_plan, show_ticket
from signoff_shared.api import actions
from signoff_shared.api.drafts import CloseDraft, FlattenDraft, ProtectDraft
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.policy import Scope
from tests.simulation.actors import OPERATORS, offer, perhaps_interrupt, place, some_triggers
from tests.simulation.exit_promises import unless_held_off
from tests.simulation.happenings import move_the_price
from tests.simulation.promises import AGENTS


def _some_position(world):
    """As a draft names it, and whether it is long."""
    exchange, pick = world.some_exchange(), world.random.choice
    if not (held := list(exchange.account()[1].items())):
        return None, None, None
    (market, side), count = pick(held)
    owners = [x.trader or "outside" for x in exchange.record if hasattr(x, "trader") and x.market == market]
    named = {"market": market, "account": exchange.name, "side": side, "owner": pick((None, *owners[-2:]))}
    return named, exchange.pits[market], count > 0


async def close(world):
    named, _, _ = _some_position(world)
    if named is None:
        return await place(world)
    if world.random.random() < 0.4:
        await offer(world, world.exchanges[named["account"]], named["market"], named["side"])
    draft = CloseDraft(**named, count=world.random.choice((None, None, Decimal(2))))
    return await send_close(world, world.random.choice(OPERATORS), draft)


async def close_twice_at_once(world):
    world.start(close)
    await close(world)


async def send_close(world, operator, draft):
    with unless_held_off():
        ticket = await show_ticket(world.desk, world.operator(operator), draft)
        if blocker := ticket.blocker:
            raise Refusal(Code(blocker.code), blocker.error)
        decision = actions.Decision.of(ticket, [warning.name for warning in ticket.warnings])
        await world.pause()
        world.start(perhaps_interrupt)
        return await sign(world, operator, decision)


async def protect(world):
    named, pit, is_long = _some_position(world)
    if named is None:
        return await place(world)
    await set_stop(world, named, pit, is_long=is_long)
    return world.start(_move_soon)


async def set_stop(world, named, pit, *, is_long):
    draft = ProtectDraft(**named, **some_triggers(world, pit, named["side"], is_long=is_long))
    plan = await show_plan(world.desk, world.operator(operator := world.random.choice(OPERATORS)), draft)
    await sign(world, operator, plan.action)


async def _move_soon(world):
    await world.pause()
    world.start(move_the_price)


async def flatten(world):
    world.start(place)
    agent, account = world.random.choice(list(AGENTS)), world.some_exchange().name
    await send_flatten(world, world.random.choice((Scope(), Scope(account=account), Scope(agent=agent))))


async def send_flatten(world, scope):
    exits, operator = world.promises.exits, world.random.choice(OPERATORS)
    with unless_held_off():
        plan = await show_plan(world.desk, world.operator(operator), FlattenDraft(scope=scope))
        world.start(move_the_price)
        await world.pause()
        since_ns = world.clocks.true_ns()
        outcome = await sign(world, operator, plan.action)
    if scope.agent is None and not outcome.positions_left:
        for exchange in world.exchanges.values():
            if scope.account in (None, exchange.name):
                exits.check_flat(exchange, since_ns)
    return outcome


async def sign(world, operator, action):
    world.promises.exits.note_signed(operator, action)
    return await world.sign(operator, action)


# How often each is chosen, before a seed turns some off and others up.
EXITS = {close: 4, close_twice_at_once: 1, protect: 4, flatten: 1.5}
