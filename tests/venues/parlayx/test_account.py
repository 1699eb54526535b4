"""Each dollar and each share is counted once, and one odd row hides nothing else."""

from decimal import Decimal as D

import pytest
from starlette.responses import JSONResponse

from signoff_server.core.records import Balance, MarketQuery, Position
from signoff_shared.codes import Code
from tests.support.rig import refused
from tests.venues.parlayx import listings
from tests.venues.parlayx.listings import DOGE_NO, DOGE_YES, OVER, TICKER, UNDER


async def test_a_limitless_buy_holds_what_was_delivered_and_costs_what_was_paid(on):
    harness = await on("limitless")
    harness.exchange.share_fee_rate, harness.exchange.fill_lag_ns = D("0.03"), 5 * 10**9
    order = await harness.place(harness.crossing(count=100))
    assert (order.status, order.filled_count) == ("open", 0)  # never more than its fills will add up to
    await harness.catch_up()
    order, [fill] = await harness.read(order), await harness.venue.fills(0)
    assert (order.status, order.filled_count) == ("filled", 97)
    assert (fill.count, fill.price, fill.fee_usd) == (97, D("0.625"), D("1.875"))
    assert await harness.held() == {(DOGE_YES, "yes"): 97} and await harness.cash_usd() == D("937.50")


async def test_a_resolved_limitless_position_has_no_price_and_is_not_guessed_to_have_lost(on):
    harness = await on("limitless")
    await harness.place(harness.crossing())
    harness.exchange.resolve(DOGE_YES)
    assert await harness.venue.settlements(0) == []
    assert await harness.venue.positions() == [Position(DOGE_YES, "yes", 10, D("0.625"), mark=None)]


@pytest.mark.parametrize(("name", "token"), [("polymarket", UNDER), ("limitless", DOGE_NO)])
async def test_winnings_are_a_position_or_unredeemed_or_cash_and_never_two_of_them(on, name, token):
    harness = await on(name)
    harness.exchange.held[token] = D(5)
    harness.exchange.resolve(token)

    async def figures():
        count = sum((await harness.held()).values())
        [balance] = await harness.venue.balances()
        return count, balance.unredeemed_usd, balance.total_usd

    assert await figures() == (5, 0, 1000)
    harness.exchange.marks[token] = "1"
    assert await figures() == (0, 5, 1000)
    harness.exchange.redeem()
    assert await figures() == (0, 0, 1005)


@pytest.mark.parametrize("name", ["polymarket", "kalshi", "prophetx", "limitless"])
async def test_a_resting_order_moves_cash_from_available_to_held(on, name):
    harness = await on(name)
    await harness.place(harness.resting())
    unconverted_usd = D(0) if name in ("polymarket", "limitless") else None
    assert await harness.venue.balances() == [Balance("spot", 995, 5, unconverted_usd=unconverted_usd)]


@pytest.mark.parametrize(
    ("name", "token", "size", "prices"),
    [("kalshi", TICKER, -5, ("0.70", "0.80")), ("polymarket", UNDER, 5, ("0.30", "0.20"))],
)
async def test_a_holding_of_no_has_the_prices_of_no(on, name, token, size, prices):
    harness = await on(name)
    exchange = harness.exchange
    exchange.held[token], exchange.costs[token], exchange.marks[token] = D(size), D(prices[0]), prices[1]
    assert await harness.venue.positions() == [Position(harness.market_ref, "no", 5, D("0.30"), D("0.20"))]


async def test_an_odd_market_is_left_out(on):
    harness = await on("limitless")
    harness.stand_in.limitless[0]["expiresAt"], harness.stand_in.limitless[1]["outcomes"] = "soon", None
    assert [each.ref for each in (await harness.venue.markets(MarketQuery())).items] == ["800021", DOGE_YES]


async def test_null_is_an_empty_list(on):
    harness = await on("polymarket")
    for name in ("orders", "positions"):
        reply = JSONResponse({name: None, "nextPageToken": None})
        harness.stand_in.fail_next(reply, acts=False, method="GET", path_end=f"/{name}")
    assert await harness.venue.open_orders() == await harness.venue.positions() == []


async def test_an_order_with_a_new_status_is_open_and_can_be_cancelled(on):
    harness = await on("polymarket")
    odd, sound = await harness.place(harness.resting()), await harness.place(harness.resting())
    harness.exchange.oddities[odd.ref] = {"status": "QUEUED"}
    assert await harness.venue.open_orders() == [sound, odd] and await harness.read(odd) == odd
    await harness.cancel(odd)
    assert harness.exchange.orders[odd.ref].status == "CANCELLED"


async def test_an_odd_fill_hides_no_other_and_is_read_again(on):
    harness = await on("polymarket")
    order = harness.exchange.orders[(await harness.place(harness.resting())).ref]
    for shares in (3, 4):
        harness.exchange.fill(order, shares)
    harness.exchange.oddities[order.fills[0]["id"]] = {"price": "n/a"}
    assert [fill.count for fill in await harness.venue.fills(0)] == [4]
    harness.exchange.oddities.clear()
    assert sorted(fill.count for fill in await harness.venue.fills(0)) == [3, 4]


@pytest.mark.parametrize(
    ("name", "address", "ref"),
    [
        ("kalshi", "https://kalshi.com/markets/kxmlbtotal/total/kxmlbtotal-26mar02kcdet?utm=x", TICKER),
        ("polymarket", f"https://polymarket.com/event/mlb-kc-det/{listings.SLUG}?tid=1", OVER),
        ("limitless", f"limitless.exchange/markets/{listings.DOGE}/", DOGE_YES),
    ],
)
async def test_a_pasted_address_finds_its_market(on, name, address, ref):
    harness = await on(name)
    assert [each.ref for each in (await harness.venue.markets(MarketQuery(address))).items] == [ref]


async def test_an_order_that_cannot_be_read_is_not_said_to_have_ended_and_can_be_cancelled(on):
    harness = await on("polymarket")
    odd, sound = await harness.place(harness.resting()), await harness.place(harness.resting())
    harness.exchange.oddities[odd.ref] = {"createdAt": "today"}
    assert await harness.venue.open_orders() == [sound] and await harness.venue.fills(0) == []
    assert await harness.cancel(odd) is None
    assert harness.exchange.orders[odd.ref].status == "CANCELLED"


async def test_beside_a_position_that_cannot_be_read_only_exits_are_sent(on):
    harness = await on("polymarket")
    harness.exchange.held |= {OVER: D(10), UNDER: D(1)}
    harness.exchange.oddities |= {OVER: {"mark": "n/a"}, UNDER: {"size": "some"}}
    assert await harness.held() == {(OVER, "yes"): 10}
    with refused(Code.VENUE_UNAVAILABLE):
        await harness.prepare(harness.crossing())
    await harness.prepare(harness.terms(harness.selling_price, "sell"))


@pytest.mark.parametrize("change", ["reversed", "reversed and noted", "gone"])
async def test_yes_stays_yes_even_without_the_account_file(on, change):
    harness = await on("polymarket")
    harness.stand_in.events[listings.GAME][1][0]["outcomes"].reverse()
    if change == "gone":
        harness.stand_in.events.clear()
    harness.exchange.held[UNDER] = D(5)
    if change == "reversed and noted":
        assert await harness.held() == {(UNDER, "yes"): 5}
    await harness.restart()
    harness.venue.pin_outcomes({OVER: {"yes_token": OVER, "no_token": UNDER}})
    assert await harness.held() == {(OVER, "no"): 5}
    market = await harness.venue.market(OVER)
    assert market.aliases["no_token"] == UNDER
    assert market.outcomes == (("Yes", "No") if change == "gone" else ("Over", "Under"))
