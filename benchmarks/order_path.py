"""An order against two echo calls, with the official client, turn and turn about."""

import asyncio
import json
import subprocess
import sys
import tempfile
import time
from contextlib import AsyncExitStack, ExitStack, contextmanager
from itertools import cycle, islice
from statistics import median
from unittest.mock import patch

import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client
from sqlalchemy import event

from benchmarks.echo import TOKEN, echo_server
from benchmarks.measuring import ROOMY, an_order, milliseconds, report, resident_mb, serving, stage_and_place
from signoff_console.cli.clients import signoff_path
from signoff_server.store.records import InstrumentRow
from signoff_shared.api.actions import SetAgent
from signoff_shared.clock import SECOND_NS
from tests.e2e.processes import Agent, environment
from tests.support.rig import Rig
from tests.tools.connection import over_http
from tests.venues.kalshi.listings import FED

ROUNDS, WARM_UP = 500, 50
AGENTS = 3  # one alone would be paced
HISTORY_WARNINGS = (
    "desk.risk.pretrade.latest_trades",
    "desk.risk.pretrade.stakes_beside_orders_here",
    "core.warnings._entry",
)


async def connect(stack, url, token, *, bridged):
    if bridged:
        variables = {"SIGNOFF_URL": url, "SIGNOFF_TOKEN": token}
        transport = StdioServerParameters(command=signoff_path(), args=["mcp"], env=variables)
    else:
        http = httpx2.AsyncClient(headers={"Authorization": f"Bearer {token}"}, trust_env=False)
        transport = streamable_http_client(f"{url}/mcp", http_client=await stack.enter_async_context(http))
    # Checking results against their schemas is the client's work, and the echo has none.
    return Agent(await stack.enter_async_context(Client(transport, validate_tool_results=False)))


async def against_echo(measure, target, server, symbol, *, bridged, approval):
    async with AsyncExitStack() as stack:
        echo = await connect(stack, stack.enter_context(echo_server()).url, TOKEN, bridged=bridged)
        tokens = [await server.add_agent(f"a{n}", approval=approval, **ROOMY) for n in range(AGENTS)]
        agents = [await connect(stack, server.url, token, bridged=bridged) for token in tokens]
        order, ours_ms, echo_ms = await an_order(agents[0], symbol, tif="ioc"), [], []

        async def echo_twice():
            for _ in range(2):
                await echo.call("echo", **order)

        for agent in islice(cycle(agents), WARM_UP + ROUNDS):
            placing = asyncio.ensure_future(stage_and_place(agent, order))
            ours_ms.append(await milliseconds(placing))
            if approval != "auto":
                await agent.call("withdraw_request", pending_id=placing.result()["pending_id"])
            assert placing.result()["state"] == ("accepted" if approval == "auto" else "pending")
            echo_ms.append(await milliseconds(echo_twice()))
    ours, theirs = median(ours_ms[WARM_UP:]), median(echo_ms[WARM_UP:])
    report(measure, ours / theirs, target, f"{ours:.1f} ms against {theirs:.1f} ms")


@contextmanager
def kalshi_stand_in():
    """Yields its account's table."""
    command = [sys.executable, "-m", "tests.venues.kalshi.stand_in"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield "".join(iter(process.stdout.readline, "\n"))
        finally:
            process.terminate()
            process.communicate()


def bridge_start(server, token):
    hello = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "b", "version": "1"}}
    variables = environment(SIGNOFF_URL=server.url, SIGNOFF_TOKEN=token)
    ours_s, theirs_s, sizes_mb = [], [], []
    for _ in range(15):
        started, pipes = time.perf_counter(), {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with subprocess.Popen([signoff_path(), "mcp"], env=variables, text=True, **pipes) as bridge:
            for number, (method, params) in enumerate((("initialize", hello), ("tools/list", {}))):
                message = {"jsonrpc": "2.0", "id": number, "method": method, "params": params}
                print(json.dumps(message), file=bridge.stdin, flush=True)
                answer = json.loads(bridge.stdout.readline())
            ours_s.append(time.perf_counter() - started)
            assert len(answer["result"]["tools"]) > 20
            sizes_mb.append(resident_mb(bridge.pid))
        started = time.perf_counter()
        subprocess.run([sys.executable, "-c", "import mcp"], check=True)
        theirs_s.append(time.perf_counter() - started)
    ours, theirs = median(ours_s), median(theirs_s)
    report(
        "bridge to tools/list",
        ours / theirs,
        "≤ 0.4×",
        f"{ours * 1000:.0f} ms against {theirs * 1000:.0f} ms",
    )
    report("bridge's memory", max(sizes_mb), "≤ 45 MB", "resident")


async def statements_for_one_order():
    """Staged, passed by rule and resting, with each BEGIN and COMMIT. The server runs in this process."""
    with tempfile.TemporaryDirectory() as folder:
        async with Rig(folder) as rig:
            agent, statements = await rig.add_agent(approval="auto"), []
            await agent.place(1, "0.50")
            for task in ("timers", "store", "reconcile paper", "cancel paper"):
                rig.stop_task(task)
            for engine in (rig.desk.store.database.reader, rig.desk.store.database.writer):
                event.listen(engine, "checkout", lambda made, *_: made.set_trace_callback(statements.append))
            assert (await agent.place(1, "0.51")).state == "accepted"
            count, framing = len(statements), sum(each.startswith(("BEGIN", "COMMIT")) for each in statements)
    report("SQL statements for one order", count, "≤ 20", f"{framing} of them BEGIN or COMMIT")


async def cost_of_history_warnings():
    """Stage and park, in turns with and without the warnings that read an agent's trades and its event.

    The server runs in this process, so that they can be switched off. The agent has traded the market more
    often than is ever read, and holds and bids in five more markets that are made to share its event.
    """
    symbols = ["FED-CUT-1", "RAIN-NYC-1", "CPI-HOT-1", "BTC-UP-1", "JOBS-BEAT-1", "SPX-HIGH-1"]

    def join_events(tx):
        for row in tx.all(InstrumentRow):
            row.event_ref = "one event"

    with tempfile.TemporaryDirectory() as folder:
        async with Rig(folder) as rig:
            agent = await rig.add_agent(approval="auto", **ROOMY)
            for symbol in symbols[1:]:
                await agent.place(1, None, symbol=symbol)
                await agent.place(1, "0.20", symbol=symbol)
            for action in islice(cycle(("buy", "sell")), 120):
                await agent.place(1, None, action=action)
                await rig.tick()
            await rig.desk.store.write(join_events)
            await rig.act(SetAgent(name=agent.name, changes={"approval": "require_human"}))
            times_ms, cpu_ms = {True: [], False: []}, {True: [], False: []}
            async with over_http(rig, agent.token) as tools:
                order = await tools.order(count=1)
                assert [each["name"] for each in (await tools.stage(count=1))["warnings"]][-1] == "churn"

                async def stage_and_park():
                    token = (await tools.ok("stage_order", **order))["confirm_token"]
                    return await tools.ok("place_order", **order, confirm_token=token)

                for is_on in islice(cycle(times_ms), 2 * (WARM_UP + ROUNDS)):
                    with ExitStack() as switched_off:
                        for name in () if is_on else HISTORY_WARNINGS:
                            switched_off.enter_context(patch(f"signoff_server.{name}", lambda *_: []))
                        placing = asyncio.ensure_future(stage_and_park())
                        started_s = time.process_time()
                        times_ms[is_on].append(await milliseconds(placing))
                        cpu_ms[is_on].append((time.process_time() - started_s) * 1000)
                    await tools.ok("withdraw_request", pending_id=placing.result()["pending_id"])
                    rig.clock.now_ns += SECOND_NS // 10  # or the agent would be paced
    for name, taken in (("time", times_ms), ("CPU", cpu_ms)):
        on, off = (median(each[WARM_UP:]) for each in taken.values())
        report(
            f"history warnings, {name} of stage + park",
            on / off,
            "≤ 1.1×",
            f"{on:.1f} ms against {off:.1f} ms",
        )


async def run():
    await statements_for_one_order()
    await cost_of_history_warnings()
    async with serving() as server:
        await against_echo(
            "stage + park", "≤ 1.7×", server, "FED-CUT-1", bridged=False, approval="require_human"
        )
        bridge_start(server, await server.add_agent("desktop"))
    with kalshi_stand_in() as config:
        async with serving(config) as server:
            await against_echo("stage + place, bridged", "≤ 2.5×", server, FED, bridged=True, approval="auto")
