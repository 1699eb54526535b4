"""A paper account's table in config.toml."""

from decimal import Decimal
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from signoff_server.venues.protocol import Connection
from signoff_server.venues.settings import VenueSettings
from signoff_shared.clock import Clock

_Cash = Annotated[Decimal, Field(ge=0, le=10**9, decimal_places=2)]


class PaperSettings(VenueSettings):
    venue: Literal["paper"]
    seed: int = 7
    moves: bool = True  # false freezes prices and the house's quotes
    spot_usd: _Cash = Decimal(10_000)  # starting cash for events, stocks and the coin
    margin_usd: _Cash = Decimal(10_000)  # starting cash for perpetuals and futures

    def connect(self, account: str, home: Path, clock: Clock) -> Connection:
        from signoff_server.venues.paper.venue import PaperVenue  # which imports this module

        venue = PaperVenue(home / f"paper-{account}.db", self, clock)
        return Connection(venue, "paper", "paper", True, "paper", exchanges=("kalshi", "polymarket"))
