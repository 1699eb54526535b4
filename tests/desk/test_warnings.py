"""Warnings that come from the store: an agent's own trades and orders, and its stakes in an event."""

import pytest

from signoff_server.desk.marketdata.marks import BOOKS_A_PASS
from signoff_shared.api.actions import ResetPaper
from tests.books.support import GENEROUS, later, on_kalshi
from tests.desk.test_events import only_one_can_win
from tests.tools.connection import over_http
from tests.venues.kalshi.listings import FED, HOLD, Listing


@pytest.fixture
async def kalshi(tmp_path):
    async with on_kalshi(tmp_path, only_one_can_win) as rig:
        rig.agent, rig.other = await rig.add_agent(**GENEROUS), await rig.add_agent("other", **GENEROUS)
        yield rig


async def said(agent, *terms, **more):
    return {warning.name: warning.text for warning in (await agent.stage(*terms, **more)).warnings}


@pytest.mark.parametrize("side", ["yes", "no"])
async def test_a_loss_and_then_a_second_are_held_against_that_agent_alone(kalshi, side):
    async def round_trip():
        await kalshi.buy(kalshi.agent, 100, "0.51", side)
        await kalshi.buy(kalshi.agent, 100, "0.49", side, action="sell")

    kalshi.quote("0.49", "0.51")
    await round_trip()  # each fee is $1.7493
    assert await said(kalshi.agent, 100, "0.51", symbol=FED, side=side) == {
        "rebuy_after_loss": "Sold at $0.49 for a loss of $5.50 19 s ago, and buys back at $0.51"
    }
    await round_trip()
    assert await said(kalshi.agent, 100, "0.51", symbol=FED, side=side) == {
        "churn": "In and out 2 times in 79 s, losing $11.00 with fees of $7.00"
    }
    assert await said(kalshi.other, 90, "0.51", symbol=FED, side=side) == {}


async def test_an_order_that_fills_in_parts_is_one_entry(kalshi):
    for count in (10, 11):  # the book has 3.25 at 0.63, and more at 0.64
        await kalshi.buy(kalshi.agent, count, "0.64")
    assert await said(kalshi.agent, 12, "0.64", symbol=FED) == {}
    kalshi.quote("0.55", "0.57")
    assert await said(kalshi.agent, 12, "0.57", symbol=FED) == {
        "averaging_down": "Adds to a loser at $0.57, after 2 entries at $0.64"
    }


async def test_a_resting_bid_on_the_other_outcome_counts_until_it_is_canceled(kalshi):
    kalshi.quote("0.58", "0.60")
    [leg] = (await kalshi.buy(kalshi.agent, 100, "0.45", ticker=HOLD)).legs
    assert await said(kalshi.agent, 100, "0.60", symbol=FED) == {
        "every_outcome": "Buys 2 outcomes for $1.067 a set, and only one can pay $1"
    }
    assert list(await said(kalshi.agent, 100, "0.45", symbol=HOLD)) == ["twin"]
    assert await said(kalshi.other, 100, "0.60", symbol=FED) == {}

    async with over_http(kalshi, kalshi.agent.token) as tools:
        await tools.ok("cancel_order", order_id=leg.order.order_id)
    await later(kalshi)
    assert await said(kalshi.agent, 100, "0.60", symbol=FED) == {}
    assert await said(kalshi.agent, 100, "0.45", symbol=HOLD) == {}  # a requote


async def test_the_list_of_waiting_orders_uses_the_latest_book_that_anyone_has_read(kalshi):
    kalshi.quote("0.58", "0.60")
    await (await kalshi.add_agent("slow")).place(10, "0.55", symbol=FED)
    kalshi.quote("0.53", "0.56")
    await kalshi.desk.account("kalshi").book(FED)
    [waiting] = (await kalshi.operator.overview()).waiting
    assert [warning.name for warning in waiting.warnings] == ["market_moved"]


async def test_waiting_orders_keep_a_fresh_mark_when_there_are_too_many_books_to_read_in_a_pass(kalshi):
    tickers = [f"KXRAIN-27MAR{day:02}-NYC" for day in range(1, BOOKS_A_PASS + 3)]
    kalshi.exchange.list(*(Listing(ticker, "Rain?", "Yes") for ticker in tickers))
    slow = await kalshi.add_agent("slow")
    for ticker in tickers:
        await slow.place(1, "0.49", symbol=ticker)
    await later(kalshi, 31)
    assert [each.warnings for each in (await kalshi.operator.overview()).waiting] == [[]] * len(tickers)


async def test_a_paper_account_that_is_reset_has_no_past(rig):
    agent = await rig.add_agent(approval="auto")
    await agent.place(10, "0.63")
    await rig.tick()
    await agent.place(10, "0.61", action="sell")
    await rig.tick()
    assert list(await said(agent, 11, "0.63")) == ["rebuy_after_loss"]
    await rig.act(ResetPaper())
    assert await said(agent, 11, "0.63") == {}


async def test_small_exits_do_not_make_an_entry_of_the_usual_size_look_large(rig):
    agent = await rig.add_agent(**GENEROUS)
    for count in range(100, 105):
        await agent.place(count, "0.63")
    await rig.tick()
    for count in range(1, 8):
        await agent.place(count, "0.61", action="sell")

    assert "unusual_size" not in await said(agent, 110, "0.63")
    assert (await said(agent, 620, "0.63"))["unusual_size"] == "$390.60 is 6 times the usual $64.26"
