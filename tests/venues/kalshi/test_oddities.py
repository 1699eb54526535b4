"""One odd market, order, fill, position or list hides nothing else."""

from decimal import Decimal

import pytest
from starlette.responses import JSONResponse

from signoff_server.core.records import MarketQuery
from signoff_shared.codes import Code
from tests.support.rig import refused
from tests.venues.kalshi.listings import BTC, FED, HOLD, TENNIS


async def listed(harness, text=None):
    return [market.ref for market in (await harness.venue.markets(MarketQuery(text))).items]


@pytest.mark.parametrize(
    "odd", [{"close_time": None}, {"status": 7}, {"price_ranges": "none"}, {"ticker": None}], ids=str
)
async def test_an_odd_market_is_left_out_of_lists_and_cannot_be_traded(harness, odd):
    harness.exchange.listings[HOLD].market_fields = odd
    assert set(await listed(harness)) == {FED, BTC, TENNIS}
    assert await listed(harness, "fed march") == [FED]
    if "ticker" not in odd:
        assert (await harness.venue.market(HOLD)).state == "closed"


async def test_a_market_whose_series_or_event_is_odd_stops_no_other(harness):
    harness.exchange.listings[BTC].fee_multiplier = None
    harness.exchange.listings[TENNIS].event_fields = {"series_ticker": None}
    assert await listed(harness) == [FED, HOLD]
    assert {(await harness.venue.market(ticker)).state for ticker in (BTC, TENNIS)} == {"closed"}


async def test_null_is_an_empty_list(harness):
    venue = harness.venue
    lists = {"orders": "orders", "positions": "market_positions", "subaccounts/transfers": "transfers"}
    for route, name in (lists | {each: each for each in ("fills", "settlements", "deposits")}).items():
        harness.stand_in.fail(f"GET /portfolio/{route}", JSONResponse({name: None, "cursor": ""}))
    for read in (
        venue.open_orders(),
        venue.positions(),
        venue.fills(0),
        venue.settlements(0),
        venue.payments(0),
    ):
        assert await read == []


async def test_an_order_with_a_new_status_is_open_and_can_be_cancelled(harness):
    odd, sound = await harness.place(harness.resting()), await harness.place(harness.resting())
    rows = [order.history[-1][1] for order in harness.exchange.orders.values()]
    rows[0]["status"] = "pending"
    harness.stand_in.fail("GET /portfolio/orders", JSONResponse({"orders": rows}))
    assert await harness.venue.open_orders() == [odd, sound] and await harness.read(odd) == odd
    assert (await harness.cancel(odd)).status == "canceled"


async def test_an_order_that_cannot_be_read_is_not_said_to_have_ended_and_can_be_cancelled(harness):
    odd, sound = await harness.place(harness.resting()), await harness.place(harness.resting())
    harness.exchange.orders[odd.ref].history[-1][1]["yes_price_dollars"] = None
    assert await harness.venue.open_orders() == [sound] and await harness.read(odd) is None
    assert (await harness.cancel(odd)).status == "canceled"


async def test_an_odd_fill_or_settlement_and_a_market_that_is_gone_hide_no_other(harness):
    exchange = harness.exchange
    for ticker, price in ((FED, "0.63"), (HOLD, "0.50"), (BTC, "0.047")):
        exchange.place_outside(ticker, "bid", 2, price)
        exchange.settle(ticker, "0.42")
    exchange.fills[0][1]["count_fp"] = exchange.settlements[0][1]["settled_time"] = None
    del exchange.listings[HOLD]
    await harness.catch_up()
    assert [fill.market_ref for fill in await harness.venue.fills(0)] == [HOLD, BTC]
    assert [(each.market_ref, each.price) for each in await harness.venue.settlements(0)] == [
        (HOLD, Decimal("0.42")),
        (BTC, Decimal("0.42")),
    ]


async def test_beside_a_position_that_cannot_be_read_only_exits_are_sent(harness):
    rows = [{"ticker": FED, "position_fp": "10.00"}, {"ticker": HOLD, "position_fp": None}]
    harness.stand_in.fail("GET /portfolio/positions", JSONResponse({"market_positions": rows}))
    assert await harness.held() == {(FED, "yes"): 10}
    assert "position_fp" in (await harness.venue.status()).failing[0]
    with refused(Code.VENUE_UNAVAILABLE):
        await harness.prepare(harness.crossing())
    await harness.prepare(harness.terms(harness.selling_price, "sell"))
    assert await harness.held() == {}
    await harness.prepare(harness.crossing())
