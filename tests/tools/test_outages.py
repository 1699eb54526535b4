"""An order that a hung or busy venue kept from being placed is an outage, and no refusal."""

import asyncio

import pytest

from signoff_server.desk.context import account
from signoff_server.venues.protocol import Refused
from signoff_shared.api.actions import AddAgent
from signoff_shared.codes import Code
from signoff_shared.policy import AgentPolicy
from tests.support.bare_agent import BareAgent
from tests.support.rig import EVENT, eventually
from tests.tools.connection import pick
from tests.tools.nord.client import CLOB, limit
from tests.tools.parlayx.client import bid


async def answer_in(rig, toolset, tool, **arguments):
    added = await rig.act(AddAgent(name=toolset, toolset=toolset, policy=AgentPolicy(approval="auto")))
    async with BareAgent(rig.url, added.token) as agent:
        told = await agent.attempt(tool, **arguments)
        if token := told.get("confirm_token"):
            return await agent.attempt(
                "place_order", **arguments if toolset == "sphinx" else {}, confirm_token=token
            )
        return told


@pytest.mark.parametrize(
    ("trouble", "released_code"), [("hangs", "request_voided"), ("429", "venue_refused")]
)
async def test_each_toolset_says_so(rig, monkeypatch, trouble, released_code):
    async def hang(*_):
        monkeypatch.setattr(account, "READ_TIMEOUT_S", 8)
        await asyncio.Future()

    def prepare(*_):
        monkeypatch.setattr(account, "READ_TIMEOUT_S", 0.01)  # for this call alone
        return hang()

    async def turn_away(_):
        return Refused(Code.VENUE_UNAVAILABLE, "It answered HTTP 429.")

    monkeypatch.setattr(rig.venue, *(("prepare", prepare) if trouble == "hangs" else ("send", turn_away)))

    told = await answer_in(rig, "parlayx", "kalshi_submit_order", **bid())
    assert pick(told, "code", "status") == ("SERVICE_UNAVAILABLE", 503)
    assert told["message"].startswith("Not placed.") and "new idempotencyKey" in told["message"]

    order = limit(str(await rig.instrument_id(CLOB)))
    told = await answer_in(rig, "nord", "nord_place_order", requestId="a", order=order)
    assert told["data"]["error"]["code"] == "PROVIDER_UNAVAILABLE"

    told = await answer_in(rig, "plain", "preview_order", symbol=EVENT, action="buy", count=1)
    assert told["status"] == "failed" and "Try again shortly" in told["next_step"]

    order = {"instrument_id": await rig.instrument_id(), "side": "yes", "action": "buy", "count": 1}
    told = await answer_in(rig, "sphinx", "stage_order", **order, price_pips=6000)
    assert (told["reject_reason"], rig.received()) == (released_code, [])


async def test_an_approval_that_lapses_in_the_queue_is_not_forbidden(rig):
    added = await rig.act(AddAgent(name="punter", toolset="parlayx"))
    rig.stop_task("dispatch paper")
    async with BareAgent(rig.url, added.token) as agent:
        await agent.call("kalshi_submit_order", **bid(), idempotencyKey="a")
        approving = asyncio.create_task(rig.approve((await rig.operator.story(1)).request))
        await eventually(lambda: rig.journal("request.approved"))
        rig.clock.advance(31)
        await approving
        assert (await agent.attempt("kalshi_submit_order", **bid(), idempotencyKey="a"))["status"] == 503
