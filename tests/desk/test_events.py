"""Each market's event, and what an account has at stake in it."""

from decimal import Decimal as D

import pytest

from signoff_server.core.events import apart_from, exposure_usd, owned_by
from signoff_server.store.events import event_stakes
from signoff_server.store.records import InstrumentRow
from tests.books.support import GENEROUS, later, on_kalshi
from tests.venues.kalshi.listings import BTC, FED, HOLD


def only_one_can_win(exchange):
    for ticker in (FED, HOLD):
        exchange.listings[ticker].event_fields["mutually_exclusive"] = True


@pytest.fixture
async def rig(tmp_path):
    async with on_kalshi(tmp_path, only_one_can_win) as rig:
        rig.fast = await rig.add_agent("fast", **GENEROUS)
        yield rig


async def stakes_in(rig, ticker):
    instrument_id = await rig.instrument_id(ticker, "kalshi")
    return await rig.desk.store.read(lambda tx: event_stakes(tx, instrument_id))


async def test_an_event_counts_what_is_held_resting_and_waiting_in_each_of_its_markets(rig):
    rig.quote("0.58", "0.60")
    await rig.buy(rig.fast, 100, "0.60")
    resting = await rig.buy(rig.fast, 10, "0.45", ticker=HOLD)
    await rig.buy(rig.fast, 30, "0.70", action="sell")
    scout = await rig.add_agent()
    await scout.place(100, "0.040", symbol=BTC)
    waiting = await scout.place(20, "0.51", symbol=HOLD, side="no")

    for bid, ask, held_usd in (("0.19", "0.21", 60), ("0.64", "0.66", 65)):  # the higher of cost and value
        rig.quote(bid, ask)
        await later(rig)
        stakes, prices = await stakes_in(rig, HOLD), rig.desk.account("kalshi").books.prices
        assert exposure_usd(stakes, prices) == held_usd + D("4.50") + D("10.20")
    assert exposure_usd(owned_by(stakes, "scout"), prices) == D("10.20")
    assert (
        exposure_usd(apart_from(stakes, waiting.pending_id, [resting.legs[0].order.order_id]), prices) == 65
    )
    assert exposure_usd(stakes, {}) == 100 + D("14.70")  # with no mark, a contract counts as $1
    assert {stake.exclusive_set for stake in stakes} == {"KXFED-27MAR"}
    assert [(stake.count, stake.exclusive_set) for stake in await stakes_in(rig, BTC)] == [(100, None)]


async def test_markets_that_an_older_release_stored_get_their_event(rig):
    rig.quote("0.61", "0.63")
    await rig.buy(rig.fast, 10, "0.63")
    await rig.buy(rig.fast, 20, "0.45", ticker=HOLD)
    ids = [await rig.instrument_id(ticker, "kalshi") for ticker in (FED, HOLD)]

    def forget(tx):
        for row in (tx.get(InstrumentRow, each) for each in ids):
            row.event_ref = row.exclusive_set = None

    await rig.desk.store.write(forget)
    await rig.restart()

    stakes = await rig.desk.store.read(lambda tx: event_stakes(tx, ids[0]))
    assert {(stake.status, stake.count) for stake in stakes} == {("held", 10), ("resting", 20)}
