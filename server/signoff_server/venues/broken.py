"""An account whose venue's package cannot be loaded. It says so, and the other accounts run."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NoReturn, Self, cast

from pydantic import PrivateAttr

from signoff_server.venues.installed import BrokenPackage
from signoff_server.venues.protocol import Capabilities, Connection, Venue
from signoff_server.venues.remote.settings import RemoteSettings
from signoff_shared.clock import Clock
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal


class UnreadSettings(RemoteSettings):
    """Of its table, only the keys that all venues share. Until it is known to be less, it counts as live."""

    _fault: BrokenPackage = PrivateAttr()

    @classmethod
    def of(cls, table: Mapping[str, Any], fault: BrokenPackage) -> Self:
        shared = {key: table[key] for key in ("venue", "sealed", "initial_daily_loss_usd") if key in table}
        settings = cls.model_validate(shared | {"environment": "live"})
        settings._fault = fault
        return settings

    def connect(self, account: str, home: Path, clock: Clock) -> Connection:
        raise self._fault


class BrokenVenue:
    """It refuses every call."""

    capabilities = Capabilities(protection="It is not known what guards them.")

    def __init__(self, fault: BrokenPackage) -> None:
        self.fault = fault
        for name in vars(Venue):
            if not name.startswith("_") and name != "close":
                setattr(self, name, self._refuse)

    async def close(self) -> None:
        pass

    async def _refuse(self, *arguments: Any, **named: Any) -> NoReturn:
        raise Refusal(Code.VENUE_UNAVAILABLE, self.fault.cause, hint=self.fault.hint)


def broken_connection(venue: str, fault: BrokenPackage) -> Connection:
    return Connection(cast(Venue, BrokenVenue(fault)), venue, "live", can_trade=False, fingerprint="")
