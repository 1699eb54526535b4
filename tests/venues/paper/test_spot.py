"""Stocks and the coin: cash only, day orders, New York hours, and a fee taken in the coin."""

from datetime import UTC, datetime
from decimal import Decimal as D

import pytest

from signoff_shared.clock import SECOND_NS
from signoff_shared.codes import Code
from tests.venues.paper.trader import (
    COIN,
    DAY_S,
    DAYTIME_STOCK,
    EVENT,
    HOUR_S,
    STOCK,
    WHOLE_STOCK,
    exactly,
    terms,
    traded,
)

TO_OPENING_S, TO_CLOSE_S = 2 * HOUR_S + 1800, 9 * HOUR_S


def at_ns(day, hour, minute=0):
    return int(datetime(2027, 3, day, hour, minute, tzinfo=UTC).timestamp()) * SECOND_NS


async def test_a_stock_is_paid_for_from_cash_with_no_fee_and_a_reset_gives_it_back(trader):
    bought = await trader.buy(STOCK, "2.5", "190")
    assert traded(bought.fills) == exactly(("2.5", "187.42", 0))
    assert (await trader.balance("spot")).total_usd == D("9531.45")
    await trader.move(STOCK, "200")
    assert traded((await trader.sell(STOCK, "0.5", "190")).fills) == exactly(("0.5", "199.98", 0))
    assert await trader.held() == {(STOCK, "yes"): 2}
    await trader.venue.reset()
    assert (await trader.held(), (await trader.balance("spot")).total_usd) == ({}, 10_000)


@pytest.mark.parametrize(
    ("ref", "order", "code"),
    [
        (STOCK, terms("sell", 1, "180"), Code.INSUFFICIENT_POSITION),
        (STOCK, terms("buy", 54, "188"), Code.INSUFFICIENT_BALANCE),
        (STOCK, terms("buy", "0.005", "188"), Code.INVALID_COUNT),
        (STOCK, terms("buy", 1, "188", "no"), Code.VENUE_REFUSED),
        (WHOLE_STOCK, terms("buy", "1.5", "43"), Code.INVALID_COUNT),
        (DAYTIME_STOCK, terms("buy", "1.5", "65", tif="gtc"), Code.VENUE_REFUSED),
        (DAYTIME_STOCK, terms("buy", 1, "65", tif="ioc"), Code.MARKET_CLOSED),
        (EVENT, terms("buy", 1, "0.5", tif="day"), Code.VENUE_REFUSED),
    ],
)
async def test_what_a_broker_would_refuse(trader, ref, order, code):
    assert (await trader.send(ref, order)).code is code


async def test_a_buyer_pays_the_fee_in_the_coin_and_a_seller_in_dollars(trader):
    [fill] = (await trader.buy(COIN, "0.000204026", "74000")).fills
    assert (fill.count, fill.fee_count, fill.fee_usd) == (D("0.000204026"), D("5.11e-7"), D("0.037574"))
    assert await trader.held() == {(COIN, "yes"): D("0.000203515")}
    assert (await trader.balance("spot")).total_usd == 10_000 - D("0.000204026") * D("73530.26")
    assert (await trader.sell(COIN, "0.000204026", "73000")).code is Code.INSUFFICIENT_POSITION
    [fill] = (await trader.sell(COIN, "0.000203515", "73000")).fills
    assert (fill.fee_count, fill.fee_usd, await trader.held()) == (0, D("0.037402"), {})


@pytest.mark.parametrize(("ref", "life_s"), [(STOCK, 12 * HOUR_S), (DAYTIME_STOCK, TO_CLOSE_S)])
async def test_a_day_order_ends_with_its_day(trader, ref, life_s):
    day, lasting = await trader.buy(ref, 1, "10", tif="day"), await trader.buy(ref, 1, "10")
    trader.wait(life_s - 1)
    assert (await trader.now(day)).status == "open"
    trader.wait(1)
    assert [(await trader.now(each)).status for each in (day, lasting)] == ["canceled", "open"]


async def test_an_order_waits_for_the_opening_and_trades_at_its_price(trader):
    queued = await trader.buy(DAYTIME_STOCK, "1.5", "66", tif="day")
    await trader.move(DAYTIME_STOCK, "60")
    assert (await trader.venue.book(DAYTIME_STOCK)).bids[0].price == D("59.98")
    trader.wait(TO_OPENING_S - 1)
    await trader.restart()
    assert (await trader.now(queued)).filled_count == 0
    trader.wait(3 * DAY_S)
    [fill] = await trader.venue.fills(0)
    assert (fill.at_ns, fill.price, fill.is_maker) == (at_ns(1, 14, 30), D("60.02"), False)


async def test_a_resting_order_does_not_trade_overnight(trader):
    trader.wait(TO_OPENING_S)
    await trader.buy(DAYTIME_STOCK, 1, "60")
    trader.wait(7 * HOUR_S)
    await trader.move(DAYTIME_STOCK, "55")
    trader.wait(DAY_S)
    assert [fill.at_ns for fill in await trader.venue.fills(0)] == [at_ns(2, 14, 30)]


async def test_the_price_stands_over_the_weekend_and_the_hours_follow_new_yorks_clocks(open_trader):
    trader = open_trader(moves=True)
    trader.now_ns = at_ns(12, 21)  # Friday's close. The clocks go forward on Sunday
    closing = (await trader.venue.book(DAYTIME_STOCK)).venue_mark
    trader.now_ns = at_ns(15, 13, 29)
    market = await trader.venue.market(DAYTIME_STOCK)
    assert market.is_shut(trader.now_ns) and (await trader.venue.book(DAYTIME_STOCK)).venue_mark == closing
    assert market.trading_day(trader.now_ns).opens_at_ns == at_ns(15, 13, 30)
    [last] = (await trader.venue.trades(DAYTIME_STOCK, limit=1, cursor=None)).items
    assert last.at_ns < at_ns(12, 21)
