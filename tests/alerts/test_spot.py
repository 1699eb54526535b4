"""Alerts count in shares and coins."""

from tests.venues.paper.trader import COIN, STOCK


async def test_a_request_a_fill_and_a_move_are_in_shares_and_coins(rig, inbox, all_is_sent):
    scout = await rig.add_agent(max_order_usd=5000, max_daily_usd=5000)
    request = await scout.place(10, "187.42", symbol=STOCK)
    assert f"BUY 10 shares of {STOCK} " in await inbox.hears("Waiting")

    await rig.approve(request)
    await rig.approve(await scout.place("0.0002", "73530.26", symbol=COIN))
    await rig.tick()
    await all_is_sent()
    rig.clock.advance(60)
    filled = await inbox.hears("Filled")
    assert f"scout bought 10 shares of {STOCK} " in filled
    assert f"scout bought 0.0002 {COIN} " in filled

    await rig.move_price("140", STOCK)
    for _ in range(2):
        rig.clock.advance(30)
        await rig.tick()
    assert f"scout's 10 shares of {STOCK} " in await inbox.hears("Large move", rig.clock)
