"""The account's API key, and what to say when Alpaca does not accept it."""

from dataclasses import dataclass, field
from pathlib import Path

import httpx

from signoff_server.venues.alpaca.settings import AlpacaSettings, fits_a_header
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal


@dataclass(frozen=True)
class ApiKey:
    key_id: str
    secret: str = field(repr=False)

    def sign(self, request: httpx.Request) -> None:
        """Nothing is signed: the secret itself goes with every call."""
        request.headers["APCA-API-KEY-ID"] = self.key_id
        request.headers["APCA-API-SECRET-KEY"] = self.secret


def load_key(settings: AlpacaSettings, home: Path) -> ApiKey:
    secret = settings.secret("secret_key", home)
    hint = "Save the secret alone. Alpaca shows it once, when the key is made."
    if not fits_a_header(secret):  # httpx would quote it in its error
        cause = "The secret key has a space, a second line or an unusual character in it."
        raise Refusal(Code.BAD_SETUP, cause, hint=hint)
    if secret == settings.key_id:
        raise Refusal(Code.BAD_SETUP, "The secret key is the same as key_id.", hint=hint)
    return ApiKey(settings.key_id, secret)


def key_refusal(settings: AlpacaSettings) -> Refusal:
    """A paper key's id starts with PK and a live key's with AK, so the other host need not be tried."""
    kind = "live" if settings.environment == "live" else "paper"
    match kind, settings.key_id[:2]:
        case "live", "PK":
            cause = (
                'This is a paper key (its id starts with PK), and environment = "live" uses the live host.'
            )
            hint = 'Set environment = "demo", or use a key of the live account.'
        case "paper", "AK":
            cause = (
                'This is a live key (its id starts with AK), and environment = "demo" uses the paper host.'
            )
            hint = 'Use a key of the paper account, or set environment = "live" to trade real money.'
        case _:
            other = "paper" if kind == "live" else "live"
            cause = f"Its id or secret is wrong, a newer key has replaced it, or it is a {other} key."
            hint = f"Use a key_id and a secret that were made together, for Alpaca's {kind} account."
    return Refusal(Code.VENUE_UNAVAILABLE, f"Alpaca does not accept the key. {cause}", hint=hint)
