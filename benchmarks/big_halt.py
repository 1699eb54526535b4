"""A halt of 2,000 orders, against a Kalshi stand-in that enforces the Basic tier's rate limit."""

import asyncio
import os
import signal
import tempfile
import threading
import time
from contextlib import contextmanager
from itertools import starmap

from benchmarks.measuring import ROOMY, an_order, cpu_s, milliseconds, report, serving, stage_and_place
from signoff_console.client import OperatorClient
from signoff_shared.api.actions import Resume
from tests.support.bare_agent import BareAgent
from tests.venues.kalshi.listings import Listing
from tests.venues.kalshi.stand_in import CANCEL, CANCEL_BATCH, StandIn
from tests.venues.support import Loopback

ORDERS, AGENTS, MARKETS = 2000, 4, 100
TICKERS = [f"KXSIM-26-T{n:03}" for n in range(MARKETS)]
BASIC_TIER, CANCEL_TOKENS = {"read": 200, "write": 100}, 2
STATUS_EVERY_S, PERIOD_S = 2, 0.1
# The share of a core, the write tokens a second that the venue really gives, and how far its reads lag.
CONDITIONS = {
    "a whole core": (1, 100, 0),
    "a fifth of a core": (0.2, 100, 0),
    "429s, and reads that lag 3 s": (1, 70, 3),
}


@contextmanager
def held_to(share, pid):
    """As under a cgroup's quota: once it has used its share of a tenth of a second, it is stopped."""
    is_over, cpu_clock = threading.Event(), (~pid << 3) | 2  # what clock_getcpuclockid gives on Linux

    def throttle():
        allowed_s = 0
        while not is_over.is_set():
            ends_at_s, quota_s = time.monotonic() + PERIOD_S, share * PERIOD_S
            # What it overran is owed, and what it left unused is lost.
            used_s = time.clock_gettime(cpu_clock)
            allowed_s = min(allowed_s or used_s, used_s) + quota_s
            os.kill(pid, signal.SIGCONT if used_s < allowed_s else signal.SIGSTOP)
            while time.monotonic() < ends_at_s and time.clock_gettime(cpu_clock) < allowed_s:
                time.sleep(0.002)
            if (rest_s := ends_at_s - time.monotonic()) > 0:
                os.kill(pid, signal.SIGSTOP)
                time.sleep(rest_s)
        os.kill(pid, signal.SIGCONT)

    thread = threading.Thread(target=throttle if share < 1 else None)
    thread.start()
    try:
        yield
    finally:
        is_over.set()
        thread.join()


async def restart(server, config):
    server.kill()
    server.home.config_file.write_text(config)
    await server.start()


async def rest_orders(server, tokens):
    async def place(number, token):
        async with BareAgent(server.url, token) as agent:
            for ticker in TICKERS[number::AGENTS]:
                order = await an_order(agent, ticker, price_pips=4500)
                for _ in range(ORDERS // MARKETS):
                    await stage_and_place(agent, order)

    await asyncio.gather(*starmap(place, enumerate(tokens)))


async def halt(server, kalshi, name, share):
    resting, status_ms, arrivals_s = kalshi.exchange.resting, [], []
    assert len(resting) == ORDERS
    kalshi.calls.clear()

    async def watch_status():
        async with OperatorClient(server.url, server.identity.token) as operator:
            while True:
                await asyncio.sleep(STATUS_EVERY_S)
                status_ms.append(await milliseconds(operator.overview()))

    with held_to(share, server.pid):
        watching, cpu_before_s = asyncio.create_task(watch_status()), cpu_s(server.pid)
        halting = asyncio.create_task(server.signoff("halt", timeout_s=300))
        while resting and not halting.done():
            if (server.home.path / "latch.set").exists() or len(resting) < ORDERS:
                arrivals_s.append(time.monotonic())
            await asyncio.sleep(0.005)
        taken_s = time.monotonic() - arrivals_s[0]
        command = await halting
        assert not watching.done(), watching.exception()
        watching.cancel()
    assert not resting and command.returncode == 0, command.stdout + command.stderr
    per_s = kalshi.tokens_per_s["write"]
    least_s = (ORDERS * CANCEL_TOKENS - per_s) / per_s  # the bucket starts full
    calls = kalshi.received(CANCEL) + kalshi.received(CANCEL_BATCH)
    detail = (
        f"{taken_s:.1f} s against {least_s:.1f} s; {cpu_s(server.pid) - cpu_before_s:.1f} s of server CPU; "
        f"{len(calls)} cancel calls, {sum(call.status == 429 for call in calls)} of them refused; "
        f"slowest status {max(status_ms) / 1000:.1f} s"
    )
    report(f"{ORDERS:,} orders gone with {name}, against the rate limit", taken_s / least_s, "≤ 1.3×", detail)


async def run():
    kalshi = StandIn(time.time_ns, cash_usd=10**7)
    kalshi.exchange.list(*(Listing(ticker, "Simulated?", ticker) for ticker in TICKERS))
    with tempfile.TemporaryDirectory() as folder:
        async with Loopback(kalshi) as venue, serving(fast := kalshi.config(venue.url, folder)) as server:
            basic = kalshi.config(venue.url, folder, read_tokens_per_s=200, write_tokens_per_s=100)
            policy = ROOMY | {"approval": "auto", "max_open_orders": ORDERS}
            tokens = [await server.add_agent(f"a{n}", **policy) for n in range(AGENTS)]
            for name, (share, write_tokens_per_s, lag_s) in CONDITIONS.items():
                await rest_orders(server, tokens)
                await restart(server, basic)
                kalshi.tokens_per_s, kalshi.routes.lag_s = BASIC_TIER | {"write": write_tokens_per_s}, lag_s
                await halt(server, kalshi, name, share)
                kalshi.tokens_per_s, kalshi.routes.lag_s = None, 0
                await server.act(Resume())
                await restart(server, fast)
