"""Placing, finding, cancelling and decreasing: the places where an order could double or change sides."""

import asyncio
import time
from dataclasses import replace
from decimal import Decimal

import pytest
from starlette.responses import JSONResponse, RedirectResponse

from signoff_server.venues.protocol import Accepted, Refused, Unknown
from signoff_shared.clock import SECOND_NS
from signoff_shared.codes import Code
from tests.support.rig import eventually, refused
from tests.venues.kalshi.listings import BTC, CLOSED, FED, TENNIS
from tests.venues.kalshi.stand_in import CANCEL, DECREASE, PLACE, html_error, too_many_requests

ONE_ORDER = "GET /portfolio/orders/{order_id}"


@pytest.mark.parametrize(
    ("action", "side", "price", "sent"),
    [
        ("buy", "yes", "0.30", ("bid", "0.3000")),
        ("sell", "yes", "0.70", ("ask", "0.7000")),
        ("buy", "no", "0.30", ("ask", "0.7000")),
        ("sell", "no", "0.70", ("bid", "0.3000")),
    ],
)
async def test_every_order_is_sent_as_a_bid_or_an_ask_at_the_yes_price(harness, action, side, price, sent):
    answer = await harness.send(harness.terms(price, action, side, count="2.5"))
    body = harness.last_order()
    assert (body["side"], body["price"], body["count"]) == (*sent, "2.50")
    assert (answer.order.action, answer.order.side, answer.order.limit_price) == (
        action,
        side,
        Decimal(price),
    )


@pytest.mark.parametrize(
    ("price", "count", "code"), [("0.505", 1, Code.INVALID_PRICE), ("0.50", "1.005", Code.INVALID_COUNT)]
)
async def test_a_figure_that_would_have_to_be_rounded_is_refused(harness, price, count, code):
    with refused(code):
        await harness.prepare(harness.terms(price, count=count))


async def test_a_sell_cannot_open_the_other_side_if_kalshi_can_prevent_it(harness):
    await harness.place(harness.crossing(count=4))
    answer = await harness.send(harness.terms("0.60", "sell", tif="ioc"))
    assert (answer.order.status, answer.order.filled_count) == ("canceled", 4)
    assert harness.exchange.position(FED) == 0


async def test_reduce_only_is_refused_rather_than_dropped_where_kalshi_lacks_it(harness):
    terms = harness.terms("0.70", "sell", reduce_only=True)
    assert "ioc" in (await harness.venue.would_refuse(await harness.venue.market(FED), terms)).reason
    with refused(Code.VENUE_REFUSED):
        await harness.prepare(terms)


async def test_a_read_only_account_prepares_nothing(harness):
    await harness.restart(trading=False)
    with refused(Code.TRADING_DISABLED):
        await harness.prepare(harness.resting())


async def test_kalshi_ends_a_resting_order_at_the_earlier_of_its_two_expiries(harness):
    assert harness.venue.capabilities.protection.startswith("Nothing")
    await harness.restart(order_expiry_s=3600, cancel_on_pause=True)
    assert "1 h after it is sent" in harness.venue.capabilities.protection
    now_s = harness.clock() // SECOND_NS
    for good_till_s, expected_s in ((None, 3600), (now_s + 60, 60), (now_s + 9000, 3600)):
        await harness.send(harness.resting(good_till_s=good_till_s))
        assert harness.last_order()["expiration_time"] == now_s + expected_s
        assert harness.last_order()["cancel_order_on_pause"] is True
    assert (await harness.send(harness.crossing())).order.status == "filled"
    harness.clock.advance(3600)
    await harness.venue.status()
    await harness.catch_up()
    assert await harness.venue.open_orders() == []


async def test_an_order_that_meets_the_accounts_own_gives_way(harness):
    resting = await harness.place(harness.terms("0.62"))
    answer = await harness.send(harness.terms("0.38", side="no"))
    assert (answer.order.status, answer.order.filled_count) == ("canceled", 0)
    assert list(harness.exchange.resting) == [resting.ref]


@pytest.mark.parametrize(
    ("ticker", "price", "more", "code", "words"),
    [
        (FED, "0.50", {"count": 5000}, Code.INSUFFICIENT_BALANCE, "insufficient_balance"),
        (TENNIS, "0.40", {}, Code.INSUFFICIENT_BALANCE, "per shard"),
        (TENNIS, "0.40", {"count": "1.5"}, Code.INVALID_COUNT, "whole contracts"),
        (FED, "0.64", {"post_only": True}, Code.POST_ONLY_WOULD_CROSS, "post only cross"),
        (FED, "0.63", {"tif": "fok"}, Code.FOK_NOT_FILLABLE, "HTTP 409"),
        (CLOSED, "0.40", {}, Code.MARKET_CLOSED, "market_inactive"),
    ],
)
async def test_a_refusal_has_our_code_and_kalshis_words(harness, ticker, price, more, code, words):
    harness.market_ref = ticker
    answer = await harness.send(harness.terms(price, **more))
    assert answer.code is code and words in answer.reason


@pytest.mark.parametrize(
    ("response", "outcome"),
    [
        (too_many_requests(), Refused),
        (html_error(403), Refused),
        (JSONResponse({"msg": "gone"}, 410), Refused),
        (JSONResponse({"error": {"code": "order_already_exists"}}, 409), Unknown),
        (html_error(409), Unknown),
        (html_error(408), Unknown),
        (html_error(502), Unknown),
        (JSONResponse({"error": {"code": "insufficient_balance"}}, 500), Unknown),
        (html_error(200), Unknown),
        (JSONResponse({"order_id": "no counts"}, 201), Unknown),
        (RedirectResponse("/trade-api/v2/portfolio/events/orders"), Unknown),
    ],
)
async def test_only_a_documented_refusal_counts_as_not_placed_and_nothing_is_resent(
    harness, response, outcome
):
    harness.stand_in.fail(PLACE, response)
    answer = await harness.send(harness.crossing())
    assert type(answer) is outcome and "<" not in answer.reason
    assert await harness.received() == 1


async def test_a_resend_would_trade_twice_once_the_first_has_filled(harness):
    """Why nothing is ever resent."""
    resting, crossing = await harness.prepare(harness.resting()), await harness.prepare(harness.crossing())
    answers = [type(await harness.venue.send(each)) for each in (resting, resting, crossing, crossing)]
    assert answers == [Accepted, Unknown, Accepted, Accepted]
    assert harness.exchange.position(FED) == 2 * harness.count


async def test_a_lost_order_is_found_on_a_later_page_by_a_clock_that_runs_fast(harness):
    harness.skew_ns = 8 * SECOND_NS
    prepared = await harness.prepare(harness.terms("0.63", tif="ioc"))
    harness.stand_in.fail(PLACE, html_error(504), after_acting=True)
    await harness.venue.send(prepared)
    assert await harness.venue.find(prepared) is None
    for _ in range(6):
        harness.exchange.place_outside(FED, "bid", 10, "0.40")
    await harness.catch_up()
    order = (await harness.venue.find(prepared)).order
    assert (order.status, order.count, order.filled_count) == ("canceled", 10, Decimal("3.25"))


async def test_a_cancel_reaches_another_shard_before_reads_show_the_order(harness):
    harness.market_ref = BTC
    order = (await harness.send(harness.terms("0.031"))).order
    assert await harness.read(order) is None
    assert await harness.venue.cancel(order.ref, BTC) == replace(order, status="canceled")
    assert harness.exchange.resting == {} and harness.stand_in.received(CANCEL)[0].status == 200


async def test_a_cancel_is_believed_over_a_stale_read(harness):
    order = await harness.place(harness.resting())
    await harness.restart()
    assert (await harness.venue.cancel(order.ref, FED)).status == "canceled"
    assert (await harness.read(order)).status == "open"


async def test_a_cancel_that_raced_a_fill_is_not_confirmed_until_the_fill_shows(harness):
    order = await harness.place(harness.resting())
    harness.exchange.fill(order.ref, "2.5")
    assert (await harness.venue.cancel(order.ref, FED)).status == "open"
    await harness.catch_up()
    after = await harness.venue.cancel(order.ref, FED)
    assert (after.status, after.filled_count) == ("canceled", Decimal("2.5"))


async def test_a_cancel_that_fails_says_why_and_one_of_no_order_finds_none(harness):
    order = await harness.place(harness.resting())
    harness.stand_in.fail(CANCEL, html_error(503))
    with refused(Code.VENUE_UNAVAILABLE) as caught:
        await harness.venue.cancel(order.ref, FED)
    assert "HTTP 503" in caught.value.cause
    harness.routes.lag_s = 0
    harness.stand_in.drop_replies(CANCEL)
    assert (await harness.venue.cancel(order.ref, FED)).status == "canceled"
    assert await harness.venue.cancel("no-such-order", FED) is None


async def test_a_decrease_waits_for_the_fill_that_it_raced(harness):
    harness.market_ref = BTC
    order = await harness.place(harness.terms("0.031"))
    harness.exchange.fill(order.ref, 3)
    reads = len(harness.stand_in.received(ONE_ORDER))
    decreasing = asyncio.create_task(harness.venue.decrease(order.ref, BTC, Decimal(2)))

    async def has_read_back():
        return len(harness.stand_in.received(ONE_ORDER)) > reads

    await eventually(has_read_back)
    await harness.catch_up()
    after = await decreasing
    assert (after.status, after.count, after.filled_count) == ("open", 5, 3)
    assert await harness.venue.decrease(order.ref, BTC, Decimal(2)) == after
    assert [call.status for call in harness.stand_in.received(DECREASE)] == [200, 400]


async def test_the_preview_checks_the_cash_on_the_markets_own_shard(harness):
    market = await harness.venue.market(BTC)
    assert await harness.venue.would_refuse(market, harness.terms("0.50", count=200)) is None
    too_big = harness.terms("0.50", count=201)
    short = await harness.venue.would_refuse(market, too_big)
    assert short.code is Code.INSUFFICIENT_BALANCE
    assert "$100.50" in short.reason and "$100.00" in short.reason and "$1,000.00" in short.reason
    harness.exchange.place_outside(BTC, "ask", 100, "0.040")  # 100 NO, for nearly all of the shard's cash
    harness.clock.advance(5)
    assert await harness.venue.would_refuse(market, too_big.with_count(Decimal(100))) is None
    closed = await harness.venue.would_refuse(await harness.venue.market(CLOSED), harness.resting())
    assert closed.code is Code.MARKET_CLOSED


async def burst(harness, orders):
    market = await harness.venue.market(FED)

    async def place(number):
        prepared = await harness.venue.prepare(market, harness.resting(), f"{number:032x}")
        return await harness.venue.send(prepared)

    return [place(number) for number in range(orders)]


async def test_a_burst_waits_for_the_basic_tiers_tokens_and_a_cancel_goes_ahead_of_it(harness):
    order = await harness.place(harness.resting())
    await harness.restart(write_tokens_per_s=100)
    placing, started_s = await burst(harness, 14), time.monotonic()
    await asyncio.gather(*placing, harness.venue.cancel(order.ref, FED))
    assert time.monotonic() - started_s >= 0.42  # 142 tokens, from a bucket of 100
    writes = [call.route for call in harness.stand_in.calls if call.route in (PLACE, CANCEL)]
    assert writes[-2:] == [PLACE, PLACE] and len(writes) == 16


async def test_orders_over_kalshis_limit_are_refused_and_not_retried(harness):
    harness.stand_in.tokens_per_s = {"read": 200, "write": 20}
    answers = await asyncio.gather(*await burst(harness, 20))
    reasons = [answer.reason for answer in answers if not isinstance(answer, Accepted)]
    assert set(reasons) == {"Kalshi answered HTTP 429: too many requests."}
    assert {answer.code for answer in answers if not isinstance(answer, Accepted)} == {"venue_unavailable"}
    assert (await harness.received(), len(harness.exchange.orders)) == (20, 20 - len(reasons))
