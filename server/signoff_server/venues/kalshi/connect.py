"""From an account's settings to its connection."""

from pathlib import Path

from signoff_server.venues.kalshi.api import Api, base_url_of
from signoff_server.venues.kalshi.settings import KalshiSettings
from signoff_server.venues.kalshi.signing import load_key
from signoff_server.venues.kalshi.venue import KalshiVenue
from signoff_server.venues.protocol import Connection
from signoff_server.venues.remote.settings import fingerprint
from signoff_shared.clock import Clock


def connect(settings: KalshiSettings, home: Path, clock: Clock) -> Connection:
    """A paper account loads no key even if it names one, so nothing that it does can reach real money."""
    key = None if settings.environment == "paper" else load_key(settings, home, clock)
    identity = (settings.environment, base_url_of(settings), key and key.key_id, settings.subaccount)
    return Connection(
        venue=KalshiVenue(Api(settings, key, clock), settings, clock),
        venue_name="kalshi",
        mode=settings.environment,
        can_trade=settings.trading and key is not None,
        fingerprint=fingerprint("kalshi", *identity),
        exchanges=("kalshi",),
    )
