"""Markets, search, books, candles and trades."""

import asyncio
from decimal import Decimal

import pytest
from starlette.responses import JSONResponse

from signoff_server.core.records import MarketQuery
from signoff_server.venues.kalshi.search import MOST_READS
from signoff_shared.clock import DAY_NS, HOUR_NS, MINUTE_NS, SECOND_NS
from signoff_shared.codes import Code
from tests.support.rig import refused
from tests.venues.kalshi.listings import BTC, CLOSED, FED, HOLD, TENNIS, Listing
from tests.venues.kalshi.stand_in import html_error, too_many_requests


async def search(harness, text, **more):
    """Every page's tickers."""
    found, cursor = [], None
    while True:
        page = await harness.venue.markets(MarketQuery(text, cursor=cursor, **more))
        found += [market.ref for market in page.items]
        if not (cursor := page.next_cursor):
            return sorted(found)


@pytest.mark.parametrize(
    ("text", "more", "expected"),
    [
        ("fed march", {}, [FED, HOLD]),
        ("  Fed   CUT ", {}, [FED]),
        ("fed cut", {"trading_only": False}, [CLOSED, FED]),
        ("kxfed", {"limit": 1}, [FED, HOLD]),
        ("KXFED-27MAR", {}, [FED, HOLD]),
        (BTC.lower(), {}, [BTC]),
        (CLOSED, {}, []),
        ("bitcoin $100,000", {}, [BTC]),
        (None, {"kind": "perp"}, []),
        ("../../portfolio/x-y?#", {}, []),
        ("a-\x00\ud800", {}, []),
    ],
)
async def test_search_takes_words_and_tickers(harness, text, more, expected):
    assert await search(harness, text, **more) == expected


async def test_no_call_reads_the_whole_exchange_and_later_searches_reuse_its_reads(harness):
    harness.exchange.list(*(Listing(f"KXRAIN-{day}-YES", f"Rain on day {day}?", "Yes") for day in range(100)))
    calls = harness.stand_in.calls
    first = await harness.venue.markets(MarketQuery("bitcoin"))
    assert first.items == [] and first.next_cursor and len(calls) == MOST_READS
    assert await search(harness, "bitcoin") == [BTC]
    calls.clear()
    assert await search(harness, "who wins") == [TENNIS]
    assert len(calls) == 2  # the event, and its series
    calls.clear()
    harness.clock.advance(600)
    assert await search(harness, "kxbtc") == [BTC]
    assert len(calls) == 2  # the series' events, and the one that matches


async def test_a_cursor_stays_good_while_markets_arrive_and_only_for_its_own_list(harness):
    harness.routes.page_size = 200
    first = await harness.venue.markets(MarketQuery(limit=2))
    harness.exchange.list(Listing("KXAAA-1-YES", "New?", "Yes"))
    harness.clock.advance(600)
    second = await harness.venue.markets(MarketQuery(cursor=first.next_cursor))
    assert [market.ref for market in first.items + second.items] == [BTC, FED, HOLD, TENNIS]
    with refused(Code.INVALID_ARGUMENT):
        await harness.venue.markets(MarketQuery("fed", cursor=first.next_cursor))
    with refused(Code.INVALID_ARGUMENT):
        await harness.venue.trades(FED, limit=1, cursor=first.next_cursor)


@pytest.mark.parametrize("name", ["", "..", "trades", "../portfolio/balance", "A?B#C", "é" * 300])
async def test_a_ticker_cannot_name_another_route(harness, name):
    with refused(Code.NOT_FOUND):
        await harness.venue.market(name)
    assert not [call for call in harness.stand_in.calls if "portfolio" in call.route]


async def test_ticks_vary_by_price_and_leave_out_zero_and_one(harness):
    market = await harness.venue.market(BTC)
    for price, around in (("0.0455", ("0.045", "0.046")), ("0.505", ("0.50", "0.51"))):
        assert market.valid_prices_around(Decimal(price), "yes") == tuple(map(Decimal, around))
    assert (market.prices[0].low, market.prices[-1].high) == (Decimal("0.001"), Decimal("0.999"))
    assert market.title == "[YES = $100,000 or above] Bitcoin price on 1 March?"
    assert (market.event_ref, market.exclusive_set) == ("KXBTC-27MAR", None)


@pytest.mark.parametrize(
    ("changes", "taker", "maker"),
    [
        ({}, "0.07", "0"),
        ({"fee_type": "quadratic_with_maker_fees", "fee_multiplier": 0.5}, "0.035", "0.00875"),
        ({"fee_type": "quadratic_with_combo_maker_fees"}, "0.07", "0.035"),
        ({"fee_type": "flat"}, "0.07", "0.07"),
        ({"event_fields": {"fee_type_override": "quadratic", "fee_multiplier_override": 0}}, "0", "0"),
    ],
)
async def test_fees_come_from_the_series_unless_the_event_overrides_them(harness, changes, taker, maker):
    harness.exchange.list(Listing("KXNEW-1-YES", "New?", "Yes", **changes))
    fees = (await harness.venue.market("KXNEW-1-YES")).fees
    assert (fees.taker_rate, fees.maker_rate) == (Decimal(taker), Decimal(maker))


@pytest.mark.parametrize(
    ("fields", "state"),
    [
        ({"status": "inactive"}, "paused"),
        ({"status": "determined", "result": "yes"}, "closed"),
        ({"status": "something new"}, "closed"),
        ({"notional_value_dollars": "10.0000"}, "closed"),
        ({"price_ranges": []}, "closed"),
    ],
)
async def test_only_a_market_that_can_be_priced_is_trading(harness, fields, state):
    harness.exchange.listings[FED].market_fields = fields
    market = await harness.venue.market(FED)
    assert (market.state, market.settled_price) == (state, None)
    assert FED not in await search(harness, "fed")


async def test_many_markets_at_once_cost_few_reads_and_each_gets_its_own_answer(harness):
    tickers = [f"KXFED-27MAR-{number}" for number in range(150)]
    harness.exchange.list(
        *(Listing(each, "Fed?", each, bid=f"0.{10 + n % 30}") for n, each in enumerate(tickers))
    )
    harness.exchange.listings[tickers[7]].is_historical = True
    reads = [
        read(ticker)
        for ticker in [*tickers, "NO-SUCH"]
        for read in (harness.venue.market, harness.venue.book)
    ]
    *answers, no_market, no_book = await asyncio.gather(*reads, return_exceptions=True)
    assert [market.ref for market in answers[::2]] == tickers
    assert [book.bids[0].price for book in answers[1::2]] == [Decimal(f"0.{10 + n % 30}") for n in range(150)]
    assert no_market.code is no_book.code is Code.NOT_FOUND
    assert len(harness.stand_in.calls) == 11  # four batches, an event, a series, and five for the strays


async def test_a_read_outlasts_a_429_and_an_error_page_and_says_what_it_cannot_use(harness):
    route = "GET /markets/{ticker}/orderbook"
    for response in (too_many_requests(), html_error(502)):
        harness.stand_in.fail(route, response)
        assert (await harness.venue.book(FED)).asks[0].price == Decimal("0.63")
    for response, words in ((html_error(200), "not JSON"), (JSONResponse({"orderbook": {}}), "orderbook_fp")):
        harness.stand_in.fail(route, response)
        with refused(Code.VENUE_UNAVAILABLE) as caught:
            await harness.venue.book(FED)
        assert words in caught.value.cause


async def test_longer_bars_are_built_from_minutes_and_hours_in_utc(harness):
    now_ns = harness.clock()  # 14:00 UTC
    ago = [(300 * DAY_NS, "0.10", 1), (15 * HOUR_NS, "0.20", 1), (13 * HOUR_NS, "0.30", 1)]
    ago += [(20 * MINUTE_NS, "0.99", 0)]  # only the quotes moved
    ago += [(minutes * MINUTE_NS, price, 2) for minutes, price in ((5, "0.50"), (3, "0.70"), (1, "0.40"))]
    harness.exchange.listings[FED].trades = [(now_ns - ns, Decimal(p), Decimal(n), "bid") for ns, p, n in ago]
    now_s = now_ns // SECOND_NS

    async def bars(resolution, from_s=None, to_s=now_s, limit=2):
        candles = await harness.venue.candles(FED, resolution, from_s=from_s, to_s=to_s, limit=limit)
        return [
            (
                now_s - bar.start_s,
                *(int(100 * p) for p in (bar.open, bar.high, bar.low, bar.close)),
                bar.volume,
            )
            for bar in candles
        ]

    assert await bars("5m") == [(13 * 3600, 30, 30, 30, 30, 1), (300, 50, 70, 40, 40, 6)]
    assert await bars("1m", from_s=now_s - 299, to_s=now_s - 180) == [(180, 70, 70, 70, 70, 2)]
    days = await bars("1d", limit=2000)
    assert days[1:] == [(38 * 3600, 20, 20, 20, 20, 1), (14 * 3600, 30, 70, 30, 40, 7)] and len(days) == 3


async def test_a_pause_shows_in_the_status(harness):
    harness.exchange.is_paused = True
    assert (await harness.venue.status()).failing == ["Kalshi has paused trading."]
    shards = [{"exchange_index": n, "exchange_active": n != 2, "trading_active": True} for n in (0, 2)]
    harness.stand_in.fail(
        "GET /exchange/status", JSONResponse(shards[0] | {"exchange_index_statuses": shards})
    )
    assert (await harness.venue.status()).failing == ["Kalshi is under maintenance on shard 2."]


@pytest.mark.parametrize(
    ("address", "tickers"),
    [
        ("https://kalshi.com/markets/kxfed/fed-meeting/kxfed-27mar", [FED, HOLD]),
        ("Look: <https://www.Kalshi.com/markets/kxfed/fed-meeting/KXFED-27MAR/?utm_source=a#b>", [FED, HOLD]),
        ("demo.kalshi.co/markets/kxfed/fed-meeting.", [FED, HOLD]),
        ("https://kalshi.com/events/KXFED-27MAR", [FED, HOLD]),
        ("https://kalshi.com/markets/KXFED-27MAR-CUT", [FED]),
        ("https://notkalshi.com/markets/kxfed", []),
    ],
)
async def test_a_pasted_address_finds_its_markets(harness, address, tickers):
    assert [market.ref for market in (await harness.venue.markets(MarketQuery(address))).items] == tickers


async def test_no_bid_no_ask_and_no_trade_are_none_and_a_new_trade_shows_at_once(harness):
    harness.exchange.list(Listing("KXNEW-27-A", "New?", "A", bid=None, ask=None))
    harness.exchange.listings[FED].ask = None
    harness.exchange.place_outside(FED, "ask", 1, "0.61")
    quotes = await harness.venue.quotes([FED, "KXNEW-27-A"])
    assert [(each.bid, each.ask, each.last_price) for each in quotes.values()] == [
        (Decimal("0.61"), None, Decimal("0.61")),
        (None, None, None),
    ]
    assert len(harness.stand_in.calls) == 1
    assert (await harness.venue.market("KXNEW-27-A")).last_price is None
    harness.exchange.place_outside(FED, "ask", 5, "0.60")
    assert (await harness.venue.market(FED)).last_price == Decimal("0.60")
