"""Ed25519 signatures on operator actions, and the recovery code that stands in for a lost key."""

import base64
import hashlib
import re
import secrets

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from signoff_shared.api.actions import Signed, Statement

_DOMAIN = b"signoff-action-v1\n"


def public_hex(key: Ed25519PrivateKey) -> str:
    return key.public_key().public_bytes_raw().hex()


def sign(statement: Statement, key: Ed25519PrivateKey) -> Signed:
    text = statement.model_dump_json()
    return Signed(statement=text, signature=key.sign(_DOMAIN + text.encode()).hex())


def is_signed_by(signed: Signed, public_key: str) -> bool:
    try:
        key = Ed25519PublicKey.from_public_bytes(bytes.fromhex(public_key))
        key.verify(bytes.fromhex(signed.signature), _DOMAIN + signed.statement.encode())
    except (InvalidSignature, ValueError):
        return False
    return signed.passkey is None


def new_recovery_code() -> str:
    """160 random bits, in groups that can be written down."""
    return "-".join(re.findall("....", base64.b32encode(secrets.token_bytes(20)).decode()))


def recovery_key(code: str) -> Ed25519PrivateKey:
    # Base32 has no 0, 1 or 8, so those can only be a misread O, I or B.
    letters = re.sub(r"[^A-Z2-7]", "", code.upper().translate(str.maketrans("018", "OIB")))
    return Ed25519PrivateKey.from_private_bytes(
        hashlib.sha256(f"signoff-recovery:{letters}".encode()).digest()
    )
