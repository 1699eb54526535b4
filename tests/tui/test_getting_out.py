"""Closing, flattening, protecting and the operator's own orders, by real key presses."""

import asyncio
from decimal import Decimal as D

from signoff_server.desk.exits.flatten_rounds import go_on_flattening
from signoff_shared.api.actions import Halt
from signoff_shared.api.drafts import FlattenDraft, ProtectDraft
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from tests.support.exits import assert_audit_passes, holder
from tests.support.rig import EVENT, PERP
from tests.tui.driver import open_console


async def fill_in(console, *answers):
    """One for each field from the top, and then enter."""
    for answer in answers:
        await console.type(answer)
        await console.press("down")
    await console.wait(1)
    await console.press("enter")


async def on_positions(console):
    await console.press("3")
    await console.sees(EVENT)


async def test_a_close_takes_two_keys_even_under_a_halt_and_no_slip_makes_one(rig, sent):
    await holder(rig)
    await rig.act(Halt())
    async with open_console(rig) as console:
        await on_positions(console)
        await console.paste("cyyy")
        await console.sees("SELL 100 YES", "Brings in $60.39 · realises -$2.61", "P&L goes to scout")
        await console.armed()
        await console.paste("y\tsome cell\n")
        await console.hold("y")
        await console.at_rest()
        assert sent() == [100]

        await console.press("escape")
        await console.press("c")
        await console.confirm()
        await console.sees("#2 closed 100 YES", "No positions.")
        await console.press("2")
        await console.sees("ana (op", "(close)")
    await assert_audit_passes(rig)


async def test_part_of_one_owners_contracts_at_a_limit(rig):
    await holder(rig)
    await holder(rig, "other", 30)
    async with open_console(rig) as console:
        await on_positions(console)
        await console.press("b", "home", "e")
        await fill_in(console, "10", "60")
        await console.sees("For 60 cents, write $0.60 or 60c.")
        await console.press("up")
        await fill_in(console, "60c")
        await console.sees("SELL 10 YES at $0.60", "30 → 20 YES, of other")
        await console.confirm()
        await console.closed()
    assert await rig.held() == {(EVENT, "scout"): 100, (EVENT, "other"): 20}


async def test_what_a_close_leaves_is_listed(rig):
    await holder(rig, count=1000, price="0.65")
    async with open_console(rig) as console:
        await on_positions(console)
        await console.press("c")
        await console.sees("SELL 1,000 YES")
        await console.press("e")
        await fill_in(console, "", "0.61")
        await console.sees("Thin book", "close again later.")
        await console.confirm()
        await console.sees("Not all is closed", "found no more within $0.61.")
        await console.press("escape")
        await console.closed()


async def test_a_close_whose_limit_the_market_has_left_is_shown_anew(rig):
    await holder(rig)
    async with open_console(rig) as console:
        await on_positions(console)
        await console.press("c")
        await console.sees("at $0.57")
        await rig.move_price("0.40")
        rig.clock.advance(5)
        await console.sees("The ticket has changed", "at $0.35")


async def test_a_stop_is_set_shown_in_each_state_and_taken_off(rig):
    await holder(rig)
    async with open_console(rig) as console:
        await on_positions(console)
        await console.press("p")
        await fill_in(console, "55c", "", "$0.70")
        await console.sees("PROTECT 100 YES", "If it falls to $0.55, sells at $0.50 or better")
        await console.confirm()
        await console.closed()
        await rig.tick()
        await console.sees("stop $0.55 (at worst $0.50) and take-profit $0.70 on 100 of scout")
        await rig.act(Halt())
        await console.sees("SUSPENDED: stop $0.55")
        await console.press("u")
        await console.confirm()
        await console.sees("1 stop taken off.")
        await console.no_longer_sees("SUSPENDED")


async def test_a_failed_stop_is_told_and_none_counts_as_watched_without_the_server(rig):
    await holder(rig)
    await holder(rig, "perp", 5, "41.30", symbol=PERP)
    await rig.carry_out(ProtectDraft(market=EVENT, stop_price=D("0.55")))
    await rig.carry_out(ProtectDraft(market=PERP, stop_price=D(39)))
    async with open_console(rig) as console:
        await on_positions(console)
        await rig.move_price("0.30")
        for _ in range(3):
            rig.clock.advance(1)
            await rig.tick()
        await console.sees("STOP FAILED", "FAILED: stop $0.55", "$39.00")
        await rig.stop()
        await console.sees("Count none as watched")
        await console.no_longer_sees("$39.00")


async def test_a_flatten_is_signed_only_by_a_deliberate_key_and_lists_what_it_leaves(rig, sent):
    await holder(rig)
    await holder(rig, "short", 5, "41.20", symbol=PERP, action="sell")
    async with open_console(rig) as console:
        await console.paste("F\ny\ny")
        await console.press("escape", "F")
        await fill_in(console)
        await console.sees("FLATTEN all trading: 2 positions to close")
        await console.hold("y")
        await console.at_rest()
        assert (await rig.operator.overview()).state == "trading"

        await rig.move_price("0.40")
        await console.confirm()
        await console.sees("Not all is closed", "1 position closed", "Nothing would fill within $0.57")
    assert await rig.held() == {(EVENT, "scout"): 100}


async def test_an_order_of_ones_own_from_the_palette_is_not_sent_again_after_a_lost_reply(rig, sent):
    async with open_console(rig) as console:
        await console.press("ctrl+p")
        await console.type("own order")
        await console.wait(1)
        await console.press("enter")
        await console.sees("Your own order")
        await fill_in(console, EVENT.lower(), "1,0")
        await console.sees("not an amount")
        await console.press("up")
        await fill_in(console, "10")
        await console.sees("BUY 10 YES")
        act = (client := console.app.context.client).act

        async def lose_the_reply(*action, **more):
            await act(*action, **more)
            raise Refusal(Code.REPLY_LOST)

        client.act = lose_the_reply
        await console.confirm()
        await console.closed()
        await rig.tick()
        await console.press("3")
        await console.sees("ana (op")
    assert sent() == [10]


async def test_an_order_from_the_markets_screen_is_for_the_side_shown(rig):
    await holder(rig)
    async with open_console(rig) as console:
        await on_positions(console)
        await console.press("m")
        await console.sees("mark YES")
        await console.press("n", "b")
        await console.sees("NO · bid $0.37 · ask $0.39")
        await fill_in(console, "5", "35c")
        await console.sees("BUY 5 NO at $0.35")
        await console.press("escape", "up")
        await console.sees("35c")


async def test_an_expired_request_is_taken_up_again(rig, scout):
    await scout.place(10)
    async with open_console(rig) as console:
        await console.press("a")
        await console.armed()
        rig.clock.advance(900)
        await rig.tick()
        await console.sees("t take it up again")
        await console.press("t")
        await console.sees("#1 again, as your own", "BUY 10 YES")
        await console.press("escape", "2", "tab", "t")
        await console.confirm()
        await console.sees("#2 is your order: 10 filled.")
    assert await rig.held() == {(EVENT, "operator:ana"): 10}


async def test_approving_at_a_better_price_with_a_stop_and_a_note(rig, scout):
    request = await scout.place(100, "0.65")
    async with open_console(rig) as console:
        await console.press("e")
        await fill_in(console, "", "63c", ".55", "", "0.80", "No [b]higher.")
        await console.sees(
            "(at $0.65 asked)", "If it falls to $0.55", "Sells at $0.80", "Your note No [b]higher."
        )
        await console.confirm()
        await console.closed()
    request = await rig.read(request)
    assert (request.legs[0].order.limit_price, request.reason) == (D("0.63"), "No [b]higher.")
    await rig.tick()
    [stop] = (await rig.operator.overview()).positions[0].stops
    assert (stop.stop_price, stop.take_price) == (D("0.55"), D("0.80"))


async def test_a_market_that_is_held_is_protected_and_closed_from_markets(rig):
    await holder(rig, price="0.39", side="no")
    async with open_console(rig) as console:
        await console.press("6")
        await console.sees("c close", "p protect")
        await console.press("p")
        await fill_in(console, "30c")
        await console.sees("PROTECT 100 NO")
        await console.confirm()
        await console.closed()
        await console.press("c")
        await console.sees("SELL 100 NO")
        await console.confirm()
        await console.closed()
        await console.no_longer_sees("p protect")
        await console.press("c")
        await console.sees("Nothing is held in that market.")
    assert await rig.held() == {}


async def test_what_a_flatten_leaves_is_listed_once_though_its_dialog_was_closed(rig):
    await holder(rig)
    async with open_console(rig) as console:
        await console.press("F")
        await fill_in(console)
        await console.sees("1 position to close")
        await rig.move_price("0.40")
        act, go_on = (client := console.app.context.client).act, asyncio.Event()

        async def slowly(*action, **more):
            await go_on.wait()
            return await act(*action, **more)

        client.act = slowly
        await console.confirm()
        await console.sees("Halting, canceling and closing")
        await console.press("escape")
        await console.closed()
        await console.press("O")
        go_on.set()
        await console.until(lambda: console.app.context.left_open)
        await console.at_rest()
        assert console.shows("Your own order") and not console.shows("Not all is closed")

        await console.press("escape")
        await console.sees("Not all is closed", "Nothing would fill within $0.57")
        await console.press("escape")
        await console.at_rest()
        assert not console.has_dialog


async def test_what_a_flatten_leaves_is_listed_when_it_ends_after_an_outage(rig):
    await holder(rig)
    plan = await rig.operator.plan(FlattenDraft())
    await rig.move_price("0.40")
    await rig.set_fault("down")
    await rig.act(plan.action)
    async with open_console(rig) as console:
        await console.sees("FLATTENING")
        await rig.set_fault("none")
        await rig.tick()
        await go_on_flattening(rig.desk, rig.desk.accounts["paper"])
        await console.sees("Not all is closed", "Nothing would fill within $0.57")
