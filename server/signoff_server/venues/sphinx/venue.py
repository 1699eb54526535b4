"""Sphinx behind the venue protocol: its reads, with orders and the dead-man."""

from dataclasses import replace
from pathlib import Path

from signoff_server.core.market import Market
from signoff_server.core.records import VenueOrder, VenueStatus
from signoff_server.venues.protocol import Capabilities, Connection, Prepared, Refused
from signoff_server.venues.remote.settings import fingerprint
from signoff_server.venues.sphinx import replies
from signoff_server.venues.sphinx.catalogue import Catalogue
from signoff_server.venues.sphinx.checkup import Checkup
from signoff_server.venues.sphinx.link import Link
from signoff_server.venues.sphinx.orders import READ_LAG_NS, Orders, SeenOrders
from signoff_server.venues.sphinx.placing import Placing
from signoff_server.venues.sphinx.portfolio import Portfolio
from signoff_server.venues.sphinx.settings import SphinxSettings
from signoff_shared.clock import SECOND_NS, Clock
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.finding import Finding
from signoff_shared.orders import Terms


class SphinxVenue(Portfolio):
    def __init__(self, link: Link, seen: SeenOrders, settings: SphinxSettings, clock: Clock) -> None:
        super().__init__(link, Catalogue(link, settings.risk_floor_usd), clock)
        # A read-only account arms nothing: the dead-man would cancel the orders of whoever does trade there.
        beats, ttl_s = settings.heartbeat and settings.trading, settings.heartbeat_ttl_s
        self.capabilities = Capabilities(
            protection=f"Sphinx cancels every order of the account {ttl_s} s after Signoff falls silent."
            if beats
            else "Nothing guards them. They keep resting at Sphinx, and may fill, while Signoff is down.",
            read_lag_ns=READ_LAG_NS,
            reads_keep_ns=SECOND_NS,
            heartbeat_every_s=ttl_s / 5 if beats else None,
        )
        self._settings = settings
        self._orders = Orders(link, self._catalogue, self, seen, clock)
        self._placing = Placing(link, self._catalogue, seen, clock)
        self.open_orders, self.send, self.find = self._orders.resting, self._placing.send, self._placing.find

    async def status(self) -> VenueStatus:
        status = await super().status()
        return replace(status, failing=status.failing + self.odd_positions.problems)

    async def order(self, order_ref: str, market_ref: str) -> VenueOrder | None:
        return await self._orders.read(order_ref)

    async def would_refuse(self, market: Market, terms: Terms) -> Refused | None:
        """Without `stage_order`, which waits for the approval. Sphinx may refuse more."""
        return self.odd_positions.objection(market.kind, terms) or await self._placing.objection()

    async def prepare(self, market: Market, terms: Terms, unique_id: str) -> Prepared:
        if not self._settings.trading:
            raise Refusal(Code.TRADING_DISABLED)
        self.odd_positions.check(market.kind, terms)
        if self.capabilities.heartbeat_every_s and terms.tif == "gtc":
            await self.heartbeat()  # its ticket said that the dead-man guards it
        return await self._placing.prepare(market, terms, unique_id)

    async def cancel(self, order_ref: str, market_ref: str) -> VenueOrder | None:
        return await self._orders.cancel(order_ref)

    async def heartbeat(self) -> None:
        ttl_ms = self._settings.heartbeat_ttl_s * 1000
        if not (await self._link.read(replies.Deadman, "set_deadman", urgent=True, ttl_ms=ttl_ms)).armed:
            raise Refusal(Code.VENUE_UNAVAILABLE, "Sphinx did not arm its dead-man.")

    async def checkup(self) -> list[Finding]:
        return await Checkup(self._link, self._catalogue, self, self._settings).findings()

    async def close(self) -> None:
        """The dead-man stays armed, which is what it is for."""
        await self._link.close()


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
