"""`signoff operator`: the people who decide, and their keys."""

import getpass
import re
import shlex
from pathlib import Path
from typing import Annotated

import typer
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from signoff_console.cli.arguments import AsJson, NoPassphrase, Reason
from signoff_console.cli.connection import Connection, act, as_operator, connected, no_key_yet, unlock
from signoff_console.cli.output import STRONG, WARNING, moment, print_json, say, table, verbatim
from signoff_console.cli.prompts import ask, new_passphrase
from signoff_console.identity import Identity, SealedKey
from signoff_console.unlocking import share_seals
from signoff_shared.api.actions import AddOperator, Recover, RevokeOperator
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.files import write_private
from signoff_shared.home import Home
from signoff_shared.sealing import unwrap_token
from signoff_shared.signing import new_recovery_code, public_hex, recovery_key

app = typer.Typer(help="Add operators, and look after your own key.", no_args_is_help=True)

OperatorName = Annotated[str, typer.Argument(metavar="NAME", help="The operator's name.")]


def login_name() -> str:
    """The name that the system knows this user by, as far as it suits an operator."""
    try:
        name = getpass.getuser()
    except (KeyError, OSError):  # a container's user may have none
        name = ""
    return re.sub(r"[^A-Za-z0-9._-]+", "-", name).strip("._-")[:32] or "operator"


def show_recovery_code(code: str) -> None:
    say()
    say("Your recovery code, shown only now:", STRONG)
    say()
    verbatim(code)
    say()
    say(
        "It replaces a forgotten passphrase or a lost operator file, so whoever has it can approve. "
        "Keep it off this machine."
    )


def check_writable(path: Path) -> None:
    """A token is given once, so the place for it is tried before it is asked for."""
    trial = path.with_name(f".{path.name}.trial")
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_private(trial, "")
        trial.unlink()
    except OSError as error:
        cause = f"Cannot write {path}: {error.strerror}."
        raise Refusal(Code.BAD_SETUP, cause, hint="Choose a place where you may write.") from None


@app.command()
def add(
    name: OperatorName,
    out: Annotated[Path, typer.Option(metavar="FILE", help="Where to write their operator file.")],
    watch_only: Annotated[
        bool, typer.Option("--watch-only", help="They may see everything, and do nothing.")
    ] = False,
    reason: Reason = "",
) -> None:
    """Add an operator. They make their own key and passphrase, which you never hold."""
    out = out.expanduser().absolute()
    if out.exists():
        raise Refusal(Code.ALREADY_EXISTS, f"{out} exists already.", hint="Name a new file with --out.")
    # Nobody keeps this key. The newcomer replaces it with their own, using the code as a recovery code.
    placeholder, code = Ed25519PrivateKey.generate(), new_recovery_code()
    action = AddOperator(
        name=name,
        public_key=None if watch_only else public_hex(placeholder),
        recovery_key=None if watch_only else public_hex(recovery_key(code)),
        reason=reason,
    )
    with as_operator() as connection:
        check_writable(out)
        key = unlock(connection.sealed_key())
        outcome = connection.wait(connection.api.act(action, key))
        assert outcome.token
        Identity(name=name, token=outcome.token, key=None).save(out)
        say(outcome.message, STRONG)
        if action.recovery_key:
            _share(connection, key, key, [action.recovery_key])
    if watch_only:
        say(f"Give {out} to {name}, who runs:")
    else:
        say(f"Give {out} to {name} and, by another route, this one-time code:")
        say()
        verbatim(code)
        say()
        say("With both they choose a passphrase, after which your copies stop working:")
    say()
    verbatim(
        f"export SIGNOFF_OPERATOR_FILE={shlex.quote(str(out))} SIGNOFF_URL={shlex.quote(connection.api.url)}"
    )
    verbatim("signoff console" if watch_only else "signoff operator recover")


@app.command("list")
def list_operators(as_json: AsJson = False) -> None:
    """List the operators."""
    with as_operator() as connection:
        operators = connection.wait(connection.api.operators())
    if as_json:
        print_json({"operators": operators})
        return
    table(
        ["operator", "may", "key", "added"],
        (
            [
                operator.name + (" (you)" if operator.name == connection.identity.name else ""),
                "nothing: revoked"
                if operator.revoked
                else "approve"
                if operator.public_key
                else "only watch",
                (operator.public_key or "")[:16],
                moment(operator.created_at_ns),
            ]
            for operator in operators
        ),
    )


@app.command()
def revoke(name: OperatorName, reason: Reason = "") -> None:
    """End an operator's token and key for good."""
    say(act(RevokeOperator(name=name, reason=reason)).message)


@app.command()
def passphrase(no_passphrase: NoPassphrase = False) -> None:
    """Change the passphrase on your key."""
    path = Home.find().operator_file
    identity = Identity.load(path)
    if identity.key is None:
        raise no_key_yet(identity.name)
    key = unlock(identity.key)
    sealed = SealedKey.seal(key, None if no_passphrase else new_passphrase())
    identity.model_copy(update={"key": sealed}).save(path)
    say(f"The key of {identity.name} has {'no passphrase now' if no_passphrase else 'its new passphrase'}.")
    if no_passphrase:
        say("Whatever can read your operator file can now approve, and open sealed venue keys.", WARNING)
    say(
        "An older copy of the file still opens as it did. `signoff operator recover` replaces the key itself."
    )


@app.command()
def recover(
    name: Annotated[
        str | None, typer.Argument(metavar="[NAME]", help="Needed only if the operator file is lost.")
    ] = None,
    no_passphrase: NoPassphrase = False,
) -> None:
    """Make a new key. It takes your recovery code, or the one-time code that you were added with."""
    home = Home.find()
    name = _name_to_recover(home.operator_file, name)
    with connected(home) as server:
        server.wait(server.api.health())
        check_writable(home.operator_file)
        old_key = recovery_key(ask(f"Code for {name}:"))
        key, code = Ed25519PrivateKey.generate(), new_recovery_code()
        sealed = SealedKey.seal(key, None if no_passphrase else new_passphrase())
        action = Recover(public_key=public_hex(key), recovery_key=public_hex(recovery_key(code)))
        try:
            outcome = server.wait(server.api.recover(name, action, old_key))
        except Refusal as refusal:
            if refusal.code is Code.REPLY_LOST:
                say("Run this again. If your code no longer works, the one below has replaced it.", WARNING)
                show_recovery_code(code)
            raise
    if (token := unwrap_token(outcome.token, key)) is None:
        show_recovery_code(code)
        cause = f"What answers at {server.api.url} is not your Signoff server, or is of another version."
        hint = "Start your server, and run this again. If your code no longer works, use the one above."
        raise Refusal(Code.SERVER_UNREACHABLE, cause, hint=hint)
    say(outcome.message, STRONG)
    show_recovery_code(code)  # first, so that it is not lost if the file cannot be saved
    Identity(name=name, token=token, key=sealed).save(home.operator_file)
    with connected(home, token) as server:
        _share(server, old_key, key, [action.public_key, action.recovery_key])


def _share(server: Connection, opener: Ed25519PrivateKey, signer: Ed25519PrivateKey, keys: list[str]) -> None:
    try:
        problems = server.wait(share_seals(server.api, opener, signer, keys))
    except Refusal as refusal:
        problems = [f"{refusal.cause} If an account is sealed, seal it again: `signoff account seal NAME`."]
    for problem in problems:
        say(problem, WARNING, lead="! ")


def _name_to_recover(path: Path, named: str | None) -> str:
    try:
        owner = Identity.load(path).name
    except Refusal:
        return named or login_name()
    if named not in (None, owner):
        raise Refusal(
            Code.BAD_SETUP,
            f"{path} is the file of {owner}, and would be overwritten.",
            hint=f"Set SIGNOFF_OPERATOR_FILE to a file for {named}.",
        )
    return owner
