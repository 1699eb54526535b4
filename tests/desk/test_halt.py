import asyncio
import threading
from dataclasses import replace
from decimal import Decimal
from unittest.mock import patch

import httpx

from signoff_server.desk.approval.submit import Submission
from signoff_server.desk.context.principals import Operator
from signoff_server.desk.execution.cancel import cancel_all
from signoff_server.desk.execution.halt import halt
from signoff_server.desk.queries.history import get_journal
from signoff_server.desk.runtime.timers import sweep
from signoff_server.entry import verify_store
from signoff_server.store import journal
from signoff_server.store.records import LegRow
from signoff_server.venues.protocol import Unknown
from signoff_shared.api.actions import Cancel, Halt, Resume, RevokeAgent, SetAgent, WriteOff
from signoff_shared.codes import Code
from signoff_shared.policy import Scope
from tests.support.faults import Hold, full_disk, trade_outside
from tests.support.rig import EVENT, FROZEN_PAPER, Rig, eventually, refused

RESTS = (10, "0.50")


async def resting(rig):
    return [order.limit_price for order in await rig.venue.open_orders()]


async def none_resting(rig):
    return not await rig.venue.open_orders()


async def test_a_halt_voids_cancels_and_latches_until_a_signed_resume(rig):
    fast, slow = await rig.add_agent("fast", approval="auto"), await rig.add_agent("slow")
    await fast.place(*RESTS)
    waiting = await slow.place()

    outcome = await rig.operator.act(Halt(reason="Odd fills"))

    assert (outcome.orders_left, outcome.unresolved, await resting(rig)) == ([], [], [])
    assert (await rig.read(waiting)).state == "voided"
    [entry] = await rig.journal("halt")
    assert (entry.actor, entry.data["reason"]) == ("operator:ana", "Odd fills")
    await rig.restart()
    with refused(Code.TRADING_HALTED) as caught:
        await fast.place()
    assert "Odd fills" in caught.value.cause
    with refused(Code.SIGNATURE_REQUIRED):
        await rig.operator.act(Resume())
    await rig.act(Resume())
    assert (await fast.place()).state == "accepted"
    assert (await rig.read(waiting)).state == "voided"


async def test_a_halt_of_one_agent_or_account_leaves_the_others(tmp_path):
    async with Rig(tmp_path, FROZEN_PAPER + FROZEN_PAPER.replace(".paper]", ".other]")) as rig:
        one, two, far = [
            await rig.add_agent(name, account, approval="auto")
            for name, account in (("one", "paper"), ("two", "paper"), ("far", "other"))
        ]
        for agent in (one, two, far):
            await agent.place(*RESTS)

        async def owners():
            return [order.agent for order in (await rig.operator.overview()).orders]

        await rig.operator.act(Halt(scope=Scope(agent="one")))
        assert await owners() == ["two", "far"]
        await rig.operator.act(Halt(scope=Scope(account="paper")))
        assert await owners() == ["far"]
        assert (await far.place()).state == "accepted"

        with refused(Code.NOT_FOUND):
            await rig.act(Resume())
        await rig.act(Resume(scope=Scope(account="paper")))
        assert (await two.place()).state == "accepted"
        with refused(Code.TRADING_HALTED):
            await one.place()


async def test_outside_orders_are_cancelled_only_when_asked_and_not_those_placed_afterwards(rig):
    await trade_outside(rig, 5, "0.40")
    await rig.operator.act(Halt())
    assert len(await resting(rig)) == 1

    await rig.operator.act(Halt(outside_too=True))
    assert await resting(rig) == []

    rig.clock.advance(1)
    await trade_outside(rig, 5, "0.41")
    await rig.tick()
    assert len(await resting(rig)) == 1


async def test_an_order_in_flight_is_cancelled_when_it_lands(rig):
    agent, hold = await rig.add_agent(approval="auto"), Hold(rig.venue, "send")
    placing = asyncio.create_task(agent.place(*RESTS))
    await hold.reached.wait()
    rig.venue.open_orders, shown = lambda: asyncio.sleep(0, []), rig.venue.open_orders  # a lagging read

    outcome = await rig.operator.act(Halt())
    await rig.act(Resume())  # the mark outlives the halt
    rig.venue.open_orders = shown
    hold.release()
    await placing

    assert outcome.unresolved == ["1 order in flight: canceled on arrival."]
    await eventually(lambda: none_resting(rig))


async def test_an_unknown_order_is_cancelled_when_it_turns_up_after_a_restart(rig):
    await rig.set_fault("drop_replies")
    request = await (await rig.add_agent(approval="auto")).place(*RESTS)
    await rig.operator.act(Halt())
    await rig.restart()

    await rig.set_fault("none")
    await rig.tick()

    assert (await rig.read(request)).outcome == "10 canceled"


async def test_a_halt_between_approval_and_sending_sends_nothing(rig):
    request = await (await rig.add_agent()).place()
    hold = Hold(rig.venue, "prepare")
    approving = asyncio.create_task(rig.approve(request))
    await hold.reached.wait()

    await rig.operator.act(Halt())
    hold.release()

    assert (await approving).state == "voided"
    await rig.stop()
    assert rig.received() == []


async def test_what_could_not_be_cancelled_stays_in_view_and_is_tried_again(rig):
    await (await rig.add_agent(approval="auto")).place(*RESTS)
    await rig.set_fault("down")

    outcome = await rig.operator.act(Halt())

    assert len(outcome.orders_left) == 1
    assert "could not be checked" in outcome.unresolved[0]
    [order] = (await rig.operator.overview()).orders
    assert order.cancel_reason and "down" in order.cancel_problem
    await rig.set_fault("none")
    await rig.tick()
    assert ((await rig.operator.overview()).orders, await resting(rig)) == ([], [])


async def test_with_a_full_disk_and_a_spent_throttle_a_halt_mid_approval_still_works(rig):
    fast = await rig.add_agent("fast", approval="auto", max_writes_per_minute=1)
    await fast.place(*RESTS)
    with refused(Code.RATE_LIMITED):
        await fast.place()
    request = await (await rig.add_agent("slow")).place()
    hold = Hold(rig.venue, "prepare")
    approving = asyncio.create_task(rig.approve(request))
    await hold.reached.wait()

    with full_disk():
        outcome = await rig.operator.act(Halt())
        hold.release()
        assert "disk is full" in outcome.unresolved[0] and "restart comes up halted" in outcome.unresolved[0]
        assert await resting(rig) == []
        overview = await rig.operator.overview()
        assert (overview.state, bool(overview.store_problem)) == ("halted", True)
        await rig.stop()
    await approving
    await rig.start()

    assert (await rig.operator.overview()).state == "halted"
    assert (await rig.read(request)).state == "voided"
    assert len(rig.received()) == 1
    await rig.act(Resume())
    await rig.restart()
    assert (await rig.operator.overview()).state == "trading"


async def test_a_halt_reaches_an_order_that_the_full_disk_kept_out_of_the_store(rig):
    agent, hold = await rig.add_agent(approval="auto"), Hold(rig.venue, "send")
    placing = asyncio.create_task(agent.place(*RESTS))
    await hold.reached.wait()

    with full_disk():
        hold.release()
        outcome = await rig.operator.act(Halt(reason="Disk"))
        assert outcome.unresolved
        await eventually(lambda: none_resting(rig))
    await rig.tick()

    assert (await placing).state in ("unknown", "accepted")
    assert [entry.data["reason"] for entry in await rig.journal("halt")] == ["Disk"]
    assert (await rig.operator.overview()).store_problem is None


async def test_a_full_disk_is_shown_until_something_can_be_written(rig):
    agent = await rig.add_agent()
    with full_disk():
        with refused(Code.STORE_UNAVAILABLE):
            await agent.place()
        await rig.desk.store.write(lambda tx: None)
        assert "disk is full" in (await rig.operator.overview()).store_problem
    await rig.tick()
    assert (await rig.operator.overview()).store_problem is None
    assert len(await rig.journal("store.up")) == 1


async def test_reduce_only_stops_what_adds_risk_and_keeps_exits(rig):
    agent = await rig.add_agent(approval="auto")
    await agent.place(20)
    await agent.place(*RESTS)
    await agent.place(5, "0.70", action="sell")

    await rig.operator.act(Halt(level="reduce_only"))

    assert [order.action for order in await rig.venue.open_orders()] == ["sell"]
    with refused(Code.REDUCE_ONLY_STATE):
        await agent.place()
    assert (await agent.place(5, "0.61", action="sell")).outcome == "5 filled"


async def test_reduce_only_does_not_soften_a_halt(rig):
    await rig.operator.act(Halt())
    outcome = await rig.operator.act(Halt(level="reduce_only"))
    assert (await rig.operator.overview()).state == "halted"
    assert "stays halted" in outcome.message


async def test_a_halt_in_force_shows_each_reason_that_it_was_given_once(rig):
    async def reason_after(**asked):
        await rig.operator.act(Halt(**asked))
        [in_force] = (await rig.operator.overview()).halts
        return in_force.reason

    assert await reason_after(level="reduce_only") == ""
    assert await reason_after(level="reduce_only", reason="Lunch") == "Lunch"
    assert await reason_after(level="reduce_only") == "Lunch"
    assert await reason_after(reason="Odd fills") == "Odd fills (also by ana: Lunch)"
    for _ in range(2):
        reason = await reason_after(reason="Key leaked")
        assert reason == "Odd fills (also by ana: Lunch) (also by ana: Key leaked)"


async def test_revoking_an_agent_voids_and_cancels_what_it_has(rig):
    agent = await rig.add_agent(approval="auto")
    await agent.place(*RESTS)
    await rig.operator.act(SetAgent(name="scout", changes={"approval": "require_human"}))
    waiting = await agent.place()

    await rig.operator.act(RevokeAgent(name="scout"))

    assert ((await rig.read(waiting)).state, await resting(rig)) == ("voided", [])
    with refused(Code.CREDENTIAL_INVALID):
        await agent.place()


async def test_a_task_that_breaks_halts_its_account(rig, caplog):
    agent = await rig.add_agent(approval="auto")
    await agent.place(*RESTS)
    rig.venue.settlements = lambda since_ns: asyncio.sleep(0, [object()])
    rig.clock.advance(1)

    [entry] = await eventually(lambda: rig.journal("halt"))

    assert (entry.actor, entry.account) == ("signoff", "paper")
    assert "reconcile paper failed" in caplog.text
    await eventually(lambda: none_resting(rig))


async def test_a_stricter_halt_does_not_reach_outside_orders_placed_since_the_first(rig):
    await rig.operator.act(Halt(level="reduce_only", outside_too=True))
    rig.clock.advance(1)
    await trade_outside(rig, 5, "0.41")

    await rig.operator.act(Halt())

    assert len(await resting(rig)) == 1


async def test_a_halt_does_not_call_an_order_canceled_that_had_filled(rig):
    agent = await rig.add_agent(approval="auto")
    await agent.place(*RESTS)
    await agent.place(10, "0.30")
    rig.stop_task("reconcile paper")
    await rig.venue.move_price(EVENT, Decimal("0.40"))

    outcome = await rig.operator.act(Halt())

    assert "1 order had already filled. 1 resting order canceled" in outcome.message


async def test_an_order_out_of_reach_is_written_off_and_is_cancelled_if_it_shows_again(rig):
    await (await rig.add_agent(approval="auto")).place(*RESTS)
    giving_up, config = (
        WriteOff(order_ids=[1], reason="Closed at the venue"),
        rig.home.config_file.read_text(),
    )
    with refused(Code.INVALID_ARGUMENT):
        await rig.act(giving_up)
    rig.home.config_file.write_text(config.replace("accounts.paper", "accounts.renamed"))
    await rig.restart()
    assert len((await rig.operator.act(Cancel(order_ids=[1]))).orders_left) == 1
    with refused(Code.SIGNATURE_REQUIRED):
        await rig.operator.act(giving_up)

    await rig.act(giving_up)

    assert (await rig.operator.overview()).orders == []
    rig.home.config_file.write_text(config)
    await rig.restart()
    await eventually(lambda: none_resting(rig))
    assert verify_store(rig.home, None).ok


async def test_slow_searches_of_the_history_do_not_hold_a_halt_up(rig):
    await (await rig.add_agent(approval="auto")).place(*RESTS)
    is_done = threading.Event()
    with patch.object(journal, "entries", lambda *_, **__: is_done.wait(20) and []):
        searches = asyncio.gather(*(get_journal(rig.desk, search="x", limit=1) for _ in range(8)))
        outcome = await rig.operator.act(Halt())
        assert not searches.done()
        is_done.set()
        await searches
    assert (outcome.unresolved, await resting(rig)) == ([], [])


async def test_a_halt_says_what_it_stopped_though_the_timers_wake_beside_it(rig):
    await (await rig.add_agent()).place()
    halting = asyncio.create_task(halt(rig.desk, Operator("ana"), Halt()))
    await asyncio.create_task(sweep(rig.desk))
    assert "1 request voided" in (await halting).message


async def test_a_resume_does_not_lift_a_halt_that_its_signer_has_not_seen(rig):
    bo = rig.client((await rig.add_operator("bo")).token)
    await bo.act(Halt(level="reduce_only"))
    await rig.operator.overview()
    await bo.act(Halt(reason="It is running away"))

    with refused(Code.REVIEW_AGAIN) as caught:
        await rig.act(Resume())

    assert "running away" in caught.value.cause
    assert (await rig.operator.overview()).state == "halted"
    assert (await rig.act(Resume())).message == "Resumed all trading."


async def test_an_order_that_may_be_a_lost_one_is_not_shown_but_is_cancelled_with_outside_orders(rig):
    send, open_orders = rig.venue.send, rig.venue.open_orders
    rig.venue.send = lambda prepared: asyncio.sleep(0, Unknown("No reply."))
    await (await rig.add_agent(approval="auto")).place(5, "0.30")

    async def without_ids():
        return [replace(order, identity=None) for order in await open_orders()]

    rig.venue.send, rig.venue.open_orders = send, without_ids
    await trade_outside(rig, 5, "0.30")
    await trade_outside(rig, 90, "0.40")

    await rig.tick()
    assert [order.count for order in (await rig.operator.overview()).orders] == [90]

    outcome = await rig.operator.act(Halt(outside_too=True))

    assert await resting(rig) == []
    assert "1 order in flight" in outcome.unresolved[0]


async def test_a_cancel_that_could_be_neither_stored_nor_made_is_tried_again_after_a_restart(rig):
    order = (await (await rig.add_agent(approval="auto")).place(*RESTS)).legs[0].order
    await rig.set_fault("down")
    with full_disk():
        assert "keeps trying" in (await rig.operator.act(Cancel(order_ids=[order.order_id]))).message

    await rig.restart()
    await rig.set_fault("none")

    await eventually(lambda: none_resting(rig))
    assert (await rig.operator.overview()).state == "trading"


async def test_a_cancel_during_an_amendment_stops_the_replacement_too(rig):
    agent = await rig.add_agent(approval="auto")
    order, hold = (await agent.place(*RESTS)).legs[0].order, Hold(rig.venue, "cancel")
    amendment = Submission(await agent.intent(10, "0.55", replaces_order_id=order.order_id), None)
    amending = asyncio.create_task(agent.submit(amendment))
    await hold.reached.wait()

    canceling = asyncio.create_task(rig.operator.act(Cancel(order_ids=[order.order_id])))
    await eventually(lambda: rig.desk.store.read(lambda tx: tx.get(LegRow, 2).cancel_reason))
    hold.release()

    assert ((await canceling).message, (await amending).state) == ("1 order canceled.", "voided")
    assert len(rig.received()) == 1


async def test_an_unrecorded_cancel_of_all_reaches_an_order_in_doubt_after_a_restart(rig):
    agent = await rig.add_agent(approval="auto")
    await rig.set_fault("drop_replies")
    request = await agent.place(*RESTS)
    with full_disk():
        assert (await cancel_all(rig.desk, agent.caller)).in_flight == 1
    await rig.restart()

    await rig.set_fault("none")
    await rig.tick()

    assert (await rig.read(request)).outcome == "10 canceled"


async def test_an_id_that_names_no_order_does_not_keep_the_others_resting(rig):
    await (await rig.add_agent(approval="auto")).place(*RESTS)
    outcome = await rig.operator.act(Cancel(order_ids=[99, 1]))
    assert (outcome.message, outcome.unresolved) == ("1 order canceled.", ["There is no order 99."])


async def test_no_reason_stands_in_the_way_of_a_call_that_stops_something(rig):
    fast, slow = await rig.add_agent("fast", approval="auto"), await rig.add_agent("slow")
    reasons = [
        b'"%s"' % (b"x" * 2001),
        b'"%s"' % ('é\\"\\u00e9' * 200_000).encode(),
        b'"\x00\x1b[2J\n \\u0000 \xff\xfe \\ud800"',
        b"null",
        b"12",
    ]
    headers = {"Authorization": f"Bearer {rig.identity.token}"}
    async with httpx.AsyncClient(base_url=rig.url, headers=headers, trust_env=False) as http:

        async def act(reason, rest):
            return await http.post("/api/v1/actions", content=b'{"reason": %s, %s}' % (reason, rest.encode()))

        for reason in reasons:
            order, waiting = (await fast.place(*RESTS)).legs[0].order, await slow.place()
            await act(reason, f'"do": "cancel", "order_ids": [{order.order_id}]')
            await act(reason, f'"do": "reject", "pending_id": {waiting.pending_id}')
            assert (await resting(rig), (await rig.read(waiting)).state) == ([], "rejected")
            await act(reason, '"do": "halt", "scope": {"agent": "fast"}')
            [in_force] = (await rig.operator.overview()).halts
            assert in_force.scope.agent == "fast" and in_force.reason.isprintable()
            await rig.act(Resume(scope=in_force.scope))
        assert (await act(reasons[1], '"do": "revoke_agent", "name": "slow"')).is_success
        assert (await act(reasons[1], '"do": "shutdown"')).json()["code"] == "invalid_argument"
    assert verify_store(rig.home, None).ok
