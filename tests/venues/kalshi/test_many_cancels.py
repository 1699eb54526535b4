"""A halt of many orders at Kalshi, behind the whole server."""

import asyncio
from decimal import Decimal

import pytest

from signoff_server.api import long_actions
from signoff_server.desk.context import account
from signoff_shared.api.actions import Cancel, Halt
from tests.support.rig import eventually
from tests.venues.kalshi.listings import FED
from tests.venues.kalshi.stand_in import CANCEL, CANCEL_BATCH, html_error, too_many_requests
from tests.venues.kalshi.test_server import catch_up, held, kalshi, serve  # noqa: F401

HALT = Halt(outside_too=True)


@pytest.fixture
def resting(kalshi, serve):  # noqa: F811
    async def start(count, **settings):
        kalshi.routes.page_size = 1000
        rig = await serve(**settings)
        orders = [kalshi.exchange.place_outside(FED, "bid", 10, "0.10") for _ in range(count)]
        await catch_up(rig)
        kalshi.calls.clear()
        return rig, kalshi, orders

    return start


async def test_they_go_in_batches_and_fills_that_beat_them_are_booked(resting):
    rig, venue, orders = await resting(45)
    venue.exchange.fill(orders[0].id)
    venue.exchange.fill(orders[30].id, Decimal(4))
    rig.clock.advance(1)

    outcome = await rig.operator.act(HALT)

    assert [len(call.body["orders"]) for call in venue.received(CANCEL_BATCH)] == [20, 20, 5]
    assert len(venue.received("GET /portfolio/orders/{order_id}")) == 2
    assert "1 order had already filled. 44 resting orders canceled, and the venue shows" in outcome.message
    await catch_up(rig)
    assert await held(rig) == {(FED, "yes"): (14, {None: 14})}


async def test_a_fill_that_reads_do_not_show_yet_keeps_its_cancel_unconfirmed(resting):
    rig, venue, orders = await resting(3)
    venue.exchange.fill(orders[0].id, Decimal(4))

    outcome = await rig.operator.act(Cancel(order_ids=[1, 2, 3]))

    assert len(outcome.orders_left) == 1 and not venue.exchange.resting
    await catch_up(rig)
    assert (await rig.operator.overview()).orders == []


@pytest.mark.parametrize(
    ("fault", "times", "batches", "singles"),
    [(too_many_requests(), 1, [8, 4, 4], 0), (html_error(403), 99, [8], 8)],
)
async def test_a_refused_batch_is_split(resting, fault, times, batches, singles):
    rig, venue, _ = await resting(8)
    venue.fail(CANCEL_BATCH, fault, times=times)

    outcome = await rig.operator.act(HALT)

    assert (outcome.orders_left, outcome.unresolved, venue.exchange.resting) == ([], [], {})
    assert [len(call.body["orders"]) for call in venue.received(CANCEL_BATCH)] == batches
    assert len(venue.received(CANCEL)) == singles


async def test_the_wait_for_the_rate_limit_is_no_time_out_and_shows_progress(resting, monkeypatch):
    rig, venue, _ = await resting(105, write_tokens_per_s=100)
    monkeypatch.setattr(account, "READ_TIMEOUT_S", 1)  # the last batch waits longer than this
    monkeypatch.setattr(long_actions, "PROGRESS_EVERY_S", 0.2)
    said = []

    outcome = await rig.operator.act(HALT, on_progress=said.append)

    assert "105 resting orders canceled, and the venue shows none left" in outcome.message
    assert sum(len(call.body["orders"]) for call in venue.received(CANCEL_BATCH)) == 105
    assert said[0].startswith("Halted: all trading.") and "of 105 orders gone" in said[-1]
    assert len(set(said)) > 1


async def test_a_later_cancel_does_not_wait_behind_them(resting):
    rig, venue, orders = await resting(150)
    venue.answering.clear()
    many = asyncio.create_task(rig.operator.act(Cancel(order_ids=list(range(1, 150)))))
    await eventually(lambda: asyncio.sleep(0, len(venue.calls) == 3))
    one = asyncio.create_task(rig.operator.act(Cancel(order_ids=[150])))
    await eventually(lambda: asyncio.sleep(0, len(rig.desk.accounts["kalshi"].cancels.under_way) == 150))

    assert len(venue.calls) == 3
    venue.answering.set()
    await asyncio.gather(many, one)

    firsts = [call.body["orders"][0]["order_id"] for call in venue.received(CANCEL_BATCH)]
    assert orders[-1].id in firsts[3:6]
