"""Public reads of an account's venue, under Signoff's own ids."""

from dataclasses import dataclass
from typing import Literal, TypeVar, cast

from signoff_server.core.market import Book, Names
from signoff_server.core.records import (
    Candle,
    FundingRate,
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
from signoff_server.desk.marketdata.instruments import (
    Listing,
    ids_of,
    listings,
    names_by,
    ref_of,
)
from signoff_server.venues import protocol
from signoff_shared.api.views import InstrumentView
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.orders import Mode

T = TypeVar("T")

Ability = Literal[
    "candles",
    "trades",
    "margin",
    "funding",
    "open_interest",
    "power_prices",
    "aliases",
    "decrease",
    "queue_positions",
    "sports",
    "session",
    "statement",
]
_ABILITIES: dict[Ability, type] = {
    "candles": protocol.HasCandles,
    "trades": protocol.HasTrades,
    "margin": protocol.HasMargin,
    "funding": protocol.HasFunding,
    "open_interest": protocol.HasOpenInterest,
    "power_prices": protocol.HasPowerPrices,
    "aliases": protocol.HasAliases,
    "decrease": protocol.HasDecrease,
    "queue_positions": protocol.HasQueuePositions,
    "sports": protocol.HasSports,
    "session": protocol.HasSession,
    "statement": protocol.HasStatement,
}


@dataclass(frozen=True)
class About:
    account: str
    venue: str
    mode: Mode
    simulated: bool  # its fills at least: a rehearsal has real prices
    can_trade: bool
    abilities: frozenset[Ability]


def about(desk: Desk, account_name: str) -> About:
    account = desk.account(account_name)
    return About(
        account.name,
        account.venue_name,
        account.mode,
        account.capabilities.simulated or account.mode == "paper",
        account.can_trade,
        frozenset(name for name, kind in _ABILITIES.items() if account.offers(kind)),
    )


def venue_with(account: Account, ability: type[T]) -> T:
    if not account.offers(ability):
        raise Refusal(Code.NOT_SUPPORTED, f"The {account.venue_name} venue does not offer that.")
    return cast(T, account.venue)


async def list_markets(desk: Desk, account_name: str, query: MarketQuery) -> Page[Listing]:
    account = desk.account(account_name)
    page = (await account.shared(query, lambda: account.venue.markets(query))).value
    return Page(await listings(desk, account, page.items), page.next_cursor)


async def get_market(desk: Desk, account_name: str, instrument_id: int) -> Listing:
    account = desk.account(account_name)
    return Listing(instrument_id, await account.market(await ref_of(desk, account, instrument_id)))


async def find_market(desk: Desk, account_name: str, value: str, alias: str | None = None) -> Listing:
    """By the venue's own id, or by one of `Market.aliases`."""
    account = desk.account(account_name)
    if alias is None:
        market = await account.market(value)
    else:
        venue = venue_with(account, protocol.HasAliases)
        market = (await account.shared((alias, value), lambda: venue.market_by_alias(alias, value))).value
    [listing] = await listings(desk, account, [market])
    return listing


async def find_instrument(desk: Desk, account_name: str, value: str, alias: str | None = None) -> Names:
    """As `find_market`, but one seen before comes from the store, so a retry works with the venue down."""
    account = desk.account(account_name)
    if known := await names_by(desk, account, value, alias):
        return known
    return await get_names(
        desk, account_name, (await find_market(desk, account_name, value, alias)).instrument_id
    )


async def get_names(desk: Desk, account_name: str, instrument_id: int) -> Names:
    await ref_of(desk, desk.account(account_name), instrument_id)
    return desk.instrument_names[instrument_id]


async def get_book(desk: Desk, account_name: str, instrument_id: int) -> Book:
    account = desk.account(account_name)
    return await account.book(await ref_of(desk, account, instrument_id))


async def get_instrument(desk: Desk, account_name: str, instrument_id: int) -> InstrumentView:
    """From the store, so it answers while the venue is down."""
    await ref_of(desk, desk.account(account_name), instrument_id)
    return desk.instrument_views[instrument_id]


async def instruments_of(desk: Desk, account_name: str, market_refs: list[str]) -> dict[str, InstrumentView]:
    """For records that name their market by the venue's id."""
    ids = await ids_of(desk, desk.account(account_name), market_refs)
    return {ref: desk.instrument_views[instrument_id] for ref, instrument_id in ids.items()}


async def get_candles(
    desk: Desk,
    account_name: str,
    instrument_id: int,
    resolution: Resolution,
    *,
    from_s: int | None,
    to_s: int,
    limit: int,
) -> list[Candle]:
    account = desk.account(account_name)
    venue = venue_with(account, protocol.HasCandles)
    ref = await ref_of(desk, account, instrument_id)
    reading = await account.shared(
        ("candles", ref, resolution, from_s, to_s, limit),
        lambda: venue.candles(ref, resolution, from_s=from_s, to_s=to_s, limit=limit),
    )
    return reading.value


async def get_trades(
    desk: Desk, account_name: str, instrument_id: int, *, limit: int, cursor: str | None
) -> Page[Trade]:
    account = desk.account(account_name)
    venue = venue_with(account, protocol.HasTrades)
    ref = await ref_of(desk, account, instrument_id)
    key = ("trades", ref, limit, cursor)
    return (await account.shared(key, lambda: venue.trades(ref, limit=limit, cursor=cursor))).value


async def get_funding_rates(
    desk: Desk, account_name: str, instrument_id: int, *, limit: int, cursor: str | None
) -> Page[FundingRate]:
    account = desk.account(account_name)
    venue = venue_with(account, protocol.HasFunding)
    ref = await ref_of(desk, account, instrument_id)
    return await account.ask(venue.funding_rates(ref, limit=limit, cursor=cursor))


async def get_open_interest(desk: Desk, account_name: str) -> list[OpenInterest]:
    account = desk.account(account_name)
    return await account.ask(venue_with(account, protocol.HasOpenInterest).open_interest())


async def get_power_prices(desk: Desk, account_name: str) -> list[PowerPrice]:
    account = desk.account(account_name)
    return await account.ask(venue_with(account, protocol.HasPowerPrices).power_prices())


async def get_status(desk: Desk, account_name: str) -> VenueStatus:
    """A venue that does not answer is a status, not an error."""
    account = desk.account(account_name)
    try:
        return (await account.shared("status", account.venue.status)).value
    except Refusal as refusal:
        return VenueStatus(failing=[refusal.cause])
