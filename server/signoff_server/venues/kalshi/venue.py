"""Kalshi behind the venue protocol."""

from pathlib import Path

from signoff_server.core import records
from signoff_server.core.market import Market
from signoff_server.core.records import VenueOrder
from signoff_server.venues.kalshi import replies
from signoff_server.venues.kalshi.api import Api, base_url_of
from signoff_server.venues.kalshi.cash import Cash, Payments
from signoff_server.venues.kalshi.catalogue import Catalogue
from signoff_server.venues.kalshi.checkup import checkup, troubles
from signoff_server.venues.kalshi.orders import Batches, Orders
from signoff_server.venues.kalshi.placing import Placing, unsupported
from signoff_server.venues.kalshi.portfolio import Portfolio, min_ts
from signoff_server.venues.kalshi.prices import Prices
from signoff_server.venues.kalshi.search import Search
from signoff_server.venues.kalshi.settings import KalshiSettings
from signoff_server.venues.kalshi.signing import load_key
from signoff_server.venues.protocol import Accepted, Capabilities, Connection, Prepared, Refused, Unknown
from signoff_server.venues.remote.addresses import KALSHI_SITES
from signoff_server.venues.remote.settings import fingerprint
from signoff_shared.clock import SECOND_NS, Clock, exact_span
from signoff_shared.codes import Code
from signoff_shared.finding import Finding
from signoff_shared.money import ZERO, usd
from signoff_shared.orders import Terms

# Kalshi gives no bound. A lag of 0.36 s has been recorded.
READ_LAG_NS = 5 * SECOND_NS


def _protection(settings: KalshiSettings) -> str:
    if (life_s := settings.order_expiry_s) is None:
        return "Nothing guards them. They keep resting at Kalshi, and may fill, while Signoff is down."
    return f"Kalshi cancels each {exact_span(life_s)} after it is sent. Until then it may fill."


class KalshiVenue:
    def __init__(self, api: Api, settings: KalshiSettings, clock: Clock) -> None:
        self.capabilities = Capabilities(
            protection=_protection(settings),
            nets_yes_against_no=True,
            read_lag_ns=READ_LAG_NS,
            reads_keep_ns=SECOND_NS,
            shows_client_ids=True,
            shows_filled_orders=True,
        )
        self._api, self._settings, self._clock = api, settings, clock
        catalogue = self._catalogue = Catalogue(api, clock)
        self._cash, self._payments = Cash(api, clock), Payments(api, clock)
        portfolio = self._portfolio = Portfolio(api, catalogue, self._cash, clock)
        orders = self._orders = Orders(api, clock)
        self._placing = Placing(api, orders, settings, clock)
        prices, batches = Prices(api, catalogue, clock), Batches(api, orders, settings)

        self.markets = Search(api, catalogue, clock).markets
        self.market, self.quotes = catalogue.market, catalogue.quotes
        self.book, self.candles, self.trades = prices.book, prices.candles, prices.trades
        self.positions, self.fills = portfolio.positions, portfolio.fills
        self.settlements = portfolio.settlements
        self.open_orders, self.queue_positions = orders.resting, orders.queue_positions
        self.cancel, self.decrease = orders.cancel, orders.decrease
        self.cancel_batch, self.most_in_batch = batches.cancel, batches.most_in_batch
        self.find, self.close = self._placing.find, api.close

    async def status(self) -> records.VenueStatus:
        failing = troubles(await self._api.read(replies.ExchangeStatus, "/exchange/status"))
        return records.VenueStatus(failing + self._portfolio.odd_positions.problems)

    async def balances(self) -> list[records.Balance]:
        """Kalshi's one figure includes what resting orders need, so that is taken out of it and not added."""
        total_usd = (await self._cash.current()).balance_dollars
        held_usd = min(self._portfolio.needed_by_usd(self._orders.last_resting), max(total_usd, ZERO))
        return [records.Balance("spot", total_usd - held_usd, held_usd)]

    async def payments(self, since_ns: int) -> list[records.Payment]:
        fees = [fee for fee in self._portfolio.settlement_fees.values() if fee.at_ns >= since_ns]
        payments = sorted(await self._payments.since(since_ns) + fees, key=lambda payment: payment.at_ns)
        if payments:
            self._cash.note("payment", payments[-1].ref)
        return payments

    async def unfilled_orders(self, since_ns: int) -> list[VenueOrder]:
        canceled = self._orders.listed(status="canceled", min_ts=min_ts(since_ns))
        return [order async for order in canceled if not order.filled_count]

    async def order(self, order_ref: str, market_ref: str) -> VenueOrder | None:
        return await self._orders.read(order_ref)

    async def would_refuse(self, market: Market, terms: Terms) -> Refused | None:
        """Only what is certain. Kalshi has no dry run, and may refuse more."""
        if market.state != "trading":
            return Refused(Code.MARKET_CLOSED, f"The market is {market.state}.")
        if refused := unsupported(terms) or self._portfolio.odd_positions.objection(market.kind, terms):
            return refused
        return await self._shortfall(market, terms) if terms.action == "buy" else None

    async def prepare(self, market: Market, terms: Terms, unique_id: str) -> Prepared:
        self._portfolio.odd_positions.check(market.kind, terms)
        return await self._placing.prepare(market, terms, unique_id)

    async def send(self, prepared: Prepared) -> Accepted | Refused | Unknown:
        answer = await self._placing.send(prepared)
        if isinstance(answer, Accepted) and answer.order.filled_count:
            self._cash.note("order", answer.order.ref)
        return answer

    async def checkup(self) -> list[Finding]:
        return await checkup(self._api, self._settings, self._clock)

    async def _shortfall(self, market: Market, buy: Terms) -> Refused | None:
        """An order spends only the cash on its market's shard. Closing the other side costs nothing."""
        closed_count = await self._portfolio.recent_count(market.ref, "no" if buy.side == "yes" else "yes")
        needed_usd = max(buy.count - closed_count, ZERO) * buy.limit_price
        shard = (await self._catalogue.last_seen(market.ref)).exchange_index or 0
        on_shard_usd, total_usd = await self._cash.spendable_usd(shard, needed_usd)
        if needed_usd <= on_shard_usd:
            return None
        reason = f"It needs {usd(needed_usd)}, and this market's shard ({shard}) has {usd(on_shard_usd)}."
        if total_usd > on_shard_usd:
            reason += (
                f" Another {usd(total_usd - on_shard_usd)} is on other shards; the operator can move it."
            )
        return Refused(Code.INSUFFICIENT_BALANCE, reason)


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
        sites=KALSHI_SITES,
    )
