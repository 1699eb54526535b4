import asyncio
from dataclasses import replace
from decimal import Decimal

import pytest

from signoff_server.desk.execution.cancel import cancel_all
from signoff_shared.api.actions import Reject, ResolveEvent, Resume, SetAgent, SetLimits
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.policy import Scope
from tests.support.faults import Hold, trade_outside
from tests.support.rig import FROZEN_PAPER, PERP, Rig, refused

TWENTY_DOLLARS = (40, "0.50")
UNTIL_MIDNIGHT_S = 10 * 3600


async def place_at_once(agents, *terms, **more):
    """The requests that were made, and the codes of the refusals."""
    orders = [(agent, await agent.staged(*terms, **more)) for agent in agents]
    answers = await asyncio.gather(*(agent.submit(order) for agent, order in orders), return_exceptions=True)
    made = [answer for answer in answers if not isinstance(answer, Refusal)]
    return made, {answer.code for answer in answers if isinstance(answer, Refusal)}


@pytest.mark.parametrize(
    ("policy", "code", "details"),
    [
        ({"max_order_usd": 19}, Code.ORDER_NOTIONAL_EXCEEDED, {"cap_usd": "19", "value_usd": "20"}),
        ({"max_daily_usd": 24}, Code.DAILY_NOTIONAL_EXCEEDED, {"cap_usd": "24", "value_usd": "25"}),
        ({"max_open_orders": 1}, Code.OPEN_ORDERS_EXCEEDED, {"cap": "1", "value": "2"}),
        ({"max_waiting": 1}, Code.TOO_MANY_WAITING, {"cap": 1, "value": 2}),
        ({"max_writes_per_minute": 1}, Code.RATE_LIMITED, {"cap": 1, "value": 2}),
    ],
)
async def test_scope_is_enforced_before_parking_with_the_cap_and_the_value(rig, policy, code, details):
    agent = await rig.add_agent(**policy)
    await agent.place(10, "0.50")
    assert (await agent.stage(*TWENTY_DOLLARS)).would_reject.code == code
    with refused(code) as caught:
        await agent.place(*TWENTY_DOLLARS)
    assert details.items() <= caught.value.details.items()
    assert len((await rig.operator.overview()).waiting) == 1


async def test_the_allowlist(rig):
    agent = await rig.add_agent(allow=(await rig.instrument_id(PERP),))
    with refused(Code.INSTRUMENT_NOT_ALLOWED):
        await agent.place()
    assert (await agent.place(1, "41.30", symbol=PERP)).state == "pending"


async def test_a_rejection_gives_the_reservation_back_and_a_cancel_does_not(rig):
    agent = await rig.add_agent(max_daily_usd=20)
    await rig.operator.act(Reject(pending_id=(await agent.place(*TWENTY_DOLLARS)).pending_id))
    await rig.approve(await agent.place(*TWENTY_DOLLARS))
    await cancel_all(rig.desk, agent.caller)
    await rig.restart()
    with refused(Code.DAILY_NOTIONAL_EXCEEDED):
        await agent.place(1, "0.50")
    rig.clock.advance(UNTIL_MIDNIGHT_S)
    assert (await agent.place(*TWENTY_DOLLARS)).state == "pending"


async def test_small_orders_of_several_agents_add_up_across_midnight(rig):
    await rig.set_limits(max_daily_usd=50)
    agents = [await rig.add_agent(f"agent{number}") for number in range(5)]
    rig.clock.advance(UNTIL_MIDNIGHT_S - 30)
    made, codes = await place_at_once(agents, *TWENTY_DOLLARS)
    assert (len(made), codes) == (2, {Code.ACCOUNT_DAILY_EXCEEDED})

    rig.clock.advance(60)
    assert await place_at_once(agents, *TWENTY_DOLLARS) == ([], {Code.ACCOUNT_DAILY_EXCEEDED})
    for request in made:
        await rig.approve(request)
    assert (await rig.operator.overview()).accounts[0].daily.used_usd == 40


async def test_a_clock_set_back_across_midnight_gives_no_second_cap(rig):
    agent = await rig.add_agent(approval="auto", max_daily_usd=30)
    rig.clock.advance(UNTIL_MIDNIGHT_S + 1)
    await agent.place(*TWENTY_DOLLARS)

    rig.clock.advance(-2)

    with refused(Code.DAILY_NOTIONAL_EXCEEDED):
        await agent.place(*TWENTY_DOLLARS)


async def test_one_cap_covers_all_live_accounts_and_no_paper_one(tmp_path):
    config = "".join(FROZEN_PAPER.replace(".paper]", f".{name}]") for name in ("paper", "one", "two"))
    async with Rig(tmp_path, config) as rig:
        rig.desk.accounts["one"].mode = rig.desk.accounts["two"].mode = "live"
        await rig.set_limits(None, max_live_daily_usd=30)
        paper, one, two = [await rig.add_agent(name, name, approval="auto") for name in rig.desk.accounts]
        await paper.place(*TWENTY_DOLLARS)
        await one.place(*TWENTY_DOLLARS)
        with refused(Code.LIVE_DAILY_EXCEEDED):
            await two.place(*TWENTY_DOLLARS)
        assert (await paper.place(*TWENTY_DOLLARS)).state == "accepted"


async def test_a_position_counts_held_waiting_resting_and_unknown_on_each_side_without_netting(rig):
    await rig.set_limits(max_position_contracts=10)
    fast = await rig.add_agent("fast", approval="auto", max_order_usd=1000, max_daily_usd=9000)
    slow = await rig.add_agent("slow")
    await trade_outside(rig, 2, "41.30", symbol=PERP)
    await slow.place(2, "40.00", symbol=PERP)
    await fast.place(2, "40.00", symbol=PERP)
    await fast.place(10, "43.00", symbol=PERP, action="sell")
    await rig.set_fault("drop_replies")
    await fast.place(3, "40.00", symbol=PERP)

    for count, price, action in ((2, "40.00", "buy"), (1, "43.00", "sell")):
        with refused(Code.POSITION_LIMIT_EXCEEDED) as caught:
            await fast.place(count, price, symbol=PERP, action=action)
        assert (caught.value.details["cap"], caught.value.details["value"]) == ("10", "11")


async def test_a_falling_price_makes_no_room_under_the_dollar_position_cap(rig):
    await rig.set_limits(max_position_usd=65)
    agent = await rig.add_agent(approval="auto")
    await agent.place(100, "0.63")
    await rig.move_price("0.20")
    with refused(Code.POSITION_LIMIT_EXCEEDED) as caught:
        await agent.place(10, "0.21")
    assert caught.value.details["value_usd"] == "65.1"


async def test_the_collar_binds_entries_and_exits_and_not_a_patient_order(rig):
    await rig.set_limits(collar_pct=5)
    agent = await rig.add_agent(approval="auto")
    await agent.place(10, "0.67")
    await agent.place(10, "0.10")
    for price, action in (("0.68", "buy"), ("0.56", "sell")):
        with refused(Code.PRICE_OUTSIDE_COLLAR):
            await agent.place(10, price, action=action)


async def test_a_spent_cap_never_traps_a_position_and_an_exit_is_only_the_agents_own(rig):
    agent = await rig.add_agent(approval="auto", max_daily_usd=63)
    await agent.place(100, "0.63")
    await trade_outside(rig, 50, "0.63")
    await rig.operator.act(SetAgent(name="scout", changes={"max_order_usd": 1}))
    await rig.tick()

    with refused(Code.ORDER_NOTIONAL_EXCEEDED):
        await agent.place(110, "0.61", action="sell")
    assert (await agent.place(100, "0.61", action="sell")).outcome == "100 filled"
    assert (await rig.operator.overview()).agents[0].daily.used_usd == 63


async def test_contracts_are_promised_to_one_sell_only(rig):
    agent = await rig.add_agent(approval="auto")
    await agent.place(10)
    made, codes = await place_at_once([agent] * 3, 6, "0.70", action="sell")
    assert (len(made), codes) == (1, {Code.INSUFFICIENT_POSITION})


@pytest.mark.parametrize(("price", "notional"), [("0", 10), ("-4.00", 10), ("-25.00", 25)])
async def test_a_price_of_zero_is_not_a_risk_of_zero(rig, price, notional):
    await rig.move_price(price, PERP)
    request = await (await rig.add_agent()).place(1, price, symbol=PERP)
    assert request.notional_usd == notional


async def test_lowering_a_limit_needs_no_key_and_binds_what_already_waits(rig):
    request = await (await rig.add_agent()).place(*TWENTY_DOLLARS)
    approval = await rig.approval(request)
    await rig.operator.act(SetLimits(account="paper", changes={"max_daily_usd": 10}, reason="Quiet day"))

    with refused(Code.ACCOUNT_DAILY_EXCEEDED):
        await rig.act(approval)
    assert (await rig.operator.ticket(request.pending_id)).blocker.code == Code.ACCOUNT_DAILY_EXCEEDED
    for looser in (11, None):
        with refused(Code.SIGNATURE_REQUIRED):
            await rig.operator.act(SetLimits(account="paper", changes={"max_daily_usd": looser}))
    [entry] = await rig.journal("limits.changed")
    assert entry.actor == "operator:ana" and "Quiet day" in entry.summary
    assert (await rig.approve(request, Decimal(20))).state == "accepted"


async def test_a_limit_lowered_after_the_approval_stops_the_send(rig):
    request, hold = await (await rig.add_agent()).place(), Hold(rig.venue, "prepare")
    approving = asyncio.create_task(rig.approve(request))
    await hold.reached.wait()
    await rig.operator.act(SetAgent(name="scout", changes={"max_order_usd": 1}))
    hold.release()
    assert (await approving).state == "voided"
    await rig.stop()
    assert rig.received() == []


async def test_the_daily_loss_latches_reduce_only_and_outlasts_a_rebound_and_midnight(rig):
    await rig.set_limits(max_daily_loss_usd=20)
    agent = await rig.add_agent(approval="auto")
    await agent.place(100, "0.63")
    await rig.move_price("0.46")
    assert [entry.kind for entry in await rig.journal("limit.near", "halt")] == ["limit.near"]

    await rig.move_price("0.40")
    assert (await rig.operator.overview()).accounts[0].day_pnl_usd == Decimal("-23.63")
    assert "reached the cap" in (await rig.act(Resume(scope=Scope(account="paper")))).message
    await rig.move_price("0.62")
    rig.clock.advance(UNTIL_MIDNIGHT_S)
    await rig.restart()

    with refused(Code.REDUCE_ONLY_STATE):
        await agent.place()
    assert (await agent.place(10, "0.61", action="sell")).state == "accepted"
    await rig.act(Resume(scope=Scope(account="paper")))
    assert (await agent.place()).state == "accepted"


async def test_the_daily_loss_includes_settlements_and_not_outside_trading(rig):
    await rig.set_limits(max_daily_loss_usd=20)
    await trade_outside(rig, 400, "0.63")
    await (await rig.add_agent(approval="auto")).place(20, "0.63")
    await rig.act(ResolveEvent(instrument_id=await rig.instrument_id(), outcome="no"))
    [account] = (await rig.operator.overview()).accounts
    assert (account.day_pnl_usd, account.state) == (Decimal("-12.726"), "trading")

    await rig.set_limits(max_daily_loss_usd=12)
    await rig.tick()
    assert (await rig.operator.overview()).accounts[0].state == "reduce_only"


async def test_a_limit_that_cannot_be_checked_parks_an_automatic_order(rig):
    async def no_answer(*_):
        raise Refusal(Code.VENUE_UNAVAILABLE)

    agent = await rig.add_agent(approval="auto")
    for limit, read in (({"collar_pct": 5}, "book"), ({"max_position_contracts": 500}, "positions")):
        await rig.set_limits(**limit)
        setattr(rig.venue, read, no_answer)
        request = await agent.place()
        assert request.state == "pending"
        with refused(Code.VENUE_UNAVAILABLE):
            await rig.approve(request)
        delattr(rig.venue, read)
    assert rig.received() == []


async def test_a_position_that_an_exit_may_close_makes_no_room_on_the_other_side(rig):
    await rig.set_limits(max_position_contracts=2)
    agent = await rig.add_agent(approval="auto", max_order_usd=1000)
    await agent.place(2, "41.30", symbol=PERP)

    with refused(Code.POSITION_LIMIT_EXCEEDED):
        await agent.place(4, "42.00", symbol=PERP, action="sell")
    await agent.place(2, "42.00", symbol=PERP, action="sell")
    await agent.place(2, "41.20", symbol=PERP, action="sell", reduce_only=True)
    await rig.move_price("43", PERP)

    assert [position.count for position in await rig.venue.positions()] == [-2]


async def test_only_replacing_its_own_order_needs_no_new_slot(rig):
    wide = await rig.add_agent(approval="auto", account_wide=True, max_open_orders=1)
    other = await rig.add_agent("other", approval="auto")
    own, theirs = [(await agent.place(10, "0.50")).legs[0].order for agent in (wide, other)]

    with refused(Code.OPEN_ORDERS_EXCEEDED):
        await wide.place(10, "0.48", replaces_order_id=theirs.order_id)
    assert (await wide.place(10, "0.48", replaces_order_id=own.order_id)).state == "accepted"


async def test_a_contract_that_has_lost_its_bids_still_spends_the_daily_loss_and_only_once(rig):
    await rig.set_limits(max_daily_loss_usd=20)
    await (await rig.add_agent(approval="auto")).place(100, "0.63")
    read_book = rig.venue.book

    async def without_bids(ref):
        return replace(await read_book(ref), bids=(), venue_mark=None)

    async def account_now():
        await rig.tick()
        [account] = (await rig.operator.overview()).accounts
        return account.day_pnl_usd, account.state

    rig.venue.book = without_bids
    assert await account_now() == (Decimal("-1.63"), "trading")
    await rig.move_price("0.03")
    assert await account_now() == (Decimal("-59.63"), "reduce_only")  # at its ask of 0.04

    rig.clock.advance(UNTIL_MIDNIGHT_S)
    await rig.tick()
    await rig.act(Resume(scope=Scope(account="paper")))
    assert await account_now() == (0, "trading")
