"""Keyboard layouts that are not Latin."""

from signoff_console.tui.dialogs.halt import HaltDialog
from signoff_console.tui.keys import Keymap
from tests.tui.driver import open_console

RUSSIAN_H, RUSSIAN_A, RUSSIAN_Y = "\u0420", "\u0444", "\u043d"


async def test_the_halt_key_works_and_any_other_says_what_is_in_the_way(rig):
    await (await rig.add_agent()).place()
    async with open_console(rig) as console:
        for key in (RUSSIAN_A, "ש", "ん"):
            await console.press(key)
            await console.sees(f"Your keyboard layout sent {key}. Switch to a Latin layout.")
        await console.press("a")
        await console.armed()
        await console.press(RUSSIAN_Y)
        await console.sees(f"layout sent {RUSSIAN_Y}")
        await console.press(RUSSIAN_H)
        assert isinstance(console.app.screen, HaltDialog)
    assert rig.received() == []


def test_a_key_that_the_operator_has_bound_keeps_its_meaning():
    keymap = Keymap({"resume": RUSSIAN_H})
    assert (keymap.means(RUSSIAN_H, "resume"), keymap.means(RUSSIAN_H, "halt")) == (True, False)
    assert not keymap.is_from_another_layout(RUSSIAN_H)
