import asyncio
from decimal import Decimal

from signoff_server.desk.context.requests import get_request, withdraw
from signoff_shared.api.actions import Reject
from signoff_shared.api.sentences import read
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from tests.support.rig import PERP, eventually, refused


async def test_an_order_waits_until_it_is_approved_and_then_fills(rig):
    agent = await rig.add_agent()
    request = await agent.place(10, "0.63")
    assert request.state == "pending"
    assert rig.received() == []

    approved = await rig.approve(request)

    assert (approved.state, approved.decided_by, approved.outcome) == (
        "accepted",
        "operator:ana",
        "10 filled",
    )
    [received] = rig.received()
    assert received.terms == request.legs[0].terms
    story = await rig.operator.story(request.pending_id)
    assert [entry.kind for entry in story.entries] == [
        "request.submitted", "request.pending", "request.approved",
        "request.sending", "request.accepted", "fill",
    ]  # fmt: skip
    assert [(fill.count, fill.price) for fill in story.fills] == [(10, Decimal("0.63"))]


async def test_a_rejection_reaches_the_waiting_agent_with_its_reason(rig):
    agent = await rig.add_agent()
    request = await agent.place()
    waiting = asyncio.create_task(
        get_request(rig.desk, agent.caller, pending_id=request.pending_id, wait_s=30)
    )

    await rig.operator.act(Reject(pending_id=request.pending_id, reason="Too early"))

    answer = await waiting
    assert (answer.state, answer.reason) == ("rejected", "Too early")
    assert rig.received() == []


async def test_a_request_expires_with_no_console_open(rig):
    request = await (await rig.add_agent()).place()
    rig.clock.advance(900)
    [entry] = await eventually(lambda: rig.journal("request.expired"))
    assert entry.request_id == request.pending_id


async def test_an_approval_one_millisecond_late_sends_nothing_with_the_sweeper_stopped(rig):
    request = await (await rig.add_agent()).place()
    rig.stop_task("timers")
    rig.clock.advance(899)
    approval = await rig.approval(request)
    rig.clock.advance(1.001)

    with refused(Code.NOT_PENDING) as caught:
        await rig.act(approval)

    assert caught.value.details["state"] == "expired"
    assert await rig.journal("request.expired") == []
    assert rig.received() == []


async def test_two_consoles_approving_together_make_one_order(rig):
    request = await (await rig.add_agent()).place()
    approval = await rig.approval(request)
    consoles = [rig.client(rig.identity.token) for _ in range(4)]

    answers = await asyncio.gather(
        *(each.act(approval, rig.key) for each in consoles), return_exceptions=True
    )

    assert [each.code for each in answers if isinstance(each, Refusal)] == [Code.NOT_PENDING] * 3
    assert len(rig.received()) == 1


async def test_a_withdrawn_request_cannot_be_approved(rig):
    agent = await rig.add_agent()
    request = await agent.place()
    approval = await rig.approval(request)
    await withdraw(rig.desk, agent.caller, pending_id=request.pending_id)

    with refused(Code.NOT_PENDING):
        await rig.act(approval)
    assert rig.received() == []


async def test_a_smaller_count_is_what_is_sent_and_charged(rig):
    request = await (await rig.add_agent()).place(100, "0.63")

    approved = await rig.approve(request, Decimal(40))

    assert [order.terms.count for order in rig.received()] == [40]
    assert (approved.legs[0].terms.count, approved.legs[0].approved_count) == (100, 40)
    [agent] = (await rig.operator.overview()).agents
    assert (agent.daily.used_usd, agent.daily.reserved_usd) == (Decimal("25.2"), 0)


async def test_an_approval_cannot_raise_the_count_or_split_a_contract(rig):
    request = await (await rig.add_agent()).place(10)
    approval = await rig.approval(request)
    for count in ("11", "2.5", "0"):
        with refused(Code.INVALID_COUNT):
            await rig.act(approval.model_copy(update={"counts": [Decimal(count)]}))
    assert rig.received() == []


async def test_a_parked_order_keeps_its_id_and_deadline_over_a_restart(rig):
    request = await (await rig.add_agent()).place()
    await rig.restart()

    [waiting] = (await rig.operator.overview()).waiting

    assert (waiting.pending_id, waiting.expires_at_ns) == (request.pending_id, request.expires_at_ns)
    assert (await rig.approve(request)).state == "accepted"


async def test_the_ticket_of_an_ordinary_event_order(rig):
    request = await (await rig.add_agent(max_order_usd=500)).place(600, "0.63")

    ticket = await rig.operator.ticket(request.pending_id)

    [leg] = ticket.legs
    assert (ticket.warnings, ticket.blocker, ticket.approvals) == ([], None, [])
    # 600 × $0.63 = $378, and the fee is 1% of that.
    assert (leg.figures.notional_usd, leg.figures.loss_usd) == (378, Decimal("381.78"))
    assert read(leg.stakes[0], 0) == "Can lose $381.78 · can win $218.22 · fees of $3.78 included"
    assert read(leg.facts[0].sentence, 0) == "500 would fill at $0.63, 100 would rest"
    assert (leg.bids[0].price, leg.asks[0].price) == (Decimal("0.61"), Decimal("0.63"))
    assert read(leg.facts[2].sentence, 0).startswith("0 → 600 YES")
    assert len(leg.chart) > 1
    assert {use.label: use.after for use in ticket.limits} == {
        "Order size": 378,
        "Agent's day": 378,
        "Open orders": 1,
    }


async def test_the_ticket_of_a_no_order_is_in_no_prices(rig):
    request = await (await rig.add_agent()).place(10, "0.39", side="no")
    [leg] = (await rig.operator.ticket(request.pending_id)).legs
    assert (leg.bids[0].price, leg.figures.mark, leg.asks[0].price) == tuple(
        map(Decimal, ("0.37", "0.38", "0.39"))
    )
    assert leg.chart[-1].value == Decimal("0.38")


async def test_the_ticket_of_a_perpetual_states_margin_and_the_adverse_move(rig):
    request = await (await rig.add_agent()).place(2, "41.30", symbol=PERP)

    [leg] = (await rig.operator.ticket(request.pending_id)).legs

    # Margin is 20% of 2 × $41.30, and the adverse move is 20% of the price.
    loss, margin = (read(each, 0) for each in leg.stakes)
    assert loss == "Loses $16.56 if the price moves $8.26 against it, and can lose more"
    assert margin == "Margin $16.52 · no price liquidates it · fees of $0.04 included"
    assert leg.can_lose_more
