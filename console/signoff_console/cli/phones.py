"""`signoff phone`: pair a phone that can approve, and revoke it."""

import io
import re
import sys
from typing import Annotated

import typer

from signoff_console.cli.arguments import AsJson, Reason
from signoff_console.cli.connection import OperatorConnection, act, as_operator
from signoff_console.cli.output import STRONG, WARNING, moment, print_json, say, table, verbatim
from signoff_console.cli.prompts import ask
from signoff_shared.api.actions import PairPhone, RevokePhone
from signoff_shared.api.phones import Offer, PhoneView
from signoff_shared.clock import local_time
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal

app = typer.Typer(help="Pair a phone that can approve, and revoke it.", no_args_is_help=True)

_WHITE_ON_BLACK, _RESET = "\x1b[97;40m", "\x1b[0m"
_WORTH_ASKING_AGAIN = (Code.INVALID_ARGUMENT, Code.NOT_PENDING)


@app.command()
def pair(
    code: Annotated[
        str | None,
        typer.Option(metavar="DIGITS", help="Finish a pairing that began with --json, or with no terminal."),
    ] = None,
    name: Annotated[
        str | None, typer.Option(metavar="NAME", help="What to call the phone.", show_default=False)
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show a QR code for the phone, then sign for it with the code that it shows."""
    with as_operator() as connection:
        connection.sealed_key()
        if code is not None:
            offer = _find(connection, code)
        else:
            link = connection.wait(connection.api.pairing_link())
            if as_json:
                return print_json(link)
            show_link(link.url)
            until = local_time(link.expires_at_ns)
            say(f"Open it on the phone, and tap Create a passkey. It works once, until {until}.")
            if not sys.stdin.isatty():
                return say("Then run `signoff phone pair --code DIGITS`, with the code that the phone shows.")
            offer = _ask_for_code(connection)
        if offer.passkey.is_synced:
            synced = (
                "Its passkey is synced, so your other devices that get it can approve too (docs/phone.md)."
            )
            say(synced, WARNING, lead="! ", aside=as_json)
        action = PairPhone(name=name or offer.name, passkey=offer.passkey)
        message = connection.act(action).message
    return print_json({"message": message, "name": action.name}) if as_json else say(message, STRONG)


def show_link(url: str) -> None:
    """A QR code needs light around dark, whatever the terminal's own colours are."""
    if sys.stdout.isatty():
        import segno

        segno.make(url, error="l").terminal(drawn := io.StringIO(), compact=True, border=2)
        print("\n".join(f"{_WHITE_ON_BLACK}{line}{_RESET}" for line in drawn.getvalue().splitlines()))
    verbatim(url)


def _ask_for_code(connection: OperatorConnection) -> Offer:
    while True:
        try:
            return _find(connection, ask("The code that the phone shows:"))
        except Refusal as refusal:
            if refusal.code not in _WORTH_ASKING_AGAIN:
                raise
            say(f"{refusal.cause} {refusal.hint}", WARNING, aside=True)


def _find(connection: OperatorConnection, typed: str) -> Offer:
    if not re.fullmatch(r"[0-9]{6}", digits := re.sub(r"[\s-]", "", typed)):
        raise Refusal(Code.INVALID_ARGUMENT, "A code has six digits.", hint="Read it from the phone.")
    return connection.wait(connection.api.offered_passkey(digits))


@app.command("list")
def list_phones(as_json: AsJson = False) -> None:
    """List the phones."""
    with as_operator() as connection:
        phones = connection.wait(connection.api.phones())
    if as_json:
        print_json({"phones": phones})
    elif phones:
        table(["phone", "operator", "may", "passkey", "alerts", "paired"], map(_row, phones))
    else:
        say("No phone is paired. `signoff phone pair` adds one.")


def _row(phone: PhoneView) -> list[str]:
    may = f"nothing: paired at {phone.origin}" if phone.is_stranded else "approve"
    return [
        phone.name,
        phone.operator,
        "nothing: revoked" if phone.revoked else may,
        "synced" if phone.is_synced else "on the device",
        "on" if phone.gets_alerts else "off",
        moment(phone.created_at_ns),
    ]


@app.command()
def revoke(
    name: Annotated[str, typer.Argument(metavar="NAME", help="As `signoff phone list` gives it.")],
    reason: Reason = "",
) -> None:
    """End a phone's passkey, session and alerts at once. It needs no passphrase."""
    say(act(RevokePhone(name=name.strip(), reason=reason)).message)
