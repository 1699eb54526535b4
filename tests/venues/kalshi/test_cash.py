"""The balance and its own rate limit, subaccounts and shards, and cash that moves without a trade."""

import asyncio
import time
from decimal import Decimal

from signoff_server.core.records import Balance
from signoff_shared.clock import DAY_NS, SECOND_NS
from signoff_shared.codes import Code
from tests.venues.kalshi.listings import BTC, FED
from tests.venues.kalshi.stand_in import BALANCE, html_error

D = Decimal


async def objection(harness, ticker, count, price):
    return await harness.venue.would_refuse(
        await harness.venue.market(ticker), harness.terms(price, count=count)
    )


async def paid(harness, since_ns=0):
    harness.clock.advance(5)
    return sorted((each.kind, each.amount_usd) for each in await harness.venue.payments(since_ns))


async def test_all_callers_share_one_read_of_the_balance_a_second(harness):
    harness.stand_in.limits_balance = True
    for _ in range(20):
        await asyncio.gather(harness.cash_usd(), harness.cash_usd(), objection(harness, FED, 5000, "0.50"))
        harness.clock.now_ns += SECOND_NS // 4
    assert [call.status for call in harness.stand_in.received(BALANCE)] == [200] * 5


async def test_after_a_fill_the_balance_waits_for_its_turn_and_is_new(harness):
    harness.stand_in.limits_balance = True
    harness.exchange.clock = harness.now_ns = time.time_ns
    await harness.restart()
    assert await harness.cash_usd() == 1100
    await harness.send(harness.crossing(count=1))
    assert await harness.cash_usd() == 1100 - D("0.63") - D("0.0164")
    assert [call.status for call in harness.stand_in.received(BALANCE)] == [200] * 2


async def test_a_subaccount_spends_only_its_own_cash_on_the_markets_shard(harness):
    harness.exchange.transfer(500, 0, 1)
    harness.exchange.transfer(3000, 0, 1, shard=2)
    await harness.restart(subaccount=1)
    assert await harness.cash_usd() == 35
    refused = await objection(harness, FED, 40, "0.50")
    assert refused.code is Code.INSUFFICIENT_BALANCE
    assert "(0) has $5.00. Another $30.00 is on other shards" in refused.reason
    assert await objection(harness, FED, 10, "0.50") is await objection(harness, BTC, 40, "0.50") is None
    harness.clock.advance(1)
    [balance] = [each for each in await harness.venue.checkup() if each.check == "balance"]
    assert balance.detail == "$35.00 is available: $5.00 on shard 0, $30.00 on shard 2."

    await harness.restart(subaccount=0)
    assert "has $70.00" in (await objection(harness, BTC, 150, "0.50")).reason


async def test_a_key_that_may_not_see_subaccounts_is_held_to_its_own_total(harness):
    harness.exchange.transfer(500, 0, 1)
    await harness.restart(subaccount=1)
    for route in ("balances", "transfers"):
        harness.stand_in.fail(f"GET /portfolio/subaccounts/{route}", html_error(403), times=99)
    assert (await objection(harness, FED, 40, "0.50")).code is Code.INSUFFICIENT_BALANCE
    assert await objection(harness, FED, 10, "0.50") is None
    assert await paid(harness) == []


async def test_cash_behind_resting_orders_is_held_and_counted_once(harness):
    harness.exchange.place_outside(FED, "bid", 3, "0.63")  # $1.89, and a fee of $0.049
    harness.exchange.place_outside(FED, "bid", 100, "0.50")
    harness.exchange.place_outside(FED, "ask", 13, "0.80")  # three close, and ten open NO at 0.20
    await harness.catch_up()
    await asyncio.gather(harness.venue.open_orders(), harness.venue.positions())
    assert await harness.venue.balances() == [Balance("spot", D("1046.061"), D(52))]


async def test_only_cash_that_reached_or_left_this_subaccount_is_a_payment(harness):
    await harness.move_cash()
    harness.exchange.bank(900, status="pending")
    harness.exchange.bank(-900, status="failed")
    harness.exchange.transfer(200, 3, 4)
    out = [("withdrawal", -25), ("withdrawal", -11), ("withdrawal", -7)]
    assert await paid(harness) == [("deposit", 100), *out]

    await harness.restart(subaccount=3)
    harness.stand_in.calls.clear()
    assert await paid(harness) == [("deposit", 7), ("withdrawal", -2)]
    assert len(harness.stand_in.calls) == 1


async def test_a_deposit_counts_when_it_is_applied_and_is_undone_if_the_bank_takes_it_back(harness):
    deposit = harness.exchange.bank(5000, status="pending")
    for status, expected in (("applied", ("deposit", 50)), ("returned", ("withdrawal", -50))):
        harness.clock.now_ns += 3 * DAY_NS
        since_ns = harness.clock()
        deposit |= {"status": status, "finalized_ts": since_ns // SECOND_NS}
        assert await paid(harness, since_ns) == [expected]


async def test_a_long_history_costs_one_page_a_list_and_a_repeat_costs_nothing(harness):
    harness.routes.page_size = 3
    for _ in range(9):
        await harness.move_cash()
    harness.clock.now_ns += 100 * DAY_NS
    for _ in range(3):
        assert await harness.venue.payments(harness.clock()) == []
        harness.clock.advance(1)
    assert len(harness.stand_in.calls) == 4


async def test_the_part_of_a_cent_that_a_settlement_keeps_is_a_fee(harness):
    harness.exchange.place_outside(FED, "ask", 3, "0.61")
    before_usd = await harness.cash_usd()
    harness.exchange.settle(FED, "0.4275")
    await harness.catch_up()
    await harness.venue.settlements(0)
    assert await paid(harness) == [("fee", D("-0.0075"))]
    assert await harness.cash_usd() - before_usd == 3 * D("0.5725") - D("0.0075")
