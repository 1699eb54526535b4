"""What agents and operators may do next, and what may befall the machine."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal

from sqlalchemy import text

from signoff_server.core.intent import Intent
from signoff_server.desk.admin.actions import act, show_ticket
from signoff_server.desk.approval.stage import stage
from signoff_server.desk.approval.submit import Submission, submit
from signoff_server.desk.context.requests import get_request, withdraw
from signoff_server.desk.execution.amend import decrease_order
from signoff_server.desk.execution.cancel import cancel_all
from signoff_server.desk.queries.ticket import get_ticket
from signoff_server.desk.risk.deadman import set_deadman
from signoff_shared.api import actions
from signoff_shared.api.drafts import Changes, OrderDraft
from signoff_shared.clock import DAY_NS, SECOND_NS
from signoff_shared.errors import Refusal
from signoff_shared.policy import Scope
from tests.simulation.happenings import move_the_price
from tests.simulation.oracle import of_side
from tests.simulation.promises import AGENTS, TIGHTER_ORDER_USD, Ask, Wish, Yes

OPERATORS = ("ana", "bo")


async def place(world, orders=1):
    agents = (*["auto"] * (1 if world.is_crowded else 5), *AGENTS)
    ask = _new_ask(world, world.random.choice(agents), world.some_exchange())
    for _ in range(orders):
        market, side = world.some_place(ask.exchange)
        may_sell = ask.exchange.rules.is_margined or ask.exchange.held(market, side)
        _wish(world, ask, market, side, world.random.choice(("buy", "buy", "sell" if may_sell else "buy")))
    await _ask(world, ask)


async def offer(world, exchange, market, side):
    """An agent rests an exit, which a close then finds in its way."""
    if held := exchange.held(market, side):
        ask, pit = _new_ask(world, "auto", exchange), exchange.pits[market]
        wish = _wish(world, ask, market, side, "sell" if held > 0 else "buy")
        price = of_side(pit.fair, side) + pit.tick * (5 if held > 0 else -5)
        wish.intent = replace(wish.intent, count=min(abs(held), wish.intent.count), limit_price=price)
        with suppress(Refusal):
            await _ask(world, ask)


async def place_a_batch(world):
    await place(world, orders=world.random.choice((2, 3)))


async def place_as_an_operator(world):
    """The order gets its wish's name, as an agent's does."""
    operator, exchange = world.random.choice(OPERATORS), world.some_exchange()
    ask, (market, side) = _new_ask(world, f"operator:{operator}", exchange), world.some_place(exchange)
    intent = _wish(world, ask, market, side, world.random.choice(("buy", "buy", "sell"))).intent
    terms = {name: getattr(intent, name) for name in ("side", "action", "count", "limit_price")}
    draft = OrderDraft(market=market, account=exchange.name, **terms, **_perhaps_triggers(world, ask))
    ticket = await show_ticket(world.desk, world.operator(operator), draft)
    [leg] = ticket.draft.legs
    leg = leg.model_copy(
        update={"terms": leg.terms.model_copy(update={"stp_qualifier": intent.stp_qualifier})}
    )
    ticket = ticket.model_copy(update={"draft": ticket.draft.model_copy(update={"legs": [leg]})})
    await _say_yes(world, operator, ask, ticket)


async def amend(world):
    if old := _resting_wish(world):
        ask = _new_ask(world, old.ask.agent, old.ask.exchange)
        wish, told = _wish(world, ask, old.market, old.intent.side, old.intent.action), old.told.order
        wish.replaces = (old.send, told.filled_count)
        wish.intent = replace(
            wish.intent, replaces_order_id=told.order_id, replaced_filled_count=told.filled_count
        )
        await _ask(world, ask)


async def decrease(world):
    if wish := _resting_wish(world):
        await decrease_order(world.desk, world.caller(wish.ask), wish.told.order.order_id, Decimal(1))


def _resting_wish(world):
    wishes = [each for each in world.promises.wishes.values() if each.ask.agent in AGENTS]
    resting = [each for each in wishes if each.told and each.told.order and each.told.order.status == "open"]
    return world.random.choice(resting[-3:]) if resting else None


def _some_agents_ask(world, fits):
    return world.some_ask(lambda ask: ask.agent in AGENTS and fits(ask))


def _new_ask(world, agent, exchange):
    asks = world.promises.asks
    asks.append(Ask(agent, exchange, world.random.choice((f"a{len(asks)}", None))))
    return asks[-1]


def _wish(world, ask, market, side, action):
    pick, pit, name = world.random.choice, ask.exchange.pits[market], f"w{len(world.promises.wishes)}"
    ticks_through = pick((1, -1, -5) if world.is_crowded else (1, 1, 1, 1, -1, -5))
    price = of_side(pit.fair, side) + pit.tick * ticks_through * (1 if action == "buy" else -1)
    intent = Intent(
        world.ids[market], side, action, Decimal(pick(world.counts_asked)), price, stp_qualifier=name
    )
    ask.wishes.append(Wish(ask, market, intent, len(pit.middles_given)))
    world.promises.wishes[name] = ask.wishes[-1]
    return ask.wishes[-1]


async def retry(world):
    if ask := world.some_ask(lambda ask: ask.confirm_token or (ask.client_order_id and ask.wishes[1:])):
        await _ask(world, ask)


async def _ask(world, ask):
    """A batch is not staged."""
    desk, caller, (first, *batched) = world.desk, world.caller(ask), [wish.intent for wish in ask.wishes]
    if not batched and (ask.confirm_token is None or (ask.client_order_id and world.random.random() < 0.5)):
        ask.confirm_token = (await stage(desk, caller, first)).confirm_token
    order = Submission(first, ask.confirm_token, ask.client_order_id, batched=tuple(batched))
    ask.told = (await submit(desk, caller, order)).request


async def poll(world):
    if ask := _some_agents_ask(world, lambda ask: ask.told):
        ask.told = await get_request(world.desk, world.caller(ask), pending_id=ask.told.pending_id)


async def take_back(world):
    if ask := _some_agents_ask(world, lambda ask: ask.told and ask.told.state == "pending"):
        ask.told = await withdraw(world.desk, world.caller(ask), pending_id=ask.told.pending_id)


async def cancel(world):
    if ask := _some_agents_ask(world, lambda ask: True):
        await cancel_all(world.desk, world.caller(ask))


async def arm_and_fall_silent(world):
    if ask := _some_agents_ask(world, lambda ask: any(wish.send for wish in ask.wishes)):
        await set_deadman(world.desk, world.caller(ask), 1000)
        _doom_orders_of(world, ask.agent)


def _doom_orders_of(world, agent):
    for wish in world.promises.wishes.values():
        wish.must_be_canceled |= bool(wish.send) and agent in (None, wish.ask.agent)


async def approve(world, *, signs=True):
    if not (ask := world.waiting_ask()):
        await place(world)
        return
    (wish, *others), pick, changes = ask.wishes, world.random.choice, Changes()
    if not others:
        better_price = wish.intent.limit_price + wish.pit.tick * (-1 if wish.intent.action == "buy" else 1)
        changes = Changes(
            count=pick((None, None, max(wish.intent.count - 2, 0))),
            limit_price=pick((None, None, None, better_price)),
            **_perhaps_triggers(world, ask),
        )
    ticket = await get_ticket(world.desk, ask.told.pending_id, changes)
    await _say_yes(world, pick(OPERATORS), ask, ticket, signs=signs)


def _perhaps_triggers(world, ask):
    [wish] = ask.wishes
    is_long = wish.intent.action == "buy"
    may_open = is_long or ask.exchange.rules.is_margined
    wants = may_open and world.random.random() < 0.25
    return some_triggers(world, wish.pit, wish.intent.side, is_long=is_long) if wants else {}


def some_triggers(world, pit, side, *, is_long):
    """Prices move by ten ticks or twenty, so a stop may fill, or be passed by."""
    price, step, pick = of_side(pit.fair, side), pit.tick * (1 if is_long else -1), world.random.choice
    return {
        "stop_price": price - 8 * step,
        "worst_price": pick((None, price - 13 * step)),
        "take_price": pick((None, price + 7 * step)),
    }


async def _say_yes(world, operator, ask, ticket, *, signs=True):
    approval = actions.Decision.of(ticket, [warning.name for warning in ticket.warnings])
    await world.pause()
    await perhaps_interrupt(world)
    if signs:
        for wish, leg in zip(ask.wishes, ticket.legs, strict=True):
            mark = None if "no_quote" in approval.accepted_warnings else leg.figures.mark
            quotes, price = len(wish.pit.middles_given), ticket.limit_price or wish.intent.limit_price
            wish.yeses.append(Yes(operator, leg.count, price, mark, quotes, world.clocks.server_ns()))
        world.promises.exits.note_signed(operator, approval)
        world.start(perhaps_interrupt)
        ask.told = (await world.sign(operator, approval)).request
    else:
        await act(world.desk, world.operator(operator), approval)


async def perhaps_interrupt(world):
    """The moments around a yes are the narrowest, so trouble is aimed at them."""
    if world.random.random() < world.trouble_rate:
        await asyncio.sleep(world.random.uniform(0, 0.15))
        world.start(
            world.random.choice(
                (halt, tighten, move_the_price, sleep_or_set_the_clock, sleep_or_set_the_clock)
            )
        )
        await asyncio.sleep(0)


async def perhaps_stop_a_send(world):
    """So are those in which an order is being recorded and sent."""
    if world.is_crowded and world.random.random() < world.trouble_rate / 2:
        await asyncio.sleep(world.random.uniform(0, 0.04))
        world.start(world.random.choice((halt, arm_and_fall_silent)))


async def approve_without_the_key(world):
    await approve(world, signs=False)


async def approve_in_the_database(world):
    if ask := world.waiting_ask():
        forge = "UPDATE {} SET state = 'approved' WHERE state = 'pending' AND {} = :id"
        values = {"id": ask.told.pending_id}
        await world.desk.store.write(
            lambda tx: [
                tx.execute(text(forge.format(*where)), values)
                for where in (("legs", "request_id"), ("requests", "id"))
            ]
        )


async def reject(world):
    if ask := world.waiting_ask():
        action = actions.Reject(pending_id=ask.told.pending_id)
        ask.told = (await act(world.desk, world.operator("bo"), action)).request


async def settle(world):
    if ask := world.some_ask(lambda ask: ask.told and ask.told.state == "unknown"):
        wish = world.random.choice([each for each in ask.wishes if each.told.state == "unknown"])
        is_placed = bool(wish.send and (wish.send.order or wish.send.may_still_land))
        says_placed = is_placed and world.random.random() < 0.7
        wish.was_settled = True
        wish.was_misjudged |= says_placed != is_placed
        await world.settle(ask.told, ask.wishes.index(wish), placed=says_placed)


async def tighten(world):
    agent, changes = world.random.choice(list(AGENTS)), {"max_order_usd": TIGHTER_ORDER_USD}
    await act(world.desk, world.operator("bo"), actions.SetAgent(name=agent, changes=changes))


async def halt(world):
    agent, promises = world.random.choice((None, None, *AGENTS)), world.promises
    if not world.resuming:
        promises.halts.add(agent)
        _doom_orders_of(world, agent)
    if world.random.random() < world.trouble_rate:
        await fill_the_disk(world)
        if world.crash_rate:
            world.start(_crash_soon)
    await act(world.desk, world.operator("bo"), actions.Halt(scope=Scope(agent=agent)))


async def _crash_soon(world):
    await asyncio.sleep(0.1)
    if not world.is_calm:
        world.note("crash on a full disk")
        world.process.is_dead = True


async def resume(world):
    if halts := world.desk.halt_state.halts:
        scope = world.random.choice(halts).scope
        # A crash turns a halt that was not yet stored into one of everything, which this may be lifting.
        if not scope.account:
            world.promises.halts -= {scope.agent} if scope.agent else {None, *AGENTS}
        world.resuming += 1
        world.promises.exits.halt_lifted_ns = 2**63
        try:
            await world.sign("ana", actions.Resume(scope=scope))
        finally:
            world.resuming -= 1
            world.promises.exits.halt_lifted_ns = 2**63 if world.resuming else world.clocks.true_ns()


async def sleep_or_set_the_clock(world):
    clocks, to_midnight_ns = world.clocks, DAY_NS - world.clocks.server_ns() % DAY_NS
    # Signoff tells by its clock what an account came with, so that must be right when it first looks.
    if world.random.random() < 0.7 or not world.opened_in_calm:
        clocks.slept_ns += world.random.choice(
            (31 * SECOND_NS, 901 * SECOND_NS, max(to_midnight_ns - 10**8, 0))
        )
    else:
        clocks.skew_ns = world.random.choice((-40, -2, 0, 2, 40)) * SECOND_NS
    for wish in world.promises.wishes.values():
        for yes in wish.yeses:
            yes.earliest_ns = min(yes.earliest_ns, clocks.server_ns())


async def fill_the_disk(world):
    world.for_a_while(world, "is_disk_full", True)


# How often each is chosen, before a seed turns some off and others up.
MOVES = {
    place: 20, approve: 14, place_a_batch: 2, place_as_an_operator: 3, amend: 3, decrease: 0.5, retry: 4,
    poll: 2, take_back: 1,
    cancel: 1, arm_and_fall_silent: 1, approve_without_the_key: 1, approve_in_the_database: 0.5, reject: 1,
    settle: 2, tighten: 0.5, halt: 1, resume: 5, sleep_or_set_the_clock: 2, fill_the_disk: 0.5,
}  # fmt: skip
