"""What fills, and what does not. Each market starts with bids 100 at 0.61, and asks 100 at 0.63."""

from decimal import Decimal

import pytest

from signoff_server.venues.protocol import Accepted
from signoff_shared.codes import Code
from tests.support.rig import refused

BIDS = [("0.40", 100)]


def order(harness, count, price, action="buy", side="yes", **more):
    return harness.terms(Decimal(price), action, side, count=Decimal(count), **more)


async def fills(harness):
    await harness.catch_up()
    return [(fill.count, str(fill.price.normalize())) for fill in await harness.venue.fills(0)]


async def takes(harness, count, price):
    return (await harness.place(order(harness, count, price, tif="ioc"))).filled_count


async def test_a_taker_walks_the_book_and_pays_the_markets_own_fee(harness):
    await takes(harness, 150, "0.65")

    assert await fills(harness) == [(100, "0.63"), (50, "0.65")]
    # Rate × count × p × (1 − p): 7% at Kalshi, rounded up to $0.0001, and this market's 5% at Polymarket.
    expected = {"kalshi": ["1.6317", "0.7963"], "polymarket": ["1.1655", "0.56875"]}[harness.name]
    assert [fill.fee_usd for fill in await harness.venue.fills(0)] == list(map(Decimal, expected))


async def test_what_is_displayed_is_not_filled_twice_even_after_a_restart(harness):
    assert await takes(harness, 60, "0.63") == 60
    await harness.restart()

    book = await harness.venue.book(harness.market_ref)
    assert book.asks[0].count == 40
    assert await takes(harness, 60, "0.63") == 40
    assert await takes(harness, 60, "0.63") == 0
    assert (await harness.send(order(harness, 10, "0.63", tif="fok"))).code is Code.FOK_NOT_FILLABLE


async def test_selling_no_draws_on_the_same_asks_as_buying_yes(kalshi):
    await kalshi.place(order(kalshi, 100, "0.39", side="no"))
    await kalshi.place(order(kalshi, 70, "0.37", "sell", "no"))

    assert await takes(kalshi, 100, "0.63") == 30


async def test_only_what_is_added_to_a_price_can_be_taken_again(kalshi):
    await takes(kalshi, 100, "0.63")
    for shown, can_take in [(130, 30), (50, 0), (70, 20), (0, 0), (100, 100)]:
        kalshi.quote(BIDS, [("0.63", shown)])
        assert await takes(kalshi, 500, "0.63") == can_take, shown


async def test_buying_does_not_lift_the_mark(kalshi):
    await takes(kalshi, 100, "0.63")

    book = await kalshi.venue.book(kalshi.market_ref)
    assert (book.asks[0].price, book.mark()) == (Decimal("0.65"), Decimal("0.62"))


async def test_the_rest_of_an_order_is_not_filled_by_the_ask_that_it_took(kalshi):
    await kalshi.place(order(kalshi, 300, "0.64"))
    kalshi.trade("buy", 50, "0.63")  # somebody really takes some of that ask

    assert await fills(kalshi) == [(100, "0.63")]


async def test_a_resting_order_fills_only_on_a_trade_through_it_and_for_its_size(harness):
    await harness.place(order(harness, 100, "0.50"))
    harness.trade("sell", 1000, "0.50")
    harness.trade("sell", 1000, "0.499")
    harness.trade("buy", 1000, "0.45")
    assert await fills(harness) == []

    harness.trade("sell", 30, "0.49")
    assert await fills(harness) == [(30, "0.5")]
    await harness.restart()
    assert await fills(harness) == [(30, "0.5")]


async def test_a_resting_no_fills_when_yes_is_bought_through_it(kalshi):
    await kalshi.place(order(kalshi, 100, "0.30", side="no"))
    kalshi.trade("buy", 10, "0.70")
    kalshi.trade("sell", 20, "0.75")
    kalshi.trade("buy", 40, "0.71")

    assert await fills(kalshi) == [(40, "0.3")]


async def test_a_trade_from_about_when_the_order_was_placed_does_not_fill_it(kalshi):
    await kalshi.place(order(kalshi, 10, "0.45"))
    await kalshi.send(order(kalshi, 10, "0.50"))
    kalshi.clock.advance(3)
    kalshi.trade("sell", 100, "0.49")

    assert await fills(kalshi) == []


async def test_one_trade_is_shared_by_price_and_then_by_age(kalshi):
    placed = [await kalshi.place(order(kalshi, 10, price)) for price in ("0.50", "0.52", "0.50")]
    kalshi.trade("sell", 15, "0.40")
    await kalshi.catch_up()

    assert [(await kalshi.read(each)).filled_count for each in placed] == [5, 10, 0]


async def test_quotes_that_reach_a_resting_order_fill_it_once_at_its_own_price(harness):
    await harness.place(order(harness, 100, "0.50"))
    harness.quote(BIDS, [("0.45", 30), ("0.51", 500)])

    assert await fills(harness) == await fills(harness) == [(30, "0.5")]
    assert (await harness.venue.fills(0))[0].is_maker
    assert await takes(harness, 10, "0.45") == 0


async def test_a_cancel_does_not_dodge_a_trade_that_came_first(kalshi):
    placed = await kalshi.place(kalshi.resting())
    kalshi.trade("sell", 4, "0.40")
    kalshi.clock.advance(1)

    after = await kalshi.venue.cancel(placed.ref, placed.market_ref)
    assert (after.status, after.filled_count) == ("canceled", 4)


async def test_trades_made_while_signoff_was_down_count_until_the_order_expired(kalshi):
    await kalshi.restart(order_expiry_s=3600)
    placed = await kalshi.place(order(kalshi, 100, "0.50"))
    kalshi.trade("sell", 7, "0.40")
    for _ in range(60):  # more than the first page
        kalshi.trade("buy", 1, "0.63")
    kalshi.clock.advance(3600)
    kalshi.trade("sell", 50, "0.40")
    kalshi.quote([], [("0.41", 500)])
    await kalshi.restart(order_expiry_s=3600)

    after = await kalshi.read(placed)
    assert (after.status, after.filled_count) == ("canceled", 7)
    assert "after 1 h." in kalshi.venue.capabilities.protection


async def test_the_ticket_gives_an_orders_whole_life(kalshi):
    await kalshi.restart(order_expiry_s=9000)
    assert "after 150 min." in kalshi.venue.capabilities.protection


@pytest.mark.parametrize(("yes_price", "paid_usd"), [("1", 0), ("0.5", 5)])
async def test_it_settles_once_as_the_real_market_does(harness, yes_price, paid_usd):
    await harness.place(order(harness, 10, "0.39", side="no"))
    resting = await harness.place(order(harness, 10, "0.20", side="no"))
    before_usd = await harness.cash_usd()
    harness.resolve(yes_price)
    harness.clock.advance(20)

    assert (await harness.read(resting)).status == "canceled"
    await harness.restart()
    assert [each.price for each in await harness.venue.settlements(0)] == [Decimal(yes_price)]
    assert (await harness.held(), await harness.cash_usd()) == ({}, before_usd + paid_usd)
    assert (await harness.send(harness.crossing())).code is Code.MARKET_CLOSED


async def test_a_closed_market_ends_orders_and_pays_nothing_until_it_resolves(kalshi):
    await kalshi.place(kalshi.crossing())
    await kalshi.place(kalshi.resting())
    kalshi.listing.status = "closed"
    await kalshi.catch_up()
    assert await kalshi.venue.open_orders() == await kalshi.venue.settlements(0) == []

    kalshi.resolve(1)
    kalshi.clock.advance(300)
    assert await kalshi.held() == {}


async def test_yes_and_no_net_where_the_real_venue_nets_them(harness):
    await harness.place(harness.crossing())
    sell = await harness.place(order(harness, 10, "0.90", "sell"))
    await harness.place(order(harness, 15, "0.39", side="no"))

    held = {side: count for (_, side), count in (await harness.held()).items()}
    assert (held, (await harness.read(sell)).status) == {
        "kalshi": ({"no": 5}, "canceled"),
        "polymarket": ({"yes": 10, "no": 15}, "open"),
    }[harness.name]
    fees_usd = sum(fill.fee_usd for fill in await harness.venue.fills(0))
    paired_usd = 10 if harness.name == "kalshi" else 0
    assert await harness.cash_usd() == 10_000 - Decimal("12.15") - fees_usd + paired_usd


async def test_what_would_be_refused_is_refused_for_the_same_reason(kalshi):
    await kalshi.place(order(kalshi, 20, "0.63"))
    await kalshi.place(order(kalshi, 15, "0.64", "sell"))
    market = await kalshi.venue.market(kalshi.market_ref)
    for terms, code in [
        (order(kalshi, 10, "0.625"), Code.INVALID_PRICE),
        (order(kalshi, "0.001", "0.62"), Code.INVALID_COUNT),
        (order(kalshi, 20_000, "0.50"), Code.INSUFFICIENT_BALANCE),
        (order(kalshi, 6, "0.61", "sell"), Code.INSUFFICIENT_POSITION),
        (order(kalshi, 81, "0.65"), Code.SELF_TRADE),
    ]:
        assert (await kalshi.venue.would_refuse(market, terms)).code is code
        assert (await kalshi.send(terms)).code is code
    assert isinstance(await kalshi.send(order(kalshi, 80, "0.65")), Accepted)


async def test_nothing_fills_while_the_venue_has_paused(kalshi):
    kalshi.stand_in.exchange.is_paused = True

    assert (await kalshi.send(kalshi.crossing())).code is Code.MARKET_CLOSED


async def test_with_the_real_venue_down_nothing_fills_and_a_cancel_still_works(kalshi):
    placed, prepared = await kalshi.place(kalshi.resting()), await kalshi.prepare(kalshi.crossing())
    await kalshi.served.stop()
    kalshi.clock.advance(6)

    assert (await kalshi.venue.send(prepared)).code is Code.NEVER_SENT
    with refused(Code.VENUE_UNAVAILABLE):
        await kalshi.venue.open_orders()
    assert (await kalshi.venue.cancel(placed.ref, placed.market_ref)).status == "canceled"


async def test_a_market_that_is_delisted_does_not_stop_the_account(kalshi):
    await kalshi.place(kalshi.resting())
    del kalshi.stand_in.exchange.listings[kalshi.market_ref]
    await kalshi.catch_up()

    assert len(await kalshi.venue.open_orders()) == 1


async def test_many_reads_of_the_account_share_one_look_at_the_market(kalshi):
    await kalshi.place(kalshi.resting())
    await kalshi.catch_up()
    kalshi.stand_in.calls.clear()
    for _ in range(10):
        await kalshi.venue.open_orders()

    assert len(kalshi.stand_in.calls) == 3  # the market, its trades and its book


async def test_a_damaged_file_is_named_and_left_alone(kalshi):
    (kalshi.home / "other").mkdir()
    kalshi.home = kalshi.home / "other"
    (kalshi.home / "kalshi-paper-dry.db").write_text("not a database, but precious")

    with refused(Code.BAD_SETUP) as caught:
        await kalshi.restart()
    assert "kalshi-paper-dry.db" in caught.value.cause
    assert (kalshi.home / "kalshi-paper-dry.db").read_text() == "not a database, but precious"
