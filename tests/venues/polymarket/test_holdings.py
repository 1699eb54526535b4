"""What the wallet holds and is paid, where the list of positions is long, late or silent."""

import asyncio
import json
from decimal import Decimal

import pytest

from signoff_server.core.records import Balance, Position
from signoff_shared.codes import Code
from tests.support.rig import refused
from tests.venues.polymarket.harness import FED
from tests.venues.polymarket.standin import html, silence


def buy(harness, slug, count, outcome=0):
    harness.use(slug)
    harness.world.place_outside(slug, "0.70", count, outcome=outcome)


async def unredeemed_usd(harness):
    [balance] = await harness.venue.balances()
    return balance.unredeemed_usd


async def settled(harness):
    return {each.market_ref: each.price for each in await harness.venue.settlements(harness.clock())}


async def test_a_position_has_the_cost_and_the_price_that_the_venue_gives(harness):
    buy(harness, FED, 7, outcome=1)
    assert await harness.venue.positions() == [
        Position(harness.market_ref, "no", Decimal(7), Decimal("0.39"), mark=Decimal("0.38"))
    ]


async def test_a_resolved_market_turns_from_a_position_into_winnings_and_then_cash(harness):
    buy(harness, "mayor-lee", 10)
    buy(harness, "mayor-lee", 20, outcome=1)
    cash_usd = await harness.cash_usd()
    assert await settled(harness) == {}

    harness.world.resolve("mayor-lee", 0)
    assert (await settled(harness), await harness.held()) == ({harness.market_ref: 0}, {})
    assert await harness.venue.balances() == [Balance("spot", cash_usd, 0, unredeemed_usd=20)]

    harness.world.redeem("mayor-lee")
    harness.clock.advance(5)
    assert await harness.venue.balances() == [Balance("spot", cash_usd + 20, 0)]
    assert await settled(harness) == {} and await harness.venue.payments(0) == []


async def test_old_lost_bets_are_read_once_and_hide_no_position_winner_or_new_loser(harness):
    world, calls = harness.world, harness.standin.calls
    world.lose_bets(2500)
    harness.standin.positions_per_page = 1000
    for slug in ("mayor-lee", "mayor-kim", "owls-foxes"):
        buy(harness, slug, 10)
    world.resolve("mayor-lee", 1)
    world.markets["mayor-kim"].in_positions = {"current_price": 0, "current_value": 0}
    kim, owls = (world.markets[slug].condition for slug in ("mayor-kim", "owls-foxes"))
    harness.clock.advance(3600)

    assert (await harness.held(), await unredeemed_usd(harness)) == (
        {(kim, "yes"): 10, (owls, "yes"): 10},
        10,
    )
    assert sorted(ref for call in calls for ref in call.query.getlist("condition_ids")) == sorted([kim, owls])
    assert [call.route for call in calls].count("GET /v2/tokens") == 1

    calls.clear()
    world.resolve("owls-foxes", 0)
    buy(harness, FED, 5)
    harness.market.in_positions = {"current_price": 0, "current_value": 0}
    assert await settled(harness) == {owls: 0}
    pages = [call.query for call in calls if call.route == "GET /v2/positions"]
    assert [("start" in page, "condition" in page) for page in pages] == [(0, 0), (1, 0), (0, 1)]
    assert int(pages[0]["limit"]) < 100
    assert await harness.held() == {(kim, "yes"): 10, (harness.market_ref, "yes"): 5}


async def test_a_first_read_that_runs_out_of_time_is_not_begun_again(harness):
    standin, is_stuck = harness.standin, asyncio.Event()
    harness.world.lose_bets(12)  # four pages

    def hang_on_the_last_page():
        if len(standin.bodies("GET /v2/positions")) < 5:
            standin.before["GET /v2/positions"] = hang_on_the_last_page
        else:
            standin.answer_next("GET /v2/positions", silence)
            is_stuck.set()

    standin.before["GET /v2/positions"] = hang_on_the_last_page
    reading = asyncio.create_task(harness.held())
    await is_stuck.wait()
    reading.cancel()
    standin.calls.clear()

    assert await harness.held() == {}
    assert len(standin.calls) == 3  # the first page, the last, and what has moved


@pytest.mark.parametrize(("payout", "is_redeemed"), [(0, False), (1, False), (1, True)])
async def test_a_market_that_ended_while_signoff_was_down_is_settled_once_it_is_asked_for(
    harness, payout, is_redeemed
):
    harness.world.lose_bets(9)
    buy(harness, FED, 10)
    harness.world.resolve(FED, payout)
    if is_redeemed:
        harness.world.redeem(FED)
    harness.clock.advance(3600)

    assert await harness.venue.positions() == []
    harness.clock.advance(3600)
    assert await harness.venue.positions_in([harness.market_ref]) == []
    assert await settled(harness) == {harness.market_ref: payout}
    assert await unredeemed_usd(harness) == (0 if is_redeemed else 10 * payout)


@pytest.mark.parametrize("slug", [FED, "owls-foxes"])
async def test_shares_in_an_inactive_market_are_held_until_they_leave_or_pay(harness, slug):
    buy(harness, slug, 100, outcome=1)
    ref, token = harness.market_ref, harness.market.tokens[1]
    await harness.held()
    harness.market.active = False
    assert await harness.held() == {(ref, "no"): 100}

    await harness.restart()
    assert await harness.held() == {}
    assert await harness.venue.positions_in([ref]) == [Position(ref, "no", Decimal(100), None)]

    harness.world.ledger.shares[token], harness.standin.stale_shares[token] = Decimal(60), 100
    harness.clock.advance(15)
    assert await harness.held() == {(ref, "no"): 60}

    harness.world.resolve(slug, 0)
    harness.clock.advance(15)
    assert (await settled(harness), await harness.held(), await unredeemed_usd(harness)) == ({ref: 0}, {}, 60)
    harness.world.redeem(slug)
    harness.clock.advance(15)
    assert await unredeemed_usd(harness) == 0


async def test_dust_that_the_list_hides_is_held_and_paid(harness):
    buy(harness, FED, Decimal("20.05"))
    await harness.held()
    harness.world.place_outside(FED, "0.61", 20, "SELL")
    assert await harness.held() == {(harness.market_ref, "yes"): Decimal("0.05")}
    harness.world.resolve(FED, 1)
    harness.clock.advance(300)
    assert (await settled(harness), await unredeemed_usd(harness)) == (
        {harness.market_ref: 1},
        Decimal("0.05"),
    )


async def test_a_position_that_cannot_be_read_hides_no_other_and_lets_only_exits_through(harness):
    buy(harness, "mayor-lee", 10)
    harness.market.in_positions = {"current_size": None}
    buy(harness, FED, 10)
    harness.market.in_positions = {"avg_price": "n/a", "current_price": None, "redeemable": None}

    assert await harness.venue.positions() == [Position(harness.market_ref, "yes", Decimal(10), None)]
    assert "current_size" in (await harness.venue.status()).failing[0]
    await harness.prepare(harness.terms(harness.selling_price, "sell"))
    with refused(Code.VENUE_UNAVAILABLE):
        await harness.prepare(harness.crossing())


async def test_outcomes_that_are_listed_the_other_way_round_after_a_restart_keep_their_sides(harness):
    harness.use("owls-foxes")
    ref, made_up = harness.market_ref, harness.market
    made_up.last_price, stored = "0.62", await harness.venue.market(ref)
    made_up.in_gamma = {"outcomes": '["Foxes", "Owls"]', "positionIds": made_up.tokens[::-1]}
    await harness.restart()
    harness.venue.pin_outcomes({ref: stored.aliases})

    await harness.place(harness.crossing())
    assert (await harness.venue.market(ref), harness.world.ledger.shares[made_up.tokens[0]]) == (stored, 10)
    assert (await harness.venue.book(ref)).mark() == Decimal("0.62")
    assert (await harness.held(), (await harness.venue.fills(0))[0].side) == ({(ref, "yes"): 10}, "yes")

    harness.world.resolve("owls-foxes", 1)
    made_up.in_gamma["outcomePrices"] = json.dumps(["0", "1"])
    harness.clock.advance(15)
    assert (await settled(harness), (await harness.venue.market(ref)).settled_price) == ({ref: 1}, 1)


async def test_a_market_that_is_listed_with_other_tokens_after_a_restart_cannot_be_traded(harness):
    harness.venue.pin_outcomes({harness.market_ref: {"yes_token": "1", "no_token": "2"}})
    with refused(Code.NOT_FOUND):
        await harness.venue.market(harness.market_ref)


async def test_payments_have_their_kinds_and_signs_and_keep_their_refs(harness):
    rows = [
        ("DEPOSIT", 50, "deposit"),
        ("WITHDRAWAL", -20, "withdrawal"),
        ("YIELD", "0.04", "interest"),
        *((kind, "1.25", "rebate") for kind in ("MAKER_REBATE", "TAKER_REBATE", "REWARD", "REWARD")),
    ]
    for kind, amount, _ in rows:
        harness.world.pay(kind, amount)
    harness.clock.advance(1)
    harness.world.pay("TIP", -2, side="OUT")

    payments = await harness.venue.payments(0)

    assert sorted((each.kind, each.amount_usd) for each in payments) == sorted(
        [*((kind, Decimal(amount)) for _, amount, kind in rows), ("withdrawal", -2)]
    )
    assert len({each.ref for each in payments}) == 8
    await harness.restart()
    assert await harness.venue.payments(harness.clock()) == payments[-1:]


async def test_a_split_and_a_merge_are_trades_of_both_sides_at_the_price_of_the_time(harness):
    harness.clock.advance(40 * 60)  # the price is then 0.54
    harness.world.split(FED, 100)
    harness.clock.advance(10 * 60)
    harness.world.split(FED, -30)

    assert [(each.action, each.side, each.count, each.price) for each in await harness.venue.fills(0)] == [
        ("buy", "yes", 100, Decimal("0.54")),
        ("buy", "no", 100, Decimal("0.46")),
        ("sell", "yes", 30, Decimal("0.55")),
        ("sell", "no", 30, Decimal("0.45")),
    ]
    assert (await harness.cash_usd(), await harness.venue.payments(0)) == (930, [])

    buy(harness, FED, 5)
    harness.standin.answer_next("GET /v2/activity", html(404))
    assert [fill.count for fill in await harness.venue.fills(0)] == [5]


async def test_a_large_fill_through_two_levels_explains_its_cash_to_a_tenth_of_a_cent(harness):
    harness.world.ledger.cash = Decimal(10**6)
    harness.market.asks = [(Decimal("0.60"), Decimal(100_000)), (Decimal("0.61"), Decimal(200_000))]
    buy(harness, FED, 300_000)
    [fill] = await harness.venue.fills(0)
    assert abs(10**6 - await harness.cash_usd() - fill.count * fill.price - fill.fee_usd) < Decimal("0.001")
