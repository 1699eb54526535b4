import asyncio
from dataclasses import replace
from decimal import Decimal
from unittest.mock import patch

import pytest

from signoff_server.desk.approval.submit import Submission, submit
from signoff_server.entry import verify_store
from signoff_shared.api.actions import Halt, Reject, Settle
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from tests.support.faults import Hold, full_disk
from tests.support.rig import eventually, refused


async def reserved_and_used(rig):
    daily = (await rig.operator.overview()).agents[0].daily
    return daily.reserved_usd, daily.used_usd


@pytest.fixture
async def lost(rig):
    """A $5 order that rests at the venue, whose reply was lost."""
    await rig.set_fault("drop_replies")
    return await (await rig.add_agent(approval="auto")).place(10, "0.50")


async def test_a_retry_learns_the_present_state_even_after_a_restart_and_with_the_venue_down(rig):
    agent = await rig.add_agent()
    order = await agent.staged(client_order_id="a")
    request = await agent.submit(order)
    await rig.approve(request)
    await rig.set_fault("down")
    await rig.restart()

    again = await submit(rig.desk, agent.caller, order)

    assert (again.is_replay, again.request.pending_id, again.request.state) == (True, 1, "accepted")
    assert len(rig.received()) == 1


async def test_an_id_is_never_reused_for_other_terms_or_long_after(rig):
    agent = await rig.add_agent()
    request = await agent.place(client_order_id="a")
    with refused(Code.IDEMPOTENCY_CONFLICT) as caught:
        await agent.place(11, client_order_id="a")
    assert caught.value.details == {"pending_id": request.pending_id, "state": "pending", "fields": ["count"]}

    await rig.operator.act(Reject(pending_id=request.pending_id))
    assert (await agent.place(client_order_id="a")).state == "rejected"
    rig.clock.advance(901)
    with refused(Code.IDEMPOTENCY_CONFLICT):
        await agent.place(client_order_id="a")
    assert (await (await rig.add_agent("other")).place(client_order_id="a")).pending_id == 2


async def test_a_spent_token_names_its_request_and_says_not_to_stage_again(rig):
    agent = await rig.add_agent(approval="auto")
    order = await agent.staged()

    answers = await asyncio.gather(*(agent.submit(order) for _ in range(4)), return_exceptions=True)

    refusals = [answer for answer in answers if isinstance(answer, Exception)]
    assert [(each.code, each.details["pending_id"]) for each in refusals] == [
        (Code.CONFIRM_TOKEN_INVALID, 1)
    ] * 3
    assert "Do not stage again" in refusals[0].hint
    assert len(rig.received()) == 1


async def test_a_token_is_bound_to_its_fields_its_agent_and_a_minute(rig):
    agent, other = await rig.add_agent(), await rig.add_agent("other")
    order = await agent.staged()
    attempts = {
        "fields_differ": lambda: agent.submit(replace(order, intent=replace(order.intent, count=Decimal(9)))),
        "unknown": lambda: other.submit(order),
        "expired": lambda: (rig.clock.advance(60), agent.submit(order))[1],
    }
    for reason, attempt in attempts.items():
        with refused(Code.CONFIRM_TOKEN_INVALID) as caught:
            await attempt()
        assert caught.value.details["reason"] == reason
    assert await rig.journal("request.submitted") == []


async def test_a_lost_reply_stays_unknown_and_reserved_until_the_venue_shows_it(rig, lost):
    for _ in range(2):
        rig.clock.advance(24 * 3600)
        await rig.restart()
        await rig.tick()
        assert ((await rig.read(lost)).state, await reserved_and_used(rig)) == ("unknown", (5, 0))

    await rig.set_fault("none")

    assert (await rig.read(lost)).outcome == "10 resting"
    assert len(rig.received()) == 1
    assert [order.agent for order in (await rig.operator.overview()).orders] == ["scout"]


async def test_ten_lost_replies_put_no_more_than_the_cap_at_the_venue(rig):
    agent = await rig.add_agent(approval="auto", max_daily_usd=50)
    await rig.set_fault("drop_replies")
    assert [(await agent.place(40, "0.50")).state for _ in range(2)] == ["unknown"] * 2
    for _ in range(8):
        with refused(Code.DAILY_NOTIONAL_EXCEEDED):
            await agent.place(40, "0.50")
    assert len(rig.received()) == 2


async def test_a_send_whose_answer_was_never_stored_is_found_and_not_sent_again(rig):
    agent, hold = await rig.add_agent(approval="auto"), Hold(rig.venue, "send")
    placing = asyncio.create_task(agent.place())
    await hold.reached.wait()
    with full_disk():
        hold.release()
        await rig.stop()
    placing.cancel()
    await rig.start()

    kinds = [entry.kind for entry in (await rig.operator.story(1)).entries]
    assert kinds[-4:] == ["request.sending", "request.unknown", "request.accepted", "fill"]
    assert len(rig.received()) == 1


async def test_a_send_that_raises_is_unknown(rig):
    async def broken(prepared):
        raise RuntimeError("midway")

    rig.venue.send = broken
    assert (await (await rig.add_agent(approval="auto")).place()).state == "unknown"


async def test_nothing_is_sent_that_could_not_be_stored_first(rig):
    agent, hold = await rig.add_agent(approval="auto"), Hold(rig.venue, "prepare")
    placing = asyncio.create_task(agent.place())
    await hold.reached.wait()
    with full_disk():
        hold.release()
        await eventually(lambda: asyncio.sleep(0, rig.desk.store.problem))
    rig.clock.advance(31)

    assert (await placing).state == "voided"
    assert rig.received() == []


async def test_an_approval_that_a_sleep_has_made_old_is_voided(rig):
    request, hold = await (await rig.add_agent()).place(), Hold(rig.venue, "prepare")
    rig.stop_task("timers")
    approving = asyncio.create_task(rig.approve(request))
    await hold.reached.wait()
    rig.clock.advance(30.001)
    hold.release()

    assert ((await approving).state, rig.received()) == ("voided", [])
    assert await reserved_and_used(rig) == (0, 0)


async def test_a_refusal_by_the_venue_frees_the_reservation(rig):
    request = await (await rig.add_agent(approval="auto")).place(10, "0.63", post_only=True)
    assert (request.state, request.legs[0].refusal_code) == ("refused", "post_only_would_cross")
    assert await reserved_and_used(rig) == (0, 0)


async def test_settling_by_hand_needs_the_key_and_a_note(rig, lost):
    with refused(Code.SIGNATURE_REQUIRED):
        await rig.operator.act(Settle(pending_id=lost.pending_id, placed=False, reason="Not there"))
    with refused(Code.INVALID_ARGUMENT):
        await rig.act(Settle(pending_id=lost.pending_id, placed=False))
    await rig.act(Settle(pending_id=lost.pending_id, placed=True, reason="I see it"))
    assert await reserved_and_used(rig) == (0, 5)

    await rig.set_fault("none")
    assert ((await rig.read(lost)).outcome, await reserved_and_used(rig)) == ("10 resting", (0, 5))


async def test_the_venue_overrules_a_wrong_guess_and_a_halt_still_reaches_the_order(rig, lost):
    await rig.act(Settle(pending_id=lost.pending_id, placed=False, reason="Not there"))
    assert ((await rig.read(lost)).state, await reserved_and_used(rig)) == ("refused", (0, 0))
    await rig.operator.act(Halt())

    await rig.set_fault("none")
    await rig.tick()

    assert ((await rig.read(lost)).outcome, await reserved_and_used(rig)) == ("10 canceled", (0, 5))


async def test_an_order_settled_as_placed_counts_as_resting_until_the_venue_shows_it(rig, lost):
    await rig.act(Settle(pending_id=lost.pending_id, placed=True, reason="I see it"))
    await rig.set_limits(max_position_contracts=10)
    with refused(Code.POSITION_LIMIT_EXCEEDED):
        await (await rig.add_agent("other")).place(1)
    assert [agent.open_orders for agent in (await rig.operator.overview()).agents] == [0, 1]
    assert (await rig.operator.act(Halt())).unresolved == ["1 order in flight: canceled on arrival."]


async def test_a_store_that_cannot_be_read_after_the_commit_is_not_told_as_a_refusal(rig):
    agent = await rig.add_agent(approval="auto")
    order = await agent.staged()
    with patch.object(rig.desk.store, "read_inline", side_effect=Refusal(Code.STORE_UNAVAILABLE)):
        assert (await agent.submit(order)).state == "approved"
    assert len(rig.received()) == 1


async def test_a_server_that_stood_still_after_recording_a_send_does_not_make_it(rig):
    agent = await rig.add_agent(approval="auto")
    publish = rig.desk.store.on_entries

    def freeze_after_the_commit(entries):
        publish(entries)
        rig.clock.advance(16 * (entries[-1].kind == "request.sending"))

    rig.desk.store.on_entries = freeze_after_the_commit
    assert ((await agent.place()).legs[0].refusal_code, rig.received()) == ("never_sent", [])


async def test_each_order_of_a_batch_is_settled_by_itself(rig):
    agent = await rig.add_agent()
    batch = Submission(await agent.intent(1), None, batched=(await agent.intent(2), await agent.intent(3)))
    request = await agent.submit(batch)
    rig.stop_task("reconcile paper")
    approval = await rig.approval(request)
    await rig.set_fault("drop_replies")
    await rig.act(approval)

    async def all_are_unknown():
        return all(leg.state == "unknown" for leg in (await rig.read(request)).legs)

    def settle(order, placed):
        return rig.act(Settle(pending_id=request.pending_id, order=order, placed=placed, reason="I looked"))

    await eventually(all_are_unknown)
    await settle(2, False)
    for order in (None, 2, 4):
        with refused(Code.INVALID_ARGUMENT) as refusal:
            await settle(order, True)
        assert "Unknown: order 1, BUY 1 YES" in refusal.value.cause
        assert refusal.value.details == {"orders": [1, 3]}
    await settle(3, True)
    settled = (await settle(None, True)).request
    assert [leg.state for leg in settled.legs] == ["accepted", "refused", "accepted"]
    assert verify_store(rig.home, None).problem is None
