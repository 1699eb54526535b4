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

from benchmarks.big_halt import TICKERS
from benchmarks.measuring import ROOMY, an_order, cpu_s, report, serving, stage_and_place
from signoff_console.client import OperatorClient
from tests.support.bare_agent import BareAgent
from tests.support.rig import FROZEN_PAPER
from tests.venues.kalshi.listings import Listing
from tests.venues.kalshi.stand_in import StandIn
from tests.venues.support import Loopback

WAITING, RESTING, AGENTS, ROUNDS = 1000, 2000, 10, 9
SIGNOFF = str(Path(sys.executable).with_name("signoff"))


async def crowd(server):
    """Those that wait come last, so that none has expired by the end."""
    for approval, orders in (("auto", RESTING), ("require_human", WAITING)):
        for number in range(AGENTS):
            policy = ROOMY | {"approval": approval, "max_open_orders": orders, "max_waiting": orders}
            async with BareAgent(
                server.url, await server.add_agent(f"{approval[:4]}{number}", **policy)
            ) as agent:
                for ticker in TICKERS[number::AGENTS]:
                    order = await an_order(agent, ticker, price_pips=4500)
                    for _ in range(orders // len(TICKERS)):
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


def time_all(empty, full, folder):
    # As when installed, both have their bytecode. The first round writes it, and is not counted.
    environment = os.environ | {"PYTHONPYCACHEPREFIX": folder, "PYTHONDONTWRITEBYTECODE": ""}
    times = defaultdict(list)
    for _ in range(1 + ROUNDS):
        times["import"].append(timed([sys.executable, "-c", "import mcp"], environment))
        for name in ("status", "pending"):
            for server in (empty, full):
                times[name, server].append(timed([SIGNOFF, name], environment, server))
    return times


async def run():
    kalshi = StandIn(time.time_ns, cash_usd=10**7)
    kalshi.exchange.list(*(Listing(ticker, "Simulated?", ticker) for ticker in TICKERS))
    with tempfile.TemporaryDirectory() as folder:
        async with (
            Loopback(kalshi) as venue,
            serving(FROZEN_PAPER) as empty,
            serving(kalshi.config(venue.url, folder)) as full,
        ):
            await crowd(full)
            times = await asyncio.to_thread(time_all, empty, full, folder)
    compare(
        '`signoff status` against `python -c "import mcp"`',
        "≤ 0.35×",
        times["status", empty],
        times["import"],
    )
    for name in ("status", "pending"):
        measure = f"`{name}` with {WAITING:,} waiting and {RESTING:,} resting, against an empty desk"
        compare(measure, "≤ 2×", times[name, full], times[name, empty])
