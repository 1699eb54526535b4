"""An operator's own orders, and approving at a better price."""

from decimal import Decimal as D

import pytest

from signoff_shared.api.actions import Halt
from signoff_shared.api.drafts import OrderDraft, RepeatDraft
from signoff_shared.codes import Code
from signoff_shared.orders import State
from tests.support.exits import assert_audit_passes
from tests.support.faults import edit_store
from tests.support.rig import EVENT, refused, yes_to

BUY = OrderDraft(market=EVENT, action="buy", count=200)


async def second_operator(rig):
    await rig.set_limits(None, two_operators_above_usd=10)
    bo = await rig.add_operator("bo")
    return rig.client(bo.token), bo.key.unseal()


async def test_a_ticket_stores_nothing_and_the_position_is_the_operators(rig):
    head = (await rig.operator.overview()).head
    ticket = await rig.operator.draft(BUY)
    assert (ticket.head, ticket.blocker) == (head, None)
    assert (await rig.act(yes_to(ticket))).message == "#1 is your order: 200 filled."
    assert await rig.held() == {(EVENT, "operator:ana"): 200}
    await assert_audit_passes(rig)


async def test_it_is_held_to_the_accounts_limits_and_to_halts(rig):
    resting = await rig.send(BUY.model_copy(update={"limit_price": D("0.55")}))
    decision = yes_to(await rig.operator.draft(BUY))
    await rig.set_limits(max_daily_usd=200)
    with refused(Code.ACCOUNT_DAILY_EXCEEDED):
        await rig.act(decision)
    await rig.act(Halt())
    with refused(Code.TRADING_HALTED):
        await rig.act(decision)
    assert (await rig.read(resting.request)).outcome == "200 canceled"


async def test_it_is_not_sent_into_a_market_that_has_moved_since_its_ticket(rig):
    decision = yes_to(await rig.operator.draft(BUY))
    await rig.move_price("0.58")
    with refused(Code.REVIEW_AGAIN):
        await rig.act(decision)
    assert await rig.journal("request.submitted") == []


async def test_a_large_one_needs_a_second_operator(rig):
    bo, key = await second_operator(rig)
    request = (await rig.send(BUY)).request
    with refused(Code.SECOND_OPERATOR_REQUIRED):
        await rig.approve(request)
    await bo.act(yes_to(await bo.ticket(request.pending_id)), key)
    assert await rig.held() == {(EVENT, "operator:ana"): 200}
    await assert_audit_passes(rig)


async def test_nobody_places_one_in_anothers_name(rig):
    bo, key = await second_operator(rig)
    with refused(Code.DIGEST_MISMATCH):
        await bo.act(yes_to(await rig.operator.draft(BUY)), key)


async def test_an_expired_request_is_taken_up_on_a_fresh_ticket(rig):
    request = await (await rig.add_agent()).place(10, None)
    again = RepeatDraft(pending_id=request.pending_id)
    with refused(Code.NOT_PENDING):
        await rig.operator.draft(again)
    rig.clock.advance(900)
    await rig.move_price("0.70")
    await rig.tick()
    assert (await rig.send(again)).request.legs[0].terms.limit_price == D("0.73")
    assert await rig.held() == {(EVENT, "operator:ana"): 10}
    assert (await rig.read(request)).state is State.EXPIRED


async def test_an_approval_at_a_better_price_sends_and_charges_that_price(rig):
    request = await (await rig.add_agent()).place(100)
    ticket = await rig.operator.ticket(request.pending_id, limit_price=D("0.60"))
    request = (await rig.act(yes_to(ticket, "Do not cross the spread."))).request

    [leg] = request.legs
    assert (leg.terms.limit_price, leg.approved_price, leg.order.limit_price) == (
        D("0.63"),
        D("0.60"),
        D("0.60"),
    )
    assert (request.outcome, request.notional_usd, request.reason) == (
        "100 resting",
        60,
        "Do not cross the spread.",
    )
    await assert_audit_passes(rig)


@pytest.mark.parametrize("price", ["0.64", "0.60005", "60"])
async def test_a_worse_or_invalid_price_is_refused(rig, price):
    request = await (await rig.add_agent()).place(100)
    approval = await rig.approval(request)
    with refused(Code.INVALID_PRICE):
        await rig.act(approval.model_copy(update={"limit_price": D(price)}))


async def test_the_first_operators_price_binds_the_second(rig):
    bo, key = await second_operator(rig)
    request = await (await rig.add_agent()).place(100)
    stale = yes_to(await bo.ticket(request.pending_id))
    await rig.approve(request, limit_price=D("0.60"))
    with refused(Code.REVIEW_AGAIN):
        await bo.act(stale, key)
    outcome = await bo.act(yes_to(await bo.ticket(request.pending_id)), key)
    assert outcome.request.legs[0].order.limit_price == D("0.60")
    await assert_audit_passes(rig)


async def test_a_price_that_is_edited_into_the_store_cannot_worsen_the_limit(rig):
    request = await (await rig.add_agent()).place(100)
    edit_store(rig, "UPDATE legs SET approved_price = '0.66'")
    with refused(Code.INVALID_PRICE):
        await rig.approve(request)
