"""`signoff unlock`, and what the other commands say and do about sealed keys."""

import os
import shlex
from contextlib import suppress
from typing import TYPE_CHECKING

from signoff_console.cli.arguments import AsJson
from signoff_console.cli.connection import as_operator
from signoff_console.cli.connection import unlock as open_key
from signoff_console.cli.output import GOOD, WARNING, say
from signoff_console.cli.stopping import show_stopped
from signoff_console.identity import Identity
from signoff_console.unlocking import unlock_accounts
from signoff_shared.api.actions import LoadAccounts, Unlock
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.home import Home

if TYPE_CHECKING:
    from signoff_server.entry import Sealed

NO_PASSPHRASE = "your operator key has no passphrase to seal it under"
RUNNING = "The running server has it."


def unlock(as_json: AsJson = False) -> None:
    """Give the server the sealed venue keys, which it forgets when it stops."""
    with as_operator() as connection:
        outcome = connection.wait(connection.api.act(LoadAccounts()))
        if any(seal.is_locked for seal in outcome.seals):
            outcome = connection.wait(unlock_accounts(connection.api, open_key(connection.sealed_key())))
        else:
            outcome = outcome.model_copy(update={"message": "No account is locked."})
        locked = []
        with suppress(Refusal):  # a damaged store gives no overview, and must not hide what was canceled
            locked = [account.name for account in connection.overview().accounts if account.locked]
        if locked:
            cause = f"Still locked: {', '.join(locked)}."
            raise Refusal(Code.BAD_SETUP, cause, hint=" ".join(outcome.unresolved) or "Run this again.")
    show_stopped(outcome, as_json)


def why_not_to_seal(home: Home) -> str | None:
    """A server's own OS user has no operator file, and nobody to unlock it when it starts."""
    if not os.access(home.operator_file, os.F_OK):
        return "this OS user has no operator file, as suits a server that starts unattended"
    key = Identity.load(home.operator_file).key
    return NO_PASSPHRASE if key and not key.has_passphrase else None


def hand_to_server(account: str, seal_key: str | None) -> str:
    """Have a running server start a new account, unlocked. Returns a sentence on how that went."""
    later = "The server takes it up by itself, now or when it starts."
    home = Home.find()
    if not home.url_file.exists():  # then one that answers is another home's
        return later
    try:
        with as_operator() as connection:
            loaded = connection.wait(connection.api.act(LoadAccounts()))
            if account not in (each.name for each in connection.overview().accounts):
                return " ".join(loaded.unresolved) or later
            unlocked = connection.wait(
                connection.api.act(Unlock(seal_keys={account: seal_key} if seal_key else {}))
            )
    except Refusal:
        return later
    return " ".join([RUNNING, *unlocked.unresolved])


def say_sealed(sealed: "Sealed", *, aside: bool = False) -> None:
    steps = [f"delete {shlex.quote(str(path))}" for path in sealed.clear_files]
    steps += [f"remove ${name} from wherever it is set" for name in sealed.clear_variables]
    what = "a copy of its key" if steps or sealed.is_still_needed_in_the_clear else "its key"
    say(f"Sealed {what} in {sealed.file}, for {', '.join(sealed.operators)}.", GOOD, aside=aside)
    say("After each start of the server, `signoff` or `signoff unlock` opens it.", aside=aside)
    if steps:
        advice = (
            f"Now {' and '.join(steps)}: an agent can read the key there. Signoff never gives a key back, "
            "so first copy a wallet's key off this machine."
        )
        say(advice, WARNING, aside=aside)
    elif sealed.is_still_needed_in_the_clear:
        say("Another account still reads the same key in the clear. Seal that one too.", WARNING, aside=aside)
