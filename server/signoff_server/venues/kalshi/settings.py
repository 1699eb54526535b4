"""An account's table in config.toml."""

from typing import Annotated, Literal, Self

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from pydantic import Field, StrictBool, StrictInt, StringConstraints, model_validator

from signoff_server.venues.remote.settings import RemoteSettings

_KeyId = Annotated[str, StringConstraints(strip_whitespace=True)]


class KalshiSettings(RemoteSettings):
    has_one_line_secrets = False

    venue: Literal["kalshi"]
    environment: Literal["demo", "live", "paper"] = Field(
        description="Which Kalshi: demo (mock money), live (real money) or paper (live prices, no key)?"
    )
    key_id: _KeyId | None = Field(None, description="What is the API key's id, as Kalshi's site shows it?")
    private_key_file: str | None = Field(None, description="Which file holds the API key's private key?")
    private_key_env: str | None = Field(None, description="Which environment variable holds the private key?")
    subaccount: StrictInt = Field(0, ge=0, le=63, description="Which subaccount? 0 is the primary one.")
    order_expiry_s: StrictInt | None = Field(
        None,
        ge=60,
        le=365 * 86400,
        description="After how many seconds should Kalshi cancel a resting order, even if Signoff is down?",
    )
    cancel_on_pause: StrictBool = Field(
        False, description="Should Kalshi cancel resting orders whenever it pauses trading?"
    )
    read_tokens_per_s: StrictInt = Field(
        200, ge=20, description="How many read tokens a second may Signoff use? The Basic tier has 200."
    )
    write_tokens_per_s: StrictInt = Field(
        100, ge=20, description="How many write tokens a second may Signoff use? The Basic tier has 100."
    )

    def dummy_secret(self) -> str:
        return (
            Ed25519PrivateKey.generate()
            .private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
            .decode()
        )

    @model_validator(mode="after")
    def _demo_is_not_live(self) -> Self:
        """Kalshi's demo hosts are under kalshi.co, one letter from its live ones."""
        return self._check_demo_is_not_live(".kalshi.com")
