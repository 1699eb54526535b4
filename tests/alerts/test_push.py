"""Web Push, against a stand-in that checks the VAPID signature and decrypts as a browser does."""

import asyncio
import json
import socket
from shutil import rmtree

import pytest

from signoff_server import entry
from signoff_server.alerts.messages import Message
from signoff_server.alerts.push import payloads
from signoff_server.desk.context import push
from signoff_server.doctor import examine
from signoff_server.store.principals import current_phones
from signoff_shared.api.actions import Halt, RevokePhone, TryAlerts
from signoff_shared.clock import SECOND_NS
from signoff_shared.codes import Code
from tests.support.alerts import PAGE, SECRET, PushService, Service, allowed_push_service, base64url
from tests.support.phone import Phone, with_phone
from tests.support.rig import Rig, refused
from tests.support.stores import needs_sqlite


@pytest.fixture
def phone():
    with allowed_push_service() as service:
        yield service


@pytest.fixture
async def rig(start, phone, all_is_sent):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    rig = await start(f'amounts = true\n[phone]\nurl = "{PAGE}"\nport = {port}')
    await phone.subscribe(rig)
    await all_is_sent()
    return rig


async def findings(rig):
    found = (await asyncio.to_thread(examine, rig.home, rig.clock)).home
    return {each.check: each for each in found}


async def test_a_waiting_request_reaches_the_phone_and_links_to_its_ticket(rig, phone, inbox):
    scout = await rig.add_agent()
    await scout.place()
    [shown] = await phone.shows(1)
    rig.clock.advance(721)
    reminder = (await phone.shows(2))[1]

    assert (shown["url"], shown["tag"], reminder["tag"]) == (f"{PAGE}/requests/1", "request-1", "request-1")
    assert shown["body"].startswith("Waiting: #1 scout on paper (simulated): BUY 10 YES FED-CUT-1 (")
    assert shown["body"].endswith(" at $0.63, $6.30. 15 min left.")
    assert await inbox.hears("Waiting") == f"{shown['title']}\n{shown['body']}\n{shown['url']}"
    first, second = phone.posts
    assert [(post.headers["TTL"], post.headers["Urgency"]) for post in phone.posts] == [
        ("900", "high"),
        ("179", "high"),
    ]
    claims = phone.claims(first)
    assert claims["sub"] == PAGE and 0 < claims["exp"] - rig.clock() // SECOND_NS < 24 * 3600
    assert first.headers["Authorization"] == second.headers["Authorization"]
    assert first.body[:86] != second.body[:86] and b"scout" not in first.body


async def test_a_few_requests_are_a_notification_each_and_more_are_one(rig, phone):
    scout = await rig.add_agent(max_open_orders=50)
    await scout.place(1)
    await phone.shows(1)
    for counts, total in (((2, 3), 3), ((4, 5, 6, 7), 4)):
        for count in counts:
            await scout.place(count)
        rig.clock.advance(30)
        shown = await phone.shows(total)
    assert [each["url"].removeprefix(PAGE) for each in shown] == [*(f"/requests/{n}" for n in (1, 2, 3)), "/"]
    assert shown[3]["title"] == "Signoff: waiting (4)"


@pytest.mark.parametrize("status", [404, 410])
async def test_a_subscription_that_is_gone_is_dropped_and_that_is_told(rig, phone, inbox, status, caplog):
    phone.status = status
    await rig.operator.act(Halt())
    await inbox.hears("Alerts no longer reach ana's phone pixel.", rig.clock)
    [row] = await rig.desk.store.read(current_phones)
    assert (row.push_endpoint, phone.tries) == (None, 1) and SECRET not in caplog.text
    assert (await findings(rig))["push"].verdict == "warning"
    assert "Alerts are off on ana's phone pixel." in (await rig.act(TryAlerts())).message


async def test_a_service_that_fails_is_tried_again_and_a_redirect_is_not_followed(rig, phone, all_is_sent):
    with Service() as elsewhere:
        phone.status, phone.answer_headers = 307, {"Location": f"{elsewhere.origin}/"}
        await rig.operator.act(Halt())
        await phone.has_been_tried()
        await all_is_sent()
        phone.status = 201
        rig.clock.advance(30)
        assert [each["title"] for each in await phone.shows(1)] == ["Signoff: halt"]
        assert elsewhere.tries == 0


async def test_an_endpoint_that_was_edited_in_the_store_gets_no_post(rig, phone):
    with Service() as elsewhere:
        await rig.desk.store.write(
            lambda tx: setattr(current_phones(tx)[0], "push_endpoint", f"{elsewhere.origin}/send")
        )
        with refused(Code.BAD_SETUP) as caught:
            await rig.act(TryAlerts())
        assert "did not reach ana's phone pixel" in caught.value.cause and elsewhere.tries == 0
        assert "It was sent to address 1" in caught.value.cause


async def test_a_revoked_phone_hears_nothing_more(rig, phone, inbox, all_is_sent):
    await rig.act(RevokePhone(name="pixel"))
    await inbox.hears("Phone: Revoked phone pixel of ana.")
    await rig.operator.act(Halt())
    await inbox.hears("Halt", rig.clock)
    await all_is_sent()
    assert phone.tries == 0


@needs_sqlite
async def test_a_backup_holds_no_push_key_and_a_phone_subscribes_again(tmp_path, phone, inbox):
    backup, config = tmp_path / "backup", f"[alerts]\nurls = {[inbox.url]}\namounts = true\n{with_phone()}"
    async with Rig(tmp_path / "home", config) as rig:
        await (handset := await Phone(rig).pair()).turn_alerts_on(phone)
        assert rig.home.push_key_file.stat().st_mode & 0o777 == 0o600
        await asyncio.to_thread(entry.back_up, rig.home, backup)
        [secret] = json.loads(rig.home.push_key_file.read_bytes()).values()
        assert secret.encode() not in backup.read_bytes()
        await rig.stop()
        assert not any("phone" in note for note in entry.restore(rig.home, backup).notes)

        rmtree(rig.home.path)
        assert "until you open Signoff on it" in entry.restore(rig.home, backup).notes[-1]
        restored = rig.home.config_file.read_text()
        assert "amounts = true" in restored and SECRET not in restored
        rig.home.config_file.write_text(restored.replace("[alerts]", f"[alerts]\nurls = {[inbox.url]}"))
        await rig.start()
        await inbox.hears("Alerts no longer reach ana's phone iPhone.", rig.clock)
        assert [each.gets_alerts for each in await rig.operator.phones()] == [False]

        phone.posts.clear()
        await handset.sign_in()
        await handset.turn_alerts_on(phone)
        await rig.act(TryAlerts())
        assert [each["title"] for each in await phone.shows(1)] == ["Signoff: test"]


async def test_a_damaged_key_is_not_replaced_and_doctor_says_so(rig, phone):
    found = await findings(rig)
    assert [found[check].verdict for check in ("alerts", "push", "push key")] == ["ok"] * 3
    assert SECRET not in str(found)

    rig.home.push_key_file.write_text('{"p256')
    with refused(Code.BAD_SETUP):
        push.vapid_public_key(rig.home)
    with refused(Code.BAD_SETUP) as caught:
        await rig.act(TryAlerts())
    assert "push-key.json cannot be read" in caught.value.cause
    assert (await findings(rig))["push"].verdict == "failed"


def test_a_long_message_goes_in_parts_and_whole():
    lines = [f"{number} " + "選" * 400 for number in range(20)]
    parts = list(payloads(Message("Signoff: halt", lines, tag="halt")))
    shown = [json.loads(part) for part in parts]
    assert max(map(len, parts)) <= 3993 and len({each["tag"] for each in shown}) == len(parts) == 10
    assert "\n".join(each["body"] for each in shown).split("\n") == lines


@pytest.fixture(scope="module")
def keys():
    with PushService() as service:
        return list(service.keys.values())


@pytest.mark.parametrize(
    "endpoint",
    [
        "https://web.push.apple.com/QGx-y_z",
        "https://fcm.googleapis.com/fcm/send/dA:APA91b",
        "https://updates.push.services.mozilla.com/wpush/v2/gAAAAA==",
        "https://wns2-par02p.notify.windows.com/w/?token=BQ%2bYA",
    ],
)
def test_the_browsers_own_services_are_known(keys, endpoint):
    assert endpoint.startswith(push.check_subscription(endpoint, *keys).origin + "/")


@pytest.mark.parametrize(
    "endpoint",
    [
        "",
        "http://fcm.googleapis.com/a",
        "https://127.0.0.1/a",
        "https://fcm.googleapis.com:8443/a",
        "https://fcm.googleapis.com.example.test/a",
        "https://fcm.googleapis.com@example.test/a",
        "https://example.test/.push.apple.com/a",
        "https://fcm.googleapis.com\\@example.test/a",
        "https://fcm.googleapis.com/a\n",
        "https://fcm.googleapis.com/" + "a" * 3000,
    ],
    ids=lambda endpoint: endpoint[:50],
)
def test_any_other_endpoint_is_refused(keys, endpoint):
    with refused(Code.INVALID_ARGUMENT):
        push.check_subscription(endpoint, *keys)


def test_keys_that_cannot_be_encrypted_to_are_refused(keys):
    point, auth = keys
    for bad in (("", auth), (base64url(b"\4" + bytes(64)), auth), ("é", auth), (point, auth[:8])):
        with refused(Code.INVALID_ARGUMENT):
            push.check_subscription("https://fcm.googleapis.com/a", *bad)
