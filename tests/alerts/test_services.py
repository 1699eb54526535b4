"""Apprise's own plugins for the main services, each sending to a stand-in on loopback."""

# ruff: noqa: RUF001

import email
import email.policy
import html
import json
import re
import threading
from socketserver import StreamRequestHandler, TCPServer
from urllib.parse import parse_qs, urlsplit

import apprise
import pytest
from markdown_it import MarkdownIt
from pydantic import SecretStr
from requests.adapters import HTTPAdapter

from signoff_server.alerts.channels import apprise_channels, inert
from signoff_server.alerts.messages import Message
from signoff_shared.codes import Code
from tests.support.alerts import Service
from tests.support.rig import refused

HOSTILE = (
    "@everyone <!channel> <b>x</b> **y** _z_ [go](https://evil.test) :100: `q` ||s|| &lt; {{k}} \\n /start"
)
MARKUP = ("@everyone", "<!channel", "<b>x", "**y", "_z_", "[go]", "evil.test", ":100:", "`q", "||", "{{")
LINK = "https://my-desk.example.test/requests/12"
LINES = [f"Waiting: #{number} my_bot on paper: {HOSTILE} at $0.63, end{number}." for number in range(30)]


def _form(name):
    return lambda body: parse_qs(body.decode())[name][0]


def _field(name):
    return lambda body: json.loads(body)[name]


def _attachment(body):
    return json.loads(body)["attachments"][0]["text"]


def _rendered(name):
    return lambda body: MarkdownIt().render(json.loads(body)[name])


# The address, where its text is, and the most characters that the service takes.
SERVICES = {
    "discord": (f"discord://{'1' * 18}/{'t' * 64}", _field("content"), 2000),
    "slack": ("slack://T1JJ3T3L2/A1BRTD4JD/TIiajkdnlazkcOXrIdevi7FQ", _attachment, 40_000),
    "telegram": ("tgram://123456789:abcdefg_hijklmnop/42", _field("text"), 4096),
    "ntfy": ("ntfy://127.0.0.1/topic?mode=private&emojis=yes", _field("message"), 4096),
    "pushover": (f"pover://{'u' * 30}@{'a' * 30}", _form("message"), 1024),
    "gotify": ("gotify://127.0.0.1/token", _field("message"), 40_000),
    "mattermost": ("mmost://127.0.0.1/token", _field("text"), 4000),
    "rocket.chat": ("rocket://abc/def@127.0.0.1?mode=webhook", _rendered("text"), 5000),
    "google chat": ("gchat://space/key/token", _field("text"), 4096),
    "twilio": (f"twilio://AC{'a' * 32}:{'b' * 32}@15550000000/15550000001", _form("Body"), 160),
    "kodi": ("kodi://127.0.0.1", lambda body: _field("params")(body)["message"], 40_000),
}  # fmt: skip


@pytest.fixture
def service(monkeypatch):
    """Whatever host a plugin has built in, its request goes here."""
    with Service() as service:
        send = HTTPAdapter.send

        def to_the_stand_in(adapter, request, **options):
            request.url = service.origin + urlsplit(request.url).path
            return send(adapter, request, **options | {"proxies": {}})

        monkeypatch.setattr(HTTPAdapter, "send", to_the_stand_in)
        monkeypatch.setattr(apprise.URLBase, "throttle", lambda *_, **__: None)
        service.answer = b"ok"
        yield service


async def send(url, lines=LINES):
    [channel] = apprise_channels([SecretStr(url)])
    await channel.send(Message("Signoff: waiting (30)", lines, LINK))


def assert_whole_and_inert(sent):
    read = " ".join(html.unescape(re.sub(r"</?(?:b|p|h1|br ?/?)>", " ", sent)).split())
    assert LINK in sent and "\\" not in read
    assert [markup for markup in MARKUP if markup in html.unescape(sent)] == []
    assert all(f"end{number}." in read for number in range(30))
    assert read.count("＠everyone") == read.count("my_bot") == read.count("$0.63") == 30


@pytest.mark.parametrize("name", SERVICES)
async def test_a_long_message_arrives_whole_and_with_nothing_to_take_for_markup(service, name):
    url, text_of, most_chars = SERVICES[name]
    await send(url)
    texts = [text_of(post.body) for post in service.posts]
    assert_whole_and_inert("\n".join(texts))
    assert max(len(text.encode() if name == "ntfy" else text) for text in texts) <= most_chars
    assert not any(
        "everyone" in str(post.headers) or b"allow_mentions" in post.body for post in service.posts
    )


async def test_an_email():
    mails = []

    class Smtp(StreamRequestHandler):
        def handle(self):
            self.wfile.write(b"220 ready\r\n")
            while (line := self.rfile.readline().upper()) and not line.startswith(b"QUIT"):
                if line.startswith(b"DATA"):
                    self.wfile.write(b"354 go on\r\n")
                    mails.append(b"".join(iter(self.rfile.readline, b".\r\n")))
                self.wfile.write(b"250 ok\r\n")
            self.wfile.write(b"221 bye\r\n")

    with TCPServer(("127.0.0.1", 0), Smtp) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        port = server.server_address[1]
        await send(f"mailto://127.0.0.1:{port}?smtp=127.0.0.1&from=a@example.test&to=b@example.test")
        server.shutdown()
    parsed = [email.message_from_bytes(each, policy=email.policy.default) for each in mails]
    assert {mail["Subject"] for mail in parsed} == {"Signoff: waiting (30)"}
    assert_whole_and_inert("\n".join(mail.get_body().get_content() for mail in parsed))


async def test_an_optional_address_that_fails_is_not_taken_to_be_sent(service):
    service.status = 500
    with refused(Code.BAD_SETUP):
        await send("json://127.0.0.1/?optional=yes")


@pytest.mark.parametrize(
    ("text", "sent"),
    [
        ("#12 my_bot: BUY 1,000 KXFED-26DEC-T4.25 (S&P up 5%?) at $0.63, -$2.61 by 18:00. BTC/USD", None),
        ("Кто победит? 選挙。", None),
        ("@here :tada: 1:100:", "＠here ：tada: 1：100:"),
        ("http://a.test 10.0.0.1 #general $TSLA", "http：／／a․test 10․0․0.1 ＃general ＄TSLA"),
        ("__a__ ~b~ &amp;", "＿＿a＿＿ ～b～ ＆amp;"),
    ],
)
def test_only_what_could_be_markup_is_swapped(text, sent):
    assert inert(text) == (sent or text)
