"""An account's table in config.toml."""

from typing import Annotated, Literal, Self

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from pydantic import Field, model_validator

from signoff_server.venues.remote.settings import RemoteSettings


class NordSettings(RemoteSettings):
    venue: Literal["nord"]
    environment: Literal["demo", "live"] = Field(description="demo is Nord's devnet; live is real money")
    account_id: Annotated[int, Field(ge=0, lt=2**32, strict=True)] = Field(
        description="The number of the Nord account to use"
    )
    wallet_key_file: str | None = Field(
        None,
        description="The file that holds the Solana wallet's key, with which Signoff keeps a session open",
    )
    wallet_key_env: str | None = Field(None, description="The variable that holds the Solana wallet's key")
    session_key_file: str | None = Field(
        None, description="In place of the wallet's key: the file that holds the key of a session you opened"
    )
    session_key_env: str | None = Field(
        None,
        description="In place of the wallet's key: the variable that holds the key of a session you opened",
    )
    requests_per_s: Annotated[int, Field(ge=1, le=1000, strict=True)] = Field(
        20, description="The most calls a second to make to Nord, which publishes no limit"
    )

    @property
    def has_wallet_key(self) -> bool:
        return (self.wallet_key_file, self.wallet_key_env) != (None, None)

    @property
    def has_session_key(self) -> bool:
        return (self.session_key_file, self.session_key_env) != (None, None)

    def dummy_secret(self) -> str:
        key = Ed25519PrivateKey.generate()
        return str(list(key.private_bytes_raw() + key.public_key().public_bytes_raw()))

    @model_validator(mode="after")
    def _has_one_way_to_sign(self) -> Self:
        if self.has_wallet_key and self.has_session_key:
            raise ValueError("give a wallet key or a session key, not both")
        if self.trading and not (self.has_wallet_key or self.has_session_key):
            raise ValueError("trading needs wallet_key_file or session_key_file (or either one's _env)")
        return self

    @model_validator(mode="after")
    def _demo_is_not_live(self) -> Self:
        return self._check_demo_is_not_live("-mainnet.n1.xyz")
