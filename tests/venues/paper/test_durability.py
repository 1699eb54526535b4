"""Restarts, time away, faults and the file."""

import asyncio
import signal
import sqlite3
import sys
from contextlib import closing
from decimal import Decimal as D

import pytest

from signoff_server.venues.paper import file, received_orders
from signoff_server.venues.protocol import Accepted, Unknown
from signoff_shared.clock import DAY_NS
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from tests.venues.paper.trader import DAY_S, EVENT, FUTURE, HOUR_S, PERP, START_NS, Trader, terms

TRADE_AND_WAIT = """
import asyncio, pathlib, sys
from tests.venues.paper.trader import EVENT, Trader

asyncio.run(Trader(pathlib.Path(sys.argv[1])).buy(EVENT, 600, "0.63"))
print("sent", flush=True)
sys.stdin.read()
"""


async def test_an_order_is_seen_from_another_process_and_survives_sigkill(tmp_path, pytestconfig):
    path, pipe = tmp_path / "paper #1.db", asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(
        sys.executable, "-c", TRADE_AND_WAIT, path, stdin=pipe, stdout=pipe, cwd=pytestconfig.rootpath
    )
    try:
        assert await process.stdout.readline() == b"sent\n"
        [received] = received_orders(path)
    finally:
        process.kill()
        await process.communicate()
    assert process.returncode == -signal.SIGKILL
    assert (received.market_ref, received.terms) == (EVENT, terms("buy", 600, "0.63"))
    assert (received.at_ns, received.answer) == (START_NS, "accepted")

    trader = Trader(path)
    [order] = await trader.venue.open_orders()
    assert (order.ref, order.identity, order.filled_count) == (received.order_ref, received.identity, 500)
    assert await trader.held() == {(EVENT, "yes"): 500}
    assert (await trader.venue.book(EVENT)).asks[0].price == D("0.64")
    await trader.venue.close()


async def test_a_doubled_send_makes_two_orders(trader):
    prepared = await trader.prepare(EVENT, terms("buy", 5, "0.50"))
    assert await trader.venue.find(prepared) is None
    assert received_orders(trader.path) == []

    first, second = await trader.venue.send(prepared), await trader.venue.send(prepared)

    assert await trader.venue.open_orders() == [first.order, second.order]
    assert [each.identity for each in received_orders(trader.path)] == [prepared.identity] * 2
    assert await trader.venue.find(prepared) == first


async def test_a_dropped_reply_stays_unknown_until_the_fault_is_cleared(trader):
    earlier = await trader.buy(EVENT, 5, "0.40")
    placed = await trader.prepare(EVENT, terms("buy", 600, "0.63"))
    refused = await trader.prepare(EVENT, terms("sell", 1, "0.5", "no"))
    await trader.venue.set_fault("drop_replies")
    for prepared in (placed, refused):
        assert isinstance(await trader.venue.send(prepared), Unknown)
    await trader.restart()
    await trader.venue.set_fault("drop_replies")

    [_, lost, lost_refusal] = received_orders(trader.path)
    assert (lost.answer, lost_refusal.answer, lost_refusal.order_ref) == ("unknown", "unknown", None)
    assert [await trader.venue.find(prepared) for prepared in (placed, refused)] == [None, None]
    assert await trader.venue.order(lost.order_ref, EVENT) is None
    assert await trader.venue.open_orders() == [earlier.order]
    assert (await trader.venue.status()).failing

    await trader.venue.set_fault("none")
    found = await trader.venue.find(placed)
    assert (found.order.ref, found.order.filled_count, len(found.fills)) == (lost.order_ref, 500, 1)
    assert (await trader.venue.find(refused)).code is Code.INSUFFICIENT_POSITION


async def test_a_venue_that_is_down_takes_nothing_but_its_markets_go_on(trader):
    resting = await trader.buy(EVENT, 5, "0.50")
    prepared = await trader.prepare(EVENT, terms("buy", 1, "0.63"))
    await trader.venue.set_fault("down")
    await trader.restart()
    venue = trader.venue

    assert (await venue.send(prepared)).code is Code.NEVER_SENT
    for call in (
        venue.book(EVENT),
        venue.fills(0),
        venue.find(prepared),
        venue.cancel(resting.order.ref, EVENT),
    ):
        with pytest.raises(Refusal) as refused:
            await call
        assert refused.value.code is Code.VENUE_UNAVAILABLE
    await trader.move(EVENT, "0.40")

    await venue.set_fault("none")
    assert (await trader.now(resting)).status == "filled"
    assert len(received_orders(trader.path)) == 1


async def test_a_send_that_cannot_be_stored_leaves_no_trace(trader):
    prepared = await trader.prepare(EVENT, terms("buy", 10, "0.63"))
    with closing(sqlite3.connect(trader.path)) as db:
        db.execute("CREATE TRIGGER full BEFORE INSERT ON received BEGIN SELECT RAISE(FAIL, 'disk full'); END")
        assert isinstance(await trader.venue.send(prepared), Unknown)
        db.execute("DROP TRIGGER full")

    assert (await trader.held(), await trader.venue.fills(0)) == ({}, [])
    assert (await trader.venue.book(EVENT)).asks[0].count == 500
    assert isinstance(await trader.venue.send(prepared), Accepted)


async def test_reset_empties_the_account_and_reuses_no_ref(open_trader):
    trader = open_trader(spot_usd=700, margin_usd="800.50")
    old = await trader.buy(EVENT, 600, "0.63")
    await trader.buy(PERP, 5, "42")
    trader.wait(DAY_S)

    await trader.venue.reset()
    await trader.restart()

    venue = trader.venue
    assert [each.available_usd for each in await venue.balances()] == [700, D("800.50")]
    for read in (venue.positions(), venue.open_orders(), venue.fills(0), venue.funding_totals()):
        assert await read == []
    assert (await trader.now(old)).status == "canceled"
    new = await trader.buy(EVENT, 1, "0.70")
    assert new.order.ref != old.order.ref and new.fills[0].ref != old.fills[0].ref


async def test_orders_fill_while_nobody_is_looking_at_the_time_that_they_would_have(open_trader):
    trader = open_trader(moves=True)
    resting = await trader.buy(PERP, 5, (await trader.venue.book(PERP)).venue_mark - 2)
    trader.wait(5 * DAY_S)
    await trader.restart()

    assert (await trader.now(resting)).status == "filled"
    fill = (await trader.venue.fills(0))[-1]
    assert START_NS < fill.at_ns < trader.now_ns - DAY_NS
    assert await trader.venue.fills(fill.at_ns + 1) == []
    assert fill in await trader.venue.fills(fill.at_ns)
    [totals] = await trader.venue.funding_totals()
    assert totals.boundaries > 3


async def test_a_year_on_there_are_new_markets_and_the_old_ones_have_paid_out(open_trader):
    trader = open_trader(moves=True)
    first = await trader.markets()
    await trader.buy(EVENT, 10, "0.99")
    await trader.buy(FUTURE, 1, "50")
    trader.wait(365 * DAY_S)

    markets = await trader.markets()
    assert sorted(each.kind for each in markets) == sorted(each.kind for each in first)
    assert all(each.closes_at_ns > trader.now_ns for each in markets if each.kind in ("event", "future"))
    assert len(await trader.markets(trading_only=False, limit=1000)) < 45
    closes = {each.ref: each.closes_at_ns for each in first}
    settled = [(each.market_ref, each.at_ns) for each in await trader.venue.settlements(0)]
    assert settled == [(FUTURE, closes[FUTURE]), (EVENT, closes[EVENT])]
    assert await trader.held() == {}
    assert (await trader.venue.market(EVENT)).state == "settled"
    assert await trader.candles(EVENT, "1d") == []


async def test_old_records_are_dropped_but_a_resting_order_never_is(open_trader, monkeypatch):
    monkeypatch.setattr(file, "ACCOUNT_ROWS_KEPT", 10)
    trader = open_trader()
    resting = await trader.buy(EVENT, 1, "0.10")
    filled = [await trader.buy(EVENT, 1, "0.63") for _ in range(30)]
    await trader.restart()

    assert await trader.venue.fills(0) == [each.fills[0] for each in filled[-10:]]
    assert len(received_orders(trader.path)) == 10
    assert await trader.now(filled[0]) is None
    assert await trader.venue.open_orders() == [resting.order]
    assert await trader.held() == {(EVENT, "yes"): 30}


async def test_the_tape_is_bounded(open_trader):
    trader = open_trader(moves=True)
    for _ in range(4):
        trader.wait(20 * HOUR_S)
        bars = await trader.candles(PERP, "1m", limit=10_000)
    assert bars[-1].start_s - bars[0].start_s < 2000 * 60
    assert len((await trader.venue.trades(PERP, limit=10_000, cursor=None)).items) == 2000


async def test_time_does_not_go_back_with_the_clock(trader):
    await trader.buy(PERP, 1, "42")
    trader.wait(5 * HOUR_S)
    before = await trader.buy(PERP, 1, "42")
    trader.wait(-5 * HOUR_S)
    await trader.restart()
    after = await trader.buy(PERP, 1, "42")
    trader.wait(5 * HOUR_S)

    assert after.fills[0].at_ns == before.fills[0].at_ns
    assert (await trader.venue.funding_totals())[0].boundaries == 1


async def test_freezing_a_venue_that_moved_does_not_cross_its_book(open_trader):
    trader = open_trader(moves=True)
    mark = (await trader.venue.book(PERP)).venue_mark
    assert abs(mark - D("41.25")) > 1
    resting = await trader.send(PERP, terms("buy" if mark > D("41.25") else "sell", 1, mark))

    await trader.restart(moves=False)
    assert (await trader.now(resting)).status == "filled"


def test_a_file_that_is_not_a_paper_venue_is_refused_and_left_alone(tmp_path):
    path = tmp_path / "paper.db"
    path.write_text("my notes\n" * 100)
    with pytest.raises(Refusal, match=r"paper\.db cannot be used") as refused:
        Trader(path)
    assert refused.value.code is Code.BAD_SETUP
    assert path.read_text() == "my notes\n" * 100


@pytest.mark.parametrize(
    ("change", "cause"), [("PRAGMA user_version = 99", "newer"), ("UPDATE state SET body = '{}'", "damaged")]
)
async def test_a_newer_or_damaged_file_is_refused(trader, change, cause):
    with closing(sqlite3.connect(trader.path, isolation_level=None)) as db:
        db.execute(change)
    with pytest.raises(Refusal, match=cause):
        await trader.restart()
