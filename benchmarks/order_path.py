"""An order against two echo calls, with the official client, turn and turn about."""

import asyncio
import json
import subprocess
import sys
import tempfile
import time
from contextlib import AsyncExitStack, contextmanager
from itertools import cycle, islice
from statistics import median

import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client
from sqlalchemy import event

from benchmarks.echo import TOKEN, echo_server
from benchmarks.measuring import ROOMY, an_order, milliseconds, report, resident_mb, serving, stage_and_place
from signoff_console.cli.clients import signoff_path
from tests.e2e.processes import Agent, environment
from tests.support.rig import Rig
from tests.venues.kalshi.listings import FED

ROUNDS, WARM_UP = 500, 50
AGENTS = 3  # one alone would be paced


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


async def run():
    await statements_for_one_order()
    async with serving() as server:
        await against_echo(
            "stage + park", "≤ 1.7×", server, "FED-CUT-1", bridged=False, approval="require_human"
        )
        bridge_start(server, await server.add_agent("desktop"))
    with kalshi_stand_in() as config:
        async with serving(config) as server:
            await against_echo("stage + place, bridged", "≤ 2.5×", server, FED, bridged=True, approval="auto")
