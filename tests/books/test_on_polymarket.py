"""The books on a venue whose positions lag and whose trades can fail. The market charges no fee."""

from decimal import Decimal as D

import pytest

from signoff_server.desk.execution.cancel import cancel_order
from signoff_shared.clock import DAY_NS, SECOND_NS
from signoff_shared.codes import Code
from tests.books.support import GENEROUS, account, amounts, holders, later, report, scores
from tests.support.rig import refused
from tests.venues.polymarket.harness import FED
from tests.venues.polymarket.test_server import serving
from tests.venues.polymarket.world import levels


@pytest.fixture
async def rig(tmp_path):
    async with serving(tmp_path) as rig:
        rig.market = rig.world.markets[FED]
        rig.market.fee = None
        rig.agent = await rig.add_agent(**GENEROUS)
        await later(rig, 600)
        yield rig


async def trade(rig, count, price, **more):
    request = await rig.agent.place(count, price, **more)
    await later(rig, 2)
    return request


async def test_a_second_sale_is_sent_once_the_first_shows_and_never_oversells(rig):
    await trade(rig, 100, "0.63")
    await later(rig, 60)
    venue = rig.desk.accounts["poly"].venue
    positions, before_the_sale = venue.positions, await venue.positions()

    async def lagging():
        return before_the_sale

    venue.positions = lagging
    await trade(rig, 50, "0.61", action="sell")
    with refused(Code.INSUFFICIENT_POSITION):
        await trade(rig, 60, "0.61", action="sell")
    assert (await account(rig)).equity_usd == D("998.5")  # 1,000 − 63 + 30.50 + 50 × 0.62
    assert [each.count for each in (await rig.operator.overview()).positions] == [50]
    venue.positions = positions
    await later(rig, 2)

    assert (await trade(rig, 50, "0.61", action="sell")).state == "accepted"


async def test_a_second_purchase_is_not_counted_twice_against_the_position_limit(rig):
    await rig.set_limits("poly", max_position_contracts=100)
    await trade(rig, 50, "0.63")

    assert (await trade(rig, 50, "0.63")).state == "accepted"
    with refused(Code.POSITION_LIMIT_EXCEEDED):
        await trade(rig, 5, "0.63")


@pytest.mark.parametrize("is_overnight", [False, True])
async def test_a_sale_that_fails_leaves_no_trace(rig, is_overnight):
    await later(rig, (DAY_NS - rig.clock() % DAY_NS) // SECOND_NS - 600)
    await trade(rig, 100, "0.63")
    rig.market.bids, rig.market.asks = levels(("0.80", 500)), levels(("0.82", 500))
    await later(rig, 2)
    await trade(rig, 40, "0.80", action="sell")
    assert await report(rig) == {"scout": amounts("6.8", "6.8")}
    await later(rig, 900 if is_overnight else 60)

    rig.world.fail(rig.world.ledger.trades[-1])
    await later(rig, 2)

    assert await holders(rig) == {("scout", "yes"): amounts(100, "0.63")}
    [row] = await rig.operator.report(0, 2**62)
    assert (row.fills, row.volume_usd, row.realised_usd) == (1, 63, 0)
    await later(rig, 60)
    shown = await account(rig)
    assert (shown.day_pnl_usd, shown.equity_usd, shown.differences) == (0 if is_overnight else 18, 1018, [])


async def test_a_sale_that_fails_takes_its_loss_and_its_drawdown_off_the_scoreboard(rig):
    await trade(rig, 100, "0.63")
    await later(rig, 1000)
    rig.market.bids = levels(("0.55", 500))  # marked at 0.59
    await later(rig, 1000)
    await trade(rig, 100, "0.55", action="sell")
    await later(rig, 120)
    score = (await scores(rig))["scout"]
    assert (score.net_usd, score.losses, score.worst_drawdown_usd) == (-8, 1, 8)

    rig.world.fail(rig.world.ledger.trades[-1])
    await later(rig, 2)

    score = (await scores(rig))["scout"]
    assert (score.net_usd, score.losses, score.worst_drawdown_usd) == (-4, 0, 4)


async def test_a_purchase_that_fails_gives_later_sales_their_true_cost(rig):
    await trade(rig, 50, "0.63")
    failing = rig.world.ledger.trades[-1]
    rig.market.bids, rig.market.asks = levels(("0.68", 500)), levels(("0.70", 500))
    await later(rig, 2)
    await trade(rig, 50, "0.70")
    await trade(rig, 20, "0.68", action="sell")
    assert await report(rig) == {"scout": amounts(1, 1)}

    rig.world.fail(failing)
    await later(rig, 2)

    assert await report(rig) == {"scout": amounts("-0.4", "-0.4")}
    assert await holders(rig) == {("scout", "yes"): amounts(30, "0.70")}


async def test_dust_in_a_market_with_no_book_leaves_the_day_known(rig):
    await rig.set_limits("poly", max_daily_loss_usd=25)
    rig.market.bids = levels(("0.61", 500))
    request = await trade(rig, 30, "0.61")
    rig.world.hit(next(iter(rig.world.ledger.orders)), "20.005758")
    await later(rig, 60)
    await cancel_order(rig.desk, rig.agent.caller, request.legs[0].order.order_id)
    await trade(rig, 20, "0.61", action="sell")
    rig.market.closed = True
    await later(rig, 600)
    await later(rig, 600)

    shown = await account(rig)
    assert (round(shown.day_pnl_usd, 2), shown.state, shown.differences) == (0, "trading", [])


@pytest.mark.parametrize("count", [3, 5])
async def test_a_remainder_under_the_minimum_is_named(rig, count):
    await trade(rig, "23.25", "0.63")
    await trade(rig, 20, "0.61", action="sell")

    with refused(Code.INVALID_COUNT) as refusal:
        await trade(rig, count, "0.61", action="sell")

    assert "holds 3.25 YES, and this market's minimum is 5. They stay until" in refusal.value.cause
