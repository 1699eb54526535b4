"""Lost receipts, the action log, and reads that lag."""

from decimal import Decimal as D

import pytest
from starlette.responses import Response

from signoff_server.venues.nord import log
from signoff_server.venues.protocol import Accepted, Refused, Unknown
from signoff_shared.codes import Code
from tests.support.rig import refused
from tests.venues.nord.engine import ACCOUNT, ASK, BID, BTC, ETH, HOUSE, IOC, encode, prefixed


def someone_trades(harness):
    harness.engine.trade_as(HOUSE, ETH, BID, 1, 1)


async def never_arrived(harness):
    prepared = await harness.prepare(harness.crossing())
    harness.nord.loses_next_order = True
    assert isinstance(await harness.venue.send(prepared), Unknown)
    return prepared


async def test_a_reply_that_proves_nothing_is_unknown_and_the_order_is_found(harness):
    receipts = [
        b"",
        b"\x7f",
        b"<html>",
        *(prefixed(encode(kind)) for kind in ((32, 0), (32, 128), (32, 999), (35, b""))),
    ]
    for reply in [*map(Response, receipts), Response(status_code=504), Response(status_code=429)]:
        prepared = await harness.prepare(harness.crossing())
        harness.nord.next_reply = reply
        assert isinstance(await harness.venue.send(prepared), Unknown), reply.body
    assert (await harness.venue.find(prepared)).order.status == "filled"
    assert await harness.received() == 9


async def test_a_refusal_comes_as_http_200_and_keeps_its_meaning(harness):
    for number, code in (
        (226, Code.INSUFFICIENT_MARGIN),
        (193, Code.MARKET_CLOSED),
        (137, Code.MARKET_CLOSED),
    ):
        harness.engine.next_error = number
        answer = await harness.send(harness.crossing())
        assert answer.code is code and str(number) in answer.reason
    assert "reduce-only" in (await harness.send(harness.resting(reduce_only=True))).reason


@pytest.mark.parametrize("is_as_the_spec", [True, False])
async def test_a_long_log_is_searched_a_part_at_a_time(harness, monkeypatch, is_as_the_spec):
    monkeypatch.setattr(log, "WINDOWS_A_SEARCH", 2)
    harness.nord.logs_signatures, harness.nord.is_from_inclusive = is_as_the_spec, not is_as_the_spec
    prepared = await harness.prepare(harness.crossing())
    harness.engine.tick(97)  # with the session's, the order is the first of the third window
    harness.nord.drop_next_reply()
    await harness.venue.send(prepared)
    assert await harness.venue.find(prepared) is None
    found = await harness.venue.find(prepared)
    assert (found.order.identity, found.order.filled_count) == (prepared.identity, harness.count)
    assert [fill.order_ref for fill in await harness.venue.fills(0)] == [found.order.ref]


async def test_an_order_never_ran_only_once_the_log_shows_that_it_no_longer_can(harness):
    prepared = await never_arrived(harness)
    harness.clock.advance(120)
    someone_trades(harness)
    harness.clock.advance(3600)
    harness.engine.tick(3, stamp_s=harness.engine.now_s)
    assert await harness.venue.find(prepared) is None
    someone_trades(harness)
    assert isinstance(await harness.venue.find(prepared), Refused)


async def test_a_log_that_is_down_settles_nothing_and_fails_nothing(harness):
    prepared = await never_arrived(harness)
    harness.nord.overrides["/action"] = Response(status_code=501)
    assert await harness.venue.find(prepared) is None


async def test_a_fill_is_not_guessed_to_be_an_outsider_s_while_the_log_is_down(harness):
    order = await harness.place(harness.terms(harness.crossing_price, count=D("0.0103")))
    await harness.restart()
    harness.clock.advance(60)
    harness.nord.overrides["/action"] = Response(status_code=501)
    with refused(Code.VENUE_UNAVAILABLE):
        await harness.venue.fills(0)

    harness.nord.overrides.clear()
    assert [fill.order_ref for fill in await harness.venue.fills(0)] == [order.ref]


async def test_a_stalled_engine_can_still_run_an_old_order(harness):
    prepared = await never_arrived(harness)
    harness.engine.stalled_at_s = harness.engine.now_s
    harness.clock.advance(3600)
    someone_trades(harness)
    assert await harness.venue.find(prepared) is None
    assert (await harness.venue.status()).failing
    assert isinstance(await harness.venue.send(prepared), Accepted)


@pytest.mark.parametrize("flaw", ["missing", "unreadable"])
async def test_a_hole_in_the_log_settles_nothing(harness, flaw):
    prepared = await never_arrived(harness)
    if flaw == "missing":
        harness.nord.missing_actions.add(len(harness.engine.log))
    harness.engine.log.append((harness.clock(), b"\x00" if flaw == "missing" else b"\x7f?", b""))
    harness.clock.advance(3600)
    someone_trades(harness)
    assert await harness.venue.find(prepared) is None


async def test_an_order_that_filled_in_part_and_rested_keeps_one_ref_across_a_restart(harness):
    prepared = await harness.prepare(harness.terms(harness.crossing_price, count=D("0.0103")))
    await harness.drop_next_reply()
    await harness.venue.send(prepared)
    order = (await harness.venue.find(prepared)).order
    assert (order.status, order.filled_count) == ("open", D("0.01")) and int(order.ref) > 2**53
    await harness.fill_resting(order)
    assert await harness.venue.find(prepared) is None

    for _ in range(3):  # it is no longer on history's first page
        harness.engine.trade_as(ACCOUNT, ETH, BID, 1, 1)
    await harness.restart()
    await harness.catch_up()
    found = (await harness.venue.find(prepared)).order
    assert (found.ref, found.status, found.filled_count) == (order.ref, "filled", D("0.0103"))
    fills = [
        (fill.order_ref, fill.count, fill.is_maker, fill.fee_usd) for fill in await harness.venue.fills(0)
    ]
    assert fills == [
        (order.ref, D("0.01"), False, D("0.175004")),
        (order.ref, D("0.0003"), True, D("0.0015")),
    ]


async def test_a_fill_waits_a_while_for_its_action_but_is_never_lost(harness):
    harness.nord.missing_actions.add(len(harness.engine.log))
    harness.engine.trade_as(ACCOUNT, BTC, ASK, 0, 30, IOC)
    assert await harness.venue.fills(0) == []
    harness.clock.advance(45)
    [fill] = await harness.venue.fills(0)
    assert (fill.action, fill.count) == ("sell", D("0.0003"))
    assert await harness.held() == {(harness.market_ref, "yes"): D("-0.0003")}


async def test_a_cancel_is_confirmed_by_its_receipt_while_history_lags(harness):
    harness.nord.lag()
    order = (await harness.send(harness.terms(harness.crossing_price, count=D("0.02")))).order
    after = await harness.venue.cancel(order.ref, order.market_ref)
    assert (after.status, after.filled_count) == ("canceled", D("0.01"))
    assert await harness.venue.cancel(order.ref, order.market_ref) is None


async def test_a_cancel_goes_out_while_the_account_cannot_be_read(harness):
    order = await harness.place(harness.resting())
    harness.engine.next_error = 137
    with refused(Code.VENUE_UNAVAILABLE):
        await harness.venue.cancel(order.ref, order.market_ref)
    harness.nord.overrides[f"/account/{ACCOUNT}"] = Response(status_code=500)
    assert (await harness.venue.cancel(order.ref, order.market_ref)).status == "canceled"


async def test_an_answer_in_another_form_is_refused_and_not_read_as_empty(harness):
    for body in ('{"orders": []}', "<html>"):
        harness.nord.overrides[f"/account/{ACCOUNT}"] = Response(body)
        with refused(Code.VENUE_UNAVAILABLE) as caught:
            await harness.venue.positions()
        assert "not in the form" in caught.value.cause


async def test_a_list_whose_pages_go_round_in_a_circle_is_refused(harness):
    again = Response('{"items": [], "nextStartInclusive": 7}')
    harness.nord.overrides[f"/account/{ACCOUNT}/history/funding"] = again
    with refused(Code.VENUE_UNAVAILABLE) as caught:
        await harness.venue.payments(0)
    assert "circle" in caught.value.cause

    del harness.nord.overrides[f"/account/{ACCOUNT}/history/funding"]
    assert await harness.venue.payments(0) == []
