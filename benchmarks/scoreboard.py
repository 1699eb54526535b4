"""The scoreboard of a year with 100,000 fills against an empty one, turn and turn about."""

import asyncio
import sqlite3
import subprocess
import sys
import time
from collections import defaultdict
from contextlib import closing
from pathlib import Path
from random import Random
from statistics import median

from benchmarks.console import Terminal
from benchmarks.measuring import an_order, milliseconds, report, serving, stage_and_place
from signoff_console.client import OperatorClient
from signoff_server.store import ledger
from signoff_server.store.database import Store
from signoff_server.store.engines import SqliteFile
from signoff_shared.clock import DAY_NS
from tests.support.bare_agent import BareAgent
from tests.support.rig import FROZEN_PAPER

FILLS, MARKETS, DAYS = 100_000, 500, 365
AGENTS = ("first", "second", "third", "fourth")


def add_fills(store_file):
    """Round trips at random prices. They are then booked as after an upgrade."""
    dice, start_ns = Random(1), time.time_ns() - DAYS * DAY_NS
    with closing(sqlite3.connect(store_file)) as store, store:
        store.executemany(
            "INSERT INTO instruments (id, account, ref, symbol, title, kind, contract_size, tick, simulated,"
            " aliases, event_ref) VALUES (1000 + ?1, 'paper', 'OLD-' || ?1, 'OLD-' || ?1, '', 'event', '1',"
            " '0.01', 1, '{}', 'OLD-' || ?1)",
            [(number,) for number in range(MARKETS)],
        )
        store.executemany(
            "INSERT INTO fills (account, generation, ref, agent, instrument_id, side, action, count, price,"
            " fee_usd, realised_usd, is_maker, tag, at_ns)"
            " VALUES ('paper', 1, ?, ?, ?, 'yes', ?, '10', ?, 1000, 0, 0, 'normal', ?)",
            [
                (
                    f"old-{number}",
                    AGENTS[number // 2 % len(AGENTS)],
                    1000 + number * MARKETS // FILLS,
                    ("buy", "sell")[number % 2],
                    f"0.{dice.randint(41, 59)}",
                    start_ns + number * DAYS * DAY_NS // FILLS,
                )
                for number in range(FILLS)
            ],
        )
        store.execute("UPDATE accounts SET needs_rebuild = 1, cash_opened_at_ns = NULL")


def book_fills(store_file):
    with SqliteFile(store_file) as database, closing(Store(database, time.time_ns)) as store:
        store.write_now(ledger.rebuild_where_needed)


def run_command(server):
    own = {"SIGNOFF_HOME": str(server.home.path), "SIGNOFF_URL": server.url}
    command = [Path(sys.executable).with_name("signoff"), "scoreboard"]
    subprocess.run(command, env=own, check=True, stdout=subprocess.DEVNULL)


async def run():
    async with serving(FROZEN_PAPER) as empty, serving(FROZEN_PAPER) as full:
        tokens = {server: [await server.add_agent(name) for name in AGENTS] for server in (empty, full)}
        full.kill()
        add_fills(full.home.store_file)
        booking_s = await milliseconds(asyncio.to_thread(book_fills, full.home.store_file)) / 1000
        await full.start()
        times_ms, answers_ms = defaultdict(lambda: defaultdict(list)), defaultdict(list)
        for server in (empty, full):
            (server.home.path / "benchmark.url").write_text(server.url)
            async with BareAgent(server.url, tokens[server][0]) as agent:
                await stage_and_place(agent, await an_order(agent))
        with Terminal(empty.home.path, (200, 50)) as one, Terminal(full.home.path, (200, 50)) as other:
            for server, terminal in ((empty, one), (full, other)) * 20:
                times_ms["the screen"][server].append(terminal.press(b"7", b"simulated money") * 1000)
                terminal.press(b"1", b"soonest first")
                terminal.rest(0.1)
        for server in (empty, full) * 7:
            times_ms["the command"][server].append(await milliseconds(asyncio.to_thread(run_command, server)))
        async with (
            OperatorClient(empty.url, empty.identity.token) as one,
            OperatorClient(full.url, full.identity.token) as other,
        ):
            for server, operator in ((empty, one), (full, other)) * 50:
                answers_ms[server].append(await milliseconds(operator.scoreboard()))
            trips = sum(score.wins + score.losses for score in (await other.scoreboard()).agents)
        assert trips == FILLS // 2, trips
        for measure, by_server in times_ms.items():
            large, small = median(by_server[full]), median(by_server[empty])
            report(
                f"{measure} at {FILLS:,} fills",
                large / small,
                "≤ 2×",
                f"{large:.1f} ms against {small:.1f} ms",
            )
        large, small = median(answers_ms[full]), median(answers_ms[empty])
        print(f"     of that, the server's answer: {large:.1f} ms against {small:.1f} ms")
        print(f"     booking them took {booking_s:.0f} s")
