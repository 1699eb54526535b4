"""A stock or a coin is found as people write it, and a name that may be either is refused."""

from decimal import Decimal

import pytest

from signoff_server.desk.marketdata.resolving import resolve_market
from signoff_shared.api.drafts import OrderDraft
from signoff_shared.codes import Code
from tests.support.rig import ManualClock, refused
from tests.tools.connection import approve
from tests.venues.alpaca.listings import Listing
from tests.venues.alpaca.rig import serving
from tests.venues.alpaca.stand_in import StandIn
from tests.venues.alpaca.timeline import MONDAY_MORNING_NS

WRITTEN = {
    "AAPL": ("$AAPL", "aapl"),
    "BRK.B": ("brk-b", "BRK/B", "BRK B", "$brk.b"),
    "BTC/USD": ("BTCUSD", "btc/usd", "BTC-USD", "$btc"),
}


@pytest.fixture
async def rig(tmp_path):
    async with StandIn(ManualClock(MONDAY_MORNING_NS)) as alpaca:
        alpaca.broker.listings["ETH"] = Listing("ETH", "An Ether Trust", 30, 31)
        async with serving(alpaca, tmp_path) as rig:
            yield rig


async def test_a_ticker_is_found_however_it_is_written_unless_it_is_a_coins_name_too(rig):
    for symbol, spellings in WRITTEN.items():
        for typed in spellings:
            assert (await rig.operator.markets("alpaca", typed)).markets[0].symbol == symbol
            assert (await resolve_market(rig.desk, typed)).instrument.symbol == symbol
    for _seen_before in (False, True):
        with refused(Code.INVALID_ARGUMENT) as caught:
            await resolve_market(rig.desk, "ETH")
        assert (
            'stock:ETH "An Ether Trust" on alpaca' in caught.value.cause
            and "ETH/USD on" in caught.value.cause
        )
    fund, coin = caught.value.details["instrument_ids"]
    assert (await resolve_market(rig.desk, str(fund))).ref == "ETH"
    assert (await resolve_market(rig.desk, "eth", prefer=[coin])).ref == "ETH/USD"


async def test_a_fund_with_a_coins_name_is_traded_by_the_symbol_that_the_tools_give(rig):
    scout = await rig.plain()
    [fund] = (await scout.ok("find_markets", query="Ether Trust"))["markets"]  # the coin was never seen
    assert fund["symbol"] == "stock:ETH"
    assert (await scout.ok("find_markets", query="apple"))["markets"][0]["symbol"] == "AAPL"
    both = (await scout.ok("find_markets", query="stock:ETH"))["markets"]
    assert [each["symbol"] for each in both] == ["stock:ETH", "ETH/USD"]
    assert (await rig.operator.markets("alpaca", "Stock:eth")).markets[0].title == "An Ether Trust"
    with refused(Code.NOT_FOUND):
        await resolve_market(rig.desk, "stock:BTC")

    order = {"action": "buy", "count": 2, "limit_price": 31}
    shown = await scout.ok("preview_order", symbol=fund["symbol"], **order)
    placed = await scout.ok("place_order", confirm_token=shown["confirm_token"])
    await approve(rig, placed)
    await scout.ok("get_request", pending_id=placed["pending_id"], wait_s=4)
    await rig.catch_up(10)
    assert await rig.held() == {("ETH", "scout"): 2}
    [held], results = (await scout.ok("get_portfolio"))["positions"], await scout.ok("get_results")
    named = [shown, placed, held, *results["requests"], *results["trades"]]
    assert [each["symbol"] for each in named] == ["stock:ETH"] * 5

    refusal, _ = await scout.call("preview_order", symbol="ETH", **order)  # even now that the fund is held
    assert "stock:ETH" in refusal["error"] and "ETH/USD" in refusal["error"]


async def test_an_operator_can_give_a_coins_price_to_its_last_decimal(rig):
    price = Decimal("79000.000012345")
    await rig.send(OrderDraft(market="btcusd", action="buy", count=Decimal("0.001"), limit_price=price))
    assert [order.limit_price for order in (await rig.operator.overview()).orders] == [price]
