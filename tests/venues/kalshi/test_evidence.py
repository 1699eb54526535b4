"""Evidence that we did not write: Kalshi's OpenAPI file, and replies recorded from Kalshi."""

import asyncio
import json
from decimal import Decimal

import pytest
import yaml
from jsonschema import Draft4Validator
from starlette.responses import JSONResponse

from signoff_server.core.market import Level, PriceRange
from signoff_server.core.records import Balance, Candle, MarketQuery, Position
from signoff_server.venues.kalshi.api import base_url_of
from signoff_server.venues.kalshi.settings import KalshiSettings
from signoff_server.venues.protocol import Unknown
from signoff_shared.clock import SECOND_NS
from signoff_shared.codes import Code
from tests.venues.kalshi.listings import BTC, CLOSED, FED, HOLD, Listing
from tests.venues.kalshi.routes import ROUTES
from tests.venues.kalshi.stand_in import CANCEL, PLACE
from tests.venues.support import specs

D = Decimal
TRADED = "KXWTACHALLENGERMATCH-26JUN11JIMLEP-LEP"


class Spec:
    def __init__(self):
        [file] = specs("kalshi").glob("openapi-*.yaml")
        self.whole = yaml.load(file.read_text(), getattr(yaml, "CSafeLoader", yaml.SafeLoader))

    def resolved(self, node):
        if "$ref" not in node:
            return node
        _, _, kind, name = node["$ref"].split("/")
        return self.whole["components"][kind][name]

    def validate(self, value, schema):
        Draft4Validator({"allOf": [schema], "components": self.whole["components"]}).validate(value)

    def check(self, call):
        """The request, with no name that the file lacks; and the stand-in's reply."""
        method, path = call.route.split()
        operation = self.whole["paths"][path][method.lower()]
        known = {each["name"]: each for each in map(self.resolved, operation.get("parameters", []))}
        assert {name for name, each in known.items() if each["in"] == "query" and each.get("required")} <= {
            *call.query
        }
        for name in call.query:
            schema, values = self.resolved(known[name]["schema"]), call.query.getlist(name)
            if schema["type"] != "array":
                [values] = values
            self.validate(json.loads(values) if schema["type"] in ("integer", "boolean") else values, schema)
        assert (call.body is not None) == ("requestBody" in operation)
        if call.body is not None:
            schema = self.resolved(operation["requestBody"]["content"]["application/json"]["schema"])
            self.validate(call.body, schema)
            assert call.body.keys() <= schema["properties"].keys()
        assert call.is_signed or not operation.get("security")
        if call.status < 300:
            reply = self.resolved(operation["responses"][str(call.status)])
            self.validate(call.reply, reply["content"]["application/json"]["schema"])


async def test_every_request_and_the_stand_ins_every_reply_fit_the_openapi_file(harness):
    spec = Spec()
    await harness.restart(order_expiry_s=600, cancel_on_pause=True)
    harness.routes.lag_s, harness.exchange.listings[CLOSED].is_historical = 0, True
    venue, to_s = harness.venue, harness.clock() // SECOND_NS
    order = await harness.place(harness.resting(post_only=True))
    await harness.place(harness.terms("0.64", tif="fok"))
    sell = await harness.prepare(harness.terms("0.60", "sell", tif="ioc", count="0.25"))
    await venue.send(sell)
    await venue.decrease(order.ref, FED, D(1))
    await asyncio.gather(venue.open_orders(), venue.queue_positions([FED, BTC]), venue.positions())
    await venue.cancel(order.ref, FED)
    await venue.cancel_batch([order, await harness.place(harness.resting())])
    harness.exchange.settle(FED, 1)
    await asyncio.gather(
        venue.find(sell), venue.fills(1), venue.settlements(1), venue.checkup(), venue.book(BTC)
    )
    await asyncio.gather(*(read(ticker) for ticker in (BTC, HOLD) for read in (venue.market, venue.book)))
    await asyncio.gather(
        venue.market(CLOSED), venue.markets(MarketQuery()), venue.markets(MarketQuery("kxbtc"))
    )
    harness.exchange.bank(1020, fee_cents=20)
    harness.exchange.bank(-500)
    harness.exchange.transfer(100, 0, 1)
    harness.exchange.move(5, "margined")
    harness.clock.advance(1)
    assert len(await venue.payments(0)) == 4 and await venue.quotes([BTC, HOLD])
    await venue.checkup()
    await venue.candles(BTC, "15m", from_s=None, to_s=to_s, limit=5)
    await venue.trades(BTC, limit=1, cursor=(await venue.trades(BTC, limit=1, cursor=None)).next_cursor)

    assert {call.route for call in harness.stand_in.calls} == {
        f"{method} {path}" for method, path, *_ in ROUTES
    }
    for call in harness.stand_in.calls:
        spec.check(call)
    hosts = {base_url_of(KalshiSettings(venue="kalshi", environment=each)) for each in ("demo", "live")}
    assert hosts < {server["url"] for server in spec.whole["servers"]}


def recorded(name):
    return json.loads((specs("kalshi") / f"{name}.json").read_text())


def replay(harness, route, body, status=200):
    harness.stand_in.fail(route, JSONResponse(body, status), times=99)


async def test_the_recorded_market_and_prices(harness):
    ticker = recorded("market")["market"]["ticker"]
    harness.exchange.list(Listing(ticker, "Its event", ""))
    replay(harness, "GET /markets/{ticker}", recorded("market"))
    replay(harness, "GET /series/{series_ticker}", recorded("series"))
    market = await harness.venue.market(ticker)
    assert market.title == "Will Notre Dame win the Michigan St. vs Notre Dame college football game?"
    assert (market.state, market.closes_at_ns) == ("trading", 1790033400 * SECOND_NS)
    assert market.prices == (PriceRange(D("0.01"), D("0.99"), D("0.01")),) and market.last_price == D("0.95")
    assert (market.fees.taker_rate, market.fees.maker_rate) == (D("0.035"), D("0.00875"))
    early_close, sources, terms = market.rule_notes
    assert early_close == "This market will close and expire after a winner is declared."
    assert sources.startswith("Sources: ESPN https://www.espn.com, Fox Sports https://www.foxsports.com")
    assert terms == "Full terms: https://assets.kalshi.com/contract_terms/MLBGAME.pdf"

    replay(harness, "GET /markets/{ticker}/orderbook", recorded("orderbook"))
    book, top = await harness.venue.book(ticker), recorded("market")["market"]
    assert book.bids[0] == Level(D(top["yes_bid_dollars"]), D(top["yes_bid_size_fp"]))
    assert book.asks[0] == Level(D(top["yes_ask_dollars"]), D(top["yes_ask_size_fp"]))

    harness.clock.now_ns = 1786138200 * SECOND_NS
    replay(harness, "GET /series/{series_ticker}/markets/{ticker}/candlesticks", recorded("candlesticks"))
    assert await harness.venue.candles(ticker, "5m", from_s=1786137600, to_s=1786138199, limit=2) == [
        Candle(1786137600, D("0.34"), D("0.34"), D("0.34"), D("0.34"), D("28.74")),
        Candle(1786137900, D("0.34"), D("0.34"), D("0.33"), D("0.34"), D("966.27")),
    ]

    replay(harness, "GET /markets/trades", recorded("trades"))
    page = await harness.venue.trades(ticker, limit=12, cursor=None)
    first = page.items[0]
    assert (first.at_ns, first.price, first.count) == (1781538522_609997_000, D("0.03"), D("7.77"))
    assert first.taker_action == "buy" and len({trade.seq for trade in page.items}) == 12
    await harness.venue.trades(ticker, limit=12, cursor=page.next_cursor)
    assert harness.stand_in.calls[-1].query["cursor"] == recorded("trades")["cursor"]


async def test_the_recorded_account(harness):
    for route, name in {
        "balance": "balance",
        "positions": "positions",
        "fills": "fills",
        "orders": "orders_list",
    }.items():
        replay(harness, f"GET /portfolio/{route}", recorded(name))
    assert await harness.venue.balances() == [Balance("spot", D("98.0186"), D(0))]
    assert await harness.venue.positions() == [Position(TRADED, "yes", D(3), D("0.833333"))]

    fills, market = await harness.venue.fills(0), await harness.venue.market(FED)
    assert [(fill.price, fill.fee_usd) for fill in fills] == [(D("0.99"), D("0.0007"))] * 2 + [
        (D("0.52"), D("0.0175"))
    ]
    for fill in fills:
        assert (fill.side, fill.action, fill.is_maker) == ("yes", "buy", False)
        assert market.fee_usd(fill.count, fill.price, is_maker=False) == fill.fee_usd

    orders = await harness.venue.open_orders()  # the recording has orders of every status
    assert [order.status for order in orders].count("filled") == 3 and len(orders) == 9
    [ask] = [order for order in orders if order.action == "sell"]
    assert (ask.side, ask.limit_price, ask.count, ask.status) == ("yes", D("0.02"), 1, "canceled")


def test_the_recorded_fees_explain_the_recorded_balance():
    """A demo account starts with $100. No order was resting, so this says nothing of those."""
    balance = recorded("balance")
    earlier = [fill for fill in recorded("fills")["fills"] if fill["ts"] < balance["updated_ts"]]
    paid_usd = sum(
        D(fill["count_fp"]) * D(fill["yes_price_dollars"]) + D(fill["fee_cost"]) for fill in earlier
    )
    assert 100 - paid_usd == D(balance["balance_dollars"])


async def test_our_orders_equal_the_recorded_ones_and_their_replies_are_understood(harness):
    made, repeated, canceled, stale, gone, _ = recorded("order_lifecycle")
    harness.exchange.list(Listing(TRADED, "Its event", ""))
    market = await harness.venue.market(TRADED)

    async def send(case, price, **more):
        replay(harness, PLACE, case["response"], case["status"])
        asked = case["request_body"]
        prepared = await harness.venue.prepare(
            market, harness.terms(price, count=1, **more), asked["client_order_id"]
        )
        answer = await harness.venue.send(prepared)
        assert {"post_only": False} | harness.last_order() == {"post_only": False, "subaccount": 0} | asked
        return answer

    taken = (await send(recorded("order_ioc_filled"), "0.99", tif="ioc")).order
    assert (taken.status, taken.filled_count, taken.created_at_ns) == ("filled", 1, 1781159370164_000_000)
    order = (await send(made, "0.01")).order
    assert (order.ref, order.status) == (made["response"]["order_id"], "open")
    assert isinstance(await send(repeated, "0.01"), Unknown)

    await harness.restart()
    replay(harness, "GET /portfolio/orders/{order_id}", stale["response"])
    for case, status in ((canceled, "canceled"), (gone, "open")):
        replay(harness, CANCEL, case["response"], case["status"])
        assert (await harness.venue.cancel(order.ref, TRADED)).status == status


@pytest.mark.parametrize(
    ("name", "code", "words"),
    [
        ("auth__skew_minus30s", Code.VENUE_REFUSED, "clock is wrong"),
        ("auth__bad_signature", Code.VENUE_REFUSED, "INCORRECT_API_KEY_SIGNATURE"),
        ("orders__insufficient_balance", Code.INSUFFICIENT_BALANCE, "insufficient_balance"),
        ("orders__invalid_price_structure", Code.INVALID_PRICE, "invalid_price"),
        ("orders__post_only_cross", Code.POST_ONLY_WOULD_CROSS, "post only cross"),
        ("orders__numeric_field_types", Code.VENUE_REFUSED, "cannot unmarshal"),
        ("markets__limit_over_max", Code.VENUE_REFUSED, "Parameter validation failed"),
    ],
)
async def test_the_recorded_errors(harness, name, code, words):
    [case] = [case for case in recorded("errors") if case["case"] == name]
    replay(harness, PLACE, case["response"], case["status"])
    answer = await harness.send(harness.resting())
    assert answer.code is code and words in answer.reason
