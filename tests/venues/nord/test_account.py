"""Funding, transfers and liquidations, and the odd rows that must hide nothing else."""

import asyncio
from decimal import Decimal as D

import pytest
from starlette.responses import JSONResponse

from signoff_server.core.records import MarketQuery
from signoff_shared.codes import Code
from tests.support.rig import refused
from tests.venues.nord.engine import ACCOUNT, BID, BTC, ETH, IOC, SOL_RFQ
from tests.venues.nord.wallet import SOL

ACCOUNT_ROUTE = "/account/{id:int}"


async def paid(harness):
    return [(each.kind, each.amount_usd, each.market_ref) for each in await harness.venue.payments(0)]


def changing(name, index, **fields):
    def rewrite(body):
        body[name][index] |= fields
        return body

    return rewrite


async def test_funding_counts_once_when_it_falls_due_and_not_again_when_a_trade_settles_it(harness):
    await harness.place(harness.crossing())
    before_usd = await harness.cash_usd()
    for pnl in (-0.5, 0.125, -0.25):
        harness.clock.advance(3 * 3600)
        harness.nord.wallet.fund(BTC, pnl)
        await harness.venue.payments(0)
    expected = [("funding", D(pnl), "0") for pnl in ("-0.5", "0.125", "-0.25")]
    assert await paid(harness) == expected and await harness.cash_usd() == before_usd - D("0.625")

    await harness.place(harness.crossing())
    await harness.restart()
    assert await paid(harness) == expected
    assert await harness.cash_usd() == before_usd - D("0.625") - D("0.005250")  # 0.035% of $15.0003


async def test_funding_is_read_in_the_form_that_later_clients_show_too(harness):
    row = {"time": "2026-03-02T14:00:00Z", "marketId": 1, "fundingPnl": 0.30000000000000004}
    harness.nord.overrides[f"/account/{ACCOUNT}/history/funding"] = JSONResponse({"items": [{}, row]})
    assert await paid(harness) == [("funding", D("0.3"), "1")]


async def test_a_long_read_of_payments_goes_on_after_its_caller_gives_up(harness):
    for _ in range(10):
        harness.clock.advance(86400)
        harness.nord.wallet.fund(BTC, -1)
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(harness.venue.payments(0), 0.0001)
    assert len(await paid(harness)) == 10
    assert sum(len(body["items"]) for path, body in harness.nord.answers if "history" in path) == 11


async def test_only_usdc_is_cash_and_other_collateral_is_said_to_have_no_price(harness):
    await harness.move_cash()
    assert await paid(harness) == [
        ("deposit", 100, None),
        ("funding", D("-0.75"), "0"),
        ("withdrawal", -30, None),
    ]
    assert (await harness.venue.balances())[0].has_unpriced_assets
    harness.nord.wallet.transfer(-7, SOL)
    assert not (await harness.venue.balances())[0].has_unpriced_assets


async def test_a_liquidation_is_a_fill_at_its_real_price_and_a_fee(harness):
    before_usd, since_ns = await harness.reconciled_usd(), harness.now_ns()
    await harness.place(harness.crossing())
    harness.nord.wallet.liquidate(BTC, 20, fee=0.25)
    bought, sold = await harness.venue.fills(0)
    assert (bought.tag, sold.tag, sold.order_ref) == ("normal", "liquidation", None)
    assert (sold.action, sold.count, sold.price) == ("sell", D("0.0002"), 50_000)
    assert await paid(harness) == [("fee", D("-0.25"), "0")]
    assert await harness.reconciled_usd() - before_usd == await harness.explained_usd(since_ns)


async def test_an_odd_or_missing_market_hides_no_other_market_and_no_fill(harness):
    harness.engine.trade_as(ACCOUNT, ETH, BID, 300_100, 5, IOC)
    harness.nord.rewrites["/info"] = changing("markets", ETH, priceDecimals=None)
    assert [each.ref for each in (await harness.venue.markets(MarketQuery())).items] == [
        str(BTC),
        str(SOL_RFQ),
    ]
    [fill] = await harness.venue.fills(0)
    assert (fill.market_ref, fill.fee_usd) == (str(ETH), D("0.000525"))
    assert await harness.venue.order(fill.order_ref, fill.market_ref) is None


async def test_null_is_an_empty_list(harness):
    harness.nord.rewrites[ACCOUNT_ROUTE] = lambda body: body | {"orders": None, "positions": None}
    harness.nord.overrides["/trades"] = JSONResponse({"items": None})
    venue = harness.venue
    assert await venue.open_orders() == await venue.positions() == await venue.fills(0) == []


async def test_an_odd_order_has_not_ended_and_can_be_cancelled(harness):
    odd, sound = await harness.place(harness.resting()), await harness.place(harness.resting())
    harness.nord.rewrites[ACCOUNT_ROUTE] = changing("orders", 0, side="long")
    harness.nord.rewrites["/order/{id:int}"] = lambda body: body | {"side": "long"}
    assert await harness.venue.open_orders() == [sound] and await harness.read(odd) is None
    await harness.venue.cancel(odd.ref, odd.market_ref)
    assert [str(order.id) for order in harness.engine.resting(account=ACCOUNT)] == [sound.ref]


async def test_an_odd_position_lets_only_exits_through_and_odd_cash_is_not_zero(harness):
    await harness.place(harness.crossing())
    harness.engine.trade_as(ACCOUNT, ETH, BID, 300_100, 5, IOC)
    harness.nord.rewrites[ACCOUNT_ROUTE] = changing("positions", 1, perp={"baseSize": None})
    assert await harness.held() == {("0", "yes"): harness.count}
    with refused(Code.VENUE_UNAVAILABLE):
        await harness.prepare(harness.crossing())
    await harness.prepare(harness.terms(harness.selling_price, "sell", tif="ioc", reduce_only=True))

    harness.nord.rewrites[ACCOUNT_ROUTE] = changing("balances", 0, amount=None)
    with refused(Code.VENUE_UNAVAILABLE):
        await harness.venue.balances()
