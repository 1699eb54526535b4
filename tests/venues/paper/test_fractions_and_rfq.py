"""The two markets that trade in fractions: one with a book, and one by request for quote."""

import json
import sqlite3
from contextlib import closing
from decimal import Decimal as D

import pytest

from signoff_shared.codes import Code
from tests.venues.paper.trader import DAY_S, FRACTIONAL, RFQ, START_NS, exactly, traded


async def test_a_fraction_fills_and_prints_exactly(trader):
    placed = await trader.buy(FRACTIONAL, "50.125", "150.10")
    assert traded(placed.fills) == exactly(("50", "150.05", "3.75125"), ("0.125", "150.10", "0.009382"))
    assert await trader.held() == {(FRACTIONAL, "yes"): D("50.125")}
    [last] = (await trader.venue.trades(FRACTIONAL, limit=1, cursor=None)).items
    assert (last.count, last.price) == (D("0.125"), D("150.10"))
    assert (await trader.candles(FRACTIONAL, "1m"))[-1].volume % 1 == D("0.125")


@pytest.mark.parametrize("count", ["0.0005", "1.0001", "0"])
async def test_a_size_off_the_step_is_refused(trader, count):
    refused = await trader.buy(FRACTIONAL, count, "150.05")
    assert refused.code is Code.INVALID_COUNT and "0.001" in refused.reason


@pytest.mark.parametrize("moves", [False, True])
async def test_an_rfq_market_has_a_fresh_sample_and_no_book(open_trader, moves):
    trader = open_trader(moves=moves)
    trader.wait(DAY_S + 1)
    book = await trader.venue.book(RFQ)
    assert book.bids == book.asks == ()
    assert (book.rfq.bid, book.rfq.ask) == (book.mark() - D("0.5"), book.mark() + D("0.5"))
    assert book.rfq.is_fresh(trader.now_ns) and book.index_price == book.mark()


async def test_an_rfq_is_acknowledged_cannot_be_taken_back_and_fills_later(trader):
    asked = await trader.buy(RFQ, "0.0415", "2412", tif="ioc")
    assert (asked.order.status, asked.order.filled_count, asked.fills) == ("open", 0, ())
    assert await trader.venue.cancel(asked.order.ref, RFQ) == asked.order
    assert await trader.venue.decrease(asked.order.ref, RFQ, D("0.01")) == asked.order
    assert (await trader.venue.margin()).initial_usd == D("19.92")
    await trader.move(RFQ, "2390")
    assert await trader.held() == {}

    await trader.restart()
    trader.wait(DAY_S)
    [fill] = await trader.venue.fills(0)
    assert (fill.count, fill.price, fill.is_maker) == (D("0.0415"), D("2390.50"), False)
    assert fill.at_ns == START_NS + 2 * 10**9
    assert (await trader.now(asked)).status == "filled"


@pytest.mark.parametrize("moves", [False, True])
async def test_an_rfq_expires_when_the_price_is_past_its_limit(open_trader, moves):
    trader = open_trader(moves=moves)
    asked = await trader.sell(RFQ, "1", (await trader.venue.book(RFQ)).mark() + 20, tif="ioc")
    trader.wait(2)
    assert ((await trader.now(asked)).status, await trader.venue.fills(0)) == ("canceled", [])


async def test_nothing_rests_on_an_rfq_market(trader):
    assert (await trader.buy(RFQ, "1", "2400")).code is Code.VENUE_REFUSED


async def test_a_file_from_before_a_series_gains_it(trader):
    before = await trader.markets()
    with closing(sqlite3.connect(trader.path, isolation_level=None)) as db:
        state = json.loads(db.execute("SELECT body FROM state").fetchone()[0])
        for market in before[-6:]:
            del state["listings"][market.ref]
        db.execute("UPDATE state SET body = ?", (json.dumps(state),))
    await trader.restart()
    assert await trader.markets() == before
