"""From a token, strike or ticker to its market, with a catalogue that is large and forgets."""

from decimal import Decimal

from signoff_server.core.records import MarketQuery, Settlement
from signoff_shared.codes import Code
from tests.support.rig import refused
from tests.venues.parlayx import listings


async def test_a_market_stays_the_same_after_the_catalogue_reorders_or_drops_it(on):
    harness = await on("prophetx")
    market = await harness.venue.market_by_alias("token", listings.UNDER_STRIKE)
    assert (market.ref, market.outcomes) == (listings.OVER_STRIKE, ("Over", "Under"))
    harness.exchange.held[listings.UNDER_STRIKE] = Decimal(5)
    harness.stand_in.events[listings.GAME][1][0]["outcomes"].reverse()
    await harness.restart()
    assert await harness.venue.market(market.ref) == market

    del harness.stand_in.events[listings.GAME]
    await harness.restart()
    ended = await harness.venue.market(market.ref)
    assert (ended.state, ended.title) == ("closed", market.title)
    assert await harness.held() == {(market.ref, "no"): 5}


async def test_an_outcome_named_no_is_the_no_side_wherever_it_is_listed(on):
    harness = await on("limitless")
    harness.stand_in.limitless[-1]["outcomes"].reverse()
    market = await harness.venue.market_by_alias("slug", listings.DOGE)
    assert (market.aliases["no_token"], market.title) == (listings.DOGE_NO, "DOGE up today?")


async def test_each_of_three_outcomes_is_a_market_with_only_a_yes(on):
    harness = await on("polymarket")
    push = {"name": "Push", "listings": [{"venue": "POLYMARKET", "tokenId": "333", "executable": False}]}
    harness.stand_in.events[listings.GAME][1][0]["outcomes"].append(push)
    market = await harness.venue.market("333")
    assert market.title.startswith("YES = Push, NO = not Push.") and market.state == "closed"
    with refused(Code.VENUE_REFUSED):
        await harness.prepare(harness.resting(side="no"))


async def test_a_game_is_an_event_and_the_outcomes_of_one_question_exclude_each_other(on):
    harness = await on("polymarket")
    question = harness.stand_in.events[listings.GAME][1][0]
    push = {"name": "Push", "listings": [{"venue": "POLYMARKET", "tokenId": "333", "executable": True}]}
    question["outcomes"].append(push)
    await harness.venue.markets(MarketQuery())
    await harness.restart()  # a look-up by token does not name the game
    market = await harness.venue.market("333")
    assert (market.event_ref, market.exclusive_set) == (listings.GAME, question["id"])


async def test_a_long_search_goes_on_from_where_it_stopped_and_discovery_spares_it(on):
    harness = await on("prophetx")
    harness.stand_in.events |= {f"evt_{n}": (f"Game {n}", [listings.made_up(n)]) for n in range(10, 40)}
    with refused(Code.VENUE_UNAVAILABLE):
        await harness.venue.market("strike391")
    assert (await harness.venue.market("strike391")).title == "Game 39: Home runs, inning 39"
    paths = [call.path for call in harness.stand_in.calls]
    assert len(paths) == len(set(paths))

    harness.clock.advance(3600)
    page = await harness.venue.markets(MarketQuery(text="game 38"))
    assert page.items == []
    [found] = (await harness.venue.markets(MarketQuery(text="game 38", cursor=page.next_cursor))).items
    harness.clock.advance(3600)
    calls = len(harness.stand_in.calls)
    assert (await harness.venue.market("strike371")).ref != found.ref
    assert [call.path for call in harness.stand_in.calls[calls:]] == ["/v1/markets", "/v1/prophetx/ladder"]


async def test_an_id_outside_the_catalogue_is_traded_only_if_it_is_held_or_allowed(on):
    harness = await on("kalshi")
    with refused(Code.NOT_FOUND):
        await harness.venue.market("KXPRES-2028")
    harness.exchange.held["KXSENATE"] = Decimal(-3)
    assert await harness.held() == {("KXSENATE", "no"): 3}
    assert (await harness.venue.market("KXSENATE")).state == "trading"
    await harness.restart(unlisted_markets=True)
    assert (await harness.venue.market("KXPRES-2028")).title == "Not in ParlayX's catalogue: KXPRES-2028"


async def test_a_redeemable_position_settles_only_once_its_price_says_how(on):
    harness = await on("polymarket")
    harness.exchange.held[listings.UNDER] = Decimal(5)
    harness.exchange.redeemable.add(listings.UNDER)
    assert await harness.venue.settlements(0) == [] and await harness.held() != {}
    harness.exchange.marks[listings.UNDER] = "1"
    assert await harness.venue.settlements(0) == [Settlement(listings.OVER, 0, harness.clock())]
    assert await harness.held() == {}
