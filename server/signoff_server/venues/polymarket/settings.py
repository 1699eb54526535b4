"""An account's table in config.toml."""

import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, StrictBool, model_validator

from signoff_server.venues.remote.settings import BaseUrl, RemoteSettings

WalletType = Literal["deposit", "proxy", "safe", "key"]
LEAST_EXPIRY_S = 180


def _checked_address(typed: str) -> str:
    if not re.fullmatch(r"0[xX][0-9a-fA-F]{40}", typed.strip()):
        raise ValueError("an address is 0x and 40 hex digits; the private key goes in private_key_file")
    return "0x" + typed.strip()[2:].lower()


class PolymarketSettings(RemoteSettings):
    venue: Literal["polymarket"]
    environment: Literal["live", "paper"] = Field(
        description="live trades real money; paper fills locally against the real books, and needs no key"
    )
    private_key_file: str | None = Field(None, description="The file that holds the wallet's private key")
    private_key_env: str | None = Field(None, description="The variable that holds the wallet's private key")
    wallet_type: WalletType = Field(
        "deposit",
        description="What holds the money: deposit (new accounts), proxy (older, by email), "
        "safe (older, by browser wallet) or key (the key's own address)",
    )
    wallet: Annotated[str, AfterValidator(_checked_address)] | None = Field(
        None, description="The address that holds the money, as your Polymarket profile shows it (0x…)"
    )
    order_expiry_s: Annotated[int, Field(ge=LEAST_EXPIRY_S, strict=True)] | None = Field(
        None, description="Seconds after which Polymarket ends a resting order, even if Signoff is down"
    )
    heartbeat: StrictBool = Field(
        False,
        description="Have Polymarket cancel all of this key's orders, those placed outside Signoff too, "
        "10 s after Signoff falls silent",
    )
    gamma_url: BaseUrl | None = Field(None, description="The Gamma API's address, if not the usual one")
    data_url: BaseUrl | None = Field(None, description="The Data API's address, if not the usual one")
    site_url: BaseUrl | None = Field(
        None, description="The address that checks regions, if not the usual one"
    )

    def with_dummy_secrets(self) -> Self:
        dummy = super().with_dummy_secrets()
        return dummy.model_copy(update={"wallet": None}) if self.wallet_type == "key" else dummy

    @model_validator(mode="after")
    def _names_its_wallet(self) -> Self:
        if self.environment == "live" and self.wallet is None and self.wallet_type != "key":
            raise ValueError("wallet is missing: the address that your Polymarket profile shows")
        return self
