"""`signoff backup` and `signoff restore`. Both run on the server's machine."""

from pathlib import Path
from typing import Annotated

import typer

from signoff_console.cli.output import GOOD, QUIET, WARNING, say
from signoff_shared.home import Home


def backup(file: Annotated[Path, typer.Argument(metavar="FILE", help="A new file.")]) -> None:
    """Copy the store and the accounts' files to one file. The server may be running."""
    from signoff_server import entry

    notes = entry.back_up(Home.find(), file.absolute())
    say(f"Backed up to {file}.", GOOD)
    for note in notes:
        say(note, WARNING)
    say("Not in it, being secret: operator files, unsealed venue keys, database_url and [alerts].", QUIET)


def restore(
    file: Annotated[
        Path, typer.Argument(exists=True, dir_okay=False, metavar="FILE", help="What `signoff backup` wrote.")
    ],
) -> None:
    """Put a backup in place of the store. The server must be stopped, and comes up halted."""
    from signoff_server import entry

    restored = entry.restore(Home.find(), file.absolute())
    say(f"Restored {file}.", GOOD)
    for note in restored.notes:
        say(note)
    if restored.replaced:
        say(f"What it replaces is in {restored.replaced}.")
    say("Start the server. It comes up halted; check `signoff status` and the venues, then `signoff resume`.")
