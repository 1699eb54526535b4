"""One running server: the desk, its tasks, the two doors to it on one port, and the phones' on another."""

import asyncio
import socket
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from dataclasses import dataclass

import uvicorn
from starlette.types import ASGIApp, Receive, Scope, Send

from signoff_server.alerts import keep_alerting
from signoff_server.api.connections import CappedConnections, PhoneConnections
from signoff_server.api.greeter import Greeter
from signoff_server.api.guard import Guard
from signoff_server.api.routes import operator_api
from signoff_server.config import Phone, load_config
from signoff_server.desk.context.desk import Desk
from signoff_server.desk.runtime.startup import open_desk
from signoff_server.desk.runtime.tasks import keep_running
from signoff_server.desk.runtime.writer_lock import database_of, sole_owner, stand_by
from signoff_server.listening import Address
from signoff_server.tools import McpEndpoint
from signoff_shared.clock import Clock
from signoff_shared.errors import Refusal
from signoff_shared.files import write_private
from signoff_shared.home import Home

_DRAIN_S = 3
_ACCEPTS_A_TURN = 4  # of the event loop, so that a storm of new connections does not hold up a halt


@dataclass(frozen=True)
class Running:
    url: str
    desk: Desk
    tasks: dict[str, asyncio.Task[None]]


@asynccontextmanager
async def running(home: Home, address: Address, clock: Clock) -> AsyncIterator[Running]:
    config = load_config(home.config_file)
    async with AsyncExitStack() as stack:
        stack.enter_context(sole_owner(home))
        database = stack.enter_context(database_of(home, config))
        await stand_by(database)
        listener = stack.enter_context(address.listen())
        phone_listener = stack.enter_context(_listen_for_phones(config.phone)) if config.phone else None
        desk = await stack.enter_async_context(open_desk(home, config, database, clock))
        await stack.enter_async_context(keep_alerting(desk))
        tasks = await stack.enter_async_context(keep_running(desk))
        mcp, api = McpEndpoint(desk), operator_api(desk)
        await stack.enter_async_context(mcp.run())

        async def doors(scope: Scope, receive: Receive, send: Send) -> None:
            await (mcp if scope["path"].rstrip("/") == "/mcp" else api)(scope, receive, send)

        guarded = Guard(doors, address.names, config.agent_hosts, Greeter(desk))
        await stack.enter_async_context(_serving(desk, guarded, listener, address, CappedConnections))
        if phone_listener:
            from signoff_server.phone.routes import phone_page  # slow to load, and often not needed

            await stack.enter_async_context(
                _serving(desk, phone_page(desk), phone_listener, Address(), PhoneConnections)
            )
        url = address.url(listener)
        _publish(home, url)
        yield Running(url, desk, tasks)


def _listen_for_phones(phone: Phone) -> socket.socket:
    """If its port is taken the server does not start, since whatever holds it could pose as the page."""
    try:
        return Address(port=phone.port).listen()
    except Refusal as refusal:
        hint = "Stop whatever holds that port, or set another phone.port in config.toml."
        raise Refusal(refusal.code, refusal.cause, hint=hint) from None


@asynccontextmanager
async def _serving(
    desk: Desk, app: ASGIApp, listener: socket.socket, address: Address, connections: type[CappedConnections]
) -> AsyncIterator[None]:
    settings = uvicorn.Config(
        app,
        ssl_certfile=address.tls_cert,
        ssl_keyfile=address.tls_key,
        http=connections,
        backlog=_ACCEPTS_A_TURN,
        interface="asgi3",
        lifespan="off",
        ws="none",
        log_config=None,
        access_log=False,
        server_header=False,
        proxy_headers=False,  # else a header could make a remote client look like loopback
        timeout_keep_alive=75,  # longer than clients keep theirs, so that none writes to a closing socket
        timeout_graceful_shutdown=_DRAIN_S,
    )
    server = _Server(settings)
    serving = asyncio.create_task(server.serve([listener]))
    serving.add_done_callback(lambda _: desk.stopping.set())
    try:
        yield
    finally:
        desk.stopping.set()
        server.should_exit = True
        await serving


class _Server(uvicorn.Server):
    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        for listener in sockets or []:
            listener.listen(socket.SOMAXCONN)  # asyncio takes one number for this and for accepts a turn

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Signals are left to whoever owns the process."""
        yield


def _publish(home: Home, url: str) -> None:
    """Whoever started the server waits for this file's time to change."""
    if home.url_file.exists() and home.url_file.read_text(encoding="utf-8").strip() == url:
        home.url_file.touch()  # which a full disk allows
    else:
        write_private(home.url_file, url + "\n")
