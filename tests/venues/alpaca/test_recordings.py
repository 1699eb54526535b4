"""Replies that Alpaca recorded or published, and the values worked out from them by hand."""

import json
from dataclasses import replace
from decimal import Decimal

import pytest
from starlette.responses import Response

from signoff_server.core.market import Level
from signoff_server.core.records import Balance, Position, VenueOrder
from signoff_server.venues.protocol import Refused, Unknown
from signoff_shared.clock import SECOND_NS
from signoff_shared.codes import Code
from tests.venues.alpaca.data_routes import COIN_SNAPSHOTS, STOCK_SNAPSHOTS
from tests.venues.alpaca.listings import AAPL, BTC
from tests.venues.alpaca.timeline import MONDAY_MORNING_NS, parse_ns, stamp
from tests.venues.alpaca.trading_routes import (
    ACCOUNT,
    ACTIVITIES,
    ASSET,
    ASSETS,
    CANCEL,
    LOOK_UP,
    ORDER,
    ORDERS,
    PLACE,
    POSITIONS,
)
from tests.venues.support import specs

D = Decimal
ORDER_ID = "00000000-0000-4000-8000-00000016a002"
CLIENT_ID = "probe16a-20261112T102600-btc-E-entry"


def recorded(name):
    return json.loads((specs("alpaca") / f"{name}.json").read_text())


@pytest.fixture
def replay(alpaca):
    def answer(route, body, status=200):
        alpaca.fail(route, Response(json.dumps(body), status, media_type="application/json"), times=99)

    return answer


async def test_a_recorded_purchase_of_bitcoin(harness, replay):
    asset, quote, placed, found, positions = (each["response"] for each in recorded("crypto_order_lifecycle"))
    harness.trade_in(BTC)
    replay(ASSETS, [asset])
    market = await harness.venue.market(BTC)
    assert (market.kind, market.title, market.unit) == ("spot", "Bitcoin / US Dollar", "BTC")
    assert (market.count_step, market.min_buy_usd, market.hours) == (D("1e-9"), 10, None)

    replay(COIN_SNAPSHOTS, {"snapshots": {BTC: {"latestQuote": quote["quotes"][BTC]}}})
    top = (await harness.venue.quotes([BTC]))[BTC]
    assert (top.bid, top.ask) == (D("73499.2"), D("73520.26"))

    terms = harness.terms(D("73667.30052"), count=D("0.000204026"), tif="ioc")
    prepared = await harness.venue.prepare(market, terms, CLIENT_ID)
    replay(PLACE, placed)
    order = (await harness.venue.send(prepared)).order
    assert harness.alpaca.received()[0].body == recorded("crypto_order_lifecycle")[2]["body"]
    created_at_ns = 1_794_479_163_148_318_000  # 2026-11-12T10:26:03.148318Z
    trade = "yes", "buy", D("73667.30052"), "ioc", D("0.000204026")
    assert order == VenueOrder(ORDER_ID, CLIENT_ID, BTC, *trade, 0, "open", created_at_ns)

    replay(LOOK_UP, found)
    filled = replace(order, status="filled", filled_count=D("0.000204026"))
    assert (await harness.venue.find(prepared)).order == filled
    replay(POSITIONS, positions)
    assert await harness.venue.positions() == [
        Position(BTC, "yes", D("0.000203515"), D("73521.98"), D("73476.28"))
    ]


async def test_recorded_errors(harness, replay):
    not_found, no_order, too_small, repeated, too_late = (
        (each["response"], each["status"]) for each in recorded("errors")
    )
    harness.trade_in(BTC)
    prepared = await harness.prepare(harness.resting())
    replay(LOOK_UP, *not_found)
    assert await harness.venue.find(prepared) is None
    replay(PLACE, *too_small)
    answer = await harness.venue.send(prepared)
    assert isinstance(answer, Refused) and answer.code is Code.INVALID_COUNT and "$10" in answer.reason
    replay(PLACE, *repeated)
    assert isinstance(await harness.venue.send(prepared), Unknown)

    replay(CANCEL, *no_order)
    assert await harness.venue.cancel(ORDER_ID, BTC) is None
    replay(CANCEL, *too_late)
    replay(ORDER, recorded("crypto_order_lifecycle")[3]["response"])
    assert (await harness.venue.cancel(ORDER_ID, BTC)).status == "filled"


async def test_recorded_fills_and_their_fees(alpaca, broker, harness):
    rows = recorded("activities")
    alpaca.clock.now_ns = 1_791_979_200 * SECOND_NS  # noon UTC on 2026-10-14, when they were read
    [opening] = broker.ledger.activities
    broker.ledger.activities[:] = [
        replace(opening, row=row, created_ns=parse_ns(row.get("created_at") or row["transaction_time"]))
        for row in rows
    ]
    buy, sale = await harness.venue.fills(0)
    assert (buy.market_ref, buy.action, buy.count, buy.price) == (BTC, "buy", D("0.000118113"), D("82994.2"))
    assert (buy.at_ns, buy.fee_count) == (1_791_713_216_916_636_000, D("0.000000296"))
    assert buy.fee_usd == D("0.021872")  # $9.80 paid, for 0.000117817 BTC worth $9.778128
    assert (sale.action, sale.count, sale.price) == ("sell", D("0.000117817"), D("82420.56"))
    assert (sale.fee_count, sale.fee_usd) == (0, D("0.030543"))  # $9.71 less $0.03, for $9.710543 of coin
    payments = await harness.venue.payments(0)
    assert [(each.kind, each.amount_usd) for each in payments] == [("deposit", 100_000)]  # and no fee again


async def test_the_specs_examples_for_stocks(alpaca, harness, replay):
    example, venue = recorded("stock_examples"), harness.venue
    replay(ASSET, example["asset"])
    market = await venue.market(AAPL)
    assert (market.title, market.unit, market.tifs[0]) == ("Apple Inc. Common Stock", "share", "day")

    replay(STOCK_SNAPSHOTS, example["snapshots"])
    alpaca.clock.now_ns = 1_660_731_510 * SECOND_NS  # three seconds after the quote, and before the open
    book = await venue.book(AAPL)
    assert (book.bids, book.asks, book.last_price) == ((), (), D("172.61"))

    alpaca.clock.now_ns = MONDAY_MORNING_NS
    example["snapshots"][AAPL]["latestQuote"]["t"] = stamp(MONDAY_MORNING_NS)
    replay(STOCK_SNAPSHOTS, example["snapshots"])
    book = await venue.book(AAPL)
    assert (book.bids, book.asks) == ((Level(D("172.6"), 2),), (Level(D("172.7"), 5),))

    replay(ORDERS, [example["order"]])
    replay(POSITIONS, [example["position"]])
    replay(ACCOUNT, example["account"])
    [order] = await venue.open_orders()
    assert (order.market_ref, order.tif, order.status) == (AAPL, "gtc", "open")
    assert (order.count, order.limit_price, order.created_at_ns) == (2, 150, 1_702_420_284_668_464_000)
    assert await venue.positions() == [Position(AAPL, "yes", 5, 100, 120)]
    # Its cash, of which the order holds $300. Its buying power is twice that.
    assert await venue.balances() == [Balance("spot", D("121786.5"), D(300))]

    replay(ACTIVITIES, [example["fill"]])
    [fill] = await venue.fills(0)
    assert (fill.market_ref, fill.count, fill.price, fill.fee_usd) == (AAPL, 2, D("174.78"), 0)
    replay(ACTIVITIES, [example["dividend"]])
    await harness.restart()
    [paid] = await harness.venue.payments(0)
    assert (paid.kind, paid.amount_usd, paid.market_ref) == ("dividend", D("1.02"), "T")


async def test_a_published_order_with_the_old_spelling_no_limit_and_times_in_new_york(harness, replay):
    published = recorded("trade_update_fill")["data"]["order"]
    replay(ORDER, published)
    order = await harness.venue.order(published["id"], "SOL/USD")
    assert (order.market_ref, order.action, order.status) == ("SOL/USD", "sell", "filled")
    assert (order.filled_count, order.limit_price) == (D("1790.86"), D("105.8988475"))
    assert order.created_at_ns == 1_650_390_304_981_350_000  # 17:45:04 UTC
