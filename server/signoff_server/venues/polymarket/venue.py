"""Polymarket behind the venue protocol: its public reads alone for paper, or a live account."""

from pathlib import Path
from typing import cast

from signoff_server.venues.polymarket.hosts import Hosts
from signoff_server.venues.polymarket.public import PublicReads
from signoff_server.venues.polymarket.settings import PolymarketSettings
from signoff_server.venues.protocol import Connection, Venue
from signoff_server.venues.remote.settings import fingerprint
from signoff_shared.clock import Clock

_EXCHANGES, _SITES = ("polymarket",), ("polymarket.com", "poly.market")


def connect(settings: PolymarketSettings, home: Path, clock: Clock) -> Connection:
    urls = (settings.base_url, settings.gamma_url, settings.data_url)
    if settings.environment == "paper":
        public = cast(Venue, PublicReads(Hosts(settings), clock))  # the venue that wraps it supplies the rest
        identity = fingerprint("polymarket", "paper", *urls)
        return Connection(public, "polymarket", "paper", False, identity, _EXCHANGES, _SITES)

    # Only these need the extra.
    from signoff_server.venues.polymarket.live import Polymarket
    from signoff_server.venues.polymarket.signing import Signer

    signer = Signer(settings.secret("private_key", home), settings.wallet, settings.wallet_type)
    venue = Polymarket(settings, Hosts(settings), signer, clock)
    identity = fingerprint("polymarket", "live", *urls, signer.address, signer.wallet, signer.wallet_type)
    return Connection(venue, "polymarket", "live", settings.trading, identity, _EXCHANGES, _SITES)
