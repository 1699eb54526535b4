"""One seed's run: the real desk and store, among simulated agents, operators, venue and machine."""

import asyncio
import logging
from collections import Counter
from contextlib import AsyncExitStack, closing, contextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from sqlmodel import SQLModel

from signoff_server.config import Config
from signoff_server.desk.accounts import Account
from signoff_server.desk.actions import act_signed
from signoff_server.desk.auditing import verify_stored
from signoff_server.desk.instruments import listings
from signoff_server.desk.opening import found_desk, take_over
from signoff_server.desk.overview import get_overview
from signoff_server.desk.runner import keep_running
from signoff_server.desk.views import request_view
from signoff_server.store import journal
from signoff_server.store.cases import load_cases
from signoff_server.store.database import Store
from signoff_server.store.engines import SqliteFile
from signoff_server.store.schema import migrate
from signoff_server.venues.protocol import Connection
from signoff_shared.api import actions
from signoff_shared.clock import DAY_NS, SECOND_NS
from signoff_shared.errors import Refusal
from signoff_shared.home import Home
from signoff_shared.signing import public_hex, sign
from tests.simulation.actors import MOVES, OPERATORS, approve, place
from tests.simulation.machine import Clocks, Process, SimulatedLoop, Threads
from tests.simulation.promises import ACCOUNT_LIMITS, AGENTS, DESK_LIMITS, Broken, Promises, require
from tests.simulation.venue import MARKET, Adapter, Exchange
from tests.support.faults import full_disk

STEPS = 30
REST_S = 8  # once the faults end, the server has this long to agree with the venue
HABITS = ("refuses", "loses the order", "loses the reply", "is late", "lags", "repeats")
CONFIG = Config(accounts={"sim": {"venue": "paper"}})
KEYS = {name: Ed25519PrivateKey.from_private_bytes(name.encode().ljust(32)) for name in OPERATORS}


@contextmanager
def simulator():
    """Yields `run(seed)`. Its runs share one database, whose statements are compiled once."""
    with TemporaryDirectory() as folder, SqliteFile(Path(folder) / "signoff.db") as database:
        migrate(database)

        def run(seed, crash_at=None, steps=STEPS):
            with database.writer.begin() as connection:
                for table in reversed(SQLModel.metadata.sorted_tables):
                    connection.execute(table.delete())
            for name in ("latch.set", "resting.jsonl"):
                (Path(folder) / name).unlink(missing_ok=True)
            world = World(Home(Path(folder)), database, seed, crash_at)
            with world.watching(), asyncio.Runner(loop_factory=SimulatedLoop) as runner:
                runner.run(world.run(steps))
            return world

        yield run


class World(logging.Handler):
    """With `crash_at`, the server dies at that crash point and no other."""

    def __init__(self, home, database, seed, crash_at):
        super().__init__(logging.ERROR)
        self.home, self.database, self.crash_at = home, database, crash_at
        self.random = random = Random(seed)
        self.habits = {habit: random.choice((0, 0.1, 0.4)) for habit in HABITS}
        self.crash_rate = 0 if crash_at is not None else random.choice((0, 0.01, 0.04))
        self.trouble_rate = random.choice((0, 0.1, 0.5))
        self.weights = [
            weight * (1 if move in (place, approve) else random.choice((0, 1, 1, 4)))
            for move, weight in MOVES.items()
        ]
        self.is_calm, self.is_disk_full, self.resuming = True, False, 0
        self.counts, self.failures, self.entries, self.trace = Counter(), [], [], []
        self._moves = []  # kept, since one that waits on a dead server would be collected

    async def run(self, steps):
        self.clocks = Clocks(20_000 * DAY_NS - self.random.choice((3, 40, 9000)) * SECOND_NS)
        self.exchange = Exchange(self.clocks, self.random, self._misbehaves)
        self.promises = Promises(self.exchange, self._journal)
        try:
            await self._set_up()
            self.is_calm = False
            for _ in range(steps):
                self.start(*self.random.choices(list(MOVES), self.weights))
                await self.pause()
                await self._after_step()
            await self._come_to_rest()
        finally:
            await self._kill()

    def start(self, move):
        if not self.is_calm:
            if move in MOVES:
                self.note(move.__name__)
            self._moves.append(asyncio.create_task(self._make(move)))

    def note(self, what):
        self.counts[what] += 1
        self.trace.append(f"{asyncio.get_running_loop().time():8.3f}  {what}")

    async def pause(self):
        await asyncio.sleep(self.random.choice((0.002, 0.03, 0.1, 0.3)))

    def for_a_while(self, holder, name, value):
        setattr(holder, name, value)
        asyncio.get_running_loop().call_later(self.random.uniform(0.1, 1), setattr, holder, name, not value)

    def some_wish(self, fits):
        wishes = [wish for wish in self.promises.wishes.values() if fits(wish)]
        return self.random.choice(wishes[-4:]) if wishes else None

    def waiting_wish(self):
        return self.some_wish(lambda wish: wish.told and wish.told.state == "pending")

    def caller(self, name):
        return next(each for each in self.desk.roster.agents.values() if each.name == name)

    def operator(self, name):
        return next(each for each in self.desk.roster.operators.values() if each.name == name)

    async def sign(self, name, action):
        desk = self.desk
        statement = actions.Statement(
            server_id=desk.server_id,
            operator=name,
            nonce=self._secret(),
            issued_at_ns=desk.clock(),
            head=desk.news.head,
            action=action,
        )
        return await act_signed(desk, self.operator(name), sign(statement, KEYS[name]))

    @contextmanager
    def watching(self):
        """A traceback in the server's log fails the run."""
        logger = logging.getLogger("signoff_server")
        logger.addHandler(self)
        try:
            with full_disk(lambda: self.is_disk_full):
                yield
        except Exception as error:
            error.add_note("\n".join(self.trace))
            raise
        finally:
            logger.removeHandler(self)

    def emit(self, record):
        if record.exc_info:
            self.failures.append(record.exc_info[1])

    async def _set_up(self):
        ana = public_hex(KEYS["ana"])
        found_desk(self.database, self.clocks.server_ns, "ana", ana, ana, self._secret)
        await self._start()
        await listings(self.desk, self.desk.accounts["sim"], [MARKET])
        for action in (
            actions.AddOperator(name="bo", public_key=public_hex(KEYS["bo"]), recovery_key=None),
            *(actions.AddAgent(name=name, policy=policy) for name, policy in AGENTS.items()),
            actions.SetLimits(account="sim", changes=ACCOUNT_LIMITS.model_dump(mode="json")),
            actions.SetLimits(changes=DESK_LIMITS.model_dump(mode="json")),
        ):
            await self.sign("ana", action)

    async def _start(self):
        """A crash may come while it is still taking over."""
        self.process = process = Process(self._should_crash)
        clock, self.is_disk_full = self.clocks.server_ns, False
        store = Store(self.database, clock, partial(Threads, process=process, random=self.random))
        connection = Connection(Adapter(self.exchange, process, self._on_send), "sim", "live", True, "sim")
        accounts, self._running = {"sim": Account("sim", connection, clock)}, AsyncExitStack()
        opening = asyncio.create_task(take_over(self.home, CONFIG, store, accounts, clock, self._secret))
        while not opening.done():
            await asyncio.sleep(0.01)
            if process.is_dead:
                await self._kill()
                return await self._start()
        self.desk = opening.result()
        await self._running.enter_async_context(keep_running(self.desk))
        return None

    async def _kill(self):
        self.process.is_dead = True
        while tasks := asyncio.all_tasks() - {asyncio.current_task()}:
            for task in tasks:
                task.cancel()
            await asyncio.sleep(0)
        await self._running.aclose()

    async def _make(self, move):
        try:
            if not self.process.is_dead:
                await move(self)
        except Refusal as refusal:
            self.note(f"refused: {refusal.code}")
        except Exception as error:
            self.failures.append(error)

    async def _after_step(self):
        if self.failures:
            raise self.failures[0]
        self.promises.check_step()
        if self.process.is_dead:
            await self._kill()
            await self._start()

    async def _come_to_rest(self):
        self.is_calm, self.is_disk_full, self.exchange.is_down = True, False, False
        self.clocks.skew_ns = max(self.clocks.skew_ns, 40 * SECOND_NS)
        await self._after_step()
        for second in range(1, REST_S + 1):
            for send in self.exchange.sends:
                self.exchange.land(send)
            self.clocks.slept_ns += (
                62 * SECOND_NS
            )  # past every lag and timer, and long enough for a gap to count
            self.desk.accounts["sim"].reconcile_bell.ring()
            await asyncio.sleep(1)
            await self._after_step()
            with suppress(Broken) if second < REST_S else nullcontext():
                if second > 1:
                    await self._check_at_rest()
                    break
        verdict = verify_stored(self.database, None)
        require(verdict.ok, 1, f"the audit fails at {verdict.bad_seq}: {verdict.problem}")

    async def _check_at_rest(self):
        views = await self.desk.store.read(lambda tx: [request_view(tx, case) for case in load_cases(tx)])
        requests = {view.legs[0].terms.stp_qualifier: view for view in views}
        require(len(requests) == len(views), 2, "one wish made two requests")
        self.promises.check_at_rest(requests, await get_overview(self.desk))

    def _on_send(self, send):
        self.note("sent")
        try:
            self.promises.check_send(send)
        except Broken as error:
            self.failures.append(error)

    def _journal(self):
        """What is on disk, read past the server."""
        with closing(Store(self.database, self.clocks.server_ns)) as store:
            new = store.read_now(lambda tx: journal.entries(tx, after=len(self.entries)))
        self.trace += [f"{'':10}  {entry.seq}: {entry.summary}" for entry in new]
        self.entries += new
        return self.entries

    def _misbehaves(self, habit):
        if does := not self.is_calm and self.random.random() < self.habits[habit]:
            self.counts[f"the venue {habit}"] += 1
        return does

    def _should_crash(self, point):
        if self.is_calm:
            return False
        self.counts["crash points"] += 1
        if does := self.counts["crash points"] == self.crash_at or self.random.random() < self.crash_rate:
            self.note(f"crash {point}")
        return does

    def _secret(self):
        return self.random.randbytes(16).hex()
