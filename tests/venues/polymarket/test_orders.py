import asyncio
from decimal import Decimal

import pytest

from signoff_server.venues.protocol import Accepted, Refused, Unknown
from signoff_shared.clock import SECOND_NS
from signoff_shared.codes import Code
from tests.support.rig import refused
from tests.venues.polymarket.harness import connected
from tests.venues.polymarket.public_routes import error, reply
from tests.venues.polymarket.standin import CREDENTIALS, SECRETS, WALLETS, html
from tests.venues.polymarket.world import levels
from tests.venues.support import DroppedReply


def inside_200(words="", status="", order_id="", **more):
    return reply({"success": True, "errorMsg": words, "orderID": order_id, "status": status, **more})


@pytest.mark.parametrize("wallet_type", WALLETS)
async def test_each_wallet_trades_on_each_exchange_under_the_hash_that_it_stored(tmp_path, wallet_type):
    async with connected(tmp_path, wallet_type) as harness:
        for slug in ("fed-cut-march", "mayor-lee", "owls-foxes"):
            harness.use(slug)
            prepared = await harness.prepare(harness.terms(Decimal("0.39"), side="no"))
            order = (await harness.venue.send(prepared)).order
            assert (order.ref, order.status) == (prepared.identity, "filled")
            assert harness.world.ledger.shares[harness.market.tokens[1]] == 10
            assert not any(secret in prepared.payload for secret in SECRETS)
        assert len(await harness.held()) == 3 and await harness.cash_usd() < 1000


async def test_only_an_answer_that_proves_a_refusal_is_one(harness):
    prepared = await harness.prepare(harness.resting())
    cases = [
        (inside_200("not enough balance / allowance"), Code.INSUFFICIENT_BALANCE),
        (inside_200("no orders found to match with FAK order.", order_id="0x1"), Code.VENUE_REFUSED),
        (reply({"success": False, "errorMsg": "the market is not yet ready"}), Code.MARKET_CLOSED),
        (error(400, "Price (0.5) breaks minimum tick size rule: 0.1"), Code.INVALID_PRICE),
        (error(403, "Trading restricted in your region"), Code.VENUE_REFUSED),
        (html(403), Code.VENUE_REFUSED),
        (error(503, "post-only mode: only post-only orders and cancels are allowed"), Code.VENUE_REFUSED),
        (error(429, "Too Many Requests"), Code.VENUE_UNAVAILABLE),
        (error(500, "order timed out"), Code.VENUE_REFUSED),
        (error(500, "FOK orders are filled or killed"), Code.FOK_NOT_FILLABLE),
        (error(500, "there are no matching orders"), Code.VENUE_REFUSED),
        (error(500, "waiting for the order timed out"), None),
        (error(504, "order timed out"), None),
        (error(400, "order 0x1 is invalid. Duplicated."), None),
        (error(400, "context canceled"), None),
        (inside_200("order already exists"), None),
        (inside_200("could not insert order"), None),
        (inside_200("could not run the execution", order_id="0x1"), None),
        (error(400, "error delaying the order"), None),
        (inside_200("something else", status="live", order_id="0x1"), None),
        (inside_200(status="unmatched", order_id="0x1"), None),
        (inside_200(status="live"), None),
        (error(425, "the engine is restarting"), None),
        (error(500, "could not insert order"), None),
        (error(503, "upstream connect error"), None),
        *((html(status), None) for status in (200, 400, 502, 504)),
    ]
    for response, code in cases:
        harness.standin.answer_next("POST /order", response)
        answer = await harness.venue.send(prepared)
        assert (type(answer), getattr(answer, "code", None)) == (Refused if code else Unknown, code), (
            response.body
        )
    assert await harness.received() == len(cases)


async def test_the_venues_own_refusals_get_their_codes(harness):
    cases = {
        Code.INSUFFICIENT_BALANCE: harness.resting(count=Decimal(5000)),
        Code.INSUFFICIENT_POSITION: harness.terms(harness.selling_price, "sell"),
        Code.POST_ONLY_WOULD_CROSS: harness.terms(harness.crossing_price, post_only=True),
    }
    assert [(await harness.send(terms)).code for terms in cases.values()] == list(cases)
    harness.world.place_outside(harness.market.slug, "0.65", 101)
    all_or_none = harness.terms(harness.selling_price, "sell", tif="fok", count=Decimal(101))
    assert (await harness.send(all_or_none)).code is Code.FOK_NOT_FILLABLE
    await harness.restart(wallet_type="safe", wallet=WALLETS["safe"])
    assert "wallet_type" in (await harness.send(harness.resting())).reason


async def test_an_order_behind_an_error_page_is_found(harness):
    prepared = await harness.prepare(harness.resting())
    harness.standin.answer_next("POST /order", html(504), after_acting=True)
    assert isinstance(await harness.venue.send(prepared), Unknown)
    assert (await harness.venue.find(prepared)).order.status == "open"


async def test_a_filled_order_that_the_look_up_forgets_is_found_in_the_last_page_of_trades(harness):
    harness.standin.forgets = ("MATCHED",)
    taker, maker = await harness.prepare(harness.crossing()), await harness.prepare(harness.resting())
    for prepared in (taker, maker):
        harness.standin.answer_next("POST /order", DroppedReply(), after_acting=True)
        await harness.venue.send(prepared)
    harness.world.hit(maker.identity)
    for _ in range(7):
        harness.world.place_outside(harness.market.slug, "0.63", 5)
    await harness.restart()

    for prepared in (taker, maker):
        order = (await harness.venue.find(prepared)).order
        assert (order.ref, order.status, order.filled_count) == (prepared.identity, "filled", 10)

    await harness.restart()
    harness.clock.advance(31)
    assert await harness.venue.order(maker.identity, harness.market_ref) is None  # fills do not give its size


async def test_a_resting_order_is_not_ended_by_its_absence_until_a_cancel_says_that_it_is_gone(harness):
    harness.standin.forgets = ("CANCELED",)
    order = await harness.place(harness.resting())
    harness.world.hit(order.ref, 4)
    harness.world.ledger.orders[order.ref]["status"] = "CANCELED"
    assert (await harness.venue.cancel(order.ref, order.market_ref)).status == "open"
    harness.clock.advance(3600)
    assert (await harness.read(order)).status == "open"

    after = await harness.venue.cancel(order.ref, order.market_ref)

    assert (after.status, after.filled_count) == ("canceled", 4)


async def test_an_order_that_filled_just_before_its_cancel_is_never_reported_as_canceled(harness):
    order = await harness.place(harness.resting())
    harness.clock.advance(3600)
    harness.world.lag()
    harness.world.hit(order.ref)

    assert (await harness.venue.cancel(order.ref, order.market_ref)).status == "open"

    await harness.catch_up()
    after = await harness.venue.cancel(order.ref, order.market_ref)
    assert (after.status, after.filled_count) == ("filled", 10)


async def test_a_cancel_says_when_an_order_from_before_a_restart_is_gone_without_a_trace(harness):
    harness.standin.forgets = ("CANCELED",)
    order = await harness.place(harness.resting())
    harness.world.ledger.orders[order.ref]["status"] = "CANCELED"
    await harness.restart()
    assert await harness.venue.cancel(order.ref, order.market_ref) is None
    harness.clock.advance(31)
    with refused(Code.ORDER_NOT_OPEN):
        await harness.venue.cancel(order.ref, order.market_ref)


async def test_a_confirmed_cancel_outweighs_lagging_reads(harness):
    seen = await harness.place(harness.resting())
    harness.world.lag()
    unseen = (await harness.send(harness.resting())).order
    for order in (seen, unseen):
        assert (await harness.venue.cancel(order.ref, order.market_ref)).status == "canceled"
    assert await harness.venue.open_orders() == []


async def test_a_batch_of_cancels_tells_each_orders_fills_and_looks_up_only_what_it_left(harness):
    orders = [await harness.place(harness.resting()) for _ in range(4)]
    harness.world.hit(orders[1].ref, 4)
    harness.world.hit(orders[2].ref)
    harness.standin.calls.clear()

    answers = await harness.venue.cancel_batch(orders)

    ended = [(each.status, each.filled_count) for each in answers]
    assert ended == [("canceled", 0), ("canceled", 4), ("filled", 10), ("canceled", 0)]
    assert harness.standin.bodies("DELETE /orders") == [[order.ref for order in orders]]
    assert len(harness.standin.bodies("GET /data/order/{name}")) == 1


async def test_a_batch_that_is_refused_goes_one_by_one(harness):
    orders = [await harness.place(harness.resting()) for _ in range(2)]
    harness.standin.answer_next("DELETE /orders", html(404))
    assert [each.status for each in await harness.venue.cancel_batch(orders)] == ["canceled"] * 2


async def test_a_cancel_that_fails_is_not_reported_as_done(harness):
    order = await harness.place(harness.resting())
    for response in (html(502), html(200), error(429, "slow down"), DroppedReply()):
        harness.standin.answer_next("DELETE /order", response)
        with refused(Code.VENUE_UNAVAILABLE):
            await harness.venue.cancel(order.ref, order.market_ref)
    assert (await harness.read(order)).status == "open"


async def test_a_cancel_reaches_the_book_while_gamma_is_down(harness):
    order = await harness.place(harness.resting())
    await harness.restart()
    harness.standin.answer_next("GET /markets/keyset", html(503), times=3)
    with refused(Code.VENUE_UNAVAILABLE):
        await harness.venue.cancel(order.ref, order.market_ref)
    assert harness.world.live_orders() == []


async def test_a_cancel_does_not_wait_behind_orders_that_the_venue_has_slowed(harness):
    order = await harness.place(harness.resting())
    harness.standin.answer_next("POST /order", reply({"error": "slow"}, 429, headers={"Retry-After": "5"}))
    await harness.send(harness.resting())
    waiting = asyncio.create_task(harness.prepare(harness.resting()))
    assert (await harness.cancel(order)).status == "canceled"
    assert not waiting.done()
    waiting.cancel()


async def test_a_delayed_order_stays_open_through_a_cancel_and_then_fills(harness):
    harness.market.delays = True
    order = (await harness.send(harness.crossing())).order
    assert order.status == (await harness.venue.cancel(order.ref, order.market_ref)).status == "open"
    harness.world.end_delay(order.ref)
    assert (await harness.read(order)).status == "filled"


async def test_a_delayed_order_that_cannot_rest_and_leaves_no_trace_ends(harness):
    await harness.place(harness.crossing())
    harness.market.delays, harness.standin.forgets = True, ("DELAYED",)
    order = (await harness.send(harness.terms(harness.selling_price, "sell", tif="ioc"))).order
    assert await harness.read(order) is None
    harness.clock.advance(31)
    assert (await harness.read(order)).status == "canceled"


async def test_what_does_not_fill_at_once_rests_or_ends(harness):
    for tif, status in (("ioc", "canceled"), ("gtc", "open")):
        answer = await harness.send(harness.terms(harness.crossing_price, tif=tif, count=Decimal(150)))
        for order in (answer.order, await harness.read(answer.order)):
            assert (order.status, order.count, order.filled_count) == (status, 150, 100)


async def test_amounts_that_are_blank_or_in_millionths_are_not_taken_for_fills(harness):
    prepared = await harness.prepare(harness.crossing())
    for gave, got in (("", ""), ("6300000", "10000000")):
        matched = inside_200(
            status="matched", order_id=prepared.identity, makingAmount=gave, takingAmount=got
        )
        harness.standin.answer_next("POST /order", matched)
        order = (await harness.venue.send(prepared)).order
        assert (order.status, order.filled_count) == ("open", 0)


async def test_an_ioc_buy_through_two_levels_gets_its_count_and_pays_the_fee_in_cash(harness):
    harness.market.asks = levels(("0.60", 5), ("0.63", 500))

    order = await harness.place(harness.terms(Decimal("0.70"), tif="ioc"))

    [fill] = await harness.venue.fills(0)
    assert (order.status, order.filled_count, fill.count) == ("filled", 10, 10)
    assert (fill.price, fill.fee_usd) == (Decimal("0.615"), Decimal("0.11827"))
    assert await harness.cash_usd() == Decimal("993.73173")
    assert harness.standin.bodies("DELETE /order") == []


async def test_an_ioc_buy_whose_reply_is_lost_is_cancelled_before_any_read_shows_it(harness):
    harness.standin.forgets = ("CANCELED",)
    prepared = await harness.prepare(harness.resting(tif="ioc"))
    await harness.drop_next_reply()
    assert isinstance(await harness.venue.send(prepared), Unknown)
    assert (harness.world.live_orders(), await harness.venue.find(prepared)) == ([], None)

    await harness.catch_up()
    harness.clock.advance(30)
    order = (await harness.venue.find(prepared)).order
    assert (order.status, order.filled_count) == ("canceled", 0)


async def test_the_rest_of_an_ioc_buy_that_no_cancel_reaches_ends_at_the_venue(harness):
    harness.standin.answer_next("DELETE /order", html(502))
    assert (await harness.send(harness.resting(tif="ioc"))).order.status == "open"
    harness.clock.advance(180)
    assert await harness.venue.open_orders() == []


async def test_a_buy_that_can_rest_gets_its_count_and_keeps_the_change(harness):
    order = await harness.place(harness.terms(Decimal("0.70")))
    [fill] = await harness.venue.fills(0)
    assert (order.status, order.filled_count, fill.price) == ("filled", 10, Decimal("0.63"))
    assert await harness.cash_usd() == 1000 - Decimal("6.30") - fill.fee_usd


async def test_a_buy_in_odd_cents_gets_its_count(harness):
    order = await harness.place(harness.crossing(count=Decimal("10.55")))
    assert (order.status, order.filled_count) == ("filled", Decimal("10.55"))


async def test_terms_that_the_venue_cannot_take_are_named_before_anything_is_signed(harness):
    market = await harness.venue.market(harness.market_ref)
    cases = [
        (Code.INVALID_PRICE, harness.terms(Decimal("0.505")), "$0.50 or $0.51"),
        (Code.INVALID_COUNT, harness.resting(count=Decimal("4.99")), "from 5"),
        (Code.INVALID_COUNT, harness.terms(Decimal("0.09"), tif="ioc"), "$0.90"),
        (Code.NOT_SUPPORTED, harness.resting(stp_qualifier="a"), "self-trade"),
        (Code.NOT_SUPPORTED, harness.terms(harness.crossing_price, tif="fok"), "FOK buy"),
    ]
    for code, terms, words in cases:
        assert (await harness.venue.would_refuse(market, terms)).code is code
        with refused(code) as caught:
            await harness.venue.prepare(market, terms, "0" * 32)
        assert words in caught.value.cause
    assert await harness.venue.would_refuse(market, harness.resting()) is None


async def test_the_tick_and_the_close_are_read_again_after_approval(harness):
    harness.use("mayor-kim")
    market, terms = await harness.venue.market(harness.market_ref), harness.terms(Decimal("0.505"))
    assert isinstance(await harness.send(terms), Accepted)
    harness.market.tick = Decimal("0.01")
    with refused(Code.INVALID_PRICE):
        await harness.venue.prepare(market, terms, "0" * 32)
    harness.market.closed = True
    with refused(Code.MARKET_CLOSED):
        await harness.venue.prepare(market, harness.resting(), "0" * 32)


async def test_nothing_is_signed_if_gamma_and_the_clob_disagree_on_which_token_is_which(harness):
    harness.market.in_gamma = {"clobTokenIds": harness.market.tokens[::-1]}
    with refused(Code.VENUE_UNAVAILABLE) as caught:
        await harness.prepare(harness.resting())
    assert "disagree" in caught.value.cause


async def test_a_resting_order_ends_at_the_venue_when_its_expiry_says(harness):
    await harness.restart(order_expiry_s=600)
    assert "10 min" in harness.venue.capabilities.protection
    now_s = harness.clock() // SECOND_NS
    for terms in (
        *(harness.resting(good_till_s=now_s + s) for s in (5, 300, 9000)),
        harness.resting(),
        harness.crossing(),
    ):
        assert isinstance(await harness.send(terms), Accepted)

    still_open = []
    for seconds in (179, 1, 119, 1, 299, 1):
        harness.clock.advance(seconds)
        still_open.append(len(await harness.venue.open_orders()))

    assert still_open == [4, 3, 3, 2, 2, 0]


async def test_a_secret_that_the_venue_echoes_is_not_quoted(harness):
    prepared = await harness.prepare(harness.resting())
    for response in (
        error(400, f"bad {CREDENTIALS}"),
        error(500, f"bad {CREDENTIALS}"),
        inside_200(str(CREDENTIALS)),
    ):
        harness.standin.answer_next("POST /order", response)
        assert (await harness.venue.send(prepared)).reason.count("[secret]") == 3
