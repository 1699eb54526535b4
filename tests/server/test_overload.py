"""The stated limits on what a caller may ask of the server."""

import asyncio
import json

import httpx

from signoff_server.api import connections
from signoff_server.api.guard import MOST_BODY_BYTES, MOST_NESTING
from signoff_server.desk.context import confirm_tokens
from signoff_server.tools import rate_limit
from signoff_shared import greeting
from signoff_shared.api.actions import Halt
from signoff_shared.api.views import Pulse
from signoff_shared.codes import Code
from tests.support.bare_agent import tool_call
from tests.support.faults import unread_stream
from tests.support.rig import eventually, refused
from tests.tools.connection import over_http


async def test_a_body_that_is_too_large_or_too_deep_is_refused_with_the_cap(rig):
    async with httpx.AsyncClient(base_url=rig.url, verify=False, trust_env=False) as http:
        for body, cap in ((b" " * (MOST_BODY_BYTES + 1), MOST_BODY_BYTES), (b"[" * 100_000, MOST_NESTING)):
            problem = (await http.post("/mcp", content=body)).json()
            assert (problem["code"], problem["details"]) == ("too_large", {"cap": cap})
        brackets_in_text = json.dumps({"do": "halt", "reason": '\\"[{' * 100})
        headers = {"Authorization": f"Bearer {rig.identity.token}"}
        assert (await http.post("/api/v1/actions", content=brackets_in_text, headers=headers)).is_success


async def test_past_the_open_calls_only_cancels_and_other_agents_are_served(rig, monkeypatch):
    monkeypatch.setattr(rate_limit, "MOST_OPEN_CALLS", 3)
    agent, other = await rig.add_agent(), await rig.add_agent("other")
    waiting = await agent.place()
    async with over_http(rig, agent.token) as mine, over_http(rig, other.token) as theirs:
        waits = [
            asyncio.create_task(mine.call("get_request", pending_id=waiting.pending_id, wait_s=30))
            for _ in range(4)
        ]
        problem, _ = await next(asyncio.as_completed(waits))
        assert (problem["code"], problem["details"]) == ("rate_limited", {"cap": 3, "value": 4})

        await theirs.ok("get_limits")
        await mine.ok("cancel_all_orders")
        await mine.ok("withdraw_request", pending_id=waiting.pending_id)
        assert [body.get("state") for body, _ in await asyncio.gather(*waits)].count("withdrawn") == 3
        await mine.ok("get_limits")


async def test_idle_connections_make_room_and_an_operators_stream_is_kept(rig, monkeypatch):
    monkeypatch.setattr(connections, "MOST_CONNECTIONS", 5)
    stream = rig.operator.events(after=rig.desk.events.head.seq)
    await anext(stream)
    url = httpx.URL(rig.url)
    idle = [await asyncio.open_connection(url.host, url.port) for _ in range(10)]

    await rig.operator.act(Halt())

    assert await idle[0][0].read() == b""
    assert (await anext(item async for item in stream if not isinstance(item, Pulse))).kind == "halt"
    await stream.aclose()
    for _, writer in idle:
        writer.close()


async def test_a_connection_is_kept_between_an_operators_greeting_and_its_call(rig, monkeypatch):
    monkeypatch.setattr(connections, "MOST_CONNECTIONS", 3)
    url, greeted = httpx.URL(rig.url), []

    async def greet(token, reader, writer):
        challenge = f"{greeting.HEADER}: {greeting.Visitor(token).challenge}"
        writer.write(f"GET {greeting.PATH} HTTP/1.1\r\nHost: localhost\r\n{challenge}\r\n\r\n".encode())
        assert b" 204 " in await reader.readuntil(b"\r\n\r\n")

    for token in (rig.identity.token, *[(await rig.add_agent()).token] * 5):
        greeted.append(await asyncio.open_connection(url.host, url.port))
        await greet(token, *greeted[-1])

    assert await greeted[1][0].read() == b""
    await greet(rig.identity.token, *greeted[0])
    for _, writer in greeted:
        writer.close()


async def test_a_call_whose_caller_hangs_up_before_its_turn_is_dropped_unless_it_stops_something(
    rig, monkeypatch
):
    agent, url = await rig.add_agent(), httpx.URL(rig.url)
    waiting = await agent.place()
    async with over_http(rig, agent.token) as mine:
        calls = {"place_order": await mine.staged(), "withdraw_request": {"pending_id": waiting.pending_id}}
        monkeypatch.setattr(rate_limit, "BURST_CALLS", 0)
        monkeypatch.setattr(rate_limit, "CALLS_PER_S", 4)
        for body in (json.dumps(tool_call(*call)) for call in calls.items()):
            headers = f"Host: localhost\r\nAuthorization: Bearer {agent.token}\r\nContent-Length: {len(body)}"
            headers += "\r\nContent-Type: application/json\r\nAccept: application/json, text/event-stream"
            _, writer = await asyncio.open_connection(url.host, url.port)
            writer.write(f"POST /mcp HTTP/1.1\r\n{headers}\r\n\r\n{body}".encode())
            await asyncio.sleep(0.02)
            writer.close()
        withdrawn = await mine.ok("get_request", pending_id=waiting.pending_id, wait_s=30)

    assert withdrawn["state"] == "withdrawn"
    assert len(await rig.journal("request.submitted")) == 1


async def test_a_stream_that_is_not_read_is_closed_quietly(rig, monkeypatch, caplog):
    bulk = {"text": "x" * 1_000_000}  # eight are more than the sockets between them hold
    await rig.desk.store.write(lambda tx: [tx.record("limit.near", "ana", "", data=bulk) for _ in range(8)])
    with unread_stream(rig.url, rig.identity.token) as stalled, monkeypatch.context() as patch:
        patch.setattr(connections, "STALLED_READER_S", 0.05)

        async def is_closed():
            try:
                stalled.send(b"\n")
            except ConnectionError:
                return True

        await eventually(is_closed)

    await rig.operator.act(Halt())
    stream = rig.operator.events(after=0)
    assert await anext(item async for item in stream if getattr(item, "kind", None) == "halt")
    await stream.aclose()
    assert not [record for record in caplog.records if record.levelname == "ERROR"]


async def test_only_the_latest_staged_tokens_are_kept(rig, monkeypatch):
    monkeypatch.setattr(confirm_tokens, "MOST_TOKENS_PER_AGENT", 2)
    agent = await rig.add_agent()
    oldest, kept, _ = [await agent.staged() for _ in range(3)]
    with refused(Code.CONFIRM_TOKEN_INVALID) as caught:
        await agent.submit(oldest)
    assert "latest 2" in caught.value.cause
    assert (await agent.submit(kept)).state == "pending"
