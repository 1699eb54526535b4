"""Every toolset's writes are the same requests, under the same limits, decisions and halt."""

from decimal import Decimal

import pytest

from signoff_shared.api.actions import AddAgent, Halt, Reject, Resume
from signoff_shared.policy import AgentPolicy
from tests.support.rig import EVENT
from tests.tools.nord.client import CLOB, limit
from tests.tools.parlayx.client import bid

# Each speaks for one toolset. `place` asks for an order that rests and is worth `usd`, and `read` for what
# became of it. Both give what the agent is told: "waiting", "placed", "not placed" or an error in words.


class Sphinx:
    def __init__(self, connection):
        self.connection, self._staged = connection, {}

    async def place(self, key, usd):
        if (key, usd) not in self._staged:
            order = await self.connection.staged(EVENT, count=2 * usd, price_pips=5000, client_order_id=key)
            self._staged[key, usd] = order
        return self._told(*await self.connection.call("place_order", **self._staged[key, usd]))

    async def read(self, key):
        return self._told(*await self.connection.call("get_request", client_order_id=key, wait_s=0))

    async def arm(self, ttl_ms):
        await self.connection.ok("set_deadman", ttl_ms=ttl_ms)

    async def withdraw(self, key):
        await self.connection.ok("withdraw_request", client_order_id=key)

    def _told(self, body, is_error):
        words = {"pending_approval": "waiting", "accepted_rested": "placed", "rejected": "not placed"}
        return f"{body['code']} {body['error']}" if is_error else words[body["status"]]


class Plain(Sphinx):
    def __init__(self, connection):
        super().__init__(connection)
        self._ids = {}

    async def place(self, key, usd):
        if (key, usd) not in self._staged:
            order = {"symbol": EVENT, "action": "buy", "amount_usd": usd, "limit_price": "0.50"}
            self._staged[key, usd] = (await self.connection.ok("preview_order", **order))["confirm_token"]
        token = self._staged[key, usd]
        body, is_error = await self.connection.call("place_order", confirm_token=token, client_order_id=key)
        self._ids.setdefault(key, body.get("pending_id"))
        return self._told(body, is_error)

    async def read(self, key):
        return self._told(*await self.connection.call("get_request", pending_id=self._ids[key], wait_s=0))

    async def arm(self, ttl_ms):
        await self.connection.ok("set_deadman", ttl_s=ttl_ms / 1000)

    async def withdraw(self, key):
        await self.connection.ok("cancel", pending_id=self._ids[key])

    def _told(self, body, is_error):
        words = {"pending_approval": "waiting", "open": "placed"}
        words |= dict.fromkeys(("rejected", "withdrawn", "expired", "failed"), "not placed")
        return f"{body['code']} {body['error']}" if is_error else words[body["status"]]


class Nord:
    def __init__(self, connection):
        self.connection = connection

    async def place(self, key, usd):
        market_id = str(await self.connection.rig.instrument_id(CLOB))
        size = str((Decimal(usd) / 150).quantize(Decimal("0.001")))  # valued at the mark, $150
        order = limit(market_id, baseSize=size)
        return self._told(*await self.connection.call("nord_place_order", requestId=key, order=order))

    async def read(self, key):
        return self._told(*await self.connection.call("nord_get_request", requestId=key))

    async def arm(self, ttl_ms):
        await self.connection.ok("set_deadman", ttlMs=ttl_ms)

    async def withdraw(self, key):
        await self.connection.ok("withdraw_request", requestId=key)

    def _told(self, body, _):
        if "data" not in body:
            return f"{body['error']['code']} {body['error']['message']}"
        words = {
            "prepared": "waiting",
            "accepted": "placed",
            "rejected": "not placed",
            "not_submitted": "not placed",
        }
        return words[body["data"]["state"]]


class ParlayX(Nord):
    async def place(self, key, usd):
        order = bid("0.5", str(2 * usd), idempotencyKey=key)
        body, is_error = await self.connection.call("kalshi_submit_order", **order)
        if is_error:
            return "not placed" if body["message"].startswith("Not placed") else body["message"]
        return {"PENDING": "waiting", "OPEN": "placed", "CANCELLED": "placed"}[body["status"]]

    async def read(self, key):
        [order] = (await self.connection.ok("get_request", idempotencyKey=key))["orders"]
        return "not placed" if order["error"] else {"PENDING": "waiting", "OPEN": "placed"}[order["status"]]

    async def withdraw(self, key):
        await self.connection.ok("withdraw_request", idempotencyKey=key)


@pytest.mark.parametrize(
    ("toolset", "voice"), [("plain", Plain), ("sphinx", Sphinx), ("nord", Nord), ("parlayx", ParlayX)]
)
async def test_park_approve_reject_expire_cap_halt_and_retry(rig, connect, toolset, voice):
    policy = AgentPolicy(max_order_usd=100, max_daily_usd=200)
    token = (await rig.act(AddAgent(name="agent", toolset=toolset, policy=policy))).token
    agent = voice(await connect.with_token(token))

    async def park(key, usd=90):
        assert (
            await agent.place(key, usd) == await agent.place(key, usd) == await agent.read(key) == "waiting"
        )
        [request] = (await rig.operator.overview()).waiting
        assert (request.agent, request.notional_usd) == ("agent", usd)
        return request

    async def ends_unplaced(key, request, state):
        assert await agent.read(key) == await agent.place(key, 90) == "not placed"
        assert (await rig.read(request)).state == state

    approved = await park("approved")
    assert rig.received() == []
    await rig.approve(approved)
    assert await agent.read("approved") == await agent.place("approved", 90) == "placed"
    assert "idempotency_conflict" in (await agent.place("approved", 60)).lower()

    rejected = await park("rejected")
    assert "order_notional_exceeded" in (await agent.place("too-large", 120)).lower()
    assert "$210.00" in await agent.place("past-the-day", 30)  # the waiting one counts
    await rig.act(Reject(pending_id=rejected.pending_id, reason="No."))
    await ends_unplaced("rejected", rejected, "rejected")

    withdrawn = await park("withdrawn")
    await agent.withdraw("withdrawn")
    await ends_unplaced("withdrawn", withdrawn, "withdrawn")

    halted = await park("halted")
    await rig.act(Halt(reason="Look first."))
    await ends_unplaced("halted", halted, "voided")
    assert "trading_halted" in (await agent.place("in-a-halt", 30)).lower()
    assert await rig.venue.open_orders() == []
    await rig.act(Resume())

    expired = await park("expired")
    rig.clock.advance(15 * 60)
    await rig.tick()
    await ends_unplaced("expired", expired, "expired")

    abandoned = await park("abandoned")
    await agent.arm(5000)
    rig.clock.advance(5)
    await rig.tick()
    await ends_unplaced("abandoned", abandoned, "voided")

    assert len(rig.received()) == 1
    assert len(await rig.journal("request.submitted")) == 6


@pytest.mark.parametrize("toolset", ["sphinx", "nord", "parlayx"])
async def test_an_automatic_agent_is_told_which_grave_warning_parked_its_order(rig, connect, toolset):
    policy = AgentPolicy(approval="auto")
    agent = await connect.with_token(
        (await rig.act(AddAgent(name="a", toolset=toolset, policy=policy))).token
    )
    if toolset == "sphinx":
        order = await agent.staged(EVENT, side="no", count=10, price_pips=9300)
        told = await agent.ok("place_order", **order)
    elif toolset == "nord":
        order = limit(str(await rig.instrument_id(CLOB)), limitPrice="170")
        told = (await agent.call("nord_place_order", requestId="1", order=order))[0]["data"]["approval"]
    else:
        told = (await agent.ok("kalshi_submit_order", **bid("0.93", "10")))["approval"]

    assert told["state"] == "pending" and rig.received() == []
    assert "needs a human" in told["reason"] and "(far_through_market)" in told["reason"]
    [request] = (await rig.operator.overview()).waiting
    await rig.approve(request)
    assert ((await rig.read(request)).reason, len(rig.received())) == (None, 1)
