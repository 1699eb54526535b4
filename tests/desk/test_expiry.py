"""Many requests that expire at once."""

from signoff_server.desk.context.requests import get_request
from signoff_server.desk.risk.deadman import set_deadman
from signoff_server.desk.runtime.timers import EXPIRIES_A_WRITE, sweep


async def test_a_dead_man_does_not_wait_for_them_all_and_each_keeps_its_warnings(rig):
    rig.stop_task("timers")
    scout, maker = await rig.add_agent(max_waiting=30, max_open_orders=30), await rig.add_agent("maker")
    requests = [await scout.place(count, "0.30") for count in range(1, 26)]
    await set_deadman(rig.desk, maker.caller, 1000)
    rig.clock.advance(901)

    assert (await get_request(rig.desk, scout.caller, pending_id=requests[0].pending_id)).state == "expired"
    await sweep(rig.desk)

    entries = sorted(await rig.journal("request.expired", "deadman.fired"), key=lambda entry: entry.seq)
    assert [entry.kind for entry in entries].index("deadman.fired") == 1 + EXPIRIES_A_WRITE
    assert sum("far_from_market" in str(entry.data) for entry in entries) == 24
