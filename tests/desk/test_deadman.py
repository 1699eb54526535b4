import asyncio

import pytest

from signoff_server.desk.approval.submit import Submission, submit
from signoff_server.desk.execution.cancel import cancel_all, cancel_order
from signoff_server.desk.risk.deadman import get_deadman, set_deadman
from signoff_server.desk.runtime.timers import sweep
from signoff_server.venues.protocol import Unknown
from signoff_shared.api.actions import Settle, Shutdown
from signoff_shared.codes import Code
from tests.support.faults import Hold, full_disk, trade_outside
from tests.support.rig import eventually, refused

RESTS = (10, "0.50")


async def arm(agent, seconds):
    return await set_deadman(agent.rig.desk, agent.caller, seconds * 1000)


async def owners(rig):
    await rig.tick()
    return [order.agent for order in (await rig.operator.overview()).orders]


async def test_a_live_agent_does_not_mask_a_dead_one_and_it_fires_once(rig):
    dead, live = [await rig.add_agent(name, approval="auto") for name in ("dead", "live")]
    await dead.place(7)
    for agent in (dead, live):
        await arm(agent, 10)
        await agent.place(*RESTS)
    await trade_outside(rig, 1, "0.40")

    for _ in range(5):
        rig.clock.advance(6)
        await arm(live, 10)

    await eventually(lambda: rig.journal("order.canceled"))
    assert await owners(rig) == ["live", None]
    assert [entry.agent for entry in await rig.journal("deadman.fired")] == ["dead"]
    overview = await rig.operator.overview()
    assert [(agent.deadman.tripped, agent.deadman.armed) for agent in overview.agents] == [
        (True, False),
        (False, True),
    ]
    assert [(holder.agent, holder.count) for holder in overview.positions[0].holders] == [("dead", 7)]


async def test_it_fires_at_start_up_if_it_fell_due_while_the_server_was_down(rig):
    agent = await rig.add_agent()
    await arm(agent, 10)
    await rig.approve(await agent.place(*RESTS))
    waiting = await agent.place()
    await rig.stop()
    rig.clock.advance(10)
    await rig.start()

    assert (await rig.read(waiting)).state == "voided"
    assert await owners(rig) == []


async def test_a_late_refresh_or_approval_does_not_undo_it_even_with_the_sweeper_stopped(rig):
    agent = await rig.add_agent()
    rig.stop_task("timers")
    await arm(agent, 10)
    approval = await rig.approval(await agent.place())
    rig.clock.advance(10)
    with refused(Code.NOT_PENDING):
        await rig.act(approval)

    assert (await arm(agent, 10)).fired_count == 1
    assert ((await rig.operator.overview()).waiting, rig.received()) == ([], [])


async def test_it_cancels_with_a_full_disk(rig):
    agent = await rig.add_agent(approval="auto")
    await arm(agent, 10)
    await agent.place(*RESTS)

    async def is_gone():
        rig.desk.accounts["paper"].cancel_wakeup.set()
        return not await rig.venue.open_orders()

    with full_disk():
        rig.clock.advance(10)
        await eventually(is_gone)
    assert (await get_deadman(rig.desk, agent.caller)).fired_count == 1


async def test_a_required_dead_man_must_be_armed_to_place_and_cannot_be_disarmed_over_orders(rig):
    agent = await rig.add_agent(approval="auto", require_deadman=True)
    with refused(Code.DEADMAN_REQUIRED):
        await agent.place(*RESTS)
    await arm(agent, 10)
    await agent.place(*RESTS)
    with refused(Code.DEADMAN_REQUIRED):
        await arm(agent, 0)

    rig.clock.advance(10)
    with refused(Code.DEADMAN_REQUIRED):
        await agent.place(*RESTS)
    await arm(agent, 10)
    assert await owners(rig) == []
    assert not (await arm(agent, 0)).armed


async def test_cancels_reach_only_the_agents_own_orders_unless_it_is_account_wide(rig):
    one, two = [await rig.add_agent(name, approval="auto") for name in ("one", "two")]
    wide = await rig.add_agent("wide", account_wide=True)
    await one.place(*RESTS)
    theirs = (await two.place(*RESTS)).legs[0].order
    await trade_outside(rig, 1, "0.40")

    with refused(Code.ORDER_NOT_YOURS):
        await cancel_order(rig.desk, one.caller, theirs.order_id)
    await cancel_all(rig.desk, one.caller)
    assert await owners(rig) == ["two", None]

    await arm(wide, 1)
    rig.clock.advance(1)
    assert await owners(rig) == []


async def test_an_account_wide_one_reaches_as_far_with_a_full_disk(rig):
    await arm(await rig.add_agent("wide", account_wide=True), 10)
    await (await rig.add_agent(approval="auto")).place(*RESTS)

    async def is_gone():
        rig.desk.accounts["paper"].cancel_wakeup.set()
        return not await rig.venue.open_orders()

    with full_disk():
        rig.clock.advance(10)
        await eventually(is_gone)


async def test_a_clock_that_is_set_back_does_not_put_it_off(rig):
    agent = await rig.add_agent(approval="auto")
    await arm(agent, 10)
    await agent.place(*RESTS)

    rig.clock.advance(-3600)
    assert await owners(rig) == ["scout"]
    rig.clock.advance(10)
    assert await owners(rig) == []


async def test_cancelling_all_keeps_an_approved_order_from_being_sent(rig):
    agent, hold = await rig.add_agent(approval="auto"), Hold(rig.venue, "prepare")
    placing = asyncio.create_task(agent.place())
    await hold.reached.wait()

    await cancel_all(rig.desk, agent.caller)
    hold.release()

    assert ((await placing).state, rig.received()) == ("voided", [])


async def test_an_order_settled_as_placed_is_guarded_like_one_that_rests(rig):
    agent = await rig.add_agent(approval="auto", require_deadman=True)
    await set_deadman(rig.desk, agent.caller, 60_000)
    rig.venue.send = lambda prepared: asyncio.sleep(0, Unknown("No reply."))
    request = await agent.place(10, "0.50")
    await rig.act(Settle(pending_id=request.pending_id, placed=True, reason="It is at the venue"))

    assert (await cancel_all(rig.desk, agent.caller)).in_flight == 1
    with refused(Code.DEADMAN_REQUIRED):
        await set_deadman(rig.desk, agent.caller, 0)
    with refused(Code.ORDERS_RESTING):
        await rig.operator.act(Shutdown())


@pytest.mark.parametrize("queued_ttl_s", [None, 5, 0])
@pytest.mark.parametrize("is_staged", [True, False])
async def test_an_order_sent_while_the_server_slept_is_not_placed_after_the_firing(
    rig, is_staged, queued_ttl_s
):
    agent = await rig.add_agent(approval="auto")
    await arm(agent, 5)
    order = await agent.staged(*RESTS) if is_staged else Submission(await agent.intent(*RESTS), None)

    rig.clock.advance(8)
    if queued_ttl_s is not None:
        await arm(agent, queued_ttl_s)
    with refused(Code.CONFIRM_TOKEN_INVALID if is_staged else Code.DEADMAN_REQUIRED):
        await agent.submit(order)

    assert (await get_deadman(rig.desk, agent.caller)).fired_count == 1
    assert rig.received() == []
    assert (await agent.place(*RESTS)).state == "accepted"  # staged since, so the agent lives


async def stay_awake(rig, seconds):
    for _ in range(seconds * 2):
        rig.clock.advance(0.5)
        await sweep(rig.desk)


async def test_an_unstaged_order_is_taken_once_it_cannot_date_from_the_sleep(rig):
    agent = await rig.add_agent(approval="auto")
    order = Submission(await agent.intent(*RESTS), None)
    await arm(agent, 5)
    rig.clock.advance(8)
    await stay_awake(rig, 3)

    with refused(Code.DEADMAN_REQUIRED):  # another machine may be sending it again
        await agent.submit(order)
    await arm(agent, 5)
    assert (await agent.submit(order)).state == "accepted"


async def test_after_a_firing_on_time_only_a_call_that_came_before_it_is_refused(rig):
    agent = await rig.add_agent(approval="auto")
    order = Submission(await agent.intent(*RESTS), None)
    await stay_awake(rig, 2)
    await arm(agent, 1)
    came_before = agent.caller
    await stay_awake(rig, 1)

    with refused(Code.DEADMAN_REQUIRED):
        await submit(rig.desk, came_before, order)
    assert (await agent.submit(order)).state == "accepted"


async def test_a_call_that_waited_for_a_restart_is_not_placed_after_the_firing(rig):
    agent = await rig.add_agent(approval="auto")
    order = Submission(await agent.intent(*RESTS), None)
    await arm(agent, 5)
    await rig.stop()
    rig.clock.advance(8)
    await rig.start()
    with refused(Code.DEADMAN_REQUIRED):
        await agent.submit(order)

    rig.clock.advance(1)
    await rig.restart()
    assert (await agent.submit(order)).state == "accepted"
