"""What the server and an operator exchange to unlock an account."""

from typing import Annotated

from pydantic import StringConstraints

from signoff_shared.model import View

LOCKED = (
    "The account is locked, so Signoff cannot read, send or cancel. An operator must run `signoff unlock`."
)

Hex = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{64,400}$")]


class SealView(View):
    account: str
    is_locked: bool
    copies: dict[str, str]  # of the seal's key, by the public key that opens each
