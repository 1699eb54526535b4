"""What the adapter sends, and what it makes of Alpaca's answers."""

from decimal import Decimal

import pytest
from starlette.responses import JSONResponse, RedirectResponse

from signoff_server.core.records import MarketQuery
from signoff_server.venues.protocol import Accepted, Refused, Unknown
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from tests.support.rig import refused
from tests.venues.alpaca.data_routes import STOCK_SNAPSHOTS
from tests.venues.alpaca.listings import (
    AAPL,
    BTC,
    DELISTED,
    NOT_IN_DOLLARS,
    OPTION,
    PENNY,
    SPY,
    UNTRADABLE,
    WHOLE,
)
from tests.venues.alpaca.stand_in import html_error
from tests.venues.alpaca.trading_routes import ACCOUNT, CANCEL, ORDER, PLACE, POSITIONS
from tests.venues.support import DroppedReply, Loopback

D = Decimal


@pytest.mark.parametrize(
    ("symbol", "count", "price", "tif"),
    [
        (AAPL, "0.123456789", "190.01", "day"),
        (SPY, "1E+1", "4.9E+2", "gtc"),
        (WHOLE, "1", "450.10", "fok"),
        (PENNY, "100", "0.4999", "day"),
        (BTC, "0.000204026", "73667.30052", "gtc"),
    ],
)
async def test_an_order_arrives_as_a_limit_order_on_its_own_terms(broker, harness, symbol, count, price, tif):
    harness.market_ref = symbol
    await harness.place(harness.terms(D(price), count=D(count), tif=tif))
    order, body = broker.last_order, harness.alpaca.received()[0].body
    assert (order.symbol, order.type, order.qty, order.limit_price) == (symbol, "limit", D(count), D(price))
    assert (order.time_in_force, order.extended_hours) == (tif, False)
    assert "E" not in body["qty"] + body["limit_price"]


@pytest.mark.parametrize(
    ("symbol", "count", "price", "more", "words"),
    [
        (OPTION, 1, 5, {}, "is an option"),
        (NOT_IN_DOLLARS, 1, "0.03", {}, "not quoted in dollars"),
        (UNTRADABLE, 1, 30, {}, "not tradable"),
        (DELISTED, 1, 50, {}, "delisted"),
        (WHOLE, "0.5", 450, {"tif": "day"}, "steps of 1."),
        (AAPL, "0.5", 190, {"tif": "gtc"}, "day"),
        (AAPL, "0.001", 190, {"tif": "day"}, "$1"),
        (AAPL, 1, "190.001", {}, "$190.01"),
        (AAPL, 1, 190, {"post_only": True}, "post-only"),
        (BTC, "0.01", 70_000, {"tif": "day"}, "gtc or ioc"),
        (BTC, "0.0001", 70_000, {}, "$10"),
    ],
)
async def test_what_cannot_be_traded_is_refused_by_name_and_not_sent(
    harness, symbol, count, price, more, words
):
    harness.market_ref = symbol
    with pytest.raises(Refusal) as caught:
        await harness.prepare(harness.terms(D(price), count=D(count), **more))
    assert words in caught.value.cause and await harness.received() == 0


@pytest.mark.parametrize(
    "reply",
    [
        DroppedReply(),
        html_error(504),
        html_error(408),
        html_error(200),
        JSONResponse({"code": 50010000, "message": "internal server error occurred"}, 500),
        JSONResponse({}),
    ],
    ids=["dropped", "504", "408", "200 as a page", "500", "200 with no order"],
)
async def test_an_unclear_reply_is_looked_up_by_client_id_and_never_resent(alpaca, broker, harness, reply):
    prepared = await harness.prepare(harness.crossing())
    alpaca.fail(PLACE, reply, after_acting=True)
    assert isinstance(await harness.venue.send(prepared), Unknown)
    assert await harness.venue.find(prepared) is None  # a 404, since reads lag
    await harness.catch_up()
    order = (await harness.venue.find(prepared)).order
    assert (order.ref, order.status, await harness.received()) == (broker.last_order.id, "filled", 1)


async def test_a_429_is_not_placed_and_not_retried(alpaca, broker, harness):
    prepared = await harness.prepare(harness.crossing())
    alpaca.leave_calls(0)
    answer = await harness.venue.send(prepared)
    assert isinstance(answer, Refused) and "rate limit" in answer.reason
    assert (await harness.received(), broker.orders) == (1, {})


async def test_an_order_that_is_rejected_after_its_200_ends_unfilled(alpaca, broker, harness):
    broker.rejects, broker.routing_s = 1, 3
    order = await harness.place(harness.resting())
    assert order.status == "open"
    alpaca.clock.advance(3)
    after = await harness.read(order)
    assert (after.status, after.filled_count) == ("canceled", 0)


async def test_a_wash_trade_is_refused_in_words(broker, harness):
    broker.place(AAPL, "buy", 10)
    broker.place(AAPL, "sell", 1, stop_price=150)
    await harness.catch_up()
    assert await harness.refusal(harness.resting()) is Code.SELF_TRADE


@pytest.mark.parametrize(
    "status",
    ["pending_cancel", "pending_replace", "done_for_day", "stopped", "suspended", "calculated", "held"],
)
async def test_an_order_that_may_still_fill_is_open(broker, harness, status):
    order = await harness.place(harness.resting())
    broker.end(order.ref, status)
    await harness.catch_up()
    assert (await harness.read(order)).status == "open"
    assert [each.ref for each in await harness.venue.open_orders()] == [order.ref]


async def test_a_cancel_is_not_done_until_a_read_shows_it_and_a_fill_can_beat_it(alpaca, broker, harness):
    alpaca.lag_s, broker.cancel_s = 0, 5
    order = await harness.place(harness.resting())
    assert (await harness.venue.cancel(order.ref, AAPL)).status == "open"
    assert [call.status for call in alpaca.received(CANCEL)] == [204]
    broker.fill(order.ref, 4)
    alpaca.clock.advance(5)
    after = await harness.read(order)
    assert (after.status, after.filled_count) == ("canceled", 4)


async def test_a_cancel_whose_reply_is_lost_is_settled_by_a_read(alpaca, harness):
    alpaca.lag_s = 0
    order, other = await harness.place(harness.resting()), await harness.place(harness.resting())
    alpaca.drop_replies(CANCEL)
    assert (await harness.venue.cancel(order.ref, AAPL)).status == "canceled"
    alpaca.fail(CANCEL, html_error(503))
    with refused(Code.VENUE_UNAVAILABLE):
        await harness.venue.cancel(other.ref, AAPL)


async def test_a_replaced_order_is_followed_even_after_a_restart(alpaca, broker, harness):
    alpaca.lag_s = 0
    order = await harness.place(harness.resting())
    broker.fill(order.ref, 2)
    second = broker.replace(order.ref, limit_price=191)
    broker.fill(second.id, 3)
    third = broker.replace(second.id, limit_price=192)
    await harness.restart()
    [listed] = await harness.venue.open_orders()
    assert (listed.ref, listed.identity) == (order.ref, order.identity)
    assert (listed.count, listed.filled_count, listed.limit_price) == (10, 5, 192)
    assert [fill.order_ref for fill in await harness.venue.fills(0)] == [order.ref] * 2
    await harness.restart()
    assert (await harness.venue.cancel(order.ref, AAPL)).status == third.status == "canceled"


async def test_no_order_or_fill_is_lost_between_pages(alpaca, broker, harness):
    resting = [broker.place(PENNY, "buy", 1, "0.4") for _ in range(501)]
    big = broker.place(AAPL, "buy", 11, 190)
    for _ in range(101):  # all in one millisecond
        broker.fill(big.id, "0.1")
    await harness.catch_up()
    assert {each.ref for each in await harness.venue.open_orders()} == {each.id for each in (*resting, big)}
    assert len({fill.ref for fill in await harness.venue.fills(0)}) == 101


async def test_outside_orders_with_no_limit_or_no_count_are_listed(broker, harness):
    broker.place(AAPL, "buy", 5)
    broker.place(AAPL, "sell", 2, stop_price=150)
    broker.routing_s = 60
    broker.place(SPY, "buy", notional="1000.02")
    broker.place(BTC, "buy", "0.01")
    await harness.catch_up()
    listed = {(each.market_ref, each.count, each.limit_price) for each in await harness.venue.open_orders()}
    assert listed == {(AAPL, 2, 150), (SPY, 2, D("500.01")), (BTC, D("0.01"), 80_010)}


async def test_room_is_kept_for_a_cancel_when_the_budget_runs_low(alpaca, harness):
    order = await harness.place(harness.resting())
    alpaca.lag_s = 0
    alpaca.leave_calls(40)
    with refused(Code.VENUE_UNAVAILABLE):
        for _ in range(40):
            await harness.venue.positions()
    with refused(Code.VENUE_UNAVAILABLE):
        await harness.prepare(harness.resting())
    assert (await harness.venue.cancel(order.ref, AAPL)).status == "canceled"
    assert 429 not in {call.status for call in alpaca.calls}
    alpaca.clock.advance(60)
    assert isinstance(await harness.send(harness.resting()), Accepted)


@pytest.mark.parametrize("status", [302, 307])
async def test_no_redirect_is_followed(alpaca, harness, status):
    reached = []

    async def elsewhere(scope, receive, send):
        reached.append(scope["headers"])
        await JSONResponse({})(scope, receive, send)

    order, prepared = await harness.place(harness.resting()), await harness.prepare(harness.resting())
    async with Loopback(elsewhere) as other:
        for route in (PLACE, CANCEL, ORDER, POSITIONS, ACCOUNT, STOCK_SNAPSHOTS):
            alpaca.fail(route, RedirectResponse(other.url, status), times=9)
        venue = harness.venue
        assert not isinstance(await venue.send(prepared), Accepted)
        for call in (venue.cancel(order.ref, AAPL), venue.positions(), venue.book(AAPL)):
            with refused(Code.VENUE_UNAVAILABLE) as caught:
                await call
            assert "redirect" in caught.value.cause
        assert "failed" in {finding.verdict for finding in await venue.checkup()}
    assert reached == []


@pytest.mark.parametrize(
    ("host", "key", "words"), [("live", "demo", "paper key"), ("demo", "live", "live key")]
)
async def test_a_key_on_the_wrong_host_is_named_as_that(alpaca, harness, host, key, words):
    alpaca.environment = host
    await harness.restart(key=key)
    [finding] = await harness.venue.checkup()
    assert finding.verdict == "failed" and words in finding.detail and "environment" in finding.fix
    with refused(Code.VENUE_UNAVAILABLE) as caught:
        await harness.venue.markets(MarketQuery())
    assert words in caught.value.cause
