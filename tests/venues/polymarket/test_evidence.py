"""Polymarket's own specs and recorded replies. The recordings are served to the adapter as they are."""

import json
from decimal import Decimal
from functools import cache

import yaml
from jsonschema import Draft202012Validator
from starlette.responses import Response

from signoff_server.core.market import Level
from signoff_server.core.records import MarketQuery
from signoff_server.venues.polymarket.fills import fills_in
from signoff_server.venues.polymarket.listing import Listing
from signoff_server.venues.polymarket.orders import order_of
from signoff_server.venues.polymarket.rows import NO_FEE, ClobOrder, ClobPage, ClobTrade
from signoff_server.venues.polymarket.signing import PROTOCOL_V2, exchange_for
from signoff_shared.clock import SECOND_NS
from tests.venues.polymarket.harness import connected
from tests.venues.polymarket.world import Market
from tests.venues.support import specs


def recorded(name):
    return json.loads((specs("polymarket") / name).read_text(), parse_float=Decimal)


def replay(name):
    return Response((specs("polymarket") / name).read_bytes())


@cache
def spec(name):
    return yaml.load((specs("polymarket") / name).read_text(), getattr(yaml, "CSafeLoader", yaml.SafeLoader))


def test_an_open_market_says_which_outcome_is_yes():
    listing = Listing.of(recorded("gamma_market_open.json"))
    market = listing.market()
    assert market.title == "[YES = Up, NO = Down] Bitcoin Up or Down - March 12, 5:20AM-5:25AM ET"
    assert market.outcomes == ("Up", "Down")
    assert market.rule_notes == ("Source: https://data.chain.link/streams/btc-usd",)
    assert (market.symbol, market.state, market.min_count) == ("btc-updown-5m-1773307200", "trading", 5)
    assert (market.prices[0].tick, market.closes_at_ns) == (Decimal("0.01"), 1773307500 * SECOND_NS)
    assert (market.aliases["yes_token"][:8], market.aliases["no_token"][:8]) == ("10423989", "71183960")
    assert listing.fee_curve is None  # it has fees and no schedule, so the CLOB must be asked


def test_a_market_names_its_event_and_only_those_of_negative_risk_exclude_each_other():
    row = recorded("gamma_market_open.json")
    rival = row | {"negRisk": True, "outcomes": '["Yes", "No"]'}
    markets = [Listing.of(each).market() for each in (row, rival, rival | {"negRiskMarketID": "0x53"})]
    assert [(each.event_ref, each.exclusive_set) for each in markets] == [
        ("260654", None),
        ("260654", "260654"),
        ("260654", "0x53"),
    ]


def test_a_resolved_market_has_its_price_and_its_fee():
    listing = Listing.of(recorded("gamma_market_with_fees.json"))
    market = listing.market()
    assert (market.state, market.settled_price, market.fees.taker_rate) == ("settled", 1, Decimal("0.03"))
    assert listing.fee_curve.fee_usd(Decimal(100), Decimal("0.5")) == Decimal("0.75")


def test_a_protocol_v2_market_uses_the_third_exchange():
    listing = Listing.of(recorded("gamma_market_protocol_v2.json"))
    assert listing.state == "trading"
    assert {exchange_for(token, is_neg_risk=False) for token in listing.tokens.values()} == {PROTOCOL_V2}


def test_a_closed_market_that_says_it_accepts_orders_is_closed():
    flags = recorded("clob_market_closed_but_accepting.json")
    said = {
        "active": flags["active"],
        "closed": flags["closed"],
        "acceptingOrders": flags["accepting_orders"],
    }
    assert said["acceptingOrders"]
    assert Listing.of(Market("m", "M?", in_gamma=said).gamma_row()).state == "closed"


async def test_the_book_comes_best_last(harness):
    harness.standin.answer_next("GET /book", replay("book.json"))
    book = await harness.venue.book(harness.market_ref)
    assert (book.bids[0], book.asks[0]) == (Level(Decimal("0.1"), 125), Level(Decimal("0.14"), 705))
    assert (len(book.bids), book.asks[3].count, book.mark()) == (5, Decimal(10), Decimal("0.12"))


async def test_a_public_trade_keeps_its_exact_size(harness):
    harness.market.tokens[1] = recorded("data_v2_trades.json")["data"][0]["token_id"]
    harness.standin.answer_next("GET /v2/trades", replay("data_v2_trades.json"))
    [trade] = (await harness.venue.trades(harness.market_ref, limit=5, cursor=None)).items
    assert (trade.taker_action, trade.price, trade.count) == ("sell", Decimal("0.29"), Decimal("1.464786"))


def test_a_makers_fills_are_its_own_rows_and_a_takers_price_is_their_average():
    trade, sides = ClobTrade(**recorded("trade_as_maker.json")), {"1001": "yes", "1000": "no"}

    as_maker = list(fills_in(trade, sides, NO_FEE, "0xf39fd6e51aad88f6f4ce6ab8827279cfffb92266", None))
    [as_taker] = fills_in(trade, sides, NO_FEE, trade.maker_address, None)

    assert [(fill.order_ref, fill.side, fill.action, fill.count, fill.price) for fill in as_maker] == [
        (ref, "yes", "buy", 5, Decimal("0.37")) for ref in ("a_order_1", "a_order_2")
    ]
    assert len({fill.ref for fill in as_maker}) == 2 and as_maker[0].at_ns == 1735689600 * SECOND_NS
    assert (as_taker.action, as_taker.count, as_taker.price) == ("sell", Decimal("34.6"), Decimal("0.36289"))


def test_a_page_of_open_orders_is_in_plain_shares():
    rows = ClobPage[ClobOrder](**recorded("open_orders_page_made_up.json")).data
    orders = [order_of(row, row.outcome.lower(), 0) for row in rows]
    assert [(each.side, each.action, each.count, each.filled_count, each.status) for each in orders] == [
        ("yes", "buy", 200, 0, "open"),
        ("no", "sell", 150, 50, "open"),
    ]


async def test_every_request_to_the_clob_and_gamma_is_in_their_specs(tmp_path):
    documents = [spec("clob-openapi.yaml"), spec("gamma-openapi.yaml")]
    async with connected(tmp_path, "safe") as harness:  # the spec is older than deposit wallets
        harness.standin.has_credentials, venue = False, harness.venue
        await harness.place(harness.crossing())
        await harness.cancel(await harness.place(harness.resting(post_only=True, good_till_s=2 * 10**9)))
        await venue.find(await harness.prepare(harness.resting()))
        await venue.markets(MarketQuery(cursor=(await venue.markets(MarketQuery(limit=1))).next_cursor))
        await venue.markets(MarketQuery(text="no-such slug"))
        await venue.market_by_alias("slug", "mayor-lee")
        await venue.market_by_alias("token", harness.market.tokens[0])
        await venue.book(harness.market_ref)
        await venue.quotes([harness.market_ref])
        await venue.markets(MarketQuery(text="polymarket.com/event/fed-rates"))
        harness.market.active = False
        await venue.positions_in([harness.market_ref])
        await venue.heartbeat()
        await venue.checkup()

    calls = [call for call in harness.standin.calls if not call.route.startswith(("GET /v2/", "GET /api/"))]
    not_declared = set()
    for call in calls:
        method, path = call.route.lower().split()
        [(document, operation)] = [
            (document, operations[method])
            for document in documents
            for template, operations in document["paths"].items()
            if template.partition("{")[0] == path.partition("{")[0] and method in operations
        ]
        in_query = [each for each in operation.get("parameters", []) if each.get("in") == "query"]
        declared = {each["name"]: each for each in in_query}
        not_declared |= {(path, name) for name in call.query if name not in declared}
        not_declared |= {
            (path, f"no {name}")
            for name in declared
            if declared[name].get("required") and name not in call.query
        }
        if call.body is not None:
            schema = operation["requestBody"]["content"]["application/json"]["schema"]
            Draft202012Validator(schema | {"components": document["components"]}).validate(call.body)

    assert len({call.route for call in calls}) == 19
    # In both, Signoff follows the SDK, which is newer than the specs.
    assert not_declared == {("/markets/keyset", "version"), ("/data/trades", "no maker_address")}
