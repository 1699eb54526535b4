"""The Markets screen, by key presses."""

import asyncio
from dataclasses import replace
from unittest.mock import AsyncMock

import pytest

from signoff_shared.api.actions import Reject, SetFault
from tests.support.rig import EVENT, FROZEN_PAPER, PERP, Rig
from tests.support.zones import NEW_YORK, time_zone
from tests.tui.driver import LARGE, open_console


@pytest.fixture
def new_york():
    with time_zone(NEW_YORK):
        yield


def selected(console):
    return next(row for row in console.text.splitlines() if "▸ " in row[:6])


async def test_one_key_goes_from_a_ticket_to_its_market_in_the_side_traded_and_back(rig, scout, new_york):
    await scout.place(symbol=PERP, price="41.30", count=1)
    second = await scout.place(10, "0.39", side="no")
    async with open_console(rig) as console:
        await console.sees(PERP)
        await console.press("down", "m")
        await console.sees("Closes Mon 13 Apr 2026 18:00 EDT, in 42 days", "mark NO $0.38", "ask $0.39 500")
        assert console.shows(f"#{second.pending_id} waits BUY 10 NO at $0.39", "Rules > Simulated", "EST")
        await console.press("n")
        await console.sees("mark YES $0.62", "ask $0.63 500")
        await console.press("m")
        assert "BUY 10 NO" in selected(console)

        await console.press("m")
        await rig.act(Reject(pending_id=second.pending_id))
        await console.sees("Waiting (1)")
        await console.press("escape", "a")  # no other order has slid under the key
        assert not console.has_dialog and console.shows("is no longer waiting")


async def test_a_look_from_the_approval_approves_nothing_and_the_dialog_waits_again(rig, scout, sent):
    await scout.place()
    async with open_console(rig) as console:
        await console.sees("Can lose")
        await console.press("a")
        await console.armed()
        await console.press("m")
        await console.sees("Rules > Simulated")
        await console.wait(2)
        await console.press("y", "m", "y")
        await console.at_rest()
        assert sent() == []
        await console.sees("Approve")
        await console.confirm()
        await console.closed()
        assert sent() == [10]


async def test_a_positions_market_is_live_while_open_and_costs_no_read_once_left(rig, scout, monkeypatch):
    await rig.approve(await scout.place(2, "41.30", symbol=PERP))
    await rig.tick()
    for name in ("markets", "trades", "candles"):
        monkeypatch.setattr(rig.venue, name, AsyncMock(wraps=getattr(rig.venue, name)))
    async with open_console(rig, LARGE) as console:
        await console.press("3", "m")
        await console.sees("Holding 2 long at $41.30", "Never closes", "Margin 20% to open", "buy 2 $41.30")
        await rig.move_price("43.00", PERP)
        await console.sees("mark $43.00")
        await console.press("m")
        assert console.shows("Positions · by account")
        await asyncio.sleep(0.1)
        reads = rig.venue.trades.await_count
        await asyncio.sleep(2.8)  # longer than it waits between two reads
        assert (rig.venue.trades.await_count, rig.venue.markets.await_count) == (reads, 0)


async def test_search_and_a_watchlist_that_outlives_the_console_and_the_server(rig):
    async with open_console(rig) as console:
        await console.press("6", "/")
        await console.type("Gold quote\n")
        await console.sees("It trades by request", "$2,400.00")
        assert not console.shows(EVENT)
        await console.press("w", "/")
        await console.type("zebra\n")
        await console.sees("No open market matches.")
        await console.press("/")
        await console.type("https://kalshi.com/markets/kxfed\n")
        await console.sees("takes no link")
    await rig.restart()
    async with open_console(rig) as console:
        await console.press("6")
        await console.sees("* GOLD-RFQ", EVENT, "unwatch")
        assert "GOLD-RFQ" in selected(console)
        await console.press("w")
        assert "GOLD-RFQ" in selected(console) and not console.shows("* GOLD-RFQ")


async def test_one_account_that_is_away_says_so_and_the_other_is_listed(tmp_path):
    async with Rig(tmp_path, FROZEN_PAPER + FROZEN_PAPER.replace("s.paper", "s.spare")) as rig:
        await rig.instrument_id(EVENT, "spare")
        await rig.act(SetFault(account="spare", fault="down"))
        async with open_console(rig) as console:
            await console.press("6", "/")
            await console.type("fed\n")
            await console.sees("spare not searched:", f"paper {EVENT}", f"spare {EVENT}", "mark YES $0.62")
            await console.press("f", "f")
            await console.sees("Markets · spare", "NOT CURRENT", "mark YES ?")
            await rig.act(SetFault(account="spare", fault="none"))
            await console.sees("mark YES $0.62")
            await console.wait(15)
            await console.no_longer_sees("not searched")


async def test_a_venues_rules_stay_text_and_can_be_read_to_the_end(rig, scout, monkeypatch):
    await scout.place()
    rules = "[bold red]Yes[/] if \x1b[2J so.\r\n\r\nCloses never\n" + "More words. " * 300 + "The very end."
    market = replace(await rig.venue.market(EVENT), criterion=rules, closes_at_ns=253_402_300_799 * 10**9)
    monkeypatch.setattr(rig.venue, "market", AsyncMock(return_value=market))
    async with open_console(rig) as console:
        await console.sees("Can lose")
        await console.press("m")
        await console.sees(r"Rules > [bold red]Yes[/] if \x1b[2J so. > Closes never", "enter for all")
        assert console.shows("The venue gives no closing time")
        await console.press("enter")
        await console.sees("Rules >")
        await console.press("end")
        await console.sees("end.", "Fees taker 1%")


async def test_keys_that_the_settings_already_use_stay_theirs(rig, scout):
    await scout.place()
    async with open_console(rig, settings='[keys]\nmark = "m"\nhistory = "6"') as console:
        await console.sees("Can lose")
        await console.press("m")
        await console.sees("1 marked")
        await console.press("ctrl+p")
        await console.type("go to markets\n")
        await console.sees("Markets ·")
