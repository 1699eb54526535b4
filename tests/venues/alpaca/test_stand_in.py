"""The stand-in has the bad habits that the other tests rely on, and its check against the specs can fail."""

from dataclasses import replace
from decimal import Decimal

import httpx
import pytest
from jsonschema import ValidationError
from starlette.datastructures import QueryParams

from tests.venues.alpaca import openapi
from tests.venues.alpaca.listings import AAPL, BTC, OPTION, SPY, WHOLE
from tests.venues.alpaca.orders import Rejection
from tests.venues.alpaca.timeline import new_york, next_session
from tests.venues.support import specs

D = Decimal
BUY = {
    "symbol": AAPL,
    "side": "buy",
    "type": "limit",
    "time_in_force": "day",
    "qty": "1",
    "limit_price": "201",
}


@pytest.fixture
async def http(alpaca):
    headers = dict(zip(("APCA-API-KEY-ID", "APCA-API-SECRET-KEY"), alpaca.keys["demo"], strict=True))
    url = alpaca.hosts["trading"].url
    async with httpx.AsyncClient(base_url=url, headers=headers, verify=False, trust_env=False) as client:
        yield client


def test_it_lends_and_sells_short_when_asked(broker):
    broker.place(AAPL, "buy", 75)
    assert broker.ledger.lowest_cash_usd == D("-5001.50")
    short = broker.place(SPY, "sell", 2)
    assert (broker.held(), broker.shorts) == ({AAPL: 75, SPY: -2}, [short])
    assert broker.profit_usd() == D("-1.52")  # half of each spread


def test_a_coins_fees_are_as_recorded(broker):
    broker.quote(BTC, "82994.2")
    broker.place(BTC, "buy", "0.000204026")
    assert broker.held() == {BTC: D("0.000203515")}
    broker.quote(BTC, "82420.56")
    broker.place(BTC, "sell", "0.000117817")
    assert broker.ledger.activities[-1].row["net_amount"] == "-0.03"


@pytest.mark.parametrize(
    ("terms", "tif", "message"),
    [
        ((AAPL, "buy", "0.5", 100), "ioc", "must be DAY"),
        ((WHOLE, "buy", "0.5", 100), "day", "not fractionable"),
        ((AAPL, "buy", 1, "100.001"), "day", "sub-penny"),
        ((AAPL, "sell", 1, 150), "day", "wash trade"),
        ((AAPL, "buy", 101, 200), "day", "buying power"),
        ((BTC, "buy", "0.001", 80_000), "day", "time_in_force"),
        ((BTC, "buy", "0.0001", 80_000), "gtc", "order 10"),
        ((BTC, "sell", "0.001", 80_000), "gtc", "insufficient balance"),
    ],
)
def test_it_refuses_what_alpaca_refuses(broker, terms, tif, message):
    broker.place(AAPL, "buy", 1, 150)
    with pytest.raises(Rejection, match=message):
        broker.place(*terms, time_in_force=tif)


@pytest.mark.parametrize(
    ("now", "opens", "closes"),
    [
        ("2026-03-06 16:00", "2026-03-09 09:30", "2026-03-09 16:00"),
        ("2026-11-25 17:00", "2026-11-27 09:30", "2026-11-27 13:00"),
    ],
)
def test_the_calendar_has_weekends_holidays_and_early_closes(now, opens, closes):
    assert next_session(new_york(now)) == (new_york(opens), new_york(closes))


def test_orders_queue_while_the_market_is_shut_and_day_orders_expire(alpaca, broker):
    alpaca.clock.now_ns = new_york("2026-03-06 17:00")
    crossing, resting = broker.place(AAPL, "buy", 1, 201), broker.place(AAPL, "buy", 1, 150)
    assert (crossing.status, broker.held()) == ("accepted", {})
    alpaca.clock.now_ns = new_york("2026-03-10 09:00")
    assert broker.cash_usd() == D("9799.97")  # with a cent for the regulators
    assert crossing.body["filled_at"] == "2026-03-09T13:30:00Z"
    assert resting.body["expired_at"] == "2026-03-09T20:00:00Z"


async def test_reads_lag_and_the_budget_runs_out(alpaca, http):
    order = (await http.post("/v2/orders", json=BUY)).json()
    assert (order["status"], order["filled_qty"]) == ("pending_new", "0")
    assert (await http.get(f"/v2/orders/{order['id']}")).status_code == 404
    alpaca.clock.advance(1)
    alpaca.leave_calls(1)
    assert (await http.get(f"/v2/orders/{order['id']}")).json()["status"] == "filled"
    assert (await http.get("/v2/clock")).status_code == 429
    alpaca.clock.advance(59)
    assert (await http.get("/v2/clock")).headers["X-RateLimit-Remaining"] == "199"


async def test_every_route_and_every_kind_of_row_fits_the_specs(alpaca, broker, http):
    specs("alpaca")
    for symbol, side, qty in ((AAPL, "buy", 3), (BTC, "buy", "0.01"), (SPY, "sell", 1), (OPTION, "buy", 1)):
        broker.place(symbol, side, qty)
    broker.place(BTC, "sell", notional=50)
    broker.place(AAPL, "sell", 1, stop_price=50)
    broker.dividend(AAPL, "0.25", withheld_rate="0.3")
    broker.deposit(-5)
    broker.split(AAPL, 2)
    broker.rename(SPY, "SPYX")
    order = (await http.post("/v2/orders", json=BUY | {"limit_price": "50", "client_order_id": "a"})).json()
    await http.delete(f"/v2/orders/{order['id']}")
    alpaca.clock.advance(2 * 86_400)
    parts = {"activity_type": "FILL", "symbol_or_asset_id": AAPL, "order_id": order["id"], "loc": "us"}
    queries = {"by_client_order_id": {"client_order_id": "a"}, "orders": {"status": "all"}}
    queries |= {"calendar": {"end": "2026-01-09"}, "bars": {"timeframe": "1Hour", "start": "2026-03-01"}}
    for host, routes in alpaca.routes.items():
        for path in (route[4:] for route in routes.handlers if route.startswith("GET")):
            query = queries.get(path.replace(":", "/").rpartition("/")[2], {})
            if host == "data":
                query = query | ({"symbols": BTC} if "crypto" in path else {"symbols": AAPL, "feed": "iex"})
            reply = await http.get(alpaca.hosts[host].url + path.format(**parts), params=query)
            assert reply.status_code == 200 and reply.json(), path
    for call in alpaca.calls:
        openapi.check(call)


async def test_the_check_against_the_specs_can_fail(alpaca, http):
    specs("alpaca")
    await http.post("/v2/orders", json=BUY)
    await http.get("/v2/account/activities", params={"page_size": 100})
    placed, listed = alpaca.calls
    for call in alpaca.calls:
        openapi.check(call)
    for spoiled in (
        replace(placed, route="POST /v2/order"),
        replace(placed, body=BUY | {"qty": 1}),
        replace(placed, body=BUY | {"post_only": True}),
        replace(placed, reply=placed.reply | {"status": "open"}),
        replace(listed, query=QueryParams("page_size=101")),
        replace(listed, query=QueryParams("limit=100")),
        replace(listed, reply=[listed.reply[0] | {"net_amount": 10_000}]),
    ):
        with pytest.raises((AssertionError, ValidationError)):
            openapi.check(spoiled)
