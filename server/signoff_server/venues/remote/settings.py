"""What the accounts of every venue on the network have in config.toml, and where their keys come from."""

import os
import secrets
from collections.abc import Mapping
from decimal import Decimal
from importlib import import_module
from pathlib import Path
from typing import Annotated, ClassVar, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, JsonValue, PrivateAttr, StrictBool

from signoff_server.venues.protocol import Connection
from signoff_server.venues.settings import VenueSettings
from signoff_shared.clock import Clock
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.journal import sha256
from signoff_shared.orders import Mode
from signoff_shared.policy import Amount

SEAL_SUFFIX = ".sealed"


def _checked_url(url: str) -> str:
    parts = urlsplit(url.strip())
    is_local = parts.scheme == "http" and parts.hostname in ("127.0.0.1", "localhost", "::1")
    if not (is_local or parts.scheme == "https") or not parts.hostname or parts.username or parts.query:
        raise ValueError("write it as https://host/path, with no user or query; http is only for loopback")
    return parts.geturl().rstrip("/")


BaseUrl = Annotated[str, AfterValidator(_checked_url)]


def _path_of(file: str, home: Path) -> Path:
    return home / os.path.expanduser(file)  # noqa: PTH111 (`Path.expanduser` raises on an unknown user)


class RemoteSettings(VenueSettings):
    """Each venue narrows `environment`, and adds `NAME_file` and `NAME_env` for each secret."""

    has_one_line_secrets: ClassVar[bool] = True  # so that they can be pasted at a hidden prompt

    environment: Mode  # paper is a rehearsal: the venue's public reads, and orders that fill in the home
    base_url: BaseUrl | None = None  # None: the venue's own host for the environment
    trading: StrictBool = False
    sealed: StrictBool = False  # the secrets come from the account's sealed file, at unlock
    initial_daily_loss_usd: Amount | None = Field(
        Decimal(250), description="After what loss in a day, in dollars, may agents only close positions?"
    )  # a live account's cap until `signoff limits set` changes it
    _unsealed: dict[str, str] = PrivateAttr(default_factory=dict)

    def connect(self, account: str, home: Path, clock: Clock) -> Connection:
        """By `connect` in the venue.py beside the subclass. It is imported late, as it may need an extra."""
        adapter = import_module(f"{type(self).__module__.rpartition('.')[0]}.venue")
        connection: Connection = adapter.connect(self, home, clock)
        return connection

    @property
    def secret_names(self) -> list[str]:
        """The secrets that it uses. A rehearsal on paper uses none, even if it names one."""
        named = {key.rpartition("_")[0] for key, value in self if key.endswith(("_file", "_env")) and value}
        return [] if self.environment == "paper" else sorted(named)

    def is_pasted(self, name: str) -> bool:
        """Such a secret was never in the clear, so its `NAME_file` is the seal itself."""
        return str(getattr(self, f"{name}_file")).endswith(SEAL_SUFFIX)

    @property
    def needs_unlock(self) -> bool:
        return self.sealed and bool(self.secret_names) and not self._unsealed

    def _check_demo_is_not_live(self, live_host_ending: str) -> Self:
        host = urlsplit(self.base_url or "").hostname or ""
        if self.environment == "demo" and f".{host.rstrip('.')}".endswith(live_host_ending):
            raise ValueError('base_url is a host for real money; remove it, or set environment = "live"')
        return self

    def destination(self) -> dict[str, JsonValue]:
        """The settings that decide who gets to see its secrets. A seal opens only for the same ones."""
        return {key: value for key, value in self if value and key.endswith(("venue", "environment", "_url"))}

    def with_secrets(self, unsealed: Mapping[str, str]) -> Self:
        copy = self.model_copy()
        copy._unsealed = dict(unsealed)
        return copy

    def with_dummy_secrets(self) -> Self:
        """Worthless ones of the right form, with which an adapter can be built and asked what it offers."""
        return self.with_secrets(dict.fromkeys(self.secret_names, self.dummy_secret()))

    def dummy_secret(self) -> str:
        return secrets.token_hex(32)

    def secret(self, name: str, home: Path) -> str:
        if not self.sealed:
            return self.clear_secret(name, home)
        if name not in self._unsealed:
            hint = f"Set {name}_file, and run `signoff account seal NAME`."
            raise Refusal(Code.BAD_SETUP, f"sealed is true, and the seal holds no {name}.", hint=hint)
        return self._unsealed[name]

    def clear_secret(self, name: str, home: Path) -> str:
        file, variable = getattr(self, f"{name}_file"), getattr(self, f"{name}_env")
        hint = f"Set one of {name}_file (a path, from the home) and {name}_env (a variable's name)."
        if (file is None) == (variable is None):
            cause = f"{name}_file and {name}_env are both {'missing' if file is None else 'set'}."
            raise Refusal(Code.BAD_SETUP, cause, hint=hint)
        if self.is_pasted(name):
            hint = "It needs sealed = true. `signoff account seal NAME`, in a terminal, asks for a new key."
            raise Refusal(Code.BAD_SETUP, f"{name}_file is a seal, not a key in the clear.", hint=hint)
        # Neither value is quoted: a common mistake is to paste the secret itself there.
        try:
            if file is None:
                text = os.environ.get(variable, "")
            else:
                text = _path_of(file, home).read_text(encoding="utf-8-sig")
        except (OSError, ValueError) as error:
            why = error.strerror if isinstance(error, OSError) else "it is not UTF-8 text"
            raise Refusal(Code.BAD_SETUP, f"{name}_file cannot be read: {why}.", hint=hint) from None
        if not text.strip():
            where = f"The file of {name}_file" if file else f"The variable of {name}_env"
            raise Refusal(Code.BAD_SETUP, f"{where} is empty or not set.", hint=hint)
        return text.strip()

    def secret_files(self, home: Path) -> dict[str, Path]:
        """Those in the clear."""
        files = {name: value for name, value in self if name.endswith("_file") and value}
        return {name: _path_of(file, home) for name, file in files.items() if not file.endswith(SEAL_SUFFIX)}


def fingerprint(*identity: object) -> str:
    """Of a venue, environment, host and public key: what makes an account the one that it is."""
    return sha256("\n".join(map(str, identity)))
