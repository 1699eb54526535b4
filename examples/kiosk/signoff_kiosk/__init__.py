"""A simulated venue for Signoff. Its accounts' tables in config.toml say `venue = "kiosk"`."""

from decimal import Decimal
from pathlib import Path

from pydantic import Field

from signoff_kiosk.adapter import Kiosk
from signoff_kiosk.dealer import Dealer
from signoff_venue import Clock, Connection, VenueSettings, fingerprint


class KioskSettings(VenueSettings):
    starting_usd: Decimal = Field(Decimal(1000), ge=0, description="How much simulated cash to start with?")

    def connect(self, account: str, home: Path, clock: Clock) -> Connection:
        dealer = Dealer(home / f"venue-kiosk-{account}.db", self.starting_usd, clock)
        return Connection(
            venue=Kiosk(dealer, clock),
            venue_name="kiosk",
            mode="paper",
            can_trade=True,
            fingerprint=fingerprint("kiosk", self.starting_usd),
        )
