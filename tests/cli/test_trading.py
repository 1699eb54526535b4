"""The operator's own orders, closes, stops and flattens, from a shell."""

import asyncio
from decimal import Decimal as D

import pytest

from signoff_server.venues.protocol import Unknown
from signoff_shared.parsing import parse_price
from tests.support.exits import assert_audit_passes, holder
from tests.support.rig import EVENT, PERP


@pytest.mark.parametrize(
    ("typed", "price"),
    [
        *((each, "0.6") for each in ("0.60", ".6", "$0.60", " 60c", "60¢", "60 cents", "60C")),
        ("61.5c", "0.615"),
        ("$1,000.50", "1000.5"),
        *((each, "-4.25") for each in ("-4.25", "-$4.25", "$-4.25", "−425c")),
    ],
)
def test_prices_as_people_type_them(typed, price):
    assert parse_price(typed) == D(price)


@pytest.mark.parametrize("typed", ["", "0,60", "$60c", "60%", "c", "1e2", "--1", "nan"])
def test_what_is_no_price(typed):
    with pytest.raises(ValueError, match="is not a price"):
        parse_price(typed)


async def test_a_close_shows_what_it_realises_asks_and_passes_a_halt(signoff, rig):
    await holder(rig)
    assert "`signoff flatten --agent scout` closes them" in (await signoff("halt --agent scout")).words
    await signoff(f"close {EVENT}", "n", status=1)
    assert len(rig.received()) == 1

    words = (await signoff(f"close {EVENT.lower()} --agent Scout --count 40 --side YES", "y")).words
    assert "Brings in $24.15 · realises -$1.04" in words
    assert "closed 40 YES" in words
    closed = (await signoff(f"close {EVENT} --yes --json")).json
    assert (closed["request"]["purpose"], closed["positions_left"], await rig.held()) == ("close", [], {})
    assert "Purpose close of scout's position" in (await signoff("show 2")).words
    await assert_audit_passes(rig)


async def test_a_close_that_leaves_something_says_why_and_exits_3(signoff, rig):
    await holder(rig, count=1000, price="0.65")
    words = (await signoff(f"close {EVENT} --count 1,000 --limit 61c --yes", status=3)).words
    assert "Still open:" in words
    assert "found no more within $0.61" in words


async def test_contracts_that_an_unknown_sale_keeps_are_listed_as_left(signoff, rig):
    scout, send = await holder(rig), rig.venue.send
    rig.stop_task("reconcile paper")
    rig.venue.find = lambda prepared: asyncio.sleep(0)
    rig.venue.send = lambda prepared: asyncio.sleep(0, Unknown("lost"))
    await scout.place(70, "0.61", action="sell")
    rig.venue.send = send
    [left] = (await signoff(f"close {EVENT} --yes --json", status=3)).json["positions_left"]
    assert left == f"70 YES of {EVENT}: the outcome of #2 is not yet known."


async def test_mistakes_get_their_cause_and_send_nothing(signoff, rig):
    await holder(rig)
    await (await rig.add_agent("asker")).place(10)
    cents = "For 60 cents, write $0.60 or 60c."
    for line, status, says in [
        (f"close {EVENT} --limit 60 --yes", 1, cents),
        (f"order buy 5 {EVENT} --limit 60 --yes", 1, cents),
        (f"protect {EVENT} --stop 60 --yes", 1, cents),
        ("approve 2 --limit 60 --yes", 1, cents),
        (f"close {EVENT} --count $5", 2, "is in dollars, and this is a count"),
        (f"close {EVENT} --json", 2, "needs --yes"),
        ("flatten --json", 2, "needs --yes"),
        ("flatten --agent scot --yes", 1, "Did you mean scout"),
        (f"protect {EVENT}", 2, "Give --stop, --take or both"),
        (f"protect {EVENT} --stop 0.70 --yes", 1, "The stop must be below the price"),
        ("order buy 5", 2, "signoff order buy 100 MARKET"),
        ("order buy --from 1", 2, "Only its prices can be given"),
    ]:
        assert says in (await signoff(line, status=status)).words, line
    assert (len(rig.received()), (await rig.operator.overview()).state) == (1, "trading")


async def test_a_flatten_shows_its_plan_and_lists_what_is_left(signoff, rig):
    await holder(rig)
    await holder(rig, "short", 5, "41.20", symbol=PERP, action="sell")
    assert "2 positions to close" in (await signoff("flatten", "", status=1)).words
    assert (await rig.operator.overview()).state == "trading"

    assert (await signoff("flatten --agent short --yes --json")).json["positions_left"] == []
    assert await rig.held() == {(EVENT, "scout"): 100}
    await rig.set_fault("down")
    assert "Still open: Whatever is held on paper" in (await signoff("flatten", "y", status=3)).words


async def test_status_says_which_positions_are_protected(signoff, rig):
    await holder(rig)
    assert "no stop" in (await signoff("status")).words
    assert "Protected" in (await signoff(f"protect {EVENT} --stop 55c --worst .5 --take $0.70", "y")).words
    await rig.tick()
    stop = "stop $0.55 (at worst $0.50) and take-profit $0.70 on 100 of scout"
    assert stop in (await signoff("status")).words
    await signoff("halt")
    assert f"SUSPENDED: {stop}" in (await signoff("status")).words
    assert (await signoff(f"protect {EVENT} --off --yes --json")).json == {"message": "1 stop taken off."}


async def test_an_order_of_ones_own_with_a_stop(signoff, rig):
    words = (await signoff(f"order BUY 20 {EVENT} --side no --limit 39c --stop 30c", "y")).words
    assert "Stop: If it falls to $0.30" in words
    assert await rig.held() == {(EVENT, "operator:ana"): 20}
    assert "on 20 of ana (operator)" in (await signoff("status")).words
    await signoff("halt")
    assert "Only a close passes a halt" in (await signoff(f"order buy 1 {EVENT} --yes", status=1)).words


async def test_unasked_an_order_is_stopped_only_by_a_grave_warning(signoff, rig):
    line = f"order buy 5 {EVENT} --limit 0.90 --yes --json"
    [name] = (await signoff(line, status=1)).json["details"]["warnings"]
    assert rig.received() == []
    assert (await signoff(f"{line} --accept {name}")).json["request"]["state"] == "accepted"

    assert "(twin)" in (await signoff(f"order buy 5 {EVENT} --limit 0.90 --yes --accept {name}")).words
    assert len(rig.received()) == 2


async def test_an_expired_request_is_taken_up_again(signoff, rig):
    await (await rig.add_agent()).place(10)
    rig.clock.advance(900)
    await rig.tick()
    assert "`signoff order --from 1`" in (await signoff("approve 1", status=1)).words
    await signoff("order --from '#1' --yes")
    assert await rig.held() == {(EVENT, "operator:ana"): 10}


async def test_approving_at_a_better_price_with_a_stop_and_a_note(signoff, rig):
    request = await (await rig.add_agent()).place(100, "0.65")
    flags = f"--digest {request.digest} --limit 63c --stop 0.55 --take 0.8 --note 'No higher.' --json"
    assert (await signoff(f"approve 1 {flags}")).json["request"]["legs"][0]["approved_price"] == "0.63"
    await rig.tick()
    assert "take-profit $0.80 on 100 of scout" in (await signoff("status")).words
    story = (await signoff("show 1")).words
    assert "Approved BUY 100 YES at $0.63" in story
    assert "Note No higher." in story
    assert "Ticket could lose $63.63 · mark $0.62 · would fill at $0.63" in story


@pytest.mark.parametrize(
    ("line", "says"),
    [
        (f"close {EVENT} --count 1.5 --yes", "The nearest valid: 1 or 2."),
        (f"order buy 0.4 {EVENT} --yes", "The nearest valid: 1."),
        (f"payout {EVENT.lower()} 1 --note Resolved", "still"),
        ("payout FED-CUT-2 1 --note Resolved", f"Did you mean {EVENT}?"),
    ],
)
async def test_a_mistyped_count_or_market_gets_the_nearest(signoff, rig, line, says):
    await holder(rig)
    assert says in (await signoff(line, status=1)).words
    assert len(rig.received()) == 1


async def test_a_story_names_who_rejected_as_it_names_who_approved(signoff, rig):
    await (await rig.add_agent()).place(10)
    await signoff("reject 1")
    assert "Decided by ana" in (await signoff("show 1")).words
