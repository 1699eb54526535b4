"""A server on a simulated Kalshi or Polymarket whose books a test sets, and the figures that it shows."""

from contextlib import asynccontextmanager
from decimal import Decimal

from signoff_server.desk.queries.scoreboard import get_scoreboard
from signoff_server.store.records import AccountRow, PostingRow
from tests.support.rig import ManualClock, Rig
from tests.venues.kalshi.listings import FED
from tests.venues.kalshi.stand_in import StandIn
from tests.venues.support import Loopback

GENEROUS = {"approval": "auto", "max_order_usd": 10**4, "max_daily_usd": 10**5}


class KalshiRig(Rig):
    """Reconciliation runs when a test says so."""

    async def start(self):
        await super().start()
        self.stop_task("reconcile kalshi")
        await self.tick()

    def quote(self, bid, ask, ticker=FED):
        """A deep book of one level a side, in YES prices. `None` empties that side."""
        listing = self.exchange.listings[ticker]
        best = {"bid": bid, "ask": ask}
        listing.bid, listing.ask = bid or "0", ask or "1"
        listing.house = lambda side: [(Decimal(best[side]), Decimal(10**4))] if best[side] else []
        listing.market_fields["last_price_dollars"] = f"{listing.trades[-1][1]:.4f}"
        self.clock.advance(20)

    async def buy(self, agent, count, price, side="yes", ticker=FED, **more):
        request = await agent.place(count, price, symbol=ticker, side=side, **more)
        await later(self)
        return request


@asynccontextmanager
async def on_kalshi(folder, prepare=lambda exchange: None):
    stand_in = StandIn(ManualClock())
    stand_in.exchange.cash = {0: Decimal(1000)}
    prepare(stand_in.exchange)
    stand_in.exchange.clock.advance(600)
    async with Loopback(stand_in) as served:
        rig = KalshiRig(folder / "home", stand_in.config(served.url, folder), stand_in.exchange.clock)
        rig.stand_in, rig.exchange = stand_in, stand_in.exchange
        async with rig:
            yield rig


async def later(rig, seconds=20):
    rig.clock.advance(seconds)
    await rig.tick()


async def account(rig):
    await rig.tick()
    return (await rig.operator.overview()).accounts[0]


async def holders(rig):
    """Each owner's count and average price, by side."""
    await rig.tick()
    return {
        (holder.agent, position.side): (holder.count, holder.average_price)
        for position in (await rig.operator.overview()).positions
        for holder in position.holders
    }


async def report(rig):
    """Each owner's realised and net P&L."""
    await rig.tick()
    return {row.agent: (row.realised_usd, row.net_usd) for row in await rig.operator.report(0, 2**62)}


async def scores(rig, since_ns=0):
    """By owner, once the running totals have been checked against the postings themselves."""
    await rig.tick()
    board = await get_scoreboard(rig.desk, since_ns)
    accounts, postings = await rig.desk.store.read(lambda tx: (tx.all(AccountRow), tx.all(PostingRow)))
    present = {(each.name, each.generation) for each in accounts}
    postings = [each for each in postings if (each.account, each.generation) in present]
    for score in board.agents:
        its = [
            each
            for each in postings
            if (each.account, each.owner) == (score.account, score.agent) and each.at_ns >= since_ns
        ]
        assert (score.realised_usd, score.fees_usd, score.funding_usd) == tuple(
            sum(getattr(each, name) for each in its) for name in ("realised_usd", "fee_usd", "funding_usd")
        )
        assert score.wins + score.losses == sum(bool(each.round_trip_usd) for each in its)
    assert {each.owner for each in postings if each.fill_id} <= {score.agent for score in board.agents}
    return {score.agent: score for score in board.agents}


def amounts(*figures):
    return tuple(map(Decimal, figures))
