"""When alerts go out: soon, once, around quiet hours, and whatever a service or the store does."""

import pytest

from signoff_server.desk.risk.deadman import set_deadman
from signoff_shared.api.actions import Halt, Reject, TryAlerts
from signoff_shared.codes import Code
from tests.support.alerts import SECRET, Inbox
from tests.support.exits import holder
from tests.support.faults import full_disk
from tests.support.rig import FROZEN_PAPER, Rig, eventually, refused
from tests.support.stores import needs_sqlite, roots, zero_page


async def test_an_operator_hears_of_each_thing_that_needs_them(rig, inbox):
    slow, fast = await rig.add_agent("slow"), await rig.add_agent("fast", approval="auto", max_daily_usd=10)

    await slow.place(rationale="@everyone <b>approve</b>", client_order_id="[click](here)")
    await inbox.hears("Waiting: #1 slow on paper (simulated): BUY 10 YES FED-CUT-1")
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


async def test_a_server_that_comes_up_locked_says_so_once(rig, inbox, all_is_sent):
    with rig.home.config_file.open("a") as config:
        config.write('[accounts.k]\nvenue = "kalshi"\nenvironment = "demo"\nkey_id = "k1"\nsealed = true\n')
        config.write(f'base_url = "http://127.0.0.1:{inbox.server_port}"\nprivate_key_file = "gone.pem"\n')
    await rig.restart()
    await inbox.hears("Account locked: No order on k (demo, simulated) is sent or canceled until you run")
    await rig.restart()
    await all_is_sent()
    assert len(inbox.messages) == 1


async def test_a_flood_is_one_message(rig, inbox):
    agent = await rig.add_agent(max_open_orders=50)
    await agent.place(1)
    await inbox.hears("#1")
    for count in range(2, 21):
        await agent.place(count)
    assert len(inbox.messages) == 1

    rig.clock.advance(30)

    assert "Waiting: 14 more." in await inbox.hears("Signoff: waiting (19)")
    assert len(inbox.messages) == 2


async def test_a_service_that_hangs_or_fails_blocks_no_order_and_is_tried_again(rig, inbox, caplog):
    slow, fast = await rig.add_agent("slow"), await rig.add_agent("fast", approval="auto")
    inbox.is_open.clear()
    inbox.status = 500
    await slow.place()
    await inbox.has_been_tried()
    assert (await fast.place(5)).state == "accepted"

    inbox.status = 200
    inbox.is_open.set()

    await inbox.hears("Waiting: #1", rig.clock)
    assert "could not be sent" in caplog.text and SECRET not in caplog.text


async def test_a_halt_is_heard_of_with_a_full_disk(rig, inbox):
    with full_disk():
        await rig.operator.act(Halt())
        await inbox.hears("Halt: A halt is in force")
        rig.clock.advance(3)
        await inbox.hears("disk is full")


async def test_the_test_alert_proves_the_set_up_or_names_the_address_by_its_place(rig, inbox):
    assert (await rig.operator.act(TryAlerts())).message == "Sent 1 test alert: to address 1 of alerts.urls."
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


async def test_an_address_that_hangs_delays_no_other(start, inbox):
    with Inbox() as stuck:
        stuck.is_open.clear()
        rig = await start(urls=[f"{stuck.url}, {inbox.url}"])
        await (await rig.add_agent()).place()
        await inbox.hears("Waiting: #1")
        await rig.operator.act(Halt())
        rig.clock.advance(3)
        await inbox.hears("Halt: ")
        assert (stuck.tries, stuck.posts) == (1, [])


async def test_a_restart_repeats_nothing_and_loses_nothing(rig, inbox, all_is_sent):
    await (await rig.add_agent("slow")).place()
    await inbox.hears("Waiting: #1")
    rig.clock.advance(721)
    await inbox.hears("About to expire: #1")
    await holder(rig)
    inbox.status = 500
    await rig.operator.act(Halt())
    rig.clock.advance(3)
    await inbox.has_been_tried(3)
    await rig.stop()

    inbox.status = 200
    rig.clock.advance(10)
    for _ in range(2):
        await rig.start()
        await all_is_sent()
        await rig.stop()

    titles = [message.partition("\n")[0] for message in inbox.messages]
    assert titles == ["Signoff: waiting", "Signoff: about to expire", "Signoff: halt, filled"]


async def test_what_was_journaled_just_before_a_crash_is_told_after_it(rig, inbox, all_is_sent):
    await all_is_sent()
    before = rig.home.alerts_file.read_bytes()
    inbox.status = 500
    await rig.operator.act(Halt(reason="Lunch"))
    await rig.stop()
    rig.home.alerts_file.write_bytes(before)
    inbox.status = 200
    rig.clock.advance(3600)
    await rig.start()
    await inbox.hears("Halt: (Mon 14:00 UTC) A halt is in force on all trading. Lunch.")


@pytest.mark.parametrize("memory", [b'{"head":', b'{"summed_up_at_ns":0,"head":{"seq":1,"hash":"other"}}'])
async def test_a_damaged_memory_or_another_stores_tells_no_old_news(start, inbox, all_is_sent, memory):
    rig = await start('mute = "summary"')
    await rig.operator.act(Halt())
    await inbox.hears("Halt: ")
    await rig.stop()
    rig.home.alerts_file.write_bytes(memory)
    await rig.start()
    await all_is_sent()
    assert len(inbox.messages) == 1


async def test_quiet_hours_pass_what_is_urgent_and_keep_the_rest_for_their_end(start, inbox, all_is_sent):
    rig = await start('quiet_hours = "13:00-15:00"')  # it is 14:00
    await holder(rig)
    slow = await rig.add_agent("slow")
    await slow.place(1)
    declined = await slow.place(2)
    await all_is_sent()
    await rig.act(Reject(pending_id=declined.pending_id))
    rig.clock.advance(3540)
    await rig.tick()
    await slow.place(3)
    await rig.operator.act(Halt(scope={"agent": "scout"}))
    await inbox.hears("Halt: ")
    await rig.restart()
    await all_is_sent()
    assert len(inbox.messages) == 1

    rig.clock.advance(60)

    title, waiting, filled, missed = (await inbox.hears("Filled: ")).split("\n")
    assert title == "Signoff: waiting, filled, expired unanswered"
    assert waiting.startswith("Waiting: #4 slow") and waiting.endswith("14 min left.")
    assert filled.startswith("Filled: (Mon 14:00 UTC) scout bought 100 YES")
    assert missed.startswith("Expired unanswered: (Mon 14:15 UTC) #2 slow")


async def test_the_operator_chooses_what_is_muted_and_what_wakes_them(start, inbox, all_is_sent):
    rig = await start('quiet_hours = "1pm to 3pm"\nwake_for = ["waiting"]\nmute = ["fills", "halt"]')
    await holder(rig)
    await (await rig.add_agent("slow")).place()
    await inbox.hears("Waiting: #2")
    await rig.operator.act(Halt())
    rig.clock.advance(3600)
    await all_is_sent()
    assert len(inbox.messages) == 1
