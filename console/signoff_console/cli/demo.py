"""`signoff demo`: the real server in a throwaway home, with scripted agents to approve."""

import asyncio
import logging
import os
import shlex
import subprocess
import tempfile
import threading
from collections.abc import Coroutine, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from signoff_console.cli.background import ServerProcess
from signoff_console.cli.clients import signoff_path
from signoff_console.cli.output import QUIET, STRONG, say, verbatim
from signoff_console.cli.running import has_terminal
from signoff_console.client import OperatorClient
from signoff_console.demo.phone import pair
from signoff_console.identity import Identity
from signoff_shared.clock import local_time
from signoff_shared.home import Home
from signoff_shared.journal import Entry

_SIMULATED = (
    "This is a demo: the venue, the prices, the money, the four agents and their past are all simulated."
)
_TO_JOIN = "To let your own agent join, run this in another terminal:"


def demo(
    with_phone: Annotated[
        bool,
        typer.Option("--phone", help="Also print a link to the phone's page, for a browser on this machine."),
    ] = False,
) -> None:
    """Try Signoff with four scripted agents. All is simulated, and nothing is kept."""
    say(_SIMULATED, STRONG)
    say("Playing two weeks of their trading first…", QUIET)
    with _throwaway_server(with_phone) as server:
        # These load while the server starts.
        from signoff_console.demo.show import play
        from signoff_console.tui import run_console

        server.wait_until_listening()
        home = Home.find()
        url, identity = home.server_url(), Identity.load(home.operator_file)
        logging.basicConfig(filename=home.log_file)  # what the agents log must not land on the console
        threading.Thread(target=_run_quietly, args=[play(url, identity)], daemon=True).start()

        join = f"SIGNOFF_HOME={shlex.quote(str(home.path))} {shlex.quote(signoff_path())} agent add mine"
        say(_TO_JOIN)
        verbatim(join)
        if with_phone:
            say(asyncio.run(pair(url, identity, _show_link)), STRONG)
        if has_terminal():
            run_console(
                url, identity, home.path / "console.toml", welcome=f"{_SIMULATED}\n{_TO_JOIN}\n{join}"
            )
        else:
            say("There is no terminal for the console, so the journal follows, until Ctrl-C.")
            asyncio.run(_narrate(url, identity))
    say("The demo has ended, and its home is removed. Run `signoff` to set up your own.")


@contextmanager
def _throwaway_server(with_phone: bool) -> Iterator[ServerProcess]:
    with tempfile.TemporaryDirectory(prefix="signoff-demo-", ignore_cleanup_errors=True) as folder:
        # The user's own server and operator file are none of the demo's business.
        os.environ.pop("SIGNOFF_URL", None)
        os.environ.pop("SIGNOFF_OPERATOR_FILE", None)
        os.environ["SIGNOFF_HOME"] = folder
        server = ServerProcess(
            Home(Path(folder)),
            "signoff_console.cli.demo_server",
            *["--phone"] * with_phone,
            stdin=subprocess.PIPE,
        )
        try:
            yield server
        finally:
            server.process.kill()
            server.process.wait()


def _show_link(url: str) -> None:
    say()
    say("Open this in a browser on this machine, make its window narrow, and create a passkey:", STRONG)
    verbatim(url)
    say("The demo types the code for you, and then goes on. Ctrl-C ends it.", QUIET)


def _run_quietly(show: Coroutine[None, None, None]) -> None:
    try:
        asyncio.run(show)
    except Exception:
        logging.exception("The scripted agents have stopped.")


async def _narrate(url: str, identity: Identity) -> None:
    async with OperatorClient(url, identity.token) as operator:
        async for event in operator.events(after=(await operator.session()).head.seq):
            if isinstance(event, Entry):
                say(event.summary, lead=f"{local_time(event.at_ns, '%H:%M:%S')}  ")
