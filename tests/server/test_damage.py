"""A store that is damaged, full or read-only."""

import asyncio
import sqlite3
import threading
from contextlib import closing

import httpx
import pytest

from signoff_server import entry
from signoff_server.desk.runtime import writer_lock
from signoff_server.store import database, integrity
from signoff_server.store.engines import SqliteFile
from signoff_shared.api.actions import Halt, Shutdown
from signoff_shared.codes import Code
from tests.support.rig import eventually, refused
from tests.support.stores import PAGE, needs_sqlite, roots, zero_page

pytestmark = needs_sqlite


def doctors_word(rig):
    return next(each for each in entry.examine_home(rig.home).home if each.check == "store")


async def healthz(rig):
    async with httpx.AsyncClient() as http:
        return await http.get(f"{rig.url}/healthz")


async def test_a_zeroed_root_is_named_whichever_table_or_index_it_is(rig, tmp_path):
    await rig.stop()
    whole, copy = rig.home.store_file.read_bytes(), tmp_path / "copy.db"
    for name, number in roots(rig.home.store_file).items():
        copy.write_bytes(whole)
        zero_page(copy, number)
        with SqliteFile(copy) as damaged, refused(Code.STORE_UNAVAILABLE) as caught:
            integrity.check_roots(damaged)
        assert f" {name} " in caught.value.cause


@pytest.mark.parametrize("table", ["orders", "journal", "server", "alembic_version"])
async def test_a_server_that_finds_damage_at_start_serves_halted_and_says_so(rig, table):
    await rig.stop()
    zero_page(rig.home.store_file, roots(rig.home.store_file)[table])
    before = rig.home.store_file.read_bytes()
    assert entry.is_set_up(rig.home)
    await rig.start()

    health, finding = await healthz(rig), await asyncio.to_thread(doctors_word, rig)
    assert (health.status_code, health.json()["details"]) == (503, {"store": "damaged"})
    assert finding.verdict == "failed" and f"table {table} " in finding.detail
    async with httpx.AsyncClient(headers={"Authorization": f"Bearer {rig.identity.token}"}) as http:
        assert "\nsignoff_store_up 0.0" in (await http.get(f"{rig.url}/api/v1/metrics")).text
    assert rig.desk.halt_state.state(None, "") == "halted"
    assert f"table {table} " in (await rig.operator.act(Halt())).unresolved[0]
    await rig.operator.act(Shutdown())
    await rig.stop()
    assert rig.home.store_file.read_bytes() == before


async def test_with_no_operator_to_be_read_it_does_not_start_and_says_where_to_cancel(rig):
    await rig.stop()
    zero_page(rig.home.store_file, roots(rig.home.store_file)["operators"])
    with refused(Code.STORE_UNAVAILABLE) as caught:
        await rig.start()
    assert "table operators" in caught.value.cause and "at the venues" in caught.value.hint


async def test_the_first_order_waits_a_moment_for_every_page_to_be_read(rig, monkeypatch):
    monkeypatch.setattr(database, "FIRST_CHECK_WAIT_S", 60)
    agent = await rig.add_agent(approval="auto")
    await agent.place(1, "0.50")
    await rig.stop()
    with closing(sqlite3.connect(rig.home.store_file)) as store, store:
        store.executemany("INSERT INTO nonces VALUES (?)", [(f"old {n:03}" * 20,) for n in range(200)])
    zero_page(rig.home.store_file, rig.home.store_file.read_bytes().rindex(b"old 150") // PAGE + 1)
    may_read = threading.Event()
    monkeypatch.setattr(database, "check_pages", lambda it: may_read.wait(10) and integrity.check_pages(it))
    monkeypatch.setattr(writer_lock, "halt_if_damaged", lambda desk: None)
    await rig.start()

    placing = asyncio.create_task(agent.place())
    await eventually(lambda: asyncio.sleep(0, rig.desk.accounts["paper"].cleared))
    may_read.set()
    await eventually(lambda: asyncio.sleep(0, not rig.desk.accounts["paper"].cleared))
    placing.cancel()
    with refused(Code.STORE_UNAVAILABLE):
        await agent.place(11)
    assert len(rig.received()) == 1 and "table nonces" in rig.desk.store.problem


async def test_a_long_check_of_the_pages_holds_up_neither_an_order_nor_a_halt_for_damage(rig, monkeypatch):
    agent, may_end = await rig.add_agent(approval="auto"), threading.Event()
    monkeypatch.setattr(database, "check_pages", lambda _: may_end.wait(60))
    monkeypatch.setattr(database, "FIRST_CHECK_WAIT_S", 0.05)
    monkeypatch.setattr(writer_lock, "CHECK_ROOTS_EVERY_S", 0.02)
    await rig.restart()

    async def is_clear():
        return not await rig.venue.open_orders()

    try:
        assert (await agent.place(10, "0.50")).state == "accepted"
        zero_page(rig.home.store_file, roots(rig.home.store_file)["nonces"])
        await eventually(is_clear)
    finally:
        may_end.set()


async def test_damage_under_a_running_server_is_found_and_what_rests_is_canceled(rig, monkeypatch):
    monkeypatch.setattr(writer_lock, "CHECK_ROOTS_EVERY_S", 0.02)
    await rig.restart()
    await (await rig.add_agent(approval="auto")).place(10, "0.50")

    zero_page(rig.home.store_file, roots(rig.home.store_file)["nonces"])

    async def is_clear():
        return not await rig.venue.open_orders()

    await eventually(is_clear)
    overview = await rig.operator.overview()
    assert overview.state == "halted" and "table nonces" in overview.store_problem


@pytest.mark.parametrize(
    ("pragma", "trouble", "step"),
    [
        ("max_page_count=1", "full", "Free some space"),
        ("query_only=ON", "read_only", "Make its disk writable"),
    ],
)
async def test_an_intact_store_that_cannot_be_written_is_not_told_to_restore(rig, pragma, trouble, step):
    agent = await rig.add_agent()
    await rig.desk.store.write(lambda tx: tx.connection.exec_driver_sql(f"PRAGMA {pragma}"))
    rig.stop_task("timers")
    with refused(Code.STORE_UNAVAILABLE) as caught:
        await agent.place(rationale="long " * 2000)
    assert caught.value.hint.startswith(step) and "restore" not in rig.desk.store.problem.lower()
    assert (await healthz(rig)).json()["details"] == {"store": trouble}
