"""Markets that nobody holds are followed on a real venue, slowly."""

from decimal import Decimal as D

from signoff_server.desk.marketdata.following import follow_next
from signoff_server.desk.queries.scoreboard import get_scoreboard
from signoff_shared.api.actions import Reject
from tests.books.support import later, on_kalshi, scores
from tests.venues.kalshi.listings import FED


async def test_a_declined_order_costs_kalshi_two_calls_a_turn_until_it_settles(tmp_path):
    async with on_kalshi(tmp_path) as rig:
        rig.stop_task("follow kalshi")
        rig.quote("0.61", "0.63")
        request = await (await rig.add_agent()).place(100, "0.63", symbol=FED, probability=D("0.8"))
        await rig.act(Reject(pending_id=request.pending_id))

        async def calls_of(work):
            before = len(rig.stand_in.calls)
            await work
            return len(rig.stand_in.calls) - before

        def follow():
            return calls_of(follow_next(rig.desk, rig.desk.accounts["kalshi"]))

        rig.quote("0.69", "0.71")
        assert await calls_of(get_scoreboard(rig.desk)) == 0
        assert (await follow(), await follow()) == (2, 0)
        await rig.restart()
        rig.stop_task("follow kalshi")
        await later(rig, 3600)
        score = (await scores(rig))["scout"]
        assert score.declined_pnl_usd == 7 - D("1.6317")  # 100 × (0.70 − 0.63), less 7% of 100 × 0.63 × 0.37
        assert rig.clock() - score.declined_marked_at_ns == 3600 * 10**9

        rig.exchange.settle(FED, 1)
        await follow()
        await later(rig, 3600)
        score = (await scores(rig))["scout"]
        assert (score.declined_pnl_usd, score.declined_marked_at_ns) == (37 - D("1.6317"), None)
        assert (score.brier, score.market_brier, await follow()) == (D("0.04"), D("0.1444"), 0)
