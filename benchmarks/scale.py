"""A store with a million journal entries against an empty one, turn and turn about."""

import asyncio
import sqlite3
import time
from collections import defaultdict
from contextlib import closing
from statistics import median

from benchmarks.console import Terminal
from benchmarks.measuring import ROOMY, an_order, milliseconds, report, serving, stage_and_place
from signoff_console.client import OperatorClient
from signoff_server.store import journal
from signoff_server.store.database import Store
from signoff_server.store.engines import SqliteFile
from signoff_server.store.journal_index import BLOCK_ENTRIES
from tests.support.bare_agent import BareAgent
from tests.support.history import multiply
from tests.support.rig import FROZEN_PAPER

ENTRIES = 1_000_000


def search_unindexed_ms(store_file):
    """The same search before any of the journal is indexed."""
    with SqliteFile(store_file) as database:
        store, times_ms = Store(database, time.time_ns), []
        for _ in range(3):
            started = time.perf_counter()
            assert not store.read_now(lambda tx: journal.entries(tx, search="nowhere"))
            times_ms.append((time.perf_counter() - started) * 1000)
    return median(times_ms)


def wait_until_indexed(store_file):
    behind = "SELECT (SELECT max(seq) FROM journal) - coalesce(max(last_seq), 0) FROM journal_blocks"
    with closing(sqlite3.connect(store_file)) as store:
        while store.execute(behind).fetchall()[0][0] >= BLOCK_ENTRIES:
            time.sleep(1)


async def prepare(server):
    server.agent = BareAgent(server.url, await server.add_agent("auto", approval="auto", **ROOMY))
    server.order = await an_order(server.agent, price_pips=6300)
    await stage_and_place(server.agent, server.order)
    await asyncio.sleep(1)
    server.kill()
    (server.home.path / "benchmark.url").write_text(server.url)


async def run():
    async with serving(FROZEN_PAPER) as empty, serving(FROZEN_PAPER) as full:
        times_ms = defaultdict(lambda: defaultdict(list))
        for server in (empty, full):
            await prepare(server)
        multiply(full.home.store_file, ENTRIES)
        unindexed_ms = await asyncio.to_thread(search_unindexed_ms, full.home.store_file)
        await full.start()
        indexing_s = await milliseconds(asyncio.to_thread(wait_until_indexed, full.home.store_file)) / 1000
        for server in (empty, full) * 7:
            server.kill()
            times_ms["start-up"][server].append(await milliseconds(server.start()))
        for server in (empty, full) * 300:
            times_ms["the order path"][server].append(
                await milliseconds(stage_and_place(server.agent, server.order))
            )
            await asyncio.sleep(0.02)  # for the reconciliation that a fill starts
        for server in (empty, full):
            async with BareAgent(server.url, await server.add_agent("asks")) as agent:
                await stage_and_place(agent, server.order)
            with Terminal(server.home.path, (200, 50)) as terminal:
                for _ in range(40):
                    times_ms["the History screen"][server].append(
                        terminal.press(b"5", b"Added agent asks") * 1000
                    )
                    terminal.rest(0.2)
                    terminal.press(b"1", b"soonest first")
                    terminal.rest(0.2)
        for measure, by_server in times_ms.items():
            large, small = median(by_server[full]), median(by_server[empty])
            report(
                f"{measure} at a million entries",
                large / small,
                "≤ 1.2×",
                f"{large:.1f} ms against {small:.1f} ms",
            )
        async with OperatorClient(full.url, full.identity.token) as operator:
            search_ms = median([await milliseconds(operator.journal(search="nowhere")) for _ in range(5)])
        detail = f"{search_ms:.0f} ms against {unindexed_ms:,.0f} ms; indexed in {indexing_s:.0f} s"
        report("a search for a word that is in none, times faster", unindexed_ms / search_ms, "≥ 10×", detail)
