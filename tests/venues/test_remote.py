"""What every venue on the network shares: its HTTP, its throttle and its settings."""

import asyncio
from decimal import Decimal

import pytest
from pydantic import ValidationError
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

from signoff_server.venues.protocol import Unknown
from signoff_server.venues.remote.settings import RemoteSettings
from signoff_server.venues.remote.throttle import Throttle
from signoff_server.venues.remote.wire import READ_TRIES, Wire, body_of
from signoff_shared.codes import Code
from tests.support.rig import refused
from tests.venues.support import DroppedReply, Loopback


class Scripted:
    """A venue that gives its `replies` in turn."""

    def __init__(self):
        self.replies, self.requests = [], []
        self.served, self.throttle = Loopback(self), Throttle(10**6, 10**6)

    async def __call__(self, scope, receive, send):
        self.requests.append(Request(scope))
        await self.replies.pop(0)(scope, receive, send)

    def read(self, params=None, **more):
        return self.wire.read("/thing", params, throttle=self.throttle, **more)

    def write(self):
        return self.wire.write("POST", "/thing", throttle=self.throttle, content=b"{}")


@pytest.fixture
async def venue(monkeypatch):
    venue = Scripted()
    async with venue.served:
        monkeypatch.setenv("HTTP_PROXY", venue.served.url)  # through a proxy, the path would be a whole URL
        venue.wire = Wire("Scripted", venue.served.url, secrets=["hunter2"])
        yield venue
        await venue.wire.close()


async def test_a_read_is_tried_again_and_signed_afresh_each_time(venue):
    venue.replies = [DroppedReply(), HTMLResponse("<h1>Bad gateway</h1>", 502), Response('{"price": 0.1}')]
    stamps = iter("123")
    response = await venue.read(
        {"a": 1, "b": None}, sign=lambda sent: sent.headers.update({"at": next(stamps)})
    )
    assert body_of(response) == {"price": Decimal("0.1")}
    seen = [(each.scope["raw_path"], each.url.query, each.headers["at"]) for each in venue.requests]
    assert seen == [(b"/thing", "a=1", at) for at in "123"]


async def test_a_read_gives_up_with_the_cause_and_returns_a_4xx_at_once(venue):
    venue.replies = [*[Response(status_code=503)] * READ_TRIES, HTMLResponse("<p>No</p>", 404)]
    with refused(Code.VENUE_UNAVAILABLE) as caught:
        await venue.read()
    assert caught.value.cause == "Scripted answered HTTP 503."
    response = await venue.read()
    assert (response.status_code, body_of(response)) == (404, None)


async def test_a_write_is_tried_once_and_says_whether_it_may_have_left(venue):
    venue.replies = [DroppedReply(), Response(status_code=500), Response(None, 307, {"Location": "/again"})]
    assert isinstance(await venue.write(), Unknown)
    assert [(await venue.write()).status_code for _ in range(2)] == [500, 307]
    await venue.served.stop()
    assert (await venue.write()).code is Code.NEVER_SENT
    assert len(venue.requests) == 3


async def test_a_429_holds_the_next_call_back(venue):
    venue.replies = [Response(None, 429, {"Retry-After": "3"})]
    assert (await venue.write()).status_code == 429
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(venue.throttle.take(), 0.02)


async def test_a_read_after_closing_is_refused(venue):
    await venue.wire.close()
    with refused(Code.VENUE_UNAVAILABLE):
        await venue.read()


async def test_a_quote_is_short_and_has_no_secret_or_escape_code(venue):
    assert venue.wire.quote("bad key hunter2\x1b[2J") == "bad key [secret]\\x1b[2J"
    assert "hunt" not in venue.wire.quote("x" * 195 + "hunter2" + "y" * 1000)


async def test_urgent_callers_go_first_and_one_that_gave_up_blocks_nobody():
    throttle, order = Throttle(per_s=500, burst=1), []

    async def take(name, **more):
        await throttle.take(**more)
        order.append(name)

    throttle.back_off(0.02)
    gone = asyncio.create_task(take("gone"))
    rest = asyncio.gather(take("first"), take("dear", cost=50), take("cancel", urgent=True))
    await asyncio.sleep(0)
    gone.cancel()
    await rest
    assert order == ["cancel", "first", "dear"]


class Settings(RemoteSettings):
    venue: str = "acme"
    environment: str = "demo"
    key_file: str | None = None
    key_env: str | None = None


@pytest.mark.parametrize(
    "url",
    ["http://example.test", "https://user:pass@example.test", "https://example.test?key=1", "example.test"],
)
def test_a_base_url_that_could_leak_a_key_is_refused(url):
    with pytest.raises(ValidationError, match="https://host/path"):
        Settings(base_url=url)


def test_a_secret_comes_from_a_file_in_the_home_or_from_a_variable(tmp_path, monkeypatch):
    (tmp_path / "key").write_bytes(b"\xef\xbb\xbfhunter2\r\n")
    monkeypatch.setenv("THE_KEY", " hunter2 ")
    assert Settings(key_file="key").secret("key", tmp_path) == "hunter2"
    assert Settings(key_env="THE_KEY").secret("key", tmp_path) == "hunter2"
    assert Settings(key_file="key").secret_files(tmp_path) == {"key_file": tmp_path / "key"}


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ({}, "both missing"),
        ({"key_file": "hunter2", "key_env": "hunter2"}, "both set"),
        ({"key_file": "hunter2"}, "key_file cannot be read: No such file"),
        ({"key_file": "~hunter2/key"}, "key_file cannot be read"),
        ({"key_env": "hunter2"}, "key_env is empty or not set"),
    ],
)
def test_a_missing_secret_is_named_and_never_quoted(tmp_path, table, words):
    settings = Settings(**table)
    with refused(Code.BAD_SETUP) as caught:
        settings.secret("key", tmp_path)
    assert words in caught.value.cause and "hunter2" not in caught.value.cause
    assert len(settings.secret_files(tmp_path)) == ("key_file" in table)
