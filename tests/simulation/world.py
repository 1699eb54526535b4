"""One seed's run: the real desk and store, among simulated agents, operators, venues and machine."""

import asyncio
import logging
import sqlite3
from collections import Counter
from contextlib import AsyncExitStack, closing, contextmanager
from functools import partial
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from unittest.mock import patch

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from sqlmodel import SQLModel

from signoff_server.config import Config
from signoff_server.desk.admin.actions import act_signed
from signoff_server.desk.context.account import Account
from signoff_server.desk.context.auth import on_exchange
from signoff_server.desk.marketdata.instruments import listings
from signoff_server.desk.queries.overview import get_overview
from signoff_server.desk.runtime.audit import verify_stored
from signoff_server.desk.runtime.startup import create_desk, take_over
from signoff_server.desk.runtime.tasks import keep_running
from signoff_server.store import journal
from signoff_server.store.database import Store
from signoff_server.store.engines import SqliteFile
from signoff_server.store.schema import migrate
from signoff_server.venues.protocol import Connection
from signoff_shared.api import actions
from signoff_shared.clock import DAY_NS, SECOND_NS
from signoff_shared.errors import Refusal
from signoff_shared.home import Home
from signoff_shared.signing import public_hex, sign
from tests.simulation import cap_promises, rest
from tests.simulation.actors import MOVES, OPERATORS, approve, halt, perhaps_stop_a_send, place
from tests.simulation.books import Books
from tests.simulation.broken import Broken, require
from tests.simulation.exchange import VENUES, Exchange
from tests.simulation.exits import EXITS
from tests.simulation.happenings import TO_THE_ACCOUNT, TO_THE_MARKET
from tests.simulation.machine import Clocks, Process, SimulatedLoop, Threads
from tests.simulation.promises import ACCOUNT_LIMITS, AGENTS, DESK_LIMITS, Promises
from tests.simulation.venue import connect
from tests.support.faults import full_disk
from tests.support.shortcuts import folder_in_memory

STEPS = 30
LULL_RATE = 0.025
ALL_MOVES = MOVES | EXITS | TO_THE_MARKET | TO_THE_ACCOUNT
HABITS = ("refuses", "loses the order", "loses the reply", "is late", "lags", "repeats")
CONFIG = Config(accounts={name: {"venue": "paper"} for name in VENUES})
KEYS = {name: Ed25519PrivateKey.from_private_bytes(name.encode().ljust(32)) for name in OPERATORS}


@contextmanager
def simulator():
    """Yields `run(seed)`. Its runs share one database, whose statements are compiled once."""
    with (
        TemporaryDirectory(dir=folder_in_memory()) as folder,
        SqliteFile(Path(folder) / "signoff.db") as database,
    ):
        migrate(database)
        with closing(database.writer.raw_connection()) as connection:  # only the process crashes
            connection.execute("PRAGMA synchronous=OFF")
        sql = sqlite3.connect(database.path, isolation_level=None)  # to read past the server

        def run(seed, crash_at=None, steps=STEPS):
            with database.writer.begin() as connection:
                for table in reversed(SQLModel.metadata.sorted_tables):
                    connection.execute(table.delete())
            for name in ("latch.set", "resting.jsonl"):
                (Path(folder) / name).unlink(missing_ok=True)
            world = World(Home(Path(folder)), database, sql, seed, crash_at)
            with world.watching(), asyncio.Runner(loop_factory=SimulatedLoop) as runner:
                runner.run(world.run(steps))
            return world

        with closing(sql), _kept_connected(database.writer), _kept_connected(database.reader):
            yield run


@contextmanager
def _kept_connected(engine):
    """There is one thread, so its transactions need no trip to the pool."""

    @contextmanager
    def begin():
        with connection.begin():
            yield connection

    with engine.connect() as connection, patch.object(engine, "begin", begin):
        yield


class World(logging.Handler):
    """With `crash_at`, the server dies at that crash point and no other.

    An even seed presses on the limits: large orders meet in one market, and only agents touch the account.
    An odd one presses on the books, with small orders on up to three accounts.
    """

    def __init__(self, home, database, sql, seed, crash_at):
        super().__init__(logging.ERROR)
        self.home, self.database, self.sql, self.crash_at = home, database, sql, crash_at
        self.random = random = Random(seed)
        self.habits = {habit: random.choice((0, 0.1, 0.4)) for habit in HABITS}
        self.habits["fails one read"] = random.choice((0, 0, 0.05))
        self.habits["fails a trade"] = 0.25 * (seed % 2)
        self.crash_rate = 0 if crash_at is not None else random.choice((0, 0.01, 0.04))
        self.trouble_rate = random.choice((0, 0.1, 0.5))
        self.is_crowded, self.has_caps = seed % 2 == 0, cap_promises.has_caps(seed)
        self.weights = {
            move: weight * (1 if move in (place, approve) else random.choice((0, 1, 1, 4)))
            for move, weight in ALL_MOVES.items()
            if not (self.is_crowded and move in TO_THE_ACCOUNT)
        }
        self.weights[halt] *= 1 if self.is_crowded else 0.3
        self.counts_asked = (9, 9, 12, 12, 20, 40) if self.is_crowded else (3, 3, 4, 5, 9)
        self.opened_in_calm = self.is_crowded or random.random() < 0.8
        self.is_calm, self.is_disk_full, self.resuming = True, False, 0
        self.counts, self.failures, self.entries, self.trace = Counter(), [], [], []
        self._moves = []  # kept, since one that waits on a dead server would be collected

    async def run(self, steps):
        self.clocks = Clocks(20_000 * DAY_NS - self.random.choice((3, 40, 9000)) * SECOND_NS)
        names = self.random.sample(list(VENUES), 1 if self.is_crowded else self.random.choice((1, 1, 2, 3)))
        self.exchanges = {name: Exchange(name, self.clocks, self.random, self._misbehaves) for name in names}
        for exchange in self.exchanges.values() if self.has_caps else ():
            cap_promises.put_in_one_event(exchange)
        self.books = {name: Books(x, self.sql, self._was_settled) for name, x in self.exchanges.items()}
        self.promises = Promises(self.clocks, self._journal)
        try:
            await self._set_up()
            self.is_calm = False
            for _ in range(steps):
                self.start(*self.random.choices(list(self.weights), list(self.weights.values())))
                await self.pause()
                await self.after_step()
                if not self.is_crowded and self.random.random() < LULL_RATE:
                    await rest.lull(self)
            await self._come_to_rest()
        finally:
            await self._kill()

    def start(self, move):
        if not self.is_calm:
            if move in ALL_MOVES:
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

    def some_exchange(self):
        return self.random.choice(list(self.exchanges.values()))

    def some_place(self, exchange):
        """A market and a side. Most often, something is held there."""
        pick, (first, second) = self.random.choice, exchange.rules.markets
        if self.is_crowded:
            return pick((first, second)) if self.has_caps else first, "yes"
        side = "yes" if exchange.rules.is_margined else pick(("yes", "yes", "yes", "no"))
        anywhere = (pick((first, first, first, second)), side)
        return pick((anywhere, *exchange.account()[1]))

    def some_ask(self, fits):
        asks = [ask for ask in self.promises.asks if fits(ask)]
        return self.random.choice(asks[-4:]) if asks else None

    def waiting_ask(self):
        return self.some_ask(lambda ask: ask.told and ask.told.state == "pending")

    def caller(self, ask):
        agent = next(each for each in self.desk.principals.agents.values() if each.name == ask.agent)
        return on_exchange(self.desk, agent, ask.exchange.name)

    async def overview(self):
        """None if the server dies first."""
        self._moves.append(reading := asyncio.create_task(get_overview(self.desk)))
        await asyncio.wait([reading], timeout=1)
        await self.after_step()
        return reading.result() if reading.done() and not reading.cancelled() else None

    async def after_step(self):
        if self.failures:
            raise self.failures[0]
        self.promises.check_step()
        if self.has_caps:
            cap_promises.check_step(self)
        for books in self.books.values():
            books.check_step()
        if self.process.is_dead:
            await self._kill()
            if self.random.random() < 0.2:
                self.note("rebuilt the books")
                self.sql.execute("UPDATE accounts SET needs_rebuild = 1")
            await self._start()

    def operator(self, name):
        return next(each for each in self.desk.principals.operators.values() if each.name == name)

    async def sign(self, name, action):
        desk = self.desk
        statement = actions.Statement(
            server_id=desk.server_id,
            operator=name,
            nonce=self._secret(),
            issued_at_ns=desk.clock(),
            head=desk.events.head,
            action=action,
        )
        return await act_signed(desk, self.operator(name), sign(statement, KEYS[name]))

    async def settle(self, request, index, *, placed):
        action = actions.Settle(pending_id=request.pending_id, order=index + 1, placed=placed, reason=".")
        await self.sign("ana", action)

    @contextmanager
    def watching(self):
        """A traceback in the server's log fails the run."""
        logger = logging.getLogger("signoff_server")
        logger.addHandler(self)
        try:
            with full_disk(lambda: self.is_disk_full):
                yield
        except Exception as error:
            self._journal()
            records = [str(event) for each in self.exchanges.values() for event in each.record]
            error.add_note("\n".join([*self.trace, "The venues' records:", *records]))
            raise
        finally:
            logger.removeHandler(self)

    def emit(self, record):
        if record.exc_info:
            self.failures.append(record.exc_info[1])

    async def _set_up(self):
        ana = public_hex(KEYS["ana"])
        create_desk(self.database, self.clocks.server_ns, "ana", ana, ana, self._secret)
        for exchange in self.exchanges.values():
            exchange.is_down = not self.opened_in_calm
        await self._start()
        self.ids, (first, *others) = {}, self.exchanges
        for name, exchange in self.exchanges.items():
            markets = [pit.market for pit in exchange.pits.values()]
            listed = await listings(self.desk, self.desk.accounts[name], markets)
            self.ids |= {each.market.ref: each.instrument_id for each in listed}
        on_all = {"account": first, "more_accounts": others, "toolset": "parlayx"}
        loss_cap = {"max_daily_loss_usd": None if self.is_crowded else self.random.choice((None, None, "1"))}
        limits = ACCOUNT_LIMITS.model_dump(mode="json") | loss_cap
        policies = dict(AGENTS)
        if self.has_caps:
            limits["max_event_usd"] = cap_promises.EVENT_USD if self.is_crowded else None
            for name, policy in AGENTS.items():
                policies[name] = policy.model_copy(
                    update=cap_promises.own_caps(name, is_crowded=self.is_crowded)
                )
        for action in (
            actions.AddOperator(name="bo", public_key=public_hex(KEYS["bo"]), recovery_key=None),
            *(actions.AddAgent(name=name, policy=policy, **on_all) for name, policy in policies.items()),
            *(actions.SetLimits(account=name, changes=limits) for name in self.exchanges),
            actions.SetLimits(changes=DESK_LIMITS.model_dump(mode="json")),
        ):
            await self.sign("ana", action)
        if self.opened_in_calm:
            await asyncio.sleep(1)
            assert all(books.is_open() for books in self.books.values())
        for exchange in self.exchanges.values():
            exchange.is_down = False

    async def _start(self):
        """A crash may come while it is still taking over."""
        self.process = process = Process(self._should_crash)
        clock, self.is_disk_full = self.clocks.server_ns, False
        store = Store(self.database, clock, partial(Threads, process=process, random=self.random))
        accounts, self._running = {}, AsyncExitStack()
        for name, exchange in self.exchanges.items():
            venue = connect(exchange, process, partial(self.start, perhaps_stop_a_send), self._on_send)
            accounts[name] = Account(name, Connection(venue, name, "live", True, name, (name,)), clock)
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

    async def _come_to_rest(self):
        self.is_calm, self.is_disk_full = True, False
        for exchange in self.exchanges.values():
            exchange.is_down = False
        self.clocks.skew_ns = max(self.clocks.skew_ns, 40 * SECOND_NS)
        await self.after_step()
        await rest.last_event(self, await rest.come_to_rest(self))
        verdict = verify_stored(self.database, None)
        require(verdict.ok, 1, f"the audit fails at {verdict.bad_seq}: {verdict.problem}")
        for exchange in self.exchanges.values():
            self.counts += exchange.tally()
        self.counts += self.promises.exits.sent

    def _was_settled(self, exchange, order_ref):
        name = exchange.sends[int(order_ref[1:])].terms.stp_qualifier
        return name is not None and self.promises.wishes[name].was_settled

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
