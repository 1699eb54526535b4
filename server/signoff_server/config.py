"""config.toml: what it may hold, and what is said when it is wrong."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, SecretStr, ValidationError, model_validator
from pydantic_core import ErrorDetails

from signoff_server.alert_settings import Alerts
from signoff_server.store.engines import is_postgres_url
from signoff_server.venues import installed
from signoff_server.venues.registry import AccountSettings
from signoff_server.venues.settings import VenueSettings
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal, explain_invalid
from signoff_shared.policy import Name, Toolset
from signoff_shared.typed import Typed, read_toml

DEFAULT_CONFIG = """\
# A running server takes up new accounts from this file. Any other change needs a restart.

# How long an order waits for a decision. It may be shortened.
approval_window_s = 900

# A simulated account: no real money, and prices from a seeded model.
[accounts.paper]
venue = "paper"
seed = 7
moves = true
"""


class Keyless(Typed):
    """What a loopback client with no token may read."""

    account: Name | None = None  # None: the first account
    toolset: Toolset = "sphinx"


def _origin(typed: str) -> str:
    """As a browser spells it. A passkey works only at a host name, and over HTTPS unless that is local."""
    scheme = "" if "://" in typed else "http://" if typed.lower().startswith("localhost") else "https://"
    parts = urlsplit(scheme + typed)
    host = (parts.hostname or "").encode("idna").decode()
    if not re.fullmatch(r"([a-z0-9-]+\.)*[a-z][a-z0-9-]*", host) or parts.username is not None:
        raise ValueError(
            "a passkey needs a host name, like https://desk.example.ts.net or http://localhost:7448"
        )
    if parts.scheme != "https" and (parts.scheme, host) != ("http", "localhost"):
        raise ValueError("a passkey needs https://, unless the host is localhost")
    if parts.path.strip("/") or parts.query or parts.fragment:
        raise ValueError(
            "the page needs a host name to itself, so leave out what follows the name or its port"
        )
    is_usual_port = parts.port in (None, 443 if parts.scheme == "https" else 80)
    return f"{parts.scheme}://{host}" + ("" if is_usual_port else f":{parts.port}")


class Phone(Typed):
    url: Annotated[str, AfterValidator(_origin)]  # what the phone opens
    port: Annotated[int, Field(ge=1, le=65535, strict=True)] = 7448  # on loopback

    def ticket_url(self, pending_id: int) -> str:
        """It holds no secret."""
        return f"{self.url}/requests/{pending_id}"


def _postgres_url(typed: SecretStr) -> SecretStr:
    url = typed.get_secret_value().strip()
    if is_postgres_url(url):
        return SecretStr(url)
    raise ValueError("write it as postgresql://user@host/database, or leave it out to use SQLite")


def _host_name(typed: str) -> str:
    """A pasted address gives its host. A star stands only for what comes before a domain."""
    host = urlsplit(typed.strip() if "//" in typed else f"//{typed.strip()}").hostname or ""
    if re.fullmatch(r"[\w.:-]+|\*(\.[\w-]+){2,}", host, re.ASCII):
        return host
    raise ValueError('write each name like "host.docker.internal" or "*.tunnel.example"')


class Config(Typed):
    database_url: Annotated[SecretStr, AfterValidator(_postgres_url)] | None = None
    approval_window_s: Annotated[int, Field(ge=1, le=900, strict=True)] = 900
    agent_hosts: list[Annotated[str, AfterValidator(_host_name)]] = []  # further names for /mcp
    keyless: Keyless = Keyless()
    alerts: Alerts = Alerts()
    phone: Phone | None = None
    accounts: Annotated[dict[Name, AccountSettings], Field(min_length=1)]

    @model_validator(mode="before")
    @classmethod
    def _keyless_account_in_any_case(cls, file: Any) -> Any:
        with suppress(AttributeError, KeyError, TypeError):  # the fields' own checks name what is wrong
            names, keyless = {name.lower(): name for name in file["accounts"]}, file["keyless"]
            return file | {"keyless": keyless | {"account": names[keyless["account"].strip().lower()]}}
        return file

    @model_validator(mode="after")
    def _names_agree(self) -> Self:
        if self.keyless.account not in (None, *self.accounts):
            raise ValueError(f"keyless.account is {self.keyless.account}, and there is no such account")
        if len({name.lower() for name in self.accounts}) < len(self.accounts):
            raise ValueError("two account names differ only in case")
        return self


_TOP_KEYS = ("database_url", "approval_window_s", "agent_hosts")


def load_config(path: Path) -> Config:
    try:
        return Config.model_validate(file := read_toml(path))
    except OSError as error:
        cause = f"{error.strerror}."
    except ValidationError as error:
        cause = explain_invalid([_in_the_file(each) for each in error.errors()], Config, *_venues_for(file))
    except ValueError as error:
        cause = str(error)
    raise Refusal(Code.BAD_SETUP, f"{path}: {cause}", hint="Correct the file, and start Signoff again.")


def _venues_for(file: Mapping[str, Any]) -> Iterator[type[VenueSettings]]:
    """Those whose keys a stray one may be: Signoff's own, and any other that the file names."""
    tables = accounts.values() if isinstance(accounts := file.get("accounts"), dict) else ()
    named = {str(table.get("venue")).strip().lower() for table in tables if isinstance(table, dict)}
    for venue in installed.venue_names():
        if venue in named or installed.is_own(venue):
            with suppress(installed.BrokenPackage):
                yield installed.settings_class(venue)


def _in_the_file(error: ErrorDetails) -> Mapping[str, Any]:
    where = error["loc"]
    if where == ("account",):  # a key of [keyless] too, but here it is the singular by mistake
        return {**error, "type": "value_error", "msg": "write each account's table as [accounts.NAME]"}
    if error["type"] == "extra_forbidden" and len(where) > 1 and where[-1] in _TOP_KEYS:
        advice = "it belongs at the top of the file, above every [table]"
        return {**error, "type": "value_error", "msg": advice}
    return error
