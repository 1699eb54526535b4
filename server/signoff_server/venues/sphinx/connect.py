"""From an account's settings to its connection. The first call starts or reaches the server."""

from pathlib import Path

from signoff_server.venues.protocol import Connection
from signoff_server.venues.remote.settings import fingerprint
from signoff_server.venues.sphinx.link import Link
from signoff_server.venues.sphinx.seen_orders import SeenOrders
from signoff_server.venues.sphinx.settings import SphinxSettings
from signoff_server.venues.sphinx.venue import SphinxVenue
from signoff_shared.clock import Clock
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal


def connect(settings: SphinxSettings, home: Path, clock: Clock) -> Connection:
    credential = settings.secret("credential", home) if settings.has_credential else None
    if credential and settings.base_url and not (credential.isascii() and credential.isprintable()):
        cause = "The credential is not one line of ASCII, so it cannot be sent in a header."
        raise Refusal(Code.BAD_SETUP, cause, hint="Keep only the credential in its file.")
    server = ("sphinx", settings.environment, settings.base_url, settings.command)
    # Named for where the credential is kept, so that replacing it there forgets no order.
    file_name = f"sphinx-{fingerprint(*server, settings.credential_file, settings.credential_env)[:12]}.json"
    return Connection(
        venue=SphinxVenue(Link(settings, credential, home), SeenOrders(home / file_name), settings, clock),
        venue_name="sphinx",
        mode=settings.environment,
        can_trade=settings.trading,
        fingerprint=fingerprint(*server, credential),
    )
