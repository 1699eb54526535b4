"""Seal a random key so that only the holder of an operator's key, or of their recovery code, can open it.

Sealing needs only the public key, so it asks for no passphrase. It is HPKE (RFC 9180) to the X25519 form of
that Ed25519 key, which is how `age` encrypts to SSH keys.
"""

import hashlib
from collections.abc import Iterable, Mapping

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.hpke import AEAD, KDF, KEM, Suite

from signoff_shared.signing import public_hex

_SUITE = Suite(KEM.X25519, KDF.HKDF_SHA256, AEAD.CHACHA20_POLY1305)
_DOMAIN = b"signoff-seal-v1"
_PRIME = 2**255 - 19


def wrap(seal_key: str, public_keys: Iterable[str]) -> dict[str, str]:
    """A copy of `seal_key` for each public key. All are in hex."""
    return {
        each: _SUITE.encrypt(bytes.fromhex(seal_key), _for_encryption(each), _DOMAIN).hex()
        for each in public_keys
    }


def unwrap(copies: Mapping[str, str], key: Ed25519PrivateKey) -> str | None:
    """`None` if there is no sound copy for this key."""
    scalar = X25519PrivateKey.from_private_bytes(hashlib.sha512(key.private_bytes_raw()).digest()[:32])
    try:
        return _SUITE.decrypt(bytes.fromhex(copies[public_hex(key)]), scalar, _DOMAIN).hex()
    except (KeyError, ValueError, InvalidTag):
        return None


def wrap_token(token: str, public_key: str) -> str:
    return wrap(token.encode().hex(), [public_key])[public_key]


def unwrap_token(wrapped: str | None, key: Ed25519PrivateKey) -> str | None:
    token = unwrap({public_hex(key): wrapped or ""}, key)
    return token and bytes.fromhex(token).decode()


def _for_encryption(public_key: str) -> X25519PublicKey:
    """RFC 7748, section 4.1: u = (1 + y) / (1 - y)."""
    y = int.from_bytes(bytes.fromhex(public_key), "little") % 2**255
    u = (1 + y) * pow(1 - y, _PRIME - 2, _PRIME) % _PRIME
    return X25519PublicKey.from_public_bytes(u.to_bytes(32, "little"))
