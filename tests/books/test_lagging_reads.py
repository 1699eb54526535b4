"""A read that lags makes no difference in the books, and adds nothing to what an account came with."""

from dataclasses import replace
from decimal import Decimal as D

import pytest

from signoff_server.store.ledger import reset_books
from signoff_server.store.records import AccountRow
from signoff_shared.clock import SECOND_NS
from tests.books.support import GENEROUS, account, holders, later, report
from tests.books.test_out_of_order import answering, fills_changed
from tests.support.faults import trade_outside
from tests.support.rig import EVENT


@pytest.fixture(autouse=True)
async def _lags(rig):
    rig.stop_task("reconcile paper")
    rig.desk.account("paper").capabilities = replace(rig.venue.capabilities, read_lag_ns=2 * SECOND_NS)
    await later(rig)


async def is_opened(rig):
    return (await rig.desk.store.read(lambda tx: tx.get(AccountRow, "paper"))).positions_opened_at_ns


async def forget_the_opening(rig):
    await rig.desk.store.write(lambda tx: reset_books(tx, tx.get(AccountRow, "paper")))


async def test_a_late_position_before_a_sleep_and_a_late_fill_after_it_are_no_break(rig):
    await trade_outside(rig, D(7), "0.63")
    with answering(rig, positions=[]):
        await rig.tick()
    rig.clock.advance(90)
    await trade_outside(rig, D(7), "0.61", action="sell")
    with answering(rig, fills=[]):
        await rig.tick()

    await later(rig)

    assert (await rig.journal("position.gap"), (await account(rig)).state) == ([], "trading")


async def test_a_gap_that_was_first_seen_just_after_a_trade_is_still_a_break(rig):
    await trade_outside(rig, D(7), "0.63")
    with answering(rig, positions=[]):
        for seconds in (0, 5, 60):
            await later(rig, seconds)

    assert len(await rig.journal("position.gap")) == 1


async def test_an_agents_fill_that_is_listed_late_is_not_settled_twice(rig):
    agent = await rig.add_agent(**GENEROUS)
    await agent.place(10, "0.60")
    await forget_the_opening(rig)
    await rig.venue.move_price(EVENT, D("0.58"))
    with answering(rig, fills=[]):
        await rig.tick()

    await rig.venue.resolve_event(EVENT, "yes")
    await later(rig)

    assert list(await report(rig)) == ["scout"]


async def test_what_an_account_came_with_is_booked_though_an_agents_order_rests(rig):
    await trade_outside(rig, D(10), "0.63")
    await (await rig.add_agent(**GENEROUS)).place(5, "0.50")
    await forget_the_opening(rig)
    with answering(rig, fills=[]):
        for _ in range(2):
            await later(rig)
        assert await holders(rig) == {(None, "yes"): (10, D("0.63"))}
    assert await is_opened(rig)


async def test_a_trade_that_has_only_just_failed_is_not_in_what_the_account_came_with(rig):
    await forget_the_opening(rig)
    untouched = {"balances": await rig.venue.balances(), "positions": []}
    await trade_outside(rig, D(10), "0.63")
    with fills_changed(rig, lambda fills: [replace(fill, has_failed=True) for fill in fills]):
        await later(rig)  # the cash and the position still show it
        with answering(rig, **untouched):
            for _ in range(3):
                await later(rig, 60)
            assert (await account(rig)).differences == []


async def test_a_read_that_agrees_by_lagging_does_not_confirm_a_wrong_opening(rig):
    await forget_the_opening(rig)
    await trade_outside(rig, D(7), "0.63")
    with answering(rig, fills=[]):
        await rig.tick()  # which takes those 7 for what the account came with
    before_the_sale = await rig.venue.positions()
    await trade_outside(rig, D(7), "0.61", action="sell")
    with answering(rig, positions=before_the_sale):
        await rig.tick()

    for _ in range(3):
        await later(rig, 60)

    assert (await holders(rig), await rig.journal("position.gap")) == ({}, [])


async def test_an_account_that_never_stops_trading_is_still_opened(rig):
    await forget_the_opening(rig)
    for _ in range(2):
        rig.clock.advance(60)
        await trade_outside(rig, D(1), "0.63")
        await rig.tick()

    assert await is_opened(rig)


async def test_a_clock_that_is_ahead_puts_no_fill_of_signoffs_in_the_opening(rig):
    def by_the_venues_clock(fills):
        return [replace(fill, at_ns=fill.at_ns - 40 * SECOND_NS) for fill in fills]

    async def send(prepared, send=rig.venue.send):
        accepted = await send(prepared)
        return replace(accepted, fills=by_the_venues_clock(accepted.fills))

    agent, rig.venue.send = await rig.add_agent(**GENEROUS), send
    await forget_the_opening(rig)
    rig.clock.advance(50)
    untouched = {"balances": await rig.venue.balances(), "positions": []}
    with fills_changed(rig, by_the_venues_clock):
        await agent.place(10, "0.63")
        with answering(rig, **untouched):
            await rig.tick()
        for _ in range(3):
            await later(rig, 60)

        assert list(await holders(rig)) == [("scout", "yes")]
        assert (await account(rig)).differences == []
