"""What a busy account costs while nothing happens. The Kalshi stand-in runs in this process."""

import asyncio
import tempfile
import time
from decimal import Decimal

from benchmarks.measuring import ROOMY, an_order, cpu_s, report, serving, stage_and_place
from signoff_console.client import OperatorClient
from tests.support.bare_agent import BareAgent
from tests.venues.kalshi.listings import Listing
from tests.venues.kalshi.stand_in import StandIn
from tests.venues.support import Loopback

AGENTS, RESTING_EACH, POSITIONS_EACH = 50, 40, 6
SETTLE_S, MEASURE_S = 15, 60


async def trade(server, number):
    token = await server.add_agent(f"a{number}", approval="auto", max_open_orders=100, **ROOMY)
    agent = BareAgent(server.url, token)
    for market in range(POSITIONS_EACH):
        order = await an_order(agent, f"KXIDLE{number}-27-M{market}", price_pips=5000)
        await stage_and_place(agent, order)
    for _ in range(RESTING_EACH):
        await stage_and_place(agent, order | {"price_pips": 4000})


async def run():
    stand_in = StandIn(time.time_ns)
    stand_in.exchange.cash[0] = Decimal(10**6)
    stand_in.exchange.list(
        *(
            Listing(f"KXIDLE{number}-27-M{market}", "Simulated", f"Outcome {market}")
            for number in range(AGENTS)
            for market in range(POSITIONS_EACH)
        )
    )
    with tempfile.TemporaryDirectory() as folder:
        async with Loopback(stand_in) as served, serving(stand_in.config(served.url, folder)) as server:
            for number in range(AGENTS):
                await trade(server, number)
            await asyncio.sleep(SETTLE_S)
            before_s, calls_before = cpu_s(server.pid), len(stand_in.calls)
            await asyncio.sleep(MEASURE_S)
            used_s, calls = cpu_s(server.pid) - before_s, len(stand_in.calls) - calls_before
            async with OperatorClient(server.url, server.identity.token) as operator:
                overview = await operator.overview()
    oldest_s = max(overview.now_ns - position.marked_at_ns for position in overview.positions) / 10**9
    report(
        "idle server, percent of a core",
        100 * used_s / MEASURE_S,
        "≤ 10",
        f"{len(overview.orders)} orders, {len(overview.positions)} positions, {calls / MEASURE_S:.1f} calls "
        f"a second, oldest mark {oldest_s:.0f} s",
    )
