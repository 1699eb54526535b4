"""The books when a venue's reads come late, fail or straddle a sleep."""

import asyncio
from contextlib import contextmanager
from dataclasses import replace
from decimal import Decimal as D
from unittest.mock import AsyncMock, patch

import pytest

from signoff_server.store.ledger import reset_books
from signoff_server.store.records import AccountRow
from signoff_shared.api.actions import Payout, Settle
from signoff_shared.clock import DAY_NS, SECOND_NS
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from tests.books.support import GENEROUS, account, amounts, holders, later, on_kalshi, report
from tests.support.faults import Hold, trade_outside
from tests.support.rig import EVENT
from tests.venues.kalshi.listings import FED

DAY_S = DAY_NS // SECOND_NS


@pytest.fixture
async def agent(rig):
    """It holds 100 YES, bought at $0.51 and marked at $0.50. Reconciliation runs when a test says so."""
    rig.stop_task("reconcile paper")
    await rig.move_price("0.50")
    agent = await rig.add_agent(**GENEROUS)
    await agent.place(100, "0.51")
    await later(rig)
    return agent


def answering(rig, **answers):
    """Each of those reads gives its answer, or raises it."""
    reads = {
        name: AsyncMock(side_effect=answer) if isinstance(answer, Refusal) else AsyncMock(return_value=answer)
        for name, answer in answers.items()
    }
    return patch.multiple(rig.venue, **reads)


@contextmanager
def fills_changed(rig, change):
    read = rig.venue.fills

    async def fills(since_ns):
        return change(await read(since_ns))

    with patch.object(rig.venue, "fills", fills):
        yield


async def test_a_loss_during_a_sleep_in_mid_pass_counts_on_the_new_day(rig, agent):
    hold = Hold(rig.venue, "balances")
    asleep = asyncio.create_task(rig.tick())
    await hold.reached.wait()
    rig.clock.advance(DAY_S)
    await rig.venue.move_price(EVENT, D("0.20"))
    hold.release()
    await asleep

    assert (await account(rig)).day_pnl_usd == -30


async def test_a_day_that_ends_with_no_quote_does_not_pass_its_gain_to_the_next(rig, agent):
    await rig.move_price("0.90")
    await later(rig)
    with answering(rig, book=Refusal(Code.VENUE_UNAVAILABLE)):
        await later(rig, 60)
        assert (await account(rig)).day_pnl_usd is None
    rig.clock.advance(DAY_S)
    await rig.venue.move_price(EVENT, D("0.60"))

    assert (await account(rig)).day_pnl_usd == -30


async def test_trades_during_a_sleep_in_mid_pass_are_not_skipped_for_a_later_settlement(rig, agent):
    hold = Hold(rig.venue, "fills")
    asleep = asyncio.create_task(rig.tick())
    await hold.reached.wait()
    await trade_outside(rig, 40, "0.49", action="sell")
    rig.clock.advance(600)
    await rig.venue.resolve_event(EVENT, "yes")
    hold.release()
    await asleep

    # 40 × (0.49 − 0.51) + 60 × (1 − 0.51)
    assert (await report(rig))["scout"][0] == D("28.60")


async def test_a_last_trade_comes_before_a_settlement_that_has_no_date(rig, agent):
    """The venue's clock is 5 s ahead, and it shows the trade late."""
    await trade_outside(rig, 40, "0.49", action="sell")
    await rig.venue.resolve_event(EVENT, "yes")
    with answering(rig, settlements=[]):
        with answering(rig, fills=[]):
            assert (await report(rig))["scout"][0] == 49
        with fills_changed(rig, lambda fills: [replace(x, at_ns=x.at_ns + 5 * SECOND_NS) for x in fills]):
            assert {owner: gains[0] for owner, gains in (await report(rig)).items()} == {"scout": D("28.60")}


async def test_a_break_outlasts_the_settlement_of_the_rest_and_takes_the_operators_price(rig, agent):
    await trade_outside(rig, 40, "0.49", action="sell")
    with fills_changed(rig, lambda fills: [each for each in fills if each.action == "buy"]):
        for _ in range(5):
            await later(rig)
        await rig.venue.resolve_event(EVENT, "yes")
        await later(rig)
        assert [each.count for each in (await account(rig)).position_breaks] == [-40]
        assert (await report(rig))["scout"][0] == D("29.40")

        await rig.act(Payout(instrument_id=await rig.instrument_id(), price="0.49", reason="Sold"))
        assert ((await account(rig)).position_breaks, (await report(rig))["scout"][0]) == ([], D("28.60"))


async def test_a_fill_that_shows_before_its_order_goes_to_the_agent_when_that_does(rig, agent):
    await rig.set_fault("drop_replies")
    with answering(rig, find=None, order=None):
        request = await agent.place(10, "0.51")
        await rig.act(Settle(pending_id=request.pending_id, placed=True, reason="Seen"))
        await rig.set_fault("none")
        assert (await holders(rig))[None, "yes"] == amounts(10, "0.51")

    assert await holders(rig) == {("scout", "yes"): amounts(110, "0.51")}
    assert (await agent.stage(110, "0.49", action="sell")).is_exit


async def test_a_fill_that_waits_on_an_unknown_order_is_said_to_be_missing(rig, agent):
    with answering(rig, send=Refusal(Code.VENUE_UNAVAILABLE)):
        request = await agent.place(10, "0.40")
    await trade_outside(rig, 100, "0.49", action="sell")
    with answering(rig, find=None, order=None):
        shown = await account(rig)
        assert (shown.day_pnl_range.low_usd, len(shown.unread)) == (None, 1)
        assert f"#{request.pending_id}" in shown.unread[0]

        await rig.act(Settle(pending_id=request.pending_id, placed=False, reason="Not there"))
        shown = await account(rig)
    assert (shown.day_pnl_usd, shown.unread) == ((await report(rig))["scout"][1], [])


async def test_what_an_account_came_with_keeps_its_cost_though_some_was_just_sold(tmp_path):
    def trade(exchange):
        exchange.place_outside(FED, "bid", 100, "0.99")
        exchange.clock.advance(3600)
        exchange.place_outside(FED, "ask", 40, "0.01")
        exchange.clock.advance(-570)  # so that the server starts 30 s after the sale

    async with on_kalshi(tmp_path, trade) as rig:
        [position] = await rig.desk.account("kalshi").venue.positions()
        assert await holders(rig) == {(None, "yes"): (60, position.average_price)}


async def test_two_late_fills_in_one_pass_leave_the_cash_right(rig, agent):
    for count in (3, 5):
        await trade_outside(rig, count, "0.51")
    with answering(rig, fills=[]):
        for count in (20, 40):
            await agent.place(count, "0.51")
    for _ in range(3):
        await later(rig)

    assert (await account(rig)).differences == []
    assert (await holders(rig))[None, "yes"] == amounts(8, "0.51")


async def test_a_trade_that_was_taken_for_an_opening_is_not_settled_twice(rig):
    rig.stop_task("reconcile paper")
    await rig.desk.store.write(lambda tx: reset_books(tx, tx.get(AccountRow, "paper")))
    await trade_outside(rig, D(10), "0.63")
    with fills_changed(rig, lambda fills: []):
        assert await holders(rig) == {(None, "yes"): (10, D("0.63"))}

    await rig.venue.resolve_event(EVENT, "yes")
    await later(rig)
    [settled] = await rig.journal("settlement")
    assert (settled.data["count"], settled.data["realised_usd"]) == ("10", "3.7")


async def test_a_trade_that_had_failed_before_the_opening_was_read_leaves_no_difference(rig):
    rig.stop_task("reconcile paper")
    await rig.desk.store.write(lambda tx: reset_books(tx, tx.get(AccountRow, "paper")))
    untouched = {"balances": await rig.venue.balances(), "positions": []}
    await trade_outside(rig, D(10), "0.63")
    with answering(rig, **untouched):
        await later(rig)
        with fills_changed(rig, lambda fills: [replace(fill, has_failed=True) for fill in fills]):
            for _ in range(3):
                await later(rig, 60)
            assert (await account(rig)).differences == []
