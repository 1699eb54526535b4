import asyncio

import pytest

from signoff_console.cli import connection
from signoff_shared.api.actions import Halt
from signoff_shared.policy import Scope
from tests.support.relay import Relay


@pytest.fixture
async def resting(rig):
    """One order of an agent named maker, resting at the venue."""
    maker = await rig.add_agent("maker", approval="auto")
    return (await maker.place(10, "0.50")).legs[0].order


async def test_halt_needs_no_passphrase_and_resume_does(signoff, rig, resting, passphrase):
    waiting = await (await rig.add_agent()).place()

    halted = await signoff("halt --reason 'odd prices'", COLUMNS=40)

    assert max(map(len, halted.output.splitlines())) <= 40
    assert await rig.venue.open_orders() == []
    assert (await rig.read(waiting)).state == "voided"
    assert "odd prices" in (await signoff("status")).words
    await signoff("resume", status=1)
    assert (await signoff("status --json")).json["state"] == "halted"
    await signoff("resume", passphrase)
    assert (await signoff("status --json")).json["state"] == "trading"


async def test_resume_does_not_lift_a_halt_that_came_during_its_prompt(signoff, rig, passphrase, monkeypatch):
    loop = asyncio.get_running_loop()
    await signoff("halt")

    def halt_and_answer(*_, **__):
        asyncio.run_coroutine_threadsafe(bo.act(Halt(scope=Scope(), reason="Bad fills")), loop).result()
        return passphrase

    monkeypatch.setattr(connection, "ask", halt_and_answer)
    async with rig.client((await rig.add_operator("bo")).token) as bo:
        assert "Bad fills" in (await signoff("resume", status=1)).words
    assert (await rig.operator.overview()).state == "halted"


async def test_a_narrow_halt_names_the_command_that_lifts_it(signoff, rig, resting):
    assert "`signoff resume --agent maker`" in (await signoff("halt --agent maker --reduce-only")).words

    [halt] = (await rig.operator.overview()).halts
    assert (halt.scope.agent, halt.level) == ("maker", "reduce_only")
    await signoff("resume --agent maker")
    assert (await rig.operator.overview()).halts == []


async def test_a_halt_that_would_cover_nothing_is_refused(signoff, resting):
    assert "Did you mean maker?" in (await signoff("halt --agent makr", status=1)).words
    assert "not both" in (await signoff("halt --agent maker --account paper", status=1)).words


async def test_a_halt_lists_what_it_could_not_cancel(signoff, rig, resting):
    await rig.set_fault("down")

    halted = await signoff("halt", status=3, COLUMNS=40)

    assert f"Order {resting.order_id}: BUY 10 YES at $0.50 on FED-CUT-1" in halted.words
    assert max(map(len, halted.output.splitlines())) <= 40
    assert "1 order may still fill" in (await signoff("status")).words


async def test_cancel_takes_the_ids_that_status_shows(signoff, rig, resting):
    assert f"{resting.order_id} maker paper BUY 10 YES" in (await signoff("status")).words

    await signoff("cancel 99", status=1)
    refusal = await signoff(f"cancel '#{resting.order_id}'", status=2)
    assert "names a request, not an order. `signoff status` lists" in refusal.words
    assert "#" not in (await signoff("cancel five", status=2)).words
    assert len(await rig.venue.open_orders()) == 1

    await signoff(f"cancel {resting.order_id}")

    assert await rig.venue.open_orders() == []


async def test_shutdown_refuses_while_an_order_rests(signoff, rig, resting, passphrase):
    assert "--leave-orders" in (await signoff("shutdown", status=1)).words
    await signoff("shutdown --leave-orders", status=1)
    assert not rig.desk.stopping.is_set()

    await signoff("shutdown --leave-orders", passphrase)

    assert "No Signoff server answers" in (await signoff("status", status=1)).words


@pytest.mark.parametrize(
    ("status", "said"),
    [(200, "may have taken effect"), (504, "may have taken effect"), (404, "not this version of Signoff")],
)
async def test_a_gateway_that_garbles_the_reply_may_have_passed_the_action_on(signoff, rig, status, said):
    garbled = b"HTTP/1.1 %d Whatever\r\nContent-Length: 4\r\n\r\noops" % status
    async with Relay(rig) as gateway:
        gateway.change_reply = lambda chunk: chunk if b"signoff-greeting" in chunk else garbled
        assert said in (await signoff("halt", status=1, SIGNOFF_URL=gateway.url)).words


async def test_many_orders_that_are_left_are_summed_up(signoff, rig):
    maker = await rig.add_agent("maker", approval="auto")
    for count in range(1, 9):
        await maker.place(count, "0.50")
    await rig.set_fault("down")

    halted = await signoff("halt", status=3)

    assert halted.words.count("BUY") == 5 and "And 3 more on paper." in halted.words
    assert len((await signoff("halt --json", status=3)).json["orders_left"]) == 8
    assert "NOT CANCELED: 8 orders may still fill" in (await signoff("status")).words


@pytest.mark.parametrize(
    ("typed", "kept"),
    [
        ("--reason " + "x" * 300_000, "x" * 1999 + "…"),
        ("--reason 'a\x1b[2J\n\udcff'", "a\\x1b[2J \\udcff"),
        ("--reason prices look odd", "prices look odd"),
        ("--reason", ""),
    ],
    ids=["long", "not text", "unquoted", "missing"],
)
async def test_no_reason_stands_in_a_halts_way(signoff, rig, resting, typed, kept):
    await signoff(f"halt {typed}")
    [halt] = (await rig.operator.overview()).halts
    assert (halt.reason, await rig.venue.open_orders()) == (kept, [])
