"""The phone's listener, over HTTP with a passkey in software. tests/browser has the page itself."""

import asyncio
import re
import socket
from decimal import Decimal
from html import unescape

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from signoff_server.desk.approval.submit import Submission
from signoff_server.entry import verify_store
from signoff_server.phone import screens
from signoff_server.store.principals import all_phones
from signoff_shared.api import actions
from signoff_shared.api.drafts import CloseDraft, OrderDraft, ProtectDraft
from signoff_shared.codes import Code
from signoff_shared.signing import public_hex, recovery_key
from tests.support.alerts import allowed_push_service
from tests.support.faults import Hold, full_disk, trade_outside
from tests.support.phone import PRESENT, Phone, text_of, with_phone
from tests.support.rig import EVENT, PERP, Rig, eventually, refused, yes_to

SCREENS = ["/", "/positions", "/limits", "/history", "/requests/1", "/close?market=FED-CUT-1", "/phone"]


@pytest.fixture
async def rig(tmp_path):
    async with Rig(tmp_path, with_phone()) as rig:
        yield rig


@pytest.fixture
async def phone(rig):
    return await Phone(rig).pair()


@pytest.fixture
def service():
    with allowed_push_service() as service:
        yield service


async def test_it_approves_fewer_at_a_better_price_and_closes_and_the_audit_agrees(rig, phone):
    scout = await rig.add_agent()
    approved = await phone.approve(await scout.place(20, "0.65"), Decimal(10), limit_price=Decimal("0.63"))
    assert (approved.outcome, approved.decided_by) == ("10 filled", "operator:ana")
    await rig.tick()
    await phone.act(actions.Halt())
    closed = await phone.act_signed(yes_to(await rig.operator.draft(CloseDraft(market=EVENT))))
    assert "closed 10 YES" in closed.message and await rig.held() == {}
    assert all("on phone iPhone" in entry.summary for entry in await rig.journal("request.approved"))
    verdict = verify_store(rig.home, None)
    assert (verdict.problem, verdict.orders_sent) == (None, 2)


async def test_a_stranger_learns_nothing_and_finds_no_other_door(rig, phone):
    await (await rig.add_agent()).place()
    stranger = Phone(rig)
    assert len({await stranger.call(path) for path in [*SCREENS, "/pair"]}) == 1
    for token in ("", "guess", rig.identity.token):
        stranger.token = token
        paths = ["/news", "/push", *(f"/screens{path}" for path in SCREENS)]
        assert {(await stranger.send(path)).status_code for path in paths} == {401}
    with refused(Code.CREDENTIAL_REQUIRED):
        await stranger.act(actions.Halt())
    as_operator = {"Authorization": f"Bearer {rig.identity.token}"}
    for path, body in [("/mcp", {}), ("/api/v1/overview", None), ("/healthz", None), ("/metrics", None)]:
        assert (await phone.send(path, body, **as_operator)).status_code == 404


async def test_a_call_from_another_site_port_or_the_public_internet_is_refused(rig, phone):
    halt = {"action": {"do": "halt"}}
    origins = [{"Origin": origin} for origin in (None, "null", "http://localhost:1", "https://example.com")]
    for headers in [*origins, {"Host": "example.com"}, {"Tailscale-Funnel-Request": "?1"}]:
        assert (await phone.send("/actions", halt, **headers)).json()["code"] == Code.FORBIDDEN_HOST
    assert (await rig.operator.overview()).halts == []
    assert "frame-ancestors 'none'" in (await phone.send("/")).headers["content-security-policy"]


async def test_a_replayed_altered_or_unverified_assertion_sends_nothing(rig, phone):
    request = await (await rig.add_agent()).place(20)
    fewer, whole = await rig.approval(request, Decimal(5)), await rig.approval(request)
    other = await Phone(rig).pair()
    flaws = [
        {"flags": PRESENT},
        {"host": "example.com"},
        {"origin": "http://localhost:1"},
        {"crossOrigin": True},
    ]
    for sign in [*(lambda asked, flaw=flaw: phone.answer(asked, **flaw) for flaw in flaws), other.answer]:
        with refused(Code.SIGNATURE_INVALID):
            await phone.call("/signed-actions", sign(await phone.challenge(whole)))
    for_fewer = phone.answer(await phone.challenge(fewer))
    with refused(Code.SIGNATURE_INVALID):
        await phone.call("/signed-actions", for_fewer | {"challenge": await phone.challenge(whole)})
    late = phone.answer(await phone.challenge(whole))
    rig.clock.advance(121)
    with refused(Code.SIGNATURE_INVALID):
        await phone.call("/signed-actions", late)
    with refused(Code.SIGNATURE_REQUIRED):
        await phone.act(whole)
    assert rig.received() == []

    good = phone.answer(await phone.challenge(whole))
    await phone.call("/signed-actions", good)
    with refused(Code.SIGNATURE_INVALID):
        await phone.call("/signed-actions", good)
    assert len(rig.received()) == 1


async def test_it_cannot_loosen_resume_add_anyone_open_a_position_or_set_a_stop(rig, phone):
    request = await (await rig.add_agent()).place()
    forbidden = [
        actions.Resume(),
        actions.SetAgent(name="scout", changes={"approval": "auto"}),
        actions.AddAgent(name="more"),
        actions.AddOperator(name="bo", public_key=None, recovery_key=None),
        actions.PairPhone(name="more", passkey=next(iter(rig.desk.principals.phones.values())).passkey),
        actions.RevokeAgent(name="scout"),
        actions.Shutdown(),
        actions.Flatten(),
        yes_to(await rig.operator.draft(OrderDraft(market=EVENT, action="buy", count=1))),
        await rig.approval(request, stop_price=Decimal("0.5")),
    ]
    head = rig.desk.events.head
    for action in forbidden:
        for attempt in (phone.act, phone.act_signed):
            with refused(Code.SIGNATURE_REQUIRED):
                await attempt(action)
    opening = forbidden[-2]
    disguised = opening.proposal.model_copy(update={"purpose": "close"})
    with refused(Code.INVALID_ARGUMENT):
        await phone.act_signed(opening.model_copy(update={"proposal": disguised}))
    assert rig.desk.events.head == head


async def test_a_moved_market_and_expiry_bind_as_at_the_desk(rig, phone):
    request = await (await rig.add_agent()).place()
    seen = await rig.approval(request)
    await rig.move_price("0.40")
    with refused(Code.REVIEW_AGAIN):
        await phone.act_signed(seen)
    seen = await rig.approval(request)
    rig.clock.advance(900)
    with refused(Code.NOT_PENDING):
        await phone.act_signed(seen)


async def test_a_phone_and_its_desk_key_are_one_operator(rig, phone):
    bos = await Phone(rig).pair(await rig.add_operator("bo"))
    await rig.set_limits(None, two_operators_above_usd=1)
    request = await (await rig.add_agent()).place()
    assert (await phone.approve(request)).state == "pending"
    with refused(Code.SECOND_OPERATOR_REQUIRED):
        await rig.approve(request)
    assert (await bos.approve(request)).approved_by == ["ana", "bo"]
    assert len(rig.received()) == 1 and verify_store(rig.home, None).ok


@pytest.mark.parametrize("how", ["phone revoked", "operator revoked", "operator recovered"])
async def test_it_loses_its_session_alerts_half_approvals_and_unsent_approvals_at_once(
    rig, phone, service, how
):
    bo, scout = await rig.add_operator("bo"), await rig.add_agent()
    await rig.set_limits(None, two_operators_above_usd=10)
    half, at_desk, unsent = await scout.place(30), await scout.place(40), await scout.place(1)
    await phone.turn_alerts_on(service)
    await phone.approve(half)
    await rig.approve(at_desk)
    rig.stop_task("dispatch paper")
    approving = asyncio.create_task(phone.approve(unsent))
    await eventually(lambda: rig.journal("request.approved"))
    listening = asyncio.create_task(phone.send(f"/news?seq={rig.desk.events.head.seq}"))

    desk = rig.client(bo.token)
    if how == "phone revoked":
        await desk.act(actions.RevokePhone(name="iphone"))
    elif how == "operator revoked":
        await desk.act(actions.RevokeOperator(name="ana"), bo.key.unseal())
    else:
        key, spare = (public_hex(Ed25519PrivateKey.generate()) for _ in range(2))
        recovery = actions.Recover(public_key=key, recovery_key=spare)
        await desk.recover("ana", recovery, recovery_key(rig.recovery_code))

    assert (await listening).status_code == 401 and (await approving).state == "voided"
    with refused(Code.CREDENTIAL_INVALID):
        await phone.sign_in()
    waiting = [request.approved_by for request in (await desk.overview()).waiting]
    assert waiting == [[], ["ana"] if how == "phone revoked" else []]
    assert [(each.revoked, each.gets_alerts) for each in await desk.phones()] == [(True, False)]
    assert rig.received() == [] and verify_store(rig.home, None).ok


async def test_a_phone_that_is_revoked_while_its_approval_reads_the_book_sends_nothing(rig, phone):
    approval = await rig.approval(await (await rig.add_agent()).place())
    hold = Hold(rig.venue, "book")
    approving = asyncio.create_task(phone.act_signed(approval))
    await hold.reached.wait()
    await rig.operator.act(actions.RevokePhone(name=phone.name))
    hold.release()
    with refused(Code.SIGNATURE_INVALID):
        await approving
    assert rig.received() == []


async def test_a_link_works_once_and_opens_nothing_until_the_desk_signs(rig):
    phone, link = Phone(rig), await rig.operator.pairing_link()
    with refused(Code.SIGNATURE_INVALID):
        await phone.offer(link, flags=PRESENT)
    code = await phone.offer(link)
    with refused(Code.NOT_FOUND):
        await Phone(rig).offer(link)
    with refused(Code.CREDENTIAL_INVALID):
        await phone.call("/screens/")
    pairing = actions.PairPhone(name="mine", passkey=(await rig.operator.offered_passkey(code)).passkey)
    with refused(Code.SIGNATURE_REQUIRED):
        await rig.operator.act(pairing)
    assert await phone.call("/pair/state") == {"is_paired": False}
    await rig.act(pairing)
    assert "Nothing waits" in await phone.call("/screens/")
    with refused(Code.ALREADY_EXISTS):
        await phone.offer(await rig.operator.pairing_link())


async def test_a_link_ends_with_time_or_wrong_codes_and_a_watcher_gets_none(rig):
    link = await rig.operator.pairing_link()
    rig.clock.advance(600)
    with refused(Code.NOT_FOUND):
        await Phone(rig).offer(link)
    code = await (phone := Phone(rig)).offer(await rig.operator.pairing_link())
    for typed, answer in [("x", Code.INVALID_ARGUMENT)] * 2 + [("x", Code.NOT_FOUND), (code, Code.NOT_FOUND)]:
        with refused(answer):
            await rig.operator.offered_passkey(typed)
    with refused(Code.NOT_FOUND):
        await phone.call("/pair/state")
    with refused(Code.READ_ONLY):
        await rig.client((await rig.add_operator("eve", watch_only=True)).token).pairing_link()


async def test_a_sign_in_is_good_once_and_a_session_for_a_week(rig, phone):
    answer = phone.answer((await phone.call("/sign-in/challenge", {}))["challenge"])
    await phone.call("/sign-in", answer)
    for again in (answer, phone.answer(text_of(b"\x7f" * 56)), phone.answer("A")):
        with refused(Code.SIGNATURE_INVALID):
            await phone.call("/sign-in", again)
    rig.clock.advance(7 * 86_400)
    with refused(Code.CREDENTIAL_REQUIRED):
        await phone.call("/screens/")


async def test_it_signs_in_after_a_restart_and_halts_on_a_full_disk(rig, phone):
    await rig.restart()
    with full_disk():
        await phone.sign_in()
        assert "The halt binds all the same" in (await phone.act(actions.Halt())).unresolved[0]
        assert "HALTED" in await phone.call("/screens/")


async def test_every_screen_is_drawn_of_a_busy_desk_and_says_when_its_venue_is_down(rig, phone):
    scout = await rig.add_agent(max_order_usd=500, max_daily_loss_usd=50, max_exposure_usd=900)
    await rig.set_limits(max_daily_loss_usd=70, max_event_usd=800)
    await rig.set_limits(None, two_operators_above_usd=400)
    await rig.approve(await scout.place(20))
    await rig.carry_out(ProtectDraft(market=EVENT, stop_price=Decimal("0.50")))
    await trade_outside(rig, 7, "0.63")
    await scout.place(5, "41.20", symbol=PERP, action="sell")
    await scout.submit(
        Submission(await scout.intent(1, "0.60"), None, batched=(await scout.intent(2, "0.61"),))
    )
    await rig.tick()

    async def words(path):
        return " ".join(unescape(re.sub("<[^>]*>", "", await phone.call(f"/screens{path}"))).split())

    for path, expected in {
        "/requests/2": ["SELL 5 at $41.20", "can lose more", "$41.20 or higher"],
        "/requests/3": ["Order 2: BUY 2 YES at $0.61", "2 orders · $1.82 in all"],
        "/positions": ["27 YES", "scout: 20 YES", "outside: 7 YES", "stop $0.50 (at worst $0.45) on 20"],
        "/close?market=1&owner=outside&count=3": ["SELL 3 YES", "Your close of an outside position"],
        "/close?market=1&side=maybe": ["There is no such position"],
        "/requests/99": ["There is no request 99", "Halt now"],
        "/limits": ["Loss today$0.33 of $70", "Loss today$0.33 of $50", "of $900", "of $800", "above $400"],
    }.items():
        shown = await words(path)
        assert [each for each in expected if each not in shown] == [], shown

    await rig.set_fault("down")
    rig.clock.advance(180)
    await rig.tick()
    assert "Not current: last read 3 min ago" in await words("/")
    assert ["with passkey" in await words(path) for path in ("/requests/2", "/close?market=1")] == [
        False,
        False,
    ]


async def test_malformed_calls_are_refused_with_a_cause(rig, phone):
    good = phone.answer((await phone.call("/sign-in/challenge", {}))["challenge"])
    secret = (await rig.operator.pairing_link()).url.partition("#")[2]
    made = dict.fromkeys(("credential_id", "client_data", "attestation"), "AAAAA") | {"secret": secret}
    garbled = [good | {"assertion": good["assertion"] | {name: "AAAAA"}} for name in good["assertion"]]
    for path in (
        "/sign-in",
        "/pair/offer",
        "/actions",
        "/signed-actions/challenge",
        "/signed-actions",
        "/push",
    ):
        for body in ([], {"action": 1}, {"secret": "x" * 300_000}, made, *garbled):
            assert 400 <= (await phone.send(path, body)).json()["status"] < 500, (path, body)


async def test_agent_text_stays_text_on_every_screen(rig, phone):
    scout, words = await rig.add_agent(), '<img src=x>"{{ 7*7 }}\u202e'
    request = await scout.place(rationale=words)
    shown = [await phone.call("/screens/requests/1")]
    await rig.act(yes_to(await rig.operator.ticket(request.pending_id), note=words))
    await rig.operator.act(actions.Halt(reason=words))
    shown += [await phone.call(f"/screens{path}") for path in SCREENS]
    assert not any("<img" in html or "\u202e" in html for html in shown)
    assert all("&lt;img src=x&gt;&#34;{{ 7*7 }}\\u202e" in shown[index] for index in (0, 1, 5))


@pytest.mark.parametrize(
    ("query", "said"),
    [
        ("count=1,5", "is not an amount"),
        ("count=11", "10"),
        ("limit=0.64", "0.63"),
        ("limit=cheap", "not a price"),
    ],
)
async def test_a_change_that_cannot_be_made_offers_no_approval(rig, phone, query, said):
    await (await rig.add_agent()).place()
    html = await phone.call(f"/screens/requests/1?{query}")
    assert said in html.partition('role="alert">')[2].partition("</p>")[0]
    assert 'id="sign-' not in html and 'id="reject-1"' in html


async def test_a_request_can_be_rejected_while_its_venue_hangs(rig, phone, monkeypatch):
    await (await rig.add_agent()).place()
    monkeypatch.setattr(screens, "FIRST_LOOK_WAIT_S", 0.01)
    hold = Hold(rig.venue, "book")
    rig.clock.advance(60)
    html = await phone.call("/screens/requests/1?first")
    hold.release()
    assert "Reading the book" in html and 'id="reject-1"' in html and 'id="sign-' not in html


async def test_a_subscription_is_one_phones_and_only_at_a_push_service(rig, phone, service):
    async def endpoints():
        return [row.push_endpoint for row in await rig.desk.store.read(all_phones)]

    with refused(Code.INVALID_ARGUMENT):
        await phone.call("/push", service.subscription | {"endpoint": f"{rig.url}/healthz"})
    await phone.turn_alerts_on(service)
    again = await Phone(rig).pair()
    await again.turn_alerts_on(service)
    assert await endpoints() == [None, service.endpoint]
    await again.call("/push/off", {})
    assert await endpoints() == [None, None]


async def test_the_server_does_not_start_while_something_else_holds_the_phones_port(rig):
    port = rig.desk.config.phone.port
    await rig.stop()
    with socket.create_server(("127.0.0.1", port)), refused(Code.BAD_SETUP) as caught:
        await rig.start()
    assert "phone.port" in caught.value.hint
