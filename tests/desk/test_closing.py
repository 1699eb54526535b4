"""An operator can always close a position, and a close never opens one."""

import asyncio
from dataclasses import replace
from decimal import Decimal as D

import pytest

from signoff_server.desk.execution.dispatch import dispatch
from signoff_server.venues.protocol import Unknown
from signoff_shared.api.actions import Halt, RevokeAgent
from signoff_shared.api.drafts import CloseDraft, FlattenDraft
from signoff_shared.api.sentences import read
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.orders import State
from signoff_shared.policy import Scope
from tests.support.exits import assert_audit_passes, holder, net_by_owner
from tests.support.faults import Hold, trade_outside
from tests.support.rig import EVENT, PERP, eventually, refused, yes_to

CLOSE = CloseDraft(market=EVENT.lower())


def show_book(rig, **changes):
    book = rig.venue.book

    async def changed(ref):
        return replace(await book(ref), **changes)

    rig.venue.book = changed


async def test_a_close_passes_a_halt_spent_caps_and_a_revocation_and_the_loss_is_the_owners(rig):
    await holder(rig)
    await rig.set_limits(max_daily_usd=1, max_daily_loss_usd=1, collar_pct=0, max_position_contracts=1)
    await rig.set_limits(None, two_operators_above_usd=1)
    await rig.act(RevokeAgent(name="scout"))
    await rig.act(Halt())

    ticket = await rig.operator.draft(CLOSE)
    assert read(ticket.legs[0].stakes[0], 0) == "Brings in $60.39 · realises -$2.61 · after fees of $0.61"
    outcome = await rig.act(yes_to(ticket))

    assert outcome.message == f"#2 closed 100 YES of {EVENT} at $0.61, and realised -$2.61 after fees."
    assert (await rig.held(), outcome.positions_left) == ({}, [])
    assert await net_by_owner(rig) == {"scout": D("-3.24")}
    overview = await rig.operator.overview()
    assert (overview.state, overview.accounts[0].daily.used_usd) == ("halted", 63)
    await assert_audit_passes(rig)


@pytest.mark.parametrize(("action", "price", "held"), [("buy", "41.30", 6), ("sell", "41.20", -6)])
async def test_part_of_a_margined_position_long_or_short(rig, action, price, held):
    await holder(rig, count=10, price=price, symbol=PERP, action=action)
    outcome = await rig.send(CloseDraft(market=PERP, count=4))
    assert outcome.request.legs[0].terms.reduce_only
    assert await rig.held() == {(PERP, "scout"): held}


@pytest.mark.parametrize(
    ("owner", "left"), [("Later", {"scout": 100, None: 7}), ("outside", {"scout": 100, "later": 30})]
)
async def test_one_owners_contracts_go_and_not_the_oldest(rig, owner, left):
    await holder(rig)
    await holder(rig, "later", 30)
    await trade_outside(rig, D(7), "0.63")
    await rig.send(CloseDraft(market=EVENT, owner=owner))
    assert await rig.held() == {(EVENT, name): count for name, count in left.items()}


async def test_it_cancels_only_the_orders_that_promise_its_contracts(rig):
    scout, other = await holder(rig), await holder(rig, "other", 30)
    resting = await scout.place(60, "0.70", action="sell")
    waiting = await scout.place(40, "0.30", action="sell")  # far through the market, so it is parked
    kept = [await other.place(30, "0.70", action="sell"), await scout.place(5, "0.55")]

    ticket = await rig.operator.draft(CloseDraft(market=EVENT, owner="scout"))
    assert (
        read(ticket.legs[0].facts[-1].sentence, 0)
        == f"order {resting.legs[0].order.order_id}, #{waiting.pending_id}"
    )
    await rig.act(yes_to(ticket))

    assert await rig.held() == {(EVENT, "other"): 30}
    assert (await rig.read(waiting)).state is State.VOIDED
    assert [each.request_id for each in (await rig.operator.overview()).orders] == [
        each.pending_id for each in kept
    ]
    await assert_audit_passes(rig)


async def test_a_fill_that_beats_the_cancel_makes_the_close_smaller(rig):
    scout = await holder(rig, count=10, price="41.30", symbol=PERP)
    await scout.place(4, "41.50", action="sell", symbol=PERP)
    decision, cancel = yes_to(await rig.operator.draft(CloseDraft(market=PERP))), rig.venue.cancel

    async def too_late(*order):
        await rig.venue.move_price(PERP, D("41.60"))
        return await cancel(*order)

    rig.venue.cancel = too_late
    outcome = await rig.act(decision)

    assert (outcome.request.legs[0].order.count, outcome.positions_left, await rig.held()) == (6, [], {})
    await assert_audit_passes(rig)


async def test_neither_a_second_operator_nor_the_agent_sells_the_same_contracts(rig):
    scout = await holder(rig)
    await holder(rig, "other")
    draft = CloseDraft(market=EVENT, owner="scout")
    first, second = yes_to(await rig.operator.draft(draft)), yes_to(await rig.operator.draft(draft))
    hold = Hold(rig.venue, "prepare")
    closing = asyncio.create_task(rig.act(first))
    await hold.reached.wait()

    with refused(Code.INSUFFICIENT_POSITION):
        await rig.act(second)
    assert not (await scout.stage(100, "0.61", action="sell")).is_exit
    await rig.act(Halt())  # which leaves it alone
    hold.release()
    await closing
    assert await rig.held() == {(EVENT, "other"): 100}


async def test_a_sale_with_an_unknown_outcome_keeps_its_contracts(rig):
    scout = await holder(rig)
    rig.stop_task("reconcile paper")
    rig.venue.find = lambda prepared: asyncio.sleep(0)
    rig.venue.send = lambda prepared: asyncio.sleep(0, Unknown("lost"))
    lost = await scout.place(70, "0.61", action="sell")
    assert (await rig.operator.draft(CLOSE)).legs[0].count == 30
    with refused(Code.INSUFFICIENT_POSITION) as caught:
        await rig.operator.draft(CloseDraft(market=EVENT, count=31))
    assert f"70 are promised to #{lost.pending_id}" in caught.value.cause


async def test_a_thin_book_is_said_on_the_ticket_and_the_rest_is_listed(rig):
    await holder(rig, count=1000, price="0.65")
    best = (await rig.venue.book(EVENT)).bids[0]
    ticket = await rig.operator.draft(CloseDraft(market=EVENT, limit_price=best.price))
    assert f"Only {best.count} can fill" in read(ticket.legs[0].facts[-1].sentence, 0)
    [left] = (await rig.act(yes_to(ticket))).positions_left
    assert left == f"{1000 - best.count} YES of {EVENT}: #2 found no more within $0.61."


@pytest.mark.parametrize(
    ("asked", "book", "says"),
    [
        ({"count": 101}, {}, "The position is 100."),
        ({"count": D("1.5")}, {}, "in steps of 1"),
        ({"limit_price": 61}, {}, "nearest valid: $0.99"),
        ({"limit_price": D("0.70")}, {}, "the best bid is $0.61"),
        ({"market": "FED-CUT1"}, {}, f"Did you mean {EVENT}"),
        ({"market": PERP}, {}, "holds no position"),
        ({"owner": "scot"}, {}, "scot holds nothing"),
        ({}, {"bids": ()}, "The book has no bid"),
        ({}, {"venue_mark": D("0.70")}, "Nothing would fill within $0.65"),
    ],
)
async def test_what_cannot_be_closed_gets_its_cause(rig, asked, book, says):
    await holder(rig)
    show_book(rig, **book)
    with pytest.raises(Refusal, match=says.replace("$", r"\$")):
        await rig.operator.draft(CloseDraft(**{"market": EVENT} | asked))


@pytest.mark.parametrize(
    "change", [{"tif": "gtc"}, {"action": "buy"}, {"action": "buy", "reduce_only": True}]
)
async def test_an_order_that_is_only_called_a_close_passes_no_halt(rig, change):
    await holder(rig)
    await rig.act(Halt())
    decision = yes_to(await rig.operator.draft(CLOSE))
    [leg] = decision.proposal.legs
    leg = leg.model_copy(update={"terms": leg.terms.model_copy(update=change)})
    proposal = decision.proposal.model_copy(update={"legs": [leg]})
    with pytest.raises(Refusal, match="not a close"):
        await rig.act(decision.model_copy(update={"proposal": proposal}))
    assert len(rig.received()) == 1


async def test_a_flatten_halts_cancels_and_closes_all(rig):
    scout = await holder(rig)
    await holder(rig, "short", 5, "41.20", symbol=PERP, action="sell")
    await scout.place(10, "0.55")
    await trade_outside(rig, D(7), "0.39", side="no")

    plan = await rig.operator.plan(FlattenDraft())
    assert read(plan.headline, 0) == "FLATTEN all trading: 3 positions to close"
    outcome = await rig.act(plan.action)

    assert outcome.message.endswith("3 positions closed, and none is left.")
    overview = await rig.operator.overview()
    assert (await rig.held(), overview.orders, overview.state) == ({}, [], "halted")
    assert [alert.label for alert in overview.alerts] == ["HALTED"]
    await assert_audit_passes(rig)


@pytest.mark.parametrize("is_revoked", [False, True])
async def test_flattening_an_agent_leaves_the_others(rig, is_revoked):
    other = await holder(rig, "other", 30)
    await holder(rig)
    if is_revoked:
        await rig.act(RevokeAgent(name="scout"))
    await rig.carry_out(FlattenDraft(scope=Scope(agent="scout")))
    await other.place(1)
    assert await rig.held() == {(EVENT, "other"): 31}
    await assert_audit_passes(rig)


async def test_a_flatten_does_not_chase_the_price_past_what_was_signed(rig):
    await holder(rig)
    plan = await rig.operator.plan(FlattenDraft())
    await rig.move_price("0.40")
    [left] = (await rig.act(plan.action)).positions_left
    assert left.startswith(f"100 YES of {EVENT} on paper: Nothing would fill within $0.57")
    assert len(await rig.journal("flatten.ended")) == len(rig.received()) == 1


async def test_a_flatten_goes_on_after_a_restart_and_only_once(rig):
    await holder(rig)
    plan = await rig.operator.plan(FlattenDraft())
    await rig.set_fault("down")
    outcome = await rig.act(plan.action)
    assert "goes on" in outcome.message
    assert "FLATTENING" in [alert.label for alert in (await rig.operator.overview()).alerts]

    await rig.stop()
    await rig.start()
    await rig.set_fault("none")
    await eventually(lambda: rig.journal("flatten.ended"))
    assert await rig.held() == {}
    await rig.restart()
    assert rig.desk.accounts["paper"].flattenings == []
    await assert_audit_passes(rig)


async def test_closes_go_before_other_orders_and_oldest_first(rig):
    scout = await holder(rig)
    rig.stop_task("dispatch paper")
    asked = []
    for ask in (
        lambda: scout.place(7, "0.50"),
        lambda: rig.send(CloseDraft(market=EVENT, count=10)),
        lambda: rig.send(CloseDraft(market=EVENT, count=20)),
    ):
        asked.append(asyncio.create_task(ask()))
        await eventually(lambda: asyncio.sleep(0, len(rig.desk.accounts["paper"].cleared) == len(asked)))
    await dispatch(rig.desk, rig.desk.accounts["paper"])
    await asyncio.gather(*asked)
    assert [entry.request_id for entry in await rig.journal("request.sending")] == [1, 3, 4, 2]
