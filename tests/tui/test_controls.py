"""Halting, limits, agents, the key and its lock, from the console."""

import re
from decimal import Decimal

from signoff_server.desk.context.auth import authenticate_agent
from signoff_server.desk.risk.deadman import set_deadman
from signoff_shared.api.actions import Halt
from signoff_shared.codes import Code
from signoff_shared.orders import State
from signoff_shared.policy import Scope
from tests.support.faults import trade_outside
from tests.support.rig import Rig
from tests.tui.driver import open_console


async def test_the_halt_key_works_in_mid_approval_and_holds_until_resumed(rig, scout, sent):
    await rig.approve(await scout.place(10, "0.60"))
    await scout.place(20)
    async with open_console(rig) as console:
        await console.press("a")
        await console.armed()
        await console.press("H", "enter")
        await console.sees("#2 is no longer waiting: voided")
        await console.wait(1)
        await console.press("y", "escape")
        await console.sees("HALTED R resumes · all trading, by ana", "1 resting order canceled")
        assert (await rig.operator.overview()).orders == []

        await console.press("R")
        await console.sees("Agents may place orders again.")
        async with rig.client((await rig.add_operator("bo")).token) as bo:
            await bo.act(Halt(scope=Scope(), reason="Bad fills"))
        head = (await rig.operator.overview()).head
        await console.until(lambda: console.app.context.feed.overview.head.seq >= head.seq)
        await console.press("enter")
        await console.sees("Nothing was resumed", "Bad fills", "resume again if you still mean to.")
        await console.at_rest()
        assert (await rig.operator.overview()).state == "halted"

        await console.wait(1)
        await console.press("enter")
        await console.sees("TRADING", "Resumed all trading.")
    assert sent() == [10]


async def test_hammering_enter_halts_and_opens_nothing_underneath(rig, scout):
    await rig.approve(await scout.place(10, "0.60"))
    async with open_console(rig) as console:
        await console.press("5", "H")
        await console.sees("Voids waiting")
        await console.hammer("enter", times=4)
        await console.at_rest()
        assert (await rig.operator.overview()).state == "halted"

        await console.closed()
        await console.sees("HALTED")
        await console.hammer("enter", times=1)
        assert not console.has_dialog
        await console.wait(1)
        await console.press("enter")
        await console.until(lambda: console.has_dialog)


async def test_one_agent_can_be_made_reduce_only_and_resumed(rig, scout):
    await rig.add_agent("other", approval="auto")
    async with open_console(rig) as console:
        await console.press("4", "down", "p", "down", "right", "down", "down")
        await console.type("Too eager\n")
        await console.sees("REDUCE-ONLY R resumes · agent scout, by ana: Too eager")
        await console.sees("other trading auto", "scout REDUCE-ONLY asks")
        assert [agent.state for agent in (await rig.operator.overview()).agents] == ["trading", "reduce_only"]

        await console.press("p", "enter")
        await console.sees("Resumed agent scout.")
    assert (await rig.operator.overview()).halts == []


async def test_what_a_halt_could_not_cancel_stays_on_every_screen_until_it_is(rig, scout):
    await rig.approve(await scout.place(10, "0.60"))
    await rig.set_fault("down")
    async with open_console(rig) as console:
        await console.press("H", "enter")
        await console.closed()
        await console.wait(60)
        await console.press("2")
        await console.sees("NOT CANCELED 1 order may still fill", "UNCHECKED Account paper", "CANCELING")

        await rig.set_fault("none")
        rig.clock.advance(30)
        await rig.tick()
        await console.no_longer_sees("NOT CANCELED")


async def test_orders_are_canceled_one_or_all(rig, scout):
    for count in (10, 11, 12):
        await rig.approve(await scout.place(count, "0.60"))
    async with open_console(rig) as console:
        await console.press("2", "down", "c")
        await console.confirm()
        await console.sees("Orders (2)")
        await console.closed()
        assert [order.count for order in (await rig.operator.overview()).orders] == [10, 12]

        await trade_outside(rig, 5, "0.40")
        rig.clock.advance(60)
        await rig.tick()
        await console.sees("Orders (3)")
        await console.press("C")
        await console.sees("Cancel 2 orders", "This leaves 1 order placed outside Signoff.")
        await console.confirm()
        await console.sees("Orders (1)")
        await console.closed()
        await console.press("home", "c")
        await console.confirm()
        await console.sees("No order is resting or in flight.")
    assert (await rig.operator.overview()).orders == []


async def test_an_unknown_outcome_is_shown_and_settled_with_a_note(rig, scout):
    request = await scout.place(10, "0.60")
    await rig.set_fault("drop_replies")
    async with open_console(rig) as console:
        await console.press("a")
        await console.confirm()
        await console.sees(
            "#1 approved: unknown: it may have been placed",
            "UNKNOWN 2 shows Orders · #1 may have been placed",
        )
        await console.press("2", "s", "enter")
        await console.sees("Choose whether it was placed")
        await console.press("right", "enter")
        await console.sees("Write a note")
        await console.press("down")
        await console.type("It is on the venue's site\n")
        await console.sees("#1 settled as placed.")
    assert (await rig.read(request)).state is State.ACCEPTED
    assert "It is on the venue's site" in (await rig.journal("request.accepted"))[0].summary


async def test_a_dead_man_counts_down_and_its_firing_names_the_positions_left_open(rig, scout):
    await rig.approve(await scout.place(40))
    await set_deadman(rig.desk, scout.caller, 30_000)
    rig.clock.advance(7)
    async with open_console(rig) as console:
        await console.sees("dead-man 1 armed", "armed 00:23")
        rig.clock.advance(24)
        await console.sees("DEAD-MAN FIRED scout left open 40 YES FED-CUT-1", "arms its dead-man again")
        await console.press("4")
        await console.sees("1 firing", "Left open 40 YES FED-CUT-1")


async def test_an_agent_is_added_with_a_token_that_works_and_then_revoked(rig):
    async with open_console(rig) as console:
        await console.sees("Press 4, then n, to add one.")
        await console.press("4", "n")
        await console.type("two words\n")
        await console.sees("a name is up to 32 letters")
        await console.press("ctrl+u")
        await console.type("mine\t\t\t\t$1,250.50\n")
        await console.sees("It is shown only this once.")
        token = re.search(r"this once\.\s*│.*\n.*?│ (\S+)", console.text)[1]
        assert authenticate_agent(rig.desk, token).agent == "mine"

        await console.press("escape")
        await console.sees("t new token")
        await console.press("t")
        await console.confirm()
        await console.sees("It is shown only this once.")
        assert token not in console.text
        await console.press("escape", "x")
        await console.confirm()
        await console.sees("Revoked agent mine")
    [agent] = (await rig.operator.overview()).agents
    assert (agent.revoked, agent.policy.max_order_usd) == (True, Decimal("1250.50"))


async def test_the_limits_of_an_account_and_of_the_desk_are_edited(rig):
    async with open_console(rig) as console:
        await console.press("4", "tab", "e")
        await console.type("1,5\t\t\t\t10%\n")
        await console.sees("Each day, $: '1,5' is not an amount.", "10%")
        await console.press("up", "up", "up", "up", "ctrl+u")
        await console.type("1,500\n")
        await console.sees("cap $1,500")
        await console.closed()
        await console.press("down", "e")
        await console.type("\t250\n")
        await console.sees("or two above $250")
    overview = await rig.operator.overview()
    assert overview.accounts[0].limits.model_dump(exclude_none=True) == {
        "max_daily_usd": 1500,
        "collar_pct": 10,
    }
    assert overview.limits.two_operators_above_usd == 250


async def test_a_limit_that_could_mean_two_things_is_refused(rig):
    allowed = (await rig.instrument_id(),)
    await rig.add_agent(allow=allowed)
    async with open_console(rig) as console:
        await console.press("4", "e")
        await console.type("\t" * 8 + "none")
        await console.press("enter")
        await console.at_rest()
        assert (await rig.operator.overview()).agents[0].policy.allow == allowed
        await console.sees("could mean every market or none")
        await console.press("ctrl+u")
        await console.type("FED-CUT\n")
        await console.sees("Did you mean FED-CUT-1?")

        await console.press("escape", "tab", "e")
        await console.type("\t$500")
        await console.press("enter")
        await console.sees("'$500' is in dollars, and this is a count.")
    assert (await rig.operator.overview()).accounts[0].limits.max_position_contracts is None


async def test_a_large_order_needs_two_operators(rig, scout, sent):
    bo = await rig.add_operator("bo")
    await rig.set_limits(None, two_operators_above_usd="50")
    await scout.place(100)
    async with open_console(rig) as console:
        await console.press("a")
        await console.confirm()
        await console.sees("waits for a second operator", "1 of 2")
        await console.press("a")
        await console.sees("You have approved this.")
    assert sent() == []

    async with open_console(rig, identity=bo) as console:
        await console.press("a")
        await console.sees("Needs 2 operators. Approved so far by ana.")
        await console.confirm()
        await console.sees("100 filled")
    assert sent() == [100]


async def test_a_watch_only_operator_reads_and_is_told_why_not_more(rig, scout):
    watcher = await rig.add_operator("wes", watch_only=True)
    await scout.place(10)
    async with open_console(rig, identity=watcher) as console:
        await console.sees("watch-only", "Can lose")
        for key in "areH":
            await console.press(key)
            assert not console.has_dialog
        await console.sees("You are a watch-only operator.")


async def test_the_passphrase_is_asked_once_and_again_after_idle_time(tmp_path):
    async with Rig(tmp_path / "home", passphrase="open sesame") as rig:
        scout = await rig.add_agent()
        for count in (10, 11, 12):
            await scout.place(count)
        async with open_console(rig, settings="idle_lock_s = 300") as console:
            await console.press("a")
            await console.type("guess\n")
            await console.sees(Code.WRONG_PASSPHRASE.meaning)
            await console.type("open sesame")
            assert "sesame" not in console.text
            await console.press("enter")
            await console.sees("Approve PAPER #1")
            await console.confirm()
            await console.sees("10 filled", "PAPER #2")

            await console.press("a")
            await console.confirm()
            await console.sees("11 filled", "PAPER #3")

            await console.press("a")
            await console.armed()
            await console.wait(300)
            await console.press("y")
            await console.sees("Your key is locked.")
            await console.at_rest()
        assert [order.terms.count for order in rig.received()] == [10, 11]


async def test_tightening_needs_no_passphrase_and_loosening_does(tmp_path):
    async with Rig(tmp_path / "home", passphrase="open sesame") as rig:
        await rig.add_agent()
        async with open_console(rig) as console:
            await console.press("4", "e")
            await console.type("\t50\n")
            await console.sees("$50 an order", "locked")
            await console.closed()

            await console.press("e")
            await console.type("\t500\n")
            await console.sees("Unlock your key")
            await console.press("escape")
            await console.sees("This needs your passphrase.")
            await console.press("enter")
            await console.sees("Unlock your key")
            await console.type("open sesame\n")
            await console.sees("$500 an order")
