"""Alpaca behind the venue protocol."""

from pathlib import Path

from signoff_server.core.market import Market
from signoff_server.core.records import Settlement, VenueOrder, VenueStatus
from signoff_server.venues.alpaca.activities import ROW_LAG_NS, Activities
from signoff_server.venues.alpaca.api import READ_LAG_NS, Api
from signoff_server.venues.alpaca.assets import Assets
from signoff_server.venues.alpaca.cancelling import MOST_IN_BATCH, Cancelling
from signoff_server.venues.alpaca.catalogue import Catalogue
from signoff_server.venues.alpaca.checkup import checkup
from signoff_server.venues.alpaca.corporate_actions import CorporateActions
from signoff_server.venues.alpaca.cover import Cover
from signoff_server.venues.alpaca.fills import Fills
from signoff_server.venues.alpaca.hours import Calendar
from signoff_server.venues.alpaca.in_flight import InFlight
from signoff_server.venues.alpaca.keys import load_key
from signoff_server.venues.alpaca.orders import Orders
from signoff_server.venues.alpaca.payments import Payments
from signoff_server.venues.alpaca.placing import Placing
from signoff_server.venues.alpaca.portfolio import Portfolio, blocks
from signoff_server.venues.alpaca.prices import Prices
from signoff_server.venues.alpaca.refusals import unsupported
from signoff_server.venues.alpaca.search import Search
from signoff_server.venues.alpaca.settings import AlpacaSettings
from signoff_server.venues.protocol import Capabilities, Connection, Prepared, Refused
from signoff_server.venues.remote.settings import fingerprint
from signoff_shared.clock import SECOND_NS, Clock
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.finding import Finding
from signoff_shared.orders import Terms


class AlpacaVenue:
    capabilities = Capabilities(
        protection="Alpaca ends a day order at the close, and a GTC after 90 days. Until then it may fill.",
        trades_only_spot=True,
        may_oversell=True,
        read_lag_ns=READ_LAG_NS,
        reads_keep_ns=2 * SECOND_NS,
        payment_lag_ns=ROW_LAG_NS,
        shows_client_ids=True,
        shows_filled_orders=True,
        poll_every_s=5.0,  # a pass takes 4 of the account's 200 calls a minute
    )
    most_in_batch = MOST_IN_BATCH

    def __init__(self, api: Api, settings: AlpacaSettings, clock: Clock) -> None:
        self._api, self._settings, self._clock = api, settings, clock
        assets, calendar, in_flight = Assets(api, clock), Calendar(api, clock), InFlight(clock)
        catalogue = Catalogue(assets, calendar, settings.feed)
        prices = self._prices = Prices(api, assets, calendar, settings.feed, clock)
        orders = self._orders = Orders(api, assets, prices, in_flight, clock)
        portfolio = self._portfolio = Portfolio(api, assets, in_flight)
        cover = self._cover = Cover(portfolio, orders, in_flight, clock)
        placing = self._placing = Placing(api, orders, cover, calendar, in_flight, clock)
        cancelling = Cancelling(api, orders)
        activities = Activities(api, clock)
        payments, actions = Payments(activities, assets), CorporateActions(api, activities, clock)

        self.markets, self.market = Search(assets, catalogue).markets, catalogue.market
        self.book, self.quotes, self.candles = prices.book, prices.quotes, prices.candles
        self.balances, self.positions = cover.balances, portfolio.positions
        self.open_orders, self.unfilled_orders = orders.resting, orders.unfilled
        self.send, self.find = placing.send, placing.find
        self.cancel, self.cancel_batch = cancelling.cancel, cancelling.cancel_batch
        self.fills = Fills(activities, assets, orders.chains, portfolio, prices, clock).fills
        self.payments, self.transfers = payments.payments, payments.transfers
        self.corporate_actions, self.announced_actions = actions.entered, actions.announced
        self.close = api.close

    async def status(self) -> VenueStatus:
        return VenueStatus(blocks(await self._portfolio.account()) + self._portfolio.odd_positions.problems)

    async def order(self, order_ref: str, market_ref: str) -> VenueOrder | None:
        return await self._orders.read(order_ref)

    async def settlements(self, since_ns: int) -> list[Settlement]:
        return []  # a share or a coin never settles

    async def would_refuse(self, market: Market, terms: Terms) -> Refused | None:
        """Only what is certain. Alpaca has no dry run, and may refuse more."""
        return (
            unsupported(market, terms, self._clock())
            or self._portfolio.odd_positions.objection(market.kind, terms)
            or await self._cover.preview(market.ref, terms)
        )

    async def prepare(self, market: Market, terms: Terms, unique_id: str) -> Prepared:
        if not self._settings.trading:
            raise Refusal(Code.TRADING_DISABLED)
        self._portfolio.odd_positions.check(market.kind, terms)
        return await self._placing.prepare(market, terms, unique_id)

    async def checkup(self) -> list[Finding]:
        return await checkup(self._api, self._prices, self._settings, self._clock)


def connect(settings: AlpacaSettings, home: Path, clock: Clock) -> Connection:
    return Connection(
        venue=AlpacaVenue(Api(settings, load_key(settings, home), clock), settings, clock),
        venue_name="alpaca",
        mode=settings.environment,
        can_trade=settings.trading,
        fingerprint=fingerprint("alpaca", settings.environment, settings.trading_host, settings.key_id),
    )
