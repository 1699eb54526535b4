"""Nothing waits unseen for an open, and the operator can still get out."""

from decimal import Decimal as D

from signoff_server.desk.execution.dispatch import dispatch
from signoff_server.desk.exits.firing import fire_stops
from signoff_server.desk.risk.deadman import set_deadman
from signoff_shared.api.actions import Halt
from signoff_shared.api.drafts import CloseDraft, FlattenDraft, ProtectDraft
from signoff_shared.clock import SECOND_NS
from signoff_shared.codes import Code
from signoff_shared.orders import State
from tests.support.exits import assert_audit_passes, holder, move_until
from tests.support.phone import Phone, with_phone
from tests.support.rig import START_NS, Rig, refused, yes_to

STOCK, ANY_HOUR, COIN = "TEAPOT", "WIDGET", "MOCK/USD"  # ask 64.82, 187.42 and 73,530.26
TOMORROW = "Tue 3 Mar 2026 14:30 UTC"


async def go_to(rig, hours, minutes=0, seconds=0):
    """In New York, from midnight before the first day. The rig starts at 09:00."""
    at_s = (hours - 9) * 3600 + minutes * 60 + seconds
    rig.clock.advance(at_s - (rig.clock() - START_NS) / SECOND_NS)
    await rig.tick()


async def test_while_shut_only_a_human_who_is_told_lets_an_order_wait(rig):
    scout = await rig.add_agent(approval="auto")
    for price, tif in ((None, None), ("64.82", "ioc"), ("64.82", "fok")):
        with refused(Code.MARKET_CLOSED) as caught:
            await scout.place(1, price, symbol=STOCK, tif=tif)
        assert caught.value.cause == "The market is shut until Mon 2 Mar 2026 14:30 UTC."

    request = await scout.place(1, "64.82", symbol=STOCK)
    ticket = await rig.operator.ticket(request.pending_id)
    assert [(each.name, each.is_grave) for each in ticket.warnings] == [("market_shut", True)]
    assert (ticket.request.state, ticket.legs[0].figures.fill_price) == (State.PENDING, None)
    outcome = await rig.act(yes_to(ticket))
    assert outcome.message.endswith("It waits for the open, Mon 2 Mar 2026 14:30 UTC.")
    await rig.restart()
    await rig.tick()
    [order] = (await rig.operator.overview()).orders
    assert (order.tif, order.waits) == ("day", "waits for the open, Mon 2 Mar 2026 14:30 UTC")
    await rig.act(Halt())
    await go_to(rig, 10)
    assert await rig.held() == {}
    await assert_audit_passes(rig)


async def test_a_yes_from_before_the_close_queues_nothing(rig):
    await go_to(rig, 15, 55)
    await rig.set_limits(None, two_operators_above_usd=100)
    bo, scout = await rig.add_operator("bo"), await rig.add_agent(max_order_usd=500)
    small, large = await scout.place(1, "64.00", symbol=STOCK), await scout.place(2, "64.10", symbol=STOCK)
    at_market = await scout.place(1, None, symbol=STOCK)
    await rig.approve(large)
    early = [await rig.approval(each) for each in (small, at_market)]
    await go_to(rig, 16, 1)
    for decision, code in zip(early, (Code.REVIEW_AGAIN, Code.MARKET_CLOSED), strict=True):
        with refused(code):
            await rig.act(decision)

    ticket = await rig.client(bo.token).ticket(large.pending_id)
    assert ticket.request.approved_by == []
    assert (await rig.client(bo.token).act(yes_to(ticket), bo.key.unseal())).request.state is State.PENDING
    assert rig.received() == []
    assert (await rig.approve(large)).state is State.ACCEPTED
    await assert_audit_passes(rig)


async def test_a_pass_that_reaches_the_dispatcher_at_the_close_is_voided(rig, monkeypatch):
    monkeypatch.setattr("signoff_server.desk.approval.submit.ANSWER_WAIT_S", 0)
    await go_to(rig, 15, 59, 45)
    scout = await rig.add_agent(approval="auto")
    rig.stop_task("dispatch paper")
    request = await scout.place(1, "64.00", symbol=STOCK, tif="gtc")
    rig.clock.advance(10)
    await dispatch(rig.desk, rig.desk.accounts["paper"])
    request = await rig.read(request)
    assert (request.state, rig.received()) == (State.VOIDED, [])
    assert request.reason.endswith(f"until {TOMORROW}. It was not approved to wait for the open.")


async def test_an_amendment_from_before_the_close_neither_queues_nor_cancels(rig):
    await go_to(rig, 15, 55)
    scout = await rig.add_agent()
    old = (await rig.approve(await scout.place(1, "64.00", symbol=STOCK, tif="gtc"))).legs[0].order
    amendment = await scout.place(1, "64.10", symbol=STOCK, tif="day", replaces_order_id=old.order_id)
    early = await rig.approval(amendment)
    await go_to(rig, 16, 1)
    with refused(Code.REVIEW_AGAIN):
        await rig.act(early)
    assert [order.order_id for order in (await rig.operator.overview()).orders] == [old.order_id]
    await rig.approve(amendment)
    await go_to(rig, 24 + 15)
    assert [(order.tif, order.limit_price) for order in (await rig.operator.overview()).orders] == [
        ("day", D("64.10"))
    ]
    await go_to(rig, 24 + 16, 1)
    assert (await rig.operator.overview()).orders == []


async def test_a_stop_whose_last_try_meets_the_close_stays_armed(rig, monkeypatch):
    monkeypatch.setattr("signoff_server.desk.exits.firing.MOST_TRIES", 1)
    await go_to(rig, 15, 59)
    await holder(rig, count=2, price="64.82", symbol=STOCK)
    await rig.carry_out(ProtectDraft(market=STOCK, stop_price=D(60)))
    rig.stop_task("dispatch paper")
    await go_to(rig, 15, 59, 40)
    await move_until(rig, "59.50", "stop.fired", STOCK)
    await go_to(rig, 16)
    await dispatch(rig.desk, rig.desk.accounts["paper"])
    await fire_stops(rig.desk, rig.desk.accounts["paper"])
    [stop] = (await rig.operator.overview()).positions[0].stops
    assert (stop.state, len(rig.received())) == ("asleep", 1)


async def test_a_gtc_order_is_not_approved_for_a_fraction(rig):
    await go_to(rig, 10)
    request = await (await rig.add_agent()).place(1, "64.00", symbol=STOCK, tif="gtc")
    with refused(Code.INVALID_COUNT) as caught:
        await rig.approve(request, D("0.5"))
    assert caught.value.hint.startswith("Approve a whole count")


async def test_a_stop_sleeps_through_the_night_and_fires_at_the_open(rig):
    await go_to(rig, 10)
    await holder(rig, count="2.5", price="64.82", symbol=STOCK)
    await rig.carry_out(ProtectDraft(market=STOCK, stop_price=D(60)))
    await go_to(rig, 17)
    await rig.move_price("59.50", STOCK)
    await go_to(rig, 24 + 9, 29)
    overview = await rig.operator.overview()
    [position] = overview.positions
    assert [(stop.state, stop.why) for stop in position.stops] == [
        ("asleep", f"The market is shut until {TOMORROW}.")
    ]
    assert (position.mark is None, overview.alerts, len(rig.received())) == (False, [], 1)
    await go_to(rig, 24 + 9, 30)
    await move_until(rig, "59.50", "stop.ended", STOCK)
    assert await rig.held() == {}
    await assert_audit_passes(rig)


async def test_a_flatten_lists_what_is_shut_and_a_close_waits_for_the_open_under_its_halt(rig):
    await go_to(rig, 10)
    scout = await holder(rig, count="2.5", price="64.82", symbol=STOCK)
    await scout.place("0.123456", "187.42", symbol=ANY_HOUR)
    await go_to(rig, 17)
    [left] = (await rig.carry_out(FlattenDraft())).positions_left
    assert left.startswith(f"2.5 shares of TEAPOT on paper: The market is shut until {TOMORROW}. A close")

    ticket = await rig.operator.draft(CloseDraft(market=STOCK, limit_price=D(70)))
    with refused(Code.DIGEST_MISMATCH):
        await rig.act(yes_to(ticket).model_copy(update={"accepted_warnings": []}))
    outcome = await rig.act(yes_to(ticket))
    assert outcome.message.endswith(f"and waits for the open, {TOMORROW}.")
    await rig.send(CloseDraft(market=STOCK))  # in place of the first, which would never fill
    await rig.carry_out(FlattenDraft())
    await rig.restart()
    await rig.tick()
    overview = await rig.operator.overview()
    assert [order.limit_price for order in overview.orders] == [D("61.56")]
    assert overview.accounts[0].flattening == []
    await go_to(rig, 24 + 9, 31)
    assert await rig.held() == {}
    await assert_audit_passes(rig)


async def test_a_stop_covers_the_coins_that_came_and_no_others(rig):
    scout = await rig.add_agent(max_order_usd=500)
    await rig.approve(await scout.place("0.002", "73530.26", symbol=COIN))
    await rig.approve(await scout.place("0.001", "73530.26", symbol=COIN), stop_price=D(70_000))
    await rig.tick()
    [position] = (await rig.operator.overview()).positions
    assert [stop.count for stop in position.stops] == [D("0.0009975")]  # less 0.25%
    await move_until(rig, "69900", "stop.ended", COIN)
    assert await rig.held() == {(COIN, "scout"): D("0.001995")}
    assert (await rig.send(CloseDraft(market=COIN))).positions_left == []
    assert await rig.held() == {}
    await assert_audit_passes(rig)


async def test_a_phone_is_shown_the_wait_and_the_dead_man_ends_it(tmp_path):
    async with Rig(tmp_path, with_phone()) as rig:
        phone, scout = await Phone(rig).pair(), await rig.add_agent()
        request = await scout.place(1, "64.82", symbol=STOCK)
        assert "waits to trade from Mon 2 Mar 2026 14:30 UTC" in await phone.call("/screens/requests/1")
        await phone.approve(request)
        assert "It waits for the open" in await phone.call("/screens/positions")
        await set_deadman(rig.desk, scout.caller, 60_000)
        await go_to(rig, 9, 2)
        await go_to(rig, 10)
        assert await rig.held() == {}
