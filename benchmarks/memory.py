"""The server's memory over 100,000 orders, each staged and placed through MCP and sent to the paper venue."""

import asyncio

from benchmarks.measuring import ROOMY, an_order, report, resident_mb, serving, stage_and_place
from tests.support.bare_agent import BareAgent

ORDERS, READINGS, AGENTS = 100_000, 10, 4


async def trade(agent, count):
    """One in ten fills."""
    orders = [await an_order(agent, tif="ioc")] * 9 + [
        await an_order(agent, order_type="market", price_pips=None)
    ]
    for number in range(count):
        assert (await stage_and_place(agent, orders[number % 10]))["state"] == "accepted"


async def run():
    async with serving() as server:
        tokens = [await server.add_agent(f"a{n}", approval="auto", **ROOMY) for n in range(AGENTS)]
        agents, sizes_mb = [BareAgent(server.url, token) for token in tokens], []
        for reading in range(1, READINGS + 1):
            await asyncio.gather(*(trade(agent, ORDERS // READINGS // AGENTS) for agent in agents))
            sizes_mb.append(resident_mb(server.pid))
            print(f"     after {reading * ORDERS // READINGS:,} orders: {sizes_mb[-1]:.1f} MB", flush=True)
    report(
        "the server's memory",
        max(sizes_mb),
        "≤ 200 MB",
        f"it grew {sizes_mb[-1] - sizes_mb[0]:.1f} MB after the first reading",
    )
