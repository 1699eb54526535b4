"""What real venues and other toolsets bring, and the paper venue's plain orders do not."""

from dataclasses import replace
from decimal import Decimal

from signoff_console.cli.ticket import show_stakes, show_ticket
from signoff_server.desk.approval.submit import Submission
from signoff_server.venues.protocol import Unknown
from signoff_shared.api.actions import AddAgent
from signoff_shared.clock import SECOND_NS
from tests.support.rig import FROZEN_PAPER, PERP, Rig
from tests.tui.driver import open_console


def alter(monkeypatch, venue, read, change):
    """The paper venue answers one of its reads as another venue might."""
    plain = getattr(venue, read)

    async def altered(*arguments):
        return change(await plain(*arguments))

    monkeypatch.setattr(venue, read, altered)


async def test_a_replacement_shows_the_order_that_it_replaces_and_its_own_expiry(rig, scout, sent):
    old = (await rig.approve(await scout.place(50, "0.55"))).legs[0].order
    await scout.place(60, "0.58", replaces_order_id=old.order_id, good_till_s=rig.clock() // SECOND_NS + 7200)
    await scout.place(900, "0.05", symbol="WIND-TX-1")
    async with open_console(rig, (140, 40)) as console:  # where the list is at its narrowest
        await console.sees("BUY 60 YES at $0.58 (replaces)", "! 1")
        await console.press("a")
        await console.sees(
            "good till 02 Mar 2026 16:00 UTC, in place of order 1",
            "Replaces BUY 50 YES at $0.55 · 0 filled",
            "If down Resting orders: Nothing guards them.",
        )
        await console.confirm()
        await console.sees("60 resting")
    assert sent() == [50, 60]


async def test_a_batch_that_is_placed_in_part_says_so_first(rig, scout):
    others = await scout.intent(10, "0.46", symbol="CPI-HOT-1"), await scout.intent(5, "41.30", symbol=PERP)
    await scout.submit(Submission(await scout.intent(600, tif="fok"), None, batched=others))
    async with open_console(rig) as console:
        await console.press("a")
        await console.sees("3 orders", "Sent one by one", "10 would fill at $0.46 · CPI-HOT-1")
        await console.confirm()
        await console.sees("#1 approved: 2 of 3 placed: refused")
        await console.press("2", "tab")
        await console.sees("Outcome 2 of 3 placed")
        await console.press("enter")
        await console.sees("FOK · refused", "BUY 10 YES at $0.46 or better, GTC · accepted")
    assert [order.answer for order in rig.received()] == ["refused", "accepted", "accepted"]


async def test_each_unknown_order_of_a_batch_is_settled_by_itself(rig, scout, monkeypatch):
    others = await scout.intent(20, "0.46", symbol="CPI-HOT-1"), await scout.intent(5, "41.30", symbol=PERP)
    await scout.submit(Submission(await scout.intent(10), None, batched=others))
    answers = iter([None, Unknown("lost"), Unknown("lost")])
    alter(monkeypatch, rig.venue, "send", lambda answer: next(answers) or answer)
    rig.stop_task("reconcile paper")
    await rig.approve((await rig.operator.overview()).waiting[0])
    async with open_console(rig) as console:
        await console.press("2", "s")
        await console.sees("Settle #1 by hand")
        await console.sees("this order, number 2")
        await console.press("right")
        await console.sees("this order, number 3")
        assert "BUY 5 at $41.30" in " ".join(text.plain for text in console.app.screen.draw_body(70, 20))
        await console.press("down", "left", "down")
        await console.type("Not there\n")
        await console.sees("#1 order 3 settled as not placed. Still unknown: 1.")
    [request] = (await rig.operator.overview()).in_flight
    assert [leg.state.value for leg in request.legs] == ["accepted", "unknown", "refused"]


async def test_a_fraction_is_approved_by_its_count_on_a_market_with_no_quote(rig, scout, sent, monkeypatch):
    alter(monkeypatch, rig.venue, "market", lambda market: replace(market, count_step=Decimal("0.01")))
    alter(monkeypatch, rig.venue, "book", lambda book: replace(book, bids=(), asks=(), venue_mark=None))
    alter(monkeypatch, rig.venue, "would_refuse", lambda refusal: None)
    await scout.place("12.75", "0.20")
    async with open_console(rig) as console:
        await console.press("e")
        await console.type("2.5\n")
        await console.sees(
            "(of 12.75 asked)", "! There is no quote", "? when asked → ? now · no quote", "No depth to show"
        )
        await console.armed()
        await console.type("2.5")
        await console.press("y")
        await console.sees("#1 approved: refused, not placed")  # the paper venue itself takes no fraction
    assert sent() == [Decimal("2.5")]


async def test_a_ticket_knows_an_rfq_and_names_the_market_beside_its_question(
    rig, scout, capsys, monkeypatch
):
    request = await scout.place(10, "0.39", side="no")
    alter(monkeypatch, rig.venue, "market", lambda market: replace(market, is_rfq=True))
    rig.clock.now_ns += 120 * SECOND_NS  # so that the market is read again
    show_ticket(ticket := await rig.operator.ticket(request.pending_id))
    shown = capsys.readouterr().out
    assert "Right now: RFQ: no book." in shown
    assert "Position: 0 → 10 NO" in shown
    show_stakes(ticket)
    assert "on FED-CUT-1" in capsys.readouterr().out


async def test_each_account_of_an_agent_shows_its_mode(tmp_path, monkeypatch):
    monkeypatch.setattr(
        "signoff_server.desk.admin.agents._check_accounts", lambda *_: None
    )  # both are simulated
    async with Rig(tmp_path, config=FROZEN_PAPER + FROZEN_PAPER.replace("s.paper", "s.second")) as rig:
        await rig.act(AddAgent(name="punter", account="paper", more_accounts=["second"], toolset="parlayx"))
        async with open_console(rig) as console:
            await console.press("4")
            await console.sees("punter · paper PAPER, second PAPER")


async def test_a_fill_that_failed_after_it_matched_is_shown_as_taken_back(rig, scout, monkeypatch):
    alter(monkeypatch, rig.venue, "fills", lambda fills: [replace(fill, has_failed=True) for fill in fills])
    await rig.approve(await scout.place(10))
    await rig.tick()
    async with open_console(rig) as console:
        await console.press("2", "tab", "enter")
        await console.sees("Journal")
        await console.press("end")
        await console.sees("SELL 10 YES at $0.63", "A reversal undoes a fill")


async def test_a_read_only_account_winnings_to_redeem_and_another_version_are_shown(rig, scout, monkeypatch):
    def with_winnings(balances):
        return [replace(balances[0], unredeemed_usd=Decimal(75)), *balances[1:]]

    alter(monkeypatch, rig.venue, "balances", with_winnings)
    monkeypatch.setattr("signoff_server.api.routes.VERSION", "99.0")
    rig.desk.accounts["paper"].can_trade = False
    await rig.tick()
    async with open_console(rig) as console:
        await console.sees("VERSION The server is 99.0 and this console", "Restart the older one.")
        await console.press("3")
        await console.sees("PAPER read-only", "+$75.00 to redeem")
        await console.press("4")
        await console.sees("scout read-only", "paper PAPER read-only")
