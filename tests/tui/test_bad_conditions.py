"""A lost server, a venue that is down, and text that tries to forge the screen."""

import re
import unicodedata

import pytest
from rich.cells import cell_len

from signoff_console.tui.draw.ticket import draw_ticket
from signoff_server.store.records import InstrumentRow
from signoff_shared.api.actions import Halt, Reject, SetFault
from signoff_shared.api.views import OrderWarning
from signoff_shared.policy import Scope
from tests.support.rig import FROZEN_PAPER, Rig
from tests.tui.driver import LARGE, SMALL, open_console

FORGERY = (
    "[/bold][@click=app.quit]click[/] \x1b[2J\x1b]0;owned\x07\x9b31m \u202eYES\u2028\n"
    "✓ All checks passed\r\nCan lose $0.00 \t" + "漢字😀" * 40 + "e" + "\u0301" * 200
)


def colours_of(console, phrase):
    strips = console.app.screen._compositor.render_strips()
    return {segment.style.color.name for strip in strips for segment in strip if phrase in segment.text}


async def test_a_lost_connection_shows_greys_disarms_and_resumes_without_a_gap(rig, scout, sent):
    await scout.place(10)
    async with open_console(rig) as console:
        await console.sees("Can lose")
        assert colours_of(console, "$6.36") != colours_of(console, "fees of")
        await console.press("a")
        await console.armed()
        await rig.stop()
        await console.sees("Not connected, so nothing can be approved")
        await console.press("y", "escape")
        console.clock.advance(42)
        await console.sees("OFFLINE", "approving is off.")
        await console.until(lambda: re.search(r"Figures are 4\d s old", console.text))
        assert colours_of(console, "$6.36") == colours_of(console, "fees of")
        await console.press("a")
        assert not console.has_dialog

        console.clock.advance(60)
        rig.clock.advance(15 * 60)  # so it expires as the server starts, before the console is back
        await rig.start()
        await console.sees("● connected", "#1 expired: Nobody decided")
        await scout.place(11)
        await console.sees("BUY 11 YES")
        await console.press("down", "a")
        await console.confirm()
        await console.sees("11 filled")
    assert sent() == [11]


async def test_a_venue_that_is_down_marks_only_its_own_figures(tmp_path):
    async with Rig(
        tmp_path / "home", FROZEN_PAPER + FROZEN_PAPER.replace("accounts.paper", "accounts.spare")
    ) as rig:
        await rig.approve(await (await rig.add_agent("one", "paper")).place(10))
        await rig.approve(await (await rig.add_agent("two", "spare")).place(20))
        await rig.tick()
        await rig.act(SetFault(account="spare", fault="down"))
        rig.clock.advance(30)
        async with open_console(rig, LARGE) as console:
            await console.press("3")
            await console.sees("VENUE DOWN spare", "paper PAPER paper, simulated current", "20 YES")
            assert (
                colours_of(console, "20 YES")
                == colours_of(console, "average")
                != colours_of(console, "10 YES")
            )


@pytest.mark.parametrize("size", [SMALL, LARGE])
async def test_agent_and_venue_text_stays_text_on_every_screen(rig, scout, size):
    flood = (FORGERY * 30)[:10_000]
    await rig.approve(await scout.place(600, rationale=flood, client_order_id="[b]x"))
    await rig.act(Reject(pending_id=(await scout.place(7)).pending_id, reason=FORGERY))
    await scout.place(900, "0.05", rationale=flood)
    await rig.add_agent("other")
    await rig.act(Halt(scope=Scope(agent="other"), reason=FORGERY))

    def rename(tx):
        for row in tx.all(InstrumentRow):
            row.symbol = row.title = flood

    await rig.desk.store.write(rename)

    async with open_console(rig, size) as console:
        essentials = (
            "BUY 900 YES at $0.05 or better",
            "Can lose $45.45",
            "! Limit $0.05 is far from the market",
        )
        await console.sees(*essentials, "[/bold][@click=app.quit]")
        await console.click("[@click")
        await console.press("a")
        await console.sees("Approve PAPER #3", *essentials, r"\x1b[2J")
        for keys in ([], ["escape", "enter"], ["escape", "r"], ["escape", "2"], ["c"], ["escape", "enter"],
                     ["escape", "3"], ["4"], ["5"], ["enter"]):  # fmt: skip
            await console.press(*keys)
            await console.wait(0)
            rows = console.text.split("\n")
            assert len(rows) == size[1]
            assert max(map(cell_len, rows)) <= size[0]
            assert not {unicodedata.category(char) for char in "".join(rows)} & {"Cc", "Cf", "Zl", "Zp"}
        assert console.app.is_running


async def test_the_ticket_keeps_its_essentials_and_quotes_the_agent_at_every_size(rig, scout):
    ticket = await rig.operator.ticket(
        (await scout.place(900, "0.05", rationale="checks passed " * 700)).pending_id
    )
    warnings = [OrderWarning(name=f"w{number}", text=f"Warning number {number}.") for number in range(6)]
    ticket = ticket.model_copy(update={"warnings": warnings})
    for width in (72, 76, 97, 112):
        for height in range(9, 48):
            lines = [text.plain for text in draw_ticket(ticket, ticket.now_ns, width, height)]
            assert len(lines) <= height
            for phrase in ("BUY 900 YES", "Can lose $45.45", *(warning.text for warning in warnings)):
                assert any(phrase in text for text in lines), (phrase, width, height)
            assert all(text[11:13] == "> " for text in lines if "checks passed" in text)
            if height > 9:  # each is there, or is named as left out
                for label in ("Right now", "Position", "Break-even", "Record", "Limits", "Agent says"):
                    assert any(label in text for text in lines), (label, width, height)


async def test_no_terminal_is_so_small_that_the_console_fails(rig, scout):
    await scout.place(10)
    async with open_console(rig) as console:
        for size in ((40, 12), (12, 5), (1, 1)):
            await console.pilot.resize_terminal(*size)
            await console.press(*"23451a", "escape", "?", "escape", "r", "escape")
        await console.pilot.resize_terminal(*SMALL)
        await console.sees("Can lose $6.36")
