"""Listings, the price model, trades and candles."""

from decimal import Decimal as D
from itertools import pairwise

import pytest

from signoff_server.core.records import RESOLUTION_S, MarketQuery
from signoff_server.venues import protocol
from signoff_shared.clock import DAY_NS, SECOND_NS
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from tests.venues.paper.trader import DAY_S, EVENT, FUTURE, HOUR_S, PERP, START_NS


def test_it_has_the_abilities_that_the_toolsets_need(trader):
    wanted = (
        "Admission Candles Decrease Funding Margin OpenInterest PowerPrices QueuePositions Rehearsal Trades"
    )
    assert [
        name for name in wanted.split() if not isinstance(trader.venue, vars(protocol)[f"Has{name}"])
    ] == []


@pytest.mark.parametrize("moves", [False, True])
async def test_fresh_markets_say_they_are_simulated_and_take_an_ordinary_order(open_trader, moves):
    trader = open_trader(moves=moves)
    markets = await trader.markets()
    kinds = ["event"] * 9 + ["perp"] * 4 + ["future"] * 3 + ["perp"] * 2 + ["spot"] * 5
    assert [each.kind for each in markets] == kinds
    for market in (each for each in markets if not each.is_rfq):
        book = await trader.venue.book(market.ref)
        assert market.simulated and "(simulated)" in market.title
        assert market.kind in ("perp", "spot") or market.closes_at_ns > START_NS + DAY_NS
        assert book.bids[0].price < book.venue_mark < book.asks[0].price
        assert book.asks[0].count * book.asks[0].price >= 100
        if market.kind == "event":
            assert book.asks[0].price - book.bids[0].price == D("0.02")


async def test_markets_are_searched_and_paged(trader):
    assert [each.symbol for each in await trader.markets(text="ercot NORTH")] == [PERP, FUTURE]
    assert [each.symbol for each in await trader.markets(text="north", kind="future")] == [FUTURE]

    first = await trader.venue.markets(MarketQuery(limit=10))
    await trader.venue.resolve_event(EVENT, "yes")
    rest = await trader.venue.markets(MarketQuery(limit=20, cursor=first.next_cursor))
    assert len({each.ref for each in first.items + rest.items}) == len(first.items + rest.items) == 24
    assert rest.next_cursor is None


@pytest.mark.parametrize("cursor", ["", "abc", "-1", "²", "9" * 30])
async def test_a_bad_cursor_is_refused(trader, cursor):
    venue = trader.venue
    for read in (
        venue.markets(MarketQuery(cursor=cursor)),
        venue.funding_rates(PERP, limit=5, cursor=cursor),
    ):
        with pytest.raises(Refusal) as refused:
            await read
        assert refused.value.code is Code.INVALID_ARGUMENT


async def test_a_refused_read_leaves_the_history_whole(trader):
    with pytest.raises(Refusal):
        await trader.venue.trades(PERP, limit=5, cursor="abc")
    assert len((await trader.venue.trades(PERP, limit=5, cursor=None)).items) == 5


async def test_a_frozen_book_stands_still(trader):
    await trader.buy(EVENT, 600, "0.63")
    before = await trader.venue.book(EVENT)
    trader.wait(DAY_S)
    after = await trader.venue.book(EVENT)
    assert (after.bids, after.asks, after.venue_mark) == (before.bids, before.asks, before.venue_mark)


async def test_prices_depend_on_the_seed_and_the_clock_alone(open_trader):
    watched, ignored, other = (
        open_trader(moves=True),
        open_trader(moves=True),
        open_trader(moves=True, seed=8),
    )
    marks = set()
    for _ in range(20):
        for trader in (watched, ignored, other):
            trader.wait(37)
        marks.add((await watched.venue.book(PERP)).venue_mark)

    assert len(marks) > 5
    assert await watched.venue.book(PERP) == await ignored.venue.book(PERP) != await other.venue.book(PERP)


async def test_power_is_mostly_ordinary_with_spells_at_zero_and_below(open_trader):
    trader, marks = open_trader(moves=True), []
    for _ in range(30 * 24):
        trader.wait(HOUR_S)
        marks.append((await trader.venue.book("WEST-PERP")).venue_mark)
    assert sum(20 <= mark <= 60 for mark in marks) > 0.7 * len(marks)
    assert 0 in marks
    assert min(marks) < -1


async def test_a_moved_price_holds_at_first_and_fades_in_a_day(open_trader):
    moved, untouched = open_trader(moves=True), open_trader(moves=True)
    await moved.move(PERP, "90")
    assert (await moved.venue.book(PERP)).venue_mark == 90
    assert max(bar.high for bar in await moved.candles(PERP, "1h")) < 70

    for trader in (moved, untouched):
        trader.wait(DAY_S)
    assert await moved.venue.book(PERP) == await untouched.venue.book(PERP)


async def test_a_future_expires_at_its_hubs_price(open_trader):
    trader = open_trader(moves=True)
    trader.now_ns = (await trader.venue.market(FUTURE)).closes_at_ns
    north = next(each for each in await trader.venue.power_prices() if each.point == "HB_NORTH")
    assert (await trader.venue.book(FUTURE)).venue_mark == north.lmp.usd_per_mwh
    assert north.perp_ref == PERP


async def test_the_settlement_point_price_averages_three_five_minute_prices(open_trader):
    trader, lmps = open_trader(moves=True), []
    for _ in range(3):
        trader.wait(300)
        north = (await trader.venue.power_prices())[0]
        lmps.append(north.lmp.usd_per_mwh)
    assert north.spp.usd_per_mwh == round(sum(lmps) / 3, 2)
    assert north.spp.observed_at_ns == north.lmp.observed_at_ns == trader.now_ns


@pytest.mark.parametrize("moves", [False, True])
async def test_there_is_history_on_first_start(open_trader, moves):
    trader = open_trader(moves=moves)
    for resolution, wanted in {"1m": 120, "5m": 120, "15m": 120, "1h": 120, "1d": 30}.items():
        bars = await trader.candles(EVENT, resolution, wanted)
        assert len(bars) == wanted
        assert {b.start_s - a.start_s for a, b in pairwise(bars)} == {RESOLUTION_S[resolution]}
        assert len({bar.close for bar in bars}) > 2
    assert len((await trader.venue.funding_rates(PERP, limit=48, cursor=None)).items) == 48


async def test_candles_are_built_from_the_trades(open_trader):
    trader = open_trader(moves=True)
    trader.wait(25)
    placed = await trader.buy(PERP, 400, (await trader.venue.book(PERP)).venue_mark + 1)
    trader.wait(30)

    recent = (await trader.venue.trades(PERP, limit=50, cursor=None)).items
    minute = [trade for trade in reversed(recent) if trade.at_ns >= START_NS]
    own = [(each.count, each.price) for each in minute if each.at_ns == placed.order.created_at_ns]
    assert own == [(fill.count, fill.price) for fill in placed.fills]
    assert len(minute) > len(own) > 1

    [bar] = await trader.candles(PERP, "1m", from_s=START_NS // SECOND_NS)
    prices = [trade.price for trade in minute]
    assert (bar.open, bar.high, bar.low, bar.close) == (prices[0], max(prices), min(prices), prices[-1])
    assert bar.volume == sum(trade.count for trade in minute)


async def test_a_trade_cursor_holds_while_newer_trades_arrive(open_trader):
    trader = open_trader(moves=True)
    whole = await trader.venue.trades(EVENT, limit=20, cursor=None)
    first = await trader.venue.trades(EVENT, limit=10, cursor=None)
    trader.wait(300)
    second = await trader.venue.trades(EVENT, limit=10, cursor=first.next_cursor)
    assert first.items + second.items == whole.items


async def test_simulated_traders_fill_an_order_at_the_front_of_the_queue(open_trader):
    trader = open_trader(moves=True)
    best_bid = (await trader.venue.book(EVENT)).bids[0].price
    await trader.buy(EVENT, 5000, best_bid + D("0.005"))
    trader.wait(120)

    fills = await trader.venue.fills(0)
    assert any(fill.count <= 80 for fill in fills)
    assert all(fill.is_maker and fill.price == best_bid + D("0.005") for fill in fills)
    prints = (await trader.venue.trades(EVENT, limit=100, cursor=None)).items
    assert {(fill.at_ns, fill.count) for fill in fills} <= {(each.at_ns, each.count) for each in prints}


async def test_open_interest_and_status_follow_the_account(trader):
    venue = trader.venue
    before, seq_before = await venue.open_interest(), (await venue.status()).engine_seq
    trader.wait(5)
    await trader.buy(EVENT, 100, "0.63")

    after, status = await venue.open_interest(), await venue.status()
    assert after[0].contracts == before[0].contracts + 100
    assert after[0].notional_usd == after[0].contracts * D("0.62")
    assert (status.failing, status.books_two_sided, status.last_trade_at_ns) == ([], True, trader.now_ns)
    assert status.engine_seq > seq_before

    await trader.move(EVENT, "0.01")
    assert (await venue.status()).books_two_sided is False
