from decimal import Decimal

from signoff_server.core.market import Quote
from signoff_server.core.records import MarketQuery
from signoff_server.venues.polymarket.settings import PolymarketSettings
from signoff_server.venues.polymarket.venue import connect
from signoff_server.venues.protocol import HasAdmission, HasHeartbeat
from signoff_shared.clock import SECOND_NS
from signoff_shared.codes import Code
from tests.support.rig import refused
from tests.venues.polymarket.harness import FED
from tests.venues.polymarket.public_routes import error, reply
from tests.venues.polymarket.standin import html
from tests.venues.polymarket.world import Market


def add(harness, *markets):
    harness.world.markets |= {market.slug: market for market in markets}


async def every_symbol(venue, **query):
    symbols, cursor = [], None
    while True:
        page = await venue.markets(MarketQuery(**query, cursor=cursor))
        assert len(page.items) <= query["limit"]
        symbols += [market.symbol for market in page.items]
        if (cursor := page.next_cursor) is None:
            return symbols


async def test_a_list_has_both_protocols_and_leaves_out_what_is_not_a_pair(harness):
    add(
        harness,
        Market("undeployed", "Soon?", in_gamma={"conditionId": "", "clobTokenIds": None}),
        Market("three-way", "Which?", in_gamma={"outcomes": '["A", "B", "C"]'}),
        Market("garbled", "What?", in_gamma={"outcomes": "[oops"}),
    )
    trading = [FED, "mayor-lee", "mayor-kim", "owls-foxes"]
    assert await every_symbol(harness.venue, limit=3) == trading
    assert await every_symbol(harness.venue, limit=3, trading_only=False) == [
        *trading,
        "mayor-ray",
        "fed-cut-january",
    ]
    assert (await harness.venue.markets(MarketQuery(kind="perp"))).items == []


async def test_one_page_of_many_markets_costs_one_call(harness):
    add(harness, *(Market(f"filler-{number}", "Filler?") for number in range(300)))
    page = await harness.venue.markets(MarketQuery(limit=500))
    assert (len(page.items), len(harness.standin.calls)) == (99, 1) and page.next_cursor
    for cursor in ("open:!!", "shut:", "open"):
        with refused(Code.INVALID_ARGUMENT):
            await harness.venue.markets(MarketQuery(cursor=cursor))


async def test_a_search_pages_through_events_and_their_markets(harness):
    add(
        harness,
        *(Market(f"rain-{number}", "Will it rain?", event=f"Week {number // 3}") for number in range(14)),
    )
    add(harness, Market("snow", "Will it snow in the city?", event="Winter"))
    assert await every_symbol(harness.venue, text="RAIN", limit=4) == [
        f"rain-{number}" for number in range(14)
    ]
    assert await every_symbol(harness.venue, text="will snow", limit=4) == ["snow"]
    assert await every_symbol(harness.venue, text=" city election ", limit=1) == ["mayor-lee", "mayor-kim"]
    assert await every_symbol(harness.venue, text="fed", limit=9, trading_only=False) == [
        FED,
        "fed-cut-january",
    ]
    assert await every_symbol(harness.venue, text=harness.market_ref, limit=9) == [FED]
    with refused(Code.INVALID_ARGUMENT):
        await harness.venue.markets(MarketQuery(text="rain", cursor="open:"))


async def test_a_market_is_found_by_token_slug_or_condition(harness):
    for slug in (FED, "owls-foxes", "fed-cut-january"):
        made_up = harness.world.markets[slug]
        yes, no = made_up.tokens
        names = [("token", yes), ("token", no), ("no_token", no), ("slug", f" {slug.upper()}")]
        for alias, value in [*names, ("condition", made_up.condition.upper())]:
            market = await harness.venue.market_by_alias(alias, value)
            assert market.aliases == {
                "condition": made_up.condition,
                "slug": slug,
                "yes_token": yes,
                "no_token": no,
            }
    strangers = [("yes_token", no), ("token", "7"), ("token", "../time"), ("slug", "a/b"), ("slug", "nope")]
    for alias, value in [*strangers, ("condition", "0x12"), ("ticker", FED)]:
        with refused(Code.NOT_FOUND):
            await harness.venue.market_by_alias(alias, value)


async def test_yes_is_the_outcome_called_yes_wherever_it_is_listed(harness):
    add(harness, backwards := Market("backwards", "Backwards?", outcomes=("No", "Yes")))
    market = await harness.venue.market(backwards.condition)
    assert (market.title, market.aliases["yes_token"]) == ("Backwards?", backwards.tokens[1])
    assert (await harness.venue.book(market.ref)).mark() == Decimal("0.38")


async def test_the_clob_has_the_last_word_on_the_tick_and_the_fee(harness):
    harness.market.tick, harness.market.in_gamma = Decimal("0.001"), {"feeSchedule": None}
    listed = (await harness.venue.markets(MarketQuery())).items[0]
    for market in (listed, await harness.venue.market(harness.market_ref)):
        assert market.prices[0].tick == Decimal("0.001")
        assert market.fee_usd(Decimal(100), Decimal("0.5"), is_maker=False) == Decimal("1.25")
        assert market.fee_usd(Decimal(100), Decimal("0.5"), is_maker=True) == 0


async def test_a_fee_of_another_curve_is_never_previewed_too_low_and_is_booked_exactly(harness):
    harness.market.fee = (Decimal("0.25"), 2)
    market, count = await harness.venue.market(harness.market_ref), Decimal(10)
    for price in (Decimal(cents) / 100 for cents in range(1, 100)):
        assert market.fee_usd(count, price, is_maker=False) >= harness.market.fee_on(count, price)
    await harness.place(harness.crossing())
    assert (await harness.venue.fills(0))[0].fee_usd == Decimal("0.13583")


async def test_gamma_is_asked_again_only_after_a_while(harness):
    for _ in range(5):
        await harness.venue.market(harness.market_ref)
        await harness.venue.book(harness.market_ref)
    assert len(harness.standin.bodies("GET /markets/keyset")) == 1
    harness.world.resolve(FED, "0.5")
    harness.clock.advance(15)
    book, market = (
        await harness.venue.book(harness.market_ref),
        await harness.venue.market(harness.market_ref),
    )
    assert (market.state, market.settled_price, book.mark(), book.bids) == (
        "settled",
        *[Decimal("0.5")] * 2,
        (),
    )


async def test_a_read_is_tried_again_and_a_bad_answer_is_never_taken_for_an_empty_one(harness):
    harness.standin.answer_next("GET /book", html(502))
    harness.standin.answer_next("GET /book", error(429, "slow down"))
    assert (await harness.venue.book(harness.market_ref)).as_of_ns == harness.clock()
    for response in (html(200), html(403), reply({"bids": [{"price": "NaN"}]}), html(404)):
        harness.standin.answer_next("GET /book", response)
        with refused(Code.VENUE_UNAVAILABLE):
            await harness.venue.book(harness.market_ref)


async def test_a_market_that_trades_and_has_no_book_is_no_outage(harness):
    harness.standin.answer_next("GET /book", error(404, "No orderbook exists for the requested token id"))
    with refused(Code.NOT_FOUND):
        await harness.venue.book(harness.market_ref)


async def test_a_last_price_is_given_only_where_it_is_surely_a_trade_of_yes(harness):
    add(harness, backwards := Market("backwards", "Backwards?", outcomes=("No", "Yes"), last_price="0.62"))
    assert (await harness.venue.book(backwards.condition)).last_price is None
    for said, price in (("0.620", Decimal("0.62")), ("0.500", None), ("", None), ("0", None), (None, None)):
        harness.market.last_price = said
        assert (await harness.venue.book(harness.market_ref)).last_price == price


async def test_many_markets_are_quoted_in_one_call_and_those_with_no_book_are_left_out(harness):
    add(harness, Market("backwards", "Backwards?", outcomes=("No", "Yes"), asks=[]))
    harness.market.last_price, markets = "0.63", harness.world.markets
    refs = [markets[slug].condition for slug in (FED, "backwards", "fed-cut-january")]

    assert await harness.venue.quotes([*refs, harness.missing_ref]) == {
        refs[0]: Quote(Decimal("0.61"), Decimal("0.63"), Decimal("0.63"), harness.clock()),
        refs[1]: Quote(None, Decimal("0.39"), None, harness.clock()),
    }
    assert [call.route for call in harness.standin.calls if "book" in call.route] == ["POST /books"]


async def test_a_pasted_address_finds_its_market_or_its_events_markets(harness):
    both = ["mayor-lee", "mayor-kim"]
    for address, symbols in {
        "https://polymarket.com/event/city-election": both,
        " www.Polymarket.com/es/event/city-election/?tid=17#comments\n": both,
        "<https://polymarket.com/event/city-election/mayor-kim?via=a-friend>": ["mayor-kim"],
        "https://polymarket.com/event/city-election?marketSlug=mayor-lee&outcomeIndex=1": ["mayor-lee"],
        "https://polymarket.com/event/city-election/its-old-slug": both,
        "https://polymarket.com/market/mayor-lee": ["mayor-lee"],
        "https://polymarket.com/sports/nfl/games/week/3/owls-foxes": ["owls-foxes"],
        "https://polymarket.com/event/no-such-thing": [],
    }.items():
        assert await every_symbol(harness.venue, text=address, limit=1) == symbols, address
    for path in (
        "polymarket.com/@someone",
        "polymarket.com/event/..",
        "poly.market/a1B2c3",
        "polymarket.com",
    ):
        with refused(Code.INVALID_ARGUMENT) as caught:
            await harness.venue.markets(MarketQuery(text=f"https://{path}"))
        assert "own page" in caught.value.hint


async def test_a_market_with_an_odd_field_that_trading_does_not_need_is_listed(harness):
    harness.market.in_gamma = {"endDate": "some day", "description": 7}
    assert (await harness.venue.market(harness.market_ref)).closes_at_ns is None
    harness.standin.answer_next("GET /public-search", reply({"events": [7], "pagination": None}))
    assert await every_symbol(harness.venue, text="fed", limit=9) == []


async def test_bars_are_made_of_samples_and_have_no_volume(harness):
    now_s = harness.clock() // SECOND_NS  # on the hour

    async def bars(resolution, limit, from_s=None, to_s=now_s):
        return await harness.venue.candles(
            harness.market_ref, resolution, from_s=from_s, to_s=to_s, limit=limit
        )

    [bar] = await bars("5m", 9, now_s - 899, now_s - 600)
    assert (bar.start_s, bar.open, bar.high, bar.volume) == (
        now_s - 600,
        Decimal("0.55"),
        Decimal("0.554"),
        None,
    )
    assert [bar.start_s for bar in await bars("1h", 400)] == list(range(now_s - 399 * 3600, now_s + 1, 3600))
    assert len(await bars("1d", 2000)) == 21
    assert (await bars("1m", 2, to_s=now_s * 2))[-1].start_s == now_s
    assert await bars("1m", 5, now_s + 600, now_s + 900) == await bars("1m", 5, to_s=-5) == []


async def test_everyones_trades_are_in_yes_terms_and_count_down_across_pages(harness):
    for outcome, price in ((0, "0.63"), (1, "0.39"), (0, "0.63")):
        harness.world.place_outside(FED, price, 5, outcome=outcome)
    first = await harness.venue.trades(harness.market_ref, limit=2, cursor=None)
    second = await harness.venue.trades(harness.market_ref, limit=2, cursor=first.next_cursor)
    trades = first.items + second.items
    assert [(each.taker_action, str(each.price)[:4]) for each in trades] == [
        ("buy", "0.63"),
        ("sell", "0.61"),
        ("buy", "0.63"),
    ]
    assert trades[0].seq > trades[1].seq > trades[2].seq and second.next_cursor is None
    for cursor in ("nonsense", "5:!!"):
        with refused(Code.INVALID_ARGUMENT):
            await harness.venue.trades(harness.market_ref, limit=2, cursor=cursor)


async def test_the_paper_environment_reads_without_a_key_and_cannot_place(harness):
    settings = PolymarketSettings(venue="polymarket", environment="paper", base_url=harness.served.url)
    connection = connect(settings, harness.home, harness.clock)
    venue = connection.venue
    assert (connection.mode, connection.can_trade) == ("paper", False)
    assert (await venue.book((await venue.market_by_alias("slug", FED)).ref)).mark() == Decimal("0.62")
    assert [finding.verdict for finding in await venue.checkup()] == ["ok", "ok"]
    assert not hasattr(venue, "send") and not isinstance(venue, HasHeartbeat | HasAdmission)
    assert not any("auth" in call.route for call in harness.standin.calls)
    await venue.close()
