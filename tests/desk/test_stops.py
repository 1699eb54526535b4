"""A stop follows its position, fires once within what was signed, and says when it cannot."""

import asyncio
from dataclasses import replace
from decimal import Decimal as D

import pytest

from signoff_server.core.market import Level
from signoff_server.core.records import Position
from signoff_server.desk.execution.cancel import cancel_order
from signoff_server.venues.protocol import Refused, Unknown
from signoff_shared.api.actions import Halt, Reject, Resume, RevokeAgent, RevokeOperator, SetAgent
from signoff_shared.api.drafts import CloseDraft, ProtectDraft
from signoff_shared.api.sentences import read
from signoff_shared.codes import Code
from signoff_shared.policy import Scope
from tests.support.exits import assert_audit_passes, holder, move_until, net_by_owner
from tests.support.faults import edit_store
from tests.support.rig import EVENT, PERP, eventually, refused

BOTH = ProtectDraft(market=EVENT, stop_price=D("0.50"), take_price=D("0.80"))


async def stops(rig):
    await rig.tick()
    positions = (await rig.operator.overview()).positions
    return [(stop.state, stop.count) for position in positions for stop in position.stops]


@pytest.mark.parametrize(
    ("price", "purpose", "net_usd"), [("0.49", "stop", "-16.11"), ("0.82", "take", "16.56")]
)
async def test_one_trigger_fires_once_and_ends_its_twin(rig, price, purpose, net_usd):
    await holder(rig)
    plan = await rig.operator.plan(BOTH)
    assert [read(fact.sentence, 0) for fact in plan.facts[2:4]] == [
        "If it falls to $0.50, sells at $0.45 or better: -$18.45 at worst",
        "Sells at $0.80: +$16.20",
    ]
    await rig.act(plan.action)
    await rig.act(RevokeAgent(name="scout"))
    await rig.restart()
    assert await stops(rig) == [("armed", 100)]

    [ended] = await move_until(rig, price, "stop.ended")
    assert (await rig.operator.story(ended.request_id)).request.purpose == purpose
    assert await net_by_owner(rig) == {"scout": D(net_usd)}
    await rig.move_price("0.62")
    await holder(rig, "next")
    await rig.move_price("0.30" if purpose == "take" else "0.90")
    assert await rig.held() == {(EVENT, "next"): 100}
    await assert_audit_passes(rig)


async def test_a_short_is_stopped_when_the_price_rises(rig):
    await holder(rig, count=5, price="41.20", symbol=PERP, action="sell")
    await rig.carry_out(ProtectDraft(market=PERP, stop_price=D(43)))
    await move_until(rig, "43.10", "stop.ended", PERP)
    assert await rig.held() == {}


async def test_it_follows_the_position_down_and_not_up_again(rig):
    scout = await holder(rig)
    await rig.carry_out(BOTH)
    await scout.place(70, "0.61", action="sell")
    await scout.place(50)
    await scout.place(20, "0.75", action="sell")
    assert await stops(rig) == [("armed", 30)]
    await move_until(rig, "0.49", "stop.ended")
    assert await rig.held() == {(EVENT, "scout"): 50}
    assert len((await rig.operator.overview()).orders) == 1  # it promised none of those 30


async def test_it_ends_with_its_position(rig):
    scout = await holder(rig)
    await rig.carry_out(BOTH)
    await rig.send(CloseDraft(market=EVENT))
    await scout.place(100)
    assert await stops(rig) == []


async def test_a_full_halt_suspends_it_visibly_and_milder_ones_do_not(rig):
    await holder(rig)
    await rig.carry_out(BOTH)
    await rig.act(Halt(scope=Scope(agent="scout")))
    await rig.act(Halt(scope=Scope(account="paper"), level="reduce_only"))
    assert await stops(rig) == [("armed", 100)]

    await rig.act(Halt())
    await rig.move_price("0.49")
    assert await stops(rig) == [("suspended", 100)]
    assert "UNPROTECTED" in [alert.label for alert in (await rig.operator.overview()).alerts]
    await rig.operator.overview()
    await rig.act(Resume())
    await move_until(rig, "0.49", "stop.ended")
    assert await rig.held() == {}


async def test_a_venue_that_is_away_shows_it_as_unwatched(rig):
    await holder(rig)
    await rig.carry_out(BOTH)
    await rig.set_fault("down")
    assert await stops(rig) == [("unwatched", 100)]


async def test_a_gap_past_its_worst_price_sells_nothing_and_says_so(rig):
    await holder(rig)
    await rig.carry_out(BOTH)
    [failed] = await move_until(rig, "0.30", "stop.failed")
    assert failed.summary == f"Stop 1 leaves 100 YES of {EVENT} unprotected. #2 found no more within $0.45."
    assert (await rig.operator.overview()).alerts[0].label == "STOP FAILED"

    await rig.move_price("0.48")
    assert (await stops(rig), len(rig.received())) == ([("failed", 100)], 2)
    await rig.carry_out(ProtectDraft(market=EVENT, off=True))
    assert await stops(rig) == []
    await assert_audit_passes(rig)


async def test_one_reading_of_a_thin_book_does_not_fire_it(rig):
    await holder(rig)
    await rig.carry_out(BOTH)
    book = rig.venue.book

    async def thin(ref):
        return replace(
            await book(ref), bids=(Level(D("0.46"), D(20)),), asks=(Level(D("0.48"), D(20)),), venue_mark=None
        )

    for shown in (thin, book, thin, book):
        rig.venue.book = shown
        await rig.tick()
        rig.clock.now_ns += 10**8
    assert await stops(rig) == [("armed", 100)]


async def test_an_order_that_never_left_arms_it_again(rig):
    await holder(rig)
    await rig.carry_out(BOTH)
    rig.stop_task("dispatch paper")
    await move_until(rig, "0.49", "stop.fired")
    await rig.restart()
    await move_until(rig, "0.49", "stop.ended")
    assert (await rig.held(), len(rig.received())) == ({}, 2)
    await assert_audit_passes(rig)


async def test_one_set_with_an_approval_covers_what_that_order_fills(rig):
    scout = await rig.add_agent()
    await rig.approve(await scout.place(30))
    await rig.approve(await scout.place(100, "0.60"), stop_price=D("0.50"))
    assert await stops(rig) == []
    await rig.move_price("0.58")
    assert await stops(rig) == [("armed", 100)]
    await move_until(rig, "0.49", "stop.ended")
    assert await rig.held() == {(EVENT, "scout"): 30}
    await assert_audit_passes(rig)


async def test_it_ends_if_its_entry_never_fills(rig):
    scout = await rig.add_agent()
    request = await rig.approve(await scout.place(100, "0.60"), stop_price=D("0.50"))
    await cancel_order(rig.desk, scout.caller, request.legs[0].order.order_id)
    await rig.tick()
    assert len(await rig.journal("stop.ended")) == 1
    waiting = await scout.place(100, "0.60")
    with refused(Code.INVALID_PRICE):
        await rig.approval(waiting, stop_price=D("0.61"))  # it would fire as soon as the order filled
    await rig.act(Reject(pending_id=waiting.pending_id))


async def test_adding_a_take_profit_keeps_the_stop(rig):
    await holder(rig)
    await rig.carry_out(ProtectDraft(market=EVENT, stop_price=D("0.50"), worst_price=D("0.40")))
    await rig.carry_out(ProtectDraft(market=EVENT, take_price=D("0.80")))
    [stop] = (await rig.operator.overview()).positions[0].stops
    assert (stop.stop_price, stop.worst_price, stop.take_price) == (D("0.50"), D("0.40"), D("0.80"))


async def test_an_edited_row_sends_nothing(rig):
    await holder(rig)
    await rig.carry_out(BOTH)
    terms = (await rig.operator.plan(BOTH)).action.protection.model_copy(update={"stop_price": D("0.70")})
    edit_store(rig, f"UPDATE stops SET terms = '{terms.model_dump_json()}'")
    await move_until(rig, "0.62", "stop.failed")
    assert len(rig.received()) == 1


async def test_it_falls_with_the_key_that_signed_it(rig):
    await holder(rig)
    bo = await rig.add_operator("bo")
    client = rig.client(bo.token)
    await client.act((await client.plan(BOTH)).action, bo.key.unseal())
    await rig.act(RevokeOperator(name="bo"))
    await rig.move_price("0.49")
    assert (await stops(rig), len(rig.received())) == ([("failed", 100)], 1)


@pytest.mark.parametrize("code", [Code.NEVER_SENT, Code.VENUE_UNAVAILABLE])
async def test_an_outage_or_a_rate_limit_of_a_moment_does_not_use_up_its_tries(rig, code):
    await holder(rig)
    await rig.carry_out(BOTH)
    send, rig.venue.send = rig.venue.send, lambda _: asyncio.sleep(0, Refused(code, "Not now."))
    await move_until(rig, "0.49", "stop.changed")
    for _ in range(10):
        await rig.tick()
    rig.venue.send = send
    await move_until(rig, "0.49", "stop.ended")
    assert await rig.held() == {}
    await assert_audit_passes(rig)


async def test_it_waits_for_the_venue_to_show_all_that_was_just_bought(rig):
    scout = await holder(rig, count=30)
    account = rig.desk.accounts["paper"]
    account.capabilities = replace(account.capabilities, read_lag_ns=60 * 10**9)
    lagging, positions = await rig.venue.positions(), rig.venue.positions
    rig.venue.positions = lambda: asyncio.sleep(0, lagging)
    await rig.act(SetAgent(name="scout", changes={"approval": "require_human"}))
    await rig.approve(await scout.place(100), stop_price=D("0.50"))
    await move_until(rig, "0.49", "stop.blocked")
    rig.venue.positions = positions
    await move_until(rig, "0.49", "stop.ended")
    assert await rig.held() == {(EVENT, "scout"): 30}


async def test_it_says_that_a_close_with_an_unknown_outcome_holds_it_back(rig):
    await holder(rig)
    await rig.carry_out(BOTH)
    rig.venue.send = lambda _: asyncio.sleep(0, Unknown("lost"))
    await rig.send(CloseDraft(market=EVENT))
    rig.stop_task("stops paper")  # beside the test's own pass, it could record the same obstacle
    [blocked] = await move_until(rig, "0.49", "stop.blocked")
    assert "promised to #2" in blocked.summary


async def test_what_its_entry_fills_after_it_has_fired_is_said_to_be_unprotected(rig):
    scout = await rig.add_agent(max_order_usd=5000, max_daily_usd=5000)
    entry = await rig.approve(await scout.place(1000, "0.63"), stop_price=D("0.60"))
    filled_count, book, cancel = entry.legs[0].order.filled_count, rig.venue.book, rig.venue.cancel

    async def too_late(*order):
        await rig.venue.move_price(EVENT, D("0.59"))
        return await cancel(*order)

    async def lower(ref):
        return replace(await book(ref), venue_mark=D("0.59"))

    await rig.tick()
    rig.venue.cancel, rig.venue.book = too_late, lower

    async def failures():
        rig.clock.advance(1)
        await rig.tick()
        return await rig.journal("stop.failed")

    await eventually(failures)
    [left_count] = (await rig.held()).values()
    assert 0 < left_count <= 1000 - filled_count
    assert await stops(rig) == [("failed", left_count)]


async def test_a_trade_that_fails_after_it_matched_brings_the_stop_back_as_failed(rig):
    await holder(rig)
    await rig.carry_out(BOTH)
    held, fills = await rig.venue.positions(), rig.venue.fills
    await move_until(rig, "0.49", "stop.ended")

    async def failing(since_ns):
        return [replace(fill, has_failed=fill.action == "sell") for fill in await fills(since_ns)]

    rig.venue.fills, rig.venue.positions = failing, lambda: asyncio.sleep(0, held)
    assert await stops(rig) == [("failed", 100)]
    await assert_audit_passes(rig)


def fail_trades(rig, *counts):
    """The sales of those sizes fail after they matched, and the venue gives their contracts back."""
    fills, positions = rig.venue.fills, rig.venue.positions

    async def failing(since_ns):
        return [replace(each, has_failed=each.count in counts) for each in await fills(since_ns)]

    async def with_them_back():
        held = sum(each.count for each in await positions())
        return [Position(market_ref=EVENT, side="yes", count=held + sum(counts), average_price=D("0.63"))]

    rig.venue.fills, rig.venue.positions = failing, with_them_back


@pytest.mark.parametrize(
    ("trades", "failed", "stop"),
    [
        ([-30], [30], ("armed", 100)),
        ([-30, -20], [30], ("armed", 80)),
        ([-30, -20], [30, 20], ("armed", 100)),
        ([40, -30, -25], [30], ("armed", 100)),  # the first sale took nothing from the stop
        ([-30, 50, -20], [20], ("armed", 70)),  # nor did the last, and the 50 were never covered
        ([-60, -40], [40], ("failed", 40)),
    ],
)
async def test_a_sale_that_fails_gives_back_what_it_took_from_the_stop(rig, trades, failed, stop):
    scout = await holder(rig)
    await rig.carry_out(BOTH)
    for count in trades:
        price, action = ("0.65", "buy") if count > 0 else ("0.60", "sell")
        await scout.place(abs(count), price, action=action)
        await rig.tick()
    fail_trades(rig, *failed)
    assert await stops(rig) == [stop]
    await assert_audit_passes(rig)


async def test_a_failed_sale_does_not_bring_back_a_stop_that_was_taken_off(rig):
    scout = await holder(rig)
    await rig.carry_out(BOTH)
    await scout.place(30, "0.61", action="sell")
    await rig.tick()
    await rig.carry_out(ProtectDraft(market=EVENT, off=True))
    fail_trades(rig, 30)
    assert (await stops(rig), await rig.held()) == ([], {(EVENT, "scout"): 100})


async def stop_prices(rig):
    [position] = (await rig.operator.overview()).positions
    return [(stop.stop_price, stop.take_price) for stop in position.stops]


async def test_a_moved_stop_replaces_the_one_that_was_set_while_another_owner_held_some(rig):
    await holder(rig)
    await holder(rig, "other", 30)
    await rig.carry_out(BOTH)
    lower = ProtectDraft(market=EVENT, stop_price=D("0.40"))
    plan = await rig.operator.plan(lower.model_copy(update={"owner": "scout"}))
    assert "Stays" in [fact.label for fact in plan.facts]
    with refused(Code.NOT_FOUND) as caught:
        await rig.operator.plan(ProtectDraft(market=EVENT, owner="scout", off=True))
    assert caught.value.cause == f"No stop on {EVENT} is for scout alone."

    await rig.send(CloseDraft(market=EVENT, owner="other"))
    await rig.carry_out(lower)
    assert await stop_prices(rig) == [(D("0.40"), D("0.80"))]


async def test_a_take_profit_on_all_keeps_the_stop_of_any_owner(rig):
    await holder(rig)
    await holder(rig, "other", 30)
    await rig.carry_out(ProtectDraft(market=EVENT, owner="scout", stop_price=D("0.50")))
    await rig.carry_out(ProtectDraft(market=EVENT, owner="other", take_price=D("0.90")))
    await rig.carry_out(ProtectDraft(market=EVENT, take_price=D("0.80")))
    assert await stop_prices(rig) == [(D("0.50"), D("0.80"))]


async def test_protecting_what_is_held_leaves_the_stop_of_an_order_that_has_yet_to_fill(rig):
    scout = await rig.add_agent()
    await rig.approve(await scout.place(30))
    await rig.approve(await scout.place(100, "0.60"), stop_price=D("0.50"))
    await rig.carry_out(ProtectDraft(market=EVENT, stop_price=D("0.45")))
    await rig.move_price("0.58")
    assert await stops(rig) == [("armed", 100), ("armed", 30)]


@pytest.mark.parametrize("price", ["5E-324", "1E+7"])
async def test_a_signed_price_that_no_market_has_is_refused(rig, price):
    await holder(rig)
    action = (await rig.operator.plan(BOTH)).action
    protection = action.protection.model_copy(update={"worst_price": D(price)})
    with refused(Code.INVALID_ARGUMENT):
        await rig.act(action.model_copy(update={"protection": protection}))
    assert await stops(rig) == []
