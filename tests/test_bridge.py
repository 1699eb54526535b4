"""`signoff mcp` as a real process, between the official client and the real server."""

import asyncio
import json
import signal
import sys
from asyncio.subprocess import PIPE
from contextlib import asynccontextmanager

import pytest
from mcp import Client, MCPError, StdioServerParameters
from mcp_types import ToolListChangedNotification

from tests.support.relay import Relay
from tests.tools.connection import Connection, approve, pick
from tests.tools.contract import CONTRACT

COMMAND = ["-m", "signoff_console", "mcp"]


def settings(rig, token, **more):
    return {"SIGNOFF_HOME": str(rig.home.path), "SIGNOFF_TOKEN": token, **more}


@asynccontextmanager
async def bridged(rig, token, mode="auto", on_message=None, **environment):
    bridge = StdioServerParameters(
        command=sys.executable, args=COMMAND, env=settings(rig, token, **environment)
    )
    async with Client(bridge, mode=mode, message_handler=on_message, validate_tool_results=False) as client:
        yield await Connection.of(rig, client)


async def piped(rig, token, lines, *flags, **environment):
    """The bridge's replies to these lines, and its stderr."""
    process = await asyncio.create_subprocess_exec(
        sys.executable,
        *flags,
        *COMMAND,
        stdin=PIPE,
        stdout=PIPE,
        stderr=PIPE,
        env=settings(rig, token, **environment),
    )
    sent = b"\n".join(line if isinstance(line, bytes) else json.dumps(line).encode() for line in lines)
    out, err = await asyncio.wait_for(process.communicate(sent), 30)
    assert process.returncode == 0, err
    return [json.loads(line) for line in out.splitlines()], err.decode()


def call(id_, name, **arguments):
    return {
        "jsonrpc": "2.0",
        "id": id_,
        "method": "tools/call",
        "params": {"name": name, "arguments": arguments},
    }


@pytest.mark.parametrize(("mode", "revision"), [("auto", "2026-07-28"), ("legacy", "2025-11-25")])
async def test_an_order_goes_through_and_a_wait_blocks_no_other_call(rig, mode, revision):
    token = (await rig.add_agent()).token
    async with bridged(rig, f" {token}\n", mode) as agent:
        assert (agent.client.protocol_version, set(agent.tools)) == (revision, set(CONTRACT))
        parked = await agent.place(client_order_id="line\u2028break ✓")
        waiting = asyncio.create_task(agent.ok("get_request", pending_id=parked["pending_id"], wait_s=50))
        assert (await agent.ok("get_limits"))["waiting"] == 1
        assert not waiting.done()
        await approve(rig, parked)
        assert pick(await waiting, "status", "client_order_id") == (
            "accepted_fully_filled",
            "line\u2028break ✓",
        )
        await agent.unknown("bücher\r\nX-Header: 1")
        assert "reject" in (await agent.client.read_resource("sphx://reject-codes")).contents[0].text
    assert len(rig.received()) == 1


async def test_it_says_when_the_server_is_down_and_follows_it_to_a_new_port(rig):
    async with bridged(rig, (await rig.add_agent()).token) as agent:
        parked, unsent = await agent.place(), await agent.staged(count=3)
        await rig.stop()
        problem = await agent.refused("server_unreachable", "place_order", **unsent)
        assert "Nothing was sent" in problem["error"]
        assert "signoff serve" in problem["hint"]
        with pytest.raises(MCPError, match="No Signoff server answers"):
            await agent.client.list_tools()

        rig.url = None  # so that it takes any free port
        await rig.start()
        listed = (await agent.ok("list_requests"))["requests"]
        assert [row["pending_id"] for row in listed] == [parked["pending_id"]]


async def test_started_before_the_server_it_says_so_and_then_offers_the_tools(rig):
    token, changed = (await rig.add_agent()).token, asyncio.Event()

    async def on_message(message):
        if isinstance(message, ToolListChangedNotification):
            changed.set()

    await rig.stop()
    async with bridged(rig, token, on_message=on_message) as agent:
        assert list(agent.tools) == ["signoff_status"]
        assert f"No Signoff server answers at {rig.url}" in agent.tools["signoff_status"].description
        await agent.refused("server_unreachable", "signoff_status")
        await rig.start()
        await asyncio.wait_for(changed.wait(), 10)
        await agent.ok("signoff_status")
        assert {tool.name for tool in (await agent.client.list_tools()).tools} == set(CONTRACT)
        assert (await agent.ok("get_limits"))["credential_id"] == "scout"


async def test_a_wrong_token_is_said_plainly_and_no_token_is_keyless(rig):
    async with bridged(rig, "not-a-token") as agent:
        assert "The token is wrong" in agent.tools["signoff_status"].description
        await agent.refused("credential_invalid", "list_markets")
    for token, code in (("", "credential_required"), ("pasted\nsecret", "credential_invalid")):
        [reply], log = await piped(rig, token, [call(1, "get_limits")])
        assert reply["result"]["structuredContent"]["code"] == code
        assert "secret" not in log + str(reply)


async def test_a_call_whose_reply_is_lost_is_never_sent_again(rig):
    token = (await rig.add_agent(approval="auto")).token
    async with Relay(rig) as relay, bridged(rig, token, SIGNOFF_URL=f"{relay.url}/mcp") as agent:
        fields = await agent.staged(client_order_id="once")
        relay.loses_replies = True
        assert (
            "may have taken effect" in (await agent.refused("reply_lost", "place_order", **fields))["error"]
        )
        assert relay.heard.count(b'"name": "place_order"') == 1
        relay.loses_replies = False
        again = await agent.ok("place_order", **fields)
        assert pick(again, "status", "replayed") == ("accepted_fully_filled", True)
    assert len(rig.received()) == 1


async def test_the_token_goes_only_where_it_is_safe(rig):
    token = (await rig.add_agent()).token
    async with Relay(rig) as proxy:
        proxies = dict.fromkeys(["http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"], proxy.url)
        [reply], _ = await piped(rig, token, [call(1, "get_limits")], **proxies)
        assert (reply["result"]["isError"], proxy.connections) == (False, 0)
        # 0.0.0.0 would reach the relay, but is not a loopback address.
        for url in (
            proxy.url.replace("127.0.0.1", "0.0.0.0"),
            proxy.url.replace("http", "ftp"),
            f"{proxy.url}x",
        ):
            [reply], _ = await piped(rig, token, [call(1, "get_limits")], SIGNOFF_URL=url)
            assert (reply["result"]["structuredContent"]["code"], proxy.connections) == ("bad_setup", 0)


async def test_bad_lines_and_cancelled_calls_do_not_disturb_the_rest(rig):
    agent = await rig.add_agent()
    waiting = await agent.place()
    lines = [
        b"{not json",
        b"\xff\xfe\xfd",
        b"",
        b"[]",
        {"jsonrpc": "2.0", "id": 1, "method": "tools/list", "params": [1]},
        {"jsonrpc": "2.0", "method": "notifications/initialized"},
        {"jsonrpc": "2.0", "id": 2, "method": "no/such"},
        call(3, "get_request", pending_id=waiting.pending_id, wait_s=50),
        {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 3}},
        call(4, "explain_reject_code", code="x" * 3_000_000),
        call("last", "get_request", pending_id=waiting.pending_id),
    ]
    replies, imports = await piped(rig, agent.token, lines, "-X", "importtime")
    assert [reply["error"]["code"] for reply in replies if reply["id"] is None] == [-32700, -32700, -32600]
    by_id = {reply["id"]: reply for reply in replies}
    assert set(by_id) == {None, 1, 2, 4, "last"}
    assert (by_id[1]["error"]["code"], by_id[2]["error"]["code"]) == (-32600, -32601)
    assert by_id[4]["result"]["structuredContent"]["code"] == "too_large"
    assert by_id["last"]["result"]["structuredContent"]["expires_at_ns"] == waiting.expires_at_ns

    imported = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    assert "signoff_console.bridge" in imported
    assert imported.isdisjoint({"mcp", "pydantic", "typer", "textual", "signoff_server"})


async def test_it_passes_on_the_clients_longest_wait_and_refuses_an_id_that_is_none(rig):
    agent = await rig.add_agent()
    waiting = await agent.place()
    lines = [call(True, "get_limits"), call(1, "get_request", pending_id=waiting.pending_id, wait_s=50)]
    (bad, waited), _ = await piped(rig, agent.token, lines, SIGNOFF_WAIT_S="1")
    assert (bad["id"], bad["error"]["code"]) == (None, -32600)
    assert waited["result"]["structuredContent"]["status"] == "pending_approval"


async def test_an_interrupt_shows_in_the_exit_status(rig):
    process = await asyncio.create_subprocess_exec(
        sys.executable,
        *COMMAND,
        stdin=PIPE,
        stdout=PIPE,
        env=settings(rig, ""),
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job ignores it
    )
    process.stdin.write(b"{not json\n")
    await process.stdout.readline()
    process.send_signal(signal.SIGINT)
    assert await process.wait() == 130
    process.stdin.close()
