"""ParlayX's catalogue, and the way from a token, strike or ticker to its market.

A strike or a Limitless token cannot be looked up alone. One that no read has shown yet is searched for.
"""

import re
from collections.abc import AsyncGenerator, Awaitable, Callable, Mapping
from contextlib import aclosing
from decimal import Decimal
from itertools import chain
from typing import Any, TypeVar

from signoff_server.core.market import Market
from signoff_server.core.records import Ladder, MarketQuery, Page
from signoff_server.core.sports import Competition, Fixture, Question, Sport
from signoff_server.venues.parlayx.api import Api
from signoff_server.venues.parlayx.file import AccountFile
from signoff_server.venues.parlayx.listings import (
    Listing,
    limitless_listings,
    listings_in,
    nanoseconds,
    question_of,
)
from signoff_server.venues.parlayx.settings import ParlayXSettings
from signoff_server.venues.protocol import bad_cursor, if_found
from signoff_server.venues.remote.addresses import KALSHI_SITES, kalshi_ticker_in, path_at
from signoff_server.venues.remote.cache import Cache
from signoff_shared.clock import MINUTE_NS, Clock
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal

T = TypeVar("T")

_FRESH_NS, _SEARCHED_NS = MINUTE_NS, 10 * MINUTE_NS
_READS_PER_SEARCH = 25  # they are kept, so the next search goes on from there
_MOST_SEEN = 100_000
SITES = {"kalshi": KALSHI_SITES, "polymarket": ("polymarket.com",), "limitless": ("limitless.exchange",)}
_SLUG_ENDS_ADDRESS = ("polymarket", "limitless")


class Catalogue:
    def __init__(self, settings: ParlayXSettings, api: Api, file: AccountFile, clock: Clock) -> None:
        self._settings, self._exchange = settings, settings.exchange
        self._api, self._file = api, file
        self._replies = Cache[Any](clock, _SEARCHED_NS, _MOST_SEEN)
        self._reads = 0
        self._found_in, self._event_names = api.shared.found_in, api.shared.event_names
        self._pinned: dict[str, tuple[str, ...]] = {}  # by token: its market's YES and NO, from the store

    def pin_outcomes(self, aliases: Mapping[str, Mapping[str, str]]) -> None:
        for each in aliases.values():
            tokens = tuple(each[name] for name in ("yes_token", "no_token") if name in each)
            if self._pinned.keys().isdisjoint(tokens):
                self._pinned |= dict.fromkeys(tokens, tokens)

    async def sports(self) -> list[Sport]:
        reply = await self._read(_FRESH_NS, self._api.sdk.list_sports)
        return [Sport(each.id, each.name) for each in reply.sports]

    async def competitions(self, sport_ref: str | None, keep_ns: int = _FRESH_NS) -> list[Competition]:
        reply = await self._read(keep_ns, self._api.sdk.list_competitions, sport=sport_ref)
        return [Competition(each.id, each.name, each.sport) for each in reply.competitions]

    async def fixtures(self, competition_ref: str, keep_ns: int = _FRESH_NS) -> list[Fixture]:
        reply = await self._read(keep_ns, self._api.sdk.list_events, competition_id=competition_ref)
        self._event_names |= {each.id: each.name for each in reply.events}
        return [
            Fixture(
                each.id, each.name, each.competition_id, nanoseconds(each.start_time), each.status == "LIVE"
            )
            for each in reply.events
        ]

    async def questions(self, fixture_ref: str, keep_ns: int = _FRESH_NS) -> list[Question]:
        reply = await self._read(keep_ns, self._api.sdk.list_event_markets, event_id=fixture_ref)
        return self._note([question_of(each) for each in reply.markets], fixture_ref)

    async def look_up(self, identifiers: dict[str, str]) -> list[Question]:
        reply = await self._read(_FRESH_NS, self._api.sdk.lookup_market, **identifiers)
        return self._note([question_of(each) for each in reply.markets], identifiers.get("event_id"))

    async def ladder(self) -> Ladder:
        reply = await self._read(_SEARCHED_NS, self._api.sdk.prophetx.get_ladder)
        return Ladder([Decimal(price) for price in reply.prices], reply.source == "venue")

    async def markets(self, query: MarketQuery) -> Page[Market]:
        if query.cursor is not None and not re.fullmatch("at-[0-9]{1,9}", query.cursor):
            raise bad_cursor()
        asked = query.text or ""
        if self._exchange in _SLUG_ENDS_ADDRESS and (path := path_at(asked, *SITES[self._exchange])):
            return await self._with_slug(path[-1], query)
        start, words = (
            int((query.cursor or "at-0")[3:]),
            (kalshi_ticker_in(asked) or asked).casefold().split(),
        )
        found: list[Market] = []
        passed = 0
        async with aclosing(self._everything()) as listings:
            async for listing in listings:
                if listing is None:
                    return Page(found, f"at-{max(passed, start)}")
                named = (self._known(listing.ref) if words else None) or listing
                text = f"{named.ref} {named.symbol} {listing.full_title}".casefold()
                is_wanted = query.kind in (None, "event") and (listing.is_tradable or not query.trading_only)
                if passed >= start and is_wanted and all(word in text for word in words):
                    if len(found) == query.limit:
                        return Page(found, f"at-{passed}")
                    found.append(await self._market(self._settled(listing, listing.ref)))
                passed += 1
        return Page(found)

    async def market(self, market_ref: str) -> Market:
        """A ref is its market's YES. Were the pair now the other way round, each order would be reversed."""
        if (market := await self._market_with(market_ref)).ref != market_ref:
            cause = "That id is now the NO of its market, where Signoff took it for the YES."
            hint = "The operator should restore the account's file, or rename the account."
            raise Refusal(Code.NOT_FOUND, cause, hint=hint)
        return market

    async def _with_slug(self, slug: str, query: MarketQuery) -> Page[Market]:
        listings = await self._listed(slug=slug) if query.kind in (None, "event") else []
        wanted = [each for each in listings if each.is_tradable or not query.trading_only]
        return Page([await self._market(self._settled(each, each.ref)) for each in wanted[: query.limit]])

    async def _market_with(self, token: str) -> Market:
        known = self._known(token)
        if listed := await (
            self._look_for(token, known.slug or known.fixture_ref) if known else self._find(token)
        ):
            return await self._market(self._settled(listed, token))
        if known:  # the catalogue drops a market when it ends
            is_tradable = known.title is None and known.is_tradable and self._exchange != "limitless"
            return await self._market(known.model_copy(update={"is_tradable": is_tradable}))
        if not self._settings.unlisted_markets:
            raise Refusal(Code.NOT_FOUND, "ParlayX's catalogue has no such market.")
        return await self._market(self._settled(Listing(tokens=(token,)), token))

    async def market_by_alias(self, alias: str, value: str) -> Market:
        if alias.endswith("token"):
            return await self._market_with(value)
        found = []
        if self._exchange == "limitless" and alias == "slug":
            found = await self._listed(slug=value)
        elif self._exchange == "polymarket":
            found = await self._listed(**{"condition_id" if alias == "condition" else "slug": value})
        if len(found) != 1:
            raise Refusal(Code.NOT_FOUND, f"ParlayX's catalogue has no one market with that {alias}.")
        return await self._market(self._settled(found[0], found[0].ref))

    async def listing_of(self, token: str) -> Listing:
        """For what the account holds or has ordered, which counts even if the catalogue lacks it."""
        return self._known(token) or self._settled(await self._find(token) or Listing(tokens=(token,)), token)

    def _known(self, token: str) -> Listing | None:
        json = self._file.listing(token)
        return self._as_pinned(Listing.model_validate_json(json), token) if json else None

    def _as_pinned(self, listing: Listing, token: str) -> Listing:
        """The store says which outcome is YES, even if the account file was lost or the catalogue changed."""
        tokens = self._pinned.get(token, listing.tokens)
        if tokens == listing.tokens:
            return listing
        if len(tokens) == 1:
            return listing.alone(token)
        step = 1 if tokens.index(token) == listing.tokens.index(token) else -1
        names = listing.outcomes[::step] if listing.title else listing.outcomes
        return listing.model_copy(
            update={"tokens": tokens, "outcomes": names, "prices": listing.prices[::step]}
        )

    def _settled(self, listing: Listing, token: str) -> Listing:
        """Once a token is a market's YES or NO it stays so, however the catalogue changes."""
        listing = self._as_pinned(listing, token)
        if known := self._known(token):
            is_same = known.tokens == listing.tokens and known.title in (None, listing.title)
            current = {
                "is_tradable": listing.is_tradable,
                "fixture_ref": listing.fixture_ref or known.fixture_ref,
                "question_ref": listing.question_ref,
            }
            return (listing if is_same else known).model_copy(update=current)
        if any(map(self._known, listing.tokens)):
            listing = listing.alone(token)
        self._file.keep_listing(listing.tokens, listing.model_dump_json())
        return listing

    async def _market(self, listing: Listing) -> Market:
        return listing.market(self._exchange, await self.ladder() if self._exchange == "prophetx" else None)

    async def _find(self, token: str) -> Listing | None:
        if token in self._found_in or self._exchange in ("polymarket", "kalshi"):
            return await self._look_for(token, None)
        async with aclosing(self._everything()) as listings:
            async for listing in listings:
                if listing is None:
                    cause = "Signoff is still searching ParlayX's catalogue for a market."
                    raise Refusal(Code.VENUE_UNAVAILABLE, cause)
                if token in listing.tokens:
                    return listing
        return None

    async def _look_for(self, token: str, where: str | None) -> Listing | None:
        """In one call."""
        if self._exchange in ("polymarket", "kalshi"):
            identifiers = {"ticker" if self._exchange == "kalshi" else "token_id": token}
        elif (where := where or self._found_in.get(token)) is None:
            return None
        else:
            identifiers = (
                {"slug": where} if self._exchange == "limitless" else {"strike_id": token, "event_id": where}
            )
        return next((each for each in await self._listed(**identifiers) if token in each.tokens), None)

    async def _listed(self, **identifiers: str) -> list[Listing]:
        try:
            if self._exchange == "limitless":
                return (await self._limitless_page(**identifiers)).items
            return self._listings_in(await self.look_up(identifiers))
        except Refusal as refusal:
            if refusal.code is Code.VENUE_UNAVAILABLE:
                raise
            return []

    async def _everything(self) -> AsyncGenerator[Listing | None, None]:
        """It yields `None` when this search has made its share of reads."""
        last_read = self._reads + _READS_PER_SEARCH
        if self._exchange == "limitless":
            page = await self._limitless_page()
            while True:
                for listing in page.items:
                    yield listing
                if page.next_cursor is None:
                    return
                if self._reads >= last_read:
                    yield None
                page = await self._limitless_page(page_token=page.next_cursor)
        for competition in await self.competitions(None, _SEARCHED_NS):
            for fixture in await self.fixtures(competition.ref, _SEARCHED_NS):
                if self._reads >= last_read:
                    yield None
                for listing in self._listings_in(await self._if_listed(fixture)):
                    yield listing

    async def _if_listed(self, fixture: Fixture) -> list[Question]:
        """An event may have ended since its competition was read."""
        return await if_found(self.questions(fixture.ref, _SEARCHED_NS)) or []

    async def _limitless_page(self, **which: str) -> Page[Listing]:
        reply = await self._read(_FRESH_NS, self._api.sdk.limitless.list_markets, **which)
        listings = [listing for market in reply.markets for listing in limitless_listings(market)]
        self._remember({token: each.slug for each in listings for token in each.tokens if each.slug})
        return Page(listings, reply.next_page_token)

    def _listings_in(self, questions: list[Question]) -> list[Listing]:
        """A look-up does not name the event, so an earlier read of any account may have to."""
        listings = []
        for question in questions:
            tokens = _tokens_in([question])
            noted = (known.fixture_ref for known in map(self._known, tokens) if known)
            event = next(filter(None, chain(map(self._found_in.get, tokens), noted)), None)
            listings += listings_in(question, self._exchange, event, self._event_names.get(event or ""))
        return listings

    def _note(self, questions: list[Question], event: str | None) -> list[Question]:
        if event:
            self._remember(dict.fromkeys(_tokens_in(questions), event))
        return questions

    def _remember(self, found_in: dict[str, str]) -> None:
        if len(self._found_in) > _MOST_SEEN:
            self._found_in.clear()
            self._event_names.clear()
        self._found_in |= found_in

    async def _read(self, keep_ns: int, call: Callable[..., Awaitable[T]], **arguments: str | None) -> T:
        """A refusal other than an outage is kept too: ended markets are asked about on every pass."""
        key = (call.__qualname__, *arguments.items())
        reply: T | Refusal | None = self._replies.get(key, keep_ns)
        if reply is None:
            self._reads += 1
            try:
                with self._api.refusing():
                    reply = await call(**arguments)
            except Refusal as refusal:
                if refusal.code is Code.VENUE_UNAVAILABLE:
                    raise
                reply = refusal
            self._replies.put(key, reply)
        if isinstance(reply, Refusal):
            raise Refusal(reply.code, reply.cause)
        return reply


def _tokens_in(questions: list[Question]) -> list[str]:
    return [offer.ref for question in questions for each in question.outcomes for offer in each.offers]
