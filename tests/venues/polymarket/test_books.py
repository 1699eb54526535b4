"""The books of a Polymarket account, through the whole server."""

import json
from decimal import Decimal

import pytest

from tests.support.rig import eventually
from tests.tools.connection import over_http
from tests.venues.polymarket.harness import FED
from tests.venues.polymarket.standin import html
from tests.venues.polymarket.test_server import holders, serving
from tests.venues.polymarket.world import levels


@pytest.fixture
async def rig(tmp_path):
    """The agent holds 100 YES, bought at 0.63 with no fee."""
    async with serving(tmp_path / "home") as rig:
        rig.market, rig.agent = rig.world.markets[FED], await rig.add_agent(approval="auto")
        rig.market.fee, rig.market.outcomes = None, ("Owls", "Foxes")
        await rig.set_limits("poly", max_daily_loss_usd=100)
        await rig.agent.place(100, "0.63")
        await rig.later()
        yield rig


async def settled_down(rig):
    """Long enough for any gap to be raised. Returns the overview, which must have none."""
    for _ in range(3):
        overview = await rig.later(100)
    assert (await rig.journal("position.gap", "cash.gap"), overview.halts) == ([], [])
    return overview


def money(overview):
    [account] = overview.accounts
    return account.equity_usd, account.day_pnl_usd


async def restart_after(rig, happening):
    await rig.stop()
    happening()
    rig.clock.advance(3600)
    await rig.start()


async def test_an_inactive_market_is_held_and_paid_through_restarts(rig):
    rig.market.active = False
    assert holders(await settled_down(rig)) == {"scout": 100}
    await rig.restart()
    async with over_http(rig, rig.agent.token) as scout:
        assert [each["yes_position"] for each in (await scout.ok("get_positions"))["positions"]] == [100]

    await restart_after(rig, lambda: rig.world.resolve(FED, 1))
    overview = await settled_down(rig)
    assert (holders(overview), money(overview)) == ({}, (1037, 37))
    await rig.restart()
    assert money(await settled_down(rig)) == (1037, 37)
    rig.world.redeem(FED)
    assert money(await settled_down(rig)) == (1037, 37)


async def test_winnings_whose_market_goes_inactive_are_counted_until_they_are_redeemed(rig):
    rig.world.resolve(FED, 1)
    await rig.later()
    rig.market.active = False
    assert money(await settled_down(rig)) == (1037, 37)
    rig.world.redeem(FED)
    overview = await settled_down(rig)
    assert (money(overview), overview.accounts[0].cash_usd) == ((1037, 37), 1037)


@pytest.mark.parametrize("restarts", [False, True])
async def test_a_merge_after_the_result_only_turns_winnings_into_cash(rig, restarts):
    rig.world.place_outside(FED, "0.39", 40, outcome=1)
    rig.world.resolve(FED, 1)
    await rig.later()
    booked = await rig.journal("fill", "settlement")
    rig.clock.advance(5)
    if restarts:
        await restart_after(rig, lambda: rig.world.split(FED, -40))
    else:
        rig.world.split(FED, -40)

    assert money(await settled_down(rig)) == (Decimal("1021.40"), 37)
    assert await rig.journal("fill", "settlement") == booked


async def test_a_merge_before_the_result_is_a_sale_even_if_it_is_seen_after(rig):
    def merge_and_lose():
        rig.world.place_outside(FED, "0.39", 100, outcome=1)
        rig.world.split(FED, -100)  # YES costs 0.50
        rig.clock.advance(60)
        rig.world.resolve(FED, 0)

    await restart_after(rig, merge_and_lose)
    assert money(await settled_down(rig)) == (998, -13)


async def test_shares_can_be_sold_the_moment_that_they_are_bought(rig):
    rig.clock.advance(0.1)
    await rig.agent.place(50, "0.63")
    assert (await rig.agent.place(150, "0.60", action="sell")).state == "accepted"


async def test_shares_that_leave_an_inactive_market_are_a_gap(rig):
    rig.market.active = False
    await rig.later()
    rig.world.ledger.shares[rig.market.tokens[0]] -= 40
    for _ in range(3):
        overview = await rig.later(100)
    [gap] = await rig.journal("position.gap")
    assert (gap.data["count"], [halt.level for halt in overview.halts]) == ("-40", ["reduce_only"])


async def test_a_bet_that_was_lost_while_signoff_was_down_is_settled_among_old_ones(rig):
    rig.world.lose_bets(7)
    await restart_after(rig, lambda: rig.world.resolve(FED, 0))
    overview = await settled_down(rig)
    assert (holders(overview), money(overview)) == ({}, (937, -63))


async def test_dust_in_a_market_with_no_book_raises_no_gap_and_holds_up_no_order(rig):
    await rig.agent.place(Decimal("99.95"), "0.61", action="sell")
    rig.market.closed = True
    await rig.restart()
    assert holders(await settled_down(rig)) == {"scout": Decimal("0.05")}
    rig.market = rig.world.markets[FED] = rig.world.markets["mayor-lee"]
    request = await rig.agent.place(10, "0.50")
    await rig.tick()
    assert (await rig.read(request)).state == "accepted"


async def test_what_the_owner_does_at_the_site_leaves_nothing_unexplained(rig):
    world = rig.world
    world.pay("DEPOSIT", 500)
    world.pay("WITHDRAWAL", -200)
    world.pay("MAKER_REBATE", "1.25")
    world.split("mayor-lee", 50)
    world.place_outside("mayor-lee", "0.61", 20, "SELL")
    await rig.later()
    world.split("mayor-lee", -10)
    world.resolve("mayor-lee", 0)
    await rig.later()
    world.redeem("mayor-lee")
    # 937 + 300 + 1.25 - 50 + 12.20 + 10 + 40 in cash, and 100 YES at 0.62.
    assert money(await settled_down(rig)) == (Decimal("1312.45"), -1)


async def test_a_market_that_is_listed_the_other_way_round_after_a_restart_is_traded_and_settled(rig):
    turned = {"outcomes": '["Foxes", "Owls"]', "clobTokenIds": json.dumps(rig.market.tokens[::-1])}
    await restart_after(rig, lambda: rig.market.in_gamma.update(turned))
    await rig.agent.place(40, "0.61", action="sell")
    assert holders(await settled_down(rig)) == {"scout": 60}

    rig.market.in_gamma["outcomePrices"] = '["0", "1"]'
    await restart_after(rig, lambda: rig.world.resolve(FED, 1))
    assert money(await settled_down(rig)) == (Decimal("1021.40"), Decimal("21.40"))


async def test_a_holding_in_a_market_that_gamma_lacks_is_shown_beside_the_rest(rig):
    lost = rig.world.markets["mayor-lee"]
    lost.in_gamma = None
    rig.world.place_outside("mayor-lee", "0.39", 10, outcome=1)
    overview = await settled_down(rig)
    assert (holders(overview), overview.accounts[0].cash_usd) == ({"scout": 100, None: 10}, Decimal("933.10"))
    assert lost.condition in overview.model_dump_json()


async def test_what_an_ioc_buy_left_is_cancelled_after_a_lost_reply_and_a_restart(rig):
    rig.market.asks, rig.standin.drops_every_reply = levels(("0.63", 30)), True
    rig.standin.answer_next("DELETE /order", html(502))
    await rig.agent.place(100, "0.63", tif="ioc")

    async def was_sent():
        return len(rig.standin.bodies()) == 2

    await eventually(was_sent)
    await rig.stop()
    assert len(rig.world.live_orders()) == 1

    await rig.start()

    assert (holders(await rig.later()), rig.world.live_orders()) == ({"scout": 130}, [])
