"""Stocks and coins through the plain and the sphinx tools, on the paper venue."""

import json
import re

from tests.venues.paper.trader import COIN, DAYTIME_STOCK, STOCK

EVENT_WORDS = re.compile(r"\b(YES|NO)\b|\b[Cc]ontracts?\b|\"side")


async def trade(agent, **order):
    shown = await agent.ok("preview_order", **order)
    placed = await agent.ok("place_order", confirm_token=shown["confirm_token"])
    return shown, placed


async def test_a_stock_is_bought_and_sold_in_shares(rig, plain):
    agent = await plain(approval="auto", max_order_usd=1000)
    await rig.tick()
    found = await agent.ok("find_markets", query="buy 2 shares of Widget stock")
    market = await agent.ok("get_market", symbol="widget")
    shown, placed = await trade(agent, symbol=STOCK, action="buy", count="2.5 shares", limit_price="187.45")
    await rig.tick()
    held = await agent.ok("get_portfolio")
    too_many = await agent.ok("preview_order", symbol=STOCK, action="sell", count=3)
    _, sold = await trade(agent, symbol=STOCK, action="sell", count=2.5, tif="day")
    await rig.tick()
    results = await agent.ok("get_results")

    assert [(row["symbol"], row["kind"], row["unit"]) for row in found["markets"]] == [
        (STOCK, "spot", "share")
    ]
    assert market["tifs"][0] == "day" and "hours" not in market
    assert shown["summary"].startswith("BUY 2.5 shares at $187.45 or better, DAY on WIDGET: $468.63 notional")
    assert (placed["status"], placed["tif"], placed["average_price"]) == ("filled", "day", "187.42")
    assert [(row["count"], row["unit"], row["cost_usd"]) for row in held["positions"]] == [
        ("2.5", "share", "468.55")
    ]
    assert too_many["refusal_code"] == "insufficient_position"
    assert (sold["status"], sold["tif"], sold["average_price"]) == ("filled", "ioc", "187.38")
    assert results["net_usd"] == "-0.10"  # 2.5 shares across a spread of 4 cents
    assert not EVENT_WORDS.search(json.dumps([found, market, shown, placed, held, too_many, sold, results]))


async def test_a_coins_buyer_is_told_how_many_arrive_and_can_sell_them_all(rig, plain):
    agent = await plain(approval="auto")
    await rig.tick()
    shown, placed = await trade(agent, symbol=COIN, action="buy", count="0.001", limit_price="73540")
    await rig.tick()
    [position] = (await agent.ok("get_portfolio"))["positions"]
    await trade(agent, symbol=COIN, action="sell", count=position["count"])
    await rig.tick()

    assert shown["count_after_fee"] == placed["count_after_fee"] == position["count"] == "0.0009975"
    assert (await agent.ok("get_portfolio"))["positions"] == []


async def test_a_short_sale_and_a_side_are_refused_by_name(plain):
    agent, order = await plain(), {"symbol": STOCK, "action": "sell", "count": 1}
    for side, words in (("short", "cannot be sold short"), ("no", "has no sides")):
        assert (
            words in (await agent.refused("invalid_argument", "preview_order", **order, side=side))["error"]
        )


async def test_a_stock_says_when_it_opens_and_shuts(rig, plain):
    agent = await plain()
    today = {"opens_at": "2026-03-02T14:30:00.000Z", "shuts_at": "2026-03-02T21:00:00.000Z"}
    assert (await agent.ok("get_market", symbol=DAYTIME_STOCK))["hours"] == today | {"is_open": False}
    rig.clock.advance(3 * 3600)
    assert (await agent.ok("get_market", symbol=DAYTIME_STOCK))["hours"] == today | {"is_open": True}


async def test_the_sphinx_tools_trade_whole_shares_in_ticks(rig, connect):
    agent = await connect.with_token((await rig.add_agent(approval="auto", max_order_usd=1000)).token)
    await rig.tick()
    ids = {
        row["symbol"]: row["instrument_id"]
        for row in (await agent.ok("list_markets", **{"class": "spot"}))["markets"]
    }
    tick_uusdc = (await agent.ok("get_contract_spec", instrument_id=ids[STOCK]))["spec"]["tick_size_uusdc"]
    order = {"instrument_id": ids[STOCK], "side": "yes", "action": "buy", "count": 2}
    order["price_pips"] = 187_450_000 // tick_uusdc
    staged = await agent.ok("stage_order", **order)
    sent = order | {"confirm_token": staged["confirm_token"], "client_order_id": "once"}
    await agent.refused("confirm_token_invalid", "place_order", **sent, tif="gtc")
    await agent.ok("place_order", **sent)
    await agent.refused("idempotency_conflict", "place_order", **sent, tif="gtc")
    assert (await agent.ok("place_order", **sent, tif="day"))["replayed"]
    await rig.tick()

    assert (staged["tif"], staged["sub_account_id"], staged["fees"]["est_total_cost_uusdc"]) == (
        "day",
        0,
        374_840_000,
    )
    assert {row["class"] for row in (await agent.ok("list_markets"))["markets"]} == {
        "event",
        "perp",
        "future",
    }
    [position] = (await agent.ok("get_positions"))["positions"]
    assert (position["signed_qty"], position["avg_price_pips"] * tick_uusdc) == (2, 187_420_000)
