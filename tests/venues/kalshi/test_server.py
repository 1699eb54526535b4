"""A Kalshi account behind the whole server."""

import asyncio
import logging
from collections import Counter
from contextlib import AsyncExitStack, aclosing
from decimal import Decimal

import pytest
from starlette.responses import JSONResponse

from signoff_shared.api.actions import Halt
from signoff_shared.codes import Code
from signoff_shared.orders import State
from tests.support.rig import FROZEN_PAPER, ManualClock, Rig, eventually, refused
from tests.tools.connection import Connections, approve, pick
from tests.venues.kalshi.listings import BTC, FED, HOLD
from tests.venues.kalshi.stand_in import PLACE, StandIn, pem_of
from tests.venues.support import Loopback


class KalshiRig(Rig):
    async def instrument_id(self, symbol, account="kalshi"):
        return await super().instrument_id(symbol, account)


@pytest.fixture
def kalshi():
    stand_in = StandIn(ManualClock())
    stand_in.routes.lag_s, stand_in.routes.page_size = 1, 2
    return stand_in


@pytest.fixture
async def serve(kalshi, tmp_path):
    """Starts the server. Its first account is at the stand-in, and is reconciled only by `catch_up`."""
    async with AsyncExitStack() as stack:

        async def start(others="", **settings):
            served = await stack.enter_async_context(Loopback(kalshi))
            config = kalshi.config(served.url, tmp_path, **settings) + others
            rig = await stack.enter_async_context(KalshiRig(tmp_path / "home", config, kalshi.exchange.clock))
            rig.stop_task("reconcile kalshi")
            await rig.tick()
            rig.connect = await stack.enter_async_context(aclosing(Connections(rig)))
            return rig

        yield start


async def catch_up(rig, seconds=1):
    rig.clock.advance(seconds)
    await rig.tick()


async def held(rig):
    """What the console shows: each position's count, and who holds it."""
    return {
        (row.instrument.symbol, row.side): (row.count, {each.agent: each.count for each in row.holders})
        for row in (await rig.operator.overview()).positions
    }


async def test_ten_attempts_with_every_reply_dropped_stay_under_the_cap_and_are_each_matched(kalshi, serve):
    rig = await serve()
    agent = await rig.add_agent(approval="auto", max_daily_usd=50)
    kalshi.drop_replies(times=99)
    requests = [await agent.place(40, "0.50", symbol=ticker) for ticker in (FED, HOLD)]  # rests; partly fills
    for _ in range(8):
        await rig.tick()  # reads still lag, and an empty look-up frees nothing
        with refused(Code.DAILY_NOTIONAL_EXCEEDED):
            await agent.place(40, "0.50", symbol=FED)
    await rig.restart()
    assert {(await rig.read(request)).state for request in requests} == {State.UNKNOWN}

    await catch_up(rig)
    orders = [(await rig.read(request)).legs[0].order for request in requests]
    assert [(order.instrument.symbol, order.filled_count) for order in orders] == [
        (FED, 0),
        (HOLD, Decimal("3.25")),
    ]
    assert [order.request_id for order in orders] == [request.pending_id for request in requests]
    with refused(Code.DAILY_NOTIONAL_EXCEEDED):
        await agent.place(40, "0.50", symbol=FED)
    assert sum(order.count * order.price for order in kalshi.exchange.orders.values()) == 40
    assert len(kalshi.received()) == 2 and await rig.journal("order.outside") == []


async def test_a_halt_cancels_by_id_on_every_shard_and_reaches_an_order_whose_reply_was_lost(kalshi, serve):
    rig = await serve()
    agent = await rig.add_agent(approval="auto")
    outside = kalshi.exchange.place_outside(HOLD, "bid", 5, "0.30")
    await agent.place(10, "0.031", symbol=BTC)
    kalshi.drop_replies()
    await agent.place(10, "0.50", symbol=FED)
    await rig.act(Halt())
    await catch_up(rig)
    assert len(kalshi.exchange.orders) == 3 and list(kalshi.exchange.resting) == [outside.id]


async def test_outside_orders_and_fills_are_marked_and_each_fill_counts_once(kalshi, serve):
    kalshi.exchange.place_outside(HOLD, "ask", 2, "0.49")  # 2 NO, from before Signoff looked
    kalshi.exchange.clock.advance(3600)
    rig = await serve()
    agent = await rig.add_agent(approval="auto")
    await agent.place(10, "0.64", symbol=FED)
    resting = kalshi.exchange.place_outside(FED, "bid", 8, "0.40")
    kalshi.exchange.fill(resting.id, "1.5")
    kalshi.exchange.place_outside(FED, "bid", 1, "0.63")  # never seen open
    for seconds in (0, 1, 1, 120, 120):
        await catch_up(rig, seconds)
    assert await held(rig) == {
        (FED, "yes"): (Decimal("12.5"), {None: Decimal("2.5"), "scout": 10}),
        (HOLD, "no"): (2, {None: 2}),
    }
    [order] = (await rig.operator.overview()).orders
    assert (order.agent, order.resting_count) == (None, Decimal("6.5"))
    assert [len(await rig.journal(kind)) for kind in ("order.outside", "fill", "position.gap")] == [2, 4, 0]

    kalshi.exchange.settle(FED, 1)
    for seconds in (1, 120):
        await catch_up(rig, seconds)
    assert list(await held(rig)) == [(HOLD, "no")]
    [account] = (await rig.operator.overview()).accounts
    assert account.day_pnl_usd == 10 - Decimal("6.3675") - Decimal("0.162")  # less the cost and the fees


async def test_a_resting_sell_is_cancelled_when_it_would_open_the_other_side(kalshi, serve):
    rig = await serve()
    agent = await rig.add_agent(approval="auto")
    with refused(Code.INSUFFICIENT_POSITION):
        await agent.place(10, "0.70", symbol=FED, action="sell")
    await agent.place(10, "0.64", symbol=FED)
    await catch_up(rig, 10)
    await agent.place(10, "0.70", symbol=FED, action="sell")
    kalshi.exchange.place_outside(FED, "ask", 10, "0.60")  # the owner sells them first
    assert len(kalshi.exchange.resting) == 1
    await catch_up(rig)
    assert kalshi.exchange.resting == {}


async def test_an_account_is_read_only_until_trading_is_set(kalshi, serve):
    outside = kalshi.exchange.place_outside(FED, "bid", 5, "0.30")
    rig = await serve(trading=False)
    await catch_up(rig)
    scout = await rig.connect(approval="auto")
    await scout.refused("trading_disabled", "place_order", **await scout.staged(FED))
    [order] = (await scout.ok("get_open_orders"))["orders"]
    await scout.refused("order_not_yours", "cancel_order", order_id=order["order_id"])
    wide = await rig.connect("wide", account_wide=True)
    await wide.refused("trading_disabled", "cancel_order", order_id=order["order_id"])
    await wide.ok("cancel_all_orders")
    await wide.ok("set_deadman", ttl_ms=1000)
    await catch_up(rig, 2)
    assert await rig.journal("deadman.fired")
    assert list(kalshi.exchange.resting) == [outside.id]
    assert all(call.route.startswith("GET") for call in kalshi.calls)


async def test_the_default_toolset_works_and_no_key_shows_anywhere(kalshi, serve, caplog):
    caplog.set_level(logging.DEBUG)
    rig = await serve(order_expiry_s=3600)
    scout = await rig.connect()
    [market] = (await scout.ok("list_markets", query="fed cut"))["markets"]
    which = {"instrument_id": market["instrument_id"]}
    assert pick((await scout.ok("get_market", **which))["top_of_book"], "best_yes_bid", "best_yes_ask") == (
        6100,
        6300,
    )
    assert (await scout.ok("get_orderbook", **which))["no_bids"][0] == {"price_pips": 3700, "count": 3.25}
    assert len((await scout.ok("get_candles", **which))["bars"]) == 5
    assert len((await scout.ok("get_trades", **which, limit=2))["trades"]) == 2
    off_tick = await scout.refused("invalid_price", "stage_order", **await scout.order(FED, price_pips=6250))
    assert "$0.62 or $0.63" in off_tick["error"]

    placed = await scout.place(FED, side="no", price_pips=3900)
    ticket = await rig.operator.ticket(placed["pending_id"])
    assert "1 h after it is sent" in ticket.if_down[0].sentence[-1].text and kalshi.received() == []
    await approve(rig, placed)
    order = (await scout.ok("get_request", pending_id=placed["pending_id"], wait_s=5))["order"]
    await catch_up(rig)
    [fill], [position] = (
        (await scout.ok("get_fills"))["fills"],
        (await scout.ok("get_positions"))["positions"],
    )
    assert pick(fill, "api_side", "your_action", "price_pips", "count") == ("no", "buy", 3900, 3.25)
    assert pick(position, "no_position", "no_avg_price_pips") == (3.25, 3900)
    await scout.ok("cancel_order", order_id=order["order_id"])
    assert kalshi.exchange.resting == {}
    await catch_up(rig)

    for name, tool in scout.tools.items():
        required = tool.input_schema.get("required", [])
        if tool.annotations.read_only_hint and set(required) <= set(which) and name != "get_request":
            await scout.ok(name, **(which if required else {}))

    echo = JSONResponse(
        {"error": {"code": "authentication_error", "details": f"bad key {kalshi.key_id}"}}, 401
    )
    for route in (PLACE, "GET /portfolio/balance"):
        kalshi.fail(route, echo, times=99)
    placed = await scout.place(FED)
    await approve(rig, placed)
    await scout.ok("get_request", pending_id=placed["pending_id"], wait_s=5)
    await catch_up(rig)
    await scout.refused("venue_unavailable", "get_account")
    shown = [scout.answers, await rig.journal(), await rig.operator.overview()]
    assert all("bad key [secret]" in str(each) for each in shown)
    files = [
        file.read_bytes()
        for file in rig.home.path.iterdir()
        if file.is_file() and file != rig.home.config_file
    ]
    for secret in (kalshi.key_id, pem_of(kalshi.key).splitlines()[1]):
        assert secret not in str([shown, caplog.text, files])


async def test_ten_agents_cost_no_more_reads_than_one(kalshi, serve):
    rig = await serve()
    await catch_up(rig, 5)  # past the second look at what was placed before the start
    tokens = [(await rig.add_agent(f"agent-{number}")).token for number in range(10)]
    agents = await asyncio.gather(*map(rig.connect.with_token, tokens))
    which = {"instrument_id": await rig.instrument_id(FED)}

    async def look_around(agent):
        await agent.ok("list_markets", query="fed")
        await agent.ok("get_market", **which)
        for name in ("get_account", "get_positions", "get_open_orders"):
            await agent.ok(name)
        await agent.stage(FED)

    reads = []
    for some in (agents[:1], agents):
        rig.clock.advance(7200)
        kalshi.calls.clear()
        await asyncio.gather(*map(look_around, some))
        reads.append(Counter(call.route for call in kalshi.calls))
    assert reads[0] == reads[1] and reads[0].total() > 0


async def test_a_venue_that_hangs_delays_no_other_account(kalshi, serve):
    rig = await serve(FROZEN_PAPER)
    stuck, free = (
        await rig.add_agent("stuck", "kalshi", approval="auto"),
        await rig.add_agent("free", "paper"),
    )
    submission = await stuck.staged(10, "0.50", symbol=FED)
    kalshi.answering.clear()
    sending, reconciling = asyncio.create_task(stuck.submit(submission)), asyncio.create_task(rig.tick())

    async def has_reached_kalshi():
        return kalshi.received()

    await eventually(has_reached_kalshi)
    assert (await rig.approve(await free.place())).state is State.ACCEPTED
    assert len((await rig.operator.overview()).accounts) == 2
    assert not sending.done() and not reconciling.done()
    kalshi.answering.set()
    assert (await sending).state is State.ACCEPTED
    await reconciling


async def test_one_agents_no_closes_anothers_yes_and_leaves_nothing_to_settle(kalshi, serve):
    rig = await serve()
    for name, side, price in (("bull", "yes", "0.63"), ("bear", "no", "0.39")):
        await (await rig.add_agent(name, approval="auto")).place(2, price, symbol=FED, side=side)
    await catch_up(rig, 5)
    kalshi.exchange.settle(FED, "1")
    kalshi.exchange.settlements.clear()  # whether it lists one for a flat position is not documented

    for _ in range(2):
        await catch_up(rig, 120)

    gains = {entry.agent: entry.data["realised_usd"] for entry in await rig.journal("fill", "settlement")}
    assert (gains, await held(rig)) == ({"bull": "-0.04"}, {})
