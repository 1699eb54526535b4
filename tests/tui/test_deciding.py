"""Each way to decide, by key press, and what the venue then received."""

from decimal import Decimal

import httpx

from signoff_shared.orders import State
from tests.tui.driver import open_console


async def test_an_approval_sends_the_order_on_the_ticket_and_tells_what_came_of_it(rig, scout):
    async with open_console(rig) as console:
        await console.sees("Nothing is waiting.")
        await scout.place(600, "0.63", rationale="CPI came in soft.")
        await console.sees(
            "PAPER #1 · scout · paper",
            "BUY 600 YES at $0.63 or better, GTC",
            "Will the Fed cut rates",
            "Can lose $381.78 · can win $218.22",
            "500 would fill at $0.63, 100 would rest",
            "0 → 600 YES",
            "Agent says > CPI came in soft.",
        )
        await console.press("a")
        await console.confirm()
        await console.sees("#1 approved: 500 filled, 100 resting.")

        await scout.place(60, "0.64", action="sell")
        await console.sees("An exit: if it all fills, it brings in at least $38.01 after fees")
        assert not console.shows("Can lose")

    [order] = rig.received()
    assert (order.market_ref, order.terms.side, order.terms.action) == ("FED-CUT-1", "yes", "buy")
    assert (order.terms.count, order.terms.limit_price) == (600, Decimal("0.63"))


async def test_the_agent_gets_a_quick_or_a_typed_reason(rig, scout, sent):
    first, second = await scout.place(10), await scout.place(20, symbol="CPI-HOT-1", price="0.46")
    async with open_console(rig) as console:
        await console.press("r", "down", "down", "enter")
        await console.sees("#1 rejected.", "PAPER #2")
        await console.press("r")
        await console.type("Not today, thanks")
        await console.press("backspace", "enter")
        await console.sees("#2 rejected.")

    assert (await rig.read(first)).reason == "The price is wrong. Check the book and your units."
    assert (await rig.read(second)).reason == "Not today, thank"
    assert sent() == []


async def test_a_smaller_count_gets_its_own_ticket(rig, scout, sent):
    await scout.place(400)
    async with open_console(rig) as console:
        await console.press("e")
        for typed, complaint in (
            ("401", "at most the 400"),
            ("$40", "not dollars"),
            ("4,0", "not an amount"),
        ):
            await console.type(typed)
            await console.press("enter")
            await console.sees(complaint)
            await console.press("ctrl+u")
        await console.type("150\n")
        await console.sees("BUY 150 YES at $0.63 or better, GTC (of 400 asked)", "Can lose $95.45")
        await console.confirm()
        await console.sees("150 filled")
    assert sent() == [150]


async def test_an_order_with_a_warning_is_confirmed_only_by_its_count(rig, scout, sent):
    await scout.place(1200, "0.05")
    async with open_console(rig) as console:
        await console.press("a")
        await console.confirm()
        await console.sees("Type the count first.")
        await console.armed()
        await console.type("120\n")
        await console.sees("That is not its count.")
        await console.at_rest()
        assert sent() == []

        await console.armed()
        await console.type("1,200")
        await console.press("enter")
        await console.sees("1,200 resting")
    assert sent() == [1200]


async def test_approving_together_lists_each_and_leaves_out_those_with_warnings(rig, scout, sent):
    await scout.place(10)
    warned = await scout.place(30, "0.02", symbol="WIND-TX-1")
    await scout.place(20, "0.46", symbol="CPI-HOT-1")
    await scout.place(15, "0.32", symbol="RAIN-NYC-1")
    async with open_console(rig) as console:
        await console.press("space", "space", "space", "a")
        await console.sees("2 orders · $15.50 in all", "Left out, to decide one by one: #2 (1 warning)")
        await console.confirm()
        await console.sees("2 placed.")
    assert sent() == [10, 20]
    assert (await rig.read(warned)).state is State.PENDING


async def test_approving_together_leads_with_what_may_have_been_placed(rig, scout, sent, monkeypatch):
    await scout.place(10)
    await scout.place(20, "0.46", symbol="CPI-HOT-1")
    async with open_console(rig) as console:
        http = console.app.context.client._http
        post = http.post

        async def lose_the_second_reply(*arguments, **options):
            reply = await post(*arguments, **options)
            if len(sent()) == 2:
                raise httpx.ReadError("lost")
            return reply

        monkeypatch.setattr(http, "post", lose_the_second_reply)
        await console.press("*", "a")
        await console.armed()
        await rig.set_fault("drop_replies")
        await console.confirm()
        await console.closed()
        assert console.app.context.notice.text == "2 of 2 unknown, and may have been placed: #1, #2."
    assert sent() == [10, 20]


async def test_marked_orders_are_rejected_together(rig, scout):
    requests = [await scout.place(count) for count in (10, 11, 12)]
    async with open_console(rig) as console:
        await console.press("space", "down", "space", "r", "down", "enter")
        await console.sees("2 orders rejected.")
    assert [(await rig.read(request)).state for request in requests] == ["rejected", "pending", "rejected"]


async def test_rejecting_together_names_an_order_that_was_approved_meanwhile(rig, scout, sent):
    first, _ = await scout.place(10), await scout.place(11)
    async with open_console(rig) as console:
        await console.press("*", "r")
        await console.sees("Reject 2 orders")
        await rig.approve(first)
        await console.press("enter")
        await console.closed()
        assert console.app.context.notice.text == "Already approved, and may be live: #1. 1 order rejected."
    assert sent() == [10]


async def test_a_price_that_worsens_under_the_dialog_means_a_second_look(rig, scout, sent):
    await scout.place(100, "0.66")
    async with open_console(rig) as console:
        await console.press("a")
        await console.armed()
        await rig.move_price("0.64")
        await console.press("y")
        await console.sees("the fill price went from $0.63 to $0.65", "100 would fill at $0.65")
        await console.press("y")
        await console.at_rest()
        assert sent() == []

        await console.confirm()
        await console.sees("100 filled")
    assert sent() == [100]


async def test_a_warning_that_appears_under_the_dialog_disarms_it(rig, scout, sent):
    await scout.place(100)
    async with open_console(rig) as console:
        await console.press("a")
        await console.armed()
        await scout.place(100)
        await console.sees("The ticket has changed.", "! Same terms as #2")
        await console.confirm()
        await console.at_rest()
    assert sent() == []


async def test_a_lowered_limit_blocks_the_approval_and_says_why(rig, scout, sent):
    await scout.place(100)
    await rig.set_limits(max_daily_usd="10")
    async with open_console(rig) as console:
        await console.press("a")
        await console.sees("Blocked: Account's day would be $63.00", "It cannot be approved now.")
        await console.wait(2)
        await console.press("y")
        await console.at_rest()
    assert sent() == []


async def test_the_mouse_selects_and_approves(rig, scout, sent):
    await scout.place(10)
    await scout.place(20, "0.46", symbol="CPI-HOT-1")
    async with open_console(rig) as console:
        await console.click("BUY 20 YES")
        await console.click("a approve")
        await console.sees("Approve PAPER #2", "Can lose")
        await console.click("y approve")  # too soon
        await console.at_rest()
        assert sent() == []

        await console.armed()
        await console.click("y approve")
        await console.sees("20 filled")
        await console.click("5 History")
        await console.sees("Journal")
    assert sent() == [20]


async def test_the_palette_opens_the_same_dialog_as_the_key(rig, scout, sent):
    await scout.place(10)
    async with open_console(rig) as console:
        await console.press("ctrl+p")
        await console.sees("Halt trading H")
        await console.type("approve the sel")
        await console.no_longer_sees("Halt trading H")
        await console.sees("Approve the selected")
        await console.press("enter")
        await console.sees("Approve PAPER #1")
        assert sent() == []
        await console.confirm()
        await console.sees("10 filled")
    assert sent() == [10]
