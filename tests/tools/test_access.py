import json
import logging

import httpx

from signoff_server.tools import McpEndpoint
from signoff_server.venues.protocol import HasFunding, HasMargin, HasPowerPrices
from signoff_shared.api.actions import Halt, RevokeAgent, RotateAgent, SetAgent
from tests.tools.connection import PROBLEM_FIELDS
from tests.tools.contract import CONTRACT, tier
from tests.tools.tour import call_each, good_calls

PING = {"jsonrpc": "2.0", "id": 1, "method": "ping"}


def codes(answers):
    return {name: body["code"] for name, (body, is_error) in answers.items() if is_error}


async def ping(rig, **headers):
    async with httpx.AsyncClient(trust_env=False, verify=False) as http:
        return await http.post(f"{rig.url}/mcp", json=PING, headers={"Accept": "application/json", **headers})


async def test_without_a_token_twelve_tools_answer_and_the_rest_never_reach_the_venue(rig, connect):
    _, calls = await good_calls(rig)
    keyless = await connect.with_token(None)
    assert set(keyless.tools) == set(CONTRACT)
    expected = dict.fromkeys(tier("read", "write"), "credential_required")
    assert codes(await call_each(keyless, calls)) == expected

    await rig.set_fault("down")
    await keyless.refused("venue_unavailable", "list_markets")
    await keyless.refused("credential_required", "place_order")  # before its arguments are looked at
    assert (
        codes(await call_each(keyless, {name: calls[name] for name in calls if name in expected})) == expected
    )


async def test_a_token_that_is_wrong_replaced_or_revoked_is_not_keyless(rig):
    replaced, revoked, current = [await rig.add_agent(name) for name in ("old", "gone", "fine")]
    await rig.act(RotateAgent(name="old"))
    await rig.act(RevokeAgent(name="gone"))
    assert (await ping(rig, Authorization=f"bearer {current.token}")).status_code == 200
    tokens = ("wrong", replaced.token, revoked.token, rig.identity.token)
    for header in (*(f"Bearer {token}" for token in tokens), "Bearer", "", current.token):
        response = await ping(rig, Authorization=header)
        assert (response.status_code, response.json()["code"]) == (401, "credential_invalid"), header
        assert set(response.json()) == PROBLEM_FIELDS


async def test_only_a_loopback_peer_may_be_keyless(rig):
    endpoint = McpEndpoint(rig.desk)

    async def with_body_read(scope, receive, send):  # as the app has done before the endpoint is reached
        state = {"body": json.dumps(PING).encode(), "hang_up": receive}
        await endpoint({**scope, "state": state}, receive, send)

    async def status_for(peer, **headers):
        in_process = httpx.ASGITransport(with_body_read, client=(peer, 50_000))
        async with httpx.AsyncClient(transport=in_process, base_url=rig.url) as http:
            return (await http.post("/mcp", json=PING, headers=headers)).status_code

    async with endpoint.run():
        assert [await status_for(peer) for peer in ("::1", "::ffff:127.0.0.1", "192.0.2.7")] == [
            200,
            200,
            401,
        ]
        assert await status_for("127.0.0.1", **{"X-Forwarded-For": "192.0.2.7"}) == 401


async def test_a_read_only_agent_is_not_offered_the_write_tools_and_cannot_call_them(rig, connect):
    agent, calls = await good_calls(rig)
    already_connected = await connect.with_token(agent.token)
    await rig.act(SetAgent(name=agent.name, changes={"read_only": True}))
    assert codes(await call_each(already_connected, calls)) == dict.fromkeys(tier("write"), "read_only")
    assert set((await connect.with_token(agent.token)).tools) == tier("keyless", "read")


async def test_what_the_venue_cannot_serve_is_not_listed_and_not_made_up(rig, connect, monkeypatch):
    agent, calls = await good_calls(rig)
    lacking = (HasFunding, HasMargin, HasPowerPrices)
    monkeypatch.setattr(rig.desk.accounts["paper"], "offers", lambda ability: ability not in lacking)
    unserved = {
        "get_funding",
        "get_funding_payments",
        "get_funding_summary",
        "get_margin",
        "get_ercot_prices",
    }
    connection = await connect.with_token(agent.token)
    assert set(CONTRACT) - set(connection.tools) == unserved
    answers = await call_each(connection, calls)
    assert codes(answers) == dict.fromkeys(unserved, "not_supported")
    assert answers["get_account"][0]["margin"] is None


async def test_no_tool_approves_loosens_resumes_or_reveals_a_secret(rig, connect):
    owner, calls = await good_calls(rig)
    await owner.place(
        10, "0.52", rationale="private thought", client_order_id="private-id", stp_qualifier="private"
    )
    other = await connect("other")
    before, sent = await rig.operator.overview(), len(rig.received())

    assert codes(await call_each(other, calls)) == {  # with the owner's ids
        "cancel_order": "order_not_yours",
        "get_request": "not_found",
        "withdraw_request": "not_found",
    }
    await other.refused("not_found", "get_request", client_order_id="private-id")
    staged = await owner.staged(10, "0.63")
    await other.refused(
        "confirm_token_invalid", "place_order", **await other.order(confirm_token=staged.confirm_token)
    )
    for name in ("approve", "approve_order", "resume", "set_limits"):
        await other.unknown(name, pending_id=before.waiting[0].pending_id)
    await other.refused("invalid_argument", "place_order", **await other.staged(), approval_mode="auto")

    after = await rig.operator.overview()
    assert after.orders == before.orders
    assert [each.agent for each in after.waiting] == [owner.name, owner.name, "other"]
    assert "private" not in "".join(other.answers)

    itself = await connect.with_token(owner.token)
    await call_each(itself, calls)  # with its own
    await rig.act(Halt())
    await call_each(itself, calls)
    after = await rig.operator.overview()
    assert (after.state, len(rig.received())) == ("halted", sent)
    assert {a.name: a.policy for a in after.agents} == {a.name: a.policy for a in before.agents}
    said = "".join(other.answers + itself.answers)
    secrets = (
        owner.token,
        other.token,
        rig.identity.token,
        rig.key.private_bytes_raw().hex(),
        str(rig.home.path),
    )
    assert [secret for secret in secrets if secret in said] == []


async def test_an_unexpected_failure_is_an_error_whose_cause_is_only_in_the_log(
    rig, connect, monkeypatch, caplog
):
    agent, fields = await connect(), {"count": 1}
    monkeypatch.setattr(rig.desk, "new_secret", lambda: fields["no such key"])
    with caplog.at_level(logging.ERROR):
        problem = await agent.refused("internal_error", "stage_order", **await agent.order())
    assert "no such key" not in str(problem)
    assert problem["correlation_id"] in caplog.text
    assert "no such key" in caplog.text
    await agent.ok("get_limits")
