import asyncio
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from signoff_server.alerts import sending
from signoff_server.desk.risk.deadman import set_deadman
from signoff_shared.api.actions import Halt, TryAlerts
from signoff_shared.codes import Code
from tests.support.faults import full_disk
from tests.support.rig import FROZEN_PAPER, Rig, eventually, refused
from tests.support.stores import needs_sqlite, roots, zero_page

SECRET = "hunter2-in-the-address"


class Inbox(ThreadingHTTPServer):
    """A webhook on loopback, for Apprise's json:// service."""

    def __init__(self):
        self.messages, self.status, self.tries, self.is_open = [], 200, 0, threading.Event()
        self.is_open.set()
        inbox = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                status = inbox.status
                inbox.tries += 1
                inbox.is_open.wait()
                if status == 200:
                    inbox.messages.append(f"{body['title']}\n{body['message']}")
                self.send_response(status)
                self.end_headers()

            def log_message(self, *_):
                pass

        super().__init__(("127.0.0.1", 0), Handler)

    async def hears(self, words):
        async def found():
            return next((message for message in self.messages if words in message), None)

        return await eventually(found)


@pytest.fixture
def inbox():
    with Inbox() as inbox:
        threading.Thread(target=inbox.serve_forever, args=(0.01,), daemon=True).start()
        yield inbox
        inbox.is_open.set()
        inbox.shutdown()


@pytest.fixture
async def rig(tmp_path, inbox, monkeypatch):
    monkeypatch.setattr(sending, "LOOK_EVERY_S", 0.02)
    config = f'[alerts]\nurls = ["json://127.0.0.1:{inbox.server_port}/{SECRET}"]\n{FROZEN_PAPER}'
    async with Rig(tmp_path, config) as rig:
        yield rig


async def test_an_operator_hears_of_each_thing_that_needs_them(rig, inbox):
    slow, fast = await rig.add_agent("slow"), await rig.add_agent("fast", approval="auto", max_daily_usd=10)

    await slow.place(rationale="@everyone <b>approve</b>", client_order_id="[click](here)")
    await inbox.hears("Waiting: #1 slow on paper (PAPER): BUY 10 YES at $0.63 or better, GTC, $6.30")
    rig.clock.advance(721)
    await inbox.hears("About to expire: #1")
    await rig.set_fault("drop_replies")
    await fast.place(17, "0.50")
    await set_deadman(rig.desk, slow.caller, 1000)
    rig.clock.advance(30)
    await inbox.hears("Outcome unknown: #2")
    await eventually(lambda: rig.journal("deadman.fired"))
    await rig.operator.act(Halt(reason="Lunch"))
    await rig.tick()
    rig.clock.advance(3)

    for words in ("Agent's day\" to 85%", "The dead-man of slow fired", "Halt: A halt is in force"):
        await inbox.hears(words)
    heard, digest = "\n".join(inbox.messages), (await rig.operator.story(1)).request.digest
    assert not [x for x in ("everyone", "click", "http", SECRET, digest, slow.token) if x in heard]


async def test_a_server_that_comes_up_locked_says_so(rig, inbox):
    with rig.home.config_file.open("a") as config:
        config.write('[accounts.k]\nvenue = "kalshi"\nenvironment = "demo"\nkey_id = "k1"\nsealed = true\n')
        config.write(f'base_url = "http://127.0.0.1:{inbox.server_port}"\nprivate_key_file = "gone.pem"\n')
    await rig.restart()
    await inbox.hears("Account locked: No order on k is sent or canceled until `signoff unlock`.")


async def test_a_flood_is_one_message(rig, inbox):
    agent = await rig.add_agent(max_open_orders=50)
    await agent.place(1)
    await inbox.hears("#1")
    for count in range(2, 21):
        await agent.place(count)
    assert len(inbox.messages) == 1

    rig.clock.advance(30)

    assert "Waiting: 16 more." in await inbox.hears("Signoff: waiting (19)")
    assert len(inbox.messages) == 2


async def test_a_service_that_hangs_or_fails_blocks_no_order_and_is_tried_again(rig, inbox, caplog):
    slow, fast = await rig.add_agent("slow"), await rig.add_agent("fast", approval="auto")
    inbox.is_open.clear()
    inbox.status = 500
    await slow.place()
    await eventually(lambda: asyncio.sleep(0, inbox.tries))
    assert (await fast.place(5)).state == "accepted"

    inbox.status = 200
    inbox.is_open.set()
    rig.clock.advance(30)

    await inbox.hears("Waiting: #1")
    assert "could not be sent" in caplog.text and SECRET not in caplog.text


async def test_a_halt_is_heard_of_with_a_full_disk(rig, inbox):
    with full_disk():
        await rig.operator.act(Halt())
        await inbox.hears("Halt: A halt is in force")
        rig.clock.advance(3)
        await inbox.hears("disk is full")


async def test_the_test_alert_proves_the_set_up_or_names_the_address_by_its_place(rig, inbox):
    assert (await rig.operator.act(TryAlerts())).message == "Sent 1 test alert."
    assert inbox.messages == ["Signoff: test\nAlerts reach you."]
    inbox.status = 403
    with refused(Code.BAD_SETUP) as caught:
        await rig.operator.act(TryAlerts())
    assert "address 1" in caught.value.cause and SECRET not in caught.value.cause


async def test_an_address_that_apprise_does_not_know_stops_the_start(tmp_path):
    with refused(Code.BAD_SETUP) as caught:
        await Rig(tmp_path, f'[alerts]\nurls = ["nonsense://{SECRET}"]\n{FROZEN_PAPER}').start()
    assert "address 1" in caught.value.cause and SECRET not in caught.value.cause


async def test_an_alert_to_loopback_passes_no_proxy_and_a_failed_one_names_the_variable(
    rig, inbox, monkeypatch
):
    monkeypatch.setenv("http_proxy", "socks://127.0.0.1:1")
    monkeypatch.setenv("no_proxy", "fd00::/8")
    await rig.restart()
    await rig.act(TryAlerts())
    await inbox.hears("Alerts reach you.")
    inbox.status = 500
    with refused(Code.BAD_SETUP) as refusal:
        await rig.act(TryAlerts())
    assert "http_proxy" in refusal.value.cause


@needs_sqlite
async def test_a_store_too_damaged_to_read_is_told(rig, inbox):
    await rig.stop()
    zero_page(rig.home.store_file, roots(rig.home.store_file)["journal_by_kind"])
    await rig.start()
    assert "is damaged" in await inbox.hears("store failing")
