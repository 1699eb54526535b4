"""Each fill counts once and for its owner, and what cannot be explained blocks new risk."""

import asyncio
from dataclasses import replace
from decimal import Decimal

from signoff_server.core.records import Position
from signoff_server.desk.execution.cancel import cancel_order
from signoff_server.venues.protocol import Unknown
from signoff_shared.api.actions import Payout, ResolveEvent, Settle
from signoff_shared.clock import DAY_NS
from signoff_shared.codes import Code
from tests.support.faults import trade_outside
from tests.support.rig import EVENT, PERP, START_NS, refused


async def holders(rig):
    await rig.tick()
    positions = (await rig.operator.overview()).positions
    return {holder.agent: holder.count for position in positions for holder in position.holders}


async def test_repeated_and_reordered_fills_count_once(rig):
    fills = rig.venue.fills

    async def muddled(since_ns):
        return (await fills(0))[::-1] * 2

    rig.venue.fills = muddled
    agent = await rig.add_agent(approval="auto", max_order_usd=500)
    await agent.place(600, "0.64")
    await agent.place(10, "0.60")
    await rig.move_price("0.58")

    assert await holders(rig) == await holders(rig) == {"scout": 610}
    assert len(await rig.journal("fill")) == 3


async def test_a_fill_that_is_reported_after_the_cancel_still_counts(rig):
    agent = await rig.add_agent(approval="auto")
    order = (await agent.place(10, "0.60")).legs[0].order
    rig.stop_task("reconcile paper")
    [seen] = await rig.venue.open_orders()
    rig.venue.cancel = lambda *_: asyncio.sleep(0, replace(seen, status="canceled"))
    await cancel_order(rig.desk, agent.caller, order.order_id)

    await rig.move_price("0.58")

    assert await holders(rig) == {"scout": 10}
    assert (await rig.operator.story(1)).request.outcome == "10 filled"


async def test_outside_trading_is_shown_and_counted_and_left_alone(rig):
    await (await rig.add_agent(approval="auto")).place(10)
    await trade_outside(rig, 30, "0.63")
    await trade_outside(rig, 5, "0.40")
    rig.clock.advance(120)

    assert await holders(rig) == {None: 30, "scout": 10}
    overview = await rig.operator.overview()
    assert (overview.positions[0].count, overview.halts) == (40, [])
    assert [(order.agent, order.cancel_reason) for order in overview.orders] == [(None, None)]


async def test_two_racing_reduce_only_orders_do_not_flip_the_position(rig):
    agent = await rig.add_agent(approval="auto")
    await agent.place(2, "41.30", symbol=PERP)
    orders = [await agent.staged(2, "41.20", symbol=PERP, action="sell", reduce_only=True) for _ in range(2)]

    requests = await asyncio.gather(*map(agent.submit, orders))

    assert sorted(request.state for request in requests) == ["accepted", "refused"]
    assert (await rig.venue.positions(), await holders(rig)) == ([], {})


async def test_a_gap_that_lasts_blocks_new_risk_and_a_short_one_does_not(rig):
    agent = await rig.add_agent(approval="auto")
    await agent.place(10)
    rig.venue.fills = lambda since_ns: asyncio.sleep(0, [])
    await trade_outside(rig, 30, "0.63")
    await rig.tick()
    rig.clock.advance(55)
    send = rig.venue.send

    async def send_across_a_pass(prepared):
        await rig.tick()
        return await send(prepared)

    rig.venue.send = send_across_a_pass
    assert (await agent.place(1)).state == "accepted"  # which does not start the minute again
    await rig.tick()

    rig.clock.advance(5)

    assert await holders(rig) == {None: 30, "scout": 11}
    [gap] = await rig.journal("position.gap")
    assert "30 YES more of FED-CUT-1" in gap.summary
    with refused(Code.REDUCE_ONLY_STATE):
        await agent.place(2)


async def test_a_liquidation_is_shared_by_those_who_held_the_position(rig):
    policy = {"approval": "auto", "max_order_usd": 10**6, "max_daily_usd": 10**6}
    for name, count in (("one", 300), ("two", 100)):
        await (await rig.add_agent(name, **policy)).place(count, "42.00", symbol=PERP)
    await rig.move_price("10.00", PERP)

    forced = [entry for entry in await rig.journal("fill") if entry.data["tag"] == "liquidation"]
    counts = {
        name: sum(Decimal(x.data["count"]) for x in forced if x.agent == name) for name in ("one", "two")
    }
    assert counts["one"] == 3 * counts["two"] > 0
    assert await rig.journal("position.gap") == []


async def test_the_report_by_hand(rig):
    agent = await rig.add_agent(approval="auto")
    await agent.place(100, "0.63")
    await agent.place(40, "0.61", action="sell")
    await trade_outside(rig, 10, "0.39", side="no")
    await rig.act(ResolveEvent(instrument_id=await rig.instrument_id(), outcome="yes"))
    await rig.tick()

    scout, outside = await rig.operator.report(START_NS, START_NS + DAY_NS)

    # 40 sold 2 cents down, and 60 settled 37 cents up. Fees are 1% of $63.00 + $24.40.
    assert (scout.agent, scout.fills, scout.settlements) == ("scout", 2, 1)
    assert (scout.volume_usd, scout.fees_usd, scout.settled_usd, scout.realised_usd, scout.net_usd) == tuple(
        map(Decimal, ("87.4", "0.874", "22.2", "21.4", "20.526"))
    )
    assert (outside.agent, outside.net_usd) == (None, Decimal("-3.939"))
    assert await rig.operator.report(0, START_NS) == []


async def test_a_venue_that_is_down_keeps_its_last_figures_and_its_markets(rig):
    await (await rig.add_agent(approval="auto")).place(10)
    await rig.tick()
    await rig.set_fault("down")
    rig.clock.advance(60)
    await rig.tick()

    overview = await rig.operator.overview()
    assert "down" in overview.accounts[0].problem
    assert (overview.accounts[0].as_of_ns, overview.positions[0].count) == (START_NS, 10)
    [market] = (await rig.operator.markets(query="fed-cut")).markets
    assert (market.symbol, market.state) == ("FED-CUT-1", "unknown")


async def test_an_unknown_order_in_one_market_does_not_hide_a_gap_in_another(rig):
    send = rig.venue.send
    rig.venue.send = lambda prepared: asyncio.sleep(0, Unknown("No reply."))
    rig.venue.find = rig.venue.order = lambda *_: asyncio.sleep(0)
    await (await rig.add_agent(approval="auto")).place()
    rig.venue.send = send
    await trade_outside(rig, 5, "0.63")  # its fill is held back: it may be the unknown order's
    rig.venue.positions = lambda: asyncio.sleep(0, [Position(PERP, "yes", Decimal(3), None)])

    await rig.tick()
    rig.clock.advance(60)
    await rig.tick()

    [gap] = await rig.journal("position.gap")
    assert "3 more of NORTH-PERP" in gap.summary


async def test_a_settlement_that_the_venue_does_not_report_is_booked_by_hand(rig):
    await (await rig.add_agent(approval="auto")).place(10)
    payout = Payout(instrument_id=await rig.instrument_id(), price=1, reason="It resolved YES")
    with refused(Code.INVALID_ARGUMENT):
        await rig.act(payout)
    rig.venue.settlements = lambda since_ns: asyncio.sleep(0, [])
    market = await rig.venue.market(EVENT)
    rig.venue.market = lambda ref: asyncio.sleep(0, market)
    await rig.act(ResolveEvent(instrument_id=payout.instrument_id, outcome="yes"))
    rig.clock.advance(60)
    assert await holders(rig) == {}
    [account] = (await rig.operator.overview()).accounts
    assert (account.day_pnl_range.text(), account.unexplained_cash_usd) == ("-$6.36 to $3.64", 10)
    assert account.differences[1].startswith("10 YES of FED-CUT-1 left with no fill")

    await rig.act(payout)

    assert await holders(rig) == {}
    [account] = (await rig.operator.overview()).accounts
    assert (account.day_pnl_usd, account.differences) == (Decimal("3.637"), [])
    with refused(Code.NOT_FOUND):
        await rig.act(payout)


async def test_a_part_that_left_with_no_fill_is_given_its_price_by_hand(rig):
    await (await rig.add_agent(approval="auto")).place(10)
    await rig.tick()
    rig.venue.fills = lambda since_ns: asyncio.sleep(0, [])
    await trade_outside(rig, 4, "0.61", action="sell")
    for _ in range(2):
        await rig.tick()
        rig.clock.advance(60)
    assert await holders(rig) == {"scout": 6}

    await rig.act(Payout(instrument_id=await rig.instrument_id(), price="0.61", reason="I sold them"))

    [row] = await rig.operator.report(0, 2**62)
    assert (row.realised_usd, (await rig.operator.overview()).accounts[0].position_breaks) == (
        Decimal("-0.08"),
        [],
    )


async def test_positions_that_lag_a_busy_agent_are_no_gap(rig):
    rig.stop_task("reconcile paper")
    agent, true_positions = await rig.add_agent(approval="auto"), rig.venue.positions
    await rig.tick()
    for _ in range(4):
        one_trade_behind = await true_positions()
        rig.venue.positions = lambda shown=one_trade_behind: asyncio.sleep(0, shown)
        assert (await agent.place(5)).state == "accepted"
        await rig.tick()
        await rig.tick()
        rig.clock.advance(40)
    rig.venue.positions = true_positions

    assert await holders(rig) == {"scout": 20}
    assert await rig.journal("position.gap") == []


async def test_a_gap_that_closes_behind_an_unknown_order_does_not_age_the_next(rig):
    rig.stop_task("reconcile paper")
    agent, fills, send = await rig.add_agent(approval="auto"), rig.venue.fills, rig.venue.send

    async def trade_with_its_fill_late():
        rig.venue.fills = lambda since_ns: asyncio.sleep(0, [])
        await trade_outside(rig, 10, "0.63")
        await rig.tick()

    await agent.place(5)
    await trade_with_its_fill_late()
    rig.venue.fills = fills
    rig.venue.send = lambda prepared: asyncio.sleep(0, Unknown("No reply."))
    unknown = await agent.place(1, "0.30")
    rig.venue.send = send
    rig.clock.advance(70)
    assert await holders(rig) == {None: 10, "scout": 5}
    await rig.act(Settle(pending_id=unknown.pending_id, placed=False, reason="It is not at the venue"))

    await trade_with_its_fill_late()
    rig.clock.advance(6)
    await rig.tick()

    assert await rig.journal("position.gap") == []
