"""`signoff init`: a new home, and its first operator."""

import time
from typing import Annotated

import typer
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from signoff_console.cli.arguments import NoPassphrase
from signoff_console.cli.operators import check_writable, login_name, show_recovery_code
from signoff_console.cli.output import STRONG, WARNING, say
from signoff_console.cli.prompts import new_passphrase
from signoff_console.identity import Identity, SealedKey
from signoff_shared.api.actions import AddOperator
from signoff_shared.clock import Clock
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.home import Home
from signoff_shared.signing import new_recovery_code, public_hex, recovery_key


def init(
    name: Annotated[
        str | None, typer.Option(metavar="NAME", help="Your name in the journal. Else your login name.")
    ] = None,
    no_passphrase: NoPassphrase = False,
) -> None:
    """Set up a home, with a paper account and you as its operator."""
    set_up(Home.find(), name or login_name(), with_passphrase=not no_passphrase)
    say()
    say(
        "Next, `signoff` starts the server and opens the console; "
        "`signoff agent add NAME --toolset plain` connects an agent."
    )


def set_up(home: Home, name: str, *, with_passphrase: bool) -> None:
    from signoff_server import entry

    AddOperator(name=name, public_key=None, recovery_key=None)  # refuses a bad name before anything is asked
    if entry.is_set_up(home):
        hint = "Run `signoff` to use it. For another home, set SIGNOFF_HOME."
        raise Refusal(Code.ALREADY_EXISTS, f"{home.path} is set up already.", hint=hint)
    if home.operator_file.exists():
        hint = "Move it away, or set SIGNOFF_OPERATOR_FILE to a new file."
        raise Refusal(Code.ALREADY_EXISTS, f"{home.operator_file} would be overwritten.", hint=hint)
    check_writable(home.operator_file)
    if with_passphrase:
        say("Approving takes a passphrase, so that an agent which can read your files still cannot approve.")
    code = create_home(home, name, new_passphrase() if with_passphrase else None)
    say(f"Set up {home.path}, with {name} as its operator.", STRONG)
    if not with_passphrase:
        say("With no passphrase, whatever can read your operator file can approve orders.", WARNING)
    show_recovery_code(code)


def create_home(home: Home, name: str, passphrase: str | None, clock: Clock = time.time_ns) -> str:
    """Returns the recovery code."""
    from signoff_server import entry

    key, code = Ed25519PrivateKey.generate(), new_recovery_code()
    sealed = SealedKey.seal(key, passphrase)
    token = entry.create_home(
        home,
        operator=name,
        public_key=public_hex(key),
        recovery_key=public_hex(recovery_key(code)),
        clock=clock,
    )
    Identity(name=name, token=token, key=sealed).save(home.operator_file)
    return code
