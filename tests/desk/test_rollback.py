"""A store is put back to an earlier state, with no mark of that, while its venue goes on."""

from dataclasses import replace
from decimal import Decimal
from unittest.mock import AsyncMock
from uuid import uuid4

import pytest
from sqlalchemy import make_url

from signoff_server.core.identity import has_terms
from signoff_server.core.records import VenueOrder
from signoff_server.desk.approval import decide
from signoff_server.desk.approval.submit import Submission
from signoff_server.desk.execution import dispatch
from signoff_server.desk.posttrade import rollback
from signoff_server.desk.runtime.timers import end_what_is_due
from signoff_server.entry import verify_store
from signoff_shared.api.actions import Halt, Resume
from signoff_shared.api.drafts import CloseDraft, ProtectDraft
from signoff_shared.clock import SECOND_NS
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.orders import Terms
from tests.support.exits import holder, move_until
from tests.support.faults import trade_outside
from tests.support.rig import EVENT, eventually, refused
from tests.support.stores import POSTGRES, run_as_admin


async def snapshot(rig):
    """Returns what puts the store back as it is now, and starts the server on it."""
    await rig.stop()
    if POSTGRES:
        name = make_url(rig.desk.config.database_url.get_secret_value()).database
        run_as_admin(f"CREATE DATABASE {name}_copy TEMPLATE {name}")
        file, content = rig.home.config_file, rig.home.config_file.read_text().replace(name, f"{name}_copy")
        content = content.encode()
    else:
        file, content = rig.home.store_file, rig.home.store_file.read_bytes()
    await rig.start()

    async def roll_back(after_s=1):
        await rig.stop()
        file.write_bytes(content)
        rig.clock.advance(after_s)
        await rig.start(is_sudden=True)

    return roll_back


async def test_a_request_that_was_sent_reads_placed_though_it_has_expired_and_its_order_was_canceled(rig):
    agent = await rig.add_agent()
    sent, never_sent = await agent.place(10, "0.50"), await agent.place(10, "0.50")
    roll_back = await snapshot(rig)
    await rig.approve(sent, count=Decimal(4))
    await rig.operator.act(Halt())

    await roll_back(after_s=3600)

    assert (await rig.read(sent)).outcome == "4 canceled"
    assert (await rig.read(never_sent)).outcome == "expired, not placed"
    assert (await rig.operator.overview()).state == "halted"
    assert verify_store(rig.home, None).ok


@pytest.mark.parametrize("is_staged", [True, False])
async def test_a_request_is_found_though_the_clock_was_set_back_before_it_was_sent(rig, is_staged):
    agent = await rig.add_agent()
    order = await agent.staged(10, "0.50") if is_staged else Submission(await agent.intent(10, "0.50"), None)
    sent = await agent.submit(order)
    roll_back = await snapshot(rig)
    rig.clock.advance(-60)
    await rig.tick()
    await rig.approve(sent)

    await roll_back(after_s=61)
    await rig.tick()

    assert (await rig.read(sent)).outcome == "10 canceled"


async def test_while_the_venue_cannot_be_asked_nothing_is_sent(rig, monkeypatch):
    request = await (await rig.add_agent()).place()
    roll_back = await snapshot(rig)
    await rig.approve(request)
    with monkeypatch.context() as patch:
        patch.setattr(type(rig.venue), "fills", AsyncMock(side_effect=Refusal(Code.VENUE_UNAVAILABLE)))
        await roll_back()
        with refused(Code.VENUE_UNAVAILABLE):
            await rig.approve(request)
        assert (await rig.read(request)).state == "pending"
    await rig.tick()

    assert ((await rig.read(request)).outcome, len(rig.received())) == ("10 filled", 1)


async def test_a_retry_is_given_its_lost_order_even_after_a_restart_and_a_new_request_is_not(rig):
    agent = await rig.add_agent(approval="auto")
    roll_back = await snapshot(rig)
    lost = [await agent.place(10, client_order_id="a"), await agent.place(5, "0.50")]
    outside = await trade_outside(rig, 7, "0.40")

    await roll_back()
    await rig.tick()
    [position] = (await rig.operator.overview()).positions
    assert [(holder.agent, holder.count) for holder in position.holders] == [("scout", 10)]
    assert await rig.venue.open_orders() == [outside]
    assert (await rig.operator.overview()).agents[0].daily.used_usd == Decimal("8.80")  # 10 × 0.63 + 5 × 0.50
    await rig.act(Resume())
    await rig.restart()

    new = [await agent.place(10, client_order_id="b"), await agent.place(5, "0.50")]
    assert [each.pending_id for each in new] == [each.pending_id for each in lost]
    assert ([each.outcome for each in new], len(rig.received())) == (["10 filled", "5 resting"], 5)
    assert ((await agent.place(10, client_order_id="a")).outcome, len(rig.received())) == ("10 filled", 5)
    assert verify_store(rig.home, None).ok


async def test_a_lost_order_that_shows_too_late_for_the_first_look_takes_its_fills_back(rig, monkeypatch):
    agent = await rig.add_agent(approval="auto")
    roll_back = await snapshot(rig)
    await agent.place(10)
    lagging = replace(rig.venue.capabilities, read_lag_ns=10 * SECOND_NS)
    monkeypatch.setattr(type(rig.venue), "capabilities", lagging)
    with monkeypatch.context() as patch:
        patch.setattr(rollback, "_orders_since", AsyncMock(return_value=[]))
        await roll_back()
        await rig.tick()
    [position] = (await rig.operator.overview()).positions
    assert [(holder.agent, holder.count) for holder in position.holders] == [(None, 10)]

    rig.clock.advance(11)
    await rig.tick()

    [position] = (await rig.operator.overview()).positions
    assert [(holder.agent, holder.count) for holder in position.holders] == [("scout", 10)]


@pytest.mark.parametrize("was_sent", [True, False])
async def test_a_request_from_before_the_start_waits_out_the_read_lag_however_the_clock_is_set(
    rig, monkeypatch, was_sent
):
    request = await (await rig.add_agent()).place(10)
    roll_back = await snapshot(rig)
    if was_sent:
        await rig.approve(request)
    lagging = replace(rig.venue.capabilities, read_lag_ns=10 * SECOND_NS)
    monkeypatch.setattr(type(rig.venue), "capabilities", lagging)
    monkeypatch.setattr(decide, "OUTCOME_WAIT_S", 0.05)
    uptime_s = 0
    rig.clock.uptime_ns = lambda: uptime_s * SECOND_NS
    with monkeypatch.context() as patch:
        patch.setattr(rollback, "_orders_since", AsyncMock(return_value=[]))
        await roll_back()
        rig.clock.advance(20)
        assert (await rig.approve(request)).state == "approved"

    uptime_s = 10
    rig.clock.advance(10)
    await eventually(lambda: rig.journal("request.accepted"))
    assert ((await rig.read(request)).outcome, len(rig.received())) == ("10 filled", 1)


async def test_each_order_of_a_batch_is_found(rig):
    agent = await rig.add_agent()
    intents = [await agent.intent(1), await agent.intent(1), await agent.intent(2, "0.50")]
    request = await agent.submit(Submission(intents[0], None, batched=tuple(intents[1:])))
    roll_back = await snapshot(rig)
    await rig.approve(request)

    await roll_back()

    assert len({leg.order.order_id for leg in (await rig.read(request)).legs}) == len(rig.received()) == 3
    assert verify_store(rig.home, None).ok


async def test_an_order_that_an_older_version_sent_under_a_random_id_is_known_by_its_terms(rig, monkeypatch):
    agent = await rig.add_agent()
    other, request = await agent.place(10, "0.49"), await agent.place(10, "0.50")
    roll_back = await snapshot(rig)
    with monkeypatch.context() as patch:
        patch.setattr(dispatch, "unique_id", lambda *_: uuid4().hex)
        await rig.approve(request)

    await roll_back()

    assert [(await rig.read(each)).state for each in (other, request)] == ["voided", "accepted"]


async def test_an_order_that_is_known_only_by_its_fills_counts_a_repeated_one_once(rig, monkeypatch):
    request = await (await rig.add_agent()).place(10)
    roll_back = await snapshot(rig)
    await rig.approve(request)
    fills = await rig.venue.fills(0)
    monkeypatch.setattr(type(rig.venue), "fills", AsyncMock(return_value=fills * 2))
    monkeypatch.setattr(type(rig.venue), "order", AsyncMock(return_value=None))

    await roll_back()

    assert await rig.held() == {(EVENT, "scout"): 10}


async def test_trading_by_hand_while_the_server_is_down_is_no_rollback(rig):
    request = await (await rig.add_agent()).place(10, "0.50")
    rig.stop_task("reconcile paper")
    outside = await trade_outside(rig, 10, "0.45")
    await rig.restart()

    assert (await rig.approve(request)).outcome == "10 resting"
    await rig.operator.act(Halt())
    assert await rig.venue.open_orders() == [outside]


@pytest.mark.parametrize(
    ("side", "action", "count", "price", "is_whole", "may_be"),
    [
        ("yes", "buy", 10, "0.40", True, True),
        ("no", "sell", 10, "0.60", True, True),  # the same order, spelt on the other side
        ("no", "buy", 10, "0.60", True, False),
        ("yes", "buy", 10, "0.39", True, False),
        ("yes", "buy", 4, "0.40", True, False),
        ("yes", "buy", 4, "0.39", False, True),  # four filled, at a better price
        ("yes", "buy", 4, "0.41", False, False),
        ("yes", "buy", 11, "0.40", False, False),
    ],
)
def test_which_orders_may_be_a_buy_of_10_yes_at_40_cents(side, action, count, price, is_whole, may_be):
    terms = Terms(instrument_id=1, side="yes", action="buy", count=10, limit_price=Decimal("0.40"))
    order = VenueOrder("1", None, "M", side, action, Decimal(price), "gtc", Decimal(count), 0, "canceled", 0)
    assert has_terms(order, terms, least_count=terms.count, is_whole=is_whole) == may_be


async def start_with_polymarkets_lag(rig, monkeypatch, roll_back):
    lagging = replace(rig.venue.capabilities, read_lag_ns=30 * SECOND_NS)
    monkeypatch.setattr(type(rig.venue), "capabilities", lagging)
    monkeypatch.setattr(decide, "OUTCOME_WAIT_S", 0.05)
    with monkeypatch.context() as patch:
        patch.setattr(rollback, "_orders_since", AsyncMock(return_value=[]))
        await roll_back()
        await rig.tick()


@pytest.mark.parametrize(("looks_at_s", "state", "sent"), [(32, "accepted", 1), (41, "voided", 0)])
async def test_an_approval_outlives_a_read_lag_as_long_as_its_life(rig, monkeypatch, looks_at_s, state, sent):
    request = await (await rig.add_agent()).place(10)
    await start_with_polymarkets_lag(rig, monkeypatch, await snapshot(rig))
    outcome = await rig.act(await rig.approval(request))
    assert "not yet sent. The server has just started, and the venue needs 30 s more" in outcome.message

    rig.clock.advance(looks_at_s)
    await rig.desk.store.write(lambda tx: end_what_is_due(rig.desk, tx))
    await eventually(lambda: rig.journal(f"request.{state}"))
    assert len(rig.received()) == sent


@pytest.mark.parametrize("then", ["fires", "had fired", "is closed by hand"])
async def test_a_stop_from_before_the_start_says_that_it_waits_and_holds_no_close_off(rig, monkeypatch, then):
    await holder(rig)
    await rig.carry_out(ProtectDraft(market=EVENT, stop_price=Decimal("0.50")))
    await holder(rig, "next", price="0.65")  # whose contracts a second sale would take
    roll_back = await snapshot(rig)
    positions = await rig.venue.positions()
    if then == "had fired":
        await move_until(rig, "0.49", "stop.ended")
    with monkeypatch.context() as lagging:
        lagging.setattr(type(rig.venue), "positions", AsyncMock(return_value=positions))
        lagging.setattr(type(rig.venue), "fills", AsyncMock(return_value=[]))
        await start_with_polymarkets_lag(rig, monkeypatch, roll_back)
        rig.stop_task("stops paper")  # beside the test's own pass, it could record the same obstacle
        [blocked] = await move_until(rig, "0.49", "stop.blocked")
    assert "The server has just started" in blocked.summary and not await rig.journal("stop.fired")

    if then == "is closed by hand":
        await rig.send(CloseDraft(market=EVENT, owner="scout"))
    else:
        rig.clock.advance(30)
        await move_until(rig, "0.49", "stop.ended" if then == "fires" else "order.found")
    await rig.tick()
    assert len(rig.received()) == 3
    assert [position.count for position in await rig.venue.positions()] == [100]


async def test_a_stop_that_is_set_after_the_start_fires_at_once(rig, monkeypatch):
    await holder(rig)
    await start_with_polymarkets_lag(rig, monkeypatch, await snapshot(rig))
    await rig.carry_out(ProtectDraft(market=EVENT, stop_price=Decimal("0.50")))
    await rig.move_price("0.49")
    rig.clock.advance(1)
    await rig.tick()
    await eventually(lambda: rig.journal("stop.ended"))
    assert await rig.held() == {}
