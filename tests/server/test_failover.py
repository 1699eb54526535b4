"""Two servers, each with a home of its own, on one PostgreSQL database."""

import asyncio
import copy

import pytest

from signoff_server.config import load_config
from signoff_server.desk.admin import accounts as enrolment
from signoff_server.desk.risk.deadman import set_deadman
from signoff_server.desk.runtime.writer_lock import database_of
from signoff_server.entry import verify_store
from signoff_server.store import postgres
from signoff_shared.api.actions import Halt
from signoff_shared.codes import Code
from signoff_shared.home import Home
from tests.support.faults import Hold
from tests.support.rig import Agent, eventually, refused
from tests.support.stores import needs_postgres, run_as_admin

pytestmark = needs_postgres


@pytest.fixture
async def standby(rig, tmp_path, monkeypatch, caplog):
    """It trades at the first server's venue, and `await standby.started` returns once it has taken over."""
    connect = enrolment.connect
    monkeypatch.setattr(
        enrolment, "connect", lambda name, settings, _, clock: connect(name, settings, rig.home.path, clock)
    )
    standby = copy.copy(rig)
    standby.home, standby.url, standby._clients = Home(tmp_path / "standby"), None, []
    standby.home.path.mkdir()
    standby.home.config_file.write_text(rig.home.config_file.read_text())
    standby.started = asyncio.create_task(standby.start())
    await eventually(lambda: asyncio.sleep(0, "standing by" in caplog.text))
    yield standby
    await standby.__aexit__()


def cut_off_the_holder(rig):
    assert run_as_admin(
        "SELECT pg_terminate_backend(pid, 5000) FROM pg_locks JOIN pg_database ON oid = database"
        " WHERE locktype = 'advisory' AND datname = %s",
        rig.desk.store.database.writer.url.database,
    )


async def test_the_standby_waits_and_then_takes_over_with_the_queue_and_the_caps(rig, standby):
    agent = await rig.add_agent(max_daily_usd=10)
    request = await agent.place()
    assert not standby.started.done()

    await rig.stop()
    await standby.started

    with refused(Code.DAILY_NOTIONAL_EXCEEDED):
        await Agent(standby, agent.name, agent.token).place()
    assert (await standby.approve(request)).state == "accepted"


@pytest.mark.parametrize(("cut_at", "state", "sent"), [("prepare", "voided", 0), ("send", "accepted", 1)])
async def test_a_server_that_lost_the_lock_commits_nothing(rig, standby, cut_at, state, sent):
    agent, hold = await rig.add_agent(approval="auto"), Hold(rig.venue, cut_at)
    rig.stop_task("lock")  # so it does not know
    placing = asyncio.create_task(agent.place())
    await hold.reached.wait()

    cut_off_the_holder(rig)
    await standby.started
    await standby.stop()  # the lock is free again, and is still not this server's
    head = verify_store(rig.home, None).head
    hold.release()
    for _ in range(2):
        with refused(Code.STORE_UNAVAILABLE):
            await agent.place(11)
    await rig.stop()
    placing.cancel()

    assert verify_store(rig.home, None).head == head
    await standby.start()
    assert ((await standby.operator.story(1)).request.state, len(rig.received())) == (state, sent)


async def test_a_server_that_lost_the_lock_steps_down(rig, standby):
    cut_off_the_holder(rig)
    await asyncio.wait_for(rig.desk.stopping.wait(), 10)
    await standby.started
    assert rig.desk.store.database.is_lost


async def test_a_holder_that_falls_silent_loses_the_lock(rig, monkeypatch):
    await rig.stop()
    monkeypatch.setitem(postgres._WRITER_SETTINGS, "idle_session_timeout", "300ms")
    config = load_config(rig.home.config_file)
    with database_of(rig.home, config) as frozen, database_of(rig.home, config) as other:
        assert (frozen.claim(), other.claim()) == (True, False)
        await eventually(lambda: asyncio.sleep(0, other.claim()))


async def test_a_password_is_in_no_message(rig):
    await rig.stop()
    config = rig.home.config_file.read_text()
    rig.home.config_file.write_text(config.replace("@", ":hunter2@").replace("/signoff_", "/missing_"))
    with refused(Code.STORE_UNAVAILABLE) as caught:
        verify_store(rig.home, None)
    assert "does not exist" in caught.value.cause and "hunter2" not in caught.value.cause


async def test_while_the_database_is_out_of_reach_a_halt_and_a_dead_man_still_cancel(rig):
    live, dead = [await rig.add_agent(name, approval="auto") for name in ("live", "dead")]
    await set_deadman(rig.desk, dead.caller, 5000)
    await live.place(10, "0.50")
    await dead.place(10, "0.40")
    name = rig.desk.store.database.writer.url.database

    async def prices():
        rig.desk.accounts["paper"].cancel_wakeup.set()
        return [str(order.limit_price.normalize()) for order in await rig.venue.open_orders()]

    async def only_the_live_one_rests():
        return await prices() == ["0.5"]

    run_as_admin(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
    run_as_admin("SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = %s", name)
    rig.clock.advance(5)
    await eventually(only_the_live_one_rests)
    outcome = await rig.operator.act(Halt())

    assert await prices() == [] and "2 resting orders canceled" in outcome.message
    assert "NOT bind a standby" in " ".join(outcome.unresolved)
    run_as_admin(f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")
    await asyncio.wait_for(rig.desk.stopping.wait(), 10)
    await rig.restart()
    assert (await rig.operator.overview()).state == "halted"
