"""`signoff status` and `pending` from start to exit: on an empty desk, and on a crowded one."""

import asyncio
import os
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from statistics import median

from benchmarks.measuring import ROOMY, an_order, cpu_s, report, serving, stage_and_place
from signoff_console.client import OperatorClient
from tests.support.bare_agent import BareAgent
from tests.support.rig import FROZEN_PAPER

WAITING, RESTING, AGENTS, ROUNDS = 1000, 2000, 50, 9
SIGNOFF = str(Path(sys.executable).with_name("signoff"))


async def crowd(server):
    for number in range(AGENTS):
        for name, approval, orders in (
            (f"asks{number}", "require_human", WAITING),
            (f"auto{number}", "auto", RESTING),
        ):
            token = await server.add_agent(name, approval=approval, max_open_orders=100, **ROOMY)
            async with BareAgent(server.url, token) as agent:
                order = await an_order(agent, price_pips=5500)
                for _ in range(orders // AGENTS):
                    await stage_and_place(agent, order)
    async with OperatorClient(server.url, server.identity.token) as operator:
        overview = await operator.overview(1)
    assert (overview.waiting_count, overview.resting_count) == (WAITING, RESTING)


def timed(command, environment, server=None):
    """Seconds from start to exit, and seconds of CPU, the server's included."""
    if server:
        environment = environment | {"SIGNOFF_HOME": str(server.home.path), "SIGNOFF_URL": server.url}
    started_s, server_s = time.perf_counter(), -cpu_s(server.pid) if server else 0
    process = subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    taken_s, process.returncode = time.perf_counter() - started_s, status
    assert status == 0, command
    return taken_s, usage.ru_utime + usage.ru_stime + server_s + (cpu_s(server.pid) if server else 0)


def compare(measure, target, times, against):
    (wall_s, used_s), (base_s, base_used_s) = (
        map(median, zip(*each[1:], strict=True)) for each in (times, against)
    )
    detail = f"{wall_s * 1000:,.0f} and {base_s * 1000:,.0f} ms; by CPU time {used_s / base_used_s:.2f}×"
    report(measure, wall_s / base_s, target, detail)


async def run():
    async with serving(FROZEN_PAPER) as empty, serving(FROZEN_PAPER) as full:
        await crowd(full)
        await asyncio.sleep(3)
        times = defaultdict(list)
        with tempfile.TemporaryDirectory() as cache:
            # As when installed, both have their bytecode. The first round writes it, and is not counted.
            environment = os.environ | {"PYTHONPYCACHEPREFIX": cache, "PYTHONDONTWRITEBYTECODE": ""}
            for _ in range(1 + ROUNDS):
                times["import"].append(timed([sys.executable, "-c", "import mcp"], environment))
                for name in ("status", "pending"):
                    for server in (empty, full):
                        times[name, server].append(timed([SIGNOFF, name], environment, server))
    compare(
        '`signoff status` against `python -c "import mcp"`',
        "≤ 0.35×",
        times["status", empty],
        times["import"],
    )
    for name in ("status", "pending"):
        measure = f"`{name}` with {WAITING:,} waiting and {RESTING:,} resting, against an empty desk"
        compare(measure, "≤ 2×", times[name, full], times[name, empty])
