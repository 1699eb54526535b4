"""The scoreboard against figures worked out by hand. Paper quotes a cent each side, for a fee of 1%."""

from decimal import Decimal as D

from signoff_server.desk.queries.scoreboard import agent_record
from signoff_server.store import ledger
from signoff_server.store.records import AccountRow
from signoff_shared.api.actions import Reject, ResetPaper, ResolveEvent
from signoff_shared.api.drafts import CloseDraft, OrderDraft
from signoff_shared.clock import DAY_NS, HOUR_NS, day_start_ns
from tests.books.support import GENEROUS, account, amounts, later, scores
from tests.support.faults import trade_outside
from tests.support.rig import EVENT, PERP, START_NS


async def resolve(rig, outcome, symbol=EVENT):
    await rig.act(ResolveEvent(instrument_id=await rig.instrument_id(symbol), outcome=outcome))


async def win_then_lose_then_hold(rig):
    """+4.68, then −20.88, then 50 bought at 0.51 and marked at 0.55."""
    scout = await rig.add_agent(**GENEROUS)
    await scout.place(100, "0.63")
    await rig.move_price("0.70")
    await scout.place(60, "0.69", action="sell")
    await scout.place(40, "0.69", action="sell")
    await scout.place(90, "0.71")
    await rig.move_price("0.50")
    await scout.place(90, "0.49", action="sell")
    await scout.place(50, "0.51")
    await rig.tick()
    await rig.move_price("0.55")
    return scout


async def test_each_figure_by_hand(rig):
    await win_then_lose_then_hold(rig)
    await rig.add_agent("idle")

    found = await scores(rig)

    scout = found["scout"]
    assert (scout.realised_usd, scout.unrealised_usd, scout.fees_usd) == amounts("-13.8", 2, "2.655")
    assert (scout.net_usd, scout.curve[0].value, scout.curve[-1].value) == amounts("-14.455", 0, "-14.455")
    assert (scout.wins, scout.losses, scout.win_rate, scout.rests_on_few) == (1, 1, D("0.5"), ["win_rate"])
    assert (scout.approved, scout.rejected, scout.expired, scout.declined_pnl_usd) == (6, 0, 0, 0)
    # From 100 × 0.07 − 0.63 at the top, to −16.20 booked, less 0.255 and 50 × 0.01 on the last purchase.
    assert scout.worst_drawdown_usd == D("23.325")
    assert (found["idle"].net_usd, found["idle"].win_rate, found["idle"].rests_on_few) == (0, None, [])
    record = await rig.desk.store.read(lambda tx: agent_record(rig.desk, tx, "scout", "paper"))
    assert (record.net.exact, record.wins, record.losses, record.approved) == (D("-14.455"), 1, 1, 6)
    assert (await rig.desk.store.read(lambda tx: agent_record(rig.desk, tx, "scout", "live"))).approved == 0


async def test_a_fall_that_was_never_realised_is_a_drawdown_across_days_and_restarts(rig):
    await (await rig.add_agent(**GENEROUS)).place(100, "0.63")
    for price in ("0.80", "0.70", "0.30", "0.90"):
        await rig.move_price(price)
        await later(rig, 10 * 3600)
    await rig.restart()

    scout = (await scores(rig))["scout"]

    assert (scout.net_usd, scout.worst_drawdown_usd) == amounts("26.37", 50)
    assert {D("16.37"), D("6.37"), D("-33.63")} <= {point.value for point in scout.curve}


async def test_a_gain_that_the_fees_ate_is_a_loss_and_turning_short_ends_a_round_trip(rig):
    scout = await rig.add_agent(**GENEROUS)
    await scout.place(100, "0.63")
    await rig.move_price("0.65")
    await scout.place(100, "0.64", action="sell")  # 1.00 less fees of 1.27
    await scout.place(2, "41.30", symbol=PERP)
    await rig.move_price("45", PERP)
    await scout.place(5, "44.95", symbol=PERP, action="sell")

    scout = (await scores(rig))["scout"]

    assert (scout.wins, scout.losses) == (1, 1)


async def test_all_owners_add_up_to_the_change_in_equity(rig):
    before_usd = (await account(rig)).equity_usd
    scout = await win_then_lose_then_hold(rig)
    await scout.place(3, "41.30", symbol=PERP)
    await trade_outside(rig, 7, "0.56")
    await later(rig, 9 * 3600)

    found = await scores(rig)

    assert list(found) == ["scout", None] and found["scout"].funding_usd < 0
    assert sum(each.net_usd for each in found.values()) == (await account(rig)).equity_usd - before_usd


async def test_an_operators_order_is_their_own_and_their_close_is_the_agents_round_trip(rig):
    await (await rig.add_agent(**GENEROUS)).place(100, "0.63")
    await rig.send(OrderDraft(market=EVENT, action="buy", count=10))
    await rig.move_price("0.70")
    await rig.send(CloseDraft(market=EVENT, owner="scout"))

    found = await scores(rig)

    assert {name: (each.net_usd, each.wins, each.approved) for name, each in found.items()} == {
        "scout": (D("4.68"), 1, 1),
        "operator:ana": (D("0.637"), 0, 2),
    }


async def test_a_period_starts_from_what_was_held_then_at_any_local_midnight(rig):
    scout = await rig.add_agent(**GENEROUS)
    await scout.place(100, "0.63")
    await rig.move_price("0.70")
    await later(rig, 4 * 3600 + 29 * 60)  # 23:59 in Delhi
    midnight_ns = day_start_ns(START_NS) + 18 * HOUR_NS + HOUR_NS // 2
    await later(rig, 120)
    await rig.move_price("0.60")
    await later(rig, 24 * 3600)
    await scout.place(40, "0.59", action="sell")

    score = (await scores(rig, midnight_ns))["scout"]

    # 40 × (0.59 − 0.70) + 60 × (0.60 − 0.70), less a fee of 0.236.
    assert (score.realised_usd, score.unrealised_usd, score.net_usd) == amounts("-1.6", "-8.8", "-10.636")
    assert (score.approved, score.worst_drawdown_usd) == (1, D("10.636"))
    assert (score.curve[0].at_ns, score.curve[0].value) == (midnight_ns, 0)


async def test_what_settled_while_the_server_was_down_is_not_unrealised_in_a_later_period(rig):
    await (await rig.add_agent(**GENEROUS)).place(100, "0.63")
    await later(rig, 120)
    await rig.stop()
    rig.clock.advance(60 * 24 * 3600)
    await rig.start()

    score = (await scores(rig, rig.clock() - DAY_NS))["scout"]

    assert (score.realised_usd, score.unrealised_usd, score.net_usd) == (0, 0, 0)
    assert (await scores(rig))["scout"].realised_usd in (37, -63)


async def test_a_position_with_no_price_gives_ranges_and_leaves_no_drawdown_behind(rig):
    await (await rig.add_agent(**GENEROUS)).place(100, "0.63")
    await rig.move_price("0.70")
    await rig.stop()
    await rig.start()
    await rig.set_fault("down")
    await rig.restart()
    await later(rig, 120)

    score = (await scores(rig))["scout"]

    assert (score.net_usd, score.unrealised_usd, score.worst_drawdown_usd) == (None, None, None)
    assert (score.net_range.low_usd, score.net_range.high_usd) == amounts("-63.63", "36.37")
    assert score.worst_drawdown_range.high_usd == 70
    await rig.set_fault("none")
    assert (await scores(rig))["scout"].worst_drawdown_usd <= D("1.63")


async def test_rebuilt_books_score_the_same_and_a_reset_starts_again(rig):
    scout = await win_then_lose_then_hold(rig)
    await rig.act(Reject(pending_id=(await (await rig.add_agent("asks")).place(10, "0.56")).pending_id))
    before = await scores(rig)

    await rig.desk.store.write(lambda tx: ledger.rebuild(tx, tx.get(AccountRow, "paper")))
    assert await scores(rig) == before

    await later(rig, 1)
    await rig.act(ResetPaper())
    await scout.place(10, "0.56")
    after = await scores(rig)
    assert (after["scout"].net_usd, after["scout"].wins, after["scout"].approved) == (D("-0.156"), 0, 1)
    assert after["scout"].worst_drawdown_usd == D("0.156")
    assert (after["asks"].rejected, after["asks"].declined_pnl_usd) == (0, 0)


async def test_declined_requests_are_filled_against_the_book_and_followed_to_settlement(rig):
    scout = await rig.add_agent(max_order_usd=500)
    await rig.approve(await scout.place(20, "0.63"))
    for request in (
        await scout.place(100, "0.70"),  # at 0.63, for a fee of 0.63
        await scout.place(50, "0.40"),  # it would only have rested
        await scout.place(20, "0.61", action="sell"),  # for a fee of 0.122
    ):
        await rig.act(Reject(pending_id=request.pending_id))
    await scout.place(10, "0.39", side="no")  # for a fee of 0.039
    await later(rig, 1000)
    await rig.move_price("0.80")

    score = (await scores(rig))["scout"]

    assert (score.approved, score.rejected, score.expired, score.declined_filled) == (1, 3, 1, 3)
    assert score.declined_pnl_usd == 17 - D("3.8") - D("1.9") - D("0.791")
    assert "declined_pnl_usd" in score.rests_on_few and score.net_usd == D("3.274")

    await resolve(rig, "no")
    await scores(rig)
    await rig.restart()
    assert (await scores(rig))["scout"].declined_pnl_usd == -63 + D("12.2") + D("6.1") - D("0.791")


async def test_a_rejection_gets_no_credit_for_a_fall_that_came_before_it(rig):
    scout = await rig.add_agent()
    rejected, _ = await scout.place(100, "0.63"), await scout.place(10, "0.63")
    await rig.move_price("0.40")
    await rig.act(Reject(pending_id=rejected.pending_id))
    assert (await scores(rig))["scout"].declined_pnl_usd == D("-1.41")  # bought at 0.41, for a fee of 0.41

    await later(rig, 1000)

    assert (await scores(rig))["scout"].declined_pnl_usd == D("-1.41") - D("2.363")  # and 10 at 0.63


async def test_forecasts_are_scored_once_a_market_whether_or_not_it_was_held(rig):
    scout = await rig.add_agent()
    await rig.approve(await scout.place(10, "0.63", probability=D("0.9")))
    await rig.approve(await scout.place(10, "0.39", side="no", probability=D("0.3")))
    unheld = await scout.place(10, "0.10", symbol="CPI-HOT-1", probability=D("0.6"))  # marked at 0.45
    await rig.act(Reject(pending_id=unheld.pending_id))
    await rig.approve(await scout.place(1, "41.30", symbol=PERP, probability=D("0.9")))
    assert (await scores(rig))["scout"].brier is None

    await resolve(rig, "yes")
    await resolve(rig, "no", "CPI-HOT-1")
    score = (await scores(rig))["scout"]

    # ((0.01 + 0.09) ÷ 2 + 0.36) ÷ 2, against (0.38² + 0.45²) ÷ 2.
    assert (score.forecasts, score.brier, score.market_brier) == (2, D("0.205"), D("0.17345"))
    assert "brier" in score.rests_on_few
