"""Proxy and certificate variables, as people have them set."""

import asyncio
import os
import ssl
from contextlib import asynccontextmanager

import pytest

from signoff_server.venues.remote.throttle import Throttle
from signoff_server.venues.remote.wire import Wire
from signoff_shared import http
from signoff_shared.codes import Code
from signoff_shared.network import proxy_for
from tests.support.certificates import self_signed
from tests.support.rig import refused

THROTTLE = Throttle(10**6, 10**6)


@pytest.fixture(autouse=True)
def _nothing_set(monkeypatch):
    for name in list(os.environ):
        if name.lower().endswith("_proxy") or name.startswith("SSL_CERT_"):
            monkeypatch.delenv(name)


@asynccontextmanager
async def listening(handle, **options):
    async with await asyncio.start_server(handle, "127.0.0.1", 0, **options) as server:
        yield server.sockets[0].getsockname()[1]


@pytest.fixture
async def venue_port(tmp_path, monkeypatch):
    """A venue with a self-signed certificate, which SSL_CERT_FILE names."""
    files, context = self_signed(tmp_path, "localhost", "venue.test"), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*files)
    monkeypatch.setenv("SSL_CERT_FILE", str(files[0]))

    async def answer(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nhi")
        writer.close()

    async with listening(answer, ssl=context) as port:
        yield port


async def written_to(url):
    wire = Wire("Venue", url)
    try:
        return await wire.write("POST", "/", throttle=THROTTLE)
    finally:
        await wire.close()


@pytest.mark.parametrize(
    ("url", "no_proxy", "is_proxied"),
    [
        ("https://api.venue.test", "", True),
        ("https://api.venue.test", "localhost, fd00::/8,[::1,a:b,,.,<local>,nue.test,venue.test:8443", True),
        ("https://api.venue.test", "fd00::/8, Venue.test", False),
        ("https://api.venue.test", "*.venue.test", False),
        ("https://api.venue.test", ".venue.test:443", False),
        ("https://api.venue.test", "other.test,*", False),
        ("https://10.1.2.3:7447", "10.0.0.0/8", False),
        ("https://[fd00::5]:7447", "fd00::/8", False),
        ("https://[fd00::5]:7447", "[fd00::5]", False),
        ("https://localhost:7447", "", False),
        ("https://127.0.0.2:7447", "", False),
        ("https://[::1]:7447", "", False),
        ("http://desk.test", "", False),
    ],
)
def test_which_calls_go_through_the_proxy(monkeypatch, url, no_proxy, is_proxied):
    monkeypatch.setenv("ALL_PROXY", "proxy.test:3128")
    monkeypatch.setenv("NO_PROXY", no_proxy)
    proxy = proxy_for(url)
    assert (proxy and proxy.url) == ("http://proxy.test:3128" if is_proxied else None)


@pytest.mark.parametrize(
    "value",
    ["socks4://ana:secret@p:1", "http://p:port", "http://[", "://", "http://☃\x01", "a..b:1", "999.1.1.1:1"],
)
async def test_a_bad_proxy_stops_only_a_call_that_needs_it(monkeypatch, venue_port, value):
    monkeypatch.setenv("all_proxy", value)
    assert (await written_to(f"https://localhost:{venue_port}")).text == "hi"
    with refused(Code.BAD_SETUP) as refusal:
        Wire("Venue", "https://venue.test")
    assert "all_proxy" in refusal.value.cause
    assert "secret" not in refusal.value.cause


@pytest.mark.parametrize("scheme", ["socks", "SOCKS5", "socks5h", "http"])
async def test_a_proxy_is_used_and_is_named_once_it_is_gone(monkeypatch, venue_port, scheme):
    async def copy(reader, writer):
        while chunk := await reader.read(4096):
            writer.write(chunk)
        writer.close()

    async def proxy(reader, writer):
        socks = [b"\x05\x00", b"\x05\x00\x00\x01" + bytes(6)]
        for reply in [b"HTTP/1.1 200 OK\r\n\r\n"] if scheme == "http" else socks:
            await reader.read(4096)
            writer.write(reply)
        from_venue, to_venue = await asyncio.open_connection("127.0.0.1", venue_port)
        await asyncio.gather(copy(reader, to_venue), copy(from_venue, writer))

    async with listening(proxy) as port:
        monkeypatch.setenv("HTTPS_PROXY", f"{scheme}://127.0.0.1:{port}/")
        assert (await written_to("https://venue.test")).text == "hi"
    answer = await written_to("https://venue.test")
    assert (answer.code, "HTTPS_PROXY" in answer.reason) == (Code.NEVER_SENT, True)


@pytest.mark.parametrize("reply", [b"HTTP/1.1 400 Bad Request\r\n\r\n", b""])
async def test_a_socks_proxy_that_is_none_is_named(monkeypatch, reply):
    async def impostor(reader, writer):
        writer.write(reply)
        await reader.read()

    monkeypatch.setattr(http, "_SOCKS_TIMEOUT_S", 0.05)
    async with listening(impostor) as port:
        monkeypatch.setenv("ALL_PROXY", f"socks5://127.0.0.1:{port}")
        answer = await written_to("https://venue.test")
    assert (answer.code, "ALL_PROXY" in answer.reason) == (Code.NEVER_SENT, True)


async def test_a_certificate_variable_that_is_of_no_use_is_named(monkeypatch, venue_port, tmp_path):
    url = f"https://localhost:{venue_port}"
    for path in (tmp_path / "deleted.pem", tmp_path / "key.pem", tmp_path):
        monkeypatch.setenv("SSL_CERT_FILE", str(path))
        await Wire("Venue", "http://127.0.0.1:1").close()  # which needs no certificate
        with refused(Code.BAD_SETUP) as refusal:
            Wire("Venue", url)
        assert f"SSL_CERT_FILE names {path}" in refusal.value.cause
    monkeypatch.setenv("SSL_CERT_FILE", "")
    monkeypatch.setenv("SSL_CERT_DIR", str(tmp_path / "deleted"))
    assert "SSL_CERT_DIR" in (await written_to(url)).reason
