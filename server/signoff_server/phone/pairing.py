"""The phone's half of a pairing: it makes a passkey for the link that it opened."""

import hashlib
from typing import Annotated, Any

from pydantic import StringConstraints
from webauthn import base64url_to_bytes, generate_registration_options, verify_registration_response
from webauthn.helpers import bytes_to_base64url, options_to_json_dict
from webauthn.helpers.structs import (
    AuthenticatorSelectionCriteria,
    PublicKeyCredentialDescriptor,
    ResidentKeyRequirement,
    UserVerificationRequirement,
)

from signoff_server.desk.admin.phones import phone_settings, unused_pairing
from signoff_server.desk.context.desk import Desk
from signoff_shared.api.phones import Base64Url, Passkey, host_of
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.model import Strict

_DEVICES = ("iPhone", "iPad", "Android")


class Link(Strict):
    secret: Annotated[str, StringConstraints(max_length=100)]


class Registration(Link):
    credential_id: Base64Url
    client_data: Base64Url
    attestation: Base64Url


def creation_options(desk: Desk, link: Link) -> dict[str, Any]:
    """An operator always has the same user id, so a new passkey replaces a revoked one on the same device."""
    operator, origin = unused_pairing(desk, link.secret).operator, phone_settings(desk).url
    paired = [phone.passkey for phone in desk.principals.phones.values() if phone.operator == operator]
    options = generate_registration_options(
        rp_id=host_of(origin),
        rp_name="Signoff",
        user_name=operator,
        user_id=hashlib.sha256(f"{desk.server_id}:{operator}".encode()).digest(),
        challenge=_challenge(link),
        authenticator_selection=AuthenticatorSelectionCriteria(
            resident_key=ResidentKeyRequirement.REQUIRED,  # so that signing in need not list any passkey
            user_verification=UserVerificationRequirement.REQUIRED,
        ),
        exclude_credentials=[
            PublicKeyCredentialDescriptor(id=base64url_to_bytes(passkey.credential_id))
            for passkey in paired
            if passkey.origin == origin
        ],
    )
    return options_to_json_dict(options)


def passkey_of(desk: Desk, made: Registration) -> Passkey:
    unused_pairing(desk, made.secret)
    origin = phone_settings(desk).url
    response = {"clientDataJSON": made.client_data, "attestationObject": made.attestation}
    ids = {"id": made.credential_id, "rawId": made.credential_id}
    try:
        verified = verify_registration_response(
            credential={**ids, "type": "public-key", "response": response},
            expected_challenge=_challenge(made),
            expected_rp_id=host_of(origin),
            expected_origin=origin,
            require_user_verification=True,
        )
    except Exception:  # on malformed bytes, the library lets out the errors of each parser that it uses
        cause = "That passkey was not made for this link, or it did not verify you."
        raise Refusal(Code.SIGNATURE_INVALID, cause, hint="Set a screen lock, and try again.") from None
    return Passkey(
        credential_id=bytes_to_base64url(verified.credential_id),
        public_key=bytes_to_base64url(verified.credential_public_key),
        origin=origin,
        is_synced=verified.credential_device_type == "multi_device",
    )


def device_name(user_agent: str) -> str:
    return next((device for device in _DEVICES if device in user_agent), "browser")


def _challenge(link: Link) -> bytes:
    return hashlib.sha256(f"signoff-pairing-v1\n{link.secret}".encode()).digest()
