"""How an account's table becomes its venue's settings, and those a connection."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any, cast

from pydantic import BeforeValidator, ValidationError
from pydantic_core import InitErrorDetails

from signoff_server.venues import installed
from signoff_server.venues.broken import UnreadSettings
from signoff_server.venues.installed import BrokenPackage
from signoff_server.venues.locked import LockedVenue
from signoff_server.venues.protocol import Connection, Venue
from signoff_server.venues.remote.settings import RemoteSettings
from signoff_server.venues.settings import VenueSettings
from signoff_shared.clock import Clock
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal


def read_table(table: Any) -> VenueSettings:
    """It raises `ValueError`. A venue that cannot be loaded gives settings that say so when they connect."""
    if isinstance(table, VenueSettings):
        return table
    if not isinstance(table, dict):
        raise ValueError("write each account's table as [accounts.NAME]")
    venue = str(table.get("venue")).strip().lower()
    if not installed.is_installed(venue):
        unknown = ValueError(f"it must be one of those installed: {', '.join(installed.venue_names())}")
        kind = "value_error" if "venue" in table else "missing"
        error = InitErrorDetails(type=kind, loc=("venue",), input=None, ctx={"error": unknown})
        raise ValidationError.from_exception_data("account", [error])
    table = table | {"venue": venue}
    try:
        with installed.running_code_of(venue, but=(ValidationError, Refusal)):
            return installed.settings_class(venue).model_validate(table)
    except BrokenPackage as fault:
        return UnreadSettings.of(table, fault)


AccountSettings = Annotated[VenueSettings, BeforeValidator(read_table)]


def connect(name: str, settings: VenueSettings, home: Path, clock: Clock) -> Connection:
    """It reads the account's keys, and calls no venue."""
    if isinstance(settings, RemoteSettings) and settings.needs_unlock:
        dummy = connect_adapter(name, settings.with_dummy_secrets(), home, clock)
        return replace(dummy, venue=cast(Venue, LockedVenue(dummy.venue)), fingerprint="")  # known at unlock
    real = connect_adapter(name, settings, home, clock)
    if not (isinstance(settings, RemoteSettings) and settings.environment == "paper"):
        return real
    from signoff_server.venues.shadow import ShadowVenue

    path = home / f"{settings.venue}-paper-{name}.db"
    return replace(
        real,
        venue=ShadowVenue(real.venue, path, clock, order_expiry_s=dict(settings).get("order_expiry_s")),
        # Paper needs no `trading = true`, which would still be there on the day that it is made live.
        can_trade=settings.trading or "trading" not in settings.model_fields_set,
    )


def connect_adapter(name: str, settings: VenueSettings, home: Path, clock: Clock) -> Connection:
    """The venue's own adapter. A remote one writes no file, so it can be used beside a running server."""
    try:
        with installed.running_code_of(settings.venue, but=(Refusal,)):
            connection = settings.connect(name, home, clock)
    except BrokenPackage as fault:
        if isinstance(missing := fault.__cause__, ModuleNotFoundError) and installed.is_own(settings.venue):
            raise Refusal(
                Code.BAD_SETUP,
                f"Account {name} needs the {settings.venue} extra: {missing.name} is not installed.",
                hint=f"Run `pip install '.[{settings.venue}]'` in the checkout.",
            ) from missing
        raise
    except Refusal as refusal:
        cause = f"config.toml, accounts.{name}: {refusal.cause}"
        raise Refusal(refusal.code, cause, hint=refusal.hint) from None
    if connection.mode != "paper" and not isinstance(settings, RemoteSettings):
        # It would have no `trading` switch and no first loss cap, and be called simulated.
        raise installed.broken(settings.venue, "only a subclass of RemoteSettings may be demo or live")
    return connection


async def try_simulated(name: str, settings: VenueSettings, clock: Clock) -> None:
    """Open another package's simulated venue in a scratch folder, which leaves the account's file alone."""
    if not installed.is_own(settings.venue):
        with TemporaryDirectory() as folder:
            await connect_adapter(name, settings, Path(folder), clock).venue.close()
