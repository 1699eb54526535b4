"""An account's table in config.toml."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, StrictInt, model_validator

from signoff_server.venues.remote.settings import BaseUrl, RemoteSettings

Feed = Literal["iex", "sip"]

_HOSTS = {"live": "https://api.alpaca.markets", "demo": "https://paper-api.alpaca.markets"}
_DATA_HOST = "https://data.alpaca.markets"
_LEAST_SECRET_CHARS = 40


def fits_a_header(text: str) -> bool:
    return bool(text) and text.isascii() and text.isprintable() and " " not in text


def _checked_key_id(key_id: str) -> str:
    if not fits_a_header(key_id):
        raise ValueError("write the key's id alone, as Alpaca's dashboard shows it")
    if len(key_id) >= _LEAST_SECRET_CHARS and not key_id.isupper():
        raise ValueError("that looks like the secret. The id is the shorter one, in capitals")
    return key_id


def _not_paper(environment: object) -> object:
    """On other venues, paper is a rehearsal that sends nothing, so it is not taken to mean demo."""
    if environment == "paper":
        raise ValueError('Signoff calls Alpaca\'s paper trading "demo", so write demo')
    return environment


class AlpacaSettings(RemoteSettings):
    venue: Literal["alpaca"]
    environment: Annotated[Literal["demo", "live"], BeforeValidator(_not_paper)] = Field(
        description="Which Alpaca account: demo (Alpaca's paper trading) or live (real money)?"
    )
    key_id: Annotated[str, AfterValidator(_checked_key_id)] = Field(
        description="What is the API key's id? Alpaca's dashboard calls it Key."
    )
    secret_key_file: str | None = Field(None, description="Which file holds the API key's secret?")
    secret_key_env: str | None = Field(None, description="Which environment variable holds the secret?")
    data_url: BaseUrl | None = None  # None: Alpaca's own host for market data
    feed: Feed = "iex"  # of stock prices: one exchange for free, or all of them ("sip") by subscription
    calls_per_minute: StrictInt = Field(200, ge=100)
    data_calls_per_minute: StrictInt = Field(200, ge=100)

    @property
    def trading_host(self) -> str:
        """Alpaca's dashboard shows the address with /v2 at its end."""
        return (self.base_url or _HOSTS[self.environment]).removesuffix("/v2")

    @property
    def data_host(self) -> str:
        return (self.data_url or _DATA_HOST).removesuffix("/v2")

    @model_validator(mode="after")
    def _demo_is_not_live(self) -> Self:
        return self._check_demo_is_not_live(".api.alpaca.markets")
