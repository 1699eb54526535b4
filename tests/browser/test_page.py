"""The phone's page, by touch."""

import asyncio
import json
import re
from decimal import Decimal

import pytest
from playwright.async_api import expect

from signoff_server.entry import verify_store
from signoff_shared.api import actions
from tests.support.alerts import allowed_push_service
from tests.support.rig import eventually

pytestmark = pytest.mark.asyncio(loop_scope="session")


async def tap_twice(phone, name):
    """The second tap lands on whatever the first one brought up."""
    target = await phone.target(name)
    await expect(target).to_be_enabled()
    await phone.settled()
    box = await target.bounding_box()
    touch = {"x": box["x"] + box["width"] / 2, "y": box["y"] + box["height"] / 2}
    await phone.page.touchscreen.tap(**touch)
    await phone.page.touchscreen.tap(**touch)


async def test_approve_fewer_at_a_better_price_then_cancel_close_and_halt(rig, phone):
    scout = await rig.add_agent()
    await phone.open(held := await scout.place(20))
    await phone.sees("Can lose $12.73", "20 would fill at $0.63")
    await phone.tap("Approve")
    await phone.tap("Approve with passkey")
    await phone.sees("20 filled", "Approved by ana")

    await phone.tap("Done")
    await phone.open(resting := await scout.place(40, "0.62"))
    for button in ("Change", "½", "$0.61", "Show the ticket"):
        await phone.tap(button)
    await phone.sees("BUY 20 YES at $0.61", "of 40 at $0.62 asked")
    await phone.tap("Approve")
    await phone.settled()
    await phone.sheet.get_by_text("Add a note").tap()
    await phone.sheet.get_by_label("Note").fill("Join the bid.")
    await phone.tap("Approve with passkey")
    await phone.sees("20 resting", "Join the bid.")
    assert (await rig.read(resting)).legs[0].order.limit_price == Decimal("0.61")

    for button in ("Done", "Positions", re.compile("Cancel order"), "Cancel the order"):
        await phone.tap(button)
    await phone.sees("1 order canceled.")
    for button in ("Halt", "Halt now"):
        await phone.tap(button)
    await phone.sees("HALTED")
    for button in (re.compile("Close 20 YES"), "Close position", "Close with passkey"):
        await phone.tap(button)
    await phone.sees("closed 20 YES of FED-CUT-1 at $0.61")
    assert await rig.held() == {} and (await rig.read(held)).decided_by == "operator:ana"
    verdict = verify_store(rig.home, None)
    assert (verdict.problem, verdict.orders_sent) == (None, 3)


async def test_a_double_tap_decides_nothing_else_and_a_reason_reaches_the_agent(rig, phone):
    scout = await rig.add_agent()
    one, other = await scout.place(1), await scout.place(2)
    await phone.open(one)
    await tap_twice(phone, "Approve")
    await phone.tap("Back")
    await phone.tap("Reject")
    await phone.tap("Too large")
    await tap_twice(phone, "Reject")
    await phone.sees("Rejected by ana")
    assert ((await rig.read(one)).reason, (await rig.read(other)).state) == ("Too large", "pending")
    assert rig.received() == []


async def test_a_list_that_has_just_moved_takes_no_tap_and_holds_up_no_halt(rig, phone):
    scout = await rig.add_agent()
    top, second = await scout.place(1), await scout.place(2)
    await phone.page.locator("#request-2").wait_for()
    await phone.settled()
    # From inside the page, so that a slow machine cannot make the tap late.
    await phone.page.evaluate("""() => document.addEventListener("drawn", function tap() {
        if (document.getElementById("request-1")) return;
        document.removeEventListener("drawn", tap);
        document.getElementById("request-2").click();
        window.landedOn = location.pathname;
    })""")
    await rig.operator.act(actions.Reject(pending_id=top.pending_id))
    assert await eventually(lambda: phone.page.evaluate("window.landedOn")) == "/"

    await phone.tap("Halt")
    await expect(await phone.target("Halt now")).to_be_enabled()
    await phone.settled()
    await phone.page.evaluate("""() => document.addEventListener("drawn", function tap() {
        if (document.getElementById("request-2")) return;
        document.removeEventListener("drawn", tap);
        document.querySelector("#sheet .danger").click();
    })""")
    await rig.operator.act(actions.Reject(pending_id=second.pending_id))
    await phone.sees("HALTED")


async def test_a_request_that_is_decided_elsewhere_closes_its_sheet_and_says_by_whom(rig, phone):
    bo = await rig.add_operator("bo")
    await phone.open(request := await (await rig.add_agent()).place())
    await phone.tap("Approve")
    await rig.client(bo.token).act(actions.Reject(pending_id=request.pending_id, reason="Not today"))
    await phone.sees("Rejected by bo", "Not today", "nothing was sent from here")
    await expect(phone.sheet).to_have_count(0)


async def test_a_new_warning_must_be_read_and_its_count_typed(rig, phone):
    await phone.open(await (await rig.add_agent()).place(12))
    await phone.tap("Approve")
    await rig.move_price("0.40")
    rig.clock.advance(10)
    await phone.sees("Read it again", "Warning")
    await phone.tap("Approve")
    count = phone.sheet.get_by_label("type the count")
    await count.fill("12")
    await expect(await phone.target("Approve with passkey")).to_be_enabled()
    await count.fill("120")
    await expect(await phone.target("Approve with passkey")).to_be_disabled()
    await count.fill("12")
    await phone.tap("Approve with passkey")
    await phone.sees("12 filled")


async def test_a_passkey_that_did_not_verify_or_signs_badly_sends_nothing(rig, phone):
    await phone.open(await (await rig.add_agent()).place())
    for flaw in ("isBadUV", "isBogusSignature"):
        await phone.cdp.send("WebAuthn.setResponseOverrideBits", phone.authenticator | {flaw: True})
        await phone.tap("Approve")
        await phone.tap("Approve with passkey")
        await phone.sees("That is not this phone's passkey on these terms")
    assert rig.received() == []


async def test_with_no_connection_it_shows_no_figure_and_a_link_survives_signing_in(rig, phone):
    scout = await rig.add_agent()
    await phone.sees("Nothing waits")
    request = await scout.place()
    await phone.sees("1 waiting")
    await phone.open(request)
    await phone.tap("Approve")
    await phone.page.evaluate("navigator.serviceWorker.ready")
    await rig.stop()
    await phone.sees("No connection")
    assert not re.findall(r"\$|1 waiting", await phone.text())
    await phone.page.reload()
    await phone.sees("No connection")

    await rig.start()
    await phone.tap("Sign in with your passkey")
    await phone.sees("Request #1", "BUY 10 YES")
    await rig.operator.act(actions.RevokePhone(name="Android"))
    await phone.sees("not paired, or was revoked")
    assert "scout" not in await phone.page.content()


async def test_hostile_text_stays_text_and_every_screen_fits_320_px_with_large_named_targets(rig, phone):
    words = "<img src=x onerror=alert(1)>\u202e" + "W" * 300
    scout = await rig.add_agent("a" * 32, max_order_usd=Decimal(900))
    await rig.approve(await scout.place(1000, rationale=words))
    await rig.approve(await scout.place(5, "0.60"))
    await scout.place(rationale=words)
    await rig.add_agent("other")
    await rig.operator.act(actions.Halt(scope={"agent": "other"}, reason=words))
    await rig.tick()
    await phone.page.set_viewport_size({"width": 320, "height": 568})
    for path in (
        "/",
        "/positions",
        "/limits",
        "/history",
        "/phone",
        "/close?market=FED-CUT-1",
        "/requests/1",
        "/requests/3",
    ):
        await phone.page.goto(rig.desk.config.phone.url + path)
        await phone.page.locator("[data-state=live]").wait_for()
        faults = await phone.page.evaluate("""() => [
            document.documentElement.scrollWidth > 320 && "too wide",
            document.querySelector("#screen img") && "markup",
            ...[...document.querySelectorAll("#screen :is(a, button, summary)")].map((each) => {
                const { width, height } = each.getBoundingClientRect();
                const isNamed = each.ariaLabel || each.innerText;
                return (Math.min(width, height) < 44 || !isNamed) && each.outerHTML;
            }),
        ].filter(Boolean)""")
        assert faults == [], path
    await phone.sees("<img src=x onerror=alert(1)>\\u202e")


# The browser's own would call its maker's push service.
PUSH_MANAGER = """(given) => {
    let held = null;
    PushManager.prototype.getSubscription = async () => held;
    PushManager.prototype.subscribe = async (options) => held = {
        options,
        toJSON: () => ({ endpoint: given.endpoint, keys: given }),
        unsubscribe: async () => { held = null; },
    };
}"""


async def test_alerts_turn_on_and_off_and_a_push_shows_as_text_that_leads_only_here(rig, phone):
    page, url = phone.page, rig.desk.config.phone.url
    await page.context.grant_permissions(["notifications"])
    with allowed_push_service() as service:
        await page.evaluate(PUSH_MANAGER, service.subscription)
        await phone.tap("This phone")
        for switch, is_on in (("on", True), ("off", False)):
            await phone.tap(f"Turn alerts {switch}")
            await phone.sees(f"Turn alerts {'off' if is_on else 'on'}")
            assert [each.gets_alerts for each in await rig.operator.phones()] == [is_on]

    known = asyncio.Queue()
    phone.cdp.on(
        "ServiceWorker.workerRegistrationUpdated",
        lambda event: [*map(known.put_nowait, event["registrations"])],
    )
    await phone.cdp.send("ServiceWorker.enable")
    worker = {"origin": url, "registrationId": (await known.get())["registrationId"]}
    read_back = """async () => (await (await navigator.serviceWorker.ready).getNotifications())
        .map((each) => [each.title, each.body, each.data.url])"""
    for link, leads_to in [(f"{url}/requests/1", f"{url}/requests/1"), (f"{url}0/x", f"{url}/")]:
        alert = {"title": "<b>scout</b>", "body": "BUY 10", "url": link, "tag": "1"}
        await phone.cdp.send("ServiceWorker.deliverPushMessage", worker | {"data": json.dumps(alert)})

        async def is_shown(leads_to=leads_to):
            await asyncio.sleep(0.2)  # reading them while one is being shown can lose it
            return await page.evaluate(read_back) == [["<b>scout</b>", "BUY 10", leads_to]]

        await eventually(is_shown)

    [service_worker] = page.context.service_workers
    await service_worker.evaluate("url => show(url).catch(() => {})", f"{url}/limits")
    await phone.sees("Daily caps start again")


async def test_a_request_is_pushed_to_the_pages_subscription_and_its_link_opens_the_ticket(rig, phone):
    page, scout = phone.page, await rig.add_agent()
    await page.context.grant_permissions(["notifications"])
    with allowed_push_service() as service:
        await page.evaluate(PUSH_MANAGER, service.subscription)
        await phone.tap("This phone")
        await phone.tap("Turn alerts on")
        await phone.sees("Alerts are on.")
        service.server_key = await page.evaluate("""async () => {
            const { options } = await (await navigator.serviceWorker.ready).pushManager.getSubscription();
            return (await import("/static/server.js")).toText(options.applicationServerKey);
        }""")
        await phone.tap("Sign out")
        await scout.place(7)

        async def pushed():
            rig.clock.advance(1)  # the news of its pairing may have gone just before
            return next((each for each in await service.shows(0) if each["tag"] == "request-1"), None)

        alert = await eventually(pushed)
    assert "#1 scout on paper (simulated): BUY 7 YES FED-CUT-1" in alert["body"]

    await page.goto(alert["url"])
    await phone.sees("Sign in with your passkey")
    assert "scout" not in await page.content()
    await phone.tap("Sign in with your passkey")
    await phone.sees("Request #1", "BUY 7 YES at $0.63")
