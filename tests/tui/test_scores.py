"""The Scores screen, and local time on the others."""

import pytest

from signoff_shared.api.actions import Reject
from tests.books.support import GENEROUS, later
from tests.support.zones import time_zone
from tests.tui.driver import open_console


@pytest.fixture(autouse=True)
def _in_tokyo():
    with time_zone("JST-9"):
        yield


async def test_it_shows_each_agent_follows_the_market_and_changes_period(rig):
    asks, scout = await rig.add_agent("asks"), await rig.add_agent(**GENEROUS)
    await scout.place(100, "0.63")
    await rig.act(Reject(pending_id=(await asks.place(50, "0.63")).pending_id))
    await rig.move_price("0.70")
    await later(rig, 2 * 3600)

    async with open_console(rig) as console:
        await console.press("7")
        await console.sees("all time · PAPER +$6.37", "asks · paper (PAPER, simulated money)")
        await console.sees("Hypothetical: 1 of 1 would have filled, and made +$3.19 after fees. Too few")

        await console.press("down")
        await rig.move_price("0.60")
        await console.sees("-$3.63: $0.00 realised, -$3.00 unrealised, $0.63 in fees.", "$10.00", "latest")

        await console.press("p")
        await console.sees("since Mar 03 00:00 JST", "-$10.00: $0.00 realised, -$10.00 unrealised")


async def test_times_are_local_and_the_caps_day_says_when_it_ends(rig):
    await rig.approve(await (await rig.add_agent()).place())
    await later(rig, 2 * 3600)

    async with open_console(rig, (120, 30)) as console:
        for key, time in (("2", "Mar 02 23:00 JST"), ("4", "day ends 09:00 JST"), ("5", "Mar 02 23:00 JST")):
            await console.press(key)
            await console.sees("01:00:00 JST", time)
            assert "UTC" not in console.text
