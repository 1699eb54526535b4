"""One exchange, reached through ParlayX."""

import re
from decimal import Decimal
from pathlib import Path

from parlayx import DecreaseKalshiOrderRequest, RequestError
from pydantic import ValidationError

from signoff_server.core.market import Book, Market
from signoff_server.core.records import VenueOrder, VenueStatus
from signoff_server.venues.parlayx.api import Api
from signoff_server.venues.parlayx.bodies import body_of
from signoff_server.venues.parlayx.catalogue import SITES, Catalogue
from signoff_server.venues.parlayx.checkup import checkup
from signoff_server.venues.parlayx.file import AccountFile
from signoff_server.venues.parlayx.history import History
from signoff_server.venues.parlayx.holdings import Holdings
from signoff_server.venues.parlayx.rows import row_of
from signoff_server.venues.parlayx.sending import Sender
from signoff_server.venues.parlayx.settings import ParlayXSettings
from signoff_server.venues.protocol import Capabilities, Connection, Prepared, Refused
from signoff_server.venues.remote.settings import fingerprint
from signoff_shared.clock import SECOND_NS, Clock, exact_span
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.finding import Finding
from signoff_shared.money import CENT, ZERO, plain
from signoff_shared.orders import Terms

_HOST = "https://api.parlayx.com"


class ParlayX:
    def __init__(self, settings: ParlayXSettings, api: Api, file: AccountFile, clock: Clock) -> None:
        self._settings, self._api, self._file, self._clock = settings, api, file, clock
        catalogue = Catalogue(settings, api, file, clock)
        history = self._history = History(settings.exchange, api, catalogue, file, clock)
        holdings = Holdings(settings.exchange, api, catalogue, history, clock)
        self._odd_positions = holdings.odd_positions
        sender = self._sender = Sender(settings, api, history, file, clock)

        self.capabilities = Capabilities(
            protection=_protection(settings),
            nets_yes_against_no=settings.exchange == "kalshi",
            may_oversell=settings.exchange == "kalshi",
            read_lag_ns=10 * SECOND_NS,
            reads_keep_ns=SECOND_NS,
            position_dust=CENT if settings.exchange == "limitless" else ZERO,  # its fee, turned into shares
            shows_client_ids=settings.exchange == "kalshi",
            poll_every_s=5.0,
        )
        self.markets, self.market, self.ladder = catalogue.markets, catalogue.market, catalogue.ladder
        self.market_by_alias, self.pin_outcomes = catalogue.market_by_alias, catalogue.pin_outcomes
        self.sports, self.competitions = catalogue.sports, catalogue.competitions
        self.fixtures, self.questions = catalogue.fixtures, catalogue.questions
        self.look_up = catalogue.look_up
        self.balances, self.positions = holdings.balances, holdings.positions
        self.settlements, self.fills = holdings.settlements, history.fills
        self.open_orders, self.unfilled_orders = history.open_orders, history.unfilled_orders
        self.send, self.find = sender.send, sender.find

    async def book(self, market_ref: str) -> Book:
        raise Refusal(
            Code.NO_QUOTE, "ParlayX's REST API has no order book.", hint="Give each order its price."
        )

    async def status(self) -> VenueStatus:
        with self._api.refusing():
            await self._api.sdk.whoami()
        return VenueStatus(failing=self._odd_positions.problems)

    async def order(self, order_ref: str, market_ref: str) -> VenueOrder | None:
        row = await self._history.row(order_ref)
        return await self._history.order_of(row) if row else None

    async def would_refuse(self, market: Market, terms: Terms) -> Refused | None:
        try:
            body_of(self._settings, market, terms, "", self._clock() // SECOND_NS)
        except Refusal as refusal:
            return Refused(refusal.code, refusal.cause)
        return self._odd_positions.objection(market.kind, terms)

    async def prepare(self, market: Market, terms: Terms, unique_id: str) -> Prepared:
        self._odd_positions.check(market.kind, terms)
        return await self._sender.prepare(market, terms, unique_id)

    async def cancel(self, order_ref: str, market_ref: str) -> VenueOrder | None:
        await self._api.throttle.take(urgent=True)
        with self._api.refusing():
            try:
                row = row_of(await self._api.exchange.cancel_order(order_ref))
            except ValidationError:
                return None
            except RequestError as error:
                if error.code not in ("ORDER_NOT_CANCELLABLE", "NOT_FOUND"):
                    raise
                # It has ended, or the exchange has not yet acknowledged it.
                if (found := await self._history.row(order_ref, urgent=True)) is None:
                    return None
                row = found
        return await self._history.order_of(row)

    async def checkup(self) -> list[Finding]:
        return await checkup(self._settings, self._api, self._clock)

    async def close(self) -> None:
        await self._api.wire.close()
        self._file.close()


class ParlayXKalshi(ParlayX):
    async def decrease(self, order_ref: str, market_ref: str, resting_count: Decimal) -> VenueOrder | None:
        await self._api.throttle.take(urgent=True)
        request = DecreaseKalshiOrderRequest.model_validate({"remainingCount": plain(resting_count)})
        with self._api.refusing():
            try:
                reply = await self._api.sdk.kalshi.decrease_order(order_ref, request)
            except RequestError as error:
                # It refuses to leave more than rests, and a fill may have come first.
                order = await self.order(order_ref, market_ref) if error.status in (400, 409) else None
                if order and (order.status != "open" or order.count - order.filled_count <= resting_count):
                    return order
                raise
        return await self._history.order_of(row_of(reply.order))

    async def queue_positions(self, market_refs: list[str]) -> dict[str, Decimal]:
        return {
            str(each.order_id): Decimal(each.queue_position)
            async for page in self._api.pages(self._api.sdk.kalshi.list_order_queue_positions)
            for each in page.positions
            if each.queue_position is not None
        }


def _protection(settings: ParlayXSettings) -> str:
    if settings.order_expiry_s is None:
        return "Nothing guards them. ParlayX has no dead-man, so orders keep resting while Signoff is down."
    who = "ParlayX" if settings.exchange == "prophetx" else "The exchange"
    return f"{who} cancels each resting order {exact_span(settings.order_expiry_s)} after it is placed."


def connect(settings: ParlayXSettings, home: Path, clock: Clock) -> Connection:
    seed = settings.secret("private_key", home).lower().removeprefix("0x")
    if not re.fullmatch("[0-9a-f]{64}", seed):
        hint = "Save only the key's seed there, as ParlayX showed it."
        raise Refusal(Code.BAD_SETUP, "The private key is not 64 hex digits.", hint=hint)
    base_url, exchange = settings.base_url or _HOST, settings.exchange
    identity = fingerprint("parlayx", exchange, base_url, settings.key_id)
    file = AccountFile(home / f"parlayx-{exchange}-{identity[:8]}.db")
    kind = ParlayXKalshi if exchange == "kalshi" else ParlayX
    venue = kind(settings, Api(settings, base_url, seed), file, clock)
    return Connection(
        venue, "parlayx", "live", settings.trading, identity, (exchange,), SITES.get(exchange, ())
    )
