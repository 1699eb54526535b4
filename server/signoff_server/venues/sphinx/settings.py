"""An account's table in config.toml."""

from decimal import Decimal
from typing import Annotated, Literal, Self

from pydantic import Field, JsonValue, StrictBool, StrictInt, StringConstraints, model_validator

from signoff_server.venues.remote.settings import BaseUrl, RemoteSettings

_Command = Annotated[list[Annotated[str, StringConstraints(min_length=1)]], Field(min_length=1)]
_Variable = Annotated[str, StringConstraints(pattern=r"^[a-zA-Z_]\w{0,47}$")]


class SphinxSettings(RemoteSettings):
    venue: Literal["sphinx"]
    environment: Literal["demo", "live"] = Field(description="Is this Sphinx demo (mock money) or live?")
    base_url: BaseUrl | None = Field(
        None, description="What is the URL of Sphinx's MCP server? Leave it empty if a command starts it."
    )
    command: _Command | None = Field(
        None, description="Which command starts Sphinx's MCP server? Leave it empty if you gave a URL."
    )
    credential_file: str | None = Field(None, description="Which file holds the API credential?")
    credential_env: str | None = Field(None, description="Which environment variable holds the credential?")
    credential_passed_as: _Variable | None = Field(
        None, description="If a command starts it: in which environment variable does it expect that?"
    )
    heartbeat: StrictBool = Field(
        False,
        description="Should Sphinx's dead-man cancel every resting order of the account, those placed "
        "outside Signoff too, once Signoff falls silent?",
    )
    heartbeat_ttl_s: StrictInt = Field(30, ge=10, le=300, description="After how many seconds of silence?")
    risk_floor_usd: Decimal = Field(
        Decimal(10), gt=0, description="What is the least price that a perp or future is valued at for caps?"
    )
    requests_per_s: StrictInt = Field(20, ge=1, description="How many calls a second may Signoff make?")

    @property
    def has_credential(self) -> bool:
        return (self.credential_file, self.credential_env) != (None, None)

    def destination(self) -> dict[str, JsonValue]:
        return super().destination() | self.model_dump(
            include={"command", "credential_passed_as"}, exclude_none=True
        )

    @model_validator(mode="after")
    def _has_one_way_in(self) -> Self:
        if (self.command is None) == (self.base_url is None):
            raise ValueError("give one of command and base_url, for Sphinx's MCP server")
        if self.base_url and not self.has_credential:
            raise ValueError("base_url needs credential_file or credential_env")
        if (self.credential_passed_as is not None) != (self.command is not None and self.has_credential):
            raise ValueError("credential_passed_as is needed just when there is a command and a credential")
        return self
