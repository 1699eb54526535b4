"""Public reads of an account's venue, under Signoff's own ids."""

from collections.abc import Awaitable, Callable, Hashable
from dataclasses import dataclass
from enum import Enum
from functools import partial
from typing import TypeVar, cast

from signoff_server.core.market import Book, Names
from signoff_server.core.records import (
    Candle,
    FundingRate,
    Ladder,
    MarketQuery,
    OpenInterest,
    Page,
    PowerPrice,
    Resolution,
    Trade,
    VenueStatus,
)
from signoff_server.desk.context.account import Account
from signoff_server.desk.context.desk import Desk
from signoff_server.desk.marketdata.instruments import Listing, ids_of, listings, names_by, ref_of
from signoff_server.venues import protocol
from signoff_shared.api.views import InstrumentView
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.orders import Mode

T = TypeVar("T")


class Ability(Enum):
    """The optional protocols on which a tool may depend."""

    CANDLES = protocol.HasCandles
    TRADES = protocol.HasTrades
    MARGIN = protocol.HasMargin
    FUNDING = protocol.HasFunding
    OPEN_INTEREST = protocol.HasOpenInterest
    POWER_PRICES = protocol.HasPowerPrices
    ALIASES = protocol.HasAliases
    SPORTS = protocol.HasSports
    SESSION = protocol.HasSession
    STATEMENT = protocol.HasStatement


@dataclass(frozen=True)
class About:
    account: str
    venue: str
    mode: Mode
    simulated: bool  # its fills at least: a rehearsal has real prices
    can_trade: bool
    trades_only_spot: bool


def venue_with(account: Account, ability: type[T]) -> T:
    if not account.offers(ability):
        raise Refusal(Code.NOT_SUPPORTED, f"The {account.venue_name} venue does not offer that.")
    return cast(T, account.venue)


class MarketData:
    def __init__(self, desk: Desk, account_name: str) -> None:
        self._desk, self._account = desk, desk.account(account_name)

    @property
    def about(self) -> About:
        account = self._account
        is_simulated = account.capabilities.simulated or account.mode == "paper"
        return About(
            account.name,
            account.venue_name,
            account.mode,
            is_simulated,
            account.can_trade,
            account.capabilities.trades_only_spot,
        )

    def offers(self, ability: Ability) -> bool:
        return self._account.offers(ability.value)

    async def list_markets(self, query: MarketQuery) -> Page[Listing]:
        page = await self._shared(query, lambda: self._account.venue.markets(query))
        return Page(await listings(self._desk, self._account, page.items), page.next_cursor)

    async def get_market(self, instrument_id: int) -> Listing:
        return Listing(instrument_id, await self._account.market(await self._ref(instrument_id)))

    async def find_market(self, value: str, alias: str | None = None) -> Listing:
        """By the venue's own id, or by one of `Market.aliases`."""
        if alias is None:
            market = await self._account.market(value)
        else:
            venue = venue_with(self._account, protocol.HasAliases)
            market = await self._shared((alias, value), lambda: venue.market_by_alias(alias, value))
        [listing] = await listings(self._desk, self._account, [market])
        return listing

    async def find_instrument(self, value: str, alias: str | None = None) -> Names:
        """As `find_market`, but one seen before comes from the store, so a retry needs no venue."""
        known = await names_by(self._desk, self._account, value, alias)
        return known or await self.get_names((await self.find_market(value, alias)).instrument_id)

    async def get_names(self, instrument_id: int) -> Names:
        await self._ref(instrument_id)
        return self._desk.instrument_names[instrument_id]

    async def get_book(self, instrument_id: int) -> Book:
        return await self._account.book(await self._ref(instrument_id))

    async def get_instrument(self, instrument_id: int) -> InstrumentView:
        """From the store, so it answers while the venue is down."""
        await self._ref(instrument_id)
        return self._desk.instrument_views[instrument_id]

    async def instruments_of(self, market_refs: list[str]) -> dict[str, InstrumentView]:
        """For records that name their market by the venue's id."""
        ids = await ids_of(self._desk, self._account, market_refs)
        return {ref: self._desk.instrument_views[instrument_id] for ref, instrument_id in ids.items()}

    async def get_candles(
        self, instrument_id: int, resolution: Resolution, *, from_s: int | None, to_s: int, limit: int
    ) -> list[Candle]:
        venue, ref = venue_with(self._account, protocol.HasCandles), await self._ref(instrument_id)
        read = partial(venue.candles, ref, resolution, from_s=from_s, to_s=to_s, limit=limit)
        return await self._shared(("candles", ref, resolution, from_s, to_s, limit), read)

    async def get_trades(self, instrument_id: int, *, limit: int, cursor: str | None) -> Page[Trade]:
        venue, ref = venue_with(self._account, protocol.HasTrades), await self._ref(instrument_id)
        read = partial(venue.trades, ref, limit=limit, cursor=cursor)
        return await self._shared(("trades", ref, limit, cursor), read)

    async def get_funding_rates(
        self, instrument_id: int, limit: int, cursor: str | None
    ) -> Page[FundingRate]:
        venue, ref = venue_with(self._account, protocol.HasFunding), await self._ref(instrument_id)
        return await self._account.ask(venue.funding_rates(ref, limit=limit, cursor=cursor))

    async def get_open_interest(self) -> list[OpenInterest]:
        return await self._account.ask(venue_with(self._account, protocol.HasOpenInterest).open_interest())

    async def get_power_prices(self) -> list[PowerPrice]:
        return await self._account.ask(venue_with(self._account, protocol.HasPowerPrices).power_prices())

    async def get_ladder(self) -> Ladder:
        return await self._account.ask(venue_with(self._account, protocol.HasLadder).ladder())

    async def sports(self, read: Callable[[protocol.HasSports], Awaitable[T]]) -> T:
        """One read of the venue's catalogue of sports."""
        return await self._account.ask(read(venue_with(self._account, protocol.HasSports)))

    async def get_status(self) -> VenueStatus:
        """A venue that does not answer is a status, not an error."""
        try:
            return await self._shared("status", self._account.venue.status)
        except Refusal as refusal:
            return VenueStatus(failing=[refusal.cause])

    async def _ref(self, instrument_id: int) -> str:
        return await ref_of(self._desk, self._account, instrument_id)

    async def _shared(self, key: Hashable, read: Callable[[], Awaitable[T]]) -> T:
        return (await self._account.shared(key, read)).value
