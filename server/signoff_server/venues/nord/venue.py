"""Nord behind the venue protocol. It reports no equity, so it has a `Statement` and no `MarginState`."""

from pathlib import Path

from signoff_server.core import records
from signoff_server.core.market import Market
from signoff_server.core.records import VenueOrder
from signoff_server.venues.nord.api import Api
from signoff_server.venues.nord.catalogue import Catalogue
from signoff_server.venues.nord.checkup import checkup
from signoff_server.venues.nord.fills import Fills
from signoff_server.venues.nord.log import ActionLog
from signoff_server.venues.nord.orders import Orders
from signoff_server.venues.nord.payments import Payments
from signoff_server.venues.nord.rows import AccountRow, Perp
from signoff_server.venues.nord.sessions import Keys, Sessions, address_of, read_key
from signoff_server.venues.nord.settings import NordSettings
from signoff_server.venues.nord.tape import Tape
from signoff_server.venues.nord.trading import Trading, objection
from signoff_server.venues.protocol import Capabilities, Connection, Prepared, Refused
from signoff_server.venues.remote.lenient import OddPositions
from signoff_server.venues.remote.settings import fingerprint
from signoff_shared.clock import SECOND_NS, Clock
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.finding import Finding
from signoff_shared.money import MICRO, ZERO
from signoff_shared.orders import Terms

STALLED_AFTER_S = 60
HOSTS = {"demo": "https://zo-devnet.n1.xyz", "live": "https://zo-mainnet.n1.xyz"}


class Nord:
    capabilities = Capabilities(
        protection="Nothing guards them. Nord has no expiry and no dead-man, so they rest until canceled.",
        read_lag_ns=10 * SECOND_NS,
        reads_keep_ns=SECOND_NS // 2,
        shows_client_ids=True,
        poll_every_s=3.0,
    )

    def __init__(self, api: Api, keys: Keys, clock: Clock) -> None:
        self._api, self._clock, log = api, clock, ActionLog(api)
        self._sessions, self._odd_positions = Sessions(api, keys), OddPositions("Nord")
        catalogue = self._catalogue = Catalogue(api, clock)
        orders = self._orders = Orders(api, catalogue, log, clock)
        payments, tape = Payments(api, catalogue, clock), Tape(api, catalogue, clock)
        fills = Fills(orders, catalogue, log, payments, clock)
        trading = self._trading = Trading(api, self._sessions, catalogue, log, orders, fills, clock)

        self.markets, self.market, self.book = catalogue.markets, catalogue.market, catalogue.book
        self.trades, self.candles = tape.trades, tape.candles
        self.open_orders, self.unfilled_orders = orders.open, orders.unfilled
        self.fills, self.payments = fills.since, payments.since
        self.send, self.find, self.close = trading.send, trading.find, api.close

    async def status(self) -> records.VenueStatus:
        behind_s = self._clock() // SECOND_NS - await self._api.timestamp_s()
        stalled = f"Its engine's clock is {behind_s} s behind this machine's."
        failing = [stalled] * (behind_s > STALLED_AFTER_S) + self._odd_positions.problems
        return records.VenueStatus(failing, engine_seq=await self._api.last_action_id())

    async def balances(self) -> list[records.Balance]:
        """USDC, with the funding that Nord has yet to settle into it. The initial margin counts as held."""
        account = await self._api.account()
        cash = [row.amount for row in account.balances if row.token == "USDC"]
        if account.balances.odd and not cash:
            raise Refusal(
                Code.VENUE_UNAVAILABLE, f"Nord's balance cannot be read: {account.balances.odd[0].cause}"
            )
        funding = [perp.funding_payment_pnl or ZERO for perp in _held(account).values()]
        cash_usd = sum(cash + funding, ZERO).quantize(MICRO)
        held_usd = min(account.margins.imf or ZERO, max(cash_usd, ZERO))
        has_others = bool(account.balances.odd) or any(
            row.amount for row in account.balances if row.token != "USDC"
        )
        return [records.Balance("margin", cash_usd - held_usd, held_usd, has_unpriced_assets=has_others)]

    async def positions(self) -> list[records.Position]:
        account = await self._api.account()
        self._odd_positions.note(list(account.positions.odd))
        return [
            records.Position(ref, "yes", abs(perp.base_size) * (1 if perp.is_long else -1), perp.price)
            for ref, perp in _held(account).items()
        ]

    async def statement(self) -> records.Statement:
        account = await self._api.account()
        return records.Statement(
            account_ref=str(self._api.account_id),
            token_amounts={row.token: row.amount for row in account.balances},
            risk=dict(account.margins),
            funding_pnl_usd={ref: perp.funding_payment_pnl for ref, perp in _held(account).items()},
        )

    async def session(self) -> records.Session:
        return await self._sessions.describe(await self._api.timestamp_s())

    async def order(self, order_ref: str, market_ref: str) -> VenueOrder | None:
        return await self._orders.get(order_ref)

    async def settlements(self, since_ns: int) -> list[records.Settlement]:
        """A perpetual never settles."""
        return []

    async def would_refuse(self, market: Market, terms: Terms) -> Refused | None:
        """Margin is left to Nord."""
        refused = self._odd_positions.objection(market.kind, terms)
        if refused := refused or await objection(self._catalogue, self._orders, market, terms):
            return refused
        problem = (await self.session()).problem
        return Refused(Code.VENUE_REFUSED, problem) if problem else None

    async def prepare(self, market: Market, terms: Terms, unique_id: str) -> Prepared:
        self._odd_positions.check(market.kind, terms)
        return await self._trading.prepare(market, terms, unique_id)

    async def cancel(self, order_ref: str, market_ref: str) -> VenueOrder | None:
        return await self._trading.cancel(order_ref)

    async def checkup(self) -> list[Finding]:
        return await checkup(self._api, self._sessions, self._clock)


def _held(account: AccountRow) -> dict[str, Perp]:
    """A market with only open orders is listed too, with no `perp` or an empty one."""
    return {str(row.market_id): row.perp for row in account.positions if row.perp and row.perp.base_size}


def connect(settings: NordSettings, home: Path, clock: Clock) -> Connection:
    wallet = (
        read_key("The wallet key", settings.secret("wallet_key", home)) if settings.has_wallet_key else None
    )
    session = (
        read_key("The session key", settings.secret("session_key", home))
        if settings.has_session_key
        else None
    )
    url, key = settings.base_url or HOSTS[settings.environment], wallet or session
    api = Api(url, settings.account_id, settings.requests_per_s)
    identity = fingerprint("nord", settings.environment, url, settings.account_id, key and address_of(key))
    venue = Nord(api, Keys(settings.environment, wallet, session), clock)
    return Connection(venue, "nord", settings.environment, settings.trading, identity)
