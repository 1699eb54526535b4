"""Many agents at once, and one that floods. The load comes from this process, and the server is another."""

import asyncio
import json
import multiprocessing
import time
from contextlib import suppress
from urllib.parse import urlsplit

from benchmarks.echo import echo_server
from benchmarks.measuring import ROOMY, an_order, cpu_s, milliseconds, report, serving, stage_and_place
from signoff_console.client import OperatorClient
from signoff_shared.api.actions import Halt, Resume
from tests.support.bare_agent import BareAgent, tool_call

AGENTS, ROUNDS = 50, 20  # at the end, each has as many waiting as a new agent may
FLOODS = (50, 150, 1000)  # connections


async def calls_per_cpu_s(pid, agents, one_round):
    async def work(agent):
        for _ in range(ROUNDS):
            await one_round(agent)

    before_s = cpu_s(pid)
    await asyncio.gather(*map(work, agents))
    return 6 * ROUNDS * len(agents) / (cpu_s(pid) - before_s)


async def many_agents():
    """Any failed call ends the run."""
    async with serving() as server:
        agents = [BareAgent(server.url, await server.add_agent(f"a{n}")) for n in range(AGENTS)]
        markets = (await agents[0].call("list_markets", **{"class": "event"}))["markets"]
        for number, agent in enumerate(agents):
            agent.order = await an_order(agent, markets[number % len(markets)]["symbol"])

        async def trade(agent):
            for read in ("get_market", "get_orderbook"):
                await agent.call(read, instrument_id=agent.order["instrument_id"])
            for read in ("get_positions", "get_limits"):
                await agent.call(read)
            await stage_and_place(agent, agent.order)

        ours = await calls_per_cpu_s(server.pid, agents, trade)

    async def echo_six(agent):
        for _ in range(6):
            await agent.call("echo", **agents[0].order)

    with echo_server() as echo:
        theirs = await calls_per_cpu_s(echo.pid, [BareAgent(echo.url, "none") for _ in agents], echo_six)
    report(
        "50 agents, calls per CPU second",
        ours / theirs,
        "≥ 0.5×",
        f"{ours:.0f} against {theirs:.0f}, no errors",
    )


def flood(url, token, order, connections):
    """On bare sockets, so that it can ask faster than the server can answer."""
    body, address = json.dumps(tool_call("stage_order", order)), urlsplit(url)
    headers = f"Host: localhost\r\nAuthorization: Bearer {token}\r\nContent-Length: {len(body)}\r\n"
    headers += "Content-Type: application/json\r\nAccept: application/json, text/event-stream\r\n"

    async def keep_asking():
        while True:
            with suppress(OSError, EOFError):
                reader, writer = await asyncio.open_connection(address.hostname, address.port)
                with suppress(OSError, EOFError):
                    while True:
                        writer.write(f"POST /mcp HTTP/1.1\r\n{headers}\r\n{body}".encode())
                        await reader.readuntil(b"\r\n\r\n")
                writer.close()

    async def all_at_once():
        await asyncio.gather(*(keep_asking() for _ in range(connections)))

    asyncio.run(all_at_once())


async def halt_in_a_flood(connections):
    """From a new connection until the answer that a resting order is cancelled and checked at the venue."""
    async with serving() as server:
        agent, times_ms = BareAgent(server.url, await server.add_agent("calm", approval="auto")), []
        order, token = await an_order(agent), await server.add_agent("flood", **ROOMY)

        async def halt():
            async with OperatorClient(server.url, server.identity.token) as operator:
                assert "1 resting order canceled" in (await operator.act(Halt())).message

        for _ in range(10):
            await stage_and_place(agent, order)
            flooder = multiprocessing.Process(target=flood, args=(server.url, token, order, connections))
            flooder.start()
            try:
                await asyncio.sleep(0.2 + time.monotonic() % 1.5)
                times_ms.append(await milliseconds(halt()))
            finally:
                flooder.kill()
                flooder.join()
            await asyncio.sleep(1)
            await server.act(Resume())
    report(f"halt in a flood of {connections} connections", max(times_ms), "≤ 1000 ms", "the worst of 10")


async def run():
    await many_agents()
    for connections in FLOODS:
        await halt_in_a_flood(connections)
