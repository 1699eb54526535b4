"""Steps and checks that the tests of the books on Alpaca share."""

from decimal import Decimal

from signoff_server.desk.queries.scoreboard import get_scoreboard
from signoff_server.store import ledger
from signoff_server.store.records import AccountRow

GENEROUS = {"approval": "auto", "max_order_usd": 10**5, "max_daily_usd": 10**7}


async def agents(rig, *names):
    return [await rig.add_agent(name, **GENEROUS) for name in names]


async def trade(agent, action, count, symbol, price, **more):
    request = await agent.place(count, price, symbol=symbol, action=action, **more)
    if request.state == "pending":
        request = await agent.rig.approve(request)
    assert request.state == "accepted", request


async def wait_out(rig):
    """Long enough for any difference to show, and for a position break to halt the account."""
    for seconds in (11, 11, 70):
        await rig.catch_up(seconds)


async def scores(rig):
    """Without the operator, who only closes what others hold."""
    board = await get_scoreboard(rig.desk)
    return {score.agent: score for score in board.agents if score.agent != "operator:ana" or score.net_usd}


async def nets(rig):
    return {owner: score.net_usd for owner, score in (await scores(rig)).items()}


async def differences(rig):
    return (await rig.operator.overview()).accounts[0].differences


async def assert_books_agree(rig, broker):
    """Promise 7, with no alarm on the way."""
    await wait_out(rig)
    assert [entry.summary for entry in await rig.journal("cash.gap", "position.gap", "halt")] == []
    await assert_pnl_adds_up(rig, broker)


async def assert_pnl_adds_up(rig, broker):
    shown = (await rig.operator.overview()).accounts[0]
    assert shown.differences == []
    assert abs(sum((await nets(rig)).values()) - broker.profit_usd()) < Decimal("0.0001")
    assert abs(shown.equity_usd - broker.equity_usd()) < Decimal("0.0001")


async def assert_rebuild_changes_nothing(rig):
    async def books():
        cash_usd = await rig.desk.store.read(lambda tx: tx.get(AccountRow, "alpaca").cash_usd)
        return cash_usd, await rig.held(), await rig.operator.report_by_trade(0, 2**62), await nets(rig)

    before = await books()
    await rig.desk.store.write(lambda tx: ledger.rebuild(tx, tx.get(AccountRow, "alpaca")))
    assert await books() == before
