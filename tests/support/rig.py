"""The real server, in this process and on a loopback port, with a frozen paper venue and a manual clock."""

import asyncio
import tomllib
from contextlib import contextmanager
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from signoff_console.client import OperatorClient
from signoff_console.identity import Identity, SealedKey
from signoff_server.app import running
from signoff_server.core.intent import Intent
from signoff_server.desk.approval.stage import stage
from signoff_server.desk.approval.submit import Submission, submit
from signoff_server.desk.context.auth import authenticate_agent
from signoff_server.desk.execution.cancel import cancel_due
from signoff_server.desk.exits.firing import fire_stops
from signoff_server.desk.marketdata.instruments import ids_of
from signoff_server.desk.posttrade.reconcile import reconcile
from signoff_server.desk.runtime.timers import sweep
from signoff_server.entry import create_home
from signoff_server.listening import Address
from signoff_server.venues.paper import received_orders
from signoff_shared.api.actions import AddAgent, AddOperator, Decision, MovePrice, SetFault, SetLimits
from signoff_shared.clock import MINUTE_NS, SECOND_NS
from signoff_shared.errors import Refusal
from signoff_shared.home import Home
from signoff_shared.policy import AgentPolicy
from signoff_shared.signing import new_recovery_code, public_hex, recovery_key
from tests.support.paper import frozen_paper_file
from tests.support.stores import empty_store

START_NS = int(datetime(2026, 3, 2, 14, 0, tzinfo=UTC).timestamp()) * SECOND_NS
FROZEN_PAPER = '[accounts.paper]\nvenue = "paper"\nmoves = false\n'
EVENT = "FED-CUT-1"  # bid 0.61, ask 0.63
PERP = "NORTH-PERP"  # bid 41.20, ask 41.30


class ManualClock:
    def __init__(self, now_ns=START_NS):
        self.now_ns = now_ns
        self.on_advance = lambda: None

    def __call__(self):
        return self.now_ns

    def advance(self, seconds):
        self.now_ns += round(seconds * SECOND_NS)
        self.on_advance()


class Rig:
    def __init__(self, path, config=FROZEN_PAPER, clock=None, passphrase=None):
        self.home = Home(Path(path))
        self.clock = clock or ManualClock()
        self.clock.on_advance = self._wake
        self.key = Ed25519PrivateKey.generate()
        self.recovery_code = new_recovery_code()
        self.home.path.mkdir(parents=True, exist_ok=True)
        self.home.config_file.write_text(empty_store(self.home) + config)
        token = create_home(
            self.home,
            operator="ana",
            public_key=public_hex(self.key),
            recovery_key=public_hex(recovery_key(self.recovery_code)),
            clock=self.clock,
        )
        paper = tomllib.loads(config).get("accounts", {}).get("paper")
        if paper == {"venue": "paper", "moves": False} and self.clock() == START_NS:
            (self.home.path / "paper-paper.db").write_bytes(frozen_paper_file(START_NS, EVENT, PERP))
        self.identity = Identity(name="ana", token=token, key=SealedKey.seal(self.key, passphrase))
        self.identity.save(self.home.path / "operator.json")
        self.url = self.desk = self.operator = self._serving = None
        self._clients = []

    async def __aenter__(self):
        await self.start()
        return self

    async def __aexit__(self, *_):
        await self.stop()
        for client in self._clients:
            await client.close()

    async def start(self, *, is_sudden=False):
        """After a stop, it comes back on the same port. Unless `is_sudden`, no read lag is waited out."""
        started = asyncio.get_running_loop().create_future()
        port = int(self.url.rpartition(":")[2]) if self.url else 0

        async def serve():  # in one task, since the MCP library must be left where it was entered
            async with running(self.home, Address(port=port), self.clock) as server:
                server.desk.store.clock.opened_at_ns -= 0 if is_sudden else MINUTE_NS
                started.set_result(server)
                await server.desk.stopping.wait()

        self._serving = asyncio.create_task(serve())
        await asyncio.wait([started, self._serving], return_when=asyncio.FIRST_COMPLETED)
        if not started.done():
            serving, self._serving = self._serving, None
            await serving
        server = started.result()
        self.url, self.desk, self._tasks = server.url, server.desk, server.tasks
        self.operator = self.client(self.identity.token)

    async def stop(self):
        if self._serving:
            self.desk.stopping.set()
            serving, self._serving = self._serving, None
            await serving

    async def restart(self):
        await self.stop()
        await self.start()

    def client(self, token):
        self._clients.append(OperatorClient(self.url, token))
        return self._clients[-1]

    def stop_task(self, name):
        """One of the server's own, such as "timers" or "reconcile paper"."""
        self._tasks[name].cancel()

    async def tick(self):
        """Do now what the server's tasks would do within a moment."""
        await sweep(self.desk)
        for account in self.desk.accounts.values():
            await reconcile(self.desk, account)
            await cancel_due(self.desk, account)
            await fire_stops(self.desk, account)

    def _wake(self):
        if self._serving:
            self.desk.timer_wakeup.set()
            for account in self.desk.accounts.values():
                account.reconcile_wakeup.set()
                account.dispatch_wakeup.set()

    @property
    def venue(self):
        return self.desk.accounts["paper"].venue

    def received(self, account="paper"):
        return received_orders(self.home.path / f"paper-{account}.db")

    async def instrument_id(self, symbol=EVENT, account="paper"):
        return (await ids_of(self.desk, self.desk.accounts[account], [symbol]))[symbol]

    async def act(self, action):
        return await self.operator.act(action, self.key)

    async def add_agent(self, name="scout", account=None, **policy):
        outcome = await self.act(AddAgent(name=name, account=account, policy=AgentPolicy(**policy)))
        return Agent(self, name, outcome.token)

    async def add_operator(self, name, *, watch_only=False):
        """Returns their identity, whose key has no passphrase."""
        key = None if watch_only else Ed25519PrivateKey.generate()
        outcome = await self.act(
            AddOperator(name=name, public_key=key and public_hex(key), recovery_key=None)
        )
        return Identity(name=name, token=outcome.token, key=key and SealedKey.seal(key, None))

    async def approval(self, request, count=None, **prices):
        """A yes to the ticket as it now stands, warnings and all."""
        return yes_to(await self.operator.ticket(request.pending_id, count, **prices))

    async def approve(self, request, count=None, **prices):
        return (await self.act(await self.approval(request, count, **prices))).request

    async def send(self, draft):
        """An order or a close of the operator's own."""
        return await self.act(yes_to(await self.operator.draft(draft)))

    async def carry_out(self, draft):
        """A stop or a flatten."""
        return await self.act((await self.operator.plan(draft)).action)

    async def held(self):
        """Once the books have caught up: each owner's count, by symbol and owner."""
        await self.tick()
        return {
            (position.instrument.symbol, holder.agent): holder.count
            for position in (await self.operator.overview()).positions
            for holder in position.holders
        }

    async def read(self, request):
        return (await self.operator.story(request.pending_id)).request

    async def move_price(self, price, symbol=EVENT):
        await self.act(MovePrice(instrument_id=await self.instrument_id(symbol), price=Decimal(str(price))))

    async def set_fault(self, fault):
        await self.act(SetFault(fault=fault))

    async def set_limits(self, account="paper", **changes):
        return await self.act(SetLimits(account=account, changes=changes))

    async def journal(self, *kinds):
        return (await self.operator.journal(kinds=kinds, oldest_first=True, limit=1000)).entries


class Agent:
    """Calls the desk as a toolset would. To go through MCP, connect with `token`."""

    def __init__(self, rig, name, token):
        self.rig, self.name, self.token = rig, name, token

    @property
    def caller(self):
        return authenticate_agent(self.rig.desk, self.token)

    async def intent(self, count=10, price="0.63", *, symbol=EVENT, side="yes", action="buy", **more):
        """By default it fills at once. `price` is in dollars, or None for a market order."""
        instrument_id = await self.rig.instrument_id(symbol, self.caller.account)
        limit_price = None if price is None else Decimal(str(price))
        return Intent(instrument_id, side, action, Decimal(str(count)), limit_price, **more)

    async def stage(self, *terms, **more):
        return await stage(self.rig.desk, self.caller, await self.intent(*terms, **more))

    async def staged(self, *terms, client_order_id=None, rationale=None, **more):
        intent = await self.intent(*terms, **more)
        preview = await stage(self.rig.desk, self.caller, intent)
        return Submission(intent, preview.confirm_token, client_order_id, rationale)

    async def submit(self, submission):
        return (await submit(self.rig.desk, self.caller, submission)).request

    async def place(self, *terms, **more):
        """Stage and place: `place(400, "0.62", symbol=…, side=…, action=…, tif=…, rationale=…)`."""
        return await self.submit(await self.staged(*terms, **more))


def yes_to(ticket, note=""):
    return Decision.of(ticket, [warning.name for warning in ticket.warnings], note)


@contextmanager
def refused(code):
    with pytest.raises(Refusal) as caught:
        yield caught
    assert caught.value.code == code, caught.value.cause


async def eventually(is_so, timeout_s=10):
    """For what the server's own tasks do. It returns as soon as `await is_so()` is true."""
    async with asyncio.timeout(timeout_s):
        while not (result := await is_so()):  # noqa: ASYNC110
            await asyncio.sleep(0.01)
    return result
