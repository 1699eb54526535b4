"""Which venues there are, and how an account's settings become a connection to one."""

from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any, cast

from pydantic import BeforeValidator, Field

from signoff_server.venues.kalshi.settings import KalshiSettings
from signoff_server.venues.locked import LockedVenue
from signoff_server.venues.nord.settings import NordSettings
from signoff_server.venues.paper import PaperSettings, PaperVenue
from signoff_server.venues.parlayx.settings import ParlayXSettings
from signoff_server.venues.polymarket.settings import PolymarketSettings
from signoff_server.venues.protocol import Connection, Venue
from signoff_server.venues.shadow import ShadowVenue
from signoff_server.venues.sphinx.settings import SphinxSettings
from signoff_shared.clock import Clock
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal


def _with_plain_venue(table: Any) -> Any:
    """The venue picks the model, so it is tidied before any model can do that."""
    is_named = isinstance(table, dict) and isinstance(table.get("venue"), str)
    return table | {"venue": table["venue"].strip().lower()} if is_named else table


RemoteAccount = KalshiSettings | PolymarketSettings | NordSettings | ParlayXSettings | SphinxSettings
AccountSettings = Annotated[
    PaperSettings | RemoteAccount, Field(discriminator="venue"), BeforeValidator(_with_plain_venue)
]


def connect(name: str, settings: AccountSettings, home: Path, clock: Clock) -> Connection:
    """It reads the account's keys, and calls no venue."""
    if isinstance(settings, PaperSettings):
        venue = PaperVenue(home / f"paper-{name}.db", settings, clock)
        return Connection(venue, "paper", "paper", True, "paper", exchanges=("kalshi", "polymarket"))
    if settings.needs_unlock:
        dummy = connect_remote(name, settings.with_dummy_secrets(), home, clock)
        return replace(dummy, venue=cast(Venue, LockedVenue(dummy.venue)), fingerprint="")  # known at unlock
    real = connect_remote(name, settings, home, clock)
    if not (isinstance(settings, KalshiSettings | PolymarketSettings) and settings.environment == "paper"):
        return real
    path = home / f"{settings.venue}-paper-{name}.db"
    return replace(
        real,
        venue=ShadowVenue(real.venue, path, clock, order_expiry_s=settings.order_expiry_s),
        # Paper needs no `trading = true`, which would still be there on the day that it is made live.
        can_trade=settings.trading or "trading" not in settings.model_fields_set,
    )


def connect_remote(name: str, settings: RemoteAccount, home: Path, clock: Clock) -> Connection:
    """The venue's own adapter. It writes no file, so it can be used beside a server that is running."""
    try:
        # An adapter is imported only for an account that has it, since some need an extra.
        adapter = import_module(f"signoff_server.venues.{settings.venue}.venue")
        connection: Connection = adapter.connect(settings, home, clock)
    except ModuleNotFoundError as error:
        raise Refusal(
            Code.BAD_SETUP,
            f"Account {name} needs the {settings.venue} extra: {error.name} is not installed.",
            hint=f"Run `pip install '.[{settings.venue}]'` in the checkout.",
        ) from error
    except Refusal as refusal:
        cause = f"config.toml, accounts.{name}: {refusal.cause}"
        raise Refusal(refusal.code, cause, hint=refusal.hint) from None
    return connection
