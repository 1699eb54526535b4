"""Solana keys, as wallets and `solana-keygen` write them."""

import json

from base58 import b58decode, b58encode
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from signoff_shared.codes import Code
from signoff_shared.errors import Refusal


def address_of(key: Ed25519PrivateKey) -> str:
    return b58encode(key.public_key().public_bytes_raw()).decode()


def read_key(name: str, text: str) -> Ed25519PrivateKey:
    """A keypair is 64 bytes: the seed, and then the public key, which shows a mistyped one."""
    try:
        pair = bytes(json.loads(text)) if text.startswith("[") else b58decode(text)
        key = Ed25519PrivateKey.from_private_bytes(pair[:32])
        if key.public_key().public_bytes_raw() == pair[32:]:
            return key
    except (ValueError, TypeError):
        pass  # its message could quote the key
    raise Refusal(
        Code.BAD_SETUP,
        f"{name} is not a Solana keypair.",
        hint="Give solana-keygen's JSON list of 64 numbers, or the base58 private key that a wallet exports. "
        "An address or a recovery phrase will not do.",
    )
