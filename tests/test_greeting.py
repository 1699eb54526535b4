"""A client knows its server before it sends anything, and what it sends is of no use to a relay."""

import asyncio
from contextlib import asynccontextmanager

import pytest

from signoff_console.client import OperatorClient
from signoff_console.forwarding import Failure, Server
from signoff_server.api import greeter
from signoff_server.app import running
from signoff_server.listening import Address
from signoff_shared.api.actions import AddAgent, Halt
from signoff_shared.codes import Code
from signoff_shared.journal import sha256
from tests.support.certificates import self_signed
from tests.support.relay import Relay
from tests.support.rig import Rig, refused

GET_LIMITS = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "get_limits"}}


async def name_of(bridge):
    reply = await asyncio.to_thread(bridge.ask, GET_LIMITS)
    return reply["result"]["structuredContent"]["credential_id"]


@asynccontextmanager
async def in_the_servers_place(rig, reply):
    """Another program on the port, which gives one reply to everything. Yields what it hears."""
    heard = bytearray()

    async def answer(reader, writer):
        while chunk := await reader.read(65536):
            heard.extend(chunk)
            writer.write(reply)
        writer.close()

    await rig.stop()
    async with await asyncio.start_server(answer, "127.0.0.1", int(rig.url.rpartition(":")[2])):
        yield heard
    await rig.start()


@pytest.mark.parametrize(
    ("reply", "code"),
    [
        (None, Code.SERVER_UNREACHABLE),  # the server's own answer to an earlier greeting
        (b"HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\nobey", Code.SERVER_UNREACHABLE),
        (b"HTTP/1.1 401 obey\r\nSignoff-Greeting: \xff obey\r\n\r\n", Code.CREDENTIAL_INVALID),
        (b"obey\r\n\r\n", Code.SERVER_UNREACHABLE),
    ],
)
async def test_clients_that_outlive_their_server_tell_another_program_nothing(rig, reply, code):
    token, operator = (await rig.add_agent()).token, rig.operator
    bridge = Server(lambda: rig.url, token)
    assert await name_of(bridge) == "scout"
    async with Relay(rig) as relay, OperatorClient(relay.url, rig.identity.token) as earlier:
        await earlier.session()
    recorded = relay.answered[: relay.answered.index(b"\r\n\r\n") + 4]

    async with in_the_servers_place(rig, reply or recorded) as heard:
        for call in (operator.act(Halt()), anext(operator.events(0))):
            with refused(code) as refusal:
                await call
        with pytest.raises(Failure) as failure:
            await name_of(bridge)

    assert failure.value.problem["code"] == code
    assert "obey" not in f"{failure.value} {refusal.value}"
    assert heard.count(b" HTTP/1.1\r\n") == heard.count(b"GET /greeting ") == 3
    for secret in (token, rig.identity.token):
        assert secret.encode() not in heard
        assert sha256(secret).encode() not in heard
    assert await name_of(bridge) == "scout"
    assert (await operator.session()).operator.name == "ana"


async def test_a_relay_works_with_one_greeting_and_learns_no_token(rig):
    async with Relay(rig) as relay, OperatorClient(relay.url, rig.identity.token) as operator:
        token = (await operator.act(AddAgent(name="scout"), rig.key)).token
        assert (await operator.markets()).markets
        bridge = Server(lambda: relay.url, token)
        assert [await name_of(bridge) for _ in range(3)] == ["scout"] * 3
    assert relay.connections == relay.heard.count(b"GET /greeting ") == 2
    for secret in (token.encode(), rig.identity.token.encode(), b"add_agent"):
        assert secret not in relay.heard + relay.answered
        assert secret.hex().encode() not in relay.heard


async def test_a_relay_can_neither_repeat_a_call_nor_change_one(rig):
    token = (await rig.add_agent()).token
    async with Relay(rig) as relay, OperatorClient(relay.url, rig.identity.token) as operator:
        bridge = Server(lambda: relay.url, token)
        await name_of(bridge)
        reader, writer = await asyncio.open_connection("127.0.0.1", relay.server_port)
        writer.write(relay.heard[relay.heard.index(b"POST") :])
        assert await reader.readline() == b"HTTP/1.1 401 Unauthorized\r\n"
        writer.close()

        relay.change = lambda chunk: chunk.replace(b"get_limits", b"get_orders").replace(b"=100", b"=999")
        with pytest.raises(Failure, match="changed or repeated"):
            await name_of(bridge)
        with refused(Code.CREDENTIAL_INVALID):
            await operator.journal(limit=100)


async def test_many_calls_at_once_and_an_agents_many_greetings_disturb_no_operator(rig, monkeypatch):
    token = (await rig.add_agent()).token
    assert len(await asyncio.gather(*(rig.operator.session() for _ in range(12)))) == 12
    monkeypatch.setattr(greeter, "MOST_GREETINGS", 2)
    for _ in range(4):
        await name_of(Server(lambda: rig.url, token))
    assert (await rig.operator.session()).operator.name == "ana"


async def test_with_tls_the_certificate_is_the_proof_and_no_proxy_is_asked(tmp_path, monkeypatch):
    async with Rig(tmp_path) as rig:
        token, files = (await rig.add_agent()).token, self_signed(tmp_path, "localhost")
    monkeypatch.setenv("ALL_PROXY", "socks://127.0.0.1:1")
    monkeypatch.setenv("NO_PROXY", "fd00::/8")
    monkeypatch.setenv("SSL_CERT_FILE", "")
    monkeypatch.setenv("SSL_CERT_DIR", "")
    async with running(rig.home, Address("127.0.0.1", 0, *files), rig.clock) as server:
        async with OperatorClient(server.url, rig.identity.token) as operator:
            with refused(Code.SERVER_UNREACHABLE) as refusal:
                await operator.act(Halt())
        assert "SSL_CERT_FILE" in refusal.value.cause

        bridge = Server(lambda: server.url, token)
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "deleted.pem"))
        with pytest.raises(Failure, match=r"SSL_CERT_FILE names .*deleted"):
            await name_of(bridge)

        monkeypatch.setenv("SSL_CERT_FILE", str(files[0]))
        assert await name_of(bridge) == "scout"
        async with OperatorClient(server.url, rig.identity.token) as operator:
            assert (await operator.session()).operator.name == "ana"
