"""The close of the market, IOCs that go as day orders, and getting out, at the stand-in."""

import asyncio
from decimal import Decimal as D

import pytest
from starlette.responses import JSONResponse

from signoff_server.alerts.wording import about_entry
from signoff_shared.api.drafts import CloseDraft, FlattenDraft, ProtectDraft
from signoff_shared.api.sentences import read
from tests.support.exits import assert_audit_passes, holder
from tests.support.rig import eventually, yes_to
from tests.venues.alpaca.listings import AAPL, BTC, OPTION, SPY
from tests.venues.alpaca.trading_routes import CANCEL, CLOCK, ORDER


@pytest.fixture
async def time_passes(rig):
    """A close waits for its fills, which the stand-in shows a second late."""

    async def run():
        while True:
            await asyncio.sleep(0.1)
            rig.clock.advance(0.5)

    task = asyncio.create_task(run())
    yield
    task.cancel()


async def bought(rig, count=10, price="200.02", symbol=AAPL):
    scout = await holder(rig, count=count, price=price, symbol=symbol)
    await rig.catch_up()
    return scout


async def test_an_order_at_the_market_has_its_chance_and_is_then_canceled_even_after_a_restart(rig, broker):
    scout = await rig.add_agent(approval="auto", max_order_usd=1000)
    broker.routing_s = 2
    await scout.place("0.5", None, symbol=AAPL)
    await rig.tick()
    await rig.catch_up(2)
    assert (broker.last_order.time_in_force, broker.last_order.status) == ("day", "filled")

    await scout.place(2, None, symbol=AAPL)
    broker.quote(AAPL, "210", "210.02")
    await rig.restart()
    await rig.catch_up(3)
    assert (broker.last_order.time_in_force, broker.last_order.status) == ("day", "new")
    await rig.catch_up(1)
    await rig.catch_up(1)
    assert (broker.last_order.status, await rig.held()) == ("canceled", {(AAPL, "scout"): D("0.5")})


async def test_a_close_cancels_what_would_be_a_wash_trade_and_leaves_nothing(rig, broker, time_passes):
    scout = await bought(rig, "3.123456789")
    broker.place(AAPL, "buy", 1, stop_price=250)
    broker.routing_s = 600
    broker.place(AAPL, "buy", 1)  # a market order, which is first seen at $200.02
    broker.routing_s = 0
    await rig.catch_up()
    broker.quote(AAPL, "220", "220.02")
    await scout.place(1, "215", symbol=AAPL)
    await rig.catch_up(3)
    outcome = await rig.send(CloseDraft(market=AAPL))
    await rig.catch_up()
    assert (outcome.positions_left, broker.held(), broker.open_orders()) == ([], {}, [])
    await assert_audit_passes(rig)


async def test_a_flatten_closes_a_short_and_a_coin_and_says_why_an_option_stays(rig, broker, time_passes):
    await bought(rig, "0.000204026", "80010", BTC)
    broker.place(SPY, "sell", 2)
    broker.place(OPTION, "buy", 1)
    await rig.catch_up()
    await rig.catch_up()
    ticket = await rig.operator.draft(CloseDraft(market=SPY))
    assert read(ticket.legs[0].stakes[0], 0).startswith("Costs $1,000.02")
    [left] = (await rig.carry_out(FlattenDraft())).positions_left
    assert "is an option, and Signoff does not trade options" in left
    assert list(broker.held()) == [OPTION]
    await assert_audit_passes(rig)


async def test_a_wide_quote_at_night_trips_nothing_and_a_gap_past_the_worst_price_is_told(rig, broker):
    await bought(rig)
    await rig.set_limits("alpaca", max_daily_loss_usd=50)
    await rig.carry_out(ProtectDraft(market=AAPL, stop_price=D(190)))
    await rig.go_to("2026-03-02 18:00")
    broker.quote(AAPL, "100", "300")
    await rig.catch_up(3600)
    overview = await rig.operator.overview()
    assert (overview.positions[0].mark, overview.alerts, len(broker.orders)) == (200, [], 1)

    await rig.go_to("2026-03-03 09:30")
    assert [stop.state for stop in (await rig.operator.overview()).positions[0].stops] == ["armed"]
    broker.quote(AAPL, "170", "170.04")

    async def failures():
        await rig.catch_up()
        return await rig.journal("stop.failed")

    [failed] = await eventually(failures)
    assert "leaves 10 shares of AAPL unprotected" in failed.summary
    assert "no more within $180.50" in failed.summary


async def test_an_order_that_is_answered_only_after_the_close_is_canceled(rig, broker, monkeypatch):
    scout, venue = await rig.add_agent(approval="auto", max_order_usd=1000), rig.desk.accounts["alpaca"].venue
    await rig.go_to("2026-03-02 15:59:45")
    place = broker.place

    def place_late(*terms, **more):
        rig.clock.advance(16)
        return place(*terms, **more)

    monkeypatch.setattr(broker, "place", place_late)
    await scout.place(1, "199", symbol=AAPL, tif="gtc")
    await rig.catch_up()
    await rig.catch_up()
    assert (broker.last_order.status, await venue.open_orders()) == ("canceled", [])


async def test_a_close_of_a_fraction_that_misses_its_limit_is_told_once_it_has_ended(
    rig, broker, time_passes
):
    await bought(rig, "0.5")
    decision = yes_to(await rig.operator.draft(CloseDraft(market=AAPL, limit_price=D(199))))
    broker.quote(AAPL, "198", "198.04")
    outcome = await rig.act(decision)
    assert outcome.positions_left == ["0.5 shares of AAPL: #2 found no more within $199.00."]
    assert broker.open_orders() == []


async def test_a_stop_that_meets_an_outside_buy_not_yet_seen_tries_again(rig, broker):
    await bought(rig)
    await rig.carry_out(ProtectDraft(market=AAPL, stop_price=D(190)))
    broker.quote(AAPL, "189", "189.04")
    rig.clock.advance(3)
    broker.place(AAPL, "buy", 1, 185)
    await rig.tick()
    await eventually(lambda: rig.journal("request.refused"))

    async def ends():
        await rig.catch_up(3)
        return await rig.journal("stop.ended", "stop.failed")

    assert ([each.kind for each in await eventually(ends)], broker.held()) == (["stop.ended"], {})


async def test_a_close_that_waits_and_never_fills_is_told_and_so_is_why_an_order_ended(alpaca, rig, broker):
    scout = await bought(rig)
    broker.rejects, broker.routing_s = 1, 2
    rejected = await scout.place(1, "190", symbol=AAPL)
    await rig.go_to("2026-03-02 18:00")
    assert "then rejected it" in (await rig.read(rejected)).legs[0].order.cancel_reason

    await rig.send(CloseDraft(market=AAPL, limit_price=D(206)))
    await rig.catch_up()
    broker.cancel_s = 1  # the second takes the place of the first, whose cancel is slow to show
    second = asyncio.create_task(rig.send(CloseDraft(market=AAPL, limit_price=D(205))))

    async def is_read_twice():
        return [call.route for call in alpaca.calls[-3:]] == [CANCEL, ORDER, ORDER]

    await eventually(is_read_twice)
    rig.clock.advance(2)
    assert "waits for the open" in (await second).message
    await rig.go_to("2026-03-03 16:01")
    ends = await rig.journal("order.canceled")
    [told] = await rig.desk.store.read(lambda tx: [it for each in ends for it in about_entry(tx, each)])
    said = "".join(getattr(word, "text", word) for word in told.words)
    assert (told.kind, "did not sell 10 shares of AAPL" in said, "$205.00" in said) == ("flatten", True, True)


async def test_a_day_order_is_not_queued_when_only_alpacas_clock_says_shut(alpaca, rig, broker):
    scout = await rig.add_agent(approval="auto", max_order_usd=1000)
    times = {"timestamp": "2026-03-02T16:05:00-05:00", "next_close": "2026-03-03T16:00:00-05:00"}
    alpaca.fail(CLOCK, JSONResponse(times | {"is_open": False}))
    request = await scout.place(1, "199", symbol=AAPL)
    assert (request.state, broker.orders) == ("voided", {}) and "next open" in request.reason


async def test_an_agent_is_told_of_an_order_that_is_about_to_end_or_waits_for_the_open(rig, broker):
    scout = await rig.plain(approval="auto", max_order_usd=1000)

    async def place(**terms):
        shown = await scout.ok("preview_order", symbol=AAPL, action="buy", count=1, limit_price=199, **terms)
        return await scout.ok("place_order", confirm_token=shown["confirm_token"])

    assert "fills or is canceled within seconds" in (await place(tif="ioc"))["next_step"]

    async def listed():
        orders = (await scout.ok("list_orders"))["open"]
        return next(order for order in orders if order["order_id"] == resting["order_id"])

    resting = await place(tif="gtc")
    assert "waits" not in await listed()
    await rig.go_to("2026-03-02 18:00")
    assert (await listed())["waits"] == "waits for the open, Tue 3 Mar 2026 14:30 UTC"
    later = await scout.ok("get_request", pending_id=resting["pending_id"])
    assert "waits for the open, Tue 3 Mar" in later["next_step"] and "waits" not in resting["next_step"]
