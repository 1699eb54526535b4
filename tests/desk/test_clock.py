"""Setting the clock back gives no deadline more time, and a sleep still counts."""

import pytest

from signoff_server.desk.risk.deadman import get_deadman, set_deadman
from signoff_shared.clock import SECOND_NS
from signoff_shared.codes import Code
from signoff_shared.orders import State
from tests.support.rig import ManualClock, Rig, refused


class MachineClock(ManualClock):
    """With an uptime, which setting it does not change."""

    up_ns = 3600 * SECOND_NS

    def uptime_ns(self):
        return self.up_ns

    def advance(self, seconds):
        self.up_ns += max(seconds, 0) * SECOND_NS
        super().advance(seconds)


@pytest.fixture(params=[ManualClock, MachineClock])
async def rig(tmp_path, request):
    async with Rig(tmp_path, clock=request.param()) as rig:
        rig.stop_task("timers")
        yield rig


async def test_a_request_keeps_the_time_that_it_had_left(rig):
    agent = await rig.add_agent()
    in_time, late = await agent.place(1), await agent.place(2)
    rig.clock.advance(840)
    await rig.tick()
    rig.clock.advance(-600)
    later = await agent.place(3)
    assert (await rig.read(late)).expires_at_ns == rig.clock() + 60 * SECOND_NS

    await rig.restart()
    rig.clock.advance(59)
    assert (await rig.approve(in_time)).state is State.ACCEPTED
    approval = await rig.approval(late)
    rig.clock.advance(1)
    with refused(Code.NOT_PENDING):
        await rig.act(approval)
    rig.clock.advance(839)
    assert (await rig.approve(later)).state is State.ACCEPTED
    assert len(await rig.journal("clock.set_back")) == 1


async def test_a_confirm_token_and_a_dead_man_keep_theirs(rig):
    agent, other = await rig.add_agent(), await rig.add_agent("other")
    in_time, late = await agent.staged(1), await agent.staged(2)
    await set_deadman(rig.desk, other.caller, 60_000)
    rig.clock.advance(50)
    await rig.tick()
    rig.clock.advance(-3600)
    await rig.tick()
    later = await agent.staged(3)
    rig.clock.advance(9)
    await agent.submit(in_time)
    assert (await get_deadman(rig.desk, other.caller)).fired_count == 0
    rig.clock.advance(1)
    with refused(Code.CONFIRM_TOKEN_INVALID):
        await agent.submit(late)
    assert (await get_deadman(rig.desk, other.caller)).fired_count == 1
    await agent.submit(later)


async def test_set_back_while_no_server_runs_it_ends_what_waits(rig):
    request, other = await (await rig.add_agent()).place(), await rig.add_agent("other")
    rig.clock.advance(840)
    await set_deadman(rig.desk, other.caller, 60_000)
    await rig.stop()
    rig.clock.advance(-600)
    await rig.start()
    ended = await rig.read(request)
    assert (ended.state, "The clock was set back" in ended.reason) == (State.EXPIRED, True)
    assert (await get_deadman(rig.desk, other.caller)).fired_count == 1


@pytest.mark.parametrize("is_down", [False, True])
async def test_the_uptime_shows_a_step_that_a_sleep_or_a_stop_hides(tmp_path, is_down):
    async with Rig(tmp_path, clock=MachineClock()) as rig:
        request = await (await rig.add_agent()).place()
        if is_down:
            await rig.stop()
        rig.clock.advance(1000)
        rig.clock.advance(-990)
        if is_down:
            await rig.start()
        await rig.tick()
        assert (await rig.read(request)).state is State.EXPIRED
