"""What goes to ParlayX, and what is made of each answer."""

from decimal import Decimal

import pytest
from starlette.responses import HTMLResponse, JSONResponse

from signoff_server.venues.protocol import Accepted, Refused, Unknown
from signoff_shared.codes import Code
from tests.support.rig import refused
from tests.venues.parlayx import listings
from tests.venues.parlayx.exchange import iso
from tests.venues.parlayx.stand_in import SEED, error
from tests.venues.support import DroppedReply


async def test_only_a_known_refusal_counts_as_not_placed(on):
    harness = await on("polymarket")
    for reply, expected in [
        (error(400, "INSUFFICIENT_BALANCE"), Code.INSUFFICIENT_BALANCE),
        (error(400, "INVALID_REQUEST", f"bad {SEED}\x1b[2J"), Code.VENUE_REFUSED),
        (error(403, "FORBIDDEN"), Code.VENUE_REFUSED),
        (error(503, "AUTH_UNAVAILABLE"), Code.VENUE_UNAVAILABLE),
        (error(500, "INTERNAL_ERROR"), None),
        (error(422, "IDEMPOTENCY_CONFLICT"), None),
        (error(400, "A_CODE_OF_NEXT_YEAR"), None),
        (HTMLResponse("<h1>Forbidden</h1>", 403), None),
        (JSONResponse({"orderId": "not a uuid"}), None),
        (error(429, "RATE_LIMITED"), Code.VENUE_UNAVAILABLE),
    ]:
        before = await harness.received()
        harness.stand_in.fail_next(reply, acts=False)
        answer = await harness.send(harness.resting())
        assert answer.code is expected if expected else isinstance(answer, Unknown), reply.body
        assert SEED not in answer.reason and answer.reason.isprintable()
        assert await harness.received() == before + 1


async def test_an_order_goes_under_its_stored_key_and_within_what_was_approved(on):
    harness = await on("polymarket")
    prepared = await harness.prepare(harness.terms(Decimal("0.633"), tif="ioc", count=Decimal("7.77")))
    answer = await harness.venue.send(prepared)
    [call] = harness.stand_in.submitted()
    expiry = {"type": "GTD", "expiresAt": iso(harness.clock() + 240 * 10**9).replace(".000", "")}
    limit = {"tokenId": listings.OVER, "side": "BUY", "type": "LIMIT", "postOnly": False}
    assert call.key == prepared.identity
    assert call.body == limit | {"size": "7.77", "price": "0.633", "timeInForce": expiry}
    assert (answer.order.status, answer.order.filled_count) == ("filled", Decimal("7.77"))
    with refused(Code.NOT_SUPPORTED):
        await harness.prepare(harness.terms(harness.crossing_price, tif="fok"))


@pytest.mark.parametrize("exchange", ["polymarket", "kalshi", "limitless"])
async def test_an_ioc_buy_at_a_better_price_gets_no_more_than_its_count(on, exchange):
    harness = await on(exchange)
    await harness.place(harness.terms(Decimal("0.90"), tif="ioc", count=Decimal(100)))
    assert await harness.held() == {(harness.market_ref, "yes"): 100}


@pytest.mark.parametrize(
    ("expiry_s", "good_for_s", "sent_s"),
    [
        (600, None, 600),
        (9000, None, 9000),
        (600, 300, 300),
        (600, 900, 600),
        (None, 10, 120),
        (None, 40 * 86400, None),
    ],
)
async def test_a_resting_order_expires_at_the_exchange(on, expiry_s, good_for_s, sent_s):
    harness = await on("kalshi")
    await harness.restart(order_expiry_s=expiry_s)
    now_s = harness.clock() // 10**9
    await harness.send(harness.resting(good_till_s=good_for_s and now_s + good_for_s))
    expected = (
        {"type": "GTD", "expiresAt": iso((now_s + sent_s) * 10**9).replace(".000", "")}
        if sent_s
        else {"type": "GTC"}
    )
    assert harness.last_body()["timeInForce"] == expected
    said = {600: "10 min", 9000: "150 min"}.get(expiry_s)
    assert (
        said in harness.venue.capabilities.protection
        if said
        else "min" not in harness.venue.capabilities.protection
    )


async def test_what_an_exchange_cannot_hold_to_its_terms_is_never_sent(on):
    kalshi, limitless, prophetx = await on("kalshi"), await on("limitless"), await on("prophetx")
    for harness, terms in [
        (kalshi, kalshi.terms(kalshi.selling_price, "sell", tif="ioc", reduce_only=True)),
        (limitless, limitless.resting(tif="fok")),
        (prophetx, prophetx.terms(Decimal("0.45"))),
        (prophetx, prophetx.resting(count=Decimal("0.01"))),
    ]:
        market = await harness.venue.market(harness.market_ref)
        assert isinstance(await harness.venue.would_refuse(market, terms), Refused)
        with refused(Code.VENUE_REFUSED):
            await harness.prepare(terms)


async def test_an_unreconciled_order_is_read_back_by_its_id_until_parlayx_knows(on):
    harness = await on("prophetx")
    harness.stand_in.fail_next(
        lambda order: error(409, "ORDER_RECONCILIATION_REQUIRED", orderId=order["orderId"]), acts=True
    )
    prepared = await harness.prepare(harness.resting())
    assert isinstance(await harness.venue.send(prepared), Unknown)
    await harness.restart()
    assert await harness.venue.find(prepared) is None
    [order] = harness.exchange.orders.values()
    assert (await harness.venue.cancel(order.id, harness.market_ref)).status == "open"
    order.status = "REJECTED"
    assert isinstance(await harness.venue.find(prepared), Refused)


async def lose(harness, *, arrives):
    prepared = await harness.prepare(harness.resting())
    harness.stand_in.fail_next(DroppedReply(), acts=arrives)
    assert isinstance(await harness.venue.send(prepared), Unknown)
    return prepared


async def test_lost_twins_are_found_only_if_there_is_an_order_for_each(on):
    harness = await on("limitless")
    first, second = await lose(harness, arrives=True), await lose(harness, arrives=True)
    found = [(await harness.venue.find(each)).order.ref for each in (second, first)]
    assert found[::-1] == list(harness.exchange.orders)

    harness.clock.advance(300)
    first, second = await lose(harness, arrives=False), await lose(harness, arrives=True)
    assert [await harness.venue.find(each) for each in (first, second)] == [None, None]


async def test_a_lost_order_is_not_mistaken_for_one_made_outside(on):
    harness = await on("polymarket")
    await harness.send(harness.resting())
    outside = harness.last_body()
    harness.exchange.submit(outside)
    await harness.venue.open_orders()
    prepared = await lose(harness, arrives=False)
    assert await harness.venue.find(prepared) is None
    harness.clock.advance(61)
    harness.exchange.submit(outside)
    assert await harness.venue.find(prepared) is None


async def test_an_order_whose_read_back_fails_counts_as_open_until_it_is_read(on):
    harness = await on("polymarket")
    prepared = await harness.prepare(harness.crossing())
    harness.stand_in.fail_next(error(403, "FORBIDDEN"), acts=False, method="GET", path_end="")
    answer = await harness.venue.send(prepared)
    assert isinstance(answer, Accepted) and (answer.order.status, answer.order.filled_count) == ("open", 0)
    assert (await harness.read(answer.order)).status == "filled"


async def test_a_fill_is_found_however_old_its_order_and_however_late_its_record(on):
    harness = await on("polymarket")
    old = await harness.place(harness.resting())
    for _ in range(3):
        harness.clock.advance(3600)
        await harness.cancel(await harness.place(harness.resting()))
        assert await harness.venue.fills(0) == []
    harness.exchange.fill_lag_ns = 5 * 10**9
    await harness.fill_resting(old)
    await harness.restart()
    since_ns = harness.clock()
    assert await harness.venue.fills(since_ns) == []
    harness.clock.advance(5)
    assert [fill.order_ref for fill in await harness.venue.fills(since_ns)] == [old.ref]

    calls = len(harness.stand_in.calls)
    await harness.venue.fills(since_ns)
    assert [call.path for call in harness.stand_in.calls[calls:]] == ["/v1/polymarket/orders"]


async def test_a_partial_fill_that_limitless_does_not_tell_shows_once_the_position_does(on):
    harness = await on("limitless")
    order = await harness.place(harness.resting())
    harness.exchange.fill(harness.exchange.orders[order.ref], 4)
    await harness.venue.positions()
    [after] = await harness.venue.open_orders()
    assert (after.status, after.filled_count) == ("open", 4)
    [cash] = await harness.venue.balances()
    assert (cash.available_usd, cash.held_usd) == (995, 3)


async def test_a_decrease_that_a_fill_has_overtaken_is_no_error(on):
    harness = await on("kalshi")
    order = await harness.place(harness.resting())
    harness.exchange.fill(harness.exchange.orders[order.ref], 8)
    assert (await harness.venue.decrease(order.ref, order.market_ref, Decimal(5))).filled_count == 8


async def test_a_fill_recorded_after_the_desk_has_moved_on_is_reported_but_none_from_before_it_began(on):
    harness = await on("polymarket")
    order, clock, venue = await harness.place(harness.resting()), harness.clock, harness.venue
    harness.exchange.fill(harness.exchange.orders[order.ref], 3)
    clock.advance(60)
    assert await venue.fills(clock()) == []

    harness.exchange.fill_lag_ns = 100 * 10**9
    await harness.fill_resting(order)
    clock.advance(80)
    since_ns = clock()
    assert await venue.fills(since_ns) == []
    clock.advance(20)
    assert [fill.count for fill in await venue.fills(since_ns)] == [7]

    await harness.restart()
    assert [fill.count for fill in await harness.venue.fills(since_ns)] == [7]
    assert await harness.venue.fills(clock()) == []
