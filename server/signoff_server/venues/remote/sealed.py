"""An account's sealed file: its secrets under a random key, and a copy of that key for each operator."""

import json
import secrets
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Literal, Self, TypeVar

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305
from pydantic import JsonValue, ValidationError

from signoff_server.venues.remote.settings import SEAL_SUFFIX, RemoteSettings
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.files import write_private
from signoff_shared.journal import canonical
from signoff_shared.model import View
from signoff_shared.sealing import wrap

Settings = TypeVar("Settings", bound=RemoteSettings)

_NONCE = bytes(12)  # safe, because each sealing has a fresh key


class Seal(View):
    format: Literal[1] = 1
    destination: dict[str, JsonValue]  # only to say what changed; the cipher checks the settings in use
    secrets: str
    copies: dict[str, str]  # of the seal's key, by the public key that opens each

    @classmethod
    def make(
        cls, settings: RemoteSettings, clear: Mapping[str, str], public_keys: Iterable[str]
    ) -> tuple[Self, str]:
        """Seal the settings' secrets, which `clear` has by name. Returns the seal's key too."""
        key, destination = secrets.token_hex(32), settings.destination()
        sealed = _cipher(key).encrypt(_NONCE, json.dumps(clear).encode(), canonical(destination).encode())
        return cls(destination=destination, secrets=sealed.hex(), copies=wrap(key, public_keys)), key

    @classmethod
    def load(cls, home: Path, account: str) -> Self:
        path = seal_file(home, account)
        try:
            return cls.model_validate_json(path.read_bytes())
        except (OSError, ValidationError) as error:
            why = error.strerror if isinstance(error, OSError) else "it is damaged"
            raise Refusal(Code.BAD_SETUP, f"Cannot read {path}: {why}.", hint=seal_again(account)) from None

    def save(self, home: Path, account: str) -> None:
        write_private(seal_file(home, account), self.model_dump_json(indent=2) + "\n")

    def check_destination(self, account: str, settings: RemoteSettings) -> None:
        now = settings.destination()
        if changed := [key for key in now | self.destination if now.get(key) != self.destination.get(key)]:
            raise Refusal(
                Code.BAD_SETUP,
                f"config.toml has changed {' and '.join(changed)} of {account} since its key was sealed.",
                hint=f"If you did not change that, find out who did, and undo it. {seal_again(account)}",
            )

    def open(self, account: str, settings: Settings, key: str) -> Settings:
        """The settings with their secrets. It fails unless these would go where they were sealed for."""
        self.check_destination(account, settings)
        destination = canonical(settings.destination()).encode()
        try:
            clear = _cipher(key).decrypt(_NONCE, bytes.fromhex(self.secrets), destination)
        except (InvalidTag, ValueError):
            cause = f"The seal of {account} does not open: its file was edited or replaced."
            raise Refusal(Code.BAD_SETUP, cause, hint=seal_again(account)) from None
        return settings.with_secrets(json.loads(clear))


def seal_file(home: Path, account: str) -> Path:
    return home / f"{account}{SEAL_SUFFIX}"


def sealed_accounts(home: Path) -> list[str]:
    return sorted(path.stem for path in home.glob(f"*{SEAL_SUFFIX}"))


def seal_again(account: str) -> str:
    return f"To seal it anew, run `signoff account seal {account}`."


def _cipher(key: str) -> ChaCha20Poly1305:
    return ChaCha20Poly1305(bytes.fromhex(key))
