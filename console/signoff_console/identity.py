"""An operator's own file: a token that can watch and stop, and a key, under a passphrase, that says yes."""

import secrets
import unicodedata
from pathlib import Path

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305
from cryptography.hazmat.primitives.kdf.scrypt import Scrypt
from pydantic import Field, ValidationError

from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.files import write_private
from signoff_shared.model import View

_SCRYPT_COST = 2**17
_NONCE = bytes(12)  # safe, because each sealing has a fresh salt and so a fresh cipher key


class SealedKey(View):
    secret: str = Field(repr=False)
    salt: str | None  # None: there is no passphrase, and `secret` is the key itself
    scrypt_cost: int = _SCRYPT_COST

    @classmethod
    def seal(cls, key: Ed25519PrivateKey, passphrase: str | None) -> "SealedKey":
        if passphrase is None:
            return cls(secret=key.private_bytes_raw().hex(), salt=None)
        salt = secrets.token_hex(16)
        sealed = _cipher(passphrase, salt, _SCRYPT_COST).encrypt(_NONCE, key.private_bytes_raw(), None)
        return cls(secret=sealed.hex(), salt=salt, scrypt_cost=_SCRYPT_COST)

    @property
    def has_passphrase(self) -> bool:
        return self.salt is not None

    def unseal(self, passphrase: str = "") -> Ed25519PrivateKey:
        """Takes a good part of a second with a passphrase, by design."""
        secret = bytes.fromhex(self.secret)
        if self.salt is not None:
            try:
                secret = _cipher(passphrase, self.salt, self.scrypt_cost).decrypt(_NONCE, secret, None)
            except InvalidTag:
                raise Refusal(Code.WRONG_PASSPHRASE) from None
        return Ed25519PrivateKey.from_private_bytes(secret)


def _cipher(passphrase: str, salt: str, cost: int) -> ChaCha20Poly1305:
    typed = unicodedata.normalize("NFKC", passphrase).encode()
    return ChaCha20Poly1305(Scrypt(bytes.fromhex(salt), length=32, n=cost, r=8, p=1).derive(typed))


class Identity(View):
    name: str
    token: str = Field(repr=False)
    key: SealedKey | None  # None: watch-only

    @classmethod
    def load(cls, path: Path) -> "Identity":
        try:
            return cls.model_validate_json(path.read_text(encoding="utf-8-sig"))
        except FileNotFoundError:
            raise Refusal(
                Code.BAD_SETUP,
                f"There is no operator file at {path}.",
                hint="Run `signoff init` on a new home, or `signoff operator recover` if the file is lost.",
            ) from None
        except (OSError, UnicodeError, ValidationError) as error:
            cause = error.strerror if isinstance(error, OSError) else "it is damaged"
            raise Refusal(
                Code.BAD_SETUP,
                f"Cannot read the operator file {path}: {cause}.",
                hint="Restore the file, or run `signoff operator recover`.",
            ) from None

    def save(self, path: Path) -> None:
        write_private(path, self.model_dump_json(indent=2) + "\n")
