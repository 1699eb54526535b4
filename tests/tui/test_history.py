"""The journal, a request's story, the time away, and how the console calls for attention."""

from signoff_server.desk.risk.deadman import set_deadman
from signoff_shared.api.actions import Reject
from tests.tui.driver import open_console


async def test_the_journal_is_paged_and_searched_and_leads_to_a_story(rig, scout):
    await rig.approve(await scout.place(40, rationale="The first idea."))
    for count in range(1, 36):
        await rig.act(Reject(pending_id=(await scout.place(count)).pending_id, reason=f"Number {count}."))
    async with open_console(rig) as console:
        await console.press("5")
        await console.sees("page 1", "Number 35.")
        await console.press("]")
        await console.sees("page 2", "#1 approved by ana")
        await console.press("[", "/")
        await console.type("Number 17\n")
        await console.sees("#18 rejected by ana: Number 17.")
        await console.no_longer_sees("Number 35.")

        await console.press("escape", "f", "f")
        await console.sees("fills", "scout bought 40 YES")
        await console.press("enter")
        await console.sees("#1 scout asks to BUY 40 YES", "#1 approved by ana", "Outcome 40 filled")
        await console.press("end")
        await console.sees("BUY 40 YES at $0.63 $0.25", "Agent says > The first idea.")


async def test_it_tells_what_filled_fired_and_expired_while_it_was_closed(rig, scout):
    await rig.approve(await scout.place(5))
    await rig.approve(await scout.place(10, "0.60"))
    await (await rig.add_agent("other")).place(20)
    async with open_console(rig) as console:
        assert not console.shows("While you were away")

    await rig.move_price("0.55")
    await rig.tick()
    await set_deadman(rig.desk, scout.caller, 1000)
    rig.clock.advance(15 * 60)
    await rig.tick()
    async with open_console(rig) as console:
        await console.sees("While you were away: 1 dead-man firing, 1 fill, 1 expired request.")
        await console.press("5", "f")
        await console.sees("while you were away", "scout bought 10 YES", "#3 expired")
        assert not console.shows("bought 5 YES")


async def test_positions_are_shown_by_account_and_by_agent(rig, scout):
    await rig.approve(await scout.place(10))
    await rig.approve(await (await rig.add_agent("other")).place(30))
    await rig.move_price("0.70")
    rig.clock.advance(60)
    await rig.tick()
    async with open_console(rig) as console:
        await console.press("3")
        await console.sees("FED-CUT-1 40 YES $0.63 $0.70 venue 0 s none +$2.80")
        await console.press("b")
        await console.sees(
            "other FED-CUT-1 30 YES $0.63 $0.70 venue 0 s none +$2.10",
            "scout FED-CUT-1 10 YES $0.63 $0.70 venue 0 s none +$0.70",
        )


async def test_the_bell_and_the_title_tell_of_an_arrival_and_of_a_near_expiry(rig, scout):
    async with open_console(rig) as console:
        written = []
        console.app._driver.write = written.append
        console.app.bell = lambda: written.append("bell")
        await scout.place(10)
        await console.sees("next 15:00")
        assert written == ["bell", "\x1b]0;(1 waiting) Signoff\x07"]

        console.clock.advance(3600)  # the console's own clock counts for nothing
        rig.clock.advance(14 * 60 + 10)
        await console.sees("next 00:50")
        assert written[2:] == ["bell", "\x1b]0;(1 waiting, 1 expiring) Signoff\x07"]
