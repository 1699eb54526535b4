"""The books of margined positions, on the paper venue."""

from decimal import Decimal as D

from signoff_server.desk.queries.portfolio import Portfolio
from signoff_server.store import ledger
from signoff_server.store.records import AccountRow
from signoff_shared.api.actions import ResetPaper
from signoff_shared.clock import HOUR_NS, SECOND_NS
from signoff_shared.codes import Code
from tests.books.support import GENEROUS, account, amounts, holders, later, report
from tests.support.faults import trade_outside
from tests.support.rig import PERP, refused

HOUR_S = HOUR_NS // SECOND_NS


async def test_funding_counts_once_and_spends_the_cap_even_if_it_fell_due_while_the_server_was_down(rig):
    await rig.set_limits(max_daily_loss_usd=20)
    await rig.move_price(60, PERP)
    agent = await rig.add_agent(**GENEROUS)
    await agent.place(40, "60.05", symbol=PERP)
    await rig.stop()
    rig.clock.advance(3 * HOUR_S)
    for _ in range(2):
        await rig.restart()
        await later(rig, 60)

    # Funding is 40 × 60 × 0.75%, the fee 1.201, and the mark 5 cents under the price.
    [row] = await rig.operator.report(0, 2**62)
    assert (row.funding_usd, row.net_usd) == amounts(-18, "-19.201")
    shown = await account(rig)
    assert (shown.day_pnl_usd, shown.differences, len(await rig.journal("payment"))) == (D("-21.201"), [], 1)
    with refused(Code.REDUCE_ONLY_STATE):
        await agent.place(1, "60.05", symbol=PERP)


async def test_funding_goes_to_those_who_held_when_it_fell_due(rig):
    await rig.move_price(60, PERP)
    early, late = [await rig.add_agent(name, **GENEROUS) for name in ("early", "late")]
    await early.place(30, "59.95", symbol=PERP, action="sell")
    await trade_outside(rig, 10, "59.90", symbol=PERP, action="sell")
    await rig.tick()
    rig.stop_task("reconcile paper")
    rig.clock.advance(3 * HOUR_S)
    await late.place(5, "59.90", symbol=PERP, action="sell")
    await rig.tick()

    rows = await rig.operator.report(0, 2**62)
    assert {row.agent: row.funding_usd for row in rows} == {"early": D("13.5"), "late": 0, None: D("4.5")}


async def test_tools_show_the_ledgers_cost_and_the_pnl_adds_up_to_the_change_in_equity(rig):
    opening_usd = (await account(rig)).equity_usd
    agent = await rig.add_agent(**GENEROUS)
    await agent.place(10, "41.30", symbol=PERP)
    await rig.move_price(50, PERP)
    await agent.place(10, "50.05", symbol=PERP)
    await agent.place(15, "49.95", symbol=PERP, action="sell")
    await later(rig, 60)

    # The first 10 made 8.65 each and the next 5 lost 0.10. Fees are 0.05% of 413 + 500.50 + 749.25.
    assert await report(rig) == {"scout": amounts(86, "85.168625")}
    [position] = await Portfolio(rig.desk, agent.caller).get_positions()
    [margined] = (await Portfolio(rig.desk, agent.caller).get_margin()).positions
    for shown in (position, margined):
        assert (shown.average_price, shown.unrealised_usd) == amounts("50.05", "-0.25")
    shown = await account(rig)
    assert (shown.day_pnl_usd, shown.equity_usd - opening_usd) == amounts("84.918625", "84.918625")


async def test_books_that_are_rebuilt_read_the_same_and_a_reset_keeps_the_report(rig):
    agent = await rig.add_agent(**GENEROUS)
    await agent.place(100, "0.63")
    await rig.act(ResetPaper())
    await agent.place(10, "41.30", symbol=PERP)
    await trade_outside(rig, 4, "41.20", symbol=PERP, action="sell")
    await later(rig, 11 * HOUR_S)
    await agent.place(10, "0.63")
    before = await account(rig), await holders(rig), await rig.operator.report(0, 2**62)

    await rig.desk.store.write(lambda tx: ledger.rebuild(tx, tx.get(AccountRow, "paper")))

    assert (await account(rig), await holders(rig), await rig.operator.report(0, 2**62)) == before
    assert (before[0].differences, before[2][0].fills) == ([], 4)
