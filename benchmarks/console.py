"""The console's speed, as a real process on a real terminal: `python -m benchmarks console`. Linux only.

Key to repaint is the wall time from writing a key to the terminal until the console has written the frame
that moves the selection. The server runs in another process, on the moving paper venue and the real clock.
"""

import asyncio
import fcntl
import multiprocessing
import os
import pty
import select
import statistics
import struct
import subprocess
import sys
import tempfile
import termios
import time
from collections.abc import Iterator
from contextlib import contextmanager
from decimal import Decimal
from multiprocessing.synchronize import Event
from pathlib import Path

from sqlalchemy import insert

from signoff_server.store.records import LegRow, RequestRow
from signoff_server.store.tables import LegTable, RequestTable
from signoff_server.store.tx import Tx
from signoff_shared.api.actions import Reject
from tests.support.rig import Rig

SIZES = ((80, 24), (200, 50))
PRESSES, PAUSE_S, IDLE_S = 300, 0.1, 30
DOWN = b"\x1b[B"
MARKETS = {"FED-CUT-1": "0.58", "CPI-HOT-1": "0.41", "BTC-UP-1": "0.46", "JOBS-BEAT-1": "0.51"}


class RealClock:
    def __call__(self) -> int:
        return time.time_ns()


def copy_into_history(tx: Tx, request_id: int, copies: int) -> None:
    """Copies of one rejected request, each with a journal entry. Making each for real would take an hour."""
    request, leg = tx.get(RequestRow, request_id).model_dump(), tx.all(LegRow)[0].model_dump()
    ids = range(request_id + 1, request_id + 1 + copies)
    connection = tx.connection
    long_ago = {"changed_at_ns": 0}  # else every waiting order would be the repeat of 100,000 rejected ones
    connection.execute(insert(RequestTable), [request | {"id": n, "confirm_token_hash": None} for n in ids])
    connection.execute(insert(LegTable), [leg | long_ago | {"id": n, "request_id": n} for n in ids])
    for n in ids:
        tx.record("request.rejected", "operator:ana", f"#{n} rejected by ana", request_id=n, agent="past")


async def serve(home: str, waiting: int, history: int, ready: Event, done: Event) -> None:
    async with Rig(home, '[accounts.paper]\nvenue = "paper"\n', RealClock()) as rig:
        past = await (await rig.add_agent("past")).place(10, "0.20", symbol="OIL-80-1")
        await rig.act(Reject(pending_id=past.pending_id))
        if history:
            await rig.desk.store.write(lambda tx: copy_into_history(tx, past.pending_id, history))
        for number in range(waiting):
            if number % 20 == 0:
                agent = await rig.add_agent(
                    f"agent{number // 20}", max_order_usd=Decimal(200), max_daily_usd=Decimal(5000)
                )
            symbol, price = list(MARKETS.items())[number % len(MARKETS)]
            await agent.place(
                1 + number // len(MARKETS), price, symbol=symbol, rationale="A benchmark's order."
            )
        (rig.home.path / "benchmark.url").write_text(rig.url)
        ready.set()
        await asyncio.to_thread(done.wait)


def run_server(*arguments) -> None:
    asyncio.run(serve(*arguments))


@contextmanager
def server(waiting: int, history: int) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as home:
        ready, done = multiprocessing.Event(), multiprocessing.Event()
        process = multiprocessing.Process(target=run_server, args=(home, waiting, history, ready, done))
        process.start()
        try:
            while not ready.wait(1):
                if not process.is_alive():
                    sys.exit("The server did not start.")
            yield Path(home)
        finally:
            done.set()
            process.join()


class Terminal:
    def __init__(self, home: Path, size: tuple[int, int]) -> None:
        self._fd, far_end = pty.openpty()
        fcntl.ioctl(far_end, termios.TIOCSWINSZ, struct.pack("HHHH", size[1], size[0], 0, 0))
        own = {"SIGNOFF_HOME": str(home), "SIGNOFF_URL": (home / "benchmark.url").read_text()}
        self._process = subprocess.Popen(
            [Path(sys.executable).with_name("signoff"), "console"],
            stdin=far_end,
            stdout=far_end,
            stderr=far_end,
            env=own | {"TERM": "xterm-256color", "COLORTERM": "truecolor", "LANG": "C.UTF-8"},
        )
        os.close(far_end)

    def __enter__(self) -> "Terminal":
        self.wait_for(b"Can lose")
        self.rest(2)
        return self

    def __exit__(self, *_: object) -> None:
        self._process.terminate()
        self._process.wait()
        os.close(self._fd)

    @property
    def cpu_s(self) -> float:
        fields = Path(f"/proc/{self._process.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    @property
    def queued_s(self) -> float:
        """How long the console has been ready to run while other processes had every core."""
        return int(Path(f"/proc/{self._process.pid}/schedstat").read_text().split()[1]) / 1e9

    def press(self, key: bytes, shows: bytes) -> float:
        """Seconds until the last byte of the frame that holds `shows`."""
        started = time.perf_counter()
        os.write(self._fd, key)
        self.wait_for(shows)
        ended = time.perf_counter()
        while self._read(0.002):
            ended = time.perf_counter()
        return ended - started

    def wait_for(self, shows: bytes) -> None:
        seen, deadline = b"", time.monotonic() + 60
        while shows not in seen:
            seen += self._read(1)
            if time.monotonic() > deadline:
                sys.exit(f"The console never showed {shows!r}: {seen[-2000:]!r}")

    def rest(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0:
            self._read(left)

    def _read(self, timeout_s: float) -> bytes:
        return os.read(self._fd, 1 << 16) if select.select([self._fd], [], [], timeout_s)[0] else b""


def time_keys(terminal: Terminal, name: str, moves: list[tuple[bytes, bytes]]) -> None:
    wall_ms, own_ms = [], []
    for key, shows in moves:
        queued_s = terminal.queued_s
        wall_s = terminal.press(key, shows)
        wall_ms.append(wall_s * 1000)
        own_ms.append((wall_s - (terminal.queued_s - queued_s)) * 1000)
        terminal.rest(PAUSE_S)
    print(f"  {name}, {len(moves)} keys: {spread(wall_ms)}; less its waits for a core: {spread(own_ms)}")


def spread(times_ms: list[float]) -> str:
    cuts = statistics.quantiles(times_ms, n=100)
    return f"p50 {cuts[49]:.0f}, p95 {cuts[94]:.0f}, worst {max(times_ms):.0f} ms"


def main() -> None:
    with server(waiting=20, history=0) as home:
        for size in SIZES:
            with Terminal(home, size) as terminal:
                cpu_s = terminal.cpu_s
                terminal.rest(IDLE_S)
                share = (terminal.cpu_s - cpu_s) / IDLE_S
                print(f"20 waiting, {size[0]}×{size[1]}, idle: {share:.1%} of a core")
    with server(waiting=1000, history=100_000) as home:
        for size in SIZES:
            print(f"1,000 waiting and 100,000 in history, {size[0]}×{size[1]}, key to repaint:")
            with Terminal(home, size) as terminal:
                # Each key is known to have landed by what only its own frame holds: the new ticket's number.
                first = 100_002
                time_keys(
                    terminal, "next order", [(DOWN, b"#%d" % (first + n)) for n in range(1, PRESSES + 1)]
                )
                pages = [(b"5", b"Journal"), (b"1", b"soonest first")]
                time_keys(terminal, "History and back", pages * (PRESSES // 6))
