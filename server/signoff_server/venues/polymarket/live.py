"""A live account: the public reads, and everything that needs the key."""

import asyncio
import logging

from signoff_server.core.market import Market
from signoff_server.core.records import Balance, Fill, VenueStatus
from signoff_server.venues.polymarket.activity import WalletActivity
from signoff_server.venues.polymarket.checkup import check_account
from signoff_server.venues.polymarket.drafting import check_terms
from signoff_server.venues.polymarket.fills import read_fills
from signoff_server.venues.polymarket.heartbeat import BEAT_EVERY_S, Heartbeat
from signoff_server.venues.polymarket.holdings import Holdings
from signoff_server.venues.polymarket.hosts import Hosts
from signoff_server.venues.polymarket.orders import MOST_IN_BATCH, READ_LAG_NS, Orders
from signoff_server.venues.polymarket.public import PublicReads
from signoff_server.venues.polymarket.session import DUST, Session
from signoff_server.venues.polymarket.settings import PolymarketSettings
from signoff_server.venues.polymarket.signing import Signer
from signoff_server.venues.protocol import Capabilities, Prepared, Refused
from signoff_shared.clock import MINUTE_NS, SECOND_NS, Clock, exact_span
from signoff_shared.errors import Refusal
from signoff_shared.finding import Finding
from signoff_shared.money import MICRO, ZERO
from signoff_shared.orders import Terms

log = logging.getLogger(__name__)


class Polymarket(PublicReads):
    def __init__(self, settings: PolymarketSettings, hosts: Hosts, signer: Signer, clock: Clock) -> None:
        super().__init__(hosts, clock)
        self._session = Session(hosts.clob.url, signer, clock)
        self._heartbeat = Heartbeat(self._session, clock)
        orders = self._orders = Orders(self._session, self._catalogue, clock, settings.order_expiry_s)
        holdings = self._holdings = Holdings(hosts, self._session, self._catalogue, clock)
        self._activity = WalletActivity(hosts, self._catalogue, holdings, signer.wallet)

        self.positions, self.positions_in = holdings.positions, holdings.positions_in
        self.settlements, self.payments = holdings.settlements, self._activity.payments
        self.open_orders, self.order = orders.open, orders.get
        self.send, self.find, self.cancel = orders.send, orders.find, orders.cancel
        self.cancel_batch, self.most_in_batch = orders.cancel_batch, MOST_IN_BATCH
        self.heartbeat = self._heartbeat.beat

        # A heartbeat arms a cancel of all of the key's orders, which a read-only account must not do.
        beats = settings.heartbeat and settings.trading
        self.capabilities = Capabilities(
            protection=_protection(settings.order_expiry_s, beats=beats),
            read_lag_ns=READ_LAG_NS,
            reads_keep_ns=SECOND_NS,
            fills_final_after_ns=30 * MINUTE_NS,
            position_dust=DUST,
            poll_every_s=3.0,
            heartbeat_every_s=BEAT_EVERY_S if beats else None,
        )

    async def balances(self) -> list[Balance]:
        """Polymarket sets no cash aside, and lets the same dollar back buys in several markets."""
        cash_usd = (await self._session.collateral()).balance * MICRO
        buys = [order for order in await self._orders.open() if order.action == "buy"]
        promised_usd = sum(((order.count - order.filled_count) * order.limit_price for order in buys), ZERO)
        held_usd = min(promised_usd.quantize(MICRO), cash_usd)
        return [Balance("spot", cash_usd - held_usd, held_usd, await self._holdings.unredeemed_usd())]

    async def fills(self, since_ns: int) -> list[Fill]:
        fills = await read_fills(self._session, self._catalogue, since_ns)
        try:
            fills += await self._activity.splits_and_merges(since_ns)
        except Refusal as refusal:  # they hold up no trade, and one that is missed shows as a gap
            log.info("splits and merges could not be read: %s", refusal.cause)
        return sorted(fills, key=lambda fill: fill.at_ns)

    async def status(self) -> VenueStatus:
        return VenueStatus(failing=(await super().status()).failing + self._holdings.odd.problems)

    async def would_refuse(self, market: Market, terms: Terms) -> Refused | None:
        """As far as the terms alone tell. Polymarket has no dry run."""
        try:
            check_terms(market, terms)
        except Refusal as refusal:
            return Refused(refusal.code, refusal.cause)
        return self._holdings.odd.objection(market.kind, terms)

    async def prepare(self, market: Market, terms: Terms, unique_id: str) -> Prepared:
        self._holdings.odd.check(market.kind, terms)
        if self.capabilities.heartbeat_every_s and (terms.tif == "gtc" or terms.action == "buy"):
            await self._heartbeat.require_armed()
        return await self._orders.prepare(market.ref, terms, unique_id)

    async def checkup(self) -> list[Finding]:
        public, private = await asyncio.gather(
            super().checkup(), check_account(self._hosts, self._session, self._holdings)
        )
        return public + private

    async def close(self) -> None:
        await self._session.clob.wire.close()
        await super().close()


def _protection(expiry_s: int | None, *, beats: bool) -> str:
    guards = []
    if beats:
        guards.append("Polymarket tries to cancel all of this key's orders 10 s after Signoff falls silent.")
    if expiry_s:
        guards.append(f"Polymarket ends each order {exact_span(expiry_s)} after Signoff places it.")
    return " ".join(guards) or "Nothing guards them. They keep resting, and may fill, while Signoff is down."
