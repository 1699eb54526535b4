"""Real processes: the `signoff` command, a server, a terminal and the official MCP client."""

import asyncio
import fcntl
import json
import os
import pty
import re
import struct
import subprocess
import termios
import threading
import time
from contextlib import asynccontextmanager, suppress

import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from signoff_console.cli.clients import signoff_path
from signoff_console.cli.setup import create_home
from signoff_console.client import OperatorClient
from signoff_console.identity import Identity
from signoff_server.venues.paper import received_orders
from signoff_shared.api.actions import AddAgent
from signoff_shared.home import Home
from signoff_shared.policy import AgentPolicy
from tests.support.rig import FROZEN_PAPER

PATIENCE_S = 60  # for a machine under load; nothing waits this long when all is well

_ESCAPES = re.compile(r"\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(\x07|\x1b\\))")


def environment(**variables):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("SIGNOFF_")}
    inherited.pop("COLUMNS", None)
    inherited.pop("LINES", None)
    return inherited | {"TERM": "xterm-256color"} | {name: str(value) for name, value in variables.items()}


async def until(is_so, describe=lambda: ""):
    deadline = time.monotonic() + PATIENCE_S
    while not (found := is_so()):
        assert time.monotonic() < deadline, f"It never happened. {describe()}"
        await asyncio.sleep(0.02)
    return found


def children_of(pid):
    return [child for child, parent in running().items() if parent == pid]


def running():
    """Each live process, with its parent."""
    listed = subprocess.run(
        ["ps", "-A", "-o", "pid=,ppid=,stat="], capture_output=True, text=True, check=True
    )
    rows = map(str.split, listed.stdout.splitlines())
    return {int(pid): int(parent) for pid, parent, state in rows if not state.startswith("Z")}


async def signoff(*arguments, env, input="", timeout_s=PATIENCE_S):
    command = [signoff_path(), *map(str, arguments)]
    return await asyncio.to_thread(
        subprocess.run, command, env=env, input=input, capture_output=True, text=True, timeout=timeout_s
    )


class Program:
    """`signoff ARGUMENTS`, on a terminal or on a pipe, with all that it has printed."""

    def __init__(self, *arguments, env, terminal=True):
        self._ours, theirs = pty.openpty() if terminal else os.pipe()
        if terminal:
            fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("HHHH", 40, 140, 0, 0))
        self.process = subprocess.Popen(
            [signoff_path(), *arguments],
            stdin=theirs if terminal else subprocess.DEVNULL,
            stdout=theirs,
            stderr=theirs,
            env=env,
            start_new_session=True,
        )
        os.close(theirs)
        self._printed, self._seen = b"", 0
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def _read(self):
        with suppress(OSError):  # how a terminal says that its program has gone
            while chunk := os.read(self._ours, 65536):
                self._printed += chunk

    @property
    def text(self):
        return _ESCAPES.sub("", self._printed.decode(errors="replace"))

    async def sees(self, pattern):
        """Wait for something that was printed after the last key."""
        return await until(
            lambda: re.search(pattern, self.text[self._seen :]), lambda: f"{pattern} in:\n{self.text[-4000:]}"
        )

    def type(self, keys):
        self._seen = len(self.text)
        os.write(self._ours, keys.encode())

    async def exit_status(self):
        await until(lambda: self.process.poll() is not None, lambda: self.text[-4000:])
        return self.process.returncode

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        self._reader.join(PATIENCE_S)
        os.close(self._ours)


class Server:
    """`signoff serve` on a home of its own, by default with a frozen paper venue."""

    def __init__(self, folder, config=FROZEN_PAPER):
        self.home = Home(folder)
        self.env = environment(SIGNOFF_HOME=folder)
        self.port, self._program = 0, None
        folder.mkdir(mode=0o700)
        self.home.config_file.write_text(config)
        create_home(self.home, "ada", passphrase=None)
        self.identity = Identity.load(self.home.operator_file)

    async def start(self):
        """After the first time, on the port that it had."""
        self.home.url_file.unlink(missing_ok=True)
        self._program = program = Program("serve", "--port", str(self.port), env=self.env, terminal=False)
        await until(lambda: self.home.url_file.exists() or program.process.poll() is not None)
        assert program.process.poll() is None, program.text
        self.url = self.home.url_file.read_text().strip()
        self.port = httpx2.URL(self.url).port

    @property
    def pid(self):
        return self._program.process.pid

    @property
    def log(self):
        return self._program.text

    def kill(self):
        if self._program:
            self._program.__exit__()
            self._program = None

    async def signoff(self, *arguments, **options):
        return await signoff(*arguments, env=self.env, **options)

    async def pending(self):
        return json.loads((await self.signoff("pending", "--json")).stdout)["pending"]

    async def act(self, action):
        async with OperatorClient(self.url, self.identity.token) as operator:
            return await operator.act(action, self.identity.key.unseal())

    async def add_agent(self, name, **policy):
        return (await self.act(AddAgent(name=name, policy=AgentPolicy(**policy)))).token

    def received(self):
        return received_orders(self.home.path / "paper-paper.db")

    @asynccontextmanager
    async def over_http(self, token):
        async with (
            httpx2.AsyncClient(
                headers={"Authorization": f"Bearer {token}"}, timeout=60, trust_env=False
            ) as http,
            Client(streamable_http_client(f"{self.url}/mcp", http_client=http)) as client,
        ):
            yield Agent(client)

    @asynccontextmanager
    async def over_stdio(self, token):
        bridge = {"command": signoff_path(), "args": ["mcp"]}
        async with started_by_client(
            bridge | {"env": {"SIGNOFF_URL": self.url, "SIGNOFF_TOKEN": token}}
        ) as agent:
            yield agent


@asynccontextmanager
async def started_by_client(entry):
    """As a desktop client does with an entry under mcpServers."""
    async with Client(StdioServerParameters(**entry)) as client:
        yield Agent(client)


class Agent:
    def __init__(self, client):
        self.client = client

    async def attempt(self, tool, **arguments):
        """The result, or the error."""
        return (await self.client.call_tool(tool, arguments)).structured_content

    async def call(self, tool, **arguments):
        result = await self.attempt(tool, **arguments)
        assert "error" not in result, result
        return result

    async def stage(self, symbol="FED-CUT-1", count=40, price_pips=5000):
        """The arguments of place_order. As it is, a $20 bid that rests."""
        [market] = (await self.call("list_markets", query=symbol))["markets"]
        order = {
            "instrument_id": market["instrument_id"],
            "side": "yes",
            "action": "buy",
            "count": count,
            "price_pips": price_pips,
        }
        return order | {"confirm_token": (await self.call("stage_order", **order))["confirm_token"]}

    async def place(self, **order):
        return await self.call("place_order", **await self.stage(**order))

    async def answer_to(self, placed):
        return await self.call("get_request", pending_id=placed["pending_id"], wait_s=30)
