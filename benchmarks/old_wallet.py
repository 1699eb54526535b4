"""A Polymarket wallet with thousands of lost bets that were never redeemed, at a venue that is far away."""

import asyncio
import json
import tempfile
import time
from decimal import Decimal
from pathlib import Path

from benchmarks.measuring import ROOMY, an_order, cpu_s, report, serving, stage_and_place
from signoff_console.client import OperatorClient
from tests.support.bare_agent import BareAgent
from tests.venues.polymarket.harness import account_table
from tests.venues.polymarket.standin import StandIn
from tests.venues.support import Loopback

LOST_BETS, ANSWER_S, IDLE_S, PATIENCE_S = 6000, 0.1, 15, 120


async def until_equity_is(operator, equity_usd):
    async with asyncio.timeout(PATIENCE_S):
        while True:
            [account] = (await operator.overview()).accounts
            if account.equity_usd == equity_usd and account.day_pnl_usd is not None:
                return account
            await asyncio.sleep(0.05)


async def run():
    polymarket, first_call = StandIn(time.time_ns), asyncio.Future()
    world, polymarket.positions_per_page = polymarket.world, 1000
    world.lose_bets(LOST_BETS)
    world.place_outside("mayor-kim", "0.63", 100)
    world.resolve("mayor-kim", 1)
    world.ledger.trades.clear()  # it is older than Signoff looks
    world.ledger.cash = Decimal(1000)  # and $100 to redeem

    async def far_away(scope, receive, send):
        if not first_call.done():
            first_call.set_result(time.perf_counter())
        await asyncio.sleep(ANSWER_S)
        await polymarket(scope, receive, send)

    with tempfile.TemporaryDirectory() as folder:
        async with Loopback(far_away) as venue:
            table = account_table(venue.url, Path(folder), private_key_file=f"{folder}/wallet.key")
            config = "\n".join(["[accounts.poly]", *(f"{key} = {json.dumps(table[key])}" for key in table)])
            async with (
                serving(config) as server,
                OperatorClient(server.url, server.identity.token) as operator,
            ):
                await until_equity_is(operator, 1100)
                detail = f"{len(polymarket.calls)} calls"
                report("from start to in step", time.perf_counter() - await first_call, "≤ 20 s", detail)
                await trade(server, operator)
                await idle(server, polymarket)


async def trade(server, operator):
    async with BareAgent(server.url, await server.add_agent("scout", approval="auto", **ROOMY)) as agent:
        order = await an_order(agent, "mayor-lee", count=100, price_pips=6300)
        started = time.perf_counter()
        await stage_and_place(agent, order)
        await until_equity_is(operator, 1099)  # 100 bought at 0.63 are worth 0.62
    report(
        "from an order to its fill in the books", time.perf_counter() - started, "≤ 5 s", "staging included"
    )


async def idle(server, polymarket):
    polymarket.calls.clear()
    before_s = cpu_s(server.pid)
    await asyncio.sleep(IDLE_S)
    share = 100 * (cpu_s(server.pid) - before_s) / IDLE_S
    report("idle, % of a core", share, "≤ 10", f"{len(polymarket.calls) / IDLE_S:.1f} calls a second")
