"""The commands that start and end things: bare `signoff`, serve, console, mcp and shutdown."""

import os
import sys
import time
from pathlib import Path
from typing import Annotated

import httpx
import typer

from signoff_console.cli.background import ServerProcess
from signoff_console.cli.connection import OperatorConnection, as_operator, server_url
from signoff_console.cli.operators import login_name
from signoff_console.cli.output import say
from signoff_console.cli.prompts import ask
from signoff_console.cli.setup import set_up
from signoff_shared.api.actions import Shutdown
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.home import DEFAULT_PORT, Home

LOOPBACK = "127.0.0.1"

_END_WAIT_S = 10


def has_terminal() -> bool:
    return sys.stdin.isatty() and sys.stdout.isatty()


def start() -> None:
    """Bare `signoff`: whatever of setting up and starting the server is still to do, then the console."""
    _need_terminal()
    home = Home.find()
    is_local = not os.environ.get("SIGNOFF_URL", "").strip()
    if is_local and not home.operator_file.exists() and not home.store_file.exists():
        say("Welcome to Signoff. This is its first run here. (To only look around, run `signoff demo`.)")
        set_up(home, login_name(), with_passphrase=True)
        ask("Press Enter once you have written it down.")
    if is_local and home.store_file.exists() and not _is_serving(home):
        _start_server(home)
    console()


def _is_serving(home: Home) -> bool:
    with as_operator() as connection:
        return home.url_file.exists() and _answers(connection)


def _answers(connection: OperatorConnection) -> bool:
    try:
        connection.wait(connection.api.health())
    except Refusal as refusal:
        if refusal.code not in (Code.SERVER_UNREACHABLE, Code.STORE_UNAVAILABLE):
            raise
        return refusal.code is Code.STORE_UNAVAILABLE
    return True


def _start_server(home: Home) -> None:
    """At the address that it last had, which is the one in the agents' configurations."""
    last = httpx.URL(server_url(home))
    if last.scheme != "http":
        raise Refusal(
            Code.SERVER_UNREACHABLE,
            f"The server is not running. It last listened at {last}, with TLS.",
            hint="Start it with `signoff serve --host H --tls-cert FILE --tls-key FILE`.",
        )
    say("Starting the server…")
    address = ["--host", last.host, "--port", str(80 if last.port is None else last.port)]
    ServerProcess(home, "signoff_console", "serve", *address).wait_until_listening()


def serve(
    host: Annotated[str, typer.Option(metavar="H", help="Any but a loopback address needs TLS.")] = LOOPBACK,
    port: Annotated[
        int, typer.Option(min=0, max=65535, metavar="N", help="0 picks a free one.")
    ] = DEFAULT_PORT,
    tls_cert: Annotated[
        Path | None, typer.Option(exists=True, dir_okay=False, metavar="FILE", help="Certificate chain, PEM.")
    ] = None,
    tls_key: Annotated[
        Path | None, typer.Option(exists=True, dir_okay=False, metavar="FILE", help="Its private key, PEM.")
    ] = None,
    cancel_on_stop: Annotated[
        bool, typer.Option("--cancel-on-stop", help="When a signal ends it, first cancel its resting orders.")
    ] = False,
) -> None:
    """Run the server in the foreground."""
    if (tls_cert is None) != (tls_key is None):
        raise typer.BadParameter("--tls-cert and --tls-key go together.")
    from signoff_server import entry

    entry.serve(
        Home.find(), host=host, port=port, tls_cert=tls_cert, tls_key=tls_key, cancel_on_stop=cancel_on_stop
    )


def console() -> None:
    """Open the console on a server that is running."""
    _need_terminal()
    with as_operator() as connection:
        connection.wait(connection.api.session())
    from signoff_console.tui import run_console

    run_console(connection.api.url, connection.identity, Home.find().path / "console.toml")
    with as_operator() as connection:
        if _answers(connection):
            say(
                f"The server still runs at {connection.api.url}, with its timers. `signoff shutdown` ends it."
            )


def _need_terminal() -> None:
    if not has_terminal():
        raise Refusal(
            Code.INVALID_ARGUMENT,
            "The console needs a terminal.",
            hint="`signoff --help` lists the commands that work without one.",
        )


def mcp() -> None:
    """Be an agent's MCP server on stdio. Its token is in SIGNOFF_TOKEN."""
    from signoff_console import bridge

    raise typer.Exit(bridge.main())


def shutdown(
    leave_orders: Annotated[
        bool,
        typer.Option("--leave-orders", help="End it even though orders rest, with no timer to guard them."),
    ] = False,
) -> None:
    """End the server. It refuses while orders rest, since the timers end with it."""
    with as_operator() as connection:
        message = connection.act(Shutdown(leave_orders=leave_orders)).message
        deadline = time.monotonic() + _END_WAIT_S
        while _answers(connection) and time.monotonic() < deadline:
            time.sleep(0.05)
    say(message)
