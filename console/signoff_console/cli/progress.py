"""Show how far a long action has come: on one line of a terminal, and anywhere else every few seconds."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.live import Live
from rich.text import Text

from signoff_console.cli.output import WARNING, say
from signoff_shared.text import visible

_LOGGED_EVERY_S = 10


@contextmanager
def progress_line() -> Iterator[Callable[[str], None]]:
    line, said_at_s = Live(console=Console(stderr=True), auto_refresh=False, transient=True), None

    def show(sentence: str) -> None:
        nonlocal said_at_s
        if sys.stderr.isatty():
            line.start()
            line.update(Text(visible(sentence)), refresh=True)
        elif said_at_s is None or time.monotonic() - said_at_s >= _LOGGED_EVERY_S:
            say(sentence, aside=True)
            said_at_s = time.monotonic()

    try:
        yield show
    except KeyboardInterrupt:
        if line.is_started or said_at_s:
            line.stop()
            say("Signoff goes on with it. Watch `signoff status`.", WARNING, aside=True)
        raise
    finally:
        line.stop()
