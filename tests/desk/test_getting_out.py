"""Nothing that an agent does keeps a close from going, and a flatten says truly what it leaves."""

import asyncio
from dataclasses import replace
from decimal import Decimal as D

from signoff_server.desk.approval.submit import Submission, submit
from signoff_server.desk.exits.flatten_rounds import go_on_flattening
from signoff_server.venues.protocol import Refused
from signoff_server.venues.remote.throttle import Throttle
from signoff_shared.api.actions import Halt, Resume
from signoff_shared.api.drafts import CloseDraft, FlattenDraft
from signoff_shared.api.sentences import read
from signoff_shared.clock import DAY_NS
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.policy import Scope
from tests.support.exits import assert_audit_passes, holder
from tests.support.faults import Hold, full_disk, trade_outside
from tests.support.rig import EVENT, PERP, eventually, yes_to

CLOSE = CloseDraft(market=EVENT)


async def test_the_accounts_own_bid_is_canceled_if_the_close_could_meet_it(rig):
    await holder(rig)
    maker = await rig.add_agent("maker", approval="auto")
    near = (await maker.place(10, "0.62")).legs[0].order
    far = await maker.place(10, "0.55")
    ticket = await rig.operator.draft(CLOSE)
    assert read(ticket.legs[0].facts[-1].sentence, 0) == f"order {near.order_id}"
    outcome = await rig.act(yes_to(ticket))
    assert (outcome.positions_left, await rig.held()) == ([], {})
    assert [each.request_id for each in (await rig.operator.overview()).orders] == [far.pending_id]


async def test_an_agent_that_quotes_again_after_the_cancel_does_not_hold_it_off(rig):
    scout = await holder(rig, count=10, price="41.30", symbol=PERP)
    await scout.place(10, "41.50", action="sell", symbol=PERP)
    hold = Hold(rig.venue, "cancel")
    closing = asyncio.create_task(rig.send(CloseDraft(market=PERP)))
    await hold.reached.wait()
    quoting = asyncio.create_task(scout.place(10, "41.60", action="sell", symbol=PERP))
    await eventually(lambda: has_entries(rig, "request.submitted", 4))
    hold.release()
    await asyncio.gather(closing, quoting)
    assert await rig.held() == {}


async def test_a_second_close_takes_only_what_the_first_leaves(rig):
    await holder(rig)
    first, second = [yes_to(await rig.operator.draft(CloseDraft(market=EVENT, count=n))) for n in (50, 60)]
    hold = Hold(rig.venue, "prepare")
    closing = [asyncio.create_task(rig.act(first))]
    await hold.reached.wait()
    closing.append(asyncio.create_task(rig.act(second)))
    await eventually(lambda: has_entries(rig, "request.approved", 3))
    rig.clock.now_ns += 1
    hold.release()
    assert [each.request.legs[0].order.count for each in await asyncio.gather(*closing)] == [50, 50]


async def test_it_goes_before_the_rest_of_a_batch(rig):
    scout = await holder(rig)
    decision, hold = yes_to(await rig.operator.draft(CLOSE)), Hold(rig.venue, "send")
    first, *others = [await scout.intent(count, "0.55") for count in (1, 2, 3)]
    batch = asyncio.create_task(
        submit(rig.desk, scout.caller, Submission(first, None, batched=tuple(others)))
    )
    await hold.reached.wait()
    closing = asyncio.create_task(rig.act(decision))
    await eventually(lambda: has_entries(rig, "request.approved", 3))
    hold.release()
    await asyncio.gather(batch, closing)
    sent = [entry.data["terms"]["count"] for entry in await rig.journal("request.sending")]
    assert sent == ["100", "1", "100", "2", "3"]


async def test_it_goes_before_the_reads_that_wait_for_the_rate_limit(rig):
    await holder(rig)
    rig.stop_task("reconcile paper")
    throttle, book = Throttle(per_s=100, burst=1), rig.venue.book

    async def limited(ref):
        await throttle.take()
        return await book(ref)

    rig.venue.book = limited
    backlog = (
        asyncio.ensure_future(throttle.take()),
        *(asyncio.ensure_future(throttle.take()) for _ in range(3000)),
    )
    outcome = await rig.send(CLOSE)
    assert (outcome.positions_left, backlog[-1].done()) == ([], False)
    for each in backlog:
        each.cancel()


async def test_its_ticket_does_not_expire_in_a_sleep(rig, monkeypatch):
    await holder(rig)

    async def sleep(*_):
        rig.clock.now_ns += DAY_NS

    monkeypatch.setattr("signoff_server.desk.queries.ticket.correct_names", sleep)
    assert (await rig.operator.draft(CLOSE)).blocker is None


async def test_a_flatten_halts_even_if_nothing_can_be_stored(rig):
    scout = await holder(rig)
    await scout.place(10, "0.55")
    plan = await rig.operator.plan(FlattenDraft())
    with full_disk():
        outcome = await rig.act(plan.action)
    assert "NOTHING was closed" in outcome.message and outcome.positions_left
    assert (rig.desk.halt_state.state("scout", "paper"), await rig.venue.open_orders()) == ("halted", [])


async def test_a_flatten_is_never_stored_without_its_halt(rig):
    await rig.carry_out(FlattenDraft())
    assert [entry.kind for entry in await rig.journal("halt", "flatten.started")] == [
        "halt",
        "flatten.started",
    ]


async def test_a_flatten_that_cannot_read_the_fills_does_not_say_that_none_is_left(rig, monkeypatch):
    monkeypatch.setattr("signoff_server.desk.exits.flatten.PATIENCE_S", 0.25)
    await rig.add_agent()

    async def fail(since_ns):
        raise Refusal(Code.VENUE_UNAVAILABLE, "No fills.")

    rig.venue.fills = fail
    outcome = await rig.carry_out(FlattenDraft(scope=Scope(agent="scout")))
    assert outcome.positions_left == ["Whatever has just filled on paper: No fills."]


async def test_a_flatten_closes_all_though_the_venue_shows_it_bit_by_bit(rig):
    await holder(rig)
    plan, positions = await rig.operator.plan(FlattenDraft()), rig.venue.positions

    async def in_part():
        return [replace(each, count=min(each.count, D(20))) for each in await positions()]

    rig.venue.positions = in_part
    assert (await rig.act(plan.action)).positions_left == []
    assert await positions() == []


async def test_a_flatten_waits_for_an_outside_order_that_it_could_not_yet_cancel(rig, monkeypatch):
    monkeypatch.setattr("signoff_server.desk.exits.flatten.PATIENCE_S", 0.25)
    order = await trade_outside(rig, D(7), "0.55")
    await rig.tick()
    rig.venue.cancel = lambda *_: asyncio.sleep(0, order)
    outcome = await rig.carry_out(FlattenDraft(outside_too=True))
    assert outcome.positions_left == ["1 order on paper may still fill."]


async def test_a_new_halt_does_not_revive_a_flatten_that_a_resume_ended(rig):
    await holder(rig)
    plan = await rig.operator.plan(FlattenDraft())
    rig.stop_task("flatten paper")
    await rig.set_fault("down")
    await rig.act(plan.action)
    await rig.set_fault("none")
    await rig.operator.overview()
    await rig.act(Resume())
    await rig.act(Halt())
    await go_on_flattening(rig.desk, rig.desk.accounts["paper"])
    assert await rig.held() == {(EVENT, "scout"): 100}
    await assert_audit_passes(rig)


async def has_entries(rig, kind, count):
    return len(await rig.journal(kind)) >= count


async def test_a_flattens_ticket_does_not_count_an_unread_account_as_empty(rig):
    await holder(rig)
    await rig.set_fault("down")
    rig.clock.advance(60)
    plan = await rig.operator.plan(FlattenDraft())
    assert read(plan.headline, 0) == "FLATTEN all trading: whatever is held on paper"


async def test_a_flatten_outlasts_a_rate_limit(rig):
    await holder(rig)
    refusals, send = [Refused(Code.VENUE_UNAVAILABLE, "Too many requests.")] * 4, rig.venue.send
    rig.venue.send = lambda order: asyncio.sleep(0, refusals.pop()) if refusals else send(order)
    outcome = await rig.carry_out(FlattenDraft())
    assert (outcome.positions_left, await rig.held(), refusals) == ([], {}, [])
    await assert_audit_passes(rig)
