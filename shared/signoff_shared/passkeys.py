"""What a phone may do, and how its passkey's signature is checked. The server and the audit share both."""

import hashlib
import json

from signoff_shared.api.actions import AnyAction, Approve, Cancel, Halt, PlaceOrder, Reject, Signed
from signoff_shared.api.phones import Assertion, Passkey, host_of

_DOMAIN = b"signoff-passkey-v1\n"


def phone_may(action: AnyAction) -> bool:
    """It sets no stop, so nothing that a phone signed outlives the request that it decided."""
    match action:
        case Approve(protection=None) | Reject() | Cancel() | Halt():
            return True
        case PlaceOrder(protection=None):
            return action.proposal.purpose == "close"
    return False


def challenge_of(statement: str) -> bytes:
    return hashlib.sha256(_DOMAIN + statement.encode()).digest()


def is_signed_with(signed: Signed, passkey: Passkey) -> bool:
    challenge = challenge_of(signed.statement)
    return signed.passkey is not None and answers(challenge, signed.passkey, signed.signature, passkey)


def answers(challenge: bytes, assertion: Assertion, signature: str, passkey: Passkey) -> bool:
    """Whether this passkey signed it, at its own origin and in no frame, having verified its user."""
    from webauthn import base64url_to_bytes, verify_authentication_response  # slow, and seldom needed

    response = {
        "authenticatorData": assertion.authenticator_data,
        "clientDataJSON": assertion.client_data,
        "signature": signature,
    }
    ids = {"id": assertion.credential_id, "rawId": assertion.credential_id}
    try:
        verify_authentication_response(
            credential={**ids, "type": "public-key", "response": response},
            expected_challenge=challenge,
            expected_rp_id=host_of(passkey.origin),
            expected_origin=passkey.origin,
            credential_public_key=base64url_to_bytes(passkey.public_key),
            credential_current_sign_count=0,  # a synced passkey never counts; a challenge is good once
            require_user_verification=True,
        )
    except Exception:  # on malformed bytes, the library lets out the errors of each parser that it uses
        return False
    is_framed = json.loads(base64url_to_bytes(assertion.client_data)).get("crossOrigin")
    return assertion.credential_id == passkey.credential_id and not is_framed
