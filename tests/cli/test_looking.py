"""`signoff markets` and `signoff show`."""

from dataclasses import replace
from unittest.mock import AsyncMock

import pytest

from signoff_server.core.records import Page
from signoff_shared.api.actions import Reject, ResolveEvent
from tests.cli.test_keys import kalshi, sealed  # noqa: F401
from tests.support.rig import EVENT, PERP
from tests.support.zones import NEW_YORK, time_zone
from tests.tui.driver import open_console
from tests.venues.kalshi.listings import FED


@pytest.fixture
def new_york():
    with time_zone(NEW_YORK):
        yield


async def test_markets_are_found_by_words_symbol_or_id_and_have_prices(signoff, rig):
    number = await rig.instrument_id(EVENT)
    for words in ("fed rates", "'Fed  rates'", "fed-cut-1", f"'#{number}'"):
        [market] = (await signoff(f"markets {words} --json")).json["markets"]
        assert (market["instrument_id"], market["account"], market["symbol"]) == (number, "paper", EVENT)
        assert (market["bid"], market["ask"], market["mark"]) == ("0.61", "0.63", "0.62")
    listed = (await signoff("markets", COLUMNS=80)).words
    assert f"{EVENT} event $0.61 $0.63 $0.62 42 days Will the Fed cut rates" in listed
    assert "Trading hours: shut till Mon 14:30" in listed
    assert f"{PERP} perp $41.20 $41.30 $41.25 never" in listed and "Prices are simulated." in listed
    assert "No market matches." in (await signoff("markets zebra")).words
    assert "no account named spare" in (await signoff("markets --account spare", status=1)).words
    assert "takes no link to that site" in (await signoff("markets kalshi.com/markets/kxfed", status=1)).words


async def test_with_the_venue_away_markets_seen_before_are_listed_without_prices(signoff, rig):
    await rig.instrument_id(EVENT)
    await rig.set_fault("down")
    ran = await signoff("markets fed --json")
    assert [(each["state"], each["mark"]) for each in ran.json["markets"]] == [("unknown", None)]
    assert "down" in ran.json["problems"]["paper"] and "Only markets seen before" in ran.words
    assert "down" in (await signoff("markets zebra", status=1)).words


async def test_a_locked_account_says_so_and_its_venue_is_not_called(signoff, rig, sealed):  # noqa: F811
    assert f"kalshi {FED} event $0.61 $0.63" in (await signoff(f"markets {FED}")).words
    await rig.restart()
    sealed.calls.clear()
    told = (await signoff("markets fed")).words
    assert f"kalshi {FED} event ? ? ? ?" in told and f"paper {EVENT} event $0.61" in told
    assert "Account kalshi: The account is locked" in told
    async with open_console(rig, identity=await rig.add_operator("wes", watch_only=True)) as console:
        await console.press("6", "/")
        await console.type(f"{FED}\n")
        await console.sees("kalshi not searched: The account is locked", "LOCKED The account is locked")
    assert sealed.calls == []


async def test_a_venues_title_stays_text(signoff, rig, monkeypatch):
    market = replace(await rig.venue.market(EVENT), title="[red]x\x1b[2J\nid 7")
    monkeypatch.setattr(rig.venue, "markets", AsyncMock(return_value=Page([market])))
    for columns in (30, 80, 200):
        assert r"[red]x\x1b[2J\nid 7" in (await signoff("markets", COLUMNS=columns)).words


async def test_show_follows_a_request_from_its_ticket_to_what_it_has_made(signoff, rig, new_york):
    scout = await rig.add_agent()
    request = await scout.place(100, "0.63", rationale="Futures moved first.")
    waiting = await signoff(f"show {request.pending_id}")
    assert "Can lose $63.63" in waiting.words and "Mar 02 09:00:00 EST submitted" in waiting.words
    assert (await signoff(f"show {request.pending_id} --json")).json["ticket"]["legs"][0]["count"] == "100"

    await rig.approve(request)
    await rig.move_price("0.70")
    await rig.tick()
    told = (await signoff(f"show {request.pending_id}")).words
    assert (
        "Decided by ana" in told and "BUY 100 YES at $0.63 $0.63" in told and "> Futures moved first." in told
    )
    assert "Made +$6.37 so far · +$7.00 on 100 still held · fees $0.63" in told

    sale = await rig.approve(await scout.place(40, "0.69", action="sell"))  # gains $2.40, and pays $0.276
    await rig.tick()
    assert "Made +$2.12 · +$2.40 realised · fees $0.28" in (await signoff(f"show {sale.pending_id}")).words
    await rig.act(ResolveEvent(instrument_id=await rig.instrument_id(), outcome="no"))  # 60 lose $37.80
    await rig.tick()
    story = (await signoff(f"show {request.pending_id} --json")).json
    assert story["ticket"] is None
    assert (story["made"]["realised_usd"], story["made"]["net_range"]["low_usd"]) == ("-35.4", "-36.306")


async def test_show_tells_of_a_rejection_and_refuses_an_id_that_is_none(signoff, rig):
    request = await (await rig.add_agent()).place()
    await rig.act(Reject(pending_id=request.pending_id, reason="Too early."))
    told = (await signoff(f"show '#{request.pending_id}'")).words
    assert "BUY 10 YES at $0.63" in told and "Reason Too early." in told and "Made" not in told
    assert "999" in (await signoff("show 999", status=1)).words


async def test_show_says_what_a_request_was_warned_of_however_it_ended(signoff, rig):
    scout = await rig.add_agent()
    symbols = (EVENT, "WIND-TX-1", "LAUNCH-1")
    approved, rejected, expired = [await scout.place(10, "0.05", symbol=each) for each in symbols]
    texts = [
        (await rig.operator.ticket(each.pending_id)).warnings[0].text
        for each in (approved, rejected, expired)
    ]
    await rig.approve(approved)
    await rig.act(Reject(pending_id=rejected.pending_id))
    rig.clock.advance(899)
    await rig.tick()
    rig.clock.advance(1)
    await rig.tick()
    for request, text in zip((approved, rejected, expired), texts, strict=True):
        assert f"Warned {text}" in (await signoff(f"show {request.pending_id}")).words
    await signoff("audit verify")
