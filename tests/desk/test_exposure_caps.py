"""An agent's own loss and exposure, an account's exposure to one event, and markets by pattern."""

from decimal import Decimal as D

from signoff_server.entry import journal_entries
from signoff_shared.api.actions import Resume, SetAgent
from signoff_shared.api.drafts import CloseDraft, OrderDraft
from signoff_shared.audit import verify
from signoff_shared.codes import Code
from signoff_shared.policy import Scope
from tests.books.support import GENEROUS, later, on_kalshi
from tests.desk.test_limits import UNTIL_MIDNIGHT_S, place_at_once
from tests.support.rig import EVENT, PERP, refused
from tests.venues.kalshi.listings import BTC, FED, HOLD


async def view_of(rig, name="scout"):
    return next(agent for agent in (await rig.operator.overview()).agents if agent.name == name)


async def exposure_of(rig):
    await rig.tick()
    exposure = (await view_of(rig)).exposure
    return exposure.used_usd, exposure.reserved_usd


async def test_one_agents_loss_stops_it_alone_until_it_is_resumed_with_room(rig):
    scout = await rig.add_agent(approval="auto", max_daily_loss_usd=20)
    other = await rig.add_agent("other", approval="auto", max_daily_loss_usd=20)
    await scout.place(100, "0.63")
    await other.place(10, "0.63")
    resting = [await agent.place(10, "0.38") for agent in (scout, other)]
    await rig.move_price("0.46")
    assert [(entry.kind, entry.agent) for entry in await rig.journal("limit.near", "halt")] == [
        ("limit.near", "scout")
    ]

    await rig.move_price("0.40")
    await rig.tick()
    assert (await view_of(rig)).day_pnl_range.text() == "-$23.63"  # 100 × (0.40 − 0.63), and a fee of 0.63
    assert [(await rig.read(each)).legs[0].order.status for each in resting] == ["canceled", "open"]
    resume = Resume(scope=Scope(agent="scout"))
    assert "loss of $23.63 has reached the cap of $20.00" in (await rig.act(resume)).message
    assert (await other.place(10, "0.41")).state == "accepted"

    await rig.move_price("0.45")
    rig.clock.advance(UNTIL_MIDNIGHT_S)
    await rig.restart()
    with refused(Code.REDUCE_ONLY_STATE):
        await scout.place(1, "0.46")
    await rig.move_price("0.42")
    assert (await scout.place(10, "0.41", action="sell")).state == "accepted"
    await rig.tick()
    # From last night's 0.45: 90 × −0.03, 10 × −0.04, and a fee of 0.041. The other's 20 lost 0.03 each.
    days = [(await view_of(rig, name)).day_pnl_range.high_usd for name in ("scout", "other")]
    assert days == [D("-3.141"), D("-0.60")]
    await rig.act(resume)
    assert (await scout.place(1, "0.43")).state == "accepted"


async def test_a_loss_cap_that_is_set_when_already_spent_binds_at_once_and_spares_a_close(rig):
    scout = await rig.add_agent()
    await rig.approve(await scout.place(100, "0.63"))
    await rig.move_price("0.40")
    waiting = await scout.place(10, "0.41")
    rig.stop_task("reconcile paper")
    await rig.operator.act(SetAgent(name="scout", changes={"max_daily_loss_usd": 20}))
    with refused(Code.DAILY_LOSS_EXCEEDED):
        await rig.approve(waiting)
    await rig.tick()
    assert (await rig.read(waiting)).state == "voided"
    await rig.send(CloseDraft(market=EVENT))
    assert await rig.held() == {}


async def test_exposure_counts_longs_shorts_and_orders_across_a_restart(rig):
    scout = await rig.add_agent(max_exposure_usd=200)
    await (await rig.add_agent("other", approval="auto")).place(50, "0.63")
    await rig.approve(await scout.place(100, "0.63"))  # 63, at its cost
    await rig.approve(await scout.place(2, "41.20", symbol=PERP, action="sell"))  # 82.50, at the mark
    await rig.approve(await scout.place(20, "0.50"))
    await rig.approve(await scout.place(10, "0.90", action="sell"))
    waiting = await scout.place(40, "0.50")
    await rig.restart()
    assert await exposure_of(rig) == (D("145.50"), 30)

    made, codes = await place_at_once([scout] * 5, 20, "0.50")
    assert (len(made), codes) == (2, {Code.EXPOSURE_EXCEEDED})
    ticket = await rig.operator.ticket(waiting.pending_id)
    assert [(use.before, use.after) for use in ticket.limits if "exposure" in use.label] == [
        (D("175.50"), D("195.50"))
    ]
    await rig.move_price("0.70")  # what it holds is now worth 7 more
    with refused(Code.EXPOSURE_EXCEEDED):
        await rig.approve(waiting)
    await rig.approve(await scout.place(2, "41.30", symbol=PERP, reduce_only=True))
    assert (await rig.approve(waiting)).state == "accepted"
    assert await exposure_of(rig) == (70, 50)


async def test_a_resting_margined_order_is_priced_again_after_a_restart(rig):
    scout = await rig.add_agent(approval="auto", max_exposure_usd=200)
    await scout.place(2, "40.00", symbol=PERP)
    await rig.restart()
    assert await exposure_of(rig) == (0, D("82.50"))
    assert (await scout.place()).state == "accepted"


async def test_an_event_is_capped_across_its_markets_for_agents_and_operators_and_never_for_a_close(tmp_path):
    async with on_kalshi(tmp_path) as rig:
        await rig.set_limits("kalshi", max_event_usd=100)
        fast, scout = await rig.add_agent("fast", **GENEROUS), await rig.add_agent()
        rig.quote("0.58", "0.60")
        await rig.buy(fast, 100, "0.60")
        await rig.restart()
        made, codes = await place_at_once([scout] * 6, 20, "0.45", symbol=HOLD)
        assert (len(made), codes) == (4, {Code.EVENT_EXPOSURE_EXCEEDED})  # 60 + 4 × 9
        assert (await scout.place(300, "0.040", symbol=BTC)).state == "pending"
        assert (await rig.operator.overview()).accounts[0].largest_event_usd == 96
        with refused(Code.EVENT_EXPOSURE_EXCEEDED):
            await rig.send(OrderDraft(market=FED, side="yes", action="buy", count=10, limit_price=D("0.60")))

        assert (await rig.approve(made[0])).state == "accepted"
        await rig.set_limits("kalshi", max_event_usd=40)
        with refused(Code.EVENT_EXPOSURE_EXCEEDED):
            await rig.approve(made[1])
        await rig.send(CloseDraft(market=FED))
        await later(rig)
        assert (await rig.approve(made[1])).state == "accepted"

        found = await rig.operator.markets("kalshi", "kxfed*")
        assert {market.symbol for market in found.markets} == {FED, HOLD}
        found = await rig.operator.markets("kalshi", "*-HOLD")
        assert {market.symbol for market in found.markets} == {HOLD}


async def test_a_pattern_covers_markets_not_yet_seen_and_only_widening_it_needs_the_key(rig):
    scout = await rig.add_agent(allow=["fed-*", "*-PERP"])
    waiting = await scout.place(1, "41.30", symbol=PERP)
    with refused(Code.INSTRUMENT_NOT_ALLOWED) as caught:
        await scout.place(1, "0.30", symbol="RAIN-NYC-1")
    assert caught.value.details == {"instrument_allowlist": [], "symbol_patterns": ["fed-*", "*-PERP"]}

    await rig.operator.act(SetAgent(name="scout", changes={"allow": ["FED-CUT-*"]}))
    with refused(Code.INSTRUMENT_NOT_ALLOWED):
        await rig.approve(waiting)
    with refused(Code.SIGNATURE_REQUIRED):
        await rig.operator.act(SetAgent(name="scout", changes={"allow": ["FED-*"]}))
    await rig.operator.act(SetAgent(name="scout", changes={"allow": ["FED-CUT-1*"]}))
    *entries, change = journal_entries(rig.home)
    assert verify([*entries, change]).ok
    forged = change.model_copy(update={"data": {"policy": change.data["policy"] | {"allow": ["FED-*"]}}})
    verdict = verify([*entries, forged.model_copy(update={"hash": forged.computed_hash()})])
    assert "loosens a limit" in verdict.problem
    assert (await scout.place()).state == "pending"


async def test_an_order_whose_reply_was_lost_counts_once(rig):
    scout = await rig.add_agent(approval="auto", max_exposure_usd=15)
    rig.stop_task("reconcile paper")
    await rig.set_fault("drop_replies")
    assert (await scout.place(20, "0.50")).state == "unknown"
    await rig.set_fault("none")
    with refused(Code.EXPOSURE_EXCEEDED):
        await scout.place(11, "0.50")
    await rig.restart()
    assert await exposure_of(rig) == (0, 10)
