"""What real clients need: the protocol's own errors, small and loadable schemas, and short waits."""

import asyncio
import json

import pytest

from signoff_server.desk.context import requests
from signoff_server.tools.endpoint import TOOLSETS
from signoff_shared.api.actions import AddAgent
from signoff_shared.policy import AgentPolicy
from tests.support.bare_agent import BareAgent
from tests.tools.connection import over_http, pick
from tests.tools.nord import client as nord
from tests.tools.plain.orders import place, preview

NEW = "2026-07-28"
META = {"io.modelcontextprotocol/protocolVersion": NEW, "io.modelcontextprotocol/clientCapabilities": {}}
MOST_LISTED_BYTES = {"plain": 16_000, "sphinx": 42_000, "nord": 20_000, "parlayx": 50_000}


async def token_of(rig, toolset, **policy):
    return (await rig.act(AddAgent(name=toolset, toolset=toolset, policy=AgentPolicy(**policy)))).token


async def ask(agent, method, version="2025-11-25", **params):
    headers = {"MCP-Protocol-Version": version}
    if version == NEW:
        headers |= {"Mcp-Method": method, "Mcp-Name": params.get("name") or params.get("uri") or ""}
        params["_meta"] = META
    message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
    return await agent.http.post("/mcp", json=message, headers=headers)


async def test_each_list_of_tools_is_small_and_has_no_keyword_that_google_genai_fails_on(rig):
    for toolset in TOOLSETS:
        async with BareAgent(rig.url, await token_of(rig, toolset)) as agent:
            listed = await ask(agent, "tools/list")
        assert len(listed.content) < MOST_LISTED_BYTES[toolset]
        inputs = json.dumps([tool["inputSchema"] for tool in listed.json()["result"]["tools"]])
        assert "additionalProperties" not in inputs and "$ref" not in inputs


async def test_errors_of_the_protocol_have_its_codes_in_each_revision(rig):
    async with BareAgent(rig.url, await token_of(rig, "sphinx")) as agent:
        for method, params, old_code, new_code in [
            ("tools/call", {"name": "get_limit"}, -32602, -32602),
            ("tools/list", {"cursor": "2"}, -32602, -32602),
            ("resources/list", {"cursor": "2"}, -32602, -32602),
            ("resources/templates/list", {"cursor": "2"}, -32602, -32602),
            ("resources/read", {"uri": "sphx://nothing"}, -32002, -32602),
            ("prompts/list", {}, -32601, -32601),
        ]:
            for version, code in (("2025-11-25", old_code), (NEW, new_code)):
                reply = (await ask(agent, method, version, **params)).json()
                assert reply["error"]["code"] == code, (method, version)


async def test_a_parked_nord_order_is_not_ok_and_is_no_error(rig, connect):
    agent = await connect.with_token(await nord.add_agent(rig))
    order = nord.limit(str(await rig.instrument_id(nord.CLOB)))
    for tool, more in (("nord_place_order", {"order": order}), ("nord_get_request", {})):
        body, is_error = await agent.call(tool, requestId="a", **more)
        assert (body["ok"], body["data"]["state"], is_error) == (False, "prepared", False)


async def test_a_wait_is_as_long_as_the_client_allows(rig, monkeypatch):
    waits = []

    async def note_wait(desk, caller, wait_s=0, **which):
        waits.append(wait_s)
        return await get_request(desk, caller, **which)

    get_request = requests.get_request
    monkeypatch.setattr(requests, "get_request", note_wait)
    plain, sphinx = await token_of(rig, "plain"), await token_of(rig, "sphinx")
    for token, said, asked, allowed in [
        (plain, None, None, 4),
        (plain, None, 300, 4),
        (plain, None, 2, 2),
        (plain, "50", None, 50),
        (plain, "120s", 300, 50),
        (sphinx, None, 50, 50),
        (sphinx, "4", 50, 4),
    ]:
        async with BareAgent(rig.url, token) as agent:
            agent.http.headers.update({"Signoff-Wait": said} if said else {})
            await agent.attempt("get_request", pending_id=1, wait_s=asked)
            assert waits.pop() == allowed
    async with BareAgent(rig.url, plain) as agent:
        for said in ("soon", "0", "nan"):
            agent.http.headers["Signoff-Wait"] = said
            assert "SIGNOFF_WAIT_S" in (await ask(agent, "tools/list")).json()["error"]


async def test_a_released_toolset_names_a_wait_that_an_impatient_client_survives(rig):
    for toolset in ("sphinx", "nord", "parlayx"):
        async with BareAgent(rig.url, await token_of(rig, toolset)) as agent:
            tools = (await ask(agent, "tools/list")).json()["result"]["tools"]
        [arguments] = [each["inputSchema"] for each in tools if each["name"].endswith("get_request")]
        [wait] = [rules for name, rules in arguments["properties"].items() if name.startswith("wait")]
        assert wait["maximum"] == 50 and "or 4, if such a call times out" in wait["description"]


def hold(monkeypatch, venue, method):
    """The venue hangs in that method. Returns two events: that it does, and the one that frees it."""
    real, reached, freed = getattr(venue, method), asyncio.Event(), asyncio.Event()

    async def held(*args, **more):
        reached.set()
        await freed.wait()
        return await real(*args, **more)

    monkeypatch.setattr(venue, method, held)
    return reached, freed


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_an_order_that_the_client_gave_up_on_is_placed_once(rig, connect, monkeypatch, mode):
    agent = await connect.with_token(await token_of(rig, "plain", approval="auto"), mode)
    token = (await preview(agent))["confirm_token"]
    reached, freed = hold(monkeypatch, rig.venue, "send")
    abandoned = asyncio.create_task(agent.ok("place_order", confirm_token=token))
    await reached.wait()
    abandoned.cancel()

    repeated = await agent.ok("place_order", confirm_token=token)
    assert pick(repeated, "status", "replayed") == ("unknown", True)
    again = (await preview(agent))["confirm_token"]
    await agent.refused("idempotency_conflict", "place_order", confirm_token=again)
    freed.set()
    assert (await agent.ok("get_request", pending_id=1))["status"] == "filled"
    assert len(rig.received()) == 1


async def test_place_order_answers_in_time_however_slow_the_venue(rig, monkeypatch):
    token = await token_of(rig, "plain", approval="auto")
    async with over_http(rig, token, **{"Signoff-Wait": "1"}) as agent:
        staged = (await preview(agent))["confirm_token"]
        _, freed = hold(monkeypatch, rig.venue, "book")
        told = await agent.refused("venue_unavailable", "place_order", confirm_token=staged)
        freed.set()
        assert "Nothing was placed" in told["error"] and await rig.journal("request.submitted") == []

        _, freed = hold(monkeypatch, rig.venue, "send")
        assert pick(await place(agent), "status", "replayed") == ("unknown", False)
        freed.set()
