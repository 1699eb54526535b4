"""One odd market, order, position or list hides nothing else."""

from decimal import Decimal

import pytest

from signoff_server.core.records import MarketQuery
from signoff_shared.codes import Code
from tests.support.rig import refused

pytestmark = pytest.mark.asyncio(loop_scope="module")


def first_with(rows, **fields):
    return lambda body: body | {rows: [body[rows][0] | fields, *body[rows][1:]]}


def also(rows, **fields):
    return lambda body: body | {rows: [*body[rows], body[rows][0] | fields]}


async def test_an_odd_market_is_left_out(harness):
    first, second, *rest = [each.ref for each in (await harness.venue.markets(MarketQuery())).items]
    await harness.restart()
    harness.relay.rewrites["list_markets"] = first_with("markets", **{"class": "option"})
    harness.relay.rewrites["get_market"] = lambda body: (
        body | {"contract_spec": 7} if body["market"]["instrument_id"] == int(second) else body
    )
    assert [each.ref for each in (await harness.venue.markets(MarketQuery())).items] == rest
    assert first not in rest and rest


async def test_null_is_an_empty_list(harness):
    for tool, rows in (("get_open_orders", "orders"), ("get_positions", "positions"), ("get_fills", "fills")):
        harness.relay.rewrites[tool] = lambda _, rows=rows: {rows: None}
    harness.relay.rewrites["get_orderbook"] = lambda body: body | {"no_bids": None}
    venue = harness.venue
    assert await venue.open_orders() == await venue.positions() == await venue.fills(0) == []
    assert (await venue.book(harness.market_ref)).asks == ()


@pytest.mark.parametrize("odd", [{"action": "bid"}, {"order_id": None}], ids=str)
async def test_an_odd_order_has_not_ended_and_can_be_cancelled(harness, odd):
    order, sound = await harness.place(harness.resting()), await harness.place(harness.resting())
    harness.relay.rewrites["get_open_orders"] = lambda body: {
        "orders": [row | odd if str(row["order_id"]) == order.ref else row for row in body["orders"]]
    }
    for _ in range(2):
        assert await harness.venue.open_orders() == [sound] and await harness.read(order) == order
        harness.clock.advance(11)
    assert (await harness.cancel(order)).status == "canceled"


async def test_a_market_that_is_gone_fails_no_list(harness):
    await harness.place(harness.crossing())
    harness.relay.rewrites["get_positions"] = also("positions", instrument_id=9999)
    harness.relay.rewrites["get_fills"] = also("fills", instrument_id=9999, fill_id=0)
    assert await harness.held() == {(harness.market_ref, "yes"): 10, ("9999", "yes"): 10}
    assert sum(fill.count for fill in await harness.venue.fills(0)) == 10


async def test_beside_a_position_that_cannot_be_read_only_exits_are_sent(harness):
    await harness.place(harness.crossing())
    harness.relay.rewrites["get_positions"] = also("positions", yes_position="some")
    assert await harness.held() == {(harness.market_ref, "yes"): 10}
    with refused(Code.VENUE_UNAVAILABLE):
        await harness.prepare(harness.crossing())
    await harness.prepare(harness.terms(harness.selling_price, "sell"))


async def test_a_book_has_the_last_trade_and_does_not_need_it(harness):
    await harness.place(harness.crossing())
    assert (await harness.venue.book(harness.market_ref)).last_price == Decimal("0.63")
    await harness.restart()
    harness.relay.rewrites["get_trades"] = lambda _: {}
    book = await harness.venue.book(harness.market_ref)
    assert book.bids and book.last_price is None
