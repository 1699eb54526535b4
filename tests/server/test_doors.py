"""Who gets in: tokens, Host and Origin and TLS."""

import re
import ssl

import httpx
import pytest

from signoff_server.api.routes import with_token, without_token
from signoff_server.app import running
from signoff_server.listening import Address
from signoff_shared.api.actions import Halt, RevokeOperator
from signoff_shared.api.views import Pulse
from signoff_shared.codes import Code
from tests.support.certificates import self_signed
from tests.support.rig import Rig, refused


def routes(*routers):
    return [
        (method, re.sub(r"{\w+}", "1", route.path))
        for router in routers
        for route in router.routes
        for method in route.methods
    ]


@pytest.fixture
async def http(rig):
    async with httpx.AsyncClient(base_url=rig.url, verify=False, trust_env=False) as http:
        yield http


async def test_an_agent_token_opens_no_operator_route_and_an_operator_token_no_tool(rig, http):
    agent = await rig.add_agent()
    assert len(routes(with_token)) > 10
    for method, path in routes(with_token):
        for headers in ({"Authorization": f"Bearer {agent.token}"}, {}):
            response = await http.request(method, path, headers=headers, json={"do": "halt"})
            assert response.status_code == 401, path
    response = await http.post("/mcp", headers={"Authorization": f"Bearer {rig.identity.token}"}, json={})
    assert response.status_code == 401
    assert (await http.get("/healthz")).json()["server_id"] == rig.desk.server_id


async def test_host_and_origin_are_checked_on_every_route(rig, http):
    token = {"Authorization": f"Bearer {rig.identity.token}"}
    for method, path in [*routes(with_token, without_token), ("POST", "/mcp"), ("GET", "/nowhere")]:
        for foreign in ({"Host": "rebound.example"}, {"Origin": "https://page.example"}, {"Origin": "null"}):
            response = await http.request(method, path, headers=token | foreign)
            assert response.json()["code"] == "forbidden_host", (path, foreign)
    tunnel = {"Host": "localhost:9999"}
    for headers, status in [
        (tunnel, 200),
        (tunnel | {"Origin": "http://localhost:9999"}, 200),
        (tunnel | {"Origin": rig.url}, 403),
        ({"Origin": rig.url}, 200),
        ({"Origin": "http://127.0.0.1:3000"}, 403),
        ({"Origin": "http://localhost"}, 403),
        ({"Origin": "http://localhost:port"}, 403),
    ]:
        assert (await http.get("/healthz", headers=headers)).status_code == status, headers


async def test_the_event_stream_resumes_without_a_gap_and_ends_for_a_revoked_operator(rig):
    watcher = rig.client((await rig.add_operator("wu", watch_only=True)).token)
    await rig.operator.act(Halt())
    seen = []
    with refused(Code.SERVER_UNREACHABLE):
        async for item in watcher.events(after=2):
            if not isinstance(item, Pulse):
                seen.append(item.kind)
                if item.kind == "halt":
                    await rig.act(RevokeOperator(name="wu"))
    assert seen == ["operator.added", "halt"]


async def test_a_unicode_line_break_in_an_entry_does_not_split_its_event(rig):
    data, after = {"text": "a\u2028b\u2029c\x85d\n\nevent: pulse"}, (await rig.operator.session()).head.seq
    await rig.desk.store.write(lambda tx: tx.record("limit.near", "ana", "", data=data))
    stream = rig.operator.events(after)
    assert (await anext(item async for item in stream if not isinstance(item, Pulse))).data == data
    await stream.aclose()


def test_any_address_but_loopback_needs_tls():
    with refused(Code.BAD_SETUP) as caught:
        Address("0.0.0.0").listen()
    assert "--tls-cert" in caught.value.hint


async def test_with_tls_the_server_answers_to_the_names_in_its_certificate(tmp_path):
    rig, files = Rig(tmp_path), self_signed(tmp_path, "localhost", "desk.example")

    async with (
        running(rig.home, Address("127.0.0.1", 0, *files), rig.clock) as server,
        httpx.AsyncClient(verify=ssl.create_default_context(cafile=files[0]), trust_env=False) as http,
    ):
        assert server.url.startswith("https://localhost:")
        statuses = [
            (await http.get(f"{server.url}/healthz", headers={"Host": host})).status_code
            for host in ("desk.example", "other.example")
        ]
    assert statuses == [200, 403]
    with refused(Code.BAD_SETUP):
        Address("127.0.0.1", 0, files[0], files[0]).listen()
