"""Alerts say what happened to the money: whose, where and how much."""

import asyncio
import re
from dataclasses import replace
from datetime import UTC, datetime, time
from decimal import Decimal as D

import pytest

from signoff_server.alerts.summary import last_due_ns
from signoff_server.venues.protocol import Unknown
from signoff_shared.api.actions import Halt, ResolveEvent
from signoff_shared.api.drafts import CloseDraft, FlattenDraft, ProtectDraft
from signoff_shared.clock import ns_of
from tests.support.exits import holder
from tests.support.rig import EVENT, PERP
from tests.support.zones import NEW_YORK, time_zone

STOP = ProtectDraft(market=EVENT, stop_price=D("0.50"))


async def market(rig, symbol=EVENT):
    return f"{symbol} ({(await rig.desk.accounts['paper'].market(symbol)).title})"


async def move(rig, price, symbol=EVENT):
    await rig.move_price(price, symbol)
    for _ in range(2):  # a stop may want a second reading
        rig.clock.advance(1)
        await rig.tick()


async def test_a_burst_of_fills_is_summed_up_and_the_next_waits_five_minutes(rig, inbox, all_is_sent):
    scout = await holder(rig, count=10)
    for count in (20, 30, 40):
        await scout.place(count)
    await rig.tick()
    await all_is_sent()
    assert inbox.messages == []

    rig.clock.advance(10)
    assert await inbox.hears("Filled") == (
        f"Signoff: filled\nFilled: scout bought 100 YES {await market(rig)} at $0.63 on average "
        "on paper (simulated), in 4 fills: $63.00, fee $0.63."
    )

    await rig.send(CloseDraft(market=EVENT))
    await rig.tick()
    rig.clock.advance(299)
    await all_is_sent()
    assert len(inbox.messages) == 1
    rig.clock.advance(1)
    await inbox.hears(
        f"ana (operator) sold, for scout, 100 YES {await market(rig)} at $0.61 on paper (simulated): "
        "$61.00, fee $0.61, realised -$2.00."
    )


@pytest.mark.parametrize(
    ("action", "did", "trade"), [("buy", "bought", "purchase"), ("sell", "sold", "sale")]
)
async def test_a_trade_that_is_taken_back_is_told_after_its_fill(rig, inbox, all_is_sent, action, did, trade):
    price, read_fills = "41.30" if action == "buy" else "41.20", rig.venue.fills

    async def failed_fills(*arguments):
        return [replace(fill, has_failed=True) for fill in await read_fills(*arguments)]

    rig.venue.fills = failed_fills
    await holder(rig, count=10, price=price, symbol=PERP, action=action)
    await rig.tick()
    await all_is_sent()
    await inbox.hears("Trade taken back", rig.clock)

    what = f"10 {await market(rig, PERP)} at ${price} on paper (simulated)"
    filled, taken_back = (line for each in inbox.messages for line in each.split("\n")[1:])
    assert filled.startswith(f"Filled: scout {did} {what}")
    assert taken_back == f"Trade taken back: scout's {trade} of {what} failed after it matched."


async def test_a_settlement(rig, inbox):
    await holder(rig, price="0.39", side="no")
    await rig.act(ResolveEvent(instrument_id=await rig.instrument_id(), outcome="no"))
    await rig.tick()
    line = f"Settled: scout's 100 NO {await market(rig)} at $1.00 on paper (simulated): realised +$61.00."
    await inbox.hears(line, rig.clock)


@pytest.mark.parametrize(
    ("price", "label", "words"),
    [("0.48", "Stop fired", "its stop was hit at $0.48"), ("0.30", "Stop could not close", "within $0.45")],
)
async def test_a_stop(rig, inbox, price, label, words):
    await holder(rig)
    await rig.carry_out(STOP)
    await move(rig, price)
    opening = f"{label}: scout's 100 YES {await market(rig)} on paper (simulated)."
    assert words in await inbox.hears(opening, rig.clock)


async def test_a_stop_that_is_blocked_is_told_once(rig, inbox, all_is_sent):
    await holder(rig)
    await rig.carry_out(STOP)
    rig.venue.send = lambda _: asyncio.sleep(0, Unknown("lost"))
    await rig.send(CloseDraft(market=EVENT))
    rig.stop_task("stops paper")  # beside the test's own pass, it could record the same obstacle
    await move(rig, "0.49")
    await inbox.hears(f"Stop cannot fire: scout's 100 YES {await market(rig)} on paper", rig.clock)
    await rig.restart()
    rig.stop_task("stops paper")
    await move(rig, "0.48")
    await all_is_sent()
    assert len(await rig.journal("stop.blocked")) == 2
    assert "\n".join(inbox.messages).count("Stop cannot fire") == 1


async def test_a_liquidation(rig, inbox):
    whale = await rig.add_agent("whale", approval="auto", max_order_usd=10**6, max_daily_usd=10**6)
    await whale.place(400, "42.00", symbol=PERP)
    await move(rig, "10.00", PERP)
    await inbox.hears(f"Liquidation: The venue sold, for whale, 400 {await market(rig, PERP)} at", rig.clock)


async def test_a_flatten_that_leaves_something(rig, inbox):
    await holder(rig)
    plan = await rig.operator.plan(FlattenDraft())
    await rig.move_price("0.40")
    await rig.act(plan.action)
    await inbox.hears(f"Flatten left open: Not closed on paper (simulated). 100 YES of {EVENT}", rig.clock)


async def test_a_large_move_is_told_once_and_measured_from_the_last(start, inbox, all_is_sent):
    rig = await start('move_usd = "$8"\nmute = ["fill"]')
    await holder(rig)  # marked at 0.62
    for price in ("0.62", "0.56", "0.53"):  # 6 cents are only $6
        await move(rig, price)
        await all_is_sent()
    line = f"scout's 100 YES {await market(rig)} on paper (simulated) lost $9.00, from $0.62 to $0.53."
    await inbox.hears(line, rig.clock)

    await rig.restart()
    for price in ("0.52", "0.65"):
        await move(rig, price)
        await all_is_sent()
    rig.clock.advance(300)
    await inbox.hears("gained $12.00, from $0.53 to $0.65.")
    assert "\n".join(inbox.messages).count("Large move") == 2


async def test_a_short_loses_when_the_price_rises(rig, inbox, all_is_sent):
    await holder(rig, count=10, price="41.20", symbol=PERP, action="sell")
    await all_is_sent()
    await move(rig, "44.25", PERP)
    line = f"scout's 10 short {await market(rig, PERP)} on paper (simulated) lost $30.00, from $41.25"
    await inbox.hears(line, rig.clock)


async def test_a_loss_near_its_cap_is_told_once_a_day(rig, inbox, all_is_sent):
    await rig.set_limits(max_daily_loss_usd="20")
    await holder(rig)
    await move(rig, "0.46")  # $17 on the price, and the fee
    await inbox.hears("The agents are near their daily loss cap on paper (simulated): $17.63 lost of $20.00.")
    await rig.restart()
    rig.clock.advance(60)
    await rig.tick()
    await all_is_sent()
    assert "\n".join(inbox.messages).count("daily loss cap") == 1


async def test_a_venue_is_down_only_after_a_minute_and_is_then_told_once(start, inbox, all_is_sent):
    rig = await start('mute = ["fill"]')
    await holder(rig)
    await rig.carry_out(STOP)

    async def be(fault, seconds):
        await rig.set_fault(fault)
        await rig.tick()
        await all_is_sent()
        rig.clock.advance(seconds)
        await all_is_sent()

    await be("down", 59)
    await be("none", 60)
    assert inbox.messages == []
    await be("down", 60)
    await rig.restart()
    await be("down", 60)
    await be("none", 60)
    assert inbox.messages == [
        "Signoff: stop cannot fire, venue down\n"
        "Stop cannot fire: 1 stop on paper (simulated) cannot fire while its venue is down.\n"
        "Venue down: The venue of paper (simulated) has not answered since 14:01 UTC.",
        "Signoff: venue back\nVenue back: The venue of paper (simulated) answers again.",
    ]


async def test_a_summary_that_fell_due_while_the_server_was_down_is_sent_once(start, inbox, all_is_sent):
    rig = await start('mute = ["fill", "waiting"]')
    await holder(rig)
    await (await rig.add_agent("slow")).place()
    await rig.add_agent("idle")
    rig.clock.advance(4 * 3600 - 1)
    await rig.tick()
    await all_is_sent()
    await rig.stop()
    assert inbox.messages == []

    rig.clock.advance(3600)
    for _ in range(2):
        await rig.start()
        await rig.tick()
        await all_is_sent()
        await rig.stop()

    # 100 bought at 0.63 are marked at 0.62, after a fee of $0.63.
    assert inbox.messages == [
        "Signoff: daily summary\nDaily summary: Since Mon 02 Mar 14:00 UTC.\n"
        "paper (simulated): -$1.63, equity $19,998.37.\nscout: -$1.63, 1 approved.\nslow: $0.00, 1 expired."
    ]


@pytest.mark.parametrize(
    ("now", "due"),
    [
        ((3, 7, 23, 0), (3, 7, 23, 0)),  # 18:00 EST
        ((3, 8, 21, 59), (3, 7, 23, 0)),
        ((3, 8, 22, 0), (3, 8, 22, 0)),  # the clocks went forward: 18:00 EDT
    ],
)
def test_the_summary_keeps_the_local_clock(now, due):
    now_ns, due_ns = (ns_of(datetime(2026, *each, tzinfo=UTC)) for each in (now, due))
    with time_zone(NEW_YORK):
        assert last_due_ns(time(18), now_ns) == due_ns


@pytest.mark.parametrize(("setting", "private"), [("amounts", r"\$|137|0\.\d"), ("markets", "FED|Fed")])
async def test_what_must_stay_on_the_machine_does_even_if_it_was_owed(
    start, inbox, all_is_sent, setting, private
):
    rig = await start('move_usd = 1\nquiet_hours = "13:00-18:30"')
    inbox.status = 500
    await rig.set_limits(max_daily_loss_usd="50")
    await holder(rig, count=137)
    await (await rig.add_agent("slow")).place(137)
    await rig.carry_out(STOP)
    await all_is_sent()
    await move(rig, "0.31")
    await inbox.has_been_tried()
    rig.clock.advance(900)
    await rig.tick()
    await rig.act((await rig.operator.plan(FlattenDraft())).action)
    await rig.operator.act(Halt(scope={"agent": "slow"}, reason="Down $137 in FED-CUT-1"))
    await rig.act(ResolveEvent(instrument_id=await rig.instrument_id(), outcome="no"))
    await rig.tick()
    await rig.stop()

    config = rig.home.config_file
    config.write_text(config.read_text().replace("[alerts]", f"[alerts]\n{setting} = false"))
    inbox.status = 200
    rig.clock.advance(5 * 3600)
    await rig.start()

    for label in (
        "Stop could not close",
        "Loss near",
        "Large move",
        "Filled",
        "unanswered",
        "summary",
        "Halt",
    ):
        await inbox.hears(label, rig.clock)
    assert not re.findall(private, "\n".join(inbox.messages))
