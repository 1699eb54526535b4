"""A phone's passkey, and what it answers with. Bytes are in base64url, as a browser gives them."""

from typing import Annotated
from urllib.parse import urlsplit

from pydantic import StringConstraints

from signoff_shared.model import Strict, View

PAGE_HEADER = "Signoff-Page"  # on each of its answers, with an id that is new at every start

Base64Url = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_-]+$", max_length=8192)]


def host_of(origin: str) -> str:
    """What WebAuthn calls the relying party's id."""
    return urlsplit(origin).hostname or ""


class Passkey(Strict):
    """All that it takes to check its signatures, so an audit needs no config."""

    credential_id: Base64Url
    public_key: Base64Url  # a COSE key
    origin: Annotated[str, StringConstraints(max_length=300)]
    is_synced: bool  # its maker may copy it to the owner's other devices


class Assertion(Strict):
    """What a passkey's signature covers. The client data holds the challenge."""

    credential_id: Base64Url
    authenticator_data: Base64Url
    client_data: Base64Url


class PairingLink(View):
    url: str  # its fragment is the secret
    expires_at_ns: int


class PairingCode(Strict):
    code: Annotated[str, StringConstraints(max_length=100)]  # the phone's digits, or the link's secret


class Offer(View):
    """A passkey that a phone has made, and that no operator has yet signed for."""

    name: str  # a free one, from the kind of device
    passkey: Passkey


class PhoneView(View):
    name: str
    operator: str
    origin: str
    is_synced: bool
    gets_alerts: bool
    is_stranded: bool  # config.toml no longer gives the address at which it was paired
    revoked: bool
    created_at_ns: int
