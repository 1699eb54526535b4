"""Held keys, pasted text and a queue that shifts approve nothing unintended."""

import pytest

from signoff_console.tui.keys import COMMANDS
from signoff_server.desk.approval.submit import Submission
from signoff_server.desk.context.requests import withdraw
from signoff_server.store.records import InstrumentRow
from signoff_shared.api.actions import Reject
from signoff_shared.orders import State
from tests.tui import scenes
from tests.tui.driver import open_console

HOTKEYS = sorted({key for command in COMMANDS.values() for key in command.keys})


@pytest.fixture
async def queue(rig, scout):
    """Three orders with no warning, a minute apart: 10, 30 and 20 contracts."""
    requests = []
    for count in (10, 30, 20):
        requests.append(await scout.place(count))
        rig.clock.advance(60)
    return requests


async def states(rig, requests):
    return [(await rig.read(request)).state for request in requests]


async def test_no_key_held_for_two_seconds_decides_anything(rig, queue, sent):
    async with open_console(rig) as console:
        for key in {
            command.keys[0]: None for name, command in COMMANDS.items() if name not in ("quit", "theme")
        }:
            await console.hold(key)
            await console.at_rest()
            while console.has_dialog:
                await console.press("escape")
            await console.press("1")
    assert sent() == []
    assert await states(rig, queue) == [State.PENDING] * 3


async def test_a_key_held_as_the_dialog_opens_or_after_it_closes_approves_nothing(rig, queue, sent):
    async with open_console(rig) as console:
        for key in ("a", "y", "enter", "space"):
            await console.press("a")
            await console.sees("Approve PAPER #1", "Can lose", "Read it.")
            await console.hold(key)
            await console.press("y")
            await console.at_rest()
            assert sent() == [], key
            await console.press("escape")

        await console.press("a")
        await console.confirm()
        await console.sees("10 filled")
        await console.hold("y")
        await console.at_rest()
    assert sent() == [10]


async def test_enter_held_in_the_palette_does_not_submit_the_form_that_it_opens(rig, queue):
    async with open_console(rig) as console:
        await console.press(":")
        await console.type("reject")
        await console.hold("enter")
        await console.at_rest()
        await console.sees("Reject #1")
    assert await states(rig, queue) == [State.PENDING] * 3


async def test_pasted_text_decides_nothing_even_in_an_armed_dialog(rig, queue, sent):
    texts = (
        "pay day today okay\n",
        "ay" * 20,
        "*ay\ny\n",
        "e5\ny\n",
        "r\nr\n",
        "Hello\n",
        ":halt\n\n",
        "2Cy4xy",
    )
    async with open_console(rig) as console:
        for text in texts:
            await console.sees("Can lose")
            await console.type(text)
            await console.at_rest()
            assert (sent(), await states(rig, queue)) == ([], [State.PENDING] * 3), text
            await scenes.leave(console)

        await console.press("a")
        for text in ("yes please", "yy", "okay"):
            await console.armed()
            await console.paste(text)
            await console.at_rest()
    assert sent() == []


async def test_a_pasted_count_does_not_approve_an_order_with_a_warning(rig, scout, sent):
    await scout.place(120, "0.05")
    async with open_console(rig) as console:
        await console.press("a")
        await console.armed()
        await console.paste("120\n\ny")
        await console.at_rest()
        assert sent() == []

        await console.sees("as fast as a paste")
        await console.press("y")
        await console.sees("120 resting")
    assert sent() == [120]


async def test_every_hotkey_is_only_text_in_the_reason_box(rig, queue, sent):
    typed = "".join(key for key in HOTKEYS if len(key) == 1) + " ay"
    async with open_console(rig) as console:
        await console.press("r")
        for character in typed:
            console.clock.advance(1)
            await console.press(character)
        await console.press("enter")
        await console.sees("#1 rejected.", "TRADING")
    assert (await rig.read(queue[0])).reason == typed
    assert await states(rig, queue) == [State.REJECTED, State.PENDING, State.PENDING]
    assert sent() == []


async def test_the_selection_follows_its_order_through_sorting_arrivals_and_departures(
    rig, scout, queue, sent
):
    async with open_console(rig) as console:
        await console.press("down", "down", "s")
        await scout.place(45)
        await withdraw(rig.desk, scout.caller, pending_id=queue[0].pending_id)
        await console.sees("largest first", "BUY 45 YES")
        await console.no_longer_sees("BUY 10 YES")
        await console.press("a")
        await scout.place(46)
        await console.confirm()
        await console.sees("#3 approved")
    assert sent() == [20]


async def test_when_the_selected_order_expires_the_next_does_not_slide_under_the_key(rig, queue, sent):
    async with open_console(rig) as console:
        await console.sees("PAPER #1")
        rig.clock.advance(12 * 60 + 1)
        await console.sees("#1 is no longer waiting: expired, not placed.")
        await console.press("a")
        await console.wait(1)
        await console.press("y")
        await console.sees("No order is selected.")
        assert sent() == []

        await console.press("down")
        await console.sees("PAPER #2")


async def test_a_dialog_says_so_and_disarms_when_its_order_ends(rig, queue, sent):
    async def is_disarmed(*phrases):
        await console.sees(*phrases)
        await console.wait(1)
        await console.press("y")
        await console.at_rest()
        assert not console.app.screen.is_armed
        await scenes.leave(console)

    async with open_console(rig) as console:
        await console.press("a")
        await console.armed()
        rig.clock.advance(12 * 60 + 1)
        await is_disarmed("Approve PAPER #1", "#1 is no longer waiting: expired")

        await console.press("*", "a")
        await console.armed()
        await rig.act(Reject(pending_id=queue[1].pending_id))
        await is_disarmed("Approve together", "#2 is no longer waiting")

        await console.press("a")
        await console.armed()
        await rig.act(Reject(pending_id=queue[2].pending_id))
        await is_disarmed("Approve PAPER #3", "#3 is no longer waiting: rejected")
    assert sent() == []


async def test_a_batch_longer_than_the_screen_must_be_read_to_its_end(rig, scout, sent):
    first, *others = [await scout.intent(count) for count in range(1, 13)]
    await scout.submit(Submission(first, None, batched=tuple(others)))
    async with open_console(rig) as console:
        await console.sees("+11 more", "12 orders · $49.14 in all")
        await console.press("a")
        await console.sees("Read to the end first")
        await console.wait(1)
        await console.press("y")
        await console.at_rest()
        assert sent() == []

        await console.press("pagedown")
        await console.sees("BUY 12 YES")
        await console.confirm()
        await console.sees("#1 approved")
    assert sent() == list(range(1, 13))


async def test_orders_are_approved_together_only_if_each_and_its_market_is_on_the_screen(rig, scout):
    for count in range(10, 19):
        await scout.place(count)

    def rename(tx):
        for row in tx.all(InstrumentRow):
            row.symbol = f"KXFEDDECISION-26APR-HIKE-ABOVE-{row.id}"

    await rig.desk.store.write(rename)
    async with open_console(rig) as console:
        await console.press("*", "a")
        await console.sees("They do not all fit on the screen.")
        assert not console.app.screen.is_armed


async def test_a_symbol_with_no_room_beside_its_order_is_still_shown(rig, scout):
    first, second = await scout.intent(10), await scout.intent(20, "0.46", symbol="CPI-HOT-1")
    await scout.submit(Submission(first, None, batched=(second,)))

    def rename(tx):
        for row in tx.all(InstrumentRow):
            row.symbol = f"will-the-federal-funds-rate-be-above-{row.id}-percent"

    await rig.desk.store.write(rename)
    async with open_console(rig) as console:
        await console.press("a")
        await console.armed()
        await console.sees("Press y")
        assert console.shows(*(f"rate-be-above-{leg.instrument_id}-percent" for leg in (first, second)))
