"""The terminal console. It knows the server only through `OperatorClient`."""

import asyncio
import gc
import os
import signal
import threading
from pathlib import Path

from signoff_console.client import OperatorClient
from signoff_console.encoding import fit_console
from signoff_console.identity import Identity
from signoff_console.tui.app import ConsoleApp
from signoff_shared.signals import ending_signals, exit_status

__all__ = ["ConsoleApp", "run_console"]

_TIDYING_S = 5


def run_console(url: str, identity: Identity, settings_file: Path, *, welcome: str | None = None) -> None:
    """Runs until the operator quits. A mistake in the settings is refused before the screen is taken.

    The first line of `welcome` is shown at the start, and all of it in the help.
    """

    async def run() -> int | None:
        async with OperatorClient(url, identity.token) as client:
            app = ConsoleApp(client, identity, settings_file, welcome=welcome or "")
            _exit_on_signals(app)
            await app.run_async()
            return app.return_code

    fit_console()
    # One frame makes thousands of short-lived objects. By default the collector would stall it for them.
    gc.freeze()
    gc.set_threshold(50_000)
    if failure := asyncio.run(run()):
        raise SystemExit(failure)


def _exit_on_signals(app: ConsoleApp) -> None:
    """As on `q`, which gives the terminal back. If that has gone, Textual would wait for it for ever."""
    loop = asyncio.get_running_loop()

    def end(number: int, _: object) -> None:
        last_resort = threading.Timer(_TIDYING_S, os._exit, [exit_status(number)])
        last_resort.daemon = True
        last_resort.start()
        if not loop.is_closed():
            loop.call_soon_threadsafe(app.exit, None, exit_status(number))

    for each in ending_signals():
        signal.signal(each, end)
