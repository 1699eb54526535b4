"""A plain restart is no rollback, though a venue with no client ids lists orders whose replies were lost."""

from dataclasses import replace
from unittest.mock import AsyncMock, patch

import pytest

from signoff_server.venues.protocol import Unknown
from signoff_shared.api.actions import Settle
from tests.desk.test_rollback import snapshot


@pytest.fixture(autouse=True)
def let_sends_be_found(rig, monkeypatch):
    """The venue shows no ids, and lists its newest order first. It finds no send until this is called."""
    kind = type(rig.venue)
    open_orders, find = kind.open_orders, kind.find

    async def with_no_ids(venue):
        listed = sorted(await open_orders(venue), key=lambda order: -order.created_at_ns)
        return [replace(order, identity=None) for order in listed]

    monkeypatch.setattr(kind, "capabilities", replace(kind.capabilities, shows_client_ids=False))
    monkeypatch.setattr(kind, "open_orders", with_no_ids)
    monkeypatch.setattr(kind, "find", AsyncMock(return_value=None))
    rig.stop_task("reconcile paper")  # else it would record those orders before the restart
    return lambda: monkeypatch.setattr(kind, "find", find)


async def lose_reply(rig, agent, count, *, is_placed=True):
    send = rig.venue.send

    async def lose(prepared):
        if is_placed:
            await send(prepared)
        return Unknown("No reply.")

    with patch.object(rig.venue, "send", lose):
        request = await rig.approve(await agent.place(count, "0.50"))
    rig.clock.advance(1)
    return request


async def state(rig):
    await rig.tick()
    return (await rig.operator.overview()).state


@pytest.mark.parametrize("placed", [True, False])
async def test_the_order_of_a_send_that_was_settled_by_hand_is_given_to_no_other(
    rig, let_sends_be_found, placed
):
    sent = await lose_reply(rig, await rig.add_agent(), 10)
    await rig.act(Settle(pending_id=sent.pending_id, placed=placed, reason="A guess"))
    alike = await (await rig.add_agent("other")).place(10, "0.50")

    await rig.restart()
    assert await state(rig) == "trading"

    let_sends_be_found()
    await rig.tick()
    assert [order.agent for order in (await rig.operator.overview()).orders] == ["scout"]
    assert [(await rig.read(each)).state for each in (sent, alike)] == ["accepted", "unknown"]


async def test_a_second_try_that_a_rollback_forgot_does_not_wait_to_be_sent_again(rig):
    agent = await rig.add_agent()
    first = await lose_reply(rig, agent, 10, is_placed=False)
    await rig.act(Settle(pending_id=first.pending_id, placed=False, reason="It is not there"))
    second = await agent.place(10, "0.50")
    roll_back = await snapshot(rig)
    await rig.approve(second)

    await roll_back()
    await rig.tick()

    assert (await rig.read(second)).state == "unknown"


async def test_each_of_two_unknown_sends_is_matched_with_its_own_order(rig):
    agent = await rig.add_agent()
    for count in (10, 4):
        await lose_reply(rig, agent, count)
    waiting = await agent.place(10, "0.50")

    await rig.restart()

    assert (await state(rig), (await rig.read(waiting)).state) == ("trading", "pending")
